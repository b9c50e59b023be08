#include "daemon/net/certificate.h"

#include "daemon/log.h"
#include "protocol/openssl.h"

/* OpenSSL would otherwise ask at the terminal, and hold the loop. */
static int have_no_passphrase(char *room, int size, int writing, void *context)
{
    (void)writing, (void)context;
    memset(room, 0, (size_t)size);
    return -1;
}

/* The key goes first, since a certificate that does not fit it then simply drops it. */
static td_code read_files(SSL_CTX *context, const td_config *config, td_error *err)
{
    td_openssl.SSL_CTX_set_default_passwd_cb(context, have_no_passphrase);
    if (!td_openssl.SSL_CTX_use_PrivateKey_file(context, config->tls_key, SSL_FILETYPE_PEM)) {
        return td_fail(err, TD_ERR_INVALID,
                       "--tls-key: cannot read a key in PEM, with no passphrase, from %s: %s",
                       config->tls_key, td_openssl_take_cause());
    }
    if (!td_openssl.SSL_CTX_use_certificate_chain_file(context, config->tls_cert)) {
        return td_fail(err, TD_ERR_INVALID,
                       "--tls-cert: cannot read certificates in PEM from %s: %s", config->tls_cert,
                       td_openssl_take_cause());
    }
    if (!td_openssl.SSL_CTX_check_private_key(context)) {
        return td_fail(err, TD_ERR_INVALID, "%s is not the key of the first certificate in %s",
                       config->tls_key, config->tls_cert);
    }
    return TD_OK;
}

static td_code read_pair(const td_config *config, SSL_CTX **made, td_error *err)
{
    SSL_CTX *context = NULL;
    TD_TRY(td_openssl_new_context(&context, err));
    /* Connections last, so none is resumed. */
    td_openssl.SSL_CTX_set_num_tickets(context, 0);
    td_code code = read_files(context, config, err);
    if (code == TD_OK) {
        *made = context;
    } else {
        td_openssl.SSL_CTX_free(context);
    }
    return code;
}

static td_code check_dates(const SSL_CTX *context, const td_config *config, td_error *err)
{
    const X509 *own = td_openssl.SSL_CTX_get0_certificate(context);
    bool late = td_openssl.X509_cmp_current_time(td_openssl.X509_get0_notAfter(own)) < 0;
    if (late || td_openssl.X509_cmp_current_time(td_openssl.X509_get0_notBefore(own)) > 0) {
        return td_fail(err, TD_ERR_INVALID, "the certificate in %s %s", config->tls_cert,
                       late ? "has expired" : "is not valid yet");
    }
    return TD_OK;
}

td_code td_certificate_load(td_server *server, td_error *err)
{
    if (server->certificate) {
        return TD_OK;
    }
    TD_TRY(read_pair(server->config, &server->certificate, err));
    /* That is no reason to keep the data from the other listeners. */
    if (check_dates(server->certificate, server->config, err) != TD_OK) {
        td_log("%s, so clients will refuse it", err->message);
    }
    return TD_OK;
}

void td_certificate_reload(td_server *server)
{
    if (!server->certificate) {
        return;
    }
    SSL_CTX *fresh = NULL;
    td_error err;
    if (read_pair(server->config, &fresh, &err) != TD_OK ||
        check_dates(fresh, server->config, &err) != TD_OK) {
        td_openssl.SSL_CTX_free(fresh);
        td_log("keeping the old certificate: %s", err.message);
        return;
    }
    td_certificate_free(server);
    server->certificate = fresh;
    td_log("read the certificate in %s again", server->config->tls_cert);
}

void td_certificate_free(td_server *server)
{
    if (server->certificate) {
        td_openssl.SSL_CTX_free(server->certificate);
        server->certificate = NULL;
    }
}
