#include <stdio.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/name.h"
#include "base/table.h"
#include "support/suite.h"

static const struct pattern_case {
    const char *pattern, *name;
    bool matches;
} pattern_cases[] = {
    {"a", "a", true},         {"a", "ab", false},   {"a*", "a/b/c", true}, {"*b", "a/b", true},
    {"*b*c", "abbxbc", true}, {"a?", "aé", true},   {"a??", "aé", false},  {"a\\*", "a*", true},
    {"a\\*", "ab", false},    {"[a]", "[a]", true}, {"*?é", "éé", true},   {"", "a", false},
    {"a\\\\", "a\\", true},
};

START_TEST(pattern_matches_whole_name)
{
    const struct pattern_case *c = &pattern_cases[_i];
    ck_assert_msg(td_pattern_matches(td_str_from(c->pattern), td_str_from(c->name)) == c->matches,
                  "%s on %s", c->pattern, c->name);
}
END_TEST

static const char *const bad_names[] = {
    "",         "a\n", "a\x7f", "a\xc2\x85", "\xff", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80",
    "\xe2\x82",
};

START_TEST(bad_name_is_refused_in_printable_words)
{
    td_error err;
    assert_fails(td_name_check(td_str_from(bad_names[_i]), &err), TD_ERR_INVALID, "name");
    assert_ok(td_name_check(td_str_from(err.message), &err));
}
END_TEST

START_TEST(share_leaves_headroom_for_its_parent)
{
    td_budget root = {.limit = 100};
    td_budget share = {.parent = &root, .headroom = 30};
    ck_assert(td_budget_charge(&share, 70));
    ck_assert(!td_budget_charge(&share, 1));
    ck_assert(td_budget_charge(&root, 30));
    ck_assert(!td_budget_charge(&root, 1));
    td_budget_refund(&share, 70);
    ck_assert_uint_eq(root.used, 30);
    ck_assert_uint_eq(share.used, 0);
}
END_TEST

START_TEST(arena_is_reused_and_refunded)
{
    td_budget budget = {.limit = TD_MIB};
    td_arena arena = {.budget = &budget};
    void *first = td_arena_alloc(&arena, 0);
    ck_assert_ptr_nonnull(first);
    size_t one_chunk = budget.used;
    ck_assert_ptr_nonnull(td_arena_alloc(&arena, 100 * TD_KIB));
    ck_assert_ptr_null(td_arena_alloc(&arena, TD_MIB));
    ck_assert_ptr_null(td_arena_array(&arena, SIZE_MAX / 2, 4));
    td_arena_reset(&arena);
    ck_assert_uint_eq(budget.used, one_chunk);
    ck_assert_ptr_eq(td_arena_alloc(&arena, 8), first);
    td_arena_free(&arena);
    ck_assert_uint_eq(budget.used, 0);
}
END_TEST

START_TEST(failed_growth_keeps_the_bytes)
{
    td_budget budget = {.limit = TD_KIB};
    td_bytes bytes = {.budget = &budget};
    ck_assert(td_bytes_append(&bytes, "abcdef", 6));
    ck_assert(!td_bytes_reserve(&bytes, TD_KIB));
    td_bytes_consume(&bytes, 2);
    ck_assert_mem_eq(bytes.data, "cdef", 4);
    td_bytes_free(&bytes);
    ck_assert_uint_eq(budget.used, 0);
}
END_TEST

START_TEST(table_finds_its_items_even_if_it_cannot_grow)
{
    static struct {
        td_table_link link;
        char key[8];
    } items[1000];
    td_budget budget = {.limit = _i ? TD_KIB : TD_MIB};
    td_table table;
    ck_assert(td_table_init(&table, &budget));
    for (int i = 0; i < 1000; i++) {
        snprintf(items[i].key, sizeof items[i].key, "%d", i);
        td_table_add(&table, &items[i].link, td_str_from(items[i].key));
    }
    for (int i = 0; i < 1000; i += 2) {
        td_table_remove(&table, &items[i].link);
    }
    for (int i = 0; i < 1000; i++) {
        ck_assert_ptr_eq(td_table_find(&table, td_str_from(items[i].key)),
                         i % 2 ? &items[i].link : NULL);
    }
    ck_assert_uint_eq(table.count, 500);
    td_table_free(&table);
    ck_assert_uint_eq(budget.used, 0);
}
END_TEST

START_TEST(an_errors_data_outlasts_changes_to_its_message)
{
    td_error err;
    char long_text[2 * TD_MESSAGE_MAX] = "";
    memset(long_text, 'x', sizeof long_text - 1);
    ck_assert(td_fail_limit(&err, "max_rank", 3, 4, "%s", long_text) == TD_ERR_LIMIT);
    td_error_prefix(&err, "%s", long_text);
    td_error_append(&err, "the end");
    td_error_add_number(&err, "max", 9);
    td_error_add_text(&err, "too long", long_text);
    ck_assert_str_eq(err.message + strlen(err.message) - 8, "xthe end");
    ck_assert_str_eq(td_error_text(&err, "limit"), "max_rank");
    ck_assert(td_error_number(&err, "max") == 3 && td_error_number(&err, "got") == 4);
    ck_assert(td_error_number(&err, "limit") == -1 && !td_error_text(&err, "max") &&
              !td_error_text(&err, "too long"));
    td_error_set(&err, TD_ERR_IO, "another");
    ck_assert(td_error_number(&err, "max") == -1);
}
END_TEST

START_TEST(an_error_of_any_bytes_is_read_within_its_bounds)
{
    td_error err;
    memset(&err, _i, sizeof err);
    ck_assert(td_error_number(&err, "max") == -1 && !td_error_text(&err, "limit"));
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, an_errors_data_outlasts_changes_to_its_message);
    tcase_add_loop_test(tc, an_error_of_any_bytes_is_read_within_its_bounds, 0, 4);
    tcase_add_loop_test(tc, pattern_matches_whole_name, 0, TD_COUNT(pattern_cases));
    tcase_add_loop_test(tc, bad_name_is_refused_in_printable_words, 0, TD_COUNT(bad_names));
    tcase_add_test(tc, share_leaves_headroom_for_its_parent);
    tcase_add_test(tc, arena_is_reused_and_refunded);
    tcase_add_test(tc, failed_growth_keeps_the_bytes);
    tcase_add_loop_test(tc, table_finds_its_items_even_if_it_cannot_grow, 0, 2);
}
