/* Effects: what a change does, as plain data that depends on no default, clock, random number or
 * conversion rule. Applying the journalled ones in order to an empty store rebuilds it. */
#ifndef TD_STORE_EFFECT_H
#define TD_STORE_EFFECT_H

#include "disk/rest.h"
#include "query/scatter.h"
#include "query/sketch.h"
#include "store/effect_types.h"
#include "store/life.h"
#include "store/loans.h"
#include "store/writers.h"
#include "tensor/parts.h"

/* Attrs in an effect have no repeated key and no TD_ATTR_REMOVE. A spec's `dtype_guessed`, names
 * of dimensions and layout all count. */
typedef struct td_definition {
    td_str name;
    td_kind kind;
    uint64_t id;
    const td_spec *spec;
    int64_t capacity, max_rows; /* 0 for none */
    td_op op;
    bool persist;
    bool persist_if_small; /* an accumulator stops persisting if its spec settles above 64 KiB */
    size_t run_size;       /* of a metric: its name starts with this much of run, which exists */
    int64_t first;         /* rows or contributions that came and went: 0, but in a snapshot */
    double created;
    td_attrs attrs;
    const td_settings *settings; /* or NULL */
} td_definition;

/* Canonical rows (tensor/conform.h) of the entry's spec, which is settled: a TD_EFFECT_SPEC comes
 * first where it was not. Consecutive slices (td_value_slice) have the same effect as the whole. */
typedef struct td_append_effect {
    const td_value *rows;
    int64_t count; /* at least 1 */
} td_append_effect;

typedef struct td_accumulate_effect {
    const td_value *row; /* canonical rows, as above: exactly one */
    double weight;
} td_accumulate_effect;

/* Merged into an accumulator of quantiles. A snapshot gives the buckets in slices, and counts all
 * the contributions in the first. */
typedef struct td_sketch_effect {
    int64_t contributions;
    td_sketch added;
} td_sketch_effect;

/* It too may be applied in slices. */
typedef struct td_priorities_effect {
    const int64_t *positions; /* of rows held; NULL for `first`, `first` + 1 and so on */
    int64_t first;
    const double *values;
    size_t count;   /* may be 0 */
    double highest; /* that any row has had, these included */
} td_priorities_effect;

/* What a rewind is asked. Only format 1 journals it; the store stages what it comes to. */
typedef struct td_rewind_effect {
    int64_t step;
    bool has_worker;
    int32_t worker;
    uint64_t id; /* the new one */
    bool has_time;
    int64_t time; /* as a digest's key; earlier rows stay */
    bool has_until;
    int64_t until; /* likewise; later rows stay */
} td_rewind_effect;

typedef struct td_run_effect {
    td_str name;
    td_attrs attrs;
    double created;
} td_run_effect;

/* A run's figures and texts, and a part of each list: its place, and the list's new length. */
typedef struct td_life_effect {
    td_str run;
    td_run_life life;
    size_t firsts[TD_LIFE_LIST_COUNT], totals[TD_LIFE_LIST_COUNT];
    bool writes_attr; /* the attr "status" becomes the status */
} td_life_effect;

typedef struct td_ttl_effect {
    td_str run;     /* only in RUN_TTL */
    double seconds; /* 0 for none */
} td_ttl_effect;

typedef struct td_rename_effect {
    td_str name;
    size_t run_size; /* of a metric, which joins that run */
} td_rename_effect;

/* Part of an accumulator's state (query/fold.h). It may be applied in slices, in order. */
typedef struct td_fold_effect {
    int64_t count;
    const void *state;
    size_t offset, size;
} td_fold_effect;

/* The last step of each of a metric's workers. It may be applied in slices. */
typedef struct td_steps_effect {
    const int32_t *workers;
    const int64_t *steps;
    size_t count;
} td_steps_effect;

/* Rows that have been written to a pack, in place of any chunks at their positions. */
typedef struct td_chunks_effect {
    const td_chunk *items;
    size_t count; /* at least 1 */
    td_last_row last;
} td_chunks_effect;

/* What a rewind comes to. The rows that stay are numbered from 0. */
typedef struct td_remove_effect {
    uint64_t id;                /* the new one */
    const td_row_range *ranges; /* of old positions: at least one, rising, and apart */
    size_t range_count;
    const int32_t *workers; /* that lose their last step, before some get another */
    size_t worker_count;
    td_steps_effect steps;
    size_t kept_chunks;      /* that stay as they are */
    td_chunks_effect chunks; /* maybe none: all that follow those, at their new positions */
    double least_time, greatest_time; /* of the rows that go; not journalled */
} td_remove_effect;

typedef struct td_effect {
    struct td_effect *next;
    td_effect_type type;
    /* False for the contents of an entry with `persist: false`, for all of a temporary one, and
     * for a writer's mark on a change that has nothing else to journal. */
    bool journalled;
    uint64_t key; /* names an entry: small, above 0, and never used for another */
    double time;  /* Unix seconds; within a change, the same in every effect */
    /* DELETE and TAKE have only their key. So has NEXT_KEY: the lowest that was never used. */
    union {
        const td_definition *create;
        const td_spec *spec;     /* settles it, or fixes ragged dimensions */
        td_append_effect append; /* the oldest rows give way to max_rows */
        int64_t drain_count;
        td_loans loans;   /* in place of what was known of those rows; `claim` is not journalled */
        int64_t drawn;    /* all that `sample` has, for `samples_per_insert` */
        int64_t max_rows; /* 0 for none; a TD_EFFECT_DRAIN comes first if more are held */
        td_attrs attrs;   /* all of them */
        td_accumulate_effect accumulate;
        td_scatter scatter;
        td_sketch_effect sketch;
        td_priorities_effect priorities;
        td_rewind_effect rewind; /* one for each metric that loses rows */
        /* RUN makes it, or replaces its attrs. DELETE_RUN has only the name; its metrics go too. */
        td_run_effect run;
        /* LEAVING is a LIFE that only ends holds. It adds no more than one error to a run, and a
         * full disk must not keep that running. */
        const td_life_effect *life;
        td_rename_effect rename;
        td_ttl_effect ttl;
        /* WRITER has all of it, WRITER_MARK all but the refusals, and FORGET_WRITER the id.
         * `refusals.message` is NULL while their count is 0. */
        td_writer_state writer;
        uint64_t salt;         /* RENEW_IDS: every entry's id becomes a function of it */
        td_fold_effect fold;   /* only in snapshots */
        td_steps_effect steps; /* only in snapshots */
        td_chunks_effect chunks;
        const td_streams *streams; /* in place of all that the entry has at rest */
        const td_remove_effect *remove;
    };
    void *target, *reserved; /* the store's own */
} td_effect;

/* Whether any of its effects is. */
bool td_change_is_journalled(const td_change *change);

/* Whether it adds nothing to the data, as a removal does. */
bool td_change_only_frees(const td_change *change);

/* Gives every entry a new id, after a restart that may have lost rows. It has to be journalled
 * like any change, or a later restart would bring the old ids back. */
td_code td_prepare_renew_ids(td_change *change, td_error *err);

/* Rebuilds an empty store. From begin to end no limit applies, not even the budget's, nothing else
 * uses the store, and no other thread uses its budget. */
typedef struct td_replay td_replay;

td_code td_replay_begin(td_store *store, td_replay **replay, td_error *err);

/* NULL if no entry has this key. */
td_entry *td_replay_entry(const td_replay *replay, uint64_t key);

/* The present spec of the entry with this key, to decode its rows by; NULL if there is none. */
const td_spec *td_replay_spec(const td_replay *replay, uint64_t key);

/* Checks one effect, and applies it as a change would. `next`, `journalled`, `target` and
 * `reserved` are ignored. It trusts only that each pointer leads to as many items as the counts
 * beside it say (for text, as many bytes as its last offset says), aligned but for an array's
 * data. An effect that makes no sense here fails and changes nothing, so that a repair can go on;
 * only a lack of memory is `limit`. Nothing is borrowed afterwards. */
td_code td_replay_apply(td_replay *replay, const td_effect *effect, td_error *err);

/* Also gives new ids to the entries with `persist: false`, whose rows a restart always loses. */
void td_replay_end(td_replay *replay);

#endif
