#include "store/drift.h"

#include "store/metric.h"

static bool holds_at(const td_entry *entry, int64_t row, td_last_row wanted)
{
    const int64_t *steps = td_metric_column(entry, TD_METRIC_STEP);
    if (steps[row] != wanted.step || entry->spec != &td_scalar_metric_spec) {
        return steps[row] == wanted.step;
    }
    double value = ((const double *)td_metric_column(entry, TD_METRIC_VALUE))[row];
    return value == wanted.value || (isnan(value) && isnan(wanted.value));
}

bool td_entry_is_ahead_of(const td_entry *entry, const td_chunks_effect *chunks)
{
    if (!entry->metric || chunks->count == 0 ||
        !td_chunks_are_sound(chunks->items, chunks->count)) {
        return false;
    }
    const td_chunk *last = &chunks->items[chunks->count - 1];
    int64_t first = td_entry_memory_first(entry);
    /* Chunks that have only moved come with the last row of all that is at rest. */
    if (td_chunk_end(last) <= first || chunks->last.step > last->digest.greatest_step) {
        return false;
    }
    int64_t expected = td_chunk_end(last) - 1 - first;
    for (int64_t row = expected; row < entry->size - entry->unloaded; row++) {
        if (holds_at(entry, row, chunks->last)) {
            return row > expected;
        }
    }
    return false;
}
