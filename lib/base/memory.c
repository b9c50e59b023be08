#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

static atomic_long charges_until_failure = -1;
static _Thread_local td_shortage last_shortage;

td_shortage td_budget_last_shortage(void)
{
    td_shortage shortage = last_shortage;
    last_shortage = (td_shortage){0};
    return shortage;
}

bool td_budget_fail_after(long count)
{
    return atomic_exchange(&charges_until_failure, count) < 0;
}

static bool failure_is_due(void)
{
    return TD_UNLIKELY(atomic_load_explicit(&charges_until_failure, memory_order_relaxed) >= 0) &&
           atomic_fetch_sub(&charges_until_failure, 1) == 0;
}

static bool fits(const td_budget *budget, const td_budget *root, size_t used, size_t size)
{
    size_t limit = root->limit - TD_MIN(budget->headroom, root->limit);
    if (TD_LIKELY(size <= limit && used <= limit - size)) {
        return true;
    }
    last_shortage = (td_shortage){size, used, root->limit, budget->headroom};
    return false;
}

td_budget *td_budget_root(const td_budget *budget)
{
    while (budget && budget->parent) {
        budget = budget->parent;
    }
    return (td_budget *)budget;
}

bool td_budget_fits(const td_budget *budget, size_t size)
{
    const td_budget *root = td_budget_root(budget);
    return fits(budget, root, root->used, size);
}

bool td_budget_charge(td_budget *budget, size_t size)
{
    if (failure_is_due()) {
        return false;
    }
    if (!budget) {
        return true;
    }
    td_budget *root = td_budget_root(budget);
    size_t used = atomic_load_explicit(&root->used, memory_order_relaxed);
    do {
        if (!fits(budget, root, used, size)) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&root->used, &used, used + size));
    for (; budget != root; budget = budget->parent) {
        atomic_fetch_add(&budget->used, size);
    }
    return true;
}

void td_budget_refund(td_budget *budget, size_t size)
{
    for (; budget; budget = budget->parent) {
        atomic_fetch_sub(&budget->used, size);
    }
}

/* What malloc really takes for a block: a word of header, in steps of 16 bytes. */
static size_t footprint(size_t size)
{
    return size > SIZE_MAX / 2 ? SIZE_MAX : TD_MAX(td_round_up(size + sizeof(size_t), 16), 32);
}

/* Faulting a large block in 4 KiB at a time costs several times as much as filling it. */
static void *prefer_huge_pages(void *memory, size_t size)
{
    if (memory && size >= 2 * TD_HUGE_PAGE) {
        size_t lead = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - lead, size + lead, MADV_HUGEPAGE);
    }
    return memory;
}

static void *allocate(td_budget *budget, size_t size, bool zeroed)
{
    if (size > SIZE_MAX / 2 || !td_budget_charge(budget, footprint(size))) {
        return NULL;
    }
    void *memory = zeroed ? calloc(1, TD_MAX(size, 1)) : malloc(TD_MAX(size, 1));
    if (!memory) {
        last_shortage = (td_shortage){0};
        td_budget_refund(budget, footprint(size));
    }
    return prefer_huge_pages(memory, size);
}

void *td_alloc(td_budget *budget, size_t size)
{
    return allocate(budget, size, false);
}

void *td_alloc_zeroed(td_budget *budget, size_t size)
{
    return allocate(budget, size, true);
}

void *td_realloc(td_budget *budget, void *memory, size_t old_size, size_t size)
{
    if (!memory) {
        return td_alloc(budget, size);
    }
    size_t before = footprint(old_size), after = footprint(size);
    size_t growth = after > before ? after - before : 0;
    if (size > SIZE_MAX / 2 || (growth && !td_budget_charge(budget, growth))) {
        return NULL;
    }
    void *moved = realloc(memory, TD_MAX(size, 1));
    if (!moved) {
        last_shortage = (td_shortage){0};
    }
    td_budget_refund(budget, moved ? before + growth - after : growth);
    return prefer_huge_pages(moved, size);
}

void td_free(td_budget *budget, void *memory, size_t size)
{
    if (memory) {
        free(memory);
        td_budget_refund(budget, footprint(size));
    }
}

void td_disown(td_budget *budget, size_t size)
{
    td_budget_refund(budget, footprint(size));
}
