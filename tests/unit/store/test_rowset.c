/* Rows removed in place, against a list of the rows that should be left. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "store/pin.h"
#include "support/suite.h"

#define MOST_ROWS 400
#define MOST_COLUMNS 8
#define WITNESSES 3

static const int64_t ragged_dims[] = {TD_RAGGED, TD_RAGGED, 2}, dense_dims[] = {3};
static const td_str names[] = {{"a", 1}, {"b", 1}, {"c", 1}};
static const td_spec members[] = {
    {.dtype = TD_INT32, .shape = {3, ragged_dims, NULL}},
    {.dtype = TD_INT64, .shape = {1, dense_dims, NULL}},
    {.dtype = TD_BYTES},
};
static const td_spec record = {.structure = TD_RECORD, .count = 3, members, names};
static const td_spec *const specs[] = {&members[0], &members[2], &record};

/* A row's lengths and bytes all follow from its seed. */
typedef struct rows {
    size_t count;
    uint64_t seeds[MOST_ROWS];
} rows;

/* A pin, or what a client has mapped, with the bytes that it saw. */
typedef struct witness {
    td_pin *pin;
    td_arena arena;
    const char *data;
    char *copy, *mapping;
    size_t size, mapping_size;
} witness;

typedef struct world {
    td_random random;
    td_budget budget;
    td_block_pool pool;
    td_rowset *set;
    size_t longest; /* of the runs of data */
    rows held;
    witness witnesses[WITNESSES];
} world;

static size_t below(world *w, size_t bound)
{
    return td_random_below(&w->random, bound);
}

/* One row's parts, in the arena. */
static void make_row(const world *w, uint64_t seed, td_arena *arena, td_part *parts)
{
    td_random random = {seed};
    const td_column_form *forms = w->set->forms.items;
    for (size_t i = 0, items = 1; i < w->set->forms.count; i++) {
        size_t count = items * forms[i].scale;
        if (!forms[i].bounds) {
            char *data = td_arena_alloc(arena, count + 1);
            memset(data, (char)seed, count);
            for (size_t at = 0; at < count; at += 61) {
                data[at] = (char)td_random_next(&random);
            }
            parts[i] = (td_part){data, count};
            items = 1;
            continue;
        }
        int64_t *bounds = td_arena_zeroed(arena, count + 1, TD_BOUND);
        size_t most = forms[i + 1].bounds ? 3 : w->longest / forms[i + 1].scale;
        for (size_t k = 0; k < count; k++) {
            bool empty = td_random_below(&random, 4) == 0;
            bounds[k + 1] = bounds[k] + (empty ? 0 : (int64_t)td_random_below(&random, most + 1));
        }
        parts[i] = (td_part){(const char *)bounds, count * TD_BOUND};
        items = (size_t)bounds[count];
    }
}

static bool same_part(td_part got, td_part want, bool bounds)
{
    if (got.size != want.size || !bounds) {
        return got.size == want.size && memcmp(got.data, want.data, want.size) == 0;
    }
    const int64_t *a = (const int64_t *)got.data, *b = (const int64_t *)want.data;
    bool same = true;
    for (size_t i = 0; i <= want.size / TD_BOUND; i++) {
        same &= a[i] - a[0] == b[i];
    }
    return same;
}

static void check_rows(const world *w)
{
    td_column_forms forms = w->set->forms;
    td_part whole[MOST_COLUMNS], got[MOST_COLUMNS], want[MOST_COLUMNS];
    td_rowset_parts(w->set, whole);
    td_arena arena = {0};
    size_t sizes[MOST_COLUMNS] = {0}, live = 0;
    bool same = true;
    for (size_t row = 0; row < w->held.count; row++) {
        make_row(w, w->held.seeds[row], &arena, want);
        td_parts_slice(forms, whole, (int64_t)row, (int64_t)row + 1, got);
        for (size_t i = 0; i < forms.count; i++) {
            same &= same_part(got[i], want[i], forms.items[i].bounds);
            sizes[i] += want[i].size;
        }
        td_arena_reset(&arena);
    }
    td_arena_free(&arena);
    for (size_t i = 0; i < forms.count; i++) {
        same &= sizes[i] == whole[i].size;
        live += w->set->columns[i].size;
    }
    ck_assert(same);
    ck_assert_uint_eq(w->set->live, live);
}

static void add_rows(world *w)
{
    td_arena arena = {0};
    for (size_t left = below(w, MOST_ROWS - w->held.count + 1); left > 0; left--) {
        td_part parts[MOST_COLUMNS];
        uint64_t seed = td_random_next(&w->random);
        make_row(w, seed, &arena, parts);
        if (td_rowset_reserve(&w->pool, w->set, parts, 0)) {
            td_rowset_write(&w->pool, w->set, parts);
            w->held.seeds[w->held.count++] = seed;
        }
        td_arena_reset(&arena);
    }
    td_arena_free(&arena);
}

static void forget(rows *held, size_t start, size_t stop)
{
    memmove(held->seeds + start, held->seeds + stop, (held->count - stop) * sizeof(uint64_t));
    held->count -= stop - start;
}

static void drain_rows(world *w)
{
    size_t count = below(w, w->held.count / (below(w, 4) ? 4 : 1) + 1);
    (below(w, 4) ? td_rowset_drain : td_rowset_evict)(&w->pool, w->set, (int64_t)count);
    forget(&w->held, 0, count);
}

static void remove_rows(world *w)
{
    const int64_t size = (int64_t)w->held.count, position = 1000;
    td_row_range ranges[5];
    size_t count = below(w, TD_COUNT(ranges)) + 1;
    int64_t next = below(w, 8) ? (int64_t)below(w, w->held.count + 1) : -3;
    int64_t first = TD_MAX(next, 0);
    for (size_t i = 0; i < count; i++) {
        ranges[i].start = position + next;
        next += (int64_t)below(w, 40);
        ranges[i].stop = position + next;
        next += (int64_t)below(w, 20);
    }
    td_budget_fail_after(below(w, 4) ? -1 : (long)below(w, 8));
    bool is_private = td_rowset_make_private(&w->pool, w->set, first);
    td_budget_fail_after(-1);
    if (!is_private) {
        return;
    }
    td_rowset_remove(&w->pool, w->set, size, ranges, count, -position);
    while (count-- > 0) {
        int64_t start = ranges[count].start - position, stop = ranges[count].stop - position;
        forget(&w->held, (size_t)TD_MIN(TD_MAX(start, 0), size),
               (size_t)TD_MIN(TD_MAX(stop, 0), size));
    }
}

static void dismiss(witness *seen)
{
    ck_assert(seen->size == 0 || memcmp(seen->data, seen->copy, seen->size) == 0);
    td_pin_release(seen->pin);
    td_arena_free(&seen->arena);
    if (seen->mapping) {
        munmap(seen->mapping, seen->mapping_size);
    }
    free(seen->copy);
    *seen = (witness){0};
}

static void map_instead_of_pinning(witness *seen)
{
    td_extent extents[64];
    size_t count = td_pin_share(seen->pin, seen->data, seen->size, extents, TD_COUNT(extents));
    if (count == 0) {
        return;
    }
    size_t lead = extents[0].offset % (size_t)getpagesize();
    seen->mapping_size = lead + seen->size;
    char *next = seen->mapping =
        mmap(NULL, seen->mapping_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    seen->data = next + lead;
    for (size_t i = 0; i < count; next += lead + extents[i++].size, lead = 0) {
        ck_assert(mmap(next, lead + extents[i].size, PROT_READ, MAP_PRIVATE | MAP_FIXED,
                       extents[i].fd, (off_t)(extents[i].offset - lead)) == next);
    }
    td_pin_release(seen->pin);
    seen->pin = NULL;
}

static void look(world *w, witness *seen)
{
    td_part parts[MOST_COLUMNS];
    size_t start = below(w, w->held.count + 1);
    size_t stop = below(w, 2) ? w->held.count : start + below(w, w->held.count - start + 1);
    td_rowset_parts(w->set, parts);
    td_parts_slice(w->set->forms, parts, (int64_t)start, (int64_t)stop, parts);
    size_t column = below(w, 3) ? w->set->forms.count - 1 : below(w, w->set->forms.count);
    for (size_t i = 0; i < w->set->forms.count; i++) {
        parts[i].data = i == column ? parts[i].data : NULL;
    }
    seen->pin = td_pin_parts(&w->pool, w->set, parts, &seen->arena);
    seen->data = parts[column].data;
    seen->size = parts[column].size + (w->set->forms.items[column].bounds ? TD_BOUND : 0);
    seen->copy = memcpy(malloc(seen->size + 1), seen->data, seen->size);
    if (below(w, 2)) {
        map_instead_of_pinning(seen);
    }
}

static const struct layout_case {
    size_t longest, descriptors, mappings, limit;
} layout_cases[] = {
    {40, 256, 1000, TD_GIB},  {100000, 256, 1000, TD_GIB}, {200000, 256, 1000, 12 * TD_MIB},
    {60000, 2, 1000, TD_GIB}, {60000, 256, 8, TD_GIB},     {20000, 0, 0, TD_GIB},
};

START_TEST(removing_rows_leaves_the_rest_and_all_that_readers_see)
{
    const struct layout_case *c = &layout_cases[(size_t)_i / TD_COUNT(specs)];
    world w = {.random = {(uint64_t)_i}, .budget.limit = c->limit, .longest = c->longest};
    w.pool = td_block_pool_make(&w.budget, c->descriptors);
    w.pool.mappings_left = c->mappings;
    w.set = td_rowset_create(&w.pool, specs[(size_t)_i % TD_COUNT(specs)]);
    static void (*const steps[])(world *) = {add_rows, drain_rows, remove_rows, remove_rows};
    for (int i = 0; i < 60; i++) {
        steps[i ? below(&w, TD_COUNT(steps)) : 0](&w);
        witness *seen = &w.witnesses[below(&w, WITNESSES)];
        dismiss(seen);
        if (below(&w, 2)) {
            look(&w, seen);
        }
        check_rows(&w);
    }
    td_rowset_free(&w.pool, w.set);
    for (size_t i = 0; i < WITNESSES; i++) {
        dismiss(&w.witnesses[i]);
    }
    ck_assert_uint_eq(w.budget.used, 0);
    ck_assert_uint_eq(w.pool.descriptors_left, c->descriptors);
    ck_assert_uint_eq(w.pool.mappings_left, c->mappings);
}
END_TEST

enum {
    UNSEEN,
    PINNED,
    MAPPED,
    READERS
};

START_TEST(removing_the_newest_rows_needs_no_room_for_the_rest)
{
    if (_i == PINNED && skips_if_emulated(NO_TRIMMING)) {
        return;
    }
    static const char row[TD_MIB];
    static const int64_t dims[] = {sizeof row};
    td_budget budget = {.limit = TD_GIB};
    td_block_pool pool = td_block_pool_make(&budget, 256);
    td_rowset *set =
        td_rowset_create(&pool, &(td_spec){.dtype = TD_UINT8, .shape = {1, dims, NULL}});
    for (int i = 0; i < 40; i++) {
        ck_assert(td_rowset_reserve(&pool, set, &(td_part){row, sizeof row}, 0));
        td_rowset_write(&pool, set, &(td_part){row, sizeof row});
    }
    td_arena arena = {0};
    td_extent extents[64];
    td_pin *pin = _i == UNSEEN ? NULL : td_pin_rows(&pool, set, &arena);
    ck_assert(_i != MAPPED || td_pin_share(pin, set->columns[0].data, set->live, extents, 64));
    budget.limit = budget.used + (_i == UNSEEN ? 0 : 6 * TD_MIB);
    ck_assert(td_rowset_make_private(&pool, set, 36));
    td_rowset_remove(&pool, set, 40, &(td_row_range){36, 40}, 1, 0);
    td_pin_release(pin);
    ck_assert_uint_le(budget.used, (_i == MAPPED ? 42 : 38) * TD_MIB + TD_KIB);
    td_arena_free(&arena);
    td_rowset_free(&pool, set);
    ck_assert_uint_eq(budget.used, 0);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, removing_rows_leaves_the_rest_and_all_that_readers_see, 0,
                        TD_COUNT(layout_cases) * TD_COUNT(specs));
    tcase_add_loop_test(tc, removing_the_newest_rows_needs_no_room_for_the_rest, 0, READERS);
}
