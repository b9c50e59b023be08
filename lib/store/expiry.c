#include "store/expiry.h"

#include <endian.h>
#include <math.h>

#include "store/entry.h"
#include "store/family.h"
#include "store/life_state.h"
#include "store/stage.h"

#define RETRY_SECONDS 1.0

struct td_expiry {
    td_named named;
    uint64_t key[2]; /* `due` and its own address, in an order that is their bytes' */
    double ttl, due;
    td_entry *entry; /* or else: */
    td_run *run;
};

double td_expiry_ttl(const td_expiry *expiry)
{
    return expiry ? expiry->ttl : 0;
}

td_expiry *td_expiry_new(td_store *store, td_entry *entry, td_run *run, double ttl)
{
    td_expiry *expiry = td_alloc(store->config.budget, sizeof *expiry);
    if (expiry) {
        *expiry = (td_expiry){
            .named.link.hash = td_random_next(&store->ids), .ttl = ttl, .entry = entry, .run = run};
    }
    return expiry;
}

static void leave_order(td_store *store, td_expiry *expiry)
{
    if (expiry->named.link.key.data) {
        td_index_remove(&store->expiries, &expiry->named);
    }
}

static void put_at(td_store *store, td_expiry *expiry, double due)
{
    leave_order(store, expiry);
    expiry->due = due > 0 ? due : 0; /* the bits of a float rise with it unless it is negative */
    memcpy(&expiry->key[0], &expiry->due, sizeof due);
    expiry->key[0] = htobe64(expiry->key[0]);
    expiry->key[1] = (uintptr_t)expiry;
    expiry->named.link.key = (td_str){(const char *)expiry->key, sizeof expiry->key};
    td_index_insert(&store->expiries, &expiry->named);
}

void td_expiry_start(td_store *store, td_expiry *expiry, double time)
{
    if (expiry) {
        put_at(store, expiry, time + expiry->ttl);
        if (store->config.on_ttl) {
            store->config.on_ttl(store->config.context, expiry->due);
        }
    }
}

void td_expiry_free(td_store *store, td_expiry *expiry)
{
    if (expiry) {
        leave_order(store, expiry);
        td_free(store->config.budget, expiry, sizeof *expiry);
    }
}

static td_code check_ttl(double ttl, td_error *err)
{
    td_setting setting = {.given = ttl != 0, .number = ttl};
    return td_setting_check(TD_SETTING_TTL, &setting, err) == TD_OK ? TD_OK
                                                                    : td_error_prefix(err, "ttl");
}

typedef struct reserved_ttl {
    td_expiry *expiry;
    td_settings *settings; /* for an entry that has none */
} reserved_ttl;

static td_code stage_ttl(td_change *change, td_entry *entry, double ttl, td_error *err)
{
    td_store *store = change->store;
    if (entry->metric) {
        return td_fail(err, TD_ERR_INVALID, "a metric has no ttl of its own; give its run one");
    }
    TD_TRY(check_ttl(ttl, err));
    reserved_ttl *reserved = td_arena_zeroed(change->arena, 1, sizeof *reserved);
    td_effect *effect = reserved ? td_stage_on(change, TD_EFFECT_TTL, entry) : NULL;
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->ttl = (td_ttl_effect){.seconds = ttl};
    effect->reserved = reserved;
    if (ttl == 0) {
        return TD_OK;
    }
    reserved->expiry = td_expiry_new(store, entry, NULL, ttl);
    reserved->settings =
        entry->settings ? NULL : td_alloc_zeroed(store->config.budget, sizeof(td_settings));
    return reserved->expiry && (entry->settings || reserved->settings) ? TD_OK
                                                                       : td_fail_memory(err);
}

td_code td_prepare_set_ttl(td_change *change, td_entry *entry, double ttl, td_error *err)
{
    return td_prepared(change, td_entry_name(entry), stage_ttl(change, entry, ttl, err), err);
}

/* The settings change in place, since reads on other threads borrow their texts. */
void td_apply_ttl(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    const reserved_ttl *reserved = effect->reserved;
    entry->settings = entry->settings ? entry->settings : reserved->settings;
    if (entry->settings) {
        ((td_settings *)entry->settings)->ttl =
            (td_setting){.given = reserved->expiry != NULL, .number = effect->ttl.seconds};
    }
    td_expiry_free(store, entry->expiry);
    entry->expiry = reserved->expiry;
    td_expiry_start(store, entry->expiry, effect->time);
    td_entry_touch(entry, effect->time, false);
}

void td_abandon_ttl(td_store *store, const td_effect *effect)
{
    const reserved_ttl *reserved = effect->reserved;
    td_expiry_free(store, reserved->expiry);
    td_free(store->config.budget, reserved->settings, reserved->settings ? sizeof(td_settings) : 0);
}

td_code td_stage_run_ttl(td_change *change, td_run *run, double ttl, td_error *err)
{
    td_store *store = change->store;
    TD_TRY(check_ttl(ttl, err));
    if (ttl == 0 && !run->expiry) {
        return TD_OK;
    }
    td_effect *effect = td_stage(change, TD_EFFECT_RUN_TTL, run, store->config.persist);
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->ttl = (td_ttl_effect){td_run_name(run), ttl};
    effect->reserved = ttl != 0 ? td_expiry_new(store, NULL, run, ttl) : NULL;
    return effect->reserved || ttl == 0 ? TD_OK : td_fail_memory(err);
}

td_code td_prepare_set_run_ttl(td_change *change, td_str run, double ttl, td_error *err)
{
    td_run *found = td_run_find(change->store, run);
    td_code code = found ? td_stage_run_ttl(change, found, ttl, err)
                         : td_fail(err, TD_ERR_NOT_FOUND, "there is no such run");
    return td_prepared(change, run, code, err);
}

void td_apply_run_ttl(td_store *store, const td_effect *effect)
{
    td_run *run = effect->target;
    td_family_preserve(store, TD_RUNS, &run->tracked);
    store->persistent_bytes -= td_run_persistent_bytes(store, run);
    td_expiry_free(store, run->expiry);
    run->expiry = effect->reserved;
    td_expiry_start(store, run->expiry, effect->time);
    run->updated = TD_MAX(run->updated, effect->time);
    store->persistent_bytes += td_run_persistent_bytes(store, run);
    td_family_note_change(store, TD_RUNS, &run->tracked, td_run_name(run));
}

void td_abandon_run_ttl(td_store *store, const td_effect *effect)
{
    td_expiry_free(store, effect->reserved);
}

void td_store_put_off_expiries(td_store *store, double now)
{
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        td_expiry_start(store, TD_OWNER(link, td_entry, tracked.link)->expiry, now);
    }
    TD_LIST_FOREACH (link, &store->families[TD_RUNS].list) {
        td_expiry_start(store, TD_OWNER(link, td_run, tracked.link)->expiry, now);
    }
}

bool td_store_is_idle(td_store *store, td_str name, bool is_run, double since)
{
    if (is_run) {
        const td_run *run = td_run_find(store, name);
        return run && run->updated <= since && !td_run_is_held(run);
    }
    const td_entry *entry = td_store_find(store, name);
    return entry && entry->updated <= since &&
           !(entry->metric && td_run_is_held(entry->metric->run));
}

static td_expiry *earliest(const td_store *store)
{
    td_named *item = store->expiries.root;
    while (item && item->below[0]) {
        item = item->below[0];
    }
    return (td_expiry *)item;
}

double td_store_next_expiry(const td_store *store)
{
    const td_expiry *first = earliest(store);
    return first ? first->due : INFINITY;
}

static double last_write(const td_entry *entry, double opened)
{
    return entry->persist ? entry->updated : TD_MAX(entry->updated, opened);
}

/* The end of a hold is a write, so a held run has all of its ttl still to come. */
static double run_expires_at(const td_expiry *expiry, double now, double opened)
{
    const td_run *run = expiry->run;
    if (td_run_is_held(run)) {
        return now + TD_MAX(expiry->ttl, RETRY_SECONDS);
    }
    double last = run->updated;
    if (last >= opened || opened + expiry->ttl <= now) { /* no metric can then put it off */
        return last + expiry->ttl;
    }
    TD_LIST_FOREACH (link, &run->metrics) {
        last = TD_MAX(last, last_write(TD_OWNER(link, td_entry, siblings), opened));
    }
    return last + expiry->ttl;
}

bool td_store_look_for_expired(td_store *store, double now, double opened, td_expired *expired)
{
    td_expiry *first = earliest(store);
    double due = first->run ? run_expires_at(first, now, opened)
                            : last_write(first->entry, opened) + first->ttl;
    put_at(store, first, due > now ? due : now + RETRY_SECONDS);
    *expired = (td_expired){first->run ? td_run_name(first->run) : td_entry_name(first->entry),
                            first->run != NULL, first->ttl};
    return !(due > now);
}
