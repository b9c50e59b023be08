#include "daemon/calls/scratch.h"

#include "daemon/net/parcel.h"
#include "daemon/net/shared_memory.h"

/* The journal has held the loop for such a write already, so it counts as large sooner. */
#define LARGE_JOURNALLED TD_MIB

static td_code find_in(td_str memory, const char *name, const msgpack_object_ext *ext, td_str *data,
                       td_error *err)
{
    td_span span = {UINT64_MAX, 0};
    if (ext->size == sizeof span) {
        memcpy(&span, ext->ptr, sizeof span);
    }
    if (span.offset > memory.size || span.size > memory.size - span.offset) {
        return td_fail(err, TD_ERR_INVALID, "a tensor lies outside the %zu bytes of %s",
                       memory.size, name);
    }
    *data = (td_str){memory.data + span.offset, span.size};
    return TD_OK;
}

td_code td_scratch_find(void *context, const msgpack_object_ext *ext, td_str *data, td_error *err)
{
    const td_connection *connection = context;
    const td_shared_memory *scratch = connection->scratch;
    if (ext->type == TD_EXT_TRAY && connection->trays) {
        return find_in(td_trays_memory(connection->trays), "the trays", ext, data, err);
    }
    if (!scratch || ext->type != TD_EXT_SCRATCH || ext->size != sizeof(td_span)) {
        return td_fail(err, TD_ERR_DTYPE, "expected a tensor's data, got ext type %d", ext->type);
    }
    return find_in((td_str){scratch->data, scratch->size}, "scratch memory", ext, data, err);
}

static td_code find_in_parcel(td_call *call, const msgpack_object_ext *ext, td_str *data,
                              td_error *err)
{
    const td_parcel *parcel = call->connection->parcel;
    if (!parcel->sealed) {
        return td_fail(err, TD_ERR_INVALID, "a parcel must be sealed before a write uses it");
    }
    call->is_large = true;
    return find_in((td_str){parcel->slab->data, parcel->slab->size}, "the parcel", ext, data, err);
}

/* The client can change scratch memory at any time, so all is copied that is read twice: whatever
 * the journal checksums, and vectors, which may be splits or say what the store does with a row. */
static const msgpack_object *data_read_once(const msgpack_object *map)
{
    const msgpack_object *shape = td_object_get(map, "shape");
    bool has_axes = shape && shape->type == MSGPACK_OBJECT_ARRAY && shape->via.array.size > 1;
    return has_axes && td_object_get(map, "dtype") ? td_object_get(map, "data") : NULL;
}

static td_code make_bin(td_call *call, msgpack_object *object, bool in_place, td_error *err)
{
    td_str data;
    bool in_parcel = object->via.ext.type == TD_EXT_PARCEL;
    TD_TRY(in_parcel ? find_in_parcel(call, &object->via.ext, &data, err)
                     : td_scratch_find(call->connection, &object->via.ext, &data, err));
    size_t most = TD_MIN(call->limits->max_message, UINT32_MAX);
    if ((call->staged_size += data.size) > most) {
        return td_fail_limit(err, "max_message", most, call->staged_size,
                             "with its data, the request is past max_message, which is %zu", most);
    }
    if (!in_place && !in_parcel &&
        !(data.data = td_arena_copy(call->arena, data.data, data.size))) {
        return td_fail_memory(err);
    }
    object->type = MSGPACK_OBJECT_BIN;
    object->via.bin = (msgpack_object_bin){(uint32_t)data.size, data.data};
    return TD_OK;
}

static bool is_staged(const td_call *call, const msgpack_object *object)
{
    int type = object->type == MSGPACK_OBJECT_EXT ? object->via.ext.type : 0;
    return type == TD_EXT_SCRATCH
               ? call->connection->scratch && call->method->flags & TD_STORES_ROWS
               : type == TD_EXT_PARCEL && call->connection->parcel;
}

static td_code resolve(td_call *call, msgpack_object *object, bool unjournalled, td_error *err)
{
    if (is_staged(call, object)) {
        return make_bin(call, object, false, err);
    }
    for (uint32_t i = 0; object->type == MSGPACK_OBJECT_ARRAY && i < object->via.array.size; i++) {
        TD_TRY(resolve(call, &object->via.array.ptr[i], unjournalled, err));
    }
    if (object->type != MSGPACK_OBJECT_MAP) {
        return TD_OK;
    }
    const msgpack_object *in_place = unjournalled ? data_read_once(object) : NULL;
    for (uint32_t i = 0; i < object->via.map.size; i++) {
        msgpack_object *member = &object->via.map.ptr[i].val;
        TD_TRY(member == in_place && is_staged(call, member)
                   ? make_bin(call, member, true, err)
                   : resolve(call, member, unjournalled, err));
    }
    return TD_OK;
}

static bool skips_journal(const td_call *call, const msgpack_object *name)
{
    td_str text;
    td_entry *entry = td_object_text(name, &text) ? td_store_find(call->store, text) : NULL;
    td_info info = {.persist = call->server->durability != NULL};
    if (entry) {
        td_entry_info(entry, &info);
    }
    return !info.persist;
}

td_code td_scratch_resolve(td_call *call, msgpack_object_array params, td_error *err)
{
    bool unjournalled = params.size > 1 && skips_journal(call, params.ptr);
    for (uint32_t i = 1; i < params.size; i++) {
        TD_TRY(resolve(call, &params.ptr[i], i == 1 && unjournalled, err));
    }
    /* Only then is all of it a copy, which chores may read after the call. */
    call->is_large |= !unjournalled && call->staged_size >= LARGE_JOURNALLED;
    return TD_OK;
}
