/* Rows whose files have gone, but that are still in memory. */
#include "store/entry.h"
#include "store/resting.h"
#include "store/rewind.h"
#include "store/spill.h"

static bool has_missing_file(td_disk *disk, const td_rest *rest)
{
    bool missing = false;
    for (size_t i = 0; i < rest->chunk_count; i++) {
        missing |= td_disk_find(disk, rest->chunks[i].file)->missing;
    }
    for (size_t i = 0; rest->streams && i < rest->streams->count; i++) {
        const td_stream *stream = &rest->streams->items[i];
        const td_stream_file *files = td_streams_files(rest->streams) + stream->first_file;
        for (size_t k = 0; k < stream->file_count; k++) {
            missing |= td_disk_find(disk, files[k].id)->missing;
        }
    }
    return missing;
}

static void rescue(td_entry *entry)
{
    const td_rest *rest = &entry->resting->rest;
    td_resting *kept = NULL;
    if (entry->unloaded > 0) {
        size_t count =
            rest->chunks ? td_rest_find_chunk(rest, td_entry_memory_first(entry) - 1) + 1 : 0;
        if (count == 0 ||
            !(kept = td_resting_of_chunks(entry->store, &(td_chunk_list){rest->chunks, count}, 1,
                                          entry->resting->last))) {
            return;
        }
    }
    td_entry_set_resting(entry, kept);
    td_entry_reweigh(entry);
}

void td_store_rescue(td_store *store)
{
    const td_table *table = &store->entries.table;
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (td_table_link *link = table->buckets[i]; link; link = link->next) {
            td_entry *entry = (td_entry *)link;
            if (entry->resting && td_entry_rest_end(entry) > td_entry_memory_first(entry) &&
                !td_entry_is_being_rewound(entry) &&
                has_missing_file(&store->disk, &entry->resting->rest)) {
                rescue(entry);
            }
        }
    }
}
