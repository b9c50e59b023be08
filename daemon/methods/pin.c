/* Pinning a view of an entry's rows, and letting it go. */
#include "daemon/calls/readable.h"
#include "daemon/methods/methods.h"

td_code td_answer_pin(td_call *call, td_error *err)
{
    td_readable from;
    if (call->notification) {
        return td_fail(err, TD_ERR_INVALID,
                       "pin cannot be a notification: its result would be lost");
    }
    TD_TRY(td_call_readable(call, TD_KINDS_WITH_ROWS, &from, err));
    if (from.entry) {
        TD_TRY(td_views_add(call->connection, from.entry, &from.view, err));
    }
    td_packer *packer = td_call_reply(call);
    td_pack_map(packer, 6);
    td_pack_int(td_pack_key(packer, "view"), from.view->number);
    td_pack_text(td_pack_key(packer, "id"), from.view->id);
    td_pack_spec(td_pack_key(packer, "spec"), from.view->hold.source.spec);
    td_pack_int(td_pack_key(packer, "size"), from.held.size);
    td_pack_int(td_pack_key(packer, "total"), from.held.first + from.held.size);
    td_pack_uint(td_pack_key(packer, "bytes"), from.view->bytes);
    if (td_packer_failed(packer) && from.entry) {
        td_pinned_end(from.view); /* nobody will learn its number */
    }
    return TD_OK;
}

td_code td_answer_unpin(td_call *call, td_error *err)
{
    (void)err;
    td_pinned *view = td_views_find(call->server, call->arguments[0].integer);
    if (view && !td_rights_allow(&call->connection->rights, TD_READ, view->name, false)) {
        view = NULL;
    }
    td_pack_bool(td_call_reply(call), view != NULL);
    if (view) {
        td_pinned_end(view);
    }
    return TD_OK;
}
