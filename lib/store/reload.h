/* Rows that are read again and again come back into memory, once those reads have cost about twice
 * what that does. The steps take turns on the store's thread and on any other, and one reload runs
 * at once. */
#ifndef TD_STORE_RELOAD_H
#define TD_STORE_RELOAD_H

#include "store/store.h"

typedef struct td_reload td_reload;

/* A client reads the entry now. `cost` is about the bytes that this takes from the disk. */
void td_entry_note_read(td_entry *entry, double now, size_t cost);

bool td_reload_is_due(const td_store *store);

/* NULL unless the entry that is due fits in `room` bytes. */
td_reload *td_reload_begin(td_store *store, size_t room);
void td_reload_read(td_reload *reload); /* any thread */
void td_reload_reserve(td_reload *reload);
void td_reload_fill(td_reload *reload); /* any thread */

/* Follows a begin. If a step failed or was left out, the rows only stay at rest. */
void td_reload_end(td_reload *reload);

#endif
