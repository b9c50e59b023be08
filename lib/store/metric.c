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

void td_metric_record(td_entry *entry, const td_append_effect *append)
{
    const td_value *members = append->rows->members;
    td_metric *metric = entry->metric;
    td_metric_follow(metric, members[TD_METRIC_WORKER].array.data,
                     members[TD_METRIC_STEP].array.data, append->count);
    int64_t end = td_entry_end(entry), memory_first = td_entry_memory_first(entry);
    td_summary_note_append(entry, append->count);
    if (metric->leaves.first < memory_first ||
        (end - metric->leaves.first) / TD_LEAF_ROWS > metric->leaves.count) {
        td_metric_keep_digests(entry);
    }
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
