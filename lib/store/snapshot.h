/* A snapshot is the persistent part of a store at one instant, as effects. It is taken without a
 * pause: entries, runs and writers are captured a few at a time, and at once if a change is about
 * to touch them. Replaying its captures in order, then the changes applied since the instant,
 * rebuilds the store. What it copies is bounded: a change that would make it copy more waits until
 * more has been written. All of this is called on the store's thread. */
#ifndef TD_STORE_SNAPSHOT_H
#define TD_STORE_SNAPSHOT_H

#include "store/effect.h"

/* Replay checks and then copies a frame, which is fast while it fits a cache. It is also the most
 * that one damaged byte costs. */
#define TD_SLICE_SIZE (512 * TD_KIB)

typedef struct td_snapshot td_snapshot;

/* Effects that stand alone, with their rows pinned, for any thread to read. One of them may hold
 * gigabytes. */
typedef struct td_capture td_capture;

/* Marks the instant, in constant time. A store has one snapshot at a time. Captures take their
 * memory from `budget`, which is no share. */
td_code td_snapshot_begin(td_store *store, td_budget *budget, td_snapshot **snapshot,
                          td_error *err);

/* Gives what changes have captured since the last call, and captures up to `most` more entries,
 * runs and writers, at about a microsecond each, or about a slice of their contents. No change is
 * prepared, and the last capture has been released. `*capture` is NULL once all have been given.
 * A capture that finds no memory never refuses a change: it spoils the snapshot, and this then
 * fails with `limit`. */
td_code td_snapshot_next(td_snapshot *snapshot, size_t most, td_capture **capture, td_error *err);

/* For td_change_admit. Captures what a prepared change is about to touch, as far as that fits, and
 * returns whether the change has to wait for td_snapshot_next. */
bool td_snapshot_delays(td_snapshot *snapshot, const td_change *change);

/* For td_change_apply, before each effect. */
void td_snapshot_precede(td_snapshot *snapshot, const td_effect *effect);

/* About the memory that comes free once the captures so far are written. */
size_t td_store_captured_bytes(const td_store *store);

/* Finished or not. Captures that were given out stay valid. */
void td_snapshot_end(td_snapshot *snapshot);

/* Linked by `next`; NULL if there are none. */
const td_effect *td_capture_effects(const td_capture *capture);

/* Before the store closes. NULL is harmless. */
void td_capture_release(td_capture *capture);

/* About what a snapshot would take on disk now, and not much less. It takes constant time. */
size_t td_store_persistent_bytes(const td_store *store);

#endif
