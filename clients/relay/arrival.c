#include "relay/arrival.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/draft.h"
#include "client/reply.h"
#include "relay/joining.h"
#include "relay/resumes.h"

/* Rows that are all wrong must not cost a request each. */
#define MOST_HALVINGS 128

static void pack_pair(td_packer *packer, const char *key, uint64_t first, uint64_t second)
{
    td_pack_array(td_pack_key(packer, key), 2);
    td_pack_uint(packer, first);
    td_pack_uint(packer, second);
}

/* The places for a write that has `left` rows after it. They come last, so that no attr of the
 * host's can replace them. */
static void pack_attrs(td_packer *packer, const arrival *a, const td_item *carried, int64_t left)
{
    size_t count = td_item_kind_of(carried) == TD_ITEM_MAP ? td_item_count(carried) : 0;
    td_pack_map(packer, count + 2);
    for (size_t i = 0; i < count; i++) {
        td_pack_object(packer, td_object_of(td_item_key(carried, i)));
        td_pack_object(packer, td_object_of(td_item_at(carried, i)));
    }
    spot message = left > 0 ? a->earlier : a->message;
    pack_pair(packer, COLLECTED_ATTR, message.sequence, (uint64_t)message.time);
    pack_pair(packer, a->host_key, a->lineage, a->end - (uint64_t)left);
}

static td_code write_attrs(const arrival *a, const td_item *carried, td_error *err)
{
    td_draft *draft = td_draft_new(a->client, "set_attrs", 2);
    if (!draft) {
        return td_fail_memory(err);
    }
    td_pack_text(td_draft_packer(draft), a->name);
    pack_attrs(td_draft_packer(draft), a, carried, 0);
    return td_draft_call(draft, NULL, err);
}

/* Sets `too_large` instead where the client would send pages, which have no places of their own. */
static td_code write_rows(const arrival *a, const td_value *rows, int64_t left, bool *too_large,
                          td_error *err)
{
    size_t run_size = item_str(field(a, "run")).size;
    td_draft *draft = td_draft_new(a->client, run_size ? "log_rows" : "extend", run_size ? 4 : 3);
    if (!draft) {
        return td_fail_memory(err);
    }
    td_packer *packer = td_draft_packer(draft);
    if (run_size) {
        run_size += strlen(a->prefix);
        td_pack_str(packer, (td_str){a->name, run_size});
    }
    td_pack_text(packer, run_size ? a->name + run_size + 1 : a->name);
    td_pack_value(packer, rows, false);
    td_pack_map(packer, 2);
    int64_t max_rows = td_item_int(field(a, "max_rows"));
    if (!run_size) {
        td_pack_bool(td_pack_key(packer, "create"), false);
    } else {
        td_pack_int_if(td_pack_key(packer, "max_rows"), max_rows > 0, max_rows);
    }
    pack_attrs(td_pack_key(packer, "attrs"), a, field(a, "attrs"), left);
    *too_large = td_value_row_count(rows) > 1 && td_draft_size(draft) > a->client->max_message;
    if (*too_large) {
        td_draft_cancel(draft);
        return TD_ERR_LIMIT;
    }
    int64_t size = 0;
    return td_draft_call_int(draft, &size, err);
}

/* Where some rows do not fit, such as a fraction among integers, halving saves the others. */
static td_code write_range(arrival *a, const td_rows *all, int64_t start, int64_t stop,
                           int *halvings, td_error *err)
{
    td_value rows;
    TD_TRY(td_value_slice(&all->value, start, stop, a->arena, &rows, err));
    bool too_large = false;
    td_code code = write_rows(a, &rows, all->count - stop, &too_large, err);
    a->stored += code == TD_OK ? stop - start : 0;
    bool misfit = (code == TD_ERR_SHAPE || code == TD_ERR_DTYPE) && stop - start > 1;
    if (!too_large && (!misfit || ++*halvings > MOST_HALVINGS)) {
        return code;
    }
    int64_t middle = start + (stop - start) / 2;
    code = write_range(a, all, start, middle, halvings, err);
    if (code != TD_OK && !is_refusal(code)) {
        return code;
    }
    td_code second = write_range(a, all, middle, stop, halvings, err);
    return second ? second : code;
}

/* Leaves out the rows that another host's resume has abandoned. The last write may have no rows,
 * and only move the places on. */
static td_code write_survivors(arrival *a, const td_rows *all, const td_value *value, td_error *err)
{
    char run[TARGET_SIZE];
    td_str name = item_str(field(a, "run"));
    snprintf(run, sizeof run, "%s%.*s", a->prefix, (int)name.size, name.data);
    const bool *abandoned = NULL;
    TD_TRY(joining_expect_rows(a->sink, run, err));
    TD_TRY(resumes_sift(a->sink, run, a->host, td_item_float(field(a, "created")), value, a->arena,
                        &abandoned, err));
    int halvings = 0;
    for (int64_t start = all->count - a->count, stop = 0; stop < all->count; start = stop) {
        for (; start < all->count && abandoned[start]; start++) {
            a->abandoned++;
        }
        for (stop = start; stop < all->count && !abandoned[stop];) {
            stop++;
        }
        TD_TRY(write_range(a, all, start, stop, &halvings, err));
    }
    return TD_OK;
}

static td_code write_once(arrival *a, td_error *err)
{
    if (a->count == 0) {
        return write_attrs(a, field(a, "attrs"), err);
    }
    if (!field(a, "rows")) {
        return td_fail(err, TD_ERR_INVALID, "the entry has no rows");
    }
    td_value value;
    td_rows all;
    td_unpacker unpacker = {.arena = a->arena};
    TD_TRY(
        td_unpack_value(&unpacker, td_object_of(field(a, "rows")), NULL, TD_ONE_ROW, &value, err));
    TD_TRY(td_conform(&value, TD_MANY_ROWS, &TD_OPEN_SPEC, &td_open_limits, a->arena, &all, err));
    if (all.count != td_item_int(field(a, "count"))) {
        return td_fail(err, TD_ERR_INVALID, "expected %" PRId64 " rows, got %" PRId64,
                       td_item_int(field(a, "count")), all.count);
    }
    if (a->sink->config.mirror && field(a, "run")) {
        return write_survivors(a, &all, &value, err);
    }
    int halvings = 0;
    return write_range(a, &all, all.count - a->count, all.count, &halvings, err);
}

/* A buffer is made from the host's spec, since rows do not show which dimensions have names. A
 * metric is made by its first rows. */
static td_code write_or_create(arrival *a, td_error *err)
{
    td_code code = write_once(a, err);
    if (code != TD_ERR_NOT_FOUND || field(a, "run") || a->stored > 0) {
        return code == TD_ERR_NOT_FOUND && a->count == 0 ? TD_OK : code;
    }
    const td_arg *mark = TD_ARGS(td_bool(COLLECTED_ATTR, true));
    /* Its other settings would make the copying wait for consumers. */
    td_arg episode = field(a, "episode") ? td_item_arg("episode", field(a, "episode")) : td_end();
    code = td_client_call(
        a->client, "create", TD_ARGS(td_text(NULL, a->name), td_item_arg(NULL, field(a, "spec"))),
        TD_ARGS(td_item_arg("max_rows", field(a, "max_rows")), td_map_of("attrs", mark), episode),
        NULL, err);
    return code == TD_OK || code == TD_ERR_EXISTS ? write_once(a, err) : code;
}

td_code arrival_write(arrival *a, td_error *err)
{
    td_code code = write_or_create(a, err);
    if (is_refusal(code) && !a->sink->config.direct) {
        td_error ignored;
        write_attrs(a, NULL, &ignored);
    }
    return code;
}
