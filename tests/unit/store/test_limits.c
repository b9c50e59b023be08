/* A refusal for a stated limit carries its name and figures. */
#include "fixture.h"

static const td_spec doubles = {.dtype = TD_FLOAT64},
                     pair[] = {{.dtype = TD_INT8}, {.dtype = TD_INT8}};
static const td_spec three[] = {{.dtype = TD_INT8}, {.dtype = TD_INT8}, {.dtype = TD_INT8}};
static const td_spec inner = {.structure = TD_TUPLE, .count = 2, .members = pair};
static const int64_t dims[] = {1, 1, 1};
static const td_attr attr = {TD_STR_INIT("key"), TD_STR_INIT("far too long"), TD_ATTR_TEXT};

static const struct limit_case {
    const char *limit;
    int64_t max, got;
    td_spec spec;
    td_attrs attrs;
} cases[] = {
    {"max_rank", 2, 3, {.dtype = TD_INT8, .shape = {.rank = 3, .dims = dims}}, {0}},
    {"max_fields", 2, 3, {.structure = TD_TUPLE, .count = 3, .members = three}, {0}},
    {"max_depth", 1, -1, {.structure = TD_TUPLE, .count = 1, .members = &inner}, {0}},
    {"max_attrs", 10, 18, {.dtype = TD_INT8}, {&attr, 1}},
};

static void open_small(fixture *f)
{
    td_store_config config = usual_config();
    config.limits.max_rank = 2;
    config.limits.max_fields = 2;
    config.limits.max_depth = 1;
    config.limits.max_attrs = 10;
    config.limits.max_buffers = 1;
    open_store(f, config);
}

static void assert_figures(td_code code, const char *limit, int64_t max, int64_t got)
{
    ck_assert_int_eq(code, TD_ERR_LIMIT);
    ck_assert_pstr_eq(td_error_text(&err, "limit"), limit);
    ck_assert_int_eq(td_error_number(&err, "max"), max);
    ck_assert_int_eq(td_error_number(&err, "got"), got);
}

START_TEST(a_definition_past_a_limit)
{
    const struct limit_case *c = &cases[_i];
    fixture f;
    open_small(&f);
    td_create_options options = {.attrs = c->attrs};
    assert_figures(td_prepare_create(begin(&f), TD_STR("b"), &c->spec, &options, &err), c->limit,
                   c->max, c->got);
    close_store(&f);
}
END_TEST

START_TEST(one_buffer_too_many)
{
    fixture f;
    open_small(&f);
    assert_ok(append_number(&f, "a", 1));
    assert_figures(
        td_prepare_create(begin(&f), TD_STR("b"), &doubles, &(td_create_options){0}, &err),
        "max_buffers", 1, 2);
    close_store(&f);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, a_definition_past_a_limit, 0, TD_COUNT(cases));
    tcase_add_test(tc, one_buffer_too_many);
}
