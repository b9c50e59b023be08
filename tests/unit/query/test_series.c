/* A series over any tree of digests is the one that the protocol describes, and reads little. */
#include <float.h>
#include <stdlib.h>

#include "fixtures.h"
#include "query/series.h"

#define MAX_ROWS ((size_t)1 << 19)
#define MAX_LEAVES 4096

static int64_t steps[MAX_ROWS];
static double times[MAX_ROWS], values[MAX_ROWS];
static int32_t workers[MAX_ROWS];
static size_t row_count;

static size_t below(size_t bound)
{
    return td_random_below(&rng, bound);
}

static td_metric_rows rows_between(size_t start, size_t stop)
{
    return (td_metric_rows){steps + start, times + start, workers + start, values + start,
                            stop - start};
}

/* A reader that gives no more than it is asked for, and counts. */
static struct {
    td_metric_reader reader;
    size_t leaf_count, leaf_starts[MAX_LEAVES + 1], section_starts[MAX_LEAVES + 1];
    td_digest leaves[MAX_LEAVES], sections[MAX_LEAVES];
    bool bare[MAX_LEAVES]; /* a section whose leaves have no digests at all */
    size_t listed, listings, reads, fail_at, abandon_at;
    unsigned members;
    atomic_bool unwanted;
} tree;

static const td_digest *digest_of_section(td_metric_reader *reader, size_t section)
{
    (void)reader;
    return tree.sections[section].rows ? &tree.sections[section] : NULL;
}

static td_code list_leaves(td_metric_reader *reader, size_t section, const td_digest **digests,
                           size_t *count, td_error *error)
{
    (void)reader;
    if (++tree.listings + tree.reads == tree.fail_at) {
        return td_fail(error, TD_ERR_IO, "the disk failed");
    }
    tree.listed = section;
    *digests = tree.bare[section] ? NULL : &tree.leaves[tree.section_starts[section]];
    *count = tree.section_starts[section + 1] - tree.section_starts[section];
    return TD_OK;
}

static td_code read_leaf(td_metric_reader *reader, size_t section, size_t leaf, unsigned members,
                         td_metric_rows *rows, td_error *error)
{
    (void)reader;
    if (++tree.reads + tree.listings == tree.fail_at || section != tree.listed) {
        return td_fail(error, TD_ERR_IO, "the disk failed");
    }
    tree.unwanted = tree.reads == tree.abandon_at;
    tree.members |= members;
    const size_t *start = &tree.leaf_starts[tree.section_starts[section] + leaf];
    td_metric_rows all = rows_between(start[0], start[1]);
    *rows = (td_metric_rows){members & 1U << TD_METRIC_STEP ? all.steps : NULL,
                             members & 1U << TD_METRIC_TIME ? all.times : NULL,
                             members & 1U << TD_METRIC_WORKER ? all.workers : NULL,
                             members & 1U << TD_METRIC_VALUE ? all.values : NULL, all.count};
    return TD_OK;
}

static void grow_tree(size_t leaf_rows, size_t section_leaves, bool uneven)
{
    memset(&tree, 0, sizeof tree);
    tree.reader = (td_metric_reader){0, digest_of_section, list_leaves, read_leaf};
    for (size_t row = 0; row < row_count;) {
        td_digest *section = &tree.sections[tree.reader.section_count++];
        for (size_t left = uneven ? below(section_leaves + 1) : section_leaves;
             left > 0 && row < row_count; left--) {
            size_t count = uneven ? 1 + below(leaf_rows) : leaf_rows;
            size_t stop = TD_MIN(row_count, row + count);
            tree.leaves[tree.leaf_count] = td_digest_of(rows_between(row, stop));
            td_digest_merge(section, &tree.leaves[tree.leaf_count]);
            tree.leaf_starts[++tree.leaf_count] = row = stop;
        }
        tree.section_starts[tree.reader.section_count] = tree.leaf_count;
    }
}

static void lose_digests(void)
{
    for (size_t i = 0; i < tree.leaf_count; i++) {
        tree.leaves[i].rows *= below(5) > 0;
    }
    for (size_t i = 0; i < tree.reader.section_count; i++) {
        tree.sections[i].rows *= below(3) > 0;
        tree.bare[i] = below(6) == 0;
    }
}

/* The reference: sort the selected rows, and apply the protocol's formula to each. */
static size_t chosen[MAX_ROWS];

static int compare_steps(const void *a, const void *b)
{
    int64_t x = steps[*(const size_t *)a], y = steps[*(const size_t *)b];
    return (x > y) - (x < y);
}

static int compare_times(const void *a, const void *b)
{
    double x = times[*(const size_t *)a], y = times[*(const size_t *)b];
    return (x > y) - (x < y);
}

static bool is_selected(const td_series_options *options, size_t row)
{
    const td_series_bound *start = &options->start, *stop = &options->stop;
    if (options->has_worker && workers[row] != options->worker) {
        return false;
    }
    if (options->by_time) {
        return isfinite(times[row]) && (!start->given || times[row] >= start->time) &&
               (!stop->given || times[row] < stop->time);
    }
    return (!start->given || steps[row] >= start->step) &&
           (!stop->given || steps[row] < stop->step);
}

static int64_t formula(const td_series_options *options, size_t row, size_t low, size_t high)
{
    int64_t group = options->by_time
                        ? (int64_t)((times[row] - times[low]) * (double)options->points /
                                    (times[high] - times[low]))
                        : (int64_t)(((__int128)steps[row] - steps[low]) * options->points /
                                    ((__int128)steps[high] - steps[low]));
    return TD_MIN(group, options->points - 1);
}

static bool same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool point_is_right(const td_value *result, size_t point, bool by_time, const size_t *rows,
                           size_t count)
{
    long double sum = 0, magnitude = 0;
    double min = NAN, max = NAN;
    int64_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[rows[i]];
        if (isfinite(value)) {
            finite++;
            sum += value;
            magnitude += fabs(value);
            min = fmin(min, value);
            max = fmax(max, value);
        }
    }
    union {
        int64_t whole;
        double real;
    } got[7] = {0};
    for (size_t i = 0; i < result->count; i++) {
        memcpy(&got[i], (const int64_t *)result->members[i].array.data + point, sizeof got[i]);
    }
    size_t last = rows[count - 1];
    if (result->count == TD_COUNT(got) &&
        (by_time ? got[6].real != times[last] : got[6].whole != steps[last])) {
        return false;
    }
    return (by_time ? got[0].real == times[rows[0]] : got[0].whole == steps[rows[0]]) &&
           (finite ? fabsl((long double)got[1].real * finite - sum) <= 1e-12 * magnitude
                   : isnan(got[1].real)) &&
           same(got[2].real, min) && same(got[3].real, max) && got[4].whole == finite &&
           got[5].whole == (int64_t)count - finite;
}

static bool is_right(td_metric_reader *reader, const td_series_options *options)
{
    td_value result;
    assert_ok(td_series_compute(reader, options, TD_GIB, &arena, &result, &err));
    int (*compare)(const void *, const void *) = options->by_time ? compare_times : compare_steps;
    size_t count = 0, point = 0, points = (size_t)result.members[0].array.count;
    for (size_t row = 0; row < row_count; row++) {
        chosen[count] = row;
        count += is_selected(options, row);
    }
    qsort(chosen, count, sizeof *chosen, compare);
    int64_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        distinct += i == 0 || compare(&chosen[i - 1], &chosen[i]) != 0;
    }
    for (size_t start = 0, stop = 1; stop <= count; stop++) {
        size_t low = chosen[0], high = chosen[count - 1];
        if (stop < count &&
            (distinct <= options->points ? compare(&chosen[start], &chosen[stop]) == 0
                                         : formula(options, chosen[start], low, high) ==
                                               formula(options, chosen[stop], low, high))) {
            continue;
        }
        if (point == points ||
            !point_is_right(&result, point++, options->by_time, chosen + start, stop - start)) {
            return false;
        }
        start = stop;
    }
    return point == points && result.count == (options->with_ends ? 7U : 6U);
}

static double maybe(const double *odd, size_t count, size_t one_in, double usual)
{
    return below(one_in) == 0 ? odd[below(count)] : usual;
}

static void make_random_rows(size_t count)
{
    static const double odd_times[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
    static const double odd_values[] = {NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, 1e280, -0.0};
    size_t rarity = (size_t[]){2, 40, 1000, SIZE_MAX}[below(4)];
    size_t repeats = (size_t[]){1, 1, 4, 150}[below(4)], spread = below(2) ? 1 : 1 + below(300);
    size_t worker_count = 1 + below(4), turn = below(2) ? 1 : 1 + below(200);
    int64_t level = below(2) ? 0 : -100, stride = (int64_t[]){1, 1, 7, -1, 0}[below(5)];
    double epoch = below(2) ? 1.75e9 : 0;
    bool extremes = below(8) == 0;
    row_count = count;
    for (size_t row = 0; row < count; row++) {
        level += (row % repeats == 0 ? stride : 0) - (below(700) ? 0 : (int64_t)below(300));
        int64_t step = level + (int64_t)below(spread);
        steps[row] = extremes && below(100) == 0 ? (below(2) ? INT64_MIN : INT64_MAX) : step;
        times[row] = maybe(odd_times, TD_COUNT(odd_times), rarity, epoch + (double)step / 10);
        values[row] = maybe(odd_values, TD_COUNT(odd_values), rarity, td_random_unit(&rng) - 0.3);
        workers[row] = (int32_t)(row / turn % worker_count) * 2 - 2;
    }
}

static td_series_bound random_bound(void)
{
    size_t row = below(row_count);
    bool given = row_count > 0 && below(3) == 0 && !isnan(times[row]);
    return (td_series_bound){given, steps[row], times[row] + (below(2) ? 0 : 0.01)};
}

static td_series_options random_options(void)
{
    td_series_options options = {.points = 1 + (int64_t)below((size_t[]){3, 30, 3000}[below(3)])};
    options.by_time = below(2);
    options.start = random_bound();
    options.stop = random_bound();
    options.has_worker = below(3) == 0;
    options.with_ends = options.points % 4 != 0;
    options.worker = (int32_t)below(5) - 2;
    return options;
}

START_TEST(any_tree_gives_the_series_of_its_rows)
{
    rng = (td_random){(uint64_t)_i};
    for (int trial = 0; trial < 100; trial++) {
        make_random_rows(below(trial % 10 ? 2000 : 3));
        grow_tree((size_t[]){8, 60, TD_LEAF_ROWS}[trial % 3], 6, true);
        if (trial % 2) {
            lose_digests();
        }
        for (int query = 0; query < 8; query++) {
            td_series_options options = random_options();
            ck_assert_msg(is_right(&tree.reader, &options), "trial %d, query %d", trial, query);
        }
        td_arena_reset(&arena);
    }
}
END_TEST

START_TEST(rows_in_memory_may_have_digests_for_any_of_their_leaves)
{
    for (int trial = 0; trial < 100; trial++) {
        make_random_rows(below(6000));
        int64_t count = (int64_t)row_count;
        td_value members[] = {td_value_dense(TD_INT64, 1, &count, steps),
                              td_value_dense(TD_FLOAT64, 1, &count, times),
                              td_value_dense(TD_INT32, 1, &count, workers),
                              td_value_dense(TD_FLOAT64, 1, &count, values)};
        td_value rows = {.structure = TD_RECORD, .count = TD_COUNT(members), .members = members};
        td_digest digests[6000 / TD_LEAF_ROWS];
        size_t lead = below(row_count / 2 + 1),
               digested = below((row_count - lead) / TD_LEAF_ROWS + 1);
        for (size_t i = 0, at = lead; i < digested; i++, at += TD_LEAF_ROWS) {
            digests[i] = td_digest_of(
                (td_metric_rows){steps + at, times + at, workers + at, values + at, TD_LEAF_ROWS});
        }
        td_memory_reader memory;
        td_memory_reader_start(&memory, &rows, (int64_t)lead, digests, digested);
        for (int query = 0; query < 4; query++) {
            td_series_options options = random_options();
            ck_assert_msg(is_right(&memory.reader, &options), "trial %d, query %d", trial, query);
        }
        td_arena_reset(&arena);
    }
}
END_TEST

/* In 128 sections of 32 leaves. Workers take turns, of `turn` rows. */
static void make_ordered_rows(size_t repeats, size_t turn)
{
    row_count = MAX_ROWS;
    for (size_t row = 0; row < row_count; row++) {
        steps[row] = (int64_t)(row / repeats);
        times[row] = 1.75e9 + (double)row / 10;
        workers[row] = (int32_t)(row / turn % 4);
        values[row] = td_random_unit(&rng);
    }
    grow_tree(MAX_ROWS / MAX_LEAVES, 32, false);
}

#define BY_STEP (1U << TD_METRIC_STEP | 1U << TD_METRIC_VALUE)
#define BY_TIME (1U << TD_METRIC_TIME | 1U << TD_METRIC_VALUE)
#define BY_WORKER (BY_STEP | 1U << TD_METRIC_WORKER)

static const struct cost_case {
    const char *label;
    size_t repeats, turn;
    td_series_options options;
    size_t reads, listings; /* at most */
    unsigned members;
} cost_cases[] = {
    {"by step", 1, 1, {.points = 51}, 52, 52, BY_STEP},
    {"by time", 1, 1, {.points = 51, .by_time = true}, 52, 52, BY_TIME},
    {"one point", 1, 1, {.points = 1}, 0, 0, 0},
    {"bounds",
     1,
     1,
     {.points = 51, .start = {true, 5001, 0}, .stop = {true, 400001, 0}},
     55,
     55,
     BY_STEP},
    {"past the end", 1, 1, {.points = 51, .start = {true, MAX_ROWS, 0}}, 0, 0, 0},
    {"few steps", 10007, 1, {.points = 1000}, 53, 110, BY_STEP},
    {"a worker alone", 1, MAX_ROWS / 4, {.points = 21, .has_worker = true}, 22, 22, BY_STEP},
    {"no such worker", 1, 1, {.points = 51, .has_worker = true, .worker = 4}, 0, 0, 0},
    {"workers in turn", 4, 1, {.points = 51, .has_worker = true}, MAX_LEAVES + 3, 130, BY_WORKER},
};

START_TEST(ordered_rows_cost_about_a_leaf_for_each_point)
{
    const struct cost_case *c = &cost_cases[_i];
    make_ordered_rows(c->repeats, c->turn);
    ck_assert_msg(is_right(&tree.reader, &c->options), "%s", c->label);
    ck_assert_msg(tree.reads <= c->reads && tree.listings <= c->listings &&
                      tree.members == c->members,
                  "%s: %zu reads, %zu listings, members %#x", c->label, tree.reads, tree.listings,
                  tree.members);
}
END_TEST

START_TEST(a_leaf_with_no_digest_is_read_twice)
{
    make_random_rows(3000);
    grow_tree(100, 4, false);
    memset(tree.sections, 0, sizeof tree.sections);
    memset(tree.leaves, 0, sizeof tree.leaves);
    ck_assert(is_right(&tree.reader, &(td_series_options){.points = 10}));
    ck_assert_uint_eq(tree.reads, 2 * tree.leaf_count);
}
END_TEST

START_TEST(a_failure_or_an_unwanted_result_ends_the_reading)
{
    td_series_options options = {.points = 40, .has_worker = true};
    td_value result;
    make_ordered_rows(4, 1);
    tree.sections[0].rows = 0;
    arena.unwanted = &tree.unwanted;
    for (size_t at = 1; at < 12; at++) {
        tree.reads = tree.listings = tree.abandon_at = 0;
        tree.unwanted = false;
        tree.fail_at = at;
        assert_fails(td_series_compute(&tree.reader, &options, TD_GIB, &arena, &result, &err),
                     TD_ERR_IO, "the disk failed");
        tree.reads = tree.fail_at = 0;
        tree.abandon_at = at;
        assert_ok(td_series_compute(&tree.reader, &options, TD_GIB, &arena, &result, &err));
        ck_assert_uint_eq(tree.reads, at);
    }
}
END_TEST

START_TEST(rows_outside_their_digest_are_an_error)
{
    td_value result;
    make_ordered_rows(1, 1);
    steps[MAX_ROWS / 3] = _i ? -1 : INT64_MAX;
    assert_fails(td_series_compute(&tree.reader, &(td_series_options){.points = 3}, TD_GIB, &arena,
                                   &result, &err),
                 TD_ERR_IO, "do not match");
}
END_TEST

START_TEST(a_digest_has_the_ranges_of_its_rows)
{
    td_metric_rows rows = {(int64_t[]){5, -2, 9, 3}, (double[]){1.5, -3, -0.5, 1},
                           (int32_t[]){2, 7, -1, 2}, (double[]){4, NAN, -1, 0x1p1000}, 4};
    td_digest want = {4,       -2, 9,       td_key_of_time(-3), td_key_of_time(1.5), -1, 7, 3, 3,
                      0x1p900, -1, 0x1p1000};
    td_digest got = td_digest_of(rows), merged = {0};
    ck_assert_mem_eq(&got, &want, sizeof want);
    for (size_t i = 0; i < rows.count; i++) {
        td_digest one = td_digest_of(
            (td_metric_rows){rows.steps + i, rows.times + i, rows.workers + i, rows.values + i, 1});
        td_digest_merge(&merged, &one);
        td_digest_merge(&merged, &(td_digest){0});
    }
    ck_assert_mem_eq(&merged, &want, sizeof want);
    rows.values = NULL;
    got = td_digest_of(rows);
    ck_assert(got.rows == 4 && got.finite == 0 && got.min > got.max);
}
END_TEST

static const int64_t three[] = {3};

static const struct check_case {
    td_spec value;
    td_series_options options;
    td_code code;
    const char *says;
} check_cases[] = {
    {{.dtype = TD_FLOAT64}, {.points = 1}, TD_OK, ""},
    {{.shape.rank = TD_UNKNOWN_RANK}, {.points = 1}, TD_OK, ""},
    {{.dtype = TD_STRING}, {.points = 1}, TD_ERR_INVALID, "got string of shape []"},
    {{.dtype = TD_FLOAT64, .shape = {1, three, NULL}},
     {.points = 1},
     TD_ERR_INVALID,
     "of shape [3]"},
    {{.structure = TD_RECORD}, {.points = 1}, TD_ERR_INVALID, "got a record"},
    {{.dtype = TD_FLOAT64}, {.points = 0}, TD_ERR_INVALID, "at least 1"},
    {{.dtype = TD_FLOAT64},
     {.points = 1, .by_time = true, .stop = {true, 0, NAN}},
     TD_ERR_INVALID,
     "got NaN"},
    {{.dtype = TD_FLOAT64}, {.points = INT64_MAX}, TD_ERR_LIMIT, "fewer points"},
};

START_TEST(only_scalar_numbers_and_sound_options_pass)
{
    const struct check_case *c = &check_cases[_i];
    td_spec members[TD_METRIC_MEMBER_COUNT] = {[TD_METRIC_VALUE] = c->value};
    td_spec spec = {.structure = TD_RECORD, .count = TD_COUNT(members), .members = members};
    assert_fails(td_series_check(&spec, &c->options, TD_GIB, &err), c->code, c->says);
}
END_TEST

void add_tests(TCase *tc)
{
    add_fixtures(tc);
    tcase_add_loop_test(tc, any_tree_gives_the_series_of_its_rows, 0, 6);
    tcase_add_test(tc, rows_in_memory_may_have_digests_for_any_of_their_leaves);
    tcase_add_loop_test(tc, ordered_rows_cost_about_a_leaf_for_each_point, 0, TD_COUNT(cost_cases));
    tcase_add_test(tc, a_leaf_with_no_digest_is_read_twice);
    tcase_add_test(tc, a_failure_or_an_unwanted_result_ends_the_reading);
    tcase_add_loop_test(tc, rows_outside_their_digest_are_an_error, 0, 2);
    tcase_add_test(tc, a_digest_has_the_ranges_of_its_rows);
    tcase_add_loop_test(tc, only_scalar_numbers_and_sound_options_pass, 0, TD_COUNT(check_cases));
}
