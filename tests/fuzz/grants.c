/* Any bytes as a file of grants, and the promises of whatever that yields. */
#include <stdio.h>

#include "daemon/access/rights.h"
#include "harness.h"

static void check_names(const td_rights *rights, td_str name)
{
    char metric[TD_NAME_MAX + sizeof "/key"];
    td_error err;
    if (td_name_check(name, &err) != TD_OK) {
        return;
    }
    snprintf(metric, sizeof metric, "%.*s/key", (int)name.size, name.data);
    for (td_right right = TD_READ; right <= TD_ADMINISTER; right++) {
        harness_require(!td_rights_allow(rights, right, name, true) ||
                            td_rights_allow(rights, right, td_str_from(metric), false),
                        "the right on a run to cover its metrics");
        harness_require(!td_rights_allow(rights, right, name, false) ||
                            td_rights_allow(rights, TD_READ, name, false),
                        "every right to include reading");
    }
}

static void check_tokens(const td_grants *grants)
{
    for (size_t i = 0; i < TD_ITEM_COUNT(grants->grantees, td_grantee); i++) {
        const td_grantee *grantee = &TD_ITEMS(grants->grantees, td_grantee)[i];
        td_rights rights = td_rights_of_token(grants, grantee->token);
        const td_grant *grant = td_rights_next(&rights, &(size_t){0});
        harness_require(grant == (grantee->kind == TD_A_TOKEN
                                      ? &TD_ITEMS(grants->grants, td_grant)[grantee->grant]
                                      : NULL),
                        "a token, and nothing else, to lead to its grant");
        for (size_t k = 0; grant && k < grant->rule_count; k++) {
            td_str pattern = grant->rules[k].pattern;
            check_names(&rights, pattern);
            check_names(&rights, (td_str){pattern.data, pattern.size - TD_MIN(pattern.size, 2)});
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    td_budget budget = {.limit = 16 * TD_MIB};
    td_grants *grants = NULL;
    td_error err;
    if (td_grants_parse((td_str){(const char *)data, size}, &budget, &grants, &err) == TD_OK) {
        check_tokens(grants);
    } else {
        harness_require(!strstr(err.message, "secret"), "an error to quote nothing of the file");
    }
    td_grants_free(grants);
    harness_require(budget.used == 0, "all memory to be given back");
    return 0;
}
