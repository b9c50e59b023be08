/* A whole daemon inside a fuzzer's or a test's process, with one client on a socket pair. */
#ifndef TD_FUZZ_HARNESS_H
#define TD_FUZZ_HARNESS_H

#include <stddef.h>
#include <stdint.h>

#include "protocol/ring.h"
#include "store/store.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, saying `what` was expected, unless the condition holds. */
void harness_require(bool condition, const char *what);

/* With no `data_dir` it keeps no journal. `on_response` is optional, and borrows the bytes. */
void harness_start(const char *data_dir, void (*on_response)(td_str bytes));

td_store *harness_store(void);

/* Lets the daemon's loop go round once, without waiting, and reads what it has sent. */
void harness_turn(void);

/* Takes bytes that the daemon sent, and returns whether they end where a response does. */
bool harness_receive(td_str bytes);

/* Makes the daemon look in the client's mailbox in its next turn, as after a streak of requests. */
void harness_watch_mailbox(bool spinning);

/* Sends the bytes, with a descriptor unless `fd` is -1, and lets the daemon work on them. */
void harness_send(const void *data, size_t size, int fd);

/* Hangs up and stops the daemon. It aborts unless every response was well formed, all that was
 * stored can be read, and all memory has been given back. */
void harness_finish(void);

/* A sealed memfd of zeros, mapped. */
typedef struct harness_memory {
    int fd;
    void *data;
    size_t size;
} harness_memory;

harness_memory harness_memory_new(size_t size);
void harness_memory_free(harness_memory memory);

/* The smallest ring, empty, for the client to pass to open_feed. */
typedef struct harness_ring {
    int fd;
    td_ring_header *header;
} harness_ring;

harness_ring harness_ring_new(void);
void harness_ring_free(harness_ring ring);

/* Copies the bytes in at the head, and moves that past them. */
void harness_ring_write(harness_ring ring, const void *data, size_t size);

#endif
