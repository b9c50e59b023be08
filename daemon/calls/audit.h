/* The log's account of what was deleted, rewound or renamed, and at whose request. Past a burst,
 * lines come at a bounded rate, and the others are counted by who asked. */
#ifndef TD_DAEMON_AUDIT_H
#define TD_DAEMON_AUDIT_H

#include "daemon/calls/call.h"
#include "store/expiry.h"

/* Once it has been applied, if its method has set `is_audited`. */
void td_audit_call(const td_call *call);
void td_audit_expiry(td_server *server, const td_expired *expired);

/* Logs the counts that are waiting. */
void td_audit_flush(td_server *server);

#endif
