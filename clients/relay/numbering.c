#include "relay/numbering.h"

typedef struct gap {
    uint64_t start, stop;
} gap;

/* After the last comes one that no number reaches. */
static gap gap_of(const td_item *info, size_t index)
{
    const td_item *pair = td_item_at(td_item_get(td_item_get(info, "rewound"), "gaps"), index);
    return pair ? (gap){td_item_uint(td_item_at(pair, 0)), td_item_uint(td_item_at(pair, 1))}
                : (gap){UINT64_MAX, UINT64_MAX};
}

/* Also gives the first gap beyond it. */
static uint64_t walk(const td_item *info, int64_t position, gap *next)
{
    uint64_t number = (uint64_t)position;
    for (size_t i = 0; (*next = gap_of(info, i)).start <= number; i++) {
        number += next->stop - next->start;
    }
    return number;
}

uint64_t number_at(const td_item *info, int64_t position)
{
    return walk(info, position, &(gap){0});
}

int64_t position_at(const td_item *info, uint64_t number)
{
    uint64_t skipped = 0;
    gap each;
    for (size_t i = 0; (each = gap_of(info, i)).start < number; i++) {
        skipped += TD_MIN(each.stop, number) - each.start;
    }
    return (int64_t)(number - skipped);
}

int64_t gap_after(const td_item *info, int64_t position)
{
    gap next;
    uint64_t number = walk(info, position, &next);
    return next.start == UINT64_MAX ? INT64_MAX : position + (int64_t)(next.start - number);
}
