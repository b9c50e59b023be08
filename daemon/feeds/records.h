/* Turns a feed's records into writes. */
#ifndef TD_DAEMON_RECORDS_H
#define TD_DAEMON_RECORDS_H

#include "daemon/net/connection.h"

/* Applies the whole records in `bytes`, which are aligned and start at `*position`, and moves that
 * past them. A refused one is counted with the writer, and one that must wait parks the connection.
 * Fails with `protocol` if a record is malformed, or if there is not even one. */
td_code td_records_apply(td_connection *connection, td_writer *writer, td_str bytes,
                         uint64_t *position, td_error *err);

size_t td_records_count(td_str bytes);

#endif
