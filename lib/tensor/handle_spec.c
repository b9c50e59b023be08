/* A row spec owns its members, so each can be retained by itself. */
#include <stdlib.h>

#include "tensor/handle.h"

struct td_row_spec {
    atomic_size_t references;
    td_spec *view;
    td_row_spec **members;
    char **names; /* of the members or the dimensions, each with its NUL */
    size_t name_count;
};

static const td_limits ceilings = {
    .max_rank = TD_RANK_CEILING - 1, .max_depth = TD_NESTING_MAX, .max_fields = SIZE_MAX};

static bool copy_names(td_row_spec *spec, const td_str *names, size_t count)
{
    spec->names = calloc(count + 1, sizeof *spec->names);
    spec->name_count = spec->names ? count : 0;
    bool copied = spec->names != NULL;
    for (size_t i = 0; copied && names && i < count; i++) {
        spec->names[i] = names[i].data ? strndup(names[i].data, names[i].size) : NULL;
        copied = spec->names[i] || !names[i].data;
    }
    return copied;
}

static td_row_spec *make(const td_spec *view)
{
    td_row_spec *spec = calloc(1, sizeof *spec);
    if (!spec) {
        return NULL;
    }
    spec->references = 1;
    bool is_array = view->structure == TD_ARRAY;
    size_t count = is_array ? 0 : view->count;
    spec->view = malloc(td_spec_size(view));
    spec->members = calloc(count + 1, sizeof *spec->members);
    bool made = spec->view && spec->members && td_spec_copy_into(view, spec->view) &&
                (is_array ? copy_names(spec, view->shape.names, (size_t)TD_MAX(view->shape.rank, 0))
                          : copy_names(spec, spec->view->names, count));
    for (size_t i = 0; made && i < count; i++) {
        spec->members[i] = make(&view->members[i]);
        made = spec->members[i] != NULL;
    }
    if (!made) {
        td_row_spec_release(spec);
        return NULL;
    }
    return spec;
}

td_code td_row_spec_from_view(const td_spec *view, td_row_spec **spec, td_error *err)
{
    if (!spec) {
        return td_fail(err, TD_ERR_INVALID, "the place for the spec is NULL");
    }
    TD_TRY(td_spec_check(view, &ceilings, err));
    td_row_spec *made = make(view);
    if (!made) {
        return td_fail_memory(err);
    }
    *spec = made;
    return TD_OK;
}

td_code td_row_spec_new(td_dtype dtype, int rank, const int64_t *dims, const char *const *names,
                        const uint8_t *layout, td_row_spec **spec, td_error *err)
{
    if ((unsigned)dtype > TD_BYTES) {
        return td_fail(err, TD_ERR_INVALID, "no dtype has the number %d", (int)dtype);
    }
    if (rank < TD_UNKNOWN_RANK || rank >= TD_RANK_CEILING || (rank > 0 && !dims)) {
        return td_fail(err, TD_ERR_INVALID,
                       "a spec needs a rank below %d and its dims, got rank %d", TD_RANK_CEILING,
                       rank);
    }
    td_str texts[TD_RANK_CEILING];
    for (int i = 0; names && i < rank; i++) {
        if (names[i] && dims[i] != TD_RAGGED) {
            return td_fail(err, TD_ERR_INVALID, "dimension %d has a name, but is not ragged", i);
        }
        texts[i] = td_str_from(names[i]);
    }
    td_spec view = {.dtype = dtype, .shape = {rank, dims, names ? texts : NULL}, .layout = layout};
    return td_row_spec_from_view(&view, spec, err);
}

static td_code join(td_spec *whole, const char *const *names, const td_row_spec *const *members,
                    td_arena *arena, td_row_spec **spec, td_error *err)
{
    td_spec *views = TD_ARENA_NEW(arena, td_spec, whole->count);
    if (!views) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < whole->count; i++) {
        if (!members || !members[i]) {
            return td_fail(err, TD_ERR_INVALID, "member %zu is NULL", i);
        }
        views[i] = *members[i]->view;
    }
    whole->members = views;
    if (whole->structure == TD_RECORD) {
        TD_TRY(td_handle_names(names, whole->count, arena, &whole->names, err));
    }
    return td_row_spec_from_view(whole, spec, err);
}

static td_code new_structure(td_spec whole, const char *const *names,
                             const td_row_spec *const *members, td_row_spec **spec, td_error *err)
{
    td_arena arena = {0};
    td_code code = join(&whole, names, members, &arena, spec, err);
    td_arena_free(&arena);
    return code;
}

td_code td_row_spec_new_tuple(size_t count, const td_row_spec *const *members, td_row_spec **spec,
                              td_error *err)
{
    return new_structure((td_spec){.structure = TD_TUPLE, .count = count}, NULL, members, spec,
                         err);
}

td_code td_row_spec_new_record(size_t count, const char *const *names,
                               const td_row_spec *const *members, td_row_spec **spec, td_error *err)
{
    return new_structure((td_spec){.structure = TD_RECORD, .count = count}, names, members, spec,
                         err);
}

td_row_spec *td_row_spec_retain(const td_row_spec *spec)
{
    td_row_spec *retained = (td_row_spec *)spec;
    if (retained) {
        atomic_fetch_add(&retained->references, 1);
    }
    return retained;
}

void td_row_spec_release(td_row_spec *spec)
{
    if (!spec || atomic_fetch_sub(&spec->references, 1) != 1) {
        return;
    }
    for (td_row_spec **member = spec->members; member && *member; member++) {
        td_row_spec_release(*member);
    }
    for (size_t i = 0; i < spec->name_count; i++) {
        free(spec->names[i]);
    }
    free(spec->names);
    free(spec->members);
    free(spec->view);
    free(spec);
}

const td_spec *td_row_spec_view(const td_row_spec *spec)
{
    return spec->view;
}

td_structure td_row_spec_structure(const td_row_spec *spec)
{
    return spec->view->structure;
}

td_dtype td_row_spec_dtype(const td_row_spec *spec)
{
    return spec->view->dtype;
}

int td_row_spec_rank(const td_row_spec *spec)
{
    return spec->view->structure == TD_ARRAY ? spec->view->shape.rank : TD_UNKNOWN_RANK;
}

const int64_t *td_row_spec_dims(const td_row_spec *spec)
{
    return spec->view->shape.dims;
}

const uint8_t *td_row_spec_layout(const td_row_spec *spec)
{
    return spec->view->layout;
}

size_t td_row_spec_member_count(const td_row_spec *spec)
{
    return spec->view->count;
}

const td_row_spec *td_row_spec_member(const td_row_spec *spec, size_t index)
{
    return index < spec->view->count ? spec->members[index] : NULL;
}

const char *td_row_spec_member_name(const td_row_spec *spec, size_t index)
{
    return index < spec->view->count ? spec->names[index] : NULL;
}

const char *td_row_spec_dim_name(const td_row_spec *spec, int axis)
{
    return axis >= 0 && axis < td_row_spec_rank(spec) ? spec->names[axis] : NULL;
}
