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

static bool has_chunk(const td_entry *entry, const td_chunk *chunk)
{
    const td_rest *rest = entry->resting ? &entry->resting->rest : &(td_rest){0};
    size_t index = td_rest_find_chunk(rest, chunk->first);
    return index < rest->chunk_count && rest->chunks[index].head_check == chunk->head_check;
}

bool td_entry_is_ahead_of(const td_entry *entry, const td_chunks_effect *chunks)
{
    if (!entry->metric || chunks->count == 0 ||
        !td_chunks_are_sound(chunks->items, chunks->count)) {
        return false;
    }
    const td_chunk *last = &chunks->items[chunks->count - 1];
    /* Chunks that have only moved come with the last row of all that is at rest. */
    if (has_chunk(entry, last) || chunks->last.step > last->digest.greatest_step) {
        return false;
    }
    int64_t expected = TD_MAX(td_chunk_end(last), 0) - 1 - td_entry_memory_first(entry);
    for (int64_t row = TD_MAX(expected, 0); row < entry->size - entry->unloaded; row++) {
        if (holds_at(entry, row, chunks->last)) {
            return row > expected;
        }
    }
    return false;
}
