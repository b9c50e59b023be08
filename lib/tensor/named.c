#include "tensor/named.h"

#include <stdlib.h>

#include "tensor/members.h"
#include "tensor/ragged.h"

/* One use of a name, by member `member` of `parent`. */
typedef struct use {
    td_str name;
    int axis;
    size_t order;
    const td_spec *parent;
    size_t member;
    const td_array *rows;
} use;

/* Adds to `uses`, unless it is NULL, and returns the new count. `rows` may be NULL too. */
static size_t collect(const td_spec *spec, const td_value *rows, use place, use *uses, size_t count)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            count = collect(&spec->members[i], rows ? &rows->members[i] : NULL,
                            (use){.parent = spec, .member = i}, uses, count);
        }
        return count;
    }
    for (int i = 0; spec->shape.names && i < spec->shape.rank; i++) {
        td_str name = spec->shape.names[i];
        if (name.data && uses) {
            uses[count] =
                (use){name, i, count, place.parent, place.member, rows ? &rows->array : NULL};
        }
        count += name.data != NULL;
    }
    return count;
}

static int compare_uses(const void *left, const void *right)
{
    const use *a = left, *b = right;
    int order = td_str_compare(a->name, b->name);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static td_code check_pair(const use *a, const use *b, td_error *err)
{
    if (a->axis != b->axis) {
        return td_fail(err, TD_ERR_INVALID,
                       "dimension \"%.*s\" must stand at one index, but is at %d and at %d",
                       TD_STR_ARG(a->name), a->axis, b->axis);
    }
    if (!a->rows || td_splits_match(a->rows->splits, b->rows->splits, a->axis + 1)) {
        return TD_OK;
    }
    td_str other = a->parent->names ? a->parent->names[a->member] : TD_STR("an earlier member");
    td_error_set(
        err, TD_ERR_SHAPE,
        "inconsistent shape: its lengths down to dimension \"%.*s\" differ from those of %.*s",
        TD_STR_ARG(a->name), TD_STR_ARG(other));
    return td_error_in_member(err, b->parent->names, b->member);
}

static td_code check_uses(const td_spec *spec, const td_value *rows, td_arena *arena, td_error *err)
{
    size_t count = collect(spec, NULL, (use){0}, NULL, 0);
    if (count < 2) {
        return TD_OK;
    }
    use *uses = TD_ARENA_NEW(arena, use, count);
    if (!uses) {
        return td_fail_memory(err);
    }
    collect(spec, rows, (use){0}, uses, 0);
    qsort(uses, count, sizeof *uses, compare_uses);
    for (size_t i = 1; i < count; i++) {
        if (td_str_equal(uses[i - 1].name, uses[i].name)) {
            TD_TRY(check_pair(&uses[i - 1], &uses[i], err));
        }
    }
    return TD_OK;
}

td_code td_named_check_spec(const td_spec *spec, td_error *err)
{
    td_arena arena = {0};
    td_code code = check_uses(spec, NULL, &arena, err);
    td_arena_free(&arena);
    return code;
}

td_code td_named_check_rows(const td_spec *spec, const td_value *rows, td_arena *arena,
                            td_error *err)
{
    return check_uses(spec, rows, arena, err);
}
