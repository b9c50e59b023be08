/* Which rows are written out, and in which form. */
#include "disk/stream.h"
#include "store/batch.h"
#include "store/resting.h"

#define LOOKS_AT_ONCE 2048
#define UNLOADS_AT_ONCE 128

/* A buffer of this size rests in streams, which can be mapped. Its chunks move there, once. */
#define LEAST_STREAMED (4 * TD_MIB)
#define MOST_MOVED_TO_STREAMS (16 * TD_MIB)

/* Rows that come slowly make many small chunks, and each takes memory. So once there are this many
 * of like size, they are written again as one, which happens to a row only a few times. */
#define MERGED_AT_ONCE 6
#define MOST_MERGED (512 * TD_KIB)

/* A few rows are not worth a chunk of their own, and join the last if it is no larger than this. */
#define MOST_EXTENDED (8 * TD_KIB)

/* A capped buffer with fewer rows than this has a new lot before the last is worth writing. */
#define LEAST_LASTING_CAP 64

/* A full capped buffer may have this part ahead of the disk, or its journal would outgrow it. */
#define LEAD_PART 16

#define SMALL_APPEND (4 * TD_KIB)

td_residence td_store_residence(const td_store *store)
{
    return (td_residence){store->resident_count, store->resident_bytes, store->unwritten_bytes};
}

td_disk *td_store_disk(td_store *store)
{
    return &store->disk;
}

/* If the older rows that it meant to write again cannot be read, it leaves them be. */
static td_code read_rows(const td_spill_item *item, td_fetch *fetch, td_rows_to_pack *rows,
                         bool *whole, td_error *err)
{
    td_source source = item->hold.source;
    *whole = td_source_read_parts(&source, fetch, fetch->arena, &rows->parts, err) == TD_OK;
    if (!*whole) {
        TD_TRY(td_source_narrow(&source, source.rest.end, source.end, fetch->arena, err));
        rows->parts = source.memory;
    }
    *rows = (td_rows_to_pack){source.forms, source.kind, rows->parts, source.first,
                              source.end - source.first};
    return TD_OK;
}

static td_code add_chunks(td_spill_item *item, td_pack_file *pack, const td_rows_to_pack *rows,
                          td_error *err)
{
    if (rows->kind != TD_BUFFER_ROWS) {
        item->last = td_last_row_of(td_metric_rows_of(rows->parts, rows->kind));
    }
    return td_pack_file_add(pack, rows, &item->chunks, err);
}

static td_code write_chunks(td_spill_item *item, td_pack_file *pack, td_error *err)
{
    td_rows_to_pack rows;
    bool whole = false;
    TD_TRY(read_rows(item, pack->fetch, &rows, &whole, err));
    return add_chunks(item, pack, &rows, err);
}

static td_code write_streams(td_spill_item *item, td_pack_file *pack, td_error *err)
{
    td_fetch *fetch = pack->fetch;
    const td_streams *old = item->hold.source.rest.streams;
    td_rows_to_pack rows;
    bool whole = false;
    TD_TRY(read_rows(item, fetch, &rows, &whole, err));
    if (!whole) {
        return add_chunks(item, pack, &rows, err);
    }
    return td_streams_write(fetch, old, &rows, item->turns_over, &item->streams, err);
}

static bool suits_streams(const td_entry *entry, uint64_t room)
{
    const td_rest *rest = entry->resting ? &entry->resting->rest : &(td_rest){0};
    size_t packed = 0;
    for (size_t i = 0; i < rest->chunk_count && packed <= MOST_MOVED_TO_STREAMS; i++) {
        packed += rest->chunks[i].raw_size;
    }
    return rest->streams ||
           (entry->kind == TD_KIND_BUFFER && entry->rows->forms.count <= TD_STREAMS_MAX &&
            packed + entry->unwritten_bytes >= LEAST_STREAMED && packed <= MOST_MOVED_TO_STREAMS &&
            packed + entry->unwritten_bytes <= room);
}

static int64_t first_to_merge(const td_entry *entry)
{
    const td_rest *rest = entry->resting ? &entry->resting->rest : &(td_rest){0};
    size_t size = entry->unwritten_bytes, from = rest->chunk_count;
    if (size < TD_LEAST_SPILLED && from > 0 && rest->chunks[from - 1].raw_size <= MOST_EXTENDED) {
        return TD_MAX(rest->chunks[from - 1].first, entry->first);
    }
    for (; from > 0 && rest->chunks[from - 1].raw_size <= 2 * size &&
           size + rest->chunks[from - 1].raw_size <= MOST_MERGED;
         from--) {
        size += rest->chunks[from - 1].raw_size;
    }
    return rest->chunk_count - from + 1 >= MERGED_AT_ONCE
               ? TD_MAX(rest->chunks[from].first, entry->first)
               : td_entry_rest_end(entry);
}

static bool add_entry(td_spill **spill, td_entry *entry, td_spill_pass *pass)
{
    uint64_t room =
        pass->room ? pass->room - TD_MIN(pass->room, td_spill_size(*spill)) : UINT64_MAX;
    if (entry->unwritten_bytes > room) {
        pass->lacked_room = true;
        return true;
    }
    bool streams = suits_streams(entry, room),
         has_streams = entry->resting && entry->resting->rest.streams;
    int64_t first = streams && !has_streams              ? entry->first
                    : !streams && room > 2 * MOST_MERGED ? first_to_merge(entry)
                                                         : td_entry_rest_end(entry);
    td_spill_item *item = td_batch_add(spill, entry, first, td_entry_end(entry),
                                       streams ? write_streams : write_chunks);
    if (item) {
        item->turns_over = entry->first > 0 || entry->max_rows > 0;
    }
    return item != NULL;
}

static bool gives_way_soon(const td_entry *entry)
{
    return entry->max_rows > 0 && entry->max_rows < LEAST_LASTING_CAP;
}

td_code td_spill_begin(td_store *store, td_spill_pass *pass, td_spill **spill, td_error *err)
{
    bool lacked_memory = false;
    size_t unloaded = 0;
    *spill = NULL;
    pass->left = TD_MIN(pass->left, store->resident_count);
    for (size_t looks = 0; pass->left > 0 && looks < LOOKS_AT_ONCE && unloaded < UNLOADS_AT_ONCE &&
                           !td_batch_is_full(*spill, pass->batch_size) && !lacked_memory;
         looks++) {
        td_entry *entry = TD_OWNER(td_list_pop(&store->resident), td_entry, resident_link);
        td_list_push(&store->resident, &entry->resident_link);
        pass->left--;
        if (TD_MAX(entry->updated, entry->last_read) >= pass->unused_before) {
            continue;
        }
        if (pass->unloads && td_entry_rest_end(entry) > td_entry_memory_first(entry)) {
            /* A large one may be enough by itself. */
            unloaded += entry->resident_bytes >= LEAST_STREAMED ? UNLOADS_AT_ONCE : 1;
            td_entry_unload(entry);
        }
        if (entry->unwritten_bytes >= TD_MAX(pass->least, 1) &&
            (pass->writes_all || !gives_way_soon(entry))) {
            lacked_memory = !add_entry(spill, entry, pass);
        } else {
            pass->not_worth_writing += entry->unwritten_bytes;
        }
    }
    if (*spill) {
        (*spill)->unloads = pass->unloads;
    }
    return td_batch_started(spill, lacked_memory, err);
}

void td_store_limit_unwritten(td_store *store, size_t most, size_t lead)
{
    store->disk.lead = lead;
    store->most_unwritten = most;
}

bool td_writers_may_outrun_disk(const td_store *store)
{
    return store->unwritten_bytes >= TD_MIN(store->most_unwritten, store->disk.lead) &&
           store->most_unwritten != SIZE_MAX;
}

bool td_append_outruns_disk(const td_store *store, const td_effect *append)
{
    const td_entry *entry = append->target;
    if (!entry->persist || !td_writers_may_outrun_disk(store) || gives_way_soon(entry)) {
        return false;
    }
    if (entry->size == entry->max_rows && entry->unwritten_bytes >= store->disk.lead &&
        td_entry_end(entry) - td_entry_rest_end(entry) > entry->size / LEAD_PART) {
        return true;
    }
    return store->unwritten_bytes >= store->most_unwritten &&
           td_value_size(append->append.rows) >= SMALL_APPEND;
}
