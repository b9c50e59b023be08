#include "store/pace.h"

#include <inttypes.h>
#include <math.h>

#include "store/entry.h"
#include "store/stage.h"

static bool evicts(const td_entry *entry)
{
    return td_entry_settings(entry)->on_full.word == TD_ON_FULL_EVICT;
}

static bool lacks_room(const td_entry *entry, int64_t count)
{
    return !evicts(entry) && count > entry->max_rows - entry->size;
}

static bool is_warm(const td_entry *entry)
{
    double needed = td_entry_settings(entry)->sample_after.number;
    return (double)entry->size >= needed || (entry->max_rows && entry->size == entry->max_rows);
}

/* By how many draws the writers lead. */
static double writers_lead(const td_entry *entry)
{
    const td_settings *settings = td_entry_settings(entry);
    return ((double)td_entry_end(entry) - settings->sample_after.number) *
               settings->samples_per_insert.number -
           (double)entry->drawn;
}

/* A side that does not lead goes on, however large its call, or each could wait for the other. So
 * do writers while nothing can be drawn, or too little for the sampler whose turn it is. */
static bool outruns_samplers(const td_entry *entry, int64_t count)
{
    const td_settings *settings = td_entry_settings(entry);
    double lead = writers_lead(entry);
    return settings->samples_per_insert.given && lead > 0 && entry->size > 0 && is_warm(entry) &&
           !entry->starves &&
           lead + (double)count * settings->samples_per_insert.number >
               settings->sample_slack.number;
}

/* Counts as made the draws that these rows would earn. */
static td_code waive_draws(td_change *change, td_entry *entry, int64_t count, td_error *err)
{
    const td_settings *settings = entry->settings;
    double past = (double)td_entry_end(entry) + (double)count - settings->sample_after.number;
    double draws = round(TD_MIN(past, (double)count) * settings->samples_per_insert.number);
    return draws > 0 ? td_prepare_draws(change, entry, (int64_t)TD_MIN(draws, 0x1p62), err) : TD_OK;
}

td_code td_stage_admission(td_change *change, td_entry *entry, int64_t count, bool paced,
                           td_error *err)
{
    if (!evicts(entry) && count > entry->max_rows) {
        return td_fail(err, TD_ERR_INVALID,
                       "%" PRId64 " rows can never fit in a max_rows of %" PRId64, count,
                       entry->max_rows);
    }
    if (lacks_room(entry, count)) {
        td_error_set(err, TD_ERR_FULL,
                     "it holds %" PRId64 " of its %" PRId64 " rows, and has no room for %" PRId64
                     " more",
                     entry->size, entry->max_rows, count);
    } else if (!paced) {
        return waive_draws(change, entry, count, err);
    } else if (outruns_samplers(entry, count)) {
        td_error_set(err, TD_ERR_FULL, "its writers are ahead of its samplers by %.16g draws",
                     writers_lead(entry));
    } else {
        return TD_OK;
    }
    td_error_add_number(err, "rows", count);
    return TD_ERR_FULL;
}

bool td_entry_delays_rows(const td_entry *entry, int64_t count, bool paced)
{
    if (lacks_room(entry, count)) {
        return entry->settings->on_full.word == TD_ON_FULL_WAIT && count <= entry->max_rows;
    }
    return paced && outruns_samplers(entry, count);
}

bool td_entry_paces_draws(const td_entry *entry)
{
    return entry->settings &&
           (entry->settings->sample_after.given || entry->settings->samples_per_insert.given);
}

bool td_entry_delays_draws(const td_entry *entry, int64_t count)
{
    const td_settings *settings = td_entry_settings(entry);
    double lead = -writers_lead(entry);
    return !is_warm(entry) || (settings->samples_per_insert.given && lead >= 0 &&
                               lead + (double)count > settings->sample_slack.number);
}

void td_entry_note_starving(td_entry *entry)
{
    if (!entry->starves) {
        entry->starves = true;
        td_entry_stir(entry);
    }
}

td_code td_stage_drawn(td_change *change, td_entry *entry, int64_t drawn, td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_DRAWN, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->drawn = drawn;
    return TD_OK;
}

td_code td_prepare_draws(td_change *change, td_entry *entry, int64_t count, td_error *err)
{
    if (!td_entry_settings(entry)->samples_per_insert.given) {
        return TD_OK;
    }
    int64_t drawn = TD_MAX(entry->drawn + TD_MIN(count, INT64_MAX - entry->drawn), 0);
    return td_prepared(change, td_entry_name(entry), td_stage_drawn(change, entry, drawn, err),
                       err);
}

void td_apply_drawn(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry *entry = effect->target;
    entry->drawn = effect->drawn;
    entry->starves = false;
    td_entry_stir(entry);
}
