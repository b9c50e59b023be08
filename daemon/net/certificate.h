/* The certificate and key of --tls-cert and --tls-key. A connection keeps those that it began with.
 */
#ifndef TD_DAEMON_CERTIFICATE_H
#define TD_DAEMON_CERTIFICATE_H

#include "daemon/state.h"

/* For a listener that needs them. Only the first call reads the files. */
td_code td_certificate_load(td_server *server, td_error *err);

/* If any listener has them. A bad pair is logged, and the old one stays. */
void td_certificate_reload(td_server *server);

void td_certificate_free(td_server *server);

#endif
