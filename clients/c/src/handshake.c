#include "client/handshake.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/client.h"
#include "protocol/openssl.h"

/* OpenSSL takes locks of its own to start and end a connection, which a forked child would find
 * taken for good. So those steps, none of which waits, exclude a fork. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* The authorities that were read last. The system's take too long to read for each client. */
static struct {
    SSL_CTX *context;
    char *path; /* empty for the system's */
    struct stat file;
} trusted;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void exclude_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_ino == right->st_ino && left->st_size == right->st_size &&
           left->st_ctim.tv_sec == right->st_ctim.tv_sec &&
           left->st_ctim.tv_nsec == right->st_ctim.tv_nsec;
}

static td_code read_authorities(SSL_CTX *context, const char *path, td_error *err)
{
    td_openssl.SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* So the file may hold the daemon's own certificate, or an authority below a root. */
    td_openssl.X509_VERIFY_PARAM_set_flags(td_openssl.SSL_CTX_get0_param(context),
                                           X509_V_FLAG_PARTIAL_CHAIN);
    if (!*path) {
        td_openssl.SSL_CTX_set_default_verify_paths(context);
    } else if (!td_openssl.SSL_CTX_load_verify_file(context, path)) {
        return td_fail(err, TD_ERR_INVALID,
                       "TENSORD_TLS_CA: cannot read certificates in PEM from %s: %s", path,
                       td_openssl_take_cause());
    }
    return TD_OK;
}

/* A file that has gone, as a relative one does after a chdir, still counts. */
static td_code trust(const char *path, td_error *err)
{
    struct stat file = {0};
    bool changed = stat(path, &file) == 0 && !is_same_file(&file, &trusted.file);
    if (trusted.context && !changed && strcmp(path, trusted.path) == 0) {
        return TD_OK;
    }
    SSL_CTX *context = NULL;
    TD_TRY(td_openssl_new_context(&context, err));
    char *copy = strdup(path);
    td_code code = copy ? read_authorities(context, path, err) : td_fail_memory(err);
    td_openssl.SSL_CTX_free(code == TD_OK ? trusted.context : context);
    free(code == TD_OK ? trusted.path : copy);
    if (code == TD_OK) {
        trusted.context = context;
        trusted.path = copy;
        trusted.file = file;
    }
    return code;
}

static td_code step(td_link *link, short *events, td_error *err)
{
    const td_client *client = link->client;
    if (!link->tls) {
        TD_TRY(trust(client->tls_ca ? client->tls_ca : "", err));
        link->tls = td_tls_new(trusted.context, link->fd, client->address.host, NULL);
    }
    td_code code = link->tls ? td_tls_shake_hands(link->tls, events, err) : td_fail_memory(err);
    return code == TD_ERR_DENIED ? td_error_prefix(err, "cannot trust %s", client->address.text)
                                 : code;
}

td_code td_handshake(td_link *link, td_wait *wait, td_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, exclude_forks);
    for (;;) {
        short events = 0;
        lock();
        td_code code = step(link, &events, err);
        unlock();
        if (code != TD_OK || !events) {
            return code;
        }
        TD_TRY(td_wait_ready(wait, link->fd, events, INFINITY, err));
    }
}

void td_handshake_undo(td_tls *tls)
{
    if (tls) {
        lock();
        td_tls_free(tls);
        unlock();
    }
}
