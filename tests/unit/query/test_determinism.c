/* An answer has the same bits whichever kernels compute it, and in whatever order its parts run. */
#include "base/cpu.h"
#include "fixtures.h"
#include "query/fold.h"
#include "query/histogram.h"
#include "query/reduce.h"
#include "query/series.h"

static const td_dtype dtypes[] = {TD_FLOAT32,  TD_FLOAT64, TD_FLOAT16,
                                  TD_BFLOAT16, TD_INT16,   TD_COMPLEX64};
static const double thirds[] = {1.0 / 3, 2.0 / 3};
static bool chosen_kernels;

static void use_kernels(bool portable)
{
    td_cpu_avx2 = chosen_kernels && !portable;
}

static td_reduce_options options_for(td_op op, int axis, bool skip_nan)
{
    bool quantile = op == TD_OP_QUANTILE;
    return (td_reduce_options){op, axis < 0, axis, skip_nan, quantile ? thirds : NULL, 2, true};
}

static td_op last_op(td_dtype dtype, td_op last)
{
    return td_dtype_is_complex(dtype) ? TD_OP_MEAN : last;
}

static void compare_reductions(const td_array *rows, int axis)
{
    for (td_op op = TD_OP_SUM; op <= last_op(rows->dtype, TD_OP_QUANTILE); op++) {
        td_reduce_options options = options_for(op, axis, td_random_below(&rng, 2));
        td_value results[2];
        td_code codes[2];
        for (int portable = 0; portable < 2; portable++) {
            use_kernels(portable);
            codes[portable] = td_reduce(rows, &options, TD_GIB, &arena, &results[portable], &err);
        }
        ck_assert_msg(codes[0] == codes[1] &&
                          (codes[0] == TD_OK ? same_bits(&results[0], &results[1])
                                             : codes[0] == TD_ERR_RANGE),
                      "%s of %s on axis %d", td_op_name(op), td_dtype_name(rows->dtype), axis);
    }
}

START_TEST(kernels_agree_on_reductions)
{
    static const int64_t lengths[] = {1, 2, 3, 4, 16, 21, 70};
    for (size_t i = 0; i < TD_COUNT(lengths) * TD_COUNT(lengths); i++) {
        int64_t dims[] = {1 + (int64_t)i % 2, lengths[i / TD_COUNT(lengths)],
                          lengths[i % TD_COUNT(lengths)]};
        td_value rows = random_array(dtypes[_i], 3, dims);
        for (int axis = -1; axis < 3; axis++) {
            compare_reductions(&rows.array, axis);
        }
        td_arena_reset(&arena);
    }
}
END_TEST

START_TEST(kernels_agree_on_ragged_reductions)
{
    static const int64_t at[] = {5, 6, 8, 11, 15, 20, 37, 140, 400};
    for (int64_t width = 1; width <= 3; width++) {
        td_array rows = random_array(dtypes[_i], 2, (int64_t[]){395, width}).array;
        rows.rank = 3;
        rows.dims = (int64_t[]){TD_COUNT(at) - 1, TD_RAGGED, width};
        rows.split_count = 1;
        rows.splits = &(td_splits){at, TD_COUNT(at) - 1};
        compare_reductions(&rows, 1);
    }
}
END_TEST

START_TEST(kernels_and_both_ways_of_folding_agree)
{
    int64_t dims[] = {1, 531};
    td_spec spec = {.dtype = dtypes[_i], .shape = {.rank = 1, .dims = dims + 1}};
    td_value rows[4], added, at_once;
    for (td_op op = TD_OP_SUM; op <= last_op(spec.dtype, TD_OP_STD); op++) {
        td_fold fold = {&spec, op, .state = td_arena_alloc(&arena, td_fold_state_size(&spec, op))};
        double weights[TD_COUNT(rows)];
        use_kernels(false);
        for (size_t i = 0; i < TD_COUNT(rows); i++) {
            rows[i] = random_array(spec.dtype, 2, dims);
            /* The later ones change the unit in which weights are held. */
            double weight = ldexp(1 + td_random_unit(&rng), 62 + (int)i);
            weights[i] = td_fold_check_weight(op, 1, &err) == TD_OK ? weight : 1;
            td_fold_add(&fold, &rows[i], weights[i]);
        }
        assert_ok(td_fold_result(&fold, &arena, &added, &err));
        for (int portable = 0; portable < 2; portable++) {
            use_kernels(portable);
            assert_ok(
                td_fold_all(&spec, op, rows, weights, TD_COUNT(rows), &arena, &at_once, &err));
            ck_assert_msg(same_bits(&added, &at_once), "%s", td_op_name(op));
        }
    }
}
END_TEST

START_TEST(kernels_agree_on_series_and_histograms)
{
    int64_t count = 5000, *steps = TD_ARENA_NEW(&arena, int64_t, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        steps[i] = i % 3000 + (i > 4000 ? i % 7 : 0);
    }
    td_value members[] = {td_value_dense(TD_INT64, 1, &count, steps),
                          random_array(TD_FLOAT64, 1, &count), random_array(TD_INT32, 1, &count),
                          random_array(TD_FLOAT64, 1, &count)};
    td_value rows = {.structure = TD_TUPLE, .count = TD_COUNT(members), .members = members};
    td_value aligned, series[2], histograms[2];
    td_memory_reader memory;
    assert_ok(td_value_copy(&rows, &arena, &aligned, &err));
    td_memory_reader_start(&memory, &aligned, 0, NULL, 0);
    for (int portable = 0; portable < 2; portable++) {
        use_kernels(portable);
        assert_ok(td_series_compute(&memory.reader,
                                    &(td_series_options){.points = 17, .by_time = _i}, TD_GIB,
                                    &arena, &series[portable], &err));
        assert_ok(td_histogram_compute(&members[TD_METRIC_VALUE].array,
                                       &(td_histogram_options){.bins = 9}, TD_GIB, &arena,
                                       &histograms[portable], &err));
    }
    ck_assert(same_bits(&series[0], &series[1]));
    ck_assert(same_bits(&histograms[0], &histograms[1]));
}
END_TEST

static const struct parts_case {
    int64_t dims[2];
    int axis;
} parts_cases[] = {{{180000, 3}, 0}, {{130, 2100}, 0}, {{2700, 100}, 1}};

START_TEST(parts_run_in_any_order)
{
    static const td_op ops[] = {TD_OP_SUM, TD_OP_VAR, TD_OP_ARGMAX, TD_OP_QUANTILE};
    const struct parts_case *c = &parts_cases[_i];
    td_value rows = random_array(TD_FLOAT64, 2, c->dims), forwards, backwards;
    for (size_t i = 0; i < TD_COUNT(ops); i++) {
        td_reduce_options options = options_for(ops[i], c->axis, i > 0);
        assert_ok(td_reduce(&rows.array, &options, TD_GIB, &arena, &forwards, &err));
        td_reduction *reduction = NULL;
        assert_ok(td_reduction_plan(&rows.array, &options, TD_GIB, &arena, &reduction, &err));
        ck_assert_uint_ge(td_reduction_part_count(reduction), 2);
        for (size_t part = td_reduction_part_count(reduction); part-- > 0;) {
            td_reduction_run_part(reduction, part);
        }
        assert_ok(td_reduction_finish(reduction, &backwards, &err));
        ck_assert_msg(same_bits(&forwards, &backwards), "%s", td_op_name(ops[i]));
    }
}
END_TEST

void add_tests(TCase *tc)
{
    chosen_kernels = td_cpu_avx2;
    add_fixtures(tc);
    tcase_add_loop_test(tc, kernels_agree_on_reductions, 0, TD_COUNT(dtypes));
    tcase_add_loop_test(tc, kernels_agree_on_ragged_reductions, 0, TD_COUNT(dtypes));
    tcase_add_loop_test(tc, kernels_and_both_ways_of_folding_agree, 0, TD_COUNT(dtypes));
    tcase_add_loop_test(tc, kernels_agree_on_series_and_histograms, 0, 2);
    tcase_add_loop_test(tc, parts_run_in_any_order, 0, TD_COUNT(parts_cases));
}
