#include "store/metric.h"

#include "disk/metric_reader.h"
#include "store/entry.h"
#include "store/errand.h"
#include "store/stage.h"

static const td_str names[] = {TD_STR_INIT("step"), TD_STR_INIT("time"), TD_STR_INIT("worker"),
                               TD_STR_INIT("value")};

static const td_spec scalar_members[] = {
    {.dtype = TD_INT64}, {.dtype = TD_FLOAT64}, {.dtype = TD_INT32}, {.dtype = TD_FLOAT64}};

static const td_spec open_members[] = {{.dtype = TD_INT64},
                                       {.dtype = TD_FLOAT64},
                                       {.dtype = TD_INT32},
                                       {.shape.rank = TD_UNKNOWN_RANK}};

const td_spec td_scalar_metric_spec = {
    .structure = TD_RECORD, .count = TD_COUNT(names), .members = scalar_members, .names = names};

const td_spec td_open_metric_spec = {
    .structure = TD_RECORD, .count = TD_COUNT(names), .members = open_members, .names = names};

bool td_is_metric_spec(const td_spec *spec)
{
    bool same = spec->structure == TD_RECORD && spec->count == TD_METRIC_MEMBER_COUNT;
    for (size_t i = 0; same && i < TD_METRIC_MEMBER_COUNT; i++) {
        const td_spec *member = &spec->members[i];
        same = td_str_equal(spec->names[i], names[i]) &&
               (i == TD_METRIC_VALUE || (member->structure == TD_ARRAY && member->shape.rank == 0 &&
                                         member->dtype == scalar_members[i].dtype));
    }
    return same;
}

static int32_t worker_at(const void *workers, int64_t row)
{
    int32_t worker = 0;
    memcpy(&worker, (const char *)workers + (size_t)row * sizeof worker, sizeof worker);
    return worker;
}

static bool ends_a_stretch(const void *workers, int64_t row, int64_t count)
{
    return row + 1 == count || worker_at(workers, row + 1) != worker_at(workers, row);
}

bool td_metric_claim(td_entry *entry, const void *workers, int64_t count)
{
    for (int64_t row = 0; row < count; row++) {
        if (ends_a_stretch(workers, row, count) &&
            !td_intmap_claim(&entry->metric->steps, entry->store->config.budget,
                             worker_at(workers, row))) {
            return false;
        }
    }
    return true;
}

void td_metric_follow(td_metric *metric, const void *workers, const void *steps, int64_t count)
{
    for (int64_t row = 0; row < count; row++) {
        if (ends_a_stretch(workers, row, count)) {
            td_intmap_slot *slot = td_intmap_find(&metric->steps, worker_at(workers, row));
            memcpy(&slot->value, (const char *)steps + (size_t)row * sizeof(int64_t),
                   sizeof(int64_t));
            slot->has_value = true;
        }
    }
}

bool td_metric_reserve(td_entry *entry, const td_append_effect *append)
{
    return td_metric_claim(entry, append->rows->members[TD_METRIC_WORKER].array.data,
                           append->count);
}

/* Of equal extremes the newest is kept, since it will be held the longest. */
static void note_values(td_extremes *found, const double *values, int64_t count, int64_t first)
{
    td_extremes best = *found;
    for (int64_t row = 0; row < count; row++) {
        if (values[row] <= best.min && isfinite(values[row])) {
            best.min = values[row];
            best.min_at = first + row;
        }
        if (values[row] >= best.max && isfinite(values[row])) {
            best.max = values[row];
            best.max_at = first + row;
        }
    }
    *found = best;
}

void td_metric_record(td_entry *entry, const td_append_effect *append)
{
    const td_value *members = append->rows->members;
    td_metric *metric = entry->metric;
    td_metric_follow(metric, members[TD_METRIC_WORKER].array.data,
                     members[TD_METRIC_STEP].array.data, append->count);
    int64_t end = td_entry_end(entry), memory_first = td_entry_memory_first(entry);
    if (entry->spec == &td_scalar_metric_spec) {
        int64_t first = TD_MAX(end - append->count, memory_first);
        const double *values = td_metric_column(entry, TD_METRIC_VALUE);
        note_values(&metric->extremes, values + (first - memory_first), end - first, first);
    }
    if (metric->leaves.first < memory_first ||
        (end - metric->leaves.first) / TD_LEAF_ROWS > metric->leaves.count) {
        td_metric_keep_digests(entry);
    }
}

typedef struct extremes_search {
    td_visitor visitor;
    td_extremes found;
} extremes_search;

/* Where in these rows an extreme lies is not known, so it counts as gone with the first of them. */
static td_verdict search_digest(td_visitor *visitor, const td_digest *digest, int64_t first)
{
    td_extremes *found = &((extremes_search *)visitor)->found;
    if (digest->finite > 0) {
        note_values(found, &digest->min, 1, first);
        note_values(found, &digest->max, 1, first);
    }
    return TD_PASS_OVER;
}

static td_verdict search_rows(td_visitor *visitor, const td_metric_rows *rows, int64_t first)
{
    note_values(&((extremes_search *)visitor)->found, rows->values, (int64_t)rows->count, first);
    return TD_PASS_OVER;
}

static td_code search_extremes(const td_source *source, td_fetch *fetch, td_arena *arena,
                               td_extremes *found, td_error *err)
{
    extremes_search search = {{search_digest, search_rows, 1U << TD_METRIC_VALUE, false},
                              TD_NO_EXTREMES};
    TD_TRY(td_source_visit(source, fetch, arena, &search.visitor, err));
    *found = search.found;
    return TD_OK;
}

static td_code run_search(td_errand *errand, td_pack_file *pack, td_error *err)
{
    return search_extremes(&errand->hold.source, pack->fetch, pack->fetch->arena, errand->data,
                           err);
}

/* Only the oldest leaf, of which some rows have gone, may have to be read. One that is damaged
 * leaves the extremes unknown, so that it does not hide every run. */
static td_code find_extremes(td_entry *entry, td_arena *arena, td_error *err)
{
    td_extremes *extremes = &entry->metric->extremes;
    const td_errand *answer = td_errand_answer(entry, run_search);
    if (answer) {
        *extremes =
            answer->error.code == TD_OK ? *(td_extremes *)answer->data : TD_UNKNOWN_EXTREMES;
        return answer->error.code == TD_ERR_IO ? TD_OK : td_errand_outcome(answer, err);
    }
    td_source source;
    TD_TRY(td_entry_source(entry, arena, &source, err));
    td_code code = search_extremes(&source, NULL, arena, extremes, err);
    return code == TD_NEEDS_DISK ? td_errand_ask(entry, run_search, td_entry_end(entry), extremes,
                                                 sizeof *extremes, err)
                                 : code;
}

static td_last_row last_row_of(const td_entry *entry)
{
    int64_t row = entry->size - entry->unloaded - 1;
    if (row < 0) {
        return entry->resting->last;
    }
    return (td_last_row){((const int64_t *)td_metric_column(entry, TD_METRIC_STEP))[row],
                         entry->spec == &td_scalar_metric_spec
                             ? ((const double *)td_metric_column(entry, TD_METRIC_VALUE))[row]
                             : 0};
}

td_code td_metric_summarize(td_entry *entry, td_arena *arena, td_metric_summary *summary,
                            td_error *err)
{
    size_t skipped = td_run_name(entry->metric->run).size + 1;
    *summary = (td_metric_summary){
        .key = {entry->name + skipped, td_entry_name(entry).size - skipped}, .count = entry->size};
    if (entry->size == 0) {
        return TD_OK;
    }
    td_last_row last = last_row_of(entry);
    summary->step = last.step;
    if (entry->spec == &td_scalar_metric_spec) {
        const td_extremes *extremes = &entry->metric->extremes;
        if (TD_MIN(extremes->min_at, extremes->max_at) < entry->first) {
            TD_TRY(find_extremes(entry, arena, err));
        }
        summary->has_last = true;
        summary->last = last.value;
        summary->has_extremes = isfinite(extremes->min);
        summary->min = extremes->min;
        summary->max = extremes->max;
    }
    return TD_OK;
}

td_code td_stage_steps(td_change *change, td_entry *entry, td_steps_effect steps, td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_STEPS, entry);
    if (!effect || !td_metric_claim(entry, steps.workers, (int64_t)steps.count)) {
        return td_fail_memory(err);
    }
    effect->steps = steps;
    return TD_OK;
}

void td_apply_steps(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    td_metric_follow(entry->metric, effect->steps.workers, effect->steps.steps,
                     (int64_t)effect->steps.count);
    td_entry_reweigh(entry);
}
