#include "daemon/feeds/records.h"

#include <inttypes.h>

#include "base/name.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/definition.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/watches.h"
#include "protocol/ring.h"

#define RETRY_SECONDS 1.0

/* Neighbouring records with the same header and key. */
typedef struct run {
    td_record_header header;
    const char *first;
    size_t stride;
    int64_t count;
} run;

static const char *body_of(const run *records, int64_t index)
{
    return records->first + (size_t)index * records->stride + sizeof records->header +
           records->header.key_size;
}

static td_code damaged(const char *what, td_error *err)
{
    return td_fail(err, TD_ERR_PROTOCOL, "the feed is damaged: %s", what);
}

/* The key's array, whose first element is a name. */
static td_code read_key(const run *records, uint32_t length, td_arena *arena,
                        const msgpack_object **parts, td_str *name, td_error *err)
{
    msgpack_object key;
    TD_TRY(td_object_read(records->first + sizeof records->header, records->header.key_size, arena,
                          &key, err));
    if (key.type != MSGPACK_OBJECT_ARRAY || key.via.array.size != length ||
        !td_object_text(&key.via.array.ptr[0], name)) {
        return damaged("a record's key has the wrong form", err);
    }
    *parts = key.via.array.ptr;
    return td_name_check(*name, err);
}

/* `size` bytes from `offset` in each body, side by side. */
static inline void *collect(const run *records, size_t offset, size_t size, td_arena *arena)
{
    char *column = td_arena_array(arena, (size_t)records->count, size);
    const char *source = body_of(records, 0) + offset;
    for (size_t i = 0, count = column ? (size_t)records->count : 0; i < count; i++) {
        memcpy(column + i * size, source + i * records->stride, size);
    }
    return column;
}

static td_code prepare_rows(const td_connection *connection, td_change *change, const run *records,
                            td_error *err)
{
    const msgpack_object *key = NULL;
    td_str name, dtype_name;
    td_shape shape;
    td_creation creation;
    TD_TRY(read_key(records, 4, change->arena, &key, &name, err));
    TD_TRY(td_unpack_text(&key[1], &dtype_name, err));
    TD_TRY(td_unpack_shape(&key[2], change->arena, &shape, err));
    td_entry *entry = td_store_find(change->store, name);
    TD_TRY(td_creation_read(&key[3], entry, connection, change->arena, &creation, err));

    td_dtype dtype = td_dtype_from_name(dtype_name);
    size_t size = records->header.body_size;
    int64_t elements = td_shape_element_count(&shape);
    if (shape.rank >= TD_RANK_CEILING) {
        return td_fail_limit(err, "max_rank", TD_RANK_CEILING - 1, (size_t)shape.rank,
                             "\"%.*s\": rank %d is past max_rank", TD_STR_ARG(name), shape.rank);
    }
    if (td_dtype_size(dtype) == 0 || elements < 0 || (size_t)elements > size ||
        (size_t)elements * td_dtype_size(dtype) != size) {
        return damaged("a row's dtype and shape do not describe its bytes", err);
    }
    int64_t *dims = TD_ARENA_NEW(change->arena, int64_t, (size_t)shape.rank + 1);
    const void *data = collect(records, 0, size, change->arena);
    td_value *value = TD_ARENA_NEW(change->arena, td_value, 1);
    if (!dims || !data || !value) {
        return td_fail_memory(err);
    }
    dims[0] = records->count;
    for (int i = 0; i < shape.rank; i++) {
        dims[i + 1] = shape.dims[i];
    }
    bool many = records->count > 1;
    *value = td_value_dense(dtype, shape.rank + many, dims + !many, data);
    td_form form = many ? TD_MANY_ROWS : TD_ONE_ROW;
    TD_TRY(td_creation_prepare(change, name, &creation, value, form, &entry, err));
    return td_prepare_append(change, name, entry, value, form,
                             &(td_append_options){.create = creation.allowed}, err);
}

static td_code prepare_scalars(td_change *change, const run *records, td_error *err)
{
    const msgpack_object *key = NULL;
    td_options options;
    td_arena *arena = change->arena;
    td_log_batch batch = {.form = TD_MANY_ROWS, .row_count = records->count};
    TD_TRY(read_key(records, 3, arena, &key, &batch.run, err));
    batch.key_count = key[1].type == MSGPACK_OBJECT_ARRAY ? key[1].via.array.size : SIZE_MAX / 16;
    if (records->header.body_size != sizeof(td_record_stamp) + batch.key_count * sizeof(double)) {
        return damaged("a record's keys do not match its scalars", err);
    }
    static const td_option allowed[] = {TD_OPT_WORKER, TD_OPT_MAX_ROWS, TD_OPT_PERSIST,
                                        TD_NO_OPTION};
    TD_TRY(td_options_read(&key[2], allowed, false, &options, err));
    td_str *keys = TD_ARENA_NEW(arena, td_str, batch.key_count);
    td_value *values = TD_ARENA_NEW(arena, td_value, batch.key_count);
    const int64_t *steps = collect(records, offsetof(td_record_stamp, step), sizeof *steps, arena);
    batch.times = collect(records, offsetof(td_record_stamp, time), sizeof(double), arena);
    if (!keys || !values || !steps || !batch.times) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < batch.key_count; i++) {
        TD_TRY(td_unpack_text(&key[1].via.array.ptr[i], &keys[i], err));
        const void *column =
            collect(records, sizeof(td_record_stamp) + i * sizeof(double), sizeof(double), arena);
        if (!column) {
            return td_fail_memory(err);
        }
        values[i] = td_value_dense(TD_FLOAT64, 1, &records->count, column);
    }
    batch.keys = keys;
    batch.values = values;
    batch.steps = records->header.type == TD_RECORD_SCALARS ? steps : NULL;
    batch.worker = (int32_t)td_option_int(&options, TD_OPT_WORKER, 0);
    td_metric_options metric = td_metric_options_from(&options);
    return td_prepare_log(change, &batch, &metric, err);
}

static td_code write_run(td_connection *connection, td_writer *writer, const run *records,
                         uint64_t end, td_error *err)
{
    td_change change = td_change_begin(connection->server);
    switch (records->header.type) {
    case TD_RECORD_MESSAGE:
        return td_call_from_feed(
            connection, (td_str){body_of(records, 0), records->header.body_size}, writer, end, err);
    case TD_RECORD_ROW:
        TD_TRY(prepare_rows(connection, &change, records, err));
        break;
    case TD_RECORD_SCALARS:
    case TD_RECORD_SCALARS_NO_STEP:
        TD_TRY(prepare_scalars(&change, records, err));
        break;
    default:
        return damaged("a record has an unknown type", err);
    }
    return td_commit_for(connection, &change, writer, end, err);
}

static bool count_refusal(td_connection *connection, td_writer *writer, uint64_t end,
                          const td_error *refusal)
{
    td_error err;
    td_workspace_reset(connection->server->workspace);
    td_change change = td_change_begin(connection->server);
    return td_prepare_writer_refusal(&change, writer, end, refusal, &err) == TD_OK &&
           td_commit_for(connection, &change, NULL, 0, &err) == TD_OK;
}

static td_code apply_run(td_connection *connection, td_writer *writer, const run *records,
                         uint64_t *position, td_error *err)
{
    td_server *server = connection->server;
    uint64_t end = *position + (size_t)records->count * records->stride;
    td_code code = write_run(connection, writer, records, end, err);
    td_workspace_reset(server->workspace);
    if (TD_UNLIKELY(td_connection_is_parked(connection)) ||
        td_put_off(connection, code, TD_A_RECORD, err)) {
        return TD_OK;
    }
    code = code == TD_OK ? TD_OK : err->code;
    bool refused = code != TD_OK && code != TD_ERR_IO && code != TD_ERR_PROTOCOL;
    bool dealt_with = code == TD_OK || (refused && records->count == 1 &&
                                        count_refusal(connection, writer, end, err));
    td_workspace_reset(server->workspace);
    if (dealt_with) {
        *position = end;
        server->request_count += (uint64_t)records->count;
        td_wake_waiters(server);
    } else if (refused && records->count > 1) { /* each gets its own verdict */
        run one = {records->header, records->first, records->stride, 1};
        for (; *position < end && !td_connection_is_parked(connection); one.first += one.stride) {
            TD_TRY(apply_run(connection, writer, &one, position, err));
        }
    } else if (code != TD_ERR_PROTOCOL) { /* it may lack memory, whose return nothing announces */
        td_connection_park(connection, &server->disk, 0, RETRY_SECONDS);
    }
    return code == TD_ERR_PROTOCOL ? code : TD_OK;
}

/* The count is 0 if the first record is not whole. */
static run find_run(td_str bytes)
{
    run records = {.first = bytes.data};
    if (bytes.size < sizeof records.header) {
        return records;
    }
    memcpy(&records.header, bytes.data, sizeof records.header);
    records.stride = td_record_size(&records.header);
    if (records.stride > TD_MIN(bytes.size, TD_RECORD_MAX)) {
        return records;
    }
    size_t head = sizeof records.header + records.header.key_size, end = records.stride;
    while (records.header.type != TD_RECORD_MESSAGE && end + records.stride <= bytes.size &&
           memcmp(bytes.data, bytes.data + end, head) == 0) {
        end += records.stride;
    }
    records.count = (int64_t)(end / records.stride);
    return records;
}

td_code td_records_apply(td_connection *connection, td_writer *writer, td_str bytes,
                         uint64_t *position, td_error *err)
{
    for (uint64_t start = *position; !td_connection_is_parked(connection);) {
        size_t used = *position - start;
        run records = find_run((td_str){bytes.data + used, bytes.size - used});
        if (records.count == 0) {
            return used ? TD_OK : damaged("a record is too large, or is cut short", err);
        }
        TD_TRY(apply_run(connection, writer, &records, position, err));
    }
    return TD_OK;
}

size_t td_records_count(td_str bytes)
{
    size_t count = 0;
    for (size_t at = 0; at + sizeof(td_record_header) <= bytes.size; count++) {
        td_record_header header;
        memcpy(&header, bytes.data + at, sizeof header);
        at += td_record_size(&header);
    }
    return count;
}
