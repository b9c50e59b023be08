#include <math.h>

#include "model.h"
#include "query/series.h"
#include "store/state.h"

#define MOST_RUNS 3
#define MOST_TOKENS 4

/* A row is {number: int64 [], tokens: int16 [?, ?], notes: string [2]}. */
td_value make_rows(const model_row *rows, int64_t count)
{
    static const td_str names[] = {TD_STR_INIT("number"), TD_STR_INIT("tokens"),
                                   TD_STR_INIT("notes")};
    static int64_t numbers[MODEL_ROWS], outer[MODEL_ROWS + 1], inner[MOST_RUNS * MODEL_ROWS + 1];
    static int64_t offsets[2 * MODEL_ROWS + 1], token_dims[3], note_dims[2];
    static int16_t tokens[MOST_RUNS * MOST_TOKENS * MODEL_ROWS];
    static char text[2 * MOST_TOKENS * MODEL_ROWS];
    static td_splits splits[2];
    static td_value members[3];
    int64_t runs = 0, token_count = 0, letters = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t number = numbers[i] = rows[i].number;
        for (int64_t run = 0; run < number % MOST_RUNS; run++) {
            for (int64_t k = 0; k < (number + run) % MOST_TOKENS; k++) {
                tokens[token_count++] = (int16_t)(number + k);
            }
            inner[++runs] = token_count;
        }
        outer[i + 1] = runs;
        for (int64_t note = 1; note <= 2; note++) {
            for (int64_t k = 0; k < number / note % MOST_TOKENS; k++) {
                text[letters++] = (char)('a' + (number + k) % 26);
            }
            offsets[2 * i + note] = letters;
        }
    }
    token_dims[0] = note_dims[0] = count;
    token_dims[1] = token_dims[2] = TD_RAGGED;
    note_dims[1] = 2;
    splits[0] = (td_splits){outer, count};
    splits[1] = (td_splits){inner, runs};
    members[0] = td_value_dense(TD_INT64, 1, note_dims, numbers);
    members[1].array = (td_array){.dtype = TD_INT16,
                                  .rank = 3,
                                  .dims = token_dims,
                                  .split_count = 2,
                                  .splits = splits,
                                  .count = token_count,
                                  .data = tokens};
    members[2].array = (td_array){.dtype = TD_STRING,
                                  .rank = 2,
                                  .dims = note_dims,
                                  .count = 2 * count,
                                  .data = text,
                                  .offsets = offsets};
    return (td_value){.structure = TD_RECORD, .count = 3, .members = members, .names = names};
}

static bool same_bounds(td_splits a, td_splits b)
{
    bool same = a.count == b.count;
    for (int64_t i = 0; same && i <= a.count; i++) {
        same = a.at[i] - a.at[0] == b.at[i] - b.at[0];
    }
    return same;
}

static bool same_array(const td_array *a, const td_array *b)
{
    bool same = td_array_check(a, &err) == TD_OK && a->count == b->count &&
                a->split_count == b->split_count &&
                (!td_dtype_is_text(b->dtype) || same_bounds((td_splits){a->offsets, a->count},
                                                            (td_splits){b->offsets, b->count})) &&
                memcmp(a->data, b->data, td_array_data_size(b)) == 0;
    for (int i = 0; same && i < a->split_count; i++) {
        same = same_bounds(a->splits[i], b->splits[i]);
    }
    return same;
}

static bool same_metric_rows(const td_value *members, const model_entry *expected)
{
    const int64_t *steps = members[TD_METRIC_STEP].array.data;
    const int32_t *workers = members[TD_METRIC_WORKER].array.data;
    const double *values = members[TD_METRIC_VALUE].array.data;
    bool same = members[TD_METRIC_VALUE].array.count == expected->size;
    for (int64_t i = 0; same && i < expected->size; i++) {
        model_row row = expected->rows[i];
        same = steps[i] == row.step && workers[i] == row.worker && values[i] == (double)row.number;
    }
    return same;
}

void check_view(const td_view *view, const model_entry *expected, bool metric)
{
    ck_assert(view->size == expected->size && view->first == expected->total - expected->size);
    if (metric) {
        ck_assert(same_metric_rows(view->rows.members, expected));
    } else if (view->size > 0) {
        td_value rows = make_rows(expected->rows, expected->size);
        ck_assert(same_array(&view->rows.members[0].array, &rows.members[0].array) &&
                  same_array(&view->rows.members[1].array, &rows.members[1].array) &&
                  same_array(&view->rows.members[2].array, &rows.members[2].array));
    }
}

static void check_draws(fixture *f, td_entry *entry, const model_entry *expected)
{
    double total = 0;
    td_sample_options all = {.prioritized = true, .seed = (uint64_t)f->now};
    for (int64_t i = 0; i < expected->size; i++) {
        total += expected->rows[i].priority;
        all.count += expected->rows[i].priority > 0;
    }
    td_draws draws;
    assert_ok(td_entry_sample(entry, &all, TD_MIB, &f->arena, &draws, &err));
    bool drawn[MODEL_ROWS] = {0}, right = true;
    for (int64_t i = 0; i < all.count; i++) {
        int64_t row = draws.indices[i];
        right = right && row < expected->size && !drawn[row] && draws.probabilities[i] > 0 &&
                draws.probabilities[i] == expected->rows[row].priority / total;
        drawn[row % MODEL_ROWS] = true;
    }
    all.count++;
    ck_assert(right &&
              td_entry_sample(entry, &all, TD_MIB, &f->arena, &draws, &err) == TD_ERR_RANGE);
}

static void check_summary(const td_metric_summary *summary, const model *expected)
{
    const model_entry *entry =
        &expected->entries[td_str_is(summary->key, "loss") ? LOSS : ACCURACY];
    ck_assert(summary->count == entry->size && summary->has_extremes == (entry->size > 0));
    double min = INFINITY, max = -INFINITY;
    for (int64_t i = 0; i < entry->size; i++) {
        min = fmin(min, (double)entry->rows[i].number);
        max = fmax(max, (double)entry->rows[i].number);
    }
    if (entry->size > 0) {
        model_row last = entry->rows[entry->size - 1];
        ck_assert(summary->min == min && summary->max == max && summary->step == last.step &&
                  summary->last == (double)last.number);
    }
}

static void check_entry(fixture *f, int index, const model_entry *expected)
{
    td_entry *entry = entry_of(f, model_names[index]);
    ck_assert(!entry == !expected->exists);
    if (!entry) {
        return;
    }
    td_view view;
    if (index == SUM) {
        assert_ok(td_entry_fold_result(entry, &f->arena, &view.rows, &err));
        ck_assert(*(const int64_t *)view.rows.array.data == expected->sum &&
                  entry->size == expected->size && entry->first + entry->size == expected->total);
        return;
    }
    reading r;
    assert_ok(start_reading(&r, entry));
    check_view(&r.view, expected, index >= LOSS);
    stop_reading(&r);
    check_draws(f, entry, expected);
}

void check_model(fixture *f, const model *expected)
{
    for (int i = 0; i < MODEL_ENTRIES; i++) {
        check_entry(f, i, &expected->entries[i]);
    }
    td_run_info *runs = NULL;
    size_t count = 0;
    assert_ok(list_runs(f->store, &f->arena, &runs, &count));
    for (size_t i = 0; count > 0 && i < runs->metric_count; i++) {
        check_summary(&runs->metrics[i], expected);
    }
}
