/* The one check of what a connection may do. Every request passes it, each time that it is carried
 * out, and so does every record of a feed. What lists names takes td_rights_sieve as well. */
#ifndef TD_DAEMON_PERMIT_H
#define TD_DAEMON_PERMIT_H

#include "daemon/calls/call.h"

/* `denied` unless it has the right on that name. The answer does not depend on what is stored. */
td_code td_permit(const td_connection *connection, td_right right, td_str name, bool is_run,
                  td_error *err);

td_code td_permit_new_call(const td_call *call, td_error *err);

/* The same for all that a call needs, once its parameters have been read. */
static inline td_code td_permit_call(const td_call *call, td_error *err)
{
    const td_precedent *last = &call->connection->precedent;
    return last->method == call->method &&
                   td_str_equal(call->arguments[0].text, (td_str){last->name, last->size})
               ? TD_OK
               : td_permit_new_call(call, err);
}

/* For a prepared `new_run`, which may have chosen the name RUN-2 or a later one. A refusal abandons
 * its change. */
td_code td_permit_numbered_run(td_call *call, td_error *err);

/* `denied`, in the words for a connection that is not trusted. */
td_code td_permit_nothing(const td_connection *connection, td_error *err);

/* Takes out of a permitted call's error what its caller may not read. */
void td_permit_error(const td_call *call, td_error *err);

/* For `hello`, whose token may be absent. A refusal leaves the connection's rights as they were. */
td_code td_permit_entry(td_connection *connection, td_str token, td_error *err);

/* Puts the server's grants in force on the store, and on every connection, wait, view and claim.
 * Earlier ones may be freed only after this. */
void td_permit_anew(td_server *server);

#endif
