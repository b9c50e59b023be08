/* Attrs as they are kept: in one block, in the order that their keys first came. */
#ifndef TD_STORE_ATTRSET_H
#define TD_STORE_ATTRSET_H

#include "base/arena.h"
#include "base/error.h"
#include "store/attrs.h"

/* NULL is the empty set. */
typedef struct td_attrset {
    size_t size, count;
    td_attr items[];
} td_attrset;

static inline td_attrs td_attrset_view(const td_attrset *set)
{
    return set ? (td_attrs){set->items, set->count} : (td_attrs){0};
}

static inline size_t td_attrset_size(const td_attrset *set)
{
    return set ? set->size : 0;
}

bool td_attrset_create(td_budget *budget, td_attrs attrs, td_attrset **set);
void td_attrset_free(td_budget *budget, td_attrset *set);

/* A deep copy. */
bool td_attrs_copy(td_attrs attrs, td_arena *arena, td_attrs *copy);

/* The result borrows from both. It is `limit` if it would encode to more than `max_attrs` bytes. */
td_code td_attrs_merge(td_attrs held, td_attrs update, size_t max_attrs, td_arena *arena,
                       td_attrs *merged, td_error *err);

#endif
