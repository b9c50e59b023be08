/* Writes. Each is prepared, which checks everything and reserves memory but changes nothing that
 * can be seen, and is then applied, which cannot fail, or abandoned. Between the two it may be
 * journalled, and no other write is prepared. */
#ifndef TD_STORE_WRITE_H
#define TD_STORE_WRITE_H

#include "store/store.h"

/* Starts as {store, arena, now}. It borrows the arguments of its prepare calls until it ends. */
typedef struct td_change {
    td_store *store;
    td_arena *arena;
    double now;                     /* Unix seconds */
    int64_t outcome;                /* the number that the method answers with */
    struct td_effect *first, *last; /* in canonical form; none if nothing would change */
    const td_error *left_out; /* why a part of the write was refused, though the rest goes on */
} td_change;

/* Both leave the change with no effects. A prepare call that fails has abandoned its change. */
void td_change_apply(td_change *change);
void td_change_abandon(td_change *change);

/* Notes that a part of the write is refused, and abandons the effects after `kept`, which is NULL
 * for all. False if the failure is not that part's own, as when the disk or memory must catch up.
 */
bool td_change_leave_out(td_change *change, struct td_effect *kept, const td_error *refusal);

/* Until the next call: rows that are appended from within these bytes, which are on the heap and
 * are not read again, may be wiped as they are stored. */
void td_store_expend(td_store *store, td_str bytes);

/* For store/chores.h. */
struct td_block_pool *td_store_pool(td_store *store);

typedef enum td_choice {
    TD_BY_DEFAULT,
    TD_NO,
    TD_YES,
} td_choice;

typedef struct td_create_options {
    int64_t capacity, max_rows; /* 0 when absent */
    td_op op;
    td_choice persist;
    uint64_t owner; /* not 0 for a temporary buffer, which is never journalled */
    td_attrs attrs;
    const td_settings *settings; /* or NULL */
    bool exist_ok;
} td_create_options;

td_code td_prepare_create(td_change *change, td_str name, const td_spec *spec,
                          const td_create_options *options, td_error *err);

/* One for each new row, or one for all. `values` is NULL if none is given. */
typedef struct td_new_priorities {
    double *values;
    size_t count;
    bool for_each;
} td_new_priorities;

typedef struct td_append_options {
    bool create;
    bool position; /* the outcome is the first new row's position instead */
    bool unpaced;  /* the rows are outside `samples_per_insert` */
    td_new_priorities priorities;
    td_attrs attrs;
} td_append_options;

/* `entry` is td_store_find's answer for `name`. The outcome is the new size. */
td_code td_prepare_append(td_change *change, td_str name, td_entry *entry, const td_value *value,
                          td_form form, const td_append_options *options, td_error *err);

td_code td_prepare_set_shape(td_change *change, td_str name, td_member_keys field,
                             const td_shape *shape, td_error *err);
td_code td_prepare_set_attrs(td_change *change, td_str name, td_attrs update, td_error *err);

/* 0 lifts the cap. The oldest rows give way to a lower one, and the outcome is how many. */
td_code td_prepare_set_max_rows(td_change *change, td_entry *entry, int64_t max_rows,
                                td_error *err);

/* Removes the oldest `count` rows, which are held. */
td_code td_prepare_drain(td_change *change, td_entry *entry, int64_t count, td_error *err);

/* The outcome is whether it existed. This, drain, take and delete_run need no memory to keep. */
td_code td_prepare_delete(td_change *change, td_str name, td_error *err);

/* Deletes the temporary buffers that `owner` made. It cannot fail, and is never journalled. */
void td_store_delete_owned(td_store *store, uint64_t owner);

td_code td_prepare_set_priorities(td_change *change, td_entry *entry, const int64_t *positions,
                                  const double *priorities, size_t count, td_error *err);

typedef struct td_accumulate_options {
    td_op op;
    bool has_weight;
    double weight;
    const td_value *indices; /* optional: places on the first axis */
    /* Optional: how to make it if it is missing. */
    const td_spec *spec;
    const td_create_options *create;
} td_accumulate_options;

/* The op of `entry`, or if that is NULL, of the accumulator that a contribution would make. */
td_op td_accumulate_op(const td_entry *entry, const td_accumulate_options *options);

/* `entry` is td_store_find's answer for `name`. The outcome is the contributions so far. */
td_code td_prepare_accumulate(td_change *change, td_str name, td_entry *entry,
                              const td_value *value, const td_accumulate_options *options,
                              td_error *err);

/* Empties an accumulator. */
td_code td_prepare_take(td_change *change, td_entry *entry, td_error *err);

typedef struct td_metric_options {
    int64_t max_rows; /* 0 when absent */
    td_choice persist;
    td_attrs attrs; /* log_rows only */
} td_metric_options;

/* What a metric is to be, if `log` creates it. */
typedef struct td_metric_definition {
    const td_spec *value; /* NULL to let the value settle it */
    td_attrs attrs;
} td_metric_definition;

/* `row_count` calls of `log` with the same run, keys and worker, as one write. */
typedef struct td_log_batch {
    td_str run;
    size_t key_count;
    const td_str *keys;     /* flattened, and not yet checked */
    const td_value *values; /* one for each key */
    td_form form;           /* TD_ONE_ROW, or TD_MANY_ROWS with `row_count` rows in each value */
    int64_t row_count;
    const int64_t *steps; /* NULL for the default ones */
    const double *times;
    int32_t worker;
    bool continues; /* the batch before, in the same change, so their metrics must differ */
    const td_metric_definition *definitions; /* one for each key, or NULL */
    bool partial;                            /* a key that is refused is left out */
} td_log_batch;

td_code td_prepare_log(td_change *change, const td_log_batch *batch,
                       const td_metric_options *options, td_error *err);

/* The spec to unpack log_rows's rows by: the metric's, or that of a new one. Never NULL. */
const td_spec *td_store_metric_spec(td_store *store, td_str run, td_str key);

/* The outcome is the new size. */
td_code td_prepare_log_rows(td_change *change, td_str run, td_str key, const td_value *rows,
                            const td_metric_options *options, td_error *err);

td_code td_prepare_set_run(td_change *change, td_str run, td_attrs update, td_error *err);

/* Narrows a rewind to the rows from one time until another, and to one metric. Each may be absent.
 */
typedef struct td_rewind_scope {
    const double *time, *until;
    td_str key;
} td_rewind_scope;

/* `worker` and `scope` are NULL for all. The outcome is how many rows went. */
td_code td_prepare_rewind(td_change *change, td_str run, int64_t step, const int32_t *worker,
                          const td_rewind_scope *scope, td_error *err);

/* The outcome is whether it existed. */
td_code td_prepare_delete_run(td_change *change, td_str run, td_error *err);

/* A metric stays in its run. Both refuse a run that is held. */
td_code td_prepare_rename(td_change *change, td_str old, td_str name, td_error *err);
td_code td_prepare_rename_run(td_change *change, td_str old, td_str name, td_error *err);

#endif
