#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/str.h"

const char *td_code_name(td_code code)
{
    static const char *const names[] = {
        [TD_OK] = "ok",
        [TD_ERR_INVALID] = "invalid",
        [TD_ERR_UNKNOWN_METHOD] = "unknown_method",
        [TD_ERR_NOT_FOUND] = "not_found",
        [TD_ERR_EXISTS] = "exists",
        [TD_ERR_SHAPE] = "shape",
        [TD_ERR_DTYPE] = "dtype",
        [TD_ERR_LIMIT] = "limit",
        [TD_ERR_TIMEOUT] = "timeout",
        [TD_ERR_DENIED] = "denied",
        [TD_ERR_IO] = "io",
        [TD_ERR_RANGE] = "range",
        [TD_ERR_PROTOCOL] = "protocol",
        [TD_ERR_CONNECTION] = "connection",
        [TD_ERR_INTERRUPTED] = "interrupted",
    };
    return (size_t)code < TD_COUNT(names) && names[code] ? names[code] : "unknown";
}

/* Messages quote what users sent, and may be cut in the middle of a character. */
static void make_printable(char *message)
{
    size_t size = strlen(message);
    for (size_t at = 0; at < size;) {
        uint32_t point = 0;
        size_t width = td_utf8_next((td_str){message + at, size - at}, &point);
        if (width == 0 || td_is_control(point)) {
            width = TD_MAX(width, 1);
            memset(message + at, '?', width);
        }
        at += width;
    }
}

void td_error_set(td_error *err, td_code code, const char *format, ...)
{
    char message[TD_MESSAGE_MAX]; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);
    err->code = code;
    memcpy(err->message, message, strlen(message) + 1);
}

td_code td_error_prefix(td_error *err, const char *format, ...)
{
    char context[TD_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    td_error_set(err, err->code, "%s: %s", context, err->message);
    return err->code;
}
