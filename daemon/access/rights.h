/* What one client may do: all that any of its grants allows. */
#ifndef TD_DAEMON_RIGHTS_H
#define TD_DAEMON_RIGHTS_H

#include <sys/socket.h>

#include "daemon/access/grants.h"

typedef struct td_rights {
    td_right on_all;         /* the right that it has on every name */
    const td_grants *grants; /* NULL if there is no file */
    bool by_token;           /* so its user and groups do not count */
    const td_grantee *token; /* NULL if that has been withdrawn */
    size_t count;
    uint64_t held[TD_GRANTS_MAX / 64]; /* a bit for each grant */
} td_rights;

/* Those of a Unix socket's peer. The daemon's own user has all, unless a grant names that user. */
td_rights td_rights_of_peer(const td_grants *grants, int fd, const struct ucred *peer);

/* None, if no grant has it. */
td_rights td_rights_of_token(const td_grants *grants, td_str token);

static inline bool td_rights_are_none(const td_rights *rights)
{
    return rights->count == 0 && rights->on_all == TD_NO_RIGHT;
}

bool td_rights_hold(const td_rights *rights, const td_grant *grant);

/* Steps through its grants, from an `*at` of 0. */
const td_grant *td_rights_next(const td_rights *rights, size_t *at);

bool td_rights_allow(const td_rights *rights, td_right right, td_str name, bool is_run);

/* Passes what they let it read, for as long as they last. */
td_sieve td_rights_sieve(const td_rights *rights);

#endif
