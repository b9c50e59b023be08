/* No-wait writes, threads and fork. */
#include "base/clock.h"
#include "support.h"

#define WIDE 500 /* so that a few hundred rows go round the ring */

START_TEST(writes_of_every_size_keep_their_order)
{
    td_appender *appender = appender_of("order", WIDE);
    for (int64_t row[WIDE] = {0}; row[1] < 900;) {
        if (row[1] % 100 == 50) { /* too large for a record */
            int64_t(*rows)[WIDE] = calloc(20, sizeof *rows);
            for (int i = 0; i < 20; i++) {
                rows[i][1] = row[1]++;
            }
            must(td_client_extend_nowait(td, "order", ints(DIMS(20, WIDE), *rows), NULL, &err));
            free(rows);
        }
        must(row[1] == 777 ? td_appender_append(appender, row, NULL, &err)
             : row[1] % 10 == 1
                 ? td_client_append_nowait(td, "order", ints(DIMS(WIDE), row), NULL, &err)
             : row[1] % 10 == 2 ? td_client_append_nowait(td, "order", ints(DIMS(WIDE), row),
                                                          TD_ARGS(td_bool("create", false)), &err)
                                : td_appender_append_nowait(appender, row, &err));
        row[1]++;
    }
    td_appender_release(appender);
    assert_each_in_order("order", 1, 900);
}
END_TEST

START_TEST(rows_near_the_size_of_a_record_arrive)
{
    static const int64_t widths[] = {0, 2100, 8180, 8190, 20000};
    char name[] = {'w', (char)('0' + _i), '\0'};
    const td_tensor *row = counting(1, widths[_i], 0);
    assert_ok(td_client_append_nowait(td, name, row, NULL, &err));
    assert_ok(td_client_append_nowait(td, name, row, TD_ARGS(td_bool("create", false)), &err));
    assert_ok(td_client_flush(td, NULL, &err));
    const td_tensor *last = values_of(name, TD_ARGS(td_int("start", 1)));
    assert_same(last, ints(DIMS(1, widths[_i]), td_tensor_data(row)));
}
END_TEST

START_TEST(a_logger_gives_steps_times_and_workers)
{
    td_logger *logger = NULL;
    double before = td_unix_time();
    assert_ok(td_logger_new(td, "job", (const char *[]){"loss", "eval/acc"}, 2,
                            TD_ARGS(td_int("worker", 3)), &logger, &err));
    assert_ok(td_logger_log_nowait(logger, 10, (double[]){1, 2}, &err));
    assert_ok(td_logger_log_nowait(logger, TD_NEXT_STEP, (double[]){3, 4}, &err));
    td_logger_release(logger);
    const td_tensor *rows = values_of("job/eval/acc", NULL);
    assert_same(td_tensor_field(rows, "step"), VECTOR(10, 11));
    const double *values = td_tensor_data(td_tensor_field(rows, "value"));
    ck_assert(values[0] == 2 && values[1] == 4);
    assert_bytes(td_tensor_data(td_tensor_field(rows, "worker")), ((int32_t[]){3, 3}), 8);
    ck_assert_double_ge(*(const double *)td_tensor_data(td_tensor_field(rows, "time")), before);
    assert_fails(td_logger_new(td, "job", (const char *[]){"a"}, 1, TD_ARGS(td_int("step", 1)),
                               &logger, &err),
                 TD_ERR_INVALID, "step");
}
END_TEST

/* By flush, by close, and by a later write, for a record and for a write too large for one. */
START_TEST(a_refusal_is_reported_once)
{
    char name[] = {'r', (char)('0' + _i), '\0'};
    int64_t written = 1;
    assert_ok(td_client_append(td, name, SCALAR(0), NULL, NULL, &err));
    assert_ok(td_client_append_nowait(td, name, counting(0, _i % 2 ? 9000 : 2, 0), NULL, &err));
    ck_assert_int_eq(size_of(name), 1);
    td_code code = TD_OK;
    if (_i / 2 == 0) {
        code = td_client_flush(td, NULL, &err);
    } else if (_i / 2 == 1) {
        code = td_client_append_nowait(td, name, SCALAR(written++), NULL, &err);
    } else {
        code = td_client_close(td, &err);
    }
    assert_fails(code, TD_ERR_SHAPE, "a no-wait write was refused: ");
    ck_assert_ptr_nonnull(strstr(err.message, "inconsistent shape"));
    if (_i / 2 < 2) {
        assert_ok(td_client_flush(td, TD_ARGS(td_bool("sync", true)), &err));
        ck_assert_int_eq(size_of(name), written);
    }
}
END_TEST

START_TEST(what_cannot_be_a_no_wait_write_fails_at_once)
{
    td_arg deep[32][2];
    for (int i = 0; i < 32; i++) {
        deep[i][0] = i < 31 ? td_list_of(NULL, deep[i + 1]) : td_int(NULL, 1);
        deep[i][1] = td_end();
    }
    assert_fails(td_client_call_nowait(td, "append", deep[0], NULL, &err), TD_ERR_LIMIT, "nest");
    assert_fails(td_client_call_nowait(td, "drain", TD_ARGS(td_text(NULL, "x")), NULL, &err),
                 TD_ERR_INVALID, "drain");
    assert_ok(td_client_flush(td, NULL, &err));
}
END_TEST

#define WRITERS 4
#define ROWS 300

static td_appender *shared_appender;

static void *write_rows(void *writer)
{
    for (int64_t row[WIDE] = {(intptr_t)writer}; row[1] < ROWS; row[1]++) {
        must(row[1] % 50 == 7 ? td_appender_append(shared_appender, row, NULL, &err)
                              : td_appender_append_nowait(shared_appender, row, &err));
    }
    return NULL;
}

static void *await_signal_row(void *unused)
{
    td_reply *reply = NULL;
    assert_ok(td_client_tail(td, "go", 0, NULL, &reply, &err));
    td_reply_release(reply);
    return unused;
}

START_TEST(threads_write_while_one_waits)
{
    pthread_t waiter, writers[WRITERS];
    shared_appender = appender_of("threads", WIDE);
    pthread_create(&waiter, NULL, await_signal_row, NULL);
    for (intptr_t i = 0; i < WRITERS; i++) {
        pthread_create(&writers[i], NULL, write_rows, (void *)i);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(writers[i], NULL);
    }
    td_appender_release(shared_appender);
    assert_each_in_order("threads", WRITERS, ROWS);
    assert_ok(td_client_append_nowait(td, "go", SCALAR(1), NULL, &err));
    assert_ok(td_client_flush(td, NULL, &err));
    pthread_join(waiter, NULL);
}
END_TEST

START_TEST(forked_children_are_new_writers)
{
    pid_t children[WRITERS];
    shared_appender = appender_of("forks", WIDE);
    write_rows(NULL);
    for (intptr_t i = 1; i < WRITERS; i++) {
        children[i] = fork();
        if (children[i] == 0) {
            write_rows((void *)i);
            _exit(td_client_close(td, &err));
        }
    }
    write_rows((void *)WRITERS);
    for (int i = 1; i < WRITERS; i++) {
        await_exit(children[i], 0);
    }
    td_appender_release(shared_appender);
    assert_each_in_order("forks", WRITERS + 1, ROWS);
}
END_TEST

/* Through a tensor, and through an appender. */
START_TEST(a_row_of_the_highest_rank_is_refused_alone)
{
    int64_t dims[TD_RANK_CEILING], element = 7;
    for (int i = 0; i < TD_RANK_CEILING; i++) {
        dims[i] = 1;
    }
    const char *name = _i ? "around the appender" : "around the tensor";
    td_appender *deep = NULL;
    assert_ok(td_appender_new(td, "deep", TD_INT64, TD_RANK_CEILING, dims, NULL, &deep, &err));
    assert_ok(td_client_append_nowait(td, name, SCALAR(1), NULL, &err));
    td_tensor *row = ints(TD_RANK_CEILING, dims, &element);
    td_code code = _i ? td_appender_append_nowait(deep, &element, &err)
                      : td_client_append_nowait(td, "deep", row, NULL, &err);
    ck_assert_int_eq(code, TD_ERR_LIMIT);
    assert_ok(td_client_append_nowait(td, name, SCALAR(2), NULL, &err));
    assert_ok(td_client_flush(td, NULL, &err));
    assert_same(values_of(name, NULL), VECTOR(1, 2));
    td_appender_release(deep);
}
END_TEST

START_TEST(handles_make_their_buffers_again_as_they_define_them)
{
    td_appender *appender = NULL;
    td_logger *logger = NULL;
    assert_ok(td_appender_new(td, "again", TD_FLOAT32, DIMS(2), NULL, &appender, &err));
    assert_ok(td_logger_new(td, "again", (const char *[]){"x"}, 1, TD_ARGS(td_int("max_rows", 2)),
                            &logger, &err));
    for (int round = 0; round < 3; round++) {
        const float row[] = {1, 2};
        assert_ok(round == 1 ? td_appender_append(appender, row, NULL, &err)
                             : td_appender_append_nowait(appender, row, &err));
        for (int step = 0; step < 5; step++) {
            assert_ok(td_logger_log_nowait(logger, step, (double[]){1}, &err));
        }
        td_tensor *expected = NULL;
        assert_ok(td_tensor_new(TD_FLOAT32, DIMS(1, 2), row, &expected, &err));
        assert_same(values_of("again", NULL), kept(expected));
        ck_assert_int_eq(size_of("again/x"), 2);
        assert_ok(td_client_delete(td, "again", NULL, NULL, &err));
        assert_ok(td_client_delete_run(td, "again", NULL, NULL, &err));
    }
    td_appender_release(appender);
    td_logger_release(logger);
}
END_TEST

void add_tests(TCase *tc)
{
    add_client_fixture(tc);
    tcase_add_test(tc, writes_of_every_size_keep_their_order);
    tcase_add_loop_test(tc, rows_near_the_size_of_a_record_arrive, 0, 5);
    tcase_add_test(tc, a_logger_gives_steps_times_and_workers);
    tcase_add_loop_test(tc, a_refusal_is_reported_once, 0, 6);
    tcase_add_test(tc, what_cannot_be_a_no_wait_write_fails_at_once);
    tcase_add_loop_test(tc, a_row_of_the_highest_rank_is_refused_alone, 0, 2);
    tcase_add_test(tc, handles_make_their_buffers_again_as_they_define_them);
    tcase_add_test(tc, threads_write_while_one_waits);
    tcase_add_test(tc, forked_children_are_new_writers);
}
