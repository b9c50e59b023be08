/* Renaming. Rows, in memory or at rest, belong to an entry's key, so none of them moves. A run is
 * renamed by making the new one, renaming each metric into it, and deleting the old one. */
#include "base/name.h"
#include "store/entry.h"
#include "store/family.h"
#include "store/life_state.h"
#include "store/stage.h"

td_code td_stage_rename(td_change *change, td_entry *entry, td_rename_effect rename, td_error *err)
{
    td_store *store = change->store;
    td_str name = rename.name;
    TD_TRY(td_name_check(name, err));
    if (td_entry_find(store, name)) {
        return td_fail(err, TD_ERR_EXISTS, "the name \"%.*s\" is taken", TD_STR_ARG(name));
    }
    if (entry->metric && !td_name_is_in_run(store, name, rename.run_size)) {
        return td_fail(err, TD_ERR_INVALID,
                       "a metric's name starts with that of its run, \"%.*s/\"; see rename_run",
                       TD_STR_ARG(td_run_name(entry->metric->run)));
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_RENAME, entry);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->rename = rename;
    effect->reserved = td_alloc(store->config.budget, name.size);
    if (!effect->reserved) {
        return td_fail_memory(err);
    }
    effect->rename.name.data = memcpy(effect->reserved, name.data, name.size);
    return TD_OK;
}

void td_abandon_rename(td_store *store, const td_effect *effect)
{
    if (effect->reserved) {
        td_free(store->config.budget, effect->reserved, effect->rename.name.size);
    }
}

void td_apply_rename(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_str old = td_entry_name(entry), name = effect->rename.name;
    td_family_preserve(store, TD_ENTRIES, &entry->tracked);
    td_entry_leave_quotas(entry);
    td_index_remove(&store->entries, &entry->named);
    td_table_remove(&store->entries.table, &entry->named.link);
    if (store->config.on_touch) {
        store->config.on_touch(store->config.context, old, true);
    }
    td_entry_void_claims(entry);
    td_deletions_add(store, TD_ENTRIES, old, entry->tracked.serial);
    td_entry_free_later_name(entry);

    td_table_add(&store->entries.table, &entry->named.link, name);
    td_index_insert(&store->entries, &entry->named);
    td_entry_join_quotas(entry);
    td_deletions_remove(store, TD_ENTRIES, name);
    if (entry->metric) {
        td_run *run = td_run_find(store, (td_str){name.data, effect->rename.run_size});
        td_family_preserve(store, TD_RUNS, &run->tracked);
        entry->metric->run = run;
        td_list_remove(&entry->siblings);
        td_list_push(&run->metrics, &entry->siblings);
    }
    entry->tracked.serial = 0; /* no watcher has met this name */
    td_entry_touch(entry, effect->time, false);
}

/* A metric's attrs "run" and "key" follow its name, unless a client has set them. */
static td_code rename_entry(td_change *change, td_entry *entry, td_rename_effect rename,
                            td_error *err)
{
    TD_TRY(td_stage_rename(change, entry, rename, err));
    if (!entry->metric) {
        return TD_OK;
    }
    td_str name = change->last->rename.name;
    td_attrs held = td_attrset_view(entry->attrs);
    td_attr *items = TD_ARENA_NEW(change->arena, td_attr, held.count);
    if (!items) {
        return td_fail_memory(err);
    }
    size_t skipped = rename.run_size + 1;
    for (size_t i = 0; i < held.count; i++) {
        items[i] = held.items[i];
        if (items[i].kind == TD_ATTR_TEXT && td_str_is(items[i].key, "run")) {
            items[i].value = (td_str){name.data, rename.run_size};
        } else if (items[i].kind == TD_ATTR_TEXT && td_str_is(items[i].key, "key")) {
            items[i].value = (td_str){name.data + skipped, name.size - skipped};
        }
    }
    return td_stage_attrs(change, entry, (td_attrs){items, held.count}, err);
}

static td_code refuse_held(td_error *err)
{
    return td_fail(
        err, TD_ERR_INVALID,
        "the run is held by a process that still logs to it; rename it once it has ended");
}

td_code td_prepare_rename(td_change *change, td_str old, td_str name, td_error *err)
{
    td_entry *entry = NULL;
    TD_TRY(td_store_get(change->store, old, TD_ALL_KINDS, (td_str){0}, &entry, err));
    td_rename_effect rename = {name, 0};
    if (entry->metric) {
        td_str run = td_run_name(entry->metric->run);
        bool stays = td_str_equal((td_str){name.data, TD_MIN(name.size, run.size)}, run);
        rename.run_size = stays ? run.size : 0;
    }
    td_code code = entry->metric && td_run_is_held(entry->metric->run)
                       ? refuse_held(err)
                       : rename_entry(change, entry, rename, err);
    return td_prepared(change, old, code, err);
}

static td_code move_metric(td_change *change, td_entry *entry, td_str run, td_error *err)
{
    char text[2 * TD_NAME_MAX];
    td_str old = td_entry_name(entry);
    size_t skipped = td_run_name(entry->metric->run).size, size = run.size + old.size - skipped;
    memcpy(text, run.data, run.size);
    memcpy(text + run.size, old.data + skipped, old.size - skipped);
    return rename_entry(change, entry, (td_rename_effect){{text, size}, run.size}, err);
}

static td_code rename_run(td_change *change, td_str old, td_str name, td_error *err)
{
    td_run *run = td_run_find(change->store, old);
    if (!run) {
        return td_fail(err, TD_ERR_NOT_FOUND, "there is no such run");
    }
    if (td_run_find(change->store, name)) {
        return td_fail(err, TD_ERR_EXISTS, "there is a run \"%.*s\" already", TD_STR_ARG(name));
    }
    if (td_run_is_held(run)) {
        return refuse_held(err);
    }
    TD_TRY(td_stage_run(change, (td_run_effect){name, td_attrset_view(run->attrs), run->created},
                        err));
    td_run *renamed = change->last->target;
    TD_TRY(td_stage_life(change, renamed, td_run_life_of(run), false, err));
    TD_TRY(td_stage_run_ttl(change, renamed, td_expiry_ttl(run->expiry), err));
    TD_LIST_FOREACH (link, &run->metrics) {
        TD_TRY(move_metric(change, TD_OWNER(link, td_entry, siblings), name, err));
    }
    return TD_OK;
}

td_code td_prepare_rename_run(td_change *change, td_str old, td_str name, td_error *err)
{
    TD_TRY(td_prepared(change, old, rename_run(change, old, name, err), err));
    return td_prepare_delete_run(change, old, err);
}
