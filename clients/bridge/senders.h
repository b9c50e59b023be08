/* What a collector has had of each forwarder, and the receipts that tell them so. Receipts pass
 * beside the stream and may be lost too, so each says all that there is to say. */
#ifndef TD_BRIDGE_SENDERS_H
#define TD_BRIDGE_SENDERS_H

#include "bridge/parts.h"
#include "relay/sink.h"

/* A receipt is an array of these. */
enum {
    RECEIPT_COLLECTOR,
    RECEIPT_SESSION,
    RECEIPT_FIRST, /* the batches from this one */
    RECEIPT_LAST,  /* to this one have all come */
    RECEIPT_HOLES, /* [name, lineage, the first row that is lacking] for each */
    RECEIPT_LENGTH
};

typedef struct sender {
    td_table_link link;
    td_list order;
    uint64_t session, first, last;
    names holes;       /* see sink.h */
    spot before_holes; /* reading from here finds them all again */
    double receipt_due;
    char host[LABEL_MAX + 1], key[LABEL_MAX + 24];
} sender;

typedef struct senders {
    td_table table;
    td_list order;
    uint64_t collector; /* tells this one's receipts from others' */
} senders;

/* Free it even if this fails. It must not move. */
bool senders_init(senders *self);
void senders_free(senders *self);

/* Finds it or adds it. NULL if memory has run out. */
sender *senders_add(senders *self, const char *host, uint64_t forwarder);

/* Counts a batch, and says whether to store it. One that is late would undo newer attrs, so it is
 * treated as lost. */
bool sender_admit(sender *from, const parcel *batch);

/* Sends one unless that was done just now, and nothing has come of note since. */
void senders_give_receipt(const senders *self, sender *to, stream *link);

/* Has every idle forwarder show itself. */
void senders_greet(stream *link);

/* The one whose holes begin earliest in the stream, or NULL if there are none. */
const sender *senders_lacking(const senders *self);

#endif
