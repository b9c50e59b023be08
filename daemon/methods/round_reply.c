/* Packs a round's result for each of its parties. */
#include "daemon/methods/round.h"

#define LEAST_IN_MEMORY (4 * TD_KIB) /* less is quicker in the message */

typedef struct reply {
    const td_slab *slab; /* if the party is sent its descriptor */
    td_tray *tray;
    const td_shared_memory *scratch;
    size_t scratch_used;
} reply;

static bool pack_span(td_packer *packer, int8_t ext_type, td_span span)
{
    msgpack_pack_ext(&packer->msgpack, sizeof span, ext_type);
    td_pack_raw(packer, &span, sizeof span);
    return true;
}

/* Unlike a workspace's own, this borrows nothing, since the result goes with the round. */
static bool pack_data(td_packer *packer, const void *data, size_t size)
{
    reply *to = packer->context;
    if (to->slab) {
        td_span span = {(uintptr_t)data - (uintptr_t)to->slab->data, size};
        return size > 0 && span.offset < to->slab->size && pack_span(packer, TD_EXT_BUNDLED, span);
    }
    if (td_tray_pack(to->tray, packer, data, size)) {
        return true;
    }
    td_span span = {td_round_up(to->scratch_used, 64), size};
    if (!to->scratch || size < LEAST_IN_MEMORY || span.offset + size > to->scratch->size) {
        return false;
    }
    if (data != to->scratch->data + span.offset) {
        memcpy(to->scratch->data + span.offset, data, size);
    }
    to->scratch_used = span.offset + size;
    return pack_span(packer, TD_EXT_SCRATCH, span);
}

td_code td_round_pack_reply(const td_round *round, td_party *party, const td_value *result,
                            td_error *err)
{
    reply to = {party->response->descriptor_count ? round->slab : NULL, &party->response->tray,
                party->scratch, 0};
    td_packer packer;
    td_workspace_start_packing(party->response, &packer, round->server->config->limits.max_message);
    packer.pack_data = pack_data;
    packer.context = &to;
    td_pack_response(&packer, party->id);
    if (result) {
        td_pack_value(&packer, result, party->plain);
    } else {
        td_pack_nil(&packer);
    }
    return td_workspace_finish_packing(party->response, &packer, err);
}

td_code td_round_pack_replies(const td_round *round, const td_value *result, td_error *err)
{
    TD_LIST_FOREACH (link, &round->parties) {
        TD_TRY(td_round_pack_reply(round, TD_OWNER(link, td_party, link), result, err));
    }
    return TD_OK;
}
