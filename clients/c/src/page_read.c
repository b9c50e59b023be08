/* A long read pins a view, so that its pages fit together whatever is written meanwhile. Where it
 * can have none, it is fixed to positions and to the buffer's id, and if rows go before they are
 * fetched, it starts again. */
#include <stdlib.h>
#include <unistd.h>

#include "client/client.h"
#include "client/joiner.h"
#include "client/kept.h"
#include "client/paging.h"
#include "client/reply.h"
#include "client/selection.h"

#define TRIES 3

/* What the composed reply keeps. */
typedef struct result {
    td_joiner joiner;
    td_reply *info; /* or the answer to `pin`, which has the keys that matter here */
    int64_t first;
    bool is_tail, plain, has_rows;
} result;

typedef struct pager {
    td_reading *reading;
    td_wait *wait;
    td_method_id method;
    td_held_rows held;
    td_selection selection;
    int64_t page_rows, done;
    int64_t view; /* or 0 */
    result *result;
} pager;

static const td_item *info_item(const result *from, const char *key)
{
    return td_item_get(td_reply_root(from->info), key);
}

static void clear_result(result *cleared)
{
    td_joiner_free(&cleared->joiner);
    td_reply_release(cleared->info);
    cleared->info = NULL;
}

static void free_result(void *context)
{
    clear_result(context);
    free(context);
}

static void pack_result(td_packer *packer, void *context)
{
    const result *whole = context;
    if (whole->is_tail) {
        td_pack_map(packer, 4);
        td_pack_text(packer, "id");
        td_pack_object(packer, td_object_of(info_item(whole, "id")));
        td_pack_text(packer, "first");
        td_pack_int(packer, whole->first);
        td_pack_text(packer, "next");
        td_pack_int(packer, whole->first + td_value_row_count(&whole->joiner.rows));
        td_pack_text(packer, "rows");
    }
    td_pack_value(packer, &whole->joiner.rows, whole->plain);
}

static td_draft *draft_about_buffer(const pager *p, const char *method, size_t param_count)
{
    td_draft *draft = td_draft_new(p->wait->client, method, param_count);
    if (draft) {
        td_pack_object(&draft->packer, &p->reading->arguments[0]);
    }
    return draft;
}

/* The caller's own options go on, such as `fields`, and the caller packs `added` more. */
static void pack_options(const pager *p, td_draft *draft, size_t added)
{
    static const char *const handled[] = {"start",    "stop",   "step",    "repeats",  "plain",
                                          "id",       "limit",  "timeout", "absolute", "view",
                                          "min_rows", "on_gap", NULL};
    td_draft_repack_options(draft, p->reading, handled, added + 1);
    if (p->view) {
        td_pack_int(td_pack_key(&draft->packer, "view"), p->view);
        return;
    }
    const msgpack_object *id = td_reading_option(p->reading, "id");
    td_pack_text(&draft->packer, "id");
    td_pack_object(&draft->packer, id ? id : td_object_of(info_item(p->result, "id")));
}

static td_code fetch_slice(const pager *p, int64_t rows, td_reply **reply, td_error *err)
{
    td_draft *draft = draft_about_buffer(p, "values", 2);
    if (draft) {
        int64_t start = p->result->first - p->held.first + p->done;
        pack_options(p, draft, 2);
        td_pack_int(td_pack_key(&draft->packer, "start"), start);
        td_pack_int(td_pack_key(&draft->packer, "stop"), start + rows);
    }
    return td_request_and_end(draft, p->wait, (td_answer){.reply = reply}, err);
}

static td_code fetch_run(const pager *p, int64_t rows, td_reply **reply, td_error *err)
{
    bool drains = p->method == TD_METHOD_DRAIN;
    td_draft *draft = draft_about_buffer(p, drains ? "drain" : "tail", drains ? 2 : 3);
    if (draft) {
        td_packer *packer = &draft->packer;
        if (!drains) {
            td_pack_int(packer, p->result->first + p->done);
        }
        pack_options(p, draft, drains ? 1 : 2);
        td_pack_text(packer, "limit");
        td_pack_int(packer, rows);
        if (!drains) {
            td_pack_text(packer, "timeout");
            td_pack_int(packer, 0);
        }
    }
    return td_request_and_end(draft, p->wait, (td_answer){.reply = reply}, err);
}

static td_code fetch_scattered(pager *p, int64_t rows, td_reply **reply, td_error *err)
{
    int64_t *positions = calloc((size_t)rows, sizeof *positions);
    td_draft *draft = positions ? draft_about_buffer(p, "gather", 3) : NULL;
    td_selection advanced = p->selection;
    if (draft) {
        for (int64_t i = 0; i < rows; i++) {
            positions[i] = td_selection_next(&advanced);
        }
        td_value indices = td_value_dense(TD_INT64, 1, &rows, positions);
        td_pack_value(&draft->packer, &indices, false);
        pack_options(p, draft, 1);
        td_pack_text(&draft->packer, "absolute");
        td_pack_bool(&draft->packer, true);
    }
    td_code code = td_request_and_end(draft, p->wait, (td_answer){.reply = reply}, err);
    if (code == TD_OK) {
        p->selection = advanced;
    }
    free(positions);
    return code;
}

/* A read from the oldest row on is as good a moment later, when the oldest is another. */
static td_code check_follows(pager *p, int64_t first, td_error *err)
{
    if (p->done == 0 && p->result->first == p->held.first) {
        p->result->first = first;
    }
    return first == p->result->first + p->done
               ? TD_OK
               : td_fail(err, TD_ERR_RANGE, "rows went before they could be fetched");
}

static td_code keep_page(pager *p, const td_reply *reply, td_error *err)
{
    const td_item *rows = td_reply_root(reply);
    if (p->method != TD_METHOD_DRAIN && !p->view && td_selection_is_run(&p->selection)) {
        TD_TRY(check_follows(p, td_item_int(td_item_get(rows, "first")), err));
        rows = td_item_get(rows, "rows");
    }
    if (!rows) {
        return td_fail(err, TD_ERR_PROTOCOL, "the result of tail has no rows");
    }
    td_arena arena = {0};
    td_value page;
    td_code code = td_reply_value(reply, td_object_of(rows), &arena, &page, err);
    if (code == TD_OK) {
        code = td_joiner_add(&p->result->joiner, &page, err);
        p->result->has_rows = code == TD_OK; /* else the joiner may be torn */
        int64_t count = td_value_row_count(&page);
        p->done = count ? p->done + count : p->selection.count; /* others drained the rest */
    }
    td_arena_free(&arena);
    return code;
}

static td_code fetch_all(pager *p, td_error *err)
{
    for (int64_t rows = p->page_rows; p->done < p->selection.count;) {
        rows = TD_MIN(rows, p->selection.count - p->done);
        td_reply *reply = NULL;
        td_code code = !td_selection_is_run(&p->selection) ? fetch_scattered(p, rows, &reply, err)
                       : p->view                           ? fetch_slice(p, rows, &reply, err)
                                                           : fetch_run(p, rows, &reply, err);
        if (code == TD_ERR_LIMIT && rows > 1) {
            rows /= 2;
            continue;
        }
        if (p->method == TD_METHOD_DRAIN && p->done > 0 && td_is_refusal(code, p->wait)) {
            return TD_OK; /* what is drained must reach the caller, whose next drain meets this */
        }
        code = code == TD_OK ? keep_page(p, reply, err) : code;
        td_reply_release(reply);
        TD_TRY(code);
        rows = TD_MIN(2 * rows, p->page_rows);
    }
    return TD_OK;
}

static bool fits_in_memory(const pager *p, int64_t row_bytes)
{
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)getpagesize();
    double rows = (double)p->selection.count * (double)p->selection.width;
    return rows <= (double)p->held.size || rows * (double)row_bytes < memory / 2;
}

static td_code pin(pager *p, td_error *err)
{
    static const char *const passed[] = {"id", "view"};
    td_draft *draft = draft_about_buffer(p, "pin", 2);
    if (draft) {
        td_pack_map(&draft->packer, TD_COUNT(passed));
        for (size_t i = 0; i < TD_COUNT(passed); i++) {
            const msgpack_object *given = td_reading_option(p->reading, passed[i]);
            td_pack_object(td_pack_key(&draft->packer, passed[i]),
                           given ? given : &(msgpack_object){.type = MSGPACK_OBJECT_NIL});
        }
    }
    TD_TRY(td_request_and_end(draft, p->wait, (td_answer){.reply = &p->result->info}, err));
    p->view = td_item_int(info_item(p->result, "view"));
    return TD_OK;
}

/* Closing the link ends the view too, and takes no more of an interrupted caller's time. */
static td_code unpin(const pager *p, td_code outcome, td_error *err)
{
    td_error failure;
    bool answers = outcome == TD_OK || td_is_refusal(outcome, p->wait);
    td_draft *draft = answers ? td_draft_new(p->wait->client, "unpin", 1) : NULL;
    if (draft) {
        td_pack_int(&draft->packer, p->view);
    }
    td_code code = td_request_and_end(draft, p->wait, (td_answer){0}, &failure);
    if (code != TD_OK) {
        td_link_close(p->wait->link);
    }
    if (code == TD_ERR_INTERRUPTED) {
        *err = failure;
        return code;
    }
    return outcome;
}

static td_code describe(pager *p, td_error *err)
{
    bool has_view = td_reading_option(p->reading, "view") != NULL;
    if (has_view || p->wait->link) {
        td_error failure;
        td_code code = pin(p, &failure);
        if (code == TD_OK) {
            return TD_OK;
        }
        if (has_view || !td_is_refusal(code, p->wait)) {
            *err = failure;
            return code;
        }
    }
    td_answer answer = {.reply = &p->result->info};
    return td_request_and_end(draft_about_buffer(p, "info", 1), p->wait, answer, err);
}

/* Gives `limit`, and leaves `err` alone, where pages cannot help. */
static td_code plan(pager *p, td_error *err)
{
    TD_TRY(describe(p, err));
    if (!info_item(p->result, "id") || td_item_kind_of(info_item(p->result, "op")) != TD_ITEM_NIL) {
        return TD_ERR_LIMIT;
    }
    p->held.size = td_item_int(info_item(p->result, "size"));
    p->held.first = td_item_int(info_item(p->result, "total")) - p->held.size;
    TD_TRY(td_selection_make(p->reading, p->held, &p->selection, err));
    p->result->first = p->selection.start;
    int64_t row_bytes = td_item_int(info_item(p->result, "bytes")) / TD_MAX(p->held.size, 1);
    row_bytes =
        TD_MAX(row_bytes, td_selection_is_run(&p->selection) ? 1 : (int64_t)sizeof(int64_t));
    p->page_rows = TD_MAX(
        (int64_t)td_page_bytes(p->wait->client->max_message) / row_bytes / p->selection.width, 1);
    return p->selection.count > 0 && fits_in_memory(p, row_bytes) ? TD_OK : TD_ERR_LIMIT;
}

static td_code read_whole(td_reading *reading, td_wait *wait, result *whole, td_error *err)
{
    const td_error refusal = *err;
    for (int tries = 1;; tries++) {
        pager p = {.reading = reading,
                   .wait = wait,
                   .method = reading->draft->method->id,
                   .result = whole};
        td_code planned = plan(&p, err), code = planned == TD_OK ? fetch_all(&p, err) : planned;
        code = p.view && wait->link ? unpin(&p, code, err) : code;
        bool moved = code == TD_ERR_RANGE || code == TD_ERR_NOT_FOUND || code == TD_ERR_TIMEOUT;
        if (!moved || planned != TD_OK || p.method == TD_METHOD_DRAIN) {
            return code;
        }
        if (tries == TRIES) {
            err->code = code == TD_ERR_TIMEOUT ? TD_ERR_RANGE : code;
            return td_error_prefix(err, "in a read of many pages");
        }
        clear_result(whole);
        *err = refusal;
    }
}

/* The pages that a drain got before it failed have left the daemon. */
static void keep_drained(const td_draft *draft, result *whole)
{
    td_reply *reply = NULL;
    td_error unreported;
    if (td_reply_compose(draft->client, pack_result, free_result, whole, &reply, &unreported) ==
        TD_OK) {
        td_kept_add(draft->client, td_kept_for(draft), reply, TD_KEEP_FIRST);
    }
}

td_code td_read_in_pages(td_reading *reading, td_wait *wait, td_reply **reply, td_error *err)
{
    result *whole = calloc(1, sizeof *whole);
    if (!whole) {
        return td_fail_memory(err);
    }
    whole->is_tail = reading->draft->method->id == TD_METHOD_TAIL;
    whole->plain = td_item_bool(td_item_of(td_reading_option(reading, "plain")));
    bool pins = wait->client->features & TD_FEATURE_VIEWS &&
                !(reading->draft->method->flags & TD_CONSUMES) &&
                !td_reading_option(reading, "view");
    wait->link = pins ? td_pool_take(wait->client, TD_POOL_GENERAL) : NULL;
    td_code code = read_whole(reading, wait, whole, err);
    if (wait->link) {
        td_pool_return(wait->link, TD_POOL_GENERAL);
        wait->link = NULL;
    }
    if (code == TD_OK) {
        return td_reply_compose(wait->client, pack_result, free_result, whole, reply, err);
    }
    if (reading->draft->method->flags & TD_CONSUMES && whole->has_rows) {
        keep_drained(reading->draft, whole);
    } else {
        free_result(whole);
    }
    return code;
}
