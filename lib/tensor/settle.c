#include "tensor/settle.h"

#include "tensor/layout.h"
#include "tensor/members.h"

typedef struct settling {
    td_form form;
    td_arena *arena;
    bool changed;
} settling;

static td_code settle(settling *job, td_spec *spec, const td_value *value, td_error *err);

static td_code settle_shape(settling *job, td_spec *spec, const td_array *array, td_error *err)
{
    int row_axes = job->form == TD_MANY_ROWS;
    int rank = array->rank - row_axes;
    spec->shape = (td_shape){.rank = rank, .dims = rank ? array->dims + row_axes : NULL};
    if (!array->layout) {
        return TD_OK;
    }
    uint8_t *layout = td_arena_alloc(job->arena, (size_t)array->rank);
    if (!layout) {
        return td_fail_memory(err);
    }
    for (int i = 0, kept = 0; i < array->rank; i++) {
        if (array->layout[i] >= row_axes) {
            layout[kept++] = (uint8_t)(array->layout[i] - row_axes);
        }
    }
    spec->layout = td_layout_equal(layout, NULL, rank) ? NULL : layout;
    return TD_OK;
}

static td_code settle_array(settling *job, td_spec *spec, const td_array *array, td_error *err)
{
    if (spec->dtype == TD_DTYPE_UNKNOWN) {
        spec->dtype = array->bare && array->dtype == TD_UINT64 ? TD_INT64 : array->dtype;
        spec->dtype_guessed = true;
        job->changed = true;
    }
    if (spec->shape.rank != TD_UNKNOWN_RANK || array->rank < (job->form == TD_MANY_ROWS)) {
        return TD_OK;
    }
    job->changed = true;
    return settle_shape(job, spec, array, err);
}

static td_code settle_members(settling *job, td_spec *spec, const td_value *value, td_error *err)
{
    td_spec *members = TD_ARENA_NEW(job->arena, td_spec, spec->count);
    if (!members) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < spec->count; i++) {
        members[i] = spec->members ? spec->members[i] : TD_OPEN_SPEC;
    }
    spec->members = members;
    td_member_index index = {.members = TD_MEMBERS(spec)};
    for (size_t i = 0; i < value->count; i++) {
        size_t member = i;
        if (spec->structure == TD_RECORD) {
            TD_TRY(td_member_index_find(&index, value->names[i], i, job->arena, &member, err));
        }
        if (member < spec->count) {
            TD_TRY(settle(job, &members[member], &value->members[i], err));
        }
    }
    return TD_OK;
}

static td_code settle(settling *job, td_spec *spec, const td_value *value, td_error *err)
{
    if (td_spec_is_open(spec) && value->structure != TD_ARRAY) {
        *spec =
            (td_spec){.structure = value->structure, .count = value->count, .names = value->names};
        job->changed = true;
    }
    if (spec->structure != value->structure || td_value_is_no_rows(value, job->form)) {
        return TD_OK;
    }
    return spec->structure == TD_ARRAY ? settle_array(job, spec, &value->array, err)
                                       : settle_members(job, spec, value, err);
}

td_code td_spec_settle(const td_spec *spec, const td_value *value, td_form form,
                       const td_limits *limits, td_arena *arena, const td_spec **settled,
                       td_error *err)
{
    settling job = {form, arena, false};
    td_spec *copy = td_arena_copy(arena, spec, sizeof *spec);
    if (!copy) {
        return td_fail_memory(err);
    }
    TD_TRY(settle(&job, copy, value, err));
    *settled = job.changed ? copy : spec;
    return td_spec_check(*settled, limits, err);
}
