#include "daemon/net/workspace.h"

#include "store/shared_pages.h"

/* Below these sizes a copy is the cheaper way. */
#define LEAST_UNCOPIED (16 * TD_KIB)
#define LEAST_SHARE (256 * TD_KIB)
#define LEAST_SLAB (4 * TD_MIB)

/* Bytes that belong at `position` of the packed response. */
typedef struct td_uncopied {
    struct td_uncopied *older;
    size_t position;
    struct iovec piece;
} uncopied;

typedef struct td_share {
    struct td_share *next;
    const void *data;
    size_t span_count;
    td_span spans[];
} share;

td_workspace *td_workspace_new(td_budget *budget)
{
    td_workspace *workspace = td_alloc(budget, sizeof *workspace);
    if (!workspace) {
        return NULL;
    }
    *workspace = (td_workspace){.arena.budget = budget, .bytes.budget = budget};
    td_list_init(&workspace->link);
    /* With a first chunk, a small message can always be parsed. One that was refused unparsed would
     * leave its descriptor for a later message to take. */
    if (!td_arena_alloc(&workspace->arena, 0)) {
        td_workspace_free(workspace);
        return NULL;
    }
    return workspace;
}

void td_workspace_reset(td_workspace *workspace)
{
    if (workspace->hold.store) {
        td_hold_release(&workspace->hold);
    }
    if (workspace->view.view) {
        td_pinned_use_end(&workspace->view);
    }
    if (workspace->fetch) {
        td_store_dispose_fetch(workspace->store, workspace->fetch);
        workspace->fetch = NULL;
        workspace->arena.overflow = NULL;
    }
    if (workspace->errand) {
        td_errand_release(workspace->errand);
        workspace->errand = NULL;
    }
    if (workspace->bytes.data) {
        td_bytes_free(&workspace->bytes);
    }
    for (td_slab *slab = NULL; (slab = workspace->slabs);) {
        workspace->slabs = slab->older;
        td_slab_free(workspace->arena.budget, slab);
    }
    if (workspace->tray.trays) {
        td_tray_end(&workspace->tray);
    }
    workspace->descriptor_ceiling = 0;
    workspace->arena.place_result = NULL;
    td_arena_reset(&workspace->arena);
    workspace->shares = NULL;
    workspace->descriptor_count = 0;
}

void td_workspace_free(td_workspace *workspace)
{
    if (workspace) {
        td_workspace_reset(workspace);
        td_arena_free(&workspace->arena);
        td_free(workspace->arena.budget, workspace, sizeof *workspace);
    }
}

static void *place_in_slab(td_workspace *workspace, size_t size, td_filling filling)
{
    const td_arena *arena = &workspace->arena;
    bool suits = size >= LEAST_SLAB && workspace->descriptor_ceiling > 0 &&
                 !(arena->overflow && size >= arena->overflow_size);
    td_slab *slab = suits ? td_slab_new(arena->budget, size, workspace->descriptor_ceiling) : NULL;
    if (!slab) {
        return NULL;
    }
    slab->older = workspace->slabs;
    workspace->slabs = slab;
    if (filling == TD_FILLED_NOW) {
        td_slab_prepare(slab, 0, 1);
    }
    return slab->data;
}

static void *place_result(td_arena *arena, size_t size, td_filling filling)
{
    td_workspace *workspace = TD_OWNER(arena, td_workspace, arena);
    void *placed = td_tray_place(&workspace->tray, size);
    return placed ? placed : place_in_slab(workspace, size, filling);
}

void td_workspace_use_tray(td_workspace *workspace, td_trays *trays)
{
    workspace->arena.place_result = place_result;
    workspace->tray = td_tray_take(trays);
}

static bool pack_to_tray(td_packer *packer, const void *data, size_t size)
{
    return td_tray_pack(&((td_workspace *)packer->context)->tray, packer, data, size);
}

void td_workspace_pack_to_tray(td_workspace *workspace, td_packer *packer)
{
    packer->pack_data = pack_to_tray;
    packer->context = workspace;
}

void td_workspace_use_slabs(td_workspace *workspace, size_t descriptor_ceiling)
{
    workspace->arena.place_result = place_result;
    workspace->descriptor_ceiling = descriptor_ceiling;
}

/* As td_pin_share, for a slab or for stored rows. */
static size_t find_extents(const td_workspace *workspace, const void *data, size_t size,
                           td_extent *extents, size_t most)
{
    for (const td_slab *slab = workspace->slabs; slab; slab = slab->older) {
        size_t offset = (uintptr_t)data - (uintptr_t)slab->data;
        if (offset < slab->size) {
            extents[0] = (td_extent){slab->fd, offset, size};
            return td_shared_file_seal(slab->fd);
        }
    }
    const td_errand *errand = workspace->errand;
    const td_fetch *fetch = errand ? errand->fetch : workspace->fetch;
    size_t count = fetch ? td_fetch_share(fetch, data, size, extents, most) : 0;
    td_pin *pin = errand                 ? errand->hold.pin
                  : workspace->view.view ? workspace->view.pin
                                         : workspace->hold.pin;
    return count ? count : td_pin_share(pin, data, size, extents, most);
}

/* Returns where the next share is to be linked. Whatever cannot be shared is copied. */
static share **share_arrays(td_workspace *workspace, const td_value *value, size_t most,
                            share **end)
{
    if (value->structure != TD_ARRAY) {
        for (size_t i = 0; i < value->count; i++) {
            end = share_arrays(workspace, &value->members[i], most, end);
        }
        return end;
    }
    size_t size = td_dtype_is_text(value->array.dtype) ? 0 : td_array_data_size(&value->array);
    size_t room = most - workspace->descriptor_count;
    td_extent extents[TD_DESCRIPTORS_MAX];
    size_t count = size >= LEAST_SHARE && room
                       ? find_extents(workspace, value->array.data, size, extents, room)
                       : 0;
    share *added =
        count ? td_arena_alloc(&workspace->arena, sizeof *added + count * sizeof(td_span)) : NULL;
    if (!added) {
        return end;
    }
    *added = (share){.data = value->array.data, .span_count = count};
    for (size_t i = 0; i < count; i++) {
        added->spans[i] = (td_span){extents[i].offset, extents[i].size};
        workspace->descriptors[workspace->descriptor_count++] = extents[i].fd;
    }
    *end = added;
    return &added->next;
}

void td_workspace_share(td_workspace *workspace, const td_value *value, size_t most)
{
    workspace->descriptors = TD_ARENA_NEW(&workspace->arena, int, most);
    if (workspace->descriptors) {
        share_arrays(workspace, value, most, &workspace->shares);
    }
}

static bool pack_data(td_packer *packer, const void *data, size_t size)
{
    td_workspace *workspace = packer->context;
    const share *shared = workspace->shares;
    if (shared && shared->data == data && size >= LEAST_SHARE) {
        size_t payload = shared->span_count * sizeof(td_span);
        msgpack_pack_ext(&packer->msgpack, payload, TD_EXT_MAPPED);
        td_pack_raw(packer, shared->spans, payload);
        workspace->shares = shared->next;
        return true;
    }
    if (pack_to_tray(packer, data, size)) {
        return true;
    }
    uncopied *added = size >= LEAST_UNCOPIED ? TD_ARENA_NEW(&workspace->arena, uncopied, 1) : NULL;
    if (!added) {
        return false;
    }
    td_pack_bin_head(packer, size);
    packer->elsewhere += size;
    *added = (uncopied){workspace->uncopied, workspace->bytes.size, {(void *)data, size}};
    workspace->uncopied = added;
    workspace->piece_count += 2;
    return true;
}

void td_workspace_start_packing(td_workspace *workspace, td_packer *packer, size_t max_size)
{
    workspace->uncopied = NULL;
    workspace->piece_count = 1;
    td_packer_start(packer, &workspace->bytes, max_size);
    packer->pack_data = pack_data;
    packer->context = workspace;
}

td_code td_workspace_finish_packing(td_workspace *workspace, td_packer *packer, td_error *err)
{
    TD_TRY(td_packer_finish(packer, err));
    workspace->pieces = TD_ARENA_NEW(&workspace->arena, struct iovec, workspace->piece_count);
    if (!workspace->pieces) {
        return td_fail_memory(err);
    }
    size_t end = workspace->bytes.size, next = workspace->piece_count;
    for (const uncopied *each = workspace->uncopied; each; each = each->older) {
        workspace->pieces[--next] =
            (struct iovec){workspace->bytes.data + each->position, end - each->position};
        workspace->pieces[--next] = each->piece;
        end = each->position;
    }
    workspace->pieces[0] = (struct iovec){workspace->bytes.data, end};
    workspace->size = workspace->bytes.size + packer->elsewhere;
    return TD_OK;
}
