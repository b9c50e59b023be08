/* From the public td_arg to MessagePack. */
#ifndef TD_CLIENT_ARGS_H
#define TD_CLIENT_ARGS_H

#include "client/raw.h"

/* Of a list or map, which may be NULL. */
size_t td_args_count(const td_arg *args);

/* NULL if the option is absent or nil. */
const td_arg *td_args_find(const td_arg *options, const char *key);

/* Fails with `invalid` for a key that is not among `known`, which ends with NULL. */
td_code td_args_check_keys(const td_arg *options, const char *const *known, td_error *err);

/* These leave `value` alone if the option is absent, and fail with `invalid`. */
td_code td_args_bool(const td_arg *options, const char *key, bool *value, td_error *err);
td_code td_args_number(const td_arg *options, const char *key, double *value, td_error *err);

/* The keys and values of a map, without its head. */
td_code td_pack_entries(td_packer *packer, const td_arg *entries, td_error *err);

/* A draft with these arguments, and with the options in both `options` and `extra`. */
td_code td_draft_of_args(td_client *client, const char *method, const td_arg *args,
                         const td_arg *options, const td_arg *extra, td_draft **draft,
                         td_error *err);

/* An argument that borrows a value, for the library's own use. */
td_arg td_value_arg(const td_value *value);
#define TD_IS_VALUE 1000

static inline td_code td_require(const void *pointer, const char *what, td_error *err)
{
    return pointer ? TD_OK : td_fail(err, TD_ERR_INVALID, "%s is NULL", what);
}

#endif
