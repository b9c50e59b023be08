#include "daemon/methods/flow.h"

#include <inttypes.h>

#include "daemon/calls/commit.h"
#include "daemon/calls/lines.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/watches.h"
#include "daemon/methods/methods.h"
#include "store/loans.h"
#include "store/pace.h"

static td_entry *find_entry(const td_call *call)
{
    return td_store_find(call->store, call->arguments[0].text);
}

static bool is_delayed(const td_call *call, int64_t rows)
{
    const td_entry *entry = find_entry(call);
    return entry &&
           td_entry_delays_rows(entry, rows, td_option_flag(&call->options, TD_OPT_PACED, true));
}

static td_code wait_for_room(td_call *call, int64_t rows, td_error *err)
{
    TD_TRY(td_line_wait(call, TD_LINE_OF_WRITERS, err));
    call->retry->rows = rows;
    return TD_OK;
}

static td_code write_in_turn(td_call *call, td_handler *prepare, td_error *err)
{
    int64_t rows = call->retry ? call->retry->rows : 0;
    if (TD_UNLIKELY(rows > 0) && is_delayed(call, rows)) { /* without reading the rows again */
        return wait_for_room(call, rows, err);
    }
    td_code code = prepare(call, err);
    if (call->notification) { /* it would hold up all that shares its ring */
        return code;
    }
    if (TD_UNLIKELY(code == TD_ERR_FULL)) {
        rows = td_error_number(err, "rows");
        return is_delayed(call, rows) ? wait_for_room(call, rows, err) : code;
    }
    if (code == TD_OK && TD_UNLIKELY(td_line_has_others_ahead(call, TD_LINE_OF_WRITERS))) {
        td_change_abandon(&call->change);
        return wait_for_room(call, 0, err);
    }
    return code;
}

td_code td_write_append_in_turn(td_call *call, td_error *err)
{
    return write_in_turn(call, td_write_append, err);
}

td_code td_write_extend_in_turn(td_call *call, td_error *err)
{
    return write_in_turn(call, td_write_extend, err);
}

static td_code check_could_hold(const td_call *call, const td_entry *entry, int64_t rows,
                                td_error *err)
{
    int64_t most = td_entry_max_rows(entry);
    if (most == 0 || rows <= most) {
        return TD_OK;
    }
    td_error_set(err, TD_ERR_INVALID, "a max_rows of %" PRId64 " can never hold %" PRId64 " rows",
                 most, rows);
    return td_call_blame(call, err);
}

/* Gives NULL for a buffer that is yet to be made. */
static td_code find_awaited(td_call *call, unsigned kinds, td_entry **entry, td_error *err)
{
    *entry = NULL;
    TD_TRY(td_call_check_not_gone(call, err));
    return td_option_given(&call->options, TD_OPT_ID) || find_entry(call)
               ? td_call_entry(call, kinds, entry, err)
               : TD_OK;
}

/* Eviction can leave them in front. */
static td_code drop_confirmed(td_call *call, td_entry *entry, td_error *err)
{
    int64_t count = td_entry_confirmed_from(entry, td_entry_standing(entry).first);
    if (TD_LIKELY(count == 0)) {
        return TD_OK;
    }
    TD_TRY(td_prepare_drain(&call->change, entry, count, err));
    return td_commit_for(call->connection, &call->change, NULL, 0, err);
}

td_code td_consume_in_turn(td_call *call, unsigned kinds, int64_t least,
                           int64_t (*available)(const td_entry *), td_entry **entry, td_error *err)
{
    int64_t limit = td_option_int(&call->options, TD_OPT_LIMIT, INT64_MAX);
    if (least > limit) {
        return td_fail(err, TD_ERR_INVALID, "%s: min_rows is %" PRId64 ", past a limit of %" PRId64,
                       call->method->name.data, least, limit);
    }
    TD_TRY((least ? find_awaited : td_call_entry)(call, kinds, entry, err));
    if (*entry) {
        TD_TRY(check_could_hold(call, *entry, least, err));
        TD_TRY(drop_confirmed(call, *entry, err));
    }
    /* A waiter may have left in this very turn, and must take nothing with it. */
    if (least && (!*entry || td_line_has_others_ahead(call, TD_LINE_OF_CONSUMERS) ||
                  available(*entry) < least ||
                  (call->retry && call->method->flags & TD_CONSUMES &&
                   td_connection_is_abandoned(call->connection)))) {
        return td_line_wait(call, TD_LINE_OF_CONSUMERS, err);
    }
    return TD_OK;
}

static void count_draws(td_server *server, td_entry *entry, int64_t count)
{
    td_change change = td_change_begin(server);
    td_error ignored;
    if (td_prepare_draws(&change, entry, count, &ignored) == TD_OK) {
        td_commit_regardless(server, &change);
    }
}

typedef struct counted_draws {
    td_undo undo;
    td_str name;
    uint64_t key;
    int64_t count;
} counted_draws;

static void take_draws_back(td_undo *undo, td_server *server)
{
    const counted_draws *draws = (counted_draws *)undo;
    td_entry *entry = td_store_find_same(server->store, draws->name, draws->key);
    if (entry) {
        count_draws(server, entry, -draws->count);
    }
}

static td_code sample_and_count(td_call *call, td_entry *entry, td_error *err)
{
    td_str name = call->arguments[0].text;
    counted_draws *draws = TD_ARENA_NEW(call->arena, counted_draws, 1);
    name.data = td_arena_copy(call->arena, name.data, name.size);
    if (!draws || !name.data) {
        return td_fail_memory(err);
    }
    int64_t count = call->arguments[1].integer;
    *draws = (counted_draws){{take_draws_back}, name, td_entry_key(entry), count};
    call->undo = &draws->undo;
    if (td_answer_sample(call, err) != TD_OK) {
        call->undo = NULL;
        return err->code;
    }
    count_draws(call->server, entry, count);
    return TD_OK;
}

/* Samplers take turns only where they use something up. */
td_code td_answer_sample_in_turn(td_call *call, td_error *err)
{
    int64_t count = call->arguments[1].integer;
    td_entry *entry = find_entry(call);
    bool paced = entry && td_entry_paces_draws(entry);
    if (count <= 0 || call->notification ||
        !(paced || call->retry || td_option_given(&call->options, TD_OPT_TIMEOUT))) {
        return td_answer_sample(call, err);
    }
    TD_TRY(find_awaited(call, TD_KINDS_WITH_ROWS, &entry, err));
    if (!entry) {
        return td_wait_for_name(call, 0, err);
    }
    int64_t needed = td_option_flag(&call->options, TD_OPT_REPLACE, true) ? 1 : count;
    TD_TRY(check_could_hold(call, entry, needed, err));
    td_standing held = td_entry_standing(entry);
    if (paced && (td_line_has_others_ahead(call, TD_LINE_OF_SAMPLERS) ||
                  td_entry_delays_draws(entry, count))) {
        return td_line_wait(call, TD_LINE_OF_SAMPLERS, err);
    }
    if (held.size >= needed) {
        td_code code = paced ? sample_and_count(call, entry, err) : td_answer_sample(call, err);
        if (code != TD_ERR_RANGE) { /* which says that too few of its rows can be drawn yet */
            return code;
        }
    }
    if (paced) {
        td_entry_note_starving(entry);
        return td_line_wait(call, TD_LINE_OF_SAMPLERS, err);
    }
    /* With enough rows, it may be a priority that is missing. */
    return td_wait_for_name(call, held.first + TD_MIN(needed, INT64_MAX - held.first), err);
}
