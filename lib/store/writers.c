#include "store/writers.h"

#include "store/family.h"
#include "store/stage.h"

#define A_DAY (24 * 60 * 60)

/* Writers are bounded by max_buffers, but a small one must not turn clients away. */
#define LEAST_LIMIT 65536

static const char lost_message[] = "a write was refused, and there was no memory to keep why";

static void free_message(td_store *store, const char *message)
{
    if (message && message != lost_message) {
        td_free(store->config.work_budget, (void *)message, strlen(message) + 1);
    }
}

void td_writer_free(td_store *store, td_writer *writer)
{
    td_family_remove(store, TD_WRITERS, &writer->tracked);
    td_table_remove(&store->writers, &writer->link);
    free_message(store, writer->state.refusals.message);
    td_free(store->config.work_budget, writer, sizeof *writer);
}

td_code td_writer_attach(td_store *store, uint64_t id, td_writer **writer, td_error *err)
{
    td_writer *found =
        (td_writer *)td_table_find(&store->writers, (td_str){(char *)&id, sizeof id});
    if (!found) {
        size_t most = TD_MAX(store->config.limits.max_buffers, LEAST_LIMIT);
        if (store->writers.count >= most) {
            return td_fail_limit(err, "max_buffers", most, store->writers.count + 1,
                                 "there may be at most %zu writers in a day", most);
        }
        found = td_alloc_zeroed(store->config.work_budget, sizeof *found);
        if (!found) {
            return td_fail_memory(err);
        }
        found->state.id = id;
        td_table_add(&store->writers, &found->link, (td_str){(char *)&found->state.id, sizeof id});
        td_family_add(store, TD_WRITERS, &found->tracked);
    }
    found->attachments++;
    *writer = found;
    return TD_OK;
}

void td_writer_detach(td_store *store, td_writer *writer)
{
    if (--writer->attachments == 0 && td_writer_is_blank(writer)) {
        td_writer_free(store, writer);
    }
}

const td_writer_state *td_writer_state_of(const td_writer *writer)
{
    return &writer->state;
}

td_code td_stage_writer(td_change *change, td_effect_type type, td_writer *writer,
                        td_writer_state state, td_error *err)
{
    td_store *store = change->store;
    bool journalled =
        type == TD_EFFECT_WRITER_MARK ? td_change_is_journalled(change) : store->config.persist;
    td_effect *effect = td_stage(change, type, writer, journalled);
    if (!effect) {
        return td_prepared(change, (td_str){0}, td_fail_memory(err), err);
    }
    const char *message = state.refusals.message;
    if (message && message != writer->state.refusals.message) {
        size_t size = strlen(message) + 1;
        effect->reserved = td_alloc(store->config.work_budget, size);
        state.refusals.message =
            effect->reserved ? memcpy(effect->reserved, message, size) : lost_message;
    }
    effect->writer = state;
    return TD_OK;
}

td_code td_prepare_writer_mark(td_change *change, td_writer *writer, uint64_t number, td_error *err)
{
    td_writer_state state = {.id = writer->state.id, .last = number, .outcome = change->outcome};
    return td_stage_writer(change, TD_EFFECT_WRITER_MARK, writer, state, err);
}

td_code td_prepare_writer_refusal(td_change *change, td_writer *writer, uint64_t number,
                                  const td_error *refusal, td_error *err)
{
    td_writer_state state = {writer->state.id, number, 0, writer->state.refusals};
    if (state.refusals.count++ == 0) {
        state.refusals.code = refusal->code;
        state.refusals.message = refusal->message;
    }
    return td_stage_writer(change, TD_EFFECT_WRITER, writer, state, err);
}

td_code td_prepare_writer_reported(td_change *change, td_writer *writer, td_error *err)
{
    if (writer->state.refusals.count == 0) {
        return TD_OK;
    }
    td_writer_state state = writer->state;
    state.refusals = (td_refusals){0};
    return td_stage_writer(change, TD_EFFECT_WRITER, writer, state, err);
}

td_code td_prepare_writer_retire(td_change *change, td_writer *writer, td_error *err)
{
    if (td_writer_is_blank(writer)) {
        return TD_OK;
    }
    td_writer_state blank = {.id = writer->state.id};
    return td_stage_writer(change, TD_EFFECT_FORGET_WRITER, writer, blank, err);
}

static void use(td_store *store, td_writer *writer, double time)
{
    td_family_preserve(store, TD_WRITERS, &writer->tracked);
    td_family_move_to_end(store, TD_WRITERS, &writer->tracked);
    writer->used = time;
}

void td_apply_writer_mark(td_store *store, const td_effect *effect)
{
    td_writer *writer = effect->target;
    use(store, writer, effect->time);
    writer->state.last = effect->writer.last;
    writer->state.outcome = effect->writer.outcome;
}

/* To forget one is to leave it blank, so that it goes with its last detach. */
void td_apply_writer(td_store *store, const td_effect *effect)
{
    td_writer *writer = effect->target;
    use(store, writer, effect->time);
    if (writer->state.refusals.message != effect->writer.refusals.message) {
        free_message(store, writer->state.refusals.message);
    }
    writer->state = effect->writer;
}

void td_abandon_writer(td_store *store, const td_effect *effect)
{
    free_message(store, effect->reserved);
}

void td_store_expire_writers(td_store *store, double now)
{
    td_list *list = &store->families[TD_WRITERS].list;
    for (size_t left = store->writers.count; left > 0; left--) {
        td_writer *writer = TD_OWNER(list->next, td_writer, tracked.link);
        if (writer->attachments > 0) {
            use(store, writer, now);
        } else if (writer->used + A_DAY <= now) {
            td_writer_free(store, writer);
        } else {
            return;
        }
    }
}
