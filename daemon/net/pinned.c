#include "daemon/net/pinned.h"

static void drop_pin_user(td_pinned *view)
{
    if (--view->pin_users == 0) {
        td_pin_release(view->hold.pin);
        view->hold.pin = NULL;
    }
}

static void release(td_pinned *view)
{
    if (--view->references > 0) {
        return;
    }
    td_store *store = view->hold.store;
    td_hold_release(&view->hold);
    if (view->fetch) {
        td_store_dispose_fetch(store, view->fetch);
    }
    td_budget *budget = view->arena.budget;
    td_arena_free(&view->arena);
    td_free(budget, view, sizeof *view);
}

td_code td_pinned_new(td_entry *entry, td_budget *budget, td_pinned **view, td_error *err)
{
    td_pinned *made = td_alloc(budget, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    td_info info;
    td_entry_info(entry, &info);
    *made =
        (td_pinned){.references = 1, .arena.budget = budget, .bytes = info.bytes, .pin_users = 1};
    td_list_init(&made->link);
    memcpy(made->id, info.id, sizeof made->id);
    made->name =
        (td_str){td_arena_copy(&made->arena, info.name.data, info.name.size), info.name.size};
    td_str episode = td_entry_settings(entry)->episode.text;
    if (episode.data) {
        made->episode =
            (td_str){td_arena_copy(&made->arena, episode.data, episode.size), episode.size};
    }
    td_code code = made->name.data && (made->episode.data || !episode.data)
                       ? td_entry_hold(entry, info.total - info.size, info.total, &made->arena,
                                       &made->hold, err)
                       : td_fail_memory(err);
    if (code == TD_OK) {
        *view = made;
    } else {
        release(made);
    }
    return code;
}

void td_pinned_end(td_pinned *view)
{
    td_list_remove(&view->link);
    release(view);
}

void td_pinned_end_all(td_list *views)
{
    for (td_list *link = NULL; (link = td_list_pop(views));) {
        release(TD_OWNER(link, td_pinned, link));
    }
}

td_pinned_use td_pinned_use_begin(td_pinned *view)
{
    td_pin *pin = view->place == TD_PINNED_MOVED ? NULL : view->hold.pin;
    view->references++;
    view->pin_users += pin != NULL;
    return (td_pinned_use){view, pin};
}

void td_pinned_use_end(td_pinned_use *use)
{
    if (use->pin) {
        drop_pin_user(use->view);
    }
    release(use->view);
    *use = (td_pinned_use){0};
}

void td_pinned_leave_memory(td_pinned *view, int64_t first, const td_part *copy)
{
    view->hold.source.memory_first = first;
    view->hold.source.memory = copy;
    view->place = TD_PINNED_MOVED;
    drop_pin_user(view);
}
