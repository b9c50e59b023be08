/* Writers: what the store remembers of each client that numbers its writes, so that one sent again
 * counts once. A writer is forgotten a day after it was last used, unless it is attached. */
#ifndef TD_STORE_WRITERS_H
#define TD_STORE_WRITERS_H

#include "store/write.h"

/* Refused writes that nobody has been told of. */
typedef struct td_refusals {
    uint64_t count;
    td_code code;        /* the first one's */
    const char *message; /* the first one's */
} td_refusals;

typedef struct td_writer_state {
    uint64_t id;
    uint64_t last;   /* the number of the last write that was applied or refused; 0 at first */
    int64_t outcome; /* that write's */
    td_refusals refusals;
} td_writer_state;

typedef struct td_writer td_writer;

/* Finds or makes a writer, which stays until it is detached as often as it was attached. One that
 * never wrote goes with its last detach. */
td_code td_writer_attach(td_store *store, uint64_t id, td_writer **writer, td_error *err);
void td_writer_detach(td_store *store, td_writer *writer);

const td_writer_state *td_writer_state_of(const td_writer *writer);

/* Adds to a prepared change that it is this writer's write `number`, with the change's outcome.
 * That is journalled only if the rest of the change is. */
td_code td_prepare_writer_mark(td_change *change, td_writer *writer, uint64_t number,
                               td_error *err);

/* Counts write `number` as refused. Short of memory, it keeps the code and a fixed message. */
td_code td_prepare_writer_refusal(td_change *change, td_writer *writer, uint64_t number,
                                  const td_error *refusal, td_error *err);

/* Forgets the refusals, once they have been reported. */
td_code td_prepare_writer_reported(td_change *change, td_writer *writer, td_error *err);

/* Forgets a writer whose client has said that it will send nothing again. */
td_code td_prepare_writer_retire(td_change *change, td_writer *writer, td_error *err);

/* Forgets the writers that are due. */
void td_store_expire_writers(td_store *store, double now);

#endif
