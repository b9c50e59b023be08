/* Every form of value, from MessagePack to canonical rows and back. */
#include "literal.h"

#define ONE TD_ONE_ROW
#define MANY TD_MANY_ROWS
#define OF(dtype, shape) "{dtype: " #dtype ", shape: " shape "}"
#define TENSOR(dtype, shape, data) "{dtype: " #dtype ", shape: " shape ", data: " data "}"
#define RAGGED(shape, data, splits)                                                                \
    "{dtype: int8, shape: " shape ", data: " data ", splits: " splits "}"
#define STEP "{record: {obs: " OF(int8, "[2]") ", act: " OF(int8, "[]") "}}"
#define PAIR "{tuple: [" OF(int8, "[]") ", " OF(string, "[]") "]}"
#define SHARED "{record: {a: " OF(int8, "[T]") ", b: " OF(int8, "[T, 2]") "}}"
#define COLUMNS "{dtype: int8, shape: [2, 3], layout: [0, 1]}"
#define VAST "1099511627776"

/* `rows` is the result as `plain` gives it, and `settled` the new spec, if there is one. */
static const struct taken_case {
    const char *spec;
    td_form form;
    const char *value, *rows, *settled;
} taken_cases[] = {
    {"{}", ONE, "true", "[true]", OF(bool, "[]")},
    {"{}", ONE, "[true, 2]", "[[1, 2]]", OF(int64, "[2]")},
    {"{}", ONE, "[1, 2.5f]", "[[1.0, 2.5]]", OF(float64, "[2]")},
    {"{}", ONE, "[18446744073709551615, 0.5]", "[[18446744073709551616.0, 0.5]]",
     OF(float64, "[2]")},
    {"{}", ONE, "['a', <62>]", "[[<61>, <62>]]", OF(bytes, "[2]")},
    {"{}", ONE, "[]", "[[]]", OF(float64, "[0]")},
    {"{}", MANY, "[]", "[]", NULL},
    {"{}", MANY, TENSOR(int8, "[0, 3]", "<>"), "[]", OF(int8, "[3]")},
    {"{}", ONE, "[[1], [], [2, 3]]", "[[[1], [], [2, 3]]]", OF(int64, "[3, nil]")},
    {"{}", MANY, "[[[1, 2]], []]", "[[[1, 2]], []]", OF(int64, "[nil, 2]")},
    {"{}", ONE, "[" TENSOR(uint8, "[]", "<ff>") ", " TENSOR(int8, "[]", "<ff>") "]", "[[255, -1]]",
     OF(int16, "[2]")},
    {"{}", ONE, "{z: 1, a: {tuple: ['x']}}", "{z: [1], a: [['x']]}",
     "{record: {z: " OF(int64, "[]") ", a: {tuple: [" OF(string, "[]") "]}}}"},
    {"{}", MANY, "[{a: 1, b: {c: 2}}, {record: {b: {c: 2.5}, a: 3}}]",
     "{a: [1, 3], b: {c: [2.0, 2.5]}}",
     "{record: {a: " OF(int64, "[]") ", b: {record: {c: " OF(float64, "[]") "}}}}"},
    {"{}", MANY, "{dtype: int8, shape: [1, 2, 3], layout: [0, 1, 2], data: <010402050306>}",
     "[[[1, 2, 3], [4, 5, 6]]]", COLUMNS},
    {"{}", ONE, "{nd: true, type: '>i2', kind: '', shape: [2], data: <0001ff00>}", "[[1, -256]]",
     OF(int16, "[2]")},
    {"{}", ONE, "{nd: false, type: '>c8', data: <3f80000040000000>}", "[[1f, 2f]]",
     OF(complex64, "[]")},
    {"{dtype: int8}", ONE, "[1.0]", "[[1]]", OF(int8, "[1]")},
    {"{shape: [nil]}", ONE, "['a']", "[['a']]", OF(string, "[nil]")},
    {"{record: {a: {}, b: {}}}", ONE, "{b: 1, a: true}", "{a: [true], b: [1]}",
     "{record: {a: " OF(bool, "[]") ", b: " OF(int64, "[]") "}}"},

    {OF(uint64, "[3]"), ONE, "[18446744073709551615, 9007199254740993, 2.0]",
     "[[18446744073709551615, 9007199254740993, 2]]", NULL},
    {OF(float32, "[2]"), ONE, "[1152921573326323713, 0.5]", "[[1152921642045800448f, 0.5f]]", NULL},
    {OF(complex128, "[]"), ONE, "3", "[[3.0, 0.0]]", NULL},
    {OF(int8, "[0, 3]"), ONE, "[]", "[[]]", NULL},
    {OF(string, "[nil, nil, 2]"), ONE, "[[], []]", "[[[], []]]", NULL},
    {OF(int16, "[2]"), MANY, "<0100feff03000001>", "[[1, -2], [3, 256]]", NULL},
    {OF(int8, "[2]"), MANY, "[<0102>, [3, " TENSOR(uint8, "[]", "<04>") "]]", "[[1, 2], [3, 4]]",
     NULL},
    {OF(int8, "[nil, nil]"), MANY, "[" RAGGED("[2, nil]", "<0102>", "[[0, 0, 2]]") ", [[3]], []]",
     "[[[], [1, 2]], [[3]], []]", NULL},
    {OF(int8, "[2]"), MANY, RAGGED("[2, nil]", "<01020304>", "[[0, 2, 4]]"), "[[1, 2], [3, 4]]",
     NULL},
    {OF(int8, "[nil, 3]"), ONE,
     "{dtype: int8, shape: [2, 3], layout: [0, 1], data: <010402050306>}",
     "[[[1, 2, 3], [4, 5, 6]]]", NULL},
    {COLUMNS, ONE, "<010203040506>", "[[[1, 2, 3], [4, 5, 6]]]", NULL},
    {OF(string, "[2]"), MANY, "[" TENSOR(bytes, "[2]", "[<61>, '']") ", ['b', <c3a9>]]",
     "[['a', ''], ['b', '\xc3\xa9']]", NULL},
    {OF(bytes, "[]"), ONE, "'a'", "[<61>]", NULL},
    {STEP, ONE, "{act: <05>, obs: [1, 2]}", "{obs: [[1, 2]], act: [5]}", NULL},
    {STEP, MANY, "[{act: 5, obs: <0102>}, {obs: [3, 4], act: 6}]",
     "{obs: [[1, 2], [3, 4]], act: [5, 6]}", NULL},
    {STEP, MANY, "[]", "{obs: [], act: []}", NULL},
    {PAIR, ONE, "[1, 'a']", "[[1], ['a']]", NULL},
    {PAIR, MANY, "[[1, 2], ['a', 'b']]", "[[1, 2], ['a', 'b']]", NULL},
    {PAIR, MANY, "[{tuple: [1, 'a']}, [2, 'b']]", "[[1, 2], ['a', 'b']]", NULL},
    {"{record: {p: " PAIR "}}", MANY, "[{p: [1, 'a']}, {p: [2, 'b']}]", "{p: [[1, 2], ['a', 'b']]}",
     NULL},
    {SHARED, MANY, "{a: [[1], []], b: [[[2, 3]], []]}", "{a: [[1], []], b: [[[2, 3]], []]}", NULL},
};

static const struct refused_case {
    const char *spec;
    td_form form;
    td_code code;
    const char *value, *says;
} refused_cases[] = {
    {"{}", ONE, TD_ERR_DTYPE, "[1, 'x']", "both"},
    {"{}", ONE, TD_ERR_DTYPE, "9223372036854775808", "int64 cannot hold 9223372036854775808"},
    {"{}", ONE, TD_ERR_DTYPE, "[-1, 9223372036854775808]", "int64 cannot hold"},
    {"{}", ONE, TD_ERR_DTYPE, "{a: [1, nil]}", "field \"a\": expected a number or text, got nil"},
    {"{}", MANY, TD_ERR_DTYPE, "(00)", "ext"},
    {"{}", ONE, TD_ERR_DTYPE, TENSOR(int8, "[1]", "(00)"), "ext"},
    {"{}", ONE, TD_ERR_DTYPE, "'\xff'", "UTF-8"},
    {"{}", ONE, TD_ERR_DTYPE, TENSOR(bool, "[1]", "<02>"), "0 or 1"},
    {"{}", ONE, TD_ERR_DTYPE, "{nd: true, type: '<U1', shape: [1], data: <61000000>}", "<U1"},
    {"{}", ONE, TD_ERR_SHAPE, "[1, [2]]", "nested 1 deep"},
    {"{}", ONE, TD_ERR_SHAPE, "[1, []]", "nested 1 deep"},
    {"{}", ONE, TD_ERR_SHAPE, "[{a: 1}]", "got a record"},
    {"{}", MANY, TD_ERR_SHAPE, "1", "got a scalar"},
    {"{}", MANY, TD_ERR_SHAPE, "{a: [1, nil], b: [1]}", "expected 2 rows"},
    {"{}", MANY, TD_ERR_SHAPE, "[{a: 1}, {b: 1}]",
     "row 1: inconsistent shape: expected member \"a\", got \"b\""},
    {"{}", ONE, TD_ERR_INVALID, "{}", "no members"},
    {"{}", ONE, TD_ERR_INVALID, "{a: 1, a: 2}", "twice"},
    {"{}", ONE, TD_ERR_INVALID, "{<ff>: 1}", "UTF-8"},
    {"{}", ONE, TD_ERR_INVALID, "{1: 1}", "got an integer"},
    {"{}", ONE, TD_ERR_INVALID, "{tuple: 1}", "an array under"},
    {"{}", ONE, TD_ERR_INVALID, TENSOR(int16, "[1]", "<010203>"), "3 bytes"},
    {"{}", ONE, TD_ERR_INVALID, TENSOR(int8, "[2]", "<01>"), "needs 2 elements of data, got 1"},
    {"{}", ONE, TD_ERR_INVALID, TENSOR(int8, "[nil]", "<01>"), "dimension 0"},
    {"{}", ONE, TD_ERR_INVALID, TENSOR(int8, "[4294967296, 4294967296]", "<>"), "overflows"},
    {"{}", ONE, TD_ERR_INVALID, TENSOR(string, "[1]", "[1]"), "str or bin"},
    {"{}", ONE, TD_ERR_INVALID, "{dtype: int8, shape: [], data: <01>, layuot: []}", "layuot"},
    {"{}", ONE, TD_ERR_INVALID, RAGGED("[1, nil]", "<01>", "[[1, 2]]"), "start at 0"},
    {"{}", ONE, TD_ERR_INVALID, RAGGED("[2, nil]", "<01>", "[[0, 2, 1]]"), "never decrease"},
    {"{}", ONE, TD_ERR_INVALID, RAGGED("[1, nil]", "<01>", "[[0, 1.0]]"), "expected integers"},
    {"{}", ONE, TD_ERR_INVALID, RAGGED("[1, 2, nil]", "<01>", "[[0, 1], [0, 1]]"), "run of 1"},
    {"{}", ONE, TD_ERR_INVALID, RAGGED("[1, nil, 4]", "<>", "[[0, 4611686018427387904]]"),
     "overflows"},
    {"{}", ONE, TD_ERR_LIMIT, "{a: {a: {a: {a: {a: {a: {a: {a: {a: 1}}}}}}}}}", "max_depth"},

    {OF(int8, "[2]"), ONE, TD_ERR_SHAPE, "[0.5, 300, 1]", "expected a row of shape [2], got [3]"},
    {OF(int8, "[2]"), ONE, TD_ERR_SHAPE, "[]", "got [0]"},
    {OF(int8, "[2]"), ONE, TD_ERR_DTYPE, "nil", "nil"},
    {OF(int8, "[2]"), MANY, TD_ERR_SHAPE, "[[0.5, 1], [1]]", "a length of 1"},
    {OF(int8, "[2]"), MANY, TD_ERR_SHAPE, "<010203>", "2 bytes, got a bin of 3"},
    {OF(int8, "[0]"), MANY, TD_ERR_SHAPE, "<>", "no bytes"},
    {OF(int8, "[nil]"), ONE, TD_ERR_DTYPE, "[<01>]", "expected int8, got bytes"},
    {OF(bool, "[]"), ONE, TD_ERR_DTYPE, "<02>", "0 or 1"},
    {OF(string, "[]"), ONE, TD_ERR_DTYPE, "1", "expected string"},
    {OF(string, "[2]"), ONE, TD_ERR_DTYPE, "[<c3>, <a9>]", "element 0"},
    {OF(int8, "[nil]"), MANY, TD_ERR_LIMIT, TENSOR(int8, "[" VAST ", 0]", "<>"), "memory"},
    {OF(int8, "[nil]"), MANY, TD_ERR_SHAPE, "[" TENSOR(int8, "[" VAST ", 0]", "<>") "]",
     "[" VAST ", 0]"},
    {"{}", ONE, TD_ERR_LIMIT, "[" TENSOR(int8, "[" VAST ", 0]", "<>") ", [[1]]]", "memory"},
    {STEP, ONE, TD_ERR_SHAPE, "{obs: [1, 2]}", "\"act\" is missing"},
    {STEP, ONE, TD_ERR_SHAPE, "{obs: [1, 2], act: 1, more: nil}", "\"more\" is extra"},
    {STEP, ONE, TD_ERR_SHAPE, "{obs: [1, 300], act: [1]}", "field \"act\""},
    {STEP, ONE, TD_ERR_SHAPE, "{obs: nil, act: [1]}", "field \"act\""},
    {STEP, ONE, TD_ERR_DTYPE, "{obs: [1, 2], act: 300}", "field \"act\": int8 cannot hold 300"},
    {STEP, ONE, TD_ERR_INVALID, "{obs: [1, 2], act: 1, act: 1}", "twice"},
    {STEP, ONE, TD_ERR_SHAPE, "{tuple: [[1, 2], 1]}", "expected a record, got a tuple"},
    {STEP, MANY, TD_ERR_SHAPE, "[{obs: [1, 2], act: 1}, 5]", "row 1"},
    {PAIR, ONE, TD_ERR_SHAPE, "[1, 'a', 2]", "a tuple of 2, got 3"},
    {SHARED, ONE, TD_ERR_SHAPE, "{a: [1, 300], b: [[1, 2]]}", "dimension \"T\""},
};

START_TEST(value_is_taken)
{
    const struct taken_case *c = &taken_cases[_i];
    td_error err = {0};
    td_spec spec = spec_of(c->spec);
    td_rows rows;
    assert_ok(take_rows(literal(c->value), c->form, &spec, &arena, &rows, &err));
    assert_same(packed_value(&rows.value, true), literal_bytes(c->rows), c->value);
    assert_same(packed_spec(rows.spec), literal_bytes(c->settled ? c->settled : c->spec), c->value);
    ck_assert((rows.spec == &spec) == !c->settled);
    ck_assert_int_eq(rows.count, td_value_row_count(&rows.value));
}
END_TEST

/* An arena over `size` bytes that cannot grow fails at a different allocation for each size. */
START_TEST(lack_of_memory_is_a_limit)
{
    const struct taken_case *c = &taken_cases[_i];
    td_spec spec = spec_of(c->spec);
    const msgpack_object *value = literal(c->value);
    td_budget nothing = {0};
    td_error err = {0};
    td_rows rows;
    for (size_t size = 0;; size += TD_ARENA_ALIGNMENT) {
        td_arena tight = {.budget = &nothing, .next = td_arena_alloc(&arena, size), .left = size};
        td_code code = take_rows(value, c->form, &spec, &tight, &rows, &err);
        if (code == TD_OK) {
            break;
        }
        ck_assert_msg(code == TD_ERR_LIMIT, "%s: %s", c->value, err.message);
    }
    assert_same(packed_value(&rows.value, true), literal_bytes(c->rows), c->value);
}
END_TEST

START_TEST(value_is_refused)
{
    const struct refused_case *c = &refused_cases[_i];
    td_error err = {0};
    td_spec spec = spec_of(c->spec);
    td_budget budget = {.limit = TD_MIB};
    td_arena limited = {.budget = &budget};
    td_rows rows;
    td_code code = take_rows(literal(c->value), c->form, &spec, &limited, &rows, &err);
    ck_assert_msg(code == c->code && strstr(err.message, c->says), "%s: code %d, \"%s\"", c->value,
                  code, err.message);
    td_arena_free(&limited);
}
END_TEST

START_TEST(only_a_guessed_integer_type_advises_floats)
{
    td_error err = {0};
    td_spec declared = spec_of(OF(int64, "[]"));
    td_rows first, rows;
    assert_ok(take_rows(literal("1"), ONE, &TD_OPEN_SPEC, &arena, &first, &err));
    assert_fails(take_rows(literal("0.5"), ONE, first.spec, &arena, &rows, &err), TD_ERR_DTYPE,
                 "create it with a float type");
    assert_fails(take_rows(literal("0.5"), ONE, &declared, &arena, &rows, &err), TD_ERR_DTYPE,
                 "0.5");
    ck_assert_ptr_null(strstr(err.message, "float type"));
}
END_TEST

START_TEST(matching_rows_are_borrowed)
{
    td_error err = {0};
    td_spec spec = spec_of(OF(int16, "[2]"));
    td_str bytes = literal_bytes(_i ? TENSOR(int16, "[2]", "<01000200>") : "<01000200>");
    td_rows rows;
    assert_ok(take_rows(parsed(bytes), ONE, &spec, &arena, &rows, &err));
    ck_assert_ptr_eq(rows.value.array.data, bytes.data + bytes.size - 4);
}
END_TEST

START_TEST(reads_follow_the_spec)
{
    td_error err = {0};
    td_spec columns = spec_of(COLUMNS), ragged = spec_of(OF(int8, "[nil]"));
    td_rows rows;
    assert_ok(take_rows(literal("[[1, 2, 3], [4, 5, 6]]"), ONE, &columns, &arena, &rows, &err));
    assert_same(
        packed_value(&rows.value, false),
        literal_bytes("{dtype: int8, shape: [1, 2, 3], layout: [1, 2, 0], data: <010402050306>}"),
        "layout");
    assert_ok(td_rows_empty(&ragged, &arena, &rows.value, &err));
    assert_same(
        packed_value(&rows.value, false),
        literal_bytes(RAGGED("[0, nil]", "<>", "[" TENSOR(int64, "[1]", "<0000000000000000>") "]")),
        "ragged");
    assert_ok(td_rows_empty(&TD_OPEN_SPEC, &arena, &rows.value, &err));
    assert_same(packed_value(&rows.value, false), literal_bytes(TENSOR(float64, "[0]", "<>")),
                "open");
}
END_TEST

void add_tests(TCase *tc)
{
    add_arena_fixture(tc);
    tcase_add_loop_test(tc, value_is_taken, 0, TD_COUNT(taken_cases));
    tcase_add_loop_test(tc, lack_of_memory_is_a_limit, 0, TD_COUNT(taken_cases));
    tcase_add_loop_test(tc, value_is_refused, 0, TD_COUNT(refused_cases));
    tcase_add_test(tc, only_a_guessed_integer_type_advises_floats);
    tcase_add_loop_test(tc, matching_rows_are_borrowed, 0, 2);
    tcase_add_test(tc, reads_follow_the_spec);
}
