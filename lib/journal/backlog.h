/* What a replay holds back, so that millions of small writes reach the store as a few large ones.
 *
 * A dense append whose bytes match those of its entry's last one, but for the row count and the
 * elements, is not decoded: its elements are gathered in that entry's lane. Of a writer's marks
 * only the last is kept. This changes the order only of effects that do not depend on each other.
 */
#ifndef TD_JOURNAL_BACKLOG_H
#define TD_JOURNAL_BACKLOG_H

#include "journal/input.h"
#include "store/effect.h"

typedef struct td_backlog td_backlog;

/* NULL when memory has run out. */
td_backlog *td_backlog_create(td_replay *replay);
void td_backlog_free(td_backlog *backlog);

/* Opens a lane for appends like this one, which was decoded from `encoded` and has been applied. */
td_code td_backlog_expect(td_backlog *backlog, const td_effect *append, const char *encoded,
                          td_error *err);

/* Takes from `in` the append whose type has been read, if it fits a lane. */
td_code td_backlog_take_append(td_backlog *backlog, td_input *in, double time, bool *taken,
                               td_error *err);

td_code td_backlog_take_mark(td_backlog *backlog, const td_effect *mark, td_error *err);

/* Applies what has to come before this effect, or with NULL, everything. */
td_code td_backlog_clear(td_backlog *backlog, const td_effect *next, td_error *err);

#endif
