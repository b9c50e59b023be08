#include "store/windows.h"

#include <inttypes.h>

#include "store/entry.h"
#include "store/errand.h"
#include "store/read.h"

#define KEPT_WINDOWS 4
#define MOST_ROWS_AT_ONCE 16384 /* on the store's thread */
#define REBUILD_FROM 8          /* an eighth of the rows cost as much, one by one, as all at once */

/* The rows that have a window whole. */
typedef struct whole_rows {
    td_window window;
    bool weighted;
    td_sumtree *tree; /* 1 or its priority for each of them, and 0 for the rest; NULL if unused */
    int64_t count;
} whole_rows;

/* While an errand brings it up to date, its entry takes no write, and nothing else touches it. */
struct td_windows {
    uint64_t id;     /* the entry's, since a new one means new positions */
    td_budget share; /* counts the rest, and any thread may read it */
    td_episodes episodes;
    whole_rows kept[KEPT_WINDOWS]; /* the latest used first */
};

/* One catching up. On another thread it has a copy of the priorities, which a read may change. */
typedef struct update {
    td_windows *windows;
    td_str member;
    bool draws_whole; /* so the first of the windows kept must have its tree */
    td_sumtree *priorities;
    const double *copy;
} update;

size_t td_windows_size(const td_windows *windows)
{
    return windows ? windows->share.used : 0;
}

static void forget(td_windows *windows, whole_rows *whole)
{
    td_sumtree_free(&windows->share, whole->tree);
    whole->tree = NULL;
}

static void forget_all(td_windows *windows)
{
    for (size_t i = 0; i < KEPT_WINDOWS; i++) {
        forget(windows, &windows->kept[i]);
    }
}

void td_windows_free(td_entry *entry)
{
    forget_all(entry->windows);
    td_episodes_free(&entry->windows->episodes);
    td_free(entry->store->config.budget, entry->windows, sizeof(td_windows));
    entry->windows = NULL;
}

void td_windows_shrink(td_entry *entry)
{
    if ((size_t)entry->size < entry->windows->episodes.capacity / 16) {
        td_windows_free(entry);
    }
}

td_code td_episodes_read(td_episodes *episodes, td_source source, td_str member, td_fetch *fetch,
                         td_arena *arena, td_error *err)
{
    int64_t count = source.end - episodes->rows.stop;
    td_value values;
    if (count == 0) {
        return TD_OK;
    }
    if (fetch) {
        fetch->max_size = SIZE_MAX; /* these are no result */
        fetch->will_share = false;
    }
    if (member.data) {
        td_member_keys path = {&(td_member_key){.name = member}, 1};
        TD_TRY(td_source_narrow(&source, episodes->rows.stop, source.end, arena, err));
        TD_TRY(td_source_find_field(&source, path, arena, err));
        TD_TRY(td_source_read(&source, fetch, arena, &values, err));
    }
    return td_episodes_add(episodes, member.data ? &values.array : NULL, count)
               ? TD_OK
               : td_fail_memory(err);
}

/* Before the rows up to `first` are dropped. Each is the start of at most one window. */
static void note_leaving(const td_episodes *episodes, whole_rows *whole, int64_t first)
{
    for (int64_t position = episodes->rows.start; position < first; position++) {
        td_neighbours around = td_episodes_find(episodes, position);
        around.at -= whole->window.start;
        if (td_window_is_whole(whole->window, around)) {
            td_sumtree_fill(whole->tree, around.positions[around.at], 1, 0);
            whole->count--;
        }
    }
}

/* After the rows from `first` were added. Each is the end of at most one window. */
static void note_joining(const update *self, whole_rows *whole, int64_t first)
{
    const td_episodes *episodes = &self->windows->episodes;
    td_row_range rows = episodes->rows;
    bool all = first == rows.start;
    for (int64_t position = first; position < rows.stop; position++) {
        td_neighbours around = td_episodes_find(episodes, position);
        around.at -= whole->window.stop - 1;
        if (!td_window_is_whole(whole->window, around)) {
            continue;
        }
        int64_t row = around.positions[around.at];
        double weight = !whole->weighted ? 1
                        : self->copy     ? self->copy[row - rows.start]
                                         : *td_sumtree_leaf(self->priorities, row);
        td_sumtree_raise(whole->tree, weight);
        *td_sumtree_leaf(whole->tree, row) = weight;
        td_sumtree_refresh(whole->tree, row, !all);
        whole->count++;
    }
    td_sumtree_refresh(whole->tree, rows.start, all ? rows.stop - rows.start : 0);
}

/* How many rows have come or gone since it was up to date. */
static int64_t lag(const td_episodes *episodes, td_row_range held)
{
    return TD_MIN(held.start, episodes->rows.stop) - episodes->rows.start + held.stop -
           TD_MAX(held.start, episodes->rows.stop);
}

static bool is_worth_keeping(const td_windows *windows, const whole_rows *whole, td_row_range held)
{
    int64_t size = held.stop - held.start;
    return whole->tree && (size_t)size <= whole->tree->capacity &&
           lag(&windows->episodes, held) <= size / REBUILD_FROM;
}

/* Makes what is kept of this window the first, or else the place for it. */
static whole_rows *bring_forward(td_windows *windows, whole_rows wanted)
{
    whole_rows *kept = windows->kept;
    size_t place = 0;
    while (place < KEPT_WINDOWS && (kept[place].window.start != wanted.window.start ||
                                    kept[place].window.stop != wanted.window.stop ||
                                    kept[place].weighted != wanted.weighted)) {
        place++;
    }
    if (place == KEPT_WINDOWS) {
        forget(windows, &kept[--place]);
    } else {
        wanted = kept[place];
    }
    memmove(kept + 1, kept, place * sizeof *kept);
    kept[0] = wanted;
    return kept;
}

static td_code catch_up(const update *self, const td_source *source, td_fetch *fetch,
                        td_arena *arena, td_error *err)
{
    td_windows *windows = self->windows;
    td_episodes *episodes = &windows->episodes;
    td_row_range held = {source->first, source->end};
    for (whole_rows *whole = windows->kept; whole < windows->kept + KEPT_WINDOWS; whole++) {
        if (is_worth_keeping(windows, whole, held)) {
            note_leaving(episodes, whole, TD_MIN(held.start, episodes->rows.stop));
        } else {
            forget(windows, whole);
        }
    }
    td_episodes_drop_before(episodes, held.start);
    int64_t first_new = episodes->rows.stop;
    if (td_episodes_read(episodes, *source, self->member, fetch, arena, err) != TD_OK) {
        forget_all(windows);
        return err->code;
    }
    for (whole_rows *whole = windows->kept; whole < windows->kept + KEPT_WINDOWS; whole++) {
        if (whole->tree) {
            note_joining(self, whole, first_new);
        }
    }
    whole_rows *latest = windows->kept;
    if (self->draws_whole && !latest->tree) {
        latest->count = 0;
        if (!(latest->tree = td_sumtree_create(&windows->share, held.stop - held.start))) {
            return td_fail_memory(err);
        }
        note_joining(self, latest, held.start);
    }
    return TD_OK;
}

static td_code run_errand(td_errand *errand, td_pack_file *pack, td_error *err)
{
    return catch_up(errand->data, &errand->hold.source, pack->fetch, pack->fetch->arena, err);
}

static td_code ask_errand(td_entry *entry, update asked, td_error *err)
{
    td_errand *errand = NULL;
    TD_TRY(td_errand_add(entry, run_errand, td_entry_end(entry), &errand, err));
    if (!errand) {
        return td_postpone(entry->store, err);
    }
    bool weighted = false;
    for (size_t i = 0; i < KEPT_WINDOWS; i++) {
        weighted |= asked.windows->kept[i].weighted;
    }
    size_t count = weighted ? (size_t)entry->size : 0;
    double *copy = TD_ARENA_NEW(&errand->arena, double, count);
    asked.copy = copy;
    if (!copy || !(errand->data = td_arena_copy(&errand->arena, &asked, sizeof asked))) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        copy[i] = *td_sumtree_leaf(entry->priorities, entry->first + (int64_t)i);
    }
    return td_postpone(entry->store, err);
}

static td_code open_windows(td_entry *entry, td_error *err)
{
    td_budget *budget = entry->store->config.budget;
    if (entry->windows && entry->windows->id != entry->id) {
        td_windows_free(entry);
    }
    if (entry->windows) {
        return TD_OK;
    }
    if (!(entry->windows = td_alloc_zeroed(budget, sizeof(td_windows)))) {
        return td_fail_memory(err);
    }
    entry->windows->id = entry->id;
    entry->windows->share =
        (td_budget){.limit = SIZE_MAX, .parent = budget, .headroom = budget ? budget->headroom : 0};
    if (!td_episodes_init(&entry->windows->episodes, &entry->windows->share, entry->first)) {
        td_windows_free(entry);
        return td_fail_memory(err);
    }
    return TD_OK;
}

/* Afterwards the first of the windows kept is `wanted`, unless that is NULL. */
static td_code bring_up_to_date(td_entry *entry, const whole_rows *wanted, td_arena *arena,
                                td_error *err)
{
    const td_errand *errand = entry->errand;
    if (errand && errand->run == run_errand) {
        TD_TRY(errand->answered ? td_errand_outcome(errand, err) : td_postpone(entry->store, err));
    }
    TD_TRY(open_windows(entry, err));
    td_windows *windows = entry->windows;
    td_row_range held = {entry->first, td_entry_end(entry)};
    update self = {.windows = windows,
                   .member = td_entry_settings(entry)->episode.text,
                   .draws_whole = wanted != NULL,
                   .priorities = entry->priorities};
    int64_t work = lag(&windows->episodes, held);
    if (wanted && !is_worth_keeping(windows, bring_forward(windows, *wanted), held)) {
        work += entry->size;
    }
    bool needs_disk = self.member.data && TD_MAX(windows->episodes.rows.stop, held.start) <
                                              td_entry_memory_first(entry);
    /* A temporary buffer may go at any time, even during an errand. */
    if (needs_disk || (work > MOST_ROWS_AT_ONCE && !entry->owner)) {
        return ask_errand(entry, self, err);
    }
    td_source source;
    TD_TRY(td_entry_source(entry, arena, &source, err));
    return catch_up(&self, &source, NULL, arena, err);
}

td_code td_entry_episodes(td_entry *entry, td_arena *arena, const td_episodes **episodes,
                          td_error *err)
{
    *episodes = NULL;
    if (td_entry_settings(entry)->episode.given) {
        TD_TRY(td_name_error(td_entry_name(entry), bring_up_to_date(entry, NULL, arena, err), err));
        *episodes = &entry->windows->episodes;
    }
    return TD_OK;
}

static td_code check_enough(int64_t whole, td_window window, const td_sample_options *options,
                            td_error *err)
{
    if (options->count > whole && (whole == 0 || !options->replace)) {
        return td_fail(err, TD_ERR_RANGE,
                       "cannot draw %" PRId64 " rows%s from the %" PRId64
                       " that have the whole window [%" PRId64 ", %" PRId64 "]",
                       options->count, whole ? " without replacement" : "", whole, window.start,
                       window.stop);
    }
    return TD_OK;
}

static td_code sample_whole(td_entry *entry, td_window window, const td_sample_options *options,
                            size_t max_size, td_arena *arena, td_draws *draws, td_error *err)
{
    bool weighted = options->prioritized && entry->priorities;
    if (weighted || td_entry_settings(entry)->episode.given) {
        TD_TRY(bring_up_to_date(entry, &(whole_rows){window, weighted, NULL, 0}, arena, err));
        const whole_rows *whole = entry->windows->kept;
        TD_TRY(check_enough(whole->count, window, options, err));
        return td_sumtree_sample(whole->tree, entry->first, options, max_size, arena, draws, err);
    }
    int64_t count = TD_MAX(entry->size - td_window_length(window) + 1, 0);
    TD_TRY(check_enough(count, window, options, err));
    TD_TRY(td_sample_uniform(count, options, max_size, arena, draws, err));
    for (int64_t i = 0; i < options->count; i++) {
        draws->indices[i] -= window.start;
    }
    return TD_OK;
}

td_code td_entry_sample_windows(td_entry *entry, td_window window, const td_sample_options *options,
                                size_t max_size, td_arena *arena, td_draws *draws, td_error *err)
{
    if (window.edge != TD_EDGE_SKIP) {
        return td_entry_sample(entry, options, max_size, arena, draws, err);
    }
    td_code code = sample_whole(entry, window, options, max_size, arena, draws, err);
    return td_name_error(td_entry_name(entry), code, err);
}

void td_windows_reweigh(td_entry *entry, const td_priorities_effect *set)
{
    td_windows *windows = entry->windows;
    const td_episodes *episodes = &windows->episodes;
    for (whole_rows *whole = windows->kept; whole < windows->kept + KEPT_WINDOWS; whole++) {
        if (whole->weighted && (set->count > MOST_ROWS_AT_ONCE || windows->id != entry->id)) {
            forget(windows, whole);
        }
        for (size_t i = 0; whole->weighted && whole->tree && i < set->count; i++) {
            int64_t row = set->positions ? set->positions[i] : set->first + (int64_t)i;
            if (row < episodes->rows.stop &&
                td_window_is_whole(whole->window, td_episodes_find(episodes, row))) {
                td_sumtree_raise(whole->tree, set->values[i]);
                td_sumtree_fill(whole->tree, row, 1, set->values[i]);
            }
        }
    }
}
