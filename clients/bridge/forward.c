/* Works in rounds: learn what has changed, take one batch, publish it, and rest while rows gather.
 * The daemon is the only queue, so in an outage the one batch waits and only names gather. */
#include "base/clock.h"
#include "bridge/backlog.h"
#include "bridge/receipts.h"
#include "bridge/source.h"
#include "relay/runs.h"
#include "relay/stop.h"

#define BATCH_BYTES (4 * TD_MIB)
#define LEAST_BATCH_BYTES (64 * 1024)
#define BATCHES_IN_STREAM 4
#define RECEIPT_SECONDS 0.1
#define CHANGES_PAGE 10000
#define IDLE_SECONDS 1.0
#define RETRY_SECONDS 0.25
#define REVISIT_SECONDS 10.0
#define FIRST_TIMEOUT_MILLISECONDS 2000
#define LAST_TIMEOUT_MILLISECONDS 32000

/* `changes` does not tell of run attrs, so they are looked over, for a small share of the time. */
#define RUNS_SECONDS 2.0
#define RUNS_REST_PER_SECOND_SPENT 200

/* While it is behind, it counts the rows that wait, in case their buffers go. */
#define SURVEY_REST_PER_SECOND_SPENT 20

/* The numbers of a waiting name, each 1 or 0. */
enum {
    SURVEYED, /* it has been looked at since it last changed */
    CALLED,   /* a roll call wants an entry of it */
};

typedef struct forwarder {
    bridge *bridge;
    td_reply *changes; /* the last, for its cursor */
    names waiting, in_batch, runs;
    receipts receipts;
    td_bytes batch;
    int64_t batch_rows;
    double behind_since; /* when the oldest change that has not crossed was seen; else 0 */
    double runs_due, survey_due;
    double revisit_at; /* when to try again the buffers that the daemon refused; else 0 */
} forwarder;

static void forget_cursor(forwarder *self)
{
    td_reply_release(self->changes);
    self->changes = NULL;
}

static td_code enqueue(forwarder *self, td_str name, td_error *err)
{
    named *buffer = names_add(&self->waiting, name);
    if (!buffer) {
        return td_fail_memory(err);
    }
    buffer->numbers[SURVEYED] = 0;
    return TD_OK;
}

/* With no cursor, `changes` does not tell what has been deleted. */
static td_code enqueue_backlog(forwarder *self, td_error *err)
{
    TD_LIST_FOREACH (link, &self->bridge->backlog.order) {
        TD_TRY(enqueue(self, TD_OWNER(link, named, order)->link.key, err));
    }
    return TD_OK;
}

static td_code enqueue_changes(forwarder *self, size_t *count, td_error *err)
{
    const td_item *changed = td_item_get(td_reply_root(self->changes), "changed");
    const td_item *deleted = td_item_get(td_reply_root(self->changes), "deleted");
    for (size_t i = 0; i < td_item_count(changed); i++) {
        td_str name = item_str(td_item_at(changed, i));
        TD_TRY(starts_with(name, OWN_PREFIX) ? TD_OK : enqueue(self, name, err));
    }
    for (size_t i = 0; i < td_item_count(deleted); i++) {
        td_str name = item_str(td_item_at(deleted, i));
        TD_TRY(names_find(&self->bridge->backlog, name) ? enqueue(self, name, err) : TD_OK);
    }
    *count = td_item_count(changed) + td_item_count(deleted);
    return TD_OK;
}

static td_code learn_changes(forwarder *self, double timeout, td_error *err)
{
    for (size_t count = CHANGES_PAGE; count == CHANGES_PAGE; timeout = 0) {
        TD_TRY(self->changes ? TD_OK : enqueue_backlog(self, err));
        td_reply *reply = NULL;
        td_code code = td_client_changes(
            self->bridge->client,
            self->changes ? td_item_get(td_reply_root(self->changes), "cursor") : NULL,
            TD_ARGS(td_text("pattern", self->bridge->settings->pattern),
                    td_int("limit", CHANGES_PAGE), td_float("timeout", timeout)),
            &reply, err);
        if (code != TD_OK && code != TD_ERR_RANGE) {
            return code == TD_ERR_TIMEOUT ? TD_OK : code;
        }
        forget_cursor(self);
        if (code == TD_ERR_RANGE) {
            continue;
        }
        self->changes = reply;
        if (enqueue_changes(self, &count, err) != TD_OK) {
            forget_cursor(self);
            return err->code;
        }
    }
    return TD_OK;
}

static td_code call_roll(forwarder *self, td_error *err)
{
    forget_cursor(self);
    TD_TRY(learn_changes(self, 0, err));
    TD_LIST_FOREACH (link, &self->waiting.order) {
        TD_OWNER(link, named, order)->numbers[CALLED] = 1;
    }
    for (named *run = NULL; (run = names_oldest(&self->runs));) {
        names_remove(&self->runs, run);
    }
    self->runs_due = 0;
    self->receipts.call_is_due = false;
    return TD_OK;
}

static td_code heed_receipts(forwarder *self, double wait_seconds, td_error *err)
{
    TD_TRY(receipts_read(&self->receipts, wait_seconds, err));
    TD_LIST_FOREACH (link, &self->receipts.asked.order) {
        TD_TRY(enqueue(self, TD_OWNER(link, named, order)->link.key, err));
    }
    return self->receipts.call_is_due ? call_roll(self, err) : TD_OK;
}

/* A failure here must not cost the batch, and the next round meets it again. */
static void survey(forwarder *self, bool learn)
{
    double since = td_monotonic_time();
    if (since < self->survey_due) {
        return;
    }
    td_error ignored;
    td_code code = learn ? learn_changes(self, 0, &ignored) : TD_OK;
    TD_LIST_FOREACH (link, &self->waiting.order) {
        named *buffer = TD_OWNER(link, named, order);
        if (!buffer->numbers[SURVEYED] && (code == TD_OK || is_refusal(code))) {
            code = source_look(self->bridge, buffer->text, &ignored);
            buffer->numbers[SURVEYED] = code == TD_OK;
        }
    }
    double now = td_monotonic_time();
    self->survey_due = now + TD_MIN(SURVEY_REST_PER_SECOND_SPENT * (now - since), REVISIT_SECONDS);
}

/* A collector must be able to read a batch's start before the stream's limit drops it. */
static size_t batch_room(const forwarder *self)
{
    size_t share = self->bridge->stream.most_bytes / BATCHES_IN_STREAM;
    size_t most = TD_MIN(TD_MAX(share, LEAST_BATCH_BYTES), BATCH_BYTES);
    return most - TD_MIN(self->batch.size, most);
}

static td_code take_buffer(forwarder *self, named *buffer, td_error *err)
{
    named *asked = names_find(&self->receipts.asked, buffer->link.key);
    wish wanted = {.room = batch_room(self), .called = buffer->numbers[CALLED], .asked = asked};
    if (asked) {
        wanted.lineage = asked->numbers[ASKED_LINEAGE];
        wanted.start = asked->numbers[ASKED_START];
    }
    taken outcome;
    size_t size = self->batch.size;
    td_code code = source_take(self->bridge, buffer->text, &wanted, &self->batch, &outcome, err);
    buffer->numbers[CALLED] &= self->batch.size == size;
    if (asked && wanted.asked) {
        asked->numbers[ASKED_START] = wanted.start;
    } else if (asked) {
        names_remove(&self->receipts.asked, asked);
    }
    if (is_refusal(code)) {
        report_problem(&self->bridge->report, buffer->link.key, "cannot forward \"%.200s\" yet: %s",
                       buffer->text, err->message);
        self->revisit_at =
            self->revisit_at > 0 ? self->revisit_at : td_monotonic_time() + REVISIT_SECONDS;
    } else if (code != TD_OK) {
        return code;
    }
    if (outcome.any && !names_add(&self->in_batch, buffer->link.key)) {
        return td_fail_memory(err);
    }
    self->batch_rows += outcome.rows;
    if (outcome.more) {
        buffer->numbers[SURVEYED] = outcome.any;
        td_list_remove(&buffer->order);
        td_list_push(&self->waiting.order, &buffer->order);
    } else {
        names_remove(&self->waiting, buffer);
    }
    return TD_OK;
}

static td_code take_batch(forwarder *self, bool last_round, td_error *err)
{
    double now = td_monotonic_time();
    if (last_round || now >= self->runs_due) {
        TD_TRY(runs_take(self->bridge->client, self->bridge->settings->pattern, &self->runs,
                         &self->batch, err));
        double spent = td_monotonic_time() - now;
        self->runs_due = now + TD_MAX(RUNS_SECONDS, RUNS_REST_PER_SECOND_SPENT * spent);
    }
    for (size_t turns = self->waiting.table.count; turns > 0 && batch_room(self) > 0; turns--) {
        TD_TRY(take_buffer(self, names_oldest(&self->waiting), err));
    }
    /* If a power cut took the bookmarks but left the rows, these would cross again as new ones. */
    return self->in_batch.table.count > 0
               ? td_client_flush(self->bridge->client, TD_ARGS(td_bool("sync", true)), err)
               : TD_OK;
}

static void report_lag(forwarder *self)
{
    report *to = &self->bridge->report;
    to->figures[LAG_SECONDS] =
        self->behind_since > 0 ? td_monotonic_time() - self->behind_since : 0;
    report_figures(to, false);
}

/* Does not return until NATS has the batch, which may be empty, or it is time to stop. */
static td_code publish(forwarder *self, td_error *err)
{
    stream *to = &self->bridge->stream;
    int64_t timeout = FIRST_TIMEOUT_MILLISECONDS;
    for (bool failed = false;; failed = true) {
        td_code code = stream_reach(to, err);
        if (code == TD_OK) {
            double since = td_monotonic_time();
            parcel batch = {td_bytes_view(&self->batch), self->receipts.stamp};
            code = batch.bytes.size > 0 ? parts_send(to, &batch, timeout, err) : TD_OK;
            if (1000 * (td_monotonic_time() - since) >= (double)timeout) { /* a slow server? */
                timeout = TD_MIN(2 * timeout, LAST_TIMEOUT_MILLISECONDS);
            }
        }
        if (code == TD_OK && failed) {
            say("NATS answers again");
        }
        if (code != TD_ERR_TIMEOUT) {
            return code;
        }
        report_problem(&self->bridge->report, (td_str){0}, "%s", err->message);
        bool stopping = stop_is_wanted();
        self->survey_due = stopping ? 0 : self->survey_due;
        survey(self, true);
        if (stopping) {
            return td_fail(err, TD_ERR_INTERRUPTED, "interrupted");
        }
        report_lag(self);
        rest(RETRY_SECONDS);
    }
}

static td_code confirm(forwarder *self, td_error *err)
{
    self->bridge->report.figures[ROWS] += (double)self->batch_rows;
    self->batch_rows = 0;
    td_bytes_free(&self->batch);
    backlog_settle(self->bridge, &self->in_batch, true);
    for (named *buffer = NULL; (buffer = names_oldest(&self->in_batch));) {
        TD_TRY(source_confirm(self->bridge, buffer->text, err));
        names_remove(&self->in_batch, buffer);
    }
    return TD_OK;
}

static td_code run_round(forwarder *self, bool last_round, td_error *err)
{
    if (self->behind_since == 0) {
        self->behind_since = td_monotonic_time();
    }
    /* What is rewound or deleted while NATS is away need never be read. */
    if (!self->bridge->stream.reached || self->waiting.table.count > 0) {
        TD_TRY(publish(self, err));
    }
    TD_TRY(take_batch(self, last_round, err));
    if (self->batch.size > 0) {
        receipts_count_batch(&self->receipts);
        survey(self, false);
        TD_TRY(publish(self, err));
        report_lag(self);
    } else {
        self->behind_since = 0;
        report_lag(self);
    }
    if (self->waiting.table.count == 0) {
        self->behind_since = 0;
    }
    return confirm(self, err);
}

static td_code await_receipts(forwarder *self, td_error *err)
{
    self->receipts.beat_due = 0;
    while (self->waiting.table.count > 0 ||
           receipts_in_full(&self->receipts) < self->bridge->settings->receipts) {
        if (stop_is_wanted()) {
            return td_fail(err, TD_ERR_INTERRUPTED, "interrupted");
        }
        bool idle = self->waiting.table.count == 0;
        if (idle) {
            receipts_beat(&self->receipts, true);
        }
        TD_TRY(heed_receipts(self, idle ? RECEIPT_SECONDS : 0, err));
        if (self->waiting.table.count > 0 || self->runs_due == 0) {
            TD_TRY(run_round(self, false, err));
            self->receipts.beat_due = 0;
        }
    }
    return TD_OK;
}

/* The last rounds send what was there when they began, so busy writers cannot keep them going. */
static td_code finish(forwarder *self, td_error *err)
{
    TD_TRY(heed_receipts(self, 0, err));
    TD_TRY(learn_changes(self, 0, err));
    TD_TRY(run_round(self, true, err));
    while (self->waiting.table.count > 0) {
        if (stop_is_due()) {
            return td_fail(err, TD_ERR_INTERRUPTED, "interrupted");
        }
        TD_TRY(run_round(self, false, err));
    }
    return self->revisit_at > 0 && self->bridge->settings->once
               ? td_fail(err, TD_ERR_DENIED, "some buffers could not be forwarded")
               : await_receipts(self, err);
}

static td_code follow(forwarder *self, td_error *err)
{
    while (!self->bridge->settings->once && !stop_is_wanted()) {
        if (self->revisit_at > 0 && td_monotonic_time() > self->revisit_at) {
            self->revisit_at = 0;
            forget_cursor(self);
        }
        /* A receipt cannot end this wait, so it is short while they are likely. */
        double idle = TD_MIN(self->receipts.beat_pause / 4, IDLE_SECONDS);
        TD_TRY(learn_changes(self, self->waiting.table.count > 0 ? 0 : idle, err));
        TD_TRY(heed_receipts(self, 0, err));
        double since = td_monotonic_time();
        TD_TRY(run_round(self, false, err));
        if (self->waiting.table.count == 0) {
            receipts_beat(&self->receipts, false);
            /* With very many names a round is long, and must not take a whole core. */
            double spent = TD_MIN(td_monotonic_time() - since, IDLE_SECONDS);
            rest(TD_MAX(self->bridge->settings->interval, spent));
        }
    }
    return finish(self, err);
}

td_code forward(bridge *self, td_error *err)
{
    forwarder state = {.bridge = self};
    int started = names_init(&state.waiting) + names_init(&state.in_batch) +
                  names_init(&state.runs) + receipts_init(&state.receipts, self);
    td_code code = started == 4 ? follow(&state, err) : td_fail_memory(err);
    backlog_settle(self, &state.in_batch, false);
    forget_cursor(&state);
    td_bytes_free(&state.batch);
    receipts_free(&state.receipts);
    names_free(&state.runs);
    names_free(&state.in_batch);
    names_free(&state.waiting);
    return code;
}
