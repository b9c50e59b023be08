/* Blocks on shelves and off them keep their bytes, and leave nothing behind. */
#include "base/random.h"
#include "store/block.h"
#include "support/suite.h"

static bool is_filled_with(td_block *block, size_t size, char byte)
{
    const char *bytes = td_block_bytes(block);
    return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

START_TEST(blocks_keep_their_bytes_as_others_come_and_go)
{
    static td_block *blocks[3000];
    td_random random = {(uint64_t)_i};
    td_budget budget = {.limit = TD_GIB};
    td_block_pool pool = td_block_pool_make(&budget, 1);
    bool right = true;
    for (int step = 0; step < 30000; step++) {
        size_t i = td_random_below(&random, TD_COUNT(blocks)),
               held = blocks[i] ? blocks[i]->size : 0;
        size_t size = td_random_below(&random, (size_t)2 << td_random_below(&random, _i ? 16 : 5));
        right &= !blocks[i] || is_filled_with(blocks[i], held, (char)i);
        if (td_random_below(&random, 3) == 0) {
            td_block_release(&pool, blocks[i]);
            blocks[i] = NULL;
            continue;
        }
        td_block *block = blocks[i] = td_block_resize(&pool, blocks[i], size);
        right &= block->size >= size && block->size <= size + size / 8 + 16 &&
                 (uintptr_t)block % 16 == 0 && is_filled_with(block, TD_MIN(held, size), (char)i);
        memset(td_block_bytes(block), (char)i, block->size);
    }
    for (size_t i = 0; i < TD_COUNT(blocks); i++) {
        right &= !blocks[i] || is_filled_with(blocks[i], blocks[i]->size, (char)i);
        td_block_release(&pool, blocks[i]);
        blocks[i] = NULL;
    }
    for (size_t i = 0; i < TD_CELL_SIZES; i++) {
        ck_assert_ptr_null(pool.heap.open[i]);
    }
    ck_assert(right);
    ck_assert_uint_eq(budget.used, 0);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, blocks_keep_their_bytes_as_others_come_and_go, 0, 2);
}
