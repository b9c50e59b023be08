/* A set of names that keeps their order of arrival, with a few numbers and bytes for each. */
#ifndef TD_RELAY_NAMES_H
#define TD_RELAY_NAMES_H

#include "base/bytes.h"
#include "base/list.h"
#include "base/table.h"

typedef struct named {
    td_table_link link;
    td_list order;
    uint64_t numbers[3]; /* 0 at first */
    td_bytes value;      /* empty at first */
    char text[];         /* ends with NUL */
} named;

typedef struct names {
    td_table table;
    td_list order;
} names;

/* Free it even if this fails. It must not move. */
bool names_init(names *set);
void names_free(names *set);

/* Finds it or adds it. NULL if memory has run out. */
named *names_add(names *set, td_str name);
void names_remove(names *set, named *item);

static inline named *names_find(const names *set, td_str name)
{
    return (named *)td_table_find(&set->table, name);
}

static inline named *names_oldest(const names *set)
{
    return td_list_empty(&set->order) ? NULL : TD_OWNER(set->order.next, named, order);
}

#endif
