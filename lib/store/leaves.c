/* The digests of a metric's leaves in memory. */
#include "store/metric.h"

/* A digest that a hold can see is never written again, so a block that is shared is only added to.
 */
static bool move_digests(td_block_pool *pool, td_leaves *leaves, size_t capacity)
{
    td_block *block = td_block_resize(pool, NULL, capacity * sizeof(td_digest));
    if (!block) {
        return false;
    }
    if (leaves->count) {
        memcpy(td_block_bytes(block), td_leaves_digests(leaves), leaves->count * sizeof(td_digest));
    }
    td_block_release(pool, leaves->block);
    leaves->block = block;
    leaves->start = 0;
    return true;
}

static void free_if_empty(td_block_pool *pool, td_leaves *leaves)
{
    if (leaves->count == 0) {
        td_block_release(pool, leaves->block);
        *leaves = (td_leaves){.first = leaves->first};
    }
}

static td_digest digest_at(const td_entry *entry, int64_t position)
{
    int64_t row = position - td_entry_memory_first(entry);
    const double *values =
        entry->spec == &td_scalar_metric_spec ? td_metric_column(entry, TD_METRIC_VALUE) : NULL;
    return td_digest_of(
        (td_metric_rows){(const int64_t *)td_metric_column(entry, TD_METRIC_STEP) + row,
                         (const double *)td_metric_column(entry, TD_METRIC_TIME) + row,
                         (const int32_t *)td_metric_column(entry, TD_METRIC_WORKER) + row,
                         values ? values + row : NULL, TD_LEAF_ROWS});
}

void td_metric_keep_digests(td_entry *entry)
{
    td_block_pool *pool = &entry->store->pool;
    td_leaves *leaves = &entry->metric->leaves;
    int64_t memory_first = td_entry_memory_first(entry);
    if (leaves->first < memory_first) {
        int64_t gone = TD_MIN((memory_first - leaves->first - 1) / TD_LEAF_ROWS + 1, leaves->count);
        leaves->start += (uint32_t)gone;
        leaves->count -= (uint32_t)gone;
        leaves->first = TD_MAX(leaves->first + gone * TD_LEAF_ROWS, memory_first);
        free_if_empty(pool, leaves);
    }
    size_t wanted = (size_t)TD_MAX(td_entry_end(entry) - leaves->first, 0) / TD_LEAF_ROWS;
    size_t capacity = leaves->block ? leaves->block->size / sizeof(td_digest) : 0;
    if (wanted > UINT32_MAX / 2 ||
        (leaves->start + wanted > capacity && !move_digests(pool, leaves, wanted + wanted / 2))) {
        return;
    }
    for (; leaves->count < wanted; leaves->count++) {
        td_leaves_digests(leaves)[leaves->count] =
            digest_at(entry, leaves->first + (int64_t)leaves->count * TD_LEAF_ROWS);
    }
}

void td_metric_cut_digests(td_entry *entry, int64_t position)
{
    td_block_pool *pool = &entry->store->pool;
    td_leaves *leaves = &entry->metric->leaves;
    leaves->count =
        (uint32_t)TD_MIN(TD_MAX(position - leaves->first, 0) / TD_LEAF_ROWS, leaves->count);
    if (leaves->count && leaves->block->references > 1 &&
        !move_digests(pool, leaves, leaves->count)) {
        leaves->count = 0;
    }
    free_if_empty(pool, leaves);
}
