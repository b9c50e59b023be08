#include "tensor/parts.h"

/* An id is the array's number and one of these, or the level of a split. */
enum {
    OFFSETS = TD_RANK_CEILING,
    DATA,
    IDS_PER_ARRAY = 2 * TD_RANK_CEILING
};

static size_t split_levels(const td_spec *array)
{
    return (size_t)td_shape_last_ragged(&array->shape) + 1;
}

size_t td_column_count(const td_spec *spec)
{
    if (spec->structure == TD_ARRAY) {
        return split_levels(spec) + td_dtype_is_text(spec->dtype) + 1;
    }
    size_t count = 0;
    for (size_t i = 0; i < spec->count; i++) {
        count += td_column_count(&spec->members[i]);
    }
    return count;
}

static td_column_form *lay_out(const td_spec *spec, uint32_t *id, td_column_form *form)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            form = lay_out(&spec->members[i], id, form);
        }
        return form;
    }
    size_t splits = split_levels(spec), elements = 1, width = td_dtype_size(spec->dtype);
    for (uint32_t i = 0; i < (uint32_t)spec->shape.rank; i++) {
        if (i < splits) {
            *form++ = (td_column_form){1, *id + i, TD_BOUND, true};
        } else {
            elements *= (size_t)spec->shape.dims[i];
        }
    }
    if (td_dtype_is_text(spec->dtype)) {
        *form++ = (td_column_form){elements, *id + OFFSETS, TD_BOUND, true};
        elements = width = 1;
    }
    *form++ = (td_column_form){elements * width, *id + DATA, (uint8_t)width, false};
    *id += IDS_PER_ARRAY;
    return form;
}

void td_column_forms_of(const td_spec *spec, td_column_form *forms)
{
    lay_out(spec, &(uint32_t){0}, forms);
}

static inline td_part *array_parts(const td_array *array, td_part *part)
{
    for (int i = 0; i < array->split_count; i++) {
        const td_splits *splits = &array->splits[i];
        *part++ = (td_part){(const char *)splits->at, (size_t)splits->count * TD_BOUND};
    }
    if (td_dtype_is_text(array->dtype)) {
        *part++ = (td_part){(const char *)array->offsets, (size_t)array->count * TD_BOUND};
    }
    *part++ = (td_part){array->data, td_array_data_size(array)};
    return part;
}

static td_part *member_parts(const td_value *rows, td_part *part)
{
    for (size_t i = 0; i < rows->count; i++) {
        const td_value *member = &rows->members[i];
        part = member->structure == TD_ARRAY ? array_parts(&member->array, part)
                                             : member_parts(member, part);
    }
    return part;
}

void td_parts_of(const td_value *rows, td_part *parts)
{
    if (rows->structure == TD_ARRAY) {
        array_parts(&rows->array, parts);
    } else {
        member_parts(rows, parts);
    }
}

void td_parts_slice(td_column_forms forms, const td_part *whole, int64_t start, int64_t stop,
                    td_part *slice)
{
    td_prefix before = {(size_t)start, (size_t)start}, through = {(size_t)stop, (size_t)stop};
    for (size_t i = 0; i < forms.count; i++) {
        const char *data = whole[i].data;
        size_t from = td_prefix_size(&before, &forms.items[i], data);
        size_t to = td_prefix_size(&through, &forms.items[i], data);
        slice[i] = (td_part){from ? data + from : data, to - from};
    }
}

static bool bounds_rise(td_part part)
{
    const int64_t *at = (const int64_t *)part.data;
    bool rise = at[0] >= 0;
    for (size_t i = 0; i < part.size / TD_BOUND; i++) {
        rise &= at[i] <= at[i + 1];
    }
    return rise;
}

bool td_prefix_fits(td_prefix *walk, const td_column_form *form, td_part part)
{
    size_t size = 0;
    if (__builtin_mul_overflow(walk->items, form->scale, &size) ||
        __builtin_mul_overflow(size, form->bounds ? TD_BOUND : 1, &size) || size != part.size ||
        (form->bounds && !bounds_rise(part))) {
        return false;
    }
    td_prefix_size(walk, form, part.data);
    return true;
}
