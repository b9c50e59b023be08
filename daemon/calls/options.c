#include "daemon/calls/options.h"

#include <inttypes.h>

#include "base/name.h"

#define OPTION(upper, name, type) [TD_OPT_##upper] = {TD_STR_INIT(name), TD_AS_##type}

static const struct {
    td_str name;
    td_parameter_type type;
} known[TD_OPTION_COUNT] = {
    OPTION(ABSOLUTE, "absolute", BOOL),
    OPTION(AFTER, "after", TEXT),
    OPTION(ATTRS, "attrs", OBJECT),
    OPTION(AXIS, "axis", OBJECT),
    OPTION(BEFORE, "before", BOUND),
    OPTION(BINS, "bins", POSITIVE),
    OPTION(CAPACITY, "capacity", POSITIVE),
    OPTION(COUNT, "count", POSITIVE),
    OPTION(CREATE, "create", BOOL),
    OPTION(EXIST_OK, "exist_ok", BOOL),
    OPTION(EXPECT, "expect", OBJECT),
    OPTION(FIELD, "field", OBJECT),
    OPTION(FIELDS, "fields", OBJECT),
    OPTION(ID, "id", TEXT),
    OPTION(LIMIT, "limit", POSITIVE),
    OPTION(MAPPED, "mapped", BOOL),
    OPTION(MAX_ROWS, "max_rows", POSITIVE),
    OPTION(OP, "op", TEXT),
    OPTION(PATTERN, "pattern", PATTERN),
    OPTION(PERSIST, "persist", BOOL),
    OPTION(PLAIN, "plain", BOOL),
    OPTION(POINTS, "points", POSITIVE),
    OPTION(PRIORITIZED, "prioritized", BOOL),
    OPTION(Q, "q", OBJECT),
    OPTION(RANGE, "range", OBJECT),
    OPTION(RANK, "rank", INT),
    OPTION(REPEATS, "repeats", OBJECT),
    OPTION(REPLACE, "replace", BOOL),
    OPTION(RING, "ring", BOOL),
    OPTION(ROUND, "round", INT),
    OPTION(SEED, "seed", BITS),
    OPTION(SKIP_NAN, "skip_nan", BOOL),
    OPTION(START, "start", OBJECT), /* an index, or in `series` maybe a time */
    OPTION(STEP, "step", INT),
    OPTION(STOP, "stop", OBJECT),
    OPTION(SYNC, "sync", BOOL),
    OPTION(TEMPORARY, "temporary", BOOL),
    OPTION(TIME, "time", NUMBER),
    OPTION(TIMEOUT, "timeout", SECONDS),
    OPTION(TOKEN, "token", TEXT),
    OPTION(WEIGHT, "weight", NUMBER),
    OPTION(WORKER, "worker", INT32),
    OPTION(WRITER, "writer", BITS),
    OPTION(X, "x", TEXT),
};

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

td_code td_option_blame(td_option option, td_error *err)
{
    return td_error_prefix(err, "option \"%s\"", known[option].name.data);
}

static td_option find(td_str name, uint64_t allowed)
{
    for (; allowed; allowed &= allowed - 1) {
        td_option option = (td_option)__builtin_ctzll(allowed);
        if (td_str_equal(name, known[option].name)) {
            return option;
        }
    }
    return TD_OPTION_COUNT;
}

static td_code refuse_unknown(td_str name, uint64_t allowed, td_error *err)
{
    char names[TD_MESSAGE_MAX] = "none";
    for (int size = 0; allowed; allowed &= allowed - 1) {
        size += snprintf(names + size, sizeof names - (size_t)size, "%s%s", size ? ", " : "",
                         known[__builtin_ctzll(allowed)].name.data);
    }
    return td_fail(err, TD_ERR_INVALID, "unknown option \"%.*s\"; it takes %s", TD_STR_ARG(name),
                   names);
}

td_code td_options_read(const msgpack_object *object, uint64_t allowed, bool lenient,
                        td_options *options, td_error *err)
{
    options->given = 0;
    if (object->type == MSGPACK_OBJECT_NIL) {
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
        td_option option = find(name, allowed);
        if (option == TD_OPTION_COUNT && !lenient) {
            return refuse_unknown(name, allowed, err);
        }
        if (option == TD_OPTION_COUNT || pair->val.type == MSGPACK_OBJECT_NIL) {
            continue;
        }
        if (td_parameter_read(known[option].type, &pair->val, &options->values[option], err)) {
            return td_option_blame(option, err);
        }
        options->given |= (uint64_t)1 << option;
    }
    return TD_OK;
}
