#include "client/joiner.h"

typedef struct td_joined_column {
    td_array *array; /* in the joiner's rows, and like its dims and splits the joiner's to change */
    td_bytes data, offsets;
    td_bytes *bounds; /* for each level of splits */
} column;

static size_t count_arrays(const td_value *value)
{
    size_t count = value->structure == TD_ARRAY;
    for (size_t i = 0; value->structure != TD_ARRAY && i < value->count; i++) {
        count += count_arrays(&value->members[i]);
    }
    return count;
}

static bool make_columns(td_joiner *joiner, const td_value *value)
{
    if (value->structure != TD_ARRAY) {
        bool made = true;
        for (size_t i = 0; made && i < value->count; i++) {
            made = make_columns(joiner, &value->members[i]);
        }
        return made;
    }
    td_bytes *bounds =
        td_arena_zeroed(&joiner->arena, (size_t)value->array.split_count, sizeof *bounds);
    if (bounds) {
        joiner->columns[joiner->column_count++] =
            (column){.array = (td_array *)&value->array, .bounds = bounds};
    }
    return bounds != NULL;
}

static td_code take_form(td_joiner *joiner, const td_value *page, td_error *err)
{
    td_value none;
    TD_TRY(td_value_slice(page, 0, 0, &joiner->arena, &none, err));
    TD_TRY(td_value_copy(&none, &joiner->arena, &joiner->rows, err));
    joiner->columns = TD_ARENA_NEW(&joiner->arena, column, count_arrays(page));
    return joiner->columns && make_columns(joiner, &joiner->rows) ? TD_OK : td_fail_memory(err);
}

/* Returns the joined bounds, or NULL. */
static const int64_t *join_bounds(td_bytes *joined, const int64_t *at, int64_t count)
{
    int64_t zero = 0;
    if ((joined->size == 0 && !td_bytes_append(joined, &zero, sizeof zero)) ||
        !td_bytes_reserve(joined, (size_t)count * sizeof *at)) {
        return NULL;
    }
    int64_t *last = (int64_t *)(joined->data + joined->size) - 1;
    for (int64_t i = 1; i <= count; i++) {
        last[i] = last[0] + at[i] - at[0];
    }
    joined->size += (size_t)count * sizeof *at;
    return (const int64_t *)joined->data;
}

static bool has_same_form(const td_array *a, const td_array *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->dims + 1, b->dims + 1, (size_t)(a->rank - 1) * sizeof *a->dims) == 0;
}

static td_code join_array(column *into, const td_array *page, td_error *err)
{
    td_array *array = into->array;
    bool joined = td_bytes_append(&into->data, page->data, td_array_data_size(page));
    array->data = into->data.data ? into->data.data : array->data;
    array->count += page->count;
    ((int64_t *)array->dims)[0] += page->dims[0];
    if (td_dtype_is_text(array->dtype)) {
        array->offsets = join_bounds(&into->offsets, page->offsets, page->count);
        joined = joined && array->offsets;
    }
    for (int k = 0; k < array->split_count; k++) {
        td_splits *splits = (td_splits *)&array->splits[k];
        splits->at = join_bounds(&into->bounds[k], page->splits[k].at, page->splits[k].count);
        splits->count += page->splits[k].count;
        joined = joined && splits->at;
    }
    return joined ? TD_OK : td_fail_memory(err);
}

static td_code join(td_joiner *joiner, const td_value *page, size_t *next, td_error *err)
{
    if (page->structure != TD_ARRAY) {
        for (size_t i = 0; i < page->count; i++) {
            TD_TRY(join(joiner, &page->members[i], next, err));
        }
        return TD_OK;
    }
    if (*next == joiner->column_count ||
        !has_same_form(joiner->columns[*next].array, &page->array)) {
        return td_fail(err, TD_ERR_RANGE, "its spec changed");
    }
    return join_array(&joiner->columns[(*next)++], &page->array, err);
}

td_code td_joiner_add(td_joiner *joiner, const td_value *page, td_error *err)
{
    if (!joiner->columns) {
        TD_TRY(take_form(joiner, page, err));
    }
    return join(joiner, page, &(size_t){0}, err);
}

void td_joiner_free(td_joiner *joiner)
{
    for (size_t i = 0; i < joiner->column_count; i++) {
        column *each = &joiner->columns[i];
        td_bytes_free(&each->data);
        td_bytes_free(&each->offsets);
        for (int k = 0; k < each->array->split_count; k++) {
            td_bytes_free(&each->bounds[k]);
        }
    }
    td_arena_free(&joiner->arena);
    *joiner = (td_joiner){0};
}
