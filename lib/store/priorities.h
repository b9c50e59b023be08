/* Reading priorities, and the steps of a write of very many. */
#ifndef TD_STORE_PRIORITIES_H
#define TD_STORE_PRIORITIES_H

#include "store/store.h"

/* A row that has gone gives NaN. */
td_code td_entry_priorities(td_entry *entry, const int64_t *positions, size_t count,
                            double *priorities, td_error *err);

/* The checks of td_prepare_set_priorities. The message does not name the entry. */
td_code td_entry_check_priorities(const td_entry *entry, const int64_t *positions,
                                  const double *priorities, size_t count, td_error *err);

/* The priorities that an entry's rows have before any is set, while they are being written down.
 * It starts as zeros. */
typedef struct td_first_priorities {
    struct td_sumtree *tree;
    int64_t first, end; /* the positions that it has */
} td_first_priorities;

/* Does for `most` more rows what the first write of a priority does for all at once. Changes that
 * keep the entry's id may come between two calls. */
td_code td_entry_begin_priorities(td_entry *entry, td_first_priorities *making, int64_t most,
                                  bool *done, td_error *err);
void td_first_priorities_free(td_store *store, td_first_priorities *making);

#endif
