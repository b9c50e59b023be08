/* Scanning, parsing and the heads of messages. */
#include "base/random.h"
#include "literal.h"

static td_random dice;

static void pack_big_endian(td_packer *packer, uint64_t value, int size)
{
    for (int i = size - 1; i >= 0; i--) {
        td_pack_raw(packer, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
    }
}

/* Any format, the needlessly long ones too, written with no help from the code under test. */
static void pack_random(td_packer *packer, int depth)
{
    static const struct {
        uint8_t first, length_size, extra, children;
    } formats[] = {
        {0x05, 0, 0, 0}, {0xe3, 0, 0, 0},  {0xc0, 0, 0, 0}, {0xc2, 0, 0, 0}, {0xc3, 0, 0, 0},
        {0xa2, 0, 2, 0}, {0xc4, 1, 0, 0},  {0xc5, 2, 0, 0}, {0xc6, 4, 0, 0}, {0xc7, 1, 1, 0},
        {0xc8, 2, 1, 0}, {0xc9, 4, 1, 0},  {0xca, 0, 4, 0}, {0xcb, 0, 8, 0}, {0xcc, 0, 1, 0},
        {0xcd, 0, 2, 0}, {0xce, 0, 4, 0},  {0xcf, 0, 8, 0}, {0xd0, 0, 1, 0}, {0xd1, 0, 2, 0},
        {0xd2, 0, 4, 0}, {0xd3, 0, 8, 0},  {0xd4, 0, 2, 0}, {0xd5, 0, 3, 0}, {0xd6, 0, 5, 0},
        {0xd7, 0, 9, 0}, {0xd8, 0, 17, 0}, {0xd9, 1, 0, 0}, {0xda, 2, 0, 0}, {0xdb, 4, 0, 0},
        {0x90, 0, 0, 1}, {0x80, 0, 0, 2},  {0xdc, 2, 0, 1}, {0xdd, 4, 0, 1}, {0xde, 2, 0, 2},
        {0xdf, 4, 0, 2},
    };
    size_t pick =
        depth > 1 ? 30 + td_random_below(&dice, 6) : td_random_below(&dice, depth ? 36 : 30);
    uint64_t length = td_random_below(&dice, 4), children = formats[pick].children * length;
    bool sized = formats[pick].length_size > 0, container = formats[pick].children > 0;
    pack_big_endian(packer, formats[pick].first + (container && !sized ? length : 0), 1);
    pack_big_endian(packer, length, formats[pick].length_size);
    for (uint64_t i = 0; i < formats[pick].extra + (sized && !container ? length : 0); i++) {
        pack_big_endian(packer, td_random_next(&dice), 1);
    }
    for (uint64_t i = 0; i < children; i++) {
        pack_random(packer, depth - 1);
    }
}

static td_str repacked(const msgpack_object *object)
{
    td_packer *packer = start_packing();
    td_pack_object(packer, object);
    return packed(packer);
}

/* Feeds `first` bytes and then pieces of `step`, with more bytes waiting after the message. */
static bool scans_in_pieces(td_str bytes, size_t size, size_t first, size_t step)
{
    td_error err = {0};
    td_scanner scanner;
    td_scanner_start(&scanner, size);
    for (size_t at = 0, piece = first; at < size; at += piece, piece = step) {
        size_t used = 0;
        if (scanner.complete ||
            td_scanner_feed(&scanner, bytes.data + at, TD_MIN(piece, bytes.size - at), &used,
                            &err) ||
            used != TD_MIN(piece, size - at)) {
            return false;
        }
    }
    return scanner.complete && scanner.size == size;
}

START_TEST(agrees_with_msgpack_c_however_it_is_cut)
{
    for (int round = 0; round < 500; round++, td_arena_reset(&arena)) {
        td_packer *packer = start_packing();
        pack_random(packer, round % 4);
        size_t size = packer->out->size, offset = 0;
        td_pack_raw(packer, "\xc1\xc1", 2);
        td_str bytes = packed(packer);

        msgpack_unpacked theirs;
        msgpack_unpacked_init(&theirs);
        ck_assert_int_eq(msgpack_unpack_next(&theirs, bytes.data, size, &offset),
                         MSGPACK_UNPACK_SUCCESS);
        assert_same(repacked(parsed((td_str){bytes.data, size})), repacked(&theirs.data), "tree");
        msgpack_unpacked_destroy(&theirs);

        bool ok = scans_in_pieces(bytes, size, 1, 1);
        for (size_t cut = 0; cut <= size; cut++) {
            ok &= scans_in_pieces(bytes, size, cut, bytes.size);
        }
        ck_assert_msg(ok, "round %d", round);
    }
}
END_TEST

static td_scanner scan_whole(const char *data, size_t size)
{
    td_error err = {0};
    td_scanner scanner;
    size_t used = 0;
    td_scanner_start(&scanner, TD_GIB);
    bool passed = td_scanner_feed(&scanner, data, size, &used, &err) == TD_OK;
    scanner.complete &= passed;
    return scanner;
}

/* The second of two equal requests gets each other value at each of its bytes. */
START_TEST(a_request_that_fits_the_last_scan_scans_the_same)
{
    static const uint32_t ids[] = {5, 200, 300, 70000};
    for (int round = 0; round < 100; round++, td_arena_reset(&arena)) {
        td_packer *packer = start_packing();
        td_pack_request(packer, ids[round % 4], "append", 2);
        pack_random(packer, round % 3);
        bool ends_in_data = round % 5 == 0;
        if (ends_in_data) {
            td_pack_bin(packer, "row", 3);
        } else {
            pack_random(packer, round % 2);
        }
        td_str request = packed(packer);
        size_t size = request.size;
        char *both = td_arena_alloc(&arena, 2 * size), *next = both + size;
        memcpy(both, request.data, size);
        memcpy(next, request.data, size);
        td_scanner first = scan_whole(both, 2 * size);
        ck_assert(first.complete && td_scanner_fits_next(&first, both, 2 * size));
        ck_assert(!td_scanner_fits_next(&first, both, 2 * size - 1));

        bool ok = true;
        for (size_t at = 0; at < size; next[at] = both[at], at++) {
            for (int byte = 0; byte < 256; byte++) {
                next[at] = (char)byte;
                if (td_scanner_fits_next(&first, both, 2 * size)) {
                    td_scanner own = scan_whole(next, size);
                    ok &= own.complete && own.size == size && own.least == first.least &&
                          own.objects == first.objects && own.last_body == first.last_body;
                } else {
                    bool is_id = round % 4 == 0 ? at == 2 && byte < 0x80 : at == 3;
                    ok &= !is_id && !(ends_in_data && at >= size - 3);
                }
            }
        }
        ck_assert_msg(ok, "round %d", round);
    }
}
END_TEST

static td_code scan(td_str bytes, size_t max_size, td_error *err)
{
    td_scanner scanner;
    size_t used = 0;
    td_scanner_start(&scanner, max_size);
    return td_scanner_feed(&scanner, bytes.data, bytes.size, &used, err);
}

START_TEST(headers_are_refused_at_once)
{
    td_error err = {0};
    msgpack_object object;
    assert_fails(scan(TD_STR("\x91\xc1"), 99, &err), TD_ERR_PROTOCOL, "0xc1");
    assert_fails(scan(TD_STR("\xc6\xff\xff\xff\xff"), TD_GIB, &err), TD_ERR_LIMIT, "4294967300");
    assert_fails(scan(TD_STR("\xdf\x20\x00\x00\x00"), TD_GIB, &err), TD_ERR_LIMIT, "max_message");
    assert_fails(scan(TD_STR("\x93\xa3"), 6, &err), TD_ERR_LIMIT, "at least 7");
    assert_ok(scan(TD_STR("\x93\xa3"), 7, &err));
    assert_fails(td_object_read("\x92\x01", 2, &arena, &object, &err), TD_ERR_PROTOCOL,
                 "cut short");
    assert_fails(td_object_read("\x01\x01", 2, &arena, &object, &err), TD_ERR_PROTOCOL, "follows");

    char nested[TD_NESTING_MAX + 1];
    memset(nested, 0x91, sizeof nested);
    assert_fails(scan((td_str){nested, sizeof nested}, 99, &err), TD_ERR_LIMIT, "32 containers");
    nested[TD_NESTING_MAX] = 1;
    assert_ok(td_object_read(nested, sizeof nested, &arena, &object, &err));
}
END_TEST

static const struct message_case {
    const char *text;
    int64_t id; /* -1 for none */
    td_code code;
    bool peeks;
} message_cases[] = {
    {"[0, 4294967295, 'hello', []]", 4294967295, TD_OK, true},
    {"[2, <61>, [1]]", -1, TD_OK, true},
    {"[1, 300, nil, 5]", 300, TD_OK, false},
    {"[1, nil, [12, 'bad'], nil]", -1, TD_OK, false},
    {"[0, 4294967296, 'hello', []]", -1, TD_ERR_PROTOCOL, false},
    {"[0, -1, 'hello', []]", -1, TD_ERR_PROTOCOL, false},
    {"[0, 7, 'hello']", 7, TD_ERR_PROTOCOL, true},
    {"[0, 7, 5, []]", 7, TD_ERR_PROTOCOL, true},
    {"[0, 7, 'hello', {}]", 7, TD_ERR_PROTOCOL, true},
    {"[3, 7, 'hello', []]", -1, TD_ERR_PROTOCOL, false},
    {"[]", -1, TD_ERR_PROTOCOL, false},
    {"{method: 'hello'}", -1, TD_ERR_PROTOCOL, false},
};

START_TEST(messages_are_told_apart)
{
    const struct message_case *c = &message_cases[_i];
    td_error err = {0};
    td_message message;
    td_str bytes = literal_bytes(c->text);
    ck_assert_int_eq(td_message_from_object(parsed(bytes), &message, &err), c->code);
    ck_assert_int_eq(message.has_id ? (int64_t)message.id : -1, c->id);
    ck_assert(td_message_peek(bytes.data, bytes.size, &message) == c->peeks);
    ck_assert_int_eq(message.has_id ? (int64_t)message.id : -1, c->id);
    ck_assert(!td_message_peek(bytes.data, 1, &message));
}
END_TEST

START_TEST(errors_cross_the_wire)
{
    td_error err = {0};
    td_message message;
    td_packer *packer = start_packing();
    td_pack_error_response(packer, &(uint32_t){9}, &(td_error){TD_ERR_RANGE, "100%s wrong"},
                           TD_ERROR_AS_PAIR);
    assert_ok(td_message_from_object(parsed(packed(packer)), &message, &err));
    assert_fails(td_message_error(&message, &err), TD_ERR_RANGE, "100%s wrong");
    message.error = *literal("[0, 'fine']");
    assert_fails(td_message_error(&message, &err), TD_ERR_PROTOCOL, "[code, message]");
}
END_TEST

START_TEST(heads_are_packed)
{
    td_packer *packer = start_packing();
    td_pack_array(packer, 3);
    td_pack_request(packer, 7, "list", 0);
    td_pack_notification(packer, "flush", 0);
    td_pack_response(packer, 8);
    td_pack_bool(packer, true);
    assert_same(packed(packer),
                literal_bytes("[[0, 7, list, []], [2, flush, []], [1, 8, nil, true]]"), "heads");
}
END_TEST

START_TEST(a_message_that_is_too_large_leaves_nothing)
{
    td_error err = {0};
    td_bytes out = {0};
    td_packer packer;
    td_packer_start(&packer, &out, 4);
    td_pack_text(&packer, "abc");
    assert_ok(td_packer_finish(&packer, &err));

    td_packer_start(&packer, &out, 4);
    td_pack_text(&packer, "abcd");
    assert_fails(td_packer_finish(&packer, &err), TD_ERR_LIMIT, "max_message");

    td_value empty = td_value_dense(TD_INT8, 3, (int64_t[]){1 << 20, 1 << 20, 0}, "");
    td_packer_start(&packer, &out, TD_GIB);
    td_pack_value(&packer, &empty, true);
    assert_fails(td_packer_finish(&packer, &err), TD_ERR_LIMIT, "max_message");
    ck_assert(out.size == 4 && out.capacity < TD_MIB);
    td_bytes_free(&out);
}
END_TEST

void add_tests(TCase *tc)
{
    add_arena_fixture(tc);
    tcase_add_test(tc, agrees_with_msgpack_c_however_it_is_cut);
    tcase_add_test(tc, a_request_that_fits_the_last_scan_scans_the_same);
    tcase_add_test(tc, headers_are_refused_at_once);
    tcase_add_loop_test(tc, messages_are_told_apart, 0, TD_COUNT(message_cases));
    tcase_add_test(tc, errors_cross_the_wire);
    tcase_add_test(tc, heads_are_packed);
    tcase_add_test(tc, a_message_that_is_too_large_leaves_nothing);
}
