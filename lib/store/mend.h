/* Finds the rows at rest that cannot be read, and drops them. It is for a store that has just been
 * replayed and serves nobody, and it does all its work on the caller's thread. */
#ifndef TD_STORE_MEND_H
#define TD_STORE_MEND_H

#include "disk/scan.h"
#include "store/store.h"

typedef struct td_inspection {
    bool mends; /* later rows then close each gap, in new files; the old ones stay as they are */
    void *context;
    void (*on_loss)(void *context, td_str name, const td_loss *loss);

    uint64_t rows, lost_rows; /* at rest */
    size_t damaged_entries;
} td_inspection;

td_code td_store_inspect(td_store *store, td_inspection *inspection, td_error *err);

#endif
