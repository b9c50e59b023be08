#ifndef TD_BASE_STR_H
#define TD_BASE_STR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

/* Borrowed bytes with no terminator. Where a string is optional, NULL data means absent. */
typedef struct td_str {
    const char *data;
    size_t size;
} td_str;

#define TD_STR(literal) ((td_str){literal, sizeof(literal) - 1})
#define TD_STR_INIT(literal) {literal, sizeof(literal) - 1}

/* The arguments for "%.*s" in a message, cut so that a long name leaves room for the cause. */
#define TD_STR_ARG(str) (int)TD_MIN((str).size, 200), (str).data

static inline td_str td_str_from(const char *text)
{
    return (td_str){text, text ? strlen(text) : 0};
}

static inline bool td_str_equal(td_str a, td_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool td_str_is(td_str str, const char *text)
{
    return td_str_equal(str, (td_str){text, strlen(text)});
}

/* Byte order. */
int td_str_compare(td_str a, td_str b);

/* Decodes the first code point, and returns its width: 0 if the text is empty or not UTF-8. */
size_t td_utf8_next(td_str text, uint32_t *point);
bool td_utf8_valid(td_str text);

static inline bool td_is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point <= 0x9f);
}

/* Whether a terminal would act on the character, or reorder the text around it. */
static inline bool td_is_unprintable(uint32_t point)
{
    bool separates_or_reorders =
        (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return td_is_control(point) || separates_or_reorders;
}

#endif
