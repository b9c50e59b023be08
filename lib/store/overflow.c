#include "store/overflow.h"

#include "store/spill.h"
#include "store/state.h"

/* In sixteenths of max_memory. A daemon holds up to the first, so it starts again on a full disk
 * with nothing to write. Once a snapshot has to follow anyway, the second leaves room to work. */
#define FIRST_MARK 12
#define LATER_MARK 8

static size_t memory_used(const td_store *store)
{
    return td_budget_root(store->config.budget)->used;
}

size_t td_overflow_step(const td_overflow *overflow)
{
    return overflow->store->config.limits.max_memory / 16;
}

/* A file that cannot be noted stays until a start finds it unused. */
void td_overflow_note_files(td_overflow *overflow, const td_list *last)
{
    const td_list *files = &overflow->store->disk.files;
    for (const td_list *link = last->next; link != files; link = link->next) {
        td_intmap_claim(&overflow->made, NULL,
                        (int64_t)TD_OWNER(link, td_disk_file, list_link)->id);
    }
}

/* Or a capped buffer would leave on the disk all that ever passed through it. */
static void remove_unused(td_overflow *overflow)
{
    td_disk *disk = &overflow->store->disk;
    TD_LIST_FOREACH (link, &disk->unused) {
        td_disk_file *file = TD_OWNER(link, td_disk_file, list_link);
        if (td_intmap_find(&overflow->made, (int64_t)file->id)) {
            td_disk_remove(disk, file->id);
            td_disk_forget(disk, file);
        }
    }
}

static td_code spill_batch(td_overflow *overflow, td_spill *spill, td_error *err)
{
    td_store *store = overflow->store;
    td_arena arena = {0};
    td_change change = {.store = store, .arena = &arena};
    td_spill_write(spill);
    const td_list *last = store->disk.files.previous;
    td_code code = td_spill_prepare(spill, &change, err);
    td_overflow_note_files(overflow, last);
    overflow->spilled |= code == TD_OK && change.first;
    (code == TD_OK ? td_change_apply : td_change_abandon)(&change);
    td_arena_free(&arena);
    return td_spill_end(spill, err) == TD_OK ? code : err->code;
}

static bool has_older_column_file(const td_overflow *overflow, const td_entry *entry)
{
    const td_streams *streams = entry->resting ? entry->resting->rest.streams : NULL;
    for (size_t i = 0; streams && i < streams->file_count; i++) {
        if (!td_intmap_find(&overflow->made, (int64_t)td_streams_files(streams)[i].id)) {
            return true;
        }
    }
    return false;
}

static td_code spill_all(td_overflow *overflow, td_error *err)
{
    td_store *store = overflow->store;
    /* A pass leaves out what has been read since `unused_before`. */
    TD_LIST_FOREACH (link, &store->resident) {
        td_entry *entry = TD_OWNER(link, td_entry, resident_link);
        bool stays = !overflow->may_spill(overflow, entry->key) ||
                     (overflow->spares_files && has_older_column_file(overflow, entry));
        entry->last_read = stays ? INFINITY : 0;
    }
    td_spill_pass pass = {.left = store->resident_count,
                          .least = 1,
                          .unused_before = INFINITY,
                          .unloads = true,
                          .writes_all = true};
    td_code code = TD_OK;
    while (code == TD_OK && pass.left > 0) {
        td_spill *spill = NULL;
        code = td_spill_begin(store, &pass, &spill, err);
        code = spill ? spill_batch(overflow, spill, err) : code;
    }
    TD_LIST_FOREACH (link, &store->resident) {
        TD_OWNER(link, td_entry, resident_link)->last_read = 0;
    }
    return code;
}

static void spill(td_overflow *overflow)
{
    td_error failure;
    if (!overflow->started) {
        overflow->started = true;
        overflow->on_news(overflow, NULL);
    }
    remove_unused(overflow);
    if (spill_all(overflow, &failure) != TD_OK) {
        overflow->failed = true;
        overflow->on_news(overflow, &failure);
    }
    remove_unused(overflow);
}

/* What a pass cannot free raises the mark, so that the next has something to do. */
void td_overflow_relieve(td_overflow *overflow)
{
    td_store *store = overflow->store;
    size_t step = td_overflow_step(overflow), used = memory_used(store);
    size_t least = step * (overflow->spilled ? LATER_MARK : FIRST_MARK);
    overflow->mark = TD_MIN(overflow->mark, used + step);
    if (used > TD_MAX(least, overflow->mark) && store->resident_bytes > step && !overflow->failed) {
        spill(overflow);
        overflow->mark = memory_used(store) + step;
    }
}

void td_overflow_finish(td_overflow *overflow)
{
    if (overflow->spilled && !overflow->failed) {
        spill(overflow);
    }
}

void td_overflow_end(td_overflow *overflow, bool keep)
{
    for (size_t i = 0; !keep && i < overflow->made.capacity; i++) {
        if (overflow->made.slots[i].claimed) {
            td_disk_remove(&overflow->store->disk, (uint64_t)overflow->made.slots[i].key);
        }
    }
    td_intmap_free(&overflow->made, NULL);
}
