/* Snapshots of what is too large to copy, while it changes. */
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "fixture.h"
#include "store/errand.h"

#define MAX_MEMORY (8 * TD_MIB)
#define MOST_COPIED (MAX_MEMORY / 8) /* a third of the bulk */
#define LARGE 50000
#define MIDDLING 6000
#define ACCUMULATORS 24
#define METRICS 3000

static double numbers[LARGE];

static td_value some_numbers(td_random *random, const int64_t *count)
{
    double base = (double)td_random_below(random, 1000);
    for (int64_t i = 0; i < *count; i++) {
        numbers[i] = base + (double)i;
    }
    return td_value_dense(TD_FLOAT64, 1, count, numbers);
}

static td_code prepare_fold(fixture *f, td_random *random, const char *name, int64_t length)
{
    td_value value = some_numbers(random, &length);
    td_str text = td_str_from(name);
    if (!entry_of(f, name)) {
        assert_ok(create_open(f, name, (td_create_options){.op = TD_OP_VAR, .persist = TD_YES}));
    }
    td_value *kept = td_arena_copy(begin(f)->arena, &value, sizeof value);
    kept->array.dims = td_arena_copy(&f->arena, &length, sizeof length);
    return td_prepare_accumulate(&f->change, text, entry_of(f, name), kept,
                                 &(td_accumulate_options){0}, &err);
}

static td_code prepare_numbered_fold(fixture *f, td_random *random, uint64_t number)
{
    static char name[16];
    snprintf(name, sizeof name, "fold%d", (int)number);
    return prepare_fold(f, random, name, number == 0 ? LARGE : MIDDLING);
}

static td_code prepare_rows(fixture *f, td_random *random, int64_t count)
{
    static int64_t length;
    static td_value rows;
    length = count;
    rows = some_numbers(random, &length);
    return td_prepare_append(begin(f), TD_STR("replay"), entry_of(f, "replay"), &rows, TD_MANY_ROWS,
                             &(td_append_options){0}, &err);
}

static td_code prepare_priorities(fixture *f, td_random *random, const char *name)
{
    td_info info = info_of(f, name);
    int64_t position = info.total - 1 - (int64_t)td_random_below(random, (uint64_t)info.size);
    double priority = (double)td_random_below(random, 100000);
    return td_prepare_set_priorities(begin(f), entry_of(f, name), &position, &priority, 1, &err);
}

static void fill(fixture *f, td_random *random)
{
    for (uint64_t i = 0; i < ACCUMULATORS; i++) {
        assert_ok(finish(f, prepare_numbered_fold(f, random, i)));
    }
    assert_ok(create_open(f, "replay", (td_create_options){.max_rows = LARGE}));
    assert_ok(finish(f, prepare_rows(f, random, LARGE)));
    for (int i = 0; i < MIDDLING; i++) {
        assert_ok(log_number(f, "run", "loss", i, NULL, 0));
    }
    for (int i = 0; i < 5000; i++) {
        assert_ok(finish(f, prepare_priorities(f, random, i % 2 ? "replay" : "run/loss")));
    }
    for (int i = 0; i < METRICS; i++) {
        char key[16];
        snprintf(key, sizeof key, "m%d", i);
        assert_ok(log_number(f, "wide", key, i, NULL, 0));
    }
}

static td_code prepare_write(fixture *f, td_random *random)
{
    bool has_run = entry_of(f, "run/loss") != NULL;
    switch (td_random_below(random, 16)) {
    case 0:
    case 1:
        return prepare_rows(f, random, 1 + (int64_t)td_random_below(random, 6000));
    case 2:
        return td_prepare_drain(begin(f), entry_of(f, "replay"), info_of(f, "replay").size / 8,
                                &err);
    case 3:
    case 4:
        return prepare_priorities(f, random, "replay");
    case 5:
        return has_run ? td_prepare_rewind(begin(f), TD_STR("run"), 100, NULL, NULL, &err)
                       : prepare_rows(f, random, 1);
    case 6:
        return td_prepare_delete_run(
            begin(f), td_random_below(random, 2) ? TD_STR("run") : TD_STR("wide"), &err);
    case 7:
        return entry_of(f, "fold0") ? td_prepare_take(begin(f), entry_of(f, "fold0"), &err)
                                    : prepare_numbered_fold(f, random, 0);
    case 8:
        return td_prepare_delete(
            begin(f), td_random_below(random, 4) ? TD_STR("fold1") : TD_STR("fold0"), &err);
    case 9:
        return prepare_numbered_fold(f, random, 0);
    default:
        return prepare_numbered_fold(f, random, td_random_below(random, ACCUMULATORS));
    }
}

/* Returns whether it was postponed. */
static bool try_write(fixture *f, td_random *random)
{
    assert_ok(prepare_write(f, random));
    td_code code = finish(f, td_change_admit(&f->change, &err));
    td_list errands;
    td_list_init(&errands);
    bool postponed = td_errands_collect(f->store, code == TD_POSTPONED, &errands);
    ck_assert(postponed || code == TD_OK);
    return postponed;
}

START_TEST(a_snapshot_copies_little_and_holds_its_instant)
{
    fixture f, copy;
    td_store_config config = usual_config();
    config.limits.max_memory = MAX_MEMORY;
    open_store(&f, config);
    f.root.limit = SIZE_MAX / 2;
    open_store(&copy, usual_config());
    td_random random = {(uint64_t)_i};
    fill(&f, &random);
    char *then = describe_store(f.store, false);

    td_budget budget = {.limit = MOST_COPIED};
    td_replay *replay = NULL;
    td_snapshot *snapshot = NULL;
    td_capture *capture = NULL;
    int postponed = 0, applied = 0;
    assert_ok(td_replay_begin(copy.store, &replay, &err));
    assert_ok(td_snapshot_begin(f.store, &budget, &snapshot, &err));
    do {
        for (int i = 0; i < (applied < 200 ? 1 + 3 * _i : 0); i++) {
            ++*(try_write(&f, &random) ? &postponed : &applied);
        }
        for (const td_effect *effect = capture ? td_capture_effects(capture) : NULL; effect;
             effect = effect->next) {
            assert_ok(td_replay_apply(replay, effect, &err));
        }
        td_capture_release(capture);
        assert_ok(td_snapshot_next(snapshot, 100, &capture, &err));
    } while (capture);
    td_snapshot_end(snapshot);
    td_replay_end(replay);

    char *rebuilt = describe_store(copy.store, false);
    ck_assert(strcmp(rebuilt, then) == 0);
    ck_assert(postponed > 0 && applied > 0 && budget.used == 0);
    free(rebuilt);
    free(then);
    close_store(&copy);
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, a_snapshot_copies_little_and_holds_its_instant, 0, 6);
}
