/* Verifies rows at rest, and tells those that can be read from those that cannot. */
#ifndef TD_DISK_SCAN_H
#define TD_DISK_SCAN_H

#include "disk/source.h"

/* Positions that cannot be read because of one file. */
typedef struct td_loss {
    td_row_range rows;
    uint64_t file; /* 0 if the journal's record of the rows does not fit their spec */
    bool missing;
} td_loss;

typedef struct td_row_scan {
    td_bytes sound; /* a td_row_range for each run of rows that can be read, in order */
    void *context;
    void (*on_loss)(void *context, const td_loss *loss); /* rows may be lost to several files */
} td_row_scan;

/* It needs the memory of one leaf, in the fetch, which it resets. A file that is there but cannot
 * be opened is not lost: that fails the scan. */
td_code td_source_scan(const td_source *source, td_fetch *fetch, td_row_scan *scan, td_error *err);

#endif
