#include "daemon/filter/compare.h"

#include <math.h>
#include <stdio.h>

#include "protocol/unpack.h"

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : (uint8_t)letter;
}

static int compare_text(td_str a, td_str b)
{
    for (size_t i = 0; i < TD_MIN(a.size, b.size); i++) {
        if (lower(a.data[i]) != lower(b.data[i])) {
            return lower(a.data[i]) - lower(b.data[i]);
        }
    }
    return (a.size > b.size) - (a.size < b.size);
}

/* Unless `whole`, the pattern has a star at each end. A mismatch goes back to the latest star. */
static bool matches(td_str text, td_str pattern, bool whole)
{
    size_t p = 0, t = 0, after_star = 0, star_match = 0;
    bool has_star = !whole;
    while (t < text.size && (whole || p < pattern.size)) {
        if (p < pattern.size && pattern.data[p] == '*') {
            has_star = true;
            after_star = ++p;
            star_match = t;
        } else if (p < pattern.size && lower(pattern.data[p]) == lower(text.data[t])) {
            p++;
            t++;
        } else if (has_star) {
            p = after_star;
            t = ++star_match;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*') {
        p++;
    }
    return p == pattern.size;
}

bool td_name_contains(td_str name, td_str pattern)
{
    return matches(name, pattern, false);
}

static bool is_float(const msgpack_object *value)
{
    return value->type == MSGPACK_OBJECT_FLOAT32 || value->type == MSGPACK_OBJECT_FLOAT64;
}

static bool as_number(const msgpack_object *value, long double *number)
{
    switch (value->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        *number = value->via.boolean;
        return true;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *number = value->via.u64;
        return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *number = value->via.i64;
        return true;
    default:
        *number = is_float(value) ? value->via.f64 : 0;
        return is_float(value);
    }
}

static unsigned outcome_of(long double a, long double b)
{
    return a < b ? TD_BELOW : a > b ? TD_ABOVE : a == b || (isnan(a) && isnan(b)) ? TD_SAME : 0;
}

static bool is_word(const td_literal *literal, const char *word)
{
    return compare_text(literal->text, td_str_from(word)) == 0;
}

/* Settings often reach us as text, so "1e-3" is a number too, unless the literal is in quotes. */
static unsigned weigh_text(td_str text, const td_literal *literal, bool for_equality)
{
    long double number = 0;
    if (literal->is_number && !literal->quoted) {
        return td_text_as_number(text, &number) ? outcome_of(number, literal->number) : 0;
    }
    if (for_equality) {
        return matches(text, literal->text, true) ? TD_SAME : 0;
    }
    return outcome_of(compare_text(text, literal->text), 0);
}

static unsigned weigh_number(const msgpack_object *value, long double number,
                             const td_literal *literal, bool for_equality)
{
    if (literal->is_number) {
        return is_float(value) && number == literal->as_float32
                   ? TD_SAME
                   : outcome_of(number, literal->number);
    }
    if (value->type == MSGPACK_OBJECT_BOOLEAN) {
        return weigh_text(value->via.boolean ? TD_STR("true") : TD_STR("false"), literal,
                          for_equality);
    }
    if (!literal->has_star || !for_equality) {
        return 0;
    }
    char shown[32];
    snprintf(shown, sizeof shown, "%.*Lg", is_float(value) ? 6 : 20, number);
    return weigh_text(td_str_from(shown), literal, true);
}

static bool meets(const msgpack_object *value, const td_literal *literal, unsigned accepts);

static bool is_list_of(const msgpack_object *value, const td_literal *list)
{
    bool same = value->type == MSGPACK_OBJECT_ARRAY && value->via.array.size == list->count;
    for (size_t i = 0; same && i < list->count; i++) {
        same = meets(&value->via.array.ptr[i], &list->items[i], TD_SAME);
    }
    return same;
}

static bool meets(const msgpack_object *value, const td_literal *literal, unsigned accepts)
{
    bool for_equality = accepts == TD_SAME;
    long double number = 0;
    td_str text;
    if (literal->items) {
        return is_list_of(value, literal);
    }
    if (value->type == MSGPACK_OBJECT_NIL) {
        return for_equality && !literal->quoted &&
               (is_word(literal, "null") || is_word(literal, "none"));
    }
    if (as_number(value, &number)) {
        return weigh_number(value, number, literal, for_equality) & accepts;
    }
    if (td_object_text(value, &text)) {
        return weigh_text(text, literal, for_equality) & accepts;
    }
    for (uint32_t i = 0; value->type == MSGPACK_OBJECT_ARRAY && i < value->via.array.size; i++) {
        if (meets(&value->via.array.ptr[i], literal, accepts)) {
            return true;
        }
    }
    return for_equality && is_word(literal, "*");
}

bool td_value_meets(const msgpack_object *value, const td_term *term)
{
    return meets(value, &term->value, term->accepts);
}

typedef struct sort_key {
    enum {
        NUMBER,
        TEXT,
        LIST,
        NO_ORDER
    } rank;
    long double number;
    td_str text;
} sort_key;

static sort_key key_of(const msgpack_object *value)
{
    sort_key key = {.rank = value->type == MSGPACK_OBJECT_ARRAY ? LIST : NO_ORDER};
    if (as_number(value, &key.number)) {
        key.rank = isnan(key.number) ? NO_ORDER : NUMBER;
    } else if (td_object_text(value, &key.text)) {
        key.rank = TEXT;
    }
    return key;
}

static int compare_lists(const msgpack_object_array *a, const msgpack_object_array *b)
{
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < TD_MIN(a->size, b->size); i++) {
        order = td_values_order(&a->ptr[i], &b->ptr[i], false);
    }
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

int td_values_order(const msgpack_object *a, const msgpack_object *b, bool descending)
{
    sort_key x = key_of(a), y = key_of(b);
    if (x.rank != y.rank || x.rank == NO_ORDER) {
        return (int)x.rank - (int)y.rank;
    }
    int order = x.rank == NUMBER ? (x.number > y.number) - (x.number < y.number)
                : x.rank == TEXT ? compare_text(x.text, y.text)
                                 : compare_lists(&a->via.array, &b->via.array);
    return descending ? -order : order;
}
