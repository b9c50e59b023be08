/* A read pins its rows under the lock, and works on them outside it. */
#include "core/call.h"
#include "query/gather.h"
#include "query/reduce.h"

#define ANY_SIZE (SIZE_MAX / 2)

/* It lasts as long as the tensor that it leads to. */
typedef struct reading {
    td_core *core; /* NULL once the result needs no stored rows */
    td_arena arena;
    td_view view;
    const td_array *field;
} reading;

static td_member_keys path_to(const char *field, td_member_key *key)
{
    *key = (td_member_key){.name = td_str_from(field)};
    return field ? (td_member_keys){key, 1} : (td_member_keys){0};
}

static void let_rows_go(reading *read)
{
    if (read->core) {
        td_core_unshare(read->core, read->view.pin);
        read->core = NULL;
    }
}

static void end_reading(void *context)
{
    reading *read = context;
    let_rows_go(read);
    td_arena_free(&read->arena);
    td_free(NULL, read, sizeof *read);
}

static td_code look(td_core *core, const char *name, unsigned kinds, const td_member_keys *field,
                    reading *read, td_error *err)
{
    td_entry *entry = NULL;
    td_info info;
    TD_TRY(td_core_find(core, name, kinds, &entry, err));
    td_entry_info(entry, &info);
    if (info.kind == TD_KIND_ACCUMULATOR) {
        return td_entry_fold_result(entry, &read->arena, &read->view.rows, err);
    }
    TD_TRY(td_entry_view(entry, &read->arena, &read->view, err));
    read->core = core;
    core->references++;
    return field ? td_view_field(&read->view, entry, *field, &read->field, err) : TD_OK;
}

static td_code begin_reading(td_core *core, const char *name, unsigned kinds,
                             const td_member_keys *field, reading **read, td_error *err)
{
    td_change change;
    TD_TRY(td_core_enter(core, name, &change, err));
    *read = td_alloc_zeroed(NULL, sizeof **read);
    td_code code = *read ? look(core, name, kinds, field, *read, err) : td_fail_memory(err);
    td_core_leave(core, &change, code, NULL);
    if (code != TD_OK && *read) {
        end_reading(*read);
    }
    return code;
}

/* Hands the reading to a tensor of `value` if `code` is TD_OK, and otherwise ends it. */
static td_code deliver(reading *read, const char *name, td_code code, const td_value *value,
                       td_tensor **tensor, td_error *err)
{
    if (code == TD_OK) {
        td_tensor_owner owner = {.release = end_reading, .context = read};
        code = td_tensor_adopt(value, &owner, tensor, err);
    }
    if (code != TD_OK) {
        end_reading(read);
        td_error_prefix(err, "\"%s\"", name);
    }
    return code;
}

td_code td_core_values(td_core *core, const char *name, int64_t start, int64_t stop,
                       td_tensor **values, td_error *err)
{
    reading *read = NULL;
    bool whole = start == 0 && stop == TD_CORE_ALL_ROWS;
    TD_TRY(begin_reading(core, name, whole ? TD_ALL_KINDS : TD_KIND_BUFFER, NULL, &read, err));
    td_value rows = read->view.rows;
    td_code code = TD_OK;
    if (!whole) {
        td_stride stride =
            td_slice_resolve((td_slice){true, true, start, stop, 1}, read->view.size);
        code = td_gather_stride(&read->view.rows, stride, (td_repeats){0}, ANY_SIZE, &read->arena,
                                &rows, err);
    }
    return deliver(read, name, code, &rows, values, err);
}

static td_code gather(reading *read, const int64_t *indices, size_t count, td_value *rows,
                      td_error *err)
{
    int64_t *resolved = TD_ARENA_NEW(&read->arena, int64_t, count);
    if (!resolved) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        resolved[i] = indices[i];
    }
    TD_TRY(td_indices_resolve(resolved, count, false, read->view.first, read->view.size, err));
    return td_gather(&read->view.rows, resolved, count, ANY_SIZE, &read->arena, rows, err);
}

td_code td_core_gather(td_core *core, const char *name, const int64_t *indices, size_t count,
                       td_tensor **rows, td_error *err)
{
    reading *read = NULL;
    TD_TRY(count > 0 ? td_core_require(indices, "indices", err) : TD_OK);
    TD_TRY(begin_reading(core, name, TD_KIND_BUFFER, NULL, &read, err));
    td_value picked;
    td_code code = gather(read, indices, count, &picked, err);
    let_rows_go(read);
    return deliver(read, name, code, &picked, rows, err);
}

td_code td_core_reduce(td_core *core, const char *name, const char *field, const char *op,
                       int32_t axis, td_tensor **result, td_error *err)
{
    bool all_axes = axis == TD_CORE_ALL_AXES;
    td_reduce_options options = {.all_axes = all_axes, .axis = all_axes ? 0 : axis};
    td_member_key key;
    td_member_keys path = path_to(field, &key);
    reading *read = NULL;
    TD_TRY(td_core_require(op, "an op", err));
    TD_TRY(td_op_parse(td_str_from(op), &options.op, err));
    TD_TRY(begin_reading(core, name, TD_KIND_BUFFER, &path, &read, err));
    td_value reduced;
    td_code code = td_reduce(read->field, &options, ANY_SIZE, &read->arena, &reduced, err);
    if (code == TD_OK && reduced.array.split_count == 0) {
        let_rows_go(read); /* a ragged result borrows their splits */
    }
    return deliver(read, name, code, &reduced, result, err);
}

static td_code find_shape(td_core *core, const char *name, const char *field, td_row_spec **shape,
                          td_error *err)
{
    td_entry *entry = NULL;
    td_member_key key;
    td_spec shapes;
    TD_TRY(td_core_find(core, name, TD_ALL_KINDS, &entry, err));
    TD_TRY(td_entry_shape(entry, path_to(field, &key), NULL, &core->arena, &shapes, err));
    return td_row_spec_from_view(&shapes, shape, err);
}

td_code td_core_shape(td_core *core, const char *name, const char *field, td_row_spec **shape,
                      td_error *err)
{
    td_change change;
    TD_TRY(td_core_enter(core, name, &change, err));
    return td_core_leave(core, &change, find_shape(core, name, field, shape, err), NULL);
}

static td_code find_size(td_core *core, const char *name, int64_t *size, int64_t *total,
                         td_error *err)
{
    td_entry *entry = NULL;
    td_info info;
    TD_TRY(td_core_find(core, name, TD_ALL_KINDS, &entry, err));
    td_entry_info(entry, &info);
    if (size) {
        *size = info.size;
    }
    if (total) {
        *total = info.total;
    }
    return TD_OK;
}

td_code td_core_size(td_core *core, const char *name, int64_t *size, int64_t *total, td_error *err)
{
    td_change change;
    TD_TRY(td_core_enter(core, name, &change, err));
    return td_core_leave(core, &change, find_size(core, name, size, total, err), NULL);
}
