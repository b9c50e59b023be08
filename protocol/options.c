#include "protocol/options.h"

#include <inttypes.h>

#include "base/name.h"

#define OPTION(upper, name, type) [TD_OPT_##upper] = {TD_STR_INIT(name), TD_AS_##type},

static const struct {
    td_str name;
    td_parameter_type type;
} known[TD_OPTION_COUNT] = {TD_OPTIONS(OPTION)};

static td_code read_integer(td_parameter_type type, const msgpack_object *object, int64_t *value,
                            td_error *err)
{
    if (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && type != TD_AS_INT) {
        *value =
            (int64_t)(type == TD_AS_BITS ? object->via.u64 : TD_MIN(object->via.u64, INT64_MAX));
    } else {
        TD_TRY(td_unpack_int(object, value, err));
    }
    if (type == TD_AS_POSITIVE && *value < 1) {
        return td_fail(err, TD_ERR_INVALID, "expected at least 1, got %" PRId64, *value);
    }
    if (type == TD_AS_INT32 && (*value < INT32_MIN || *value > INT32_MAX)) {
        return td_fail(err, TD_ERR_INVALID, "expected an int32, got %" PRId64, *value);
    }
    return TD_OK;
}

td_code td_parameter_read(td_parameter_type type, const msgpack_object *object,
                          td_parameter *parameter, td_error *err)
{
    switch (type) {
    case TD_NO_PARAMETER:
    case TD_AS_OBJECT:
    case TD_AS_VALUE:
    case TD_AS_ROWS:
    case TD_AS_ARRAYS:
    case TD_AS_METRICS:
        parameter->object = object;
        return TD_OK;
    case TD_AS_BOOL:
        return td_unpack_bool(object, &parameter->flag, err);
    case TD_AS_NUMBER:
        return td_unpack_double(object, &parameter->number, err);
    case TD_AS_SECONDS:
        TD_TRY(td_unpack_double(object, &parameter->number, err));
        return parameter->number >= 0
                   ? TD_OK
                   : td_fail(err, TD_ERR_INVALID, "expected 0 or more seconds, got %g",
                             parameter->number);
    case TD_AS_TEXT:
        return td_unpack_text(object, &parameter->text, err);
    case TD_AS_NAME:
        TD_TRY(td_unpack_text(object, &parameter->text, err));
        return td_name_check(parameter->text, err);
    case TD_AS_PATTERN:
        TD_TRY(td_unpack_text(object, &parameter->text, err));
        return td_pattern_check(parameter->text, err);
    default:
        return read_integer(type, object, &parameter->integer, err);
    }
}

const char *td_option_name(td_option option)
{
    return known[option].name.data;
}

td_code td_option_blame(td_option option, td_error *err)
{
    td_error_add_text(err, "option", td_option_name(option));
    return td_error_prefix(err, "option \"%s\"", td_option_name(option));
}

td_option td_option_find(td_str name, const td_option *allowed)
{
    while (*allowed && !td_str_equal(name, known[*allowed].name)) {
        allowed++;
    }
    return *allowed;
}

td_parameter_type td_option_packing(td_str name)
{
    for (size_t i = 0; i < TD_OPTION_COUNT; i++) {
        td_parameter_type type = known[i].type;
        if ((type == TD_AS_VALUE || type == TD_AS_ARRAYS) && td_str_equal(name, known[i].name)) {
            return type;
        }
    }
    return TD_AS_OBJECT;
}

static td_code refuse_unknown(td_str name, const td_option *allowed, td_error *err)
{
    char names[TD_MESSAGE_MAX] = "none", given[48];
    for (int size = 0; *allowed; allowed++) {
        size += snprintf(names + size, sizeof names - (size_t)size, "%s%s", size ? ", " : "",
                         td_option_name(*allowed));
    }
    snprintf(given, sizeof given, "%.*s", TD_STR_ARG(name));
    td_error_set(err, TD_ERR_INVALID, "unknown option \"%.*s\"; it takes %s", TD_STR_ARG(name),
                 names);
    td_error_add_text(err, "option", given);
    td_error_add_number(err, "unknown", 1);
    return TD_ERR_INVALID;
}

td_code td_options_read(const msgpack_object *object, const td_option *allowed, bool lenient,
                        td_options *options, td_error *err)
{
    memset(options->given, 0, sizeof options->given);
    options->given_count = 0;
    if (!object || object->type == MSGPACK_OBJECT_NIL) {
        return TD_OK;
    }
    if (object->type != MSGPACK_OBJECT_MAP) {
        return td_fail(err, TD_ERR_INVALID, "expected a map of options after the arguments, got %s",
                       td_object_kind(object));
    }
    for (uint32_t i = 0; i < object->via.map.size; i++) {
        const msgpack_object_kv *pair = &object->via.map.ptr[i];
        td_str name;
        if (td_unpack_text(&pair->key, &name, err) != TD_OK) {
            return td_error_prefix(err, "an option's name");
        }
        td_option option = td_option_find(name, allowed);
        if (option == TD_NO_OPTION && !lenient) {
            return refuse_unknown(name, allowed, err);
        }
        if (option == TD_NO_OPTION || pair->val.type == MSGPACK_OBJECT_NIL) {
            continue;
        }
        if (td_parameter_read(known[option].type, &pair->val, &options->values[option], err)) {
            return td_option_blame(option, err);
        }
        options->given_count += !td_option_given(options, option);
        options->given[option / 64] |= (uint64_t)1 << option % 64;
    }
    return TD_OK;
}
