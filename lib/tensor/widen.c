#include "tensor/widen.h"

#include "tensor/members.h"

/* Both walks change a deep copy, so they cast away the const of its parts. */
static void mark(td_spec *spec, const td_value *value, td_form form)
{
    if (spec->structure == TD_ARRAY) {
        spec->dtype_guessed = value->array.bare && td_dtype_is_integer(spec->dtype) &&
                              (form == TD_MANY_ROWS || value->array.rank == 0);
        return;
    }
    for (size_t i = 0; i < spec->count; i++) {
        mark((td_spec *)&spec->members[i], &value->members[i], form);
    }
}

const td_spec *td_spec_mark_bare(const td_spec *spec, const td_value *value, td_form form,
                                 td_arena *arena)
{
    td_spec *copy = (td_spec *)td_spec_copy(spec, arena);
    if (copy) {
        mark(copy, value, form);
    }
    return copy;
}

static void widen_array(td_spec *spec, const td_spec *other, bool *changed)
{
    if (spec->dtype_guessed &&
        (td_dtype_is_float(other->dtype) || td_dtype_is_complex(other->dtype))) {
        spec->dtype = other->dtype;
        spec->dtype_guessed = false;
        *changed = true;
    }
    for (int i = 0; spec->shape.rank == other->shape.rank && i < spec->shape.rank; i++) {
        if (other->shape.dims[i] == TD_RAGGED && spec->shape.dims[i] != TD_RAGGED) {
            ((int64_t *)spec->shape.dims)[i] = TD_RAGGED;
            spec->layout = NULL;
            *changed = true;
        }
    }
}

static td_code widen(td_spec *spec, const td_spec *other, td_arena *arena, bool *changed,
                     td_error *err)
{
    if (spec->structure != other->structure) {
        return TD_OK;
    }
    if (spec->structure == TD_ARRAY) {
        widen_array(spec, other, changed);
        return TD_OK;
    }
    td_member_index index = {.members = TD_MEMBERS(spec)};
    for (size_t i = 0; i < other->count; i++) {
        size_t place = i;
        if (spec->structure == TD_RECORD) {
            TD_TRY(td_member_index_find(&index, other->names[i], i, arena, &place, err));
        }
        if (place < spec->count) {
            TD_TRY(
                widen((td_spec *)&spec->members[place], &other->members[i], arena, changed, err));
        }
    }
    return TD_OK;
}

td_code td_spec_widen(const td_spec *spec, const td_spec *other, td_arena *arena,
                      const td_spec **widened, td_error *err)
{
    td_spec *copy = (td_spec *)td_spec_copy(spec, arena);
    bool changed = false;
    TD_TRY(copy ? widen(copy, other, arena, &changed, err) : td_fail_memory(err));
    *widened = changed ? copy : spec;
    return TD_OK;
}
