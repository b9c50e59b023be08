#include "bridge/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "bridge/credentials.h"
#include "bridge/vetting.h"
#include "relay/report.h"
#include "relay/stop.h"

#define MOST_SERVERS 64
#define CLUSTER_REPLICAS 3
#define API_MILLISECONDS 2000
#define PING_MILLISECONDS 10000
#define WRITE_MILLISECONDS 30000
#define RECONNECT_MILLISECONDS 250
#define GLANCE_MILLISECONDS 100
#define ACK_SUBJECT "_INBOX.%016" PRIx64 "."

/* A server that is starting can leave a request or two without a responder. */
#define MOST_UNANSWERED 4

/* libnats quotes URLs in some of its messages, and a URL may hold a password. */
static const char *describe(const stream *self, natsStatus status)
{
    natsStatus last = NATS_OK;
    const char *text = nats_GetLastError(&last);
    bool may_leak = strchr(self->settings->urls, '@') && status != NATS_ERR;
    if (!text || last != status || may_leak) {
        return natsStatus_GetText(status);
    }
    const char *after_source_line = strstr(text, "): ");
    return after_source_line ? after_source_line + 3 : text;
}

static natsStatus set_servers(natsOptions *options, const char *urls)
{
    const char *servers[MOST_SERVERS];
    char *copy = strdup(urls), *rest = NULL;
    if (!copy) {
        return NATS_NO_MEMORY;
    }
    int count = 0;
    for (char *url = strtok_r(copy, ", ", &rest); url && count < MOST_SERVERS;
         url = strtok_r(NULL, ", ", &rest)) {
        servers[count++] = url;
    }
    natsStatus status = natsOptions_SetServers(options, servers, count);
    free(copy);
    return status;
}

/* Without a handler, libnats prints in its own way. */
static void say_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                      void *context)
{
    (void)subscription, (void)context;
    const char *text = NULL;
    natsConnection_GetLastError(connection, &text);
    say("NATS says: %s", text && *text ? text : natsStatus_GetText(status));
}

td_code stream_init(stream *self, const settings *given, td_error *err)
{
    *self = (stream){.settings = given, .ack_inbox = td_random_seed()};
    TD_TRY(credentials_check(given, err));
    natsStatus status = natsOptions_Create(&self->options);
    status = status ? status : set_servers(self->options, given->urls);
    status = status ? status : credentials_apply(self->options, given);
    if (status) {
        return td_fail(err, TD_ERR_DENIED, "cannot use the settings for NATS: %s",
                       describe(self, status));
    }
    natsOptions_SetName(self->options, "tensord-bridge");
    natsOptions_SetMaxReconnect(self->options, -1);
    natsOptions_SetReconnectWait(self->options, RECONNECT_MILLISECONDS);
    natsOptions_SetPingInterval(self->options, PING_MILLISECONDS);
    natsOptions_SetWriteDeadline(self->options, WRITE_MILLISECONDS);
    natsOptions_SetFailRequestsOnDisconnect(self->options, true);
    natsOptions_SetSendAsap(self->options, true);
    natsOptions_SetErrorHandler(self->options, say_error, NULL);
    return TD_OK;
}

static void disconnect(stream *self)
{
    natsSubscription_Destroy(self->acks);
    natsSubscription_Destroy(self->receipts);
    natsSubscription_Destroy(self->greetings);
    self->acks = self->receipts = self->greetings = NULL;
    jsCtx_Destroy(self->js);
    natsConnection_Destroy(self->connection);
    self->js = NULL;
    self->connection = NULL;
}

void stream_free(stream *self)
{
    disconnect(self);
    natsOptions_Destroy(self->options);
    nats_CloseAndWait(API_MILLISECONDS);
}

td_code stream_fail(stream *self, const char *action, natsStatus status, td_error *err)
{
    self->ready = false;
    return td_fail(err, TD_ERR_TIMEOUT, "cannot %s the NATS stream %s: %s", action,
                   self->settings->stream, describe(self, status));
}

/* The code for a failure that waiting is unlikely to cure. See stream.h. */
static td_code lasting(const stream *self)
{
    return self->reached ? TD_ERR_TIMEOUT : TD_ERR_DENIED;
}

subject subject_of(const stream *self, const char *prefix, const char *host)
{
    subject made;
    snprintf(made.text, sizeof made.text, "%s%s%s%s", prefix, self->settings->stream,
             host ? "." : "", host ? host : "");
    return made;
}

static natsStatus listen_as_forwarder(stream *self)
{
    subject acks, receipts = subject_of(self, RECEIPT_PREFIX, self->settings->host),
                  greetings = subject_of(self, RECEIPT_PREFIX, NULL);
    snprintf(acks.text, sizeof acks.text, ACK_SUBJECT "*", self->ack_inbox);
    natsConnection *link = self->connection;
    natsStatus status = natsConnection_SubscribeSync(&self->acks, link, acks.text);
    status = status ? status : natsConnection_SubscribeSync(&self->receipts, link, receipts.text);
    return status ? status : natsConnection_SubscribeSync(&self->greetings, link, greetings.text);
}

static td_code dial(stream *self, td_error *err)
{
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = API_MILLISECONDS;
    natsStatus status = natsConnection_Connect(&self->connection, self->options);
    status = status || self->settings->collects ? status : listen_as_forwarder(self);
    status = status ? status : natsConnection_JetStream(&self->js, self->connection, &options);
    const char *cause = status ? describe(self, status) : NULL;
    const char *key_file = self->settings->creds ? self->settings->creds : self->settings->seed;
    switch (status) {
    case NATS_OK:
        return TD_OK;
    case NATS_CONNECTION_AUTH_FAILED:
        return td_fail(err, lasting(self),
                       "NATS refused the credentials (%s): check NATS_USER and NATS_PASSWORD, "
                       "NATS_TOKEN, --creds or --nkey",
                       cause);
    case NATS_SECURE_CONNECTION_WANTED:
    case NATS_SECURE_CONNECTION_REQUIRED:
    case NATS_SSL_ERROR:
        return td_fail(err, lasting(self), "TLS with NATS failed: %s", cause);
    case NATS_INVALID_ARG:
    case NATS_ERR:
        return key_file ? td_fail(err, lasting(self),
                                  "cannot connect to NATS with the credentials in %s: %s", key_file,
                                  cause)
                        : td_fail(err, lasting(self), "cannot connect to NATS: %s", cause);
    default:
        return td_fail(err, TD_ERR_TIMEOUT, "NATS is unreachable: %s", cause);
    }
}

static natsStatus create(stream *self, jsStreamInfo **info, jsErrCode *cause)
{
    const settings *s = self->settings;
    subject all = subject_of(self, SUBJECT_PREFIX, ">");
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = s->stream;
    config.Subjects = (const char *[]){all.text};
    config.SubjectsLen = 1;
    config.MaxBytes = s->max_bytes;
    config.Replicas = s->replicas ? s->replicas : CLUSTER_REPLICAS;
    natsStatus status = js_AddStream(info, self->js, &config, NULL, cause);
    if (*cause == JSStreamReplicasNotSupportedErr && !s->replicas) {
        config.Replicas = 1;
        status = js_AddStream(info, self->js, &config, NULL, cause);
    }
    return status;
}

static td_code explain(stream *self, const char *action, natsStatus status, jsErrCode cause,
                       td_error *err)
{
    self->unanswered = status == NATS_NO_RESPONDERS ? self->unanswered + 1 : 0;
    if (self->unanswered >= MOST_UNANSWERED || cause == JSNotEnabledErr ||
        cause == JSNotEnabledForAccountErr) {
        return td_fail(err, lasting(self),
                       "JetStream is switched off on the NATS server, or for this account: start "
                       "nats-server with --jetstream");
    }
    stream_fail(self, action, status, err);
    if (cause == JSStreamReplicasNotSupportedErr || cause == JSStorageResourcesExceededErr ||
        cause == JSInsufficientResourcesErr || cause == JSClusterNoPeersErr) {
        bool may_pass = cause == JSInsufficientResourcesErr || cause == JSClusterNoPeersErr;
        return td_fail(err, may_pass ? TD_ERR_TIMEOUT : lasting(self),
                       "%s; check --max-bytes and --replicas", err->message);
    }
    return err->code;
}

static size_t limit_of(int64_t setting)
{
    return setting > 0 ? (size_t)setting : SIZE_MAX;
}

static td_code adopt(stream *self, const jsStreamInfo *info, td_error *err)
{
    TD_TRY(vet_settings(self->settings, info->Config, lasting(self), err));
    if (!self->reached) {
        warn_of_risks(self->connection, info->Config);
    }
    self->first = info->State.FirstSeq;
    self->last = info->State.LastSeq;
    self->most_bytes = limit_of(info->Config->MaxBytes);
    self->most_message = TD_MIN(limit_of(info->Config->MaxMsgSize),
                                limit_of(natsConnection_GetMaxPayload(self->connection)));
    self->ready = self->reached = true;
    self->unanswered = 0;
    return TD_OK;
}

static bool is_connected(const stream *self)
{
    return natsConnection_Status(self->connection) == NATS_CONN_STATUS_CONNECTED;
}

td_code stream_reach(stream *self, td_error *err)
{
    if (!self->js || natsConnection_IsClosed(self->connection)) {
        self->ready = false;
        disconnect(self);
        TD_TRY(dial(self, err));
    }
    if (!is_connected(self)) {
        self->ready = false;
        return td_fail(err, TD_ERR_TIMEOUT, "NATS is unreachable: the connection was lost");
    }
    if (self->ready) {
        return TD_OK;
    }
    jsStreamInfo *info = NULL;
    jsErrCode cause = 0;
    natsStatus status = js_GetStreamInfo(&info, self->js, self->settings->stream, NULL, &cause);
    bool missing = cause == JSStreamNotFoundErr;
    status = missing ? create(self, &info, &cause) : status;
    if (status) {
        return explain(self, missing ? "create" : "find", status, cause, err);
    }
    td_code code = adopt(self, info, err);
    jsStreamInfo_Destroy(info);
    return code;
}

/* A link that is dead fails its pings, and that ends the wait. */
natsStatus stream_clear_link(stream *self)
{
    natsStatus status = NATS_TIMEOUT;
    while (status == NATS_TIMEOUT && is_connected(self) && !stop_is_due()) {
        status = natsConnection_FlushTimeout(self->connection, API_MILLISECONDS);
    }
    return status;
}

static natsStatus await_ack(stream *self, const char *reply, int64_t milliseconds, natsMsg **ack)
{
    double due = td_monotonic_time() + 1e-3 * (double)milliseconds;
    natsStatus status = NATS_TIMEOUT;
    while (status == NATS_TIMEOUT && td_monotonic_time() < due) {
        status = is_connected(self) ? natsSubscription_NextMsg(ack, self->acks, GLANCE_MILLISECONDS)
                                    : NATS_CONNECTION_DISCONNECTED;
        if (!status && strcmp(natsMsg_GetSubject(*ack), reply) != 0) { /* of one given up */
            natsMsg_Destroy(*ack);
            *ack = NULL;
            status = NATS_TIMEOUT;
        }
    }
    return status;
}

/* js_Publish would count the time that the message spends on the link. */
td_code stream_publish(stream *self, td_str message, int64_t timeout_milliseconds, td_error *err)
{
    subject to = subject_of(self, SUBJECT_PREFIX, self->settings->host), reply;
    snprintf(reply.text, sizeof reply.text, ACK_SUBJECT "%" PRIu64, self->ack_inbox,
             ++self->published);
    natsMsg *ack = NULL;
    natsStatus status = natsConnection_PublishRequest(self->connection, to.text, reply.text,
                                                      message.data, (int)message.size);
    status = status ? status : await_ack(self, reply.text, timeout_milliseconds / 2, &ack);
    if (status == NATS_TIMEOUT && stream_clear_link(self) == NATS_OK) {
        status = await_ack(self, reply.text, timeout_milliseconds / 2, &ack);
    }
    if (status) {
        stream_fail(self, "publish to", status, err);
        return status == NATS_NO_RESPONDERS
                   ? td_fail(err, err->code, "%s; it has no leader, or its subjects lack %s",
                             err->message, to.text)
                   : err->code;
    }
    const char *refusal = strstr(natsMsg_GetData(ack), "\"error\":");
    if (refusal) {
        self->ready = false;
        td_error_set(err, TD_ERR_TIMEOUT, "cannot publish to the NATS stream %s: %.*s",
                     self->settings->stream, (int)strcspn(refusal, "}"), refusal);
    }
    natsMsg_Destroy(ack);
    return refusal ? err->code : TD_OK;
}
