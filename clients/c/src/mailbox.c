#include "client/mailbox.h"

#include "protocol/mailbox.h"

#define REQUESTS_BEFORE_MAILBOX 32

td_code td_mailbox_prepare(td_link *link, td_wait *wait, td_error *err)
{
    if (++link->request_count != REQUESTS_BEFORE_MAILBOX || !link->spin.allowed ||
        !(link->features & TD_FEATURE_MAILBOX)) {
        return TD_OK;
    }
    return td_link_share(link, "open_mailbox", &link->mailbox, sizeof(td_mailbox), wait, err);
}

static void take_response(td_link_inbox *inbox, const td_slot *slot)
{
    td_error ignored; /* an incomplete message leaves the wait to the socket */
    size_t size = TD_MIN(slot->size, TD_SLOT_ROOM);
    memcpy(inbox->bytes.data, slot->bytes, size);
    td_scanner_feed(&inbox->scanner, inbox->bytes.data, size, &inbox->bytes.size, &ignored);
}

static void await_response(td_link *link, td_slot *slot)
{
    while (slot->state == TD_SLOT_OPEN && td_reply_spin_again(&link->spin)) {
    }
    if (td_slot_close(slot)) {
        td_reply_spin_hit(&link->spin);
        take_response(&link->inbox, slot);
    }
}

bool td_mailbox_send(td_link *link, const struct iovec *pieces, size_t count)
{
    td_mailbox *box = (td_mailbox *)link->mailbox.data;
    if (!box || box->request.state != TD_SLOT_OPEN ||
        !td_bytes_reserve(&link->inbox.bytes, TD_SLOT_ROOM)) {
        return false;
    }
    size_t size = 0;
    for (size_t i = 0; i < count; size += pieces[i++].iov_len) {
        if (pieces[i].iov_len > TD_SLOT_ROOM - size) {
            return false;
        }
        memcpy(box->request.bytes + size, pieces[i].iov_base, pieces[i].iov_len);
    }
    bool spinning = td_reply_spin_start(&link->spin);
    box->response.state = spinning ? TD_SLOT_OPEN : TD_SLOT_CLOSED;
    if (!td_slot_fill(&box->request, (uint32_t)size)) {
        return false;
    }
    if (spinning) {
        await_response(link, &box->response);
    }
    return true;
}

bool td_mailbox_holds_request(const td_link *link)
{
    const td_mailbox *box = (const td_mailbox *)link->mailbox.data;
    return box && box->request.state == TD_SLOT_FULL;
}
