#include "journal/upgrade.h"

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
    TD_TRY(td_outfile_mark(journal, TD_FRAME_END, err));
    return td_outfile_sync(journal, err);
}

void td_upgrade_by_link(const td_recovery *recovery, td_outfile *journal, uint64_t *earlier_size)
{
    td_outfile next = {0};
    td_error err;
    if (link_next(recovery, journal, &next, &err) == TD_OK) {
        *earlier_size += journal->size;
        replace(journal, &next);
    } else {
        give_up(journal, &err);
        td_outfile_close(&next);
    }
}
