/* Large reads from a local daemon. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "support.h"

#define MIB_OF_ROWS ((int64_t)(TD_MIB / sizeof(int64_t)))

static void limit_descriptors(void)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 256;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static const td_tensor *fill(int64_t rows, const td_arg *options)
{
    const td_tensor *given = counting(0, rows, 0);
    assert_ok(td_client_create(td, "big", NULL, options, NULL, &err));
    assert_ok(td_client_extend(td, "big", given, NULL, NULL, &err));
    return given;
}

START_TEST(a_held_value_outlives_everything)
{
    const int64_t rows = 6 * MIB_OF_ROWS;
    const td_tensor *given = fill(rows, TD_ARGS(td_int("max_rows", rows)));
    const td_tensor *whole = values_of("big", NULL),
                    *middle = values_of("big", TD_ARGS(td_int("start", 1001), td_int("stop", -77)));
    ck_assert(td_tensor_is_shared(whole) && td_tensor_is_shared(middle));
    memset((void *)td_tensor_data(values_of("big", NULL)), 0xff, TD_MIB); /* as NumPy may */
    assert_same(values_of("big", NULL), given);
    assert_ok(td_client_extend(td, "big", counting(-rows, rows, 0), NULL, NULL, &err));
    td_tensor *drained = NULL;
    assert_ok(td_client_drain(td, "big", NULL, &drained, &err));
    assert_ok(td_client_delete(td, "big", NULL, NULL, &err));
    daemon_end(SIGKILL);
    assert_ok(td_client_close(td, &err));
    assert_same(whole, given);
    assert_same(middle, counting(1001, rows - 1078, 0));
    assert_same(kept(drained), counting(-rows, rows, 0));
}
END_TEST

START_TEST(a_thousand_values_need_no_descriptors)
{
    fill(3 * MIB_OF_ROWS, NULL);
    limit_descriptors();
    const td_tensor *held[1000];
    for (int i = 0; i < 1000; i++) {
        held[i] = values_of(
            "big", TD_ARGS(td_int("start", 100 * i), td_int("stop", 100 * i + MIB_OF_ROWS)));
    }
    for (int i = 0; i < 1000; i++) {
        const int64_t *data = td_tensor_data(held[i]);
        ck_assert(td_tensor_is_shared(held[i]) && data[0] == 100 * i &&
                  data[MIB_OF_ROWS - 1] == 100 * i + MIB_OF_ROWS - 1);
    }
}
END_TEST

START_TEST(with_no_descriptor_to_spare_results_are_copied)
{
    const td_tensor *given = fill(3 * MIB_OF_ROWS, NULL);
    limit_descriptors();
    int spent[256], count = 0;
    while ((spent[count] = open("/dev/null", O_RDONLY)) >= 0) {
        count++;
    }
    td_tensor *rows = NULL;
    td_code code = (_i ? td_client_drain : td_client_values)(td, "big", NULL, &rows, &err);
    while (count > 0) {
        close(spent[--count]);
    }
    assert_ok(code);
    ck_assert(!td_tensor_is_shared(kept(rows)));
    assert_same(rows, given);
    assert_ok(td_client_extend(td, "big", given, NULL, NULL, &err));
    ck_assert(td_tensor_is_shared(values_of("big", NULL)));
}
END_TEST

/* Neither the ring nor scratch memory can then be made. */
START_TEST(a_file_size_limit_costs_only_speed)
{
    struct rlimit limit = {256 * TD_KIB, RLIM_INFINITY};
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    td_tensor *result = NULL;
    assert_ok(td_client_append_nowait(td, "small", SCALAR(1), NULL, &err));
    assert_same(values_of("small", NULL), VECTOR(1));
    assert_ok(td_client_allreduce(td, "r", counting(0, MIB_OF_ROWS, 0), 1, NULL, &result, &err));
    assert_same(kept(result), counting(0, MIB_OF_ROWS, 0));
}
END_TEST

void add_tests(TCase *tc)
{
    add_daemon_fixture(tc);
    tcase_add_test(tc, a_held_value_outlives_everything);
    tcase_add_test(tc, a_thousand_values_need_no_descriptors);
    tcase_add_loop_test(tc, with_no_descriptor_to_spare_results_are_copied, 0, 2);
    tcase_add_test(tc, a_file_size_limit_costs_only_speed);
}
