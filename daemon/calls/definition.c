#include "daemon/calls/definition.h"

#include "daemon/calls/attrs.h"
#include "daemon/calls/parameters.h"

static td_code read_setting(size_t which, const msgpack_object *object, td_setting *setting,
                            td_error *err)
{
    setting->given = true;
    if (!td_object_text(object, &setting->text) &&
        td_unpack_double(object, &setting->number, err) != TD_OK) {
        return td_fail(err, TD_ERR_INVALID, "expected text or a number, got %s",
                       td_object_kind(object));
    }
    return td_setting_check(which, setting, err);
}

static td_code read_settings(const td_options *given, td_arena *arena, const td_settings **read,
                             td_error *err)
{
    static const td_option options[] = {
#define X(option, ...) TD_OPT_##option,
        TD_SETTINGS(X)
#undef X
    };
    td_settings *settings = NULL;
    for (size_t i = 0; i < TD_SETTING_COUNT; i++) {
        const msgpack_object *object = td_option_object(given, options[i]);
        if (object && !settings && !(settings = td_arena_zeroed(arena, 1, sizeof *settings))) {
            return td_fail_memory(err);
        }
        if (object && read_setting(i, object, &settings->all[i], err) != TD_OK) {
            return td_option_blame(options[i], err);
        }
    }
    *read = settings;
    return TD_OK;
}

td_code td_create_options_read(const td_options *given, const td_connection *connection,
                               td_arena *arena, td_create_options *options, td_error *err)
{
    *options = (td_create_options){
        .capacity = td_option_int(given, TD_OPT_CAPACITY, 0),
        .max_rows = td_option_int(given, TD_OPT_MAX_ROWS, 0),
        .persist = td_persist_from(given),
        .owner = td_option_flag(given, TD_OPT_TEMPORARY, false) ? connection->id : 0,
        .exist_ok = td_option_flag(given, TD_OPT_EXIST_OK, false),
    };
    if (td_option_given(given, TD_OPT_OP)) {
        TD_TRY(td_op_parse(td_option_text(given, TD_OPT_OP), &options->op, err));
    }
    TD_TRY(read_settings(given, arena, &options->settings, err));
    return td_attrs_read(td_option_object(given, TD_OPT_ATTRS), &connection->server->config->limits,
                         arena, &options->attrs, err);
}

/* What is wrong inside a bin is the fault of one write, and no damage to its connection. */
static td_code open_map(const msgpack_object *create, td_arena *arena, msgpack_object *map,
                        td_error *err)
{
    *map = *create;
    if (create->type == MSGPACK_OBJECT_BIN &&
        td_object_read(create->via.bin.ptr, create->via.bin.size, arena, map, err) != TD_OK) {
        return err->code = err->code == TD_ERR_PROTOCOL ? TD_ERR_INVALID : err->code;
    }
    if (map->type != MSGPACK_OBJECT_MAP) {
        return td_fail(err, TD_ERR_INVALID, "expected a boolean or a definition, got %s",
                       td_object_kind(map));
    }
    return TD_OK;
}

static td_code read_definition(const msgpack_object *create, const td_connection *connection,
                               td_arena *arena, td_creation *creation, td_error *err)
{
    msgpack_object map;
    TD_TRY(open_map(create, arena, &map, err));
    td_spec *spec = TD_ARENA_NEW(arena, td_spec, 1);
    msgpack_object_kv *others = TD_ARENA_NEW(arena, msgpack_object_kv, map.via.map.size);
    if (!spec || !others) {
        return td_fail_memory(err);
    }
    *spec = TD_OPEN_SPEC;
    const msgpack_object *given_spec = td_object_get(&map, "spec");
    if (given_spec && given_spec->type != MSGPACK_OBJECT_NIL) {
        TD_TRY(td_unpack_spec(given_spec, &connection->server->config->limits, arena, spec, err));
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < map.via.map.size; i++) {
        if (&map.via.map.ptr[i].val != given_spec) {
            others[count++] = map.via.map.ptr[i];
        }
    }
    map.via.map = (msgpack_object_map){count, others};
    td_options given;
    TD_TRY(td_options_read(&map, td_methods[TD_METHOD_CREATE].options, false, &given, err));
    creation->spec = spec;
    return td_create_options_read(&given, connection, arena, &creation->options, err);
}

td_code td_creation_read_definition(const msgpack_object *create, const td_connection *connection,
                                    td_arena *arena, td_creation *creation, td_error *err)
{
    return read_definition(create, connection, arena, creation, err) == TD_OK
               ? TD_OK
               : td_option_blame(TD_OPT_CREATE, err);
}
