/* OpenSSL never touches the socket: what it seals gathers in `sealed`, and leaves in one call. So
 * its writes never have to be repeated, raise no SIGPIPE, and a failed one spoils no reading. */
#include "protocol/tls.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/bytes.h"
#include "protocol/descriptors.h"
#include "protocol/openssl.h"

#define RECORD_SIZE ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)
#define RECORD_ROOM (RECORD_SIZE + 256)
#define RECORDS_PER_SEND 16
#define MOST_PER_RECEIVE TD_MIB
#define OPENSSL_SHARE (48 * TD_KIB) /* what it allocates for a connection, outside any budget */

struct td_tls {
    SSL *ssl;
    int socket;
    td_bytes sealed;
    size_t sent;    /* of `sealed` */
    size_t carried; /* how many of the caller's bytes that stands for */
    bool holds_bytes, has_heard, peer_is_plain;
    bool ended; /* nothing more will come, for this errno or 0: */
    int cause;
};

static void end(td_tls *tls, int cause)
{
    if (!tls->ended) {
        tls->ended = true;
        tls->cause = cause;
    }
}

/* To OpenSSL a socket that has ended is only idle, so it goes on sealing after a half-close. */
static int read_socket(BIO *bio, char *data, int room)
{
    td_tls *tls = td_openssl.BIO_get_data(bio);
    ssize_t size = recv(tls->socket, data, (size_t)room, 0);
    if (size > 0 && !tls->has_heard) {
        tls->has_heard = true;
        tls->peer_is_plain = data[0] != SSL3_RT_HANDSHAKE && data[0] != SSL3_RT_ALERT;
    }
    if (tls->peer_is_plain) {
        end(tls, EPROTO);
    } else if (size > 0) {
        td_openssl.BIO_clear_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
        return (int)size;
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
        end(tls, size == 0 ? 0 : errno);
    }
    td_openssl.BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return -1;
}

static int gather_sealed(BIO *bio, const char *data, int size)
{
    td_tls *tls = td_openssl.BIO_get_data(bio);
    td_openssl.BIO_clear_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return td_bytes_append(&tls->sealed, data, (size_t)size) ? size : -1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *transport;

static void describe_transport(void)
{
    transport = td_openssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "tensord");
    if (transport) {
        td_openssl.BIO_meth_set_read(transport, read_socket);
        td_openssl.BIO_meth_set_write(transport, gather_sealed);
        td_openssl.BIO_meth_set_ctrl(transport, control);
    }
}

static bool attach_transport(td_tls *tls)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_transport);
    BIO *bio = transport ? td_openssl.BIO_new(transport) : NULL;
    if (bio) {
        td_openssl.BIO_set_data(bio, tls);
        td_openssl.SSL_set_bio(tls->ssl, bio, bio);
    }
    return bio != NULL;
}

/* A name is also told to the peer, which may be a proxy for several. */
static bool expect_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *checks = td_openssl.SSL_get0_param(ssl);
    td_openssl.X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return td_openssl.X509_VERIFY_PARAM_set1_ip_asc(checks, host) ||
           (td_openssl.X509_VERIFY_PARAM_set1_host(checks, host, 0) &&
            td_openssl.SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                                (void *)host));
}

td_tls *td_tls_new(SSL_CTX *context, int socket, const char *host, td_budget *budget)
{
    td_tls *tls = td_alloc(budget, sizeof *tls);
    if (!tls || !td_budget_charge(budget, OPENSSL_SHARE)) {
        td_free(budget, tls, sizeof *tls);
        return NULL;
    }
    *tls = (td_tls){.ssl = td_openssl.SSL_new(context), .socket = socket, .sealed.budget = budget};
    if (!tls->ssl || !td_bytes_resize(&tls->sealed, RECORD_ROOM) || !attach_transport(tls) ||
        (host && !expect_host(tls->ssl, host))) {
        td_openssl.ERR_clear_error();
        td_tls_free(tls);
        return NULL;
    }
    (host ? td_openssl.SSL_set_connect_state : td_openssl.SSL_set_accept_state)(tls->ssl);
    return tls;
}

void td_tls_free(td_tls *tls)
{
    if (tls) {
        td_budget *budget = tls->sealed.budget;
        td_openssl.SSL_free(tls->ssl);
        td_bytes_free(&tls->sealed);
        td_budget_refund(budget, OPENSSL_SHARE);
        td_free(budget, tls, sizeof *tls);
    }
}

/* False, with errno, if some are left. */
static bool send_sealed(td_tls *tls)
{
    while (tls->sent < tls->sealed.size) {
        ssize_t sent = send(tls->socket, tls->sealed.data + tls->sent, tls->sealed.size - tls->sent,
                            MSG_NOSIGNAL);
        if (sent < 0) {
            return false;
        }
        tls->sent += (size_t)sent;
    }
    tls->sealed.size = tls->sent = 0;
    return true;
}

bool td_tls_flush(td_tls *tls)
{
    return tls->carried || send_sealed(tls) || errno != EAGAIN;
}

static td_code fail_to_verify(long verdict, td_error *err)
{
    const char *cause = td_openssl.X509_verify_cert_error_string(verdict);
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return td_fail(
            err, TD_ERR_DENIED,
            "its certificate is for another host; use a name that the certificate lists");
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return td_fail(err, TD_ERR_DENIED, "its certificate, or its authority's, has expired");
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return td_fail(err, TD_ERR_DENIED,
                       "its certificate is from an unknown authority (%s); set TENSORD_TLS_CA to a "
                       "file with that authority's certificate",
                       cause);
    default:
        return td_fail(err, TD_ERR_DENIED, "its certificate is refused: %s", cause);
    }
}

td_code td_tls_shake_hands(td_tls *tls, short *events, td_error *err)
{
    td_openssl.ERR_clear_error();
    int outcome = td_openssl.SSL_get_error(tls->ssl, td_openssl.SSL_do_handshake(tls->ssl));
    bool flushed = td_tls_flush(tls);
    if (outcome != SSL_ERROR_NONE && outcome != SSL_ERROR_WANT_READ) {
        const char *cause = td_openssl_take_cause();
        long verdict = td_openssl.SSL_get_verify_result(tls->ssl);
        return verdict != X509_V_OK
                   ? fail_to_verify(verdict, err)
                   : td_fail(err, TD_ERR_DENIED, "the TLS 1.3 handshake failed: %s", cause);
    }
    if (tls->peer_is_plain) {
        return td_fail(err, TD_ERR_DENIED,
                       "it does not speak TLS; a daemon must listen on tls:// for that");
    }
    if (tls->ended) {
        return td_fail(err, TD_ERR_CONNECTION, "%s",
                       tls->cause ? strerror(tls->cause)
                                  : "it closed the connection in the TLS handshake");
    }
    *events = (short)(!flushed ? POLLOUT : outcome == SSL_ERROR_WANT_READ ? POLLIN : 0);
    return TD_OK;
}

ssize_t td_tls_receive(td_tls *tls, struct iovec room)
{
    size_t size = 0, most = TD_MIN(room.iov_len, MOST_PER_RECEIVE);
    bool more = !tls->ended;
    td_openssl.ERR_clear_error();
    while (more && size < most) {
        int got = td_openssl.SSL_read(tls->ssl, (char *)room.iov_base + size, (int)(most - size));
        int outcome = td_openssl.SSL_get_error(tls->ssl, got);
        if (outcome != SSL_ERROR_NONE && outcome != SSL_ERROR_WANT_READ) {
            td_openssl.ERR_clear_error();
            end(tls, outcome == SSL_ERROR_ZERO_RETURN ? 0 : EPROTO);
        }
        size += got > 0 ? (size_t)got : 0;
        more = got > 0 && td_openssl.SSL_has_pending(tls->ssl);
    }
    tls->holds_bytes = more || (size > 0 && tls->ended);
    if (size > 0 || (tls->ended && !tls->cause)) {
        return (ssize_t)size;
    }
    errno = tls->ended ? tls->cause : EAGAIN;
    return -1;
}

bool td_tls_holds_bytes(const td_tls *tls)
{
    return tls->holds_bytes;
}

bool td_tls_peer_is_plain(const td_tls *tls)
{
    return tls->peer_is_plain;
}

/* A place in a list of pieces. */
typedef struct cursor {
    const struct iovec *piece, *end;
    size_t offset;
} cursor;

/* The next record's bytes, where they lie if they are in one piece, and otherwise in `spare`. */
static struct iovec next_record(cursor *at, char spare[RECORD_SIZE])
{
    size_t size = 0;
    while (at->piece < at->end && size < RECORD_SIZE) {
        size_t taken = TD_MIN(at->piece->iov_len - at->offset, RECORD_SIZE - size);
        char *data = taken ? (char *)at->piece->iov_base + at->offset : spare;
        at->offset += taken;
        if (at->offset == at->piece->iov_len) {
            at->piece++;
            at->offset = 0;
        }
        if (size == 0 && (taken == RECORD_SIZE || at->piece == at->end)) {
            return (struct iovec){data, taken};
        }
        memmove(spare + size, data, taken);
        size += taken;
    }
    return (struct iovec){spare, size};
}

/* There is always room for one record, so a daemon whose memory is full can still answer. */
static bool seal(td_tls *tls, cursor at)
{
    char spare[RECORD_SIZE];
    for (int i = 0; i < RECORDS_PER_SEND && at.piece < at.end; i++) {
        struct iovec record = next_record(&at, spare);
        if (i > 0 && !td_bytes_reserve(&tls->sealed, RECORD_ROOM)) {
            break;
        }
        if (record.iov_len &&
            td_openssl.SSL_write(tls->ssl, record.iov_base, (int)record.iov_len) <= 0) {
            td_openssl.ERR_clear_error();
            return false;
        }
        tls->carried += record.iov_len;
    }
    return true;
}

ssize_t td_tls_send(td_tls *tls, struct iovec **pieces, size_t *count)
{
    if (!tls->carried && !(td_openssl.SSL_is_init_finished(tls->ssl) &&
                           seal(tls, (cursor){*pieces, *pieces + *count, 0}))) {
        errno = EPIPE;
        return -1;
    }
    if (!send_sealed(tls)) {
        return -1;
    }
    size_t carried = tls->carried;
    tls->carried = 0;
    td_skip_pieces(pieces, count, carried);
    if (*count == 0 && tls->sealed.capacity > RECORD_ROOM) {
        td_bytes_resize(&tls->sealed, RECORD_ROOM);
    }
    return (ssize_t)carried;
}

void td_tls_say_goodbye(td_tls *tls)
{
    if (!tls->carried && td_openssl.SSL_is_init_finished(tls->ssl)) {
        td_openssl.SSL_shutdown(tls->ssl);
        td_openssl.ERR_clear_error();
        send_sealed(tls);
    }
}
