/* The public functions for the client itself, for any method, and for the server's methods. */
#include "client/methods.h"

td_code td_client_connect(const char *address, const td_arg *options, td_client **client,
                          td_error *err)
{
    TD_TRY(td_require(client, "the place for the client", err));
    TD_TRY(td_args_check_keys(
        options, (const char *[]){"token", "retry", "deadline", "autostart", NULL}, err));
    td_client_config config = {.address = address, .retry = TD_DEFAULT_RETRY};
    bool autostart = true;
    TD_TRY(td_args_number(options, "retry", &config.retry, err));
    config.has_deadline = td_args_find(options, "deadline") != NULL;
    TD_TRY(td_args_number(options, "deadline", &config.deadline, err));
    TD_TRY(td_args_bool(options, "autostart", &autostart, err));
    config.no_autostart = !autostart;
    const td_arg *token = td_args_find(options, "token");
    if (token && token->kind != TD_IS_TEXT) {
        return td_fail(err, TD_ERR_INVALID, "token must be text");
    }
    config.token = token ? token->as.pointer : NULL;
    td_client *made = NULL;
    TD_TRY(td_client_new(&config, &made, err));
    td_code code = td_client_reach(made, err);
    if (code == TD_OK) {
        *client = made;
    } else {
        td_client_release(made);
    }
    return code;
}

td_code td_client_call(td_client *client, const char *method, const td_arg *args,
                       const td_arg *options, td_reply **reply, td_error *err)
{
    td_draft *draft = NULL;
    TD_TRY(td_draft_of_args(client, method, args, options, NULL, &draft, err));
    return td_draft_call(draft, reply, err);
}

td_code td_call_for_number(td_client *client, const char *method, const td_arg *args,
                           const td_arg *options, int64_t *number, td_error *err)
{
    td_draft *draft = NULL;
    TD_TRY(td_draft_of_args(client, method, args, options, NULL, &draft, err));
    return td_draft_call_int(draft, number, err);
}

td_code td_call_for_bool(td_client *client, const char *method, const td_arg *args,
                         const td_arg *options, bool *value, td_error *err)
{
    int64_t number = 0;
    TD_TRY(td_call_for_number(client, method, args, options, &number, err));
    if (value) {
        *value = number != 0;
    }
    return TD_OK;
}

td_code td_call_for_tensor(td_client *client, const char *method, const td_arg *args,
                           const td_arg *options, td_tensor **tensor, td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(td_client_call(client, method, args, options, &reply, err));
    td_code code = tensor ? td_reply_tensor(reply, td_reply_root(reply), tensor, err) : TD_OK;
    td_reply_release(reply);
    return code;
}

td_code td_client_hello(td_client *client, const td_arg *options, td_reply **reply, td_error *err)
{
    return td_client_call(client, "hello", NULL, options, reply, err);
}

td_code td_client_flush(td_client *client, const td_arg *options, td_error *err)
{
    return td_client_call(client, "flush", NULL, options, NULL, err);
}

td_code td_client_stats(td_client *client, const td_arg *options, td_reply **stats, td_error *err)
{
    return td_client_call(client, "stats", NULL, options, stats, err);
}

td_code td_client_clients(td_client *client, const td_arg *options, td_reply **clients,
                          td_error *err)
{
    return td_client_call(client, "clients", NULL, options, clients, err);
}

td_code td_client_slow(td_client *client, const td_arg *options, td_reply **slow, td_error *err)
{
    return td_client_call(client, "slow", NULL, options, slow, err);
}

td_code td_client_shutdown(td_client *client, const td_arg *options, td_error *err)
{
    return td_client_call(client, "shutdown", NULL, options, NULL, err);
}
