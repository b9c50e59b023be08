/* For a daemon whose max_message is 16 KiB. */
#include <sched.h>

#include "base/random.h"
#include "support.h"

#define ROWS 5000
#define EVICTED 700

static void fill(const char *name)
{
    assert_ok(td_client_create(td, name, NULL, TD_ARGS(td_int("max_rows", ROWS)), NULL, &err));
    int64_t size = 0;
    assert_ok(td_client_extend(td, name, counting(-EVICTED, ROWS + EVICTED, 0), NULL, &size, &err));
    ck_assert_int_eq(size, ROWS);
}

START_TEST(slices_and_repeats_match_a_plain_loop)
{
    static int64_t want[3 * ROWS], repeats[ROWS];
    td_random random = {1};
    fill("slices");
    for (int round = 0; round < 24; round++) {
        int64_t low = (int64_t)td_random_below(&random, 200),
                high = ROWS - 1 - (int64_t)td_random_below(&random, 200);
        int64_t step = (int64_t[]){1, -1, 2, -2}[round % 4], start = step > 0 ? low : high,
                stop = step > 0 ? high : low;
        int64_t rows = 0, count = 0, kind = round / 4 % 3;
        for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step, rows++) {
            repeats[rows] = kind == 0 ? 1 : kind == 1 ? 3 : (int64_t)td_random_below(&random, 4);
            for (int64_t copy = 0; copy < repeats[rows]; copy++) {
                want[count++] = i;
            }
        }
        td_arg repeat = kind == 0   ? td_nil("repeats")
                        : kind == 1 ? td_int("repeats", 3)
                                    : td_tensor_arg("repeats", ints(1, &rows, repeats));
        int64_t shift = round < 12 ? 0 : ROWS;
        assert_same(values_of("slices",
                              TD_ARGS(td_int("start", start - shift), td_int("stop", stop - shift),
                                      td_int("step", step), repeat)),
                    ints(1, &count, want));
    }
    assert_same(values_of("slices", TD_ARGS(td_bool("plain", true), td_int("stop", INT64_MAX),
                                            td_int("repeats", 1))),
                counting(0, ROWS, 0));
    assert_fails(td_client_values(td, "slices", TD_ARGS(td_int("repeats", INT64_C(1) << 40)),
                                  &(td_tensor *){0}, &err),
                 TD_ERR_LIMIT, "");
}
END_TEST

START_TEST(gather_tail_and_drain_are_paged)
{
    td_tensor *rows = NULL;
    td_reply *reply = NULL;
    fill("queue");
    assert_ok(td_client_gather(td, "queue", td_tensor_data(counting(-4000, 4000, 0)), 4000, NULL,
                               &rows, &err));
    assert_same(kept(rows), counting(1000, 4000, 0));
    assert_fails(td_client_gather(td, "queue", td_tensor_data(counting(2000, 4000, 0)), 4000, NULL,
                                  &rows, &err),
                 TD_ERR_RANGE, "5000");
    assert_ok(td_client_tail(td, "queue", 0, TD_ARGS(td_int("limit", 4500)), &reply, &err));
    assert_ok(td_reply_tensor(reply, td_item_get(td_reply_root(reply), "rows"), &rows, &err));
    assert_same(kept(rows), counting(0, 4500, 0));
    ck_assert_int_eq(take_int(td_reply_retain(reply), "first"), EVICTED);
    ck_assert_int_eq(take_int(reply, "next"), EVICTED + 4500);
    assert_ok(td_client_drain(td, "queue", TD_ARGS(td_int("before", EVICTED + 4000)), &rows, &err));
    assert_same(kept(rows), counting(0, 4000, 0));
    ck_assert_int_eq(size_of("queue"), ROWS - 4000);
}
END_TEST

START_TEST(uneven_records_go_in_and_come_back)
{
    enum {
        COUNT = 600
    };
    static int64_t splits[COUNT + 1];
    static const char *words[COUNT];
    for (int i = 0; i < COUNT; i++) {
        splits[i + 1] = splits[i] + (i >= 300 && i < 310 ? 1000 : i % 3);
        words[i] = &"some words"[i % 11];
    }
    td_tensor *text = NULL, *ragged = NULL, *by_column = NULL, *tuple = NULL, *record = NULL;
    assert_ok(td_tensor_new_text(TD_STRING, DIMS(COUNT), words, NULL, &text, &err));
    assert_ok(td_tensor_new_ragged(counting(0, splits[COUNT], 0), splits, COUNT, &ragged, &err));
    assert_ok(td_tensor_wrap(TD_INT64, DIMS(COUNT, 2, 3), (uint8_t[]){0, 1, 2},
                             td_tensor_data(counting(0, COUNT, 6)), NULL, NULL, &by_column, &err));
    assert_ok(
        td_tensor_new_tuple(2, (const td_tensor *[]){kept(text), kept(by_column)}, &tuple, &err));
    assert_ok(td_tensor_new_record(2, (const char *[]){"ragged", "tuple"},
                                   (const td_tensor *[]){kept(ragged), kept(tuple)}, &record,
                                   &err));
    assert_ok(td_client_extend_nowait(td, "uneven", kept(record), NULL, &err));
    assert_ok(td_client_flush(td, NULL, &err));
    assert_same(values_of("uneven", NULL), record);
    const td_tensor *chosen =
        values_of("uneven", TD_ARGS(td_list_of("fields", TD_ARGS(td_text(NULL, "tuple")))));
    ck_assert_uint_eq(td_tensor_member_count(chosen), 1);
    assert_same(td_tensor_member(chosen, 0), tuple);
    assert_bytes(td_tensor_layout(td_tensor_member(td_tensor_member(chosen, 0), 1)),
                 ((uint8_t[]){1, 2, 0}), 3);
}
END_TEST

START_TEST(a_failed_page_says_how_many_rows_went_in)
{
    static td_arg rows[10001];
    for (int i = 0; i < 10000; i++) {
        rows[i] = i == 9000 ? td_text(NULL, "not a number") : td_int(NULL, i);
    }
    const td_arg *attrs = TD_ARGS(td_map_of("attrs", TD_ARGS(td_int("upto", 10000))));
    assert_fails(td_client_call(td, "extend",
                                TD_ARGS(td_text(NULL, "bare"), td_list_of(NULL, rows)), attrs, NULL,
                                &err),
                 TD_ERR_DTYPE, " of 10000 rows went in");
    int64_t went_in = strtol(err.message, NULL, 10);
    ck_assert_int_gt(went_in, 0);
    assert_same(values_of("bare", NULL), counting(0, went_in, 0));
    td_reply *reply = NULL;
    assert_ok(td_client_set_attrs(td, "bare", NULL, NULL, &reply, &err));
    ck_assert_uint_eq(td_item_count(td_reply_root(reply)), 0);
    td_reply_release(reply);
    assert_ok(td_client_extend(td, "bare", counting(0, 9000, 0), attrs, NULL, &err));
    assert_ok(td_client_set_attrs(td, "bare", NULL, NULL, &reply, &err));
    ck_assert_int_eq(take_int(reply, "upto"), 10000);
}
END_TEST

START_TEST(one_row_past_the_limit_is_refused)
{
    assert_fails(td_client_append(td, "wide", counting(0, 3000, 0), NULL, NULL, &err), TD_ERR_LIMIT,
                 "max_message");
    assert_fails(td_client_extend(td, "wide", counting(0, 2, 3000), NULL, NULL, &err), TD_ERR_LIMIT,
                 "0 of 2 rows");
    assert_ok(td_client_append_nowait(td, "wide", counting(0, 3000, 0), NULL, &err));
    assert_fails(td_client_flush(td, NULL, &err), TD_ERR_LIMIT, "max_message");
}
END_TEST

/* A read rightly fails if a whole page goes while it runs, so the writer gets less than a page. */
#define APPENDS_PER_READ 200

static atomic_bool reading = true;
static atomic_llong appended = ROWS, allowed = ROWS;

static void *keep_appending(void *unused)
{
    td_appender *appender = appender_of("moving", 1);
    while (reading) {
        int64_t next = appended;
        if (next < allowed) {
            must(td_appender_append(appender, &next, NULL, &err));
            appended++;
        } else {
            sched_yield();
        }
    }
    td_appender_release(appender);
    return unused;
}

START_TEST(pages_fit_together_while_rows_are_evicted)
{
    assert_ok(td_client_create(td, "moving", NULL, TD_ARGS(td_int("max_rows", ROWS)), NULL, &err));
    assert_ok(td_client_extend(td, "moving", counting(0, ROWS, 1), NULL, NULL, &err));
    pthread_t writer;
    pthread_create(&writer, NULL, keep_appending, NULL);
    for (int round = 0; round < 20; round++) {
        int64_t before = appended;
        allowed = before + APPENDS_PER_READ;
        while (appended == before) {
            sched_yield();
        }
        const td_tensor *rows = values_of("moving", NULL);
        assert_same(rows, counting(*(const int64_t *)td_tensor_data(rows), ROWS, 1));
    }
    reading = false;
    pthread_join(writer, NULL);
}
END_TEST

START_TEST(a_view_outlives_its_buffer)
{
    td_reply *pinned = NULL;
    bool existed = false;
    fill("pinned");
    assert_ok(td_client_pin(td, "pinned", NULL, &pinned, &err));
    int64_t view = td_item_int(td_item_get(td_reply_root(pinned), "view"));
    td_reply_release(pinned);
    assert_ok(td_client_delete(td, "pinned", NULL, NULL, &err));
    assert_same(values_of("pinned", TD_ARGS(td_int("view", view))), counting(0, ROWS, 0));
    assert_ok(td_client_unpin(td, view, NULL, &existed, &err));
    ck_assert(existed);
    assert_fails(td_client_values(td, "pinned", TD_ARGS(td_int("view", view)), NULL, &err),
                 TD_ERR_NOT_FOUND, "no view");
}
END_TEST

void add_tests(TCase *tc)
{
    add_client_fixture(tc);
    tcase_add_test(tc, slices_and_repeats_match_a_plain_loop);
    tcase_add_test(tc, gather_tail_and_drain_are_paged);
    tcase_add_test(tc, uneven_records_go_in_and_come_back);
    tcase_add_test(tc, a_failed_page_says_how_many_rows_went_in);
    tcase_add_test(tc, a_view_outlives_its_buffer);
    tcase_add_test(tc, one_row_past_the_limit_is_refused);
    tcase_add_test(tc, pages_fit_together_while_rows_are_evicted);
}
