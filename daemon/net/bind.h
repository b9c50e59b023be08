/* Turning an address into a listening socket. */
#ifndef TD_DAEMON_BIND_H
#define TD_DAEMON_BIND_H

#include "daemon/process/config.h"

typedef struct td_bound {
    int fd;
    dev_t device; /* of a Unix socket's file */
    ino_t inode;
} td_bound;

/* A stale socket file is replaced, and a live one is left alone. */
td_code td_bind(const td_address *address, const td_config *config, td_bound *bound, td_error *err);

bool td_bind_file_is_ours(const td_address *address, const td_bound *bound);

/* Cleaners of /tmp remove the default socket's directory too. This makes it again. */
td_code td_bind_restore_directory(const td_address *address, td_error *err);

/* Sets `tcp` and `text` from the socket itself. `tls` counts only for TCP. */
void td_bind_describe(int fd, bool tls, td_address *address);

#endif
