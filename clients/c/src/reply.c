#include "client/reply.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "client/client.h"
#include "client/mappings.h"
#include "tensor/handle.h"

const td_limits td_open_limits = {.max_message = TD_UNLIMITED,
                                  .max_rank = TD_RANK_CEILING - 1,
                                  .max_depth = TD_NESTING_MAX,
                                  .max_fields = TD_UNLIMITED};

/* One allocation holds a small reply, so a caller that keeps many pays only for their size. Takes
 * `bytes` if the message, which starts at `start`, is large. */
static td_reply *new_reply(const td_client *client, const td_scanner *scanner, td_bytes *bytes,
                           size_t start, const char **message)
{
    bool small = scanner->size < TD_LARGE_RESPONSE;
    size_t device_size = strlen(client->address.text) + 1;
    size_t needed =
        device_size + (small ? scanner->size : 0) + sizeof(td_region) +
        (scanner->objects + 3) * td_round_up(sizeof(msgpack_object), TD_ARENA_ALIGNMENT);
    size_t room = td_round_up(needed, TD_ARENA_ALIGNMENT);
    td_reply *reply = malloc(sizeof *reply + room);
    if (!reply) {
        return NULL;
    }
    *reply = (td_reply){.references = 1, .arena = {.next = reply->memory, .left = room}};
    reply->device = td_arena_copy(&reply->arena, client->address.text, device_size);
    *message = bytes->data + start;
    if (small) {
        *message = td_arena_copy(&reply->arena, *message, scanner->size);
    } else {
        reply->message = *bytes;
        *bytes = (td_bytes){0};
    }
    return reply;
}

static td_code hand_over(td_reply *made, td_code code, td_reply **reply)
{
    if (code == TD_OK) {
        *reply = made;
    } else {
        td_reply_release(made);
    }
    return code;
}

td_code td_reply_receive(td_link *link, uint32_t id, unsigned ext_types, td_reply **reply,
                         td_error *err)
{
    td_link_inbox *inbox = &link->inbox;
    if (inbox->descriptors_lost) {
        return td_fail(err, TD_ERR_LIMIT, "too many files are open to receive the result");
    }
    const char *message = NULL;
    td_reply *made =
        new_reply(link->client, &inbox->scanner, &inbox->bytes, inbox->start, &message);
    if (!made) {
        return td_fail_memory(err);
    }
    td_code code = td_response_read(message, &inbox->scanner, id, &made->arena, &made->result, err);
    if (code == TD_OK) {
        td_sources sources = {.inbox = inbox->descriptor_count ? inbox : NULL,
                              .scratch = ext_types & 1U << TD_EXT_SCRATCH ? &link->scratch : NULL,
                              .trays = ext_types & 1U << TD_EXT_TRAY ? link->trays : NULL};
        code = td_reply_resolve(made, &sources, err);
    }
    return hand_over(made, code, reply);
}

static bool borrow(td_packer *packer, const void *data, size_t size)
{
    if (size < TD_LEND_LEAST) {
        return false;
    }
    td_str borrowed = {data, size};
    msgpack_pack_ext(&packer->msgpack, sizeof borrowed, TD_EXT_BORROWED);
    td_pack_raw(packer, &borrowed, sizeof borrowed);
    return true;
}

static td_code read_composed(const td_client *client, td_bytes *bytes, td_reply **reply,
                             td_error *err)
{
    td_scanner scanner;
    size_t used = 0;
    td_scanner_start_response(&scanner, TD_UNLIMITED);
    TD_TRY(td_scanner_feed(&scanner, bytes->data, bytes->size, &used, err));
    const char *message = NULL;
    td_reply *made = new_reply(client, &scanner, bytes, 0, &message);
    if (!made) {
        return td_fail_memory(err);
    }
    td_code code = td_object_parse(message, &scanner, &made->arena, &made->result, err);
    if (code == TD_OK) {
        code = td_reply_resolve(made, &(td_sources){.borrowed = true}, err);
    }
    return hand_over(made, code, reply);
}

td_code td_reply_compose(const td_client *client, void (*pack)(td_packer *packer, void *context),
                         void (*release)(void *context), void *context, td_reply **reply,
                         td_error *err)
{
    td_bytes bytes = {0};
    td_packer packer;
    td_packer_start(&packer, &bytes, TD_UNLIMITED);
    packer.pack_data = borrow;
    pack(&packer, context);
    td_code code = td_packer_finish(&packer, err);
    if (code == TD_OK) {
        code = read_composed(client, &bytes, reply, err);
    }
    td_bytes_free(&bytes);
    if (code == TD_OK) {
        (*reply)->release = release;
        (*reply)->context = context;
    } else {
        release(context);
    }
    return code;
}

td_reply *td_reply_retain(td_reply *reply)
{
    if (reply) {
        atomic_fetch_add(&reply->references, 1);
    }
    return reply;
}

void td_reply_release(td_reply *reply)
{
    if (!reply || atomic_fetch_sub(&reply->references, 1) != 1) {
        return;
    }
    for (const td_region *region = reply->regions; region; region = region->next) {
        if (region->mapping) {
            munmap(region->mapping, region->mapping_size);
            td_mappings_give(region->piece_count);
        }
    }
    td_tray_return(reply->tray);
    if (reply->release) {
        reply->release(reply->context);
    }
    td_arena_free(&reply->arena);
    td_bytes_free(&reply->message);
    free(reply);
}

const msgpack_object *td_reply_object(const td_reply *reply)
{
    return &reply->result;
}

const td_item *td_reply_root(const td_reply *reply)
{
    return reply ? td_item_of(&reply->result) : NULL;
}

static const td_region *find_region(const td_reply *reply, const void *data)
{
    const td_region *region = reply->regions;
    while (region && (uintptr_t)data - (uintptr_t)region->data.data >= region->data.size) {
        region = region->next;
    }
    return region;
}

static bool is_mapped(const td_reply *reply, const void *data)
{
    const td_region *region = find_region(reply, data);
    return region && region->mapping;
}

static td_code find_data(void *context, const msgpack_object_ext *ext, td_str *data, td_error *err)
{
    const td_region *region = find_region(context, ext->ptr);
    if (!region) {
        return td_fail(err, TD_ERR_PROTOCOL, "a tensor's data is an ext that stands for nothing");
    }
    *data = region->data;
    return TD_OK;
}

td_code td_reply_value(const td_reply *reply, const msgpack_object *object, td_arena *arena,
                       td_value *value, td_error *err)
{
    td_unpacker unpacker = {arena, &td_open_limits, find_data, (void *)reply};
    return td_unpack_value(&unpacker, object, NULL, TD_ONE_ROW, value, err);
}

/* What a tensor from a reply keeps alive. */
typedef struct backing {
    td_reply *reply;
    td_arena arena;
    alignas(TD_ARENA_ALIGNMENT) char memory[1024]; /* enough for a dense array's parts */
} backing;

static void release_backing(void *context)
{
    backing *held = context;
    td_arena_free(&held->arena);
    td_reply_release(held->reply);
    free(held);
}

static bool backing_is_shared(void *context, const void *data)
{
    return is_mapped(((backing *)context)->reply, data);
}

td_code td_reply_tensor(td_reply *reply, const td_item *item, td_tensor **tensor, td_error *err)
{
    if (!reply || !item) {
        return td_fail(err, TD_ERR_INVALID, "the reply has no such item");
    }
    backing *held = malloc(sizeof *held);
    if (!held) {
        return td_fail_memory(err);
    }
    held->reply = td_reply_retain(reply);
    held->arena = (td_arena){.next = held->memory, .left = sizeof held->memory};
    td_value value;
    td_code code = td_reply_value(reply, td_object_of(item), &held->arena, &value, err);
    if (code == TD_OK) {
        td_tensor_owner owner = {release_backing, held, reply->device, backing_is_shared};
        code = td_tensor_adopt(&value, &owner, tensor, err);
    }
    if (code != TD_OK) {
        release_backing(held);
    }
    return code;
}

int64_t td_reply_claim(const td_reply *reply)
{
    return td_item_int(td_item_get(td_reply_root(reply), "claim"));
}
