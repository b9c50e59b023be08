/* Dtypes, partial shapes, layouts and splits. */
#include "base/random.h"
#include "support/suite.h"
#include "tensor/convert.h"
#include "tensor/layout.h"
#include "tensor/ragged.h"

#define INTS(...) ((const int64_t[]){__VA_ARGS__})
#define SHAPE(...) (&(td_shape){.rank = TD_COUNT(INTS(__VA_ARGS__)), .dims = INTS(__VA_ARGS__)})
#define SPLITS(...) ((td_splits){INTS(__VA_ARGS__), TD_COUNT(INTS(__VA_ARGS__)) - 1})
#define assert_shape(shape, want)                                                                  \
    do {                                                                                           \
        td_shape_text got = td_shape_format(shape);                                                \
        ck_assert_str_eq(got.text, want);                                                          \
    } while (0)

static td_arena arena;

static void free_arena(void)
{
    td_arena_free(&arena);
}

START_TEST(dtypes_have_names_and_promote_as_numpy_does)
{
    static const td_dtype mixes[][3] = {
        {TD_BOOL, TD_UINT8, TD_UINT8},          {TD_INT8, TD_UINT8, TD_INT16},
        {TD_INT64, TD_UINT8, TD_INT64},         {TD_INT8, TD_UINT64, TD_FLOAT64},
        {TD_INT8, TD_FLOAT16, TD_FLOAT16},      {TD_INT16, TD_FLOAT16, TD_FLOAT32},
        {TD_INT32, TD_FLOAT32, TD_FLOAT64},     {TD_FLOAT16, TD_BFLOAT16, TD_FLOAT32},
        {TD_INT16, TD_COMPLEX64, TD_COMPLEX64}, {TD_FLOAT64, TD_COMPLEX64, TD_COMPLEX128},
        {TD_STRING, TD_BYTES, TD_BYTES},        {TD_STRING, TD_BOOL, TD_DTYPE_UNKNOWN},
    };
    for (size_t i = 0; i < TD_COUNT(mixes); i++) {
        ck_assert_int_eq(td_dtype_promote(mixes[i][0], mixes[i][1]), mixes[i][2]);
        ck_assert_int_eq(td_dtype_promote(mixes[i][1], mixes[i][0]), mixes[i][2]);
    }
    for (td_dtype dtype = TD_DTYPE_UNKNOWN; dtype <= TD_BYTES; dtype++) {
        ck_assert_int_eq(td_dtype_from_name(td_str_from(td_dtype_name(dtype))), dtype);
    }
    ck_assert_str_eq(td_dtype_name((td_dtype)99), "unknown");
}
END_TEST

START_TEST(shapes_merge_and_join)
{
    td_error err = {0};
    td_shape unknown = {.rank = TD_UNKNOWN_RANK}, result;
    td_shape named = {3, INTS(-1, -1, -1), (td_str[]){TD_STR("T"), TD_STR("U"), {0}}};
    assert_ok(td_shape_merge(SHAPE(-1, 0, -1), &named, &arena, &result, &err));
    assert_shape(&result, "[T, 0, ?]");
    assert_ok(td_shape_merge(&unknown, SHAPE(2), &arena, &result, &err));
    assert_shape(&result, "[2]");
    assert_fails(td_shape_merge(SHAPE(2), SHAPE(3), &arena, &result, &err), TD_ERR_SHAPE, "[2]");
    ck_assert(!td_shape_compatible(SHAPE(-1), SHAPE(-1, -1)));
    assert_ok(td_shape_concatenate(SHAPE(5), &named, &arena, &result, &err));
    assert_shape(&result, "[5, T, U, ?]");
    assert_ok(td_shape_concatenate(SHAPE(5), &unknown, &arena, &result, &err));
    ck_assert_int_eq(result.rank, TD_UNKNOWN_RANK);
}
END_TEST

START_TEST(sizes_and_axes_stay_in_bounds)
{
    td_error err = {0};
    int axis = 0;
    ck_assert_int_eq(td_shape_element_count(SHAPE(2, 3)), 6);
    ck_assert_int_eq(td_shape_element_count(SHAPE(0, -1)), -1);
    ck_assert_int_eq(td_shape_element_count(SHAPE(INT64_MAX, 2)), -1);
    ck_assert_int_eq(td_shape_element_count(SHAPE(INT64_MAX, 2, 0)), 0);
    assert_ok(td_axis_resolve(-2, 2, &axis, &err));
    ck_assert_int_eq(axis, 0);
    assert_fails(td_axis_resolve(2, 2, &axis, &err), TD_ERR_RANGE, "axis 2");

    int64_t dims[TD_RANK_CEILING];
    memset(dims, 0x7f, sizeof dims);
    td_shape_text cut = td_shape_format(&(td_shape){.rank = TD_RANK_CEILING, .dims = dims});
    ck_assert_ptr_nonnull(strstr(cut.text, ", ...]"));
}
END_TEST

static void shuffle(uint8_t *layout, int rank, td_random *dice)
{
    for (int i = 0; i < rank; i++) {
        uint64_t other = td_random_below(dice, (uint64_t)i + 1);
        layout[i] = layout[other];
        layout[other] = (uint8_t)i;
    }
}

/* Where the element that is `index` in row-major order lies. */
static const char *element_at(const td_array *array, int64_t index)
{
    int64_t position[4], offset = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        position[axis] = index % array->dims[axis];
        index /= array->dims[axis];
    }
    for (int place = array->rank - 1; place >= 0; place--) {
        int axis = td_layout_axis(array->layout, array->rank, place);
        offset = offset * array->dims[axis] + position[axis];
    }
    return (const char *)array->data + (size_t)offset * td_dtype_size(array->dtype);
}

START_TEST(relayout_keeps_every_element)
{
    td_random dice = {3};
    td_error err = {0};
    for (int round = 0; round < 300; round++, td_arena_reset(&arena)) {
        int rank = round % 5;
        int64_t dims[4];
        uint8_t from[4] = {0}, to[4] = {0};
        for (int i = 0; i < rank; i++) {
            dims[i] = 1 + (int64_t)td_random_below(&dice, rank == 2 ? 70 : 4);
        }
        shuffle(from, rank, &dice);
        shuffle(to, rank, &dice);
        td_value value;
        td_dtype dtype = (td_dtype)(TD_INT8 + td_random_below(&dice, TD_COMPLEX128 - 1));
        char *data = td_value_alloc(&value, dtype, rank, dims, &arena);
        for (size_t i = 0; i < td_value_size(&value); i++) {
            data[i] = (char)td_random_next(&dice);
        }
        value.array.layout = from;
        td_array moved;
        assert_ok(td_array_relayout(&value.array, to, &arena, &moved, &err));
        bool ok = td_layout_equal(moved.layout, to, rank);
        for (int64_t i = 0; i < moved.count; i++) {
            ok &= !memcmp(element_at(&moved, i), element_at(&value.array, i), td_dtype_size(dtype));
        }
        ck_assert_msg(ok, "round %d", round);
    }
}
END_TEST

START_TEST(splits_are_made_and_compared)
{
    td_error err = {0};
    td_splits splits;
    assert_ok(td_splits_from_lengths(INTS(2, 0, 1), 3, &arena, &splits, &err));
    ck_assert(memcmp(splits.at, INTS(0, 2, 2, 3), 4 * sizeof(int64_t)) == 0);
    ck_assert(td_splits_match(&splits, &SPLITS(5, 7, 7, 8), 1));
    ck_assert(!td_splits_match(&splits, &SPLITS(0, 2, 3, 3), 1));
    ck_assert(!td_splits_match(&splits, &SPLITS(0, 2, 2), 1));
    assert_fails(td_splits_from_lengths(INTS(-1), 1, &arena, &splits, &err), TD_ERR_INVALID, "-1");
    assert_fails(td_splits_from_lengths(INTS(INT64_MAX, 1), 2, &arena, &splits, &err), TD_ERR_RANGE,
                 "overflows");
}
END_TEST

START_TEST(ranges_repeat_in_place)
{
    td_error err = {0};
    td_splits runs = SPLITS(0, 2, 2, 3);
    int64_t *indices = NULL;
    size_t count = 0;
    assert_ok(
        td_splits_repeat_ranges(runs, INTS(2, INT64_MAX, 1), 3, &arena, &indices, &count, &err));
    ck_assert_uint_eq(count, 5);
    ck_assert(memcmp(indices, INTS(0, 1, 0, 1, 2), 5 * sizeof *indices) == 0);
    assert_ok(td_splits_repeat_ranges(runs, INTS(2), 1, &arena, &indices, &count, &err));
    ck_assert_uint_eq(count, 6);
    ck_assert(memcmp(indices, INTS(0, 1, 0, 1, 2, 2), 6 * sizeof *indices) == 0);
    assert_fails(td_splits_repeat_ranges(runs, INTS(1, 1), 2, &arena, &indices, &count, &err),
                 TD_ERR_SHAPE, "1 or 3 repeats");
    assert_fails(td_splits_repeat_ranges(runs, INTS(-1), 1, &arena, &indices, &count, &err),
                 TD_ERR_INVALID, "-1");
    assert_fails(td_splits_repeat_ranges(runs, INTS(INT64_MAX), 1, &arena, &indices, &count, &err),
                 TD_ERR_LIMIT, "memory");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, NULL, free_arena);
    tcase_add_test(tc, dtypes_have_names_and_promote_as_numpy_does);
    tcase_add_test(tc, shapes_merge_and_join);
    tcase_add_test(tc, sizes_and_axes_stay_in_bounds);
    tcase_add_test(tc, relayout_keeps_every_element);
    tcase_add_test(tc, splits_are_made_and_compared);
    tcase_add_test(tc, ranges_repeat_in_place);
}
