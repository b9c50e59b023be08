#include "tensor/members.h"

#include <inttypes.h>
#include <stdlib.h>

/* Up to this many names, comparing each with each is quicker than sorting. */
#define FEW 16

const char *td_structure_name(td_structure structure)
{
    return structure == TD_ARRAY ? "an array" : structure == TD_TUPLE ? "a tuple" : "a record";
}

td_code td_error_in_member(td_error *err, const td_str *names, size_t index)
{
    return names ? td_error_prefix(err, "field \"%.*s\"", TD_STR_ARG(names[index]))
                 : td_error_prefix(err, "field %zu", index);
}

td_code td_field_count_check(size_t count, const td_limits *limits, td_error *err)
{
    return count <= limits->max_fields
               ? TD_OK
               : td_fail_limit(err, "max_fields", limits->max_fields, count,
                               "%zu or more members are past max_fields, %zu", count,
                               limits->max_fields);
}

static int compare_names(const void *a, const void *b)
{
    return td_str_compare(**(const td_str *const *)a, **(const td_str *const *)b);
}

static void sort_names(const td_str *names, size_t count, const td_str **sorted)
{
    for (size_t i = 0; i < count; i++) {
        sorted[i] = &names[i];
    }
    qsort(sorted, count, sizeof *sorted, compare_names);
}

static size_t search(const td_str *names, size_t count, td_str name)
{
    size_t i = 0;
    while (i < count && !td_str_equal(names[i], name)) {
        i++;
    }
    return i;
}

static td_code fail_repeated(td_str name, td_error *err)
{
    return td_fail(err, TD_ERR_INVALID, "member \"%.*s\" comes twice", TD_STR_ARG(name));
}

td_code td_member_names_check(const td_str *names, size_t count, td_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!td_utf8_valid(names[i])) {
            return td_fail(err, TD_ERR_INVALID, "the name of member %zu is not UTF-8", i);
        }
        if (count <= FEW && search(names, i, names[i]) < i) {
            return fail_repeated(names[i], err);
        }
    }
    if (count <= FEW) {
        return TD_OK;
    }
    const td_str **sorted = td_alloc(NULL, count * sizeof *sorted);
    if (!sorted) {
        return td_fail_memory(err);
    }
    sort_names(names, count, sorted);
    td_code code = TD_OK;
    for (size_t i = 1; i < count && code == TD_OK; i++) {
        if (td_str_equal(*sorted[i - 1], *sorted[i])) {
            code = fail_repeated(*sorted[i], err);
        }
    }
    td_free(NULL, sorted, count * sizeof *sorted);
    return code;
}

td_code td_member_index_find(td_member_index *index, td_str name, size_t guess, td_arena *arena,
                             size_t *found, td_error *err)
{
    const td_str *names = index->members.names;
    size_t count = index->members.count;
    if (guess < count && td_str_equal(names[guess], name)) {
        *found = guess;
        return TD_OK;
    }
    if (count <= FEW) {
        *found = search(names, count, name);
        return TD_OK;
    }
    if (!index->sorted) {
        index->sorted = TD_ARENA_NEW(arena, const td_str *, count);
        if (!index->sorted) {
            return td_fail_memory(err);
        }
        sort_names(names, count, index->sorted);
    }
    const td_str *key = &name;
    const td_str **match = bsearch(&key, index->sorted, count, sizeof key, compare_names);
    *found = match ? (size_t)(*match - names) : count;
    return TD_OK;
}

td_code td_member_index_match(td_member_index *index, const td_str *names, size_t count,
                              td_arena *arena, size_t *order, td_error *err)
{
    size_t wanted = index->members.count;
    const td_str *extra = NULL;
    for (size_t i = 0; i < wanted; i++) {
        order[i] = count;
    }
    for (size_t i = 0; i < count; i++) {
        size_t member = 0;
        TD_TRY(td_member_index_find(index, names[i], i, arena, &member, err));
        if (member == wanted) {
            extra = extra ? extra : &names[i];
        } else if (order[member] != count) {
            return fail_repeated(names[i], err);
        } else {
            order[member] = i;
        }
    }
    for (size_t i = 0; i < wanted; i++) {
        if (order[i] == count) {
            td_str missing = index->members.names[i];
            return extra ? td_fail(err, TD_ERR_SHAPE,
                                   "inconsistent shape: expected member \"%.*s\", got \"%.*s\"",
                                   TD_STR_ARG(missing), TD_STR_ARG(*extra))
                         : td_fail(err, TD_ERR_SHAPE,
                                   "inconsistent shape: member \"%.*s\" is missing",
                                   TD_STR_ARG(missing));
        }
    }
    return extra ? td_fail(err, TD_ERR_SHAPE, "inconsistent shape: member \"%.*s\" is extra",
                           TD_STR_ARG(*extra))
                 : TD_OK;
}

static td_code fail_field(td_members members, td_str name, td_error *err)
{
    if (members.structure != TD_RECORD || members.count == 0) {
        return td_fail(err, TD_ERR_INVALID, "no field \"%.*s\" in %s, which has no named members",
                       TD_STR_ARG(name), td_structure_name(members.structure));
    }
    td_error_set(err, TD_ERR_INVALID, "no field \"%.*s\" in a record of %zu members",
                 TD_STR_ARG(name), members.count);
    for (size_t i = 0; i < TD_MIN(members.count, FEW); i++) {
        td_error_append(err, "%s \"%.*s\"", i ? "," : ":", TD_STR_ARG(members.names[i]));
    }
    return TD_ERR_INVALID;
}

td_code td_members_find(td_members members, td_member_key key, size_t *index, td_error *err)
{
    size_t count = members.structure == TD_ARRAY ? 0 : members.count;
    const char *owner = td_structure_name(members.structure);
    if (key.name.data) {
        *index = members.structure == TD_RECORD ? search(members.names, count, key.name) : count;
        return *index < count ? TD_OK : fail_field(members, key.name, err);
    }
    *index = (size_t)key.index;
    return *index < count
               ? TD_OK
               : td_fail(err, TD_ERR_INVALID, "no field %" PRId64 " in %s of %zu members",
                         key.index, owner, count);
}

td_code td_members_choose(td_members members, td_member_keys fields, td_arena *arena,
                          const size_t **indices, td_error *err)
{
    if (fields.count == 0) {
        return td_fail(err, TD_ERR_INVALID, "fields must name at least one member");
    }
    size_t *chosen = TD_ARENA_NEW(arena, size_t, fields.count);
    bool *taken = td_arena_zeroed(arena, members.count, sizeof *taken);
    if (!chosen || !taken) {
        return td_fail_memory(err);
    }
    td_member_index index = {.members = members};
    for (size_t i = 0; i < fields.count; i++) {
        td_member_key key = fields.keys[i];
        chosen[i] = SIZE_MAX;
        if (key.name.data && members.structure == TD_RECORD) {
            TD_TRY(td_member_index_find(&index, key.name, i, arena, &chosen[i], err));
        }
        if (chosen[i] >= members.count) {
            TD_TRY(td_members_find(members, key, &chosen[i], err));
        }
        if (taken[chosen[i]]) {
            td_error_set(err, TD_ERR_INVALID, "it comes twice in fields");
            return td_error_in_member(err, members.names, chosen[i]);
        }
        taken[chosen[i]] = true;
    }
    *indices = chosen;
    return TD_OK;
}
