/* A file goes only when the change that let go of it is synced, or a power cut would bring back
 * rows that have no file. */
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
    if ((self->full || self->lacks_room) && !self->closing) {
        td_durability_retry_in(self, 0);
        td_spilling_retry_now(self);
    }
    td_removing_drive(self);
}

/* If removals cannot be recorded, and no snapshot fits, only their files can make room. A pack must
 * still stay if the journal may not know where the rows that are kept of it have gone. */
static bool may_go(const td_durability *self, const td_disk_file *file)
{
    return file->ticket - 1 <= self->synced ||
           (self->lacks_room && self->compacting.failures > 0 &&
            (!td_file_is_pack(file->id) || self->last_move <= self->synced ||
             td_store_entry_count(self->store) == 0));
}

void td_removing_drive(td_durability *self)
{
    td_removing *removing = &self->removing;
    td_list *unused = &td_store_disk(self->store)->unused;
    if (td_list_empty(unused)) {
        return;
    }
    /* A ticket here is one more than the journal's, since 0 stands for none. Removals that are
     * unsaved get their ticket with the cure. */
    for (td_list *link = unused->previous;
         link != unused && !TD_OWNER(link, td_disk_file, list_link)->ticket;
         link = link->previous) {
        TD_OWNER(link, td_disk_file, list_link)->ticket = self->staged + 1 + self->unsaved;
        self->syncing.wanted = self->staged + self->unsaved;
    }
    td_syncing_start_if_wanted(self);
    if (removing->worker.busy || self->place != TD_PLACE_KEPT) {
        return;
    }
    TD_LIST_FOREACH (link, unused) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        bool goes = may_go(self, file);
        if (removing->count == TD_REMOVED_AT_ONCE || !(goes || self->lacks_room)) {
            break;
        }
        if (goes) {
            removing->files[removing->count++] = file;
        }
    }
    if (removing->count > 0) {
        td_worker_submit(&removing->worker, remove_files, on_removed);
    }
}

bool td_removing_is_behind(const td_durability *self)
{
    const td_list *unused = &td_store_disk(self->store)->unused;
    return self->removing.worker.busy && unused->next != unused->previous;
}
