/* Turns a failure that time will cure into a wait: for an errand, for rows to be written out, or
 * for them to leave memory. The connection is parked, and its message or record comes again. */
#ifndef TD_DAEMON_PUT_OFF_H
#define TD_DAEMON_PUT_OFF_H

#include "daemon/calls/waiting.h"
#include "store/errand.h"

typedef enum td_attempt {
    TD_A_MESSAGE,
    TD_A_RECORD,
    TD_LAST_TRY, /* of a message whose failure has changed something */
} td_attempt;

bool td_put_off_after_failure(td_connection *connection, td_code code, td_attempt attempt,
                              td_error *err);

/* After every call or run of records, with how it ended. Returns whether the connection is parked.
 * If not, `err` may now give a deeper cause. */
static inline bool td_put_off(td_connection *connection, td_code code, td_attempt attempt,
                              td_error *err)
{
    if (TD_UNLIKELY(code != TD_OK || connection->has_answers) &&
        td_put_off_after_failure(connection, code, attempt, err)) {
        return true;
    }
    connection->short_of_memory_since = 0;
    return false;
}

/* The same for a call that has stepped aside, and has now failed. Returns whether it waits on. */
bool td_put_off_retry(td_retry *retry, td_attempt attempt, td_error *err);

/* After a failure that nobody waits out. It drops any errands that were asked for. */
void td_put_off_nothing(td_server *server);

/* Before more of a large message is read. Returns whether the connection is parked. */
bool td_put_off_reading(td_connection *connection, const td_budget *share);

/* Once that message has been dealt with, or its connection closes. */
void td_large_message_end(td_connection *connection);

#endif
