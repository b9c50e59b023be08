#include "daemon/net/parcel.h"

#include "store/shared_pages.h"

/* Below these sizes a copy is the cheaper way. */
#define LEAST_LOAN (16 * TD_KIB)
#define LEAST_SHARE (256 * TD_KIB)
#define LEAST_SLAB (4 * TD_MIB)

/* Bytes that belong at `position` of the packed response. */
typedef struct td_loan {
    struct td_loan *older;
    size_t position;
    struct iovec piece;
} loan;

typedef struct td_share {
    struct td_share *next;
    const void *data;
    size_t span_count;
    td_span spans[];
} share;

td_parcel *td_parcel_new(td_budget *budget)
{
    td_parcel *parcel = td_alloc(budget, sizeof *parcel);
    if (!parcel) {
        return NULL;
    }
    *parcel = (td_parcel){.arena.budget = budget, .bytes.budget = budget};
    td_list_init(&parcel->link);
    /* With a first chunk, a small message can always be parsed. One that was refused unparsed would
     * leave its descriptor for a later message to take. */
    if (!td_arena_alloc(&parcel->arena, 0)) {
        td_parcel_free(parcel);
        return NULL;
    }
    return parcel;
}

void td_parcel_reset(td_parcel *parcel)
{
    if (parcel->pin) {
        td_pin_release(parcel->pin);
        parcel->pin = NULL;
    }
    if (parcel->bytes.data) {
        td_bytes_free(&parcel->bytes);
    }
    for (td_slab *slab = NULL; (slab = parcel->slabs);) {
        parcel->slabs = slab->older;
        td_slab_free(parcel->arena.budget, slab);
    }
    parcel->arena.place_result = NULL;
    td_arena_reset(&parcel->arena);
    parcel->shares = NULL;
    parcel->descriptor_count = 0;
}

void td_parcel_free(td_parcel *parcel)
{
    if (parcel) {
        td_parcel_reset(parcel);
        td_arena_free(&parcel->arena);
        td_free(parcel->arena.budget, parcel, sizeof *parcel);
    }
}

static void *place_in_slab(td_arena *arena, size_t size, td_filling filling)
{
    td_parcel *parcel = TD_OWNER(arena, td_parcel, arena);
    td_slab *slab =
        size >= LEAST_SLAB ? td_slab_new(arena->budget, size, parcel->descriptor_ceiling) : NULL;
    if (!slab) {
        return NULL;
    }
    slab->older = parcel->slabs;
    parcel->slabs = slab;
    if (filling == TD_FILLED_NOW) {
        td_slab_prepare(slab, 0, 1);
    }
    return slab->data;
}

void td_parcel_use_slabs(td_parcel *parcel, size_t descriptor_ceiling)
{
    parcel->arena.place_result = place_in_slab;
    parcel->descriptor_ceiling = descriptor_ceiling;
}

/* As td_pin_share, for a slab or for stored rows. */
static size_t find_extents(const td_parcel *parcel, const void *data, size_t size,
                           td_extent *extents, size_t most)
{
    for (const td_slab *slab = parcel->slabs; slab; slab = slab->older) {
        if (slab->data == data) {
            extents[0] = (td_extent){slab->fd, 0, size};
            return td_shared_file_seal(slab->fd);
        }
    }
    return td_pin_share(parcel->pin, data, size, extents, most);
}

/* Returns where the next share is to be linked. Whatever cannot be shared is copied. */
static share **share_arrays(td_parcel *parcel, const td_value *value, size_t most, share **end)
{
    if (value->structure != TD_ARRAY) {
        for (size_t i = 0; i < value->count; i++) {
            end = share_arrays(parcel, &value->members[i], most, end);
        }
        return end;
    }
    size_t size = td_dtype_is_text(value->array.dtype) ? 0 : td_array_data_size(&value->array);
    size_t room = most - parcel->descriptor_count;
    td_extent extents[TD_DESCRIPTORS_MAX];
    size_t count = size >= LEAST_SHARE && room
                       ? find_extents(parcel, value->array.data, size, extents, room)
                       : 0;
    share *added =
        count ? td_arena_alloc(&parcel->arena, sizeof *added + count * sizeof(td_span)) : NULL;
    if (!added) {
        return end;
    }
    *added = (share){.data = value->array.data, .span_count = count};
    for (size_t i = 0; i < count; i++) {
        added->spans[i] = (td_span){extents[i].offset, extents[i].size};
        parcel->descriptors[parcel->descriptor_count++] = extents[i].fd;
    }
    *end = added;
    return &added->next;
}

void td_parcel_share(td_parcel *parcel, const td_value *value, size_t most)
{
    parcel->descriptors = TD_ARENA_NEW(&parcel->arena, int, most);
    if (parcel->descriptors) {
        share_arrays(parcel, value, most, &parcel->shares);
    }
}

static bool pack_data(td_packer *packer, const void *data, size_t size)
{
    td_parcel *parcel = packer->context;
    const share *shared = parcel->shares;
    if (shared && shared->data == data && size >= LEAST_SHARE) {
        size_t payload = shared->span_count * sizeof(td_span);
        msgpack_pack_ext(&packer->msgpack, payload, TD_EXT_MAPPED);
        td_pack_raw(packer, shared->spans, payload);
        parcel->shares = shared->next;
        return true;
    }
    loan *added = size >= LEAST_LOAN ? TD_ARENA_NEW(&parcel->arena, loan, 1) : NULL;
    if (!added) {
        return false;
    }
    td_pack_bin_head(packer, size);
    packer->elsewhere += size;
    *added = (loan){parcel->loans, parcel->bytes.size, {(void *)data, size}};
    parcel->loans = added;
    parcel->piece_count += 2;
    return true;
}

void td_parcel_start_packing(td_parcel *parcel, td_packer *packer, size_t max_size)
{
    parcel->loans = NULL;
    parcel->piece_count = 1;
    td_packer_start(packer, &parcel->bytes, max_size);
    packer->pack_data = pack_data;
    packer->context = parcel;
}

td_code td_parcel_finish_packing(td_parcel *parcel, td_packer *packer, td_error *err)
{
    TD_TRY(td_packer_finish(packer, err));
    parcel->pieces = TD_ARENA_NEW(&parcel->arena, struct iovec, parcel->piece_count);
    if (!parcel->pieces) {
        return td_fail_memory(err);
    }
    size_t end = parcel->bytes.size, next = parcel->piece_count;
    for (const loan *each = parcel->loans; each; each = each->older) {
        parcel->pieces[--next] =
            (struct iovec){parcel->bytes.data + each->position, end - each->position};
        parcel->pieces[--next] = each->piece;
        end = each->position;
    }
    parcel->pieces[0] = (struct iovec){parcel->bytes.data, end};
    parcel->size = parcel->bytes.size + packer->elsewhere;
    return TD_OK;
}
