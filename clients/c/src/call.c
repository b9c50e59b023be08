/* What a call does around its request. */
#include "client/abandoned.h"
#include "client/kept.h"
#include "client/paging.h"

static td_code page(td_draft *draft, td_wait *wait, td_answer answer, td_error *err)
{
    bool writes = draft->method->flags & TD_PAGED_WRITE;
    bool reads = draft->method->flags & TD_PAGED_READ;
    if (writes ? td_draft_size(draft) <= draft->client->max_message : !(reads && answer.reply)) {
        return TD_ERR_LIMIT;
    }
    td_reading reading;
    td_code code = td_draft_read(draft, &reading, err);
    if (code == TD_OK) {
        code = writes ? td_write_in_pages(&reading, wait, answer, err)
                      : td_read_in_pages(&reading, wait, answer.reply, err);
    }
    td_arena_free(&reading.arena);
    return code;
}

td_code td_flush_outcome(td_client *client, td_code code, td_error *err)
{
    if (code != TD_ERR_CONNECTION || td_error_text(err, "outcome")) {
        return code;
    }
    td_feed_state state = td_feed_look(&client->feed);
    return state.confirmed < state.head || client->abandoned_count > 0 ? td_outcome_unknown(err)
                                                                       : code;
}

/* The request comes first, so that `sync` holds even when there is a refusal to report. */
static td_code flush(td_draft *draft, td_wait *wait, td_answer answer, td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(td_feed_catch_up(&draft->client->feed, wait, err));
    TD_TRY(td_request(draft, wait, (td_answer){answer.reply ? &reply : NULL, answer.number}, err));
    td_code code = td_feed_flush(&draft->client->feed, wait, err);
    if (code == TD_OK && answer.reply) {
        *answer.reply = reply;
    } else {
        td_reply_release(reply);
    }
    return code;
}

/* Refusals are fetched while there is still a daemon to ask. */
static td_code shut_down(td_draft *draft, td_wait *wait, td_answer answer, td_error *err)
{
    td_client *client = draft->client;
    TD_TRY(td_feed_collect(&client->feed, wait, err));
    td_code code = td_request(draft, wait, answer, err);
    client->shut_down = client->reached && !td_is_refusal(code, wait);
    return code;
}

td_code td_request_whole(td_draft *draft, td_wait *wait, td_answer answer, td_error *err)
{
    TD_TRY(td_packer_finish(&draft->packer, err));
    td_client *client = draft->client;
    if (TD_UNLIKELY(draft->method->flags & TD_CONSUMES)) {
        bool found = false; /* even on a closed client, so that what `close` reports can be had */
        TD_TRY(td_abandoned_await(wait, err));
        TD_TRY(client->kept_count > 0 ? td_kept_fetch(draft, answer, &found, err) : TD_OK);
        if (found) {
            return TD_OK;
        }
    }
    TD_TRY(td_client_check_open(client, err));
    if (draft->method->id == TD_METHOD_FLUSH) {
        return td_flush_outcome(client, flush(draft, wait, answer, err), err);
    }
    TD_TRY(td_feed_catch_up(&client->feed, wait, err));
    if (draft->method->id == TD_METHOD_SHUTDOWN) {
        return shut_down(draft, wait, answer, err);
    }
    td_code code = td_request(draft, wait, answer, err);
    return code == TD_ERR_LIMIT ? page(draft, wait, answer, err) : code;
}

static td_code call(td_draft *draft, td_answer answer, td_error *err)
{
    td_wait wait = td_wait_start(draft->client, TD_WAIT);
    td_code code = td_request_whole(draft, &wait, answer, err);
    td_draft_cancel(draft);
    return code;
}

td_code td_draft_call(td_draft *draft, td_reply **reply, td_error *err)
{
    return call(draft, (td_answer){.reply = reply}, err);
}

td_code td_draft_call_int(td_draft *draft, int64_t *result, td_error *err)
{
    return call(draft, (td_answer){.number = result}, err);
}
