/* The daemon's settings, from flags and the environment. */
#ifndef TD_DAEMON_CONFIG_H
#define TD_DAEMON_CONFIG_H

#include <stdio.h>
#include <sys/types.h>

#include "base/limits.h"
#include "daemon/durability/durability.h"
#include "protocol/places.h"

#define TD_ADDRESSES_MAX 16
#define TD_TOKEN_MAX 1024

typedef struct td_config {
    td_address addresses[TD_ADDRESSES_MAX];
    size_t address_count;
    bool has_group;
    gid_t group;
    char token[TD_TOKEN_MAX + 1]; /* empty if there is none */
    char grants[PATH_MAX];        /* the file's path, or empty */
    char tls_cert[PATH_MAX], tls_key[PATH_MAX];

    char data_dir[PATH_MAX];
    td_fsync fsync;
    size_t compact_slack, idle_seconds, slow_ms;
    size_t max_disk; /* 0 if it was not given */
    td_limits limits;

    bool no_persist, read_only, no_spin, check, repair, help, version;
} td_config;

td_code td_config_read(int argc, char **argv, td_config *config, td_error *err);
void td_config_print_help(FILE *stream);

#endif
