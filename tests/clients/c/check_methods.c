/* Each public function for a method. */
#include "support.h"

static double number_at(const td_tensor *tensor, int64_t index)
{
    ck_assert_int_eq(td_tensor_dtype(tensor), TD_FLOAT64);
    ck_assert_int_lt(index, td_tensor_element_count(tensor));
    return ((const double *)td_tensor_data(tensor))[index];
}

START_TEST(buffers)
{
    td_row_spec *spec = NULL;
    td_reply *reply = NULL;
    td_tensor *rows = NULL;
    int64_t size = 0;
    assert_ok(td_row_spec_new(TD_INT64, DIMS(TD_RAGGED), (const char *[]){"T"}, NULL, &spec, &err));
    assert_ok(td_client_create(
        td, "b", spec, TD_ARGS(td_int("capacity", 3), td_bool("exist_ok", true)), &reply, &err));
    td_row_spec_release(spec);
    assert_ok(td_item_spec(td_item_get(td_reply_root(reply), "spec"), &spec, &err));
    ck_assert_str_eq(td_row_spec_dim_name(spec, 0), "T");
    td_row_spec_release(spec);
    ck_assert_int_eq(take_int(reply, "capacity"), 3);

    assert_ok(td_client_set_shape(td, "b", DIMS(2), NULL, NULL, &err));
    assert_ok(td_client_append(td, "b", VECTOR(0, 1), NULL, &size, &err));
    ck_assert_int_eq(size, 1);
    assert_ok(td_client_extend(td, "b", counting(2, 4, 2), NULL, &size, &err));
    ck_assert_int_eq(size, 5);
    assert_fails(td_client_append(td, "b", VECTOR(1), NULL, &size, &err), TD_ERR_SHAPE,
                 "inconsistent shape");
    assert_same(values_of("b", TD_ARGS(td_int("start", -2))), counting(6, 2, 2));
    ck_assert_str_eq(td_tensor_device(values_of("b", NULL)), td_client_address(td));
    assert_ok(td_client_shape(td, "b", NULL, &reply, &err));
    assert_ok(td_reply_tensor(reply, td_reply_root(reply), &rows, &err));
    td_reply_release(reply);
    assert_same(kept(rows), VECTOR(5, 2));
    assert_ok(td_client_drain(td, "b", TD_ARGS(td_int("limit", 2)), &rows, &err));
    assert_same(kept(rows), counting(0, 2, 2));

    assert_ok(td_client_list(td, TD_ARGS(td_text("pattern", "b")), &reply, &err));
    ck_assert_int_eq(td_item_int(td_item_get(td_item_at(td_reply_root(reply), 0), "size")), 3);
    td_reply_release(reply);
    bool existed = false;
    assert_ok(td_client_delete(td, "b", NULL, &existed, &err));
    ck_assert(existed);
    assert_fails(td_client_values(td, "b", NULL, &rows, &err), TD_ERR_NOT_FOUND, "b");
}
END_TEST

START_TEST(every_kind_of_argument_comes_back_as_an_item)
{
    td_reply *reply = NULL;
    const td_arg *attrs = TD_ARGS(
        td_bool("yes", true), td_int("low", INT64_MIN), td_uint("high", UINT64_MAX),
        td_float("lr", 0.25),
        td_map_of("nested",
                  TD_ARGS(td_list_of("list", TD_ARGS(td_text(NULL, "é"), td_binary(NULL, "\0\1", 2),
                                                     td_nil(NULL))))));
    assert_ok(td_client_create(td, "attrs", NULL, TD_ARGS(td_bool("exist_ok", true)), NULL, &err));
    assert_ok(td_client_set_attrs(td, "attrs", attrs, NULL, &reply, &err));
    const td_item *root = td_reply_root(reply),
                  *list = td_item_get(td_item_get(root, "nested"), "list");
    size_t size = 0;
    ck_assert(td_item_bool(td_item_get(root, "yes")));
    ck_assert_int_eq(td_item_int(td_item_get(root, "low")), INT64_MIN);
    ck_assert_int_eq(td_item_kind_of(td_item_get(root, "high")), TD_ITEM_UINT);
    ck_assert_uint_eq(td_item_uint(td_item_get(root, "high")), UINT64_MAX);
    ck_assert_double_eq(td_item_float(td_item_get(root, "lr")), 0.25);
    assert_bytes(td_item_text(td_item_key(td_item_get(root, "nested"), 0), &size), "list", 4);
    ck_assert_int_eq(td_item_kind_of(td_item_at(list, 0)), TD_ITEM_TEXT);
    assert_bytes(td_item_text(td_item_at(list, 1), &size), "\0\1", 2);
    ck_assert_uint_eq(size, 2);
    ck_assert_uint_eq(td_item_count(list), 3);
    ck_assert_ptr_null(td_item_get(td_item_at(list, 3), "anything"));
    td_reply_release(reply);
}
END_TEST

/* Names of each length put the columns at each offset in the reply. */
START_TEST(columns_arrive_aligned)
{
    const char *name = &"aligned-columns"[_i];
    td_tensor *text = NULL, *ragged = NULL, *tuple = NULL, *record = NULL;
    assert_ok(td_tensor_new_text(TD_BYTES, DIMS(2), (const char *[]){"a\0b", ""}, (size_t[]){3, 0},
                                 &text, &err));
    assert_ok(td_tensor_new_ragged(counting(0, 3, 0), (int64_t[]){0, 1, 3}, 2, &ragged, &err));
    assert_ok(
        td_tensor_new_tuple(2, (const td_tensor *[]){kept(text), kept(ragged)}, &tuple, &err));
    assert_ok(td_tensor_new_record(
        3, (const char *[]){name, "data", "t"},
        (const td_tensor *[]){counting(5, 2, 3), counting(0, 2, _i % 2 ? 9000 : 40), kept(tuple)},
        &record, &err));
    assert_ok(td_client_extend(td, name, kept(record), NULL, NULL, &err));
    assert_same(values_of(name, NULL), record);
}
END_TEST

START_TEST(queries)
{
    td_tensor *result = NULL;
    td_reply *reply = NULL, *later = NULL;
    assert_ok(td_client_extend(td, "q", counting(0, 4, 2), NULL, NULL, &err));
    assert_ok(td_client_gather(td, "q", (int64_t[]){-1, 0}, 2, NULL, &result, &err));
    assert_same(kept(result), ints(DIMS(2, 2), (int64_t[]){6, 7, 0, 1}));
    assert_ok(td_client_set_priorities(td, "q", (int64_t[]){0, 1, 2, 3}, (double[]){0, 0, 1, 0}, 4,
                                       NULL, &err));
    assert_ok(td_client_sample(td, "q", 2, TD_ARGS(td_bool("prioritized", true)), &result, &err));
    assert_same(td_tensor_field(kept(result), "positions"), VECTOR(2, 2));
    ck_assert_ptr_nonnull(td_tensor_field(result, "min_probability"));
    assert_ok(td_client_priorities(td, "q", (int64_t[]){2}, 1, NULL, &result, &err));
    ck_assert(*(const double *)td_tensor_data(kept(result)) == 1);
    int64_t removed = -1;
    assert_ok(td_client_set_max_rows(td, "q", 0, NULL, &removed, &err));
    ck_assert_int_eq(removed, 0);
    assert_ok(td_client_set_ttl(td, "q", 1e6, NULL, &err));
    assert_ok(td_client_set_ttl(td, "q", 0, NULL, &err));
    ck_assert_int_eq(td_client_set_ttl(td, "q", -1, NULL, &err), TD_ERR_INVALID);
    const td_arg *window = TD_ARGS(td_int(NULL, 0), td_int(NULL, 2));
    assert_ok(td_client_sample(td, "q", 1,
                               TD_ARGS(td_bool("prioritized", true), td_list_of("window", window)),
                               &result, &err));
    assert_same(td_tensor_field(kept(result), "rows"),
                ints(DIMS(1, 2, 2), (int64_t[]){4, 5, 6, 7}));
    assert_ok(td_client_reduce(td, "q", "sum", NULL, &result, &err));
    assert_same(kept(result), VECTOR(12, 16));
    assert_ok(td_client_histogram(td, "q", TD_ARGS(td_int("bins", 2)), &result, &err));
    assert_same(td_tensor_field(kept(result), "counts"), VECTOR(4, 4));
    assert_ok(td_client_tail(td, "q", -1, NULL, &reply, &err));
    ck_assert_int_eq(take_int(reply, "first"), 3);
    assert_fails(td_client_tail(td, "q", 4, TD_ARGS(td_float("timeout", 0.01)), &reply, &err),
                 TD_ERR_TIMEOUT, "");
    assert_ok(td_client_changes(td, NULL, NULL, &reply, &err));
    assert_ok(td_client_append(td, "q", VECTOR(8, 9), NULL, NULL, &err));
    assert_ok(
        td_client_changes(td, td_item_get(td_reply_root(reply), "cursor"), NULL, &later, &err));
    ck_assert_uint_eq(td_item_count(td_item_get(td_reply_root(later), "changed")), 1);
    td_reply_release(reply);
    td_reply_release(later);
}
END_TEST

START_TEST(accumulators)
{
    td_tensor *value = NULL;
    int64_t count = 0;
    assert_ok(td_client_accumulate_nowait(td, "a", VECTOR(1, 2), NULL, &err));
    assert_ok(td_client_accumulate(td, "a", VECTOR(10, 20), NULL, &count, &err));
    ck_assert_int_eq(count, 2);
    assert_ok(td_client_take(td, "a", NULL, &count, &value, &err));
    assert_same(kept(value), VECTOR(11, 22));
    /* Results must outlast the scratch memory that they came through, which grows too. */
    const td_tensor *given[] = {counting(0, 3, 0), counting(1, 10000, 0), counting(2, 10000, 0),
                                counting(3, 200000, 0)};
    td_tensor *results[TD_COUNT(given)];
    for (size_t i = 0; i < TD_COUNT(given); i++) {
        assert_ok(td_client_allreduce(td, "r", given[i], 1, NULL, &results[i], &err));
    }
    for (size_t i = 0; i < TD_COUNT(given); i++) {
        assert_same(kept(results[i]), given[i]);
    }
}
END_TEST

START_TEST(metrics)
{
    td_tensor *series = NULL;
    td_reply *reply = NULL;
    int64_t count = 0;
    assert_ok(td_client_log(td, "run", TD_ARGS(td_float("loss", 4)), NULL, &err));
    assert_ok(td_client_log_nowait(td, "run", TD_ARGS(td_float("loss", 2)),
                                   TD_ARGS(td_int("step", 7)), &err));
    assert_ok(
        td_client_log_rows(td, "run", "copy", values_of("run/loss", NULL), NULL, &count, &err));
    ck_assert_int_eq(count, 2);
    assert_ok(td_client_series(td, "run/copy", NULL, &series, &err));
    assert_same(td_tensor_field(kept(series), "x"), VECTOR(0, 7));
    ck_assert_double_eq(number_at(td_tensor_field(series, "mean"), 1), 2);
    assert_ok(td_client_set_run(td, "run", TD_ARGS(td_int("seed", 5)), NULL, &reply, &err));
    ck_assert_int_eq(take_int(reply, "seed"), 5);
    assert_ok(td_client_runs(td, TD_ARGS(td_text("where", "seed>5")), &reply, &err));
    ck_assert_uint_eq(td_item_count(td_reply_root(reply)), 0);
    td_reply_release(reply);
    assert_ok(td_client_runs(td, TD_ARGS(td_text("pattern", "run")), &reply, &err));
    ck_assert_uint_eq(td_item_count(td_item_get(td_item_at(td_reply_root(reply), 0), "metrics")),
                      2);
    td_reply_release(reply);
    assert_ok(td_client_rewind(td, "run", 5, NULL, &count, &err));
    ck_assert_int_eq(count, 2);
    assert_ok(td_client_set_run_ttl(td, "run", 1e6, NULL, &err));
    ck_assert_int_eq(td_client_set_run_ttl(td, "none", 0, NULL, &err), TD_ERR_NOT_FOUND);
    bool existed = false;
    assert_ok(td_client_delete_run(td, "run", NULL, &existed, &err));
    ck_assert(existed);
}
END_TEST

START_TEST(bad_calls_leave_the_client_usable)
{
    td_client *other = NULL;
    td_reply *reply = NULL;
    td_arg loop[2] = {td_end(), td_end()};
    loop[0] = td_list_of(NULL, loop);
    assert_fails(td_client_call(td, "nonsense", NULL, NULL, NULL, &err), TD_ERR_UNKNOWN_METHOD,
                 "nonsense");
    assert_fails(td_client_call(td, "append", loop, NULL, NULL, &err), TD_ERR_LIMIT, "nest");
    assert_fails(td_client_stats(td, TD_ARGS(td_int("colour", 1)), NULL, &err), TD_ERR_INVALID,
                 "colour");
    assert_fails(td_client_stats(td, TD_ARGS(td_int(NULL, 1)), NULL, &err), TD_ERR_INVALID, "key");
    assert_fails(td_client_stats(NULL, NULL, NULL, &err), TD_ERR_INVALID, "client is NULL");
    assert_fails(td_client_append(td, NULL, SCALAR(1), NULL, NULL, &err), TD_ERR_INVALID, "nil");
    assert_fails(td_client_gather(td, "x", NULL, 2, NULL, NULL, &err), TD_ERR_INVALID, "NULL");
    assert_fails(td_client_connect(NULL, TD_ARGS(td_int("retries", 1)), &other, &err),
                 TD_ERR_INVALID, "retries");
    assert_fails(td_client_connect(NULL, TD_ARGS(td_int("retry", -1)), &other, &err),
                 TD_ERR_INVALID, "retry");
    assert_ok(td_client_hello(td, NULL, &reply, &err));
    ck_assert_int_eq(take_int(reply, "protocol"), 1);
    assert_ok(td_client_close(td, &err));
    assert_ok(td_client_close(td, &err));
    assert_fails(td_client_stats(td, NULL, NULL, &err), TD_ERR_CONNECTION, "closed");
    assert_fails(td_client_append_nowait(td, "x", SCALAR(1), NULL, &err), TD_ERR_CONNECTION,
                 "closed");
}
END_TEST

void add_tests(TCase *tc)
{
    add_client_fixture(tc);
    tcase_add_test(tc, buffers);
    tcase_add_test(tc, every_kind_of_argument_comes_back_as_an_item);
    tcase_add_loop_test(tc, columns_arrive_aligned, 0, 8);
    tcase_add_test(tc, queries);
    tcase_add_test(tc, accumulators);
    tcase_add_test(tc, metrics);
    tcase_add_test(tc, bad_calls_leave_the_client_usable);
}
