#include "daemon/access/grants.h"

#include "base/name.h"

const char *td_right_name(td_right right)
{
    static const char *const names[] = {"use", "read", "write", "administer"};
    return names[right];
}

bool td_grant_allows(const td_grant *grant, td_right right, td_str name, bool is_run)
{
    char folder[TD_NAME_MAX + 1];
    if (is_run) {
        if (name.size > TD_NAME_MAX) {
            return false;
        }
        *(char *)mempcpy(folder, name.data, name.size) = '/';
        name = (td_str){folder, name.size + 1};
    }
    for (size_t i = 0; i < grant->rule_count; i++) {
        const td_rule *rule = &grant->rules[i];
        if (rule->right >= right && (rule->is_open || !is_run) &&
            td_pattern_matches(rule->pattern, name)) {
            return true;
        }
    }
    return false;
}

bool td_token_matches(td_str secret, td_str offered)
{
    volatile size_t difference = secret.size ^ offered.size;
    for (size_t i = 0; i < secret.size; i++) {
        difference |= (unsigned char)(secret.data[i] ^ (i < offered.size ? offered.data[i] : 0));
    }
    return secret.size > 0 && difference == 0;
}

const td_grantee *td_grants_find_token(const td_grants *grants, td_str token)
{
    const td_grantee *all = TD_ITEMS(grants->grantees, td_grantee), *found = NULL;
    for (size_t i = 0; i < TD_ITEM_COUNT(grants->grantees, td_grantee); i++) {
        found = td_token_matches(all[i].token, token) ? &all[i] : found;
    }
    return found;
}
