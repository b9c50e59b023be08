#ifndef TD_TEST_SUITE_H
#define TD_TEST_SUITE_H

#include <check.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"

/* Each test program defines this, and adds its tests to `tc`. */
void add_tests(TCase *tc);

/* Both expect a td_error named `err` in scope. */
#define assert_ok(call) ck_assert_msg((call) == TD_OK, "%s: %s", #call, err.message)
#define assert_fails(call, want, says)                                                             \
    ck_assert_msg((call) == (want) && strstr(err.message, says), "%s: code %d, \"%s\"", #call,     \
                  err.code, err.message)

#endif
