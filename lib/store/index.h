/* Named items, found by hash and walked in byte order. The links live inside the items. */
#ifndef TD_STORE_INDEX_H
#define TD_STORE_INDEX_H

#include "base/table.h"
#include "store/store.h"

/* A treap, whose priorities are the table's seeded hashes. */
typedef struct td_named {
    td_table_link link;
    struct td_named *below[2];
} td_named;

/* An item is in `table` from when its creation is prepared, and in the order once it is applied. */
typedef struct td_index {
    td_table table;
    td_named *root;
    bool of_runs;
} td_index;

void td_index_insert(td_index *index, td_named *item);
void td_index_remove(td_index *index, td_named *item);

td_code td_index_page(const td_index *index, const td_page *page, td_arena *arena,
                      td_named ***items, size_t *count, td_error *err);

#endif
