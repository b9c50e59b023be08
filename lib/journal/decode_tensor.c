/* Specs and rows. */
#include "journal/decode.h"

/* Deeper than any message can nest, and shallow enough for the stack. */
#define DEPTH_MAX (2 * TD_NESTING_MAX)

static void get_dims(td_input *in, int64_t *dims, int count)
{
    for (int i = 0; i < count; i++) {
        dims[i] = (int64_t)(td_input_number(in, (uint64_t)INT64_MAX + 1) - 1);
    }
}

static void get_array_spec(td_input *in, td_spec *spec)
{
    spec->dtype = (td_dtype)td_input_number(in, TD_BYTES);
    uint64_t flags = td_input_number(in, TD_SPEC_GUESSED | TD_SPEC_HAS_NAMES | TD_SPEC_HAS_LAYOUT);
    spec->dtype_guessed = flags & TD_SPEC_GUESSED;
    int rank = spec->shape.rank = (int)td_input_number(in, TD_RANK_CEILING + 1) - 1;
    if (rank <= 0) {
        return;
    }
    int64_t *dims = td_input_alloc(in, (size_t)rank, sizeof *dims);
    if (!dims) {
        return;
    }
    get_dims(in, dims, rank);
    spec->shape.dims = dims;
    if (flags & TD_SPEC_HAS_NAMES) {
        td_str *names = td_input_alloc(in, (size_t)rank, sizeof *names);
        for (int i = 0; names && i < rank; i++) {
            names[i] = td_input_number(in, 1) ? td_input_text(in) : (td_str){0};
        }
        spec->shape.names = names;
    }
    if (flags & TD_SPEC_HAS_LAYOUT) {
        spec->layout = (const uint8_t *)td_input_bytes(in, (size_t)rank, 1);
    }
}

static size_t get_member_count(td_input *in, int depth)
{
    size_t count = td_input_count(in);
    if (count == 0 || depth >= DEPTH_MAX) {
        td_input_fail(in, TD_ERR_INVALID);
    }
    return count;
}

static void get_spec(td_input *in, int depth, td_spec *spec)
{
    *spec = (td_spec){.structure = (td_structure)td_input_number(in, TD_RECORD)};
    if (spec->structure == TD_ARRAY) {
        get_array_spec(in, spec);
        return;
    }
    spec->count = get_member_count(in, depth);
    td_spec *members = td_input_alloc(in, spec->count, sizeof *members);
    td_str *names =
        spec->structure == TD_RECORD ? td_input_alloc(in, spec->count, sizeof *names) : NULL;
    for (size_t i = 0; members && !in->failure && i < spec->count; i++) {
        if (names) {
            names[i] = td_input_text(in);
        }
        get_spec(in, depth + 1, &members[i]);
    }
    spec->members = members;
    spec->names = names;
}

const td_spec *td_decode_spec(td_input *in)
{
    td_spec *spec = td_input_alloc(in, 1, sizeof *spec);
    if (spec) {
        get_spec(in, 0, spec);
    }
    return in->failure ? NULL : spec;
}

/* Reads the bounds of `*count` runs, made to start at 0, and sets `*count` to what they cover. */
static const int64_t *get_bounds(td_input *in, int64_t *count)
{
    size_t size = (size_t)*count + 1;
    uint64_t *bounds = td_input_array(in, size, sizeof *bounds);
    *count = 0;
    if (!bounds) {
        return NULL;
    }
    uint64_t first = bounds[0];
    for (size_t i = 0; first && i < size; i++) {
        bounds[i] -= first;
    }
    if (bounds[size - 1] > INT64_MAX) {
        td_input_fail(in, TD_ERR_INVALID);
        return NULL;
    }
    *count = (int64_t)bounds[size - 1];
    return (const int64_t *)bounds;
}

static void get_splits(td_input *in, td_array *array)
{
    td_splits *splits = td_input_alloc(in, (size_t)array->split_count, sizeof *splits);
    for (int i = 0; splits && i < array->split_count; i++) {
        splits[i].count = array->count;
        splits[i].at = get_bounds(in, &array->count);
    }
    array->splits = splits;
}

/* Dimensions may multiply past int64 on the way to one of 0. */
static void count_elements(td_input *in, td_array *array)
{
    bool overflowed = false;
    for (int i = array->split_count + 1; i < array->rank; i++) {
        overflowed |= __builtin_mul_overflow(array->count, array->dims[i], &array->count);
        overflowed &= array->dims[i] != 0;
    }
    if (overflowed) {
        td_input_fail(in, TD_ERR_INVALID);
        array->count = 0;
    }
}

static void get_array(td_input *in, int64_t row_count, td_array *array)
{
    uint64_t rank = td_input_number(in, TD_RANK_HAS_LAYOUT | TD_RANK_CEILING);
    array->rank = (int)(rank % TD_RANK_HAS_LAYOUT);
    if (array->rank < 1 || array->rank > TD_RANK_CEILING) {
        td_input_fail(in, TD_ERR_INVALID);
        return;
    }
    int64_t *dims = td_input_alloc(in, (size_t)array->rank, sizeof *dims);
    if (!dims) {
        return;
    }
    array->count = dims[0] = row_count;
    array->dims = dims;
    get_dims(in, dims + 1, array->rank - 1);
    if (rank & TD_RANK_HAS_LAYOUT) {
        array->layout = (const uint8_t *)td_input_bytes(in, (size_t)array->rank, 1);
    }
    for (int i = 1; i < array->rank; i++) {
        array->split_count = dims[i] == TD_RAGGED ? i : array->split_count;
    }
    if (array->split_count) {
        get_splits(in, array);
    }
    count_elements(in, array);
    int64_t size = array->count;
    if (td_dtype_is_text(array->dtype)) {
        array->offsets = get_bounds(in, &size);
    }
    array->data = td_input_bytes(in, (uint64_t)size, TD_MAX(td_dtype_size(array->dtype), 1));
}

static void get_rows(td_input *in, int64_t count, const td_spec *spec, int depth, td_value *rows)
{
    uint64_t tag = td_input_number(in, TD_BYTES);
    if (tag != TD_MEMBERS_TAG) {
        *rows = (td_value){.array.dtype = (td_dtype)tag};
        get_array(in, count, &rows->array);
        return;
    }
    *rows = (td_value){.structure = TD_TUPLE, .count = get_member_count(in, depth)};
    bool fits = spec && spec->structure != TD_ARRAY && spec->count == rows->count;
    if (fits) {
        rows->structure = spec->structure;
        rows->names = spec->names;
    }
    td_value *members = td_input_alloc(in, rows->count, sizeof *members);
    for (size_t i = 0; members && !in->failure && i < rows->count; i++) {
        get_rows(in, count, fits ? &spec->members[i] : NULL, depth + 1, &members[i]);
    }
    rows->members = members;
}

const td_value *td_decode_rows(td_input *in, int64_t count, const td_spec *spec)
{
    td_value *rows = td_input_alloc(in, 1, sizeof *rows);
    if (rows) {
        get_rows(in, count, spec, 0, rows);
    }
    return in->failure ? NULL : rows;
}
