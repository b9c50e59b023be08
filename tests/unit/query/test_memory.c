/* Queries read only their rows, refuse before they allocate, and survive running out of memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "fixtures.h"
#include "query/fold.h"
#include "query/gather.h"
#include "query/histogram.h"
#include "query/reduce.h"
#include "query/sample.h"
#include "query/series.h"

#define ROWS 3000

/* Every query gives more than 1 KiB from these. */
static const int64_t row_count = ROWS;
static int64_t numbers[ROWS + 1];
static td_value result;

static td_code run_gather(size_t max_size)
{
    static const char text[ROWS];
    td_splits splits = {numbers, ROWS};
    td_value rows = {.array = {.dtype = TD_BYTES,
                               .rank = 2,
                               .dims = (int64_t[]){ROWS, TD_RAGGED},
                               .split_count = 1,
                               .splits = &splits,
                               .count = ROWS,
                               .data = text,
                               .offsets = numbers}};
    return td_gather(&rows, numbers, ROWS, max_size, &arena, &result, &err);
}

static td_code run_sample(size_t max_size)
{
    td_draws draws;
    return td_sample_uniform(INT64_MAX, &(td_sample_options){.count = ROWS}, max_size, &arena,
                             &draws, &err);
}

static td_code run_quantile(size_t max_size)
{
    td_value rows = td_value_dense(TD_INT64, 2, (int64_t[]){3, ROWS / 3}, numbers);
    td_reduce_options options = {.op = TD_OP_QUANTILE, .q = &(double){0.5}, .q_count = 1};
    return td_reduce(&rows.array, &options, max_size, &arena, &result, &err);
}

static td_code run_histogram(size_t max_size)
{
    td_value rows = td_value_dense(TD_INT64, 1, &row_count, numbers);
    return td_histogram_compute(&rows.array, &(td_histogram_options){.bins = ROWS}, max_size,
                                &arena, &result, &err);
}

static td_code run_series(size_t max_size)
{
    static const double zeros[ROWS];
    td_value steps = td_value_dense(TD_INT64, 1, &row_count, numbers);
    td_value reals = td_value_dense(TD_FLOAT64, 1, &row_count, zeros);
    td_value members[] = {steps, reals, td_value_dense(TD_INT32, 1, &row_count, zeros), reals};
    td_value rows = {.structure = TD_RECORD, .count = TD_COUNT(members), .members = members};
    td_memory_reader memory;
    td_memory_reader_start(&memory, &rows, 0, NULL, 0);
    return td_series_compute(&memory.reader, &(td_series_options){.points = 1000}, max_size, &arena,
                             &result, &err);
}

static td_code (*const queries[])(size_t) = {run_gather, run_sample, run_quantile, run_histogram,
                                             run_series};

START_TEST(a_large_result_is_refused_before_it_is_allocated)
{
    td_budget_fail_after(queries[_i] == run_quantile); /* a plan takes one small chunk first */
    td_code code = queries[_i](TD_KIB);
    ck_assert(!td_budget_fail_after(-1));
    assert_fails(code, TD_ERR_LIMIT, "max_message");
}
END_TEST

START_TEST(any_allocation_may_fail)
{
    for (long allowed = 0;; allowed++) {
        td_budget_fail_after(allowed);
        td_code code = queries[_i](TD_GIB);
        if (!td_budget_fail_after(-1)) {
            assert_ok(code);
            ck_assert_int_gt(allowed, 0);
            break;
        }
        assert_fails(code, TD_ERR_LIMIT, "out of memory");
        td_arena_free(&arena);
    }
}
END_TEST

START_TEST(kernels_stop_at_the_end_of_the_rows)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(memory + page, page, PROT_NONE), 0);
    td_dtype dtype = _i ? TD_FLOAT32 : TD_FLOAT64;
    for (int64_t width = 1; width < 20; width++) {
        int64_t dims[] = {width < 7 ? 68 : 4, width};
        td_value rows = td_value_dense(dtype, 2, dims, NULL);
        rows.array.data = memory + page - td_array_data_size(&rows.array);
        for (int axis = 0; axis < 2; axis++) {
            td_reduce_options options = {.op = TD_OP_VAR, .axis = axis};
            assert_ok(td_reduce(&rows.array, &options, TD_GIB, &arena, &result, &err));
        }
        td_spec spec = {.dtype = dtype, .shape = {.rank = 1, .dims = &width}};
        assert_ok(td_value_slice(&rows, dims[0] - 1, dims[0], &arena, &rows, &err));
        assert_ok(td_fold_all(&spec, TD_OP_MAX, &rows, &(double){1}, 1, &arena, &result, &err));
    }
    munmap(memory, 2 * page);
}
END_TEST

START_TEST(splits_and_offsets_need_not_start_at_zero)
{
    td_splits splits = {(int64_t[]){10, 12, 12, 13}, 3};
    td_value rows = {.array = {.dtype = TD_STRING,
                               .rank = 2,
                               .dims = (int64_t[]){3, TD_RAGGED},
                               .split_count = 1,
                               .splits = &splits,
                               .count = 3,
                               .data = "abcdef",
                               .offsets = (int64_t[]){7, 8, 10, 13}}};
    assert_ok(td_gather(&rows, (int64_t[]){2, 1, 0}, 3, TD_GIB, &arena, &result, &err));
    ck_assert_mem_eq(result.array.data, "defabc", 6);
    ck_assert_mem_eq(result.array.splits[0].at, ((int64_t[]){0, 1, 1, 3}), 4 * sizeof(int64_t));
    ck_assert_mem_eq(result.array.offsets, ((int64_t[]){0, 3, 4, 6}), 4 * sizeof(int64_t));
}
END_TEST

void add_tests(TCase *tc)
{
    for (int64_t i = 0; i <= ROWS; i++) {
        numbers[i] = i;
    }
    add_fixtures(tc);
    tcase_add_loop_test(tc, a_large_result_is_refused_before_it_is_allocated, 0, TD_COUNT(queries));
    tcase_add_loop_test(tc, any_allocation_may_fail, 0, TD_COUNT(queries));
    tcase_add_loop_test(tc, kernels_stop_at_the_end_of_the_rows, 0, 2);
    tcase_add_test(tc, splits_and_offsets_need_not_start_at_zero);
}
