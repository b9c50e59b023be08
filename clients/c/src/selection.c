#include "client/selection.h"

#include <inttypes.h>

#include "client/client.h"
#include "tensor/convert.h"
#include "tensor/stride.h"

/* Leaves `value` alone if the option is absent. */
static td_code read_option(const td_reading *reading, const char *key, int64_t *value,
                           td_error *err)
{
    const msgpack_object *option = td_reading_option(reading, key);
    return option && td_unpack_int(option, value, err) ? td_error_prefix(err, "%s", key) : TD_OK;
}

static td_code read_integers(td_reading *reading, const msgpack_object *object, int64_t **values,
                             size_t *count, td_error *err)
{
    td_value value;
    TD_TRY(td_reading_value(reading, object, TD_ONE_ROW, &value, err));
    const td_array *array = &value.array;
    if (value.structure != TD_ARRAY || array->rank > 1 || !td_dtype_is_integer(array->dtype)) {
        return td_fail(err, TD_ERR_INVALID, "expected a vector of integers");
    }
    *count = (size_t)array->count;
    *values = TD_ARENA_NEW(&reading->arena, int64_t, *count);
    return *values ? td_convert(array->dtype, array->data, TD_INT64, *values, *count, err)
                   : td_fail_memory(err);
}

static td_code select_slice(const td_reading *reading, td_held_rows held, td_selection *selection,
                            td_error *err)
{
    td_slice slice = {.has_start = td_reading_option(reading, "start") != NULL,
                      .has_stop = td_reading_option(reading, "stop") != NULL,
                      .step = 1};
    TD_TRY(read_option(reading, "start", &slice.start, err));
    TD_TRY(read_option(reading, "stop", &slice.stop, err));
    TD_TRY(read_option(reading, "step", &slice.step, err));
    if (slice.step == 0) {
        return td_fail(err, TD_ERR_INVALID, "step must not be 0");
    }
    td_stride stride = td_slice_resolve(slice, held.size);
    selection->start = held.first + stride.first;
    selection->step = stride.step;
    selection->count = stride.count;
    return TD_OK;
}

static td_code add_repeats(td_reading *reading, td_selection *selection, td_error *err)
{
    const msgpack_object *option = td_reading_option(reading, "repeats");
    if (!option) {
        return TD_OK;
    }
    int64_t *repeats = NULL, rows = selection->count;
    size_t count = 0;
    TD_TRY(read_integers(reading, option, &repeats, &count, err));
    if (count != 1 && count != (size_t)rows) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: %zu repeats for %" PRId64 " rows",
                       count, rows);
    }
    selection->count = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t added = 0;
        if (repeats[i] < 0) {
            return td_fail(err, TD_ERR_INVALID, "a repeat must not be negative");
        }
        if (__builtin_mul_overflow(repeats[i], count == 1 ? rows : 1, &added) ||
            __builtin_add_overflow(selection->count, added, &selection->count)) {
            return TD_ERR_LIMIT;
        }
    }
    selection->repeats = repeats;
    selection->repeat_count = count;
    return TD_OK;
}

static td_code select_indices(td_reading *reading, td_held_rows held, td_selection *selection,
                              td_error *err)
{
    int64_t *indices = NULL;
    size_t count = 0;
    TD_TRY(read_integers(reading, &reading->arguments[1], &indices, &count, err));
    bool absolute = td_item_bool(td_item_of(td_reading_option(reading, "absolute")));
    for (size_t i = 0; !absolute && i < count; i++) {
        if (indices[i] < -held.size || indices[i] >= held.size) {
            return td_fail(err, TD_ERR_RANGE, "index %" PRId64 " is outside the %" PRId64 " rows",
                           indices[i], held.size);
        }
        indices[i] += held.first + (indices[i] < 0 ? held.size : 0);
    }
    selection->positions = indices;
    selection->count = (int64_t)count;
    const msgpack_object *window = td_reading_option(reading, "window");
    if (window) {
        int64_t *offsets = NULL;
        TD_TRY(td_unpack_ints(window, &reading->arena, &offsets, &count, NULL, err));
        selection->width =
            count == 2 ? TD_MAX((int32_t)offsets[1] - (int64_t)(int32_t)offsets[0], 1) : 1;
    }
    return TD_OK;
}

/* For `tail` and `drain`. */
static td_code select_oldest(const td_reading *reading, td_held_rows held, td_selection *selection,
                             td_error *err)
{
    int64_t total = held.first + held.size, from = 0, before = total, limit = INT64_MAX;
    if (reading->draft->method->id == TD_METHOD_TAIL) {
        TD_TRY(td_unpack_int(&reading->arguments[1], &from, err));
    }
    const msgpack_object *on_gap = td_reading_option(reading, "on_gap");
    td_str word;
    if (from >= 0 && on_gap && td_object_text(on_gap, &word) && td_str_is(word, "raise")) {
        TD_TRY(td_check_no_gap(from, held.first, err));
    }
    TD_TRY(read_option(reading, "before", &before, err));
    TD_TRY(read_option(reading, "limit", &limit, err));
    selection->start = TD_MAX(from < 0 ? total + from : from, held.first);
    before = TD_MAX(TD_MIN(before, total), selection->start);
    selection->count = TD_MIN(before - selection->start, limit);
    return TD_OK;
}

td_code td_selection_make(td_reading *reading, td_held_rows held, td_selection *selection,
                          td_error *err)
{
    *selection = (td_selection){.step = 1, .width = 1};
    switch (reading->draft->method->id) {
    case TD_METHOD_VALUES:
        TD_TRY(select_slice(reading, held, selection, err));
        return add_repeats(reading, selection, err);
    case TD_METHOD_GATHER:
        return select_indices(reading, held, selection, err);
    default:
        return select_oldest(reading, held, selection, err);
    }
}

int64_t td_selection_next(td_selection *selection)
{
    const int64_t *repeats = selection->repeats;
    while (selection->copy >=
           (repeats ? repeats[selection->repeat_count > 1 ? selection->row : 0] : 1)) {
        selection->row++;
        selection->copy = 0;
    }
    selection->copy++;
    return selection->positions ? selection->positions[selection->row]
                                : selection->start + selection->row * selection->step;
}
