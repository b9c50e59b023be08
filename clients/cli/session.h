/* One command's talk with the daemon. Replies, and what is read from them, belong to the session,
 * so a command can return at its first failure. */
#ifndef TD_CLI_SESSION_H
#define TD_CLI_SESSION_H

#include "cli/arguments.h"
#include "cli/status.h"
#include "client/raw.h"

typedef enum starting {
    START_AS_USUAL,
    NEVER_START,
    START_ANYWHERE,
} starting;

typedef struct session {
    const arguments *args;
    bool json;
    bool following;
    starting starting; /* what connecting does about a missing daemon */
    td_client *client; /* once connected */
    td_bytes replies;
    td_arena arena;
} session;

session session_new(const arguments *args);
td_code session_connect(session *self, td_error *err);

/* Frees every reply so far, and the arena's contents. */
void session_forget(session *self);
void session_free(session *self);

/* From now on, Ctrl-C or a closed pipe ends a wait with TD_ERR_INTERRUPTED. */
void session_follow(session *self);

/* A request owns the JSON that it is given, and `ask` frees it. */
typedef struct request {
    const char *method;
    json_object *params, *options;
} request;

/* `name` is the first argument, unless it is absent. */
request request_new(const char *method, td_str name);
void request_add(request *self, json_object *argument);
void request_set(request *self, const char *option, json_object *value);

/* Passes on those of the options that the user gave. */
void request_forward(request *self, const arguments *args, option_set options);

/* For one that will not be asked. */
void request_free(request *self);

json_object *json_text(td_str text);
json_object *json_integer(int64_t number);

td_code ask(session *self, request question, const msgpack_object **result, td_error *err);

/* Reads a value from a part of the latest result. */
td_code read_value(session *self, const msgpack_object *object, td_value *value, td_error *err);
td_code ask_value(session *self, request question, td_value *value, td_error *err);

/* What --limit allows. */
int64_t most_shown(const session *self);

/* Gives each item of `list` or `runs` to `visit`, page after page, until that returns false. It
 * forgets all earlier replies before each page, and obeys --where, --order, --columns and --limit.
 */
typedef bool visitor(void *context, const msgpack_object *item);
td_code for_each(session *self, const char *method, const char *pattern, visitor *visit,
                 void *context, td_error *err);

/* Entries of a map in a reply. What is missing reads as nil, no text, 0 or NaN. */
const msgpack_object *get(const msgpack_object *map, const char *key);
td_str get_text(const msgpack_object *map, const char *key);
int64_t get_integer(const msgpack_object *map, const char *key);
double get_number(const msgpack_object *map, const char *key);

/* Of an info. In the first release's, all of `bytes` is memory. */
double memory_of(const msgpack_object *info);

/* The command's first word. */
td_str subject(const session *self);

#endif
