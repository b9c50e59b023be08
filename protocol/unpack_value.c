/* Tells the forms of a value apart, and reads tuples and records. */
#include "protocol/forms.h"
#include "tensor/members.h"

/* What an object holds. In the last, a bare array is a list of rows whatever the spec. */
typedef enum holding {
    ONE_ROW = TD_ONE_ROW,
    MANY_ROWS = TD_MANY_ROWS,
    LISTED_ROWS,
} holding;

static td_code read_value(const td_unpacker *unpacker, const msgpack_object *object,
                          const td_spec *hint, holding holds, td_value *value, td_error *err);

/* Finds the members of a tuple or record. Anything else has the structure TD_ARRAY. */
static td_code find_members(const msgpack_object *object, const td_spec *hint,
                            td_member_objects *members, td_error *err)
{
    *members = (td_member_objects){TD_ARRAY, 0, object};
    if (object->type == MSGPACK_OBJECT_ARRAY && hint && hint->structure == TD_TUPLE) {
        *members = (td_member_objects){TD_TUPLE, object->via.array.size, object};
    }
    if (object->type != MSGPACK_OBJECT_MAP) {
        return TD_OK;
    }
    td_map_keys keys;
    td_map_keys_read(object, &keys);
    bool is_array = keys.form == TD_MAP_TENSOR || keys.form == TD_MAP_NUMPY;
    return is_array ? TD_OK : td_unwrap(object, keys.form, members, err);
}

/* Gives `value` its structure and names, and room for its members. */
static td_code start_members(const td_unpacker *unpacker, const td_member_objects *objects,
                             const td_spec *hint, td_value *value, td_error *err)
{
    if (objects->count == 0 && !(hint && hint->structure == objects->structure)) {
        return td_fail(err, hint ? TD_ERR_SHAPE : TD_ERR_INVALID, "%sgot %s with no members",
                       hint ? "inconsistent shape: " : "", td_structure_name(objects->structure));
    }
    if (!hint && unpacker->limits) {
        TD_TRY(td_field_count_check(objects->count, unpacker->limits, err));
    }
    *value = (td_value){.structure = objects->structure,
                        .count = objects->count,
                        .members = TD_ARENA_NEW(unpacker->arena, td_value, objects->count)};
    if (!value->members) {
        return td_fail_memory(err);
    }
    TD_TRY(td_unpack_member_names(objects, unpacker->arena, &value->names, err));
    /* Against a hint, td_conform finds bad names when it matches them. */
    return value->names && !hint ? td_member_names_check(value->names, value->count, err) : TD_OK;
}

static td_code read_members(const td_unpacker *unpacker, const td_member_objects *objects,
                            const td_spec *hint, holding holds, td_value *value, td_error *err)
{
    td_value *members = (td_value *)value->members; /* made by start_members */
    size_t hints = hint && hint->structure == value->structure ? hint->count : 0;
    td_member_index index = {.members = {value->structure, hints, hints ? hint->names : NULL}};
    for (size_t i = 0; i < value->count; i++) {
        size_t match = i;
        if (hints && value->names) {
            TD_TRY(td_member_index_find(&index, value->names[i], i, unpacker->arena, &match, err));
        }
        if (hint && match >= hints) { /* td_conform will refuse it, whatever it holds */
            members[i] = (td_value){.array = {.rank = TD_UNKNOWN_RANK}};
        } else if (read_value(unpacker, td_member_object(objects, i),
                              hint ? &hint->members[match] : NULL, holds, &members[i], err)) {
            return td_error_in_member(err, value->names, i);
        }
    }
    return TD_OK;
}

/* Sets order[i] to the place in `row` of the member that is at i in `first`. */
static td_code match_row(const td_member_objects *row, td_member_index *first, td_arena *arena,
                         size_t *order, td_error *err)
{
    td_members wanted = first->members;
    if (row->structure != wanted.structure) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected %s, got %s",
                       td_structure_name(wanted.structure), td_object_kind(row->container));
    }
    if (row->structure == TD_RECORD) {
        const td_str *names = NULL;
        TD_TRY(td_unpack_member_names(row, arena, &names, err));
        return td_member_index_match(first, names, row->count, arena, order, err);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        order[i] = i;
    }
    return row->count == wanted.count
               ? TD_OK
               : td_fail(err, TD_ERR_SHAPE, "inconsistent shape: expected a tuple of %zu, got %zu",
                         wanted.count, row->count);
}

/* Turns rows that have the members of `value` into a list of rows for each member. */
static td_code transpose(msgpack_object_array rows, const td_spec *hint, const td_value *value,
                         td_arena *arena, msgpack_object *columns, td_error *err)
{
    size_t *order = TD_ARENA_NEW(arena, size_t, value->count);
    msgpack_object *cells = td_arena_array(arena, rows.size, value->count * sizeof *cells);
    if (!order || !cells) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < value->count; i++) {
        columns[i] =
            (msgpack_object){MSGPACK_OBJECT_ARRAY, {.array = {rows.size, cells + i * rows.size}}};
    }
    td_member_index index = {.members = TD_MEMBERS(value)};
    for (size_t at = 0; at < rows.size; at++) {
        td_member_objects row;
        if (find_members(&rows.ptr[at], hint, &row, err) ||
            match_row(&row, &index, arena, order, err)) {
            return td_error_prefix(err, "row %zu", at);
        }
        for (size_t i = 0; i < value->count; i++) {
            cells[i * rows.size + at] = *td_member_object(&row, order[i]);
        }
    }
    return TD_OK;
}

/* Reads rows that are each a tuple or record, as `first` is. */
static td_code read_rows(const td_unpacker *unpacker, msgpack_object_array rows,
                         const td_member_objects *first, const td_spec *hint, td_value *value,
                         td_error *err)
{
    td_arena *arena = unpacker->arena;
    if (hint) {
        *value = (td_value){.structure = hint->structure,
                            .count = hint->count,
                            .members = TD_ARENA_NEW(arena, td_value, hint->count),
                            .names = hint->names};
    } else {
        TD_TRY(start_members(unpacker, first, NULL, value, err));
    }
    msgpack_object *columns = TD_ARENA_NEW(arena, msgpack_object, value->count);
    if (!columns || !value->members) {
        return td_fail_memory(err);
    }
    TD_TRY(transpose(rows, hint, value, arena, columns, err));
    msgpack_object list = {MSGPACK_OBJECT_ARRAY, {.array = {(uint32_t)value->count, columns}}};
    td_member_objects objects = {TD_TUPLE, value->count, &list};
    return read_members(unpacker, &objects, hint, LISTED_ROWS, value, err);
}

/* In extend, a bare array for a tuple holds its columns, as `plain` gives them. It can hold rows
 * only if they are wrapped, and the first member is not a tuple too. */
static bool holds_columns(const msgpack_object *first, const td_spec *hint)
{
    bool wrapped = first->type == MSGPACK_OBJECT_MAP && first->via.map.size == 1 &&
                   td_object_get(first, "tuple");
    return !wrapped || hint->members[0].structure == TD_TUPLE;
}

static td_code read_array(const td_unpacker *unpacker, const msgpack_object *object,
                          const td_spec *hint, holding holds, td_value *value, td_error *err)
{
    const td_spec *array_hint = hint && hint->structure == TD_ARRAY ? hint : NULL;
    value->structure = TD_ARRAY;
    value->count = 0;
    value->members = NULL;
    value->names = NULL;
    if (object->type == MSGPACK_OBJECT_BIN && array_hint && td_spec_takes_raw(hint)) {
        td_str bytes = {object->via.bin.ptr, object->via.bin.size};
        return td_array_from_raw(bytes, (td_form)holds, hint, unpacker->arena, &value->array, err);
    }
    return td_unpack_nested(unpacker, object, array_hint, &value->array, err);
}

static td_code read_list(const td_unpacker *unpacker, const msgpack_object *list,
                         const td_spec *hint, holding holds, td_value *value, td_error *err)
{
    msgpack_object_array items = list->via.array;
    bool for_tuple = hint && hint->structure == TD_TUPLE;
    if (holds != ONE_ROW && items.size == 0) {
        return read_array(unpacker, list, hint, holds, value, err);
    }
    if (for_tuple && (holds == ONE_ROW || (holds == MANY_ROWS && holds_columns(items.ptr, hint)))) {
        td_member_objects objects = {TD_TUPLE, items.size, list};
        TD_TRY(start_members(unpacker, &objects, hint, value, err));
        return read_members(unpacker, &objects, hint, holds, value, err);
    }
    td_member_objects first = {0};
    if (holds != ONE_ROW && !(hint && hint->structure == TD_ARRAY)) {
        TD_TRY(find_members(items.ptr, hint, &first, err));
    }
    return first.structure == TD_ARRAY ? read_array(unpacker, list, hint, holds, value, err)
                                       : read_rows(unpacker, items, &first, hint, value, err);
}

static td_code read_value(const td_unpacker *unpacker, const msgpack_object *object,
                          const td_spec *hint, holding holds, td_value *value, td_error *err)
{
    hint = hint && td_spec_is_open(hint) ? NULL : hint;
    if (object->type == MSGPACK_OBJECT_ARRAY) {
        return read_list(unpacker, object, hint, holds, value, err);
    }
    if (object->type != MSGPACK_OBJECT_MAP) {
        return read_array(unpacker, object, hint, holds, value, err);
    }
    td_map_keys keys;
    td_map_keys_read(object, &keys);
    if (keys.form == TD_MAP_TENSOR || keys.form == TD_MAP_NUMPY) {
        value->structure = TD_ARRAY; /* clearing all of it would clear the array twice */
        value->count = 0;
        value->members = NULL;
        value->names = NULL;
        td_code code = td_unpack_tensor(unpacker, &keys, &value->array, err);
        /* td_unpack_nested meets the same error, and keeps it for later. */
        return code == TD_ERR_DTYPE ? read_array(unpacker, object, hint, holds, value, err) : code;
    }
    td_member_objects objects;
    TD_TRY(td_unwrap(object, keys.form, &objects, err));
    TD_TRY(start_members(unpacker, &objects, hint, value, err));
    return read_members(unpacker, &objects, hint, holds, value, err);
}

td_code td_unpack_value(const td_unpacker *unpacker, const msgpack_object *object,
                        const td_spec *hint, td_form form, td_value *value, td_error *err)
{
    td_error scratch; /* a refusal passes through it, and success must leave `err` alone */
    td_code code = read_value(unpacker, object, hint, (holding)form, value, &scratch);
    if (code != TD_OK) {
        *err = scratch;
        return code;
    }
    /* With no hint and one row, no shape can be wrong, and td_conform may never be called. */
    return hint || form == TD_MANY_ROWS ? TD_OK : td_value_refusal(value, err);
}
