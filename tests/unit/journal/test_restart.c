/* Sound journals: what a restart keeps, and what it does when memory runs out. */
#include <stdlib.h>

#include "base/cpu.h"
#include "base/random.h"
#include "disk/checksum.h"
#include "site.h"

static site here;

static void restart(void)
{
    site_kill(&here);
    site_start(&here);
}

static const struct id_case {
    const char *label;
    bool clean, reboots, boot_unknown, renewed;
} id_cases[] = {
    {"kill", false, false, false, false},
    {"clean stop", true, false, false, false},
    {"clean stop and reboot", true, true, false, false},
    {"kill and reboot", false, true, false, true},
    {"kill with no boot id", false, false, true, true},
};

START_TEST(ids_are_renewed_only_if_rows_may_be_lost)
{
    const struct id_case *c = &id_cases[_i];
    site_create(&here);
    site_append(&here, "n", 0);
    site_stop(&here);
    if (c->boot_unknown) {
        here.directory.boot_id[0] = '\0';
    }
    site_start(&here);
    td_info before = site_info(&here, "n");
    (c->clean ? site_stop : site_kill)(&here);
    if (c->reboots || c->boot_unknown) {
        strcpy(here.directory.boot_id, "another boot");
    }
    site_start(&here);
    td_info after = site_info(&here, "n");
    ck_assert_msg((strcmp(before.id, after.id) != 0) == c->renewed, "%s", c->label);
    restart();
    ck_assert_str_eq(site_info(&here, "n").id, after.id);
    site_destroy(&here);
}
END_TEST

START_TEST(directory_is_locked)
{
    td_error err = {0};
    td_directory second;
    site_create(&here);
    assert_fails(td_directory_open(&second, here.path, &err), TD_ERR_EXISTS, "another tensord");
    site_destroy(&here);
}
END_TEST

START_TEST(small_append_takes_no_memory_and_few_bytes)
{
    td_error err = {0};
    site_create(&here);
    site_append(&here, "n", 0);
    size_t before = td_encoder_size(&here.journal.staged);
    int64_t number = 1;
    td_value row = td_value_dense(TD_INT64, 0, NULL, &number);
    td_change change = site_change(&here);
    assert_ok(td_prepare_append(&change, TD_STR("n"), td_store_find(here.store, TD_STR("n")), &row,
                                TD_ONE_ROW, &(td_append_options){0}, &err));
    td_budget_fail_after(0);
    assert_ok(td_outfile_stage(&here.journal, &change, &err));
    ck_assert(!td_budget_fail_after(-1));
    td_change_apply(&change);
    ck_assert_uint_eq(td_encoder_size(&here.journal.staged), before + 13);
    ck_assert_mem_eq(here.journal.staged.bytes.data + before, "\3\1\1\5\1\1\0\0\0\0\0\0\0", 13);
    site_destroy(&here);
}
END_TEST

/* Long runs of appends to one buffer are gathered by the replay, across frames and marks. */
START_TEST(runs_of_appends_and_marks_come_back_in_order)
{
    enum {
        COUNT = 60000
    };
    td_error err = {0};
    td_writer *writer = NULL;
    site_create(&here);
    assert_ok(td_writer_attach(here.store, 9, &writer, &err));
    for (int64_t i = 0; i < COUNT; i++) {
        td_change change = site_change(&here);
        change.now = (double)(i >> 4);
        td_value row = td_value_dense(TD_INT64, 0, NULL, &i);
        td_entry *entry = td_store_find(here.store, TD_STR("n"));
        if (td_prepare_append(&change, TD_STR("n"), entry, &row, TD_ONE_ROW,
                              &(td_append_options){.create = true}, &err) ||
            td_prepare_writer_mark(&change, writer, (uint64_t)i + 1, &err) ||
            site_commit(&here, &change, &err)) {
            ck_abort_msg("%s", err.message);
        }
        if (i < 100 && i % 7 == 0) {
            site_append(&here, "other", i);
            site_flush(&here);
        }
    }
    td_writer_detach(here.store, writer);
    td_info before = site_info(&here, "n");
    restart();

    td_info after = site_info(&here, "n");
    ck_assert(after.size == COUNT && after.capacity == before.capacity);
    ck_assert_double_eq(after.updated, before.updated);
    const int64_t *rows = site_view(&here, "n").rows.array.data;
    int64_t right = 0;
    while (right < COUNT && rows[right] == right) {
        right++;
    }
    ck_assert_int_eq(right, COUNT);
    assert_ok(td_writer_attach(here.store, 9, &writer, &err));
    ck_assert_uint_eq(td_writer_state_of(writer)->last, COUNT);
    ck_assert_int_eq(td_writer_state_of(writer)->outcome, COUNT);
    td_writer_detach(here.store, writer);
    site_destroy(&here);
}
END_TEST

enum {
    NOISE_SIZE = 4 << 20,
    MEMBERS_MAX = 3000
};

static const char *noise(void)
{
    static uint64_t words[NOISE_SIZE / sizeof(uint64_t)];
    td_random random = {5};
    for (size_t i = 0; i < TD_COUNT(words); i++) {
        words[i] = td_random_next(&random);
    }
    return (const char *)words;
}

/* A tuple whose members divide the noise between them. */
static td_value wide_row(size_t member_count)
{
    static td_value members[MEMBERS_MAX];
    static int64_t length;
    const char *data = noise();
    length = (int64_t)(NOISE_SIZE / member_count);
    for (size_t i = 0; i < member_count; i++) {
        members[i] = td_value_dense(TD_UINT8, 1, &length, data + i * (size_t)length);
    }
    return (td_value){.structure = TD_TUPLE, .count = member_count, .members = members};
}

static void assert_holds(const char *name, const td_value *row, int64_t count)
{
    td_view view = site_view(&here, name);
    ck_assert_int_eq(view.size, count);
    size_t size = td_array_data_size(&row->members[0].array), wrong = 0;
    for (size_t i = 0; i < row->count; i++) {
        for (int64_t k = 0; k < count; k++) {
            const char *held = (const char *)view.rows.members[i].array.data + (size_t)k * size;
            wrong += memcmp(held, row->members[i].array.data, size) != 0;
        }
    }
    ck_assert_uint_eq(wrong, 0);
}

START_TEST(large_rows_are_not_copied_and_survive_compaction)
{
    td_error err = {0};
    td_value row = wide_row(_i ? MEMBERS_MAX : 2);
    site_create(&here);
    size_t capacity = here.journal.staged.bytes.capacity;
    for (int i = 0; i < 3; i++) {
        assert_ok(site_try_append(&here, "wide", &row, &err));
        ck_assert(!td_outfile_has_staged(&here.journal));
        ck_assert_uint_eq(here.journal.staged.bytes.capacity, capacity);
    }
    restart();
    assert_holds("wide", &row, 3);
    assert_ok(site_compact(&here, &err));
    restart();
    assert_holds("wide", &row, 3);
    site_destroy(&here);
}
END_TEST

START_TEST(checksum_is_xxh3_however_it_is_computed)
{
    char *data = (char *)noise();
    ck_assert_uint_eq(td_checksum_of(data, 0), 0x2d06800538d394c2);
    bool has_avx2 = td_cpu_avx2;
    for (size_t size = 1; size < NOISE_SIZE; size += size / 2 + 1) {
        td_cpu_avx2 = false;
        uint64_t expected = td_checksum_of(data, size);
        td_cpu_avx2 = has_avx2;
        struct iovec pieces[] = {{data, size / 3}, {data + size / 3, size - size / 3}};
        ck_assert_uint_eq(td_checksum(pieces, 2), expected);
        ck_assert_uint_eq(td_checksum_of(data, size), expected);
    }
}
END_TEST

START_TEST(each_allocation_may_fail_in_staging)
{
    td_error err = {0};
    td_value row = wide_row(200);
    site_create(&here);
    site_append(&here, "n", 0);
    long refusals = 0;
    for (td_code code = TD_ERR_LIMIT; code != TD_OK; refusals += code != TD_OK) {
        td_change change = site_change(&here);
        assert_ok(td_prepare_append(&change, TD_STR("wide"), NULL, &row, TD_ONE_ROW,
                                    &(td_append_options){.create = true}, &err));
        /* A limit, since a growth that fails is tried again at a smaller size. */
        here.budget.limit = here.budget.used + (size_t)refusals * 64 * TD_KIB;
        code = site_commit(&here, &change, &err);
        here.budget.limit = SIZE_MAX / 2;
        ck_assert(code == TD_OK || (code == TD_ERR_LIMIT && strstr(err.message, "memory")));
    }
    ck_assert_int_gt(refusals, 3);
    restart();
    assert_holds("wide", &row, 1);
    ck_assert_int_eq(site_info(&here, "n").size, 1);
    site_destroy(&here);
}
END_TEST

static contents fill(void)
{
    td_error err = {0};
    site_create(&here);
    for (int i = 0; i < 40; i++) {
        site_append(&here, "n", i);
        if (i % 8 == 0) {
            site_log(&here, i);
        }
        if (i == 20) {
            assert_ok(site_compact(&here, &err));
        }
    }
    return site_contents(&here);
}

START_TEST(each_allocation_may_fail_in_replay)
{
    contents expected = fill();
    long refusals = 0;
    for (long count = 0, failed = true; failed; count++) {
        td_error err = {0};
        site_kill(&here);
        here.directory.boot_id[0] ^= 1; /* so that ids are renewed too */
        td_budget_fail_after(count);
        td_code code = site_try_start(&here, &err);
        failed = td_budget_fail_after(-1);
        if (code != TD_OK) {
            assert_fails(code, TD_ERR_LIMIT, "memory");
            refusals++;
            site_start(&here);
        }
        ck_assert_str_eq(site_contents(&here).text, expected.text);
    }
    ck_assert_int_gt(refusals, 5);
    site_destroy(&here);
}
END_TEST

START_TEST(each_allocation_may_fail_in_compaction)
{
    contents expected = fill();
    long refusals = 0;
    for (long count = 0, failed = true; failed; count++) {
        td_error err = {0};
        td_budget_fail_after(count);
        td_code code = site_compact(&here, &err);
        failed = td_budget_fail_after(-1);
        if (code != TD_OK) {
            assert_fails(code, TD_ERR_LIMIT, "memory");
            refusals++;
        }
        restart();
        ck_assert_str_eq(reports, "");
        ck_assert_str_eq(site_contents(&here).text, expected.text);
    }
    ck_assert_int_gt(refusals, 3);
    site_destroy(&here);
}
END_TEST

static td_code take_step(td_compaction *compaction, int step, td_error *err)
{
    if (step < 2) {
        return step ? site_switch(&here, compaction, err) : td_compaction_prepare(compaction, err);
    }
    return step % 2 ? td_compaction_write(compaction, err) : td_compaction_capture(compaction, err);
}

START_TEST(compaction_may_end_after_any_step_while_writes_go_on)
{
    td_error err = {0};
    for (int steps = 1, finished = false; !finished; steps++) {
        fill();
        td_compaction compaction = {.directory = &here.directory, .number = 3};
        for (int step = 0; step < steps; step++) {
            assert_ok(take_step(&compaction, step, &err));
            site_append(&here, "n", 100 + step);
            site_log(&here, 100 + step);
        }
        finished = compaction.finished;
        contents expected = site_contents(&here);
        compaction.journal.published = compaction.snapshot.published = true; /* leaves the files */
        td_compaction_end(&compaction);
        restart();
        ck_assert_str_eq(reports, "");
        ck_assert_str_eq(site_contents(&here).text, expected.text);
        ck_assert(site_has(&here, "00000002.journal") != finished);
        ck_assert(!site_has(&here, "00000003.snapshot.tmp"));
        site_destroy(&here);
    }
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, ids_are_renewed_only_if_rows_may_be_lost, 0, TD_COUNT(id_cases));
    tcase_add_test(tc, directory_is_locked);
    tcase_add_test(tc, small_append_takes_no_memory_and_few_bytes);
    tcase_add_test(tc, runs_of_appends_and_marks_come_back_in_order);
    tcase_add_loop_test(tc, large_rows_are_not_copied_and_survive_compaction, 0, 2);
    tcase_add_test(tc, checksum_is_xxh3_however_it_is_computed);
    tcase_add_test(tc, each_allocation_may_fail_in_staging);
    tcase_add_test(tc, each_allocation_may_fail_in_replay);
    tcase_add_test(tc, each_allocation_may_fail_in_compaction);
    tcase_add_test(tc, compaction_may_end_after_any_step_while_writes_go_on);
}
