#include "daemon/calls/call.h"

#include <inttypes.h>

#include "daemon/calls/audit.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/deleting.h"
#include "daemon/calls/large_write.h"
#include "daemon/calls/like_appends.h"
#include "daemon/calls/permit.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/refuse.h"
#include "daemon/calls/refused_parties.h"
#include "daemon/calls/scratch.h"
#include "daemon/calls/timing.h"
#include "daemon/calls/watches.h"
#include "daemon/net/admission.h"

/* The rest of a call is large, and is set only where it is used. */
static void begin(td_call *call, td_connection *connection, td_str bytes)
{
    td_server *server = connection->server;
    call->server = server;
    call->connection = connection;
    call->store = server->store;
    call->limits = &server->config->limits;
    call->arena = &server->workspace->arena;
    call->method = NULL;
    call->bytes = bytes;
    call->writer = NULL;
    call->number = 0;
    call->retry = NULL;
    call->undo = NULL;
    call->applied = false;
    call->is_audited = false;
    call->began = 0;
    call->staged_size = 0;
    call->arguments[0].text.data = NULL;
    call->is_large = bytes.size >= TD_LARGE_WRITE_MESSAGE;
    call->chores = NULL;
    call->state = TD_CALL_UNANSWERED;
    call->change = td_change_begin(server);
}

static td_code find_method(td_call *call, const td_message *message, td_error *err)
{
    const td_method *method = call->method = td_method_find(message->method);
    call->id = message->id;
    call->notification = message->type == TD_NOTIFICATION;
    if (!call->connection->trusted && !(method && method->id == TD_METHOD_HELLO)) {
        return td_permit_nothing(call->connection, err);
    }
    if (!method) {
        return td_fail(err, TD_ERR_UNKNOWN_METHOD, "there is no method \"%.*s\"",
                       TD_STR_ARG(message->method));
    }
    if (call->notification && td_method_needs_response(method)) {
        return td_fail(err, TD_ERR_INVALID, "%s cannot be a notification: its result would be lost",
                       method->name.data);
    }
    call->handlers = &call->server->handlers[method->id];
    if (TD_UNLIKELY(td_connection_is_visitor(call->connection)) &&
        td_visitor_promote(call->connection, err) != TD_OK && !td_visitor_may_call(method)) {
        return td_error_append(err, ", so this one may only look, delete and stop");
    }
    if (method->resend == TD_RESEND_NUMBERED && !call->notification) {
        call->writer = call->connection->binding.writer;
        call->number = call->id;
    }
    return TD_OK;
}

static td_code refuse_count(const td_method *method, size_t expected, size_t got, td_error *err)
{
    char names[128] = "";
    for (size_t i = 0, size = 0; i < expected; i++) {
        size +=
            (size_t)snprintf(names + size, sizeof names - size, "%s, ", method->arguments[i].name);
    }
    return td_fail(err, TD_ERR_INVALID,
                   "%s: expected the params [%soptions if any], got %zu of them", method->name.data,
                   names, got);
}

static td_code read_parameters(td_call *call, msgpack_object_array params, td_error *err)
{
    const td_method *method = call->method;
    size_t count = td_method_argument_count(method);
    if (params.size != count && params.size != count + 1) {
        return refuse_count(method, count, params.size, err);
    }
    for (size_t i = 0; i < count; i++) {
        if (td_parameter_read(method->arguments[i].type, &params.ptr[i], &call->arguments[i],
                              err)) {
            return td_error_prefix(err, "%s: %s", method->name.data, method->arguments[i].name);
        }
    }
    if (td_options_read(params.size > count ? &params.ptr[count] : NULL, method->options,
                        method->id == TD_METHOD_HELLO, &call->options, err)) {
        return td_error_prefix(err, "%s", method->name.data);
    }
    return TD_OK;
}

td_packer *td_call_reply(td_call *call)
{
    td_packer_start(&call->packer, &call->connection->outbox.bytes, call->limits->max_message);
    td_pack_response(&call->packer, call->id);
    call->state = TD_CALL_PACKING;
    return &call->packer;
}

td_code td_call_take_workspace(td_call *call, td_workspace **workspace, td_error *err)
{
    td_workspace *spare = td_workspace_new(&call->server->work);
    if (!spare) {
        return td_fail_memory(err);
    }
    *workspace = call->server->workspace;
    call->server->workspace = spare;
    return TD_OK;
}

static bool is_put_off(const td_call *call)
{
    return call->state == TD_CALL_WAITING || call->state == TD_CALL_HELD_BACK;
}

static bool is_from_feed(const td_call *call)
{
    return call->notification && call->writer;
}

static bool must_wait_for_disk(const td_call *call)
{
    return !(call->method->flags & TD_ONLY_REMOVES) && td_disk_is_behind(call->server) &&
           !(td_call_is_small_write(call) &&
             td_durability_let_pass(call->server->durability,
                                    call->bytes.size + call->staged_size));
}

static td_code write_change(td_call *call, td_error *err)
{
    const td_writer_state *state = call->writer ? td_writer_state_of(call->writer) : NULL;
    if (state && call->number < TD_MAX(state->last, 1)) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a writer's ids to rise from %" PRIu64 ", got the id %" PRIu64,
                       TD_MAX(state->last, 1), call->number);
    }
    if (state && call->number == state->last) { /* sent again after a lost response */
        call->change.outcome = state->outcome;
        return TD_OK;
    }
    if (must_wait_for_disk(call)) {
        td_call_wait_for_disk(call);
        return TD_OK;
    }
    TD_TRY(TD_UNLIKELY(call->is_large) ? td_large_write_prepare(call, err)
                                       : call->handlers->prepare(call, err));
    if (TD_UNLIKELY(is_put_off(call))) {
        return TD_OK;
    }
    if (TD_UNLIKELY(call->is_large)) {
        return td_large_write_commit(call, err);
    }
    return is_from_feed(call)
               ? td_commit_record(call->connection, &call->change, call->writer, call->number, err)
               : td_commit_for(call->connection, &call->change, call->writer, call->number, err);
}

/* Leaves the response in the outbox, or in `*workspace`. */
static td_code pack_answer(td_call *call, td_workspace **workspace, td_error *err)
{
    if (call->handlers->answer) {
        TD_TRY(call->handlers->answer(call, err));
    }
    if (call->state == TD_CALL_UNANSWERED) {
        td_pack_nil(td_call_reply(call));
    }
    if (call->state == TD_CALL_IN_WORKSPACE) {
        return td_call_take_workspace(call, workspace, err);
    }
    return call->state == TD_CALL_PACKING ? td_packer_finish(&call->packer, err) : TD_OK;
}

static td_code carry_out(td_call *call, td_workspace **workspace, td_error *err)
{
    const td_method *method = call->method;
    if (method->flags & TD_CONSUMES) {
        TD_TRY(pack_answer(call, workspace, err));
        return is_put_off(call) ? TD_OK : write_change(call, err);
    }
    if (!call->handlers->prepare) {
        return pack_answer(call, workspace, err);
    }
    TD_TRY(write_change(call, err));
    call->applied = true;
    if (TD_UNLIKELY(call->is_audited) && !is_put_off(call)) {
        td_audit_call(call);
    }
    if (TD_UNLIKELY(call->change.left_out != NULL) && !is_from_feed(call)) {
        *err = *call->change.left_out;
        return err->code;
    }
    if (!call->notification && !is_put_off(call) && pack_answer(call, workspace, err) != TD_OK) {
        return td_error_prefix(err, "the write was applied, but cannot be answered");
    }
    return TD_OK;
}

static td_code run(td_call *call, const td_message *message, td_error *err)
{
    td_workspace *workspace = NULL;
    const td_connection *connection = call->connection;
    if (TD_UNLIKELY(connection->scratch || connection->parcel) &&
        td_method_takes_parcels(call->method) && !is_from_feed(call)) {
        TD_TRY(td_scratch_resolve(call, message->params, err));
    }
    TD_TRY(read_parameters(call, message->params, err));
    bool is_limited = connection->rights.on_all < TD_ADMINISTER;
    if (is_limited) {
        TD_TRY(td_permit_call(call, err));
    }
    if (td_large_write_delays(call) ||
        (TD_UNLIKELY(call->server->is_deleting) && td_deleting_delays(call))) {
        return TD_OK;
    }
    td_code code = carry_out(call, &workspace, err);
    if (TD_UNLIKELY(code != TD_OK) && is_limited) {
        td_permit_error(call, err);
    }
    if (TD_UNLIKELY(call->chores)) {
        td_large_write_hand_on(call, code);
    }
    if (code != TD_OK || call->notification) {
        if (call->state == TD_CALL_PACKING) { /* what came before it answers other requests */
            call->packer.out->size = call->packer.start;
        }
        if (code != TD_OK && call->undo) {
            call->undo->run(call->undo, call->server);
        }
        td_workspace_free(workspace);
        return code;
    }
    if (workspace) {
        td_connection_add_workspace(call->connection, workspace);
    }
    if (call->method->flags & TD_CONSUMES && !is_put_off(call)) {
        call->connection->outbox.irreplaceable = true;
    }
    return TD_OK;
}

/* After a failure. Its memory goes first, so that it does not count as another's that will come
 * free. The methods about a connection use up a descriptor or a refusal, even when they fail. */
static bool may_repeat(td_call *call)
{
    const td_method *method = call->method;
    td_workspace_reset(call->server->workspace);
    return !call->applied && method->id != TD_METHOD_FLUSH &&
           (method->resend != TD_RESEND_NEVER || td_method_needs_response(method));
}

/* Here, since a party may be refused before its method sees it. */
static void note_if_party(const td_call *call, const td_message *message, const td_error *refusal)
{
    td_str name;
    if (call->method->flags & TD_COLLECTIVE && refusal->code != TD_ERR_TIMEOUT &&
        message->params.size > 0 && td_object_text(message->params.ptr, &name) &&
        td_rights_allow(&call->connection->rights, TD_WRITE, name, false)) {
        td_refused_party_note(call->server, name, refusal);
    }
}

static td_call_outcome dispatch(td_call *call, const td_scanner *scanner)
{
    td_connection *connection = call->connection;
    msgpack_object object;
    td_message message;
    td_error err;
    if (td_object_parse(call->bytes.data, scanner, call->arena, &object, &err) != TD_OK) {
        if (td_put_off(connection, err.code, TD_A_MESSAGE, &err)) {
            return TD_CALL_COMES_AGAIN;
        }
        if (!td_message_peek(call->bytes.data, call->bytes.size, &message)) {
            message = (td_message){.type = TD_RESPONSE};
        }
        td_call_refuse(connection, &message, &err);
        return TD_CALL_TOOK_TIME;
    }
    if (td_message_from_object(&object, &message, &err) != TD_OK) {
        td_connection_fail(connection, message.has_id ? &message.id : NULL, &err);
        return TD_CALL_TOOK_TIME;
    }
    if (message.type == TD_RESPONSE || find_method(call, &message, &err) != TD_OK) {
        td_call_refuse(connection, &message, &err);
        return TD_CALL_TOOK_TIME;
    }
    td_timing_begin(call);
    td_code code = run(call, &message, &err);
    if (TD_UNLIKELY(call->state == TD_CALL_HELD_BACK) ||
        td_put_off(connection, code, code == TD_OK || may_repeat(call) ? TD_A_MESSAGE : TD_LAST_TRY,
                   &err)) {
        return TD_CALL_COMES_AGAIN;
    }
    td_timing_end(call);
    connection->received_size += call->bytes.size + call->staged_size;
    if (code != TD_OK) {
        note_if_party(call, &message, &err);
        td_call_refuse(connection, &message, &err);
    }
    call->server->request_count++;
    if (code == TD_OK && call->method->id == TD_METHOD_APPEND &&
        td_like_appends_follow(call, &message)) {
        return TD_CALL_TOOK_TIME;
    }
    bool writes = call->method->resend == TD_RESEND_NUMBERED;
    return writes && call->bytes.size < TD_QUICK_MESSAGE_SIZE ? TD_CALL_WAS_QUICK
                                                              : TD_CALL_TOOK_TIME;
}

td_call_outcome td_call_dispatch(td_connection *connection, const char *data,
                                 const td_scanner *scanner)
{
    td_call call;
    connection->has_asked = true;
    begin(&call, connection, (td_str){data, scanner->size});
    call.began = connection->call_began;
    if (TD_UNLIKELY(scanner->size >= TD_QUICK_MESSAGE_SIZE) && call.began == 0) {
        call.began = td_monotonic_time(); /* parsing may take a while */
    }
    td_call_outcome outcome = dispatch(&call, scanner);
    connection->call_began = outcome != TD_CALL_COMES_AGAIN ? 0
                             : call.began > 0               ? call.began
                                                            : td_monotonic_time();
    td_workspace_reset(call.server->workspace);
    td_wake_waiters(call.server);
    return outcome;
}

static td_code read_message(td_call *call, td_message *message, td_error *err)
{
    msgpack_object object;
    TD_TRY(td_object_read(call->bytes.data, call->bytes.size, call->arena, &object, err));
    return td_message_from_object(&object, message, err);
}

td_code td_call_from_feed(td_connection *connection, td_str bytes, td_writer *writer,
                          uint64_t number, td_error *err)
{
    td_call call;
    td_message message;
    begin(&call, connection, bytes);
    call.writer = writer;
    call.number = number;
    TD_TRY(read_message(&call, &message, err));
    if (message.type != TD_NOTIFICATION) {
        return td_fail(err, TD_ERR_PROTOCOL, "expected a record to hold a notification");
    }
    TD_TRY(find_method(&call, &message, err));
    if (call.method->resend != TD_RESEND_NUMBERED) {
        return td_fail(err, TD_ERR_INVALID, "only a write can go without waiting, and %s is none",
                       call.method->name.data);
    }
    return run(&call, &message, err);
}

bool td_call_retry(td_connection *connection, uint32_t id, td_str bytes, struct td_retry *retry)
{
    td_call call;
    td_message message;
    td_error err;
    begin(&call, connection, bytes);
    call.retry = retry;
    call.began = td_monotonic_time();
    bool failed = read_message(&call, &message, &err) != TD_OK ||
                  find_method(&call, &message, &err) != TD_OK ||
                  run(&call, &message, &err) != TD_OK;
    td_workspace_reset(call.server->workspace);
    if (failed && td_put_off_retry(retry, call.applied ? TD_LAST_TRY : TD_A_MESSAGE, &err)) {
        return true;
    }
    connection->short_of_memory_since = 0;
    if (call.method) {
        td_timing_end(&call);
    }
    if (failed) {
        td_connection_send_error(connection, &id, &err);
    } else if (call.state != TD_CALL_WAITING) {
        td_connection_touch(connection);
    }
    return !failed && call.state == TD_CALL_WAITING;
}
