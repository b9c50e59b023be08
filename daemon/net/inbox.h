/* What a connection has sent: its bytes, cut into messages, and its descriptors. */
#ifndef TD_DAEMON_INBOX_H
#define TD_DAEMON_INBOX_H

#include "base/bytes.h"
#include "protocol/message.h"
#include "protocol/tls.h"

#define TD_INBOX_DESCRIPTORS 2

typedef struct td_inbox {
    td_bytes bytes;
    size_t start, scanned; /* where the current message starts, and how far it has been scanned */
    td_scanner scanner;
    bool filled;   /* the last read took all the room that there was */
    bool ended;    /* nothing more will come */
    bool skipping; /* the current message did not fit, so only `skipped` is known of it */
    td_message skipped;
    int descriptors[TD_INBOX_DESCRIPTORS];
    size_t descriptor_count;
} td_inbox;

bool td_inbox_init(td_inbox *inbox, td_budget *budget, size_t max_message);
void td_inbox_free(td_inbox *inbox);

/* Reads once, and returns whether any bytes came. Memory is taken only as bytes arrive, and past a
 * small size only if `share` has room for it too. `tls` is NULL for a plain socket. */
bool td_inbox_read(td_inbox *inbox, int fd, td_tls *tls, bool with_descriptors, td_budget *share);

/* The memory that it has yet to take for the current message, as far as the headers tell. */
size_t td_inbox_growth(const td_inbox *inbox);

/* Takes bytes that came another way than by the socket. */
bool td_inbox_add(td_inbox *inbox, const char *data, size_t size);

/* Scans what has come. `scanner.complete` then says whether the current message is whole. */
static inline td_code td_inbox_scan(td_inbox *inbox, td_error *err)
{
    if (inbox->scanner.complete || inbox->scanned == inbox->bytes.size) {
        return TD_OK;
    }
    size_t used = 0;
    td_code code = td_scanner_feed(&inbox->scanner, inbox->bytes.data + inbox->scanned,
                                   inbox->bytes.size - inbox->scanned, &used, err);
    inbox->scanned += used;
    return code;
}

/* What has come of the current message, and maybe of later ones. */
static inline td_str td_inbox_rest(const td_inbox *inbox)
{
    return (td_str){inbox->bytes.data + inbox->start, inbox->bytes.size - inbox->start};
}

/* Moves on from a whole message. The next may be known to be whole at once. */
void td_inbox_next(td_inbox *inbox, size_t max_message);

/* Moves on by `count` messages that td_scanner_fits_next has found to be like the current one. */
static inline void td_inbox_pass(td_inbox *inbox, size_t count)
{
    inbox->start += count * inbox->scanner.size;
    inbox->scanned += count * inbox->scanner.size;
}

/* Gives the caller the memory that holds the current message, which is whole, unless there is none
 * for what follows it. td_inbox_next comes next. */
bool td_inbox_take_message(td_inbox *inbox, td_bytes *taken);

/* Frees what has come of the current message, and keeps none of the rest of it. */
void td_inbox_skip(td_inbox *inbox);

/* The oldest descriptor, which is then the caller's, or -1. */
int td_inbox_take_descriptor(td_inbox *inbox);

#endif
