/* A page of `list` or `runs`, which takes a short step in each turn of the loop until it is whole.
 * Its place is a copy of a name, so it stays valid while names come and go. */
#ifndef TD_DAEMON_LISTING_H
#define TD_DAEMON_LISTING_H

#include "daemon/calls/call.h"
#include "daemon/filter/ranking.h"

typedef struct td_listing {
    td_steps steps;
    td_bytes items; /* packed */
    size_t count;
    td_ranking ranking; /* for `order` */
    bool has_seen_all;
    size_t place_size;
    char place[TD_NAME_MAX];
} td_listing;

/* That of the call's message. NULL if memory has run out. */
td_listing *td_listing_of(td_call *call);

/* How many more items the call's `limit` allows. */
int64_t td_listing_room(const td_listing *listing, const td_call *call);

/* The names for one step, of which at most `most` match. */
td_page td_listing_next(const td_listing *listing, const td_call *call, int64_t most,
                        td_reach *reach);

/* It has dealt with all the names up to this one, or with all there are if that is absent. */
void td_listing_pass(td_listing *listing, td_str name);

/* Around the packing of `count` items, which are added all or none. */
td_packer *td_listing_begin_items(td_listing *listing, td_call *call);
td_code td_listing_end_items(td_listing *listing, td_call *call, size_t count, td_error *err);

/* Answers if the page is full or there can be no more, and otherwise has the message come again. */
td_code td_listing_end_step(td_listing *listing, td_call *call, bool has_more, td_error *err);

#endif
