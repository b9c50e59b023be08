/* Methods about the server, and about the connection itself. */
#include <unistd.h>

#include "base/clock.h"
#include "daemon/calls/binding.h"
#include "daemon/calls/commit.h"
#include "daemon/calls/permit.h"
#include "daemon/calls/waiting.h"
#include "daemon/feeds/feed.h"
#include "daemon/log.h"
#include "daemon/methods/methods.h"
#include "daemon/methods/portion.h"
#include "daemon/methods/reports.h"
#include "protocol/mailbox.h"

static void pack_limits(td_packer *packer, const td_limits *limits)
{
    td_pack_map(packer, 7);
    td_pack_uint(td_pack_key(packer, "max_message"), limits->max_message);
    td_pack_uint(td_pack_key(packer, "max_rank"), limits->max_rank);
    td_pack_uint(td_pack_key(packer, "max_depth"), limits->max_depth);
    td_pack_uint(td_pack_key(packer, "max_fields"), limits->max_fields);
    td_pack_uint(td_pack_key(packer, "max_attrs"), limits->max_attrs);
    td_pack_uint(td_pack_key(packer, "max_buffers"), limits->max_buffers);
    td_pack_uint(td_pack_key(packer, "max_memory"), limits->max_memory);
}

static void pack_features(td_packer *packer, bool local)
{
    static const char *const everywhere[] = {"resume", "feed",  "cancel", "errors", "runs",
                                             "define", "views", "fields", "flow"};
    static const char *const with_descriptors[] = {"ring",         "mapped",  "scratch",
                                                   "mailbox",      "files",   "trays",
                                                   "scratch_rows", "bundles", "parcels"};
    td_pack_array(packer, TD_COUNT(everywhere) + (local ? TD_COUNT(with_descriptors) : 0));
    for (size_t i = 0; i < TD_COUNT(everywhere); i++) {
        td_pack_text(packer, everywhere[i]);
    }
    for (size_t i = 0; local && i < TD_COUNT(with_descriptors); i++) {
        td_pack_text(packer, with_descriptors[i]);
    }
}

static td_code choose_error_form(td_connection *connection, td_str name, td_error *err)
{
    static const char *const names[] = {
        [TD_ERROR_AS_PAIR] = "pair", [TD_ERROR_WITH_DATA] = "data", [TD_ERROR_AS_TEXT] = "text"};
    for (size_t i = 0; i < TD_COUNT(names); i++) {
        if (td_str_is(name, names[i])) {
            connection->error_form = (td_error_form)i;
            return TD_OK;
        }
    }
    td_error_set(err, TD_ERR_INVALID, "expected pair, data or text, got \"%.*s\"",
                 TD_STR_ARG(name));
    return td_option_blame(TD_OPT_ERRORS, err);
}

td_code td_answer_hello(td_call *call, td_error *err)
{
    const td_options *given = &call->options;
    td_connection *connection = call->connection;
    td_str token = td_option_text(given, TD_OPT_TOKEN);
    if (td_option_given(given, TD_OPT_ERRORS)) { /* first, so that a refusal has that form too */
        TD_TRY(choose_error_form(connection, td_option_text(given, TD_OPT_ERRORS), err));
    }
    TD_TRY(td_permit_entry(connection, token, err));
    uint64_t writer = (uint64_t)td_option_int(given, TD_OPT_WRITER, 0);
    if (writer) {
        TD_TRY(td_binding_make(&connection->binding, connection, writer, err));
    }
    connection->wants_mapped =
        connection->local && td_option_flag(given, TD_OPT_MAPPED, connection->wants_mapped);
    connection->wants_files = td_option_flag(given, TD_OPT_FILES, connection->wants_files);
    connection->wants_bundles = td_option_flag(given, TD_OPT_BUNDLES, connection->wants_bundles);

    td_packer *packer = td_call_reply(call);
    td_pack_map(packer, 5);
    td_pack_text(td_pack_key(packer, "server"), "tensord");
    td_pack_text(td_pack_key(packer, "version"), TD_VERSION);
    td_pack_int(td_pack_key(packer, "protocol"), TD_PROTOCOL_VERSION);
    pack_features(td_pack_key(packer, "features"), connection->local);
    pack_limits(td_pack_key(packer, "limits"), call->limits);
    return TD_OK;
}

/* Fails with the first refusal, and forgets them all. */
static td_code report_refusals(td_call *call, td_error *err)
{
    td_connection *connection = call->connection;
    if (td_feed_describe_refusals(connection, err) == TD_OK) {
        return TD_OK;
    }
    connection->refusal_count = 0;
    if (connection->feed) {
        connection->feed->reported = true;
    }
    return err->code;
}

td_code td_answer_flush(td_call *call, td_error *err)
{
    td_durability *durability = call->server->durability;
    if (durability && td_option_flag(&call->options, TD_OPT_SYNC, false)) {
        TD_TRY(td_durability_flush(durability, &call->connection->sync_ticket, err));
    }
    return call->notification ? TD_OK : report_refusals(call, err);
}

td_code td_answer_stats(td_call *call, td_error *err)
{
    (void)err;
    td_server *server = call->server;
    td_packer *packer = td_call_reply(call);
    bool with_calls = td_option_flag(&call->options, TD_OPT_CALLS, false);
    size_t memory = 0;
    td_portion portion = td_call_portion(call, &memory);
    td_pack_map(packer, 11 + (server->grants != NULL) + (with_calls ? TD_CALL_FIGURES_KEYS : 0));
    td_pack_uint(td_pack_key(packer, "buffers"), portion.entries);
    td_pack_uint(td_pack_key(packer, "runs"), portion.runs);
    td_pack_uint(td_pack_key(packer, "bytes"), portion.memory);
    td_pack_uint(td_pack_key(packer, "memory"), memory);
    td_pack_uint(td_pack_key(packer, "max_memory"), call->limits->max_memory);
    td_pack_uint(td_pack_key(packer, "connections"), server->connection_count);
    td_pack_uint(td_pack_key(packer, "requests"), server->request_count + 1); /* with this one */
    td_pack_double(td_pack_key(packer, "uptime"), td_monotonic_time() - server->started);
    td_pack_int(td_pack_key(packer, "pid"), getpid());
    const td_durability *durability = server->durability;
    td_pack_uint(td_pack_key(packer, "disk"), portion.disk);
    td_pack_uint(td_pack_key(packer, "max_disk"),
                 durability ? td_durability_disk_limit(durability) : 0);
    if (with_calls) {
        td_pack_call_figures(packer, server);
    }
    if (server->grants) {
        td_store_settle_quotas(call->store);
        td_pack_caps(td_pack_key(packer, "caps"), server->grants, &call->connection->rights);
    }
    return TD_OK;
}

td_code td_answer_shutdown(td_call *call, td_error *err)
{
    if (!call->connection->from_own_user) {
        return td_fail(err, TD_ERR_DENIED,
                       "only the daemon's own user may stop it, and only on its Unix socket");
    }
    td_log("stopping at a client's request");
    td_server_stop(call->server);
    return TD_OK;
}

td_code td_answer_cancel(td_call *call, td_error *err)
{
    (void)err;
    bool withdrawn = td_waiting_call_cancel(call->connection, call->arguments[0].integer);
    td_pack_bool(td_call_reply(call), withdrawn);
    return TD_OK;
}

td_code td_answer_open_feed(td_call *call, td_error *err)
{
    uint64_t writer = (uint64_t)call->arguments[0].integer;
    return td_feed_open(call->connection, writer,
                        td_option_flag(&call->options, TD_OPT_RING, false), err);
}

td_code td_answer_feed(td_call *call, td_error *err)
{
    if (!call->connection->feed || !call->notification) {
        return td_fail(err, TD_ERR_INVALID, "feed is a notification that comes after open_feed");
    }
    TD_TRY(td_feed_receive(call->connection->feed, (uint64_t)call->arguments[0].integer,
                           call->arguments[1].text, err));
    call->state = td_connection_is_parked(call->connection) ? TD_CALL_HELD_BACK : call->state;
    return TD_OK;
}

/* As before any request, the feed's records have been applied already. */
td_code td_answer_doorbell(td_call *call, td_error *err)
{
    (void)err;
    if (call->connection->feed) {
        td_feed_wake(call->connection->feed);
    }
    return TD_OK;
}

td_code td_answer_open_scratch(td_call *call, td_error *err)
{
    td_shared_memory *scratch = NULL;
    TD_TRY(td_shared_memory_receive(call->connection, &scratch, err));
    td_shared_memory_release(call->connection->scratch);
    call->connection->scratch = scratch;
    return TD_OK;
}

td_code td_answer_open_mailbox(td_call *call, td_error *err)
{
    td_shared_memory *mailbox = NULL;
    TD_TRY(td_shared_memory_receive(call->connection, &mailbox, err));
    if (call->connection->mailbox || mailbox->size != sizeof(td_mailbox)) {
        td_shared_memory_release(mailbox);
        return td_fail(err, TD_ERR_INVALID, "a connection has one mailbox, of %zu bytes",
                       sizeof(td_mailbox));
    }
    call->connection->mailbox = mailbox;
    return TD_OK;
}

td_code td_answer_open_trays(td_call *call, td_error *err)
{
    return td_trays_open(call->connection, err);
}

static td_code retire(td_call *call, td_binding *binding, td_error *err)
{
    if (binding->writer) {
        TD_TRY(td_prepare_writer_retire(&call->change, binding->writer, err));
        TD_TRY(td_commit_for(call->connection, &call->change, NULL, 0, err));
        td_binding_drop(binding);
    }
    return TD_OK;
}

td_code td_answer_retire(td_call *call, td_error *err)
{
    td_connection *connection = call->connection;
    if (connection->feed) {
        TD_TRY(retire(call, &connection->feed->binding, err));
        td_feed_close(connection->feed);
        connection->feed = NULL;
    }
    return retire(call, &connection->binding, err);
}
