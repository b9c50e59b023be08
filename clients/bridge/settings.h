/* The command line. */
#ifndef TD_BRIDGE_SETTINGS_H
#define TD_BRIDGE_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "relay/relay.h"

typedef struct settings {
    bool help, version;
    bool collects, by_host, mirror, skip_lost, once, tls;
    const char *command, *pattern, *address, *urls, *host, *stream;
    const char *creds, *nkey, *seed, *tls_ca, *tls_cert, *tls_key;
    double interval; /* seconds for which rows gather */
    int64_t max_bytes;
    int64_t replicas; /* 0 for the default */
    int64_t receipts; /* the collectors that `once` waits for */
} settings;

td_code settings_parse(int argc, char **argv, settings *parsed, td_error *err);
void settings_print_help(void);

#endif
