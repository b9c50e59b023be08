#include "bridge/receipts.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/random.h"
#include "bridge/senders.h"
#include "protocol/message.h"

#define FIRST_BEAT_SECONDS 0.5
#define LAST_BEAT_SECONDS 300.0
#define BEAT_GROWTH 3
#define BEAT_MILLISECONDS 2000

bool receipts_init(receipts *self, bridge *owner)
{
    const char *address = owner->client->address.text;
    uint64_t task = XXH3_64bits(owner->task, strlen(owner->task));
    *self = (receipts){
        .bridge = owner,
        .stamp = {XXH3_64bits_withSeed(address, strlen(address), task), td_random_seed() | 1, 0},
        .called_at = 1,
        .call_is_due = true,
        .beat_pause = FIRST_BEAT_SECONDS};
    bool started = names_init(&self->asked);
    return names_init(&self->content) && started;
}

void receipts_free(receipts *self)
{
    names_free(&self->asked);
    names_free(&self->content);
}

static void beat_in(receipts *self, double seconds)
{
    self->beat_due = td_monotonic_time() + seconds;
    self->beat_pause = TD_MAX(seconds, FIRST_BEAT_SECONDS);
}

static td_code take_hole(receipts *self, const td_item *hole, td_error *err)
{
    td_str name = item_str(td_item_at(hole, 0));
    if (td_name_check(name, err) != TD_OK || starts_with(name, OWN_PREFIX) ||
        !td_pattern_matches(td_str_from(self->bridge->settings->pattern), name)) {
        return TD_OK;
    }
    named *asked = names_add(&self->asked, name);
    if (!asked) {
        return td_fail_memory(err);
    }
    uint64_t lineage = td_item_uint(td_item_at(hole, 1)), start = td_item_uint(td_item_at(hole, 2));
    if (lineage != asked->numbers[ASKED_LINEAGE] || start < asked->numbers[ASKED_START]) {
        asked->numbers[ASKED_LINEAGE] = lineage;
        asked->numbers[ASKED_START] = start;
    }
    return TD_OK;
}

static td_code take_receipt(receipts *self, const td_item *receipt, td_error *err)
{
    uint64_t said[RECEIPT_HOLES];
    for (size_t i = 0; i < RECEIPT_HOLES; i++) {
        said[i] = td_item_uint(td_item_at(receipt, i));
    }
    const td_item *holes = td_item_at(receipt, RECEIPT_HOLES);
    if (said[RECEIPT_SESSION] != self->stamp.session) {
        return TD_OK;
    }
    bool missed = said[RECEIPT_FIRST] > self->called_at;
    if (missed) {
        self->called_at = self->stamp.number + 1;
        self->call_is_due = true;
    }
    /* An earlier receipt may ask for what is on its way. */
    if (td_item_count(holes) > 0 && said[RECEIPT_LAST] >= self->asked_at) {
        self->asked_at = self->stamp.number + 1;
    }
    for (size_t i = 0; self->asked_at > self->stamp.number && i < td_item_count(holes); i++) {
        TD_TRY(take_hole(self, td_item_at(holes, i), err));
    }
    if (missed || td_item_count(holes) > 0) {
        return TD_OK;
    }
    td_str key = {(const char *)&said[RECEIPT_COLLECTOR], sizeof *said};
    named *collector = names_add(&self->content, key);
    if (!collector) {
        return td_fail_memory(err);
    }
    collector->numbers[0] = said[RECEIPT_LAST] + 1;
    return TD_OK;
}

td_code receipts_read(receipts *self, double wait_seconds, td_error *err)
{
    const stream *link = &self->bridge->stream;
    natsMsg *message = NULL;
    while (link->greetings && !natsSubscription_NextMsg(&message, link->greetings, 0)) {
        natsMsg_Destroy(message);
        beat_in(self, 0);
    }
    td_code code = TD_OK;
    for (int64_t wait = (int64_t)(1000 * wait_seconds);
         !code && link->receipts && !natsSubscription_NextMsg(&message, link->receipts, wait);
         wait = 0) {
        td_arena arena = {0};
        msgpack_object receipt;
        if (td_object_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message), &arena,
                           &receipt, err) == TD_OK) {
            code = take_receipt(self, td_item_of(&receipt), err);
        }
        td_arena_free(&arena);
        natsMsg_Destroy(message);
    }
    return code;
}

void receipts_count_batch(receipts *self)
{
    self->stamp.number++;
    beat_in(self, FIRST_BEAT_SECONDS);
}

void receipts_beat(receipts *self, bool eager)
{
    double now = td_monotonic_time();
    if (now < self->beat_due) {
        return;
    }
    stream *link = &self->bridge->stream;
    td_error err;
    td_code code = stream_reach(link, &err);
    code = code ? code : parts_send(link, &(parcel){.stamp = self->stamp}, BEAT_MILLISECONDS, &err);
    if (code) {
        report_problem(&self->bridge->report, (td_str){0}, "%s", err.message);
    }
    beat_in(self, eager || code ? FIRST_BEAT_SECONDS
                                : TD_MIN(BEAT_GROWTH * self->beat_pause, LAST_BEAT_SECONDS));
}

int64_t receipts_in_full(const receipts *self)
{
    int64_t count = 0;
    TD_LIST_FOREACH (link, &self->content.order) {
        count += TD_OWNER(link, named, order)->numbers[0] > self->stamp.number;
    }
    return count;
}
