#include "store/sumtree.h"

#include <inttypes.h>

#define MOST_ROWS ((int64_t)1 << 48)
#define SAFE_PRIORITY 0x1p960
#define SAFE_SCALE 0x1p-64

static size_t size_of(size_t capacity)
{
    return sizeof(td_sumtree) + 2 * capacity * sizeof(double);
}

td_sumtree *td_sumtree_create(td_budget *budget, int64_t rows)
{
    if (rows > MOST_ROWS) {
        return NULL;
    }
    size_t capacity = 2;
    while (capacity < (size_t)rows) {
        capacity *= 2;
    }
    td_sumtree *tree = td_alloc_zeroed(budget, size_of(capacity));
    if (tree) {
        tree->capacity = capacity;
        tree->highest = tree->scale = 1;
    }
    return tree;
}

size_t td_sumtree_size(const td_sumtree *tree)
{
    return tree ? size_of(tree->capacity) : 0;
}

void td_sumtree_free(td_budget *budget, td_sumtree *tree)
{
    td_free(budget, tree, td_sumtree_size(tree));
}

static double weight(const td_sumtree *tree, size_t node)
{
    return node >= tree->capacity ? tree->nodes[node] * tree->scale : tree->nodes[node];
}

static void refresh_slots(td_sumtree *tree, size_t first, size_t last)
{
    first += tree->capacity;
    last += tree->capacity;
    while (first > 1) {
        first /= 2;
        last /= 2;
        for (size_t node = first; node <= last; node++) {
            tree->nodes[node] = weight(tree, 2 * node) + weight(tree, 2 * node + 1);
        }
    }
}

void td_sumtree_refresh(td_sumtree *tree, int64_t first, int64_t count)
{
    size_t start = (size_t)first & (tree->capacity - 1), stop = start + (size_t)count;
    if (count > 0) {
        refresh_slots(tree, start, TD_MIN(stop, tree->capacity) - 1);
    }
    if (stop > tree->capacity) {
        refresh_slots(tree, 0, stop - tree->capacity - 1);
    }
}

void td_sumtree_fill(td_sumtree *tree, int64_t first, int64_t count, double priority)
{
    for (int64_t i = 0; i < count; i++) {
        *td_sumtree_leaf(tree, first + i) = priority;
    }
    td_sumtree_refresh(tree, first, count);
}

void td_sumtree_raise(td_sumtree *tree, double highest)
{
    tree->highest = TD_MAX(tree->highest, highest);
    if (tree->highest > SAFE_PRIORITY && tree->scale != SAFE_SCALE) {
        tree->scale = SAFE_SCALE;
        refresh_slots(tree, 0, tree->capacity - 1);
    }
}

bool td_sumtree_resize(td_budget *budget, td_sumtree **tree, int64_t first, int64_t size,
                       int64_t rows)
{
    td_sumtree *resized = td_sumtree_create(budget, rows);
    if (!resized) {
        return false;
    }
    td_sumtree_raise(resized, (*tree)->highest);
    for (int64_t i = 0; i < size; i++) {
        *td_sumtree_leaf(resized, first + i) = *td_sumtree_leaf(*tree, first + i);
    }
    td_sumtree_refresh(resized, first, size);
    td_sumtree_free(budget, *tree);
    *tree = resized;
    return true;
}

static double weight_before(const td_sumtree *tree, size_t slot)
{
    double sum = 0;
    for (size_t node = tree->capacity + slot; node > 1; node /= 2) {
        sum += node % 2 ? weight(tree, node - 1) : 0;
    }
    return sum;
}

/* `unit` is measured from the first row, so a seed repeats wherever the ring happens to start.
 * However the sums were rounded, the descent never enters a branch of no weight. */
static int64_t find_row(const td_sumtree *tree, int64_t first, double wrapped, double unit)
{
    double total = tree->nodes[1], at = unit * total + wrapped;
    at -= at >= total ? total : 0;
    size_t node = 1;
    while (node < tree->capacity) {
        double left = weight(tree, 2 * node);
        bool right = at >= left && weight(tree, 2 * node + 1) > 0;
        at -= right ? left : 0;
        node = 2 * node + right;
    }
    return (int64_t)((node - (size_t)first) & (tree->capacity - 1));
}

/* Leaves each row's priority where its probability belongs, and returns how many it could draw. */
static int64_t draw(td_sumtree *tree, int64_t first, const td_sample_options *options,
                    const td_draws *draws)
{
    td_random random = {options->seed};
    size_t first_slot = (size_t)first & (tree->capacity - 1);
    double wrapped = weight_before(tree, first_slot);
    int64_t count = 0;
    for (; count < options->count && tree->nodes[1] > 0; count++) {
        int64_t index = find_row(tree, first, wrapped, td_random_unit(&random));
        draws->indices[count] = index;
        draws->probabilities[count] = *td_sumtree_leaf(tree, first + index);
        if (!options->replace) {
            td_sumtree_fill(tree, first + index, 1, 0);
            wrapped = weight_before(tree, first_slot);
        }
    }
    for (int64_t i = 0; i < count && !options->replace; i++) {
        td_sumtree_fill(tree, first + draws->indices[i], 1, draws->probabilities[i]);
    }
    return count;
}

td_code td_sumtree_sample(td_sumtree *tree, int64_t first, const td_sample_options *options,
                          size_t max_size, td_arena *arena, td_draws *draws, td_error *err)
{
    size_t wanted = (size_t)options->count;
    size_t size = td_size_multiply(wanted, sizeof(int64_t) + sizeof(double));
    if (size > TD_MIN(max_size, (size_t)INT64_MAX)) {
        return td_fail_limit(err, "max_message", max_size, size,
                             "a sample of %zu rows would pass the limit of %zu bytes", wanted,
                             max_size);
    }
    draws->indices = TD_ARENA_NEW(arena, int64_t, wanted);
    draws->probabilities = TD_ARENA_NEW(arena, double, wanted);
    if (!draws->indices || !draws->probabilities) {
        return td_fail_memory(err);
    }
    int64_t count = draw(tree, first, options, draws);
    if (count < options->count) {
        return td_fail(err, TD_ERR_RANGE,
                       "cannot draw %zu rows from the %" PRId64 " that have a priority above 0",
                       wanted, count);
    }
    for (int64_t i = 0; i < count; i++) {
        draws->probabilities[i] = draws->probabilities[i] * tree->scale / tree->nodes[1];
    }
    return TD_OK;
}
