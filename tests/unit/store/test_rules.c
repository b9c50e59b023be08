/* Edges of buffers, priorities, metrics, accumulators and writers. */
#include <float.h>
#include <math.h>

#include "fixture.h"

static fixture f;

static void set_up(void)
{
    open_store(&f, usual_config());
}

static void tear_down(void)
{
    close_store(&f);
}

static td_code add_ragged(int64_t rows, int64_t inner, const int64_t *bounds)
{
    static const int16_t data[] = {1, 2, 3, 4, 5, 6, 7, 8};
    int64_t dims[] = {rows, TD_RAGGED, inner};
    td_splits splits = {bounds, rows};
    td_value value = {.array = {.dtype = TD_INT16,
                                .rank = 3,
                                .dims = dims,
                                .split_count = 1,
                                .splits = &splits,
                                .count = bounds[rows] * inner,
                                .data = data}};
    return extend(&f, "b", &value);
}

static td_code fix_shape(int64_t length)
{
    int64_t dims[] = {length, TD_RAGGED};
    return finish(&f, td_prepare_set_shape(begin(&f), TD_STR("b"), (td_member_keys){0},
                                           &(td_shape){2, dims, NULL}, &err));
}

START_TEST(set_shape_fixes_a_ragged_dimension_of_the_rows_held)
{
    assert_ok(add_ragged(3, 1, (int64_t[]){0, 1, 3, 5}));
    assert_fails(fix_shape(2), TD_ERR_SHAPE, "\"b\": a row that it holds would not fit");
    assert_ok(drain(&f, "b", 1));
    assert_ok(fix_shape(2));
    assert_fails(add_ragged(1, 1, (int64_t[]){0, 3}), TD_ERR_SHAPE, "inconsistent shape");
    assert_ok(add_ragged(1, 1, (int64_t[]){0, 2}));
    assert_ok(drain(&f, "b", 1));
    td_view view;
    assert_ok(td_entry_view(entry_of(&f, "b"), &f.arena, &view, &err));
    ck_assert(view.rows.array.split_count == 0 && view.rows.array.count == 4);
    const int16_t expected[] = {4, 5, 1, 2};
    ck_assert(memcmp(view.rows.array.data, expected, sizeof expected) == 0);
    td_pin_release(view.pin);
}
END_TEST

static td_code append_row(td_value row)
{
    return finish(&f, td_prepare_append(begin(&f), TD_STR("b"), entry_of(&f, "b"), &row, TD_ONE_ROW,
                                        &(td_append_options){.create = true}, &err));
}

START_TEST(a_row_is_stored_as_it_came_only_if_nothing_differs)
{
    const int64_t square[] = {2, 2}, flat[] = {1, 4};
    const int8_t bytes[] = {1, 2, 3, 4};
    td_value row = td_value_dense(TD_INT8, 2, square, bytes), by_column = row;
    by_column.array.layout = (const uint8_t[]){0, 1};
    assert_ok(append_row(row));
    assert_ok(append_row(row));
    assert_ok(append_row(by_column));
    assert_ok(append_row(td_value_dense(TD_INT16, 2, square, (int16_t[]){5, 6, 7, 8})));
    assert_fails(append_row(td_value_dense(TD_INT8, 2, flat, bytes)), TD_ERR_SHAPE, "\"b\"");
    td_view view;
    assert_ok(td_entry_view(entry_of(&f, "b"), &f.arena, &view, &err));
    const int8_t expected[] = {1, 2, 3, 4, 1, 2, 3, 4, 1, 3, 2, 4, 5, 6, 7, 8};
    ck_assert(view.size == 4 && memcmp(view.rows.array.data, expected, sizeof expected) == 0);
    td_pin_release(view.pin);
}
END_TEST

START_TEST(rows_of_no_bytes_cannot_overflow_a_count)
{
    int64_t half = INT64_MAX / 2 + 1, dims[] = {half, 0};
    td_value rows = td_value_dense(TD_INT8, 2, dims, "");
    assert_ok(extend(&f, "many", &rows));
    assert_fails(extend(&f, "many", &rows), TD_ERR_LIMIT, "overflow");
    ck_assert(info_of(&f, "many").size == half && info_of(&f, "many").capacity == half);
    assert_ok(add_ragged(1, 0, (int64_t[]){0, half}));
    assert_fails(add_ragged(1, 0, (int64_t[]){0, half}), TD_ERR_LIMIT, "\"b\"");
}
END_TEST

static void prioritize(const double *priorities)
{
    for (int i = 0; i < 7; i++) {
        assert_ok(append_number(&f, "b", i));
    }
    assert_ok(drain(&f, "b", 3));
    assert_ok(finish(&f, td_prepare_set_priorities(begin(&f), entry_of(&f, "b"),
                                                   (int64_t[]){3, 4, 5, 6}, priorities, 4, &err)));
}

static const double scales[] = {1, DBL_MAX / 4, 0x1p-1000};

START_TEST(draws_follow_priorities_of_any_size)
{
    const double shares[] = {0.125, 0, 0.375, 0.5}, scale = scales[_i];
    prioritize((double[]){scale, 0, 3 * scale, 4 * scale});
    td_sample_options options = {20000, true, true, 1};
    td_draws draws;
    assert_ok(td_entry_sample(entry_of(&f, "b"), &options, TD_MIB, &f.arena, &draws, &err));
    double seen[4] = {0}, worst = 0;
    for (int64_t i = 0; i < options.count; i++) {
        seen[draws.indices[i]] += 1.0 / (double)options.count;
        worst = fmax(worst, fabs(draws.probabilities[i] - shares[draws.indices[i]]));
    }
    ck_assert(worst < 1e-15 && seen[1] == 0);
    for (size_t i = 0; i < TD_COUNT(shares); i++) {
        ck_assert_double_eq_tol(seen[i], shares[i], 0.015);
    }
    assert_fails(td_entry_sample(entry_of(&f, "b"), &options, TD_KIB, &f.arena, &draws, &err),
                 TD_ERR_LIMIT, "\"b\": a sample of 20000 rows");
}
END_TEST

START_TEST(each_of_many_workers_has_its_own_default_step)
{
    for (int round = 0; round < 2; round++) {
        for (int32_t worker = -500; worker < 500; worker++) {
            int64_t step = worker;
            assert_ok(log_number(&f, "r", "x", 0, round ? NULL : &step, worker * 65536));
        }
    }
    td_view view;
    assert_ok(td_entry_view(entry_of(&f, "r/x"), &f.arena, &view, &err));
    const int64_t *steps = view.rows.members[0].array.data;
    for (int i = 0; i < 1000; i++) {
        ck_assert_int_eq(steps[1000 + i], steps[i] + 1);
    }
    td_pin_release(view.pin);
    assert_ok(log_number(&f, "r", "x", 0, &(int64_t){INT64_MAX}, 1));
    assert_fails(log_number(&f, "r", "x", 0, NULL, 1), TD_ERR_INVALID, "does not fit int64");
}
END_TEST

static const struct persist_case {
    int64_t floats;
    td_choice asked;
    bool create, persists;
} persist_cases[] = {
    {16384, TD_BY_DEFAULT, false, true}, {16385, TD_BY_DEFAULT, false, false},
    {16384, TD_BY_DEFAULT, true, true},  {16385, TD_BY_DEFAULT, true, false},
    {16385, TD_YES, true, true},         {1, TD_NO, true, false},
};

START_TEST(a_large_accumulator_persists_only_if_asked)
{
    const struct persist_case *c = &persist_cases[_i];
    static const float zeros[16385];
    if (c->create) {
        assert_ok(create_open(&f, "a", (td_create_options){.op = TD_OP_SUM, .persist = c->asked}));
    }
    td_value value = td_value_dense(TD_FLOAT32, 1, &c->floats, zeros);
    assert_ok(td_prepare_accumulate(begin(&f), TD_STR("a"), entry_of(&f, "a"), &value,
                                    &(td_accumulate_options){0}, &err));
    ck_assert(f.change.first->journalled && f.change.last->journalled == c->persists);
    td_change_apply(&f.change);
    ck_assert(info_of(&f, "a").persist == c->persists);
    ck_assert((td_store_persistent_bytes(f.store) > 64 * TD_KIB) == c->persists);
}
END_TEST

static uint64_t last_write_of(uint64_t id)
{
    td_writer *writer = NULL;
    assert_ok(td_writer_attach(f.store, id, &writer, &err));
    uint64_t last = td_writer_state_of(writer)->last;
    td_writer_detach(f.store, writer);
    return last;
}

START_TEST(a_writer_is_kept_for_a_day_or_while_attached)
{
    td_writer *writers[2];
    for (uint64_t i = 0; i < 2; i++) {
        assert_ok(td_writer_attach(f.store, 1 + i, &writers[i], &err));
        assert_ok(td_prepare_writer_mark(begin(&f), writers[i], 5, &err));
        ck_assert(!td_change_is_journalled(&f.change));
        td_change_apply(&f.change);
    }
    td_writer_detach(f.store, writers[1]);
    td_store_expire_writers(f.store, f.now + 86399);
    ck_assert_uint_eq(last_write_of(2), 5);
    td_store_expire_writers(f.store, f.now + 86401);
    ck_assert(last_write_of(1) == 5 && last_write_of(2) == 0);
}
END_TEST

START_TEST(a_writer_keeps_its_first_refusal_even_with_no_memory)
{
    td_writer *writer = NULL;
    assert_ok(td_writer_attach(f.store, 1, &writer, &err));
    f.root.limit = _i ? f.root.used : f.root.limit;
    const td_error refusals[] = {{TD_ERR_SHAPE, "first"}, {TD_ERR_DTYPE, "second"}};
    for (uint64_t i = 0; i < 2; i++) {
        assert_ok(
            finish(&f, td_prepare_writer_refusal(begin(&f), writer, 1 + i, &refusals[i], &err)));
    }
    const td_writer_state *state = td_writer_state_of(writer);
    ck_assert(state->last == 2 && state->refusals.count == 2 &&
              state->refusals.code == TD_ERR_SHAPE);
    ck_assert_ptr_nonnull(strstr(state->refusals.message, _i ? "no memory" : "first"));
    assert_ok(finish(&f, td_prepare_writer_reported(begin(&f), writer, &err)));
    ck_assert(state->last == 2 && state->refusals.count == 0);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, set_up, tear_down);
    tcase_add_test(tc, set_shape_fixes_a_ragged_dimension_of_the_rows_held);
    tcase_add_test(tc, a_row_is_stored_as_it_came_only_if_nothing_differs);
    tcase_add_test(tc, rows_of_no_bytes_cannot_overflow_a_count);
    tcase_add_loop_test(tc, draws_follow_priorities_of_any_size, 0, TD_COUNT(scales));
    tcase_add_test(tc, each_of_many_workers_has_its_own_default_step);
    tcase_add_loop_test(tc, a_large_accumulator_persists_only_if_asked, 0, TD_COUNT(persist_cases));
    tcase_add_test(tc, a_writer_is_kept_for_a_day_or_while_attached);
    tcase_add_loop_test(tc, a_writer_keeps_its_first_refusal_even_with_no_memory, 0, 2);
}
