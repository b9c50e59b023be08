/* A parcel: shared memory for the data of one large write. We make it, so that its pages are ours
 * to pay for. The client fills it, and once it is sealed nobody can change it, so the store may
 * keep it as it is. */
#ifndef TD_DAEMON_PARCEL_H
#define TD_DAEMON_PARCEL_H

#include "daemon/net/slab.h"
#include "daemon/state.h"

typedef struct td_parcel {
    td_server *server;
    td_slab *slab;
    bool sealed; /* until then, nothing may be read from it */
} td_parcel;

/* Its pages are still to be prepared, as a slab's are. */
td_code td_parcel_new(td_server *server, size_t size, td_parcel **parcel, td_error *err);

td_code td_parcel_seal(td_parcel *parcel, td_error *err);

/* NULL is harmless. */
void td_parcel_free(td_parcel *parcel);

#endif
