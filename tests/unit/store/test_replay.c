/* Effects that a damaged journal might give, and snapshots that go wrong. */
#include <math.h>
#include <stdlib.h>

#include "fixture.h"

enum {
    BUFFER = 1,
    SUM,
    OPEN,
    UNUSED
};

static const int64_t two[] = {2}, two_by_one[] = {2, 1}, ids[] = {0, 2};
static const double numbers[] = {1, 2}, bad_numbers[] = {NAN, -1};
static const td_spec doubles = {.dtype = TD_FLOAT64}, floats = {.dtype = TD_FLOAT32},
                     open = {.shape.rank = TD_UNKNOWN_RANK},
                     no_such_dtype = {.dtype = (td_dtype)99};

#define ROWS(type, row_rank, shape, elements)                                                      \
    {                                                                                              \
        .array = {                                                                                 \
            .dtype = (type),                                                                       \
            .rank = (row_rank),                                                                    \
            .dims = (shape),                                                                       \
            .count = (elements),                                                                   \
            .data = numbers                                                                        \
        }                                                                                          \
    }
static const td_value rows = ROWS(TD_FLOAT64, 1, two, 2), other_dtype = ROWS(TD_INT64, 1, two, 2),
                      other_rank = ROWS(TD_FLOAT64, 2, two_by_one, 2),
                      too_short = ROWS(TD_FLOAT64, 1, two, 1);

#define CREATE(entry_key, text, ...)                                                               \
    {                                                                                              \
        .type = TD_EFFECT_CREATE, .key = (entry_key), .create = &(const td_definition)             \
        {                                                                                          \
            .name = TD_STR_INIT(text), __VA_ARGS__                                                 \
        }                                                                                          \
    }

static const td_effect sound[] = {
    CREATE(BUFFER, "b", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1, .persist = true),
    {.type = TD_EFFECT_APPEND, .key = BUFFER, .append = {&rows, 2}},
    CREATE(SUM, "sum", .kind = TD_KIND_ACCUMULATOR, .spec = &doubles, .op = TD_OP_SUM),
    CREATE(OPEN, "open", .kind = TD_KIND_BUFFER, .spec = &open, .capacity = 1),
    {.type = TD_EFFECT_RUN, .run.name = TD_STR_INIT("r")},
};

static const td_effect unsound[] = {
    {.type = (td_effect_type)99, .key = BUFFER},
    CREATE(BUFFER, "new", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1),
    CREATE(0, "new", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1),
    CREATE(UNUSED, "b", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1),
    CREATE(UNUSED, "", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1),
    CREATE(UNUSED, "new", .kind = TD_KIND_BUFFER, .spec = &doubles),
    CREATE(UNUSED, "new", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1, .first = -1),
    CREATE(UNUSED, "new", .kind = TD_KIND_BUFFER, .spec = &doubles, .capacity = 1, .max_rows = -1),
    CREATE(UNUSED, "new", .kind = TD_KIND_BUFFER, .spec = &no_such_dtype, .capacity = 1),
    CREATE(UNUSED, "new", .kind = (td_kind)3, .spec = &doubles, .capacity = 1),
    CREATE(UNUSED, "new", .kind = TD_KIND_ACCUMULATOR, .spec = &doubles),
    CREATE(UNUSED, "r/x", .kind = TD_KIND_METRIC, .spec = &doubles, .capacity = 1, .run_size = 1),
    {.type = TD_EFFECT_SPEC, .key = BUFFER, .spec = &floats},
    {.type = TD_EFFECT_APPEND, .key = UNUSED, .append = {&rows, 2}},
    {.type = TD_EFFECT_APPEND, .key = OPEN, .append = {&rows, 2}},
    {.type = TD_EFFECT_APPEND, .key = SUM, .append = {&rows, 2}},
    {.type = TD_EFFECT_APPEND, .key = BUFFER, .append = {&rows, 3}},
    {.type = TD_EFFECT_APPEND, .key = BUFFER, .append = {&other_dtype, 2}},
    {.type = TD_EFFECT_APPEND, .key = BUFFER, .append = {&other_rank, 2}},
    {.type = TD_EFFECT_APPEND, .key = BUFFER, .append = {&too_short, 2}},
    {.type = TD_EFFECT_DRAIN, .key = BUFFER, .drain_count = 3},
    {.type = TD_EFFECT_DRAIN, .key = BUFFER, .drain_count = -1},
    {.type = TD_EFFECT_ACCUMULATE, .key = SUM, .accumulate = {&rows, 1}},
    {.type = TD_EFFECT_TAKE, .key = BUFFER},
    {.type = TD_EFFECT_PRIORITIES, .key = BUFFER, .priorities = {ids, 0, numbers, 2, 2}},
    {.type = TD_EFFECT_PRIORITIES, .key = BUFFER, .priorities = {NULL, 1, numbers, 2, 2}},
    {.type = TD_EFFECT_PRIORITIES, .key = BUFFER, .priorities = {NULL, 0, numbers, 2, 1}},
    {.type = TD_EFFECT_PRIORITIES, .key = BUFFER, .priorities = {NULL, 0, bad_numbers, 2, 2}},
    {.type = TD_EFFECT_REWIND, .key = BUFFER},
    {.type = TD_EFFECT_STEPS, .key = BUFFER},
    {.type = TD_EFFECT_FOLD, .key = SUM, .fold = {1, numbers, SIZE_MAX, 2}},
    {.type = TD_EFFECT_FOLD, .key = SUM, .fold = {-1, numbers, 0, 8}},
    {.type = TD_EFFECT_DELETE_RUN, .run.name = TD_STR_INIT("other")},
    {.type = TD_EFFECT_WRITER, .writer = {.id = 1, .refusals = {1, TD_ERR_SHAPE, NULL}}},
    {.type = TD_EFFECT_NEXT_KEY, .key = UINT64_MAX},
};

static td_replay *replay_sound(fixture *f)
{
    td_replay *replay = NULL;
    open_store(f, usual_config());
    assert_ok(td_replay_begin(f->store, &replay, &err));
    for (size_t i = 0; i < TD_COUNT(sound); i++) {
        assert_ok(td_replay_apply(replay, &sound[i], &err));
    }
    return replay;
}

START_TEST(an_unsound_effect_is_refused_and_changes_nothing)
{
    fixture f;
    td_replay *replay = replay_sound(&f);
    char *before = describe_store(f.store, true);
    for (size_t i = 0; i < TD_COUNT(unsound); i++) {
        td_code code = td_replay_apply(replay, &unsound[i], &err);
        char *after = describe_store(f.store, true);
        ck_assert_msg(code != TD_OK && code != TD_ERR_LIMIT && strcmp(before, after) == 0,
                      "effect %zu: code %d", i, code);
        free(after);
    }
    free(before);
    td_replay_end(replay);
    close_store(&f);
}
END_TEST

/* A repair would drop the effect, and a start would ask for a repair. */
START_TEST(a_lack_of_memory_does_not_pass_for_damage)
{
    static const td_str names[] = {TD_STR_INIT("n"), TD_STR_INIT("n")};
    const td_spec member = {.dtype = TD_FLOAT64, .shape = {1, two, names}};
    const td_spec named = {
        .structure = TD_TUPLE, .count = 2, .members = (td_spec[]){member, member}};
    const td_spec misnamed = {.dtype = TD_FLOAT64, .shape = {2, two_by_one, names}};
    const td_spec *spec = _i / 2 ? &misnamed : &named;
    const td_effect effects[] = {
        CREATE(UNUSED, "new", .kind = TD_KIND_BUFFER, .spec = spec, .capacity = 1),
        {.type = TD_EFFECT_SPEC, .key = OPEN, .spec = spec},
    };
    fixture f;
    td_replay *replay = replay_sound(&f);
    td_code code = TD_ERR_LIMIT;
    for (long count = 0; code == TD_ERR_LIMIT; count++) {
        td_budget_fail_after(count);
        code = td_replay_apply(replay, &effects[_i % 2], &err);
        td_budget_fail_after(-1);
    }
    ck_assert_int_eq(code, spec == &named ? TD_OK : TD_ERR_INVALID);
    td_replay_end(replay);
    close_store(&f);
}
END_TEST

START_TEST(a_restart_renews_ids_that_lost_rows_and_never_reuses_a_key)
{
    fixture f;
    td_replay *replay = replay_sound(&f);
    assert_ok(td_replay_apply(replay, &(td_effect){.type = TD_EFFECT_NEXT_KEY, .key = 40}, &err));
    td_replay_end(replay);
    ck_assert_str_eq(info_of(&f, "b").id, "0000000000000000");
    ck_assert_str_ne(info_of(&f, "open").id, "0000000000000000");
    assert_ok(finish(&f, td_prepare_renew_ids(begin(&f), &err)));
    td_entry *entry = NULL;
    assert_fails(
        td_store_get(f.store, TD_STR("b"), TD_ALL_KINDS, TD_STR("0000000000000000"), &entry, &err),
        TD_ERR_NOT_FOUND, "stale");
    assert_ok(td_prepare_create(begin(&f), TD_STR("new"), &open, &(td_create_options){0}, &err));
    ck_assert(f.change.first->key == 40 && !td_change_only_frees(&f.change));
    td_change_abandon(&f.change);
    assert_ok(td_prepare_delete(begin(&f), TD_STR("b"), &err));
    ck_assert(td_change_only_frees(&f.change));
    td_change_apply(&f.change);
    close_store(&f);
}
END_TEST

START_TEST(a_snapshot_with_no_memory_fails_and_refuses_no_write)
{
    fixture f;
    open_store(&f, usual_config());
    assert_ok(log_number(&f, "r", "x", 1, NULL, 0));
    td_budget budget = {.limit = TD_MIB};
    td_snapshot *snapshot = NULL;
    td_capture *first = NULL, *second = NULL;
    assert_ok(td_snapshot_begin(f.store, &budget, &snapshot, &err));
    assert_ok(td_snapshot_next(snapshot, 0, &first, &err));
    budget.limit = budget.used;
    assert_ok(log_number(&f, "r", "x", 2, NULL, 0));
    assert_fails(td_snapshot_next(snapshot, 9, &second, &err), TD_ERR_LIMIT, "too little memory");
    td_snapshot_end(snapshot);
    td_capture_release(first);
    ck_assert(budget.used == 0 && info_of(&f, "r/x").size == 2);
    assert_ok(finish(&f, td_prepare_delete_run(begin(&f), TD_STR("r"), &err)));
    ck_assert_uint_eq(td_store_persistent_bytes(f.store), 0);
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, an_unsound_effect_is_refused_and_changes_nothing);
    tcase_add_loop_test(tc, a_lack_of_memory_does_not_pass_for_damage, 0, 4);
    tcase_add_test(tc, a_restart_renews_ids_that_lost_rows_and_never_reuses_a_key);
    tcase_add_test(tc, a_snapshot_with_no_memory_fails_and_refuses_no_write);
}
