/* Large columns: where they live, what they cost, and what readers can rely on. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "fixture.h"
#include "store/chain.h"
#include "store/state.h"

#define WORDS_IN_MIB ((int64_t)(TD_MIB / sizeof(int64_t)))

/* The buffer "b" holds rows of `width` numbers that count up from 0. */
static td_code add_rows(fixture *f, int64_t count, int64_t width)
{
    static int64_t numbers[6 * WORDS_IN_MIB];
    const td_entry *entry = entry_of(f, "b");
    int64_t next = entry ? (entry->first + entry->size) * width : 0, dims[] = {count, width};
    for (int64_t i = 0; i < count * width; i++) {
        numbers[i] = next + i;
    }
    td_value rows = td_value_dense(TD_INT64, 2, dims, numbers);
    return extend(f, "b", &rows);
}

static bool counts_up(const int64_t *numbers, int64_t count, int64_t from)
{
    bool right = true;
    for (int64_t i = 0; i < count; i++) {
        right &= numbers[i] == from + i;
    }
    return right;
}

static td_view view_of(fixture *f, td_arena *arena)
{
    td_view view;
    assert_ok(td_entry_view(entry_of(f, "b"), arena, &view, &err));
    return view;
}

static void check_and_release(td_view view)
{
    const td_array *array = &view.rows.array;
    ck_assert(array->count == view.size * array->dims[1]);
    ck_assert(counts_up(array->data, array->count, view.first * array->dims[1]));
    td_pin_release(view.pin);
}

static size_t extent_count(td_view view)
{
    td_extent extents[64];
    return td_pin_share(view.pin, view.rows.array.data, td_array_data_size(&view.rows.array),
                        extents, TD_COUNT(extents));
}

enum {
    PLENTY,
    NO_DESCRIPTORS,
    FEW_DESCRIPTORS,
    FEW_MAPPINGS,
    SMALL_FILES,
    SHORTAGES
};

static void open_short_of(fixture *f, int shortage)
{
    td_store_config config = usual_config();
    config.max_descriptors = shortage == NO_DESCRIPTORS ? 0 : shortage == FEW_DESCRIPTORS ? 2 : 256;
    open_store(f, config);
    if (shortage == FEW_MAPPINGS) {
        f->store->pool.mappings_left = 4;
    }
    if (shortage == SMALL_FILES) {
        ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){TD_MIB - 1, TD_MIB - 1}), 0);
    }
}

START_TEST(views_outlive_growth_drain_and_delete_whatever_runs_out)
{
    fixture f;
    open_short_of(&f, _i);
    td_block_pool before = f.store->pool;
    td_arena arena = {0};
    td_view views[4];
    for (size_t i = 0; i < TD_COUNT(views); i++) {
        for (int k = 0; k < 300; k++) {
            assert_ok(add_rows(&f, k == 299 && i > 0 ? WORDS_IN_MIB : 101, 3));
        }
        views[i] = view_of(&f, &arena);
        assert_ok(drain(&f, "b", views[i].size / 5));
    }
    ck_assert_int_eq(extent_count(views[3]) > 0, _i == PLENTY);
    assert_ok(delete_entry(&f, "b"));
    for (size_t i = 0; i < TD_COUNT(views); i++) {
        check_and_release(views[i]);
    }
    ck_assert_uint_eq(f.store->pool.descriptors_left, before.descriptors_left);
    ck_assert_uint_eq(f.store->pool.mappings_left, before.mappings_left);
    td_arena_free(&arena);
    close_store(&f);
}
END_TEST

static const int64_t *map_as_a_client(td_view view)
{
    td_extent extents[64];
    size_t size = td_array_data_size(&view.rows.array), page = (size_t)getpagesize();
    size_t count = td_pin_share(view.pin, view.rows.array.data, size, extents, TD_COUNT(extents));
    ck_assert_uint_gt(count, 1);
    ck_assert_uint_eq(td_pin_share(view.pin, view.rows.array.data, size, extents, count - 1), 0);
    ck_assert_uint_eq(td_pin_share(view.pin, &size, sizeof size, extents, count), 0);
    char *space = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *next = space;
    for (size_t i = 0; i < count; i++) {
        size_t lead = extents[i].offset % page;
        ck_assert(mmap(next, lead + extents[i].size, PROT_READ, MAP_PRIVATE | MAP_FIXED,
                       extents[i].fd, (off_t)(extents[i].offset - lead)) == next);
        ck_assert(pwrite(extents[i].fd, "x", 1, 0) < 0 && ftruncate(extents[i].fd, 0) < 0);
        next += lead + extents[i].size;
    }
    return (const int64_t *)(space + extents[0].offset % page);
}

START_TEST(what_a_client_maps_outlives_the_store_and_the_column_moving)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(add_rows(&f, 3 * WORDS_IN_MIB + 5, 1));
    assert_ok(drain(&f, "b", 1001));
    td_arena arena = {0};
    td_view view = view_of(&f, &arena);
    const int64_t *mapped = map_as_a_client(view);
    for (int i = 0; i < 12; i++) {
        assert_ok(add_rows(&f, 6 * WORDS_IN_MIB, 1));
    }
    td_view grown = view_of(&f, &arena);
    ck_assert_ptr_ne(grown.rows.array.data, view.rows.array.data);
    ck_assert_uint_le(extent_count(grown), 13);
    ck_assert_uint_lt(f.root.used, (size_t)grown.size * sizeof(int64_t) + TD_MIB);
    check_and_release(grown);
    check_and_release(view);
    td_arena_free(&arena);
    close_store(&f);
    ck_assert(counts_up(mapped, view.size, 1001));
}
END_TEST

static const struct capped_case {
    int64_t max_rows, width, at_once;
    int shortage;
} capped_cases[] = {
    {1000, 16, 37, PLENTY},
    {9000, 16, 100, PLENTY},
    {100000, 16, 333, PLENTY},
    {100000, 16, 40000, PLENTY},
    {100000, 16, 3333, NO_DESCRIPTORS},
    {100000, 16, 3333, FEW_MAPPINGS},
    {1, 5 * WORDS_IN_MIB + 1, 1, PLENTY},
    {1, 5 * WORDS_IN_MIB + 1, 1, NO_DESCRIPTORS},
    {3, 1, 6 * WORDS_IN_MIB, PLENTY},
};

START_TEST(a_capped_buffer_stays_within_its_bound)
{
    const struct capped_case *c = &capped_cases[_i];
    fixture f;
    open_short_of(&f, c->shortage);
    assert_ok(create_open(&f, "b", (td_create_options){.max_rows = c->max_rows}));
    size_t live = (size_t)(c->max_rows * c->width) * sizeof(int64_t), most = 0;
    for (int64_t written = 0; written < 3 * c->max_rows; written += c->at_once) {
        assert_ok(add_rows(&f, c->at_once, c->width));
        most = TD_MAX(most, f.root.used);
    }
    ck_assert_uint_le(most, live + live / 4 + 2 * TD_MIB);
    check_and_release(view_of(&f, &f.arena));
    close_store(&f);
}
END_TEST

static td_code add_bytes(fixture *f, int64_t size)
{
    static const char zeros[4 * TD_MIB];
    int64_t one = 1, offsets[] = {0, size};
    td_value row = {.array = {.dtype = TD_BYTES,
                              .rank = 1,
                              .dims = &one,
                              .count = 1,
                              .data = zeros,
                              .offsets = offsets}};
    return extend(f, "b", &row);
}

START_TEST(a_capped_buffer_shrinks_with_its_rows)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(create_open(&f, "b", (td_create_options){.max_rows = 8}));
    for (int i = 0; i < 18; i++) {
        assert_ok(add_bytes(&f, i < 10 ? 4 * TD_MIB - 1 : 10));
    }
    ck_assert_uint_le(info_of(&f, "b").bytes, 2 * TD_MIB + TD_KIB);
    close_store(&f);
}
END_TEST

static const int64_t full_sizes[] = {16, 1024, 40000};

START_TEST(a_full_capped_buffer_takes_rows_at_the_memory_limit)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(create_open(&f, "b", (td_create_options){.max_rows = full_sizes[_i]}));
    assert_ok(add_rows(&f, full_sizes[_i], 16));
    f.budget.headroom = 4 * TD_MIB;
    f.root.limit = f.root.used + f.budget.headroom;
    assert_fails(append_number(&f, "other", 1), TD_ERR_LIMIT, "\"other\": out of memory");
    for (int64_t i = 0; i < full_sizes[_i] / 4; i++) {
        assert_ok(add_rows(&f, 8, 16));
    }
    check_and_release(view_of(&f, &f.arena));
    assert_ok(drain(&f, "b", 5));
    assert_ok(delete_entry(&f, "b"));
    assert_ok(append_number(&f, "other", 1));
    close_store(&f);
}
END_TEST

static void dispose(void *context, void (*release)(void *garbage), void *garbage, size_t size)
{
    ck_assert_uint_gt(size, 0);
    ++*(int *)context;
    release(garbage);
}

START_TEST(a_drained_queue_gives_memory_back)
{
    fixture f;
    int disposed = 0;
    td_store_config config = usual_config();
    config.max_descriptors = _i ? 256 : 0;
    config.context = &disposed;
    config.dispose = dispose;
    open_store(&f, config);
    for (int i = 0; i < 4; i++) {
        assert_ok(add_rows(&f, 6 * WORDS_IN_MIB, 1));
    }
    td_arena arena = {0};
    td_view view = view_of(&f, &arena);
    assert_ok(drain(&f, "b", view.size - 10));
    check_and_release(view);
    td_arena_free(&arena);
    ck_assert_uint_lt(f.root.used, 64 * TD_KIB);
    ck_assert_int_gt(disposed, 0);
    check_and_release(view_of(&f, &f.arena));
    close_store(&f);
}
END_TEST

START_TEST(a_large_write_that_fails_anywhere_keeps_rows_and_budget)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(add_rows(&f, _i ? 2 * WORDS_IN_MIB : 10, 1));
    size_t used = f.root.used;
    int64_t dims[] = {70 * WORDS_IN_MIB, 1};
    void *zeros = calloc(70, TD_MIB);
    td_value rows = td_value_dense(TD_INT64, 2, dims, zeros);
    bool failed = true;
    for (long spared = 0; failed; spared++) {
        td_budget_fail_after(spared);
        td_code code = td_prepare_append(begin(&f), TD_STR("b"), entry_of(&f, "b"), &rows,
                                         TD_MANY_ROWS, &(td_append_options){0}, &err);
        failed = td_budget_fail_after(-1);
        ck_assert(code == TD_OK || (failed && code == TD_ERR_LIMIT));
        td_change_abandon(&f.change);
        ck_assert_uint_le(f.root.used, used + TD_MIB + 4 * TD_KIB);
        check_and_release(view_of(&f, &f.arena));
    }
    free(zeros);
    close_store(&f);
}
END_TEST

START_TEST(small_appends_do_not_allocate)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(create_open(&f, "b", (td_create_options){.max_rows = 100}));
    for (int i = 0; i < 2000; i++) {
        if (i == 500) {
            td_budget_fail_after(0);
        }
        assert_ok(add_rows(&f, 1, 8));
    }
    ck_assert(!td_budget_fail_after(-1));
    close_store(&f);
}
END_TEST

static const struct queue_case {
    int64_t width, size; /* of a row in numbers, and of the queue in MiB */
    size_t limit;
    bool maps;
} queue_cases[] = {
    {WORDS_IN_MIB, 40, 40 * TD_MIB, false},
    {WORDS_IN_MIB, 40, 40 * TD_MIB, true},
    {WORDS_IN_MIB, 40, TD_GIB, false},
    {WORDS_IN_MIB, 40, TD_GIB, true},
    {125, 3, TD_GIB, false},
    {125, 12, TD_GIB, true},
};

static void fill(fixture *f, int64_t width)
{
    while (add_rows(f, 1, width) == TD_OK) {
    }
    ck_assert_int_eq(err.code, TD_ERR_LIMIT);
}

START_TEST(draining_a_sixteenth_of_a_full_queue_makes_room)
{
    if (skips_if_emulated(NO_TRIMMING)) {
        return;
    }
    const struct queue_case *c = &queue_cases[_i];
    fixture f;
    td_store_config config = usual_config();
    config.limits.max_memory = c->limit;
    open_store(&f, config);
    size_t others = c->limit - (size_t)c->size * TD_MIB;
    ck_assert(td_budget_charge(&f.budget, others));
    fill(&f, c->width);
    int64_t most = entry_of(&f, "b")->size;
    for (int cycle = 0; cycle < 24; cycle++) {
        td_arena arena = {0};
        td_view view = view_of(&f, &arena);
        assert_ok(drain(&f, "b", most / 16));
        ck_assert(!c->maps || extent_count(view) > 0);
        check_and_release(view);
        td_arena_free(&arena);
        fill(&f, c->width);
        ck_assert_int_ge(entry_of(&f, "b")->size, most - most / 32);
    }
    td_budget_refund(&f.budget, others);
    close_store(&f);
}
END_TEST

static size_t bytes_in_files(const td_column *column)
{
    size_t size = 0;
    for (const td_segment *segment = column->chain->first; segment; segment = segment->next) {
        struct stat status;
        ck_assert_int_eq(fstat(segment->pages->fd, &status), 0);
        size += (size_t)status.st_blocks * 512;
    }
    return size;
}

START_TEST(draining_nearly_all_gives_nearly_all_back)
{
    if (skips_if_emulated(NO_TRIMMING)) {
        return;
    }
    fixture f;
    open_store(&f, usual_config());
    for (int i = 0; i < 72; i++) {
        assert_ok(add_rows(&f, 1, WORDS_IN_MIB));
    }
    td_arena arena = {0};
    td_view view = view_of(&f, &arena);
    assert_ok(drain(&f, "b", 70));
    ck_assert(!_i || extent_count(view) > 0);
    check_and_release(view);
    td_arena_free(&arena);
    ck_assert_uint_le(f.root.used, 6 * TD_MIB);
    ck_assert_uint_le(bytes_in_files(&entry_of(&f, "b")->rows->columns[0]), f.root.used);
    assert_ok(add_rows(&f, 5, WORDS_IN_MIB));
    check_and_release(view_of(&f, &f.arena));
    close_store(&f);
}
END_TEST

START_TEST(a_client_keeps_at_most_four_times_what_it_maps)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(create_open(&f, "b", (td_create_options){.max_rows = _i}));
    size_t shared = 0;
    for (int i = 0; i < 40; i++) {
        assert_ok(add_rows(&f, 1, WORDS_IN_MIB + 1));
        td_view view = view_of(&f, &f.arena);
        const int64_t *last =
            (const int64_t *)view.rows.array.data + (view.size - 1) * (WORDS_IN_MIB + 1);
        td_extent extents[64];
        size_t count = td_pin_share(view.pin, last, TD_MIB, extents, TD_COUNT(extents)), kept = 0;
        for (size_t k = 0; k < count; k++) {
            kept += (size_t)lseek(extents[k].fd, 0, SEEK_END);
        }
        ck_assert_uint_le(kept, 4 * TD_MIB);
        ck_assert_uint_gt(extent_count(view), 0);
        shared += count > 0;
        td_pin_release(view.pin);
    }
    ck_assert(_i ? shared == 40 : shared > 0 && shared < 40);
    close_store(&f);
}
END_TEST

static size_t memory_for(int64_t max_rows, int64_t count, int64_t at_once)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(create_open(&f, "b", (td_create_options){.max_rows = max_rows}));
    for (int64_t done = 0; done < count; done += at_once) {
        assert_ok(add_rows(&f, TD_MIN(at_once, count - done), 1));
    }
    size_t held = td_rowset_held(entry_of(&f, "b")->rows);
    close_store(&f);
    return held;
}

START_TEST(rows_that_come_together_take_no_more_than_one_by_one)
{
    td_random random = {(uint64_t)_i};
    for (int i = 0; i < 30; i++) {
        int64_t count = 1 + (int64_t)td_random_below(&random, 700);
        int64_t at_once = 1 + (int64_t)td_random_below(&random, (uint64_t)count);
        int64_t max_rows = _i ? 1 + count / 4 : 0;
        size_t alone = memory_for(max_rows, count, 1);
        ck_assert_uint_le(memory_for(max_rows, count, at_once), alone + (_i ? alone / 8 : 0));
    }
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, views_outlive_growth_drain_and_delete_whatever_runs_out, 0, SHORTAGES);
    tcase_add_test(tc, what_a_client_maps_outlives_the_store_and_the_column_moving);
    tcase_add_loop_test(tc, a_capped_buffer_stays_within_its_bound, 0, TD_COUNT(capped_cases));
    tcase_add_test(tc, a_capped_buffer_shrinks_with_its_rows);
    tcase_add_loop_test(tc, a_full_capped_buffer_takes_rows_at_the_memory_limit, 0,
                        TD_COUNT(full_sizes));
    tcase_add_loop_test(tc, a_drained_queue_gives_memory_back, 0, 2);
    tcase_add_loop_test(tc, a_large_write_that_fails_anywhere_keeps_rows_and_budget, 0, 2);
    tcase_add_test(tc, small_appends_do_not_allocate);
    tcase_add_loop_test(tc, draining_a_sixteenth_of_a_full_queue_makes_room, 0,
                        TD_COUNT(queue_cases));
    tcase_add_loop_test(tc, draining_nearly_all_gives_nearly_all_back, 0, 2);
    tcase_add_loop_test(tc, a_client_keeps_at_most_four_times_what_it_maps, 0, 2);
    tcase_add_loop_test(tc, rows_that_come_together_take_no_more_than_one_by_one, 0, 2);
}
