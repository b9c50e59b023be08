#include "support.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

_Thread_local td_error err;
td_client *td;

static td_tensor *tensors[4096];
static size_t tensor_count;
static pid_t daemon_pid;
static char data_dir[4096];

static void connect_client(void)
{
    assert_ok(td_client_connect(NULL, NULL, &td, &err));
}

static void release_all(void)
{
    td_client_release(td);
    while (tensor_count > 0) {
        td_tensor_release(tensors[--tensor_count]);
    }
}

void add_client_fixture(TCase *tc)
{
    tcase_add_checked_fixture(tc, getenv("TENSORD_ADDRESS") ? connect_client : NULL, release_all);
}

void daemon_start(void)
{
    char *arguments[] = {"tensord",    "--listen", getenv("TENSORD_ADDRESS"),
                         "--data-dir", data_dir,   NULL};
    ck_assert_int_eq(posix_spawnp(&daemon_pid, "tensord", NULL, NULL, arguments, environ), 0);
    td_client *probe = NULL;
    while (td_client_connect(NULL, NULL, &probe, &err) != TD_OK) {
        ck_assert_int_eq(waitpid(daemon_pid, NULL, WNOHANG), 0);
        usleep(2000);
    }
    td_client_release(probe);
}

void daemon_signal(int number)
{
    ck_assert_int_gt(daemon_pid, 0);
    ck_assert_int_eq(kill(daemon_pid, number), 0);
    if (number == SIGSTOP) {
        ck_assert_int_eq(waitpid(daemon_pid, NULL, WUNTRACED), daemon_pid);
    }
}

void daemon_end(int number)
{
    daemon_signal(number);
    await_exit(daemon_pid, number == SIGKILL ? SIGKILL : 0);
    daemon_pid = 0;
}

static void start_own_daemon(void)
{
    snprintf(data_dir, sizeof data_dir, "%s/%d", getenv("XDG_STATE_HOME"), (int)getpid());
    daemon_start();
    connect_client();
}

static void stop_own_daemon(void)
{
    release_all();
    if (daemon_pid) {
        daemon_end(SIGTERM);
    }
}

void add_daemon_fixture(TCase *tc)
{
    tcase_add_checked_fixture(tc, start_own_daemon, stop_own_daemon);
}

td_tensor *kept(td_tensor *tensor)
{
    ck_assert_uint_lt(tensor_count, TD_COUNT(tensors));
    return tensors[tensor_count++] = tensor;
}

td_tensor *ints(int rank, const int64_t *dims, const int64_t *data)
{
    td_tensor *tensor = NULL;
    assert_ok(td_tensor_new(TD_INT64, rank, dims, data, &tensor, &err));
    return kept(tensor);
}

td_tensor *counting(int64_t first, int64_t rows, int64_t width)
{
    int64_t count = rows * TD_MAX(width, 1), *data = calloc((size_t)count + 1, sizeof *data);
    for (int64_t i = 0; i < count; i++) {
        data[i] = first + i;
    }
    td_tensor *tensor = ints(width ? 2 : 1, (int64_t[]){rows, width}, data);
    free(data);
    return tensor;
}

td_tensor *values_of(const char *name, const td_arg *options)
{
    td_tensor *rows = NULL;
    assert_ok(td_client_values(td, name, options, &rows, &err));
    return kept(rows);
}

static void assert_same_elements(const td_tensor *got, const td_tensor *want)
{
    int64_t count = td_tensor_element_count(want);
    size_t size = td_tensor_data_size(want);
    ck_assert_uint_eq(td_tensor_data_size(got), size);
    if (td_dtype_is_text(td_tensor_dtype(want))) {
        for (int64_t i = 0; i < count; i++) {
            td_str a, b;
            a.data = td_tensor_text(got, i, &a.size);
            b.data = td_tensor_text(want, i, &b.size);
            must(td_str_equal(a, b) ? TD_OK : TD_ERR_INVALID);
        }
        return;
    }
    size_t alignment = TD_MIN(td_dtype_size(td_tensor_dtype(got)), 8);
    ck_assert((uintptr_t)td_tensor_data(got) % alignment == 0);
    char *both = malloc(2 * size + 1);
    assert_ok(td_tensor_read(got, td_tensor_dtype(want), both, count, &err));
    assert_ok(td_tensor_read(want, td_tensor_dtype(want), both + size, count, &err));
    ck_assert_msg(memcmp(both, both + size, size) == 0, "the elements differ");
    free(both);
}

void assert_same(const td_tensor *got, const td_tensor *want)
{
    ck_assert_ptr_nonnull(got);
    ck_assert_int_eq(td_tensor_structure(got), td_tensor_structure(want));
    ck_assert_uint_eq(td_tensor_member_count(got), td_tensor_member_count(want));
    for (size_t i = 0; i < td_tensor_member_count(want); i++) {
        ck_assert_pstr_eq(td_tensor_member_name(got, i), td_tensor_member_name(want, i));
        assert_same(td_tensor_member(got, i), td_tensor_member(want, i));
    }
    ck_assert_int_eq(td_tensor_rank(got), td_tensor_rank(want));
    for (int axis = 0; axis < td_tensor_rank(want); axis++) {
        ck_assert_int_eq(td_tensor_dims(got)[axis], td_tensor_dims(want)[axis]);
        int64_t rows = 0;
        const int64_t *splits = td_tensor_splits(want, axis, &rows);
        ck_assert(!splits || !memcmp(td_tensor_splits(got, axis, NULL), splits,
                                     (size_t)(rows + 1) * sizeof *splits));
    }
    if (td_tensor_structure(want) == TD_ARRAY) {
        assert_same_elements(got, want);
    }
}

int64_t take_int(td_reply *reply, const char *key)
{
    const td_item *item = td_item_get(td_reply_root(reply), key);
    ck_assert_int_eq(td_item_kind_of(item), TD_ITEM_INT);
    int64_t value = td_item_int(item);
    td_reply_release(reply);
    return value;
}

int64_t size_of(const char *name)
{
    td_reply *info = NULL;
    assert_ok(td_client_info(td, name, NULL, &info, &err));
    return take_int(info, "size");
}

int64_t stat_of(const char *key)
{
    td_reply *stats = NULL;
    assert_ok(td_client_stats(td, NULL, &stats, &err));
    return take_int(stats, key);
}

td_appender *appender_of(const char *name, int64_t width)
{
    td_appender *appender = NULL;
    assert_ok(td_appender_new(td, name, TD_INT64, 1, &width, NULL, &appender, &err));
    return appender;
}

void assert_each_in_order(const char *name, int64_t writers, int64_t count)
{
    const td_tensor *all = values_of(name, NULL);
    ck_assert_int_eq(td_tensor_dims(all)[0], writers * count);
    const int64_t *row = td_tensor_data(all);
    int64_t next[64] = {0};
    for (int64_t i = 0; i < writers * count; i++, row += td_tensor_dims(all)[1]) {
        if (row[1] != next[row[0]]++) {
            ck_abort_msg("row %ld is number %ld of writer %ld", i, row[1], row[0]);
        }
    }
}

void await_stat(const char *key, int64_t value)
{
    while (stat_of(key) != value) {
        usleep(2000);
    }
}

void await_exit(pid_t pid, int status)
{
    int got = -1;
    ck_assert_int_eq(waitpid(pid, &got, 0), pid);
    ck_assert_int_eq(got, status);
}
