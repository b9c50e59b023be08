/* A store belongs to one thread at a time, so each call takes the core's lock. */
#ifndef TD_CORE_CALL_H
#define TD_CORE_CALL_H

#include <pthread.h>

#include <tensord/core.h>

#include "store/read.h"
#include "store/write.h"
#include "tensor/handle.h"

struct td_core {
    pthread_mutex_t lock;
    size_t references; /* the application's, and one for each tensor that shares stored rows */
    td_budget budget;
    td_store *store;
    td_arena arena; /* for the call that holds the lock */
};

/* `invalid` if a pointer that is needed is NULL. */
td_code td_core_require(const void *pointer, const char *what, td_error *err);

/* Checks the core and the name, takes the lock, and starts a change. */
td_code td_core_enter(td_core *core, const char *name, td_change *change, td_error *err);

/* Applies what was prepared if `code` is TD_OK, and gives its outcome. It lets go of the lock, and
 * returns `code`. */
td_code td_core_leave(td_core *core, td_change *change, td_code code, int64_t *outcome);

/* Gives up a pin, if there is one, and a reference. It takes the lock. */
void td_core_unshare(td_core *core, td_pin *pin);

/* td_store_get, with no id. */
td_code td_core_find(td_core *core, const char *name, unsigned kinds, td_entry **entry,
                     td_error *err);

#endif
