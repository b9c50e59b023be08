/* Keeps a replay within max_memory: whenever memory runs short, rows are spilled there and then.
 * No journal says where they lie, so only a snapshot may follow a replay that has `spilled`. */
#ifndef TD_STORE_OVERFLOW_H
#define TD_STORE_OVERFLOW_H

#include "base/list.h"
#include "store/effect.h"
#include "store/intmap.h"

typedef struct td_overflow td_overflow;

/* The members before `store` are set, and the rest zeroed. */
struct td_overflow {
    /* False while an effect lies ahead that counts on where this entry's rows are at rest. */
    bool (*may_spill)(td_overflow *overflow, uint64_t key);
    /* Before the first spill, with NULL, and after a failure, from which on rows stay in memory. */
    void (*on_news)(td_overflow *overflow, const td_error *failure);
    bool spares_files; /* optional: an entry that would add to a file of the journal's stays put */

    td_store *store;
    td_intmap made; /* the ids of the files that it has made */
    size_t mark;    /* the memory in use from which it spills */
    bool started, spilled, failed;
};

/* It must outlive the replay, whose store has a data directory and a budget. */
void td_replay_overflow_to(td_replay *replay, td_overflow *overflow);

/* If anything was spilled, spills the rest too, which makes the snapshot small. */
void td_overflow_finish(td_overflow *overflow);

/* Without `keep` it removes the files that it made, and the store is fit only to be closed. */
void td_overflow_end(td_overflow *overflow, bool keep);

/* The rest is for store/replay.c. */
void td_overflow_relieve(td_overflow *overflow);

/* The most bytes of rows to add between two calls of td_overflow_relieve. */
size_t td_overflow_step(const td_overflow *overflow);

/* Notes the files that have come into use since `last` was the last of the disk's. */
void td_overflow_note_files(td_overflow *overflow, const td_list *last);

#endif
