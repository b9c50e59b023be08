#include "client/request.h"

#include <math.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "client/abandoned.h"
#include "client/mailbox.h"
#include "client/outdated.h"
#include "client/parcel.h"
#include "client/reply.h"
#include "client/scratch.h"
#include "protocol/mailbox.h"
#include "protocol/trays.h"

typedef struct exchange {
    td_link *link;
    td_draft *draft;
    td_draft *shortened; /* the draft with what is left of its timeout */
    td_wait *wait;
    td_answer answer;
    uint32_t id;
    double started;      /* of a request that waits */
    bool unanswered;     /* a daemon may have all of it, and has not answered */
    bool abandoned;      /* it is still owed its answer, on a link that is open */
    bool must_be_copied; /* its descriptors did not arrive */
} exchange;

static bool has_flag(const exchange *x, unsigned flag)
{
    return x->draft->method->flags & flag;
}

static bool only_reads(const exchange *x)
{
    return x->draft->method->resend == TD_RESEND_FREELY;
}

static bool may_repeat(const exchange *x)
{
    return only_reads(x) || (x->draft->method->resend == TD_RESEND_NUMBERED &&
                             x->link->features & TD_FEATURE_RESUME);
}

/* Descriptors are given out lowest first, so if the highest are free, that many can be had. */
static bool has_room_for_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < TD_DESCRIPTORS_MAX) {
        return false;
    }
    struct pollfd highest[TD_DESCRIPTORS_MAX];
    for (int i = 0; i < TD_DESCRIPTORS_MAX; i++) {
        highest[i] = (struct pollfd){.fd = (int)TD_MIN(limit.rlim_cur, INT_MAX) - 1 - i};
    }
    int unused = 0;
    poll(highest, TD_DESCRIPTORS_MAX, 0);
    for (int i = 0; i < TD_DESCRIPTORS_MAX; i++) {
        unused += highest[i].revents == POLLNVAL;
    }
    return unused == TD_DESCRIPTORS_MAX;
}

/* A read can be asked for again if its descriptors are lost, but drained rows would be gone, and so
 * would the result of a round. */
static td_code choose_mapping(exchange *x, td_error *err)
{
    td_link *link = x->link;
    td_method_id id = x->draft->method->id;
    bool matters = x->must_be_copied || id == TD_METHOD_BROADCAST || id == TD_METHOD_ALLGATHER ||
                   (has_flag(x, TD_PAGED_READ) && (has_flag(x, TD_CONSUMES) || !link->mapping));
    if (!matters || !(link->features & TD_FEATURE_MAPPED)) {
        return TD_OK;
    }
    bool mapping = !x->must_be_copied && has_room_for_descriptors();
    return mapping == link->mapping ? TD_OK : td_link_hello(link, mapping, x->wait, err);
}

/* To what is left of it, or to 0 for a no-wait write. */
static td_code shorten_timeout(exchange *x, td_error *err)
{
    td_reading reading;
    td_error left_to_the_daemon;
    td_code code = TD_OK;
    bool readable = td_draft_read(x->draft, &reading, &left_to_the_daemon) == TD_OK;
    const td_item *timeout = td_item_of(td_reading_option(&reading, "timeout"));
    if (readable && (x->wait->nowait || td_item_float(timeout) > 0)) {
        const td_method *method = x->draft->method;
        td_draft_cancel(x->shortened);
        td_draft *draft = x->shortened =
            td_draft_new(x->draft->client, method->name.data, td_method_argument_count(method) + 1);
        if (draft) {
            for (size_t i = 0; i < td_method_argument_count(method); i++) {
                td_draft_repack(draft, &reading, &reading.arguments[i]);
            }
            td_draft_repack_options(draft, &reading, (const char *[]){"timeout", NULL}, 1);
            double left = td_item_float(timeout) - (td_monotonic_time() - x->started);
            td_pack_text(&draft->packer, "timeout");
            td_pack_double(&draft->packer, x->wait->nowait ? 0 : TD_MAX(left, 0));
        }
        code = draft ? td_packer_finish(&draft->packer, err) : td_fail_memory(err);
    }
    td_arena_free(&reading.arena);
    return code;
}

static td_code read_number(exchange *x, td_error *err)
{
    msgpack_object result;
    TD_TRY(td_link_result(x->link, x->id, &result, err));
    if (x->answer.number) {
        *x->answer.number = td_item_int(td_item_of(&result)) + td_item_bool(td_item_of(&result));
    }
    return TD_OK;
}

/* Only a deadline makes it worth finding out. */
static bool asks_to_wait(const exchange *x)
{
    if (!has_flag(x, TD_MAY_WAIT) || !isfinite(x->link->client->deadline)) {
        return false;
    }
    td_reading reading;
    td_error left_to_the_daemon;
    td_draft_read(x->draft, &reading, &left_to_the_daemon);
    bool asks = td_reading_option(&reading, "timeout") || td_reading_option(&reading, "min_rows");
    td_arena_free(&reading.arena);
    return asks;
}

/* A wait or a query may take any time. A write or a flush that does is stuck. */
static bool is_open_ended(const exchange *x)
{
    td_method_id id = x->draft->method->id;
    return has_flag(x, TD_WAITS) || id == TD_METHOD_COUNT ||
           (only_reads(x) && id != TD_METHOD_FLUSH) || asks_to_wait(x);
}

static td_code receive(exchange *x, td_error *err)
{
    x->unanswered = true;
    x->wait->open_ended = is_open_ended(x);
    x->wait->for_others = td_method_needs_response(x->draft->method);
    td_code code = td_link_receive(x->link, x->wait, err);
    x->wait->open_ended = x->wait->for_others = false;
    x->abandoned = code != TD_OK && td_gave_up(code, x->wait) && !only_reads(x);
    return code;
}

static td_code take_refusal(exchange *x, td_code code, td_error *err)
{
    td_explain_if_outdated(x->link, x->draft, err);
    if (x->wait->nowait) {
        return td_nowait_refusal(err);
    }
    if (!td_is_stopping(code, err)) {
        return code;
    }
    td_link_close(x->link);
    /* A read or a numbered write goes on with the next daemon. */
    return may_repeat(x) ? td_fail(err, TD_ERR_CONNECTION, "it stopped") : code;
}

static td_code read_reply(exchange *x, td_staging staging, td_error *err)
{
    const td_method *method = x->draft->method;
    bool is_batch = td_method_uses_trays(method);
    unsigned ext_types = 1U << staging.ext_type | (is_batch ? 1U << TD_EXT_TRAY : 0);
    TD_TRY(td_reply_receive(x->link, x->id, ext_types, x->answer.reply, err));
    const td_reply *reply = *x->answer.reply;
    size_t size = reply->size_in_tray + reply->size_elsewhere;
    if (is_batch && reply->size_elsewhere > TD_SLOT_ROOM) {
        td_trays_note_miss(x->link, size);
    } else if (staging.ext_type && method->id == TD_METHOD_ALLREDUCE && size > TD_SLOT_ROOM) {
        td_trays_note_round(x->link, size);
    }
    return TD_OK;
}

static td_code send_and_receive(exchange *x, td_staging staging, td_error *err)
{
    td_link *link = x->link;
    struct iovec *pieces = NULL;
    size_t count = 0;
    TD_TRY(td_draft_pieces(x->shortened ? x->shortened : x->draft, x->id, staging, &pieces, &count,
                           err));
    td_link_expect(link);
    td_code code = td_mailbox_send(link, pieces, count)
                       ? TD_OK
                       : td_link_send(link, pieces, count, -1, x->wait, err);
    code = code == TD_OK ? receive(x, err) : code;
    if (code != TD_OK) {
        if (!x->abandoned) {
            td_link_close(link); /* so the daemon drops a part of a message, and ends a wait */
        }
        return code;
    }
    x->unanswered = false;
    td_parcel_close(link);
    code = x->answer.reply ? read_reply(x, staging, err) : read_number(x, err);
    x->must_be_copied = code != TD_OK && link->inbox.descriptors_lost && link->mapping;
    td_link_expect(link);
    if (x->must_be_copied && x->draft->method->id == TD_METHOD_CLAIM) {
        td_link_close(link); /* which gives back the rows that did not arrive */
        return td_fail(err, TD_ERR_CONNECTION, "its descriptors were lost");
    }
    return code == TD_OK ? code : take_refusal(x, code, err);
}

static td_code attempt(exchange *x, td_error *err)
{
    td_link *link = x->link;
    TD_TRY(choose_mapping(x, err));
    TD_TRY(td_mailbox_prepare(link, x->wait, err));
    if (x->wait->nowait && has_flag(x, TD_MAY_WAIT) && link->features & TD_FEATURE_FLOW) {
        TD_TRY(shorten_timeout(x, err));
    }
    link->spin.for_batch = td_method_uses_trays(x->draft->method);
    if (link->spin.for_batch) {
        TD_TRY(td_trays_prepare(link, x->wait, err));
    }
    td_staging staging;
    TD_TRY(td_scratch_stage(link, x->draft, x->wait, &staging, err));
    bool staged = staging.ext_type != 0, in_parcel = false;
    size_t size = td_draft_size(x->draft) - (staged ? x->draft->borrowed_size : 0);
    size_t most = link->client->max_message;
    if (size > most) {
        return td_fail(err, TD_ERR_LIMIT,
                       "a request of %zu bytes is past max_message, which is %zu", size, most);
    }
    TD_TRY(staged ? TD_OK : td_parcel_stage(link, x->draft, x->wait, &in_parcel, err));
    return send_and_receive(x, in_parcel ? (td_staging){.ext_type = TD_EXT_PARCEL} : staging, err);
}

static td_code fail_unrepeatable(const exchange *x, td_error *err)
{
    TD_TRY(td_client_check_open(x->link->client, err));
    return td_fail(err, TD_ERR_CONNECTION, "lost the daemon at %s before it answered",
                   x->link->client->address.text);
}

static td_code reconnect(exchange *x, td_error *err)
{
    TD_TRY(td_link_connect(x->link, x->wait, err));
    if (x->unanswered && !may_repeat(x)) {
        return fail_unrepeatable(x, err);
    }
    bool waits = has_flag(x, TD_WAITS | TD_MAY_WAIT) && !x->wait->nowait;
    return waits && x->wait->lost_at != 0 ? shorten_timeout(x, err) : TD_OK;
}

static td_code persist(exchange *x, td_error *err)
{
    td_link *link = x->link;
    /* What cannot be sent twice is not spent on a connection that is dead already. */
    if (link->fd >= 0 && !may_repeat(x) && td_link_hung_up(link)) {
        TD_TRY(td_link_lost(link, x->wait, err));
    }
    for (;;) {
        if (link->fd < 0) {
            TD_TRY(reconnect(x, err));
        }
        td_code code = attempt(x, err);
        if (td_is_loss(code, x->wait)) {
            if (x->unanswered && !may_repeat(x)) {
                return fail_unrepeatable(x, err);
            }
            TD_TRY(td_link_lost(link, x->wait, err));
        } else if (!(x->must_be_copied && only_reads(x) && code == TD_ERR_LIMIT && link->mapping)) {
            if (code != TD_OK && !td_is_refusal(code, x->wait) && !x->abandoned) {
                td_link_close(link);
            }
            return code;
        }
    }
}

static td_pool pool_for(const td_draft *draft)
{
    if (draft->method->id != TD_METHOD_CREATE) {
        return draft->method->id == TD_METHOD_PIN ? TD_POOL_VIEWS : TD_POOL_GENERAL;
    }
    td_reading reading;
    td_error left_to_the_daemon;
    td_draft_read(draft, &reading, &left_to_the_daemon);
    bool temporary = td_item_bool(td_item_of(td_reading_option(&reading, "temporary")));
    td_arena_free(&reading.arena);
    return temporary ? TD_POOL_KEEPERS : TD_POOL_GENERAL;
}

static td_link *take_link(const td_draft *draft, td_pool pool)
{
    td_link *link = NULL;
    if (TD_UNLIKELY(draft->method->flags & TD_ENDS_CLAIM)) {
        td_reading reading;
        td_error left_to_the_daemon;
        if (td_draft_read(draft, &reading, &left_to_the_daemon) == TD_OK) {
            link =
                td_pool_take_claim(draft->client, td_item_int(td_item_of(&reading.arguments[1])));
        }
        td_arena_free(&reading.arena);
    }
    return link ? link : td_pool_take(draft->client, pool);
}

/* Returns the pool for the link. A claim that no caller will end is made void. */
static td_pool settle_claim(const exchange *x, td_code code, td_pool pool)
{
    td_link *link = x->link;
    bool claims = x->draft->method->id == TD_METHOD_CLAIM;
    if (claims && code == TD_OK && x->answer.reply) {
        link->claim = td_reply_claim(*x->answer.reply);
        return link->claim ? TD_POOL_CLAIMS : pool;
    }
    bool may_be_open = claims ? code == TD_OK || code == TD_ERR_LIMIT
                              : code != TD_OK && code != TD_ERR_NOT_FOUND && !x->abandoned;
    if (may_be_open) {
        td_link_close(link);
    }
    return pool;
}

td_code td_request(td_draft *draft, td_wait *wait, td_answer answer, td_error *err)
{
    TD_TRY(td_packer_finish(&draft->packer, err));
    TD_TRY(td_abandoned_await(wait, err));
    td_pool pool = pool_for(draft);
    td_link *link = wait->link ? wait->link : take_link(draft, pool);
    if (!link) {
        return td_fail_memory(err);
    }
    if (link->last_id == UINT32_MAX) {
        td_link_retire(link);
        td_link_become_new_writer(link);
    }
    exchange x = {
        .link = link, .draft = draft, .wait = wait, .answer = answer, .id = ++link->last_id};
    x.started = has_flag(&x, TD_WAITS | TD_MAY_WAIT) ? td_monotonic_time() : 0;
    td_code code = persist(&x, err);
    td_draft_cancel(x.shortened);
    if (draft->method->id == TD_METHOD_CLAIM || has_flag(&x, TD_ENDS_CLAIM)) {
        pool = settle_claim(&x, code, pool);
    }
    if (!x.abandoned) {
        if (!wait->link) {
            td_pool_return(link, pool);
        }
    } else if (!td_abandon(link, pool, draft, x.id, code == TD_WOULD_WAIT)) {
        td_link_close(link);
        td_pool_return(link, pool);
    } else if (code == TD_WOULD_WAIT) {
        return TD_OK; /* a no-wait write is made once it is sent */
    }
    if (code == TD_OK) {
        wait->lost_at = 0;
    } else if (code == TD_ERR_TIMEOUT && !x.unanswered) {
        /* The daemon ends the waits of a connection that is closing with this code too. */
        TD_TRY(td_client_check_open(draft->client, err));
    } else if (x.unanswered && !only_reads(&x)) {
        err->code = code == TD_ERR_INTERRUPTED ? code : TD_ERR_CONNECTION;
        code = td_outcome_unknown(err);
    }
    return code;
}

td_code td_request_and_end(td_draft *draft, td_wait *wait, td_answer answer, td_error *err)
{
    td_code code = draft ? td_request(draft, wait, answer, err) : td_fail_memory(err);
    td_draft_cancel(draft);
    return code;
}
