/* Reads the stream in order from a given message on.
 *
 * The collector's place is in its daemon, so the consumer is a throwaway with no acks: after any
 * trouble, another is made at the place. */
#ifndef TD_BRIDGE_READER_H
#define TD_BRIDGE_READER_H

#include "bridge/parts.h"

/* {.stream = s} is closed. */
typedef struct reader {
    stream *stream;
    natsSubscription *inbox; /* NULL while it is closed */
    natsInbox *inbox_subject;
    char *pull_subject;
    natsMsg *held;
    uint64_t delivered;
    int asked;  /* messages that the open request may still bring */
    int window; /* those that it asked for */
    double asked_at, heard_at;
    bool dry; /* the last request ran out, well after its last message */
} reader;

/* It lasts until the reader's next call. */
typedef struct delivery {
    td_str data; /* absent if nothing came for a moment */
    const char *subject;
    spot spot;
    uint64_t behind; /* the messages after it */
} delivery;

/* The stream is ready. These fail as stream.h says, and then the reader must be closed. */
td_code reader_open(reader *self, uint64_t sequence, td_error *err);
td_code reader_next(reader *self, delivery *next, td_error *err);

void reader_close(reader *self);

#endif
