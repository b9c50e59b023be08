#include "journal/upgrade.h"

#include "journal/compaction.h"
#include "journal/reader.h"
#include "store/spill.h"

static void give_up(td_outfile *journal, const td_error *cause)
{
    if (!td_outfile_failed(journal)) {
        journal->failure = *cause;
    }
}

static void replace(td_outfile *journal, td_outfile *next)
{
    td_outfile_close(journal);
    *journal = *next;
    *next = (td_outfile){0};
}

/* The end frame is the moment of the upgrade: until then the next journal does not count. */
static td_code link_next(const td_recovery *recovery, td_outfile *journal, td_outfile *next,
                         td_error *err)
{
    td_file_id id = {TD_FILE_JOURNAL, journal->id.number + 1};
    TD_TRY(td_outfile_flush(journal, err));
    td_outfile_release(journal); /* on a full disk, its reserve is all the room there is */
    TD_TRY(td_outfile_create(next, recovery->directory, id, recovery->budget, err));
    TD_TRY(td_outfile_mark(next, TD_FRAME_START, err));
    TD_TRY(td_outfile_publish(next, err));
    return td_outfile_mark(journal, TD_FRAME_END, err);
}

void td_upgrade_by_link(const td_recovery *recovery, td_outfile *journal, uint64_t *earlier_size)
{
    td_outfile next = {0};
    td_error err;
    td_code code = link_next(recovery, journal, &next, &err);
    if (code == TD_OK) {
        code = td_outfile_sync(journal, &err);
        *earlier_size += journal->size;
        replace(journal, &next);
    }
    if (code != TD_OK) {
        give_up(journal, &err);
    }
    td_outfile_close(&next);
}

/* The snapshot's rename is the moment of the upgrade, since the old journal gets no end frame. */
static td_code compact(const td_recovery *recovery, td_outfile *journal, td_compaction *compaction,
                       td_error *err)
{
    TD_TRY(td_outfile_flush(journal, err));
    td_outfile_release(journal);
    TD_TRY(td_compaction_prepare(compaction, err));
    TD_TRY(td_compaction_begin(compaction, recovery->store, err));
    while (!compaction->finished) {
        TD_TRY(td_compaction_capture(compaction, err));
        TD_TRY(td_compaction_write(compaction, err));
        if (recovery->on_replay) {
            recovery->on_replay(recovery->context);
        }
    }
    return TD_OK;
}

void td_upgrade_by_snapshot(const td_recovery *recovery, td_outfile *journal,
                            uint64_t *earlier_size)
{
    td_compaction compaction = {.directory = recovery->directory,
                                .budget = recovery->budget,
                                .number = journal->id.number + 1,
                                .live_size = td_store_persistent_bytes(recovery->store)};
    td_error err;
    td_code code = compact(recovery, journal, &compaction, &err);
    if (compaction.snapshot.published) {
        *earlier_size = compaction.snapshot.size;
        replace(journal, &compaction.journal);
    }
    if (code != TD_OK) {
        give_up(journal, &err);
    }
    td_compaction_end(&compaction);
}

/* `*last` stays true only while the files end with a format 1 journal that leads to no other, or
 * with unused ones after it. */
static void follow_file(td_reader *reader, bool *last)
{
    td_error problem;
    td_frame frame;
    bool good = td_reader_check_header(reader, &problem) == TD_HEADER_GOOD;
    if (good && reader->format == TD_FIRST_FORMAT) {
        *last = reader->id.kind == TD_FILE_JOURNAL &&
                !(td_reader_frame(reader, reader->size - sizeof(td_frame_header), &frame) &&
                  frame.kind == TD_FRAME_END);
    } else {
        *last &= good && reader->format == TD_FORMAT && !td_reader_was_used(reader);
    }
}

td_code td_upgrade_clear_remains(const td_recovery *recovery, const td_file_list *listing,
                                 td_error *err)
{
    bool ends_in_format_1 = false;
    for (size_t i = 0; i < listing->count; i++) {
        td_reader reader;
        TD_TRY(td_reader_open(&reader, recovery->directory, listing->files[i], err));
        follow_file(&reader, &ends_in_format_1);
        TD_TRY(td_reader_close(&reader, TD_OK, err));
    }
    return ends_in_format_1 ? td_disk_survey(td_store_disk(recovery->store), true, err) : TD_OK;
}
