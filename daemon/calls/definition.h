/* How a buffer is to be made: by `create`, or by the option of that name in a write. */
#ifndef TD_DAEMON_DEFINITION_H
#define TD_DAEMON_DEFINITION_H

#include "daemon/calls/call.h"
#include "store/create_for.h"

/* A temporary buffer is the connection's. */
td_code td_create_options_read(const td_options *given, const td_connection *connection,
                               td_arena *arena, td_create_options *options, td_error *err);

typedef struct td_creation {
    bool allowed;
    const td_spec *spec; /* NULL unless the buffer is missing and the write defines it */
    td_create_options options;
} td_creation;

td_code td_creation_read_definition(const msgpack_object *create, const td_connection *connection,
                                    td_arena *arena, td_creation *creation, td_error *err);

/* `create` is NULL, a boolean or a definition, which is read only if there is no `entry`. */
static inline td_code td_creation_read(const msgpack_object *create, const td_entry *entry,
                                       const td_connection *connection, td_arena *arena,
                                       td_creation *creation, td_error *err)
{
    bool is_flag = create && create->type == MSGPACK_OBJECT_BOOLEAN;
    creation->allowed = !is_flag || create->via.boolean;
    creation->spec = NULL;
    if (!create || is_flag ||
        (entry && (create->type == MSGPACK_OBJECT_BIN || create->type == MSGPACK_OBJECT_MAP))) {
        return TD_OK;
    }
    return td_creation_read_definition(create, connection, arena, creation, err);
}

/* The same for a request's option. */
static inline td_code td_call_creation(td_call *call, const td_entry *entry, td_creation *creation,
                                       td_error *err)
{
    const msgpack_object *create = td_option_object(&call->options, TD_OPT_CREATE);
    return td_creation_read(create, entry, call->connection, call->arena, creation, err) == TD_OK
               ? TD_OK
               : td_error_prefix(err, "%s", call->method->name.data);
}

/* Stages the buffer that the write defines, if it does, and gives it in `entry`. */
static inline td_code td_creation_prepare(td_change *change, td_str name,
                                          const td_creation *creation, const td_value *value,
                                          td_form form, td_entry **entry, td_error *err)
{
    return TD_LIKELY(!creation->spec)
               ? TD_OK
               : td_prepare_create_for(change, name, creation->spec, &creation->options, value,
                                       form, entry, err);
}

#endif
