#include "store/quota.h"

#include "store/entry.h"
#include "store/life_state.h"
#include "store/resting.h"
#include "store/stage.h"

/* An entry or a run. */
typedef struct payer {
    td_charge *charge;
    td_str name;
    bool is_run;
} payer;

static payer entry_as_payer(td_entry *entry)
{
    return (payer){&entry->charge, td_entry_name(entry), false};
}

static payer run_as_payer(td_run *run)
{
    return (payer){&run->charge, td_run_name(run), true};
}

static td_usage entry_usage(const td_entry *entry)
{
    size_t definition = td_entry_name(entry).size + entry->spec_size +
                        td_attrset_size(entry->attrs) +
                        (entry->settings ? td_settings_size(entry->settings) : 0);
    size_t state = entry->state_size + td_sumtree_size(entry->priorities);
    size_t rows = entry->rows ? entry->rows->live : 0;
    td_usage usage = {.memory = sizeof *entry + (entry->metric ? sizeof(td_metric) : 0) +
                                definition + state + rows - TD_MIN(rows, entry->resident_bytes),
                      .disk = td_entry_is_journalled(entry) ? TD_RECORD_OVERHEAD + definition : 0};
    if (entry->persist) {
        usage.disk +=
            state +
            (entry->resting ? entry->resting->disk_size + td_entry_unwritten_size(entry) : rows);
    }
    return usage;
}

static td_usage run_usage(const td_store *store, const td_run *run)
{
    size_t own =
        td_run_name(run).size + td_attrset_size(run->attrs) + (run->life ? run->life->size : 0);
    return (td_usage){sizeof *run + own, store->config.persist ? TD_RECORD_OVERHEAD + own : 0};
}

static void find_quotas(const td_store *store, payer who)
{
    *who.charge = (td_charge){0};
    for (size_t i = 0; i < store->quota_count; i++) {
        if (td_sieve_passes(store->quotas[i].covers, who.name, who.is_run)) {
            who.charge->first = who.charge->end ? who.charge->first : (uint16_t)i;
            who.charge->end = (uint16_t)(i + 1);
        }
    }
}

/* Steps through its quotas, from `*at` of its first. Few names have more than two, so few writes
 * try a pattern. */
static td_quota *next_quota(const td_store *store, payer who, size_t *at)
{
    while (*at < who.charge->end) {
        size_t i = (*at)++;
        if (i == who.charge->first || *at == who.charge->end ||
            td_sieve_passes(store->quotas[i].covers, who.name, who.is_run)) {
            return &store->quotas[i];
        }
    }
    return NULL;
}

static void recharge(td_store *store, payer who, td_usage usage)
{
    size_t at = who.charge->first;
    for (td_quota *quota = NULL; (quota = next_quota(store, who, &at));) {
        quota->used.memory += usage.memory - (size_t)who.charge->memory;
        quota->used.disk += usage.disk - (size_t)who.charge->disk;
    }
    who.charge->memory = usage.memory;
    who.charge->disk = usage.disk;
}

void td_entry_join_quotas(td_entry *entry)
{
    find_quotas(entry->store, entry_as_payer(entry));
}

void td_entry_recharge(td_entry *entry)
{
    recharge(entry->store, entry_as_payer(entry), entry_usage(entry));
}

void td_entry_leave_quotas(td_entry *entry)
{
    recharge(entry->store, entry_as_payer(entry), (td_usage){0});
    entry->charge = (td_charge){0};
    if (entry->store->on_credit == entry) {
        entry->store->on_credit = NULL;
    }
}

void td_store_settle_quotas(td_store *store)
{
    if (store->on_credit) {
        td_entry_recharge(store->on_credit);
        store->on_credit = NULL;
    }
}

void td_run_join_quotas(td_store *store, td_run *run)
{
    find_quotas(store, run_as_payer(run));
}

void td_run_recharge(td_store *store, td_run *run)
{
    recharge(store, run_as_payer(run), run_usage(store, run));
}

void td_run_leave_quotas(td_store *store, td_run *run)
{
    recharge(store, run_as_payer(run), (td_usage){0});
}

void td_store_set_quotas(td_store *store, td_quota *quotas, size_t count)
{
    if (count == 0 && store->quota_count == 0) {
        return;
    }
    store->on_credit = NULL;
    store->quotas = quotas;
    store->quota_count = count;
    for (size_t i = 0; i < count; i++) {
        quotas[i].used = (td_usage){0};
    }
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        td_entry *entry = TD_OWNER(link, td_entry, tracked.link);
        td_entry_join_quotas(entry);
        td_entry_recharge(entry);
    }
    TD_LIST_FOREACH (link, &store->families[TD_RUNS].list) {
        td_run *run = TD_OWNER(link, td_run, tracked.link);
        td_run_join_quotas(store, run);
        td_run_recharge(store, run);
    }
}

td_portion td_store_portion(td_store *store, td_sieve sieve)
{
    td_portion portion = {0};
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        const td_entry *entry = TD_OWNER(link, td_entry, tracked.link);
        if (td_sieve_passes(sieve, td_entry_name(entry), false)) {
            td_usage usage = entry_usage(entry);
            portion.entries++;
            portion.memory += usage.memory + entry->resident_bytes;
            portion.disk += usage.disk;
        }
    }
    TD_LIST_FOREACH (link, &store->families[TD_RUNS].list) {
        const td_run *run = TD_OWNER(link, td_run, tracked.link);
        if (td_sieve_passes(sieve, td_run_name(run), true)) {
            td_usage usage = run_usage(store, run);
            portion.runs++;
            portion.memory += usage.memory;
            portion.disk += usage.disk;
        }
    }
    return portion;
}

static size_t excess(size_t size, size_t other)
{
    return size > other ? size - other : 0;
}

/* A full buffer adds only what its new rows have over its average ones. */
static size_t bytes_appended(const td_effect *effect)
{
    const td_entry *entry = effect->target;
    size_t added = td_parts_size(effect->reserved, entry->rows->forms.count);
    int64_t evicted = TD_MIN(entry->size, effect->append.count - (entry->max_rows - entry->size));
    if (entry->max_rows == 0 || evicted <= 0) {
        return added;
    }
    size_t held = entry->rows->live + td_entry_unloaded_size(entry), size = (size_t)entry->size;
    return excess(added, (held + size - 1) / size * (size_t)evicted);
}

/* What applying it adds. Whatever its preparing has put in place is in its target's usage. */
static td_usage growth_of(const td_effect *effect)
{
    const td_entry *entry = effect->target;
    const td_run *run = effect->target;
    size_t size = 0;
    switch (effect->type) {
    case TD_EFFECT_APPEND:
        size = bytes_appended(effect);
        return entry->persist ? (td_usage){.disk = size} : (td_usage){.memory = size};
    case TD_EFFECT_PRIORITIES:
        size = td_sumtree_size(effect->reserved);
        break;
    case TD_EFFECT_ATTRS:
        size = excess(td_attrset_size(effect->reserved), td_attrset_size(entry->attrs));
        break;
    case TD_EFFECT_RUN:
        size = excess(td_attrset_size(effect->reserved), td_attrset_size(run->attrs));
        break;
    case TD_EFFECT_LIFE:
        size = excess(((td_kept_life *)effect->reserved)->size, run->life ? run->life->size : 0);
        break;
    default:
        break;
    }
    return (td_usage){size, effect->journalled ? size : 0};
}

static td_code ask(td_store *store, td_quota *quota, td_str name, td_usage growth, td_error *err)
{
    if (quota->asked_by != store->admissions) {
        quota->asked_by = store->admissions;
        quota->asked = quota->used;
    }
    quota->asked.memory += growth.memory;
    quota->asked.disk += growth.disk;
    bool in_memory = growth.memory && quota->asked.memory > quota->most.memory;
    if (!in_memory && !(growth.disk && quota->asked.disk > quota->most.disk)) {
        return TD_OK;
    }
    size_t most = in_memory ? quota->most.memory : quota->most.disk;
    size_t asked = in_memory ? quota->asked.memory : quota->asked.disk;
    return td_fail_limit(err, in_memory ? "grant_memory" : "grant_disk", most, asked,
                         "\"%.*s\": the names of the grant %s would take %zu bytes of %s, and "
                         "may take %zu",
                         TD_STR_ARG(name), quota->name, asked, in_memory ? "memory" : "disk", most);
}

static td_code admit_rename(td_store *store, const td_effect *effect, td_error *err)
{
    const td_entry *entry = effect->target;
    for (td_quota *quota = store->quotas; quota < store->quotas + store->quota_count; quota++) {
        if (td_sieve_passes(quota->covers, effect->rename.name, false) &&
            !td_sieve_passes(quota->covers, td_entry_name(entry), false)) {
            TD_TRY(ask(store, quota, effect->rename.name, entry_usage(entry), err));
        }
    }
    return TD_OK;
}

/* A target's effects are adjacent, and the first answers for what all of them have put in place. */
static td_code admit(td_store *store, const td_effect *effect, bool is_first, td_error *err)
{
    if (!effect->target) {
        return TD_OK;
    }
    if (effect->type == TD_EFFECT_RENAME) {
        return admit_rename(store, effect, err);
    }
    bool on_run = td_effect_subject_of(effect->type) == TD_ON_RUN;
    if (!on_run && !td_effect_has_key(effect->type)) {
        return TD_OK;
    }
    payer who = on_run ? run_as_payer(effect->target) : entry_as_payer(effect->target);
    if (who.charge->end == 0) {
        return TD_OK;
    }
    td_usage growth = growth_of(effect);
    if (is_first) {
        td_usage usage = on_run ? run_usage(store, effect->target) : entry_usage(effect->target);
        growth.memory += excess(usage.memory, who.charge->memory);
        growth.disk += excess(usage.disk, who.charge->disk);
    }
    size_t at = who.charge->first;
    for (td_quota *quota = NULL; (quota = next_quota(store, who, &at));) {
        TD_TRY(ask(store, quota, who.name, growth, err));
    }
    return TD_OK;
}

/* NULL unless the change only adds rows to one entry, and takes no more than their bytes. */
static inline td_entry *only_appended_to(const td_change *change)
{
    const td_effect *first = change->first;
    if (!first || first->type != TD_EFFECT_APPEND ||
        (first->next &&
         (first->next != change->last || first->next->type != TD_EFFECT_WRITER_MARK))) {
        return NULL;
    }
    td_entry *entry = first->target;
    return entry->priorities ? NULL : entry;
}

static void give_credit(td_store *store, td_entry *entry)
{
    store->on_credit = entry;
    store->credit = SIZE_MAX;
    size_t at = entry->charge.first;
    for (td_quota *quota = NULL; (quota = next_quota(store, entry_as_payer(entry), &at));) {
        size_t left = entry->persist ? excess(quota->most.disk, quota->asked.disk)
                                     : excess(quota->most.memory, quota->asked.memory);
        store->credit = TD_MIN(store->credit, left);
    }
}

__attribute__((noinline)) static td_code admit_in_full(td_change *change, td_error *err)
{
    td_store *store = change->store;
    if (td_change_only_frees(change)) {
        return TD_OK;
    }
    td_store_settle_quotas(store);
    store->admissions++;
    const void *previous = NULL;
    for (const td_effect *effect = change->first; effect; effect = effect->next) {
        if (admit(store, effect, effect->target != previous, err) != TD_OK) {
            td_change_abandon(change);
            return err->code;
        }
        previous = effect->target;
    }
    td_entry *entry = only_appended_to(change);
    if (entry) {
        give_credit(store, entry);
    }
    return TD_OK;
}

td_code td_quotas_admit(td_change *change, td_error *err)
{
    td_store *store = change->store;
    const td_entry *entry = only_appended_to(change);
    if (entry && entry == store->on_credit) {
        size_t size = td_parts_size(change->first->reserved, entry->rows->forms.count);
        if (size <= store->credit) {
            store->credit -= size;
            return TD_OK;
        }
    }
    return admit_in_full(change, err);
}
