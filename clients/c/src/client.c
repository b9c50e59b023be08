#include "client/client.h"

#include <math.h>
#include <stdlib.h>

#include "base/system.h"
#include "client/abandoned.h"
#include "client/kept.h"

static bool copy_text(const char *text, char **copy)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

static td_code configure(td_client *client, const td_client_config *config, td_error *err)
{
    if (!(config->retry >= 0)) {
        return td_fail(err, TD_ERR_INVALID, "retry must be 0 or more seconds, got %g",
                       config->retry);
    }
    if (config->has_deadline && !(config->deadline > 0)) {
        return td_fail(err, TD_ERR_INVALID, "deadline must be more than 0 seconds, got %g",
                       config->deadline);
    }
    const char *address = config->address ? config->address : td_getenv("TENSORD_ADDRESS");
    TD_TRY(address ? td_address_parse(address, &client->address, err)
                   : td_default_address(&client->address, err));
    bool forbidden = td_str_is(td_str_from(td_getenv("TENSORD_AUTOSTART")), "0");
    client->is_default = !address;
    client->autostart = config->start_anywhere ? !client->address.tcp
                                               : !address && !config->no_autostart && !forbidden;
    client->retry = config->retry;
    client->deadline = config->has_deadline ? config->deadline : INFINITY;
    client->interrupted = config->interrupted;
    client->context = config->context;
    bool copied =
        copy_text(config->token ? config->token : td_getenv("TENSORD_TOKEN"), &client->token) &&
        copy_text(td_getenv("TENSORD_TLS_CA"), &client->tls_ca) &&
        copy_text(config->daemon_program, &client->daemon_program);
    return copied ? TD_OK : td_fail_memory(err);
}

static void free_client(td_client *client)
{
    free(client->token);
    free(client->tls_ca);
    free(client->daemon_program);
    free(client);
}

td_code td_client_new(const td_client_config *config, td_client **client, td_error *err)
{
    td_client *made = calloc(1, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    td_code code = configure(made, config, err);
    if (code != TD_OK) {
        free_client(made);
        return code;
    }
    made->references = 1;
    for (int pool = 0; pool < TD_POOL_COUNT; pool++) {
        td_list_init(&made->idle[pool]);
    }
    td_list_init(&made->busy);
    td_list_init(&made->spare_drafts);
    td_list_init(&made->abandoned);
    td_list_init(&made->kept);
    td_feed_init(&made->feed, made);
    td_fork_watch(made);
    *client = made;
    return TD_OK;
}

td_code td_client_reach(td_client *client, td_error *err)
{
    td_link *link = td_pool_take(client, TD_POOL_GENERAL);
    if (!link) {
        return td_fail_memory(err);
    }
    td_wait wait = td_wait_start(client, TD_WAIT);
    td_code code = link->fd < 0 ? td_link_connect(link, &wait, err) : TD_OK;
    td_pool_return(link, TD_POOL_GENERAL);
    return code;
}

td_code td_client_report_kept(td_client *client, td_error *err)
{
    td_wait wait = td_wait_start(client, TD_WAIT_BRIEFLY);
    td_error unanswered;
    td_code code = td_abandoned_await_some(&wait, TD_FOR_KEEPING, &unanswered);
    TD_TRY(td_kept_report(client, err));
    if (code == TD_OK) {
        return TD_OK;
    }
    td_abandoned_lose_interest(client); /* so that it is told of once */
    td_error_set(err, TD_ERR_CONNECTION,
                 "the daemon at %s has not answered an interrupted take or drain",
                 client->address.text);
    return td_outcome_unknown(err);
}

static td_code finish_writes(td_client *client, td_error *err)
{
    td_wait wait = td_wait_start(client, TD_WAIT);
    td_code code = td_abandoned_await_some(&wait, TD_FOR_FLUSH, err);
    code = code == TD_OK ? td_feed_flush(&client->feed, &wait, err) : code;
    return td_flush_outcome(client, code, err);
}

/* One error tells of both. */
static td_code add_kept(td_client *client, td_code code, td_error *err)
{
    td_error kept;
    if (code == TD_OK) {
        return td_client_report_kept(client, err);
    }
    if (code == TD_ERR_INTERRUPTED || td_client_report_kept(client, &kept) == TD_OK) {
        return code;
    }
    if (td_error_number(&kept, "kept") > 0) {
        td_error_add_number(err, "kept", td_error_number(&kept, "kept"));
    }
    return td_error_append(err, "; and %.400s", kept.message);
}

td_code td_client_close(td_client *client, td_error *err)
{
    if (!client || client->closed) {
        return TD_OK;
    }
    td_code code = add_kept(client, finish_writes(client, err), err);
    client->closed = true;
    td_feed_close(&client->feed);
    td_abandoned_drop(client);
    td_pool_close(client);
    td_stall_end(client);
    return code;
}

td_client *td_client_retain(td_client *client)
{
    if (client) {
        atomic_fetch_add(&client->references, 1);
    }
    return client;
}

void td_client_release(td_client *client)
{
    if (!client || atomic_fetch_sub(&client->references, 1) != 1) {
        return;
    }
    td_error unreported;
    td_client_close(client, &unreported);
    td_abandoned_drop(client); /* those of threads that were waiting as it closed */
    td_stall_end(client);
    td_fork_unwatch(client);
    td_kept_free_all(client);
    td_feed_free(&client->feed);
    td_draft_free_spares(client);
    free_client(client);
}

const char *td_client_address(const td_client *client)
{
    return client->address.text;
}

const char *td_version(void)
{
    return TD_VERSION;
}
