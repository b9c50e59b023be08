/* Seeded random writes, held to a plain model and to stores rebuilt from their effects. */
#include <stdlib.h>

#include "model.h"

#define SEEDS 3
#define WRITES 400

static void assert_describes(td_store *store, bool everything, const char *expected)
{
    char *got = describe_store(store, everything);
    ck_assert_msg(strcmp(got, expected) == 0, "expected\n%.1800s\ngot\n%.1800s", expected, got);
    free(got);
}

static void assert_same(td_store *rebuilt, td_store *original)
{
    char *expected = describe_store(original, false);
    assert_describes(rebuilt, false, expected);
    free(expected);
}

typedef struct follower {
    fixture f;
    td_replay *replay;
} follower;

static void start_follower(follower *copy)
{
    td_store_config config = usual_config();
    config.limits = (td_limits){.max_memory = 8 * TD_KIB};
    open_store(&copy->f, config);
    assert_ok(td_replay_begin(copy->f.store, &copy->replay, &err));
}

static void stop_follower(follower *copy)
{
    td_replay_end(copy->replay);
    close_store(&copy->f);
}

static void follow(follower *copy, const td_effect *effect)
{
    for (; effect; effect = effect->next) {
        if (effect->journalled) {
            assert_ok(td_replay_apply(copy->replay, effect, &err));
        }
    }
}

/* A writer marks a write, is refused one, reports its refusals or retires. */
static td_code prepare_for_writer(fixture *f, td_writer *writer, uint64_t seed)
{
    static const td_error refusal = {TD_ERR_SHAPE, "inconsistent shape"};
    uint64_t number = td_writer_state_of(writer)->last + 1;
    if (td_change_is_journalled(&f->change)) {
        return td_prepare_writer_mark(&f->change, writer, number, &err);
    }
    return seed % 7 == 0   ? td_prepare_writer_retire(&f->change, writer, &err)
           : seed % 7 == 1 ? td_prepare_writer_reported(&f->change, writer, &err)
                           : td_prepare_writer_refusal(&f->change, writer, number, &refusal, &err);
}

static void write_once(fixture *f, model *expected, td_random *random, follower *copy)
{
    td_writer *writer = NULL;
    uint64_t seed = td_random_next(random);
    assert_ok(td_writer_attach(f->store, 1 + seed % 3, &writer, &err));
    begin(f);
    assert_ok(prepare_random_write(f, expected, seed));
    assert_ok(prepare_for_writer(f, writer, seed));
    if (copy) {
        follow(copy, f->change.first);
    }
    td_change_apply(&f->change);
    td_writer_detach(f->store, writer);
}

START_TEST(store_agrees_with_the_model_and_views_keep_their_rows)
{
    fixture f;
    open_store(&f, usual_config());
    static model expected, then;
    td_random random = {(uint64_t)_i};
    td_arena arena = {0};
    td_view held[MODEL_ENTRIES] = {0};
    for (int i = 0; i <= WRITES; i++) {
        write_once(&f, &expected, &random, NULL);
        check_model(&f, &expected);
        for (int k = 0; k < MODEL_ENTRIES && i % 20 == 0; k++) {
            if (held[k].pin) {
                check_view(&held[k], &then.entries[k], k >= LOSS);
            }
            td_pin_release(held[k].pin);
            held[k].pin = NULL;
            then.entries[k] = expected.entries[k];
            if (k != SUM && expected.entries[k].exists && i % 40 == 0 && i < WRITES) {
                assert_ok(td_entry_view(entry_of(&f, model_names[k]), &arena, &held[k], &err));
            }
        }
    }
    td_arena_free(&arena);
    close_store(&f);
}
END_TEST

/* Returns how many attempts were refused. The last leaves the write prepared. */
static int fail_each_allocation(fixture *f, model *expected, uint64_t seed, const char *before)
{
    static model attempted;
    for (int spared = 0, refused = 0;; spared++) {
        attempted = *expected;
        begin(f);
        td_arena_free(&f->arena);
        td_budget_fail_after(spared);
        td_code code = prepare_random_write(f, &attempted, seed);
        if (!td_budget_fail_after(-1)) {
            assert_ok(code);
            *expected = attempted;
            return refused;
        }
        ck_assert(code == TD_OK || (code == TD_ERR_LIMIT && !f->change.first));
        refused += code != TD_OK;
        td_change_abandon(&f->change);
        assert_describes(f->store, true, before);
    }
}

START_TEST(a_write_that_is_refused_or_abandoned_changes_nothing)
{
    fixture f;
    open_store(&f, usual_config());
    static model expected;
    td_random random = {100 + (uint64_t)_i};
    int refused = 0;
    for (int i = 0; i < WRITES / 3; i++) {
        char *before = describe_store(f.store, true);
        refused += fail_each_allocation(&f, &expected, td_random_next(&random), before);
        assert_describes(f.store, true, before);
        free(before);
        td_budget_fail_after(i % 2 - 1);
        td_change_apply(&f.change);
        td_budget_fail_after(-1);
        check_model(&f, &expected);
    }
    ck_assert_int_gt(refused, WRITES / 3);
    close_store(&f);
}
END_TEST

/* Returns whether there was more. */
static bool follow_snapshot(follower *copy, td_snapshot *snapshot, size_t most)
{
    td_capture *capture = NULL;
    assert_ok(td_snapshot_next(snapshot, most, &capture, &err));
    follow(copy, capture ? td_capture_effects(capture) : NULL);
    td_capture_release(capture);
    return capture != NULL;
}

START_TEST(a_snapshot_and_the_changes_since_rebuild_the_store)
{
    fixture f;
    open_store(&f, usual_config());
    static model expected;
    td_random random = {200 + (uint64_t)_i};
    for (int round = 0; round < WRITES / 40; round++) {
        follower copy;
        start_follower(&copy);
        td_snapshot *snapshot = NULL;
        assert_ok(td_snapshot_begin(f.store, &f.root, &snapshot, &err));
        while (follow_snapshot(&copy, snapshot, 2)) {
        }
        td_snapshot_end(snapshot);
        for (int i = 0; i < 40; i++) {
            write_once(&f, &expected, &random, &copy);
            assert_same(copy.f.store, f.store);
        }
        stop_follower(&copy);
    }
    close_store(&f);
}
END_TEST

START_TEST(a_snapshot_is_of_its_instant_whatever_is_written_meanwhile)
{
    fixture f;
    open_store(&f, usual_config());
    static model expected;
    td_random random = {300 + (uint64_t)_i};
    for (int round = 0; round < WRITES / 10; round++) {
        follower copy;
        start_follower(&copy);
        char *then = describe_store(f.store, false);
        td_snapshot *snapshot = NULL;
        assert_ok(td_snapshot_begin(f.store, &f.root, &snapshot, &err));
        do {
            for (int i = 0; i < 1 + round % 9; i++) {
                write_once(&f, &expected, &random, NULL);
            }
        } while (follow_snapshot(&copy, snapshot, 1));
        td_snapshot_end(snapshot);
        assert_describes(copy.f.store, false, then);
        free(then);
        stop_follower(&copy);
    }
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, store_agrees_with_the_model_and_views_keep_their_rows, 0, SEEDS);
    tcase_add_loop_test(tc, a_write_that_is_refused_or_abandoned_changes_nothing, 0, SEEDS);
    tcase_add_loop_test(tc, a_snapshot_and_the_changes_since_rebuild_the_store, 0, SEEDS);
    tcase_add_loop_test(tc, a_snapshot_is_of_its_instant_whatever_is_written_meanwhile, 0, SEEDS);
}
