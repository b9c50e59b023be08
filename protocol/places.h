/* Addresses, and the default places of the socket and the data. */
#ifndef TD_PROTOCOL_PLACES_H
#define TD_PROTOCOL_PLACES_H

#include <limits.h>
#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

typedef struct td_address {
    bool tcp, tls;            /* TLS is TCP too */
    char text[300];           /* as given, but a socket's path is made absolute where that fits */
    struct sockaddr_un local; /* unless `tcp` */
    char host[256], port[6];  /* if `tcp`; an IPv6 host has lost its brackets */
} td_address;

/* A socket's path, tcp://HOST:PORT or tls://HOST:PORT. A path too long for a socket is `invalid`.
 */
td_code td_address_parse(const char *text, td_address *address, td_error *err);

/* tensord.sock in /tmp/tensord-UID, or under SLURM_JOB_ID in the job's own directory there. It
 * makes the directory if that is missing, and fails with `denied` unless it is the user's own and
 * private. TENSORD_RUNTIME_DIR takes the place of /tmp/tensord-UID. */
td_code td_default_address(td_address *address, td_error *err);

/* It touches no file. */
bool td_address_is_default(const td_address *address);

/* $XDG_STATE_HOME/tensord, which has the default data directory of each host and job. */
td_code td_default_data_root(char path[PATH_MAX], td_error *err);

/* TENSORD_DATA_DIR, else $XDG_STATE_HOME/tensord/HOSTNAME, with the job's id under SLURM. */
td_code td_default_data_dir(char path[PATH_MAX], td_error *err);

#endif
