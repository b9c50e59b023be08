/* Reads that pick a field: its array, and its shape. */
#include "query/series.h"
#include "store/entry.h"
#include "store/errand.h"
#include "store/read.h"

#define CHECKED_AT_ONCE (4 * TD_MIB)

static td_member_keys field_or_default(bool is_metric, td_member_keys field)
{
    static const td_member_key value = {.index = TD_METRIC_VALUE};
    return is_metric && !field.keys ? (td_member_keys){&value, 1} : field;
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
    td_code code =
        td_value_find_field(&view->rows, field_or_default(entry->metric, field), &found, err);
    if (code == TD_OK) {
        code = check_is_array(found->structure, err);
        *array = &found->array;
    }
    return td_name_error(td_entry_name(entry), code, err);
}

td_code td_source_choose_field(td_source *source, td_member_keys field, td_arena *arena,
                               td_error *err)
{
    TD_TRY(td_source_find_field(source, field_or_default(source->kind != TD_BUFFER_ROWS, field),
                                arena, err));
    return check_is_array(source->spec->structure, err);
}

static td_code check_fit(const td_source *source, td_fetch *fetch, const td_spec *spec,
                         const td_limits *limits, td_arena *arena, td_error *err)
{
    td_value held;
    td_rows fitted;
    TD_TRY(td_source_read(source, fetch, arena, &held, err));
    if (td_conform(&held, TD_MANY_ROWS, spec, limits, arena, &fitted, err)) {
        return td_error_prefix(err, "a row that it holds would not fit");
    }
    return TD_OK;
}

static td_code check_at_rest(td_errand *errand, td_pack_file *pack, td_error *err)
{
    const td_source *whole = &errand->hold.source;
    td_fetch *fetch = pack->fetch;
    int64_t step =
        (whole->end - whole->first) / (int64_t)(td_source_size(whole) / CHECKED_AT_ONCE + 1) + 1;
    for (int64_t first = whole->first; first < whole->end; first += step) {
        td_source some = *whole;
        TD_TRY(td_source_narrow(&some, first, TD_MIN(first + step, whole->end), fetch->arena, err));
        TD_TRY(check_fit(&some, fetch, errand->data, &errand->hold.store->config.limits,
                         fetch->arena, err));
        TD_TRY(td_pack_file_next(pack, err));
    }
    return TD_OK;
}

static bool has_bounds(td_column_forms forms)
{
    bool found = false;
    for (size_t i = 0; i < forms.count; i++) {
        found |= forms.items[i].bounds;
    }
    return found;
}

/* A replay trusts that the rows at rest were checked, and reading them finds out if they were not.
 */
td_code td_entry_check_rows(td_entry *entry, td_member_keys field, const td_spec *spec,
                            td_arena *arena, td_error *err)
{
    if (entry->kind == TD_KIND_ACCUMULATOR || entry->size == 0) {
        return TD_OK;
    }
    td_source source;
    TD_TRY(td_entry_source(entry, arena, &source, err));
    TD_TRY(td_source_find_field(&source, field, arena, err));
    TD_TRY(td_source_narrow(&source, source.memory_first, source.end, arena, err));
    if (source.first < source.end) {
        TD_TRY(check_fit(&source, NULL, spec, &entry->store->config.limits, arena, err));
    }
    if (!entry->unloaded || !has_bounds(source.forms) || entry->store->replaying) {
        return TD_OK;
    }
    td_errand *errand = td_errand_answer(entry, check_at_rest);
    if (errand) {
        return td_errand_outcome(errand, err);
    }
    TD_TRY(td_errand_add(entry, check_at_rest, source.first, &errand, err));
    if (errand) {
        TD_TRY(td_source_find_field(&errand->hold.source, field, &errand->arena, err));
        if (!(errand->data = (void *)td_spec_copy(spec, &errand->arena))) {
            return td_fail_memory(err);
        }
    }
    return td_postpone(entry->store, err);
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

static td_code merge_expected(td_entry *entry, td_member_keys field, const td_spec *spec,
                              const td_shape *expect, td_arena *arena, td_spec *shapes,
                              td_error *err)
{
    td_shape row, held, merged;
    TD_TRY(check_is_array(spec->structure, err));
    TD_TRY(row_to_merge(entry, spec, expect, arena, &row, err));
    TD_TRY(with_size(entry, &row, arena, &held, err));
    TD_TRY(td_shape_merge(expect, &held, arena, &merged, err));
    *shapes = (td_spec){.dtype = spec->dtype, .shape = {merged.rank, merged.dims, NULL}};
    if (entry->size == 0 || td_shape_is_fully_defined(&spec->shape)) {
        return TD_OK;
    }
    td_spec fixed = {.dtype = spec->dtype, .shape = {merged.rank - 1, merged.dims + 1, NULL}};
    return td_entry_check_rows(entry, field, &fixed, arena, err);
}

td_code td_entry_shape(td_entry *entry, td_member_keys field, const td_shape *expect,
                       td_arena *arena, td_spec *shapes, td_error *err)
{
    field = field_or_default(entry->metric, field);
    const td_spec *spec = NULL;
    td_code code = td_spec_find_field(entry->spec, field, &spec, err);
    if (code == TD_OK) {
        code = expect ? merge_expected(entry, field, spec, expect, arena, shapes, err)
                      : shapes_of(entry, spec, arena, shapes, err);
    }
    return td_name_error(td_entry_name(entry), code, err);
}
