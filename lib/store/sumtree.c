#include "store/sumtree.h"

#include <inttypes.h>
#include <string.h>

#define MOST_ROWS ((int64_t)1 << 48)
#define SAFE_PRIORITY 0x1p960
#define SAFE_SCALE 0x1p-64

/* A node's children fill one cache line, so a draw meets few lines. */
#define FAN_BITS 3
#define FAN ((size_t)1 << FAN_BITS)
#define LINE (FAN * sizeof(double))

/* So many rows go down or up the tree side by side, so that their cache misses overlap. */
#define BATCH 64

/* The nodes that have one parent. `least` counts only priorities above 0, and is 0 for none. */
typedef struct td_sum_group {
    double sum[FAN], least[FAN], most[FAN];
} group;

static int depth_of(size_t capacity)
{
    return (__builtin_ctzll(capacity) + FAN_BITS - 1) / FAN_BITS;
}

static size_t groups_at(size_t capacity, int level)
{
    return TD_MAX(capacity >> (FAN_BITS * (level + 2)), 1);
}

static size_t size_of(size_t capacity)
{
    size_t size = sizeof(td_sumtree) + LINE + capacity * sizeof(double);
    for (int level = 0; level < depth_of(capacity); level++) {
        size += sizeof(group *) + groups_at(capacity, level) * sizeof(group);
    }
    return size;
}

td_sumtree *td_sumtree_create(td_budget *budget, int64_t rows)
{
    if (rows > MOST_ROWS) {
        return NULL;
    }
    size_t capacity = FAN;
    while (capacity < (size_t)rows) {
        capacity *= 2;
    }
    td_sumtree *tree = td_alloc_zeroed(budget, size_of(capacity));
    if (!tree) {
        return NULL;
    }
    tree->capacity = capacity;
    tree->highest = tree->scale = 1;
    tree->depth = depth_of(capacity);
    char *rest = (char *)&tree->levels[tree->depth];
    tree->leaves = (double *)(rest + -(uintptr_t)rest % LINE);
    group *next = (group *)(tree->leaves + capacity);
    for (int level = 0; level < tree->depth; level++) {
        tree->levels[level] = next;
        next += groups_at(capacity, level);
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

static const group *root_of(const td_sumtree *tree)
{
    return tree->levels[tree->depth - 1];
}

double td_sumtree_most(const td_sumtree *tree)
{
    return root_of(tree)->most[0];
}

/* The weights of a node's children, which are these times `*scale`. */
static inline const double *children_of(const td_sumtree *tree, int level, size_t node,
                                        double *scale)
{
    *scale = level ? 1 : tree->scale;
    return level ? tree->levels[level - 1][node].sum : &tree->leaves[node * FAN];
}

static inline void refresh_sum(td_sumtree *tree, int level, size_t node)
{
    double s = 1;
    const double *w = children_of(tree, level, node, &s);
    tree->levels[level][node / FAN].sum[node % FAN] =
        ((w[0] * s + w[4] * s) + (w[2] * s + w[6] * s)) +
        ((w[1] * s + w[5] * s) + (w[3] * s + w[7] * s));
}

/* Returns whether they changed. Numbers of one sign are in the order of their bits, and taking 1
 * from those puts 0 last. */
static inline bool refresh_extremes(td_sumtree *tree, int level, size_t node)
{
    const double *lows = level ? tree->levels[level - 1][node].least : &tree->leaves[node * FAN];
    const double *highs = level ? tree->levels[level - 1][node].most : lows;
    uint64_t low = UINT64_MAX;
    double least = 0, most = 0;
    for (size_t i = 0; i < FAN; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &lows[i], sizeof bits);
        low = TD_MIN(low, (bits & INT64_MAX) - 1);
        most = TD_MAX(most, highs[i]);
    }
    low++;
    memcpy(&least, &low, sizeof least);
    group *own = &tree->levels[level][node / FAN];
    bool changed = (own->least[node % FAN] != least) | (own->most[node % FAN] != most);
    own->least[node % FAN] = least;
    own->most[node % FAN] = most;
    return changed;
}

static void refresh_slots(td_sumtree *tree, size_t first, size_t last)
{
    bool moved = true;
    for (int level = 0; level < tree->depth; level++) {
        bool moved_below = moved;
        first /= FAN;
        last /= FAN;
        moved = false;
        for (size_t node = first; node <= last; node++) {
            refresh_sum(tree, level, node);
            moved |= moved_below && refresh_extremes(tree, level, node);
        }
    }
}

static void set_batch(td_sumtree *tree, const int64_t *positions, const double *priorities,
                      size_t count)
{
    size_t nodes[BATCH], moved[BATCH], moved_count = count;
    for (size_t i = 0; i < count; i++) {
        nodes[i] = moved[i] = (size_t)positions[i] & (tree->capacity - 1);
        tree->leaves[nodes[i]] = priorities[i];
        __builtin_prefetch(tree->levels[0][nodes[i] / FAN / FAN].least);
        __builtin_prefetch(tree->levels[0][nodes[i] / FAN / FAN].most);
    }
    for (int level = 0; level < tree->depth; level++) {
        size_t width = TD_MAX(tree->capacity >> (FAN_BITS * (level + 1)), 1), still = 0;
        for (size_t i = 0; i < TD_MIN(count, width); i++) {
            refresh_sum(tree, level, width <= count ? i : (nodes[i] /= FAN));
        }
        for (size_t i = 0; i < moved_count; i++) {
            size_t node = moved[still] = moved[i] / FAN;
            still += refresh_extremes(tree, level, node);
        }
        moved_count = still;
    }
}

void td_sumtree_set(td_sumtree *tree, const int64_t *positions, const double *priorities,
                    size_t count)
{
    for (size_t done = 0; done < count; done += BATCH) {
        set_batch(tree, positions + done, priorities + done, TD_MIN(count - done, BATCH));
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
    double sum = 0, scale = 1;
    for (int level = 0; level < tree->depth; level++, slot /= FAN) {
        const double *weights = children_of(tree, level, slot / FAN, &scale);
        for (size_t i = 0; i < slot % FAN; i++) {
            sum += weights[i] * scale;
        }
    }
    return sum;
}

/* However the sums were rounded, it never picks a child of no weight. */
static inline size_t pick_child(const double *weights, double scale, double *at)
{
    double starts[FAN] = {0};
    size_t child = 0;
#pragma GCC unroll 8
    for (size_t i = 1; i < FAN; i++) {
        starts[i] = starts[i - 1] + weights[i - 1] * scale;
        child += starts[i] <= *at;
    }
    while (TD_UNLIKELY(weights[child] * scale == 0)) {
        child--;
    }
    *at -= starts[child];
    return child;
}

/* Draws are measured from the first row, so a seed repeats wherever the ring happens to start. */
static void draw_batch(td_sumtree *tree, int64_t first, td_random *random, size_t count,
                       int64_t *indices, double *priorities)
{
    double total = root_of(tree)->sum[0], scale = 1, at[BATCH];
    double wrapped = weight_before(tree, (size_t)first & (tree->capacity - 1));
    size_t nodes[BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        at[i] = td_random_unit(random) * total + wrapped;
        at[i] -= at[i] >= total ? total : 0;
    }
    for (int level = tree->depth - 1; level >= 0; level--) {
        for (size_t i = 0; i < count; i++) {
            const double *weights = children_of(tree, level, nodes[i], &scale);
            nodes[i] = nodes[i] * FAN + pick_child(weights, scale, &at[i]);
            if (level > 0) {
                __builtin_prefetch(children_of(tree, level - 1, nodes[i], &scale));
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        indices[i] = (int64_t)((nodes[i] - (size_t)first) & (tree->capacity - 1));
        priorities[i] = tree->leaves[nodes[i]];
    }
}

/* Leaves each row's priority where its probability belongs, and returns how many it could draw. */
static int64_t draw(td_sumtree *tree, int64_t first, const td_sample_options *options,
                    const td_draws *draws)
{
    td_random random = {options->seed};
    int64_t count = 0;
    while (count < options->count && root_of(tree)->sum[0] > 0) {
        int64_t batch = options->replace ? TD_MIN(options->count - count, BATCH) : 1;
        draw_batch(tree, first, &random, (size_t)batch, &draws->indices[count],
                   &draws->probabilities[count]);
        if (!options->replace) {
            td_sumtree_fill(tree, first + draws->indices[count], 1, 0);
        }
        count += batch;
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
    const group *root = root_of(tree);
    for (int64_t i = 0; i < count; i++) {
        draws->probabilities[i] = draws->probabilities[i] * tree->scale / root->sum[0];
    }
    draws->min_probability = root->sum[0] > 0 ? root->least[0] * tree->scale / root->sum[0] : 0;
    return TD_OK;
}
