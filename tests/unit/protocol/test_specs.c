/* Specs, fields and the other arguments, written as they come over the wire. */
#include "literal.h"
#include "tensor/members.h"

static const td_limits small = {.max_rank = 2, .max_depth = 2, .max_fields = 3};

static td_member_keys keys_of(const char *text)
{
    td_error err = {0};
    td_member_keys keys;
    assert_ok(td_unpack_member_keys(literal(text), &arena, &keys, &err));
    return keys;
}

static const struct bad_spec {
    const char *text;
    td_code code;
    const char *says;
} bad_specs[] = {
    {"int8", TD_ERR_INVALID, "got a string"},
    {"{dtype: float}", TD_ERR_INVALID, "unknown dtype \"float\""},
    {"{dtype: int8, colour: 1}", TD_ERR_INVALID, "colour"},
    {"{dtype: int8, shape: [], data: <01>}", TD_ERR_INVALID, "data"},
    {"{shape: [-2]}", TD_ERR_INVALID, "-2"},
    {"{shape: [2.0]}", TD_ERR_INVALID, "a float"},
    {"{shape: [T, T]}", TD_ERR_INVALID, "\"T\""},
    {"{shape: [<ff>]}", TD_ERR_INVALID, "UTF-8"},
    {"{tuple: []}", TD_ERR_INVALID, "at least one"},
    {"{record: {a: {}, a: {}}}", TD_ERR_INVALID, "twice"},
    {"{record: {a: {shape: [T]}, b: {shape: [1, T]}}}", TD_ERR_INVALID, "at 0 and at 1"},
    {"{layout: []}", TD_ERR_INVALID, "needs a shape"},
    {"{shape: [2, 3], layout: [0, 0]}", TD_ERR_INVALID, "once"},
    {"{shape: [2, 3], layout: [256, 1]}", TD_ERR_INVALID, "256"},
    {"{shape: [nil, 3], layout: [0, 1]}", TD_ERR_INVALID, "fully defined"},
    {"{dtype: bytes, shape: [2, 3], layout: [0, 1]}", TD_ERR_INVALID, "numeric"},
    {"{shape: [1, 1, 1]}", TD_ERR_LIMIT, "max_rank"},
    {"{dtype: int16, shape: [2147483648, 2147483648]}", TD_ERR_LIMIT, "too large"},
    {"{tuple: [{tuple: [{tuple: [{}]}]}]}", TD_ERR_LIMIT, "max_depth"},
    {"{tuple: [{tuple: [{}, {}]}, {tuple: [{}, {}]}]}", TD_ERR_LIMIT, "max_fields"},
};

START_TEST(bad_spec_is_refused)
{
    const struct bad_spec *c = &bad_specs[_i];
    td_error err = {0};
    td_spec spec;
    assert_fails(td_unpack_spec(literal(c->text), &small, &arena, &spec, &err), c->code, c->says);
}
END_TEST

START_TEST(a_spec_reads_back_in_its_shortest_form)
{
    td_spec spec = spec_of("{tuple: [{dtype: nil}, {record: {'': {shape: [-1, T], layout: [1, 0]}, "
                           "b: {dtype: bool}}}]}");
    assert_same(packed_spec(&spec),
                literal_bytes("{tuple: [{}, {record: {'': {shape: [nil, T]}, b: {dtype: bool}}}]}"),
                "spec");
}
END_TEST

static const struct pairing {
    const char *held, *asked;
    td_code code;
} pairings[] = {
    {"{tuple: [{}]}", "{}", TD_OK},
    {"{}", "{record: {a: {}}}", TD_OK},
    {"{dtype: int8, shape: [T, 2]}", "{shape: [3, nil]}", TD_OK},
    {"{shape: [2, 3], layout: [0, 1]}", "{shape: [2, 3]}", TD_OK},
    {"{shape: [2, 3], layout: [0, 1]}", "{shape: [2, 3], layout: [1, 0]}", TD_ERR_EXISTS},
    {"{dtype: int8}", "{dtype: int16}", TD_ERR_EXISTS},
    {"{shape: [T]}", "{shape: [U]}", TD_ERR_EXISTS},
    {"{dtype: int8}", "{tuple: [{}]}", TD_ERR_EXISTS},
    {"{tuple: [{}]}", "{tuple: [{}, {}]}", TD_ERR_EXISTS},
    {"{record: {a: {}, b: {}}}", "{record: {b: {}, a: {}}}", TD_ERR_EXISTS},
};

START_TEST(specs_are_compatible_or_not)
{
    td_error err = {0};
    td_spec held = spec_of(pairings[_i].held), asked = spec_of(pairings[_i].asked);
    ck_assert_int_eq(td_spec_check_compatible(&held, &asked, &err), pairings[_i].code);
}
END_TEST

START_TEST(a_shape_merges_into_a_field)
{
    td_error err = {0};
    td_spec spec = spec_of("{record: {a: {shape: [T]}, b: {tuple: [{shape: [nil, nil]}]}}}");
    const td_spec *changed = NULL;
    td_shape shape;
    assert_ok(td_unpack_shape(literal("[T, 4]"), &arena, &shape, &err));
    assert_ok(td_spec_with_shape(&spec, keys_of("[b, 0]"), &shape, &small, &arena, &changed, &err));
    assert_same(packed_spec(changed),
                literal_bytes("{record: {a: {shape: [T]}, b: {tuple: [{shape: [T, 4]}]}}}"),
                "merged");
    assert_fails(td_spec_with_shape(&spec, keys_of("a"), &shape, &small, &arena, &changed, &err),
                 TD_ERR_SHAPE, "[T] does not merge with [T, 4]");
    assert_fails(td_spec_with_shape(&spec, keys_of("1"), &shape, &small, &arena, &changed, &err),
                 TD_ERR_INVALID, "got a tuple");
    assert_ok(td_unpack_shape(literal("[4, T]"), &arena, &shape, &err));
    assert_fails(
        td_spec_with_shape(&spec, keys_of("[b, 0]"), &shape, &small, &arena, &changed, &err),
        TD_ERR_INVALID, "one index");
}
END_TEST

START_TEST(members_are_picked)
{
    td_error err = {0};
    td_value value;
    const size_t *picked = NULL;
    const td_value *found = NULL;
    assert_ok(td_unpack_value(&(td_unpacker){.arena = &arena},
                              literal("{a: 1, b: {tuple: [2, 3]}}"), NULL, TD_ONE_ROW, &value,
                              &err));
    assert_ok(td_members_choose(TD_MEMBERS(&value), keys_of("[b, 0]"), &arena, &picked, &err));
    ck_assert_uint_eq(picked[0], 1);
    ck_assert_uint_eq(picked[1], 0);
    assert_ok(td_value_find_field(&value, keys_of("[b, 1]"), &found, &err));
    assert_same(packed_value(found, true), literal_bytes("3"), "field");
    assert_fails(td_value_find_field(&value, keys_of("[a, 0]"), &found, &err), TD_ERR_INVALID,
                 "an array");
    const char *const bad[] = {"[]", "c", "-1", "2", "[a, 0]"};
    for (size_t i = 0; i < TD_COUNT(bad); i++) {
        assert_fails(td_members_choose(TD_MEMBERS(&value), keys_of(bad[i]), &arena, &picked, &err),
                     TD_ERR_INVALID, "field");
    }
}
END_TEST

START_TEST(vectors_come_in_any_form)
{
    td_error err = {0};
    int64_t *ints = NULL;
    double *doubles = NULL;
    size_t count = 0;
    bool was_array = true;
    assert_ok(td_unpack_ints(literal("{dtype: int8, shape: [2], data: <ff02>}"), &arena, &ints,
                             &count, NULL, &err));
    ck_assert(count == 2 && ints[0] == -1 && ints[1] == 2);
    assert_ok(td_unpack_ints(literal("[]"), &arena, &ints, &count, NULL, &err));
    ck_assert_uint_eq(count, 0);
    assert_ok(td_unpack_doubles(literal("3"), &arena, &doubles, &count, &was_array, &err));
    ck_assert(count == 1 && doubles[0] == 3 && !was_array);
    const char *const bad[] = {"1",     "[1.0]",    "[true]",
                               "[[1]]", "[1, [1]]", "[nil]",
                               "['a']", "{a: 1}",   "[9223372036854775808]"};
    for (size_t i = 0; i < TD_COUNT(bad); i++) {
        ck_assert_msg(td_unpack_ints(literal(bad[i]), &arena, &ints, &count, NULL, &err) ==
                          TD_ERR_INVALID,
                      "%s", bad[i]);
    }
}
END_TEST

static td_code find_in_payload(void *context, const msgpack_object_ext *ext, td_str *data,
                               td_error *err)
{
    (void)context, (void)err;
    *data = (td_str){ext->ptr, ext->size};
    return TD_OK;
}

START_TEST(data_may_lie_elsewhere)
{
    td_error err = {0};
    td_value value;
    const msgpack_object *tensor = literal("{dtype: int8, shape: [2], data: (0708)}");
    td_unpacker unpacker = {.arena = &arena};
    assert_fails(td_unpack_value(&unpacker, tensor, NULL, TD_ONE_ROW, &value, &err), TD_ERR_DTYPE,
                 "ext");
    unpacker.find_data = find_in_payload;
    assert_ok(td_unpack_value(&unpacker, tensor, NULL, TD_ONE_ROW, &value, &err));
    assert_same(packed_value(&value, true), literal_bytes("[7, 8]"), "found");
}
END_TEST

void add_tests(TCase *tc)
{
    add_arena_fixture(tc);
    tcase_add_loop_test(tc, bad_spec_is_refused, 0, TD_COUNT(bad_specs));
    tcase_add_test(tc, a_spec_reads_back_in_its_shortest_form);
    tcase_add_loop_test(tc, specs_are_compatible_or_not, 0, TD_COUNT(pairings));
    tcase_add_test(tc, a_shape_merges_into_a_field);
    tcase_add_test(tc, members_are_picked);
    tcase_add_test(tc, vectors_come_in_any_form);
    tcase_add_test(tc, data_may_lie_elsewhere);
}
