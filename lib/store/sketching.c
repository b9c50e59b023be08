/* Accumulators of quantiles. The state is a td_sketch, followed by room for its buckets. Like a
 * fold's, it means nothing while there are no contributions, and the next one clears it. */
#include "store/entry.h"
#include "store/read.h"
#include "store/stage.h"

const td_sketch *td_entry_sketch(const td_entry *entry)
{
    return entry->op != TD_OP_QUANTILES ? NULL : entry->size > 0 ? entry->state : &td_empty_sketch;
}

static td_code reserve_buckets(td_effect *effect, size_t count, td_error *err)
{
    td_entry *entry = effect->target;
    if (sizeof(td_sketch) + count * sizeof(td_bucket) <= entry->state_size) {
        return TD_OK;
    }
    size_t size = sizeof(td_sketch) + (count + count / 8) * sizeof(td_bucket);
    td_sketch *grown =
        td_realloc(entry->store->config.budget, entry->state, entry->state_size, size);
    if (!grown) {
        return td_fail_memory(err);
    }
    grown->buckets = (td_bucket *)(grown + 1);
    effect->reserved = entry->state ? NULL : grown; /* for td_abandon_fold */
    entry->state = grown;
    entry->state_size = size;
    return TD_OK;
}

td_code td_stage_sketch(td_change *change, td_entry *entry, td_sketch_effect sketch, td_error *err)
{
    const td_sketch *held = td_entry_sketch(entry);
    if (sketch.contributions > INT64_MAX - td_entry_end(entry) ||
        sketch.added.total > INT64_MAX - held->total) {
        return td_fail(err, TD_ERR_RANGE, "another contribution would overflow its count");
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_SKETCH, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->sketch = sketch;
    return reserve_buckets(effect, held->count + td_sketch_count_new(held, &sketch.added), err);
}

void td_apply_sketch(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    td_sketch *held = entry->state;
    *held = *td_entry_sketch(entry);
    held->buckets = (td_bucket *)(held + 1);
    td_sketch_merge(held, &effect->sketch.added);
    entry->size += effect->sketch.contributions;
    td_entry_touch(entry, effect->time, false);
}
