#include "daemon/net/inbox.h"

#include <errno.h>
#include <unistd.h>

#include "protocol/descriptors.h"

#define FIRST_SIZE (4 * TD_KIB)
#define BATCH_SIZE (128 * TD_KIB) /* for pipelined requests; only one message needs more */
#define OWN_SIZE (16 * TD_KIB)    /* holds any request that only looks or deletes */
#define LEAST_ROOM TD_KIB

bool td_inbox_init(td_inbox *inbox, td_budget *budget, size_t max_message)
{
    *inbox = (td_inbox){.bytes.budget = budget};
    td_scanner_start(&inbox->scanner, max_message);
    return td_bytes_resize(&inbox->bytes, FIRST_SIZE);
}

void td_inbox_free(td_inbox *inbox)
{
    td_bytes_free(&inbox->bytes);
    while (inbox->descriptor_count) {
        close(td_inbox_take_descriptor(inbox));
    }
}

static void drop_used_bytes(td_inbox *inbox)
{
    td_bytes_consume(&inbox->bytes, inbox->start);
    inbox->scanned -= inbox->start;
    inbox->start = 0;
}

static void shrink(td_inbox *inbox)
{
    if (inbox->bytes.capacity > BATCH_SIZE && inbox->bytes.size - inbox->start < BATCH_SIZE) {
        drop_used_bytes(inbox);
        td_bytes_resize(&inbox->bytes, BATCH_SIZE);
    }
}

void td_inbox_skip(td_inbox *inbox)
{
    if (!inbox->skipping) {
        td_str head = td_inbox_rest(inbox);
        inbox->skipping = true;
        if (!td_message_peek(head.data, head.size, &inbox->skipped)) {
            inbox->skipped = (td_message){.type = TD_RESPONSE}; /* which no client may send */
        }
    }
    inbox->start = inbox->scanned;
    shrink(inbox);
}

static bool grow(td_bytes *bytes, size_t size, td_budget *share)
{
    return (size <= OWN_SIZE || td_budget_fits(share, size - bytes->capacity)) &&
           td_bytes_resize(bytes, size);
}

/* Grows in proportion to what has come, and no further than the headers say is needed. */
static void make_room(td_inbox *inbox, td_budget *share)
{
    td_bytes *bytes = &inbox->bytes;
    if (inbox->skipping) {
        inbox->start = inbox->scanned;
    }
    drop_used_bytes(inbox);
    if (inbox->filled && bytes->capacity < BATCH_SIZE) {
        grow(bytes, TD_MIN(4 * bytes->capacity, BATCH_SIZE), share);
    }
    if (bytes->capacity - bytes->size >= LEAST_ROOM) {
        return;
    }
    size_t needed = TD_MAX(inbox->scanner.least + FIRST_SIZE, bytes->size + bytes->size / 4);
    if (!grow(bytes, TD_MIN(8 * bytes->capacity, needed), share)) {
        td_inbox_skip(inbox);
        drop_used_bytes(inbox);
    }
}

bool td_inbox_read(td_inbox *inbox, int fd, td_tls *tls, bool with_descriptors, td_budget *share)
{
    make_room(inbox, share);
    td_bytes *bytes = &inbox->bytes;
    struct iovec room = {bytes->data + bytes->size, bytes->capacity - bytes->size};
    bool lost = false; /* the request that needs one then says so */
    ssize_t size = tls ? td_tls_receive(tls, room)
                       : td_receive_bytes(fd, room, inbox->descriptors, &inbox->descriptor_count,
                                          with_descriptors ? TD_INBOX_DESCRIPTORS : 0, &lost);
    if (size <= 0) {
        inbox->ended = size == 0 || (errno != EAGAIN && errno != EINTR);
        return false;
    }
    bytes->size += (size_t)size;
    inbox->filled = (size_t)size == room.iov_len;
    return true;
}

size_t td_inbox_growth(const td_inbox *inbox)
{
    size_t least = inbox->scanner.least, capacity = inbox->bytes.capacity;
    return inbox->skipping || least + LEAST_ROOM <= TD_MAX(capacity, OWN_SIZE)
               ? 0
               : least + least / 4 + FIRST_SIZE - capacity;
}

bool td_inbox_add(td_inbox *inbox, const char *data, size_t size)
{
    drop_used_bytes(inbox);
    return td_bytes_append(&inbox->bytes, data, size);
}

void td_inbox_next(td_inbox *inbox, size_t max_message)
{
    td_scanner *scanner = &inbox->scanner;
    td_str rest = td_inbox_rest(inbox);
    bool is_held = !inbox->skipping && inbox->scanned - inbox->start == scanner->size;
    inbox->start = inbox->scanned;
    inbox->skipping = false;
    if (is_held && scanner->size <= TD_MIN(max_message, FIRST_SIZE) &&
        td_scanner_fits_next(scanner, rest.data, rest.size)) {
        inbox->scanned += scanner->size;
    } else {
        td_scanner_start(scanner, max_message);
    }
    shrink(inbox);
}

bool td_inbox_take_message(td_inbox *inbox, td_bytes *taken)
{
    td_bytes rest = {.budget = inbox->bytes.budget};
    size_t size = inbox->bytes.size - inbox->scanned;
    if (!td_bytes_resize(&rest, TD_MAX(size, FIRST_SIZE))) {
        return false;
    }
    td_bytes_append(&rest, inbox->bytes.data + inbox->scanned, size);
    *taken = inbox->bytes;
    inbox->bytes = rest;
    inbox->start = inbox->scanned = 0;
    return true;
}

int td_inbox_take_descriptor(td_inbox *inbox)
{
    if (inbox->descriptor_count == 0) {
        return -1;
    }
    int fd = inbox->descriptors[0];
    memmove(inbox->descriptors, inbox->descriptors + 1, --inbox->descriptor_count * sizeof fd);
    return fd;
}
