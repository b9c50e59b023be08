#include "client/trays.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/client.h"
#include "client/mappings.h"
#include "protocol/trays.h"

#define LARGEST_RESULT (256 * TD_MIB)
#define SIZE_STEP (64 * TD_KIB)

/* Every party wants trays, and those of several must fit in what the daemon allows. */
#define PART_OF_MEMORY_FOR_ROUND 512

/* Opening costs as much as a few results. So the first waits for a second miss, and one that did
 * not help, as when the caller keeps every result, is not soon repeated. */
#define FIRST_PATIENCE 2U
#define MOST_PATIENCE 256U

typedef struct td_shared_trays {
    atomic_size_t references;
    atomic_bool retired;
    td_memfd memory;
} shared_trays;

static td_trays_header *header_of(const shared_trays *trays)
{
    return (td_trays_header *)trays->memory.data;
}

static size_t tray_size(const shared_trays *trays)
{
    return (trays->memory.size - TD_TRAYS_HEADER_SIZE) / TD_TRAY_COUNT;
}

static void release(shared_trays *trays)
{
    if (atomic_fetch_sub(&trays->references, 1) == 1) {
        td_memfd_free(&trays->memory);
        td_mappings_give(1);
        free(trays);
    }
}

/* A private mapping shows the file's pages until it writes to them. So results keep their bytes and
 * addresses, and one that the daemon is still filling arrives whole. */
void td_trays_retire(td_link *link)
{
    shared_trays *trays = link->trays;
    if (trays && !atomic_exchange(&trays->retired, true)) {
        td_memfd *memory = &trays->memory;
        /* If this fails, results stay shared, but nothing but their owners writes to them. */
        /* NOLINTNEXTLINE(bugprone-unused-return-value) */
        (void)mmap(memory->data, memory->size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, memory->fd, 0);
        close(memory->fd);
        memory->fd = -1;
    }
}

void td_trays_close(td_link *link)
{
    if (link->trays) {
        td_trays_retire(link);
        release(link->trays);
        link->trays = NULL;
    }
}

static void replace(td_link *link, shared_trays *trays)
{
    td_lock_take(&link->client->lock);
    td_trays_close(link);
    link->trays = trays;
    td_lock_give(&link->client->lock);
}

static td_code open_trays(td_link *link, size_t size, td_wait *wait, td_error *err)
{
    shared_trays *trays = calloc(1, sizeof *trays);
    if (!trays || !td_mappings_take(1, 0)) {
        free(trays);
        return TD_OK;
    }
    trays->references = 1;
    td_code code = td_link_share(link, "open_trays", &trays->memory,
                                 TD_TRAYS_HEADER_SIZE + TD_TRAY_COUNT * size, wait, err);
    if (trays->memory.data) {
        replace(link, trays);
        return code;
    }
    release(trays);
    /* The daemon may still put results in the old ones, or may have let go of them. */
    td_lock_take(&link->client->lock);
    td_trays_retire(link);
    td_lock_give(&link->client->lock);
    return code;
}

td_code td_trays_prepare(td_link *link, td_wait *wait, td_error *err)
{
    td_tray_demand *demand = &link->tray_demand;
    if (demand->misses < TD_MAX(demand->patience, FIRST_PATIENCE) ||
        !(link->features & TD_FEATURE_TRAYS)) {
        return TD_OK;
    }
    size_t size = td_round_up(demand->size + demand->size / 8, SIZE_STEP);
    *demand = (td_tray_demand){.patience = TD_MIN(2 * demand->misses, MOST_PATIENCE)};
    return open_trays(link, size, wait, err);
}

void td_trays_note_miss(td_link *link, size_t size)
{
    if (size <= LARGEST_RESULT) {
        link->tray_demand.misses++;
        link->tray_demand.size = TD_MAX(link->tray_demand.size, size);
    }
}

/* Trays that are only taken are not replaced, or results that are kept could keep many alive. */
void td_trays_note_round(td_link *link, size_t size)
{
    const shared_trays *trays = link->trays;
    if (size <= link->max_memory / PART_OF_MEMORY_FOR_ROUND &&
        (!trays || trays->retired || size > tray_size(trays))) {
        td_trays_note_miss(link, size);
    }
}

/* It is marked as taken meanwhile. If a fork then makes its pages private, the mark stays, and the
 * daemon never puts a result where this process would not see it. */
td_tray_room td_tray_start_filling(td_link *link, size_t size)
{
    td_tray_room room = {0};
    td_lock_take(&link->client->lock);
    shared_trays *trays = link->trays;
    bool suits = trays && !trays->retired && size <= tray_size(trays);
    for (size_t i = 0; suits && !room.data && i < TD_TRAY_COUNT; i++) {
        if (atomic_exchange(&header_of(trays)->taken[i], 1) == 0) {
            size_t offset = TD_TRAYS_HEADER_SIZE + i * tray_size(trays);
            room = (td_tray_room){trays->memory.data + offset, i, offset};
        }
    }
    td_lock_give(&link->client->lock);
    return room;
}

/* The daemon takes it anew with the request, and frees it unless the result comes in it. */
bool td_tray_end_filling(td_link *link, td_tray_room room)
{
    td_lock_take(&link->client->lock);
    bool shared = link->trays && !link->trays->retired;
    if (shared) {
        header_of(link->trays)->taken[room.index] = 0;
    }
    td_lock_give(&link->client->lock);
    return shared;
}

td_code td_tray_borrow(shared_trays *trays, td_span span, td_lent_tray *tray, td_str *data,
                       td_error *err)
{
    size_t size = tray_size(trays), offset = span.offset - TD_TRAYS_HEADER_SIZE;
    size_t index = offset / size;
    if (index >= TD_TRAY_COUNT || span.size > size - offset % size ||
        (tray->trays && tray->index != index)) {
        return td_fail(err, TD_ERR_PROTOCOL, "a result lies outside its tray");
    }
    if (!tray->trays) {
        trays->references++;
        *tray = (td_lent_tray){trays, index};
    }
    *data = (td_str){trays->memory.data + span.offset, span.size};
    return TD_OK;
}

void td_tray_return(td_lent_tray tray)
{
    if (!tray.trays) {
        return;
    }
    if (!tray.trays->retired) {
        header_of(tray.trays)->taken[tray.index] = 0;
    }
    release(tray.trays);
}
