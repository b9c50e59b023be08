#include "daemon/calls/readable.h"

#include <inttypes.h>

#include "daemon/calls/parameters.h"

size_t td_picking_cost(const td_source *source, double count)
{
    double row_size =
        (double)td_source_size(source) / (double)TD_MAX(source->end - source->first, 1);
    return (size_t)TD_MIN(count * (row_size + TD_COST_PER_PICK), 1e18);
}

/* The one that the option `view` names. */
static td_code find_view(td_call *call, td_pinned **view, td_error *err)
{
    int64_t number = td_option_int(&call->options, TD_OPT_VIEW, 0);
    td_str id = td_option_text(&call->options, TD_OPT_ID);
    *view = td_views_find(call->server, number);
    if (!*view || !td_str_equal((*view)->name, call->arguments[0].text)) {
        td_error_set(
            err, TD_ERR_NOT_FOUND,
            "it has no view %" PRId64 "; a view ends when it is unpinned, when its "
            "connection closes, and when writers need its memory and no disk takes its rows",
            number);
        td_error_add_text(err, "option", td_option_name(TD_OPT_VIEW));
        return td_call_blame(call, err);
    }
    if (id.data && !td_str_is(id, (*view)->id)) {
        td_error_set(err, TD_ERR_NOT_FOUND, "the view has the id %s, not %.*s", (*view)->id,
                     TD_STR_ARG(id));
        return td_call_blame(call, err);
    }
    return TD_OK;
}

td_code td_call_readable(td_call *call, unsigned kinds, td_readable *from, td_error *err)
{
    from->view = NULL;
    if (TD_LIKELY(!td_option_given(&call->options, TD_OPT_VIEW))) {
        return td_call_standing(call, kinds, &from->entry, &from->held, err);
    }
    TD_TRY(find_view(call, &from->view, err));
    const td_source *source = &from->view->hold.source;
    from->entry = NULL;
    from->held = (td_standing){TD_KIND_BUFFER, source->first, source->end - source->first};
    return TD_OK;
}

td_code td_readable_hold(td_call *call, td_query *query, const td_readable *from, td_row_range rows,
                         int64_t picks, td_error *err)
{
    int64_t first = from->held.first + rows.start, end = from->held.first + rows.stop;
    if (!from->view) {
        return td_query_hold(call, query, from->entry, first, end, picks, err);
    }
    td_member_keys fields;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELDS, &fields, err));
    query->source = td_arena_copy(call->arena, &from->view->hold.source, sizeof(td_source));
    if (!query->source) {
        return td_fail_memory(err);
    }
    call->server->workspace->view = td_pinned_use_begin(from->view);
    TD_TRY(td_source_narrow(query->source, first, end, call->arena, err));
    return td_source_select(query->source, fields, call->arena, err) == TD_OK
               ? TD_OK
               : td_call_blame(call, err);
}
