#include "store/column.h"

#include "store/chain.h"
#include "store/chores.h"

#define HEAP_MOST TD_MIB
#define ALLOWED_WASTE (2 * TD_MIB)
#define SMALL (256 * TD_KIB)

static size_t slack_for(size_t size)
{
    return TD_MIN(size, TD_MAX(HEAP_MOST, size / 8));
}

static void place(td_column *column, td_block *block)
{
    column->block = block;
    column->data = td_block_bytes(block);
    column->room = block->size - column->size;
}

static bool is_bundled(const td_column *column)
{
    return column->block && column->block->mapped;
}

static bool owns_its_block(const td_column *column)
{
    return column->data && column->block && column->block->references == 1 && !is_bundled(column);
}

static void slide_to_start(td_column *column)
{
    if (column->data != td_block_bytes(column->block)) {
        memmove(td_block_bytes(column->block), column->data, column->size);
        place(column, column->block);
    }
}

static void move_into(td_block_pool *pool, td_column *column, td_column fresh)
{
    if (column->chain || is_bundled(column)) {
        td_chores_finish(pool, NULL);
    }
    td_chores *gathering = pool->gathering;
    pool->gathering = NULL; /* a chore would read what is freed here */
    if (column->data) {
        td_column_write(pool, &fresh, column->data, column->size);
    }
    pool->gathering = gathering;
    td_column_free(pool, column);
    *column = fresh;
}

static bool move_to_heap(td_block_pool *pool, td_column *column, size_t capacity)
{
    bool in_place = owns_its_block(column);
    if (in_place) {
        slide_to_start(column);
    }
    td_block *block = td_block_resize(pool, in_place ? column->block : NULL, capacity);
    if (block && in_place) {
        place(column, block);
    } else if (block) {
        td_column fresh = {0};
        place(&fresh, block);
        move_into(pool, column, fresh);
    }
    return block != NULL;
}

static bool move_to_chain(td_block_pool *pool, td_column *column, size_t added, double fullness)
{
    td_column fresh = {0};
    if (td_chain_grow(pool, &fresh, column->size + added, fullness) != TD_CHAIN_GROWN) {
        td_column_free(pool, &fresh);
        return false;
    }
    move_into(pool, column, fresh);
    return true;
}

/* It follows from the rows held, and not from how many came at once, so that a replay in large
 * steps takes no more than the writes did. A column that loses rows needs room to slide. */
static size_t heap_capacity(const td_column *column, size_t needed, double fullness)
{
    if (!column->data) {
        return needed; /* many buffers never get a second row */
    }
    if (needed > HEAP_MOST) {
        return needed + slack_for(needed);
    }
    if (fullness > 1 || (column->block && column->data != td_block_bytes(column->block))) {
        return TD_MAX(needed, 2 * column->size);
    }
    size_t doubled = (size_t)2 << (63 - __builtin_clzll(needed + sizeof(td_block) - 1));
    return TD_MIN(doubled - sizeof(td_block), HEAP_MOST);
}

bool td_column_grow(td_block_pool *pool, td_column *column, size_t added, double fullness)
{
    if (added > SIZE_MAX / 16 - column->size) {
        return false;
    }
    size_t needed = column->size + added;
    if (column->chain) {
        td_chain_outcome outcome = td_chain_grow(pool, column, added, fullness);
        if (outcome != TD_CHAIN_CANNOT_MAP) {
            return outcome == TD_CHAIN_GROWN;
        }
    } else if (needed > HEAP_MOST && move_to_chain(pool, column, added, fullness)) {
        return true;
    }
    size_t capacity = heap_capacity(column, needed, fullness), slack = capacity - needed;
    bool can_slide = owns_its_block(column) && column->block->size >= needed;
    size_t leeway = needed > HEAP_MOST ? slack / 2 : slack / 16;
    if (!can_slide || column->block->size < capacity - leeway) {
        if (move_to_heap(pool, column, capacity)) {
            return true;
        }
        if (!can_slide) {
            return move_to_heap(pool, column, needed + slack / 8);
        }
    }
    slide_to_start(column);
    return true;
}

void td_column_write_large(td_block_pool *pool, td_column *column, const char *data, size_t size)
{
    char *target = td_column_extend(column, size);
    if (column->chain) {
        td_chain_write(pool, column, target, data, size);
    } else if (is_bundled(column)) {
        td_segment *bundle = (td_segment *)column->block; /* whose next columns follow this one */
        td_segment_write_later(pool, bundle, target, data, size,
                               bundle->address + bundle->block.size);
    } else {
        memcpy(target, data, size);
    }
}

size_t td_column_held(const td_column *column)
{
    if (column->chain) {
        return td_chain_waste(column) + column->size + column->room;
    }
    return is_bundled(column) ? column->size : column->block ? column->block->size : 0;
}

/* Without memory for this, the column only stays as large as it was. */
static void tighten(td_block_pool *pool, td_column *column, double fullness)
{
    if (column->size == 0) {
        td_column_free(pool, column);
    } else if (column->size <= HEAP_MOST || !move_to_chain(pool, column, 0, fullness)) {
        move_to_heap(pool, column, column->size + slack_for(column->size));
    }
}

static void skip(td_block_pool *pool, td_column *column, size_t size)
{
    if (size > 0) {
        column->data += size;
        column->size -= size;
    }
    if (TD_UNLIKELY(column->size == 0) && is_bundled(column)) {
        td_column_free(pool, column);
    }
}

void td_column_evict(td_block_pool *pool, td_column *column, size_t size)
{
    skip(pool, column, size);
    if (column->chain) {
        td_chain_evict(pool, column, size);
    }
    if (TD_UNLIKELY(td_column_held(column) > column->size + column->size / 4 + ALLOWED_WASTE)) {
        tighten(pool, column, 1);
    }
}

/* A chain trims itself, and moves to the heap only when little is left. */
static bool is_worth_tightening(const td_column *column)
{
    size_t held = td_column_held(column);
    if (!column->chain) {
        return held > 4 * column->size + 4 * TD_KIB;
    }
    return column->size == 0 || (held > 4 * column->size + ALLOWED_WASTE && column->size <= SMALL);
}

void td_column_drain(td_block_pool *pool, td_column *column, size_t size)
{
    skip(pool, column, size);
    if (column->chain && column->size > 0) {
        td_chain_drain(pool, column);
    }
    if (is_worth_tightening(column)) {
        tighten(pool, column, 0);
    }
}

bool td_column_make_private(td_block_pool *pool, td_column *column, size_t offset)
{
    if (offset == column->size || owns_its_block(column)) {
        return true;
    }
    td_chain_outcome outcome =
        column->chain ? td_chain_make_private(pool, column, offset) : TD_CHAIN_CANNOT_MAP;
    return outcome == TD_CHAIN_GROWN ||
           (outcome == TD_CHAIN_CANNOT_MAP && move_to_heap(pool, column, column->size));
}

void td_column_truncate(td_block_pool *pool, td_column *column, size_t size)
{
    if (size == column->size) {
        return;
    }
    column->room += column->size - size;
    column->size = size;
    if (column->chain && size > 0) {
        td_chain_truncate(pool, column);
    }
    td_column_drain(pool, column, 0);
}

static size_t pin(td_block *block, td_block **blocks, size_t count)
{
    if (blocks) {
        block->references++;
        blocks[count] = block;
    }
    return count + 1;
}

size_t td_column_pin(const td_column *column, const char *data, size_t size, td_block **blocks)
{
    if (size == 0 || !column->chain) {
        return size ? pin(column->block, blocks, 0) : 0;
    }
    size_t count = 0;
    for (td_segment *segment = column->chain->first; segment && segment->address < data + size;
         segment = segment->next) {
        if (data < segment->address + segment->block.size) {
            count = pin(&segment->block, blocks, count);
        }
    }
    return count;
}

void td_column_free(td_block_pool *pool, td_column *column)
{
    if (column->chain) {
        td_chain_free(pool, column);
    }
    td_block_release(pool, column->block);
    *column = (td_column){0};
}
