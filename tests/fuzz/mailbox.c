/* Any contents in both slots of a mailbox. The input is a series of steps, each a `step` and then
 * the bytes for the request slot, the response slot and the socket. */
#include <string.h>

#include "harness.h"
#include "protocol/mailbox.h"

static const char open_mailbox[] = "\x94\x00\x01\xacopen_mailbox\x90";

typedef struct step {
    struct contents {
        uint32_t state, size, length;
    } request, response;
    uint16_t socket_length;
    uint16_t spins; /* if odd, the daemon looks in its spin, and else as it goes to sleep */
} step;

static td_str take(td_str *input, size_t most)
{
    td_str taken = {input->data, TD_MIN(most, input->size)};
    *input = (td_str){input->data + taken.size, input->size - taken.size};
    return taken;
}

static void fill(td_slot *slot, const struct contents *with, td_str *input)
{
    td_str bytes = take(input, TD_MIN(with->length, TD_SLOT_ROOM));
    memcpy(slot->bytes, bytes.data, bytes.size);
    slot->size = with->size;
    slot->state = with->state;
}

static void check_response(const td_slot *slot, uint32_t state_before)
{
    if (slot->state != state_before && slot->state != TD_SLOT_CLOSED) {
        harness_require(state_before == TD_SLOT_OPEN && slot->state == TD_SLOT_FULL,
                        "the daemon to fill only an open slot");
        harness_require(slot->size <= TD_SLOT_ROOM, "a response that fits its slot");
        harness_require(harness_receive((td_str){slot->bytes, slot->size}),
                        "whole responses in the slot");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_memory memory = harness_memory_new(sizeof(td_mailbox));
    td_mailbox *box = memory.data;
    harness_start(NULL, NULL);
    harness_send(open_mailbox, sizeof open_mailbox - 1, memory.fd);

    for (td_str input = {(const char *)data, size}; input.size >= sizeof(step);) {
        step next;
        memcpy(&next, take(&input, sizeof next).data, sizeof next);
        fill(&box->request, &next.request, &input);
        fill(&box->response, &next.response, &input);
        harness_watch_mailbox(next.spins % 2);
        td_str on_socket = take(&input, next.socket_length);
        harness_send(on_socket.data, on_socket.size, -1);
        harness_turn();
        check_response(&box->response, next.response.state);
    }
    harness_finish();
    harness_memory_free(memory);
    return 0;
}
