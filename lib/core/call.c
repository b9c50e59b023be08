#include "core/call.h"

#include "base/name.h"

td_code td_core_require(const void *pointer, const char *what, td_error *err)
{
    return pointer ? TD_OK : td_fail(err, TD_ERR_INVALID, "expected %s, got NULL", what);
}

td_code td_core_open(size_t max_memory, td_core **core, td_error *err)
{
    TD_TRY(td_core_require(core, "a place for the core", err));
    td_core *made = td_alloc(NULL, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    /* With no descriptors nothing is in shared memory, so a forked child has a copy of its own. */
    td_store_config config = {.limits = TD_DEFAULT_LIMITS, .budget = &made->budget};
    config.limits.max_memory = max_memory ? max_memory : config.limits.max_memory;
    *made = (td_core){.lock = PTHREAD_MUTEX_INITIALIZER,
                      .references = 1,
                      .budget.limit = config.limits.max_memory};
    td_code code = td_store_open(&config, &made->store, err);
    if (code != TD_OK) {
        td_free(NULL, made, sizeof *made);
        return code;
    }
    *core = made;
    return TD_OK;
}

void td_core_unshare(td_core *core, td_pin *pin)
{
    pthread_mutex_lock(&core->lock);
    td_pin_release(pin);
    bool last = --core->references == 0;
    pthread_mutex_unlock(&core->lock);
    if (last) {
        td_store_close(core->store);
        td_arena_free(&core->arena);
        pthread_mutex_destroy(&core->lock);
        td_free(NULL, core, sizeof *core);
    }
}

void td_core_close(td_core *core)
{
    if (core) {
        td_core_unshare(core, NULL);
    }
}

td_code td_core_enter(td_core *core, const char *name, td_change *change, td_error *err)
{
    TD_TRY(td_core_require(core, "a core", err));
    TD_TRY(td_name_check(td_str_from(name), err));
    pthread_mutex_lock(&core->lock);
    *change = (td_change){.store = core->store, .arena = &core->arena};
    return TD_OK;
}

td_code td_core_leave(td_core *core, td_change *change, td_code code, int64_t *outcome)
{
    if (code == TD_OK) {
        td_change_apply(change);
        if (outcome) {
            *outcome = change->outcome;
        }
    } else {
        td_change_abandon(change);
    }
    td_arena_reset(&core->arena);
    pthread_mutex_unlock(&core->lock);
    return code;
}

td_code td_core_find(td_core *core, const char *name, unsigned kinds, td_entry **entry,
                     td_error *err)
{
    return td_store_get(core->store, td_str_from(name), kinds, (td_str){0}, entry, err);
}
