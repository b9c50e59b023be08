#include "client/draft.h"

#include <endian.h>
#include <stdlib.h>

#include "client/client.h"

/* A draft starts with the longest form of a request's head, so that any id can be put there. */
#define ID_AT 3
#define HEAD_SIZE 7

#define BIN_HEADER_SIZE 5
#define SPARE_BYTES_MAX TD_MIB

typedef struct data_header {
    uint8_t bytes[2 + sizeof(td_span)];
} data_header;

static bool borrow(td_packer *packer, const void *data, size_t size)
{
    td_draft *draft = packer->context;
    td_borrowed piece = {draft->bytes.size, data, size};
    uint32_t index = (uint32_t)(draft->borrowed.size / sizeof piece);
    if (size < TD_LEND_LEAST || !td_bytes_append(&draft->borrowed, &piece, sizeof piece)) {
        return false;
    }
    draft->borrowed_size += size;
    msgpack_pack_ext(&packer->msgpack, sizeof index, TD_PLACEHOLDER_TYPE);
    td_pack_raw(packer, &index, sizeof index);
    return true;
}

td_draft *td_draft_new(td_client *client, const char *method, size_t param_count)
{
    td_lock_take(&client->lock);
    td_list *spare = td_list_pop(&client->spare_drafts);
    td_lock_give(&client->lock);
    td_draft *draft = spare ? TD_OWNER(spare, td_draft, node) : calloc(1, sizeof *draft);
    if (!draft) {
        return NULL;
    }
    draft->client = client;
    draft->method = td_method_find_or_guess(td_str_from(method));
    draft->bytes.size = draft->borrowed.size = draft->borrowed_size = 0;
    td_packer_start(&draft->packer, &draft->bytes, TD_UNLIMITED);
    draft->packer.pack_data = borrow;
    draft->packer.context = draft;
    td_pack_request(&draft->packer, UINT32_MAX, method, param_count);
    return draft;
}

td_packer *td_draft_packer(td_draft *draft)
{
    return &draft->packer;
}

void td_draft_pack_data(td_draft *draft, const void *data, size_t size)
{
    if (!borrow(&draft->packer, data, size)) {
        td_pack_bin(&draft->packer, data, size);
    }
}

static void free_draft(td_draft *draft)
{
    td_bytes_free(&draft->bytes);
    td_bytes_free(&draft->borrowed);
    td_bytes_free(&draft->room);
    free(draft);
}

void td_draft_cancel(td_draft *draft)
{
    if (!draft) {
        return;
    }
    if (draft->bytes.capacity > SPARE_BYTES_MAX) {
        free_draft(draft);
        return;
    }
    td_client *client = draft->client;
    td_lock_take(&client->lock);
    td_list_push(&client->spare_drafts, &draft->node);
    td_lock_give(&client->lock);
}

void td_draft_free_spares(td_client *client)
{
    TD_LIST_FOREACH (node, &client->spare_drafts) {
        free_draft(TD_OWNER(node, td_draft, node));
    }
    td_list_init(&client->spare_drafts);
}

size_t td_draft_size(const td_draft *draft)
{
    size_t count = 0;
    td_draft_borrowed(draft, &count);
    return draft->bytes.size + draft->borrowed_size -
           count * (TD_PLACEHOLDER_SIZE - BIN_HEADER_SIZE);
}

size_t td_draft_staged_size(const td_draft *draft)
{
    size_t count = 0, end = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &count);
    for (size_t i = 0; i < count; i++) {
        end = td_scratch_offset(end) + borrowed[i].size;
    }
    return end;
}

static struct iovec bin_header(data_header *header, size_t size)
{
    uint32_t length = htobe32((uint32_t)size);
    header->bytes[0] = 0xc6; /* bin 32 */
    memcpy(header->bytes + 1, &length, sizeof length);
    return (struct iovec){header->bytes, BIN_HEADER_SIZE};
}

static struct iovec span_ext(data_header *header, int type, td_span span)
{
    header->bytes[0] = 0xd8; /* fixext 16 */
    header->bytes[1] = (uint8_t)type;
    memcpy(header->bytes + 2, &span, sizeof span);
    return (struct iovec){header->bytes, sizeof header->bytes};
}

td_code td_draft_pieces(td_draft *draft, uint32_t id, td_staging staging, struct iovec **pieces,
                        size_t *count, td_error *err)
{
    size_t borrowed_count = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &borrowed_count);
    size_t most = 3 * borrowed_count + 1;
    if (!td_bytes_reserve(&draft->room, most * (sizeof(struct iovec) + sizeof(data_header)))) {
        return td_fail_memory(err);
    }
    uint32_t wire_id = htobe32(id);
    memcpy(draft->bytes.data + ID_AT, &wire_id, sizeof wire_id);
    struct iovec *next = *pieces = (struct iovec *)draft->room.data;
    data_header *headers = (data_header *)(next + most);
    size_t from = 0, scratch_end = staging.start;
    for (size_t i = 0; i < borrowed_count; i++) {
        *next++ = (struct iovec){draft->bytes.data + from, borrowed[i].at - from};
        from = borrowed[i].at + TD_PLACEHOLDER_SIZE;
        if (staging.ext_type) {
            td_span span = {td_scratch_offset(scratch_end), borrowed[i].size};
            scratch_end = span.offset + span.size;
            *next++ = span_ext(&headers[i], staging.ext_type, span);
        } else {
            *next++ = bin_header(&headers[i], borrowed[i].size);
            *next++ = (struct iovec){(void *)borrowed[i].data, borrowed[i].size};
        }
    }
    *next++ = (struct iovec){draft->bytes.data + from, draft->bytes.size - from};
    *count = (size_t)(next - *pieces);
    return TD_OK;
}

td_code td_draft_notification(td_draft *draft, td_str *message, td_error *err)
{
    static const uint8_t head[] = {0x93, TD_NOTIFICATION}; /* an array of 3 */
    if (!td_bytes_reserve(&draft->room, td_draft_size(draft))) {
        return td_fail_memory(err);
    }
    size_t borrowed_count = 0, from = HEAD_SIZE;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &borrowed_count);
    char *next = mempcpy(draft->room.data, head, sizeof head);
    for (size_t i = 0; i < borrowed_count; i++) {
        data_header header;
        struct iovec bin = bin_header(&header, borrowed[i].size);
        next = mempcpy(next, draft->bytes.data + from, borrowed[i].at - from);
        next = mempcpy(next, bin.iov_base, bin.iov_len);
        next = mempcpy(next, borrowed[i].data, borrowed[i].size);
        from = borrowed[i].at + TD_PLACEHOLDER_SIZE;
    }
    next = mempcpy(next, draft->bytes.data + from, draft->bytes.size - from);
    *message = (td_str){draft->room.data, (size_t)(next - draft->room.data)};
    return TD_OK;
}
