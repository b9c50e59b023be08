/* log: from a nested map of keys and values to a batch for the store. */
#include <stdlib.h>

#include "base/name.h"
#include "daemon/calls/attrs.h"
#include "daemon/calls/parameters.h"
#include "daemon/methods/methods.h"
#include "store/metric.h"

typedef struct flattening {
    td_call *call;
    td_str *keys;
    td_value *values;
    td_metric_definition *definitions; /* NULL without the option `create` */
    size_t count;
    msgpack_object_map create; /* sorted by key */
    bool partial;
} flattening;

static int compare_keys(const void *a, const void *b)
{
    msgpack_object_str x = ((const msgpack_object_kv *)a)->key.via.str,
                       y = ((const msgpack_object_kv *)b)->key.via.str;
    return td_str_compare((td_str){x.ptr, x.size}, (td_str){y.ptr, y.size});
}

static td_code read_create(flattening *flat, size_t most, td_error *err)
{
    td_arena *arena = flat->call->arena;
    const msgpack_object *create = td_option_object(&flat->call->options, TD_OPT_CREATE);
    if (!create) {
        return TD_OK;
    }
    bool valid = create->type == MSGPACK_OBJECT_MAP;
    for (uint32_t i = 0; valid && i < create->via.map.size; i++) {
        const msgpack_object_kv *pair = &create->via.map.ptr[i];
        valid = pair->key.type == MSGPACK_OBJECT_STR && pair->val.type == MSGPACK_OBJECT_MAP &&
                pair->val.via.map.size == (uint32_t)!!td_object_get(&pair->val, "spec") +
                                              !!td_object_get(&pair->val, "attrs");
    }
    if (!valid) {
        td_error_set(err, TD_ERR_INVALID, "expected a map from keys to {spec, attrs}");
        return td_option_blame(TD_OPT_CREATE, err);
    }
    flat->create = create->via.map;
    if (flat->create.size == 0) {
        return TD_OK;
    }
    qsort(flat->create.ptr, flat->create.size, sizeof *flat->create.ptr, compare_keys);
    flat->definitions = TD_ARENA_NEW(arena, td_metric_definition, most);
    return flat->definitions ? TD_OK : td_fail_memory(err);
}

static td_code read_definition(const flattening *flat, td_str key, td_metric_definition *definition,
                               td_error *err)
{
    td_call *call = flat->call;
    msgpack_object_kv sought = {.key.via.str = {(uint32_t)key.size, key.data}};
    const msgpack_object_kv *found =
        bsearch(&sought, flat->create.ptr, flat->create.size, sizeof sought, compare_keys);
    if (!found) {
        return TD_OK;
    }
    const msgpack_object *given = td_object_get(&found->val, "spec");
    if (given) {
        td_spec *spec = TD_ARENA_NEW(call->arena, td_spec, 1);
        TD_TRY(spec ? td_unpack_spec(given, call->limits, call->arena, spec, err)
                    : td_fail_memory(err));
        definition->value = spec;
    }
    return td_attrs_read(td_object_get(&found->val, "attrs"), call->limits, call->arena,
                         &definition->attrs, err);
}

static size_t count_leaves(const msgpack_object *map)
{
    size_t count = 0;
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object *value = &map->via.map.ptr[i].val;
        count += td_object_is_bare_record(value) ? count_leaves(value) : 1;
    }
    return count;
}

static td_code join_key(td_arena *arena, td_str prefix, td_str *key, td_error *err)
{
    if (td_name_check(*key, err) != TD_OK) {
        return td_error_prefix(err, "log: a key");
    }
    if (!prefix.data) {
        return TD_OK;
    }
    char *joined = td_arena_alloc(arena, prefix.size + 1 + key->size);
    if (!joined) {
        return td_fail_memory(err);
    }
    memcpy(joined, prefix.data, prefix.size);
    joined[prefix.size] = '/';
    memcpy(joined + prefix.size + 1, key->data, key->size);
    *key = (td_str){joined, prefix.size + 1 + key->size};
    return td_name_check(*key, err);
}

static td_code add_leaf(flattening *flat, td_str key, const msgpack_object *object, td_error *err)
{
    td_call *call = flat->call;
    td_str run = call->arguments[0].text;
    td_unpacker unpacker = {.arena = call->arena, .limits = call->limits};
    const td_spec *hint = &td_store_metric_spec(call->store, run, key)->members[TD_METRIC_VALUE];
    if (hint->structure == TD_RECORD && object->type == MSGPACK_OBJECT_ARRAY &&
        object->via.array.size == 0) {
        return TD_OK; /* a list of images, say, that happens to be empty */
    }
    td_metric_definition wanted = {0};
    bool defines = flat->definitions && hint == &td_open_metric_spec.members[TD_METRIC_VALUE];
    if ((defines && read_definition(flat, key, &wanted, err) != TD_OK) ||
        td_unpack_value(&unpacker, object, wanted.value ? wanted.value : hint, TD_ONE_ROW,
                        &flat->values[flat->count], err)) {
        return td_error_prefix(err, "\"%.*s/%.*s\"", TD_STR_ARG(run), TD_STR_ARG(key));
    }
    if (flat->definitions) {
        flat->definitions[flat->count] = wanted;
    }
    flat->keys[flat->count++] = key;
    return TD_OK;
}

static td_code flatten(flattening *flat, td_str prefix, const msgpack_object *map, td_error *err);

static td_code add_pair(flattening *flat, td_str prefix, const msgpack_object_kv *pair,
                        td_error *err)
{
    td_str key;
    if (td_unpack_text(&pair->key, &key, err) != TD_OK) {
        return td_error_prefix(err, "log: a key");
    }
    TD_TRY(join_key(flat->call->arena, prefix, &key, err));
    if (td_object_is_bare_record(&pair->val)) {
        return flatten(flat, key, &pair->val, err);
    }
    return pair->val.type == MSGPACK_OBJECT_NIL ? TD_OK : add_leaf(flat, key, &pair->val, err);
}

static td_code flatten(flattening *flat, td_str prefix, const msgpack_object *map, td_error *err)
{
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        td_code code = add_pair(flat, prefix, &map->via.map.ptr[i], err);
        if (code != TD_OK &&
            !(flat->partial && td_change_leave_out(&flat->call->change, NULL, err))) {
            return code;
        }
    }
    return TD_OK;
}

td_code td_write_log(td_call *call, td_error *err)
{
    const td_options *given = &call->options;
    const msgpack_object *map = call->arguments[1].object;
    if (map->type != MSGPACK_OBJECT_MAP) {
        return td_fail(err, TD_ERR_INVALID, "log: expected a map of keys and values, got %s",
                       td_object_kind(map));
    }
    size_t most = count_leaves(map);
    flattening flat = {.call = call,
                       .keys = TD_ARENA_NEW(call->arena, td_str, most),
                       .values = TD_ARENA_NEW(call->arena, td_value, most),
                       .partial = td_option_flag(given, TD_OPT_PARTIAL, false)};
    if (!flat.keys || !flat.values) {
        return td_fail_memory(err);
    }
    TD_TRY(read_create(&flat, most, err));
    TD_TRY(flatten(&flat, (td_str){0}, map, err));
    td_log_batch batch = {
        .run = call->arguments[0].text,
        .key_count = flat.count,
        .keys = flat.keys,
        .values = flat.values,
        .form = TD_ONE_ROW,
        .row_count = 1,
        .steps = td_option_given(given, TD_OPT_STEP) ? &given->values[TD_OPT_STEP].integer : NULL,
        .times = td_option_given(given, TD_OPT_TIME) ? &given->values[TD_OPT_TIME].number
                                                     : &call->change.now,
        .worker = (int32_t)td_option_int(given, TD_OPT_WORKER, 0),
        .definitions = flat.definitions,
        .partial = flat.partial,
    };
    td_metric_options options = td_metric_options_from(given);
    return td_prepare_log(&call->change, &batch, &options, err);
}
