/* Turns a link's new socket into TLS, with a daemon that proves who it is. */
#ifndef TD_CLIENT_HANDSHAKE_H
#define TD_CLIENT_HANDSHAKE_H

#include "client/link.h"

/* A peer that cannot be trusted is `denied`. After any failure the caller closes the link. */
td_code td_handshake(td_link *link, td_wait *wait, td_error *err);

/* Frees what that made, and takes NULL. */
void td_handshake_undo(td_tls *tls);

#endif
