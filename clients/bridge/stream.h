/* The connection to NATS, and the stream on it.
 *
 * A failure that waiting may cure is TD_ERR_TIMEOUT. TD_ERR_DENIED is one that needs a person, such
 * as wrong credentials, and comes only before the stream has first been reached. */
#ifndef TD_BRIDGE_STREAM_H
#define TD_BRIDGE_STREAM_H

#include <nats/nats.h>

#include "bridge/settings.h"

/* Messages go to SUBJECT_PREFIX STREAM.HOST. */
#define SUBJECT_PREFIX "tensord."
#define SUBJECT_SIZE (sizeof SUBJECT_PREFIX + 2 * LABEL_MAX + 1)

typedef struct stream {
    const settings *settings;
    natsOptions *options;
    natsConnection *connection;
    jsCtx *js;
    bool ready;   /* the stream was there, and nothing has failed since */
    bool reached; /* it has ever been ready */
    int unanswered;
    uint64_t first, last; /* its sequence numbers when it became ready */
} stream;

/* Reads the credentials, and does not connect. Free it even if this fails. */
td_code stream_init(stream *self, const settings *given, td_error *err);
void stream_free(stream *self);

/* Unless it is ready: connects, and creates the stream if it is missing. */
td_code stream_reach(stream *self, td_error *err);

/* Describes the failure of the last call of libnats, and leaves the stream not ready. */
td_code stream_fail(stream *self, const char *action, natsStatus status, td_error *err);

#endif
