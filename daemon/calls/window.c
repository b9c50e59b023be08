#include "daemon/calls/window.h"

#include "daemon/calls/parameters.h"
#include "query/result.h"
#include "store/windows.h"

static td_code read_offsets(const msgpack_object *object, td_arena *arena, td_window *window,
                            td_error *err)
{
    int64_t *offsets = NULL;
    size_t count = 0;
    bool is_vector = false;
    TD_TRY(td_unpack_ints(object, arena, &offsets, &count, &is_vector, err));
    if (count != 2) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected two offsets, such as [-3, 1], got %zu of them", count);
    }
    window->start = offsets[0];
    window->stop = offsets[1];
    return td_window_check(*window, err);
}

td_code td_call_window(td_call *call, td_window *window, td_error *err)
{
    const msgpack_object *offsets = td_option_object(&call->options, TD_OPT_WINDOW);
    td_str edge = td_option_text(&call->options, TD_OPT_EDGE);
    *window = (td_window){0};
    if (!offsets && (edge.data || td_option_flag(&call->options, TD_OPT_MASK, false))) {
        td_error_set(err, TD_ERR_INVALID, "it needs the option window too");
        return td_option_blame(edge.data ? TD_OPT_EDGE : TD_OPT_MASK, err);
    }
    if (offsets && read_offsets(offsets, call->arena, window, err) != TD_OK) {
        return td_option_blame(TD_OPT_WINDOW, err);
    }
    return edge.data && td_edge_parse(edge, &window->edge, err) ? td_option_blame(TD_OPT_EDGE, err)
                                                                : TD_OK;
}

/* The bytes of a row's arrays that have a fixed size. */
static size_t least_size(const td_spec *spec)
{
    bool fixed = spec->structure == TD_ARRAY && td_spec_is_settled(spec) &&
                 !td_dtype_is_text(spec->dtype) && td_shape_is_fully_defined(&spec->shape);
    size_t size =
        fixed ? td_size_product(spec->shape.dims, spec->shape.rank) * td_dtype_size(spec->dtype)
              : 0;
    for (size_t i = 0; i < spec->count; i++) {
        size = td_size_add(size, least_size(&spec->members[i]));
    }
    return size;
}

/* A window multiplies a small request, so a result past the limit is refused before any work. */
static td_code check_size(td_call *call, const td_entry *entry, size_t rows, td_error *err)
{
    td_source described = {.spec = td_entry_spec(entry)};
    td_member_keys fields;
    TD_TRY(td_call_member_keys(call, TD_OPT_FIELDS, &fields, err));
    if (td_source_select(&described, fields, call->arena, err) != TD_OK ||
        td_result_check_size(td_size_multiply(rows, least_size(described.spec)),
                             call->limits->max_message, "ask for fewer or shorter windows",
                             err) != TD_OK) {
        return td_call_blame(call, err);
    }
    return TD_OK;
}

td_code td_call_pick_windows(td_call *call, td_entry *entry, const int64_t *indices, size_t count,
                             td_window_picks *picks, td_error *err)
{
    const td_episodes *episodes = NULL;
    TD_TRY(check_size(call, entry, td_size_multiply(count, (size_t)td_window_length(picks->window)),
                      err));
    TD_TRY(td_entry_episodes(entry, call->arena, &episodes, err));
    td_standing held = td_entry_standing(entry);
    return td_window_pick(picks, episodes, (td_row_range){held.first, held.first + held.size},
                          indices, count, call->limits->max_message, call->arena, err) == TD_OK
               ? TD_OK
               : td_call_blame(call, err);
}

td_code td_query_gather_windows(td_query *query, const td_window_picks *picks, td_value *rows,
                                td_error *err)
{
    TD_TRY(td_source_gather(query->source, query->fetch, picks->indices,
                            td_window_picks_count(picks), query->max_size, query->arena, rows,
                            err));
    return td_window_shape(picks, query->arena, rows, err);
}
