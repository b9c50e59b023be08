/* Entries are listed in the order of their last change, and so are runs, and the names of each that
 * were deleted lately. A cursor holds the serial numbers up to which these lists have been told. */
#include "store/changes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/name.h"
#include "store/family.h"

#define MOST_DELETION_BYTES (4 * TD_MIB)

typedef struct deletion {
    td_table_link link;
    td_tracked tracked;
    char name[];
} deletion;

static void discard(td_store *store, td_deletions *known, deletion *deleted)
{
    size_t size = sizeof *deleted + deleted->link.key.size;
    td_table_remove(&known->names, &deleted->link);
    td_list_remove(&deleted->tracked.link);
    known->bytes -= size;
    td_free(store->config.budget, deleted, size);
}

static void forget_down_to(td_store *store, td_deletions *known, size_t bytes)
{
    TD_LIST_FOREACH (link, &known->list) {
        if (known->bytes <= bytes) {
            return;
        }
        deletion *oldest = TD_OWNER(link, deletion, tracked.link);
        known->forgotten = TD_MAX(known->forgotten, oldest->tracked.serial);
        discard(store, known, oldest);
    }
}

void td_deletions_free(td_store *store, td_family family)
{
    forget_down_to(store, &store->deletions[family], 0);
    td_table_free(&store->deletions[family].names);
}

void td_deletions_add(td_store *store, td_family family, td_str name, uint64_t serial_before)
{
    const td_store_config *config = &store->config;
    if (config->on_change) {
        config->on_change(config->context, name, family == TD_RUNS, serial_before);
    }
    td_deletions *known = &store->deletions[family];
    uint64_t serial = ++store->serial;
    size_t size = sizeof(deletion) + name.size;
    deletion *added = known->wanted ? td_alloc(config->budget, size) : NULL;
    if (!added) {
        known->forgotten = serial;
        return;
    }
    memcpy(added->name, name.data, name.size);
    added->tracked.serial = serial;
    td_table_add(&known->names, &added->link, (td_str){added->name, name.size});
    td_list_push(&known->list, &added->tracked.link);
    known->bytes += size;
    forget_down_to(store, known, TD_MIN(MOST_DELETION_BYTES, config->limits.max_memory / 64));
}

void td_deletions_remove(td_store *store, td_family family, td_str name)
{
    td_deletions *known = &store->deletions[family];
    td_table_link *link = td_table_find(&known->names, name);
    if (link) {
        discard(store, known, TD_OWNER(link, deletion, link));
    }
}

void td_store_void_cursors(td_store *store)
{
    store->instance = td_random_seed();
}

uint64_t td_store_serial(const td_store *store)
{
    return store->serial;
}

typedef struct place {
    uint64_t instance;
    uint64_t changed, deleted, runs; /* all up to these serials has been told */
    uint64_t hint;                   /* the low half of the hash of the next changed name */
} place;

static void format(const place *at, char text[TD_CURSOR_SIZE])
{
    snprintf(text, TD_CURSOR_SIZE, "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx32,
             at->instance, at->changed, at->deleted, at->runs, (uint32_t)at->hint);
}

static td_code parse(const td_store *store, const td_changes_query *query, place *at, td_error *err)
{
    td_str given = query->cursor;
    char text[TD_CURSOR_SIZE] = "", *next = text;
    memcpy(text, given.data, TD_MIN(given.size, sizeof text - 1));
    uint64_t *fields[] = {&at->instance, &at->changed, &at->deleted, &at->runs, &at->hint};
    for (size_t i = 0; i < TD_COUNT(fields); i++) {
        *fields[i] = strtoull(next, &next, 16);
        next += *next == '-';
    }
    format(at, text);
    if (!td_str_is(given, text) || at->instance != store->instance ||
        TD_MAX(TD_MAX(at->changed, at->deleted), at->runs) > store->serial) {
        return td_fail(
            err, TD_ERR_RANGE,
            "the cursor is from before a restart or new grants, or not ours: start again from nil");
    }
    if (at->deleted < store->deletions[TD_ENTRIES].forgotten ||
        (query->with_runs && at->deleted < store->deletions[TD_RUNS].forgotten)) {
        return td_fail(err, TD_ERR_RANGE,
                       "the cursor is older than the deletions remembered: start again from nil");
    }
    return TD_OK;
}

/* The end of a list comes after everything. */
static uint64_t serial_at(const td_list *list, const td_list *link)
{
    return link == list ? UINT64_MAX : TD_OWNER(link, td_tracked, link)->serial;
}

/* The first link past `serial`, from whichever end is nearer. */
static const td_list *seek(const td_list *list, uint64_t serial)
{
    for (const td_list *front = list->next, *back = list;;) {
        if (serial_at(list, front) > serial) {
            return front;
        }
        if (serial_at(list, back->previous) <= serial) {
            return back;
        }
        front = front->next;
        back = back->previous;
    }
}

/* The hint spares each page of a long answer a walk through all the others. */
static const td_list *seek_entry(const td_store *store, const place *at)
{
    const td_table *table = &store->entries.table;
    const td_table_link *link = table->buckets[at->hint & (table->bucket_count - 1)];
    for (; link; link = link->next) {
        const td_entry *entry = (const td_entry *)link;
        if (entry->tracked.serial == at->changed + 1) {
            return &entry->tracked.link;
        }
    }
    return seek(&store->families[TD_ENTRIES].list, at->changed);
}

/* One of the lists, and the names taken from it. */
typedef struct source {
    const td_list *list, *link;
    size_t link_offset; /* in its things, each of which starts with its td_table_link */
    td_names names;
} source;

enum {
    ENTRIES,
    DELETED_ENTRIES,
    RUNS,
    DELETED_RUNS,
    SOURCE_COUNT
};

static const td_table_link *name_of(const source *from)
{
    return (const td_table_link *)((const char *)from->link - from->link_offset);
}

static uint64_t next_serial(const source *from)
{
    return serial_at(from->list, from->link);
}

static source source_after(const td_list *list, uint64_t serial, size_t link_offset)
{
    return (source){list, seek(list, serial), link_offset, {0}};
}

/* Takes the oldest matches, and returns the serial that it has told everything up to. */
static uint64_t collect(const td_store *store, source *sources, const td_changes_query *query)
{
    for (int64_t count = 0;;) {
        source *from = sources;
        for (size_t i = 1; i < (query->with_runs ? SOURCE_COUNT : RUNS); i++) {
            from = next_serial(&sources[i]) < next_serial(from) ? &sources[i] : from;
        }
        if (from->link == from->list) {
            return store->serial;
        }
        if (count == query->limit) {
            return next_serial(from) - 1;
        }
        td_str name = name_of(from)->key;
        if (td_pattern_matches(query->pattern, name) &&
            td_sieve_passes(query->sieve, name, from >= &sources[RUNS])) {
            if (from->names.items) {
                from->names.items[from->names.count] = name;
            }
            from->names.count++;
            count++;
        }
        from->link = from->link->next;
    }
}

static int by_name(const void *a, const void *b)
{
    return td_str_compare(*(const td_str *)a, *(const td_str *)b);
}

td_code td_store_changes(td_store *store, const td_changes_query *query, td_arena *arena,
                         td_changes *changes, td_error *err)
{
    place at = {.instance = store->instance, .deleted = store->serial};
    if (query->cursor.data) {
        TD_TRY(parse(store, query, &at, err));
    }
    size_t in_deletion = offsetof(deletion, tracked.link);
    source sources[SOURCE_COUNT] = {
        {&store->families[TD_ENTRIES].list,
         seek_entry(store, &at),
         offsetof(td_entry, tracked.link),
         {0}},
        source_after(&store->deletions[TD_ENTRIES].list, at.deleted, in_deletion),
    };
    if (query->with_runs) {
        sources[RUNS] =
            source_after(&store->families[TD_RUNS].list, at.runs, offsetof(td_run, tracked.link));
        sources[DELETED_RUNS] =
            source_after(&store->deletions[TD_RUNS].list, at.deleted, in_deletion);
    }
    source counted[SOURCE_COUNT];
    collect(store, memcpy(counted, sources, sizeof counted), query);
    *changes = (td_changes){0};
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (!(sources[i].names.items = TD_ARENA_NEW(arena, td_str, counted[i].names.count))) {
            return td_fail_memory(err);
        }
        changes->count += counted[i].names.count;
    }
    uint64_t told = collect(store, sources, query);
    td_names *lists[] = {&changes->changed, &changes->deleted, &changes->changed_runs,
                         &changes->deleted_runs};
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        *lists[i] = sources[i].names;
        qsort(lists[i]->items, lists[i]->count, sizeof(td_str), by_name);
    }
    bool more = sources[ENTRIES].link != sources[ENTRIES].list;
    at.changed = more ? next_serial(&sources[ENTRIES]) - 1 : store->serial;
    at.hint = more && td_sieve_passes(query->sieve, name_of(&sources[ENTRIES])->key, false)
                  ? name_of(&sources[ENTRIES])->hash
                  : 0;
    at.deleted = TD_MAX(at.deleted, told);
    at.runs = query->with_runs ? TD_MAX(at.runs, told) : at.runs;
    store->deletions[TD_ENTRIES].wanted = true;
    store->deletions[TD_RUNS].wanted |= query->with_runs;
    format(&at, changes->cursor);
    return TD_OK;
}
