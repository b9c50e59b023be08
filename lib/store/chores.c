#include "store/chores.h"

td_chores *td_chores_begin(td_block_pool *pool, td_arena *arena)
{
    td_chores *chores = TD_ARENA_NEW(arena, td_chores, 1);
    if (chores) {
        *chores = (td_chores){.older = pool->chores,
                              .pool = pool,
                              .arena = arena,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .all_done = PTHREAD_COND_INITIALIZER};
        pool->chores = pool->gathering = chores;
    }
    return chores;
}

/* No other thread has them yet. */
void *td_chore_add(td_block_pool *pool, size_t size, void (*run)(td_chore *), td_block *block)
{
    td_chores *chores = pool->gathering;
    td_chore *chore = chores && chores->entry ? td_arena_alloc(chores->arena, size) : NULL;
    if (!chore) {
        return NULL;
    }
    *chore = (td_chore){.run = run, .block = block};
    if (block) {
        block->references++;
    }
    *(chores->last ? &chores->last->next : &chores->first) = chore;
    chores->last = chore;
    chores->waiting = chores->waiting ? chores->waiting : chore;
    chores->count++;
    chores->unfinished++;
    return chore;
}

bool td_chores_do_one(td_chores *chores)
{
    pthread_mutex_lock(&chores->mutex);
    td_chore *chore = chores->waiting;
    if (chore) {
        chores->waiting = chore->next;
        pthread_mutex_unlock(&chores->mutex);
        chore->run(chore);
        pthread_mutex_lock(&chores->mutex);
        if (--chores->unfinished == 0) {
            pthread_cond_broadcast(&chores->all_done);
        }
    }
    pthread_mutex_unlock(&chores->mutex);
    return chore != NULL;
}

void td_chores_await(td_chores *chores)
{
    while (td_chores_do_one(chores)) {
    }
    pthread_mutex_lock(&chores->mutex);
    while (chores->unfinished > 0) {
        pthread_cond_wait(&chores->all_done, &chores->mutex);
    }
    pthread_mutex_unlock(&chores->mutex);
}

void td_chores_end(td_chores *chores)
{
    td_chores_await(chores);
    td_chores **link = &chores->pool->chores;
    while (*link != chores) {
        link = &(*link)->older;
    }
    *link = chores->older;
    for (const td_chore *chore = chores->first; chore; chore = chore->next) {
        td_block_release(chores->pool, chore->block);
    }
    pthread_cond_destroy(&chores->all_done);
    pthread_mutex_destroy(&chores->mutex);
}

bool td_chores_remain(const td_block_pool *pool, const void *entry)
{
    const td_chores *chores = pool->chores;
    while (chores && chores->entry != entry) {
        chores = chores->older;
    }
    return chores != NULL;
}

void td_chores_finish_some(const td_block_pool *pool, const void *entry)
{
    for (td_chores *chores = pool->chores; chores; chores = chores->older) {
        if (!entry || chores->entry == entry) {
            td_chores_await(chores);
        }
    }
}
