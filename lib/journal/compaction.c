#include "journal/compaction.h"

#include <fcntl.h>

/* About half a millisecond of the store's thread. */
#define CAPTURED_AT_ONCE 512

#define WRITE_BACK_STEP (8 * TD_MIB)

static td_code create(td_compaction *compaction, td_file_kind kind, td_outfile *file, td_error *err)
{
    td_file_id id = {kind, compaction->number};
    return td_outfile_create(file, compaction->directory, id, compaction->budget, err);
}

td_code td_compaction_prepare(td_compaction *compaction, td_error *err)
{
    TD_TRY(create(compaction, TD_FILE_SNAPSHOT, &compaction->snapshot, err));
    TD_TRY(td_outfile_reserve(&compaction->snapshot, compaction->live_size, err));
    TD_TRY(create(compaction, TD_FILE_JOURNAL, &compaction->journal, err));
    TD_TRY(td_outfile_mark(&compaction->journal, TD_FRAME_START, err));
    TD_TRY(td_outfile_publish(&compaction->journal, err));
    td_error ignored;
    if (td_outfile_reserve(&compaction->journal, TD_DISK_RESERVE, &ignored) != TD_OK) {
        td_outfile_keep(&compaction->journal, TD_DISK_RESERVE / 16);
    }
    return TD_OK;
}

td_code td_compaction_begin(td_compaction *compaction, td_store *store, td_error *err)
{
    return td_snapshot_begin(store, compaction->budget, &compaction->source, err);
}

td_code td_compaction_capture(td_compaction *compaction, td_error *err)
{
    td_capture_release(compaction->capture);
    compaction->capture = NULL;
    return td_snapshot_next(compaction->source, CAPTURED_AT_ONCE, &compaction->capture, err);
}

static td_code add(td_compaction *compaction, const td_effect *effect, td_error *err)
{
    td_outfile *file = &compaction->snapshot;
    if (atomic_load(&compaction->cancelled)) {
        return td_fail(err, TD_ERR_INTERRUPTED, "the compaction was cancelled");
    }
    TD_TRY(td_outfile_add(file, effect, err));
    /* Gigabytes left for one last sync would hold up the journal's own. */
    if (file->size - compaction->writing_back >= WRITE_BACK_STEP) {
        sync_file_range(file->fd, (off_t)compaction->writing_back,
                        (off_t)(file->size - compaction->writing_back), SYNC_FILE_RANGE_WRITE);
        compaction->writing_back = file->size;
    }
    return TD_OK;
}

static td_code add_in_slices(td_compaction *compaction, const td_effect *whole, td_error *err)
{
    int64_t count = whole->append.count;
    int64_t slice_count = (int64_t)(td_value_size(whole->append.rows) / TD_SLICE_SIZE);
    if (slice_count < 2) {
        return add(compaction, whole, err);
    }
    int64_t step = TD_MAX(count / slice_count, 1);
    td_arena arena = {.budget = compaction->budget};
    td_code code = TD_OK;
    for (int64_t start = 0; code == TD_OK && start < count; start += step) {
        td_value rows;
        td_effect slice = *whole;
        slice.append = (td_append_effect){&rows, TD_MIN(step, count - start)};
        td_arena_reset(&arena);
        code = td_value_slice(whole->append.rows, start, start + slice.append.count, &arena, &rows,
                              err);
        if (code == TD_OK) {
            code = add(compaction, &slice, err);
        }
    }
    td_arena_free(&arena);
    return code;
}

static td_code finish(td_compaction *compaction, td_error *err)
{
    TD_TRY(td_outfile_mark(&compaction->snapshot, TD_FRAME_END, err));
    td_outfile_keep(&compaction->snapshot, 0);
    TD_TRY(td_outfile_publish(&compaction->snapshot, err));
    td_directory_prune(compaction->directory, compaction->number);
    compaction->finished = true;
    return TD_OK;
}

td_code td_compaction_write(td_compaction *compaction, td_error *err)
{
    if (!compaction->capture) {
        return finish(compaction, err);
    }
    for (const td_effect *effect = td_capture_effects(compaction->capture); effect;
         effect = effect->next) {
        TD_TRY(effect->type == TD_EFFECT_APPEND ? add_in_slices(compaction, effect, err)
                                                : add(compaction, effect, err));
    }
    return TD_OK;
}

void td_compaction_end(td_compaction *compaction)
{
    td_capture_release(compaction->capture);
    if (compaction->source) {
        td_snapshot_end(compaction->source);
    }
    if (compaction->journal.directory && !compaction->snapshot.published) {
        td_directory_remove(compaction->directory, compaction->journal.id, "");
    }
    td_outfile_close(&compaction->journal);
    td_outfile_close(&compaction->snapshot);
}
