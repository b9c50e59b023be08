#include "cli/sync/copy.h"

#include <inttypes.h>
#include <xxhash.h>

#include "cli/status.h"
#include "client/reply.h"
#include "relay/entry.h"
#include "relay/mirror.h"
#include "relay/numbering.h"
#include "relay/runs.h"

#define PAGE_ITEMS 200
#define MOST_LISTINGS 4
#define ENTRY_BYTES (4 * TD_MIB)

/* All that `list` or `runs` gives. */
typedef struct listing {
    td_bytes pages, items;
} listing;

static const td_item *listed(const listing *all, size_t index)
{
    return index < TD_ITEM_COUNT(all->items, td_item *)
               ? TD_ITEMS(all->items, const td_item *)[index]
               : NULL;
}

static td_code list_all(td_client *client, const char *method, listing *all, td_error *err)
{
    const td_item *after = NULL;
    do {
        td_reply *page = NULL;
        TD_TRY(td_client_call(client, method, NULL,
                              TD_ARGS(td_int("limit", PAGE_ITEMS), td_item_arg("after", after)),
                              &page, err));
        check_memory(td_bytes_append(&all->pages, &page, sizeof page));
        for (size_t i = 0; i < td_item_count(td_reply_root(page)); i++) {
            const td_item *item = td_item_at(td_reply_root(page), i);
            check_memory(td_bytes_append(&all->items, &item, sizeof item));
        }
        after = td_item_get(td_item_at(td_reply_root(page), PAGE_ITEMS - 1), "name");
    } while (after);
    return TD_OK;
}

static void listing_free(listing *all)
{
    for (size_t i = 0; i < TD_ITEM_COUNT(all->pages, td_reply *); i++) {
        td_reply_release(TD_ITEMS(all->pages, td_reply *)[i]);
    }
    td_bytes_free(&all->pages);
    td_bytes_free(&all->items);
}

static td_str name_of(const td_item *info)
{
    return item_str(td_item_get(info, "name"));
}

static bool is_collected(const td_item *info)
{
    return td_item_get(td_item_get(info, "attrs"), COLLECTED_ATTR) != NULL;
}

/* Rows that a directory collected are left out, since their own directories are among the sources.
 * A source that the user named is copied whole. */
static bool is_wanted(const copying *self, const td_item *info)
{
    return !starts_with(name_of(info), OWN_PREFIX) &&
           !td_str_is(item_str(td_item_get(info, "kind")), "accumulator") &&
           (self->source->was_named || !is_collected(info));
}

/* A restart may change a buffer's id, but its rows keep their numbers if they persist. */
static uint64_t lineage_of(const td_item *info)
{
    double created = td_item_float(td_item_get(info, "created"));
    td_str id = td_item_bool(td_item_get(info, "persist")) ? TD_STR("") : identity_of(info);
    return XXH3_64bits_withSeed(id.data, id.size, XXH3_64bits(&created, sizeof created)) >> 32 | 1;
}

/* Whether the source got its rows from our own buffer of that name, so a copy would double them. */
static bool is_echo(const copying *self, const td_item *info, const char *name)
{
    td_reply *here = NULL;
    td_error ignored;
    bool echo = false;
    if (is_collected(info) &&
        td_client_info(self->to->config.client, name, NULL, &here, &ignored) == TD_OK) {
        const td_item *attrs = td_item_get(info, "attrs");
        for (size_t i = 0; i < td_item_count(attrs); i++) {
            echo |= starts_with(item_str(td_item_key(attrs, i)), HOST_ATTR_PREFIX) &&
                    td_item_uint(td_item_at(td_item_at(attrs, i), 0)) ==
                        lineage_of(td_reply_root(here));
        }
    }
    td_reply_release(here);
    return echo;
}

static bool is_here(const copying *self, const char *name)
{
    td_error err;
    return td_client_call(self->to->config.client, "info", TD_ARGS(td_text(NULL, name)), NULL, NULL,
                          &err) != TD_ERR_NOT_FOUND;
}

/* `refused` if the sink has reported a problem. */
static td_code store(copying *self, td_bytes *batch, td_code packing, bool *refused, td_error *err)
{
    const double *errors = &self->to->config.report->figures[ERRORS], before = *errors;
    td_code code =
        packing ? packing : sink_store(self->to, self->host, (spot){0}, td_bytes_view(batch), err);
    *refused = *errors > before;
    td_bytes_free(batch);
    return code;
}

/* One entry, with the rows from `part->end` on that have no gap between their numbers. */
static td_code copy_entry(copying *self, const char *name, excerpt *part, bool *refused,
                          td_error *err)
{
    const td_item *info = part->info;
    int64_t total = td_item_int(td_item_get(info, "total"));
    int64_t size = td_item_int(td_item_get(info, "size"));
    int64_t first = TD_MAX(position_at(info, part->end), total - size);
    td_arena arena = {0};
    td_reply *reply = NULL;
    td_value all, rows;
    td_code code = TD_OK;
    part->count = 0;
    if (first < total) {
        int64_t row_bytes = TD_MAX(td_item_int(td_item_get(info, "bytes")) / size, 1);
        int64_t limit = TD_MIN(total - first, TD_MAX((int64_t)ENTRY_BYTES / row_bytes, 1));
        TD_TRY(td_client_tail(self->from, name, first,
                              TD_ARGS(td_item_arg("id", td_item_get(info, "id")),
                                      td_int("limit", limit), td_int("timeout", 0)),
                              &reply, err));
        const td_item *read = td_reply_root(reply);
        first = td_item_int(td_item_get(read, "first"));
        part->count =
            TD_MIN(td_item_int(td_item_get(read, "next")), gap_after(info, first)) - first;
        code = td_reply_value(reply, td_object_of(td_item_get(read, "rows")), &arena, &all, err);
        code = code ? code : td_value_slice(&all, 0, part->count, &arena, &rows, err);
    }
    part->rows = &rows;
    part->start = number_at(info, first);
    part->end = part->start + (uint64_t)part->count;
    td_bytes batch = {0};
    code = store(self, &batch, code ? code : entry_pack(part, &batch, err), refused, err);
    part->rows = NULL;
    td_arena_free(&arena);
    td_reply_release(reply);
    return code;
}

static uint64_t hash_of_rest(const td_item *info)
{
    td_bytes packed = {0};
    td_error err;
    check_memory(entry_pack_attrs(info, &packed, &err) == TD_OK);
    uint64_t hash = XXH3_64bits(packed.data, packed.size);
    td_bytes_free(&packed);
    return hash;
}

static td_code copy_buffer(copying *self, const td_item *info, const char *name, td_error *err)
{
    notes *kept = self->to->config.notes;
    bool is_log = self->source->kind == LOG;
    char whose[2 * LABEL_MAX];
    snprintf(whose, sizeof whose, "%s %" PRIx64, self->host, is_log ? 0 : lineage_of(info));
    note_key key = note_key_of(NOTE_PROGRESS, name_of(info), whose);
    progress done, next = {.lineage = lineage_of(info)};
    notes_copy(kept, &key, &done, sizeof done);
    if (is_log) {
        TD_TRY(check_log(self, info, &done, &next, err));
        TD_TRY(notes_put(kept, &key, BYTES_OF(done), err));
        TD_TRY(notes_save(kept, err));
    }
    excerpt part = {.info = info, .lineage = next.lineage, .end = done.end, .nameless = is_log};
    next.rest = hash_of_rest(info);
    next.end = number_at(info, td_item_int(td_item_get(info, "total")));
    /* With fewer rows it is an older copy of its directory. */
    if (next.end < done.end || (next.end == done.end && next.rest == done.rest) ||
        is_echo(self, info, name)) {
        return TD_OK;
    }
    if (done.rest && next.end == done.end && !is_here(self, name)) { /* it stays deleted */
        return TD_OK;
    }
    bool refused = false;
    do {
        TD_TRY(copy_entry(self, name, &part, &refused, err));
    } while (!refused && part.end < next.end);
    next.end = part.end;
    return refused ? TD_OK : notes_put(kept, &key, BYTES_OF(next), err);
}

typedef struct buffer_name {
    char text[TD_NAME_MAX + 1];
} buffer_name;

static buffer_name text_of(td_str name)
{
    buffer_name copy;
    snprintf(copy.text, sizeof copy.text, "%.*s", (int)name.size, name.data);
    return copy;
}

/* A buffer that is rewound, drained or deleted meanwhile is left for the next listing. */
static td_code copy_buffers(copying *self, const listing *buffers, td_error *err)
{
    td_error first = {0};
    const td_item *info = NULL;
    for (size_t i = 0; (info = listed(buffers, i)); i++) {
        buffer_name name = text_of(name_of(info));
        td_code code = is_wanted(self, info) ? copy_buffer(self, info, name.text, err) : TD_OK;
        if (code >= TD_ERR_CONNECTION) {
            return code;
        }
        bool has_changed = code == TD_ERR_NOT_FOUND || code == TD_ERR_TIMEOUT;
        self->is_stale |= has_changed;
        if (code && !has_changed && !first.code) {
            first = *err;
        }
    }
    *err = first;
    return first.code;
}

/* As is_wanted. In a source that has collected from others, a run is its own if a metric is. */
static bool is_run_wanted(const copying *self, const td_item *run, const names *with_own_rows)
{
    return !starts_with(name_of(run), OWN_PREFIX) &&
           (self->source->was_named || !with_own_rows || names_find(with_own_rows, name_of(run)));
}

static td_code copy_runs(copying *self, const listing *runs, const listing *buffers, td_error *err)
{
    names own;
    check_memory(names_init(&own));
    bool is_sink = false;
    const td_item *item = NULL;
    for (size_t i = 0; (item = listed(buffers, i)); i++) {
        td_str run = item_str(td_item_get(item, "run"));
        is_sink |= starts_with(name_of(item), NOTES_PREFIX);
        check_memory(!run.data || is_collected(item) || names_add(&own, run));
    }
    td_code code = TD_OK;
    for (size_t i = 0; code == TD_OK && (item = listed(runs, i)); i++) {
        td_bytes batch = {0};
        bool refused = false;
        if (is_run_wanted(self, item, is_sink ? &own : NULL)) {
            code = store(self, &batch, runs_pack(item, &batch, err), &refused, err);
        }
    }
    names_free(&own);
    return code;
}

/* Renames go before rows. It repeats, since one buffer may take the name that another gives up. */
static td_code copy_renames(copying *self, const listing *buffers, td_error *err)
{
    for (bool any = true; any;) {
        any = false;
        const td_item *info = NULL;
        for (size_t i = 0; (info = listed(buffers, i)); i++) {
            buffer_name name = text_of(name_of(info));
            original buffer = {self->host, name.text, item_str(td_item_get(info, "run")).size,
                               identity_of(info)};
            bool renamed = false;
            TD_TRY(mirror_rename(self->to, &buffer, &renamed, err));
            any |= renamed;
        }
    }
    return TD_OK;
}

/* A source is known by its buffers, so it may be moved, or read by its daemon's address too. */
static void recognise(copying *self, const listing *buffers)
{
    const notes *kept = self->to->config.notes;
    const td_item *created = td_item_get(td_reply_root(kept->info), "created"), *info = NULL;
    const char *path = self->source->path, *run = self->run ? self->run : "", *known = "";
    for (size_t i = 0; (info = listed(buffers, i)); i++) {
        known = *known ? known : mirror_host_of(kept, identity_of(info));
        self->is_own |= td_str_is(name_of(info), kept->name) &&
                        td_item_float(td_item_get(info, "created")) == td_item_float(created);
    }
    if (*known) {
        snprintf(self->host, sizeof self->host, "%s", known);
    } else {
        snprintf(self->host, sizeof self->host, "%016" PRIx64,
                 XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(run, strlen(run))));
    }
}

/* The runs are read first, so that one that has ended comes with all its rows. */
static td_code read_and_copy(copying *self, listing *runs, listing *buffers, td_error *err)
{
    TD_TRY(list_all(self->from, "runs", runs, err));
    TD_TRY(list_all(self->from, "list", buffers, err));
    recognise(self, buffers);
    if (self->is_own) {
        return TD_OK;
    }
    /* Rows that a power cut took would leave their numbers to others. */
    td_code code =
        self->source->kind == DAEMON
            ? td_client_call(self->from, "flush", NULL, TD_ARGS(td_bool("sync", true)), NULL, err)
            : TD_OK;
    TD_TRY(code == TD_ERR_IO ? TD_OK : code);
    TD_TRY(copy_renames(self, buffers, err));
    TD_TRY(copy_runs(self, runs, buffers, err));
    return copy_buffers(self, buffers, err);
}

td_code copy_all(copying *self, td_error *err)
{
    td_code code = TD_OK;
    int listings = 0;
    do {
        listing runs = {0}, buffers = {0};
        self->is_stale = false;
        code = read_and_copy(self, &runs, &buffers, err);
        listing_free(&runs);
        listing_free(&buffers);
    } while (code == TD_OK && self->is_stale && ++listings < MOST_LISTINGS);
    return code;
}
