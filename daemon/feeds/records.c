#include "daemon/feeds/records.h"

#include <inttypes.h>

#include "base/name.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/definition.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/permit.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/watches.h"
#include "daemon/feeds/groups.h"

#define RETRY_SECONDS 1.0

typedef td_like_records run;

static const char *first_body(const run *records)
{
    return records->first + sizeof records->header + records->header.key_size;
}

static td_code damaged(const char *what, td_error *err)
{
    return td_fail(err, TD_ERR_PROTOCOL, "the feed is damaged: %s", what);
}

static td_code misdescribed(td_error *err)
{
    return damaged("a row's dtype and shape do not describe its bytes", err);
}

/* An array of this length, whose first element is text. */
static td_code read_named(const msgpack_object *array, uint32_t length,
                          const msgpack_object **parts, td_str *name, td_error *err)
{
    if (array->type != MSGPACK_OBJECT_ARRAY || array->via.array.size != length ||
        !td_object_text(&array->via.array.ptr[0], name)) {
        return damaged("a record's key has the wrong form", err);
    }
    *parts = array->via.array.ptr;
    return TD_OK;
}

/* Every record but a message gets its name here, once its sender may write that. */
static td_code read_key(const td_connection *connection, const run *records, uint32_t length,
                        td_arena *arena, const msgpack_object **parts, td_str *name, td_error *err)
{
    msgpack_object key;
    TD_TRY(td_object_read(records->first + sizeof records->header, records->header.key_size, arena,
                          &key, err));
    TD_TRY(read_named(&key, length, parts, name, err));
    TD_TRY(td_name_check(*name, err));
    bool is_run = records->header.type != TD_RECORD_ROW && records->header.type != TD_RECORD_FIELDS;
    return td_permit(connection, TD_WRITE, *name, is_run, err);
}

/* `size` bytes from `offset` in each body, side by side. */
static inline void *collect(const run *records, size_t offset, size_t size, td_arena *arena)
{
    return td_arena_gather(arena, first_body(records) + offset, records->stride,
                           (size_t)records->count, size);
}

/* `field` is a name, a dtype and a shape. Its data is at `*offset` in each body, which moves on. */
static td_code collect_array(const run *records, const msgpack_object *field, size_t *offset,
                             td_arena *arena, td_value *value, td_error *err)
{
    td_str name, dtype_name;
    td_shape shape;
    TD_TRY(td_unpack_text(&field[0], &name, err));
    TD_TRY(td_unpack_text(&field[1], &dtype_name, err));
    TD_TRY(td_unpack_shape(&field[2], arena, &shape, err));
    if (shape.rank >= TD_RANK_CEILING) {
        return td_fail_limit(err, "max_rank", TD_RANK_CEILING - 1, (size_t)shape.rank,
                             "\"%.*s\": rank %d is past max_rank", TD_STR_ARG(name), shape.rank);
    }
    td_dtype dtype = td_dtype_from_name(dtype_name);
    int64_t elements = td_shape_element_count(&shape);
    size_t width = td_dtype_size(dtype), left = records->header.body_size - *offset;
    if (width == 0 || elements < 0 || (size_t)elements > left / width) {
        return misdescribed(err);
    }
    td_value first = td_value_dense(dtype, shape.rank, shape.dims, first_body(records) + *offset);
    if (!td_value_stack(value, &first.array, records->stride, records->count, arena)) {
        return td_fail_memory(err);
    }
    if (records->count == 1) { /* the copy is aligned, unlike the record's own bytes */
        *value = td_value_dense(dtype, shape.rank, shape.dims, value->array.data);
    }
    *offset += (size_t)elements * width;
    return TD_OK;
}

static td_code collect_fields(const run *records, const msgpack_object *fields, size_t *offset,
                              td_arena *arena, td_value *value, td_error *err)
{
    size_t count = fields->type == MSGPACK_OBJECT_ARRAY ? fields->via.array.size : 0;
    td_value *members = TD_ARENA_NEW(arena, td_value, count);
    td_str *names = TD_ARENA_NEW(arena, td_str, count);
    if (!members || !names) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        const msgpack_object *field = NULL;
        TD_TRY(read_named(&fields->via.array.ptr[i], 3, &field, &names[i], err));
        TD_TRY(collect_array(records, field, offset, arena, &members[i], err));
    }
    *value = (td_value){.structure = TD_RECORD, .count = count, .members = members, .names = names};
    return count > 0 ? TD_OK : misdescribed(err);
}

static td_code prepare_rows(const td_connection *connection, td_change *change, const run *records,
                            td_error *err)
{
    td_arena *arena = change->arena;
    bool has_fields = records->header.type == TD_RECORD_FIELDS;
    uint32_t length = has_fields ? 3 : 4;
    const msgpack_object *key = NULL;
    td_str name;
    TD_TRY(read_key(connection, records, length, arena, &key, &name, err));
    td_value *value = TD_ARENA_NEW(arena, td_value, 1);
    if (!value) {
        return td_fail_memory(err);
    }
    size_t size = 0;
    TD_TRY(has_fields ? collect_fields(records, &key[1], &size, arena, value, err)
                      : collect_array(records, key, &size, arena, value, err));
    if (size != records->header.body_size) {
        return misdescribed(err);
    }
    td_creation creation;
    td_entry *entry = td_store_find(change->store, name);
    TD_TRY(td_creation_read(&key[length - 1], entry, connection, arena, &creation, err));
    td_form form = records->count > 1 ? TD_MANY_ROWS : TD_ONE_ROW;
    TD_TRY(td_creation_prepare(change, name, &creation, value, form, &entry, err));
    return td_prepare_append(change, name, entry, value, form,
                             &(td_append_options){.create = creation.allowed}, err);
}

/* Only a record that is `alone` in its change may leave keys out, so that each is counted. */
static td_code prepare_scalars(const td_connection *connection, td_change *change,
                               const run *records, size_t turn, bool alone, td_error *err)
{
    const msgpack_object *key = NULL;
    td_options options;
    td_arena *arena = change->arena;
    td_log_batch batch = {.form = TD_MANY_ROWS, .row_count = records->count, .continues = turn > 0};
    TD_TRY(read_key(connection, records, 3, arena, &key, &batch.run, err));
    batch.key_count = key[1].type == MSGPACK_OBJECT_ARRAY ? key[1].via.array.size : SIZE_MAX / 16;
    if (records->header.body_size != sizeof(td_record_stamp) + batch.key_count * sizeof(double)) {
        return damaged("a record's keys do not match its scalars", err);
    }
    static const td_option allowed[] = {TD_OPT_WORKER, TD_OPT_MAX_ROWS, TD_OPT_PERSIST,
                                        TD_OPT_PARTIAL, TD_NO_OPTION};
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
    batch.partial = alone && td_option_flag(&options, TD_OPT_PARTIAL, false);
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
            connection, (td_str){first_body(records), records->header.body_size}, writer, end, err);
    case TD_RECORD_ROW:
    case TD_RECORD_FIELDS:
        TD_TRY(prepare_rows(connection, &change, records, err));
        break;
    case TD_RECORD_SCALARS:
    case TD_RECORD_SCALARS_NO_STEP:
        TD_TRY(prepare_scalars(connection, &change, records, 0, records->count == 1, err));
        break;
    default:
        return damaged("a record has an unknown type", err);
    }
    return td_commit_record(connection, &change, writer, end, err);
}

static bool count_refusal(td_connection *connection, td_writer *writer, uint64_t end,
                          const td_error *refusal)
{
    td_error err;
    td_workspace_reset(connection->server->workspace);
    td_change change = td_change_begin(connection->server);
    if (td_prepare_writer_refusal(&change, writer, end, refusal, &err) != TD_OK ||
        td_commit_for(connection, &change, NULL, 0, &err) != TD_OK) {
        return false;
    }
    td_refusal_count(connection->server, refusal);
    return true;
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
        connection->awaits_feeds_until = 0;
        server->request_count += (uint64_t)records->count;
        td_wake_waiters(server);
    } else if (refused && records->count > 1) { /* each gets its own verdict */
        run one = {records->header, records->first, records->stride, 1};
        for (; *position < end && !td_connection_is_parked(connection); one.first += one.stride) {
            TD_TRY(apply_run(connection, writer, &one, position, err));
        }
    } else if (code != TD_ERR_PROTOCOL) { /* it may lack memory, whose return nothing announces */
        td_connection_park(connection, &server->disk, RETRY_SECONDS);
    }
    return code == TD_ERR_PROTOCOL ? code : TD_OK;
}

/* All the groups are one change, which makes their order among themselves invisible. That is
 * refused if two of them log one metric. */
static td_code write_turns(td_connection *connection, td_writer *writer, td_turns turns,
                           uint64_t end, td_error *err)
{
    td_change change = td_change_begin(connection->server);
    for (size_t i = 0; i < turns.group_count; i++) {
        td_code code = prepare_scalars(connection, &change, &turns.groups[i], i, false, err);
        if (code != TD_OK) {
            td_change_abandon(&change);
            return code;
        }
    }
    return td_commit_for(connection, &change, writer, end, err);
}

/* Applies the scalar records at the start of `bytes` together, or else none of them. Returns how
 * many bytes it has tried. */
static size_t try_turns(td_connection *connection, td_writer *writer, td_str bytes,
                        uint64_t *position)
{
    td_server *server = connection->server;
    td_turns turns = td_turns_find(bytes, &server->workspace->arena);
    if (turns.group_count > 1) {
        td_error ignored;
        td_code code = write_turns(connection, writer, turns, *position + turns.size, &ignored);
        if (code == TD_OK) {
            *position += turns.size;
            server->request_count += turns.record_count;
        } else {
            td_put_off_nothing(server);
        }
    }
    td_workspace_reset(server->workspace);
    td_wake_waiters(server);
    return turns.group_count > 0 ? turns.size : bytes.size;
}

td_code td_records_apply(td_connection *connection, td_writer *writer, td_str bytes,
                         uint64_t *position, td_error *err)
{
    size_t tried = 0;
    for (uint64_t start = *position; !td_connection_is_parked(connection);) {
        size_t used = *position - start;
        td_str left = {bytes.data + used, bytes.size - used};
        run records = td_like_records_find(left);
        if (records.count == 0) {
            return used ? TD_OK : damaged("a record is too large, or is cut short", err);
        }
        if (used >= tried && td_turns_are_likely(&records, left)) {
            tried = used + try_turns(connection, writer, left, position);
        } else {
            TD_TRY(apply_run(connection, writer, &records, position, err));
        }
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
