/* A file goes only when the change that let go of it is synced, or a power cut would bring back
 * rows that have no file. A removal that a full disk has no room to record cannot wait for that. */
#include "daemon/durability/state.h"

static void remove_files(void *context)
{
    td_durability *self = context;
    for (size_t i = 0; i < self->removing.count; i++) {
        td_disk_remove(td_store_disk(self->store), self->removing.files[i]->id);
    }
}

static void on_removed(void *context)
{
    td_durability *self = context;
    for (td_removing *removing = &self->removing; removing->count > 0;) {
        td_disk_forget(td_store_disk(self->store), removing->files[--removing->count]);
    }
    if (self->full || self->lacks_room) {
        td_durability_retry_in(self, 0);
    }
    td_removing_drive(self);
}

void td_removing_drive(td_durability *self)
{
    td_removing *removing = &self->removing;
    td_list *unused = &td_store_disk(self->store)->unused;
    if (td_list_empty(unused)) {
        return;
    }
    /* A ticket here is one more than the journal's, since 0 stands for none. */
    for (td_list *link = unused->previous;
         link != unused && !TD_OWNER(link, td_disk_file, list_link)->ticket;
         link = link->previous) {
        TD_OWNER(link, td_disk_file, list_link)->ticket = self->staged + 1;
        self->syncing.wanted = self->staged;
    }
    td_syncing_start_if_wanted(self);
    if (removing->worker.busy) {
        return;
    }
    TD_LIST_FOREACH (link, unused) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        if (removing->count == TD_REMOVED_AT_ONCE ||
            file->ticket - 1 > TD_MAX(self->synced, self->excused)) {
            break;
        }
        removing->files[removing->count++] = file;
    }
    if (removing->count > 0) {
        td_worker_submit(&removing->worker, remove_files, on_removed);
    }
}
