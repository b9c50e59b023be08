#include "daemon/net/workspace.h"

#include <fcntl.h>
#include <unistd.h>

#include "store/shared_pages.h"

/* Below these sizes a copy is the cheaper way. */
#define LEAST_UNCOPIED (16 * TD_KIB)
#define LEAST_IN_BUNDLE (4 * TD_KIB)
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
    td_str data;
    int8_t ext_type;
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
    if (workspace->owns_descriptor) {
        close(workspace->descriptors[0]);
        workspace->owns_descriptor = false;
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

static td_pin *pin_of(const td_workspace *workspace)
{
    return workspace->errand      ? workspace->errand->hold.pin
           : workspace->view.view ? workspace->view.pin
                                  : workspace->hold.pin;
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
    return count ? count : td_pin_share(pin_of(workspace), data, size, extents, most);
}

typedef struct sharing {
    td_workspace *workspace;
    size_t most;
    share **end; /* where the next is to be linked */
    td_str bundle;
    int bundle_fd; /* -1 once it is among the descriptors */
} sharing;

static bool add_share(sharing *state, td_str data, int8_t ext_type, const td_extent *extents,
                      size_t count)
{
    td_workspace *workspace = state->workspace;
    share *added = td_arena_alloc(&workspace->arena, sizeof *added + count * sizeof(td_span));
    if (!added) {
        return false;
    }
    *added = (share){.data = data, .ext_type = ext_type, .span_count = count};
    for (size_t i = 0; i < count; i++) {
        added->spans[i] = (td_span){extents[i].offset, extents[i].size};
        if (extents[i].fd >= 0) {
            workspace->descriptors[workspace->descriptor_count++] = extents[i].fd;
        }
    }
    *state->end = added;
    state->end = &added->next;
    return true;
}

/* Whatever cannot be shared is copied. */
static void share_arrays(sharing *state, const td_value *value)
{
    if (value->structure != TD_ARRAY) {
        for (size_t i = 0; i < value->count; i++) {
            share_arrays(state, &value->members[i]);
        }
        return;
    }
    const td_array *array = &value->array;
    td_str data = {array->data, td_dtype_is_text(array->dtype) ? 0 : td_array_data_size(array)};
    size_t room = state->most - state->workspace->descriptor_count;
    size_t offset = (uintptr_t)data.data - (uintptr_t)state->bundle.data;
    td_extent extents[TD_DESCRIPTORS_MAX];
    if (offset < state->bundle.size) {
        extents[0] = (td_extent){state->bundle_fd, offset, data.size};
        if (data.size >= LEAST_IN_BUNDLE && (room || state->bundle_fd < 0) &&
            add_share(state, data, TD_EXT_BUNDLED, extents, 1)) {
            state->bundle_fd = -1;
        }
    } else if (data.size >= LEAST_SHARE && room) {
        size_t count = find_extents(state->workspace, data.data, data.size, extents, room);
        if (count > 0) {
            add_share(state, data, TD_EXT_MAPPED, extents, count);
        }
    }
}

void td_workspace_share(td_workspace *workspace, const td_value *value, size_t most, bool bundles)
{
    sharing state = {.workspace = workspace, .most = most, .end = &workspace->shares};
    if (bundles && most > 0) {
        td_pin_share_bundle(pin_of(workspace), td_value_size(value), &state.bundle,
                            &state.bundle_fd);
    }
    workspace->descriptors = TD_ARENA_NEW(&workspace->arena, int, most);
    if (workspace->descriptors) {
        share_arrays(&state, value);
    }
}

bool td_workspace_take_descriptor(td_workspace *workspace, int fd)
{
    if (fd < 0) {
        return false;
    }
    workspace->descriptors = td_arena_copy(&workspace->arena, &fd, sizeof fd);
    if (!workspace->descriptors) {
        close(fd);
        return false;
    }
    workspace->descriptor_count = 1;
    workspace->owns_descriptor = true;
    return true;
}

td_code td_workspace_send_descriptor(td_workspace *workspace, int fd, td_error *err)
{
    return td_workspace_take_descriptor(workspace, fcntl(fd, F_DUPFD_CLOEXEC, 0))
               ? TD_OK
               : td_fail(err, TD_ERR_LIMIT, "no descriptor is free for the response");
}

static bool pack_data(td_packer *packer, const void *data, size_t size)
{
    td_workspace *workspace = packer->context;
    const share *shared = workspace->shares;
    if (shared && shared->data.data == data && shared->data.size == size) {
        size_t payload = shared->span_count * sizeof(td_span);
        msgpack_pack_ext(&packer->msgpack, payload, shared->ext_type);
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
