#include "bridge/settings.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/name.h"
#include "base/size.h"

#define MOST_REPLICAS 5
#define MOST_RECEIPTS 1000
#define MOST_INTERVAL 3600
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

void settings_print_help(void)
{
    puts("Usage: tensord-bridge forward PATTERN [FLAG...]\n"
         "       tensord-bridge collect PATTERN [--by-host] [FLAG...]\n"
         "Carry buffers, metrics and runs between daemons, through NATS JetStream.\n"
         "\n"
         "  -a, --address ADDRESS  the daemon (TENSORD_ADDRESS, else the default socket)\n"
         "      --host NAME        forward: this host's name (its hostname)\n"
         "      --interval SECONDS forward: how long rows gather between batches (0.075)\n"
         "      --by-host          collect: store under HOST/NAME\n"
         "      --mirror           collect: repeat the hosts' rewinds, renames and raised caps\n"
         "      --skip-lost        collect: go on without rows that were lost on the way\n"
         "      --once             exit after catching up\n"
         "      --receipts N       forward --once: wait until N collectors have every row\n"
         "      --nats URL         servers, with commas between (NATS_URL, else 127.0.0.1:4222)\n"
         "      --stream NAME      the stream (tensord)\n"
         "      --max-bytes SIZE   the size limit of a stream that it creates (1G)\n"
         "      --replicas N       the copies of a stream that it creates (3 on a cluster)\n"
         "      --creds FILE       a NATS credentials file\n"
         "      --nkey KEY         a public NKey\n"
         "      --seed FILE        the seed of that NKey\n"
         "      --tls              insist on TLS\n"
         "      --tls-ca FILE      trust these certificates\n"
         "      --tls-cert FILE    this client's certificate\n"
         "      --tls-key FILE     the key of that certificate\n"
         "  -h, --help             show this\n"
         "      --version          show the version\n"
         "\n"
         "NATS_USER and NATS_PASSWORD, or NATS_TOKEN, come from the environment.");
}

/* One token of a NATS subject, or with `dots` several. */
static td_code check_label(const char *flag, const char *label, bool dots, td_error *err)
{
    size_t size = strspn(label, dots ? LABEL_CHARACTERS "." : LABEL_CHARACTERS);
    if (size == 0 || size > LABEL_MAX || label[size] || label[0] == '.' || label[size - 1] == '.' ||
        strstr(label, "..")) {
        return td_fail(err, TD_ERR_INVALID,
                       "%s: expected 1 to %d letters, digits, - or _%s, got \"%s\"", flag,
                       LABEL_MAX, dots ? ", with single dots between them" : "", label);
    }
    return TD_OK;
}

static td_code parse_size(const char *text, int64_t *size, td_error *err)
{
    size_t read = 0;
    if (!td_size_read(text + strspn(text, " +"), &read) || read < 1 || read >= INT64_MAX) {
        return td_fail(err, TD_ERR_INVALID,
                       "--max-bytes: expected a size such as 512M or 20G, got \"%s\"", text);
    }
    *size = (int64_t)read;
    return TD_OK;
}

/* Leaves `count` alone if the flag was not given. */
static td_code parse_count(const char *flag, const char *text, int most, int64_t *count,
                           td_error *err)
{
    if (!text) {
        return TD_OK;
    }
    char *end = NULL;
    *count = strtoll(text, &end, 10);
    if (*end || *count < 1 || *count > most) {
        return td_fail(err, TD_ERR_INVALID, "%s: expected 1 to %d, got \"%s\"", flag, most, text);
    }
    return TD_OK;
}

static td_code parse_interval(const char *text, double *seconds, td_error *err)
{
    char *end = NULL;
    *seconds = strtod(text, &end);
    if (*end || !(*seconds > 0 && *seconds <= MOST_INTERVAL)) {
        return td_fail(err, TD_ERR_INVALID,
                       "--interval: expected above 0 and up to %d seconds, got \"%s\"",
                       MOST_INTERVAL, text);
    }
    return TD_OK;
}

typedef struct flag {
    const char *name;
    const char **text; /* or */
    bool *set;
} flag;

static td_code read_flags(int argc, char **argv, settings *s, td_error *err)
{
    const char *max_bytes = "1G", *interval = "0.075", *replicas = NULL, *receipts = NULL;
    const flag flags[] = {
        {"address", &s->address, NULL},  {"help", NULL, &s->help},
        {"version", NULL, &s->version},  {"host", &s->host, NULL},
        {"by-host", NULL, &s->by_host},  {"once", NULL, &s->once},
        {"nats", &s->urls, NULL},        {"stream", &s->stream, NULL},
        {"max-bytes", &max_bytes, NULL}, {"replicas", &replicas, NULL},
        {"creds", &s->creds, NULL},      {"nkey", &s->nkey, NULL},
        {"seed", &s->seed, NULL},        {"tls", NULL, &s->tls},
        {"tls-ca", &s->tls_ca, NULL},    {"tls-cert", &s->tls_cert, NULL},
        {"tls-key", &s->tls_key, NULL},  {"interval", &interval, NULL},
        {"mirror", NULL, &s->mirror},    {"skip-lost", NULL, &s->skip_lost},
        {"receipts", &receipts, NULL},
    };
    struct option options[TD_COUNT(flags) + 1] = {0};
    for (size_t i = 0; i < TD_COUNT(flags); i++) {
        options[i] = (struct option){flags[i].name, flags[i].text != NULL, NULL, CHAR_MAX + (int)i};
    }
    for (int found = 0; (found = getopt_long(argc, argv, ":a:h", options, NULL)) != -1;) {
        if (found == '?' || found == ':') {
            const char *word = argv[optind - 1]; /* what follows = could be a secret */
            return td_fail(err, TD_ERR_INVALID, "%s %.*s",
                           found == ':' ? "expected a value after" : "there is no flag",
                           (int)strcspn(word, "="), word);
        }
        const flag *given = &flags[found == 'a' ? 0 : found == 'h' ? 1 : found - CHAR_MAX];
        if (given->text) {
            *given->text = optarg;
        } else {
            *given->set = true;
        }
    }
    TD_TRY(parse_interval(interval, &s->interval, err));
    TD_TRY(parse_size(max_bytes, &s->max_bytes, err));
    TD_TRY(parse_count("--receipts", receipts, MOST_RECEIPTS, &s->receipts, err));
    return parse_count("--replicas", replicas, MOST_REPLICAS, &s->replicas, err);
}

static td_code check_pairs(const settings *s, td_error *err)
{
    if (s->collects ? s->host != NULL : s->by_host) {
        return td_fail(err, TD_ERR_INVALID, "--host is for forward, and --by-host for collect");
    }
    if (!s->collects && (s->mirror || s->skip_lost)) {
        return td_fail(err, TD_ERR_INVALID, "--mirror and --skip-lost are for collect");
    }
    if (s->receipts && (s->collects || !s->once)) {
        return td_fail(err, TD_ERR_INVALID, "--receipts is for forward --once");
    }
    if (!s->nkey != !s->seed) {
        return td_fail(err, TD_ERR_INVALID, "--nkey and --seed need each other");
    }
    if (!s->tls_cert != !s->tls_key) {
        return td_fail(err, TD_ERR_INVALID, "--tls-cert and --tls-key need each other");
    }
    return TD_OK;
}

td_code settings_parse(int argc, char **argv, settings *parsed, td_error *err)
{
    *parsed = (settings){.urls = getenv("NATS_URL"), .stream = "tensord"};
    TD_TRY(read_flags(argc, argv, parsed, err));
    if (parsed->help || parsed->version) {
        return TD_OK;
    }
    parsed->command = optind < argc ? argv[optind] : "";
    parsed->collects = strcmp(parsed->command, "collect") == 0;
    if (!parsed->collects && strcmp(parsed->command, "forward") != 0) {
        return td_fail(err, TD_ERR_INVALID, "expected forward or collect, got \"%s\"",
                       parsed->command);
    }
    if (argc - optind != 2) {
        return td_fail(err, TD_ERR_INVALID, "expected one pattern, such as '*' in quotes, got %d",
                       argc - optind - 1);
    }
    parsed->pattern = argv[optind + 1];
    TD_TRY(td_pattern_check(td_str_from(parsed->pattern), err));
    TD_TRY(check_pairs(parsed, err));
    if (!parsed->urls || !*parsed->urls) {
        parsed->urls = "nats://127.0.0.1:4222";
    }
    if (!parsed->collects) {
        static char hostname[HOST_NAME_MAX + 1];
        gethostname(hostname, sizeof hostname - 1);
        parsed->host = parsed->host ? parsed->host : hostname;
        TD_TRY(check_label("--host", parsed->host, true, err));
    }
    return check_label("--stream", parsed->stream, false, err);
}
