/* The system's OpenSSL 3. It is loaded when TLS is first used, so no other use needs it. */
#ifndef TD_PROTOCOL_OPENSSL_H
#define TD_PROTOCOL_OPENSSL_H

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.h"

// clang-format off
#define TD_OPENSSL_FUNCTIONS(X) \
    X(BIO_clear_flags) X(BIO_get_data) X(BIO_meth_new) X(BIO_meth_set_ctrl) \
    X(BIO_meth_set_read) X(BIO_meth_set_write) X(BIO_new) X(BIO_set_data) X(BIO_set_flags) \
    X(ERR_clear_error) X(ERR_peek_error) X(ERR_reason_error_string) X(OPENSSL_init_ssl) \
    X(SSL_CTX_check_private_key) X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_get0_certificate) \
    X(SSL_CTX_get0_param) X(SSL_CTX_load_verify_file) X(SSL_CTX_new) \
    X(SSL_CTX_set_default_passwd_cb) X(SSL_CTX_set_default_verify_paths) \
    X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_verify) X(SSL_CTX_use_PrivateKey_file) \
    X(SSL_CTX_use_certificate_chain_file) X(SSL_ctrl) X(SSL_do_handshake) X(SSL_free) \
    X(SSL_get0_param) X(SSL_get_error) X(SSL_get_verify_result) X(SSL_has_pending) \
    X(SSL_is_init_finished) X(SSL_new) X(SSL_read) X(SSL_set_accept_state) X(SSL_set_bio) \
    X(SSL_set_connect_state) X(SSL_shutdown) X(SSL_write) X(TLS_method) \
    X(X509_VERIFY_PARAM_set1_host) X(X509_VERIFY_PARAM_set1_ip_asc) \
    X(X509_VERIFY_PARAM_set_flags) X(X509_VERIFY_PARAM_set_hostflags) X(X509_cmp_current_time) \
    X(X509_get0_notAfter) X(X509_get0_notBefore) X(X509_verify_cert_error_string)
// clang-format on

typedef struct td_openssl_functions {
#define TD_OPENSSL_MEMBER(name) __typeof__(name) *(name);
    TD_OPENSSL_FUNCTIONS(TD_OPENSSL_MEMBER)
#undef TD_OPENSSL_MEMBER
} td_openssl_functions;

/* Filled once td_openssl_new_context has succeeded. */
extern td_openssl_functions td_openssl;

/* With the settings that both ends share. Fails with `invalid` if the system has no OpenSSL 3. */
td_code td_openssl_new_context(SSL_CTX **context, td_error *err);

/* Why this thread's latest call failed, which is then forgotten. Python shares that record. */
const char *td_openssl_take_cause(void);

#endif
