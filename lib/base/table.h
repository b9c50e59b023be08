/* A seeded hash table whose links live inside its items, so that adding an item cannot fail. */
#ifndef TD_BASE_TABLE_H
#define TD_BASE_TABLE_H

#include "base/memory.h"
#include "base/str.h"

typedef struct td_table_link {
    struct td_table_link *next;
    td_str key; /* borrowed from the item */
    uint64_t hash;
} td_table_link;

typedef struct td_table {
    td_budget *budget;
    td_table_link **buckets;
    size_t bucket_count, count;
    uint64_t seed;
} td_table;

bool td_table_init(td_table *table, td_budget *budget);

/* Frees the buckets, and leaves the items alone. */
void td_table_free(td_table *table);

td_table_link *td_table_find(const td_table *table, td_str key);

/* `key` is not in the table. Without memory to grow, the table only gets slower. */
void td_table_add(td_table *table, td_table_link *link, td_str key);
void td_table_remove(td_table *table, td_table_link *link);

#endif
