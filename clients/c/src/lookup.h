/* The hosts behind a TCP address. */
#ifndef TD_CLIENT_LOOKUP_H
#define TD_CLIENT_LOOKUP_H

#include <netdb.h>

#include "client/client.h"

/* The caller frees `hosts` with freeaddrinfo. */
td_code td_look_up(const td_address *address, td_wait *wait, struct addrinfo **hosts,
                   td_error *err);

#endif
