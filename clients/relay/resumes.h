/* A resume on one host abandons rows of the others: those from its step on that are older than it,
 * of the workers that its host logs. Those that are here go when it comes, and those that come
 * later are not stored, so the order of the hosts does not matter. */
#ifndef TD_RELAY_RESUMES_H
#define TD_RELAY_RESUMES_H

#include "relay/sink.h"

#define ALL_WORKERS INT64_MIN

typedef struct resume {
    int64_t step, worker;
    double time;
    char host[LABEL_MAX + 8]; /* empty if it took place on this daemon */
} resume;

/* Notes those of a run's `resumes` that are new, and carries them out if they have a host. */
td_code resumes_add(sink *self, const char *run, const char *host, const td_item *resumes,
                    td_error *err);

/* For a metric's rows that are about to be stored, which `created` is the time of. It carries out
 * their host's resumes for workers that are new. `abandoned` gets a flag for each row. */
td_code resumes_sift(sink *self, const char *run, const char *host, double created,
                     const td_value *rows, td_arena *arena, const bool **abandoned, td_error *err);

#endif
