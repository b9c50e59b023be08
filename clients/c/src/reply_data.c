/* Gives each tensor in a reply its data, aligned and in one piece. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "client/mappings.h"
#include "client/reply.h"

#define WIDEST_ALIGNMENT 8

static const char data_key[] = "data";

static td_span span_at(const msgpack_object_ext *ext, size_t index)
{
    td_span span;
    memcpy(&span, ext->ptr + index * sizeof span, sizeof span);
    return span;
}

/* Pieces must meet on page boundaries, to be mapped side by side. */
static bool measure_pieces(const msgpack_object_ext *ext, size_t count, size_t *size)
{
    size_t page = (size_t)getpagesize();
    *size = 0;
    for (size_t i = 0; i < count; i++) {
        td_span span = span_at(ext, i);
        bool meets = (i == 0 || span.offset % page == 0) &&
                     (i == count - 1 || (span.offset + span.size) % page == 0);
        if (!meets || span.offset > TD_UNLIMITED || span.size == 0 ||
            span.size > TD_UNLIMITED - *size) {
            return false;
        }
        *size += span.size;
    }
    return count > 0;
}

/* A huge page is mapped by one fault, where it takes 32 otherwise, if its address is aligned as
 * its offset in the file is. The daemon lays pieces out so that what suits the largest suits all.
 * This gives an address that was free just now, or NULL, as a hint. */
static char *place_for_huge_pages(const msgpack_object_ext *ext, size_t count, size_t lead,
                                  size_t size)
{
    size_t largest = 0, origin = 0, at = lead;
    for (size_t i = 0; i < count; i++) {
        td_span piece = span_at(ext, i);
        if (piece.size > largest) {
            largest = piece.size;
            origin = piece.offset - at;
        }
        at += piece.size;
    }
    if (largest < 2 * TD_HUGE_PAGE) {
        return NULL;
    }
    char *space = mmap(NULL, size + TD_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) {
        return NULL;
    }
    munmap(space, size + TD_HUGE_PAGE);
    return space + (origin - (uintptr_t)space) % TD_HUGE_PAGE;
}

static bool map_pieces(td_region *region, const msgpack_object_ext *ext, const int *descriptors,
                       size_t count)
{
    const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_NORESERVE;
    td_span first = span_at(ext, 0);
    size_t lead = first.offset % (size_t)getpagesize(), size = lead + region->data.size;
    /* The first mapping takes the room for all, and the others replace its excess. */
    char *start = mmap(place_for_huge_pages(ext, count, lead, size), size, access, flags,
                       descriptors[0], (off_t)(first.offset - lead));
    if (start == MAP_FAILED) {
        return false;
    }
    char *next = start + lead + first.size;
    for (size_t i = 1; i < count; i++) {
        td_span piece = span_at(ext, i);
        if (mmap(next, piece.size, access, flags | MAP_FIXED, descriptors[i],
                 (off_t)piece.offset) == MAP_FAILED) {
            munmap(start, size);
            return false;
        }
        next += piece.size;
    }
    region->data.data = start + lead;
    region->mapping = start;
    region->mapping_size = size;
    region->piece_count = count;
    return true;
}

/* For a process that has no mappings to spare. */
static td_code read_pieces(td_reply *reply, td_region *region, const msgpack_object_ext *ext,
                           const int *descriptors, size_t count, td_error *err)
{
    char *next = td_arena_alloc(&reply->arena, region->data.size);
    if (!next) {
        return td_fail_memory(err);
    }
    region->data.data = next;
    for (size_t i = 0; i < count; i++) {
        td_span piece = span_at(ext, i);
        if (!td_read_at(descriptors[i], next, piece.size, piece.offset)) {
            return td_fail(err, TD_ERR_PROTOCOL, "the result can be neither mapped nor read");
        }
        next += piece.size;
    }
    return TD_OK;
}

static td_code take_mapped(td_reply *reply, td_region *region, const msgpack_object_ext *ext,
                           td_sources *sources, td_error *err)
{
    size_t count = ext->size / sizeof(td_span);
    if (count > sources->inbox->descriptor_count - sources->descriptors_used ||
        !measure_pieces(ext, count, &region->data.size)) {
        return td_fail(err, TD_ERR_PROTOCOL, "the pieces of a mapped result do not fit together");
    }
    const int *descriptors = sources->inbox->descriptors + sources->descriptors_used;
    sources->descriptors_used += count;
    if (td_mappings_take(count, region->data.size)) {
        if (map_pieces(region, ext, descriptors, count)) {
            return TD_OK;
        }
        td_mappings_give(count);
    }
    return read_pieces(reply, region, ext, descriptors, count, err);
}

/* One that fits nowhere if the ext is not one. */
static td_span only_span(const msgpack_object_ext *ext)
{
    return ext->size == sizeof(td_span) ? span_at(ext, 0) : (td_span){UINT64_MAX, 0};
}

static td_code take_tray(td_reply *reply, msgpack_object *data, struct td_shared_trays *trays,
                         td_error *err)
{
    td_str found;
    TD_TRY(td_tray_borrow(trays, only_span(&data->via.ext), &reply->tray, &found, err));
    reply->size_in_tray += found.size;
    data->type = MSGPACK_OBJECT_BIN;
    data->via.bin = (msgpack_object_bin){(uint32_t)found.size, found.data};
    return TD_OK;
}

static td_code open_bundle(td_reply *reply, td_sources *sources, td_error *err)
{
    const td_link_inbox *inbox = sources->inbox;
    struct stat file;
    if (sources->descriptors_used == inbox->descriptor_count ||
        fstat(inbox->descriptors[sources->descriptors_used], &file) != 0) {
        return td_fail(err, TD_ERR_PROTOCOL, "a result's bundle did not come with it");
    }
    td_region *region = td_arena_zeroed(&reply->arena, 1, sizeof *region);
    if (!region) {
        return td_fail_memory(err);
    }
    td_span whole = {0, (uint64_t)file.st_size};
    msgpack_object_ext piece = {TD_EXT_MAPPED, sizeof whole, (const char *)&whole};
    TD_TRY(take_mapped(reply, region, &piece, sources, err));
    region->next = reply->regions;
    reply->regions = region;
    sources->bundle = region->data;
    return TD_OK;
}

static td_code take_bundled(td_reply *reply, msgpack_object *data, td_sources *sources,
                            td_error *err)
{
    TD_TRY(sources->bundle.data ? TD_OK : open_bundle(reply, sources, err));
    td_span span = only_span(&data->via.ext);
    size_t size = sources->bundle.size;
    if (span.offset > size || span.size > TD_MIN(size - span.offset, UINT32_MAX)) {
        return td_fail(err, TD_ERR_PROTOCOL, "a result lies outside its bundle");
    }
    data->type = MSGPACK_OBJECT_BIN;
    data->via.bin = (msgpack_object_bin){(uint32_t)span.size, sources->bundle.data + span.offset};
    return TD_OK;
}

/* The next call writes over scratch memory, so the result is copied out. */
static td_code take_scratch(td_reply *reply, td_region *region, const msgpack_object_ext *ext,
                            const td_memfd *scratch, td_error *err)
{
    td_span span = only_span(ext);
    if (span.offset > scratch->size || span.size > scratch->size - span.offset) {
        return td_fail(err, TD_ERR_PROTOCOL, "a result lies outside scratch memory");
    }
    const char *copy = td_arena_copy(&reply->arena, scratch->data + span.offset, span.size);
    region->data = (td_str){copy, span.size};
    return copy ? TD_OK : td_fail_memory(err);
}

/* An ext with no source is some user's attr, and is left alone. */
static td_code resolve_ext(td_reply *reply, msgpack_object *data, td_sources *sources,
                           td_error *err)
{
    const msgpack_object_ext *ext = &data->via.ext;
    if (ext->type == TD_EXT_TRAY && sources->trays) {
        return take_tray(reply, data, sources->trays, err);
    }
    if (ext->type == TD_EXT_BUNDLED && sources->inbox) {
        return take_bundled(reply, data, sources, err);
    }
    bool mapped = ext->type == TD_EXT_MAPPED && sources->inbox;
    bool scratch = ext->type == TD_EXT_SCRATCH && sources->scratch;
    if (!mapped && !scratch && !(ext->type == TD_EXT_BORROWED && sources->borrowed)) {
        return TD_OK;
    }
    td_region *region = td_arena_zeroed(&reply->arena, 1, sizeof *region);
    if (!region) {
        return td_fail_memory(err);
    }
    if (mapped) {
        TD_TRY(take_mapped(reply, region, ext, sources, err));
    } else if (scratch) {
        TD_TRY(take_scratch(reply, region, ext, sources->scratch, err));
    } else {
        memcpy(&region->data, ext->ptr, sizeof region->data);
    }
    reply->size_elsewhere += region->data.size;
    if (region->mapping || region->data.size > UINT32_MAX) { /* no other is ever looked up */
        region->next = reply->regions;
        reply->regions = region;
    }
    if (region->data.size > UINT32_MAX) {
        data->via.ext = (msgpack_object_ext){.type = ext->type, .ptr = region->data.data};
    } else {
        data->type = MSGPACK_OBJECT_BIN;
        data->via.bin = (msgpack_object_bin){(uint32_t)region->data.size, region->data.data};
    }
    return TD_OK;
}

/* The key and the bin's header lie just before the data, and are at least the 7 bytes that it may
 * have to move down by. */
static void align_in_place(const msgpack_object *tensor, msgpack_object_kv *entry)
{
    msgpack_object_bin *bin = &entry->val.via.bin;
    const msgpack_object *dtype = td_object_get(tensor, "dtype");
    td_str name = {0};
    if (!dtype || !td_object_text(dtype, &name)) {
        return;
    }
    size_t alignment = TD_MIN(td_dtype_size(td_dtype_from_name(name)), WIDEST_ALIGNMENT);
    size_t excess = alignment ? (uintptr_t)bin->ptr % alignment : 0;
    if (excess) {
        entry->key.via.str.ptr = data_key;
        bin->ptr = memmove((char *)bin->ptr - excess, bin->ptr, bin->size);
    }
}

static td_code resolve(td_reply *reply, msgpack_object *object, td_sources *sources, td_error *err)
{
    for (uint32_t i = 0; object->type == MSGPACK_OBJECT_ARRAY && i < object->via.array.size; i++) {
        TD_TRY(resolve(reply, &object->via.array.ptr[i], sources, err));
    }
    for (uint32_t i = 0; object->type == MSGPACK_OBJECT_MAP && i < object->via.map.size; i++) {
        msgpack_object_kv *entry = &object->via.map.ptr[i];
        td_str key = {0};
        bool is_data = td_object_text(&entry->key, &key) && td_str_equal(key, TD_STR(data_key));
        if (is_data && entry->val.type == MSGPACK_OBJECT_BIN) {
            reply->size_elsewhere += entry->val.via.bin.size;
            align_in_place(object, entry);
        } else if (is_data && entry->val.type == MSGPACK_OBJECT_EXT) {
            TD_TRY(resolve_ext(reply, &entry->val, sources, err));
        } else {
            TD_TRY(resolve(reply, &entry->val, sources, err));
        }
    }
    return TD_OK;
}

td_code td_reply_resolve(td_reply *reply, td_sources *sources, td_error *err)
{
    return resolve(reply, &reply->result, sources, err);
}
