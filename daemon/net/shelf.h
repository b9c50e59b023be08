/* Slabs that are lent to clients and then used again, since clearing new pages costs more than
 * filling them. Each loan is a descriptor with a lock, which lasts as long as any mapping of it. */
#ifndef TD_DAEMON_SHELF_H
#define TD_DAEMON_SHELF_H

#include "daemon/net/slab.h"
#include "daemon/state.h"

/* One from the shelf that nobody has any more, or else a new one with no pages. NULL if neither. */
td_slab *td_shelf_take(td_server *server, td_str round, size_t size);

/* A read-only descriptor for one client, which the caller closes. -1 if there is none. */
int td_shelf_lend(const td_server *server, const td_slab *slab);

/* Takes over a slab, which is freed if it is not soon needed. */
void td_shelf_put(td_server *server, td_slab *slab);

void td_shelf_clear(td_server *server);

#endif
