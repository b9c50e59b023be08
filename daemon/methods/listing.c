#include "daemon/methods/listing.h"

#include "daemon/calls/parameters.h"

/* Each is a fraction of a millisecond. A default page of names that all match is one step. */
#define LOOKS_AT_ONCE 4096
#define MATCHES_AT_ONCE 1024

static void end(td_steps *steps, td_server *server)
{
    (void)server;
    td_bytes_free(&((td_listing *)steps)->items);
    td_ranking_free(&((td_listing *)steps)->ranking);
}

td_listing *td_listing_of(td_call *call)
{
    td_listing *listing = td_connection_steps(call->connection, sizeof *listing, end);
    if (listing && !listing->items.budget) {
        listing->items.budget = call->connection->outbox.bytes.budget;
        listing->ranking = td_ranking_blank(&call->connection->budget);
    }
    return listing;
}

int64_t td_listing_room(const td_listing *listing, const td_call *call)
{
    return td_call_page(call).limit - (int64_t)listing->count;
}

td_page td_listing_next(const td_listing *listing, const td_call *call, int64_t most,
                        td_reach *reach)
{
    td_page page = td_call_page(call);
    if (listing->place_size > 0) {
        page.after = (td_str){listing->place, listing->place_size};
    }
    page.limit = TD_MIN(most, MATCHES_AT_ONCE);
    *reach = (td_reach){.looks = LOOKS_AT_ONCE};
    page.reach = reach;
    return page;
}

void td_listing_pass(td_listing *listing, td_str name)
{
    listing->has_seen_all = !name.data;
    if (name.data) {
        memcpy(listing->place, name.data, listing->place_size = name.size);
    }
}

td_packer *td_listing_begin_items(td_listing *listing, td_call *call)
{
    td_packer_start(&call->packer, &listing->items, call->limits->max_message);
    call->packer.elsewhere = listing->items.size;
    return &call->packer;
}

td_code td_listing_end_items(td_listing *listing, td_call *call, size_t count, td_error *err)
{
    TD_TRY(td_packer_finish(&call->packer, err));
    listing->count += count;
    return TD_OK;
}

/* The smaller is copied into the larger, so that a long page does not need its memory twice. */
static td_code answer(td_listing *listing, td_call *call, td_error *err)
{
    td_packer *packer = td_call_reply(call);
    td_bytes *out = packer->out, *items = &listing->items;
    td_pack_array(packer, listing->count);
    if (items->capacity <= out->capacity) {
        td_pack_raw(packer, items->data, items->size);
        return TD_OK;
    }
    if (packer->out_of_memory || !td_bytes_reserve(items, out->size)) {
        return td_fail_memory(err);
    }
    memmove(items->data + out->size, items->data, items->size);
    memcpy(items->data, out->data, out->size);
    items->size += out->size;
    td_bytes_free(out);
    *out = *items;
    *items = (td_bytes){.budget = out->budget};
    return TD_OK;
}

td_code td_listing_end_step(td_listing *listing, td_call *call, bool has_more, td_error *err)
{
    if (has_more && td_listing_room(listing, call) > 0) {
        call->connection->progressed = true;
        call->state = TD_CALL_HELD_BACK;
        return TD_OK;
    }
    return answer(listing, call, err);
}
