#include "cli/field.h"

/* Takes one step from the front of `rest`, and moves `spec` to that member. What matches no member
 * is taken whole, for the daemon to refuse. */
static td_member_key take_step(td_str *rest, const msgpack_object **spec)
{
    const msgpack_object *record = get(*spec, "record"), *tuple = get(*spec, "tuple");
    td_member_key key = {.name = *rest};
    size_t taken = 0;
    for (uint32_t i = 0; record->type == MSGPACK_OBJECT_MAP && i < record->via.map.size; i++) {
        td_str name = {0};
        td_object_text(&record->via.map.ptr[i].key, &name);
        if (name.size > taken && name.size <= rest->size &&
            memcmp(name.data, rest->data, name.size) == 0 && strchr(".", rest->data[name.size])) {
            taken = key.name.size = name.size;
            *spec = &record->via.map.ptr[i].val;
        }
    }
    td_str digits = {rest->data, strcspn(rest->data, ".")};
    if (taken == 0 && read_integer(digits, &key.index)) {
        key.name = (td_str){0};
        taken = digits.size;
        if (tuple->type == MSGPACK_OBJECT_ARRAY && (uint64_t)key.index < tuple->via.array.size) {
            *spec = &tuple->via.array.ptr[key.index];
        }
    }
    taken = taken ? TD_MIN(taken + 1, rest->size) : rest->size;
    *rest = (td_str){rest->data + taken, rest->size - taken};
    return key;
}

td_member_keys find_field(session *self, const msgpack_object *spec)
{
    td_str rest = td_str_from(json_object_get_string(self->args->options[OPT_FIELD]));
    if (!rest.data) {
        return (td_member_keys){0};
    }
    td_member_key *keys = checked(TD_ARENA_NEW(&self->arena, td_member_key, rest.size));
    size_t count = 0;
    while (rest.size > 0) {
        keys[count++] = take_step(&rest, &spec);
    }
    return (td_member_keys){keys, count};
}

static json_object *json_keys(const td_member_key *keys, size_t count)
{
    json_object *list = checked(json_object_new_array());
    for (size_t i = 0; i < count; i++) {
        json_object_array_add(list, keys[i].name.data ? json_text(keys[i].name)
                                                      : json_integer(keys[i].index));
    }
    return list;
}

td_code ask_about_field(session *self, request question, const msgpack_object **result,
                        td_error *err)
{
    if (self->args->options[OPT_FIELD]) {
        const msgpack_object *info = NULL;
        td_code code = ask(self, request_new("info", subject(self)), &info, err);
        if (code != TD_OK) {
            request_free(&question);
            return code;
        }
        td_member_keys path = find_field(self, get(info, "spec"));
        request_set(&question, "field", json_keys(path.keys, path.count));
    }
    return ask(self, question, result, err);
}

void request_member(request *question, td_member_keys path)
{
    if (path.keys) {
        request_set(question, "fields", json_keys(path.keys, 1));
    }
}

td_code pick_member(td_value *rows, td_member_keys path, td_error *err)
{
    if (path.keys) {
        td_member_keys below = {path.count > 1 ? path.keys + 1 : NULL, path.count - 1};
        const td_value *found = NULL;
        TD_TRY(td_value_find_field(&rows->members[0], below, &found, err));
        *rows = *found;
    }
    return TD_OK;
}
