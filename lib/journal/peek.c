#include "journal/peek.h"

#include "base/backup_dir.h"
#include "journal/audit.h"
#include "journal/replay.h"
#include "store/spill.h"

static td_code replay(const td_recovery *recovery, td_replay_outcome *outcome, td_error *err)
{
    td_file_list listing;
    TD_TRY(td_backup_check_settled(recovery->directory->fd, recovery->directory->path, err));
    TD_TRY(td_directory_list(recovery->directory, &listing, err));
    td_code code = listing.count ? td_replay_files(recovery, &listing, NULL, outcome, err)
                                 : td_fail(err, TD_ERR_NOT_FOUND, "%s has no journal to read",
                                           recovery->directory->path);
    td_file_list_free(&listing);
    return code ? code : td_disk_survey(td_store_disk(recovery->store), false, err);
}

td_code td_peek(const char *path, td_store *store, td_reporter report, td_peeked *peeked,
                td_error *err)
{
    *peeked = (td_peeked){0};
    td_directory directory;
    TD_TRY(td_audit_find(path, "read", err));
    TD_TRY(td_directory_open_unlocked(&directory, path, err));
    td_store_disk(store)->read_only = true;
    td_glance *before = &peeked->glance, after;
    td_glance_at_data_dir(path, before);
    td_replay_outcome outcome = {0};
    td_recovery recovery = {.directory = &directory, .store = store, .report = report};
    td_code code = replay(&recovery, &outcome, err);
    td_directory_close(&directory);
    /* Some file systems do not show one host the locks of another. */
    peeked->in_use = before->locked || ((before->lock_unknown || !outcome.vouched_for) &&
                                        td_glance_is_recent(before));
    peeked->overtaken = code && td_glance_at_data_dir(path, &after) && after.mark != before->mark;
    return code;
}
