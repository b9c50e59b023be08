#include "cli/display/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/display/numbers.h"
#include "cli/display/terminal.h"
#include "cli/json/write.h"
#include "tensor/convert.h"

#define DIGITS_SHOWN 7
#define TEXT_BYTES_SHOWN 500
#define MATRIX_LINES 10
#define MATRICES_SHOWN 4
#define USUAL_ELEMENT_WIDTH 8

/* Items along one dimension, numbered in row-major order across the whole array. */
typedef struct span {
    int64_t start, stop;
} span;

/* With no `out` it only measures. */
typedef struct writer {
    FILE *out;
    const tensor_style *style;
    int widest;
} writer;

static void put(const writer *self, const char *text)
{
    if (self->out) {
        fputs_unlocked(text, self->out);
    }
}

double element_as_double(const td_array *array, int64_t index)
{
    double number = 0;
    td_widen(array->dtype, (const char *)array->data + index * td_dtype_size(array->dtype), &number,
             1);
    return number;
}

static int64_t index_in_memory(const td_array *array, int64_t row_major)
{
    if (!array->layout) {
        return row_major;
    }
    int64_t along[TD_RANK_CEILING] = {0}, index = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        along[axis] = row_major % array->dims[axis];
        row_major /= array->dims[axis];
    }
    for (int i = array->rank - 1; i >= 0; i--) {
        index = index * array->dims[array->layout[i]] + along[array->layout[i]];
    }
    return index;
}

static label format_real(td_dtype dtype, const void *element, bool exact)
{
    label text = {0};
    if (dtype == TD_BOOL) {
        text = *(const uint8_t *)element ? (label){"true"} : (label){"false"};
    } else if (td_dtype_is_integer(dtype)) {
        bool is_signed = td_dtype_is_signed(dtype);
        uint64_t wide = 0;
        td_error cannot_fail;
        (void)td_convert(dtype, element, is_signed ? TD_INT64 : TD_UINT64, &wide, 1, &cannot_fail);
        snprintf(text.text, sizeof text.text, is_signed ? "%" PRId64 : "%" PRIu64, wide);
    } else {
        double number = 0;
        td_widen(dtype, element, &number, 1);
        text = format_float(number, dtype);
        if (!exact && strlen(text.text) > DIGITS_SHOWN + 1) {
            text = format_rounded(strtod(text.text, NULL), DIGITS_SHOWN);
        }
    }
    return text;
}

static void write_real(writer *self, td_dtype dtype, const void *element)
{
    label number = format_real(dtype, element, self->style->width == 0);
    int width = (int)strlen(number.text);
    self->widest = TD_MAX(self->widest, width);
    for (; width < self->style->element_width; width++) {
        put(self, " ");
    }
    put(self, number.text);
}

static void write_text_element(const writer *self, td_dtype dtype, td_str text)
{
    if (dtype == TD_STRING) {
        size_t shown = self->style->width > 0 ? TD_MIN(text.size, TEXT_BYTES_SHOWN) : text.size;
        while (shown < text.size && (text.data[shown] & 0xc0) == 0x80) {
            shown++;
        }
        write_json_string(self->out, (td_str){text.data, shown});
        put(self, shown < text.size ? "…" : "");
    } else if (self->style->width == 0) {
        write_json_bytes(self->out, text);
    } else {
        fprintf(self->out, "<%s>", format_bytes((double)text.size).text);
    }
}

static void write_element(writer *self, const td_array *array, int64_t index)
{
    if (td_dtype_is_text(array->dtype)) {
        if (self->out) {
            write_text_element(self, array->dtype, td_array_text(array, index));
        }
        return;
    }
    size_t size = td_dtype_size(array->dtype);
    const char *element = (const char *)array->data + index_in_memory(array, index) * size;
    if (td_dtype_is_complex(array->dtype)) {
        td_dtype part = array->dtype == TD_COMPLEX64 ? TD_FLOAT32 : TD_FLOAT64;
        put(self, "[");
        write_real(self, part, element);
        put(self, ", ");
        write_real(self, part, element + size / 2);
        put(self, "]");
    } else {
        write_real(self, array->dtype, element);
    }
}

/* What an item on `axis` holds. The array itself is item 0 on axis -1. */
static span contents(const td_array *array, int axis, int64_t item)
{
    if (axis >= 0 && axis < array->split_count) {
        const int64_t *at = array->splits[axis].at;
        return (span){at[item] - at[0], at[item + 1] - at[0]};
    }
    return (span){item * array->dims[axis + 1], (item + 1) * array->dims[axis + 1]};
}

/* `height` is 1 for a list of elements, 2 for a list of those, and so on. */
static int64_t items_shown(const tensor_style *style, int height, int depth)
{
    if (style->width == 0) {
        return INT64_MAX;
    }
    if (height > 1) {
        return style->stacked && height == 2 ? MATRIX_LINES : MATRICES_SHOWN;
    }
    int each = (style->element_width ? style->element_width : USUAL_ELEMENT_WIDTH) + 2;
    return TD_MAX((style->width - style->indent - 2 * depth - 3) / each, 2);
}

static void write_separator(const writer *self, int height, int depth)
{
    if (!self->style->stacked || height == 1) {
        put(self, ", ");
        return;
    }
    put(self, ",\n");
    for (int i = 0; i < self->style->indent + depth; i++) {
        put(self, " ");
    }
}

static void write_item(writer *self, const td_array *array, int axis, int64_t item, int depth)
{
    int height = array->rank - 1 - axis;
    if (height == 0) {
        write_element(self, array, item);
        return;
    }
    span items = contents(array, axis, item);
    int64_t shown = items_shown(self->style, height, ++depth);
    put(self, "[");
    for (int64_t i = items.start; i < items.stop && !(self->out && ferror(self->out)); i++) {
        if (i > items.start) {
            write_separator(self, height, depth);
        }
        if (items.stop - items.start > shown && i - items.start == (shown + 1) / 2) {
            put(self, "…");
            write_separator(self, height, depth);
            i = items.stop - shown / 2;
        }
        write_item(self, array, axis + 1, i, depth);
    }
    put(self, "]");
}

static void write_value(writer *self, const td_value *value, int64_t row)
{
    if (value->structure == TD_ARRAY) {
        write_item(self, &value->array, row == WHOLE_VALUE ? -1 : 0, TD_MAX(row, 0), 0);
        return;
    }
    bool record = value->structure == TD_RECORD;
    put(self, record ? "{" : "[");
    for (size_t i = 0; i < value->count; i++) {
        put(self, i ? ", " : "");
        if (record && self->out) {
            write_json_string(self->out, value->names[i]);
            put(self, ": ");
        }
        write_value(self, &value->members[i], row);
    }
    put(self, record ? "}" : "]");
}

void write_tensor(FILE *out, const td_value *value, int64_t row, const tensor_style *style)
{
    write_value(&(writer){.out = out, .style = style}, value, row);
}

void widen_style(tensor_style *style, const td_value *value, int64_t row)
{
    tensor_style densest = *style;
    densest.element_width = 1;
    writer measure = {.style = &densest, .widest = style->element_width};
    write_value(&measure, value, row);
    style->element_width = measure.widest;
}

void print_tensor(const td_value *value, bool json)
{
    tensor_style style = {0};
    if (!json && on_terminal() && value->structure == TD_ARRAY && value->array.rank > 0) {
        style = (tensor_style){.width = terminal_size().columns, .stacked = true};
        widen_style(&style, value, WHOLE_VALUE);
    }
    write_tensor(stdout, value, WHOLE_VALUE, &style);
    putchar('\n');
}
