/* Reads that wait for something new. */
#include "daemon/calls/parameters.h"
#include "daemon/calls/query.h"
#include "daemon/calls/watches.h"
#include "daemon/methods/methods.h"
#include "store/changes.h"

typedef struct tail_query {
    td_query query;
    char id[TD_ID_SIZE];
    int64_t first, next;
} tail_query;

static void pack_tail(td_packer *packer, const td_query *query)
{
    const tail_query *self = (const tail_query *)query;
    td_pack_map(packer, 4);
    td_pack_text(td_pack_key(packer, "id"), self->id);
    td_pack_int(td_pack_key(packer, "first"), self->first);
    td_pack_int(td_pack_key(packer, "next"), self->next);
    td_pack_value(td_pack_key(packer, "rows"), &query->result, query->plain);
}

static td_code wait_for_row(td_call *call, int64_t position, int64_t level, td_error *err)
{
    TD_TRY(td_wait_for_name(call, level, err));
    call->retry->position = position;
    return TD_OK;
}

td_code td_answer_tail(td_call *call, td_error *err)
{
    td_str name = call->arguments[0].text;
    int64_t position = call->retry ? call->retry->position : call->arguments[1].integer;
    TD_TRY(td_call_check_not_gone(call, err));
    td_str on_gap = td_option_text(&call->options, TD_OPT_ON_GAP);
    bool raises = td_str_is(on_gap, "raise");
    if (on_gap.data && !raises && !td_str_is(on_gap, "skip")) {
        td_error_set(err, TD_ERR_INVALID, "expected \"skip\" or \"raise\", got \"%.*s\"",
                     TD_STR_ARG(on_gap));
        return td_option_blame(TD_OPT_ON_GAP, err);
    }
    if (!td_option_given(&call->options, TD_OPT_ID) && !td_store_find(call->store, name)) {
        return wait_for_row(call, TD_MAX(position, 0), 0, err);
    }
    td_entry *entry = NULL;
    td_standing held;
    TD_TRY(td_call_standing(call, TD_KINDS_WITH_ROWS, &entry, &held, err));
    int64_t total = held.first + held.size;
    position = position < 0 ? TD_MAX(total + position, held.first) : position;
    if (raises && td_check_no_gap(position, held.first, err) != TD_OK) {
        return td_call_blame(call, err);
    }
    if (held.size == 0 || position >= total) {
        return wait_for_row(call, position, TD_MIN(TD_MAX(position, total), INT64_MAX - 1) + 1,
                            err);
    }
    tail_query *self = td_query_new(call, sizeof *self);
    if (!self) {
        return td_fail_memory(err);
    }
    td_entry_id(entry, self->id);
    self->first = TD_MAX(position, held.first);
    self->next = self->first + TD_MIN(total - self->first,
                                      td_option_int(&call->options, TD_OPT_LIMIT, INT64_MAX));
    TD_TRY(td_query_hold(call, &self->query, entry, self->first, self->next,
                         self->next - self->first, err));
    self->query.load = td_query_load_rows;
    self->query.pack = pack_tail;
    return td_query_answer(call, &self->query, err);
}

static void pack_names(td_packer *packer, const char *key, td_names names)
{
    td_pack_array(td_pack_key(packer, key), names.count);
    for (size_t i = 0; i < names.count; i++) {
        td_pack_str(packer, names.items[i]);
    }
}

td_code td_answer_changes(td_call *call, td_error *err)
{
    const msgpack_object *given = call->arguments[0].object;
    td_page page = td_call_page(call);
    td_changes_query query = {.pattern = page.pattern,
                              .limit = page.limit,
                              .sieve = page.sieve,
                              .with_runs = td_option_flag(&call->options, TD_OPT_RUNS, false)};
    td_changes found;
    if (given->type != MSGPACK_OBJECT_NIL && td_unpack_text(given, &query.cursor, err) != TD_OK) {
        return td_error_prefix(err, "changes: cursor");
    }
    TD_TRY(td_store_changes(call->store, &query, call->arena, &found, err));
    if (query.cursor.data && found.count == 0) {
        return td_wait_for_pattern(call, page.pattern, query.with_runs, err);
    }
    td_packer *packer = td_call_reply(call);
    td_pack_map(packer, query.with_runs ? 5 : 3);
    td_pack_text(td_pack_key(packer, "cursor"), found.cursor);
    pack_names(packer, "changed", found.changed);
    pack_names(packer, "deleted", found.deleted);
    if (query.with_runs) {
        pack_names(packer, "changed_runs", found.changed_runs);
        pack_names(packer, "deleted_runs", found.deleted_runs);
    }
    return TD_OK;
}
