#include "daemon/calls/permit.h"

#include <inttypes.h>

#include "daemon/calls/claims.h"
#include "daemon/calls/watches.h"
#include "daemon/net/pinned.h"
#include "store/changes.h"

td_code td_permit(const td_connection *connection, td_right right, td_str name, bool is_run,
                  td_error *err)
{
    if (TD_LIKELY(td_rights_allow(&connection->rights, right, name, is_run))) {
        return TD_OK;
    }
    char who[TD_WHO_MAX];
    td_error_set(err, TD_ERR_DENIED, "\"%.*s\": %s may not %s %s", TD_STR_ARG(name),
                 td_connection_who(connection, who), td_right_name(right),
                 is_run ? "this run" : "this name");
    if (is_run && td_rights_allow(&connection->rights, right, name, false)) {
        td_error_append(err, ", since the grant does not cover all that is under it");
    }
    td_error_add_text(err, "right", td_right_name(right));
    return TD_ERR_DENIED;
}

/* On the names among its arguments. */
static td_right right_needed(const td_call *call)
{
    switch (call->method->needs) {
    case TD_NEEDS_READ:
        return TD_READ;
    case TD_NEEDS_WRITE: /* to replace a run is to delete it */
        return call->method->id == TD_METHOD_NEW_RUN &&
                       td_option_flag(&call->options, TD_OPT_REPLACE, false)
                   ? TD_ADMINISTER
                   : TD_WRITE;
    default:
        return TD_ADMINISTER;
    }
}

static bool is_on_run(const td_method *method)
{
    return strcmp(method->arguments[0].name, "run") == 0;
}

/* Only for a method whose need does not depend on its other parameters. */
static void set_precedent(const td_call *call)
{
    td_precedent *last = &call->connection->precedent;
    td_str name = call->arguments[0].text;
    if (name.size <= sizeof last->name && call->method->id != TD_METHOD_NEW_RUN) {
        last->method = call->method;
        last->size = name.size;
        memcpy(last->name, name.data, name.size);
    }
}

td_code td_permit_new_call(const td_call *call, td_error *err)
{
    const td_method *method = call->method;
    if (method->needs == TD_NEEDS_NOTHING || method->needs == TD_SHOWS_READABLE) {
        return TD_OK;
    }
    if (method->needs == TD_NEEDS_ADMIN_OF_ALL || method->arguments[0].type != TD_AS_NAME) {
        char who[TD_WHO_MAX];
        td_error_set(err, TD_ERR_DENIED, "%s needs the right to administer *, which %s lacks",
                     method->name.data, td_connection_who(call->connection, who));
        td_error_add_text(err, "right", td_right_name(TD_ADMINISTER));
        return TD_ERR_DENIED;
    }
    td_right right = right_needed(call);
    bool on_run = is_on_run(method);
    TD_TRY(td_permit(call->connection, right, call->arguments[0].text, on_run, err));
    if (method->arguments[1].type == TD_AS_NAME && strcmp(method->arguments[1].name, "key") != 0) {
        return td_permit(call->connection, right, call->arguments[1].text, on_run, err);
    }
    set_precedent(call);
    return TD_OK;
}

td_code td_permit_numbered_run(td_call *call, td_error *err)
{
    char text[TD_NAME_MAX + sizeof "-9223372036854775807"], who[TD_WHO_MAX];
    td_str run = call->arguments[0].text;
    snprintf(text, sizeof text, "%.*s-%" PRId64, (int)run.size, run.data, call->change.outcome);
    if (call->change.outcome == 1 ||
        td_rights_allow(&call->connection->rights, TD_WRITE, td_str_from(text), true)) {
        return TD_OK;
    }
    td_change_abandon(&call->change);
    return td_fail(err, TD_ERR_DENIED,
                   "\"%.*s\": this run exists, and %s may not write one with a number added",
                   TD_STR_ARG(run), td_connection_who(call->connection, who));
}

td_code td_permit_nothing(const td_connection *connection, td_error *err)
{
    char who[TD_WHO_MAX];
    if (connection->rights.by_token) {
        return td_fail(err, TD_ERR_DENIED, "this connection's token has been withdrawn");
    }
    return connection->local
               ? td_fail(err, TD_ERR_DENIED, "%s has no grant, and has given no token",
                         td_connection_who(connection, who))
               : td_fail(err, TD_ERR_DENIED, "over TCP, hello with the token must come first");
}

/* Of a missing buffer, the store tells if a run has its name. */
void td_permit_error(const td_call *call, td_error *err)
{
    if (err->code != TD_ERR_NOT_FOUND || call->method->arguments[0].type != TD_AS_NAME) {
        return;
    }
    td_str name = call->arguments[0].text;
    if (!td_rights_allow(&call->connection->rights, TD_READ, name, true) &&
        !td_store_find(call->store, name) && !td_error_text(err, "option")) {
        td_error_set(err, TD_ERR_NOT_FOUND, "\"%.*s\": there is no such buffer", TD_STR_ARG(name));
    }
}

/* One that gives up may take others with it, so each search starts afresh. */
static bool end_a_forbidden_wait(td_connection *connection)
{
    TD_LIST_FOREACH (link, &connection->waiting_calls) {
        td_waiting_call *waiting = TD_OWNER(link, td_waiting_call, connection_link);
        td_right right = waiting->method->needs == TD_NEEDS_READ ? TD_READ : TD_WRITE;
        if (waiting->subject.data
                ? !td_rights_allow(&connection->rights, right, waiting->subject, false)
                : !connection->trusted) {
            td_error cause;
            td_error_set(&cause, TD_ERR_DENIED, "the right to this wait has been withdrawn");
            waiting->give_up(waiting, &cause);
            return true;
        }
    }
    return false;
}

static void set_rights(td_connection *connection, td_rights rights)
{
    connection->rights = rights;
    connection->precedent.method = NULL;
    connection->trusted = !td_rights_are_none(&rights);
    while (end_a_forbidden_wait(connection)) {
    }
    TD_LIST_FOREACH (link, &connection->claims) {
        td_claim *claim = TD_OWNER(link, td_claim, connection_link);
        if (!td_rights_allow(&rights, TD_WRITE, claim->name, false)) {
            td_claim_void(claim, true);
        }
    }
    TD_LIST_FOREACH (link, &connection->views) {
        td_pinned *view = TD_OWNER(link, td_pinned, link);
        if (!td_rights_allow(&rights, TD_READ, view->name, false)) {
            td_pinned_end(view);
        }
    }
    td_connection_touch(connection);
}

td_code td_permit_entry(td_connection *connection, td_str token, td_error *err)
{
    const td_server *server = connection->server;
    if (connection->trusted && !(server->grants && token.data)) {
        return TD_OK;
    }
    if (!token.data) {
        return connection->local || connection->rights.by_token
                   ? td_permit_nothing(connection, err)
                   : td_fail(err, TD_ERR_DENIED,
                             "this daemon needs a token over TCP; set TENSORD_TOKEN");
    }
    td_rights rights = {0};
    if (server->grants) {
        rights = td_rights_of_token(server->grants, token);
    } else if (td_token_matches(td_str_from(server->config->token), token)) {
        rights.on_all = TD_ADMINISTER;
    }
    if (td_rights_are_none(&rights)) {
        return td_fail(err, TD_ERR_DENIED, "the token is wrong");
    }
    set_rights(connection, rights);
    return TD_OK;
}

void td_permit_anew(td_server *server)
{
    td_grants *grants = server->grants;
    td_store_set_quotas(server->store, TD_ITEMS(grants->quotas, td_quota),
                        TD_ITEM_COUNT(grants->quotas, td_quota));
    TD_LIST_FOREACH (link, &server->connections) {
        td_connection *connection = TD_OWNER(link, td_connection, link);
        const td_grantee *token = connection->rights.token;
        if (connection->rights.by_token) {
            set_rights(connection, td_rights_of_token(grants, token ? token->token : (td_str){0}));
        } else if (connection->local) {
            set_rights(connection, td_rights_of_peer(grants, connection->fd, &connection->peer));
        }
    }
    server->grants_epoch = td_random_seed();

    /* A cursor has passed over names that its holder may now read. */
    td_store_void_cursors(server->store);
    td_watches_wake_patterns(server);
}
