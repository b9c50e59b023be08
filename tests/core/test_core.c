/* libtensord-core, as an application sees it. */
#include <check.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <tensord/core.h>

#define THREADS 4
#define ROUNDS 2000

#define works(call) ck_assert_msg((call) == TD_OK, "%s", err.message)
#define refused(call, want, says)                                                                  \
    ck_assert_msg((call) == (want) && strstr(err.message, says), "got \"%s\"", err.message)

static td_core *core;
static _Thread_local td_error err;

static void open_core(void)
{
    works(td_core_open(0, &core, &err));
}

static void close_core(void)
{
    td_core_close(core);
}

static td_code append_pair(const char *name, double first, double second)
{
    td_tensor *row = NULL;
    works(td_tensor_new(TD_FLOAT64, 1, (int64_t[]){2}, (double[]){first, second}, &row, &err));
    td_code code = td_core_append(core, name, row, NULL, &err);
    td_tensor_release(row);
    return code;
}

static void check_and_release(td_tensor *tensor, const double *expected, int64_t count)
{
    ck_assert(td_tensor_dtype(tensor) == TD_FLOAT64 && td_tensor_element_count(tensor) == count);
    ck_assert(memcmp(td_tensor_data(tensor), expected, (size_t)count * sizeof *expected) == 0);
    td_tensor_release(tensor);
}

START_TEST(a_capped_buffer_is_sliced_gathered_reduced_and_drained)
{
    td_row_spec *spec = NULL;
    works(td_row_spec_new(TD_FLOAT64, 1, (int64_t[]){2}, NULL, NULL, &spec, &err));
    works(td_core_create(core, "b", spec, 3, &err));
    refused(td_core_create(core, "b", spec, 3, &err), TD_ERR_EXISTS, "\"b\"");
    td_row_spec_release(spec);
    for (int i = 0; i < 4; i++) {
        works(append_pair("b", i, 10 * i));
    }
    works(td_core_shape(core, "b", NULL, &spec, &err));
    ck_assert(td_row_spec_dims(spec)[0] == 3 && td_row_spec_dims(spec)[1] == 2);
    td_row_spec_release(spec);

    td_tensor *got = NULL;
    works(td_core_values(core, "b", -2, TD_CORE_ALL_ROWS, &got, &err));
    check_and_release(got, (double[]){2, 20, 3, 30}, 4);
    works(td_core_gather(core, "b", (int64_t[]){-1, 0}, 2, &got, &err));
    check_and_release(got, (double[]){3, 30, 1, 10}, 4);
    works(td_core_reduce(core, "b", NULL, "mean", 0, &got, &err));
    check_and_release(got, (double[]){2, 20}, 2);
    works(td_core_reduce(core, "b", NULL, "sum", TD_CORE_ALL_AXES, &got, &err));
    check_and_release(got, (double[]){66}, 1);
    works(td_core_drain(core, "b", 1, &got, &err));
    check_and_release(got, (double[]){1, 10}, 2);
    int64_t size = 0, total = 0;
    works(td_core_size(core, "b", &size, &total, &err));
    ck_assert(size == 2 && total == 4);
}
END_TEST

START_TEST(a_record_of_ragged_rows_is_reduced_by_field)
{
    td_tensor *flat = NULL, *ragged = NULL, *rows = NULL, *got = NULL;
    works(td_tensor_new(TD_FLOAT64, 1, (int64_t[]){3}, (double[]){1, 2, 4}, &flat, &err));
    works(td_tensor_new_ragged(flat, (int64_t[]){0, 2, 2, 3}, 3, &ragged, &err));
    works(td_tensor_new_record(2, (const char *[]){"id", "tokens"},
                               (const td_tensor *[]){flat, ragged}, &rows, &err));
    int64_t size = 0;
    works(td_core_extend(core, "b", rows, &size, &err));
    ck_assert_int_eq(size, 3);
    works(td_core_reduce(core, "b", "tokens", "sum", 1, &got, &err));
    check_and_release(got, (double[]){3, 0, 4}, 3);
    refused(td_core_reduce(core, "b", NULL, "sum", 0, &got, &err), TD_ERR_INVALID, "a field");
    td_tensor_release(rows);
    td_tensor_release(ragged);
    td_tensor_release(flat);
}
END_TEST

START_TEST(values_outlive_their_buffer_and_the_core)
{
    td_tensor *first = NULL, *names = NULL;
    works(append_pair("b", 1, 2));
    works(append_pair("c", 1, 2));
    works(td_core_values(core, "b", 0, TD_CORE_ALL_ROWS, &first, &err));
    for (int i = 0; i < 100; i++) {
        works(td_core_extend(core, "b", first, NULL, &err));
    }
    bool existed = false;
    works(td_core_delete(core, "b", &existed, &err));
    works(td_core_list(core, "?", &names, &err));
    td_core_close(core);
    core = NULL;
    size_t size = 0;
    ck_assert(existed && td_tensor_element_count(names) == 1 &&
              *td_tensor_text(names, 0, &size) == 'c');
    td_tensor_release(names);
    check_and_release(first, (double[]){1, 2}, 2);
}
END_TEST

START_TEST(bad_input_is_refused_and_loses_nothing)
{
    td_tensor *got = NULL;
    td_core_close(core);
    works(td_core_open(65536, &core, &err));
    int64_t held = 0, size = 0;
    while (append_pair("b", 1, 2) == TD_OK) {
        held++;
    }
    ck_assert(err.code == TD_ERR_LIMIT && held > 2048 && held < 4096);
    refused(td_core_append(core, "b", NULL, NULL, &err), TD_ERR_INVALID, "a tensor, got NULL");
    refused(td_core_size(NULL, "b", NULL, NULL, &err), TD_ERR_INVALID, "a core, got NULL");
    refused(td_core_size(core, NULL, NULL, NULL, &err), TD_ERR_INVALID, "a name");
    refused(td_core_values(core, "x", 0, 1, &got, &err), TD_ERR_NOT_FOUND, "\"x\"");
    refused(td_core_gather(core, "b", &held, 1, &got, &err), TD_ERR_RANGE, "\"b\"");
    refused(td_core_reduce(core, "b", NULL, "median", 0, &got, &err), TD_ERR_INVALID, "median");
    refused(td_core_take(core, "b", NULL, &got, &err), TD_ERR_INVALID, "expected an accumulator");
    refused(td_core_drain(core, "b", 1, NULL, &err), TD_ERR_INVALID, "NULL");
    works(td_core_size(core, "b", &size, NULL, &err));
    ck_assert(size == held && !got);
}
END_TEST

/* Returns the sum of what it took, to free. */
static void *add_and_take(void *one)
{
    int64_t *taken = calloc(1, sizeof *taken);
    for (int i = 0; i < ROUNDS; i++) {
        td_tensor *sum = NULL;
        td_code code = td_core_accumulate(core, "sum", one, NULL, 1, NULL, &err);
        if (code == TD_OK && i % 7 == 0 && td_core_take(core, "sum", NULL, &sum, &err) == TD_OK) {
            *taken += *(const int64_t *)td_tensor_data(sum);
            td_tensor_release(sum);
        }
    }
    return taken;
}

START_TEST(threads_lose_and_double_no_contribution)
{
    td_tensor *one = NULL, *rest = NULL;
    works(td_tensor_new(TD_INT64, 0, NULL, &(int64_t){1}, &one, &err));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        ck_assert_int_eq(pthread_create(&threads[i], NULL, add_and_take, one), 0);
    }
    int64_t total = 0, count = 0;
    for (int i = 0; i < THREADS; i++) {
        void *taken = NULL;
        pthread_join(threads[i], &taken);
        total += *(int64_t *)taken;
        free(taken);
    }
    works(td_core_values(core, "sum", 0, TD_CORE_ALL_ROWS, &rest, &err));
    ck_assert_int_eq(total + *(const int64_t *)td_tensor_data(rest), THREADS * ROUNDS);
    td_tensor_release(rest);
    works(td_core_take(core, "sum", &count, &rest, &err));
    ck_assert_int_eq(total + count, THREADS * ROUNDS);
    td_tensor_release(rest);
    refused(td_core_take(core, "sum", NULL, &rest, &err), TD_ERR_TIMEOUT, "no contributions");
    td_tensor_release(one);
}
END_TEST

START_TEST(only_the_public_functions_are_exported)
{
    ck_assert_ptr_nonnull(dlsym(RTLD_DEFAULT, "td_code_name"));
    ck_assert_ptr_null(dlsym(RTLD_DEFAULT, "td_store_open"));
    ck_assert_ptr_null(dlsym(RTLD_DEFAULT, "td_core_enter"));
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("libtensord-core");
    TCase *tc = tcase_create("api");
    tcase_set_timeout(tc, 60);
    tcase_add_checked_fixture(tc, open_core, close_core);
    tcase_add_test(tc, a_capped_buffer_is_sliced_gathered_reduced_and_drained);
    tcase_add_test(tc, a_record_of_ragged_rows_is_reduced_by_field);
    tcase_add_test(tc, values_outlive_their_buffer_and_the_core);
    tcase_add_test(tc, bad_input_is_refused_and_loses_nothing);
    tcase_add_test(tc, threads_lose_and_double_no_contribution);
    tcase_add_test(tc, only_the_public_functions_are_exported);
    suite_add_tcase(suite, tc);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
