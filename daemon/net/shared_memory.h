/* Memory that a client shares with the daemon: a ring, or scratch space. */
#ifndef TD_DAEMON_SHARED_MEMORY_H
#define TD_DAEMON_SHARED_MEMORY_H

#include "daemon/net/connection.h"

typedef struct td_shared_memory {
    td_budget *budget;
    unsigned references;
    char *data; /* the client can change it at any time */
    size_t size;
} td_shared_memory;

/* Maps the next descriptor that the connection sent, if it is one that can never fault us. */
td_code td_shared_memory_receive(td_connection *connection, td_shared_memory **memory,
                                 td_error *err);

/* NULL is harmless. */
void td_shared_memory_release(td_shared_memory *memory);

#endif
