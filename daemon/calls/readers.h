/* Threads for work that may wait for the disk. They are apart from the queries' pool, so that a
 * slow disk holds up only those who need it. */
#ifndef TD_DAEMON_READERS_H
#define TD_DAEMON_READERS_H

#include "daemon/state.h"

typedef struct td_read_job td_read_job;
struct td_read_job {
    td_list link;
    void (*run)(td_read_job *job);  /* on such a thread */
    void (*done)(td_read_job *job); /* on the loop; it may free the job */
};

/* Fails only if no thread can be had. */
td_code td_readers_prepare(td_server *server, td_error *err);

/* After td_readers_prepare. Jobs start in order. */
void td_readers_submit(td_server *server, td_read_job *job);

/* Blocks until every job is done. */
void td_readers_wait(td_server *server);

/* At a stop: the first cuts reads short, and the second ends the threads. */
void td_readers_give_up(td_server *server);
void td_readers_stop(td_server *server);

#endif
