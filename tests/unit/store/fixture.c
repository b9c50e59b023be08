#include "fixture.h"

#include "store/state.h"

td_error err;

td_store_config usual_config(void)
{
    return (td_store_config){.limits = TD_DEFAULT_LIMITS, .persist = true, .max_descriptors = 256};
}

void open_store(fixture *f, td_store_config config)
{
    *f = (fixture){.root.limit = config.limits.max_memory, .budget.parent = &f->root};
    config.budget = &f->budget;
    assert_ok(td_store_open(&config, &f->store, &err));
}

void close_store(fixture *f)
{
    td_store_close(f->store);
    td_arena_free(&f->arena);
    ck_assert_uint_eq(f->root.used, 0);
}

td_change *begin(fixture *f)
{
    td_arena_reset(&f->arena);
    f->change = (td_change){.store = f->store, .arena = &f->arena, .now = ++f->now};
    return &f->change;
}

td_code finish(fixture *f, td_code prepared)
{
    if (prepared == TD_OK) {
        td_change_apply(&f->change);
    }
    return prepared;
}

td_entry *entry_of(fixture *f, const char *name)
{
    return td_store_find(f->store, td_str_from(name));
}

td_info info_of(fixture *f, const char *name)
{
    td_info info;
    td_entry_info(entry_of(f, name), &info);
    return info;
}

td_code create_open(fixture *f, const char *name, td_create_options options)
{
    return finish(f, td_prepare_create(begin(f), td_str_from(name), &TD_OPEN_SPEC, &options, &err));
}

td_code extend(fixture *f, const char *name, const td_value *rows)
{
    return finish(f, td_prepare_append(begin(f), td_str_from(name), entry_of(f, name), rows,
                                       TD_MANY_ROWS, &(td_append_options){.create = true}, &err));
}

td_code append_number(fixture *f, const char *name, double number)
{
    int64_t one = 1;
    td_value rows = td_value_dense(TD_FLOAT64, 1, &one, &number);
    return extend(f, name, &rows);
}

td_code drain(fixture *f, const char *name, int64_t count)
{
    return finish(f, td_prepare_drain(begin(f), entry_of(f, name), count, &err));
}

td_code delete_entry(fixture *f, const char *name)
{
    return finish(f, td_prepare_delete(begin(f), td_str_from(name), &err));
}

td_code log_number(fixture *f, const char *run, const char *key, double number, const int64_t *step,
                   int32_t worker)
{
    td_str name = td_str_from(key);
    td_value value = td_value_dense(TD_FLOAT64, 0, NULL, &number);
    td_log_batch batch = {.run = td_str_from(run),
                          .key_count = 1,
                          .keys = &name,
                          .values = &value,
                          .form = TD_ONE_ROW,
                          .row_count = 1,
                          .steps = step,
                          .worker = worker};
    return finish(f, td_prepare_log(begin(f), &batch, &(td_metric_options){0}, &err));
}

td_code start_reading(reading *r, td_entry *entry)
{
    *r = (reading){.arena.budget = entry->store->config.budget,
                   .view = {.first = entry->first, .size = entry->size}};
    TD_TRY(td_entry_hold(entry, entry->first, td_entry_end(entry), &r->arena, &r->hold, &err));
    r->fetch = td_store_fetch(entry->store, &r->arena);
    return r->fetch ? td_source_read(&r->hold.source, r->fetch, &r->arena, &r->view.rows, &err)
                    : TD_ERR_LIMIT;
}

void stop_reading(reading *r)
{
    if (r->fetch) {
        td_fetch_free(r->fetch);
    }
    td_hold_release(&r->hold);
    td_arena_free(&r->arena);
}

bool run_errands(td_store *store, td_code code)
{
    td_list batch;
    td_list_init(&batch);
    if (!td_errands_collect(store, code == TD_POSTPONED, &batch)) {
        return false;
    }
    ck_assert(!td_list_empty(&batch));
    td_errands_run(store, &batch);
    td_errands_answer(store, &batch);
    return true;
}

td_code list_runs(td_store *store, td_arena *arena, td_run_info **runs, size_t *count)
{
    td_code code = TD_OK;
    do {
        code = td_store_runs(store, &(td_page){.limit = INT64_MAX}, arena, runs, count, &err);
        code = code == TD_OK ? td_store_add_metrics(store, *runs, *count, arena, &err) : code;
    } while (run_errands(store, code));
    return code;
}
