#include "store/mend.h"

#include "disk/stream.h"
#include "store/entry.h"
#include "store/metric.h"
#include "store/resting.h"

#define MOST_COPIED_AT_ONCE (32 * TD_MIB)

typedef struct mending {
    td_inspection *inspection;
    td_pack_file pack; /* for all entries */
    td_arena arena;    /* for one */
    td_entry *entry;
    const td_source *source;
    const td_row_range *sound, *sound_end;

    /* What will be at rest, up to the new position `end`. */
    int64_t end;
    td_bytes chunks;
    td_streams *streams;
} mending;

static td_code read_rows(mending *self, td_row_range range, td_rows_to_pack *rows, td_error *err)
{
    td_fetch *fetch = self->pack.fetch;
    td_source some = *self->source;
    *rows = (td_rows_to_pack){some.forms, some.kind, NULL, self->end, range.stop - range.start};
    TD_TRY(td_pack_file_next(&self->pack, err));
    TD_TRY(td_source_narrow(&some, range.start, range.stop, fetch->arena, err));
    return td_source_read_parts(&some, fetch, fetch->arena, &rows->parts, err);
}

static void replace_streams(mending *self, td_streams *streams)
{
    if (self->streams) {
        td_free(self->pack.fetch->budget, self->streams, td_streams_size(self->streams));
    }
    self->streams = streams;
}

static td_code copy_to_streams(mending *self, td_row_range range, td_error *err)
{
    size_t row_size = td_rest_estimate(&self->source->rest, self->source->spec, 1);
    int64_t step = (int64_t)(MOST_COPIED_AT_ONCE / (row_size + 1)) + 1;
    for (td_rows_to_pack rows; range.start < range.stop; range.start += rows.count) {
        td_row_range some = {range.start, range.start + TD_MIN(step, range.stop - range.start)};
        td_streams *longer = NULL;
        TD_TRY(read_rows(self, some, &rows, err));
        TD_TRY(td_streams_write(self->pack.fetch, self->streams, &rows, self->entry->max_rows > 0,
                                &longer, err));
        replace_streams(self, longer);
        self->end += rows.count;
    }
    return TD_OK;
}

/* A chunk that loses nothing stays where it is. */
static td_code copy_to_chunks(mending *self, td_row_range range, td_error *err)
{
    const td_rest *rest = &self->source->rest;
    for (size_t i = td_rest_find_chunk(rest, range.start); range.start < range.stop; i++) {
        td_chunk chunk = rest->chunks[i];
        td_row_range some = {range.start, TD_MIN(range.stop, td_chunk_end(&chunk))};
        if (some.start == TD_MAX(chunk.first, self->source->first) &&
            some.stop == td_chunk_end(&chunk)) {
            chunk.first -= some.start - self->end;
            if (!td_bytes_append(&self->chunks, &chunk, sizeof chunk)) {
                return td_fail_memory(err);
            }
        } else {
            td_rows_to_pack rows;
            TD_TRY(read_rows(self, some, &rows, err));
            TD_TRY(td_pack_file_add(&self->pack, &rows, &self->chunks, err));
        }
        self->end += some.stop - some.start;
        range.start = some.stop;
    }
    return TD_OK;
}

/* `*resting` stays NULL if no row is sound. */
static td_code copy_sound_rows(mending *self, td_resting **resting, td_error *err)
{
    const td_source *source = self->source;
    if (self->sound == self->sound_end) {
        return TD_OK;
    }
    for (const td_row_range *range = self->sound; range < self->sound_end; range++) {
        TD_TRY((source->rest.streams ? copy_to_streams : copy_to_chunks)(self, *range, err));
    }
    td_last_row last = {0};
    if (source->kind != TD_BUFFER_ROWS) {
        int64_t stop = self->sound_end[-1].stop;
        td_rows_to_pack row;
        TD_TRY(read_rows(self, (td_row_range){stop - 1, stop}, &row, err));
        last = td_last_row_of(td_metric_rows_of(row.parts, source->kind));
    }
    td_store *store = self->entry->store;
    td_chunk_list chunks = {TD_ITEMS(self->chunks, td_chunk),
                            TD_ITEM_COUNT(self->chunks, td_chunk)};
    *resting = self->streams ? td_resting_of_streams(store, self->streams)
                             : td_resting_of_chunks(store, &chunks, 1, last);
    return *resting ? td_pack_file_next(&self->pack, err) : td_fail_memory(err);
}

static int64_t move_priorities(td_sumtree *tree, td_row_range from, int64_t to)
{
    while (from.start < from.stop) {
        *td_sumtree_leaf(tree, to++) = *td_sumtree_leaf(tree, from.start++);
    }
    return to;
}

static void keep_priorities(const mending *self)
{
    const td_entry *entry = self->entry;
    td_row_range newer = {td_entry_rest_end(entry), td_entry_end(entry)};
    int64_t end = entry->first;
    for (const td_row_range *range = self->sound; range < self->sound_end; range++) {
        end = move_priorities(entry->priorities, *range, end);
    }
    end = move_priorities(entry->priorities, newer, end);
    td_sumtree_fill(entry->priorities, end, newer.stop - end, 0);
    td_sumtree_refresh(entry->priorities, entry->first, end - entry->first);
}

static int64_t position_after(const void *context, int64_t position)
{
    const mending *self = context;
    int64_t moved = self->entry->first + TD_MAX(position - td_entry_rest_end(self->entry), 0);
    for (const td_row_range *range = self->sound; range < self->sound_end; range++) {
        moved += TD_MAX(TD_MIN(range->stop, position) - range->start, 0);
    }
    return moved;
}

static td_code mend(mending *self, int64_t lost, td_error *err)
{
    td_entry *entry = self->entry;
    td_resting *resting = NULL;
    self->end = entry->first;
    td_code code = copy_sound_rows(self, &resting, err);
    replace_streams(self, NULL);
    td_bytes_free(&self->chunks);
    if (code != TD_OK) {
        td_resting_free(entry->store, resting);
        return code;
    }
    if (entry->priorities) {
        keep_priorities(self);
    }
    td_entry_move_loans(entry, position_after, self);
    entry->size -= lost;
    entry->unloaded -= lost;
    td_entry_set_resting(entry, resting);
    if (entry->metric) {
        entry->metric->leaves.first -= lost;
        td_summary_forget(entry);
    }
    td_entry_reweigh(entry);
    return TD_OK;
}

static void on_loss(void *context, const td_loss *loss)
{
    const mending *self = context;
    self->inspection->on_loss(self->inspection->context, td_entry_name(self->entry), loss);
}

static td_code inspect_rows(mending *self, td_row_scan *scan, td_error *err)
{
    td_inspection *inspection = self->inspection;
    TD_TRY(td_source_scan(self->source, self->pack.fetch, scan, err));
    size_t count = TD_ITEM_COUNT(scan->sound, td_row_range);
    self->sound = TD_ITEMS(scan->sound, td_row_range);
    self->sound_end = count ? self->sound + count : self->sound;
    int64_t rows = self->source->end - self->source->first, lost = rows;
    for (size_t i = 0; i < count; i++) {
        lost -= self->sound[i].stop - self->sound[i].start;
    }
    inspection->rows += (uint64_t)rows;
    inspection->lost_rows += (uint64_t)lost;
    inspection->damaged_entries += lost > 0;
    return lost > 0 && inspection->mends ? mend(self, lost, err) : TD_OK;
}

static td_code inspect(mending *self, td_entry *entry, td_error *err)
{
    td_hold hold;
    td_row_scan scan = {.context = self, .on_loss = on_loss};
    td_arena_reset(&self->arena);
    td_entry_unload(entry);
    TD_TRY(td_entry_hold(entry, entry->first, td_entry_rest_end(entry), &self->arena, &hold, err));
    self->entry = entry;
    self->source = &hold.source;
    td_code code = inspect_rows(self, &scan, err);
    td_bytes_free(&scan.sound);
    td_hold_release(&hold);
    return td_name_error(td_entry_name(entry), code, err);
}

td_code td_store_inspect(td_store *store, td_inspection *inspection, td_error *err)
{
    td_arena arena = {0};
    /* It never overflows into a file, since a check must make none. */
    mending self = {.inspection = inspection,
                    .pack.fetch = td_fetch_new(&store->disk, &arena, SIZE_MAX)};
    if (!self.pack.fetch) {
        return td_fail_memory(err);
    }
    td_code code = TD_OK;
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        td_entry *entry = TD_OWNER(link, td_entry, tracked.link);
        if (code == TD_OK && entry->resting) {
            code = inspect(&self, entry, err);
        }
    }
    td_error later;
    td_code finished = td_pack_file_finish(&self.pack, code == TD_OK ? err : &later);
    td_fetch_free(self.pack.fetch);
    td_arena_free(&arena);
    td_arena_free(&self.arena);
    return code == TD_OK ? finished : code;
}
