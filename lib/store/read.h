/* Reads of an entry's contents. */
#ifndef TD_STORE_READ_H
#define TD_STORE_READ_H

#include "query/sample.h"
#include "query/sketch.h"
#include "store/pin.h"
#include "store/store.h"

/* The rows in memory, which in a store with no data directory are all, in canonical form. With its
 * arena and its pin it stands alone, and any thread may read it. Making one takes no time that
 * grows with the rows. */
typedef struct td_view {
    td_value rows;
    int64_t first, size; /* `first` is the position of the first row */
    td_pin *pin;
} td_view;

td_code td_entry_view(td_entry *entry, td_arena *arena, td_view *view, td_error *err);

/* The array at `field` of a view of `entry`, where `field` defaults to a metric's value. */
td_code td_view_field(const td_view *view, const td_entry *entry, td_member_keys field,
                      const td_array **array, td_error *err);

/* The answer to `shape`, as a spec of which only structure, names and shapes count. The shapes
 * start with the size, but for an accumulator's. `expect` may be NULL. */
td_code td_entry_shape(td_entry *entry, td_member_keys field, const td_shape *expect,
                       td_arena *arena, td_spec *shapes, td_error *err);

/* An accumulator's present result, copied into the arena so that it stands alone. */
td_code td_entry_fold_result(const td_entry *entry, td_arena *arena, td_value *result,
                             td_error *err);

/* NULL unless it is an accumulator of quantiles. It lasts until the next change is prepared. */
const td_sketch *td_entry_sketch(const td_entry *entry);

/* Draws from the rows held, uniformly or by priority. */
td_code td_entry_sample(td_entry *entry, const td_sample_options *options, size_t max_size,
                        td_arena *arena, td_draws *draws, td_error *err);

#endif
