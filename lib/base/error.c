#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/str.h"

#define TEXT_SIZE (TD_MESSAGE_MAX - TD_ERROR_DATA_SIZE)

/* Each datum is one of these, its key and a NUL, then an int64 or a text and a NUL. */
enum {
    END_OF_DATA,
    NUMBER,
    TEXT
};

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
        [TD_ERR_FULL] = "full",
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

static void set_message(td_error *err, char *message)
{
    make_printable(message);
    memcpy(err->message, message, strlen(message) + 1);
}

void td_error_set(td_error *err, td_code code, const char *format, ...)
{
    char message[TEXT_SIZE]; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    set_message(err, message);
    err->code = code;
    memset(err->message + TEXT_SIZE, END_OF_DATA, TD_ERROR_DATA_SIZE);
}

td_code td_error_prefix(td_error *err, const char *format, ...)
{
    char message[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    size_t size = strlen(message);
    if (snprintf(message + size, sizeof message - size, ": %s", err->message) >= 0) {
        set_message(err, message);
    }
    return err->code;
}

td_code td_error_append(td_error *err, const char *format, ...)
{
    char ending[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ending, sizeof ending, format, arguments);
    va_end(arguments);
    size_t size = strlen(ending) + 1;
    memcpy(err->message + strnlen(err->message, TEXT_SIZE - size), ending, size);
    make_printable(err->message);
    return err->code;
}

/* A program may pass an error that it filled itself, so nothing is assumed of these bytes. */
bool td_error_next_datum(const td_error *err, size_t *offset, td_error_datum *datum)
{
    const char *data = err->message + TEXT_SIZE, *end = data + TD_ERROR_DATA_SIZE;
    const char *kind = data + *offset;
    if (kind == end || (*kind != NUMBER && *kind != TEXT)) {
        return false;
    }
    const char *key_end = memchr(kind, 0, (size_t)(end - kind));
    const char *value = key_end ? key_end + 1 : end;
    size_t room = (size_t)(end - value);
    size_t size = *kind == NUMBER ? sizeof datum->number : strnlen(value, room) + 1;
    if (size > room) {
        return false;
    }
    *datum = (td_error_datum){.key = kind + 1, .text = *kind == TEXT ? value : NULL, .number = -1};
    if (*kind == NUMBER) {
        memcpy(&datum->number, value, size);
    }
    *offset = (size_t)(value + size - data);
    return true;
}

/* If there is none, `*offset` is left at the end of the data. */
static td_error_datum find_datum(const td_error *err, const char *key, size_t *offset)
{
    for (td_error_datum datum; td_error_next_datum(err, offset, &datum);) {
        if (strcmp(datum.key, key) == 0) {
            return datum;
        }
    }
    return (td_error_datum){.number = -1};
}

int64_t td_error_number(const td_error *err, const char *key)
{
    return find_datum(err, key, &(size_t){0}).number;
}

const char *td_error_text(const td_error *err, const char *key)
{
    return find_datum(err, key, &(size_t){0}).text;
}

static char *add_datum(td_error *err, char kind, const char *key, const void *value, size_t size)
{
    size_t offset = 0, key_size = strlen(key) + 1;
    if (find_datum(err, key, &offset).key || 1 + key_size + size > TD_ERROR_DATA_SIZE - offset) {
        return NULL;
    }
    char *datum = err->message + TEXT_SIZE + offset;
    datum[0] = kind;
    memcpy(datum + 1, key, key_size);
    return memcpy(datum + 1 + key_size, value, size);
}

void td_error_add_number(td_error *err, const char *key, int64_t number)
{
    add_datum(err, NUMBER, key, &number, sizeof number);
}

void td_error_add_text(td_error *err, const char *key, const char *text)
{
    char *added = add_datum(err, TEXT, key, text, strlen(text) + 1);
    if (added) {
        make_printable(added);
    }
}

void td_error_add_limit(td_error *err, const char *limit, size_t max, size_t got)
{
    td_error_add_text(err, "limit", limit);
    td_error_add_number(err, "max", (int64_t)TD_MIN(max, INT64_MAX));
    if (got != TD_NOT_KNOWN) {
        td_error_add_number(err, "got", (int64_t)TD_MIN(got, INT64_MAX));
    }
}

void td_error_set_memory(td_error *err)
{
    td_error_set_shortage(err, td_budget_last_shortage());
}

void td_error_set_shortage(td_error *err, td_shortage shortage)
{
    if (!shortage.limit) {
        td_error_set(err, TD_ERR_LIMIT, "out of memory: the system has no more to give");
        return;
    }
    td_error_set(
        err, TD_ERR_LIMIT,
        "out of memory: %zu more bytes would pass max_memory (%zu of %zu bytes are in use, "
        "and the last %zu are kept in reserve); to make room, delete or drain buffers, or "
        "raise max_memory",
        shortage.wanted, shortage.used, shortage.limit, shortage.headroom);
    td_error_add_limit(err, "max_memory", shortage.limit, shortage.wanted);
    td_error_add_number(err, "used", (int64_t)shortage.used);
}
