/* Applying a large write may leave its copying or folding as *chores*, for other threads. All else
 * is done, so the entry counts its new rows already. Whatever touches that entry's contents first
 * finishes the chores, so no caller can tell, except by the time that it takes. */
#ifndef TD_STORE_CHORES_H
#define TD_STORE_CHORES_H

#include <pthread.h>

#include "base/arena.h"
#include "store/block.h"

typedef struct td_chore {
    struct td_chore *next;
    void (*run)(struct td_chore *chore);
    td_block *block; /* optional: what it writes to, which is kept until the chores end */
} td_chore;

/* Those of one change, which has one entry. They lie in its arena, and read its values. */
typedef struct td_chores {
    struct td_chores *older; /* among its pool's */
    td_block_pool *pool;
    td_arena *arena;
    const void *entry;
    size_t count;
    td_chore *first, *last;

    pthread_mutex_t mutex; /* of the rest */
    pthread_cond_t all_done;
    td_chore *waiting;
    size_t unfinished;
} td_chores;

/* For whoever drives the store. */

/* The next change that is applied may leave chores. NULL if there is no memory for that. */
td_chores *td_chores_begin(td_block_pool *pool, td_arena *arena);

/* Follows that change, whether or not it was applied. */
static inline void td_chores_stop_gathering(td_chores *chores)
{
    chores->pool->gathering = NULL;
}

/* On any thread: does one, if any is left. */
bool td_chores_do_one(td_chores *chores);

/* On any thread: does those that are left, and waits for those that have begun. */
void td_chores_await(td_chores *chores);

/* Finishes them, and lets go of all that they hold. */
void td_chores_end(td_chores *chores);

/* For the store. */

/* `size` bytes that start with a td_chore, for the caller to fill before it makes another call.
 * NULL if it must do the work itself. */
void *td_chore_add(td_block_pool *pool, size_t size, void (*run)(td_chore *), td_block *block);

/* Says whose contents the chores that follow will change. */
static inline void td_chores_name(td_block_pool *pool, const void *entry)
{
    if (TD_UNLIKELY(pool->gathering)) {
        pool->gathering->entry = entry;
    }
}

bool td_chores_remain(const td_block_pool *pool, const void *entry);

/* Those of this entry, or of all if it is NULL. */
void td_chores_finish_some(const td_block_pool *pool, const void *entry);

static inline void td_chores_finish(const td_block_pool *pool, const void *entry)
{
    if (TD_UNLIKELY(pool->chores)) {
        td_chores_finish_some(pool, entry);
    }
}

#endif
