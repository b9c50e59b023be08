#include "protocol/message.h"

#include "protocol/head.h"
#include "protocol/unpack.h"

static bool is_at_most(const msgpack_object *object, uint64_t most)
{
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= most;
}

/* Takes the type, and the id if there is one, from a message's first `count` elements. */
static bool read_start(const msgpack_object *parts, size_t count, td_message *message)
{
    /* One by one, since compilers clear this much with an instruction that is slow to start. */
    message->type = TD_REQUEST;
    message->has_id = false;
    message->id = 0;
    message->method = (td_str){0};
    message->params = (msgpack_object_array){0};
    message->error = (msgpack_object){0};
    message->result = (msgpack_object){0};
    if (count == 0 || !is_at_most(&parts[0], TD_NOTIFICATION)) {
        return false;
    }
    message->type = (td_message_type)parts[0].via.u64;
    if (message->type != TD_NOTIFICATION && count > 1 && is_at_most(&parts[1], UINT32_MAX)) {
        message->has_id = true;
        message->id = (uint32_t)parts[1].via.u64;
    }
    return true;
}

td_code td_message_from_object(const msgpack_object *object, td_message *message, td_error *err)
{
    size_t count = object->type == MSGPACK_OBJECT_ARRAY ? object->via.array.size : 0;
    const msgpack_object *parts = count ? object->via.array.ptr : NULL;
    if (!read_start(parts, count, message) || count != (message->type == TD_NOTIFICATION ? 3 : 4)) {
        return td_fail(err, TD_ERR_PROTOCOL,
                       "expected [0, id, method, params] or [2, method, params], got %s%s",
                       td_object_kind(object), count ? " of another form" : "");
    }
    bool needs_id = message->type == TD_REQUEST ||
                    (message->type == TD_RESPONSE && parts[1].type != MSGPACK_OBJECT_NIL);
    if (needs_id && !message->has_id) {
        return td_fail(err, TD_ERR_PROTOCOL, "an id must be an integer from 0 to 4294967295");
    }
    const msgpack_object *method = &parts[count - 2], *params = &parts[count - 1];
    if (message->type == TD_RESPONSE) {
        message->error = parts[2];
        message->result = parts[3];
        return TD_OK;
    }
    if (!td_object_text(method, &message->method)) {
        return td_fail(err, TD_ERR_PROTOCOL, "a method must be text, got %s",
                       td_object_kind(method));
    }
    if (params->type == MSGPACK_OBJECT_NIL) { /* as Go sends an empty slice */
        return TD_OK;
    }
    if (params->type != MSGPACK_OBJECT_ARRAY) {
        return td_fail(err, TD_ERR_PROTOCOL, "params must be an array, got %s",
                       td_object_kind(params));
    }
    message->params = params->via.array;
    return TD_OK;
}

/* Reads an integer that is whole and not negative, and moves past it. */
static bool peek_unsigned(const uint8_t **at, const uint8_t *end, msgpack_object *object)
{
    if (*at == end || td_head_size(**at) > 1) {
        return false;
    }
    td_head head = td_head_read(*at);
    bool is_signed = head.type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
    if ((!is_signed && head.type != MSGPACK_OBJECT_POSITIVE_INTEGER) ||
        head.body >= (size_t)(end - *at)) {
        return false;
    }
    const uint8_t *digits = head.body ? *at + 1 : *at;
    object->type = MSGPACK_OBJECT_POSITIVE_INTEGER;
    object->via.u64 = td_read_big_endian(digits, TD_MAX(head.body, 1));
    *at += 1 + head.body;
    return !is_signed || digits[0] < 0x80;
}

bool td_message_peek(const char *data, size_t size, td_message *message)
{
    const uint8_t *at = (const uint8_t *)data;
    *message = (td_message){0};
    if (size == 0 || size < td_head_size(*at) || td_head_read(at).type != MSGPACK_OBJECT_ARRAY) {
        return false;
    }
    const uint8_t *end = at + size;
    td_head head = td_head_read(at);
    at += head.size;
    msgpack_object parts[2];
    size_t count = 0;
    while (count < TD_MIN(head.children, 2) && peek_unsigned(&at, end, &parts[count])) {
        count++;
    }
    return read_start(parts, count, message) &&
           (message->type == TD_NOTIFICATION || (message->type == TD_REQUEST && message->has_id));
}

static void read_error_data(const msgpack_object_map *data, td_error *err)
{
    for (uint32_t i = 0; i < data->size; i++) {
        const msgpack_object *value = &data->ptr[i].val;
        char key[TD_ERROR_DATA_SIZE], copy[TD_ERROR_DATA_SIZE];
        td_str text;
        if (!td_object_text(&data->ptr[i].key, &text) || !td_utf8_valid(text)) {
            continue;
        }
        snprintf(key, sizeof key, "%.*s", TD_STR_ARG(text));
        if (is_at_most(value, INT64_MAX)) {
            td_error_add_number(err, key, (int64_t)value->via.u64);
        } else if (td_object_text(value, &text)) {
            snprintf(copy, sizeof copy, "%.*s", TD_STR_ARG(text));
            td_error_add_text(err, key, copy);
        }
    }
}

td_code td_message_error(const td_message *response, td_error *err)
{
    const msgpack_object *error = &response->error;
    if (error->type == MSGPACK_OBJECT_NIL) {
        return TD_OK;
    }
    td_str text = {0};
    if (error->type != MSGPACK_OBJECT_ARRAY || error->via.array.size < 2 ||
        !is_at_most(&error->via.array.ptr[0], TD_ERR_CONNECTION - 1) ||
        error->via.array.ptr[0].via.u64 == TD_OK ||
        !td_object_text(&error->via.array.ptr[1], &text)) {
        return td_fail(err, TD_ERR_PROTOCOL, "expected an error as [code, message], got %s",
                       td_object_kind(error));
    }
    td_code code = (td_code)error->via.array.ptr[0].via.u64;
    td_error_set(err, code, "%.*s", (int)TD_MIN(text.size, TD_MESSAGE_MAX), text.data);
    if (error->via.array.size > 2 && error->via.array.ptr[2].type == MSGPACK_OBJECT_MAP) {
        read_error_data(&error->via.array.ptr[2].via.map, err);
    }
    return code;
}
