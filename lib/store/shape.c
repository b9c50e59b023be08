/* Reads that pick a field: its array, and its shape. */
#include "query/series.h"
#include "store/read.h"
#include "store/state.h"

static td_member_keys field_or_default(const td_entry *entry, td_member_keys field)
{
    static const td_member_key value = {.index = TD_METRIC_VALUE};
    return entry->metric && !field.keys ? (td_member_keys){&value, 1} : field;
}

static td_code check_is_array(td_structure structure, td_error *err)
{
    if (structure == TD_ARRAY) {
        return TD_OK;
    }
    return td_fail(err, TD_ERR_INVALID,
                   "expected a field that leads to an array, got a %s; name one of its members "
                   "with the option field",
                   structure == TD_TUPLE ? "tuple" : "record");
}

td_code td_view_field(const td_view *view, const td_entry *entry, td_member_keys field,
                      const td_array **array, td_error *err)
{
    const td_value *found = NULL;
    td_code code = td_value_find_field(&view->rows, field_or_default(entry, field), &found, err);
    if (code == TD_OK) {
        code = check_is_array(found->structure, err);
        *array = &found->array;
    }
    return td_name_error(td_entry_name(entry), code, err);
}

td_code td_entry_check_rows(const td_entry *entry, td_member_keys field, const td_spec *spec,
                            td_arena *arena, td_error *err)
{
    if (!entry->rows || entry->size == 0) {
        return TD_OK;
    }
    td_value held;
    const td_value *member = NULL;
    td_rows fitted;
    if (!td_rowset_value(entry->rows, entry->spec, entry->size, arena, &held)) {
        return td_fail_memory(err);
    }
    TD_TRY(td_value_find_field(&held, field, &member, err));
    if (td_conform(member, TD_MANY_ROWS, spec, &entry->store->config.limits, arena, &fitted, err)) {
        return td_error_prefix(err, "a row that it holds would not fit");
    }
    return TD_OK;
}

/* `row` with the row axis in front, unless the entry is an accumulator. */
static td_code with_size(const td_entry *entry, const td_shape *row, td_arena *arena,
                         td_shape *shape, td_error *err)
{
    if (entry->kind == TD_KIND_ACCUMULATOR) {
        *shape = *row;
        return TD_OK;
    }
    td_shape size = {1, td_arena_copy(arena, &entry->size, sizeof entry->size), NULL};
    return size.dims ? td_shape_concatenate(&size, row, arena, shape, err) : td_fail_memory(err);
}

static td_code shapes_of(const td_entry *entry, const td_spec *spec, td_arena *arena,
                         td_spec *shapes, td_error *err)
{
    *shapes = *spec;
    shapes->layout = NULL;
    if (spec->structure == TD_ARRAY) {
        TD_TRY(with_size(entry, &spec->shape, arena, &shapes->shape, err));
        shapes->shape.names = NULL;
        return TD_OK;
    }
    td_spec *members = TD_ARENA_NEW(arena, td_spec, spec->count);
    if (!members) {
        return td_fail_memory(err);
    }
    shapes->members = members;
    for (size_t i = 0; i < spec->count; i++) {
        TD_TRY(shapes_of(entry, &spec->members[i], arena, &members[i], err));
    }
    return TD_OK;
}

/* Rows of unknown rank fit any, but their number is known. */
static td_code row_to_merge(const td_entry *entry, const td_spec *spec, const td_shape *expect,
                            td_arena *arena, td_shape *row, td_error *err)
{
    *row = spec->shape;
    if (row->rank != TD_UNKNOWN_RANK || expect->rank == TD_UNKNOWN_RANK ||
        entry->kind == TD_KIND_ACCUMULATOR) {
        return TD_OK;
    }
    int rank = TD_MAX(expect->rank - 1, 0);
    int64_t *dims = TD_ARENA_NEW(arena, int64_t, (size_t)rank);
    if (!dims) {
        return td_fail_memory(err);
    }
    for (int i = 0; i < rank; i++) {
        dims[i] = TD_RAGGED;
    }
    *row = (td_shape){rank, dims, NULL};
    return TD_OK;
}

static td_code merge_expected(const td_entry *entry, td_member_keys field, const td_spec *spec,
                              const td_shape *expect, td_arena *arena, td_spec *shapes,
                              td_error *err)
{
    td_shape row, held, merged;
    TD_TRY(check_is_array(spec->structure, err));
    TD_TRY(row_to_merge(entry, spec, expect, arena, &row, err));
    TD_TRY(with_size(entry, &row, arena, &held, err));
    TD_TRY(td_shape_merge(expect, &held, arena, &merged, err));
    *shapes = (td_spec){.dtype = spec->dtype, .shape = {merged.rank, merged.dims, NULL}};
    if (!entry->rows || td_shape_is_fully_defined(&spec->shape)) {
        return TD_OK;
    }
    td_spec fixed = {.dtype = spec->dtype, .shape = {merged.rank - 1, merged.dims + 1, NULL}};
    return td_entry_check_rows(entry, field, &fixed, arena, err);
}

td_code td_entry_shape(td_entry *entry, td_member_keys field, const td_shape *expect,
                       td_arena *arena, td_spec *shapes, td_error *err)
{
    field = field_or_default(entry, field);
    const td_spec *spec = NULL;
    td_code code = td_spec_find_field(entry->spec, field, &spec, err);
    if (code == TD_OK) {
        code = expect ? merge_expected(entry, field, spec, expect, arena, shapes, err)
                      : shapes_of(entry, spec, arena, shapes, err);
    }
    return td_name_error(td_entry_name(entry), code, err);
}
