/* From a data directory to a store, with no file changed and no lock taken. */
#ifndef TD_JOURNAL_PEEK_H
#define TD_JOURNAL_PEEK_H

#include "base/data_dir.h"
#include "journal/recover.h"

typedef struct td_peeked {
    td_glance glance; /* from before the files were read */
    bool in_use;      /* a daemon may still be writing it */
    bool overtaken;   /* it failed, but the files changed meanwhile, so another try may succeed */
} td_peeked;

/* The store is empty, and never writes to its directory afterwards. */
td_code td_peek(const char *path, td_store *store, td_reporter report, td_peeked *peeked,
                td_error *err);

#endif
