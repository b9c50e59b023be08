/* Reads the stream and stores its batches. Now and then it notes in the daemon how far it has read,
 * which only saves reading again: the rows' own places decide what is stored (sink.h). */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/clock.h"
#include "bridge/bridge.h"
#include "bridge/reader.h"
#include "bridge/senders.h"
#include "relay/stop.h"

#define RETRY_SECONDS 0.25
#define NOTE_SECONDS 1.0

typedef struct collector {
    bridge *bridge;
    reader reader;
    assembler parts;
    senders senders;
    sink sink;
    notes notes;
    char notes_name[sizeof NOTES_PREFIX + 32 + LABEL_MAX];
    char place_name[sizeof OWN_PREFIX + 64 + LABEL_MAX];
    td_reply *place_info; /* for its id */
    spot last, noted;     /* the last message handled, and where the daemon says to resume */
    double noted_at;
    double failing_since; /* 0 while NATS answers */
} collector;

static td_code load_place(collector *self, td_error *err)
{
    snprintf(self->place_name, sizeof self->place_name, OWN_PREFIX "places/%s", self->bridge->task);
    TD_TRY(td_client_create(self->bridge->client, self->place_name, NULL,
                            TD_ARGS(td_bool("exist_ok", true)), &self->place_info, err));
    td_str id = item_str(td_item_get(td_reply_root(self->place_info), "id"));
    self->senders.collector = XXH3_64bits(id.data, id.size);
    const td_item *attrs = td_item_get(td_reply_root(self->place_info), "attrs");
    self->last = self->noted = (spot){td_item_uint(td_item_get(attrs, "sequence")),
                                      td_item_int(td_item_get(attrs, "time"))};
    return TD_OK;
}

/* The client rides out a quick restart unseen. If that lost rows, the id shows it. */
static td_code check_daemon(const collector *self, td_error *err)
{
    td_reply *info = NULL;
    td_code code = td_client_info(self->bridge->client, self->place_name, NULL, &info, err);
    bool same = info && td_str_equal(item_str(td_item_get(td_reply_root(info), "id")),
                                     item_str(td_item_get(td_reply_root(self->place_info), "id")));
    td_reply_release(info);
    return same || (code != TD_OK && code != TD_ERR_NOT_FOUND)
               ? code
               : td_fail(err, TD_ERR_NOT_FOUND, "the daemon may have lost what was collected");
}

static td_code note_place(collector *self, bool now, td_error *err)
{
    double time = td_monotonic_time();
    if (!now && time - self->noted_at < NOTE_SECONDS) {
        return TD_OK;
    }
    self->noted_at = time;
    spot place = assembler_resume_after(&self->parts, self->last);
    const sender *lacking = senders_lacking(&self->senders);
    if (lacking && lacking->before_holes.sequence < place.sequence) {
        place = lacking->before_holes;
    }
    if (place.sequence == self->noted.sequence) {
        return TD_OK;
    }
    td_code code = td_client_set_attrs(
        self->bridge->client, self->place_name,
        TD_ARGS(td_text("pattern", self->bridge->settings->pattern),
                td_uint("sequence", place.sequence), td_int("time", place.time)),
        TD_ARGS(td_item_arg("id", td_item_get(td_reply_root(self->place_info), "id"))), NULL, err);
    self->noted = code == TD_OK ? place : self->noted;
    return code == TD_ERR_LIMIT ? TD_OK : code;
}

static void pass_gap(collector *self, uint64_t next)
{
    report *to = &self->bridge->report;
    uint64_t wanted = self->last.sequence + 1;
    if (next > wanted) {
        to->figures[MISSED_MESSAGES] += (double)(next - wanted);
        report_problem(to, TD_STR(""),
                       "a gap in the stream: messages %" PRIu64 " to %" PRIu64 " went before they "
                       "were collected, through its size limit or a purge",
                       wanted, next - 1);
        self->last = (spot){next - 1, 0};
    }
}

static void start_from_the_beginning(collector *self)
{
    report_problem(&self->bridge->report, (td_str){0},
                   "a gap in the stream: it was replaced or lost its end, after message %" PRIu64
                   "; reading it from its start",
                   self->last.sequence);
    self->last = (spot){0};
    reader_close(&self->reader);
}

/* Reading starts at the last message handled, to see that it is still the same one. */
static td_code open_reader(collector *self, td_error *err)
{
    stream *from = &self->bridge->stream;
    from->ready = false;
    TD_TRY(stream_reach(from, err));
    if (from->last < self->last.sequence) {
        start_from_the_beginning(self);
    }
    pass_gap(self, from->first);
    senders_greet(from);
    return reader_open(&self->reader, TD_MAX(self->last.sequence, 1), err);
}

/* `before` is a place from which reading would bring this batch again. */
static td_code store_stamped(collector *self, const char *host, spot message, spot before,
                             const parcel *batch, td_error *err)
{
    sender *from = senders_add(&self->senders, host, batch->stamp.forwarder);
    if (!from) {
        return td_fail_memory(err);
    }
    size_t holes = from->holes.table.count;
    from->before_holes = holes > 0 ? from->before_holes : before;
    if (sender_admit(from, batch)) {
        self->sink.holes = self->bridge->settings->skip_lost ? NULL : &from->holes;
        td_code code = sink_store(&self->sink, host, message, batch->bytes, err);
        self->sink.holes = NULL;
        TD_TRY(code);
    }
    from->receipt_due = holes == from->holes.table.count ? from->receipt_due : 0;
    senders_give_receipt(&self->senders, from, &self->bridge->stream);
    return TD_OK;
}

static td_code store(collector *self, const delivery *message, bool *is_beat, td_error *err)
{
    size_t skipped = strlen(SUBJECT_PREFIX) + strlen(self->bridge->settings->stream) + 1;
    const char *host = message->subject + TD_MIN(skipped, strlen(message->subject));
    spot before = assembler_resume_after(&self->parts, self->last);
    parcel batch;
    td_code code =
        assembler_add(&self->parts, message->data, self->last, message->spot.time, &batch, err);
    if (code == TD_ERR_INVALID) {
        report_problem(&self->bridge->report, td_str_from(host),
                       "refused message %" PRIu64 " of host %s: %s", message->spot.sequence, host,
                       err->message);
        return TD_OK;
    }
    TD_TRY(code);
    *is_beat = batch.stamp.session && batch.bytes.size == 0;
    return batch.stamp.session ? store_stamped(self, host, message->spot, before, &batch, err)
                               : sink_store(&self->sink, host, message->spot, batch.bytes, err);
}

static td_code handle(collector *self, const delivery *message, td_error *err)
{
    if (message->spot.sequence <= self->last.sequence) {
        if (message->spot.sequence == self->last.sequence && self->last.time != 0 &&
            message->spot.time != self->last.time) {
            start_from_the_beginning(self);
        }
        return TD_OK;
    }
    pass_gap(self, message->spot.sequence);
    bool is_beat = false;
    TD_TRY(store(self, message, &is_beat, err));
    self->last = message->spot;
    double *figures = self->bridge->report.figures;
    if (!is_beat || figures[LAG_MESSAGES] > 0) { /* an idle collector logs nothing */
        figures[LAG_MESSAGES] = (double)message->behind;
        figures[LAG_SECONDS] = TD_MAX(td_unix_time() - 1e-9 * (double)message->spot.time, 0);
    }
    return TD_OK;
}

/* A reader is served by one replica, which may have stopped taking messages. */
static td_code check_reader(collector *self, td_error *err)
{
    stream *from = &self->bridge->stream;
    self->reader.dry = from->ready = false;
    TD_TRY(stream_reach(from, err));
    if (from->last != self->last.sequence) {
        reader_close(&self->reader);
    }
    return TD_OK;
}

static td_code receive(collector *self, delivery *message, td_error *err)
{
    report *to = &self->bridge->report;
    td_code code = self->reader.dry ? check_reader(self, err) : TD_OK;
    code = code || self->reader.inbox ? code : open_reader(self, err);
    code = code ? code : reader_next(&self->reader, message, err);
    if (code == TD_ERR_TIMEOUT) {
        reader_close(&self->reader);
        report_problem(to, (td_str){0}, "%s", err->message);
        self->failing_since = self->failing_since > 0 ? self->failing_since : td_monotonic_time();
        to->figures[LAG_SECONDS] = td_monotonic_time() - self->failing_since;
        rest(RETRY_SECONDS);
        return TD_OK;
    }
    if (code == TD_OK && self->failing_since > 0) {
        say("NATS answers again");
        self->failing_since = 0;
    }
    if (code == TD_OK && !message->subject && to->figures[LAG_MESSAGES] == 0) {
        to->figures[LAG_SECONDS] = 0;
    }
    return code;
}

/* The stream's last message may have been purged, and a forwarder may be there to fill a hole. */
static bool has_caught_up(const collector *self)
{
    return self->reader.dry ||
           (self->reader.inbox && self->last.sequence >= self->bridge->stream.last &&
            !senders_lacking(&self->senders));
}

static td_code follow(collector *self, td_error *err)
{
    TD_TRY(load_place(self, err));
    snprintf(self->notes_name, sizeof self->notes_name, NOTES_PREFIX "%s", self->bridge->task);
    TD_TRY(notes_read(&self->notes, self->bridge->client, self->notes_name, err));
    while (!stop_is_wanted()) {
        delivery message = {0};
        TD_TRY(receive(self, &message, err));
        TD_TRY(check_daemon(self, err));
        if (message.subject) {
            TD_TRY(handle(self, &message, err));
        }
        TD_TRY(note_place(self, false, err));
        report_figures(&self->bridge->report, false);
        if (self->bridge->settings->once && has_caught_up(self)) {
            break;
        }
    }
    TD_TRY(note_place(self, true, err));
    const sender *lacking = senders_lacking(&self->senders);
    return lacking && self->bridge->settings->once
               ? td_fail(
                     err, TD_ERR_DENIED,
                     "host %s has not sent its lost rows again: run its forwarder meanwhile, or "
                     "go on without them with --skip-lost",
                     lacking->host)
               : TD_OK;
}

td_code collect(bridge *self, td_error *err)
{
    collector state = {.bridge = self, .reader = {.stream = &self->stream}};
    sink_config storing = {.client = self->client,
                           .report = &self->report,
                           .notes = &state.notes,
                           .pattern = self->settings->pattern,
                           .by_host = self->settings->by_host,
                           .mirror = self->settings->mirror};
    int started = assembler_init(&state.parts) + senders_init(&state.senders) +
                  sink_init(&state.sink, storing);
    td_code code = started == 3 ? follow(&state, err) : td_fail_memory(err);
    td_reply_release(state.place_info);
    reader_close(&state.reader);
    senders_free(&state.senders);
    sink_free(&state.sink);
    notes_close(&state.notes);
    assembler_free(&state.parts);
    return code;
}
