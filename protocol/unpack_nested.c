/* Walks bare MessagePack for td_nest, which holds the rules. */
#include "protocol/forms.h"
#include "tensor/nest.h"

typedef struct walker {
    const td_unpacker *unpacker;
    const td_spec *raw; /* the spec whose rows a bin stands for, or NULL */
    td_nest nest;
} walker;

static td_code walk_map(walker *job, const msgpack_object *map, int depth, td_error *err)
{
    td_map_keys keys;
    td_map_keys_read(map, &keys);
    if (keys.form != TD_MAP_TENSOR && keys.form != TD_MAP_NUMPY) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected an element, got %s",
                       keys.form == TD_MAP_TUPLE ? "a tuple" : "a record");
    }
    td_array array;
    td_code code = td_unpack_tensor(job->unpacker, &keys, &array, err);
    if (code == TD_ERR_DTYPE) {
        return td_nest_hole(&job->nest, depth, err);
    }
    return code ? code : td_nest_array(&job->nest, depth, &array, err);
}

static td_code walk_bin(walker *job, td_str bytes, int depth, td_error *err)
{
    if (!job->raw) {
        return td_nest_text(&job->nest, depth, TD_BYTES, bytes, err);
    }
    td_array row;
    TD_TRY(td_array_from_raw(bytes, TD_ONE_ROW, job->raw, job->unpacker->arena, &row, err));
    return td_nest_array(&job->nest, depth, &row, err);
}

static td_code walk(walker *job, const msgpack_object *object, int depth, td_error *err)
{
    td_nest *nest = &job->nest;
    const msgpack_object_union *via = &object->via;
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        return td_nest_number(nest, depth, TD_BOOL, via->boolean, err);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return td_nest_number(nest, depth, via->i64 < 0 ? TD_UINT64 : TD_INT64, via->u64, err);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return td_nest_number(nest, depth, TD_INT64, via->u64, err);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return td_nest_number(nest, depth, TD_FLOAT64, via->u64, err);
    case MSGPACK_OBJECT_STR:
        return td_nest_text(nest, depth, TD_STRING, (td_str){via->str.ptr, via->str.size}, err);
    case MSGPACK_OBJECT_BIN:
        return walk_bin(job, (td_str){via->bin.ptr, via->bin.size}, depth, err);
    case MSGPACK_OBJECT_MAP:
        return walk_map(job, object, depth, err);
    case MSGPACK_OBJECT_ARRAY:
        TD_TRY(td_nest_list(nest, depth, via->array.size, err));
        for (size_t i = 0; i < via->array.size; i++) {
            TD_TRY(walk(job, &via->array.ptr[i], depth + 1, err));
        }
        return TD_OK;
    default:
        if (!nest->array.refusal) { /* only the first is reported */
            td_error_set(err, TD_ERR_DTYPE, "expected a number or text, got %s",
                         td_object_kind(object));
        }
        return td_nest_hole(nest, depth, err);
    }
}

td_code td_unpack_nested(const td_unpacker *unpacker, const msgpack_object *object,
                         const td_spec *hint, td_array *array, td_error *err)
{
    walker job;
    job.unpacker = unpacker;
    job.raw = hint && td_spec_takes_raw(hint) ? hint : NULL;
    td_nest_start(&job.nest, hint, unpacker->arena);
    TD_TRY(walk(&job, object, 0, err));
    TD_TRY(td_nest_plan(&job.nest, err));
    if (job.nest.filling) {
        TD_TRY(walk(&job, object, 0, err));
    }
    return td_nest_finish(&job.nest, array, err);
}
