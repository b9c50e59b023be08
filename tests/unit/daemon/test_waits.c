/* The waiter on its own, and what a write costs those who wait. */
#include <math.h>

#include "daemon/calls/commit.h"
#include "daemon/calls/watches.h"
#include "daemon/server.h"
#include "support/suite.h"

#define WAITERS 500

static td_waiter waiters[WAITERS];
static td_condition condition;
static td_list signalled;
static int64_t level;
static int resumed[WAITERS], resumed_count, measured_count;

static int64_t measure(const td_condition *measured)
{
    (void)measured;
    measured_count++;
    return level;
}

/* As a `take` does. */
static void use_up_level(td_waiter *waiter)
{
    resumed[resumed_count++] = (int)(waiter - waiters);
    level = 0;
    td_waiter_leave(waiter);
}

static void park_all(int64_t needed)
{
    td_list_init(&signalled);
    td_condition_init(&condition);
    condition.measure = measure;
    for (int i = 0; i < WAITERS; i++) {
        td_waiter_init(&waiters[i], use_up_level, use_up_level);
        td_waiter_park(&waiters[i], &condition, needed);
    }
}

static void raise_level(void)
{
    level++;
    td_condition_signal(&condition, &signalled);
    td_conditions_serve(&signalled);
}

START_TEST(a_signal_resumes_only_those_that_it_satisfies)
{
    park_all(100);
    td_waiter_park(&waiters[300], &condition, 2);
    td_waiter_park(&waiters[200], &condition, 2);
    for (int i = 0; i < 104; i++) {
        raise_level();
    }
    ck_assert_int_eq(resumed_count, 3);
    ck_assert(resumed[0] == 200 && resumed[1] == 300 && resumed[2] == 0);
    ck_assert_int_eq(measured_count, 104 + 3);
}
END_TEST

static void do_nothing(td_waiter *waiter)
{
    (void)waiter;
}

START_TEST(a_deadline_outlasts_a_move_and_ends_with_leaving)
{
    uv_loop_t loop;
    td_condition other;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    td_condition_init(&other);
    park_all(1);
    for (int i = 0; i < 3; i++) {
        td_waiter_set_deadline(&waiters[i], &loop, i == 2 ? INFINITY : 0);
    }
    td_waiter_leave(&waiters[0]);
    td_waiter_park(&waiters[1], &other, 1);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert(resumed_count == 1 && resumed[0] == 1 && td_list_empty(&other.waiters));
    for (int i = 0; i < 3; i++) {
        td_waiter_close(&waiters[i], do_nothing);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
END_TEST

static td_server server;

static void set_run(const char *name, const char *value)
{
    td_error err;
    td_change change = td_change_begin(&server);
    td_attr attr = {.key = TD_STR_INIT("x"), .kind = TD_ATTR_TEXT, .value = td_str_from(value)};
    ck_assert(td_prepare_set_run(&change, td_str_from(name), (td_attrs){&attr, 1}, &err) == TD_OK);
    ck_assert(td_commit(&server, &change, &err) == TD_OK);
    td_workspace_reset(server.workspace);
}

/* A pattern that is swapped behind the daemon's back shows whether it is tried again. These changes
 * come from no connection, as a timer's would. */
START_TEST(a_pattern_meets_each_name_once)
{
    td_config config = {.limits = TD_DEFAULT_LIMITS, .no_persist = true};
    td_error err;
    ck_assert(td_server_open(&server, &config, &err) == TD_OK);
    set_run("a", "1");
    td_retry watcher = {.pattern = TD_STR_INIT("b"), .with_runs = true, .serial = 1};
    watcher.waiting.connection = &(td_connection){.rights.on_all = TD_ADMINISTER};
    td_waiter_init(&watcher.waiting.waiter, do_nothing, do_nothing);
    td_waiter_park(&watcher.waiting.waiter, &server.watchers, 0);
    set_run("a", "2");
    watcher.pattern = td_str_from("*");
    set_run("a", "3");
    ck_assert_ptr_eq(watcher.waiting.waiter.condition, &server.watchers);
    set_run("new", "1");
    ck_assert_ptr_eq(watcher.waiting.waiter.condition, &server.matched_watchers);
    td_waiter_leave(&watcher.waiting.waiter);
    ck_assert(td_server_close(&server, &err) == TD_OK);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, a_signal_resumes_only_those_that_it_satisfies);
    tcase_add_test(tc, a_deadline_outlasts_a_move_and_ends_with_leaving);
    tcase_add_test(tc, a_pattern_meets_each_name_once);
}
