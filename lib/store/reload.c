#include "store/reload.h"

#include "store/entry.h"
#include "store/metric.h"

#define COST_OF_A_READ (32 * TD_KIB)

/* The digests of a longer one would hold up the store's thread, and those at rest serve it well. */
#define MOST_METRIC_ROWS 500000

struct td_reload {
    td_store *store;
    td_arena arena;
    td_str name;
    uint64_t key, id;
    td_hold hold;
    td_fetch *fetch;
    const td_part *parts;
    td_block_pool pool; /* a copy, for the other thread to read */
    td_rowset *rows;
    bool filled;
};

void td_entry_note_read(td_entry *entry, double now, size_t cost)
{
    entry->last_read = now;
    if (cost > 0 && entry->unloaded > 0 && !(entry->metric && entry->size > MOST_METRIC_ROWS)) {
        entry->resting->rent += (double)(COST_OF_A_READ + cost);
        if (entry->resting->rent >= 2 * (double)td_entry_unloaded_size(entry)) {
            entry->store->due_for_reload = entry;
        }
    }
}

bool td_reload_is_due(const td_store *store)
{
    return store->due_for_reload != NULL;
}

td_reload *td_reload_begin(td_store *store, size_t room)
{
    td_entry *entry = store->due_for_reload;
    td_budget *budget = store->config.work_budget;
    store->due_for_reload = NULL;
    if (!entry->unloaded) {
        return NULL;
    }
    entry->resting->rent = 0;
    td_reload *reload = td_entry_unloaded_size(entry) + entry->resident_bytes <= room
                            ? td_alloc(budget, sizeof *reload)
                            : NULL;
    if (!reload) {
        return NULL;
    }
    td_str name = td_entry_name(entry);
    td_error ignored;
    *reload =
        (td_reload){.store = store, .arena.budget = budget, .key = entry->key, .id = entry->id};
    reload->name = (td_str){td_arena_copy(&reload->arena, name.data, name.size), name.size};
    if (!reload->name.data ||
        td_entry_hold(entry, entry->first, td_entry_end(entry), &reload->arena, &reload->hold,
                      &ignored) != TD_OK ||
        !(reload->fetch = td_store_fetch(store, &reload->arena))) {
        td_reload_end(reload);
        return NULL;
    }
    return reload;
}

void td_reload_read(td_reload *reload)
{
    td_error ignored;
    if (td_source_read_parts(&reload->hold.source, reload->fetch, &reload->arena, &reload->parts,
                             &ignored) != TD_OK) {
        reload->parts = NULL;
    }
    td_fetch_pause(reload->fetch);
}

static td_entry *entry_of(const td_reload *reload)
{
    td_entry *entry = td_store_find_same(reload->store, reload->name, reload->key);
    return entry && entry->id == reload->id &&
                   td_column_count(entry->spec) == reload->hold.source.forms.count
               ? entry
               : NULL;
}

static double fullness_of(const td_entry *entry)
{
    return entry->max_rows ? (double)entry->size / (double)entry->max_rows : 0;
}

void td_reload_reserve(td_reload *reload)
{
    td_block_pool *pool = &reload->store->pool;
    td_entry *entry = reload->parts ? entry_of(reload) : NULL;
    reload->rows = entry ? td_rowset_create(pool, entry->spec) : NULL;
    if (!reload->rows ||
        !td_rowset_reserve(pool, reload->rows, reload->parts, fullness_of(entry))) {
        reload->parts = NULL;
    }
    reload->pool = *pool;
}

void td_reload_fill(td_reload *reload)
{
    if (reload->parts) {
        td_rowset_write(&reload->pool, reload->rows, reload->parts);
        reload->filled = true;
    }
}

/* Rows may have come and gone meanwhile. */
static void swap_in(td_reload *reload, td_entry *entry)
{
    td_block_pool *pool = &reload->store->pool;
    const td_source *loaded = &reload->hold.source;
    td_source newer;
    td_error ignored;
    if (entry->first >= loaded->end || td_entry_memory_first(entry) > loaded->end ||
        td_entry_source(entry, &reload->arena, &newer, &ignored) != TD_OK ||
        td_source_narrow(&newer, loaded->end, newer.end, &reload->arena, &ignored) != TD_OK ||
        !td_rowset_reserve(pool, reload->rows, newer.memory, fullness_of(entry))) {
        return;
    }
    td_rowset_write(pool, reload->rows, newer.memory);
    td_rowset_drain(pool, reload->rows, entry->first - loaded->first);
    td_rowset_free(pool, entry->rows);
    entry->rows = reload->rows;
    entry->unloaded = 0;
    reload->rows = NULL;
    if (entry->metric) {
        td_metric_cut_digests(entry, entry->first);
        entry->metric->leaves.first = entry->first;
        td_metric_keep_digests(entry);
    }
    td_entry_reweigh(entry);
}

void td_reload_end(td_reload *reload)
{
    td_store *store = reload->store;
    td_entry *entry = reload->filled ? entry_of(reload) : NULL;
    if (entry) {
        swap_in(reload, entry);
    }
    td_rowset_free(&store->pool, reload->rows);
    if (reload->fetch) {
        td_store_dispose_fetch(store, reload->fetch);
    }
    td_hold_release(&reload->hold);
    td_arena_free(&reload->arena);
    td_free(reload->arena.budget, reload, sizeof *reload);
}
