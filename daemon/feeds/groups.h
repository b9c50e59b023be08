/* Finds the records that can be applied as one write. */
#ifndef TD_DAEMON_FEEDS_GROUPS_H
#define TD_DAEMON_FEEDS_GROUPS_H

#include "base/arena.h"
#include "protocol/ring.h"

/* Neighbouring records with the same header and key. */
typedef struct td_like_records {
    td_record_header header;
    const char *first;
    size_t stride;
    int64_t count;
} td_like_records;

/* Those at the start of `bytes`. The count is 0 if the first record is not whole. */
td_like_records td_like_records_find(td_str bytes);

/* Scalar records whose keys take turns, sorted into groups that keep their order. */
typedef struct td_turns {
    const td_like_records *groups; /* copies, in the arena */
    size_t group_count;
    size_t record_count, size; /* of all together */
} td_turns;

/* Those at the start of `bytes`. There are no groups if memory has run out. */
td_turns td_turns_find(td_str bytes, td_arena *arena);

/* Whether that is worth trying, where `bytes` start with `records`. */
bool td_turns_are_likely(const td_like_records *records, td_str bytes);

#endif
