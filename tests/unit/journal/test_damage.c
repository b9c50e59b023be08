/* Journals that are cut, changed or incomplete. */
#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "site.h"

#define STEPS 8

/* A journal with one frame for each step, and what the store held after each. */
typedef struct history {
    image file;
    size_t ends[STEPS];
    contents states[STEPS];
    size_t synced;
    td_info first_info;
} history;

static site here;
static history past;
static image changed, after;

static void take_step(int step)
{
    if (step % 2) {
        site_log(&here, step);
    } else {
        site_append(&here, "n", step);
        site_append(&here, "n", step + 1);
    }
    site_flush(&here);
}

static void record_history(void)
{
    site_create(&here);
    for (int step = 0; step < STEPS; step++) {
        take_step(step);
        past.ends[step] = here.journal.size;
        past.states[step] = site_contents(&here);
        if (step == 4) {
            past.synced = here.journal.size;
            site_sync(&here);
        }
    }
    past.first_info = site_info(&here, "n");
    site_kill(&here);
    site_load(&here, FIRST_JOURNAL, &past.file);
    changed = past.file;
}

static const char *state_at(size_t offset)
{
    const char *state = "";
    for (int step = 0; step < STEPS && past.ends[step] <= offset; step++) {
        state = past.states[step].text;
    }
    return state;
}

static void install(const image *file)
{
    site_kill(&here);
    site_wipe(&here);
    site_save(&here, FIRST_JOURNAL, file);
}

static void assert_says_offset(const char *message, const char *what, size_t offset)
{
    char expected[100];
    snprintf(expected, sizeof expected, "%s at offset %zu:", what, offset);
    ck_assert_msg(strstr(message, expected), "expected \"%s\" in \"%s\"", expected, message);
}

static void assert_torn_at(size_t offset)
{
    assert_says_offset(reports, FIRST_JOURNAL " has a torn tail", offset);
    ck_assert_str_eq(site_contents(&here).text, state_at(offset));
    if (offset < changed.size) {
        site_load(&here, FIRST_JOURNAL ".torn-1", &after);
        ck_assert_uint_eq(after.size, changed.size - offset);
        ck_assert_mem_eq(after.data, changed.data + offset, after.size);
    }
    if (*state_at(offset)) {
        ck_assert_str_ne(site_info(&here, "n").id, past.first_info.id);
    }
}

static void assert_refused_untouched(const char *name, const char *what, size_t offset)
{
    td_error err = {0};
    assert_fails(site_try_start(&here, &err), TD_ERR_IO, "tensord --repair");
    assert_says_offset(err.message, what, offset);
    site_load(&here, name, &after);
    ck_assert_uint_eq(after.size, changed.size);
    ck_assert_mem_eq(after.data, changed.data, after.size);
}

static void assert_takes_writes(void)
{
    site_append(&here, "z", 7);
    contents before = site_contents(&here);
    site_kill(&here);
    site_start(&here);
    ck_assert_str_eq(reports, "");
    ck_assert_str_eq(site_contents(&here).text, before.text);
}

START_TEST(cut_at_each_byte_opens_with_a_whole_prefix)
{
    record_history();
    for (changed.size = 0; changed.size <= past.file.size; changed.size++) {
        install(&changed);
        site_start(&here);
        size_t sound = frame_start(&past.file, changed.size);
        if (sound < changed.size || sound == 0) {
            assert_torn_at(sound);
        } else {
            ck_assert(!strstr(reports, "torn"));
            ck_assert_str_eq(site_contents(&here).text, state_at(sound));
        }
        assert_takes_writes();
    }
    site_destroy(&here);
}
END_TEST

/* Names of each length move the page's edge through a frame's header and its body. */
START_TEST(write_that_a_kill_cut_at_a_page_is_dropped_in_silence)
{
    char name[64] = "";
    for (size_t length = 0; length + 1 < sizeof name; length++) {
        name[length] = 'n';
        site_create(&here);
        contents whole = {0};
        for (int number = 0; here.journal.size <= 4096; number++) {
            whole = site_contents(&here);
            site_append(&here, name, number);
            site_flush(&here);
        }
        td_info before = site_info(&here, name);
        site_kill(&here);
        site_load(&here, FIRST_JOURNAL, &changed);
        changed.size = 4096;
        install(&changed);
        site_start(&here);
        ck_assert_str_eq(reports, "");
        ck_assert_str_eq(site_contents(&here).text, whole.text);
        ck_assert_str_eq(site_info(&here, name).id, before.id);
        assert_takes_writes();
        site_destroy(&here);
    }
}
END_TEST

START_TEST(changed_byte_is_refused_or_past_the_sync_is_a_torn_tail)
{
    record_history();
    for (size_t offset = 0; offset < past.file.size; offset++) {
        changed.data[offset] = (char)(changed.data[offset] ^ 1 << offset % 8);
        install(&changed);
        size_t start = frame_start(&past.file, offset);
        if (offset < past.synced) {
            assert_refused_untouched(FIRST_JOURNAL, FIRST_JOURNAL " is damaged", start);
        } else {
            site_start(&here);
            assert_torn_at(start);
        }
        changed.data[offset] = past.file.data[offset];
    }
    site_destroy(&here);
}
END_TEST

/* The keys of n, r/a and r/b are 1, 2 and 3. */
static const char *const repaired_without_step[STEPS] = {
    "lost+found/1:2,3,4,5,6,7 r/a:1,3,5,7 r/b:1,3,5,7 ",
    "lost+found/2:3,5,7 lost+found/3:3,5,7 n:0,1,2,3,4,5,6,7 ",
    "n:0,1,4,5,6,7 r/a:1,3,5,7 r/b:1,3,5,7 ",
    "n:0,1,2,3,4,5,6,7 r/a:1,5,7 r/b:1,5,7 ",
    "n:0,1,2,3,6,7 r/a:1,3,5,7 r/b:1,3,5,7 ",
    "n:0,1,2,3,4,5,6,7 r/a:1,3,7 r/b:1,3,7 ",
    "n:0,1,2,3,4,5 r/a:1,3,5,7 r/b:1,3,5,7 ",
    "n:0,1,2,3,4,5,6,7 r/a:1,3,5 r/b:1,3,5 ",
};

static const char *repaired_without(size_t offset)
{
    for (int step = 0; step < STEPS; step++) {
        if (frame_start(&past.file, past.ends[step] - 1) == frame_start(&past.file, offset)) {
            return repaired_without_step[step];
        }
    }
    return past.states[STEPS - 1].text;
}

START_TEST(repair_loses_only_the_frame_with_the_changed_byte)
{
    td_error err = {0};
    record_history();
    for (size_t offset = 0; offset < past.file.size; offset++) {
        changed.data[offset] ^= 0x55;
        install(&changed);
        assert_ok(site_repair(&here, &err));
        site_load(&here, "damaged-1/" FIRST_JOURNAL, &after);
        ck_assert_mem_eq(after.data, changed.data, changed.size);
        site_start(&here);
        ck_assert_str_eq(site_contents(&here).text, repaired_without(offset));
        if (td_store_find(here.store, TD_STR("n"))) {
            ck_assert_str_ne(site_info(&here, "n").id, past.first_info.id);
        }
        changed.data[offset] = past.file.data[offset];
    }
    site_destroy(&here);
}
END_TEST

START_TEST(repair_leaves_a_sound_directory_alone)
{
    td_error err = {0};
    record_history();
    assert_ok(site_repair(&here, &err));
    ck_assert(strstr(reports, "is sound") && !site_has(&here, "damaged-1"));
    site_start(&here);
    ck_assert_str_eq(site_info(&here, "n").id, past.first_info.id);
    site_destroy(&here);
}
END_TEST

/* Blocks that were not synced hold their new bytes, zeros, or those of another journal. */
START_TEST(power_cut_keeps_all_that_was_synced)
{
    static image stale;
    record_history();
    stale = past.file;
    site_destroy(&here);
    record_history();
    td_random random = {1};
    for (int round = 0; round < 300; round++) {
        changed = past.file;
        for (size_t at = past.synced; at < changed.size; at += 64) {
            uint64_t fate = td_random_below(&random, 6);
            if (fate == 0) {
                memset(changed.data + at, 0, 64);
            } else if (fate == 1) {
                memcpy(changed.data + at, stale.data + at, 64);
            }
        }
        size_t sound = 0;
        while (sound < changed.size && changed.data[sound] == past.file.data[sound]) {
            sound++;
        }
        install(&changed);
        site_start(&here);
        ck_assert_str_eq(site_contents(&here).text, state_at(sound));
    }
    site_destroy(&here);
}
END_TEST

START_TEST(frame_that_is_repeated_is_no_frame)
{
    record_history();
    size_t last = past.ends[STEPS - 2];
    memcpy(changed.data + changed.size, past.file.data + last, past.file.size - last);
    changed.size += past.file.size - last;
    install(&changed);
    site_start(&here);
    assert_torn_at(past.file.size);
    site_destroy(&here);
}
END_TEST

START_TEST(snapshot_that_is_cut_or_changed_is_refused)
{
    static image snapshot;
    const char *name = "00000002.snapshot";
    td_error err = {0};
    record_history();
    site_start(&here);
    assert_ok(site_compact(&here, &err));
    site_kill(&here);
    site_load(&here, name, &snapshot);
    for (size_t offset = 0; offset < snapshot.size; offset++) {
        changed = snapshot;
        if (_i) {
            changed.size = offset;
        } else {
            changed.data[offset] ^= 0x10;
        }
        site_save(&here, name, &changed);
        assert_refused_untouched(name, "2.snapshot is damaged", frame_start(&snapshot, offset));
    }
    site_destroy(&here);
}
END_TEST

static const struct missing_case {
    const char *name, *repaired;
} missing_cases[] = {
    {"00000002.snapshot", "lost+found/1:1,2 "},
    {"00000002.journal", "n:0,2 "},
    {"00000003.journal", "n:0,1 "},
};

START_TEST(missing_file_is_refused_until_a_repair)
{
    const struct missing_case *c = &missing_cases[_i];
    td_error err = {0};
    site_create(&here);
    site_append(&here, "n", 0);
    assert_ok(site_compact(&here, &err));
    site_append(&here, "n", 1);
    td_compaction unfinished = {.directory = &here.directory, .number = 3};
    assert_ok(td_compaction_prepare(&unfinished, &err));
    assert_ok(site_switch(&here, &unfinished, &err));
    td_compaction_end(&unfinished);
    site_append(&here, "n", 2);
    site_stop(&here);
    ck_assert_int_eq(unlinkat(here.directory.fd, c->name, 0), 0);

    assert_fails(site_try_start(&here, &err), TD_ERR_IO, "is missing");
    ck_assert(strstr(err.message, c->name));
    assert_ok(site_repair(&here, &err));
    site_start(&here);
    ck_assert_str_eq(site_contents(&here).text, c->repaired);
    site_destroy(&here);
}
END_TEST

START_TEST(journal_that_lost_its_end_is_torn_unless_the_next_was_synced)
{
    td_error err = {0};
    site_create(&here);
    site_append(&here, "n", 0);
    td_compaction unfinished = {.directory = &here.directory, .number = 2};
    assert_ok(td_compaction_prepare(&unfinished, &err));
    assert_ok(site_switch(&here, &unfinished, &err));
    td_compaction_end(&unfinished);
    site_append(&here, "n", 1);
    if (_i) {
        site_sync(&here);
    }
    site_kill(&here);
    site_load(&here, FIRST_JOURNAL, &changed);
    changed.size -= sizeof(td_frame_header);
    site_save(&here, FIRST_JOURNAL, &changed);

    if (_i) {
        assert_refused_untouched(FIRST_JOURNAL, FIRST_JOURNAL " is damaged", changed.size);
    } else {
        site_start(&here);
        ck_assert_str_eq(site_contents(&here).text, "n:0 ");
        ck_assert(site_has(&here, "00000002.journal.torn-1"));
        assert_takes_writes();
    }
    site_destroy(&here);
}
END_TEST

START_TEST(newer_format_is_refused_even_by_a_repair)
{
    td_error err = {0};
    record_history();
    changed.data[offsetof(td_file_header, format)] = TD_FORMAT + 1;
    changed.data[offsetof(td_file_header, check)] ^= 1;
    site_save(&here, "00000002.journal", &changed);
    assert_fails(site_try_start(&here, &err), TD_ERR_IO, "format 3, which is newer");
    assert_fails(site_repair(&here, &err), TD_ERR_IO, "upgrade tensord");
    site_load(&here, FIRST_JOURNAL, &after);
    ck_assert_uint_eq(after.size, past.file.size);
    ck_assert(site_has(&here, "00000002.journal") && !site_has(&here, "damaged-1"));
    site_destroy(&here);
}
END_TEST

START_TEST(an_unknown_effect_is_refused_even_by_a_repair)
{
    td_error err = {0};
    site_create(&here);
    site_append(&here, "n", 0);
    site_flush(&here);
    td_encode_bytes(&here.journal.staged, "\x7f", 1);
    site_stop(&here);
    site_load(&here, FIRST_JOURNAL, &changed);
    assert_fails(site_try_start(&here, &err), TD_ERR_IO, "written by a newer tensord");
    ck_assert(strstr(err.message, FIRST_JOURNAL) && !strstr(err.message, "repair"));
    assert_fails(site_repair(&here, &err), TD_ERR_IO, "written by a newer tensord");
    site_load(&here, FIRST_JOURNAL, &after);
    ck_assert(after.size == changed.size && !site_has(&here, "damaged-1"));
    site_destroy(&here);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, cut_at_each_byte_opens_with_a_whole_prefix);
    tcase_add_test(tc, write_that_a_kill_cut_at_a_page_is_dropped_in_silence);
    tcase_add_test(tc, changed_byte_is_refused_or_past_the_sync_is_a_torn_tail);
    tcase_add_test(tc, repair_loses_only_the_frame_with_the_changed_byte);
    tcase_add_test(tc, repair_leaves_a_sound_directory_alone);
    tcase_add_test(tc, power_cut_keeps_all_that_was_synced);
    tcase_add_test(tc, frame_that_is_repeated_is_no_frame);
    tcase_add_loop_test(tc, snapshot_that_is_cut_or_changed_is_refused, 0, 2);
    tcase_add_loop_test(tc, missing_file_is_refused_until_a_repair, 0, TD_COUNT(missing_cases));
    tcase_add_loop_test(tc, journal_that_lost_its_end_is_torn_unless_the_next_was_synced, 0, 2);
    tcase_add_test(tc, newer_format_is_refused_even_by_a_repair);
    tcase_add_test(tc, an_unknown_effect_is_refused_even_by_a_repair);
}
