#include "bridge/credentials.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"

/* libnats reads the file only once a server answers, and sends whatever comes first as the JWT. */
static td_code check_key_file(const char *flag, const char *path, bool needs_jwt, td_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return td_fail(err, TD_ERR_DENIED, "%s: cannot read %s: %s", flag, path, strerror(errno));
    }
    bool has_seed = false;
    for (char start[3]; !has_seed && fscanf(file, " %2s%*[^\n]", start) == 1;) {
        needs_jwt &= strcmp(start, "ey") != 0;
        has_seed = strcmp(start, "SU") == 0;
    }
    fclose(file);
    return has_seed && !needs_jwt
               ? TD_OK
               : td_fail(err, TD_ERR_DENIED, "%s: %s is malformed: expected %s", flag, path,
                         needs_jwt ? "a user's JWT, and then a seed" : "a user's seed");
}

td_code credentials_check(const settings *given, td_error *err)
{
    TD_TRY(given->creds ? check_key_file("--creds", given->creds, true, err) : TD_OK);
    return given->seed ? check_key_file("--seed", given->seed, false, err) : TD_OK;
}

static natsStatus set_identity(natsOptions *options, const settings *s)
{
    const char *user = td_getenv("NATS_USER"), *token = td_getenv("NATS_TOKEN");
    natsStatus status = NATS_OK;
    if (user) {
        status = natsOptions_SetUserInfo(options, user, getenv("NATS_PASSWORD"));
    }
    if (!status && token) {
        status = natsOptions_SetToken(options, token);
    }
    if (!status && s->creds) {
        status = natsOptions_SetUserCredentialsFromFiles(options, s->creds, NULL);
    }
    return !status && s->nkey ? natsOptions_SetNKeyFromSeed(options, s->nkey, s->seed) : status;
}

static natsStatus set_tls(natsOptions *options, const settings *s)
{
    natsStatus status = NATS_OK;
    /* libnats takes no notice of the scheme. */
    if (strcasestr(s->urls, "tls://") || s->tls || s->tls_ca || s->tls_cert) {
        status = natsOptions_SetSecure(options, true);
    }
    if (!status && s->tls_ca) {
        status = natsOptions_LoadCATrustedCertificates(options, s->tls_ca);
    }
    return !status && s->tls_cert
               ? natsOptions_LoadCertificatesChain(options, s->tls_cert, s->tls_key)
               : status;
}

natsStatus credentials_apply(natsOptions *options, const settings *given)
{
    natsStatus status = set_identity(options, given);
    return status ? status : set_tls(options, given);
}
