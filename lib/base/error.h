#ifndef TD_BASE_ERROR_H
#define TD_BASE_ERROR_H

#include <tensord/types.h>

#include "base/macros.h"

/* Whatever the arguments hold, the message is left valid UTF-8 with no control characters. */
__attribute__((cold)) void td_error_set(td_error *err, td_code code, const char *format, ...)
    TD_PRINTF(3);

/* Puts "CONTEXT: " in front of the message, and returns the error's code. */
__attribute__((cold)) td_code td_error_prefix(td_error *err, const char *format, ...) TD_PRINTF(2);

/* Fills `err` and yields the code. A macro, so that analysers see that the result is a failure. */
#define td_fail(err, code, ...) (td_error_set(err, code, __VA_ARGS__), (td_code)(code))

#define TD_OUT_OF_MEMORY "out of memory: this would pass max_memory or what the system has"
#define td_fail_memory(err) td_fail(err, TD_ERR_LIMIT, TD_OUT_OF_MEMORY)

/* Returns early on failure, so it belongs only where nothing needs freeing. */
#define TD_TRY(call)                                                                               \
    do {                                                                                           \
        td_code try_code_ = (call);                                                                \
        if (TD_UNLIKELY(try_code_ != TD_OK)) {                                                     \
            return try_code_;                                                                      \
        }                                                                                          \
    } while (0)

#endif
