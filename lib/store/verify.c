#include "store/verify.h"

#include "base/name.h"
#include "disk/stream.h"
#include "store/metric.h"
#include "store/resting.h"
#include "store/rewind.h"

bool td_verify_attrs(td_attrs attrs)
{
    for (size_t i = 0; i < attrs.count; i++) {
        if (attrs.items[i].kind != TD_ATTR_TEXT && attrs.items[i].kind != TD_ATTR_ENCODED) {
            return false;
        }
    }
    return true;
}

static bool suits_kind(const td_store *store, const td_spec *spec, td_kind kind, td_op op)
{
    td_error ignored;
    if (td_spec_check_form(spec, &store->config.limits, &ignored) != TD_OK) {
        return false;
    }
    if (kind == TD_KIND_ACCUMULATOR && op == TD_OP_QUANTILES) {
        return td_spec_is_settled(spec) && td_sketch_check_spec(spec, &ignored) == TD_OK;
    }
    if (kind == TD_KIND_ACCUMULATOR) {
        return op >= TD_OP_SUM && op <= TD_OP_STD &&
               td_fold_check_spec(spec, op, &ignored) == TD_OK;
    }
    return op == TD_OP_NONE &&
           (kind == TD_KIND_BUFFER || (kind == TD_KIND_METRIC && td_is_metric_spec(spec)));
}

bool td_verify_definition(td_store *store, const td_definition *definition)
{
    td_error ignored;
    int64_t capacity = definition->capacity, max_rows = definition->max_rows;
    bool sized = definition->kind == TD_KIND_ACCUMULATOR
                     ? capacity == 0 && max_rows == 0
                     : capacity > 0 && (max_rows == 0 || max_rows >= capacity) &&
                           !definition->persist_if_small;
    return sized && definition->first >= 0 && td_name_check(definition->name, &ignored) == TD_OK &&
           !td_entry_find(store, definition->name) && td_verify_attrs(definition->attrs) &&
           suits_kind(store, definition->spec, definition->kind, definition->op) &&
           (!definition->settings || definition->kind == TD_KIND_BUFFER ||
            (definition->kind == TD_KIND_ACCUMULATOR &&
             td_settings_need_no_rows(definition->settings))) &&
           td_settings_check(definition->settings, definition->spec, max_rows, &ignored) == TD_OK &&
           (definition->kind != TD_KIND_METRIC ||
            td_name_is_in_run(store, definition->name, definition->run_size));
}

/* Whether `spec` differs from the settled `held` only in having fixed ragged dimensions. */
static bool refines(const td_spec *held, const td_spec *spec)
{
    bool same = held->structure == spec->structure;
    if (held->structure != TD_ARRAY) {
        same = same && held->count == spec->count;
        for (size_t i = 0; same && i < held->count; i++) {
            same = refines(&held->members[i], &spec->members[i]);
        }
        return same;
    }
    same = same && held->dtype == spec->dtype && held->shape.rank == spec->shape.rank;
    for (int i = 0; same && i < held->shape.rank; i++) {
        same = held->shape.dims[i] == TD_RAGGED || held->shape.dims[i] == spec->shape.dims[i];
    }
    return same;
}

bool td_verify_spec(const td_entry *entry, const td_spec *spec)
{
    return suits_kind(entry->store, spec, entry->kind, entry->op) &&
           (!td_spec_is_settled(entry->spec) || refines(entry->spec, spec));
}

static bool is_canonical(const td_value *rows, const td_spec *spec, int64_t count)
{
    bool same = rows->structure == spec->structure;
    if (spec->structure != TD_ARRAY) {
        same = same && rows->count == spec->count;
        for (size_t i = 0; same && i < spec->count; i++) {
            same = is_canonical(&rows->members[i], &spec->members[i], count);
        }
        return same;
    }
    const td_array *array = &rows->array;
    same = same && spec->dtype != TD_DTYPE_UNKNOWN && spec->shape.rank != TD_UNKNOWN_RANK &&
           array->dtype == spec->dtype && array->rank == spec->shape.rank + 1 &&
           array->dims[0] == count;
    for (int i = 0; same && i < spec->shape.rank; i++) {
        same = array->dims[i + 1] == spec->shape.dims[i];
    }
    td_error ignored;
    return same && td_array_check(array, &ignored) == TD_OK;
}

bool td_verify_rows(const td_entry *entry, const td_value *rows, int64_t count)
{
    return count > 0 && count <= INT64_MAX - entry->first - entry->size &&
           is_canonical(rows, entry->spec, count);
}

bool td_verify_priorities(const td_entry *entry, const td_priorities_effect *priorities)
{
    int64_t total = entry->first + entry->size;
    bool sound = isfinite(priorities->highest) &&
                 (priorities->positions || priorities->count == 0 ||
                  (priorities->first >= entry->first && priorities->first <= total &&
                   priorities->count <= (size_t)(total - priorities->first)));
    for (size_t i = 0; sound && i < priorities->count; i++) {
        sound = priorities->values[i] >= 0 && priorities->values[i] <= priorities->highest &&
                (!priorities->positions ||
                 (priorities->positions[i] >= entry->first && priorities->positions[i] < total));
    }
    return sound;
}

bool td_verify_chunks(const td_entry *entry, const td_chunks_effect *chunks)
{
    return chunks->count > 0 && td_chunks_are_sound(chunks->items, chunks->count) &&
           td_chunks_fit(entry, (td_chunk_list){chunks->items, chunks->count});
}

/* A read checks the sizes of what it needs, but a spill adds to each stream unseen. */
static bool has_each_column(const td_streams *streams, const td_spec *spec)
{
    td_column_form forms[TD_STREAMS_MAX];
    size_t count = td_column_count(spec);
    if (count > TD_COUNT(forms)) {
        return false;
    }
    td_column_forms_of(spec, forms);
    for (size_t i = 0; i < count; i++) {
        const td_stream *stream = td_streams_find(streams, forms[i].id);
        if (!stream || stream->size % forms[i].width != 0 ||
            (forms[i].bounds && stream->size < TD_BOUND)) {
            return false;
        }
    }
    return true;
}

bool td_verify_streams(const td_entry *entry, const td_streams *streams)
{
    return td_streams_are_sound(streams, td_streams_size(streams)) &&
           td_streams_fit(entry, streams) && has_each_column(streams, entry->spec);
}

/* The chunks must cover just the rows that stay of those that were at rest. */
static bool keeps_rest_whole(const td_entry *entry, const td_remove_effect *remove)
{
    const td_chunks_effect *chunks = &remove->chunks;
    int64_t end = td_position_after(entry, remove, td_entry_rest_end(entry)), covered = 0;
    if (remove->kept_chunks > (entry->resting ? entry->resting->rest.chunk_count : 0)) {
        return false;
    }
    if (remove->kept_chunks) {
        covered =
            td_chunk_end(&entry->resting->rest.chunks[remove->kept_chunks - 1]) - entry->first;
    }
    if (covered > remove->ranges[0].start - entry->first || chunks->count == 0) {
        return covered == end && covered <= remove->ranges[0].start - entry->first;
    }
    return td_chunks_are_sound(chunks->items, chunks->count) && end > 0 &&
           (covered ? chunks->items[0].first == covered : chunks->items[0].first <= 0) &&
           td_chunk_end(&chunks->items[chunks->count - 1]) == end;
}

bool td_verify_remove(const td_entry *entry, const td_remove_effect *remove)
{
    int64_t least = entry->first;
    for (size_t i = 0; i < remove->range_count; i++) {
        td_row_range range = remove->ranges[i];
        if (range.start < least || range.stop <= range.start || range.stop > td_entry_end(entry)) {
            return false;
        }
        least = range.stop;
    }
    return remove->range_count > 0 && keeps_rest_whole(entry, remove);
}

bool td_verify_fold(const td_entry *entry, const td_fold_effect *fold)
{
    if (!td_spec_is_settled(entry->spec) || entry->op == TD_OP_QUANTILES) {
        return false;
    }
    size_t size = td_fold_state_size(entry->spec, entry->op);
    return fold->count > 0 && fold->count <= INT64_MAX - entry->first && fold->offset <= size &&
           fold->size <= size - fold->offset;
}

bool td_verify_refusals(const td_refusals *refusals)
{
    if (refusals->count == 0) {
        return !refusals->message;
    }
    return refusals->code != TD_OK && refusals->message &&
           strlen(refusals->message) < TD_MESSAGE_MAX;
}
