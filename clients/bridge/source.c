#include "bridge/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/bookmark.h"

typedef struct attr_keys {
    char from[32 + LABEL_MAX], to[32 + LABEL_MAX], note[32 + LABEL_MAX];
} attr_keys;

static attr_keys keys_of(const bridge *self)
{
    attr_keys keys;
    const char *name = self->settings->stream;
    snprintf(keys.from, sizeof keys.from, TD_BOOKMARK_KEY_PREFIX "%s.from", name);
    snprintf(keys.to, sizeof keys.to, TD_BOOKMARK_KEY_PREFIX "%s.to", name);
    snprintf(keys.note, sizeof keys.note, FORWARDED_ATTR_PREFIX "%s", name);
    return keys;
}

/* The note beside the bookmarks. A lineage numbers the rows that a buffer has ever had, in a way
 * that no rewind changes, and the last entry covered those from START to END. */
enum {
    CREATED,
    LINEAGE,
    START,
    END,
    ATTRS_HASH,
    NOTE_LENGTH
};

typedef struct source {
    bridge *bridge;
    const char *name;
    attr_keys keys;
    const td_item *info, *attrs;
    uint64_t id;
    int64_t total;
    bool is_metric;
    bool is_new;        /* it has never been forwarded */
    bool unconfirmed;   /* the last entry may not have reached NATS */
    int64_t next, stop; /* the positions to read */
    uint64_t missed;    /* rows that went before they were read */
    uint64_t note[NOTE_LENGTH];
    td_bytes user_attrs; /* packed */
    td_value rows;
    int64_t count;
} source;

static const td_item *about(const source *s, const char *key)
{
    return td_item_get(s->info, key);
}

static bool is_carried(const source *s, td_str key)
{
    return !starts_with(key, TD_BOOKMARK_KEY_PREFIX) && !starts_with(key, FORWARDED_ATTR_PREFIX) &&
           !(s->is_metric && (td_str_is(key, "run") || td_str_is(key, "key")));
}

static td_code pack_user_attrs(source *s, td_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < td_item_count(s->attrs); i++) {
        count += is_carried(s, item_str(td_item_key(s->attrs, i)));
    }
    td_packer packer;
    td_packer_start(&packer, &s->user_attrs, SIZE_MAX / 2);
    td_pack_map(&packer, count);
    for (size_t i = 0; i < td_item_count(s->attrs); i++) {
        if (is_carried(s, item_str(td_item_key(s->attrs, i)))) {
            td_pack_object(&packer, td_object_of(td_item_key(s->attrs, i)));
            td_pack_object(&packer, td_object_of(td_item_at(s->attrs, i)));
        }
    }
    return td_packer_finish(&packer, err);
}

static void start_lineage(source *s)
{
    s->note[LINEAGE] = (uint32_t)s->id | 1;
    s->note[START] = s->note[END] = 0;
}

static int64_t position_of(const source *s, const td_bookmark *bookmark)
{
    return (int64_t)TD_MIN(bookmark->position, (uint64_t)s->total);
}

/* Returns whether the buffer has been forwarded before. */
static bool find_place(source *s)
{
    const td_item *note = td_item_get(s->attrs, s->keys.note);
    for (size_t i = LINEAGE; i < NOTE_LENGTH; i++) {
        s->note[i] = td_item_uint(td_item_at(note, i));
    }
    td_bookmark from, to;
    s->stop = INT64_MAX;
    /* Attrs that were copied from another buffer say nothing of this one. */
    bool known = td_item_float(td_item_at(note, CREATED)) == td_item_float(about(s, "created")) &&
                 td_bookmark_parse(item_str(td_item_get(s->attrs, s->keys.to)), &to);
    if (!known || (to.id != s->id && !td_item_bool(about(s, "persist")))) {
        start_lineage(s);
        return known;
    }
    s->unconfirmed = td_bookmark_parse(item_str(td_item_get(s->attrs, s->keys.from)), &from);
    if (s->unconfirmed) {
        s->next = position_of(s, &from);
        s->stop = position_of(s, &to);
        s->missed = from.missed - to.missed;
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

/* The attr `run` is the daemon's, but a user may have changed it. */
static td_str run_of(const source *s)
{
    td_str run = item_str(td_item_get(s->attrs, "run"));
    bool fits = run.size > 0 && run.size < strlen(s->name) && s->name[run.size] == '/';
    return (td_str){s->name, fits ? run.size : strcspn(s->name + 1, "/") + 1};
}

static td_code pack_entry(const source *s, td_bytes *batch, td_error *err)
{
    static const char *const copied[] = {"name", "created", "spec", "max_rows"};
    td_packer packer;
    td_packer_start(&packer, batch, SIZE_MAX / 2);
    td_pack_map(&packer, TD_COUNT(copied) + 5 + s->is_metric + (s->count > 0));
    for (size_t i = 0; i < TD_COUNT(copied); i++) {
        td_pack_object(td_pack_key(&packer, copied[i]), td_object_of(about(s, copied[i])));
    }
    td_pack_raw(td_pack_key(&packer, "attrs"), s->user_attrs.data, s->user_attrs.size);
    td_pack_uint(td_pack_key(&packer, "lineage"), s->note[LINEAGE]);
    td_pack_uint(td_pack_key(&packer, "start"), s->note[START]);
    td_pack_uint(td_pack_key(&packer, "end"), s->note[END]);
    td_pack_int(td_pack_key(&packer, "count"), s->count);
    if (s->is_metric) {
        td_pack_str(td_pack_key(&packer, "run"), run_of(s));
    }
    if (s->count > 0) {
        td_pack_value(td_pack_key(&packer, "rows"), &s->rows, false);
    }
    return td_packer_finish(&packer, err);
}

/* `not_found` if a rewind has come since the rows were read, or they may be a collector's. */
static td_code place_bookmarks(const source *s, td_error *err)
{
    char from[TD_BOOKMARK_LENGTH + 1], to[TD_BOOKMARK_LENGTH + 1];
    td_bookmark_format(&(td_bookmark){s->id, (uint64_t)s->next, 0}, from);
    td_bookmark_format(&(td_bookmark){s->id, (uint64_t)(s->next + s->count), 0}, to);
    const td_arg *note = TD_ARGS(td_item_arg(NULL, about(s, "created")),
                                 td_uint(NULL, s->note[LINEAGE]), td_uint(NULL, s->note[START]),
                                 td_uint(NULL, s->note[END]), td_uint(NULL, s->note[ATTRS_HASH]));
    td_reply *attrs = NULL;
    TD_TRY(td_client_set_attrs(s->bridge->client, s->name,
                               TD_ARGS(td_text(s->keys.from, from), td_text(s->keys.to, to),
                                       td_list_of(s->keys.note, note)),
                               TD_ARGS(td_item_arg("id", about(s, "id"))), &attrs, err));
    bool collected = td_item_get(td_reply_root(attrs), COLLECTED_ATTR) != NULL;
    td_reply_release(attrs);
    return collected ? td_fail(err, TD_ERR_NOT_FOUND, "it has just been collected into") : TD_OK;
}

static td_code add_entry(source *s, td_bytes *batch, taken *outcome, td_error *err)
{
    uint64_t attrs_hash = XXH3_64bits(s->user_attrs.data, s->user_attrs.size) >> 32;
    if (!s->unconfirmed) {
        if (!s->is_new && !s->count && !s->missed && attrs_hash == s->note[ATTRS_HASH]) {
            return TD_OK;
        }
        s->note[START] = s->note[END] + s->missed;
        s->note[END] = s->note[START] + (uint64_t)s->count;
        s->note[ATTRS_HASH] = attrs_hash;
    }
    size_t size = batch->size;
    TD_TRY(pack_entry(s, batch, err));
    if (!s->unconfirmed && place_bookmarks(s, err) != TD_OK) {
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
    outcome->any = true;
    outcome->rows = s->count;
    outcome->more = s->unconfirmed || s->next + s->count < s->total;
    return TD_OK;
}

static td_code take(source *s, size_t room, td_bytes *batch, taken *outcome, td_error *err)
{
    td_str kind = item_str(about(s, "kind")), id = item_str(about(s, "id"));
    s->attrs = about(s, "attrs");
    if (td_str_is(kind, "accumulator") || td_item_get(s->attrs, COLLECTED_ATTR)) {
        return TD_OK;
    }
    char digits[17] = "";
    memcpy(digits, id.data, TD_MIN(id.size, sizeof digits - 1));
    s->id = strtoull(digits, NULL, 16);
    s->is_metric = td_str_is(kind, "metric");
    s->total = td_item_int(about(s, "total"));
    s->is_new = !find_place(s);

    td_arena arena = {0};
    td_reply *rows = NULL;
    td_code code = pack_user_attrs(s, err);
    code = code ? code : read_rows(s, room, &arena, &rows, err);
    code = code ? code : add_entry(s, batch, outcome, err);
    td_reply_release(rows);
    td_arena_free(&arena);
    td_bytes_free(&s->user_attrs);
    return code;
}

td_code source_take(bridge *self, const char *name, size_t room, td_bytes *batch, taken *outcome,
                    td_error *err)
{
    *outcome = (taken){0};
    td_reply *info = NULL;
    td_code code = td_client_info(self->client, name, NULL, &info, err);
    if (code == TD_OK) {
        source s = {.bridge = self, .name = name, .keys = keys_of(self)};
        s.info = td_reply_root(info);
        code = take(&s, room, batch, outcome, err);
        td_reply_release(info);
        /* It was rewound, drained or deleted under our hands. */
        outcome->more |= code == TD_ERR_NOT_FOUND || code == TD_ERR_TIMEOUT;
    }
    return code == TD_ERR_NOT_FOUND || code == TD_ERR_TIMEOUT ? TD_OK : code;
}

td_code source_confirm(bridge *self, const char *name, td_error *err)
{
    attr_keys keys = keys_of(self);
    td_code code =
        td_client_set_attrs(self->client, name, TD_ARGS(td_nil(keys.from)), NULL, NULL, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}
