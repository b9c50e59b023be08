#include "query/series_walk.h"

#include <float.h>

typedef struct walker {
    td_series_walk *walk;
    td_key_range bounds; /* the keys that may be selected */
    int64_t copied_keys[TD_LEAF_ROWS];
    double copied_values[TD_LEAF_ROWS];
} walker;

static int64_t key_of_bound(const td_series_options *options, const td_series_bound *bound)
{
    return options->by_time ? td_key_of_time(bound->time) : bound->step;
}

/* False if no key lies within them. */
static bool find_bounds(const td_series_options *options, td_key_range *bounds)
{
    /* A time that is not finite has no place on the axis. */
    *bounds = options->by_time ? (td_key_range){td_key_of_time(-DBL_MAX), td_key_of_time(DBL_MAX)}
                               : (td_key_range){INT64_MIN, INT64_MAX};
    if (options->start.given) {
        bounds->least = TD_MAX(bounds->least, key_of_bound(options, &options->start));
    }
    if (options->stop.given) {
        int64_t stop = key_of_bound(options, &options->stop);
        if (stop <= bounds->least) {
            return false;
        }
        bounds->greatest = TD_MIN(bounds->greatest, stop - 1);
    }
    return bounds->least <= bounds->greatest;
}

static td_key_range keys_of(const td_series_options *options, const td_digest *digest)
{
    return options->by_time ? (td_key_range){digest->least_time, digest->greatest_time}
                            : (td_key_range){digest->least_step, digest->greatest_step};
}

static bool is_within(td_key_range keys, td_key_range bounds)
{
    return keys.least >= bounds.least && keys.greatest <= bounds.greatest;
}

static bool is_outside(td_key_range keys, td_key_range bounds)
{
    return keys.greatest < bounds.least || keys.least > bounds.greatest;
}

static bool is_kept(const td_digest *digest)
{
    return digest && digest->rows > 0;
}

static bool may_hold_other_workers(const td_series_options *options, const td_digest *digest)
{
    return options->has_worker &&
           (!is_kept(digest) || digest->least_worker != digest->greatest_worker);
}

static bool must_open(const walker *self, const td_digest *digest)
{
    if (!is_kept(digest)) {
        return true;
    }
    const td_series_options *options = self->walk->options;
    td_key_range keys = keys_of(options, digest), bounds = self->bounds;
    if (is_outside(keys, bounds) ||
        (options->has_worker &&
         (options->worker < digest->least_worker || options->worker > digest->greatest_worker))) {
        return false;
    }
    td_series_stretch stretch = {
        digest,
        {TD_MAX(keys.least, bounds.least), TD_MIN(keys.greatest, bounds.greatest)},
        is_within(keys, bounds) && !may_hold_other_workers(options, digest)};
    return !self->walk->take_stretch(self->walk, &stretch);
}

/* `batch` holds the bits of times, and not yet their keys. `workers` may be NULL. */
static td_series_batch copy_selected(walker *self, td_series_batch batch, const int32_t *workers)
{
    td_series_options options = *self->walk->options;
    td_key_range bounds = self->bounds;
    size_t kept = 0;
    for (size_t i = 0; i < batch.count; i++) {
        int64_t key = options.by_time ? td_key_of_bits(batch.keys[i]) : batch.keys[i];
        self->copied_keys[kept] = key;
        if (batch.values) {
            self->copied_values[kept] = batch.values[i];
        }
        kept += (key >= bounds.least) & (key <= bounds.greatest) &
                (!workers || workers[i] == options.worker);
    }
    return (td_series_batch){self->copied_keys, self->copied_values, kept};
}

/* Most leaves are selected whole or not at all, and need no look at each row. */
static td_series_batch select_rows(walker *self, const td_digest *digest, td_series_batch batch,
                                   const int32_t *workers)
{
    const td_series_options *options = self->walk->options;
    td_key_range held = {INT64_MIN, INT64_MAX};
    if (is_kept(digest)) {
        held = keys_of(options, digest);
    } else if (!is_within(held, self->bounds)) {
        held = td_kernels_chosen()->find_key_range(batch.keys, batch.count);
    }
    /* In a digest, the key 0 may stand for a negative zero. */
    bool bits_are_keys = !options->by_time || held.least > 0;
    if (bits_are_keys && is_outside(held, self->bounds)) {
        return (td_series_batch){0};
    }
    return bits_are_keys && !workers && is_within(held, self->bounds)
               ? batch
               : copy_selected(self, batch, workers);
}

static td_code read_leaf(walker *self, size_t section, size_t leaf, const td_digest *digest,
                         td_error *err)
{
    td_series_walk *walk = self->walk;
    bool by_time = walk->options->by_time, mixed = may_hold_other_workers(walk->options, digest);
    unsigned members = 1U << (by_time ? TD_METRIC_TIME : TD_METRIC_STEP) |
                       (mixed ? 1U << TD_METRIC_WORKER : 0) |
                       (walk->with_values ? 1U << TD_METRIC_VALUE : 0);
    td_metric_rows rows;
    TD_TRY(walk->reader->read(walk->reader, section, leaf, members, &rows, err));
    td_series_batch batch = {by_time ? (const void *)rows.times : rows.steps,
                             walk->with_values ? rows.values : NULL, rows.count};
    batch = select_rows(self, digest, batch, mixed ? rows.workers : NULL);
    return batch.count > 0 ? walk->take_batch(walk, batch, err) : TD_OK;
}

static td_code open_section(walker *self, size_t section, td_error *err)
{
    const td_series_walk *walk = self->walk;
    const td_digest *digests = NULL;
    size_t count = 0;
    TD_TRY(walk->reader->leaves(walk->reader, section, &digests, &count, err));
    for (size_t i = 0; i < count && !td_arena_is_unwanted(walk->arena); i++) {
        size_t leaf = walk->backward ? count - 1 - i : i;
        const td_digest *digest = digests ? &digests[leaf] : NULL;
        if (must_open(self, digest)) {
            TD_TRY(read_leaf(self, section, leaf, digest, err));
        }
    }
    return TD_OK;
}

td_code td_series_walk_run(td_series_walk *walk, td_error *err)
{
    walker self;
    self.walk = walk;
    size_t count = find_bounds(walk->options, &self.bounds) ? walk->reader->section_count : 0;
    for (size_t i = 0; i < count && !td_arena_is_unwanted(walk->arena); i++) {
        size_t section = walk->backward ? count - 1 - i : i;
        if (must_open(&self, walk->reader->digest(walk->reader, section))) {
            TD_TRY(open_section(&self, section, err));
        }
    }
    return TD_OK;
}
