/* Each allocation fails in turn while rows go to rest, are read or changed there, and come back. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model.h"
#include "store/reload.h"
#include "store/spill.h"
#include "store/state.h"

#define SEEDS 2
#define WRITES 300
#define WIDTH 1000

typedef struct scene {
    fixture f;
    char data_dir[32], rows_dir[48];
    model expected;
    uint64_t seed;
    td_entry *entry;
    bool unloads;
    int errands, reloaded;
} scene;

static scene the;

static void open_scene(void)
{
    the = (scene){.data_dir = "/tmp/td-resting-XXXXXX"};
    ck_assert(mkdtemp(the.data_dir));
    snprintf(the.rows_dir, sizeof the.rows_dir, "%s/" TD_ROWS_FOLDER, the.data_dir);
    td_store_config config = usual_config();
    config.data_dir = the.data_dir;
    open_store(&the.f, config);
}

/* Once every entry has gone, nothing may still refer to a file. */
static void close_scene(void)
{
    td_disk *disk = td_store_disk(the.f.store);
    for (size_t i = 0; i < MODEL_ENTRIES; i++) {
        assert_ok(delete_entry(&the.f, model_names[i]));
    }
    ck_assert(td_list_empty(&disk->files));
    assert_ok(td_disk_survey(disk, true, &err));
    ck_assert(rmdir(the.rows_dir) == 0 && rmdir(the.data_dir) == 0);
    close_store(&the.f);
}

static void assert_still(const char *before)
{
    char *now = describe_store(the.f.store, true);
    ck_assert_msg(strcmp(before, now) == 0, "expected\n%.1800s\ngot\n%.1800s", before, now);
    free(now);
}

static bool may_fail, allocation_failed;

/* A step calls this just before it would change what the store holds. */
static bool stop_failing(void)
{
    allocation_failed = may_fail ? td_budget_fail_after(-1) : allocation_failed;
    may_fail = false;
    return allocation_failed;
}

/* Until the step goes through with no failure. Returns how often it was refused. */
static int fail_each_allocation(td_code (*step)(void))
{
    char *before = describe_store(the.f.store, true);
    for (int spared = 0, refused = 0;; spared++) {
        begin(&the.f);
        td_arena_free(&the.f.arena);
        may_fail = true;
        td_budget_fail_after(spared);
        td_code code = step();
        if (!stop_failing()) {
            assert_ok(code);
            free(before);
            return refused;
        }
        ck_assert_msg(code == TD_OK || code == TD_ERR_LIMIT, "%s", err.message);
        ck_assert_uint_eq(the.f.store->errand_count, 0);
        refused += code != TD_OK;
        assert_still(before);
    }
}

static void apply_unless_failed(td_code code)
{
    (!stop_failing() && code == TD_OK ? td_change_apply : td_change_abandon)(&the.f.change);
}

static td_code write_randomly(void)
{
    static model attempted;
    for (;; the.errands++) {
        attempted = the.expected;
        begin(&the.f);
        td_code code = prepare_random_write(&the.f, &attempted, the.seed);
        if (code != TD_POSTPONED) {
            apply_unless_failed(code);
            the.expected = allocation_failed ? the.expected : attempted;
        }
        if (!run_errands(the.f.store, code)) {
            return code;
        }
    }
}

static td_code write_batch(td_spill *batch)
{
    td_spill_write(batch);
    td_code code = td_spill_prepare(batch, begin(&the.f), &err);
    apply_unless_failed(code);
    td_code of_writing = td_spill_end(batch, &err);
    return code == TD_OK ? of_writing : code;
}

static td_code spill(void)
{
    td_spill_pass pass = {.left = SIZE_MAX,
                          .least = 1,
                          .unused_before = INFINITY,
                          .unloads = the.unloads,
                          .writes_all = true};
    td_spill *batch = NULL;
    TD_TRY(td_spill_begin(the.f.store, &pass, &batch, &err));
    return batch ? write_batch(batch) : TD_OK;
}

static td_code tidy(void)
{
    size_t cursor = 0;
    td_spill *batch = NULL;
    TD_TRY(td_tidy_start(the.f.store, UINT64_MAX, true)
               ? td_tidy_begin(the.f.store, &cursor, 0, &batch, &err)
               : TD_OK);
    return batch ? write_batch(batch) : TD_OK;
}

static td_code reload(void)
{
    td_entry_note_read(the.entry, the.f.now, SIZE_MAX / 2);
    td_reload *job = td_reload_is_due(the.f.store) ? td_reload_begin(the.f.store, SIZE_MAX) : NULL;
    if (job) {
        td_reload_read(job);
        td_reload_reserve(job);
        td_reload_fill(job);
        td_reload_end(job);
        the.reloaded += the.entry->unloaded == 0;
    }
    return TD_OK;
}

static td_code read_in_three_ways(void)
{
    reading r;
    td_value rows;
    const int64_t ends[] = {the.entry->size - 1, 0};
    td_code code = start_reading(&r, the.entry);
    if (code == TD_OK) {
        code = td_source_gather(&r.hold.source, r.fetch, ends, 2, SIZE_MAX, &r.arena, &rows, &err);
    }
    stop_reading(&r);
    TD_TRY(code);
    do {
        td_errand *errand = NULL;
        code = td_entry_fetch_oldest(the.entry, the.entry->size, SIZE_MAX, false, &errand, &rows,
                                     &err);
        if (errand) {
            td_errand_release(errand);
        }
    } while (run_errands(the.f.store, code));
    return code;
}

static td_code summarize_runs(void)
{
    td_run_info *runs = NULL;
    size_t count = 0;
    return list_runs(the.f.store, &the.f.arena, &runs, &count);
}

START_TEST(rows_in_packs_outlast_any_failed_allocation)
{
    open_scene();
    td_random random = {401 + (uint64_t)_i};
    int refused = 0;
    for (int i = 0; i < WRITES; i++) {
        the.seed = td_random_next(&random);
        refused += fail_each_allocation(write_randomly);
        the.unloads = td_random_below(&random, 3) > 0;
        the.entry = entry_of(&the.f, model_names[td_random_below(&random, MODEL_ENTRIES)]);
        fail_each_allocation(i % 4 ? summarize_runs : i % 8 ? spill : tidy);
        if (i % 8 == 4) { /* or the next batch would have an item with no rows */
            ck_assert_uint_eq(td_store_residence(the.f.store).unwritten, 0);
        }
        if (the.entry && the.entry->unloaded > 0) {
            fail_each_allocation(td_random_below(&random, 3) ? read_in_three_ways : reload);
        }
        check_model(&the.f, &the.expected);
    }
    ck_assert(refused > WRITES && the.errands > 0 && the.reloaded > 0);
    close_scene();
}
END_TEST

START_TEST(a_pack_is_tidied_in_spite_of_failed_allocations)
{
    open_scene();
    for (int i = 0; i < 5000; i++) {
        assert_ok(log_number(&the.f, "r", i % 4 ? "loss" : "accuracy", 1.0 / (i + 1), NULL, 0));
    }
    the.unloads = true;
    fail_each_allocation(spill);
    assert_ok(delete_entry(&the.f, "r/loss"));
    const td_entry *kept = entry_of(&the.f, "r/accuracy");
    uint64_t pack = kept->resting->rest.chunks->file;
    char *before = describe_store(the.f.store, true);
    ck_assert_int_gt(fail_each_allocation(tidy), 0);
    ck_assert_uint_ne(kept->resting->rest.chunks->file, pack);
    assert_still(before);
    free(before);
    close_scene();
}
END_TEST

/* Rows of WIDTH numbers, or ragged ones of about as many. */
static void add_wide_rows(int64_t count, bool ragged, td_random *random)
{
    uint64_t *numbers = calloc((size_t)count * WIDTH, sizeof *numbers);
    int64_t *bounds = calloc((size_t)count + 1, sizeof *bounds);
    for (int64_t i = 0; i < count * WIDTH; i++) {
        numbers[i] = td_random_next(random);
        bounds[i / WIDTH + 1] = i + 1 - i / WIDTH % 2;
    }
    int64_t dims[] = {count, ragged ? TD_RAGGED : WIDTH};
    td_value rows = td_value_dense(TD_UINT64, 2, (int64_t[]){count, WIDTH}, numbers);
    td_splits splits = {bounds, count};
    if (ragged) {
        rows.array.dims = dims;
        rows.array.split_count = 1;
        rows.array.splits = &splits;
        rows.array.count = bounds[count];
    }
    assert_ok(extend(&the.f, model_names[DURABLE], &rows));
    free(numbers);
    free(bounds);
}

START_TEST(rows_in_column_files_outlast_any_failed_allocation)
{
    open_scene();
    td_random random = {1};
    const int64_t counts[] = {100, 500, 30}; /* in a pack, out of it, and then more */
    the.unloads = true;
    for (size_t i = 0; i < TD_COUNT(counts); i++) {
        add_wide_rows(counts[i], _i, &random);
        the.entry = entry_of(&the.f, model_names[DURABLE]);
        char *before = describe_store(the.f.store, true);
        ck_assert_int_gt(fail_each_allocation(spill), 0);
        ck_assert(the.entry->unloaded == the.entry->size &&
                  !the.entry->resting->rest.streams == !i);
        ck_assert_int_gt(fail_each_allocation(read_in_three_ways), 0);
        fail_each_allocation(reload);
        ck_assert_int_eq(the.entry->unloaded, 0);
        assert_still(before);
        free(before);
    }
    close_scene();
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, rows_in_packs_outlast_any_failed_allocation, 0, SEEDS);
    tcase_add_test(tc, a_pack_is_tidied_in_spite_of_failed_allocations);
    tcase_add_loop_test(tc, rows_in_column_files_outlast_any_failed_allocation, 0, 2);
}
