#include "daemon/net/trays.h"

#include "daemon/net/shared_memory.h"
#include "protocol/trays.h"

#define LEAST_PLACED 256
#define ALIGNMENT 64
#define PART_OF_MEMORY 16 /* that all trays may take, since they only save time */

struct td_trays {
    td_server *server;
    unsigned references;
    td_shared_memory *memory;
    size_t warm[TD_TRAY_COUNT];
};

static td_trays_header *header_of(const td_trays *trays)
{
    return (td_trays_header *)trays->memory->data;
}

static td_code check_size(const td_server *server, size_t size, td_error *err)
{
    size_t most = server->memory.limit / PART_OF_MEMORY;
    if (size <= TD_TRAYS_HEADER_SIZE ||
        (size - TD_TRAYS_HEADER_SIZE) % (TD_TRAY_COUNT * TD_TRAYS_HEADER_SIZE) != 0) {
        return td_fail(
            err, TD_ERR_INVALID,
            "expected a header and %d trays, each a multiple of %zu bytes, got %zu bytes",
            TD_TRAY_COUNT, TD_TRAYS_HEADER_SIZE, size);
    }
    if (size > most - server->trays_size) {
        return td_fail_limit(err, "trays", most, server->trays_size + size,
                             "the trays of all connections may take at most %zu bytes", most);
    }
    return TD_OK;
}

td_code td_trays_open(td_connection *connection, td_error *err)
{
    td_server *server = connection->server;
    td_shared_memory *memory = NULL;
    td_trays_release(connection->trays);
    connection->trays = NULL;
    TD_TRY(td_shared_memory_receive(connection, &memory, err));
    td_code code = check_size(server, memory->size, err);
    td_trays *trays = code == TD_OK ? td_alloc(&server->held, sizeof *trays) : NULL;
    if (!trays) {
        td_shared_memory_release(memory);
        return code == TD_OK ? td_fail_memory(err) : code;
    }
    *trays = (td_trays){.server = server, .references = 1, .memory = memory};
    server->trays_size += memory->size;
    connection->trays = trays;
    return TD_OK;
}

size_t td_trays_size(const td_trays *trays)
{
    return trays ? trays->memory->size : 0;
}

void td_trays_release(td_trays *trays)
{
    if (trays && --trays->references == 0) {
        trays->server->trays_size -= trays->memory->size;
        td_shared_memory_release(trays->memory);
        td_free(&trays->server->held, trays, sizeof *trays);
    }
}

td_str td_trays_memory(const td_trays *trays)
{
    return (td_str){trays->memory->data, trays->memory->size};
}

static td_tray tray_at(td_trays *trays, size_t index)
{
    size_t size = (trays->memory->size - TD_TRAYS_HEADER_SIZE) / TD_TRAY_COUNT;
    return (td_tray){.trays = trays,
                     .index = index,
                     .start = trays->memory->data + TD_TRAYS_HEADER_SIZE + index * size,
                     .size = size,
                     .warm = trays->warm[index]};
}

/* The first that is free, so that few are ever touched, and those stay in the processor's cache. */
td_tray td_tray_take(td_trays *trays)
{
    for (size_t i = 0; trays && i < TD_TRAY_COUNT; i++) {
        if (atomic_exchange(&header_of(trays)->taken[i], 1) == 0) {
            trays->references++;
            return tray_at(trays, i);
        }
    }
    return (td_tray){0};
}

static bool holds(td_tray tray, td_str data)
{
    size_t offset = (uintptr_t)data.data - (uintptr_t)tray.start;
    return offset < tray.size && data.size <= tray.size - offset;
}

bool td_tray_take_around(td_tray *tray, td_trays *trays, td_str data)
{
    for (size_t i = 0; trays && !tray->trays && i < TD_TRAY_COUNT; i++) {
        if (holds(tray_at(trays, i), data)) {
            header_of(trays)->taken[i] = 1;
            trays->references++;
            *tray = tray_at(trays, i);
        }
    }
    return holds(*tray, data);
}

void td_tray_end(td_tray *tray)
{
    td_trays *trays = tray->trays;
    if (!trays) {
        return;
    }
    if (!tray->handed_over) {
        header_of(trays)->taken[tray->index] = 0;
    }
    trays->warm[tray->index] = TD_MAX(tray->warm, tray->used);
    td_trays_release(trays);
    *tray = (td_tray){0};
}

void *td_tray_place(td_tray *tray, size_t size)
{
    if (size < LEAST_PLACED || size > tray->size - tray->used) {
        return NULL;
    }
    char *place = tray->start + tray->used;
    tray->used += td_round_up(size, ALIGNMENT);
    return place;
}

bool td_tray_pack(td_tray *tray, td_packer *packer, const void *data, size_t size)
{
    const char *place = data;
    if ((uintptr_t)data - (uintptr_t)tray->start >= tray->used) {
        char *copy = td_tray_place(tray, size);
        if (!copy) {
            return false;
        }
        place = memcpy(copy, data, size);
    }
    td_span span = {(uint64_t)(place - tray->trays->memory->data), size};
    msgpack_pack_ext(&packer->msgpack, sizeof span, TD_EXT_TRAY);
    td_pack_raw(packer, &span, sizeof span);
    tray->handed_over = true;
    return true;
}
