#include "protocol/openssl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY "libssl.so.3"

td_openssl_functions td_openssl;
static char load_failure[256];

static void load(void)
{
    static const struct {
        const char *name;
        void *place;
    } wanted[] = {
#define ROW(name) {#name, (void *)&td_openssl.name},
        TD_OPENSSL_FUNCTIONS(ROW)
#undef ROW
    };
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < TD_COUNT(wanted); i++) {
        void *function = library ? dlsym(library, wanted[i].name) : NULL;
        if (!function) {
            snprintf(load_failure, sizeof load_failure, "%s", dlerror());
            return;
        }
        memcpy(wanted[i].place, (const void *)&function, sizeof function);
    }
    /* A client's threads, and its last words to the daemon, outlast the handlers for exit. */
    td_openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_LOAD_SSL_STRINGS, NULL);
}

td_code td_openssl_new_context(SSL_CTX **context, td_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure) {
        return td_fail(err, TD_ERR_INVALID,
                       "TLS needs OpenSSL 3, as in Debian's package libssl3: %s", load_failure);
    }
    td_openssl.ERR_clear_error();
    *context = td_openssl.SSL_CTX_new(td_openssl.TLS_method());
    if (!*context) {
        return td_fail(err, TD_ERR_INVALID, "OpenSSL cannot start: %s", td_openssl_take_cause());
    }
    td_openssl.SSL_CTX_ctrl(*context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL);
    td_openssl.SSL_CTX_ctrl(*context, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
    return TD_OK;
}

const char *td_openssl_take_cause(void)
{
    unsigned long first = td_openssl.ERR_peek_error();
    const char *cause = ERR_SYSTEM_ERROR(first) ? strerror(ERR_GET_REASON(first))
                                                : td_openssl.ERR_reason_error_string(first);
    td_openssl.ERR_clear_error();
    return cause ? cause : "an unknown cause";
}
