/* The calls that wait their turn at a buffer, in order of arrival. Only the first of each line is
 * tried when the buffer changes, so a write costs the same however many wait. */
#ifndef TD_DAEMON_LINES_H
#define TD_DAEMON_LINES_H

#include "daemon/calls/waiting.h"

/* Whether others came first, at the buffer that the first argument names. */
bool td_line_has_others_ahead(const td_call *call, td_line_kind kind);

/* As td_call_wait. The call keeps its place until it ends, whatever else it waits for. */
td_code td_line_wait(td_call *call, td_line_kind kind, td_error *err);

/* Just before a retry is freed, whether or not it is in a line. */
void td_line_leave(td_retry *retry);

void td_lines_on_touch(td_server *server, td_str name, bool gone);

#endif
