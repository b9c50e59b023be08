/* MessagePack-RPC messages. */
#ifndef TD_PROTOCOL_MESSAGE_H
#define TD_PROTOCOL_MESSAGE_H

#include <msgpack.h>

#include "base/arena.h"
#include "protocol/scan.h"

#define TD_PROTOCOL_VERSION 1

typedef enum td_message_type {
    TD_REQUEST = 0,
    TD_RESPONSE = 1,
    TD_NOTIFICATION = 2,
} td_message_type;

typedef struct td_message {
    td_message_type type;
    bool has_id;
    uint32_t id;
    td_str method;                /* of a request or notification */
    msgpack_object_array params;  /* likewise */
    msgpack_object error, result; /* of a response */
} td_message;

/* Builds msgpack-c's tree for one whole value that `scanner` has passed. The tree lives in the
 * arena, so it is charged to its budget, and borrows strings and bins from `data`. Fails only with
 * `limit`, for memory. */
td_code td_object_parse(const char *data, const td_scanner *scanner, td_arena *arena,
                        msgpack_object *object, td_error *err);

/* Scans and parses `size` bytes that must be exactly one value. */
td_code td_object_read(const char *data, size_t size, td_arena *arena, msgpack_object *object,
                       td_error *err);

/* Anything but a request, response or notification is `protocol`; `has_id` is set even then. */
td_code td_message_from_object(const msgpack_object *object, td_message *message, td_error *err);

/* Reads the type and the id from the first bytes of a message that cannot be parsed whole.
 * Returns false if they are not those of a request or notification. */
bool td_message_peek(const char *data, size_t size, td_message *message);

/* The error of a response: TD_OK if it has none. */
td_code td_message_error(const td_message *response, td_error *err);

#endif
