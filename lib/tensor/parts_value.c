#include "tensor/parts.h"

typedef struct reading {
    const td_part *part;
    int64_t size;
    td_arena *arena;
} reading;

static td_splits read_bounds(reading *at)
{
    td_part part = *at->part++;
    return (td_splits){(const int64_t *)part.data, (int64_t)(part.size / sizeof(int64_t))};
}

static bool read_array(reading *at, const td_spec *spec, td_array *array)
{
    size_t rank = (size_t)spec->shape.rank, levels = (size_t)td_shape_last_ragged(&spec->shape) + 1;
    int64_t *dims = TD_ARENA_NEW(at->arena, int64_t, rank + 1);
    uint8_t *layout = TD_ARENA_NEW(at->arena, uint8_t, rank + 1);
    td_splits *splits = TD_ARENA_NEW(at->arena, td_splits, levels);
    if (!dims || !layout || !splits) {
        return false;
    }
    dims[0] = at->size;
    layout[rank] = 0;
    for (size_t i = 0; i < rank; i++) {
        dims[i + 1] = spec->shape.dims[i];
        layout[i] = spec->layout ? spec->layout[i] + 1 : 0;
    }
    for (size_t i = 0; i < levels; i++) {
        splits[i] = read_bounds(at);
    }
    bool text = td_dtype_is_text(spec->dtype);
    td_splits offsets = text ? read_bounds(at) : (td_splits){0};
    td_part data = *at->part++;
    *array = (td_array){
        .dtype = spec->dtype,
        .rank = (int)rank + 1,
        .dims = dims,
        .layout = spec->layout ? layout : NULL,
        .split_count = (int)levels,
        .splits = levels ? splits : NULL,
        .count = text ? offsets.count : (int64_t)(data.size / td_dtype_size(spec->dtype)),
        .data = data.data,
        .offsets = offsets.at,
    };
    return true;
}

static bool read_value(reading *at, const td_spec *spec, td_value *value)
{
    *value = (td_value){.structure = spec->structure};
    if (spec->structure == TD_ARRAY) {
        return read_array(at, spec, &value->array);
    }
    td_value *members = TD_ARENA_NEW(at->arena, td_value, spec->count);
    value->count = spec->count;
    value->members = members;
    value->names = spec->names;
    bool done = members != NULL;
    for (size_t i = 0; done && i < spec->count; i++) {
        done = read_value(at, &spec->members[i], &members[i]);
    }
    return done;
}

bool td_parts_value(const td_part *parts, const td_spec *spec, int64_t size, td_arena *arena,
                    td_value *rows)
{
    return read_value(&(reading){parts, size, arena}, spec, rows);
}
