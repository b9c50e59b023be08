/* Daemons and workers that die, and waits that are cut short. */
#include <signal.h>

#include "base/clock.h"
#include "client/lookup.h"
#include "support.h"

#define WIDE 64

static atomic_llong target = INT64_MAX, progress[2];

static void *write_until_told(void *writer)
{
    td_appender *appender = appender_of("rows", WIDE);
    bool waits = writer != NULL;
    for (int64_t row[WIDE] = {waits}; row[1] < target; progress[waits] = ++row[1]) {
        while (!waits && row[1] > progress[1] + 100 && row[1] < target) {
            usleep(100); /* so that the two end at the same count */
        }
        must(waits ? td_appender_append(appender, row, NULL, &err)
                   : td_appender_append_nowait(appender, row, &err));
    }
    td_appender_release(appender);
    return NULL;
}

START_TEST(each_write_counts_once_across_restarts)
{
    pthread_t writers[2];
    for (intptr_t i = 0; i < 2; i++) {
        pthread_create(&writers[i], NULL, write_until_told, (void *)i);
    }
    for (int round = 0; round < 8; round++) {
        for (int64_t seen = progress[1]; progress[1] < seen + 20;) {
            usleep(500);
        }
        daemon_end(round % 4 == 3 ? SIGTERM : SIGKILL);
        daemon_start();
    }
    daemon_signal(SIGSTOP);
    target = TD_MAX(progress[0], progress[1]) + 500;
    daemon_signal(SIGCONT);
    for (int i = 0; i < 2; i++) {
        pthread_join(writers[i], NULL);
    }
    assert_each_in_order("rows", 2, target);
}
END_TEST

START_TEST(unconfirmed_writes_and_their_refusal_survive_the_daemon)
{
    assert_ok(td_client_append_nowait(td, "kept", SCALAR(0), NULL, &err));
    ck_assert_int_eq(size_of("kept"), 1);
    daemon_signal(SIGSTOP);
    assert_ok(td_client_append_nowait(td, "kept", VECTOR(7, 7), NULL, &err));
    assert_ok(td_client_append_nowait(td, "kept", SCALAR(1), NULL, &err));
    daemon_end(SIGKILL);
    daemon_start();
    assert_fails(td_client_flush(td, NULL, &err), TD_ERR_SHAPE, "refused");
    assert_same(values_of("kept", NULL), VECTOR(0, 1));
}
END_TEST

static void restart_with_memory(const char *size)
{
    daemon_end(SIGTERM);
    setenv("TENSORD_MAX_MEMORY", size, 1);
    daemon_start();
}

/* The first daemon has no room for the ring, and no record that it takes is journalled. */
START_TEST(a_ring_that_was_sent_can_be_shared_later)
{
    assert_ok(td_client_extend(td, "ballast", counting(0, 320000, 0), NULL, NULL, &err));
    restart_with_memory("4M");
    assert_ok(td_client_create(
        td, "latest", NULL, TD_ARGS(td_int("max_rows", 1), td_bool("persist", false)), NULL, &err));
    td_tensor *row = counting(0, 500, 0);
    for (int i = 0; i < 300; i++) {
        must(td_client_append_nowait(td, "latest", row, NULL, &err));
    }
    assert_ok(td_client_flush(td, NULL, &err));
    restart_with_memory("64M");
    assert_ok(td_client_append_nowait(td, "kept", SCALAR(7), NULL, &err));
    assert_ok(td_client_flush(td, NULL, &err));
    assert_same(values_of("kept", NULL), VECTOR(7));
}
END_TEST

START_TEST(a_slow_writer_finds_the_next_daemon_without_a_flush)
{
    td_client *writer = NULL;
    assert_ok(td_client_connect(NULL, NULL, &writer, &err));
    assert_ok(td_client_append_nowait(writer, "first", SCALAR(0), NULL, &err));
    assert_ok(td_client_flush(writer, NULL, &err));
    daemon_end(SIGKILL);
    daemon_start();
    for (int writes = 0; stat_of("buffers") < 2; writes++) {
        ck_assert_int_lt(writes, 1000); /* far fewer than would ring the bell */
        assert_ok(td_client_append_nowait(writer, "second", SCALAR(0), NULL, &err));
        usleep(20000);
    }
    td_client_release(writer);
}
END_TEST

START_TEST(a_killed_worker_loses_nothing)
{
    pid_t worker = fork();
    if (worker == 0) {
        target = 500;
        progress[1] = 500;
        write_until_told(NULL);
        raise(SIGKILL);
    }
    await_exit(worker, SIGKILL);
    await_stat("connections", 1);
    assert_each_in_order("rows", 1, 500);
}
END_TEST

START_TEST(a_child_does_not_keep_its_parents_connections)
{
    td_client *maker = NULL;
    int hold[2];
    assert_ok(td_client_connect(NULL, NULL, &maker, &err));
    assert_ok(
        td_client_create(maker, "brief", NULL, TD_ARGS(td_bool("temporary", true)), NULL, &err));
    assert_ok(td_client_append_nowait(maker, "brief", SCALAR(1), NULL, &err));
    ck_assert_int_eq(pipe(hold), 0);
    pid_t child = fork();
    if (child == 0) {
        close(hold[1]);
        _exit((int)read(hold[0], &(char){0}, 1));
    }
    td_client_release(maker);
    await_stat("connections", 1);
    await_stat("buffers", 0);
    close(hold[1]);
    await_exit(child, 0);
}
END_TEST

static void *take_forever(void *says)
{
    assert_fails(td_client_take(td, "never", NULL, NULL, NULL, &err), TD_ERR_CONNECTION, says);
    return NULL;
}

/* Returns when the daemon has counted a request that was not one of these `stats`. */
static void start_waiting(pthread_t *thread, void *(*wait)(void *), void *argument)
{
    td_client *watcher = NULL;
    td_reply *stats = NULL;
    assert_ok(td_client_connect(NULL, NULL, &watcher, &err));
    for (int i = 0; i < 100; i++) { /* so that its request for a mailbox is not the one counted */
        assert_ok(td_client_stats(watcher, NULL, NULL, &err));
    }
    int64_t expected = stat_of("requests");
    pthread_create(thread, NULL, wait, argument);
    do {
        usleep(1000);
        assert_ok(td_client_stats(watcher, NULL, &stats, &err));
    } while (take_int(stats, "requests") == ++expected);
    td_client_release(watcher);
}

START_TEST(a_take_whose_reply_is_lost_is_not_sent_again)
{
    pthread_t taker;
    start_waiting(&taker, take_forever, "the outcome is unknown");
    daemon_end(SIGKILL);
    pthread_join(taker, NULL);
}
END_TEST

START_TEST(closing_ends_other_threads_waits)
{
    pthread_t taker;
    start_waiting(&taker, take_forever, "the client is closed");
    assert_ok(td_client_close(td, &err));
    pthread_join(taker, NULL);
}
END_TEST

START_TEST(a_take_after_a_restart_goes_through)
{
    int64_t count = 0;
    assert_ok(td_client_accumulate(td, "sum", SCALAR(1), NULL, NULL, &err));
    daemon_end(SIGKILL);
    daemon_start();
    assert_ok(td_client_take(td, "sum", NULL, &count, NULL, &err));
    ck_assert_int_eq(count, 1);
}
END_TEST

static void *follow(void *unused)
{
    td_reply *reply = NULL;
    assert_ok(td_client_tail(td, "later", 0, TD_ARGS(td_int("timeout", 100)), &reply, &err));
    ck_assert_int_eq(take_int(reply, "next"), 1);
    return unused;
}

START_TEST(a_tail_rides_out_a_restart)
{
    pthread_t follower;
    start_waiting(&follower, follow, NULL);
    daemon_end(SIGKILL);
    daemon_start();
    assert_ok(td_client_append(td, "later", SCALAR(1), NULL, NULL, &err));
    pthread_join(follower, NULL);
}
END_TEST

START_TEST(a_daemon_that_stays_away_is_an_error)
{
    td_client_release(td);
    assert_ok(td_client_connect(NULL, TD_ARGS(td_float("retry", 0.2)), &td, &err));
    assert_ok(td_client_append_nowait(td, "x", SCALAR(1), NULL, &err));
    assert_ok(td_client_flush(td, NULL, &err));
    daemon_signal(SIGSTOP);
    assert_ok(td_client_append_nowait(td, "x", SCALAR(2), NULL, &err));
    daemon_end(SIGKILL);
    double start = td_monotonic_time();
    assert_fails(td_client_stats(td, NULL, NULL, &err), TD_ERR_CONNECTION, "0.2 seconds");
    ck_assert_double_ge(td_monotonic_time() - start, 0.2);
    assert_fails(td_client_close(td, &err), TD_ERR_CONNECTION, "no-wait writes are unconfirmed");
    td_client *other = NULL;
    assert_fails(td_client_connect(NULL, NULL, &other, &err), TD_ERR_CONNECTION,
                 "no daemon answers");
}
END_TEST

static bool interrupt_when_armed(void *armed)
{
    return *(bool *)armed;
}

START_TEST(an_interrupted_wait_takes_nothing_and_keeps_temporary_buffers)
{
    static bool armed;
    td_client_release(td);
    td_client_config config = {.retry = 30, .interrupted = interrupt_when_armed, .context = &armed};
    assert_ok(td_client_new(&config, &td, &err));
    assert_ok(td_client_create(td, "mine", NULL, TD_ARGS(td_bool("temporary", true)), NULL, &err));
    await_stat("connections", 2);
    armed = true;
    assert_fails(td_client_take(td, "sum", NULL, NULL, NULL, &err), TD_ERR_INTERRUPTED,
                 "interrupted");
    armed = false;
    await_stat("connections", 2);
    assert_ok(td_client_accumulate(td, "sum", SCALAR(1), NULL, NULL, &err));
    ck_assert_int_eq(size_of("sum"), 1);
    ck_assert_int_eq(size_of("mine"), 0);
}
END_TEST

static td_code post_row(int64_t number, td_patience patience)
{
    static const char key[] =
        "\x94\xa4rows\xa5int64\x91\x40\xc3"; /* ["rows", "int64", [64], true] */
    int64_t row[WIDE] = {0, number};
    return td_client_post_record(td, TD_RECORD_ROW, TD_STR(key), row, sizeof row, patience, &err);
}

START_TEST(an_impatient_writer_is_never_held_up_and_knows_what_it_wrote)
{
    int64_t written = 0;
    ck_assert_int_eq(post_row(written, TD_NEVER_WAIT), TD_WOULD_WAIT);
    assert_ok(post_row(written++, TD_WAIT));
    if (_i) {
        daemon_signal(SIGSTOP);
    } else {
        daemon_end(SIGKILL);
    }
    td_code code = TD_OK;
    while ((code = post_row(written, TD_WAIT_BRIEFLY)) == TD_OK) {
        written++;
    }
    ck_assert_int_eq(code, TD_WOULD_WAIT);
    ck_assert_int_gt(written, 1900); /* the ring's worth */
    for (int i = 0; i < 1000; i++) { /* two seconds each would pass the test's time limit */
        ck_assert_int_eq(post_row(written, i % 2 ? TD_NEVER_WAIT : TD_WAIT_BRIEFLY), TD_WOULD_WAIT);
    }
    if (_i) {
        daemon_signal(SIGCONT);
    } else {
        daemon_start();
    }
    assert_ok(post_row(written++, TD_WAIT));
    assert_each_in_order("rows", 1, written);
}
END_TEST

START_TEST(a_drain_that_passes_the_deadline_is_kept_and_reported)
{
    td_client *bounded = NULL;
    assert_fails(td_client_connect(NULL, TD_ARGS(td_int("deadline", 0)), &bounded, &err),
                 TD_ERR_INVALID, "deadline");
    assert_ok(td_client_connect(NULL, TD_ARGS(td_int("deadline", 1)), &bounded, &err));
    assert_ok(td_client_extend(td, "q", VECTOR(1, 2, 3), NULL, NULL, &err));
    daemon_signal(SIGSTOP);
    td_tensor *rows = NULL;
    assert_fails(td_client_drain(bounded, "q", NULL, &rows, &err), TD_ERR_CONNECTION, "deadline");
    ck_assert_pstr_eq(td_error_text(&err, "outcome"), "unknown");
    daemon_signal(SIGCONT);
    assert_ok(td_client_drain(bounded, "q", TD_ARGS(td_int("limit", 2)), &rows, &err));
    assert_same(kept(rows), VECTOR(1, 2));
    assert_fails(td_client_close(bounded, &err), TD_ERR_CONNECTION, "no call has fetched");
    ck_assert_int_eq(td_error_number(&err, "kept"), 1);
    td_client_release(bounded);
}
END_TEST

static void assert_status(const char *expected)
{
    td_reply *runs = NULL;
    assert_ok(td_client_runs(td, NULL, &runs, &err));
    size_t size = 0;
    const char *status =
        td_item_text(td_item_get(td_item_at(td_reply_root(runs), 0), "status"), &size);
    ck_assert_msg(td_str_is((td_str){status, size}, expected), "%.*s", (int)size, status);
    td_reply_release(runs);
}

/* Over TCP a thread renews each hold. */
START_TEST(holds_outlast_a_restart)
{
    td_holder *holders[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(td_client_hold(td, "run", TD_ARGS(td_int("worker", i), td_int("lease", 1000)),
                                 &holders[i], &err));
    }
    assert_ok(td_holder_finish(holders[0], NULL, NULL, &err));
    daemon_end(SIGKILL);
    daemon_start();
    assert_status("running");
    assert_ok(td_holder_finish(holders[1], "Diverged", NULL, &err));
    assert_status("failed");
}
END_TEST

static bool pause_briefly(const struct pollfd *watched, size_t count, double seconds,
                          bool for_others)
{
    (void)watched, (void)count, (void)seconds, (void)for_others;
    usleep(100);
    return true;
}

START_TEST(a_thread_that_cooperates_leaves_a_name_to_another)
{
    td_address address;
    struct addrinfo *hosts = NULL;
    assert_ok(td_address_parse("tcp://localhost:1", &address, &err));
    td_wait wait = td_wait_start(td, TD_WAIT);
    td_cooperate(pause_briefly);
    assert_ok(td_look_up(&address, &wait, &hosts, &err));
    td_cooperate(NULL);
    ck_assert_ptr_nonnull(hosts);
    freeaddrinfo(hosts);
}
END_TEST

void add_tests(TCase *tc)
{
    add_daemon_fixture(tc);
    tcase_add_test(tc, each_write_counts_once_across_restarts);
    tcase_add_test(tc, unconfirmed_writes_and_their_refusal_survive_the_daemon);
    tcase_add_test(tc, a_ring_that_was_sent_can_be_shared_later);
    tcase_add_test(tc, a_slow_writer_finds_the_next_daemon_without_a_flush);
    tcase_add_test(tc, a_killed_worker_loses_nothing);
    tcase_add_test(tc, a_child_does_not_keep_its_parents_connections);
    tcase_add_test(tc, a_take_whose_reply_is_lost_is_not_sent_again);
    tcase_add_test(tc, closing_ends_other_threads_waits);
    tcase_add_test(tc, a_take_after_a_restart_goes_through);
    tcase_add_test(tc, a_tail_rides_out_a_restart);
    tcase_add_test(tc, a_daemon_that_stays_away_is_an_error);
    tcase_add_test(tc, an_interrupted_wait_takes_nothing_and_keeps_temporary_buffers);
    tcase_add_test(tc, a_drain_that_passes_the_deadline_is_kept_and_reported);
    tcase_add_test(tc, holds_outlast_a_restart);
    tcase_add_test(tc, a_thread_that_cooperates_leaves_a_name_to_another);
    tcase_add_loop_test(tc, an_impatient_writer_is_never_held_up_and_knows_what_it_wrote, 0, 2);
}
