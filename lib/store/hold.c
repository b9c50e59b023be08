#include "store/hold.h"

#include "store/entry.h"
#include "store/metric.h"

static td_code describe_columns(const td_entry *entry, td_arena *arena, td_source *source,
                                td_error *err)
{
    const td_rowset *rows = entry->rows;
    size_t count = rows ? rows->forms.count : td_column_count(entry->spec);
    td_column_form *forms = TD_ARENA_NEW(arena, td_column_form, count);
    td_part *memory = TD_ARENA_NEW(arena, td_part, count);
    if (!forms || !memory) {
        return td_fail_memory(err);
    }
    if (rows) {
        memcpy(forms, rows->forms.items, count * sizeof *forms);
        td_rowset_parts(rows, memory);
    } else {
        td_column_forms_of(entry->spec, forms);
        for (size_t i = 0; i < count; i++) {
            memory[i] = td_part_empty();
        }
    }
    source->forms = (td_column_forms){count, forms};
    source->memory = memory;
    return TD_OK;
}

td_code td_entry_source(const td_entry *entry, td_arena *arena, td_source *source, td_error *err)
{
    td_entry_finish_chores(entry);
    *source = (td_source){.spec = entry->spec,
                          .first = entry->first,
                          .end = td_entry_end(entry),
                          .memory_first = td_entry_memory_first(entry)};
    source->rest = entry->resting ? entry->resting->rest : (td_rest){.end = entry->first};
    if (entry->metric) {
        const td_leaves *leaves = &entry->metric->leaves;
        source->kind =
            entry->spec == &td_scalar_metric_spec ? TD_SCALAR_METRIC_ROWS : TD_METRIC_ROWS;
        source->digests = leaves->count ? td_leaves_digests(leaves) : NULL;
        source->digest_count = leaves->count;
        source->digests_first = leaves->first;
    }
    return entry->size > 0 ? describe_columns(entry, arena, source, err) : TD_OK;
}

size_t td_entry_unloaded_size(const td_entry *entry)
{
    return entry->unloaded ? td_rest_estimate(&entry->resting->rest, entry->spec, entry->unloaded)
                           : 0;
}

static void use_file(td_hold *hold, uint64_t id)
{
    td_source *source = &hold->source;
    if (source->file_count == 0 || source->files[source->file_count - 1]->id != id) {
        source->files[source->file_count++] = td_disk_use(&hold->store->disk, id);
    }
}

static bool keep_rest(td_hold *hold, td_arena *arena)
{
    td_rest *rest = &hold->source.rest;
    const td_streams *streams = rest->streams;
    hold->source.files =
        TD_ARENA_NEW(arena, td_disk_file *, streams ? streams->file_count : rest->chunk_count);
    if (streams) {
        rest->streams = td_arena_copy(arena, streams, td_streams_size(streams));
    } else {
        rest->chunks = td_arena_copy(arena, rest->chunks, rest->chunk_count * sizeof(td_chunk));
    }
    if (!hold->source.files || !(rest->streams || rest->chunks)) {
        return false;
    }
    for (size_t i = 0; i < rest->chunk_count; i++) {
        use_file(hold, rest->chunks[i].file);
    }
    for (size_t i = 0; streams && i < streams->count; i++) {
        for (size_t k = 0; k < streams->items[i].file_count; k++) {
            use_file(hold, td_streams_files(streams)[streams->items[i].first_file + k].id);
        }
    }
    return true;
}

td_code td_entry_hold_rest(td_entry *entry, int64_t first, int64_t end, bool with_rest,
                           td_arena *arena, td_hold *hold, td_error *err)
{
    td_source *source = &hold->source;
    *hold = (td_hold){.store = entry->store};
    TD_TRY(td_entry_source(entry, arena, source, err));
    if (first != source->first || end != source->end) {
        TD_TRY(td_source_narrow(source, first, end, arena, err));
    }
    source->spec = entry->spec_size ? td_spec_copy(entry->spec, arena) : entry->spec;
    bool kept = source->spec != NULL;
    if (entry->resting && (with_rest || td_source_needs_disk(source))) {
        kept = kept && keep_rest(hold, arena);
    } else {
        source->rest = (td_rest){.end = first};
    }
    if (kept && entry->rows && source->memory_first < end) {
        kept = (hold->pin =
                    td_pin_parts(&entry->store->pool, entry->rows, source->memory, arena)) != NULL;
    } else {
        for (size_t i = 0; i < source->forms.count; i++) {
            ((td_part *)source->memory)[i] =
                td_part_empty(); /* even a first bound would need a pin */
        }
    }
    if (source->digest_count) {
        hold->digests = entry->metric->leaves.block;
        hold->digests->references++;
    }
    if (!kept) {
        td_hold_release(hold);
    }
    return kept ? TD_OK : td_fail_memory(err);
}

td_code td_entry_hold(td_entry *entry, int64_t first, int64_t end, td_arena *arena, td_hold *hold,
                      td_error *err)
{
    return td_name_error(td_entry_name(entry),
                         td_entry_hold_rest(entry, first, end, false, arena, hold, err), err);
}

void td_hold_release(td_hold *hold)
{
    td_store *store = hold->store;
    if (store) {
        td_pin_release(hold->pin);
        td_block_release(&store->pool, hold->digests);
        for (size_t i = 0; i < hold->source.file_count; i++) {
            td_disk_release(&store->disk, hold->source.files[i]);
        }
        *hold = (td_hold){0};
    }
}

/* One read must not take the memory that writers need. */
td_fetch *td_store_fetch(td_store *store, td_arena *arena)
{
    td_fetch *fetch = td_fetch_new(&store->disk, arena, store->config.limits.max_memory / 8);
    if (!store->config.data_dir) {
        arena->overflow = NULL;
    }
    return fetch;
}

static void free_fetch(void *fetch)
{
    td_fetch_free(fetch);
}

void td_store_dispose_fetch(td_store *store, td_fetch *fetch)
{
    if (td_fetch_has_mappings(fetch) && store->config.dispose_mappings) {
        store->config.dispose_mappings(store->config.context, free_fetch, fetch);
    } else {
        td_fetch_free(fetch);
    }
}
