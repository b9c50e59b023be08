/* What is new in one daemon, into a sink. The source is only read, so the sink's notes say where to
 * start. They are saved after the rows, and the sink drops what comes twice. */
#ifndef TD_CLI_SYNC_COPY_H
#define TD_CLI_SYNC_COPY_H

#include "cli/sync/sources.h"
#include "relay/sink.h"

typedef struct copying {
    const source *source;
    const char *run; /* that a log was read into, if one was named */
    td_client *from;
    sink *to;
    char host[LABEL_MAX + 1]; /* the sink's name for the source */
    bool is_own;              /* it has the sink's own data, and nothing was copied */
    bool is_stale;            /* a buffer changed between its listing and its copy */
} copying;

/* A buffer that cannot be read or stored is reported, and the others go on. */
td_code copy_all(copying *self, td_error *err);

/* What NOTE_PROGRESS holds. */
typedef struct progress {
    uint64_t lineage;
    uint64_t end;  /* the number of the first row that has not been copied */
    uint64_t rest; /* a hash of its attrs and losses */
    /* Of a log's rows up to `end`. */
    uint64_t content;
    double least_time, greatest_time;
} progress;

/* A log is read afresh each time, so only their content can tell whether its first rows are still
 * those that were copied. If not, these go, and a new lineage starts. Afterwards `next` has the
 * content of all its rows. */
td_code check_log(copying *self, const td_item *info, progress *done, progress *next,
                  td_error *err);

#endif
