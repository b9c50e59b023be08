/* The catalog of buffers, metrics, accumulators and runs. One thread owns a store. Names that are
 * passed in have been through td_name_check. Error messages name the buffer. */
#ifndef TD_STORE_STORE_H
#define TD_STORE_STORE_H

#include "base/name.h"
#include "query/op.h"
#include "store/attrs.h"
#include "store/rewound.h"
#include "store/settings.h"
#include "tensor/conform.h"

typedef struct td_store td_store;
typedef struct td_entry td_entry; /* valid until the next change is applied */

typedef enum td_kind {
    TD_KIND_BUFFER = 1,
    TD_KIND_METRIC = 2,
    TD_KIND_ACCUMULATOR = 4,
} td_kind;

#define TD_KINDS_WITH_ROWS (TD_KIND_BUFFER | TD_KIND_METRIC)
#define TD_ALL_KINDS (TD_KINDS_WITH_ROWS | TD_KIND_ACCUMULATOR)

const char *td_kind_name(td_kind kind);

typedef struct td_store_config {
    td_limits limits;
    td_budget *budget;      /* for all that is stored */
    td_budget *work_budget; /* optional: so that a full store takes new writers, and can spill */
    const char *data_dir;   /* NULL if rows never leave memory */
    bool persist;           /* false: nothing is persistent, whatever is asked */
    size_t max_descriptors; /* that columns may hold; 0 for plain memory only */
    void *context;
    /* Optional. Told of each entry that a change touches, while it is being applied, so it must
     * not call the store. `gone` means that the entry was deleted or got a new id. */
    void (*on_touch)(void *context, td_str name, bool gone);
    /* Optional, and called likewise for each entry or run that `changes` would report. It had last
     * changed at `serial_before`, which is 0 if it is new. */
    void (*on_change)(void *context, td_str name, bool is_run, uint64_t serial_before);
    /* Optional. Told when a new ttl is first due a look; see store/expiry.h. */
    void (*on_ttl)(void *context, double due);
    /* Optional. Runs `release(garbage)`, on any thread, for memory that is slow to give back:
     * at most `size` bytes, which the budget has back already. */
    void (*dispose)(void *context, void (*release)(void *garbage), void *garbage, size_t size);
    /* Optional. The same for mappings of files, which are not the process's own memory. */
    void (*dispose_mappings)(void *context, void (*release)(void *garbage), void *garbage);
} td_store_config;

td_code td_store_open(const td_store_config *config, td_store **store, td_error *err);

/* Every pin has been released. */
void td_store_close(td_store *store);

size_t td_store_entry_count(const td_store *store);
size_t td_store_run_count(const td_store *store);

/* NULL if there is none. */
td_entry *td_store_find(td_store *store, td_str name);

/* A key tells an entry from a later one of the same name, for which this gives NULL. */
uint64_t td_entry_key(const td_entry *entry);
td_entry *td_store_find_same(td_store *store, td_str name, uint64_t key);

/* `not_found` if it is missing or a given `id` is stale; `invalid` if it is not of these kinds. */
td_code td_store_get(td_store *store, td_str name, unsigned kinds, td_str id, td_entry **entry,
                     td_error *err);

/* The spec of the entry's rows, or of an accumulator's contributions. */
const td_spec *td_entry_spec(const td_entry *entry);

/* Never NULL. Only the ttl can change. */
const td_settings *td_entry_settings(const td_entry *entry);

/* 0 for none. */
int64_t td_entry_max_rows(const td_entry *entry);

/* What waiters count: the rows ever appended, or the contributions that an accumulator holds. */
int64_t td_entry_progress(const td_entry *entry);

#define TD_ID_SIZE 17

/* The part of an info that costs nothing to find. */
typedef struct td_standing {
    td_kind kind;
    int64_t first, size;
} td_standing;

td_standing td_entry_standing(const td_entry *entry);
void td_entry_id(const td_entry *entry, char text[TD_ID_SIZE]);

/* It borrows from the entry. */
typedef struct td_info {
    td_str name;
    char id[TD_ID_SIZE]; /* NUL-terminated */
    td_kind kind;
    const td_spec *spec;
    int64_t size, total;
    int64_t capacity, max_rows; /* 0 for none */
    td_op op;
    size_t bytes;        /* about what its contents would take, were they all in memory */
    size_t memory, disk; /* what they do take; the second leaves out the journal */
    bool persist;
    double created, updated;
    double highest_priority; /* that any row has had; 0 while priorities are unused */
    td_attrs attrs;
    td_rewound rewound;
    const td_settings *settings; /* or NULL */
    td_str run, key;             /* of a metric, whatever its attrs say */
} td_info;

void td_entry_info(const td_entry *entry, td_info *info);

/* Bounds the names that a page looks at, whether or not they match. */
typedef struct td_reach {
    size_t looks;
    td_str stopped_at; /* the last that it looked at, unless no later name could match */
} td_reach;

/* A page of names in byte order. `pattern` (checked) and `after` may be absent. */
typedef struct td_page {
    td_str pattern, after;
    int64_t limit;
    td_sieve sieve;
    td_reach *reach; /* optional */
} td_page;

td_code td_store_list(td_store *store, const td_page *page, td_arena *arena, td_entry ***entries,
                      size_t *count, td_error *err);

/* Calls `visit` for each of an owner's temporary buffers. */
void td_store_visit_owned(td_store *store, uint64_t owner,
                          void (*visit)(void *context, td_str name), void *context);

#endif
