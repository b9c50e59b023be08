/* TLS on a socket that never blocks. It sends and receives as a plain socket does, with errno, so
 * the code above it is the same for both. Messages show where they end, so the end of the socket
 * counts as the peer's close, with or without TLS's own notice. */
#ifndef TD_PROTOCOL_TLS_H
#define TD_PROTOCOL_TLS_H

#include <sys/uio.h>

#include "base/error.h"

typedef struct td_tls td_tls;
struct ssl_ctx_st;

/* The client's end, which accepts only a certificate for `host`, or with NULL the daemon's. It
 * keeps the context alive, and borrows the socket. NULL if memory has run out. */
td_tls *td_tls_new(struct ssl_ctx_st *context, int socket, const char *host, td_budget *budget);

/* Sends nothing, and takes NULL. */
void td_tls_free(td_tls *tls);

/* Goes on with the client's handshake, and sets the events to poll for, or 0 once it is done. It
 * fails with TD_ERR_CONNECTION if the socket does, and otherwise with `denied`. */
td_code td_tls_shake_hands(td_tls *tls, short *events, td_error *err);

/* The daemon's handshake happens in here. */
ssize_t td_tls_receive(td_tls *tls, struct iovec room);

/* Whether a receive is due that poll will not announce. */
bool td_tls_holds_bytes(const td_tls *tls);

/* Whether what the peer sent first was not TLS. */
bool td_tls_peer_is_plain(const td_tls *tls);

/* As td_send_pieces. Bytes count as sent only once the socket has them, so after EAGAIN the next
 * call must begin with the same ones. */
ssize_t td_tls_send(td_tls *tls, struct iovec **pieces, size_t *count);

/* Sends what the handshake has left to say. False if the socket is full. */
bool td_tls_flush(td_tls *tls);

/* Gives notice of a close, if that takes no waiting. Stock clients expect it. */
void td_tls_say_goodbye(td_tls *tls);

#endif
