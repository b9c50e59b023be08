/* What rewinds have taken from a metric, so that one who copies it, and may not write to it, can
 * keep a place and do the same to the copy. It is kept as the first attr, which an info hides. */
#ifndef TD_STORE_REWOUND_H
#define TD_STORE_REWOUND_H

#include "store/attrs.h"

#define TD_REWOUND_KEY "tensord.rewound"

/* These three go to disk as they stand. */
typedef struct td_rewound_head {
    uint64_t first_id, last_id; /* before the first rewind, and after the last */
    uint64_t forgotten;         /* losses before those that follow */
    uint64_t gap_count, loss_count;
} td_rewound_head;

/* A row's number counts all rows that were appended before it. These have no position any more. */
typedef struct td_gap {
    uint64_t start, stop;
} td_gap;

/* A worker lost its rows from this step on, with times from `time` to `until`. */
typedef struct td_lost_rows {
    int64_t step, worker;
    double time, until;
} td_lost_rows;

/* Zeros for a metric that has lost nothing. The lists may be unaligned. */
typedef struct td_rewound {
    td_rewound_head head;
    const char *gaps, *losses;
} td_rewound;

td_gap td_rewound_gap(const td_rewound *rewound, size_t index);
td_lost_rows td_rewound_loss(const td_rewound *rewound, size_t index);

/* Gives the entry's record, and its other attrs. */
struct td_entry;
td_attrs td_rewound_read(const struct td_entry *entry, td_rewound *rewound);

#endif
