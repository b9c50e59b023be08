/* Changing the cap of a buffer or metric. */
#include <inttypes.h>

#include "store/entry.h"
#include "store/stage.h"

static td_code set_max_rows(td_change *change, td_entry *entry, int64_t max_rows, td_error *err)
{
    TD_TRY(td_entry_check_kind(entry, TD_KINDS_WITH_ROWS, err));
    TD_TRY(td_settings_check(entry->settings, entry->spec, max_rows, err));
    int64_t excess = max_rows ? TD_MAX(entry->size - max_rows, 0) : 0;
    if (excess > 0 && td_entry_settings(entry)->on_full.word != TD_ON_FULL_EVICT) {
        return td_fail(err, TD_ERR_INVALID,
                       "it holds %" PRId64
                       " rows and evicts none (on_full), so drain it to %" PRId64 " first",
                       entry->size, max_rows);
    }
    TD_TRY(td_prepare_drain(change, entry, excess, err));
    td_effect *effect = td_stage_on(change, TD_EFFECT_MAX_ROWS, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->max_rows = max_rows;
    return TD_OK;
}

td_code td_prepare_set_max_rows(td_change *change, td_entry *entry, int64_t max_rows, td_error *err)
{
    return td_prepared(change, td_entry_name(entry), set_max_rows(change, entry, max_rows, err),
                       err);
}

void td_apply_max_rows(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    entry->max_rows = effect->max_rows;
    entry->capacity = entry->max_rows ? TD_MIN(entry->capacity, entry->max_rows) : entry->capacity;
    td_entry_touch(entry, effect->time, false);
}
