/* A batch crosses NATS in parts, each one message: [version, attempt, size, offset, bytes].
 * docs/cluster.md has the whole format. */
#ifndef TD_BRIDGE_PARTS_H
#define TD_BRIDGE_PARTS_H

#include "base/bytes.h"
#include "base/list.h"
#include "base/table.h"
#include "bridge/stream.h"

/* Publishes every part, each after the last was stored. After a failure, send it all again. */
td_code parts_send(stream *to, td_str batch, int64_t timeout_milliseconds, td_error *err);

typedef struct assembler {
    td_table attempts;
    td_list oldest_first;
    td_bytes whole; /* the batch that was last completed */
} assembler;

bool assembler_init(assembler *self);
void assembler_free(assembler *self);

/* `batch` is absent unless this message completes one, and lasts until the next call or as long as
 * the message, whichever is shorter. `before` is the message before it. */
td_code assembler_add(assembler *self, td_str message, spot before, int64_t time, td_str *batch,
                      td_error *err);

/* Where reading must resume after a restart, if all up to `last` has been added. */
spot assembler_resume_after(const assembler *self, spot last);

#endif
