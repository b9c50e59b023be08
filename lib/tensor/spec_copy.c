/* One walk both measures a spec and copies it, so the two cannot disagree. */
#include <stdalign.h>

#include "tensor/layout.h"
#include "tensor/spec.h"

/* With no `memory` it only counts. */
typedef struct block {
    char *memory;
    size_t size;
} block;

static void *put(block *into, const void *data, size_t size)
{
    char *copy = into->memory ? into->memory + into->size : NULL;
    if (copy && size) {
        memcpy(copy, data, size);
    }
    into->size += td_round_up(size, alignof(td_spec));
    return copy;
}

static const td_str *put_names(block *into, const td_str *names, size_t count)
{
    td_str *copies = put(into, names, count * sizeof *names);
    for (size_t i = 0; i < count; i++) {
        const char *text = names[i].data ? put(into, names[i].data, names[i].size) : NULL;
        if (copies) {
            copies[i].data = text;
        }
    }
    return copies;
}

static td_spec put_array(block *into, const td_spec *spec)
{
    const td_shape *shape = &spec->shape;
    td_spec copy = {.dtype = spec->dtype, .dtype_guessed = spec->dtype_guessed};
    size_t rank = (size_t)TD_MAX(shape->rank, 0);
    copy.shape.rank = shape->rank;
    copy.shape.dims = put(into, shape->dims, rank * sizeof *shape->dims);
    if (shape->names) {
        copy.shape.names = put_names(into, shape->names, rank);
    }
    if (!td_layout_equal(spec->layout, NULL, shape->rank)) {
        copy.layout = put(into, spec->layout, rank);
    }
    return copy;
}

static const td_spec *put_specs(block *into, const td_spec *specs, size_t count)
{
    td_spec *copies = put(into, specs, count * sizeof *specs);
    for (size_t i = 0; i < count; i++) {
        const td_spec *spec = &specs[i];
        td_spec copy = {.structure = spec->structure, .count = spec->count};
        if (spec->structure == TD_ARRAY) {
            copy = put_array(into, spec);
        } else {
            copy.members = put_specs(into, spec->members, spec->count);
        }
        if (spec->structure == TD_RECORD) {
            copy.names = put_names(into, spec->names, spec->count);
        }
        if (copies) {
            copies[i] = copy;
        }
    }
    return copies;
}

size_t td_spec_size(const td_spec *spec)
{
    block counted = {0};
    put_specs(&counted, spec, 1);
    return counted.size;
}

const td_spec *td_spec_copy_into(const td_spec *spec, void *memory)
{
    return put_specs(&(block){.memory = memory}, spec, 1);
}

const td_spec *td_spec_copy(const td_spec *spec, td_arena *arena)
{
    void *memory = td_arena_alloc(arena, td_spec_size(spec));
    return memory ? td_spec_copy_into(spec, memory) : NULL;
}
