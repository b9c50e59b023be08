#include "cli/session.h"

#include <math.h>

#include "base/name.h"

#define PAGE_ITEMS 1000

/* With --order each page is sorted anew, and a live run may move between two, so pages are large.
 */
#define ORDERED_PAGE_ITEMS 64000

session session_new(const arguments *args)
{
    return (session){.args = args, .json = args->options[OPT_JSON] != NULL};
}

static bool interrupted(void *context)
{
    return ((const session *)context)->following && should_stop();
}

td_code session_connect(session *self, td_error *err)
{
    if (self->client) {
        return TD_OK;
    }
    td_client_config config = {
        .address = json_object_get_string(self->args->options[OPT_ADDRESS]),
        .retry = TD_DEFAULT_RETRY,
        .deadline = json_object_get_double(self->args->options[OPT_DEADLINE]),
        .has_deadline = self->args->options[OPT_DEADLINE] != NULL,
        .no_autostart = self->starting == NEVER_START,
        .start_anywhere = self->starting == START_ANYWHERE,
        .interrupted = interrupted,
        .context = self,
    };
    TD_TRY(td_client_new(&config, &self->client, err));
    td_code code = td_client_reach(self->client, err);
    if (code != TD_OK) {
        td_client_release(self->client);
        self->client = NULL;
    }
    return code;
}

static td_reply **replies_end(const session *self)
{
    return (td_reply **)(self->replies.data + self->replies.size);
}

void session_forget(session *self)
{
    for (; self->replies.size > 0; self->replies.size -= sizeof(td_reply *)) {
        td_reply_release(replies_end(self)[-1]);
    }
    td_arena_reset(&self->arena);
}

void session_free(session *self)
{
    session_forget(self);
    td_bytes_free(&self->replies);
    td_arena_free(&self->arena);
    td_client_release(self->client);
}

void session_follow(session *self)
{
    self->following = true;
    catch_stop_signals();
}

json_object *json_text(td_str text)
{
    return checked(json_object_new_string_len(text.data, (int)text.size));
}

json_object *json_integer(int64_t number)
{
    return checked(json_object_new_int64(number));
}

request request_new(const char *method, td_str name)
{
    request self = {.method = method, .params = checked(json_object_new_array())};
    if (name.data) {
        request_add(&self, json_text(name));
    }
    return self;
}

void request_add(request *self, json_object *argument)
{
    check_memory(json_object_array_add(self->params, argument) == 0);
}

void request_set(request *self, const char *option, json_object *value)
{
    if (!self->options) {
        self->options = checked(json_object_new_object());
    }
    check_memory(json_object_object_add(self->options, option, value) == 0);
}

void request_forward(request *self, const arguments *args, option_set options)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (options >> id & 1 && args->options[id]) {
            char name[32];
            snprintf(name, sizeof name, "%s", option_table[id].name);
            for (char *dash = name; (dash = strchr(dash, '-'));) {
                *dash = '_';
            }
            request_set(self, name, json_object_get(args->options[id]));
        }
    }
}

void request_free(request *self)
{
    json_object_put(self->params);
    json_object_put(self->options);
}

static td_code send_params(session *self, const char *method, json_object *params,
                           const msgpack_object **result, td_error *err)
{
    TD_TRY(session_connect(self, err));
    size_t count = json_object_array_length(params);
    td_draft *draft = checked(td_draft_new(self->client, method, count));
    for (size_t i = 0; i < count; i++) {
        pack_json(td_draft_packer(draft), json_object_array_get_idx(params, i));
    }
    td_reply *reply = NULL;
    TD_TRY(td_draft_call(draft, &reply, err));
    check_memory(td_bytes_append(&self->replies, &reply, sizeof reply));
    *result = td_reply_object(reply);
    return TD_OK;
}

td_code ask(session *self, request question, const msgpack_object **result, td_error *err)
{
    if (question.options) {
        request_add(&question, question.options);
    }
    td_code code = send_params(self, question.method, question.params, result, err);
    json_object_put(question.params);
    return code;
}

td_code read_value(session *self, const msgpack_object *object, td_value *value, td_error *err)
{
    return td_reply_value(replies_end(self)[-1], object, &self->arena, value, err);
}

td_code ask_value(session *self, request question, td_value *value, td_error *err)
{
    const msgpack_object *result = NULL;
    TD_TRY(ask(self, question, &result, err));
    return read_value(self, result, value, err);
}

int64_t most_shown(const session *self)
{
    json_object *limit = self->args->options[OPT_LIMIT];
    return limit ? json_object_get_int64(limit) : INT64_MAX;
}

td_code for_each(session *self, const char *method, const char *pattern, visitor *visit,
                 void *context, td_error *err)
{
    char last[TD_NAME_MAX + 1] = "";
    json_object *const *options = self->args->options;
    int64_t left = options[OPT_SORT] ? INT64_MAX : most_shown(self);
    for (int64_t limit = options[OPT_ORDER] ? ORDERED_PAGE_ITEMS : PAGE_ITEMS;;) {
        limit = TD_MIN(limit, left);
        request question = request_new(method, (td_str){0});
        request_set(&question, "pattern", pattern ? json_text(td_str_from(pattern)) : NULL);
        request_set(&question, "after", last[0] ? json_text(td_str_from(last)) : NULL);
        request_set(&question, "limit", json_integer(limit));
        request_forward(&question, self->args, OPT(WHERE) | OPT(ORDER) | OPT(COLUMNS));
        session_forget(self);
        const msgpack_object *page = NULL;
        td_code code = ask(self, question, &page, err);
        if (code == TD_ERR_LIMIT && limit > 1) { /* the page would pass max_message */
            limit /= 2;
            continue;
        }
        TD_TRY(code);
        const msgpack_object_array *items = &page->via.array;
        for (uint32_t i = 0; i < items->size; i++) {
            if (!visit(context, &items->ptr[i])) {
                return TD_OK;
            }
        }
        left -= items->size;
        if (items->size < limit || left == 0) {
            return TD_OK;
        }
        td_str name = get_text(&items->ptr[items->size - 1], "name");
        snprintf(last, sizeof last, "%.*s", (int)name.size, name.data);
    }
}

const msgpack_object *get(const msgpack_object *map, const char *key)
{
    static const msgpack_object nil = {.type = MSGPACK_OBJECT_NIL};
    const msgpack_object *value = td_object_get(map, key);
    return value ? value : &nil;
}

td_str get_text(const msgpack_object *map, const char *key)
{
    td_str text = {0};
    td_object_text(get(map, key), &text);
    return text;
}

int64_t get_integer(const msgpack_object *map, const char *key)
{
    int64_t number = 0;
    td_error ignored;
    return td_unpack_int(get(map, key), &number, &ignored) == TD_OK ? number : 0;
}

double get_number(const msgpack_object *map, const char *key)
{
    double number = 0;
    td_error ignored;
    return td_unpack_double(get(map, key), &number, &ignored) == TD_OK ? number : NAN;
}

double memory_of(const msgpack_object *info)
{
    return get_number(info, td_object_get(info, "memory") ? "memory" : "bytes");
}

td_str subject(const session *self)
{
    return td_str_from(self->args->words[0]);
}
