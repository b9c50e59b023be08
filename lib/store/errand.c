#include "store/errand.h"
#include "store/quota.h"

#include "store/entry.h"
#include "store/snapshot.h"
#include "store/spill.h"

td_errand *td_errand_answer(const td_entry *entry, td_errand_step *run)
{
    td_errand *errand = entry->errand;
    return errand && errand->answered && errand->run == run ? errand : NULL;
}

td_code td_errand_outcome(const td_errand *errand, td_error *err)
{
    if (errand->error.code != TD_OK) {
        *err = errand->error;
    }
    return errand->error.code;
}

td_code td_postpone(td_store *store, td_error *err)
{
    store->postponed = true;
    return td_fail(err, TD_POSTPONED, "the call has to wait for the disk");
}

td_code td_if_postponed(td_store *store, td_error *err)
{
    return store->postponed ? td_postpone(store, err) : TD_OK;
}

void td_errand_release(td_errand *errand)
{
    if (--errand->references > 0) {
        return;
    }
    td_store *store = errand->hold.store;
    if (errand->fetch) {
        td_store_dispose_fetch(store, errand->fetch);
    }
    if (errand->pack) {
        td_disk_release(&store->disk, errand->pack);
    }
    td_hold_release(&errand->hold);
    td_arena_free(&errand->arena);
    td_free(errand->arena.budget, errand, sizeof *errand);
}

void td_errand_end(td_errand *errand)
{
    td_list_remove(&errand->link);
    errand->entry->store->errand_count--;
    errand->entry->errand = NULL;
    errand->entry = NULL;
    td_errand_release(errand);
}

static void end_all(td_list *errands)
{
    TD_LIST_FOREACH (link, errands) {
        td_errand_end(TD_OWNER(link, td_errand, link));
    }
}

td_code td_errand_add(td_entry *entry, td_errand_step *run, int64_t end, td_errand **errand,
                      td_error *err)
{
    td_store *store = entry->store;
    td_budget *budget = store->config.work_budget;
    *errand = NULL;
    if (entry->errand || td_entry_is_doomed(entry)) {
        return TD_OK;
    }
    td_errand *made = td_alloc(budget, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_errand){.entry = entry, .run = run, .arena.budget = budget, .references = 1};
    if (td_entry_hold_rest(entry, entry->first, end, true, &made->arena, &made->hold, err) !=
        TD_OK) {
        td_errand_release(made);
        return err->code;
    }
    *errand = entry->errand = made;
    store->errand_count++;
    store->asked_count++;
    td_list_push(&store->asked, &made->link);
    return TD_OK;
}

td_code td_errand_ask(td_entry *entry, td_errand_step *run, int64_t end, const void *data,
                      size_t size, td_error *err)
{
    td_errand *errand = NULL;
    TD_TRY(td_errand_add(entry, run, end, &errand, err));
    if (errand && !(errand->data = td_arena_copy(&errand->arena, data, size))) {
        return td_fail_memory(err);
    }
    return td_postpone(entry->store, err);
}

static bool is_locked(const td_entry *entry)
{
    return (entry->errand && !entry->errand->answered) || td_entry_is_doomed(entry);
}

static bool must_wait(const td_store *store, const td_effect *effect)
{
    if (td_effect_subject_of(effect->type) == TD_ON_RUN && effect->target == store->doomed) {
        return true;
    }
    if (effect->type == TD_EFFECT_DELETE_RUN) {
        TD_LIST_FOREACH (link, &((td_run *)effect->target)->metrics) {
            if (is_locked(TD_OWNER(link, td_entry, siblings))) {
                return true;
            }
        }
    }
    return effect->key && (is_locked(effect->target) || (effect->type == TD_EFFECT_APPEND &&
                                                         td_append_outruns_disk(store, effect)));
}

td_code td_change_admit(td_change *change, td_error *err)
{
    td_store *store = change->store;
    if (store->quota_count > 0) {
        TD_TRY(td_quotas_admit(change, err));
    }
    if (TD_UNLIKELY(store->snapshot) && td_snapshot_delays(store->snapshot, change)) {
        td_change_abandon(change);
        return td_postpone(store, err);
    }
    if (TD_LIKELY(store->errand_count == 0 && !store->doomed &&
                  !td_writers_may_outrun_disk(store))) {
        return TD_OK;
    }
    for (const td_effect *effect = change->first; effect; effect = effect->next) {
        if (must_wait(store, effect)) {
            td_change_abandon(change);
            return td_postpone(store, err);
        }
    }
    return TD_OK;
}

/* A call that needs more keeps the answers that it has, or two errands could take turns for ever.
 * One that waits for another call's keeps none, or each could wait for the other. */
bool td_errands_collect(td_store *store, bool failed_so, td_list *batch)
{
    bool postponed = failed_so && store->postponed;
    store->postponed = false;
    store->asked_count = 0;
    if (postponed && !td_list_empty(&store->asked)) {
        TD_LIST_FOREACH (link, &store->answered) {
            TD_OWNER(link, td_errand, link)->answered = false;
        }
        td_list_splice(batch, &store->answered);
        td_list_splice(batch, &store->asked);
    }
    end_all(&store->answered);
    end_all(&store->asked);
    return postponed;
}

void td_errands_run(td_store *store, td_list *batch)
{
    td_arena arena = {.budget = store->config.work_budget};
    td_pack_file pack = {.fetch = td_store_fetch(store, &arena)};
    td_error failure = {0};
    if (!pack.fetch) {
        td_error_set_memory(&failure);
    }
    TD_LIST_FOREACH (link, batch) {
        td_errand *errand = TD_OWNER(link, td_errand, link);
        if (!errand->done && pack.fetch) {
            td_error error;
            if (errand->run(errand, &pack, &error) != TD_OK) {
                errand->error = error;
            }
            td_pack_file_next(&pack, &error);
        }
    }
    if (pack.fetch) {
        failure.code = td_pack_file_finish(&pack, &failure);
        td_fetch_free(pack.fetch);
    }
    td_arena_free(&arena);
    TD_LIST_FOREACH (link, batch) {
        td_errand *errand = TD_OWNER(link, td_errand, link);
        if (!errand->done) {
            errand->done = true;
            errand->pack_id = pack.id;
            errand->pack_size = pack.size;
            errand->error = failure.code != TD_OK ? failure : errand->error;
        }
    }
}

void td_errands_answer(td_store *store, td_list *batch)
{
    TD_LIST_FOREACH (link, batch) {
        td_errand *errand = TD_OWNER(link, td_errand, link);
        errand->answered = true;
        if (errand->pack_id && !errand->pack) {
            errand->pack = td_disk_adopt(&store->disk, errand->pack_id, errand->pack_size);
            errand->error.code = errand->pack ? errand->error.code : td_fail_memory(&errand->error);
        }
    }
    td_list_splice(&store->answered, batch);
}

typedef struct oldest_rows {
    size_t max_size;
    bool will_share;
    td_value rows;
} oldest_rows;

static td_code read_oldest(td_errand *errand, td_pack_file *pack, td_error *err)
{
    (void)pack;
    oldest_rows *asked = errand->data;
    td_fetch *fetch = errand->fetch = td_store_fetch(errand->hold.store, &errand->arena);
    if (!fetch) {
        return td_fail_memory(err);
    }
    fetch->max_size = asked->max_size;
    fetch->will_share = asked->will_share;
    td_code code = td_source_read(&errand->hold.source, fetch, &errand->arena, &asked->rows, err);
    td_fetch_pause(fetch);
    return code;
}

td_code td_entry_fetch_oldest(td_entry *entry, int64_t count, size_t max_size, bool will_share,
                              td_errand **errand, td_value *rows, td_error *err)
{
    td_errand *answer = td_errand_answer(entry, read_oldest);
    if (!answer || answer->hold.source.end != entry->first + count) {
        oldest_rows asked = {.max_size = max_size, .will_share = will_share};
        return td_errand_ask(entry, read_oldest, entry->first + count, &asked, sizeof asked, err);
    }
    TD_TRY(td_name_error(td_entry_name(entry), td_errand_outcome(answer, err), err));
    answer->references++;
    *errand = answer;
    *rows = ((oldest_rows *)answer->data)->rows;
    return TD_OK;
}

bool td_error_is_memory(const td_error *err)
{
    const char *limit = td_error_text(err, "limit");
    return limit && strcmp(limit, "max_memory") == 0;
}
