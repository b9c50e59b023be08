#include "daemon/process/config.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "daemon/process/machine.h"

typedef struct flag flag;
struct flag {
    const char *name, *operand; /* a switch has no operand */
    td_code (*set)(const flag *self, const char *text, td_config *config, td_error *err);
    size_t offset, least, most;
    const char *help;
};

static td_code set_switch(const flag *self, const char *text, td_config *config, td_error *err)
{
    bool on = !text || !strcmp(text, "1") || !strcasecmp(text, "true") || !strcasecmp(text, "yes");
    if (!on && strcmp(text, "0") != 0 && strcasecmp(text, "false") != 0 &&
        strcasecmp(text, "no") != 0) {
        return td_fail(err, TD_ERR_INVALID, "expected 1 or 0, got \"%s\"", text);
    }
    *(bool *)((char *)config + self->offset) = on;
    return TD_OK;
}

static td_code set_size(const flag *self, const char *text, td_config *config, td_error *err)
{
    size_t size = 0;
    if (!td_size_read(text, &size)) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a whole number, with K, M, G or T if you like, got \"%s\"", text);
    }
    if (size < self->least || size > self->most) {
        return td_fail(err, TD_ERR_INVALID, "expected %zu to %zu, got %s", self->least, self->most,
                       text);
    }
    *(size_t *)((char *)config + self->offset) = size;
    return TD_OK;
}

static td_code add_address(const flag *self, const char *text, td_config *config, td_error *err)
{
    if (config->address_count == self->most) {
        return td_fail(err, TD_ERR_INVALID, "there may be at most %zu addresses", self->most);
    }
    return td_address_parse(text, &config->addresses[config->address_count++], err);
}

static td_code set_path(const flag *self, const char *text, td_config *config, td_error *err)
{
    size_t size = strlen(text);
    if (size == 0 || size > self->most) {
        return td_fail(err, TD_ERR_INVALID, "expected a path of 1 to %zu bytes", self->most);
    }
    memcpy((char *)config + self->offset, text, size + 1);
    return TD_OK;
}

static td_code set_fsync(const flag *self, const char *text, td_config *config, td_error *err)
{
    static const char *const names[] = {
        [TD_FSYNC_SECOND] = "second", [TD_FSYNC_ALWAYS] = "always", [TD_FSYNC_NEVER] = "never"};
    (void)self;
    for (size_t i = 0; i < TD_COUNT(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            config->fsync = (td_fsync)i;
            return TD_OK;
        }
    }
    return td_fail(err, TD_ERR_INVALID, "expected always, second or never, got \"%s\"", text);
}

static td_code set_group(const flag *self, const char *text, td_config *config, td_error *err)
{
    (void)self;
    const struct group *named = getgrnam(text);
    if (!named && (!*text || text[strspn(text, "0123456789")])) {
        return td_fail(err, TD_ERR_INVALID, "there is no group \"%s\"", text);
    }
    config->has_group = true;
    config->group = named ? named->gr_gid : (gid_t)strtoul(text, NULL, 10);
    return TD_OK;
}

static td_code set_token(const char *text, td_config *config, td_error *err)
{
    text += strspn(text, " \t\r\n");
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1])) {
        size--;
    }
    if (size == 0 || size > TD_TOKEN_MAX) {
        return td_fail(err, TD_ERR_INVALID, "expected a token of 1 to %d bytes, got %zu",
                       TD_TOKEN_MAX, size);
    }
    memcpy(config->token, text, size);
    config->token[size] = '\0';
    return TD_OK;
}

static td_code read_token(const flag *self, const char *path, td_config *config, td_error *err)
{
    (void)self;
    char text[2 * TD_TOKEN_MAX];
    FILE *file = fopen(path, "re");
    if (!file) {
        return td_fail(err, TD_ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    }
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return set_token(text, config, err);
}

#define AT(member) offsetof(td_config, member)
#define NO_BOUND (SIZE_MAX / 2)

static const flag flags[] = {
    {"listen", "ADDRESS", add_address, 0, 0, TD_ADDRESSES_MAX,
     "a socket's path, tcp:// or tls://HOST:PORT; may repeat"},
    {"group", "GROUP", set_group, 0, 0, 0, "let this group use the socket too"},
    {"token-file", "FILE", read_token, 0, 0, 0, "the token that TCP needs (or TENSORD_TOKEN)"},
    {"tls-cert", "FILE", set_path, AT(tls_cert), 0, PATH_MAX - 1,
     "the certificate for tls://, and its chain"},
    {"tls-key", "FILE", set_path, AT(tls_key), 0, PATH_MAX - 1, "the key of that certificate"},
    {"grants", "FILE", set_path, AT(grants), 0, PATH_MAX - 1,
     "who may do what; it is read again on SIGHUP"},
    {"data-dir", "DIR", set_path, AT(data_dir), 0, PATH_MAX - 1, "where the journal is kept"},
    {"no-persist", NULL, set_switch, AT(no_persist), 0, 0, "keep nothing on disk"},
    {"read-only", NULL, set_switch, AT(read_only), 0, 0,
     "serve the data directory as it is now, and change nothing"},
    {"fsync", "WHEN", set_fsync, 0, 0, 0, "always, second (the default) or never"},
    {"compact-slack", "SIZE", set_size, AT(compact_slack), TD_KIB, NO_BOUND,
     "disk that dead data may take, beyond its share (64M)"},
    {"idle-seconds", "N", set_size, AT(idle_seconds), 1, NO_BOUND,
     "rows leave memory once unused for so long (30)"},
    {"slow-ms", "N", set_size, AT(slow_ms), 0, NO_BOUND,
     "`tensorctl slow` lists what takes this long (10)"},
    {"max-disk", "SIZE", set_size, AT(max_disk), 4 * TD_MIB, NO_BOUND,
     "the data directory (the disk, less 5% or 2G)"},
    {"check", NULL, set_switch, AT(check), 0, 0, "verify the data directory, and exit"},
    {"repair", NULL, set_switch, AT(repair), 0, 0, "save what a damaged directory holds, and exit"},
    {"max-memory", "SIZE", set_size, AT(limits.max_memory), 4 * TD_MIB, NO_BOUND,
     "all that the daemon allocates (half of the machine's)"},
    {"max-message", "SIZE", set_size, AT(limits.max_message), TD_KIB, UINT32_MAX,
     "one request or result (1G)"},
    {"max-buffers", "N", set_size, AT(limits.max_buffers), 1, NO_BOUND,
     "buffers of every kind (1000000)"},
    {"max-rank", "N", set_size, AT(limits.max_rank), 0, TD_RANK_CEILING - 2,
     "dimensions of a row (31)"},
    {"max-depth", "N", set_size, AT(limits.max_depth), 0, 14,
     "levels of tuple or record in a row (8)"},
    {"max-fields", "N", set_size, AT(limits.max_fields), 1, TD_MIB, "arrays in a row (4096)"},
    {"max-attrs", "SIZE", set_size, AT(limits.max_attrs), 1, TD_GIB,
     "the attrs of a buffer or run (64K)"},
    {"no-spin", NULL, set_switch, AT(no_spin), 0, 0, "never poll briefly for the next request"},
    {"help", NULL, set_switch, AT(help), 0, 0, "print this"},
    {"version", NULL, set_switch, AT(version), 0, 0, "print the version"},
};

/* Scripts use TENSORD_VERSION for other things, and the last two flags are no settings. */
#define SETTING_COUNT (TD_COUNT(flags) - 2)

void td_config_print_help(FILE *stream)
{
    fputs("Usage: tensord [FLAG...]\n"
          "Keeps named, growable tensor buffers in memory, and serves them on a socket.\n\n",
          stream);
    for (size_t i = 0; i < TD_COUNT(flags); i++) {
        int width =
            fprintf(stream, "  --%s %s", flags[i].name, flags[i].operand ? flags[i].operand : "");
        fprintf(stream, "%*s%s\n", 24 - width, "", flags[i].help);
    }
    fputs("\nThe default socket is /tmp/tensord-UID/tensord.sock, and the default data directory\n"
          "$XDG_STATE_HOME/tensord/HOSTNAME. Sizes take K, M, G and T, as powers of 1024.\n"
          "The environment can give any setting: TENSORD_MAX_MEMORY=8G is --max-memory 8G.\n",
          stream);
}

static td_code read_arguments(int argc, char **argv, td_config *config, bool given[], td_error *err)
{
    struct option options[TD_COUNT(flags) + 1] = {0};
    for (size_t i = 0; i < TD_COUNT(flags); i++) {
        options[i] = (struct option){flags[i].name, flags[i].operand != NULL, NULL, 256 + (int)i};
    }
    opterr = 0;
    for (int found = 0; (found = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (found == ':') {
            return td_fail(err, TD_ERR_INVALID, "%s needs a value", argv[optind - 1]);
        }
        if (found == '?') {
            return optopt > 0 && optopt < 256
                       ? td_fail(err, TD_ERR_INVALID, "unknown flag -%c", optopt)
                       : td_fail(err, TD_ERR_INVALID, "unknown flag %s", argv[optind - 1]);
        }
        const flag *chosen = &flags[found - 256];
        given[found - 256] = true;
        if (chosen->set(chosen, optarg, config, err) != TD_OK) {
            return td_error_prefix(err, "--%s", chosen->name);
        }
    }
    if (optind < argc) {
        return td_fail(err, TD_ERR_INVALID, "expected only flags, got \"%s\"", argv[optind]);
    }
    return TD_OK;
}

static td_code read_environment(td_config *config, const bool given[], td_error *err)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        char name[64];
        snprintf(name, sizeof name, "TENSORD_%s", flags[i].name);
        for (char *c = name; *c; c++) {
            *c = (char)(*c == '-' ? '_' : toupper(*c));
        }
        const char *text = getenv(name);
        if (!given[i] && text && *text && flags[i].set(&flags[i], text, config, err) != TD_OK) {
            return td_error_prefix(err, "%s", name);
        }
    }
    /* A token outside the file would be beyond its reach. */
    if (config->grants[0] && config->token[0]) {
        return td_fail(err, TD_ERR_INVALID, "--grants has the tokens, so not --token-file");
    }
    const char *token = config->grants[0] ? NULL : getenv("TENSORD_TOKEN");
    if (!config->token[0] && token && *token && set_token(token, config, err) != TD_OK) {
        return td_error_prefix(err, "TENSORD_TOKEN");
    }
    return TD_OK;
}

td_code td_config_read(int argc, char **argv, td_config *config, td_error *err)
{
    bool given[TD_COUNT(flags)] = {0};
    *config = (td_config){.compact_slack = 64 * TD_MIB,
                          .idle_seconds = 30,
                          .slow_ms = 10,
                          .limits = TD_DEFAULT_LIMITS};
    config->limits.max_memory = td_machine_memory() / 2;
    TD_TRY(read_arguments(argc, argv, config, given, err));
    if (config->help || config->version) {
        return TD_OK;
    }
    TD_TRY(read_environment(config, given, err));
    if (config->repair && config->check) {
        return td_fail(err, TD_ERR_INVALID, "--check changes nothing, so not --repair");
    }
    if ((config->repair || config->check) && config->no_persist) {
        return td_fail(err, TD_ERR_INVALID, "%s needs a journal, so not --no-persist",
                       config->repair ? "--repair" : "--check");
    }
    if (config->read_only && (config->repair || config->no_persist)) {
        return td_fail(err, TD_ERR_INVALID, "--read-only only reads a data directory, so not %s",
                       config->repair ? "--repair" : "--no-persist");
    }
    if (!config->no_persist && !config->data_dir[0]) {
        return td_default_data_dir(config->data_dir, err);
    }
    return TD_OK;
}
