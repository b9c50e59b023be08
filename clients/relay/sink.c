#include "relay/sink.h"

#include <inttypes.h>
#include <stdio.h>

#include "relay/arrival.h"
#include "relay/entry.h"
#include "relay/mirror.h"
#include "relay/runs.h"

enum {
    SEQUENCE,
    TIME
};
enum {
    LINEAGE,
    END
};

bool sink_init(sink *self, sink_config config)
{
    *self = (sink){.config = config};
    bool started = names_init(&self->buffers);
    started &= names_init(&self->runs);
    return names_init(&self->hosts) && started;
}

void sink_free(sink *self)
{
    names_free(&self->runs);
    names_free(&self->hosts);
    names_free(&self->buffers);
}

static void copy_pair(const td_item *pair, named *to)
{
    to->numbers[0] = td_item_uint(td_item_at(pair, 0));
    to->numbers[1] = td_item_uint(td_item_at(pair, 1));
}

/* Whether the entry was read from this very buffer, by a forwarder on the collector's daemon. */
static bool is_its_own_source(const arrival *a, const td_item *info)
{
    const td_item *attrs = td_item_get(info, "attrs");
    bool forwarded = false;
    for (size_t i = 0; i < td_item_count(attrs); i++) {
        forwarded |= starts_with(item_str(td_item_key(attrs, i)), FORWARDED_ATTR_PREFIX);
    }
    return forwarded &&
           td_item_float(td_item_get(info, "created")) == td_item_float(field(a, "created"));
}

/* Reads the daemon's places the first time that a lineage of the host's is seen. `place` is NULL if
 * the buffer has these rows because they came from it. */
static td_code find_places(sink *self, const arrival *a, bool afresh, named **buffer, named **place,
                           td_error *err)
{
    char both[TARGET_SIZE + sizeof a->host_key];
    snprintf(both, sizeof both, "%s\n%s", a->name, a->host_key);
    *buffer = names_add(&self->buffers, td_str_from(a->name));
    *place = names_add(&self->hosts, td_str_from(both));
    if (!*buffer || !*place) {
        return td_fail_memory(err);
    }
    if (!afresh && (*place)->numbers[LINEAGE] == a->lineage) {
        return TD_OK;
    }
    td_reply *reply = NULL;
    td_code code = td_client_info(a->client, a->name, NULL, &reply, err);
    const td_item *info = reply ? td_reply_root(reply) : NULL, *attrs = td_item_get(info, "attrs");
    copy_pair(td_item_get(attrs, COLLECTED_ATTR), *buffer);
    copy_pair(td_item_get(attrs, a->host_key), *place);
    *place = is_its_own_source(a, info) ? NULL : *place;
    td_reply_release(reply);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

/* A lineage that has come has a note, or it would look like one long hole once its place is gone.
 * The note holds its end if another lineage has taken that place, and otherwise 0. */
static note_key lineage_key(const arrival *a, uint64_t lineage)
{
    char origin[sizeof a->host_key + 20];
    snprintf(origin, sizeof origin, "%s %" PRIx64, a->host_key, lineage);
    return note_key_of(NOTE_LINEAGE, td_str_from(a->name), origin);
}

static td_code note_lineage(sink *self, const arrival *a, uint64_t lineage, uint64_t end,
                            td_error *err)
{
    note_key key = lineage_key(a, lineage);
    return notes_put(self->config.notes, &key, BYTES_OF(end), err);
}

/* For an entry whose lineage does not have the place. A buffer that was deleted here stays
 * `deleted` until it has new rows. */
static td_code recall_lineage(sink *self, const arrival *a, named *place, bool *deleted,
                              td_error *err)
{
    uint64_t held = place->numbers[LINEAGE], end = 0, after = td_item_uint(field(a, "after"));
    if (held) {
        TD_TRY(note_lineage(self, a, held, place->numbers[END], err));
        td_code code = notes_save(self->config.notes, err);
        TD_TRY(code == TD_ERR_LIMIT ? TD_OK : code);
    }
    note_key key = lineage_key(a, a->lineage);
    if (notes_copy(self->config.notes, &key, &end, sizeof end)) {
        bool kept = held && end;
        *deleted = !kept && after == a->end;
        if (!*deleted) {
            place->numbers[LINEAGE] = a->lineage;
            place->numbers[END] = kept ? end : after;
        }
    }
    return TD_OK;
}

static void give_up_hole(sink *self, const arrival *a, named *hole)
{
    uint64_t rows = hole->numbers[HOLE_END] - hole->numbers[HOLE_START];
    self->config.report->figures[MISSED_ROWS] += (double)rows;
    report_problem(self->config.report, hole->link.key,
                   "\"%.200s\": %" PRIu64 " rows of host %s never came: their buffer went, or "
                   "began again, before they could be sent again",
                   hole->text, rows, a->host);
    names_remove(self->holes, hole);
}

/* Notes the hole that this entry lies behind, if it does, and forgets one that it fills. */
static td_code look_for_hole(sink *self, const arrival *a, td_str name, const named *place,
                             bool *found, td_error *err)
{
    named *hole = names_find(self->holes, name);
    if (hole && hole->numbers[HOLE_LINEAGE] != a->lineage) {
        give_up_hole(self, a, hole);
        hole = NULL;
    }
    uint64_t have = place->numbers[LINEAGE] == a->lineage ? place->numbers[END] : 0;
    *found = td_item_uint(field(a, "after")) > have;
    if (!*found) {
        if (hole && TD_MAX(a->end, have) > hole->numbers[HOLE_START]) {
            names_remove(self->holes, hole);
        }
        return TD_OK;
    }
    if (!hole) {
        report_problem(self->config.report, place->link.key,
                       "\"%.200s\": rows of host %s were lost on the way; asking for them again",
                       a->name, a->host);
    }
    if (!(hole = names_add(self->holes, name))) {
        return td_fail_memory(err);
    }
    hole->numbers[HOLE_LINEAGE] = a->lineage;
    hole->numbers[HOLE_START] = have;
    hole->numbers[HOLE_END] = TD_MAX(hole->numbers[HOLE_END], a->end);
    return TD_OK;
}

/* Sets `count`, reports rows that never came, and says whether anything is left to write. */
static bool compare_with_place(sink *self, arrival *a, const named *place)
{
    report *to = self->config.report;
    /* An entry that is sent again lacks the rows that have gone since its first time. */
    uint64_t end = a->end, start = end - TD_MIN((uint64_t)a->count, end);
    uint64_t have = place->numbers[LINEAGE] == a->lineage ? place->numbers[END] : 0;
    if (start > have && !self->config.direct) {
        to->figures[MISSED_ROWS] += (double)(start - have);
        report_problem(to, place->link.key,
                       "\"%.200s\": %" PRIu64 " rows of host %s never came: they went from its "
                       "daemon before they crossed, or from the stream before they were read",
                       a->name, start - have, a->host);
    }
    int64_t fresh = (int64_t)TD_MIN((uint64_t)a->count, end > have ? end - have : 0);
    to->figures[REPEATED_ROWS] += (double)(a->count - fresh);
    a->count = fresh;
    return end > have || td_item_uint(field(a, "start")) >= have;
}

static td_code store_buffer(sink *self, arrival *a, td_str name, td_error *err)
{
    td_str run = item_str(field(a, "run"));
    if (run.data && (run.size == 0 || run.size >= name.size || name.data[run.size] != '/')) {
        return td_fail(err, TD_ERR_INVALID, "its name does not start with its run");
    }
    a->lineage = td_item_uint(field(a, "lineage"));
    a->end = td_item_uint(field(a, "end"));
    named *buffer = NULL, *place = NULL;
    original source = {a->host, a->name, run.size ? strlen(a->prefix) + run.size : 0,
                       item_str(field(a, "identity"))};
    bool mirror = self->config.mirror, renamed = false;
    TD_TRY(mirror ? mirror_rename(self, &source, &renamed, err) : TD_OK);
    TD_TRY(find_places(self, a, renamed, &buffer, &place, err));
    TD_TRY(mirror && place ? mirror_changes(self, &source, a->entry, place->numbers[LINEAGE], err)
                           : TD_OK);
    if (!place) {
        return TD_OK;
    }
    a->earlier = (spot){buffer->numbers[SEQUENCE], (int64_t)buffer->numbers[TIME]};
    bool read_before = !self->config.direct && a->message.sequence <= a->earlier.sequence &&
                       a->message.time <= a->earlier.time;
    /* It may have lain behind a hole then, while other hosts wrote. */
    bool passed_over = field(a, "after") &&
                       (!place->numbers[LINEAGE] ||
                        (place->numbers[LINEAGE] == a->lineage && a->end > place->numbers[END]));
    if (read_before && !passed_over) {
        return TD_OK;
    }
    a->message = read_before ? a->earlier : a->message;
    bool is_other =
        !self->config.direct && field(a, "after") && place->numbers[LINEAGE] != a->lineage;
    bool deleted = false, behind_hole = false;
    TD_TRY(is_other ? recall_lineage(self, a, place, &deleted, err) : TD_OK);
    if (deleted) {
        return TD_OK;
    }
    TD_TRY(self->holes ? look_for_hole(self, a, name, place, &behind_hole, err) : TD_OK);
    if (behind_hole || !compare_with_place(self, a, place)) {
        return TD_OK;
    }
    td_code code = arrival_write(a, err);
    if (is_other && code == TD_OK) {
        code = note_lineage(self, a, a->lineage, 0, err);
    }
    buffer->numbers[SEQUENCE] = a->message.sequence;
    buffer->numbers[TIME] = (uint64_t)a->message.time;
    place->numbers[LINEAGE] = a->lineage;
    place->numbers[END] = a->end;
    self->config.report->figures[ROWS] += (double)a->stored;
    return code;
}

static td_code store_entry(sink *self, arrival *a, td_error *err)
{
    td_str name = item_str(field(a, "name"));
    a->count = TD_MAX(td_item_int(field(a, "count")), 0);
    if (!name.data) {
        a->name[0] = 0;
        return runs_store(self, a->host, a->prefix, a->entry, err);
    }
    snprintf(a->name, sizeof a->name, "%s%.*s", a->prefix, (int)name.size, name.data);
    TD_TRY(td_name_check(name, err));
    td_str gone = item_str(field(a, "gone"));
    named *hole = self->holes && gone.data ? names_find(self->holes, gone) : NULL;
    if (hole) {
        give_up_hole(self, a, hole);
    }
    bool wanted = td_pattern_matches(td_str_from(self->config.pattern), name);
    return wanted && !starts_with(name, OWN_PREFIX) ? store_buffer(self, a, name, err) : TD_OK;
}

static void report_refusal(sink *self, const arrival *a, const td_error *why)
{
    report *to = self->config.report;
    char topic[TARGET_SIZE + sizeof a->host_key];
    snprintf(topic, sizeof topic, "%s%s", a->name, a->host_key);
    int64_t refused = a->count - a->stored - a->abandoned;
    to->figures[REFUSED_ROWS] += (double)refused;
    if (refused > 0) {
        report_problem(to, td_str_from(topic), "refused %" PRId64 " rows of host %s: %s", refused,
                       a->host, why->message);
    } else {
        report_problem(to, td_str_from(topic), "refused an entry of host %s: %s", a->host,
                       why->message);
    }
}

td_code sink_store(sink *self, const char *host, spot message, td_str batch, td_error *err)
{
    td_arena arena = {0};
    arrival a = {.sink = self, .client = self->config.client, .arena = &arena, .host = host};
    snprintf(a.host_key, sizeof a.host_key, HOST_ATTR_PREFIX "%s", host);
    if (self->config.by_host) {
        snprintf(a.prefix, sizeof a.prefix, "%.*s/", LABEL_MAX, host);
    }
    td_code code = TD_OK;
    while (code == TD_OK && batch.size > 0) {
        msgpack_object entry;
        a.entry = td_item_of(&entry);
        a.message = message;
        a.count = a.stored = a.abandoned = 0;
        code = entry_read(&batch, &arena, &entry, err);
        code = code ? code : store_entry(self, &a, err);
        if (is_refusal(code)) {
            report_refusal(self, &a, err);
            code = TD_OK;
        }
        td_arena_reset(&arena);
    }
    td_arena_free(&arena);
    if (code == TD_OK && !self->config.direct) {
        code = notes_save(self->config.notes, err);
    }
    return code == TD_ERR_LIMIT ? TD_OK : code; /* a daemon that is full gets the notes later */
}
