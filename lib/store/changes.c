/* Entries are listed in the order of their last change, and so are the names deleted lately. A
 * cursor holds a serial number for each list. */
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

static void discard(td_store *store, deletion *deleted)
{
    size_t size = sizeof *deleted + deleted->link.key.size;
    td_table_remove(&store->deletions.names, &deleted->link);
    td_list_remove(&deleted->tracked.link);
    store->deletions.bytes -= size;
    td_free(store->config.budget, deleted, size);
}

static void forget_down_to(td_store *store, size_t bytes)
{
    td_deletions *known = &store->deletions;
    TD_LIST_FOREACH (link, &known->list) {
        if (known->bytes <= bytes) {
            return;
        }
        deletion *oldest = TD_OWNER(link, deletion, tracked.link);
        known->forgotten = TD_MAX(known->forgotten, oldest->tracked.serial);
        discard(store, oldest);
    }
}

void td_deletions_clear(td_store *store)
{
    forget_down_to(store, 0);
}

void td_deletions_add(td_store *store, td_str name)
{
    td_deletions *known = &store->deletions;
    uint64_t serial = ++store->serial;
    size_t size = sizeof(deletion) + name.size;
    deletion *added = known->wanted ? td_alloc(store->config.budget, size) : NULL;
    if (!added) {
        known->forgotten = serial;
        return;
    }
    memcpy(added->name, name.data, name.size);
    added->tracked.serial = serial;
    td_table_add(&known->names, &added->link, (td_str){added->name, name.size});
    td_list_push(&known->list, &added->tracked.link);
    known->bytes += size;
    forget_down_to(store, TD_MIN(MOST_DELETION_BYTES, store->config.limits.max_memory / 64));
}

void td_deletions_remove(td_store *store, td_str name)
{
    td_table_link *link = td_table_find(&store->deletions.names, name);
    if (link) {
        discard(store, TD_OWNER(link, deletion, link));
    }
}

typedef struct place {
    uint64_t instance;
    uint64_t changed, deleted; /* all up to these serials has been told */
    uint64_t hint;             /* the low half of the hash of the next changed name */
} place;

static void format(const place *at, char text[TD_CURSOR_SIZE])
{
    snprintf(text, TD_CURSOR_SIZE, "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx32, at->instance,
             at->changed, at->deleted, (uint32_t)at->hint);
}

static td_code parse(const td_store *store, td_str given, place *at, td_error *err)
{
    char text[TD_CURSOR_SIZE] = "", *next = text;
    memcpy(text, given.data, TD_MIN(given.size, sizeof text - 1));
    uint64_t *fields[] = {&at->instance, &at->changed, &at->deleted, &at->hint};
    for (size_t i = 0; i < TD_COUNT(fields); i++) {
        *fields[i] = strtoull(next, &next, 16);
        next += *next == '-';
    }
    format(at, text);
    if (!td_str_is(given, text) || at->instance != store->instance ||
        TD_MAX(at->changed, at->deleted) > store->serial) {
        return td_fail(err, TD_ERR_RANGE,
                       "the cursor is from before a restart, or not ours: start again from nil");
    }
    if (at->deleted < store->deletions.forgotten) {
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

/* One of the two lists, and the names taken from it. */
typedef struct source {
    const td_list *list, *link;
    ptrdiff_t name_offset; /* from a link to its thing's td_table_link */
    td_str *names;
    size_t count;
} source;

static const td_table_link *name_of(const source *from)
{
    return (const td_table_link *)((const char *)from->link + from->name_offset);
}

/* Takes the oldest matches, and returns the serial that it has told everything up to. */
static uint64_t collect(const td_store *store, source sources[2], td_str pattern, size_t limit)
{
    for (;;) {
        uint64_t changed = serial_at(sources[0].list, sources[0].link);
        uint64_t deleted = serial_at(sources[1].list, sources[1].link);
        source *from = &sources[deleted < changed];
        if (from->link == from->list) {
            return store->serial;
        }
        if (sources[0].count + sources[1].count == limit) {
            return TD_MIN(changed, deleted) - 1;
        }
        td_str name = name_of(from)->key;
        if (td_pattern_matches(pattern, name)) {
            if (from->names) {
                from->names[from->count] = name;
            }
            from->count++;
        }
        from->link = from->link->next;
    }
}

static int by_name(const void *a, const void *b)
{
    return td_str_compare(*(const td_str *)a, *(const td_str *)b);
}

td_code td_store_changes(td_store *store, td_str cursor, td_str pattern, int64_t limit,
                         td_arena *arena, td_changed_names *names, td_error *err)
{
    place at = {store->instance, 0, store->serial, 0};
    if (cursor.data) {
        TD_TRY(parse(store, cursor, &at, err));
    }
    const td_list *deletions = &store->deletions.list;
    source sources[] = {
        {&store->families[TD_ENTRIES].list, seek_entry(store, &at),
         -(ptrdiff_t)offsetof(td_entry, tracked.link), NULL, 0},
        {deletions, seek(deletions, at.deleted), -(ptrdiff_t)offsetof(deletion, tracked.link), NULL,
         0},
    };
    source counted[] = {sources[0], sources[1]};
    collect(store, counted, pattern, (size_t)limit);
    for (size_t i = 0; i < TD_COUNT(sources); i++) {
        if (!(sources[i].names = TD_ARENA_NEW(arena, td_str, counted[i].count))) {
            return td_fail_memory(err);
        }
    }
    uint64_t told = collect(store, sources, pattern, (size_t)limit);
    for (size_t i = 0; i < TD_COUNT(sources); i++) {
        qsort(sources[i].names, sources[i].count, sizeof(td_str), by_name);
    }
    bool more = sources[0].link != sources[0].list;
    at.changed = more ? serial_at(sources[0].list, sources[0].link) - 1 : store->serial;
    at.hint = more ? name_of(&sources[0])->hash : 0;
    at.deleted = TD_MAX(at.deleted, told);
    store->deletions.wanted = true;
    *names = (td_changed_names){"", sources[0].names, sources[1].names, sources[0].count,
                                sources[1].count};
    format(&at, names->cursor);
    return TD_OK;
}
