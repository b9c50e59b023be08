/* Values: arrays, and tuples and records of them. These are views; who owns the memory is for
 * each function to say. */
#ifndef TD_TENSOR_VALUE_H
#define TD_TENSOR_VALUE_H

#include "tensor/spec.h"

/* The bounds of `count` consecutive runs, as count + 1 numbers that never decrease. They need not
 * start at 0: run i covers at[i] - at[0] up to at[i + 1] - at[0], so a slice copies nothing. */
typedef struct td_splits {
    const int64_t *at;
    int64_t count;
} td_splits;

typedef struct td_array {
    td_dtype dtype;
    bool bare; /* came as bare MessagePack, so `dtype` is only a guess */
    int rank;
    const int64_t *dims;     /* TD_RAGGED where lengths may differ, which the first never does */
    const uint8_t *layout;   /* minor to major, over all dimensions; NULL if row-major */
    int split_count;         /* the index of the last ragged dimension; 0 if dense */
    const td_splits *splits; /* splits[k] divides dimension k + 1 */
    int64_t count;           /* elements in all */
    const void *data;        /* little-endian, and maybe unaligned */
    const int64_t *offsets;  /* of text in `data`: count + 1, measured from offsets[0] as splits */

    /* What reading a request leaves for td_conform. A refused array has no dtype, and no rank
     * either (TD_UNKNOWN_RANK) if what came was nil or the like. */
    bool open_rank;          /* only empty bare arrays came, so more dimensions may follow */
    const td_error *refusal; /* why there are no elements, to report if every shape fits */
} td_array;

typedef struct td_value {
    td_structure structure;
    td_array array;
    size_t count;
    const struct td_value *members;
    const td_str *names; /* of a record's members */
} td_value;

static inline size_t td_array_data_size(const td_array *array)
{
    return td_dtype_is_text(array->dtype)
               ? (size_t)(array->offsets[array->count] - array->offsets[0])
               : (size_t)array->count * td_dtype_size(array->dtype);
}

static inline td_str td_array_text(const td_array *array, int64_t index)
{
    const int64_t *at = array->offsets + index;
    return (td_str){(const char *)array->data + (at[0] - array->offsets[0]),
                    (size_t)(at[1] - at[0])};
}

/* A dense, row-major, numeric array over borrowed dims and data. */
td_value td_value_dense(td_dtype dtype, int rank, const int64_t *dims, const void *data);

/* A dense, row-major, numeric array in the arena. Returns its data to fill, or NULL. */
void *td_value_alloc(td_value *value, td_dtype dtype, int rank, const int64_t *dims,
                     td_arena *arena);

/* One array in the arena from `count` dense numeric ones like `first`, whose data begin `stride`
 * bytes apart. False if memory has run out. */
bool td_value_stack(td_value *rows, const td_array *first, size_t stride, int64_t count,
                    td_arena *arena);

/* Checks that dims, layout, splits, count and offsets agree. A malformed array is `invalid`. */
td_code td_array_check(const td_array *array, td_error *err);

/* The first `refusal` in a value, for a caller that will not pass it to td_conform. */
td_code td_value_refusal(const td_value *value, td_error *err);

/* The bytes of all data, splits and offsets. */
size_t td_value_size(const td_value *value);

/* The length of the first dimension of the first array. */
int64_t td_value_row_count(const td_value *rows);

/* A deep copy, with aligned data, and splits and offsets that start at 0. */
td_code td_value_copy(const td_value *value, td_arena *arena, td_value *copy, td_error *err);

/* The same, but it borrows the data of each array that passes the test. */
typedef bool td_array_test(void *context, const td_array *array);
td_code td_value_copy_except(const td_value *value, td_array_test *leaves_data, void *context,
                             td_arena *arena, td_value *copy, td_error *err);

/* Rows `start` up to `stop` of a value whose first dimension is the most major. It borrows the
 * data and splits, and takes the same time whatever their size. */
td_code td_value_slice(const td_value *rows, int64_t start, int64_t stop, td_arena *arena,
                       td_value *slice, td_error *err);

/* It borrows, and fails with `invalid`. An absent path gives the value itself. */
td_code td_value_find_field(const td_value *value, td_member_keys path, const td_value **found,
                            td_error *err);

#endif
