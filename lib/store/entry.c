#include "store/entry.h"

#include "base/name.h"
#include "store/family.h"
#include "store/metric.h"
#include "store/resting.h"
#include "store/stage.h"
#include "store/windows.h"

const td_spec *td_spec_keep(td_store *store, td_kind kind, const td_spec *spec, size_t *size)
{
    *size = 0;
    if (kind == TD_KIND_METRIC && td_metric_holds_scalars(spec, TD_FLOAT64)) {
        return &td_scalar_metric_spec;
    }
    size_t needed = td_spec_size(spec);
    void *memory = td_alloc(store->config.budget, needed);
    if (!memory) {
        return NULL;
    }
    *size = needed;
    return td_spec_copy_into(spec, memory);
}

void td_spec_release(td_store *store, const td_spec *spec, size_t size)
{
    if (size > 0) {
        td_free(store->config.budget, (void *)spec, size);
    }
}

static bool join_owner(td_entry *entry, uint64_t id)
{
    td_store *store = entry->store;
    td_owner *owner = (td_owner *)td_table_find(&store->owners, (td_str){(char *)&id, sizeof id});
    if (!owner) {
        owner = td_alloc(store->config.budget, sizeof *owner);
        if (!owner) {
            return false;
        }
        owner->id = id;
        td_list_init(&owner->entries);
        td_table_add(&store->owners, &owner->link, (td_str){(char *)&owner->id, sizeof id});
    }
    entry->owner = owner;
    td_list_push(&owner->entries, &entry->siblings);
    return true;
}

static bool join_run(td_entry *entry, size_t run_size)
{
    entry->metric = td_alloc(entry->store->config.budget, sizeof(td_metric));
    if (entry->metric) {
        *entry->metric = (td_metric){
            .run = td_run_find(entry->store, (td_str){entry->first_name, run_size}),
            .summary = td_summary_blank(true, entry->first),
            .leaves.first = entry->first,
        };
    }
    return entry->metric != NULL;
}

static bool keep_settings(td_entry *entry, const td_settings *settings)
{
    void *memory = td_alloc(entry->store->config.budget, td_settings_size(settings));
    entry->settings = memory ? td_settings_keep(settings, memory) : NULL;
    if (settings->ttl.given) {
        entry->expiry = td_expiry_new(entry->store, entry, NULL, settings->ttl.number);
    }
    return memory && (entry->expiry || !settings->ttl.given);
}

td_entry *td_entry_create(td_store *store, const td_definition *definition, uint64_t key,
                          uint64_t owner)
{
    td_str name = definition->name;
    td_entry *entry = td_alloc(store->config.budget, sizeof *entry + name.size);
    if (!entry) {
        return NULL;
    }
    *entry = (td_entry){
        .tracked.epoch = store->epoch,
        .store = store,
        .key = key,
        .id = definition->id,
        .first = definition->first,
        .capacity = definition->capacity,
        .max_rows = definition->max_rows,
        .created = definition->created,
        .kind = definition->kind,
        .op = definition->op,
        .persist = definition->persist && store->config.persist,
        .persist_if_small = definition->persist_if_small,
    };
    entry->first_name_size = (uint16_t)name.size;
    memcpy(entry->first_name, name.data, name.size);
    td_list_init(&entry->siblings);
    td_list_init(&entry->resident_link);
    td_table_add(&store->entries.table, &entry->named.link, (td_str){entry->first_name, name.size});
    td_entry_join_quotas(entry);
    entry->spec = td_spec_keep(store, entry->kind, definition->spec, &entry->spec_size);
    if (!entry->spec ||
        !td_attrset_create(store->config.budget, definition->attrs, &entry->attrs) ||
        (definition->settings && !keep_settings(entry, definition->settings)) ||
        (owner && !join_owner(entry, owner)) ||
        (entry->kind == TD_KIND_METRIC && !join_run(entry, definition->run_size))) {
        td_entry_free(entry);
        return NULL;
    }
    return entry;
}

void td_entry_publish(td_entry *entry, double time)
{
    td_store *store = entry->store;
    entry->exists = true;
    store->next_key = TD_MAX(store->next_key, entry->key + 1);
    td_index_insert(&store->entries, &entry->named);
    td_family_add(store, TD_ENTRIES, &entry->tracked);
    td_deletions_remove(store, TD_ENTRIES, td_entry_name(entry));
    if (entry->metric) {
        td_family_preserve(store, TD_RUNS, &entry->metric->run->tracked);
        td_list_push(&entry->metric->run->metrics, &entry->siblings);
    }
    td_expiry_start(store, entry->expiry, time);
    td_entry_touch(entry, time, false);
}

static void set_resident(td_entry *entry, size_t resident, size_t unwritten)
{
    td_store *store = entry->store;
    if (TD_UNLIKELY((resident > 0) != (entry->resident_bytes > 0))) {
        store->resident_count += resident ? 1 : -1;
        td_list_remove(&entry->resident_link);
        if (resident) {
            td_list_push(&store->resident, &entry->resident_link);
        }
    }
    store->resident_bytes += resident - entry->resident_bytes;
    store->unwritten_bytes += unwritten - entry->unwritten_bytes;
    entry->resident_bytes = resident;
    entry->unwritten_bytes = unwritten;
}

void td_entry_free_later_name(td_entry *entry)
{
    td_str name = td_entry_name(entry);
    if (name.data != entry->first_name) {
        td_free(entry->store->config.budget, (void *)name.data, name.size);
    }
}

void td_entry_free(td_entry *entry)
{
    td_store *store = entry->store;
    td_budget *budget = store->config.budget;
    td_entry_finish_chores(entry);
    td_entry_leave_quotas(entry);
    td_table_remove(&store->entries.table, &entry->named.link);
    td_list_remove(&entry->siblings);
    if (entry->owner && td_list_empty(&entry->owner->entries)) {
        td_table_remove(&store->owners, &entry->owner->link);
        td_free(budget, entry->owner, sizeof(td_owner));
    }
    if (entry->metric) {
        td_intmap_free(&entry->metric->steps, budget);
        td_block_release(&store->pool, entry->metric->leaves.block);
        td_free(budget, entry->metric, sizeof(td_metric));
    }
    td_free(budget, entry->state, entry->state_size);
    td_sumtree_free(budget, entry->priorities);
    if (entry->windows) {
        td_windows_free(entry);
    }
    td_ledger_free(store, entry->ledger);
    td_expiry_free(store, entry->expiry);
    td_rowset_free(&store->pool, entry->rows);
    td_resting_free(store, entry->resting);
    set_resident(entry, 0, 0);
    store->due_for_reload = store->due_for_reload == entry ? NULL : store->due_for_reload;
    td_attrset_free(budget, entry->attrs);
    td_free(budget, (void *)entry->settings, td_settings_size(entry->settings));
    td_spec_release(store, entry->spec, entry->spec_size);
    td_entry_free_later_name(entry);
    td_free(budget, entry, sizeof *entry + entry->first_name_size);
}

static void announce(const td_entry *entry, double time, bool gone)
{
    const td_store_config *config = &entry->store->config;
    if (entry->metric && time > entry->metric->run->updated) {
        entry->metric->run->updated = time;
    }
    if (config->on_touch) {
        config->on_touch(config->context, td_entry_name(entry), gone);
    }
}

void td_entry_stir(const td_entry *entry)
{
    announce(entry, entry->updated, false);
}

void td_entry_delete(td_entry *entry, double time)
{
    td_store *store = entry->store;
    td_family_remove(store, TD_ENTRIES, &entry->tracked);
    td_index_remove(&store->entries, &entry->named);
    store->persistent_bytes -= entry->persistent_bytes;
    announce(entry, time, true);

    /* The memory that the entry gives back pays for remembering its name. */
    char name[TD_NAME_MAX];
    size_t size = td_entry_name(entry).size;
    memcpy(name, td_entry_name(entry).data, size);
    uint64_t serial = entry->tracked.serial;
    td_entry_free(entry);
    td_deletions_add(store, TD_ENTRIES, (td_str){name, size}, serial);
}

static size_t weigh_rows(td_entry *entry)
{
    size_t live = entry->rows ? entry->rows->live : 0;
    size_t unwritten = entry->resting ? td_entry_unwritten_size(entry) : live;
    /* Once it has rows at rest, even one more takes less memory there. */
    size_t least = entry->resting ? 1 : TD_LEAST_SPILLED;
    set_resident(entry, live >= least ? live : 0, unwritten >= least ? unwritten : 0);
    return unwritten + (entry->resting ? td_resting_record_size(entry->resting) : 0);
}

static size_t content_bytes(td_entry *entry)
{
    return weigh_rows(entry) + (entry->size ? entry->state_size : 0) +
           (entry->priorities ? (size_t)entry->size * sizeof(double) : 0) +
           (entry->metric ? entry->metric->steps.count * 2 * sizeof(int64_t) : 0);
}

void td_entry_reweigh(td_entry *entry)
{
    if (td_entry_is_journalled(entry)) {
        size_t bytes = TD_RECORD_OVERHEAD + td_entry_name(entry).size + entry->spec_size +
                       td_attrset_size(entry->attrs) +
                       (entry->settings ? td_settings_size(entry->settings) : 0) +
                       (entry->persist ? content_bytes(entry) : 0);
        entry->store->persistent_bytes += bytes - entry->persistent_bytes;
        entry->persistent_bytes = bytes;
    }
    if (entry->charge.end && entry != entry->store->on_credit) {
        td_entry_recharge(entry);
    }
}

void td_entry_touch(td_entry *entry, double time, bool gone)
{
    entry->updated = time;
    td_family_note_change(entry->store, TD_ENTRIES, &entry->tracked, td_entry_name(entry));
    td_entry_reweigh(entry);
    announce(entry, time, gone);
}
