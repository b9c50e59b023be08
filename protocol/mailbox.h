/* The mailbox's format. docs/protocol-extensions.md says how it is used. */
#ifndef TD_PROTOCOL_MAILBOX_H
#define TD_PROTOCOL_MAILBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TD_SLOT_ROOM 4088

typedef enum td_slot_state {
    TD_SLOT_CLOSED = 0,
    TD_SLOT_OPEN = 1, /* its reader is watching, and will look once more as it closes it */
    TD_SLOT_FULL = 2,
} td_slot_state;

typedef struct td_slot {
    _Atomic uint32_t state, size;
    char bytes[TD_SLOT_ROOM];
} td_slot;

typedef struct td_mailbox {
    td_slot request, response;
} td_mailbox;

/* For the writer, once the bytes are in place. If this fails, the message goes on the socket. */
static inline bool td_slot_fill(td_slot *slot, uint32_t size)
{
    uint32_t expected = TD_SLOT_OPEN;
    atomic_store_explicit(&slot->size, size, memory_order_relaxed);
    return atomic_compare_exchange_strong(&slot->state, &expected, TD_SLOT_FULL);
}

/* Returns whether it held a message. */
static inline bool td_slot_close(td_slot *slot)
{
    return atomic_exchange(&slot->state, TD_SLOT_CLOSED) == TD_SLOT_FULL;
}

#endif
