/* The connection to NATS, and the stream on it.
 *
 * A failure that waiting may cure is TD_ERR_TIMEOUT. TD_ERR_DENIED is one that needs a person, such
 * as wrong credentials, and comes only before the stream has first been reached. */
#ifndef TD_BRIDGE_STREAM_H
#define TD_BRIDGE_STREAM_H

#include <nats/nats.h>

#include "bridge/settings.h"

/* Batches go to SUBJECT_PREFIX STREAM.HOST, and receipts likewise, where any user may listen. */
#define SUBJECT_PREFIX "tensord."
#define RECEIPT_PREFIX "_INBOX.tensord."

#define LEAST_MESSAGE_BYTES 256

typedef struct subject {
    char text[sizeof RECEIPT_PREFIX + 2 * LABEL_MAX + 1];
} subject;

typedef struct stream {
    const settings *settings;
    natsOptions *options;
    natsConnection *connection;
    jsCtx *js;
    natsSubscription *acks, *receipts, *greetings; /* a forwarder's */
    uint64_t ack_inbox, published;
    bool ready;   /* the stream was there, and nothing has failed since */
    bool reached; /* it has ever been ready */
    int unanswered;
    uint64_t first, last;            /* its sequence numbers when it became ready */
    size_t most_message, most_bytes; /* its limits then */
} stream;

/* Reads the credentials, and does not connect. Free it even if this fails. */
td_code stream_init(stream *self, const settings *given, td_error *err);
void stream_free(stream *self);

/* Unless it is ready: connects, and creates the stream if it is missing. */
td_code stream_reach(stream *self, td_error *err);

/* `host` may be NULL. */
subject subject_of(const stream *self, const char *prefix, const char *host);

/* Returns once the stream has the message. Time on a slow link does not count as waiting. */
td_code stream_publish(stream *self, td_str message, int64_t timeout_milliseconds, td_error *err);

/* Waits until all that was on the link, either way, has come through. */
natsStatus stream_clear_link(stream *self);

/* Describes the failure of the last call of libnats, and leaves the stream not ready. */
td_code stream_fail(stream *self, const char *action, natsStatus status, td_error *err);

#endif
