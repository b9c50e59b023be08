/* Entries and runs that have a ttl. They are kept in order of when each is due a look, which writes
 * do not change: one that has been written since is put back, at its new time. */
#ifndef TD_STORE_EXPIRY_H
#define TD_STORE_EXPIRY_H

#include "store/write.h"

/* A ttl of 0 is none. The entry or run exists, or is prepared. */
td_code td_prepare_set_ttl(td_change *change, td_entry *entry, double ttl, td_error *err);
td_code td_prepare_set_run_ttl(td_change *change, td_str run, double ttl, td_error *err);

/* Nothing that has a ttl now expires until all of it has passed again. */
void td_store_put_off_expiries(td_store *store, double now);

/* Whether it is there, has not been written after that time, and is no part of a held run. */
bool td_store_is_idle(td_store *store, td_str name, bool is_run, double since);

/* The Unix time of the next look, or INFINITY. */
double td_store_next_expiry(const td_store *store);

typedef struct td_expired {
    td_str name; /* borrowed */
    bool is_run;
    double ttl;
} td_expired;

/* Takes the look that is due, and returns whether that found something to delete. If it is still
 * there a second later, it is found again. Writes that do not persist were forgotten when the
 * store was `opened`, so they count as made then. */
bool td_store_look_for_expired(td_store *store, double now, double opened, td_expired *expired);

#endif
