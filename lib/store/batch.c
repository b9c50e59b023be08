#include "store/batch.h"

#include "store/entry.h"
#include "store/resting.h"
#include "store/rewind.h"
#include "store/stage.h"

/* So that beginning and ending one holds the store's thread for well under a millisecond. */
#define MOST_ITEMS 128
#define USUAL_SIZE (16 * TD_MIB)

td_spill_item *td_batch_add(td_spill **spill, td_entry *entry, int64_t first, int64_t end,
                            td_item_writer *write)
{
    td_budget *budget = entry->store->config.work_budget;
    if (!*spill && (*spill = td_alloc(budget, sizeof **spill))) {
        **spill = (td_spill){.store = entry->store, .arena.budget = budget};
    }
    td_spill *batch = *spill;
    td_spill_item *item = batch ? TD_ARENA_NEW(&batch->arena, td_spill_item, 1) : NULL;
    if (!item) {
        return NULL;
    }
    td_str name = td_entry_name(entry);
    td_error ignored;
    *item = (td_spill_item){.next = batch->first,
                            .name = {td_arena_copy(&batch->arena, name.data, name.size), name.size},
                            .key = entry->key,
                            .id = entry->id,
                            .write = write,
                            .chunks.budget = budget};
    if (!item->name.data || td_entry_hold_rest(entry, first, end, true, &batch->arena, &item->hold,
                                               &ignored) != TD_OK) {
        td_budget_fits(budget, TD_MIB); /* for the figures of the caller's refusal */
        return NULL;
    }
    batch->first = item;
    batch->count++;
    batch->size += td_source_size(&item->hold.source);
    return item;
}

size_t td_spill_size(const td_spill *spill)
{
    return spill ? spill->size : 0;
}

bool td_batch_is_full(const td_spill *spill, size_t size)
{
    return spill && (spill->count >= MOST_ITEMS || spill->size >= (size ? size : USUAL_SIZE));
}

td_code td_batch_started(td_spill **spill, bool lacked_memory, td_error *err)
{
    if (*spill && (*spill)->count == 0) {
        td_spill_end(*spill, err);
        *spill = NULL;
    }
    return lacked_memory && !*spill ? td_fail_memory(err) : TD_OK;
}

static void note_failure(td_spill *spill, const td_error *failure)
{
    spill->error = spill->error.code == TD_OK ? *failure : spill->error;
}

void td_spill_write(td_spill *spill)
{
    td_arena arena = {.budget = spill->arena.budget};
    td_pack_file pack = {.fetch = td_store_fetch(spill->store, &arena)};
    td_error err;
    if (!pack.fetch) {
        td_error_set_memory(&spill->error);
        return;
    }
    for (td_spill_item *item = spill->first; item && pack.failure.code == TD_OK;
         item = item->next) {
        item->written = item->write(item, &pack, &err) == TD_OK;
        if (!item->written) {
            td_name_error(item->name, err.code, &err);
            note_failure(spill, &err);
        }
        td_pack_file_next(&pack, &err);
    }
    if (td_pack_file_finish(&pack, &err) != TD_OK) {
        note_failure(spill, &err);
        for (td_spill_item *item = spill->first; item; item = item->next) {
            item->written &= item->streams != NULL;
        }
    }
    spill->pack_id = pack.id;
    spill->pack_size = pack.size;
    td_fetch_free(pack.fetch);
    td_arena_free(&arena);
}

/* So that a file that no effect comes to name is removed like any other. */
static void adopt_files(td_spill *spill)
{
    td_disk *disk = &spill->store->disk;
    if (spill->pack_id && !spill->pack) {
        spill->pack = td_disk_adopt(disk, spill->pack_id, spill->pack_size);
    }
    for (td_spill_item *item = spill->first; item; item = item->next) {
        if (item->streams && !item->files) {
            item->files = TD_ARENA_NEW(&spill->arena, td_disk_file *, item->streams->file_count);
            for (size_t i = 0; item->files && i < item->streams->file_count; i++) {
                item->files[i] = td_disk_use(disk, td_streams_files(item->streams)[i].id);
            }
        }
    }
}

static td_entry *entry_of(td_store *store, const td_spill_item *item)
{
    td_entry *entry = td_store_find_same(store, item->name, item->key);
    return entry && entry->id == item->id && !td_entry_is_being_rewound(entry) ? entry : NULL;
}

static td_code stage_item(td_change *change, td_entry *entry, const td_spill_item *item,
                          td_error *err)
{
    if (item->streams) {
        return td_streams_fit(entry, item->streams)
                   ? td_stage_streams(change, entry, item->streams, err)
                   : TD_OK;
    }
    td_chunk_list chunks = {(const td_chunk *)item->chunks.data,
                            item->chunks.size / sizeof(td_chunk)};
    return td_chunks_fit(entry, chunks)
               ? td_stage_chunks(change, entry,
                                 (td_chunks_effect){chunks.items, chunks.count, item->last}, err)
               : TD_OK;
}

td_code td_spill_prepare(td_spill *spill, td_change *change, td_error *err)
{
    adopt_files(spill);
    for (const td_spill_item *item = spill->first; item; item = item->next) {
        td_entry *entry = item->written ? entry_of(spill->store, item) : NULL;
        TD_TRY(td_prepared(change, item->name, entry ? stage_item(change, entry, item, err) : TD_OK,
                           err));
    }
    return TD_OK;
}

static void end_item(td_spill *spill, td_spill_item *item)
{
    td_store *store = spill->store;
    td_hold_release(&item->hold);
    td_entry *entry = spill->unloads ? entry_of(store, item) : NULL;
    if (entry) {
        td_entry_unload(entry);
    }
    for (size_t i = 0; item->files && i < item->streams->file_count; i++) {
        if (item->files[i]) {
            td_disk_release(&store->disk, item->files[i]);
        }
    }
    if (item->streams) {
        td_free(spill->arena.budget, item->streams, td_streams_size(item->streams));
    }
    td_bytes_free(&item->chunks);
}

td_code td_spill_end(td_spill *spill, td_error *err)
{
    adopt_files(spill);
    for (td_spill_item *item = spill->first; item; item = item->next) {
        end_item(spill, item);
    }
    if (spill->pack) {
        td_disk_release(&spill->store->disk, spill->pack);
    }
    td_code code = spill->error.code;
    if (code != TD_OK) {
        *err = spill->error;
    }
    td_arena_free(&spill->arena);
    td_free(spill->arena.budget, spill, sizeof *spill);
    return code;
}
