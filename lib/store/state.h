/* What a store is made of. Only this room's sources include it. */
#ifndef TD_STORE_STATE_H
#define TD_STORE_STATE_H

#include "base/list.h"
#include "disk/source.h"
#include "query/fold.h"
#include "query/step_means.h"
#include "store/attrset.h"
#include "store/chores.h"
#include "store/effect.h"
#include "store/index.h"
#include "store/intmap.h"
#include "store/rowset.h"
#include "store/sumtree.h"

/* The things that a snapshot captures, in the order that it walks them. */
typedef enum td_family {
    TD_RUNS,
    TD_ENTRIES,
    TD_WRITERS,
    TD_FAMILY_COUNT,
} td_family;

/* A thing's place in its family's list. Things join, and move, only at the end. */
typedef struct td_tracked {
    td_list link;
    uint64_t serial; /* of an entry, run or deletion: rises with each change to any */
    uint32_t epoch;  /* of the last snapshot that has it, or does not need it */
} td_tracked;

typedef struct td_family_list {
    td_list list;
    size_t count;
} td_family_list;

/* The deletions that `changes` still knows of. */
typedef struct td_deletions {
    td_table names;
    td_list list;
    size_t bytes;
    uint64_t forgotten; /* the serial of the newest one that is not known */
    bool wanted;        /* whether any cursor was ever given out */
} td_deletions;

typedef struct td_expiry td_expiry; /* see store/expiry.c */

struct td_store {
    td_store_config config;
    td_block_pool pool;
    td_index entries, runs;
    td_index expiries; /* only its order */
    td_table owners, writers;
    td_list held; /* the lives of the runs that are */
    td_family_list families[TD_FAMILY_COUNT];
    td_deletions deletions[TD_ENTRIES + 1]; /* of runs and of entries */
    struct td_snapshot *snapshot;
    uint32_t epoch;
    uint64_t instance; /* tells this store's cursors from others' */
    uint64_t serial, next_key, log_calls;
    td_random ids;
    size_t persistent_bytes;
    bool replaying;

    /* See store/quota.h. */
    struct td_quota *quotas;
    size_t quota_count;
    uint64_t admissions;
    td_entry *on_credit; /* whose charge is out of date while it takes one append after another */
    size_t credit;       /* the bytes that those may still add */

    td_disk disk;
    td_list resident; /* the entries with enough rows in memory to be worth spilling */
    size_t resident_count, resident_bytes, unwritten_bytes;
    td_entry *due_for_reload;
    size_t most_unwritten; /* from which large writes wait; see store/spill.h */

    /* See store/delete_run.h. */
    struct td_run *doomed;
    double doomed_at;

    /* See store/errand.h. */
    td_list asked, answered;
    size_t errand_count, asked_count;
    bool postponed;
};

/* What an entry or run adds to its quotas, which lie from `first` to before `end`. */
typedef struct td_charge {
    uint64_t memory : 48, first : 16;
    uint64_t disk : 48, end : 16;
} td_charge;

typedef struct td_run {
    td_named named;
    td_tracked tracked;
    td_list metrics;
    td_attrset *attrs;
    struct td_kept_life *life; /* NULL until there is one */
    td_expiry *expiry;         /* NULL if it has no ttl */
    double created, updated;
    td_charge charge;
    bool exists; /* false while its creation is only prepared */
    char name[];
} td_run;

/* The temporary buffers of one connection. It goes with the last of them. */
typedef struct td_owner {
    td_table_link link;
    td_list entries;
    uint64_t id;
} td_owner;

/* The least and greatest finite values, unless the rows at those positions have gone. */
typedef struct td_extremes {
    double min, max; /* min > max if there are none */
    int64_t min_at, max_at;
    double newest; /* for values of one element, which no digest or td_last_row tells of */
} td_extremes;

typedef struct td_kept_summary {
    td_extremes extremes;
    td_step_means means;
    int64_t means_from; /* they hold only while this is the position of the first row */
} td_kept_summary;

/* The digests of a metric's whole leaves in memory. The block is shared with holds. */
typedef struct td_leaves {
    td_block *block;
    uint32_t start, count;
    int64_t first; /* the position of the first, or where it will be */
} td_leaves;

/* An entry's rows at rest, in one allocation with their chunks or streams. */
typedef struct td_resting {
    td_rest rest;
    td_last_row last;
    int64_t next_drop; /* the position at which a chunk or file will next be spent */
    size_t size, disk_size;
    double rent; /* what reads of it have cost lately, in bytes */
} td_resting;

typedef struct td_metric {
    td_run *run;
    td_intmap steps; /* each worker's last */
    td_kept_summary summary;
    bool was_searched; /* for that summary */
    td_leaves leaves;
    uint64_t log_call; /* the last that named it, to catch a key that comes twice */
} td_metric;

typedef struct td_ledger td_ledger; /* see store/loans.c */

struct td_entry {
    td_named named;
    td_tracked tracked;
    td_store *store;
    uint64_t key, id;
    const td_spec *spec;
    size_t spec_size; /* 0 if the spec is not its own */
    td_attrset *attrs;
    const td_settings *settings;             /* NULL if it has none */
    int64_t first, size, capacity, max_rows; /* an accumulator counts contributions */
    int64_t unloaded;                        /* how many of the oldest rows are not in memory */
    td_rowset *rows;                         /* of the others; may be NULL if there are none */
    td_resting *resting;                     /* NULL if no row that is held is at rest */
    struct td_errand *errand;
    td_ledger *ledger;          /* NULL until a row is claimed */
    int64_t drawn;              /* counted only under `samples_per_insert` */
    td_sumtree *priorities;     /* NULL while all are 1 */
    struct td_windows *windows; /* NULL until a read needs them */
    void *state;                /* an accumulator's fold or td_sketch; NULL until it is needed */
    size_t state_size;
    td_metric *metric;
    td_expiry *expiry; /* NULL if it has no ttl */
    td_owner *owner;
    td_list siblings; /* in its run or its owner */
    td_list resident_link;
    double created, updated, last_read;
    size_t persistent_bytes, resident_bytes, unwritten_bytes;
    td_charge charge;
    td_kind kind;
    td_op op;
    bool exists; /* false while its creation is only prepared */
    bool persist, persist_if_small;
    bool starves; /* a sampler has found too few rows, and none has come or been drawn since */
    uint16_t first_name_size;
    char first_name[]; /* one that it is given later has a block of its own */
};

struct td_writer {
    td_table_link link;
    td_tracked tracked;
    td_writer_state state;
    double used;
    size_t attachments;
};

/* A guess, on the high side, at what a journal spends on a thing besides its own bytes. */
#define TD_RECORD_OVERHEAD 128

static inline td_str td_entry_name(const td_entry *entry)
{
    return entry->named.link.key;
}

static inline td_str td_run_name(const td_run *run)
{
    return run->named.link.key;
}

static inline int64_t td_entry_end(const td_entry *entry)
{
    return entry->first + entry->size;
}

static inline int64_t td_entry_memory_first(const td_entry *entry)
{
    return entry->first + entry->unloaded;
}

/* The position of the first row that is not at rest. */
static inline int64_t td_entry_rest_end(const td_entry *entry)
{
    return entry->resting ? entry->resting->rest.end : entry->first;
}

/* Whether it is a metric of a deleted run, and waits to be freed. */
static inline bool td_entry_is_doomed(const td_entry *entry)
{
    return TD_UNLIKELY(entry->store->doomed) && entry->metric &&
           entry->metric->run == entry->store->doomed;
}

/* Whether there is nothing to remember of it. */
static inline bool td_writer_is_blank(const td_writer *writer)
{
    return writer->state.last == 0 && writer->state.refusals.count == 0;
}

/* Whether its definition and attrs outlive a restart. */
static inline bool td_entry_is_journalled(const td_entry *entry)
{
    return entry->store->config.persist && !entry->owner;
}

/* Before its rows or its fold are read or changed. */
static inline void td_entry_finish_chores(const td_entry *entry)
{
    td_chores_finish(&entry->store->pool, entry);
}

static inline td_fold td_entry_fold(const td_entry *entry)
{
    td_entry_finish_chores(entry);
    return (td_fold){entry->spec, entry->op, entry->size, entry->state};
}

/* These also find what is only prepared. */
static inline td_entry *td_entry_find(td_store *store, td_str name)
{
    return (td_entry *)td_table_find(&store->entries.table, name);
}

static inline td_run *td_run_find(td_store *store, td_str name)
{
    return (td_run *)td_table_find(&store->runs.table, name);
}

/* Whether the name is a run's, of `run_size` bytes, with a slash and a key. */
static inline bool td_name_is_in_run(td_store *store, td_str name, size_t run_size)
{
    return run_size < name.size - 1 && name.data[run_size] == '/' &&
           td_run_find(store, (td_str){name.data, run_size});
}

/* Each joins the quotas of its name as it gets that, is recharged after every change, and leaves.
 */
void td_entry_join_quotas(td_entry *entry);
void td_entry_recharge(td_entry *entry);
void td_entry_leave_quotas(td_entry *entry);
void td_run_join_quotas(td_store *store, td_run *run);
void td_run_recharge(td_store *store, td_run *run);
void td_run_leave_quotas(td_store *store, td_run *run);

/* Puts the name in front of a failure's message. */
td_code td_name_error(td_str name, td_code code, td_error *err);

/* `invalid` unless it is of one of these kinds. The message does not name it. */
td_code td_entry_check_kind(const td_entry *entry, unsigned kinds, td_error *err);

/* `shape` unless the rows held at `field` would fit `spec`, which is that member's, refined. */
td_code td_entry_check_rows(td_entry *entry, td_member_keys field, const td_spec *spec,
                            td_arena *arena, td_error *err);

#endif
