/* Tensors, specs and DLPack, with no daemon. */
#include <dlpack/dlpack.h>

#include "support.h"

static int releases;

static void count_release(void *context)
{
    releases += context == &releases;
}

START_TEST(wrapped_data_lives_until_its_last_user_goes)
{
    static const int64_t data[] = {1, 4, 2, 5, 3, 6};
    td_tensor *wrapped = NULL, *record = NULL;
    assert_ok(td_tensor_wrap(TD_INT64, DIMS(2, 3), (uint8_t[]){0, 1}, data, count_release,
                             &releases, &wrapped, &err));
    ck_assert_ptr_eq(td_tensor_data(wrapped), data);
    assert_same(wrapped, counting(1, 2, 3));
    assert_ok(td_tensor_new_record(2, (const char *[]){"a", "b"},
                                   (const td_tensor *[]){SCALAR(7), wrapped}, &record, &err));
    td_tensor *member = td_tensor_retain(td_tensor_field(record, "b"));
    ck_assert_ptr_null(td_tensor_field(record, "c"));
    ck_assert_int_eq(td_tensor_rank(record), TD_UNKNOWN_RANK);
    td_tensor_release(wrapped);
    td_tensor_release(record);
    ck_assert_int_eq(releases, 0);
    ck_assert_ptr_eq(td_tensor_data(member), data);
    ck_assert_str_eq(td_tensor_device(member), "local");
    td_tensor_release(member);
    ck_assert_int_eq(releases, 1);
}
END_TEST

START_TEST(ragged_rows_nest)
{
    td_tensor *words = NULL, *lines = NULL, *pages = NULL;
    assert_ok(td_tensor_new_text(TD_STRING, DIMS(3), (const char *[]){"a", "", "損失"}, NULL,
                                 &words, &err));
    assert_ok(td_tensor_new_ragged(kept(words), (int64_t[]){0, 2, 2, 3}, 3, &lines, &err));
    assert_ok(td_tensor_new_ragged(kept(lines), (int64_t[]){0, 1, 3}, 2, &pages, &err));
    kept(pages);
    int64_t rows = 0;
    size_t size = 0;
    assert_bytes(td_tensor_dims(pages), ((int64_t[]){2, TD_RAGGED, TD_RAGGED}), 24);
    assert_bytes(td_tensor_splits(pages, 2, &rows), ((int64_t[]){0, 2, 2, 3}), 32);
    ck_assert_int_eq(rows, 3);
    ck_assert_ptr_null(td_tensor_splits(pages, 3, NULL));
    assert_bytes(td_tensor_text(pages, 2, &size), "損失", 6);
    ck_assert_uint_eq(size, 6);
    ck_assert_ptr_null(td_tensor_text(pages, 3, &size));
}
END_TEST

START_TEST(bad_tensors_are_refused)
{
    td_tensor *t = NULL;
    const td_tensor *two[] = {SCALAR(1), SCALAR(2)};
    float data[4] = {0};
    assert_fails(td_tensor_new(TD_FLOAT32, DIMS(2, -1), data, &t, &err), TD_ERR_INVALID,
                 "dimension 1");
    assert_fails(td_tensor_new(TD_FLOAT32, DIMS(INT64_MAX, 4), data, &t, &err), TD_ERR_INVALID,
                 "overflows");
    assert_fails(td_tensor_new(TD_FLOAT32, 65, NULL, data, &t, &err), TD_ERR_INVALID, "rank");
    assert_fails(td_tensor_new((td_dtype)99, DIMS(1), data, &t, &err), TD_ERR_INVALID, "99");
    assert_fails(td_tensor_new(TD_FLOAT32, DIMS(1), NULL, &t, &err), TD_ERR_INVALID,
                 "data is NULL");
    assert_fails(td_tensor_new(TD_FLOAT32, DIMS(1), data, NULL, &err), TD_ERR_INVALID, "NULL");
    assert_fails(td_tensor_new(TD_STRING, DIMS(1), data, &t, &err), TD_ERR_DTYPE, "numeric");
    assert_fails(
        td_tensor_wrap(TD_FLOAT32, DIMS(2, 2), (uint8_t[]){1, 1}, data, NULL, NULL, &t, &err),
        TD_ERR_INVALID, "layout");
    assert_fails(td_tensor_new_text(TD_STRING, DIMS(1), (const char *[]){"\xff"}, NULL, &t, &err),
                 TD_ERR_DTYPE, "UTF-8");
    assert_fails(td_tensor_new_ragged(VECTOR(1, 2), (int64_t[]){0, 3}, 1, &t, &err), TD_ERR_INVALID,
                 "end at 2, got 3");
    assert_fails(td_tensor_new_ragged(two[0], (int64_t[]){0}, 0, &t, &err), TD_ERR_INVALID,
                 "rank 1");
    assert_fails(td_tensor_new_tuple(0, two, &t, &err), TD_ERR_INVALID, "at least one");
    assert_fails(td_tensor_new_record(2, (const char *[]){"x", "x"}, two, &t, &err), TD_ERR_INVALID,
                 "x");
    assert_fails(td_tensor_read(two[0], TD_FLOAT32, data, 1, &err), TD_ERR_DTYPE,
                 "asked for float32, but the tensor is int64");
    assert_fails(td_tensor_read(two[0], TD_INT64, data, 2, &err), TD_ERR_SHAPE, "has 1");
    ck_assert_ptr_null(t);
}
END_TEST

START_TEST(specs_nest_and_are_checked)
{
    td_row_spec *tokens = NULL, *open = NULL, *record = NULL, *bad = NULL;
    assert_ok(td_row_spec_new(TD_INT32, DIMS(TD_RAGGED, 8), (const char *[]){"T", NULL}, NULL,
                              &tokens, &err));
    assert_ok(td_row_spec_new(TD_FLOAT32, TD_UNKNOWN_RANK, NULL, NULL, NULL, &open, &err));
    assert_ok(td_row_spec_new_record(2, (const char *[]){"tokens", "x"},
                                     (const td_row_spec *[]){tokens, open}, &record, &err));
    td_row_spec_release(tokens);
    td_row_spec_release(open);
    ck_assert_str_eq(td_row_spec_member_name(record, 1), "x");
    ck_assert_int_eq(td_row_spec_rank(td_row_spec_member(record, 1)), TD_UNKNOWN_RANK);
    tokens = td_row_spec_retain(td_row_spec_member(record, 0));
    td_row_spec_release(record);
    ck_assert_str_eq(td_row_spec_dim_name(tokens, 0), "T");
    ck_assert_ptr_null(td_row_spec_dim_name(tokens, 1));
    ck_assert_int_eq(td_row_spec_dims(tokens)[1], 8);
    td_row_spec_release(tokens);
    assert_fails(td_row_spec_new(TD_INT32, DIMS(3), (const char *[]){"T"}, NULL, &bad, &err),
                 TD_ERR_INVALID, "not ragged");
    assert_fails(td_row_spec_new(TD_INT32, DIMS(-2), NULL, NULL, &bad, &err), TD_ERR_INVALID, "-2");
    ck_assert_int_eq(td_row_spec_new_tuple(0, NULL, &bad, &err), TD_ERR_INVALID);
}
END_TEST

START_TEST(every_numeric_dtype_crosses_dlpack_and_back)
{
    static const char data[6 * 16];
    static const uint8_t codes[] = {0, 6, 0, 0, 0, 0, 1, 1, 1, 1, 2, 4, 2, 2, 5, 5};
    td_tensor *first = NULL, *second = NULL;
    DLManagedTensor *managed = NULL;
    assert_ok(td_tensor_wrap((td_dtype)_i, DIMS(2, 3), (uint8_t[]){0, 1}, data, count_release,
                             &releases, &first, &err));
    assert_ok(td_tensor_to_dlpack(first, &managed, &err));
    td_tensor_release(first);
    ck_assert_int_eq(managed->dl_tensor.dtype.code, codes[_i]);
    assert_bytes(managed->dl_tensor.strides, ((int64_t[]){1, 2}), 16);
    assert_ok(td_tensor_from_dlpack(managed, &second, &err));
    ck_assert_int_eq(td_tensor_dtype(second), _i);
    ck_assert_ptr_eq(td_tensor_data(second), data);
    assert_bytes(td_tensor_layout(second), ((uint8_t[]){0, 1}), 2);
    ck_assert_int_eq(releases, 0);
    td_tensor_release(second);
    ck_assert_int_eq(releases, 1);
}
END_TEST

/* DLPack 1's layout, which the system's header may lack. */
typedef struct versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    DLTensor tensor;
} versioned;

START_TEST(versioned_dlpack_is_read_only_and_crosses_back)
{
    static const int64_t data[6];
    td_tensor *first = NULL, *second = NULL;
    struct DLManagedTensorVersioned *managed = NULL;
    releases = 0;
    assert_ok(
        td_tensor_wrap(TD_INT64, DIMS(2, 3), NULL, data, count_release, &releases, &first, &err));
    assert_ok(td_tensor_to_dlpack_versioned(first, &managed, &err));
    td_tensor_release(first);
    versioned *seen = (versioned *)managed;
    ck_assert(seen->major == 1 && seen->flags == 1 && seen->tensor.data == data);
    seen->major = 2;
    assert_fails(td_tensor_from_dlpack_versioned(managed, &second, &err), TD_ERR_INVALID, "got 2");
    seen->major = 1;
    seen->minor = 99;
    assert_ok(td_tensor_from_dlpack_versioned(managed, &second, &err));
    ck_assert_ptr_eq(td_tensor_data(second), data);
    ck_assert_int_eq(releases, 0);
    td_tensor_release(second);
    ck_assert_int_eq(releases, 1);
    releases = 0;
    assert_fails(td_tensor_from_dlpack_versioned(NULL, &second, &err), TD_ERR_INVALID, "NULL");
}
END_TEST

static struct {
    int64_t shape[3], strides[3];
    td_code code;
    int64_t elements[6];
} stride_cases[] = {
    {{1, 2, 3}, {99, 3, 1}, TD_OK, {1, 2, 3, 4, 5, 6}},
    {{3, 1, 2}, {1, 0, 3}, TD_OK, {1, 4, 2, 5, 3, 6}},
    {{1, 2, 3}, {6, 4, 1}, TD_ERR_INVALID, {0}},
    {{1, 2, 3}, {6, 0, 1}, TD_ERR_INVALID, {0}},
    {{1, 2, 3}, {6, 3, -1}, TD_ERR_INVALID, {0}},
};

START_TEST(dlpack_strides_must_be_a_layout)
{
    static int64_t data[] = {0, 1, 2, 3, 4, 5, 6};
    static DLManagedTensor managed;
    managed.dl_tensor = (DLTensor){data,
                                   {kDLCPU, 0},
                                   3,
                                   {kDLInt, 64, 1},
                                   stride_cases[_i].shape,
                                   stride_cases[_i].strides,
                                   sizeof *data};
    td_tensor *tensor = NULL;
    ck_assert_int_eq(td_tensor_from_dlpack(&managed, &tensor, &err), stride_cases[_i].code);
    if (tensor) {
        assert_same(kept(tensor), ints(3, stride_cases[_i].shape, stride_cases[_i].elements));
    }
}
END_TEST

START_TEST(dlpack_refuses_what_it_cannot_hold)
{
    DLManagedTensor managed = {.dl_tensor = {.device = {kDLCUDA, 0}}}, *made = NULL;
    td_tensor *tensor = NULL;
    assert_fails(td_tensor_from_dlpack(&managed, &tensor, &err), TD_ERR_INVALID, "host memory");
    managed.dl_tensor = (DLTensor){.device = {kDLCPU, 0}, .dtype = {kDLFloat, 32, 4}};
    assert_fails(td_tensor_from_dlpack(&managed, &tensor, &err), TD_ERR_DTYPE, "4 lanes");
    assert_ok(td_tensor_new_ragged(VECTOR(1), (int64_t[]){0, 1}, 1, &tensor, &err));
    assert_fails(td_tensor_to_dlpack(kept(tensor), &made, &err), TD_ERR_INVALID, "dense");
}
END_TEST

void add_tests(TCase *tc)
{
    add_client_fixture(tc);
    tcase_add_test(tc, wrapped_data_lives_until_its_last_user_goes);
    tcase_add_test(tc, ragged_rows_nest);
    tcase_add_test(tc, bad_tensors_are_refused);
    tcase_add_test(tc, specs_nest_and_are_checked);
    tcase_add_loop_test(tc, every_numeric_dtype_crosses_dlpack_and_back, TD_BOOL, TD_STRING);
    tcase_add_test(tc, versioned_dlpack_is_read_only_and_crosses_back);
    tcase_add_loop_test(tc, dlpack_strides_must_be_a_layout, 0, TD_COUNT(stride_cases));
    tcase_add_test(tc, dlpack_refuses_what_it_cannot_hold);
}
