/* One run from the records of several hosts. The notes keep each host's, and the run gets what
 * follows from them all, whichever came first. */
#ifndef TD_RELAY_JOINING_H
#define TD_RELAY_JOINING_H

#include "relay/sink.h"

/* Takes in a run's entry. Under `mirror`, a run that was deleted here is only noted. */
td_code joining_add(sink *self, const char *run, const char *host, const td_item *entry,
                    td_error *err);

/* Before rows are stored under `mirror`: a run that was deleted here gets its record back. */
td_code joining_expect_rows(sink *self, const char *run, td_error *err);

/* Renames the run, if it is here. `exists` if another has the name. */
td_code joining_rename(sink *self, const char *old, const char *run, td_error *err);

#endif
