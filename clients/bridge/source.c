#include "bridge/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/bookmark.h"
#include "bridge/backlog.h"
#include "relay/entry.h"
#include "relay/numbering.h"

typedef struct attr_keys {
    char from[32 + LABEL_MAX], to[32 + LABEL_MAX], note[32 + LABEL_MAX];
} attr_keys;

/* The note beside the bookmarks. A lineage numbers the rows that a buffer has ever had, in a way
 * that no rewind changes. The last entry covered those from START to END, and the one before it
 * ended at AFTER. */
enum {
    CREATED,
    LINEAGE,
    START,
    END,
    ATTRS_HASH,
    AFTER,
    NOTE_LENGTH
};

typedef struct source {
    bridge *bridge;
    const char *name;
    attr_keys keys;
    const td_item *info, *attrs;
    uint64_t id;
    int64_t total;
    bool unconfirmed;      /* the last entry may not have reached NATS */
    int64_t next, stop;    /* the positions to read */
    uint64_t missed;       /* rows that went before they were read */
    uint64_t missed_later; /* those of them that a later entry accounts for */
    uint64_t note[NOTE_LENGTH];
    td_bytes user_attrs; /* packed */
    td_value rows;
    int64_t count;
    sighting seen;
} source;

static const td_item *about(const source *s, const char *key)
{
    return td_item_get(s->info, key);
}

static attr_keys keys_of(const bridge *self)
{
    attr_keys keys;
    const char *name = self->settings->stream;
    snprintf(keys.from, sizeof keys.from, TD_BOOKMARK_KEY_PREFIX "%s.from", name);
    snprintf(keys.to, sizeof keys.to, TD_BOOKMARK_KEY_PREFIX "%s.to", name);
    snprintf(keys.note, sizeof keys.note, FORWARDED_ATTR_PREFIX "%s", name);
    return keys;
}

/* How many rows rewinds have removed from beyond the row at this position. */
static uint64_t rewound_beyond(const source *s, int64_t position)
{
    return number_at(s->info, s->total) - number_at(s->info, position) -
           (uint64_t)(s->total - position);
}

static void start_lineage(source *s)
{
    s->note[LINEAGE] = (uint32_t)s->id | 1;
    s->note[AFTER] = s->note[START] = s->note[END] = 0;
    s->note[ATTRS_HASH] = 0; /* which no attrs have, so an entry is due */
}

static int64_t position_of(const source *s, const td_bookmark *bookmark)
{
    return (int64_t)TD_MIN(bookmark->position, (uint64_t)s->total);
}

/* Returns whether the buffer has a bookmark that holds. */
static bool find_place(source *s)
{
    const td_item *note = td_item_get(s->attrs, s->keys.note);
    for (size_t i = LINEAGE; i < NOTE_LENGTH; i++) {
        s->note[i] = td_item_uint(td_item_at(note, i));
    }
    s->note[AFTER] = td_item_at(note, AFTER) ? s->note[AFTER] : s->note[START];
    td_bookmark from, to;
    s->stop = INT64_MAX;
    /* Attrs that were copied from another buffer say nothing of this one. */
    bool known = td_item_float(td_item_at(note, CREATED)) == td_item_float(about(s, "created")) &&
                 td_bookmark_parse(item_str(td_item_get(s->attrs, s->keys.to)), &to);
    if (!known || (to.id != s->id && !td_item_bool(about(s, "persist")))) {
        start_lineage(s);
        s->missed = number_at(s->info, s->total) - (uint64_t)s->total;
        return false;
    }
    s->seen.left = to.missed + (uint64_t)(s->total - position_of(s, &to));
    s->unconfirmed = td_bookmark_parse(item_str(td_item_get(s->attrs, s->keys.from)), &from);
    if (s->unconfirmed) {
        s->next = position_of(s, &from);
        s->stop = position_of(s, &to);
        s->missed = from.missed - to.missed;
        s->seen.unconfirmed = s->missed + (uint64_t)(s->stop - s->next);
        return true;
    }
    s->next = position_of(s, &to);
    s->missed = to.missed;
    if (to.id != s->id) { /* the journal may have gone back, and taken the numbers with it */
        start_lineage(s);
    }
    return true;
}

static td_code read_rows(source *s, size_t room, td_arena *arena, td_reply **reply, td_error *err)
{
    int64_t size = td_item_int(about(s, "size")), first = s->total - size, count = 0;
    if (TD_MAX(s->next, first) < TD_MIN(s->stop, s->total)) {
        int64_t row_bytes = TD_MAX(td_item_int(about(s, "bytes")) / size, 1);
        int64_t limit = s->unconfirmed ? s->stop - s->next : TD_MAX((int64_t)room / row_bytes, 1);
        TD_TRY(td_client_tail(s->bridge->client, s->name, s->next,
                              TD_ARGS(td_item_arg("id", about(s, "id")), td_int("limit", limit),
                                      td_int("timeout", 0)),
                              reply, err));
        const td_item *read = td_reply_root(*reply);
        first = td_item_int(td_item_get(read, "first"));
        count = TD_MAX(TD_MIN(td_item_int(td_item_get(read, "next")), s->stop) - first, 0);
        td_value all;
        TD_TRY(td_reply_value(*reply, td_object_of(td_item_get(read, "rows")), arena, &all, err));
        TD_TRY(td_value_slice(&all, 0, count, arena, &s->rows, err));
    }
    first = TD_MAX(TD_MIN(first, s->stop), s->next);
    s->missed += (uint64_t)(first - s->next);
    s->next = first;
    s->count = count;
    return TD_OK;
}

/* `not_found` if a rewind has come since the rows were read, or they may be a collector's. */
static td_code place_bookmarks(const source *s, bool for_batch, td_error *err)
{
    char from[TD_BOOKMARK_LENGTH + 1], to[TD_BOOKMARK_LENGTH + 1];
    td_bookmark_format(&(td_bookmark){s->id, (uint64_t)s->next, s->missed_later}, from);
    td_bookmark_format(&(td_bookmark){s->id, (uint64_t)(s->next + s->count), s->missed_later}, to);
    const td_arg *note =
        TD_ARGS(td_item_arg(NULL, about(s, "created")), td_uint(NULL, s->note[LINEAGE]),
                td_uint(NULL, s->note[START]), td_uint(NULL, s->note[END]),
                td_uint(NULL, s->note[ATTRS_HASH]), td_uint(NULL, s->note[AFTER]));
    td_reply *attrs = NULL;
    TD_TRY(
        td_client_set_attrs(s->bridge->client, s->name,
                            TD_ARGS(for_batch ? td_text(s->keys.from, from) : td_nil(s->keys.from),
                                    td_text(s->keys.to, to), td_list_of(s->keys.note, note)),
                            TD_ARGS(td_item_arg("id", about(s, "id"))), &attrs, err));
    bool collected = td_item_get(td_reply_root(attrs), COLLECTED_ATTR) != NULL;
    td_reply_release(attrs);
    return collected ? td_fail(err, TD_ERR_NOT_FOUND, "it has just been collected into") : TD_OK;
}

/* An entry for rows that have been sent, which moves no bookmark. It covers those from `after` to
 * `end`. */
static td_code add_repeat(const source *s, uint64_t after, uint64_t end, td_bytes *batch,
                          td_error *err)
{
    excerpt part = {.info = s->info,
                    .lineage = s->note[LINEAGE],
                    .after = after,
                    .start = end - (uint64_t)s->count,
                    .end = end,
                    .rows = &s->rows,
                    .count = s->count};
    return entry_pack(&part, batch, err);
}

static td_code add_entry(source *s, bool called, td_bytes *batch, taken *outcome, td_error *err)
{
    uint64_t attrs_hash = XXH3_64bits(s->user_attrs.data, s->user_attrs.size) >> 32 | 1;
    if (!s->unconfirmed) {
        /* So that a number at an entry's end is the row's own, by which it can be found again. */
        s->missed_later = TD_MIN(rewound_beyond(s, s->next + s->count), s->missed);
        s->missed -= s->missed_later;
        if (!s->count && !s->missed && attrs_hash == s->note[ATTRS_HASH]) {
            return called ? add_repeat(s, s->note[END], s->note[END], batch, err) : TD_OK;
        }
        s->note[AFTER] = s->note[END];
        s->note[START] = s->note[END] + s->missed;
        s->note[END] = s->note[START] + (uint64_t)s->count;
        s->note[ATTRS_HASH] = attrs_hash;
    }
    size_t size = batch->size;
    excerpt part = {.info = s->info,
                    .lineage = s->note[LINEAGE],
                    .after = s->note[AFTER],
                    .start = s->note[START],
                    .end = s->note[END],
                    .rows = &s->rows,
                    .count = s->count};
    TD_TRY(entry_pack(&part, batch, err));
    if (!s->unconfirmed && place_bookmarks(s, true, err) != TD_OK) {
        batch->size = size;
        return err->code;
    }
    if (s->missed > 0) {
        s->bridge->report.figures[MISSED_ROWS] += (double)s->missed;
        report_problem(&s->bridge->report, td_str_from(s->name),
                       "\"%.200s\": %" PRIu64 " rows were evicted, drained or rewound %s", s->name,
                       s->missed,
                       s->unconfirmed ? "and may not have crossed" : "before they crossed");
    }
    s->seen.left = s->unconfirmed ? s->seen.left : (uint64_t)(s->total - s->next - s->count);
    s->seen.taken = (uint64_t)s->count;
    s->seen.unconfirmed = 0;
    outcome->any = true;
    outcome->rows = s->count;
    outcome->more = s->unconfirmed || s->next + s->count < s->total;
    return TD_OK;
}

/* What the daemon's number for a row exceeds the lineage's by. An earlier daemon keeps no record of
 * rewinds. Its rows then get numbers that are too low, so some may be missed and none repeated. */
static uint64_t lineage_offset(const source *s)
{
    uint64_t missed = about(s, "rewound") ? s->missed : 0;
    uint64_t reached = number_at(s->info, s->next) + rewound_beyond(s, s->next);
    return reached - TD_MIN(missed + s->note[END], reached);
}

/* The entry stops short of any rows that were rewound, so that each row in it has its own number.
 */
static td_code resend(source *s, wish *wanted, td_arena *arena, td_reply **rows, td_bytes *batch,
                      td_error *err)
{
    uint64_t offset = lineage_offset(s);
    int64_t sent = s->next, oldest = s->total - td_item_int(about(s, "size"));
    s->next = position_at(s->info, wanted->start + offset);
    s->next = TD_MIN(TD_MAX(s->next, oldest), sent);
    s->stop = TD_MIN(gap_after(s->info, s->next), sent);
    TD_TRY(read_rows(s, wanted->room, arena, rows, err));
    uint64_t end =
        s->next == sent ? s->note[END] : number_at(s->info, s->next) - offset + (uint64_t)s->count;
    TD_TRY(add_repeat(s, wanted->start, end, batch, err));
    wanted->start = end;
    return TD_OK;
}

static td_code take(source *s, wish *wanted, td_bytes *batch, taken *outcome, td_error *err)
{
    td_arena arena = {0};
    td_reply *rows = NULL;
    td_code code = TD_OK;
    bool called = wanted->called || wanted->asked;
    wanted->asked &= wanted->lineage == s->note[LINEAGE] && wanted->start < s->note[END];
    if (wanted->asked && !s->unconfirmed) {
        code = resend(s, wanted, &arena, &rows, batch, err);
        outcome->more = code == TD_OK;
    } else {
        code = entry_pack_attrs(s->info, &s->user_attrs, err);
        code = code ? code : read_rows(s, wanted->room, &arena, &rows, err);
        code = code ? code : add_entry(s, called, batch, outcome, err);
    }
    td_reply_release(rows);
    td_arena_free(&arena);
    td_bytes_free(&s->user_attrs);
    return code;
}

/* With a bookmark, the daemon counts what a rewind takes, and a successor can be told apart. */
static td_code mark_start(source *s, td_error *err)
{
    if (s->seen.gone) {
        s->missed_later = s->missed;
        TD_TRY(place_bookmarks(s, false, err));
        s->seen.left = (uint64_t)s->total;
    }
    return TD_OK;
}

/* Returns whether its rows are for forwarding. */
static bool examine(source *s, const td_item *info)
{
    s->info = info;
    s->attrs = about(s, "attrs");
    td_str kind = item_str(about(s, "kind")), id = item_str(about(s, "id"));
    char digits[17] = "";
    memcpy(digits, id.data, TD_MIN(id.size, sizeof digits - 1));
    s->id = strtoull(digits, NULL, 16);
    s->total = td_item_int(about(s, "total"));
    s->seen.gone = !find_place(s);
    if (td_str_is(kind, "accumulator") || td_item_get(s->attrs, COLLECTED_ATTR)) {
        s->seen = (sighting){.gone = s->seen.gone};
        return false;
    }
    return true;
}

/* With no `batch` it only looks. */
static td_code visit(bridge *self, const char *name, wish *wanted, td_bytes *batch, taken *outcome,
                     td_error *err)
{
    source s = {.bridge = self, .name = name, .keys = keys_of(self), .seen.gone = true};
    td_reply *info = NULL;
    td_code code = td_client_info(self->client, name, NULL, &info, err);
    if (code != TD_OK && code != TD_ERR_NOT_FOUND) {
        return code;
    }
    if (code == TD_OK && examine(&s, td_reply_root(info))) {
        code = batch ? take(&s, wanted, batch, outcome, err) : mark_start(&s, err);
        /* It was rewound, drained or deleted meanwhile. */
        outcome->more |= code == TD_ERR_NOT_FOUND || code == TD_ERR_TIMEOUT;
    } else if (batch && wanted->asked) {
        wanted->asked = false;
        code = entry_pack_gone(name, batch, err);
    }
    td_reply_release(info);
    TD_TRY(backlog_update(self, td_str_from(name), &s.seen, err));
    return code == TD_ERR_NOT_FOUND || code == TD_ERR_TIMEOUT ? TD_OK : code;
}

td_code source_take(bridge *self, const char *name, wish *wanted, td_bytes *batch, taken *outcome,
                    td_error *err)
{
    *outcome = (taken){0};
    return visit(self, name, wanted, batch, outcome, err);
}

td_code source_look(bridge *self, const char *name, td_error *err)
{
    return visit(self, name, NULL, NULL, &(taken){0}, err);
}

td_code source_confirm(bridge *self, const char *name, td_error *err)
{
    attr_keys keys = keys_of(self);
    td_code code =
        td_client_set_attrs(self->client, name, TD_ARGS(td_nil(keys.from)), NULL, NULL, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}
