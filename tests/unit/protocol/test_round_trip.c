/* Random specs and rows survive every encoding, and damaged ones are refused or still well formed.
 */
#include <stdio.h>

#include "base/random.h"
#include "literal.h"

static td_random dice;

static int below(int bound)
{
    return (int)td_random_below(&dice, (uint64_t)bound);
}

static td_spec random_array_spec(void)
{
    int rank = below(4);
    int64_t *dims = TD_ARENA_NEW(&arena, int64_t, rank);
    uint8_t *layout = td_arena_zeroed(&arena, rank, 1);
    for (int i = 0; i < rank; i++) {
        int other = below(i + 1);
        dims[i] = below(5) - 1;
        layout[i] = layout[other];
        layout[other] = (uint8_t)i;
    }
    td_spec spec = {.dtype = (td_dtype)(1 + below(TD_BYTES)), .shape = {rank, dims, NULL}};
    spec.layout = td_spec_takes_raw(&spec) ? layout : NULL;
    return spec;
}

static td_spec random_spec(int depth)
{
    static const td_str names[] = {TD_STR_INIT("b"), TD_STR_INIT(""), TD_STR_INIT("a")};
    if (depth == 0 || below(2)) {
        return random_array_spec();
    }
    size_t count = 1 + (size_t)below(3);
    td_spec *members = TD_ARENA_NEW(&arena, td_spec, count);
    for (size_t i = 0; i < count; i++) {
        members[i] = random_spec(depth - 1);
    }
    bool named = below(2);
    return (td_spec){.structure = named ? TD_RECORD : TD_TUPLE,
                     .count = count,
                     .members = members,
                     .names = named ? names : NULL};
}

/* Packs one random row as bare MessagePack. */
static void pack_row(td_packer *packer, const td_spec *spec, int axis)
{
    if (spec->structure != TD_ARRAY) {
        (spec->names ? td_pack_map : td_pack_array)(packer, spec->count);
        for (size_t i = 0; i < spec->count; i++) {
            if (spec->names) {
                td_pack_str(packer, spec->names[i]);
            }
            pack_row(packer, &spec->members[i], 0);
        }
    } else if (axis < spec->shape.rank) {
        int64_t length = spec->shape.dims[axis] == TD_RAGGED ? below(4) : spec->shape.dims[axis];
        td_pack_array(packer, (size_t)length);
        for (int64_t i = 0; i < length; i++) {
            pack_row(packer, spec, axis + 1);
        }
    } else if (td_dtype_is_text(spec->dtype)) {
        td_pack_str(packer, (td_str){&"abcdef"[below(3)], (size_t)below(4)});
    } else {
        td_pack_int(packer, below(spec->dtype == TD_BOOL ? 2 : 128));
    }
}

static bool has_complex(const td_spec *spec)
{
    bool found = td_dtype_is_complex(spec->dtype);
    for (size_t i = 0; i < spec->count; i++) {
        found |= has_complex(&spec->members[i]);
    }
    return found;
}

static td_rows taken(td_str bytes, td_form form, const td_spec *spec)
{
    td_error err = {0};
    td_rows rows;
    assert_ok(take_rows(parsed(bytes), form, spec, &arena, &rows, &err));
    return rows;
}

/* Rows of a record of one random member. `listed` gets them as a list of maps. */
static td_rows random_rows(td_str *listed)
{
    static const td_str name = TD_STR_INIT("x");
    td_spec member = random_spec(2);
    const td_spec *spec = td_spec_copy(
        &(td_spec){.structure = TD_RECORD, .count = 1, .members = &member, .names = &name}, &arena);
    td_packer *packer = start_packing();
    size_t count = (size_t)below(5);
    td_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        pack_row(packer, spec, 0);
    }
    *listed = packed(packer);
    return taken(*listed, TD_MANY_ROWS, spec);
}

START_TEST(rows_survive_every_encoding)
{
    td_error err = {0};
    dice.state = 1;
    for (int round = 0; round < 600; round++, td_arena_reset(&arena)) {
        td_str listed;
        td_rows rows = random_rows(&listed);
        td_str typed = packed_value(&rows.value, false);
        td_rows again = taken(typed, TD_MANY_ROWS, rows.spec);
        assert_same(packed_value(&again.value, false), typed, "typed");
        again = taken(typed, TD_MANY_ROWS, &TD_OPEN_SPEC);
        assert_same(packed_spec(again.spec), packed_spec(rows.spec), "settled");
        if (!has_complex(rows.spec)) {
            again = taken(packed_value(&rows.value, true), TD_MANY_ROWS, rows.spec);
            assert_same(packed_value(&again.value, false), typed, "plain");
        }
        for (int64_t i = 0; i < rows.count; i++) {
            td_value slice, copy;
            assert_ok(take_rows(&parsed(listed)->via.array.ptr[i], TD_ONE_ROW, rows.spec, &arena,
                                &again, &err));
            assert_ok(td_value_slice(&rows.value, i, i + 1, &arena, &slice, &err));
            assert_ok(td_value_copy(&slice, &arena, &copy, &err));
            assert_same(packed_value(&slice, false), packed_value(&again.value, false), "slice");
            assert_same(packed_value(&copy, true), packed_value(&slice, true), "copy");
            ck_assert_uint_eq(td_value_size(&slice), td_value_size(&again.value));
        }
    }
}
END_TEST

static void assert_well_formed(const td_value *value)
{
    td_error err = {0};
    if (value->structure == TD_ARRAY) {
        assert_ok(td_array_check(&value->array, &err));
    }
    for (size_t i = 0; i < value->count; i++) {
        assert_well_formed(&value->members[i]);
    }
}

START_TEST(damage_is_refused_or_harmless)
{
    td_budget budget = {.limit = TD_MIB};
    td_arena limited = {.budget = &budget};
    int accepted = 0, refused = 0;
    dice.state = 2;
    for (int round = 0; round < 400; round++, td_arena_reset(&arena)) {
        td_str bytes;
        td_rows rows = random_rows(&bytes);
        bytes = below(2) ? bytes : packed_value(&rows.value, false);
        for (int attempt = 0; attempt < 50; attempt++, td_arena_reset(&limited)) {
            static const uint8_t likely[] = {0, 1, 2, 0xff, 0xc0, 0xc3, 0x90, 0x80, 0xa0};
            uint8_t *damaged = td_arena_copy(&limited, bytes.data, bytes.size);
            damaged[below((int)bytes.size)] = below(4) ? likely[below(sizeof likely)] : below(256);
            const td_spec *spec = below(2) ? rows.spec : &TD_OPEN_SPEC;
            msgpack_object object;
            td_error err = {0};
            td_rows result;
            if (td_object_read((char *)damaged, bytes.size, &limited, &object, &err) ||
                take_rows(&object, (td_form)(below(4) > 0), spec, &limited, &result, &err)) {
                refused++;
            } else {
                assert_well_formed(&result.value);
                accepted++;
            }
        }
    }
    ck_assert(accepted > 1000 && refused > 1000);
    td_arena_free(&limited);
}
END_TEST

static td_str wide_record(int count, bool backwards)
{
    td_packer *packer = start_packing();
    td_pack_map(packer, (size_t)count);
    for (int i = 0; i < count; i++) {
        char name[16];
        int member = backwards ? count - 1 - i : i;
        snprintf(name, sizeof name, "m%d", member);
        td_pack_text(packer, name);
        td_pack_int(packer, member);
    }
    return packed(packer);
}

START_TEST(the_widest_record_comes_in_any_order)
{
    td_error err = {0};
    td_rows first = taken(wide_record(4096, false), TD_ONE_ROW, &TD_OPEN_SPEC);
    td_rows second = taken(wide_record(4096, true), TD_ONE_ROW, first.spec);
    assert_same(packed_value(&second.value, true), packed_value(&first.value, true), "wide");
    assert_fails(take_rows(parsed(wide_record(4097, false)), TD_ONE_ROW, &TD_OPEN_SPEC, &arena,
                           &second, &err),
                 TD_ERR_LIMIT, "max_fields");
}
END_TEST

void add_tests(TCase *tc)
{
    add_arena_fixture(tc);
    tcase_add_test(tc, rows_survive_every_encoding);
    tcase_add_test(tc, damage_is_refused_or_harmless);
    tcase_add_test(tc, the_widest_record_comes_in_any_order);
}
