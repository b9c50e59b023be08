/* NOTE_HOSTS holds the hosts of a run, each with a NUL, and NOTE_RECORD the last entry of each. */
#include "relay/joining.h"

#include <stdlib.h>

#include "relay/entry.h"
#include "relay/resumes.h"

/* A crash is recorded up to this long after it. */
#define NOTICE_SECONDS 3.0

typedef struct record {
    const char *host;
    const td_item *entry;
    double start;
} record;

/* Oldest first. */
typedef struct records {
    td_arena arena;
    record *at;
    size_t count;
} records;

static double start_of(const td_item *run)
{
    const td_item *start = td_item_get(td_item_get(run, "origin"), "start");
    return td_item_float(start ? start : td_item_get(run, "created"));
}

static int by_start(const void *left, const void *right)
{
    const record *a = left, *b = right;
    return a->start == b->start ? strcmp(a->host, b->host) : a->start < b->start ? -1 : 1;
}

static td_code parse(td_str packed, td_arena *arena, const td_item **entry, td_error *err)
{
    msgpack_object *object = td_arena_zeroed(arena, 1, sizeof *object);
    td_str copy = {packed.size ? td_arena_copy(arena, packed.data, packed.size) : "", packed.size};
    *entry = td_item_of(object);
    return !object || !copy.data ? td_fail_memory(err)
           : packed.size         ? entry_read(&copy, arena, object, err)
                                 : TD_OK;
}

static td_code load(const sink *self, const char *run, records *all, td_error *err)
{
    note_key key = note_key_of(NOTE_HOSTS, td_str_from(run), "");
    td_str hosts = notes_get(self->config.notes, &key);
    if (!(all->at = TD_ARENA_NEW(&all->arena, record, hosts.size / 2 + 1))) {
        return td_fail_memory(err);
    }
    for (size_t used = 0; used < hosts.size; used += strlen(hosts.data + used) + 1) {
        record *one = &all->at[all->count++];
        one->host = hosts.data + used;
        key = note_key_of(NOTE_RECORD, td_str_from(run), one->host);
        TD_TRY(parse(notes_get(self->config.notes, &key), &all->arena, &one->entry, err));
        one->start = start_of(one->entry);
    }
    qsort(all->at, all->count, sizeof *all->at, by_start);
    return TD_OK;
}

static td_str status_of(const td_item *run)
{
    return item_str(td_item_get(run, "status"));
}

/* As among the holders of one run, the highest counts. 0 for none. */
static size_t rank_of(const td_item *run)
{
    static const char *const rising[] = {"finished", "crashed", "failed", "running"};
    size_t rank = TD_COUNT(rising);
    while (rank > 0 && !td_str_is(status_of(run), rising[rank - 1])) {
        rank--;
    }
    return rank;
}

static double last_sign_of(const td_item *run)
{
    const td_item *end = td_item_get(td_item_get(run, "origin"), "end");
    bool ended = td_item_kind_of(end) != TD_ITEM_NIL;
    return td_item_float(ended ? end : td_item_get(run, "updated")) -
           (td_str_is(status_of(run), "crashed") ? NOTICE_SECONDS : 0);
}

/* The latest attempt is the host that started last, with those that were still at work then. */
static const td_item *deciding_entry(const records *all, double *start)
{
    const td_item *chosen = NULL;
    for (size_t i = all->count; i-- > 0;) {
        const td_item *entry = all->at[i].entry;
        if (rank_of(entry) > rank_of(chosen) && (!chosen || last_sign_of(entry) > *start)) {
            *start = chosen ? *start : all->at[i].start;
            chosen = entry;
        }
    }
    return chosen;
}

/* `info` is NULL if the run is not here, and lasts as long as `found`. */
static td_code look_up(const sink *self, const char *run, td_reply **found, const td_item **info,
                       td_error *err)
{
    char pattern[2 * (LABEL_MAX + TD_NAME_MAX + 2)], *end = pattern;
    for (const char *c = run; *c; c++) {
        end = strchr("*?\\", *c) ? stpcpy(end, "\\") : end;
        *end++ = *c;
    }
    *end = '\0';
    TD_TRY(td_client_runs(self->config.client,
                          TD_ARGS(td_text("pattern", pattern), td_int("limit", 1)), found, err));
    *info = td_item_at(td_reply_root(*found), 0);
    return TD_OK;
}

static td_code set_run(const sink *self, const char *run, td_arg attrs, const td_arg *options,
                       td_error *err)
{
    return td_client_call(self->config.client, "set_run", TD_ARGS(td_text(NULL, run), attrs),
                          options, NULL, err);
}

static const td_item *attr_of(const td_item *run, td_str key)
{
    const td_item *attrs = td_item_get(run, "attrs");
    for (size_t i = 0; i < td_item_count(attrs); i++) {
        if (td_str_equal(item_str(td_item_key(attrs, i)), key)) {
            return td_item_at(attrs, i);
        }
    }
    return NULL;
}

static bool has_status_attr(const td_item *run)
{
    return rank_of(run) && td_str_equal(item_str(attr_of(run, TD_STR("status"))), status_of(run));
}

/* A run that has been held on this daemon more lately keeps its own status. */
static td_code write_status(const sink *self, const char *run, const records *all,
                            const td_item *here, td_error *err)
{
    double start = 0;
    const td_item *entry = deciding_entry(all, &start);
    if (!entry || (rank_of(here) && start_of(here) > start)) {
        return TD_OK;
    }
    const td_item *status = td_item_get(entry, "status");
    const td_arg *attr = TD_ARGS(td_item_arg("status", status));
    td_code code = set_run(self, run, td_map_of(NULL, has_status_attr(entry) ? attr : NULL),
                           TD_ARGS(td_item_arg("status", status),
                                   td_item_arg("error", td_item_get(entry, "error")),
                                   td_item_arg("origin", td_item_get(entry, "origin"))),
                           err);
    /* It is held here, or the daemon is too old to keep a status. */
    return code == TD_ERR_INVALID ? TD_OK : code;
}

/* An attr is written when its host changes it, unless a later host has it too. */
static bool is_news(const records *all, size_t index, const td_item *before, td_str key)
{
    for (size_t later = index + 1; later < all->count; later++) {
        if (attr_of(all->at[later].entry, key)) {
            return false;
        }
    }
    const td_item *old = attr_of(before, key), *now = attr_of(all->at[index].entry, key);
    return !old || !msgpack_object_equal(*td_object_of(old), *td_object_of(now));
}

static td_code write_attrs(const sink *self, const char *run, records *all, size_t index,
                           const td_item *before, td_error *err)
{
    const td_item *entry = all->at[index].entry, *attrs = td_item_get(entry, "attrs");
    size_t count = td_item_kind_of(attrs) == TD_ITEM_MAP ? td_item_count(attrs) : 0;
    msgpack_object_kv *pairs = TD_ARENA_NEW(&all->arena, msgpack_object_kv, count + 1);
    if (!pairs) {
        return td_fail_memory(err);
    }
    msgpack_object news = {MSGPACK_OBJECT_MAP, .via.map = {0, pairs}};
    for (size_t i = 0; i < count; i++) {
        if (is_news(all, index, before, item_str(td_item_key(attrs, i)))) {
            pairs[news.via.map.size++] = td_object_of(attrs)->via.map.ptr[i];
        }
    }
    return set_run(self, run, td_item_arg(NULL, td_item_of(&news)),
                   TD_ARGS(td_item_arg("resumes", td_item_get(entry, "resumes"))), err);
}

/* The mark comes first, so that a forwarder on this daemon never sees the attrs without it. */
static td_code mark(const sink *self, const char *run, td_error *err)
{
    return self->config.direct
               ? TD_OK
               : set_run(self, run, td_map_of(NULL, TD_ARGS(td_bool(COLLECTED_ATTR, true))), NULL,
                         err);
}

static td_code restore(const sink *self, const char *run, const td_item *here, td_error *err)
{
    records all = {0};
    td_code code = load(self, run, &all, err);
    code = code || !all.count ? code : mark(self, run, err);
    for (size_t i = 0; code == TD_OK && i < all.count; i++) {
        code = write_attrs(self, run, &all, i, NULL, err);
    }
    code = code ? code : write_status(self, run, &all, here, err);
    td_arena_free(&all.arena);
    return code;
}

static td_code put_record(const sink *self, const char *run, const char *host, td_str packed,
                          td_error *err)
{
    note_key key = note_key_of(NOTE_RECORD, td_str_from(run), host);
    note_key hosts = note_key_of(NOTE_HOSTS, td_str_from(run), "");
    if (notes_get(self->config.notes, &key).size == 0) {
        TD_TRY(notes_append(self->config.notes, &hosts, (td_str){host, strlen(host) + 1}, err));
    }
    return notes_put(self->config.notes, &key, packed, err);
}

typedef struct news {
    const char *run, *host;
    const td_item *entry, *here;
    td_str packed;
    records all;
} news;

static td_code take_in(sink *self, news *got, td_error *err)
{
    bool mirror = self->config.mirror;
    note_key key = note_key_of(NOTE_HOSTS, td_str_from(got->run), "");
    bool deleted = mirror && !got->here && notes_get(self->config.notes, &key).size > 0;
    const td_item *before = NULL;
    key = note_key_of(NOTE_RECORD, td_str_from(got->run), got->host);
    TD_TRY(parse(notes_get(self->config.notes, &key), &got->all.arena, &before, err));
    TD_TRY(mirror ? resumes_add(self, got->run, got->host, td_item_get(got->entry, "resumes"), err)
                  : TD_OK);
    TD_TRY(put_record(self, got->run, got->host, got->packed, err));
    if (deleted) {
        return TD_OK;
    }
    TD_TRY(load(self, got->run, &got->all, err));
    TD_TRY(mark(self, got->run, err));
    size_t index = 0;
    while (strcmp(got->all.at[index].host, got->host) != 0) {
        index++;
    }
    TD_TRY(mirror ? write_attrs(self, got->run, &got->all, index, before, err)
                  : set_run(self, got->run, td_item_arg(NULL, td_item_get(got->entry, "attrs")),
                            NULL, err));
    return write_status(self, got->run, &got->all, got->here, err);
}

td_code joining_add(sink *self, const char *run, const char *host, const td_item *entry,
                    td_error *err)
{
    td_bytes packed = {0};
    td_packer packer;
    td_packer_start(&packer, &packed, SIZE_MAX / 2);
    td_pack_object(&packer, td_object_of(entry));
    td_code code =
        *host ? td_packer_finish(&packer, err) : td_fail(err, TD_ERR_INVALID, "it has no host");
    news got = {run, host, entry, .packed = td_bytes_view(&packed)};
    note_key key = note_key_of(NOTE_RECORD, td_str_from(run), host);
    if (code == TD_OK &&
        !(self->config.mirror && td_str_equal(notes_get(self->config.notes, &key), got.packed))) {
        td_reply *found = NULL;
        code = look_up(self, run, &found, &got.here, err);
        code = code ? code : take_in(self, &got, err);
        td_reply_release(found);
    }
    td_arena_free(&got.all.arena);
    td_bytes_free(&packed);
    return code;
}

td_code joining_expect_rows(sink *self, const char *run, td_error *err)
{
    if (names_find(&self->runs, td_str_from(run))) {
        return TD_OK;
    }
    td_reply *found = NULL;
    const td_item *here = NULL;
    TD_TRY(look_up(self, run, &found, &here, err));
    /* One with no metrics may be from a restoring that was cut short. */
    td_code code =
        td_item_count(td_item_get(here, "metrics")) ? TD_OK : restore(self, run, here, err);
    code = code ? code : resumes_add(self, run, "", td_item_get(here, "resumes"), err);
    td_reply_release(found);
    return code || names_add(&self->runs, td_str_from(run)) ? code : td_fail_memory(err);
}

/* A host's newer note stays. */
static td_code move_note(const sink *self, note_kind kind, const char *old, const char *run,
                         const char *host, td_error *err)
{
    notes *kept = self->config.notes;
    note_key from = note_key_of(kind, td_str_from(old), host);
    note_key to = note_key_of(kind, td_str_from(run), host);
    td_str value = notes_get(kept, &from);
    if (value.size && (kind == NOTE_RESUMES || notes_get(kept, &to).size == 0)) {
        TD_TRY(kind == NOTE_RECORD ? put_record(self, run, host, value, err)
                                   : notes_append(kept, &to, value, err));
    }
    return notes_put(kept, &from, (td_str){0}, err);
}

static td_code move_notes(const sink *self, const char *old, const char *run, td_error *err)
{
    note_key key = note_key_of(NOTE_HOSTS, td_str_from(old), "");
    td_str hosts = notes_get(self->config.notes, &key);
    for (size_t used = 0; used < hosts.size; used += strlen(hosts.data + used) + 1) {
        TD_TRY(move_note(self, NOTE_RECORD, old, run, hosts.data + used, err));
        TD_TRY(move_note(self, NOTE_WORKERS, old, run, hosts.data + used, err));
    }
    TD_TRY(move_note(self, NOTE_RESUMES, old, run, "", err));
    return notes_put(self->config.notes, &key, (td_str){0}, err);
}

/* The run's entry under its new name may have come first, and made a run with nothing else. */
static td_code make_way(const sink *self, const char *run, bool *cleared, td_error *err)
{
    td_reply *found = NULL;
    const td_item *here = NULL;
    TD_TRY(look_up(self, run, &found, &here, err));
    *cleared =
        attr_of(here, TD_STR(COLLECTED_ATTR)) && !td_item_count(td_item_get(here, "metrics"));
    td_reply_release(found);
    return *cleared ? td_client_call(self->config.client, "delete_run", TD_ARGS(td_text(NULL, run)),
                                     NULL, NULL, err)
                    : TD_OK;
}

td_code joining_rename(sink *self, const char *old, const char *run, td_error *err)
{
    const td_arg *both = TD_ARGS(td_text(NULL, old), td_text(NULL, run));
    td_code code = td_client_call(self->config.client, "rename_run", both, NULL, NULL, err);
    bool cleared = false;
    if (code == TD_ERR_EXISTS) {
        TD_TRY(make_way(self, run, &cleared, err));
        code = td_client_call(self->config.client, "rename_run", both, NULL, NULL, err);
    }
    TD_TRY(code == TD_ERR_NOT_FOUND ? TD_OK : code);
    TD_TRY(move_notes(self, old, run, err));
    return cleared ? restore(self, run, NULL, err) : TD_OK;
}
