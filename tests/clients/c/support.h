#ifndef TD_TEST_CLIENT_SUPPORT_H
#define TD_TEST_CLIENT_SUPPORT_H

#include <pthread.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

#include "client/raw.h"
#include "support/suite.h"

extern _Thread_local td_error err;

/* Connected to TENSORD_ADDRESS by the fixtures. */
extern td_client *td;

/* For a daemon that is there already, and for one that each test has to itself. */
void add_client_fixture(TCase *tc);
void add_daemon_fixture(TCase *tc);

/* Of the test's own daemon. The last waits for it to exit, after any signal but 0. */
void daemon_start(void);
void daemon_signal(int number);
void daemon_end(int number);

/* A tensor that is released when the test ends. For the test's main thread. */
td_tensor *kept(td_tensor *tensor);
td_tensor *ints(int rank, const int64_t *dims, const int64_t *data);
td_tensor *counting(int64_t first, int64_t rows, int64_t width); /* of rank 1 if `width` is 0 */
td_tensor *values_of(const char *name, const td_arg *options);

#define DIMS(...) (int)TD_COUNT(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define VECTOR(...) ints(DIMS(TD_COUNT(((int64_t[]){__VA_ARGS__}))), (int64_t[]){__VA_ARGS__})
#define SCALAR(number) ints(0, NULL, (int64_t[]){number})

#define assert_bytes(got, want, size) ck_assert_msg(!memcmp(got, want, size), "%s differs", #got)

/* In structure, dtype, dims, splits and elements. */
void assert_same(const td_tensor *got, const td_tensor *want);

/* The integer under a key of the reply, which it releases. */
int64_t take_int(td_reply *reply, const char *key);
int64_t size_of(const char *name);
int64_t stat_of(const char *key);

td_appender *appender_of(const char *name, int64_t width);

/* For loops: an assertion that passes costs Check a system call. */
#define must(call) ((call) == TD_OK ? (void)0 : ck_abort_msg("%s: %s", #call, err.message))

/* Rows of [writer, number]: each writer's must be 0 to `count` - 1, in order. */
void assert_each_in_order(const char *name, int64_t writers, int64_t count);

void await_stat(const char *key, int64_t value);
void await_exit(pid_t pid, int status);

#endif
