#include "bridge/vetting.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/places.h"
#include "relay/report.h"

/* The earliest version whose replicas have not been seen to diverge. */
#define SOUND_VERSION "2.10.27"
#define GREETING_SECONDS 2

td_code vet_settings(const settings *s, const jsStreamConfig *config, td_code code, td_error *err)
{
    bool tiny = config->MaxMsgSize > 0 && config->MaxMsgSize < LEAST_MESSAGE_BYTES;
    const char *need = NULL;
    if (config->Retention == js_WorkQueuePolicy) {
        need = "the retention \"limits\", and has \"workqueue\"";
    } else if (!s->collects && tiny) {
        need = "a max_msg_size of at least 256";
    } else if (!s->collects && (config->NoAck || config->Sealed)) {
        need = "no_ack and sealed to be off";
    }
    return need ? td_fail(err, code,
                          "the NATS stream %s needs %s: change it, or use another --stream",
                          s->stream, need)
                : TD_OK;
}

static FILE *dial_again(natsConnection *connection)
{
    char url[1024] = "", text[sizeof url + 8];
    natsConnection_GetConnectedUrl(connection, url, sizeof url);
    const char *before_host = strrchr(url, strchr(url, '@') ? '@' : '/');
    snprintf(text, sizeof text, "tcp://%s", before_host ? before_host + 1 : url);
    td_address address;
    td_error ignored;
    struct addrinfo *found = NULL;
    if (td_address_parse(text, &address, &ignored) ||
        getaddrinfo(address.host, address.port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &found)) {
        return NULL;
    }
    FILE *link = NULL;
    struct timeval patience = {.tv_sec = GREETING_SECONDS};
    for (const struct addrinfo *each = found; each && !link; each = each->ai_next) {
        int fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0) {
            continue;
        }
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        if (connect(fd, each->ai_addr, each->ai_addrlen) || !(link = fdopen(fd, "r"))) {
            close(fd);
        }
    }
    freeaddrinfo(found);
    return link;
}

/* libnats keeps the version to itself, but a server greets anyone with it, ahead of TLS. */
static void warn_of_version(natsConnection *connection)
{
    FILE *link = dial_again(connection);
    if (!link) {
        return;
    }
    char greeting[1024], version[32];
    const char *key =
        fgets(greeting, sizeof greeting, link) ? strstr(greeting, "\"version\"") : NULL;
    fclose(link);
    if (key && sscanf(key, "\"version\" : \"%31[0-9.]", version) == 1 &&
        strverscmp(version, SOUND_VERSION) < 0) {
        say("warning: the replicas of NATS %s can diverge after a failover, and rows must then be "
            "sent again; prefer " SOUND_VERSION " or later",
            version);
    }
}

void warn_of_risks(natsConnection *connection, const jsStreamConfig *config)
{
    if (config->Retention == js_InterestPolicy) {
        say("warning: the NATS stream %s has the retention \"interest\", so it keeps nothing for a "
            "collector that is away",
            config->Name);
    }
    if (config->Discard == js_DiscardNew) {
        say("warning: the NATS stream %s discards new messages, so no row crosses once it is full",
            config->Name);
    }
    if (config->Replicas > 1) {
        warn_of_version(connection);
    }
}
