#include "daemon/methods/life.h"

#include <math.h>

static void pack_unless_empty(td_packer *packer, const char *key, td_str text)
{
    td_pack_str_if(td_pack_key(packer, key), text.size > 0, text);
}

static void pack_error(td_packer *packer, const td_run_life *life)
{
    if (life->texts[TD_ERROR_TYPE].size == 0) {
        td_pack_nil(packer);
        return;
    }
    td_pack_map(packer, 3);
    td_pack_int(td_pack_key(packer, "worker"), life->figures.error_worker);
    td_pack_str(td_pack_key(packer, "type"), life->texts[TD_ERROR_TYPE]);
    td_pack_str(td_pack_key(packer, "message"), life->texts[TD_ERROR_MESSAGE]);
}

static void pack_origin(td_packer *packer, const td_run_life *life)
{
    if (life->figures.start == 0) {
        td_pack_nil(packer);
        return;
    }
    td_pack_map(packer, 6);
    pack_unless_empty(packer, "host", life->texts[TD_ORIGIN_HOST]);
    td_pack_int_if(td_pack_key(packer, "pid"), life->figures.pid != 0, life->figures.pid);
    pack_unless_empty(packer, "command", life->texts[TD_ORIGIN_COMMAND]);
    pack_unless_empty(packer, "commit", life->texts[TD_ORIGIN_COMMIT]);
    td_pack_double(td_pack_key(packer, "start"), life->figures.start);
    td_pack_double_if(td_pack_key(packer, "end"), life->figures.end != 0, life->figures.end);
}

void td_pack_run_life(td_packer *packer, const td_run_life *life)
{
    pack_unless_empty(packer, "status", td_str_from(td_run_status_name(life->figures.status)));
    pack_error(td_pack_key(packer, "error"), life);
    pack_origin(td_pack_key(packer, "origin"), life);
    const td_resume *resumes = life->lists[TD_RESUMES].items;
    td_pack_array(td_pack_key(packer, "resumes"), life->lists[TD_RESUMES].count);
    for (size_t i = 0; i < life->lists[TD_RESUMES].count; i++) {
        td_pack_map(packer, 3);
        td_pack_int(td_pack_key(packer, "step"), resumes[i].step);
        td_pack_int_if(td_pack_key(packer, "worker"), resumes[i].has_worker, resumes[i].worker);
        td_pack_double(td_pack_key(packer, "time"), resumes[i].time);
    }
}

/* A member of a map. Its value is left as it is if the member is missing or nil. */
typedef struct member {
    const char *key;
    td_parameter value;
    td_parameter_type type;
    bool given;
} member;

static td_code read_member(const msgpack_object *object, member *into, td_error *err)
{
    into->given = true;
    TD_TRY(td_parameter_read(into->type, object, &into->value, err));
    if (into->type == TD_AS_NUMBER && !isfinite(into->value.number)) {
        return td_fail(err, TD_ERR_INVALID, "expected a finite time");
    }
    if (into->type == TD_AS_TEXT &&
        (into->value.text.size > TD_LIFE_TEXT_MAX || !td_utf8_valid(into->value.text))) {
        return td_fail(err, TD_ERR_INVALID, "expected at most %d bytes of UTF-8", TD_LIFE_TEXT_MAX);
    }
    return TD_OK;
}

/* Other members are passed over, so that a later daemon's records can be copied here. */
static td_code read_members(const msgpack_object *map, member *members, size_t count, td_error *err)
{
    if (map->type != MSGPACK_OBJECT_MAP) {
        return td_fail_expected(err, "a map", map);
    }
    for (size_t i = 0; i < count; i++) {
        const msgpack_object *object = td_object_get(map, members[i].key);
        if (object && object->type != MSGPACK_OBJECT_NIL &&
            read_member(object, &members[i], err) != TD_OK) {
            return td_error_prefix(err, "%s", members[i].key);
        }
    }
    return TD_OK;
}

static td_code read_status(td_call *call, td_run_life *life, td_error *err)
{
    td_str name = td_option_text(&call->options, TD_OPT_STATUS);
    for (td_run_status status = TD_RUN_RUNNING; status <= TD_RUN_CRASHED; status++) {
        if (td_str_is(name, td_run_status_name(status))) {
            life->figures.status = status;
            return TD_OK;
        }
    }
    return td_fail(err, TD_ERR_INVALID,
                   "expected running, finished, failed or crashed, got \"%.*s\"", TD_STR_ARG(name));
}

static td_code read_error(td_call *call, td_run_life *life, td_error *err)
{
    member members[] = {{.key = "worker", .type = TD_AS_INT32},
                        {.key = "type", .type = TD_AS_TEXT, .value.text = {0}},
                        {.key = "message", .type = TD_AS_TEXT, .value.text = {0}}};
    TD_TRY(read_members(td_option_object(&call->options, TD_OPT_ERROR), members, TD_COUNT(members),
                        err));
    life->figures.error_worker = (int32_t)members[0].value.integer;
    life->texts[TD_ERROR_TYPE] =
        members[1].value.text.size ? members[1].value.text : TD_STR("Error");
    life->texts[TD_ERROR_MESSAGE] = members[2].value.text;
    return TD_OK;
}

static td_code read_origin(td_call *call, td_run_life *life, td_error *err)
{
    member members[] = {{.key = "host", .type = TD_AS_TEXT, .value.text = {0}},
                        {.key = "command", .type = TD_AS_TEXT, .value.text = {0}},
                        {.key = "commit", .type = TD_AS_TEXT, .value.text = {0}},
                        {.key = "pid", .type = TD_AS_INT},
                        {.key = "start", .type = TD_AS_NUMBER},
                        {.key = "end", .type = TD_AS_NUMBER}};
    TD_TRY(read_members(td_option_object(&call->options, TD_OPT_ORIGIN), members, TD_COUNT(members),
                        err));
    for (size_t i = TD_ORIGIN_HOST; i <= TD_ORIGIN_COMMIT; i++) {
        life->texts[i] = members[i - TD_ORIGIN_HOST].value.text;
    }
    life->figures.pid = members[3].value.integer;
    life->figures.start = members[4].value.number;
    life->figures.end = members[5].value.number;
    return TD_OK;
}

static td_code read_resumes(td_call *call, td_run_life *life, td_error *err)
{
    const msgpack_object *list = td_option_object(&call->options, TD_OPT_RESUMES);
    if (list->type != MSGPACK_OBJECT_ARRAY) {
        return td_fail_expected(err, "an array", list);
    }
    size_t count = list->via.array.size;
    td_resume *resumes = TD_ARENA_NEW(call->arena, td_resume, count);
    if (!resumes) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        member members[] = {{.key = "step", .type = TD_AS_INT},
                            {.key = "time", .type = TD_AS_NUMBER, .value.number = call->change.now},
                            {.key = "worker", .type = TD_AS_INT32}};
        TD_TRY(read_members(&list->via.array.ptr[i], members, TD_COUNT(members), err));
        if (!members[0].given) {
            return td_fail(err, TD_ERR_INVALID, "expected each resume to have a step");
        }
        resumes[i] = (td_resume){members[0].value.integer, members[1].value.number,
                                 (int32_t)members[2].value.integer, members[2].given};
    }
    life->lists[TD_RESUMES] = (td_life_list){resumes, count};
    return TD_OK;
}

td_code td_call_report(td_call *call, td_run_report *report, td_error *err)
{
    static const struct {
        td_option option;
        td_code (*read)(td_call *call, td_run_life *life, td_error *err);
    } parts[] = {{TD_OPT_STATUS, read_status},
                 {TD_OPT_ERROR, read_error},
                 {TD_OPT_ORIGIN, read_origin},
                 {TD_OPT_RESUMES, read_resumes}};
    const td_options *given = &call->options;
    *report = (td_run_report){.has_status = td_option_given(given, TD_OPT_STATUS),
                              .has_error = td_option_given(given, TD_OPT_ERROR),
                              .has_origin = td_option_given(given, TD_OPT_ORIGIN)};
    for (size_t i = 0; i < TD_COUNT(parts); i++) {
        if (td_option_given(given, parts[i].option) &&
            parts[i].read(call, &report->life, err) != TD_OK) {
            return td_option_blame(parts[i].option, err);
        }
    }
    return TD_OK;
}
