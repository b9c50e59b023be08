#ifndef TD_BASE_ERROR_H
#define TD_BASE_ERROR_H

#include <stdbool.h>
#include <tensord/types.h>

#include "base/macros.h"
#include "base/memory.h"

/* Whatever the arguments hold, the message is left valid UTF-8 with no control characters. The
 * error is left with no data. */
__attribute__((cold)) void td_error_set(td_error *err, td_code code, const char *format, ...)
    TD_PRINTF(3);

/* These keep the data, and return the code. The first puts "CONTEXT: " in front of the message. The
 * second adds to its end, and cuts the old message if both do not fit. */
__attribute__((cold)) td_code td_error_prefix(td_error *err, const char *format, ...) TD_PRINTF(2);
__attribute__((cold)) td_code td_error_append(td_error *err, const char *format, ...) TD_PRINTF(2);

/* td_error's size is fixed for good, so its data takes the last bytes of `message`. A key that is
 * there already keeps its value, and what does not fit is left out. */
#define TD_ERROR_DATA_SIZE 128
void td_error_add_number(td_error *err, const char *key, int64_t number);
void td_error_add_text(td_error *err, const char *key, const char *text);

typedef struct td_error_datum {
    const char *key, *text; /* `text` is NULL for a number */
    int64_t number;
} td_error_datum;

/* Steps through the data, from an `*offset` of 0. */
bool td_error_next_datum(const td_error *err, size_t *offset, td_error_datum *datum);

/* Fills `err` and yields the code. Macros, so that analysers see that the result is a failure. */
#define td_fail(err, code, ...) (td_error_set(err, code, __VA_ARGS__), (td_code)(code))

/* For a stated limit, such as "max_rank". `got` may be TD_NOT_KNOWN. */
#define td_fail_limit(err, limit, max, got, ...)                                                   \
    (td_error_set(err, TD_ERR_LIMIT, __VA_ARGS__), td_error_add_limit(err, limit, max, got),       \
     TD_ERR_LIMIT)
#define TD_NOT_KNOWN SIZE_MAX
void td_error_add_limit(td_error *err, const char *limit, size_t max, size_t got);

/* After an allocation has failed on this thread. If a budget refused it, this gives the figures. */
#define td_fail_memory(err) (td_error_set_memory(err), TD_ERR_LIMIT)
__attribute__((cold)) void td_error_set_memory(td_error *err);
void td_error_set_shortage(td_error *err, td_shortage shortage);

/* Returns early on failure, so it belongs only where nothing needs freeing. */
#define TD_TRY(call)                                                                               \
    do {                                                                                           \
        td_code try_code_ = (call);                                                                \
        if (TD_UNLIKELY(try_code_ != TD_OK)) {                                                     \
            return try_code_;                                                                      \
        }                                                                                          \
    } while (0)

#endif
