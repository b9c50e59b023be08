/* Shapes, specs and values to MessagePack. */
#include "protocol/pack.h"
#include "tensor/convert.h"
#include "tensor/layout.h"
#include "tensor/ragged.h"

#define BLOCK 128

void td_pack_shape(td_packer *packer, const td_shape *shape, bool with_names)
{
    if (shape->rank == TD_UNKNOWN_RANK) {
        td_pack_nil(packer);
        return;
    }
    td_pack_array(packer, (size_t)shape->rank);
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] != TD_RAGGED) {
            td_pack_int(packer, shape->dims[i]);
        } else if (with_names && td_shape_name(shape, i).data) {
            td_pack_str(packer, td_shape_name(shape, i));
        } else {
            td_pack_nil(packer);
        }
    }
}

/* Starts the map of an array's spec or of a tensor, which has `more` keys after these. */
static void pack_description(td_packer *packer, td_dtype dtype, const td_shape *shape,
                             const uint8_t *layout, size_t more)
{
    bool has_shape = shape->rank != TD_UNKNOWN_RANK;
    td_pack_map(packer, more + (dtype != TD_DTYPE_UNKNOWN) + has_shape + (layout != NULL));
    if (dtype != TD_DTYPE_UNKNOWN) {
        td_pack_str(packer, TD_STR("dtype"));
        td_pack_text(packer, td_dtype_name(dtype));
    }
    if (has_shape) {
        td_pack_str(packer, TD_STR("shape"));
        td_pack_shape(packer, shape, true);
    }
    if (layout) {
        td_pack_str(packer, TD_STR("layout"));
        td_pack_array(packer, (size_t)shape->rank);
        for (int i = 0; i < shape->rank; i++) {
            td_pack_uint(packer, layout[i]);
        }
    }
}

static void start_members(td_packer *packer, td_structure structure, size_t count, bool plain)
{
    if (!plain) {
        td_pack_map(packer, 1);
        td_pack_text(packer, structure == TD_TUPLE ? "tuple" : "record");
    }
    (structure == TD_TUPLE ? td_pack_array : td_pack_map)(packer, count);
}

void td_pack_spec(td_packer *packer, const td_spec *spec)
{
    if (spec->structure == TD_ARRAY) {
        pack_description(packer, spec->dtype, &spec->shape, spec->layout, 0);
        return;
    }
    start_members(packer, spec->structure, spec->count, false);
    for (size_t i = 0; i < spec->count; i++) {
        if (spec->structure == TD_RECORD) {
            td_pack_str(packer, spec->names[i]);
        }
        td_pack_spec(packer, &spec->members[i]);
    }
}

static void pack_float(td_packer *packer, td_dtype dtype, const char *element)
{
    double value = 0;
    td_widen(dtype, element, &value, 1);
    if (dtype == TD_FLOAT64) {
        td_pack_double(packer, value);
    } else {
        msgpack_pack_float(&packer->msgpack, (float)value);
    }
}

static void pack_element(td_packer *packer, const td_array *array, int64_t index)
{
    td_dtype dtype = array->dtype;
    if (td_dtype_is_text(dtype)) {
        td_str text = td_array_text(array, index);
        if (dtype == TD_STRING) {
            td_pack_str(packer, text);
        } else {
            td_pack_bin(packer, text.data, text.size);
        }
        return;
    }
    size_t size = td_dtype_size(dtype);
    const char *element = (const char *)array->data + (size_t)index * size;
    if (td_dtype_is_float(dtype)) {
        pack_float(packer, dtype, element);
    } else if (td_dtype_is_complex(dtype)) {
        td_pack_array(packer, 2);
        pack_float(packer, td_dtype_part(dtype), element);
        pack_float(packer, td_dtype_part(dtype), element + size / 2);
    } else if (dtype == TD_BOOL) {
        td_pack_bool(packer, *element != 0);
    } else {
        uint64_t bits = 0;
        memcpy(&bits, element, size);
        if (td_dtype_is_signed(dtype) && bits >> (8 * size - 1)) {
            td_pack_int(packer, (int64_t)(bits | UINT64_MAX << (8 * size - 1)));
        } else {
            td_pack_uint(packer, bits);
        }
    }
}

/* Packs one list of dimension `axis`. With `strides`, `place` is the index of its first element;
 * without, its index among that dimension's lists. */
static void pack_nested(td_packer *packer, const td_array *array, const int64_t *strides, int axis,
                        int64_t place)
{
    if (axis == array->rank) {
        pack_element(packer, array, place);
        return;
    }
    int64_t length = array->dims[axis], first = place, step = 1;
    if (strides) {
        step = strides[axis];
    } else if (axis > 0 && axis <= array->split_count) {
        td_splits splits = array->splits[axis - 1];
        length = td_splits_length(splits, place);
        first = splits.at[place] - splits.at[0];
    } else {
        first = place * length;
    }
    td_pack_array(packer, (size_t)length);
    for (int64_t i = 0; i < length && !td_packer_failed(packer); i++) {
        pack_nested(packer, array, strides, axis + 1, first + i * step);
    }
}

/* Every list and element takes a byte or more, even in a tensor that has no data. */
static size_t least_plain_size(const td_array *array)
{
    size_t size = 1, runs = 1;
    for (int i = 0; i < array->rank; i++) {
        bool split = i > 0 && i <= array->split_count;
        int64_t length = split ? td_splits_total(array->splits[i - 1]) : array->dims[i];
        if (__builtin_mul_overflow(split ? 1 : runs, length, &runs) ||
            __builtin_add_overflow(size, runs, &size)) {
            return SIZE_MAX;
        }
    }
    return size;
}

static void pack_plain(td_packer *packer, const td_array *array)
{
    int64_t strides[TD_RANK_CEILING];
    bool strided = array->layout && array->count > 0;
    if (strided) {
        td_layout_strides(array->layout, array->rank, array->dims, strides);
    }
    if (td_packer_reserve(packer, least_plain_size(array))) {
        pack_nested(packer, array, strided ? strides : NULL, 0, 0);
    }
}

static void pack_splits(td_packer *packer, td_splits splits)
{
    int64_t count = splits.count + 1;
    pack_description(packer, TD_INT64, &(td_shape){.rank = 1, .dims = &count}, NULL, 1);
    td_pack_str(packer, TD_STR("data"));
    td_pack_bin_head(packer, (size_t)count * sizeof(int64_t));
    td_packer_reserve(packer, (size_t)count * sizeof(int64_t));
    for (int64_t done = 0; done < count && !td_packer_failed(packer); done += BLOCK) {
        int64_t bounds[BLOCK], size = TD_MIN(count - done, BLOCK);
        for (int64_t i = 0; i < size; i++) {
            bounds[i] = splits.at[done + i] - splits.at[0];
        }
        td_pack_raw(packer, bounds, (size_t)size * sizeof *bounds);
    }
}

static void pack_data(td_packer *packer, const td_array *array)
{
    if (td_dtype_is_text(array->dtype)) {
        td_pack_array(packer, (size_t)array->count);
        for (int64_t i = 0; i < array->count && !td_packer_failed(packer); i++) {
            pack_element(packer, array, i);
        }
        return;
    }
    size_t size = td_array_data_size(array);
    if (!td_packer_failed(packer) &&
        !(packer->pack_data && packer->pack_data(packer, array->data, size))) {
        td_pack_bin(packer, array->data, size);
    }
}

static void pack_tensor(td_packer *packer, const td_array *array)
{
    const uint8_t *layout =
        td_layout_equal(array->layout, NULL, array->rank) ? NULL : array->layout;
    pack_description(packer, array->dtype, &(td_shape){.rank = array->rank, .dims = array->dims},
                     layout, array->split_count ? 2 : 1);
    td_pack_str(packer, TD_STR("data"));
    pack_data(packer, array);
    if (array->split_count) {
        td_pack_str(packer, TD_STR("splits"));
        td_pack_array(packer, (size_t)array->split_count);
        for (int k = 0; k < array->split_count; k++) {
            pack_splits(packer, array->splits[k]);
        }
    }
}

void td_pack_value(td_packer *packer, const td_value *value, bool plain)
{
    if (value->structure == TD_ARRAY) {
        (plain ? pack_plain : pack_tensor)(packer, &value->array);
        return;
    }
    start_members(packer, value->structure, value->count, plain);
    for (size_t i = 0; i < value->count; i++) {
        if (value->structure == TD_RECORD) {
            td_pack_str(packer, value->names[i]);
        }
        td_pack_value(packer, &value->members[i], plain);
    }
}
