/* A call that must change or know rows at rest is *postponed*: it fails, having changed nothing,
 * and leaves an *errand* for another thread. Its entry takes no write meanwhile, so the same call,
 * made again, finds an answer that is still true. A write to such an entry is postponed too. */
#ifndef TD_STORE_ERRAND_H
#define TD_STORE_ERRAND_H

#include "store/hold.h"
#include "store/write.h"

#define TD_POSTPONED TD_ERR_TIMEOUT

/* Whether a call failed for want of memory, which rows that go to rest may cure. */
bool td_error_is_memory(const td_error *err);

typedef struct td_errand td_errand;

/* On any thread. The pack's fetch is for reading, and its memory lasts only for this errand. */
typedef td_code td_errand_step(td_errand *errand, td_pack_file *pack, td_error *err);

struct td_errand {
    td_list link;
    td_entry *entry; /* NULL once it has ended */
    td_errand_step *run;
    td_arena arena;
    td_hold hold;
    void *data;      /* its question, and then its answer */
    td_fetch *fetch; /* its own, if it answers with rows */
    uint64_t pack_id, pack_size;
    td_disk_file *pack; /* that it wrote, kept until it ends */
    td_error error;
    bool done, answered;
    unsigned references;
};

/* For the store's own calls. */

/* The errand, if it is of this kind and its answer is for the present call. */
td_errand *td_errand_answer(const td_entry *entry, td_errand_step *run);
td_code td_errand_outcome(const td_errand *errand, td_error *err);

/* For an answer that the call will not need again. Its entry takes writes from now on. */
void td_errand_end(td_errand *errand);

/* Postpones the call and, unless the entry has an errand, leaves one with a hold on its rows up to
 * `end` and a copy of `data`. */
td_code td_errand_ask(td_entry *entry, td_errand_step *run, int64_t end, const void *data,
                      size_t size, td_error *err);

/* The first half of that, for a question that is copied in steps. `*errand` may be left NULL. */
td_code td_errand_add(td_entry *entry, td_errand_step *run, int64_t end, td_errand **errand,
                      td_error *err);
td_code td_postpone(td_store *store, td_error *err);

/* After going on past postponements: fails if there were any. */
td_code td_if_postponed(td_store *store, td_error *err);

static inline td_code td_unless_postponed(td_code code)
{
    return code == TD_POSTPONED ? TD_OK : code;
}

/* For whoever drives the store. */

/* Between prepare and apply: abandons and postpones a change that has to wait for an errand, or for
 * rows to be written out (store/spill.h), and refuses one that is past a quota. */
td_code td_change_admit(td_change *change, td_error *err);

/* After each call, with whether it failed as TD_POSTPONED. Returns whether the store postponed it,
 * and then moves to `batch` any errands that it waits for. The others end. */
bool td_errands_collect(td_store *store, bool failed_so, td_list *batch);

/* On any thread. */
void td_errands_run(td_store *store, td_list *batch);

/* The call that asked comes next, and then td_errands_collect, even if that call cannot be made. */
void td_errands_answer(td_store *store, td_list *batch);

/* The oldest `count` rows, for a drain. The next two are as in a td_fetch.
 * They lie in `*errand`, which the caller releases. */
td_code td_entry_fetch_oldest(td_entry *entry, int64_t count, size_t max_size, bool will_share,
                              td_errand **errand, td_value *rows, td_error *err);
void td_errand_release(td_errand *errand);

#endif
