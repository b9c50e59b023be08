#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"

bool skips_if_emulated(const char *reason)
{
    if (TD_EMULATED) {
        fprintf(stderr, "SKIPPED %s: %s\n", tcase_name(), reason);
    }
    return TD_EMULATED;
}

int main(void)
{
    TCase *tc = tcase_create("core");
    tcase_set_timeout(tc, 120);
    add_tests(tc);

    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tc);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
