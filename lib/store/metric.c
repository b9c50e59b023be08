#include "store/metric.h"

#include "store/entry.h"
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

static bool claim(td_entry *entry, const void *workers, int64_t count)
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
    return claim(entry, append->rows->members[TD_METRIC_WORKER].array.data, append->count);
}

/* Of equal extremes the newest is kept, since it will be held the longest. */
static void scan(td_entry *entry, int64_t start)
{
    if (entry->spec != &td_scalar_metric_spec || start == entry->size) {
        return;
    }
    const double *values = td_metric_column(entry, TD_METRIC_VALUE);
    td_extremes found = entry->metric->extremes;
    for (int64_t row = start; row < entry->size; row++) {
        if (values[row] <= found.min && isfinite(values[row])) {
            found.min = values[row];
            found.min_at = entry->first + row;
        }
        if (values[row] >= found.max && isfinite(values[row])) {
            found.max = values[row];
            found.max_at = entry->first + row;
        }
    }
    entry->metric->extremes = found;
}

void td_metric_record(td_entry *entry, const td_append_effect *append)
{
    const td_value *members = append->rows->members;
    td_metric_follow(entry->metric, members[TD_METRIC_WORKER].array.data,
                     members[TD_METRIC_STEP].array.data, append->count);
    scan(entry, TD_MAX(entry->size - append->count, 0));
}

void td_metric_rescan(td_entry *entry)
{
    entry->metric->extremes = TD_NO_EXTREMES;
    scan(entry, 0);
}

td_metric_summary td_metric_summarize(td_entry *entry)
{
    size_t skipped = td_run_name(entry->metric->run).size + 1;
    td_metric_summary summary = {
        .key = {entry->name + skipped, td_entry_name(entry).size - skipped}, .count = entry->size};
    if (entry->size == 0) {
        return summary;
    }
    summary.step = ((const int64_t *)td_metric_column(entry, TD_METRIC_STEP))[entry->size - 1];
    if (entry->spec == &td_scalar_metric_spec) {
        const td_extremes *extremes = &entry->metric->extremes;
        if (TD_MIN(extremes->min_at, extremes->max_at) < entry->first) {
            td_metric_rescan(entry);
        }
        summary.has_last = true;
        summary.last = ((const double *)td_metric_column(entry, TD_METRIC_VALUE))[entry->size - 1];
        summary.has_extremes = extremes->min <= extremes->max;
        summary.min = extremes->min;
        summary.max = extremes->max;
    }
    return summary;
}

td_code td_stage_steps(td_change *change, td_entry *entry, td_steps_effect steps, td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_STEPS, entry);
    if (!effect || !claim(entry, steps.workers, (int64_t)steps.count)) {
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
