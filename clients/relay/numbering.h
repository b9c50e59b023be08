/* A row's number counts all that its buffer had before it, rewound or not. These take an `info`. */
#ifndef TD_RELAY_NUMBERING_H
#define TD_RELAY_NUMBERING_H

#include "relay/relay.h"

uint64_t number_at(const td_item *info, int64_t position);

/* Of the first row with this number or a higher one. */
int64_t position_at(const td_item *info, uint64_t number);

/* The next position at which the numbers jump, or INT64_MAX. */
int64_t gap_after(const td_item *info, int64_t position);

#endif
