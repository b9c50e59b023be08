/* Notices that the data directory, or a file in it, has been removed or replaced. */
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/durability/state.h"
#include "daemon/log.h"
#include "disk/folder.h"

#define EVENTS (IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF)

/* For what makes no event: a file that is cut, a parent that moves, or another host's doing. */
#define AFTER_A_WRITE_MS 1000

/* New files would get in the way of an `rm -r` that is still at work. */
#define SETTLE_MS 500

/* The daemon itself removes only files that are unused. */
static void note_event(td_durability *self, const struct inotify_event *event)
{
    td_watching *watching = &self->watching;
    if (event->wd == watching->rows_watch && event->len && !(event->mask & IN_MOVED_TO)) {
        const td_disk_file *file = td_disk_find_named(td_store_disk(self->store), event->name);
        if (file && file->references > 0) {
            snprintf(watching->gone, sizeof watching->gone, TD_ROWS_FOLDER "/%s",
                     td_disk_name_of(file->id).text);
        }
    }
}

/* Returns whether any of them calls for a look at the files. */
static bool read_events(td_durability *self)
{
    _Alignas(struct inotify_event) char events[4096];
    bool matters = false;
    for (ssize_t size = 0;
         self->watching.fd >= 0 && (size = read(self->watching.fd, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            note_event(self, event);
            matters |= event->wd != self->watching.rows_watch || event->len == 0;
            at += sizeof *event + event->len;
        }
    }
    return matters || self->watching.gone[0];
}

static td_code verify(td_durability *self, bool files, td_error *err)
{
    TD_TRY(td_directory_check_place(&self->directory, err));
    if (!td_disk_is_in_place(td_store_disk(self->store))) {
        return td_directory_fail_gone(&self->directory, TD_ROWS_FOLDER, err);
    }
    if (files) {
        read_events(self);
    }
    if (self->watching.gone[0]) {
        return td_directory_fail_gone(&self->directory, self->watching.gone, err);
    }
    return files ? td_inventory_check(&self->inventory, &self->journal, err) : TD_OK;
}

bool td_watching_check(td_durability *self, bool files)
{
    td_error err;
    if (self->place == TD_PLACE_LOST || verify(self, files, &err) == TD_OK) {
        return self->place != TD_PLACE_LOST;
    }
    td_log("%s. Writes wait while all data is written out again", err.message);
    self->place = TD_PLACE_LOST;
    self->broken = self->spilling.batch_is_void = true;
    td_durability_break(self, &err);
    atomic_store(&self->compacting.job.cancelled, true);
    self->compacting.failures = 0;
    td_durability_retry_in(self, SETTLE_MS);
    return false;
}

static void check(td_durability *self)
{
    td_durability_write(self);
    if (!td_watching_check(self, !self->broken)) {
        td_durability_announce(self);
    }
}

static void on_time(uv_timer_t *timer)
{
    check(timer->data);
}

void td_watching_schedule(td_durability *self)
{
    if (!uv_is_active((uv_handle_t *)&self->watching.timer)) {
        uv_timer_start(&self->watching.timer, on_time, AFTER_A_WRITE_MS, 0);
    }
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    td_durability *self = poll->data;
    if (read_events(self)) {
        check(self);
    }
}

static void watch_directory(td_durability *self)
{
    td_watching *watching = &self->watching;
    if (watching->fd >= 0) {
        inotify_rm_watch(watching->fd, watching->watch);
        watching->watch = inotify_add_watch(watching->fd, self->directory.path, EVENTS);
        inotify_rm_watch(watching->fd, watching->rows_watch);
        watching->rows_watch =
            inotify_add_watch(watching->fd, td_store_disk(self->store)->path, EVENTS);
    }
}

/* libuv's own watcher would wake the loop for each write to the journal. */
void td_watching_start(td_durability *self, uv_loop_t *loop)
{
    td_watching *watching = &self->watching;
    uv_timer_init(loop, &watching->timer);
    watching->timer.data = watching->poll.data = self;
    watching->watch = watching->rows_watch = -1;
    td_disk_hold_folder(td_store_disk(self->store));
    watching->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watching->fd >= 0 && uv_poll_init(loop, &watching->poll, watching->fd) != 0) {
        close(watching->fd);
        watching->fd = -1;
    }
    if (watching->fd >= 0) {
        uv_poll_start(&watching->poll, UV_READABLE, on_events);
        watch_directory(self);
    }
}

static td_code reclaim_rows(td_durability *self, td_error *err)
{
    td_disk *disk = td_store_disk(self->store);
    size_t lost = 0;
    read_events(self);
    TD_TRY(td_disk_reclaim_folder(disk, &lost, err));
    self->watching.gone[0] = '\0';
    td_store_rescue(self->store);
    if (lost > 0) {
        td_log(
            "%zu files have gone from %s. Rows that were nowhere else cannot be read until those "
            "are put back",
            lost, disk->path);
    }
    return TD_OK;
}

td_code td_watching_reclaim(td_durability *self, td_error *err)
{
    if (td_inventory_reclaim(&self->inventory, &self->journal, &self->directory, err) != TD_OK ||
        (self->place == TD_PLACE_LOST && reclaim_rows(self, err) != TD_OK)) {
        td_durability_break(self, err);
        self->place = TD_PLACE_LOST;
        return TD_ERR_IO;
    }
    self->place = TD_PLACE_RECLAIMED;
    watch_directory(self);
    return TD_OK;
}
