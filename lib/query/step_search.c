/* A step's mean lies between its values, so only a stretch of rows whose values pass the best mean
 * so far can hold a better one. The likeliest stretches are examined first, which rules out most of
 * the others. A step's values are summed in the order they came, so a search finds the same bits
 * that td_step_means_add would have kept. */
#include <stdlib.h>

#include "query/kernels.h"
#include "query/step_means.h"

#define LIKELY_ROUNDS 3
#define WHOLE_SECTION SIZE_MAX
#define MEMBERS (1U << TD_METRIC_STEP | 1U << TD_METRIC_VALUE)

/* A section that has not been opened, or a leaf. */
typedef struct stretch {
    td_key_range steps;
    double min, max;
    size_t section, leaf;
    bool opened, examined;
} stretch;

typedef struct row {
    int64_t step;
    uint64_t place; /* rises with the position */
    double value;
} row;

/* It grows in the arena, which may overflow into files. */
typedef struct list {
    void *items;
    size_t count, capacity;
} list;

typedef struct search {
    td_metric_reader *reader;
    td_arena *arena;
    size_t open_section;
    list stretches;
    td_key_range bounds; /* the steps that are being searched */
    list ranges;         /* of those, the ones to examine next */
    list leaves, rows;   /* that hold such steps; that have been read and not yet summed */
} search;

/* Room for `extra` items after the last. NULL when memory has run out. */
static void *make_room(search *self, list *to, size_t extra, size_t size)
{
    if (!to->items || to->count + extra > to->capacity) {
        size_t capacity = TD_MAX(2 * to->capacity, to->count + extra);
        void *items = td_arena_array(self->arena, capacity, size);
        if (!items) {
            return NULL;
        }
        to->items = to->items ? memcpy(items, to->items, to->count * size) : items;
        to->capacity = capacity;
    }
    return (char *)to->items + to->count * size;
}

static td_code push(search *self, list *to, const void *item, size_t size, td_error *err)
{
    void *slot = make_room(self, to, 1, size);
    if (!slot) {
        return td_fail_memory(err);
    }
    memcpy(slot, item, size);
    to->count++;
    return TD_OK;
}

static stretch *stretch_at(const search *self, size_t index)
{
    return (stretch *)self->stretches.items + index;
}

static td_code add_stretch(search *self, const td_digest *digest, size_t section, size_t leaf,
                           td_error *err)
{
    stretch added = {.steps = {digest->least_step, digest->greatest_step},
                     .min = digest->min,
                     .max = digest->max,
                     .section = section,
                     .leaf = leaf};
    return push(self, &self->stretches, &added, sizeof added, err);
}

static td_code add_leaves(search *self, size_t section, td_error *err)
{
    const td_digest *digests = NULL;
    size_t count = 0;
    TD_TRY(self->reader->leaves(self->reader, section, &digests, &count, err));
    self->open_section = section;
    for (size_t leaf = 0; leaf < count; leaf++) {
        td_digest digest = TD_BLANK_DIGEST;
        if (digests && digests[leaf].rows > 0) {
            digest = digests[leaf];
        } else {
            td_metric_rows rows;
            TD_TRY(self->reader->read(self->reader, section, leaf, MEMBERS, &rows, err));
            td_key_range steps = td_kernels_chosen()->find_key_range(rows.steps, rows.count);
            digest.least_step = steps.least;
            digest.greatest_step = steps.greatest;
            td_digest_add_values(&digest, rows.values, rows.count);
        }
        TD_TRY(add_stretch(self, &digest, section, leaf, err));
    }
    return TD_OK;
}

/* Its leaves take its place, at the end of the list. */
static td_code open_stretch(search *self, size_t index, td_error *err)
{
    stretch_at(self, index)->opened = true;
    return add_leaves(self, stretch_at(self, index)->section, err);
}

static td_key_range clip(td_key_range steps, td_key_range bounds)
{
    return (td_key_range){TD_MAX(steps.least, bounds.least),
                          TD_MIN(steps.greatest, bounds.greatest)};
}

static bool may_beat(const search *self, const stretch *some, td_mean_extremes best, bool high)
{
    td_key_range steps = clip(some->steps, self->bounds);
    if (some->opened || some->examined || steps.least > steps.greatest || some->min > some->max) {
        return false;
    }
    return high ? some->max > best.high.mean ||
                      (some->max == best.high.mean && steps.least < best.high.step)
                : some->min < best.low.mean ||
                      (some->min == best.low.mean && steps.least < best.low.step);
}

static td_code choose(search *self, size_t index, td_error *err)
{
    td_key_range steps = clip(stretch_at(self, index)->steps, self->bounds);
    stretch_at(self, index)->examined = true;
    return push(self, &self->ranges, &steps, sizeof steps, err);
}

static bool is_likelier(const stretch *a, const stretch *b, bool high)
{
    double lead = high ? a->max - b->max : b->min - a->min;
    return lead > 0 || (lead == 0 && a->steps.least < b->steps.least);
}

static td_code choose_likeliest(search *self, td_mean_extremes best, bool high, td_error *err)
{
    for (;;) {
        const stretch *likeliest = NULL;
        for (size_t i = 0; i < self->stretches.count; i++) {
            const stretch *each = stretch_at(self, i);
            if (may_beat(self, each, best, high) &&
                (!likeliest || is_likelier(each, likeliest, high))) {
                likeliest = each;
            }
        }
        if (!likeliest) {
            return TD_OK;
        }
        size_t index = (size_t)(likeliest - stretch_at(self, 0));
        if (likeliest->leaf != WHOLE_SECTION) {
            return choose(self, index, err);
        }
        TD_TRY(open_stretch(self, index, err));
    }
}

static td_code choose_all(search *self, td_mean_extremes best, td_error *err)
{
    for (size_t i = 0; i < self->stretches.count; i++) {
        const stretch *each = stretch_at(self, i);
        if (may_beat(self, each, best, false) || may_beat(self, each, best, true)) {
            TD_TRY(each->leaf == WHOLE_SECTION ? open_stretch(self, i, err) : choose(self, i, err));
        }
    }
    return TD_OK;
}

/* Of ranges, and of the stretches that start with one. */
static int by_least_step(const void *left, const void *right)
{
    const td_key_range *a = left, *b = right;
    return (a->least > b->least) - (a->least < b->least);
}

static int by_step_then_place(const void *left, const void *right)
{
    const row *a = left, *b = right;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step)
                              : (a->place > b->place) - (a->place < b->place);
}

static void join_ranges(list *ranges)
{
    td_key_range *items = ranges->items;
    size_t last = 0;
    qsort(items, ranges->count, sizeof *items, by_least_step);
    for (size_t i = 1; i < ranges->count; i++) {
        if (items[i].least <= items[last].greatest) {
            items[last].greatest = TD_MAX(items[last].greatest, items[i].greatest);
        } else {
            items[++last] = items[i];
        }
    }
    ranges->count = last + 1;
}

/* The first of the joined ranges that has any of these steps, or NULL. */
static const td_key_range *find_range(const search *self, td_key_range steps)
{
    const td_key_range *ranges = self->ranges.items;
    size_t low = 0, high = self->ranges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].greatest < steps.least) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < self->ranges.count && ranges[low].least <= steps.greatest ? &ranges[low] : NULL;
}

static td_code list_leaves(search *self, td_error *err)
{
    self->leaves.count = 0;
    for (size_t i = 0; i < self->stretches.count; i++) {
        stretch *each = stretch_at(self, i);
        const td_key_range *range = each->opened ? NULL : find_range(self, each->steps);
        if (range && each->leaf == WHOLE_SECTION) {
            TD_TRY(open_stretch(self, i, err));
        } else if (range) {
            td_key_range steps = clip(each->steps, self->bounds);
            each->examined |= steps.least >= range->least && steps.greatest <= range->greatest;
            TD_TRY(push(self, &self->leaves, each, sizeof *each, err));
        }
    }
    if (self->leaves.count > 0) {
        qsort(self->leaves.items, self->leaves.count, sizeof(stretch), by_least_step);
    }
    return TD_OK;
}

static td_code read_leaf(search *self, const stretch *leaf, td_error *err)
{
    td_metric_reader *reader = self->reader;
    if (self->open_section != leaf->section) {
        const td_digest *digests = NULL;
        size_t count = 0;
        TD_TRY(reader->leaves(reader, leaf->section, &digests, &count, err));
        self->open_section = leaf->section;
    }
    td_metric_rows rows;
    TD_TRY(reader->read(reader, leaf->section, leaf->leaf, MEMBERS, &rows, err));
    row *next = make_room(self, &self->rows, rows.count, sizeof *next);
    if (!next) {
        return td_fail_memory(err);
    }
    uint64_t first = ((uint64_t)leaf->section << 40) + leaf->leaf * TD_LEAF_ROWS;
    for (size_t i = 0; i < rows.count; i++) {
        if (find_range(self, (td_key_range){rows.steps[i], rows.steps[i]})) {
            *next++ = (row){rows.steps[i], first + i, rows.values[i]};
            self->rows.count++;
        }
    }
    return TD_OK;
}

/* Sums the rows that have been read, but for those whose steps the `next` leaf may share. */
static void sum_rows(search *self, const stretch *next, td_step_means *means)
{
    row *rows = self->rows.items;
    size_t count = self->rows.count, in_order = 1, done = 0;
    while (in_order < count && by_step_then_place(&rows[in_order - 1], &rows[in_order]) < 0) {
        in_order++;
    }
    if (in_order < count) {
        qsort(rows, count, sizeof *rows, by_step_then_place);
    }
    for (; done < count && (!next || rows[done].step < next->steps.least); done++) {
        td_step_means_add(means, &rows[done].step, &rows[done].value, 1);
    }
    self->rows.count -= done;
    memmove(rows, rows + done, self->rows.count * sizeof *rows);
}

/* Finds the means of the steps that have been chosen, of which there are some. */
static td_code examine(search *self, td_step_means *means, td_error *err)
{
    *means = td_step_means_blank(true);
    join_ranges(&self->ranges);
    TD_TRY(list_leaves(self, err));
    const stretch *leaves = self->leaves.items;
    for (size_t i = 0, left_over = 0; i < self->leaves.count; i++) {
        TD_TRY(read_leaf(self, &leaves[i], err));
        const stretch *next = i + 1 < self->leaves.count ? &leaves[i + 1] : NULL;
        if (!next || self->rows.count > 2 * left_over) { /* so that sorting is not quadratic */
            sum_rows(self, next, means);
            left_over = self->rows.count;
        }
    }
    self->ranges.count = 0;
    return TD_OK;
}

/* Improves on `best` with the steps from `start` up to `stop`. */
static td_code search_steps(search *self, int64_t start, int64_t stop, td_mean_extremes *best,
                            td_error *err)
{
    if (start >= stop) {
        return TD_OK;
    }
    self->bounds = (td_key_range){start, stop - 1};
    for (size_t i = 0; i < self->stretches.count; i++) {
        stretch_at(self, i)->examined = false;
    }
    for (int round = 0; round <= LIKELY_ROUNDS; round++) {
        if (round < LIKELY_ROUNDS) {
            TD_TRY(choose_likeliest(self, *best, false, err));
            TD_TRY(choose_likeliest(self, *best, true, err));
        } else {
            TD_TRY(choose_all(self, *best, err));
        }
        if (self->ranges.count > 0) {
            td_step_means found;
            TD_TRY(examine(self, &found, err));
            td_mean_extremes_merge(best, td_step_means_extremes(&found));
        }
    }
    return TD_OK;
}

td_code td_step_means_search(td_step_means *means, td_metric_reader *reader, int64_t frontier,
                             td_arena *arena, td_error *err)
{
    search self = {.reader = reader, .arena = arena, .open_section = SIZE_MAX};
    for (size_t section = 0; section < reader->section_count; section++) {
        const td_digest *digest = reader->digest(reader, section);
        TD_TRY(digest && digest->rows > 0 ? add_stretch(&self, digest, section, WHOLE_SECTION, err)
                                          : add_leaves(&self, section, err));
    }
    int64_t greatest = INT64_MIN;
    for (size_t i = 0; i < self.stretches.count; i++) {
        greatest = TD_MAX(greatest, stretch_at(&self, i)->steps.greatest);
    }
    td_step_means found;
    self.bounds = (td_key_range){greatest, greatest};
    TD_TRY(push(&self, &self.ranges, &self.bounds, sizeof self.bounds, err));
    TD_TRY(examine(&self, &found, err));

    found.settled = means->settled;
    found.settled_before = TD_MAX(TD_MIN(frontier, greatest), means->settled_before);
    TD_TRY(search_steps(&self, means->settled_before, found.settled_before, &found.settled, err));
    found.earlier = found.settled;
    TD_TRY(search_steps(&self, found.settled_before, greatest, &found.earlier, err));
    *means = found;
    return TD_OK;
}
