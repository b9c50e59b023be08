#include "tensor/spec.h"

#include <inttypes.h>

#include "tensor/layout.h"
#include "tensor/members.h"
#include "tensor/named.h"

bool td_spec_is_settled(const td_spec *spec)
{
    if (spec->structure == TD_ARRAY) {
        return spec->dtype != TD_DTYPE_UNKNOWN && spec->shape.rank != TD_UNKNOWN_RANK;
    }
    for (size_t i = 0; i < spec->count; i++) {
        if (!td_spec_is_settled(&spec->members[i])) {
            return false;
        }
    }
    return true;
}

static td_code check_array(const td_spec *spec, const td_limits *limits, td_error *err)
{
    const td_shape *shape = &spec->shape;
    int max_rank = (int)TD_MIN(limits->max_rank, TD_RANK_CEILING - 1);
    if ((unsigned)spec->dtype > TD_BYTES) {
        return td_fail(err, TD_ERR_INVALID, "no dtype has the number %d", (int)spec->dtype);
    }
    if (shape->rank > max_rank) {
        return td_fail_limit(err, "max_rank", (size_t)max_rank, (size_t)shape->rank,
                             "rank %d is past max_rank, %d", shape->rank, max_rank);
    }
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < TD_RAGGED) {
            return td_fail(err, TD_ERR_INVALID, "a dimension must be at least -1, got %" PRId64,
                           shape->dims[i]);
        }
        if (!td_utf8_valid(td_shape_name(shape, i))) {
            return td_fail(err, TD_ERR_INVALID, "the name of dimension %d is not UTF-8", i);
        }
    }
    if (td_shape_extent(shape, td_dtype_size(spec->dtype)) < 0) {
        return td_fail(err, TD_ERR_LIMIT, "a row of shape %s is too large for any memory",
                       td_shape_format(shape).text);
    }
    return td_layout_check(spec->layout, shape, spec->dtype, err);
}

static td_code check_nested(const td_spec *spec, const td_limits *limits, size_t depth,
                            size_t *fields, td_error *err)
{
    if (spec->structure == TD_ARRAY) {
        TD_TRY(td_field_count_check(*fields += depth > 0, limits, err));
        return check_array(spec, limits, err);
    }
    if (depth >= limits->max_depth) {
        return td_fail_limit(err, "max_depth", limits->max_depth, TD_NOT_KNOWN,
                             "tuples and records nest deeper than max_depth, %zu",
                             limits->max_depth);
    }
    if (spec->count == 0) {
        return td_fail(err, TD_ERR_INVALID, "%s needs at least one member",
                       td_structure_name(spec->structure));
    }
    for (size_t i = 0; i < spec->count; i++) {
        if (check_nested(&spec->members[i], limits, depth + 1, fields, err)) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return spec->structure == TD_RECORD ? td_member_names_check(spec->names, spec->count, err)
                                        : TD_OK;
}

td_code td_spec_check_form(const td_spec *spec, const td_limits *limits, td_error *err)
{
    size_t fields = 0;
    return check_nested(spec, limits, 0, &fields, err);
}

td_code td_spec_check(const td_spec *spec, const td_limits *limits, td_error *err)
{
    TD_TRY(td_spec_check_form(spec, limits, err));
    return td_named_check_spec(spec, err);
}

static td_code check_arrays_compatible(const td_spec *held, const td_spec *asked, td_error *err)
{
    if (held->dtype && asked->dtype && held->dtype != asked->dtype) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with dtype %s, not %s",
                       td_dtype_name(held->dtype), td_dtype_name(asked->dtype));
    }
    if (!td_shape_compatible(&held->shape, &asked->shape)) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with shape %s, not %s",
                       td_shape_format(&held->shape).text, td_shape_format(&asked->shape).text);
    }
    if (asked->layout && !td_layout_equal(held->layout, asked->layout, asked->shape.rank)) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with another layout");
    }
    return TD_OK;
}

td_code td_spec_check_compatible(const td_spec *held, const td_spec *asked, td_error *err)
{
    if (td_spec_is_open(held) || td_spec_is_open(asked)) {
        return TD_OK;
    }
    if (held->structure != asked->structure) {
        return td_fail(err, TD_ERR_EXISTS, "it exists as %s, not %s",
                       td_structure_name(held->structure), td_structure_name(asked->structure));
    }
    if (held->structure == TD_ARRAY) {
        return check_arrays_compatible(held, asked, err);
    }
    if (held->count != asked->count) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with %zu members, not %zu", held->count,
                       asked->count);
    }
    for (size_t i = 0; i < held->count; i++) {
        if (held->structure == TD_RECORD && !td_str_equal(held->names[i], asked->names[i])) {
            return td_fail(err, TD_ERR_EXISTS,
                           "it exists with \"%.*s\" as member %zu, not \"%.*s\"",
                           TD_STR_ARG(held->names[i]), i, TD_STR_ARG(asked->names[i]));
        }
        if (td_spec_check_compatible(&held->members[i], &asked->members[i], err)) {
            return td_error_in_member(err, held->names, i);
        }
    }
    return TD_OK;
}

static td_code find_member(const td_spec *spec, td_member_key key, size_t *index, td_error *err)
{
    return td_members_find(TD_MEMBERS(spec), key, index, err);
}

td_code td_spec_find_field(const td_spec *spec, td_member_keys path, const td_spec **found,
                           td_error *err)
{
    for (size_t i = 0; i < path.count; i++) {
        size_t index = 0;
        TD_TRY(find_member(spec, path.keys[i], &index, err));
        spec = &spec->members[index];
    }
    *found = spec;
    return TD_OK;
}

td_code td_spec_with_shape(const td_spec *spec, td_member_keys path, const td_shape *shape,
                           const td_limits *limits, td_arena *arena, const td_spec **changed,
                           td_error *err)
{
    const td_spec *copy = td_spec_copy(spec, arena), *found = NULL;
    if (!copy) {
        return td_fail_memory(err);
    }
    TD_TRY(td_spec_find_field(copy, path, &found, err));
    if (found->structure != TD_ARRAY) {
        return td_fail(err, TD_ERR_INVALID, "expected a field that leads to an array, got %s",
                       td_structure_name(found->structure));
    }
    td_spec *array = (td_spec *)found; /* part of our own copy */
    TD_TRY(td_shape_merge(&found->shape, shape, arena, &array->shape, err));
    TD_TRY(td_spec_check(copy, limits, err));
    *changed = copy;
    return TD_OK;
}
