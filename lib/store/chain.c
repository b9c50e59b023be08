/* A chain's addresses, in order:
 *
 *   first->address   data        data + size   + room      mapped_end     reserved_end
 *   | dropped rows   | rows held | paid for    | not yet   | no memory    |
 *
 * Segments are sparse, so mapping one costs no memory, and the budget is charged only up to the end
 * of the room. Dropped rows stay charged until their whole segment goes, or a drain trims it. */
#include "store/chain.h"

#include <pthread.h>

#include "store/shared_pages.h"
#include "store/trim.h"

#define LEAST_SEGMENT TD_MIB /* each takes a mapping and a descriptor, and both are limited */
#define SLIVER (512 * TD_KIB)
#define LEAST_RESERVATION (64 * TD_MIB)
#define BATCH (256 * TD_KIB) /* faulted in at once, ahead of small writes */
#define WORTH_A_THREAD (16 * TD_MIB)
#define WORTH_HUGE_PAGES (32 * TD_MIB) /* so that the one taken ahead is a small waste */

static char *end_of(const td_segment *segment)
{
    return segment->address + segment->block.size;
}

static char *charged_end(const td_column *column)
{
    return column->data + column->size + column->room;
}

/* The room that ends on a page, and has at least `wanted` bytes. */
static size_t room_for(const td_block_pool *pool, const td_column *column, size_t wanted)
{
    uintptr_t end = (uintptr_t)column->data + column->size;
    return td_round_up(end + wanted, pool->page_size) - end;
}

/* The room to take for `added` more bytes. A capped column takes no huge page ahead, since at the
 * memory limit it must live on what its own eviction frees. */
static size_t room_to_take(const td_block_pool *pool, const td_column *column, size_t added,
                           bool capped)
{
    if (column->size < WORTH_HUGE_PAGES || capped || added >= TD_HUGE_PAGE) {
        return room_for(pool, column, added < TD_LARGE_WRITE ? BATCH : added);
    }
    uintptr_t end = (uintptr_t)column->data + column->size;
    return td_round_up(end + added, TD_HUGE_PAGE) - end;
}

/* Growing by half keeps segments few. A capped column wastes up to one, so its own stay within an
 * eighth of what it will hold when it is full. */
static size_t segment_size(const td_block_pool *pool, size_t size, double fullness)
{
    size_t wanted = TD_MIN((size_t)((double)size / TD_MAX(2, fullness * 8)), pool->largest_segment);
    size_t unit = wanted < 2 * TD_HUGE_PAGE ? LEAST_SEGMENT : TD_HUGE_PAGE;
    return TD_MAX(wanted / unit * unit, LEAST_SEGMENT);
}

static void push(td_chain *chain, td_segment *segment)
{
    *(chain->last ? &chain->last->next : &chain->first) = segment;
    chain->last = segment;
    chain->mapped_end = end_of(segment);
}

/* Releases the segments from `segment` up to `stop`. */
static void release(td_block_pool *pool, td_segment *segment, const td_segment *stop)
{
    size_t total = 0;
    for (const td_segment *each = segment; each != stop; each = each->next) {
        total += each->pages->owner == each ? each->block.size : 0;
    }
    for (td_segment *next = NULL; segment != stop; segment = next) {
        next = segment->next;
        if (segment->pages->owner == segment) {
            segment->pages->owner = NULL;
            segment->block.one_of_many = total >= TD_SLOW_TO_FREE;
        }
        td_block_release(pool, &segment->block);
    }
}

/* A segment that is pinned stays mapped where it is until its pin goes, so only the unused end of
 * the reservation is unmapped here. */
static void unmap(td_block_pool *pool, const td_chain *chain)
{
    release(pool, chain->first, NULL);
    if (chain->reserved_end != chain->mapped_end) {
        munmap(chain->mapped_end, (size_t)(chain->reserved_end - chain->mapped_end));
    }
}

/* From now on, the segment's pages pay for their bytes from `start` on, and not the chain. */
static void hand_over(const td_column *column, td_segment *segment, const char *start)
{
    const char *end = TD_MIN(charged_end(column), end_of(segment));
    start = TD_MAX(start, segment->address + segment->pages->freed);
    segment->pages->charged += end > start ? (size_t)(end - start) : 0;
}

/* Maps what the chain has before `stop` again, where `extra` more bytes fit after it. Returns where
 * the column's data is in `moved`, or NULL. mremap would take the old addresses from under a query
 * that is reading them. A capped column walks through its reservation for ever; four times its size
 * makes moves rare. */
static char *mirror(td_block_pool *pool, const td_column *column, const char *stop, size_t extra,
                    td_chain *moved)
{
    const td_chain *chain = column->chain;
    uintptr_t start = chain->first ? (uintptr_t)chain->first->address : 0;
    size_t size = TD_MAX(4 * ((uintptr_t)stop - start + extra), LEAST_RESERVATION);
    char *space = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED) {
        return NULL;
    }
    /* At the same offset in a page table, the kernel moves whole tables, and huge pages stay whole.
     */
    size_t lead = (start - (uintptr_t)space) % TD_HUGE_PAGE;
    if (lead > 0) {
        munmap(space, lead);
    }
    *moved = (td_chain){.mapped_end = space + lead, .reserved_end = space + size};
    for (const td_segment *old = chain->first; old && old->address < stop; old = old->next) {
        size_t part = TD_MIN(old->block.size, (size_t)(stop - old->address));
        td_segment *segment = td_segment_mirror(pool, old, moved->mapped_end, part);
        if (!segment) {
            unmap(pool, moved);
            return NULL;
        }
        push(moved, segment);
    }
    return space + lead + ((uintptr_t)column->data - start);
}

static void replace(td_block_pool *pool, td_chain *chain, td_chain moved)
{
    for (td_segment *segment = moved.first; segment; segment = segment->next) {
        segment->pages->owner = segment;
    }
    moved.credit = chain->credit;
    moved.usual = chain->usual;
    unmap(pool, chain);
    *chain = moved;
}

static bool relocate(td_block_pool *pool, td_column *column, size_t extra)
{
    td_chain moved;
    char *data = mirror(pool, column, column->chain->mapped_end, extra, &moved);
    if (data) {
        column->data = data;
        replace(pool, column->chain, moved);
    }
    return data != NULL;
}

/* Maps segments of `each` bytes until `room` bytes follow the rows. Those that it made stay if a
 * later one fails, which is harmless, since nothing is charged for them. */
static bool map_room(td_block_pool *pool, td_column *column, size_t room, size_t each)
{
    td_chain *chain = column->chain;
    size_t mapped = (uintptr_t)chain->mapped_end - (uintptr_t)column->data - column->size;
    if (mapped >= room) {
        return true;
    }
    /* A huge page must be aligned both in its file and in memory, so a large segment starts on one.
     * A short one of `lead` bytes fills the gap up to there. */
    size_t lead = each >= 2 * TD_HUGE_PAGE ? -(uintptr_t)chain->mapped_end % TD_HUGE_PAGE : 0;
    size_t missing = room - mapped - TD_MIN(lead, room - mapped);
    size_t extra = lead + (missing + each - 1) / each * each;
    if (extra > (uintptr_t)chain->reserved_end - (uintptr_t)chain->mapped_end &&
        !relocate(pool, column, extra)) {
        return false;
    }
    for (size_t size = lead ? lead : each; extra > 0; extra -= size, size = each) {
        td_segment *segment = td_segment_create(pool, chain->mapped_end, size);
        if (!segment) {
            return false;
        }
        segment->pages->owner = segment;
        push(chain, segment);
    }
    return true;
}

/* The reserved address space is a mapping too. */
static td_chain_outcome begin(td_block_pool *pool, td_column *column)
{
    if (pool->mappings_left < 2) {
        return TD_CHAIN_CANNOT_MAP;
    }
    column->chain = td_alloc_zeroed(pool->budget, sizeof(td_chain));
    pool->mappings_left -= column->chain != NULL;
    return column->chain ? TD_CHAIN_GROWN : TD_CHAIN_NO_MEMORY;
}

/* Charges what the credit does not cover. */
static bool pay_for(td_block_pool *pool, const td_column *column, size_t room)
{
    size_t paid = column->room + column->chain->credit;
    return room <= paid || td_pages_charge(pool, room - paid);
}

td_chain_outcome td_chain_grow(td_block_pool *pool, td_column *column, size_t added,
                               double fullness)
{
    td_chain_outcome outcome = column->chain ? TD_CHAIN_GROWN : begin(pool, column);
    if (outcome != TD_CHAIN_GROWN) {
        return outcome;
    }
    td_chain *chain = column->chain;
    size_t room = room_to_take(pool, column, added, fullness > 0);
    if (!pay_for(pool, column, room)) {
        size_t least = room_for(pool, column, added);
        if (least == room || !pay_for(pool, column, least)) {
            return TD_CHAIN_NO_MEMORY;
        }
        room = least;
    }
    /* Credit is spent last of all, so that a failure has only the new charge to undo. */
    size_t growth = room - column->room, from_credit = TD_MIN(growth, chain->credit);
    chain->usual = segment_size(pool, column->size + added, fullness);
    if (!map_room(pool, column, room, chain->usual)) {
        td_pages_refund(pool, growth - from_credit);
        return TD_CHAIN_CANNOT_MAP;
    }
    /* Small writes would fault page by page. A large one brings in its own pages as it is copied,
     * which may be on another thread. */
    if (added < TD_LARGE_WRITE) {
        td_pages_populate(pool, charged_end(column), growth);
    }
    chain->credit -= from_credit;
    column->room = room;
    return TD_CHAIN_GROWN;
}

void td_chain_adopt(td_block_pool *pool, td_column *column, const char *data, size_t size)
{
    size_t file_size = pool->offered.size, whole = size - size % pool->page_size;
    if (data != pool->offered.data || file_size - whole > whole / 8 || column->data ||
        !td_pages_charge(pool, file_size)) {
        return;
    }
    bool has_place = begin(pool, column) == TD_CHAIN_GROWN && relocate(pool, column, whole);
    td_segment *segment = has_place ? td_segment_adopt(pool, column->data, whole) : NULL;
    if (!segment) {
        td_column_free(pool, column);
        td_pages_refund(pool, file_size);
        return;
    }
    segment->pages->owner = segment;
    segment->pages->charged = file_size - whole;
    push(column->chain, segment);
    column->room = whole;
}

typedef struct slice {
    td_block_pool *pool;
    const td_column *column;
    char *target;
    const char *data;
    size_t size;
} slice;

static void *write_slice(void *context)
{
    const slice *whole = context;
    char *target = whole->target, *end = target + whole->size;
    for (td_segment *segment = whole->column->chain->first; target < end; segment = segment->next) {
        if (target < end_of(segment)) {
            size_t part = (size_t)(TD_MIN(end, end_of(segment)) - target);
            td_segment_write_later(whole->pool, segment, target,
                                   whole->data + (target - whole->target), part,
                                   TD_MIN(charged_end(whole->column), end_of(segment)));
            target += part;
        }
    }
    return NULL;
}

/* Most of the time goes to the kernel's finding of pages, which two cores can share. More would
 * gain little, since writes to one file take turns and a write seldom spans more than two. */
void td_chain_write(td_block_pool *pool, const td_column *column, char *target, const char *data,
                    size_t size)
{
    /* They part at the edge of a huge page, so that the threads never make the same one. */
    size_t half = size / 2 - TD_MIN(((uintptr_t)target + size / 2) % TD_HUGE_PAGE, size / 2);
    slice first = {pool, column, target, data, half};
    slice second = {pool, column, target + half, data + half, size - half};
    pthread_t helper;
    if (size >= WORTH_A_THREAD && !pool->gathering &&
        pthread_create(&helper, NULL, write_slice, &second) == 0) {
        write_slice(&first);
        pthread_join(helper, NULL);
        return;
    }
    first.size = size;
    write_slice(&first);
}

/* Returns the size of the last one that went, or 0. */
static size_t drop_segments(td_block_pool *pool, td_column *column)
{
    td_chain *chain = column->chain;
    td_segment *oldest = chain->first;
    size_t dropped = 0;
    /* The last one stays, since the next rows go there. A segment carries its charge with it, and
     * is refunded only when the last pin lets go of its memory. */
    while (chain->first != chain->last && end_of(chain->first) <= column->data) {
        hand_over(column, chain->first, chain->first->address);
        dropped = chain->first->block.size;
        chain->first = chain->first->next;
    }
    release(pool, oldest, chain->first);
    return dropped;
}

/* What is mapped after the room. */
static size_t size_ahead(const td_column *column)
{
    return (size_t)(column->chain->mapped_end - charged_end(column));
}

/* Only pages that no client has seen, and that no pin can see. */
static bool may_reuse(const td_column *column, const td_segment *segment, size_t evicted)
{
    const td_chain *chain = column->chain;
    const td_pages *pages = segment->pages;
    size_t size = segment->block.size, ahead = size_ahead(column);
    size_t spare = (size_t)(column->data - segment->address) + column->room + ahead;
    bool keeps_huge_pages = size < 2 * TD_HUGE_PAGE ||
                            (uintptr_t)(chain->mapped_end - segment->address) % TD_HUGE_PAGE == 0;
    return !pages->sealed && !td_segment_is_pinned(segment) && pages->freed == 0 &&
           pages->charged == 0 && size == pages->size && size == chain->usual && keeps_huge_pages &&
           ahead < TD_MAX(size, evicted) && spare <= column->size / 4 + TD_HUGE_PAGE;
}

/* Moves the first segment, whose rows have all gone, to the end. The kernel takes several times as
 * long to find and clear a page as we take to fill one. Its charge becomes credit, which
 * covers all that lies before it too. */
static bool reuse_first(td_block_pool *pool, td_column *column)
{
    td_chain *chain = column->chain;
    size_t size = chain->first->block.size;
    if (size > (size_t)(chain->reserved_end - chain->mapped_end) && !relocate(pool, column, size)) {
        return false;
    }
    size_t ahead = size_ahead(column);
    if (ahead > chain->credit && !td_pages_charge(pool, ahead - chain->credit)) {
        return false;
    }
    td_pages_refund(pool, chain->credit - TD_MIN(ahead, chain->credit));
    chain->credit = ahead;
    td_segment *old = chain->first, *moved = td_segment_mirror(pool, old, chain->mapped_end, size);
    if (!moved) {
        return false;
    }
    *moved->pages = (td_pages){
        .references = 2, .fd = moved->pages->fd, .reused = true, .size = size, .owner = moved};
    chain->first = old->next;
    push(chain, moved);
    td_block_release(pool, &old->block);
    chain->credit += size;
    return true;
}

/* Eviction frees memory a segment at a time, but rows come one by one. Were that refund taken by
 * other buffers, a capped one at the memory limit could not reach its next. So it holds on to a
 * segment's worth, less what it has toward that already. Failing to is no error. */
void td_chain_evict(td_block_pool *pool, td_column *column, size_t size)
{
    td_chain *chain = column->chain;
    while (chain->first != chain->last && end_of(chain->first) <= column->data &&
           may_reuse(column, chain->first, size) && reuse_first(pool, column)) {
    }
    size_t dropped = drop_segments(pool, column), spare = td_chain_waste(column) + chain->credit;
    if (dropped > spare && td_pages_charge(pool, dropped - spare)) {
        chain->credit += dropped - spare;
    }
}

/* Lets go of the segments past the room, and returns how much of what is left has pages. */
static size_t drop_reused(td_block_pool *pool, td_column *column)
{
    td_chain *chain = column->chain;
    td_segment *last = chain->first;
    while (last->next && end_of(last) < charged_end(column)) {
        last = last->next;
    }
    if (last->next && chain->last->pages->reused) {
        /* Their addresses go with them, so what is reserved beyond is of no more use. */
        munmap(chain->mapped_end, (size_t)(chain->reserved_end - chain->mapped_end));
        release(pool, last->next, NULL);
        last->next = NULL;
        chain->last = last;
        chain->mapped_end = chain->reserved_end = end_of(last);
    }
    return last->pages->reused ? (size_t)(end_of(last) - charged_end(column)) : 0;
}

/* Keeps only the room whose pages may be in already. */
static void refund_spare_room(td_block_pool *pool, td_column *column)
{
    size_t usual = TD_MAX(room_for(pool, column, BATCH), room_to_take(pool, column, 0, false));
    size_t room = TD_MIN(column->room, usual);
    td_chain *chain = column->chain;
    size_t spare = column->room - room + chain->credit;
    column->room = room;
    size_t in_place = spare > 0 ? drop_reused(pool, column) : 0;
    chain->credit = TD_MIN(spare, in_place);
    td_pages_refund(pool, spare - chain->credit);
}

static void trim(td_block_pool *pool, const td_column *column, td_pages *pages)
{
    pages->column_size = column->size;
    td_pages_trim(pool, pages);
}

void td_chain_drain(td_block_pool *pool, td_column *column)
{
    drop_segments(pool, column);
    refund_spare_room(pool, column);
    td_segment *first = column->chain->first;
    size_t drained = (size_t)(column->data - first->address);
    first->pages->dead = drained - drained % pool->page_size;
    trim(pool, column, first->pages);
}

/* The first segment that a pin or a client can see, of those with the bytes from `start` on. */
static td_segment *first_seen(const td_column *column, const char *start)
{
    const char *end = column->data + column->size;
    for (td_segment *segment = column->chain->first; segment && segment->address < end;
         segment = segment->next) {
        if (start < end_of(segment) && (segment->pages->sealed || td_segment_is_pinned(segment))) {
            return segment;
        }
    }
    return NULL;
}

/* Where the copy starts. A short start of a segment is copied too, so that slivers cannot add up.
 */
static char *place_to_cut(const td_block_pool *pool, const td_column *column,
                          const td_segment *segment, char *start)
{
    char *page = start - (uintptr_t)start % pool->page_size;
    char *live = TD_MAX(segment->address, column->data);
    return page > live + SLIVER ? page : live;
}

/* Pins keep the old addresses, so what is not copied is mapped again at new ones. */
td_chain_outcome td_chain_make_private(td_block_pool *pool, td_column *column, size_t offset)
{
    td_chain *chain = column->chain, moved = {0};
    td_segment *seen = first_seen(column, column->data + offset);
    if (!seen) {
        return TD_CHAIN_GROWN;
    }
    char *cut = place_to_cut(pool, column, seen, column->data + offset);
    td_column fresh = {.size = (size_t)(cut - column->data), .chain = &moved};
    size_t copied = column->size - fresh.size;
    if (fresh.size > 0 && !(fresh.data = mirror(pool, column, cut, column->size, &moved))) {
        return TD_CHAIN_CANNOT_MAP;
    }
    td_chain_outcome outcome = td_chain_grow(pool, &fresh, copied, 1);
    if (outcome != TD_CHAIN_GROWN) {
        unmap(pool, &moved);
        return outcome;
    }
    td_column_write(pool, &fresh, cut, copied);
    for (td_segment *segment = chain->first; segment; segment = segment->next) {
        hand_over(column, segment, cut == column->data ? segment->address : cut);
    }
    td_pages *split = cut > TD_MAX(seen->address, column->data) ? seen->pages : NULL;
    replace(pool, chain, moved);
    *column = (td_column){fresh.data, fresh.size, fresh.room, NULL, chain};
    if (split) {
        trim(pool, column, split);
    }
    return TD_CHAIN_GROWN;
}

/* The segments stay, empty, for the rows that will follow. Those may come at once, so no other
 * thread can make the hole. */
void td_chain_truncate(td_block_pool *pool, td_column *column)
{
    char *old_end = charged_end(column);
    refund_spare_room(pool, column);
    old_end = TD_MIN(old_end, column->chain->mapped_end);
    td_shared_pages_free(charged_end(column), (size_t)(old_end - charged_end(column)));
}

void td_chain_free(td_block_pool *pool, td_column *column)
{
    td_chain *chain = column->chain;
    /* Each segment takes over its part of the charge, for as long as a pin keeps it. */
    for (td_segment *segment = chain->first; segment; segment = segment->next) {
        hand_over(column, segment, segment->address);
    }
    unmap(pool, chain);
    pool->mappings_left++;
    td_pages_refund(pool, chain->credit);
    td_free(pool->budget, chain, sizeof *chain);
}
