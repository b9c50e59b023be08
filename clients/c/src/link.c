/* A link's life, its own requests and its hello. */
#include "client/link.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "client/client.h"
#include "client/handshake.h"
#include "client/trays.h"

void td_link_init(td_link *link, td_client *client)
{
    *link = (td_link){.client = client, .fd = -1};
    td_list_init(&link->node);
}

void td_link_become_new_writer(td_link *link)
{
    link->writer = td_random_seed() | 1;
    link->last_id = 0;
}

void td_link_close_locked(td_link *link)
{
    if (link->fd >= 0) {
        close(link->fd);
        link->fd = -1;
    }
    link->tls = NULL;
    td_memfd_free(&link->scratch);
    td_memfd_free(&link->mailbox);
    td_trays_close(link);
    link->has_parcel = false;
    link->tray_demand = (td_tray_demand){0};
    link->request_count = link->large_write_count = 0;
}

void td_link_close(td_link *link)
{
    td_tls *tls = link->tls;
    td_lock_take(&link->client->lock);
    td_link_close_locked(link);
    td_lock_give(&link->client->lock);
    td_handshake_undo(tls);
}

void td_link_retire(td_link *link)
{
    if (link->fd >= 0 && link->features & (TD_FEATURE_RESUME | TD_FEATURE_FEED)) {
        td_link_nudge(link, "retire");
    }
    td_link_close(link);
}

void td_link_free(td_link *link)
{
    td_link_close(link);
    td_link_expect(link);
    td_bytes_free(&link->inbox.bytes);
    td_bytes_free(&link->own_message);
    td_arena_free(&link->arena);
}

bool td_link_hung_up(const td_link *link)
{
    return poll(&(struct pollfd){.fd = link->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

void td_own_request_start(td_link *link, td_packer *packer, const char *method, size_t param_count)
{
    link->own_message.size = 0;
    td_packer_start(packer, &link->own_message, TD_UNLIMITED);
    td_pack_request(packer, TD_OWN_ID, method, param_count);
}

td_code td_own_request_send(td_link *link, td_packer *packer, int descriptor, td_wait *wait,
                            td_error *err)
{
    TD_TRY(td_packer_finish(packer, err));
    td_link_expect(link);
    struct iovec piece = {link->own_message.data, link->own_message.size};
    return td_link_send(link, &piece, 1, descriptor, wait, err);
}

td_code td_own_request_call(td_link *link, td_packer *packer, int descriptor, td_wait *wait,
                            msgpack_object *result, td_error *err)
{
    TD_TRY(td_own_request_send(link, packer, descriptor, wait, err));
    TD_TRY(td_link_receive(link, wait, err));
    return td_link_result(link, TD_OWN_ID, result, err);
}

td_code td_link_share(td_link *link, const char *method, td_memfd *memory, size_t size,
                      td_wait *wait, td_error *err)
{
    td_memfd_free(memory);
    if (!td_memfd_new(memory, method, size)) {
        return TD_OK;
    }
    td_packer packer;
    msgpack_object nothing;
    td_own_request_start(link, &packer, method, 0);
    td_code code = td_own_request_call(link, &packer, memory->fd, wait, &nothing, err);
    if (code != TD_OK) {
        td_memfd_free(memory);
    }
    return td_is_refusal(code, wait) ? TD_OK : code;
}

static unsigned read_features(const td_item *list, bool tcp)
{
    static const struct {
        const char *name;
        td_feature feature;
        bool local;
    } known[] = {
        {"resume", TD_FEATURE_RESUME, false},
        {"feed", TD_FEATURE_FEED, false},
        {"ring", TD_FEATURE_RING, true},
        {"mapped", TD_FEATURE_MAPPED, true},
        {"scratch", TD_FEATURE_SCRATCH, true},
        {"mailbox", TD_FEATURE_MAILBOX, true},
        {"cancel", TD_FEATURE_CANCEL, false},
        {"define", TD_FEATURE_DEFINE, false},
        {"parcels", TD_FEATURE_PARCELS, true},
        {"trays", TD_FEATURE_TRAYS, true},
        {"scratch_rows", TD_FEATURE_SCRATCH_ROWS, true},
        {"errors", TD_FEATURE_ERRORS, false},
        {"views", TD_FEATURE_VIEWS, false},
        {"fields", TD_FEATURE_FIELDS, false},
        {"flow", TD_FEATURE_FLOW, false},
    };
    unsigned features = 0;
    for (size_t i = 0; i < td_item_count(list); i++) {
        td_str name = {0};
        name.data = td_item_text(td_item_at(list, i), &name.size);
        for (size_t k = 0; k < TD_COUNT(known); k++) {
            if (td_str_is(name, known[k].name) && !(tcp && known[k].local)) {
                features |= known[k].feature;
            }
        }
    }
    return features;
}

static td_code read_hello(td_link *link, const td_item *hello, td_error *err)
{
    td_client *client = link->client;
    int64_t version = td_item_int(td_item_get(hello, "protocol"));
    const td_item *limits = td_item_get(hello, "limits");
    int64_t max_message = td_item_int(td_item_get(limits, "max_message"));
    if (version < TD_PROTOCOL_VERSION || max_message < 1) {
        return td_fail(err, TD_ERR_PROTOCOL, "what answers at %s is not tensord",
                       client->address.text);
    }
    link->features = read_features(td_item_get(hello, "features"), client->address.tcp);
    link->max_memory = (size_t)td_item_int(td_item_get(limits, "max_memory"));
    td_str release = {0};
    release.data = td_item_text(td_item_get(hello, "version"), &release.size);
    release = release.data ? release : TD_STR("unknown");
    snprintf(link->version, sizeof link->version, "%.*s", TD_STR_ARG(release));
    client->features = link->features;
    client->max_message = (size_t)TD_MIN(max_message, UINT32_MAX); /* the longest bin */
    return TD_OK;
}

td_code td_link_hello(td_link *link, bool mapping, td_wait *wait, td_error *err)
{
    td_packer packer;
    td_own_request_start(link, &packer, "hello", 1);
    td_pack_map(&packer, 4 + (link->client->token != NULL) + (link->writer != 0));
    td_pack_text(td_pack_key(&packer, "errors"), "data");
    td_pack_text(&packer, "mapped");
    td_pack_bool(&packer, mapping);
    td_pack_bool(td_pack_key(&packer, "files"), mapping); /* hello ignores what a daemon lacks */
    td_pack_bool(td_pack_key(&packer, "bundles"), mapping);
    if (link->client->token) {
        td_pack_text(&packer, "token");
        td_pack_text(&packer, link->client->token);
    }
    if (link->writer) {
        td_pack_text(&packer, "writer");
        td_pack_uint(&packer, link->writer);
    }
    msgpack_object hello;
    TD_TRY(td_own_request_call(link, &packer, -1, wait, &hello, err));
    link->mapping = mapping;
    return read_hello(link, td_item_of(&hello), err);
}
