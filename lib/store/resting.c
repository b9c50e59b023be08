#include "store/resting.h"

#include "store/entry.h"
#include "store/metric.h"
#include "store/stage.h"

static td_resting *allocate(td_store *store, size_t payload)
{
    size_t size = sizeof(td_resting) + payload;
    td_resting *made = td_alloc(store->config.work_budget, size);
    if (made) {
        *made = (td_resting){.size = size, .next_drop = INT64_MIN};
    }
    return made;
}

static void release_chunk(td_disk *disk, const td_chunk *chunk)
{
    td_disk_file *file = td_disk_find(disk, chunk->file);
    file->live -= chunk->size;
    disk->packs_changed = true;
    td_disk_release(disk, file);
}

static void release_files(td_disk *disk, td_streams *streams, td_stream *stream, size_t count)
{
    for (; count > 0; count--, stream->first_file++, stream->file_count--) {
        td_disk_release(disk, td_disk_find(disk, td_streams_files(streams)[stream->first_file].id));
    }
}

void td_resting_free(td_store *store, td_resting *resting)
{
    if (!resting) {
        return;
    }
    for (size_t i = 0; i < resting->rest.chunk_count; i++) {
        release_chunk(&store->disk, &resting->rest.chunks[i]);
    }
    td_streams *streams = (td_streams *)resting->rest.streams;
    for (size_t i = 0; streams && i < streams->count; i++) {
        release_files(&store->disk, streams, &streams->items[i], streams->items[i].file_count);
    }
    td_free(store->config.work_budget, resting, resting->size);
}

td_resting *td_resting_of_chunks(td_store *store, const td_chunk_list *lists, size_t count,
                                 td_last_row last)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += lists[i].count;
    }
    td_resting *made = allocate(store, total * sizeof(td_chunk));
    if (!made) {
        return NULL;
    }
    td_chunk *chunks = (td_chunk *)(made + 1);
    made->rest.chunks = chunks;
    made->last = last;
    for (const td_chunk_list *list = lists; list < lists + count; list++) {
        for (size_t i = 0; i < list->count; i++) {
            td_disk_file *file = td_disk_use(&store->disk, list->items[i].file);
            if (!file) {
                td_resting_free(store, made);
                return NULL;
            }
            file->live += list->items[i].size;
            chunks[made->rest.chunk_count++] = list->items[i];
            made->rest.end = td_chunk_end(&list->items[i]);
        }
    }
    return made;
}

static uint64_t size_on_disk(const td_stream *stream, const td_stream_file *file)
{
    uint64_t data = td_stream_file_used(stream, file);
    return data + td_round_up(data / TD_BLOCK_SIZE * sizeof(uint64_t), TD_BLOCK_SIZE);
}

td_resting *td_resting_of_streams(td_store *store, const td_streams *streams)
{
    td_resting *made = allocate(store, td_streams_size(streams));
    if (!made) {
        return NULL;
    }
    td_streams *own = memcpy(made + 1, streams, td_streams_size(streams));
    made->rest = (td_rest){.end = own->end, .streams = own};
    bool complete = true;
    for (td_stream *stream = own->items; stream < own->items + own->count; stream++) {
        const td_stream_file *files = td_streams_files(own) + stream->first_file;
        uint32_t used = 0;
        for (td_disk_file *file = NULL;
             used < stream->file_count && (file = td_disk_use(&store->disk, files[used].id));
             used++) {
            td_disk_resize(&store->disk, file, size_on_disk(stream, &files[used]));
            uint64_t data = td_stream_file_used(stream, &files[used]);
            file->blocks = data / TD_BLOCK_SIZE;
            file->end = td_stream_file_data_offset(&files[used]) + data;
        }
        complete &= used == stream->file_count;
        stream->file_count = used;
    }
    if (!complete) {
        td_resting_free(store, made);
    }
    return complete ? made : NULL;
}

static int64_t trim_chunks(td_disk *disk, td_rest *rest, int64_t first)
{
    for (; td_chunk_end(rest->chunks) <= first; rest->chunk_count--) {
        release_chunk(disk, rest->chunks++);
    }
    return td_chunk_end(rest->chunks);
}

static int64_t trim_streams(td_disk *disk, td_streams *streams, int64_t first)
{
    int64_t next = streams->end;
    for (td_stream *stream = streams->items; stream < streams->items + streams->count; stream++) {
        const td_stream_file *files = td_streams_files(streams) + stream->first_file;
        size_t spent = 0;
        while (spent < stream->file_count && files[spent].spent_at <= first) {
            spent++;
        }
        next = spent < stream->file_count ? TD_MIN(next, files[spent].spent_at) : next;
        release_files(disk, streams, stream, spent);
    }
    return next;
}

static size_t disk_size(const td_resting *resting)
{
    size_t size = 0;
    for (size_t i = 0; i < resting->rest.chunk_count; i++) {
        size += resting->rest.chunks[i].size;
    }
    const td_streams *streams = resting->rest.streams;
    for (size_t i = 0; streams && i < streams->count; i++) {
        const td_stream *stream = &streams->items[i];
        for (size_t k = 0; k < stream->file_count; k++) {
            size += size_on_disk(stream, &td_streams_files(streams)[stream->first_file + k]);
        }
    }
    return size;
}

void td_entry_trim_resting(td_entry *entry)
{
    td_resting *resting = entry->resting;
    td_disk *disk = &entry->store->disk;
    if (resting->rest.end <= entry->first) {
        td_resting_free(entry->store, resting);
        entry->resting = NULL;
    } else if (resting->next_drop <= entry->first) {
        resting->next_drop =
            resting->rest.streams
                ? trim_streams(disk, (td_streams *)resting->rest.streams, entry->first)
                : trim_chunks(disk, &resting->rest, entry->first);
        resting->disk_size = disk_size(resting);
    }
}

void td_entry_set_resting(td_entry *entry, td_resting *resting)
{
    if (resting && entry->resting) {
        resting->rent = entry->resting->rent;
    }
    td_resting_free(entry->store, entry->resting);
    entry->resting = resting;
    if (resting) {
        td_entry_trim_resting(entry);
    }
}

void td_entry_unload(td_entry *entry)
{
    int64_t end = td_entry_rest_end(entry), count = end - td_entry_memory_first(entry);
    if (!entry->resting || count <= 0) {
        return;
    }
    if (end >= td_entry_end(entry)) {
        td_rowset_free(&entry->store->pool, entry->rows);
        entry->rows = NULL;
    } else {
        td_rowset_drain(&entry->store->pool, entry->rows, count);
    }
    entry->unloaded += count;
    entry->resting->rent = 0;
    if (entry->metric) {
        td_metric_keep_digests(entry);
    }
    td_entry_reweigh(entry);
}

/* `live` also counts the first of each column's bounds, which is no row to write. */
size_t td_entry_unwritten_size(const td_entry *entry)
{
    int64_t written = td_entry_rest_end(entry) - td_entry_memory_first(entry);
    return entry->rows && td_entry_rest_end(entry) < td_entry_end(entry)
               ? entry->rows->live - (written > 0 ? td_rowset_prefix_size(entry->rows, written) : 0)
               : 0;
}

size_t td_resting_record_size(const td_resting *resting)
{
    return resting->rest.streams
               ? resting->size
               : sizeof(td_last_row) + resting->rest.chunk_count * sizeof(td_chunk);
}

/* Only a snapshot's rest goes past the entry's end, which it then becomes. */
static bool may_end_at(const td_entry *entry, int64_t end)
{
    return td_spec_is_settled(entry->spec) && entry->persist &&
           (end <= td_entry_end(entry) ||
            (entry->store->replaying && !entry->priorities &&
             (!entry->max_rows || end - entry->first <= entry->max_rows)));
}

static bool is_boundary(const td_entry *entry, int64_t position)
{
    if (position <= entry->first || position >= td_entry_rest_end(entry)) {
        return true;
    }
    const td_rest *rest = &entry->resting->rest;
    return rest->chunks && rest->chunks[td_rest_find_chunk(rest, position)].first == position;
}

bool td_chunks_fit(const td_entry *entry, td_chunk_list chunks)
{
    if (chunks.count == 0) {
        return false;
    }
    int64_t first = chunks.items[0].first, end = td_chunk_end(&chunks.items[chunks.count - 1]);
    bool has_streams = entry->resting && entry->resting->rest.streams;
    return end > entry->first && first <= td_entry_rest_end(entry) && is_boundary(entry, first) &&
           is_boundary(entry, end) && (!has_streams || first <= entry->first) &&
           may_end_at(entry, end);
}

bool td_streams_fit(const td_entry *entry, const td_streams *streams)
{
    return entry->kind == TD_KIND_BUFFER && streams->first <= entry->first &&
           streams->end > entry->first && streams->end >= td_entry_rest_end(entry) &&
           may_end_at(entry, streams->end);
}

td_code td_stage_chunks(td_change *change, td_entry *entry, td_chunks_effect chunks, td_error *err)
{
    const td_rest *old =
        entry->resting && entry->resting->rest.chunks ? &entry->resting->rest : NULL;
    td_chunk_list lists[3] = {[1] = {chunks.items, chunks.count}};
    td_last_row last = chunks.last;
    if (old) {
        size_t after = td_rest_find_chunk(old, td_chunk_end(&chunks.items[chunks.count - 1]));
        lists[0] = (td_chunk_list){old->chunks, td_rest_find_chunk(old, chunks.items[0].first)};
        lists[2] = (td_chunk_list){old->chunks + after, old->chunk_count - after};
        last = lists[2].count ? entry->resting->last : last;
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_CHUNKS, entry);
    if (!effect ||
        !(effect->reserved = td_resting_of_chunks(change->store, lists, TD_COUNT(lists), last))) {
        return td_fail_memory(err);
    }
    effect->chunks = chunks;
    return TD_OK;
}

td_code td_stage_streams(td_change *change, td_entry *entry, const td_streams *streams,
                         td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_STREAMS, entry);
    if (!effect || !(effect->reserved = td_resting_of_streams(change->store, streams))) {
        return td_fail_memory(err);
    }
    effect->streams = streams;
    return TD_OK;
}

/* A replay keeps no row twice, so it needs no more memory than the daemon that wrote it. */
void td_apply_rest(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_entry_set_resting(entry, effect->reserved);
    if (td_entry_rest_end(entry) > td_entry_end(entry)) {
        entry->size = td_entry_rest_end(entry) - entry->first;
        if (entry->metric) {
            td_summary_forget(entry);
        }
    }
    if (store->replaying) {
        td_entry_unload(entry);
    }
    td_entry_reweigh(entry);
}

void td_abandon_rest(td_store *store, const td_effect *effect)
{
    td_resting_free(store, effect->reserved);
}
