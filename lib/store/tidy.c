/* A pack's room comes back only with its last chunk, so the chunks of a pack that is mostly dead
 * are moved to a new one. */
#include "store/batch.h"

#define BUCKETS_AT_ONCE 2048

/* Rows that come slowly make many small packs. */
#define SMALL_PACK TD_MIB
#define MOST_SMALL_PACKS 32

static bool can_be_emptied(const td_disk_file *file)
{
    return td_file_is_pack(file->id) && file->live > 0 && !file->unreadable;
}

typedef struct choice {
    uint64_t room, size;
    unsigned sixteenths; /* a pack with less than this alive is taken */
    bool takes_small;
} choice;

static void choose_packs(td_disk *disk, choice *chosen)
{
    TD_LIST_FOREACH (link, &disk->files) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        if (!file->being_emptied && can_be_emptied(file) &&
            chosen->size + file->live <= chosen->room &&
            (file->live * 16 < file->size * chosen->sixteenths ||
             (chosen->takes_small && file->size < SMALL_PACK))) {
            file->being_emptied = true;
            chosen->size += file->live;
        }
    }
}

/* Those that give the most for the least go first. */
uint64_t td_tidy_start(td_store *store, uint64_t room, bool thorough)
{
    td_disk *disk = &store->disk;
    size_t small = 0;
    disk->packs_changed = false;
    TD_LIST_FOREACH (link, &disk->files) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        file->being_emptied = false;
        small += can_be_emptied(file) && file->size < SMALL_PACK;
    }
    choice chosen = {.room = room, .sixteenths = 4};
    choose_packs(disk, &chosen);
    chosen.sixteenths = thorough ? 15 : 12;
    /* Small packs must come out fewer, or tidying them would never end. */
    chosen.takes_small = small > MOST_SMALL_PACKS && room >= 4 * SMALL_PACK && !thorough;
    choose_packs(disk, &chosen);
    return chosen.size;
}

/* A chunk that cannot be read stays, and its pack is not tried again. */
static td_code move_chunks(td_spill_item *item, td_pack_file *pack, td_error *err)
{
    const td_source *source = &item->hold.source;
    td_disk_file **file = source->files;
    for (size_t i = 0; i < source->rest.chunk_count; i++) {
        td_chunk chunk = source->rest.chunks[i];
        file += (*file)->id != chunk.file;
        if ((*file)->being_emptied && td_pack_file_move(pack, &chunk, err) != TD_OK) {
            if (err->code != TD_ERR_IO || !pack->id || pack->failure.code != TD_OK) {
                return err->code;
            }
            (*file)->unreadable = true;
        }
        if (!td_bytes_append(&item->chunks, &chunk, sizeof chunk)) {
            return td_fail_memory(err);
        }
    }
    return TD_OK;
}

static bool add_entry(td_spill **spill, td_entry *entry)
{
    const td_rest *rest = &entry->resting->rest;
    const td_chunk *first = NULL, *last = NULL;
    size_t size = 0;
    for (size_t i = 0; i < rest->chunk_count; i++) {
        if (td_disk_find(&entry->store->disk, rest->chunks[i].file)->being_emptied) {
            last = &rest->chunks[i];
            first = first ? first : last;
            size += last->size;
        }
    }
    if (!first) {
        return true;
    }
    size_t before = *spill ? (*spill)->size : 0;
    td_spill_item *item = td_batch_add(spill, entry, TD_MAX(first->first, entry->first),
                                       td_chunk_end(last), move_chunks);
    if (item) {
        item->last = entry->resting->last;
        (*spill)->size = before + size;
    }
    return item != NULL;
}

/* An entry that the table moves meanwhile may be missed, and is found by the next look. */
td_code td_tidy_begin(td_store *store, size_t *cursor, size_t batch_size, td_spill **spill,
                      td_error *err)
{
    const td_table *table = &store->entries.table;
    size_t end = TD_MIN(*cursor + BUCKETS_AT_ONCE, table->bucket_count);
    bool lacked_memory = false;
    *spill = NULL;
    for (; *cursor < end && !td_batch_is_full(*spill, batch_size) && !lacked_memory; ++*cursor) {
        for (td_table_link *link = table->buckets[*cursor]; link && !lacked_memory;
             link = link->next) {
            td_entry *entry = (td_entry *)link;
            lacked_memory = entry->resting && !add_entry(spill, entry);
        }
    }
    *cursor %= table->bucket_count;
    return td_batch_started(spill, lacked_memory, err);
}
