/* Reading and setting priorities. A large set_priorities takes a step in each turn of the loop: it
 * checks all of its input, and then commits a slice at a time. Only the last slice counts as the
 * write, so a call that a restart cuts short is sent again whole, which does no harm. */
#include "store/priorities.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/methods/methods.h"
#include "protocol/ring.h"
#include "tensor/convert.h"

/* Each is a fraction of a millisecond. */
#define CHECKED_AT_ONCE 16384
#define BEGUN_AT_ONCE 65536
#define SET_AT_ONCE 4096

td_code td_answer_priorities(td_call *call, td_error *err)
{
    td_query *query = td_query_new(call, sizeof *query);
    int64_t *positions = NULL, *length = TD_ARENA_NEW(call->arena, int64_t, 1);
    size_t count = 0;
    td_entry *entry = NULL;
    if (td_unpack_ints(call->arguments[1].object, call->arena, &positions, &count, NULL, err)) {
        return td_error_prefix(err, "priorities: positions");
    }
    TD_TRY(td_call_entry(call, TD_KINDS_WITH_ROWS, &entry, err));
    double *priorities = TD_ARENA_NEW(call->arena, double, count);
    if (!query || !length || !priorities) {
        return td_fail_memory(err);
    }
    TD_TRY(td_entry_priorities(entry, positions, count, priorities, err));
    *length = (int64_t)count;
    query->result = td_value_dense(TD_FLOAT64, 1, length, priorities);
    return td_query_answer(call, query, err);
}

typedef struct update {
    int64_t *positions;
    double *priorities;
    size_t count;
} update;

static td_code set_at_once(td_call *call, td_error *err)
{
    update all;
    size_t count = 0;
    td_entry *entry = NULL;
    if (td_unpack_ints(call->arguments[1].object, call->arena, &all.positions, &all.count, NULL,
                       err)) {
        return td_error_prefix(err, "set_priorities: positions");
    }
    if (td_unpack_doubles(call->arguments[2].object, call->arena, &all.priorities, &count, NULL,
                          err)) {
        return td_error_prefix(err, "set_priorities: priorities");
    }
    TD_TRY(td_call_entry(call, TD_KINDS_WITH_ROWS, &entry, err));
    if (all.count != count) {
        td_error_set(err, TD_ERR_SHAPE, "inconsistent shape: %zu positions, but %zu priorities",
                     all.count, count);
        return td_call_blame(call, err);
    }
    return td_prepare_set_priorities(&call->change, entry, all.positions, all.priorities, count,
                                     err);
}

/* Only a tensor whose elements lie in the message costs nothing to read again at each step. */
static bool is_packed_vector(td_call *call, const msgpack_object *object, td_array *vector)
{
    td_value value;
    td_error ignored;
    if (object->type != MSGPACK_OBJECT_MAP ||
        td_call_value(call, object, NULL, TD_ONE_ROW, &value, &ignored) != TD_OK) {
        return false;
    }
    *vector = value.array;
    return value.structure == TD_ARRAY && vector->rank == 1 &&
           (uintptr_t)vector->data - (uintptr_t)call->bytes.data < call->bytes.size &&
           (td_dtype_is_integer(vector->dtype) || td_dtype_is_float(vector->dtype));
}

typedef struct packed_update {
    td_array positions, priorities;
} packed_update;

static td_code convert_part(const td_array *vector, size_t start, size_t count, td_dtype dtype,
                            void *target, td_error *err)
{
    const char *from = (const char *)vector->data + start * td_dtype_size(vector->dtype);
    return td_convert(vector->dtype, from, dtype, target, count, err);
}

static td_code read_slice(td_call *call, const packed_update *all, size_t start, size_t most,
                          update *slice, td_error *err)
{
    size_t count = slice->count = TD_MIN(most, (size_t)all->positions.count - start);
    slice->positions = TD_ARENA_NEW(call->arena, int64_t, count);
    slice->priorities = TD_ARENA_NEW(call->arena, double, count);
    if (!slice->positions || !slice->priorities) {
        return td_fail_memory(err);
    }
    if (convert_part(&all->positions, start, count, TD_INT64, slice->positions, err) != TD_OK ||
        convert_part(&all->priorities, start, count, TD_FLOAT64, slice->priorities, err) != TD_OK) {
        err->code = TD_ERR_INVALID;
        return td_error_prefix(err, "set_priorities");
    }
    return TD_OK;
}

typedef struct progress {
    td_steps steps;
    char id[TD_ID_SIZE];
    size_t checked, done;
    td_first_priorities first;
    bool begun;
} progress;

static void end_progress(td_steps *steps, td_server *server)
{
    td_first_priorities_free(server->store, &((progress *)steps)->first);
}

static td_code take_step(td_call *call, const packed_update *all, progress *steps, td_error *err)
{
    size_t count = (size_t)all->positions.count;
    td_entry *entry = NULL;
    update slice;
    td_str id = steps->id[0] ? td_str_from(steps->id) : td_option_text(&call->options, TD_OPT_ID);
    TD_TRY(td_store_get(call->store, call->arguments[0].text, TD_KINDS_WITH_ROWS, id, &entry, err));
    td_entry_id(entry, steps->id);
    if (steps->checked < count) {
        TD_TRY(read_slice(call, all, steps->checked, CHECKED_AT_ONCE, &slice, err));
        if (td_entry_check_priorities(entry, slice.positions, slice.priorities, slice.count, err)) {
            return td_call_blame(call, err);
        }
        steps->checked += slice.count;
    } else if (!steps->begun) {
        TD_TRY(td_entry_begin_priorities(entry, &steps->first, BEGUN_AT_ONCE, &steps->begun, err));
    } else {
        TD_TRY(read_slice(call, all, steps->done, SET_AT_ONCE, &slice, err));
        TD_TRY(td_prepare_set_priorities(&call->change, entry, slice.positions, slice.priorities,
                                         slice.count, err));
        if (steps->done + slice.count == count) {
            return TD_OK;
        }
        TD_TRY(td_commit_for(call->connection, &call->change, NULL, 0, err));
        steps->done += slice.count;
    }
    call->state = TD_CALL_HELD_BACK;
    return TD_OK;
}

td_code td_write_set_priorities(td_call *call, td_error *err)
{
    packed_update all;
    if (call->bytes.size <= TD_RECORD_MAX ||
        !is_packed_vector(call, call->arguments[1].object, &all.positions) ||
        !is_packed_vector(call, call->arguments[2].object, &all.priorities) ||
        !td_dtype_is_integer(all.positions.dtype) || all.positions.count != all.priorities.count ||
        all.positions.count <= SET_AT_ONCE) {
        return set_at_once(call, err);
    }
    progress *steps = td_connection_steps(call->connection, sizeof *steps, end_progress);
    return steps ? take_step(call, &all, steps, err) : td_fail_memory(err);
}
