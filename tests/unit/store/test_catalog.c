/* Listing, `changes`, attrs, limits and temporary buffers. */
#include <stdio.h>

#include "fixture.h"
#include "store/changes.h"

#define NAMES 600

static fixture f;

static const char *name_of(uint64_t number)
{
    static char name[16];
    snprintf(name, sizeof name, "%u/%03u", (unsigned)(number / 100), (unsigned)number);
    return name;
}

static int number_of(td_str name)
{
    return (name.data[2] - '0') * 100 + (name.data[3] - '0') * 10 + name.data[4] - '0';
}

static void churn(td_random *random, bool *exists)
{
    uint64_t number = td_random_below(random, NAMES);
    exists[number] = td_random_below(random, 3) > 0;
    assert_ok(exists[number] ? append_number(&f, name_of(number), 1)
                             : delete_entry(&f, name_of(number)));
}

static const struct page_case {
    const char *pattern;
    int from, to, every;
} page_cases[] = {
    {NULL, 0, NAMES, 1},     {"3/*", 300, 400, 1}, {"*7", 7, NAMES, 10},
    {"2/2?5", 205, 300, 10}, {"9*", 0, 0, 1},
};

START_TEST(pages_give_every_match_in_order)
{
    const struct page_case *c = &page_cases[_i];
    open_store(&f, usual_config());
    bool exists[NAMES] = {0};
    td_random random = {(uint64_t)_i};
    for (int i = 0; i < 2 * NAMES; i++) {
        churn(&random, exists);
    }
    td_page page = {.pattern = td_str_from(c->pattern), .limit = 7};
    td_entry **entries = NULL;
    size_t count = 0, next = 0;
    for (int number = c->from; number < c->to; number += c->every) {
        if (exists[number] && next == count) {
            assert_ok(td_store_list(f.store, &page, &f.arena, &entries, &count, &err));
            ck_assert(count > 0 && count <= 7);
            next = 0;
        }
        if (exists[number]) {
            ck_assert_ptr_eq(entries[next++], entry_of(&f, name_of((uint64_t)number)));
            page.after = info_of(&f, name_of((uint64_t)number)).name;
        }
    }
    assert_ok(td_store_list(f.store, &page, &f.arena, &entries, &count, &err));
    ck_assert_uint_eq(count, 0);
    close_store(&f);
}
END_TEST

static td_code ask(td_changes *names, int64_t limit)
{
    td_changes last = *names;
    td_str cursor = td_str_from(last.cursor[0] ? last.cursor : NULL);
    return td_store_changes(f.store, &(td_changes_query){.cursor = cursor, .limit = limit},
                            &f.arena, names, &err);
}

static size_t mirror_changes(td_changes *names, const bool *exists, int64_t *totals)
{
    assert_ok(ask(names, 5));
    ck_assert_uint_le(names->changed.count + names->deleted.count, 5);
    for (size_t i = 0; i < names->changed.count; i++) {
        int number = number_of(names->changed.items[i]);
        ck_assert(exists[number] && (i == 0 || number_of(names->changed.items[i - 1]) < number));
        totals[number] = info_of(&f, name_of((uint64_t)number)).total;
    }
    for (size_t i = 0; i < names->deleted.count; i++) {
        ck_assert(!exists[number_of(names->deleted.items[i])]);
        totals[number_of(names->deleted.items[i])] = 0;
    }
    return names->changed.count + names->deleted.count;
}

START_TEST(following_changes_keeps_a_mirror_exact)
{
    open_store(&f, usual_config());
    bool exists[NAMES] = {0};
    int64_t totals[NAMES] = {0};
    td_random random = {(uint64_t)_i};
    td_changes names = {0};
    for (int i = 0; i < 4 * NAMES; i++) {
        churn(&random, exists);
        if (i > NAMES && td_random_below(&random, 4) == 0) {
            mirror_changes(&names, exists, totals);
        }
    }
    while (mirror_changes(&names, exists, totals) > 0) {
    }
    for (uint64_t i = 0; i < NAMES; i++) {
        ck_assert_int_eq(totals[i], exists[i] ? info_of(&f, name_of(i)).total : 0);
    }
    close_store(&f);
}
END_TEST

START_TEST(a_cursor_that_is_stale_or_foreign_is_refused)
{
    td_store_config config = usual_config();
    config.limits.max_memory = 512 * TD_KIB;
    open_store(&f, config);
    td_changes names = {0}, garbage = {.cursor = "0-zz"};
    assert_ok(ask(&names, 10));
    for (uint64_t i = 0; i < NAMES; i++) {
        assert_ok(append_number(&f, name_of(i), 1));
        assert_ok(delete_entry(&f, name_of(i)));
    }
    assert_fails(ask(&names, 10), TD_ERR_RANGE, "older than the deletions remembered");
    assert_fails(ask(&garbage, 10), TD_ERR_RANGE, "not ours");
    names.cursor[0] = '\0';
    assert_ok(ask(&names, 10));
    assert_ok(ask(&names, 10));
    close_store(&f);
    open_store(&f, config);
    assert_fails(ask(&names, 10), TD_ERR_RANGE, "before a restart");
    close_store(&f);
}
END_TEST

static td_code set_attrs(const td_attr *items, size_t count)
{
    return finish(&f, td_prepare_set_attrs(begin(&f), TD_STR("b"), (td_attrs){items, count}, &err));
}

START_TEST(attrs_keep_their_order_and_are_bounded_by_encoded_size)
{
    td_store_config config = usual_config();
    config.limits.max_attrs = 11;
    open_store(&f, config);
    assert_ok(append_number(&f, "b", 1));
    const td_attr items[] = {{TD_STR("z"), TD_STR("old"), TD_ATTR_TEXT},
                             {TD_STR("gone"), TD_STR("x"), TD_ATTR_TEXT},
                             {TD_STR("a"), TD_STR("\x01"), TD_ATTR_ENCODED},
                             {TD_STR("gone"), {0}, TD_ATTR_REMOVE},
                             {TD_STR("z"), TD_STR("four"), TD_ATTR_TEXT},
                             {TD_STR("z"), TD_STR("five!"), TD_ATTR_TEXT}};
    assert_ok(set_attrs(items, 5));
    assert_fails(set_attrs(items + 5, 1), TD_ERR_LIMIT,
                 "\"b\": expected attrs of at most 11 bytes (max_attrs), got 12");
    td_attrs attrs = info_of(&f, "b").attrs;
    ck_assert(attrs.count == 2 && td_str_is(attrs.items[0].value, "four") &&
              td_str_is(attrs.items[1].key, "a"));
    close_store(&f);
}
END_TEST

START_TEST(max_buffers_bounds_entries_and_runs)
{
    td_store_config config = usual_config();
    config.limits.max_buffers = 1;
    open_store(&f, config);
    assert_ok(log_number(&f, "r", "x", 1, NULL, 0));
    assert_fails(append_number(&f, "b", 1), TD_ERR_LIMIT, "\"b\": there may be at most 1 buffers");
    assert_ok(delete_entry(&f, "r/x"));
    assert_fails(log_number(&f, "s", "x", 1, NULL, 0), TD_ERR_LIMIT, "at most 1 runs");
    assert_ok(append_number(&f, "b", 1));
    close_store(&f);
}
END_TEST

static void count_gone(void *context, td_str name, bool gone)
{
    *(int *)context += gone && name.data[0] == 't';
}

START_TEST(temporary_buffers_go_with_their_owner)
{
    int gone = 0;
    td_store_config config = usual_config();
    config.context = &gone;
    config.on_touch = count_gone;
    open_store(&f, config);
    assert_ok(create_open(&f, "t1", (td_create_options){.owner = 7}));
    assert_ok(create_open(&f, "t2", (td_create_options){.owner = 7, .persist = TD_YES}));
    assert_ok(create_open(&f, "t3", (td_create_options){.owner = 8}));
    ck_assert(!info_of(&f, "t2").persist);
    ck_assert_uint_eq(td_store_persistent_bytes(f.store), 0);
    td_store_delete_owned(f.store, 7);
    ck_assert(gone == 2 && td_store_entry_count(f.store) == 1 && entry_of(&f, "t3"));
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, pages_give_every_match_in_order, 0, TD_COUNT(page_cases));
    tcase_add_loop_test(tc, following_changes_keeps_a_mirror_exact, 0, 3);
    tcase_add_test(tc, a_cursor_that_is_stale_or_foreign_is_refused);
    tcase_add_test(tc, attrs_keep_their_order_and_are_bounded_by_encoded_size);
    tcase_add_test(tc, max_buffers_bounds_entries_and_runs);
    tcase_add_test(tc, temporary_buffers_go_with_their_owner);
}
