#include "daemon/calls/scratch.h"

#include "daemon/net/shared_memory.h"

td_code td_scratch_find(void *context, const msgpack_object_ext *ext, td_str *data, td_error *err)
{
    const td_shared_memory *scratch = context;
    td_span span = {0};
    if (ext->type != TD_EXT_SCRATCH || ext->size != sizeof span) {
        return td_fail(err, TD_ERR_DTYPE, "expected a tensor's data, got ext type %d", ext->type);
    }
    memcpy(&span, ext->ptr, sizeof span);
    if (span.offset > scratch->size || span.size > scratch->size - span.offset) {
        return td_fail(err, TD_ERR_INVALID, "a tensor lies outside the %zu bytes of scratch memory",
                       scratch->size);
    }
    *data = (td_str){scratch->data + span.offset, span.size};
    return TD_OK;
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
    TD_TRY(td_scratch_find(call->connection->scratch, &object->via.ext, &data, err));
    if (data.size > UINT32_MAX) {
        return td_fail(err, TD_ERR_INVALID, "%zu bytes are too many for a bin", data.size);
    }
    if (!in_place && !(data.data = td_arena_copy(call->arena, data.data, data.size))) {
        return td_fail_memory(err);
    }
    object->type = MSGPACK_OBJECT_BIN;
    object->via.bin = (msgpack_object_bin){(uint32_t)data.size, data.data};
    return TD_OK;
}

static bool is_in_scratch(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_EXT && object->via.ext.type == TD_EXT_SCRATCH;
}

static td_code resolve(td_call *call, msgpack_object *object, bool unjournalled, td_error *err)
{
    if (is_in_scratch(object)) {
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
        TD_TRY(member == in_place && is_in_scratch(member)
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
    for (uint32_t i = 1; i < params.size; i++) {
        TD_TRY(resolve(call, &params.ptr[i], i == 1 && skips_journal(call, params.ptr), err));
    }
    return TD_OK;
}
