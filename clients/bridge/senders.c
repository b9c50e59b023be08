#include "bridge/senders.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "protocol/pack.h"

#define RECEIPT_SECONDS 0.5
#define MOST_RECEIPT_BYTES (64 * 1024)

/* The most that a receipt, or one of its holes, takes apart from names. */
#define HEAD_BYTES 48

bool senders_init(senders *self)
{
    *self = (senders){0};
    td_list_init(&self->order);
    return td_table_init(&self->table, NULL);
}

void senders_free(senders *self)
{
    TD_LIST_FOREACH (link, &self->order) {
        sender *each = TD_OWNER(link, sender, order);
        names_free(&each->holes);
        free(each);
    }
    td_table_free(&self->table);
}

sender *senders_add(senders *self, const char *host, uint64_t forwarder)
{
    sender fresh = {0};
    snprintf(fresh.host, sizeof fresh.host, "%s", host);
    snprintf(fresh.key, sizeof fresh.key, "%.*s %" PRIx64, LABEL_MAX, host, forwarder);
    sender *found = (sender *)td_table_find(&self->table, td_str_from(fresh.key));
    if (found || !(found = malloc(sizeof *found))) {
        return found;
    }
    *found = fresh;
    if (!names_init(&found->holes)) {
        names_free(&found->holes);
        free(found);
        return NULL;
    }
    td_table_add(&self->table, &found->link, td_str_from(found->key));
    td_list_push(&self->order, &found->order);
    return found;
}

bool sender_admit(sender *from, const parcel *batch)
{
    bool is_beat = batch->bytes.size == 0;
    uint64_t before = batch->stamp.number - !is_beat;
    if (batch->stamp.session != from->session || before > from->last) {
        from->session = batch->stamp.session;
        from->first = before + 1;
        from->last = before;
        from->receipt_due = 0;
    }
    if (is_beat) {
        from->receipt_due = 0;
    }
    if (before < from->last) {
        return false;
    }
    from->last = batch->stamp.number;
    return true;
}

/* As many as fit. The rest have their turn when those are filled. */
static void pack_holes(td_packer *packer, const names *holes, size_t room)
{
    size_t count = 0, size = HEAD_BYTES;
    TD_LIST_FOREACH (link, &holes->order) {
        size += HEAD_BYTES + TD_OWNER(link, named, order)->link.key.size;
        if (count > 0 && size > room) {
            break;
        }
        count++;
    }
    td_pack_array(packer, count);
    for (const td_list *link = holes->order.next; count > 0; link = link->next, count--) {
        const named *hole = TD_OWNER(link, named, order);
        td_pack_array(packer, 3);
        td_pack_str(packer, hole->link.key);
        td_pack_uint(packer, hole->numbers[HOLE_LINEAGE]);
        td_pack_uint(packer, hole->numbers[HOLE_START]);
    }
}

void senders_give_receipt(const senders *self, sender *to, stream *link)
{
    double now = td_monotonic_time();
    if (now < to->receipt_due) {
        return;
    }
    to->receipt_due = now + RECEIPT_SECONDS;
    td_bytes receipt = {0};
    td_packer packer;
    td_packer_start(&packer, &receipt, MOST_RECEIPT_BYTES);
    td_pack_array(&packer, RECEIPT_LENGTH);
    td_pack_uint(&packer, self->collector);
    td_pack_uint(&packer, to->session);
    td_pack_uint(&packer, to->first);
    td_pack_uint(&packer, to->last);
    pack_holes(&packer, &to->holes,
               TD_MIN((size_t)natsConnection_GetMaxPayload(link->connection), MOST_RECEIPT_BYTES));
    if (!td_packer_failed(&packer)) {
        natsConnection_Publish(link->connection, subject_of(link, RECEIPT_PREFIX, to->host).text,
                               receipt.data, (int)receipt.size);
    }
    td_bytes_free(&receipt);
}

void senders_greet(stream *link)
{
    natsConnection_Publish(link->connection, subject_of(link, RECEIPT_PREFIX, NULL).text, NULL, 0);
}

const sender *senders_lacking(const senders *self)
{
    const sender *earliest = NULL;
    TD_LIST_FOREACH (link, &self->order) {
        const sender *each = TD_OWNER(link, sender, order);
        if (each->holes.table.count > 0 &&
            (!earliest || each->before_holes.sequence < earliest->before_holes.sequence)) {
            earliest = each;
        }
    }
    return earliest;
}
