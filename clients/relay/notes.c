/* A row is a key, a NUL and a value. */
#include "relay/notes.h"

#include <stdio.h>

#define PAGE_ROWS 10000
#define PAGE_BYTES (256 * TD_KIB)
#define SPARE_BYTES (64 * TD_KIB)

note_key note_key_of(note_kind kind, td_str first, const char *second)
{
    note_key key;
    int size = snprintf(key.text, sizeof key.text, "%c%.*s\n%s", kind, (int)first.size,
                        first.data ? first.data : "", second);
    key.size = TD_MIN((size_t)size, sizeof key.text - 1);
    return key;
}

static td_str text_of(const note_key *key)
{
    return (td_str){key->text, key->size};
}

static td_str value_of(const named *note)
{
    return note ? td_bytes_view(&note->value) : (td_str){0};
}

td_str notes_get(const notes *self, const note_key *key)
{
    return value_of(names_find(&self->values, text_of(key)));
}

bool notes_copy(const notes *self, const note_key *key, void *to, size_t size)
{
    td_str value = notes_get(self, key);
    bool whole = value.data && value.size >= size;
    whole ? memcpy(to, value.data, size) : memset(to, 0, size);
    return whole;
}

static size_t row_size(td_str key, td_str value)
{
    return key.size + 1 + value.size;
}

static size_t live_size(const named *note)
{
    return note && note->value.size ? row_size(note->link.key, value_of(note)) : 0;
}

static td_code remember(notes *self, td_str key, td_str value, bool adds, td_error *err)
{
    named *note = names_add(&self->values, key);
    self->live_bytes -= live_size(note);
    if (note && !adds) {
        note->value.size = 0;
    }
    if (!note || !td_bytes_append(&note->value, value.data, value.size)) {
        return td_fail_memory(err);
    }
    self->live_bytes += live_size(note);
    if (note->value.size == 0) {
        names_remove(&self->values, note);
    }
    return TD_OK;
}

static td_code change(notes *self, const note_key *key, td_str value, bool adds, td_error *err)
{
    return names_add(&self->unsaved, text_of(key)) ? remember(self, text_of(key), value, adds, err)
                                                   : td_fail_memory(err);
}

td_code notes_put(notes *self, const note_key *key, td_str value, td_error *err)
{
    return td_str_equal(notes_get(self, key), value) ? TD_OK : change(self, key, value, false, err);
}

td_code notes_append(notes *self, const note_key *key, td_str more, td_error *err)
{
    return change(self, key, more, true, err);
}

static const td_item *about(const td_reply *info, const char *key)
{
    return info ? td_item_get(td_reply_root(info), key) : NULL;
}

static bool is_same_buffer(const notes *self, const td_reply *info)
{
    return info && td_str_equal(item_str(about(self->info, "id")), item_str(about(info, "id")));
}

static td_code read_page(notes *self, td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(td_client_tail(
        self->client, self->name, self->end,
        TD_ARGS(td_int("limit", PAGE_ROWS), td_int("timeout", 0), td_bool("plain", true)), &reply,
        err));
    const td_item *rows = about(reply, "rows");
    td_code code = TD_OK;
    for (size_t i = 0; code == TD_OK && i < td_item_count(rows); i++) {
        td_str row = item_str(td_item_at(rows, i));
        self->stored_bytes += row.size;
        size_t size = row.data ? strnlen(row.data, row.size) : 0;
        if (row.data && size < row.size) {
            code = remember(self, (td_str){row.data, size},
                            (td_str){row.data + size + 1, row.size - size - 1}, false, err);
        }
    }
    self->end = td_item_int(about(reply, "next"));
    td_reply_release(reply);
    return code;
}

td_code notes_read(notes *self, td_client *client, const char *name, td_error *err)
{
    td_reply *info = NULL;
    const td_arg *spec = TD_ARGS(td_text("dtype", "bytes"), td_list_of("shape", NULL));
    TD_TRY(td_client_call(client, "create", TD_ARGS(td_text(NULL, name), td_map_of(NULL, spec)),
                          TD_ARGS(td_bool("exist_ok", true)), &info, err));
    if (is_same_buffer(self, info)) {
        td_reply_release(self->info);
        self->info = info;
    } else {
        notes_close(self);
        *self = (notes){.client = client, .name = name, .info = info};
        bool started = names_init(&self->values);
        if (!names_init(&self->unsaved) || !started) {
            return td_fail_memory(err);
        }
    }
    while (td_item_int(about(info, "size")) > 0 && self->end < td_item_int(about(info, "total"))) {
        TD_TRY(read_page(self, err));
    }
    return TD_OK;
}

void notes_close(notes *self)
{
    if (self->info) {
        td_reply_release(self->info);
        names_free(&self->unsaved);
        names_free(&self->values);
    }
    *self = (notes){0};
}

/* Writes a row for each of `count` keys, from `link` on. */
static td_code write_rows(notes *self, const td_list *link, size_t count, td_error *err)
{
    td_draft *draft = td_draft_new(self->client, "extend", 3);
    if (!draft) {
        return td_fail_memory(err);
    }
    td_packer *packer = td_draft_packer(draft);
    td_pack_text(packer, self->name);
    td_pack_array(packer, count);
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++, link = link->next) {
        td_str key = TD_OWNER(link, named, order)->link.key;
        td_str value = value_of(names_find(&self->values, key));
        bytes += row_size(key, value);
        td_pack_bin_head(packer, row_size(key, value));
        td_pack_raw(packer, key.data, key.size + 1);
        td_pack_raw(packer, value.data ? value.data : "", value.size);
    }
    td_pack_map(packer, 1);
    td_pack_bool(td_pack_key(packer, "create"), false);
    TD_TRY(td_draft_call(draft, NULL, err));
    self->end += (int64_t)count;
    self->stored_bytes += bytes;
    return TD_OK;
}

/* In pages, which even a daemon with little memory takes. */
static td_code write_afresh(notes *self, td_error *err)
{
    const td_list *all = &self->values.order;
    for (const td_list *link = all->next; link != all;) {
        const td_list *first = link;
        size_t count = 0;
        for (size_t bytes = 0; link != all && bytes < PAGE_BYTES; link = link->next, count++) {
            bytes += live_size(TD_OWNER(link, named, order));
        }
        TD_TRY(write_rows(self, first, count, err));
    }
    return TD_OK;
}

static td_code replace_all_rows(notes *self, td_error *err)
{
    int64_t old_end = self->end;
    TD_TRY(write_afresh(self, err));
    td_reply *unused = NULL; /* without one, rows that the daemon cannot send at once would stay */
    TD_TRY(td_client_call(self->client, "drain", TD_ARGS(td_text(NULL, self->name)),
                          TD_ARGS(td_int("before", old_end)), &unused, err));
    td_reply_release(unused);
    self->stored_bytes = self->live_bytes;
    return TD_OK;
}

td_code notes_check(const notes *self, td_error *err)
{
    td_reply *info = NULL;
    td_code code = td_client_info(self->client, self->name, NULL, &info, err);
    bool same = is_same_buffer(self, info);
    td_reply_release(info);
    return same || (code != TD_OK && code != TD_ERR_NOT_FOUND)
               ? code
               : td_fail(err, TD_ERR_CONNECTION, "the daemon may have lost what was copied to it");
}

/* Once most of the buffer is out of date, all notes are written afresh, and the older rows go. */
td_code notes_save(notes *self, td_error *err)
{
    if (self->unsaved.table.count == 0) {
        return TD_OK;
    }
    TD_TRY(notes_check(self, err));
    TD_TRY(write_rows(self, self->unsaved.order.next, self->unsaved.table.count, err));
    for (named *key = NULL; (key = names_oldest(&self->unsaved));) {
        names_remove(&self->unsaved, key);
    }
    return self->stored_bytes > 2 * self->live_bytes + SPARE_BYTES ? replace_all_rows(self, err)
                                                                   : TD_OK;
}
