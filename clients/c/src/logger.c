#include <stdlib.h>

#include "base/clock.h"
#include "base/name.h"
#include "client/args.h"
#include "client/link.h"

#define VALUES_ON_STACK 128

struct td_logger {
    atomic_size_t references;
    td_client *client;
    size_t count;
    td_bytes key; /* of its records */
};

static td_code pack_options(const td_arg *options, td_bytes *packed, td_error *err)
{
    td_packer packer;
    td_packer_start(&packer, packed, TD_UNLIMITED);
    td_pack_map(&packer, td_args_count(options));
    TD_TRY(td_pack_entries(&packer, options, err));
    return td_packer_finish(&packer, err);
}

static td_code encode(td_logger *logger, const char *run, const char *const *keys,
                      const td_arg *options, td_error *err)
{
    td_bytes packed = {0};
    td_str *texts = calloc(logger->count, sizeof *texts);
    td_code code = texts ? pack_options(options, &packed, err) : td_fail_memory(err);
    for (size_t i = 0; code == TD_OK && i < logger->count; i++) {
        code = td_require(keys[i], "a key", err);
        texts[i] = td_str_from(keys[i]);
    }
    if (code == TD_OK) {
        td_packer packer;
        td_packer_start(&packer, &logger->key, TD_UNLIMITED);
        td_pack_scalars_key(&packer, td_str_from(run), texts, logger->count,
                            td_bytes_view(&packed));
        code = td_packer_finish(&packer, err);
    }
    free(texts);
    td_bytes_free(&packed);
    return code;
}

static td_code check_options(const td_arg *options, td_error *err)
{
    TD_TRY(
        td_args_check_keys(options, (const char *[]){"worker", "max_rows", "persist", NULL}, err));
    TD_TRY(td_args_number(options, "worker", &(double){0}, err));
    TD_TRY(td_args_number(options, "max_rows", &(double){0}, err));
    return td_args_bool(options, "persist", &(bool){false}, err);
}

td_code td_logger_new(td_client *client, const char *run, const char *const *keys, size_t count,
                      const td_arg *options, td_logger **logger, td_error *err)
{
    TD_TRY(td_require(client, "the client", err));
    TD_TRY(td_require(logger, "the place for the logger", err));
    TD_TRY(td_name_check(td_str_from(run), err));
    TD_TRY(check_options(options, err));
    if (count == 0 || !keys) {
        return td_fail(err, TD_ERR_INVALID, "a logger needs at least one key");
    }
    td_logger *made = malloc(sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_logger){.references = 1, .client = td_client_retain(client), .count = count};
    td_code code = encode(made, run, keys, options, err);
    if (code == TD_OK) {
        *logger = made;
    } else {
        td_logger_release(made);
    }
    return code;
}

td_code td_logger_log_nowait(td_logger *logger, int64_t step, const double *values, td_error *err)
{
    TD_TRY(td_require(logger, "the logger", err));
    TD_TRY(td_require(values, "values", err));
    td_record_stamp stamp = {step, td_unix_time()};
    char small[sizeof stamp + VALUES_ON_STACK * sizeof *values];
    size_t size = sizeof stamp + logger->count * sizeof *values;
    char *body = size <= sizeof small ? small : malloc(size);
    if (!body) {
        return td_fail_memory(err);
    }
    memcpy(body, &stamp, sizeof stamp);
    memcpy(body + sizeof stamp, values, size - sizeof stamp);
    td_record_type type = step == TD_NEXT_STEP ? TD_RECORD_SCALARS_NO_STEP : TD_RECORD_SCALARS;
    td_str key = td_bytes_view(&logger->key);
    td_code code = td_client_post_record(logger->client, type, key, body, size, TD_WAIT, err);
    if (body != small) {
        free(body);
    }
    return code;
}

td_logger *td_logger_retain(td_logger *logger)
{
    if (logger) {
        atomic_fetch_add(&logger->references, 1);
    }
    return logger;
}

void td_logger_release(td_logger *logger)
{
    if (logger && atomic_fetch_sub(&logger->references, 1) == 1) {
        td_client_release(logger->client);
        td_bytes_free(&logger->key);
        free(logger);
    }
}
