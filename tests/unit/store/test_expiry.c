/* When things with a ttl go, by a clock that the test keeps. */
#include <math.h>
#include <stdio.h>

#include "base/random.h"
#include "fixture.h"
#include "store/expiry.h"

#define THINGS 24 /* the odd ones are runs */

/* Returns how many looks that took. */
static size_t expire(fixture *f, double opened)
{
    double now = f->now;
    size_t looks = 0;
    for (td_expired found; td_store_next_expiry(f->store) <= now; looks++) {
        if (td_store_look_for_expired(f->store, now, opened, &found)) {
            assert_ok(finish(f, (found.is_run ? td_prepare_delete_run
                                              : td_prepare_delete)(begin(f), found.name, &err)));
        }
    }
    f->now = now;
    return looks;
}

static bool exists(fixture *f, const char *name, bool is_run)
{
    return td_store_is_idle(f->store, td_str_from(name), is_run, INFINITY);
}

static void set_ttl(fixture *f, const char *name, bool is_run, double ttl)
{
    assert_ok(finish(f, is_run ? td_prepare_set_run_ttl(begin(f), td_str_from(name), ttl, &err)
                               : td_prepare_set_ttl(begin(f), entry_of(f, name), ttl, &err)));
}

START_TEST(each_goes_exactly_its_ttl_after_its_last_write)
{
    fixture f;
    open_store(&f, usual_config());
    td_random random = {(uint64_t)_i + 1};
    struct {
        char name[8];
        bool exists;
        double ttl, written;
    } things[THINGS] = {0};
    size_t gone = 0;
    for (int step = 0; step < 3000; step++) {
        size_t i = td_random_next(&random) % THINGS;
        snprintf(things[i].name, sizeof things[i].name, "t%zu", i);
        if (things[i].exists && td_random_next(&random) % 2) {
            things[i].ttl = (double)(td_random_next(&random) % 8 * 10);
            bool changes_nothing = i % 2 && things[i].ttl == 0;
            set_ttl(&f, things[i].name, i % 2, things[i].ttl);
            things[i].written = changes_nothing ? things[i].written : f.now;
        } else {
            assert_ok(i % 2 ? log_number(&f, things[i].name, "k", 1, NULL, 0)
                            : append_number(&f, things[i].name, 1));
            things[i].exists = true;
            things[i].written = f.now;
        }
        expire(&f, 0);
        for (size_t k = 0; k < THINGS; k++) {
            if (things[k].ttl > 0 && f.now >= things[k].written + things[k].ttl) {
                things[k].exists = false;
                things[k].ttl = 0;
                gone++;
            }
            ck_assert(exists(&f, things[k].name, k % 2) == things[k].exists);
        }
    }
    ck_assert_uint_gt(gone, 100);
    close_store(&f);
}
END_TEST

START_TEST(only_what_is_due_gets_a_look)
{
    fixture f;
    open_store(&f, usual_config());
    for (int i = 0; i < 1000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        assert_ok(append_number(&f, name, 1));
    }
    ck_assert(td_store_next_expiry(f.store) == INFINITY);
    set_ttl(&f, "1", false, 5);
    set_ttl(&f, "2", false, 500);
    f.now += 10;
    ck_assert_uint_eq(expire(&f, 0), 1);
    ck_assert_uint_eq(td_store_entry_count(f.store), 999);
    close_store(&f);
}
END_TEST

START_TEST(writes_that_do_not_persist_count_as_made_at_the_start)
{
    fixture f;
    open_store(&f, usual_config());
    td_settings settings = {.ttl = {.given = true, .number = 10}};
    assert_ok(create_open(&f, "b", (td_create_options){.persist = TD_NO, .settings = &settings}));
    f.now = 109;
    expire(&f, 100);
    ck_assert(exists(&f, "b", false));
    f.now = 110;
    expire(&f, 100);
    ck_assert(!exists(&f, "b", false));
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, each_goes_exactly_its_ttl_after_its_last_write, 0, 3);
    tcase_add_test(tc, only_what_is_due_gets_a_look);
    tcase_add_test(tc, writes_that_do_not_persist_count_as_made_at_the_start);
}
