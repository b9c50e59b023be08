#ifndef TD_TEST_SUITE_H
#define TD_TEST_SUITE_H

#include <check.h>
#include <stdbool.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"

/* Each test program defines this, and adds its tests to `tc`. */
void add_tests(TCase *tc);

/* True under an emulator, where it also says that this test is skipped, and why. */
bool skips_if_emulated(const char *reason);
#define NO_TRIMMING "qemu-user has no MADV_REMOVE, and no mremap from a size of 0"

/* Both expect a td_error named `err` in scope. */
#define assert_ok(call) ck_assert_msg((call) == TD_OK, "%s: %s", #call, err.message)
#define assert_fails(call, want, says)                                                             \
    ck_assert_msg((call) == (want) && strstr(err.message, says), "%s: code %d, \"%s\"", #call,     \
                  err.code, err.message)

#endif
