/* A row that is changed behind the store's back shows whether a call looks at it. */
#include "fixture.h"
#include "store/metric.h"

#define ROWS 20000
#define WORKERS 4

static void log_falling(fixture *f, int64_t first, int64_t end, int64_t max_rows)
{
    for (int64_t row = first; row < end; row++) {
        int64_t step = row / WORKERS;
        double number = (double)-row;
        td_value value = td_value_dense(TD_FLOAT64, 0, NULL, &number);
        td_log_batch batch = {.run = TD_STR("r"),
                              .key_count = 1,
                              .keys = &TD_STR("loss"),
                              .values = &value,
                              .form = TD_ONE_ROW,
                              .row_count = 1,
                              .steps = &step,
                              .worker = (int32_t)(row % WORKERS)};
        td_metric_options options = {.max_rows = max_rows};
        ck_assert(finish(f, td_prepare_log(begin(f), &batch, &options, &err)) == TD_OK);
    }
}

START_TEST(runs_looks_at_no_row_in_the_middle_of_a_capped_metric)
{
    fixture f;
    open_store(&f, usual_config());
    log_falling(&f, 0, ROWS, ROWS);
    ((double *)td_metric_column(entry_of(&f, "r/loss"), TD_METRIC_VALUE))[ROWS / 2] = 1;
    for (int64_t gone = 1; gone < 2000; gone++) {
        log_falling(&f, ROWS + gone - 1, ROWS + gone, ROWS);
        td_run_info *runs = NULL;
        size_t count = 0;
        assert_ok(list_runs(f.store, &f.arena, &runs, &count));
        ck_assert_double_eq(runs->metrics->max, (double)-gone);
        ck_assert_int_eq(runs->metrics->means.high.step, gone / WORKERS);
    }
    close_store(&f);
}
END_TEST

START_TEST(a_rewind_neither_looks_at_early_rows_nor_moves_them)
{
    fixture f;
    open_store(&f, usual_config());
    log_falling(&f, 0, ROWS, 0);
    td_entry *entry = entry_of(&f, "r/loss");
    int64_t *steps = (int64_t *)td_metric_column(entry, TD_METRIC_STEP);
    for (int32_t worker = 0; worker < WORKERS; worker++) {
        steps[ROWS / 2 + worker] = ROWS;
    }
    for (int32_t worker = 0; worker < WORKERS; worker++) {
        int64_t step = ROWS / WORKERS - 10;
        assert_ok(finish(&f, td_prepare_rewind(begin(&f), TD_STR("r"), step, &worker, NULL, &err)));
        ck_assert_int_eq(f.change.outcome, 10);
        ck_assert_ptr_eq(td_metric_column(entry, TD_METRIC_STEP), steps);
    }
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, runs_looks_at_no_row_in_the_middle_of_a_capped_metric);
    tcase_add_test(tc, a_rewind_neither_looks_at_early_rows_nor_moves_them);
}
