/* The stream of no-wait writes: a ring of records, and the link that carries them.
 *
 * Writers take only `write_lock`, and never block while they have it. Whoever uses the link, which
 * may block, has `link_mutex`. Where the daemon cannot map the ring, the ring is kept all the same,
 * and its records are sent with `feed`. */
#ifndef TD_CLIENT_FEED_H
#define TD_CLIENT_FEED_H

#include <pthread.h>

#include "client/link.h"
#include "client/lock.h"

#define TD_FEED_SIZE TD_MIB

typedef enum td_feed_mode {
    TD_FEED_UNOPENED,
    TD_FEED_SHARED, /* the daemon reads the ring */
    TD_FEED_SENT,   /* records go over the socket */
    TD_FEED_ABSENT, /* the daemon has no feeds, so each write is a request */
} td_feed_mode;

typedef struct td_record {
    td_record_type type;
    td_str key, body;
} td_record;

typedef struct td_feed {
    td_lock write_lock;
    td_memfd ring;
    uint64_t head;
    uint64_t confirmed;       /* all below it is journalled; the ring's tail may be further on */
    _Atomic time_t looked_at; /* the second in which a writer last looked for a dead daemon */
    atomic_size_t fast_max;   /* the largest record that needs no link; 0 when all need it */
    atomic_bool bell_wanted;  /* by a writer that found the link in use */
    atomic_bool has_refusal;
    atomic_bool one_by_one; /* each write asks for its own verdict */

    pthread_mutex_t link_mutex;
    td_link link;
    td_feed_mode mode;
    uint64_t writer;
    size_t record_max;
    uint64_t sent;
    bool asked; /* a request is unanswered, which will confirm `asked_position` */
    uint64_t asked_position;

    /* Under the client's lock. */
    td_error refusal;
    int64_t refusal_count; /* of the writes that it stands for */
    bool more_refusals;
} td_feed;

static inline td_ring_header *td_feed_header(const td_feed *feed)
{
    return (td_ring_header *)feed->ring.data;
}

static inline char *td_feed_at(const td_feed *feed, uint64_t position)
{
    return feed->ring.data + TD_RING_HEADER_SIZE + position % TD_FEED_SIZE;
}

/* How many of `size` bytes at a position come before the ring wraps. */
static inline size_t td_feed_before_wrap(uint64_t position, size_t size)
{
    return TD_MIN(size, TD_FEED_SIZE - position % TD_FEED_SIZE);
}

/* ---- feed.c ---- */

void td_feed_init(td_feed *feed, td_client *client);
void td_feed_close(td_feed *feed);
void td_feed_free(td_feed *feed);

/* In a forked child: drops the parent's link, ring and refusals. */
void td_feed_disown(td_feed *feed);

/* Takes and gives `link_mutex`. */
td_code td_feed_enter(td_feed *feed, td_wait *wait, td_error *err);
void td_feed_leave(td_feed *feed, td_wait *wait);

/* The same for a caller that will not block. */
bool td_feed_try_enter(td_feed *feed);
void td_feed_let_go(td_feed *feed);

/* Wakes the daemon, now or as soon as the link is free. Never blocks. */
void td_feed_ring_bell(td_feed *feed);

/* Closes the link if the daemon has gone, so that the next write reconnects. Never blocks. */
void td_feed_notice_loss(td_feed *feed);

/* The ring's state at one moment. */
typedef struct td_feed_state {
    uint64_t head, confirmed;
    bool refused; /* the daemon has a refusal to report */
    bool asleep;
} td_feed_state;

td_feed_state td_feed_look(td_feed *feed);

/* Keeps a refusal for td_feed_report, which gives it once, with the `count` of all since the last
 * report. A refusal with no `count` is taken for one write. */
void td_feed_defer(td_feed *feed, const td_error *refusal);
td_code td_feed_report(td_feed *feed, td_error *err);

/* Each waits until all records so far are applied. The second also fetches the daemon's refusals,
 * and the third reports them too. */
td_code td_feed_catch_up(td_feed *feed, td_wait *wait, td_error *err);
td_code td_feed_collect(td_feed *feed, td_wait *wait, td_error *err);
td_code td_feed_flush(td_feed *feed, td_wait *wait, td_error *err);

/* ---- feed_link.c, for a caller that has entered ---- */

/* Connects if need be, and sends the records that the daemon cannot see for itself. */
td_code td_feed_deliver(td_feed *feed, td_wait *wait, td_error *err);

/* That, and waits for the daemon's word. With `collect` it defers the daemon's refusals. */
td_code td_feed_confirm(td_feed *feed, bool collect, td_wait *wait, td_error *err);

void td_feed_hang_up(td_feed *feed);

/* Lets go of the ring, and of whatever is in it. */
void td_feed_drop_ring(td_feed *feed);

/* ---- record_draft.c ---- */

/* The request that a record with a key stands for. It borrows the body. */
td_code td_record_draft(td_client *client, const td_record *record, td_draft **draft,
                        td_error *err);

#endif
