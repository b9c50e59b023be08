/* A view must not keep writers out of memory. So once a call lacks it, the view's rows that are not
 * at rest are copied to a nameless file, whose pages are the kernel's to evict. Where there is no
 * disk for that, a view that alone keeps rows in memory ends. */
#include "daemon/calls/views.h"

#include "base/clock.h"
#include "daemon/calls/readers.h"
#include "daemon/log.h"

#define MOST_VIEWS 256 /* of one connection */
#define LEAST_FILE (16 * TD_KIB)
#define LAST_READS_SECONDS 10.0 /* since a client may never take its response */
#define NUMBER_BITS 53          /* so that JSON can carry it */

td_pinned *td_views_find(td_server *server, int64_t number)
{
    TD_LIST_FOREACH (each, &server->connections) {
        TD_LIST_FOREACH (link, &TD_OWNER(each, td_connection, link)->views) {
            td_pinned *view = TD_OWNER(link, td_pinned, link);
            if (view->number == number) {
                return view;
            }
        }
    }
    return NULL;
}

/* Its number is random, so that one from before a restart finds nothing. */
td_code td_views_add(td_connection *connection, td_entry *entry, td_pinned **view, td_error *err)
{
    td_server *server = connection->server;
    size_t count = 0;
    TD_LIST_FOREACH (link, &connection->views) {
        count++;
    }
    if (count >= MOST_VIEWS) {
        return td_fail_limit(err, "views", MOST_VIEWS, count + 1,
                             "a connection may pin at most %d views; unpin some", MOST_VIEWS);
    }
    /* It draws on all of memory, since it needs a little more just when the rest is full. */
    TD_TRY(td_pinned_new(entry, &server->memory, view, err));
    if (!td_budget_fits(&server->held, sizeof **view)) {
        td_pinned_end(*view);
        return td_fail_memory(err);
    }
    (*view)->number = (int64_t)(td_random_next(&server->random) >> (64 - NUMBER_BITS)) | 1;
    td_list_push(&connection->views, &(*view)->link);
    return TD_OK;
}

typedef struct move {
    td_read_job job;
    td_server *server;
    td_pinned_use use;
    int64_t first;
    const td_part *copy; /* NULL if it failed */
} move;

static size_t stored_size(const td_source *source, size_t column)
{
    return source->memory[column].size + (source->forms.items[column].bounds ? TD_BOUND : 0);
}

static void copy_rows(td_read_job *job)
{
    move *self = TD_OWNER(job, move, job);
    td_arena *arena = &self->use.view->arena;
    td_source newer = self->use.view->hold.source;
    td_error no_memory;
    self->first = TD_MIN(TD_MAX(newer.rest.end, newer.memory_first), newer.end);
    if (td_source_narrow(&newer, self->first, newer.end, arena, &no_memory) != TD_OK) {
        return;
    }
    size_t total = 0;
    for (size_t i = 0; i < newer.forms.count; i++) {
        total += td_round_up(stored_size(&newer, i), TD_ARENA_ALIGNMENT);
    }
    td_part *copy = TD_ARENA_NEW(arena, td_part, newer.forms.count);
    char *next = total < LEAST_FILE ? td_arena_alloc(arena, total)
                                    : arena->overflow(arena->overflow_context, total);
    if (!copy || !next) {
        return;
    }
    for (size_t i = 0; i < newer.forms.count; i++) {
        size_t size = stored_size(&newer, i);
        copy[i] = (td_part){next, newer.memory[i].size};
        if (size > 0) {
            memcpy(next, newer.memory[i].data, size);
        }
        next += td_round_up(size, TD_ARENA_ALIGNMENT);
    }
    self->copy = copy;
}

static void on_copied(td_read_job *job)
{
    move *self = TD_OWNER(job, move, job);
    td_server *server = self->server;
    if (self->copy) {
        td_pinned_leave_memory(self->use.view, self->first, self->copy);
        self->use.view->moved_at = td_monotonic_time();
    } else {
        self->use.view->place = TD_PINNED_STUCK;
    }
    td_pinned_use_end(&self->use);
    td_free(&server->memory, self, sizeof *self);
    td_condition_signal(&server->room, &server->signalled);
}

static bool start_move(td_server *server, td_pinned *view)
{
    td_error no_thread;
    move *self = td_readers_prepare(server, &no_thread) == TD_OK
                     ? td_alloc(&server->memory, sizeof *self)
                     : NULL;
    if (!self || !(view->fetch = td_store_fetch(server->store, &view->arena))) {
        td_free(&server->memory, self, sizeof *self);
        return false;
    }
    *self = (move){.job = {.run = copy_rows, .done = on_copied},
                   .server = server,
                   .use = td_pinned_use_begin(view)};
    td_readers_submit(server, &self->job);
    return true;
}

/* Returns whether memory is coming free. */
static bool give_way(td_server *server, td_pinned *view)
{
    if (!view->hold.pin) {
        return false;
    }
    if (view->place == TD_PINNED_MOVED) { /* and reads that began before still have its memory */
        return td_monotonic_time() - view->moved_at < LAST_READS_SECONDS;
    }
    if (view->place == TD_PINNED_MOVING) {
        return true;
    }
    td_entry *entry = td_store_find(server->store, view->name);
    td_info info = {0};
    if (entry) {
        td_entry_info(entry, &info);
    }
    bool outlives_rows =
        strcmp(info.id, view->id) != 0 || info.total - info.size > view->hold.source.memory_first;
    if (!outlives_rows && !info.persist) {
        return false; /* the buffer keeps the same memory */
    }
    if (server->durability && view->place == TD_PINNED_IN_MEMORY) {
        view->place = start_move(server, view) ? TD_PINNED_MOVING : TD_PINNED_STUCK;
    }
    if (view->place == TD_PINNED_MOVING || !outlives_rows) {
        return view->place == TD_PINNED_MOVING;
    }
    td_log("memory is short: ending a view of \"%.*s\", whose rows no disk can take",
           TD_STR_ARG(view->name));
    td_pinned_end(view);
    return true;
}

bool td_views_make_room(td_server *server)
{
    bool coming = false;
    TD_LIST_FOREACH (each, &server->connections) {
        TD_LIST_FOREACH (link, &TD_OWNER(each, td_connection, link)->views) {
            coming |= give_way(server, TD_OWNER(link, td_pinned, link));
        }
    }
    return coming;
}
