#include "store/index.h"

#include "base/name.h"

static bool is_after(const td_named *item, const td_named *other)
{
    return td_str_compare(item->link.key, other->link.key) > 0;
}

void td_index_insert(td_index *index, td_named *item)
{
    td_named **at = &index->root;
    while (*at && (*at)->link.hash > item->link.hash) {
        at = &(*at)->below[is_after(item, *at)];
    }
    td_named **ends[2] = {&item->below[0], &item->below[1]};
    for (td_named *rest = *at; rest;) {
        bool side = is_after(rest, item);
        *ends[side] = rest;
        ends[side] = &rest->below[!side];
        rest = rest->below[!side];
    }
    *ends[0] = *ends[1] = NULL;
    *at = item;
}

void td_index_remove(td_index *index, td_named *item)
{
    td_named **at = &index->root;
    while (*at != item) {
        at = &(*at)->below[is_after(item, *at)];
    }
    td_named *sides[2] = {item->below[0], item->below[1]};
    while (sides[0] && sides[1]) {
        bool side = sides[1]->link.hash > sides[0]->link.hash;
        *at = sides[side];
        at = &sides[side]->below[!side];
        sides[side] = *at;
    }
    *at = sides[0] ? sides[0] : sides[1];
}

typedef struct walk {
    const td_page *page;
    td_str prefix;
    td_named **items;
    size_t count, most, looks_left;
    td_str last, stopped_at;
    bool of_runs;
} walk;

static bool is_before_page(const walk *state, td_str name)
{
    return (state->page->after.data && td_str_compare(name, state->page->after) <= 0) ||
           (state->prefix.size > 0 && td_str_compare(name, state->prefix) < 0);
}

/* Returns whether a later name could still be wanted. */
static bool visit(walk *state, td_named *item)
{
    for (; item; item = item->below[1]) {
        td_str name = item->link.key;
        if (is_before_page(state, name)) {
            continue;
        }
        td_str start = {name.data, TD_MIN(name.size, state->prefix.size)};
        if (!visit(state, item->below[0]) || !td_str_equal(start, state->prefix)) {
            return false;
        }
        if (state->count == state->most || state->looks_left == 0) {
            state->stopped_at = state->last;
            return false;
        }
        state->looks_left--;
        state->last = name;
        if (td_pattern_matches(state->page->pattern, name) &&
            td_sieve_passes(state->page->sieve, name, state->of_runs)) {
            state->items[state->count++] = item;
        }
    }
    return true;
}

td_code td_index_page(const td_index *index, const td_page *page, td_arena *arena,
                      td_named ***items, size_t *count, td_error *err)
{
    size_t most = TD_MIN((size_t)TD_MAX(page->limit, 0), index->table.count);
    walk state = {.page = page,
                  .prefix = td_pattern_prefix(page->pattern),
                  .items = TD_ARENA_NEW(arena, td_named *, most),
                  .most = most,
                  .looks_left = page->reach ? page->reach->looks : SIZE_MAX,
                  .of_runs = index->of_runs};
    if (!state.items) {
        return td_fail_memory(err);
    }
    visit(&state, index->root);
    if (page->reach) {
        page->reach->stopped_at = state.stopped_at;
    }
    *items = state.items;
    *count = state.count;
    return TD_OK;
}
