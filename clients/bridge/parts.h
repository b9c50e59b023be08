/* A batch crosses NATS in parts, each one message: [version, attempt, size, offset, bytes] and
 * then its stamp. docs/cluster.md has the whole format. */
#ifndef TD_BRIDGE_PARTS_H
#define TD_BRIDGE_PARTS_H

#include "base/bytes.h"
#include "base/list.h"
#include "base/table.h"
#include "bridge/stream.h"

typedef struct stamp {
    uint64_t forwarder; /* tells it from others on its host */
    uint64_t session;   /* new whenever it starts; 0 if it reads no receipts */
    uint64_t number;    /* of the batch in that session, from 1 */
} stamp;

/* A batch as it travels. With no bytes it is a beat, and has the number of the last batch. */
typedef struct parcel {
    td_str bytes;
    stamp stamp;
} parcel;

/* Publishes every part, each after the last was stored. After a failure, send it all again. */
td_code parts_send(stream *to, const parcel *batch, int64_t timeout_milliseconds, td_error *err);

typedef struct assembler {
    td_table attempts;
    td_list oldest_first;
    td_bytes whole; /* the batch that was last completed */
} assembler;

bool assembler_init(assembler *self);
void assembler_free(assembler *self);

/* `batch` has no bytes and no stamp unless this message completes one. It lasts until the next call
 * or as long as the message, whichever is shorter. `before` is the message before it. */
td_code assembler_add(assembler *self, td_str message, spot before, int64_t time, parcel *batch,
                      td_error *err);

/* Where reading must resume after a restart, if all up to `last` has been added. */
spot assembler_resume_after(const assembler *self, spot last);

#endif
