#include "literal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

td_arena arena;

static void free_arena(void)
{
    td_arena_free(&arena);
}

void add_arena_fixture(TCase *tc)
{
    tcase_add_checked_fixture(tc, NULL, free_arena);
}

td_packer *start_packing(void)
{
    td_packer *packer = TD_ARENA_NEW(&arena, td_packer, 1);
    td_packer_start(packer, td_arena_zeroed(&arena, 1, sizeof(td_bytes)), 64 * TD_MIB);
    return packer;
}

td_str packed(td_packer *packer)
{
    td_error err = {0};
    assert_ok(td_packer_finish(packer, &err));
    td_str bytes = {td_arena_copy(&arena, packer->out->data, packer->out->size), packer->out->size};
    td_bytes_free(packer->out);
    return bytes;
}

static const char *pack_next(td_packer *packer, const char *at);

static const char *pack_container(td_packer *packer, const char *at)
{
    bool is_map = *at++ == '{';
    td_packer *inner = start_packing();
    size_t count = 0;
    for (; *at != (is_map ? '}' : ']'); count++) {
        at = pack_next(inner, at);
        at += strspn(at, ",: ");
    }
    (is_map ? td_pack_map : td_pack_array)(packer, is_map ? count / 2 : count);
    td_str items = packed(inner);
    td_pack_raw(packer, items.data, items.size);
    return at + 1;
}

static const char *pack_hex(td_packer *packer, const char *at)
{
    size_t size = strcspn(at, ">)") / 2;
    if (*at++ == '<') {
        td_pack_bin_head(packer, size);
    } else {
        msgpack_pack_ext(&packer->msgpack, size, 1);
    }
    for (size_t i = 0; i < size; i++, at += 2) {
        uint8_t byte = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
        td_pack_raw(packer, &byte, 1);
    }
    return at + 1;
}

static void pack_word(td_packer *packer, td_str word)
{
    char *end = NULL, *integer_end = NULL;
    double number = strtod(word.data, &end);
    uint64_t integer = strtoull(word.data, &integer_end, 10);
    if (td_str_is(word, "nil")) {
        td_pack_nil(packer);
    } else if (td_str_is(word, "true") || td_str_is(word, "false")) {
        td_pack_bool(packer, word.data[0] == 't');
    } else if (end == word.data || (isalpha(*end) && *end != 'f')) {
        td_pack_str(packer, word);
    } else if (*end == 'f') {
        msgpack_pack_float(&packer->msgpack, (float)number);
    } else if (end != integer_end) {
        td_pack_double(packer, number);
    } else if (word.data[0] == '-') {
        td_pack_int(packer, (int64_t)integer);
    } else {
        td_pack_uint(packer, integer);
    }
}

static const char *pack_next(td_packer *packer, const char *at)
{
    ck_assert_msg(*at && !strchr("]},:", *at), "a bad literal, at \"%s\"", at);
    if (*at == '[' || *at == '{') {
        return pack_container(packer, at);
    }
    if (*at == '<' || *at == '(') {
        return pack_hex(packer, at);
    }
    if (*at == '\'') {
        td_str text = {at + 1, strcspn(at + 1, "'")};
        td_pack_str(packer, text);
        return at + text.size + 2;
    }
    td_str word = {at, strcspn(at, ",: ]}")};
    pack_word(packer, word);
    return at + word.size;
}

td_str literal_bytes(const char *text)
{
    td_packer *packer = start_packing();
    ck_assert_str_eq(pack_next(packer, text), "");
    return packed(packer);
}

const msgpack_object *parsed(td_str bytes)
{
    td_error err = {0};
    msgpack_object *object = TD_ARENA_NEW(&arena, msgpack_object, 1);
    assert_ok(td_object_read(bytes.data, bytes.size, &arena, object, &err));
    return object;
}

const msgpack_object *literal(const char *text)
{
    return parsed(literal_bytes(text));
}

td_spec spec_of(const char *text)
{
    td_error err = {0};
    td_spec spec;
    assert_ok(td_unpack_spec(literal(text), &TD_DEFAULT_LIMITS, &arena, &spec, &err));
    return spec;
}

td_str packed_value(const td_value *value, bool plain)
{
    td_packer *packer = start_packing();
    td_pack_value(packer, value, plain);
    return packed(packer);
}

td_str packed_spec(const td_spec *spec)
{
    td_packer *packer = start_packing();
    td_pack_spec(packer, td_spec_copy(spec, &arena));
    return packed(packer);
}

void assert_same(td_str got, td_str want, const char *label)
{
    if (!td_str_equal(got, want)) {
        msgpack_object_print(stderr, *parsed(got));
        fputs("\nshould be\n", stderr);
        msgpack_object_print(stderr, *parsed(want));
        fputs("\n", stderr);
        ck_abort_msg("%s: the MessagePack differs", label);
    }
}

td_code take_rows(const msgpack_object *object, td_form form, const td_spec *spec, td_arena *into,
                  td_rows *rows, td_error *err)
{
    td_limits limits = TD_DEFAULT_LIMITS;
    td_value value;
    TD_TRY(td_unpack_value(&(td_unpacker){.arena = into, .limits = &limits}, object, spec, form,
                           &value, err));
    return td_conform(&value, form, spec, &limits, into, rows, err);
}
