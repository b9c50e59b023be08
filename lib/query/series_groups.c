#include "query/series_groups.h"

#include <stdlib.h>

#include "query/key_set.h"

/* How many keys a computed bound may be off by, before a longer search is needed. */
#define NEARBY 4

static uint64_t keys_between(int64_t low, int64_t high)
{
    return (uint64_t)high - (uint64_t)low;
}

/* What a first look at the selected keys finds. */
typedef struct survey {
    td_series_walk walk;
    int64_t least, greatest;
    int64_t greatest_unread; /* that a stretch which was passed over may hold */
    size_t distinct;         /* counted up to `room` */
    size_t room;
    int64_t *keys; /* the distinct ones */
    td_key_set seen;
} survey;

static void survey_keys(survey *found, const int64_t *keys, size_t count, td_key_range held)
{
    found->least = TD_MIN(found->least, held.least);
    found->greatest = TD_MAX(found->greatest, held.greatest);
    for (size_t i = 0; i < count && found->distinct < found->room; i++) {
        if ((i == 0 || keys[i] != keys[i - 1]) && td_key_set_add(&found->seen, keys[i])) {
            found->keys[found->distinct++] = keys[i];
        }
    }
}

static td_code survey_batch(td_series_walk *walk, td_series_batch batch, td_error *err)
{
    (void)err;
    survey_keys(TD_OWNER(walk, survey, walk), batch.keys, batch.count,
                td_kernels_chosen()->find_key_range(batch.keys, batch.count));
    return TD_OK;
}

/* Where keys rise and workers take turns, every leaf might hold the greatest key so far. So that is
 * left to a walk from the other end, where the first leaf settles it. */
static bool survey_stretch(td_series_walk *walk, const td_series_stretch *stretch)
{
    survey *found = TD_OWNER(walk, survey, walk);
    td_key_range keys = stretch->keys;
    if (stretch->whole) {
        survey_keys(found, (int64_t[]){keys.least, keys.greatest}, 2, keys);
        return found->distinct == found->room || keys_between(keys.least, keys.greatest) <= 1;
    }
    if (walk->backward) {
        return keys.greatest <= found->greatest;
    }
    if (found->distinct < found->room || keys.least < found->least) {
        return false;
    }
    found->greatest_unread = TD_MAX(found->greatest_unread, keys.greatest);
    return true;
}

/* No fewer than the rows, or `enough` if that is less. */
static td_code bound_rows(td_metric_reader *reader, size_t enough, size_t *rows, td_error *err)
{
    size_t total = 0;
    for (size_t section = 0; section < reader->section_count && total < enough; section++) {
        const td_digest *digest = reader->digest(reader, section);
        if (digest && digest->rows > 0) {
            total += (size_t)digest->rows;
        } else {
            size_t leaves = 0;
            TD_TRY(reader->leaves(reader, section, &digest, &leaves, err));
            total += leaves * TD_LEAF_ROWS;
        }
    }
    *rows = TD_MIN(total, enough);
    return TD_OK;
}

static td_code take_survey(td_metric_reader *reader, const td_series_options *options,
                           td_arena *arena, survey *found, td_error *err)
{
    *found = (survey){.walk = {.reader = reader,
                               .options = options,
                               .arena = arena,
                               .take_stretch = survey_stretch,
                               .take_batch = survey_batch},
                      .least = INT64_MAX,
                      .greatest = INT64_MIN,
                      .greatest_unread = INT64_MIN};
    TD_TRY(bound_rows(reader, (size_t)options->points + 1, &found->room, err));
    found->keys = TD_ARENA_NEW(arena, int64_t, found->room);
    if (!found->keys || !td_key_set_init(&found->seen, found->room, arena)) {
        return td_fail_memory(err);
    }
    TD_TRY(td_series_walk_run(&found->walk, err));
    found->walk.backward = true;
    return found->greatest_unread > found->greatest ? td_series_walk_run(&found->walk, err) : TD_OK;
}

static int compare_keys(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static void divide_steps(td_series_groups *groups, int64_t least)
{
    uint64_t width = keys_between(least, groups->last_key);
    for (size_t i = 0; i < groups->count; i++) {
        unsigned __int128 distance =
            ((unsigned __int128)width * i + groups->count - 1) / groups->count;
        groups->starts[i] = (int64_t)((uint64_t)least + (uint64_t)distance);
    }
}

/* The protocol's formula, in float64, scaled down where it would overflow. */
typedef struct time_scale {
    double factor, low, width, points;
} time_scale;

static bool reaches_group(const time_scale *scale, int64_t key, size_t group)
{
    double distance = td_time_of_key(key) * scale->factor - scale->low;
    return distance * scale->points / scale->width >= (double)group;
}

/* The least key from `low` to `high` that reaches `group`, as `high` does. */
static int64_t find_time_bound(const time_scale *scale, size_t group, int64_t low, int64_t high)
{
    double estimate = scale->low + scale->width * ((double)group / scale->points);
    int64_t near = td_key_of_time(estimate / scale->factor);
    if (near - NEARBY > low && near + NEARBY < high &&
        !reaches_group(scale, near - NEARBY, group) && reaches_group(scale, near + NEARBY, group)) {
        low = near - NEARBY;
        high = near + NEARBY;
    }
    while (low < high) {
        int64_t middle = low + (int64_t)(keys_between(low, high) / 2);
        if (reaches_group(scale, middle, group)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void divide_times(td_series_groups *groups, int64_t least)
{
    double low = td_time_of_key(least), high = td_time_of_key(groups->last_key);
    double points = (double)groups->count;
    double factor = isfinite((high - low) * points) ? 1 : 0x1p-66;
    time_scale scale = {factor, low * factor, high * factor - low * factor, points};
    groups->starts[0] = least;
    for (size_t i = 1; i < groups->count; i++) {
        groups->starts[i] = find_time_bound(&scale, i, groups->starts[i - 1], groups->last_key);
    }
}

/* How far x lies past the least. */
static double distance_of(const td_series_groups *groups, int64_t key)
{
    return groups->by_time ? td_time_of_key(key) - groups->first_time
                           : (double)keys_between(groups->starts[0], key);
}

td_code td_series_groups_find(td_metric_reader *reader, const td_series_options *options,
                              td_arena *arena, td_series_groups *groups, td_error *err)
{
    size_t points = (size_t)options->points;
    survey found;
    TD_TRY(take_survey(reader, options, arena, &found, err));
    *groups = (td_series_groups){.count = TD_MIN(found.distinct, points),
                                 .starts = found.keys,
                                 .last_key = found.greatest,
                                 .by_time = options->by_time};
    if (found.distinct <= points) {
        qsort(groups->starts, groups->count, sizeof(int64_t), compare_keys);
    } else if (options->by_time) {
        divide_times(groups, found.least);
    } else {
        divide_steps(groups, found.least);
    }
    if (groups->count > 1) {
        groups->first_time = options->by_time ? td_time_of_key(found.least) : 0;
        groups->per_unit = (double)groups->count / distance_of(groups, groups->last_key);
    }
    return TD_OK;
}

size_t td_series_group_of(const td_series_groups *groups, int64_t key)
{
    const int64_t *starts = groups->starts;
    double guess = distance_of(groups, key) * groups->per_unit, last = (double)(groups->count - 1);
    size_t low = (size_t)(int64_t)TD_MIN(guess, last), high = low + 1;
    if (key < starts[low]) {
        high = low;
        low = 0;
    } else if (high < groups->count && key >= starts[high]) {
        high = groups->count;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(starts[middle] <= key ? &low : &high) = middle;
    }
    return low;
}
