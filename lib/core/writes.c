#include <inttypes.h>

#include "core/call.h"

td_code td_core_create(td_core *core, const char *name, const td_row_spec *spec, int64_t max_rows,
                       td_error *err)
{
    td_change change;
    TD_TRY(td_core_require(spec, "a spec", err));
    TD_TRY(td_core_enter(core, name, &change, err));
    td_code code = td_prepare_create(&change, td_str_from(name), td_row_spec_view(spec),
                                     &(td_create_options){.max_rows = max_rows}, err);
    return td_core_leave(core, &change, code, NULL);
}

static td_code add_rows(td_core *core, const char *name, const td_tensor *tensor, td_form form,
                        int64_t *size, td_error *err)
{
    td_change change;
    TD_TRY(td_core_require(tensor, "a tensor", err));
    TD_TRY(td_core_enter(core, name, &change, err));
    td_str text = td_str_from(name);
    td_code code =
        td_prepare_append(&change, text, td_store_find(core->store, text), td_tensor_value(tensor),
                          form, &(td_append_options){.create = true}, err);
    return td_core_leave(core, &change, code, size);
}

td_code td_core_append(td_core *core, const char *name, const td_tensor *row, int64_t *size,
                       td_error *err)
{
    return add_rows(core, name, row, TD_ONE_ROW, size, err);
}

td_code td_core_extend(td_core *core, const char *name, const td_tensor *rows, int64_t *size,
                       td_error *err)
{
    return add_rows(core, name, rows, TD_MANY_ROWS, size, err);
}

td_code td_core_delete(td_core *core, const char *name, bool *existed, td_error *err)
{
    td_change change;
    TD_TRY(td_core_enter(core, name, &change, err));
    TD_TRY(td_core_leave(core, &change, td_prepare_delete(&change, td_str_from(name), err), NULL));
    if (existed) {
        *existed = change.outcome != 0;
    }
    return TD_OK;
}

td_code td_core_accumulate(td_core *core, const char *name, const td_tensor *value, const char *op,
                           double weight, int64_t *count, td_error *err)
{
    td_change change;
    td_accumulate_options options = {.has_weight = weight != 1, .weight = weight};
    TD_TRY(td_core_require(value, "a tensor", err));
    TD_TRY(op ? td_op_parse(td_str_from(op), &options.op, err) : TD_OK);
    TD_TRY(td_core_enter(core, name, &change, err));
    td_str text = td_str_from(name);
    td_code code = td_prepare_accumulate(&change, text, td_store_find(core->store, text),
                                         td_tensor_value(value), &options, err);
    return td_core_leave(core, &change, code, count);
}

/* These two make their result before anything is removed, so that a failure loses nothing. */

static td_code drain(td_core *core, td_change *change, const char *name, int64_t limit,
                     td_arena *arena, td_tensor **rows, td_error *err)
{
    td_entry *entry = NULL;
    td_view view;
    td_value oldest, copy;
    TD_TRY(td_core_find(core, name, TD_KIND_BUFFER, &entry, err));
    TD_TRY(td_entry_view(entry, change->arena, &view, err));
    td_pin_release(view.pin); /* the lock keeps the rows in place */
    int64_t count = TD_MIN(limit, view.size);
    TD_TRY(td_value_slice(&view.rows, 0, count, change->arena, &oldest, err));
    TD_TRY(td_value_copy(&oldest, arena, &copy, err));
    TD_TRY(td_prepare_drain(change, entry, count, err));
    return td_tensor_adopt_arena(&copy, arena, rows, err);
}

td_code td_core_drain(td_core *core, const char *name, int64_t limit, td_tensor **rows,
                      td_error *err)
{
    if (limit < 1) {
        return td_fail(err, TD_ERR_INVALID, "expected a limit of at least 1, got %" PRId64, limit);
    }
    td_change change;
    TD_TRY(td_core_enter(core, name, &change, err));
    td_arena arena = {0};
    td_code code = drain(core, &change, name, limit, &arena, rows, err);
    td_arena_free(&arena);
    return td_core_leave(core, &change, code, NULL);
}

static td_code take(td_core *core, td_change *change, const char *name, td_arena *arena,
                    td_tensor **value, td_error *err)
{
    td_entry *entry = NULL;
    td_value result;
    TD_TRY(td_core_find(core, name, TD_KIND_ACCUMULATOR, &entry, err));
    TD_TRY(td_prepare_take(change, entry, err));
    if (change->outcome == 0) {
        return td_fail(err, TD_ERR_TIMEOUT, "\"%s\": there are no contributions to take", name);
    }
    TD_TRY(td_entry_fold_result(entry, arena, &result, err));
    return td_tensor_adopt_arena(&result, arena, value, err);
}

td_code td_core_take(td_core *core, const char *name, int64_t *count, td_tensor **value,
                     td_error *err)
{
    td_change change;
    TD_TRY(td_core_enter(core, name, &change, err));
    td_arena arena = {0};
    td_code code = take(core, &change, name, &arena, value, err);
    td_arena_free(&arena);
    return td_core_leave(core, &change, code, count);
}
