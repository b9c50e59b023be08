#include "cli/json/read.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "cli/status.h"

#define QUOTED_MAX 60
/* No integer shorter than this passes 64 bits, nor does a float without an exponent overflow. */
#define SAFE_LENGTH 20

static td_code check_number(const char *text, size_t length, td_error *err)
{
    bool integer = strspn(text, "-0123456789") == length;
    int quoted = (int)TD_MIN(length, QUOTED_MAX);
    if (integer && length >= SAFE_LENGTH) {
        errno = 0;
        (void)(text[0] == '-' ? (uint64_t)strtoll(text, NULL, 10) : strtoull(text, NULL, 10));
        if (errno == ERANGE) {
            return td_fail(err, TD_ERR_DTYPE,
                           "the integer %.*s does not fit in 64 bits; add .0 to make it a float",
                           quoted, text);
        }
    } else if (!integer && isinf(strtod(text, NULL))) {
        return td_fail(err, TD_ERR_DTYPE, "the number %.*s is too large for float64", quoted, text);
    }
    return TD_OK;
}

/* The UTF-16 unit of the \u escape at `at`, or -1 if there is none. */
static long escaped_unit(const char *at)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u') {
        return -1;
    }
    memcpy(digits, at + 2, 4);
    return strtol(digits, NULL, 16);
}

/* Moves `*at` from a well-formed string's opening quote to its closing one. */
static td_code check_string(const char **at, td_error *err)
{
    bool has_nul = false, pair_is_open = false;
    const char *next = *at;
    do {
        next += escaped_unit(next) >= 0 ? 6 : *next == '\\' ? 2 : 1;
        long unit = escaped_unit(next);
        if (pair_is_open != (unit >= 0xdc00 && unit <= 0xdfff)) {
            return td_fail(err, TD_ERR_DTYPE, "a string holds half of a surrogate pair");
        }
        pair_is_open = unit >= 0xd800 && unit <= 0xdbff;
        has_nul |= unit == 0;
    } while (*next != '"');
    *at = next;
    bool is_key = next[1 + strspn(next + 1, " \t\r\n")] == ':';
    return has_nul && is_key ? td_fail(err, TD_ERR_DTYPE, "a key cannot hold \\u0000") : TD_OK;
}

/* json-c accepts these, and then clamps a long integer, makes an infinity of a large float, cuts a
 * key at a NUL, and replaces half of a surrogate pair. */
static td_code check_nothing_lost(const char *json, td_error *err)
{
    for (const char *at = json; *at; at++) {
        if (*at == '\'') {
            return td_fail(err, TD_ERR_INVALID, "expected JSON, got a key in single quotes");
        }
        if (*at == '"') {
            TD_TRY(check_string(&at, err));
        } else if (isdigit((uint8_t)at[at[0] == '-'])) {
            size_t length = strspn(at, "+-.0123456789eE");
            if (length >= SAFE_LENGTH || strspn(at, "-.0123456789") < length) {
                TD_TRY(check_number(at, length, err));
            }
            at += length - 1;
        }
    }
    return TD_OK;
}

static td_code explain_refusal(json_tokener *tokener, td_str text, td_error *err)
{
    enum json_tokener_error error = json_tokener_get_error(tokener);
    size_t end = TD_MIN(json_tokener_get_parse_end(tokener), text.size), start = end;
    /* Newer versions of json-c refuse a long integer themselves, and stop just after it. */
    while (start > 0 && strchr("-0123456789", text.data[start - 1])) {
        start--;
    }
    if (start == 0 || strchr("[,: \t\r\n", text.data[start - 1])) {
        TD_TRY(check_number(text.data + start, end - start, err));
    }
    return td_fail(err, TD_ERR_INVALID, "expected JSON, got '%.*s%s' (%s at byte %zu)", QUOTED_MAX,
                   text.data, text.size > QUOTED_MAX ? "..." : "", json_tokener_error_desc(error),
                   end + 1);
}

td_code parse_json(td_str text, json_object **value, td_error *err)
{
    static json_tokener *tokener;
    if (!tokener) {
        tokener = checked(json_tokener_new_ex(TD_NESTING_MAX));
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    }
    *value = NULL;
    if (text.size >= INT_MAX) {
        return td_fail(err, TD_ERR_LIMIT, "expected less than 2 GiB of JSON");
    }
    if (memchr(text.data, '\0', text.size) || !td_utf8_valid(text)) {
        return td_fail(err, TD_ERR_INVALID, "expected JSON in UTF-8, got other bytes");
    }
    json_tokener_reset(tokener);
    *value = json_tokener_parse_ex(tokener, text.data, (int)text.size + 1);
    td_code code = json_tokener_get_error(tokener) == json_tokener_success
                       ? check_nothing_lost(text.data, err)
                       : explain_refusal(tokener, text, err);
    if (code != TD_OK) {
        json_object_put(*value);
        *value = NULL;
    }
    return code;
}

static void pack_members(td_packer *packer, json_object *map)
{
    td_pack_map(packer, (size_t)json_object_object_length(map));
    json_object_iter member;
    json_object_object_foreachC(map, member)
    {
        td_pack_text(packer, member.key);
        pack_json(packer, member.val);
    }
}

void pack_json(td_packer *packer, json_object *value)
{
    switch (json_object_get_type(value)) {
    case json_type_null:
        td_pack_nil(packer);
        break;
    case json_type_boolean:
        td_pack_bool(packer, json_object_get_boolean(value));
        break;
    case json_type_double:
        td_pack_double(packer, json_object_get_double(value));
        break;
    case json_type_int:
        if (json_object_get_int64(value) < 0) {
            td_pack_int(packer, json_object_get_int64(value));
        } else {
            td_pack_uint(packer, json_object_get_uint64(value));
        }
        break;
    case json_type_string:
        td_pack_str(packer, (td_str){json_object_get_string(value),
                                     (size_t)json_object_get_string_len(value)});
        break;
    case json_type_array:
        td_pack_array(packer, json_object_array_length(value));
        for (size_t i = 0; i < json_object_array_length(value); i++) {
            pack_json(packer, json_object_array_get_idx(value, i));
        }
        break;
    case json_type_object:
        pack_members(packer, value);
        break;
    }
}
