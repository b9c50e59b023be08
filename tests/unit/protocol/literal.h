/* MessagePack written as text: JSON with 'single quotes' and nil, where <01ff> is a bin, (01ff) an
 * ext of type 1, 1.5f a float32, and a key that is a plain word needs no quotes. */
#ifndef TD_TEST_LITERAL_H
#define TD_TEST_LITERAL_H

#include "protocol/message.h"
#include "protocol/pack.h"
#include "protocol/unpack.h"
#include "support/suite.h"

/* Everything here lives in this arena, which add_arena_fixture frees after each test. */
extern td_arena arena;
void add_arena_fixture(TCase *tc);

td_str literal_bytes(const char *text);
const msgpack_object *literal(const char *text);
const msgpack_object *parsed(td_str bytes);

td_spec spec_of(const char *text);

/* Starts a packer, and ends it with the bytes that it packed. */
td_packer *start_packing(void);
td_str packed(td_packer *packer);

td_str packed_value(const td_value *value, bool plain);
td_str packed_spec(const td_spec *spec);

/* Prints both as MessagePack if they differ. */
void assert_same(td_str got, td_str want, const char *label);

/* What the daemon does with the value of an append or extend. */
td_code take_rows(const msgpack_object *object, td_form form, const td_spec *spec, td_arena *into,
                  td_rows *rows, td_error *err);

#endif
