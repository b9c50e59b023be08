#include "bridge/parts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "protocol/message.h"
#include "protocol/pack.h"

#define FORMAT_VERSION 1
#define MOST_PART_BYTES TD_MIB
#define MOST_HEAD_BYTES 64

/* A collector forgets an attempt that has been silent this long, and a forwarder gives one up well
 * before that. */
#define ABANDONED_SECONDS 600
#define GIVE_UP_SECONDS 120

enum {
    VERSION,
    ATTEMPT,
    SIZE,
    OFFSET,
    BYTES,
    FORWARDER,
    SESSION,
    NUMBER,
    PART_LENGTH
};

td_code parts_send(stream *to, const parcel *batch, int64_t timeout_milliseconds, td_error *err)
{
    size_t payload = TD_MIN(to->most_message, MOST_PART_BYTES), size = batch->bytes.size;
    size_t room = TD_MAX(payload, 2 * MOST_HEAD_BYTES) - MOST_HEAD_BYTES;
    uint64_t attempt = td_random_seed();
    td_bytes message = {0};
    td_code code = TD_OK;
    double stored_at = td_clock_seconds(CLOCK_BOOTTIME);
    for (size_t offset = 0; code == TD_OK && offset < TD_MAX(size, 1); offset += room) {
        td_packer packer;
        message.size = 0;
        td_packer_start(&packer, &message, MOST_PART_BYTES);
        td_pack_array(&packer, PART_LENGTH);
        td_pack_uint(&packer, FORMAT_VERSION);
        td_pack_uint(&packer, attempt);
        td_pack_uint(&packer, size);
        td_pack_uint(&packer, offset);
        td_pack_bin(&packer, size ? batch->bytes.data + offset : "", TD_MIN(room, size - offset));
        td_pack_uint(&packer, batch->stamp.forwarder);
        td_pack_uint(&packer, batch->stamp.session);
        td_pack_uint(&packer, batch->stamp.number);
        code = td_packer_failed(&packer)
                   ? stream_fail(to, "publish to", NATS_NO_MEMORY, err)
                   : stream_publish(to, td_bytes_view(&message), timeout_milliseconds, err);
        double now = td_clock_seconds(CLOCK_BOOTTIME);
        if (code == TD_OK && now - stored_at > GIVE_UP_SECONDS) {
            code = stream_fail(to, "publish to", NATS_TIMEOUT, err);
        }
        stored_at = now;
    }
    td_bytes_free(&message);
    return code;
}

typedef struct attempt {
    td_table_link link;
    td_list order;
    uint64_t id, size;
    spot before;
    int64_t heard_at;
    td_bytes bytes;
} attempt;

bool assembler_init(assembler *self)
{
    *self = (assembler){0};
    td_list_init(&self->oldest_first);
    return td_table_init(&self->attempts, NULL);
}

static void discard(assembler *self, attempt *gone)
{
    td_table_remove(&self->attempts, &gone->link);
    td_list_remove(&gone->order);
    td_bytes_free(&gone->bytes);
    free(gone);
}

static void discard_silent(assembler *self, int64_t since)
{
    TD_LIST_FOREACH (link, &self->oldest_first) {
        attempt *oldest = TD_OWNER(link, attempt, order);
        if (oldest->heard_at >= since) {
            return;
        }
        discard(self, oldest);
    }
}

void assembler_free(assembler *self)
{
    discard_silent(self, INT64_MAX);
    td_table_free(&self->attempts);
    td_bytes_free(&self->whole);
}

static td_code read_part(td_str message, uint64_t numbers[PART_LENGTH], td_str *bytes,
                         td_error *err)
{
    td_arena arena = {0};
    msgpack_object part;
    bool valid = td_object_read(message.data, message.size, &arena, &part, err) == TD_OK &&
                 part.type == MSGPACK_OBJECT_ARRAY && part.via.array.size > BYTES &&
                 part.via.array.ptr[BYTES].type == MSGPACK_OBJECT_BIN;
    for (size_t i = 0; valid && i < BYTES; i++) {
        valid = part.via.array.ptr[i].type == MSGPACK_OBJECT_POSITIVE_INTEGER;
        numbers[i] = part.via.array.ptr[i].via.u64;
    }
    if (valid) {
        for (size_t i = FORWARDER; i < PART_LENGTH; i++) {
            numbers[i] = td_item_uint(td_item_at(td_item_of(&part), i));
        }
        *bytes =
            (td_str){part.via.array.ptr[BYTES].via.bin.ptr, part.via.array.ptr[BYTES].via.bin.size};
    }
    td_arena_free(&arena);
    if (!valid) {
        return td_fail(err, TD_ERR_INVALID, "it is not from a tensord-bridge");
    }
    if (numbers[VERSION] != FORMAT_VERSION) {
        return td_fail(err, TD_ERR_INVALID, "expected version %d of the format, got %" PRIu64,
                       FORMAT_VERSION, numbers[VERSION]);
    }
    return TD_OK;
}

td_code assembler_add(assembler *self, td_str message, spot before, int64_t time, parcel *batch,
                      td_error *err)
{
    uint64_t part[PART_LENGTH];
    td_str bytes;
    *batch = (parcel){0};
    td_bytes_free(&self->whole);
    discard_silent(self, time - ABANDONED_SECONDS * INT64_C(1000000000));
    TD_TRY(read_part(message, part, &bytes, err));
    stamp mark = {part[FORWARDER], part[SESSION], part[NUMBER]};
    if (part[OFFSET] == 0 && part[SIZE] == bytes.size) {
        *batch = (parcel){bytes, mark};
        return TD_OK;
    }
    td_str key = {(const char *)&part[ATTEMPT], sizeof part[ATTEMPT]};
    attempt *found = (attempt *)td_table_find(&self->attempts, key);
    if (!found && part[OFFSET] == 0) {
        if (!(found = malloc(sizeof *found))) {
            return td_fail_memory(err);
        }
        *found = (attempt){.id = part[ATTEMPT], .size = part[SIZE], .before = before};
        td_table_add(&self->attempts, &found->link, (td_str){(const char *)&found->id, key.size});
        td_list_push(&self->oldest_first, &found->order);
    }
    /* Its start was collected before a restart, or a part was lost, and the batch with it. */
    if (!found || part[OFFSET] != found->bytes.size) {
        return TD_OK;
    }
    found->heard_at = time;
    if (!td_bytes_append(&found->bytes, bytes.data, bytes.size)) {
        return td_fail_memory(err);
    }
    if (found->bytes.size >= found->size) {
        self->whole = found->bytes;
        found->bytes = (td_bytes){0};
        discard(self, found);
        *batch = (parcel){td_bytes_view(&self->whole), mark};
    }
    return TD_OK;
}

spot assembler_resume_after(const assembler *self, spot last)
{
    return td_list_empty(&self->oldest_first)
               ? last
               : TD_OWNER(self->oldest_first.next, attempt, order)->before;
}
