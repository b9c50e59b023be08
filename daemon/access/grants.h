/* The file that --grants names. docs/access.md gives its form. */
#ifndef TD_DAEMON_GRANTS_H
#define TD_DAEMON_GRANTS_H

#include "base/bytes.h"
#include "store/quota.h"

#define TD_GRANTS_MAX 1024
#define TD_GRANT_NAME_MAX 64
#define TD_GRANTS_FILE_MAX TD_MIB

/* Each includes those before it. */
typedef enum td_right {
    TD_NO_RIGHT,
    TD_READ,
    TD_WRITE,
    TD_ADMINISTER,
} td_right;

const char *td_right_name(td_right right);

typedef struct td_rule {
    td_str pattern;
    td_right right;
    bool is_open; /* it ends in a wildcard *, so it covers all that is under what it matches */
} td_rule;

typedef struct td_grant {
    char name[TD_GRANT_NAME_MAX + 1];
    const td_rule *rules;
    size_t rule_count;
    td_usage most;
    size_t line;
} td_grant;

typedef enum td_grantee_kind {
    TD_A_TOKEN,
    TD_A_USER,
    TD_A_GROUP,
} td_grantee_kind;

typedef struct td_grantee {
    td_grantee_kind kind;
    td_str token;
    uint32_t id;
    size_t grant; /* its index */
} td_grantee;

typedef struct td_grants {
    td_bytes text;                            /* which the patterns and tokens lie in */
    td_bytes grants, rules, grantees, quotas; /* arrays; the last has the grants with a cap */
} td_grants;

/* An error gives the line, but none of its text, since any of that may be a token. */
td_code td_grants_parse(td_str text, td_budget *budget, td_grants **grants, td_error *err);
td_code td_grants_read(const char *path, td_budget *budget, td_grants **grants, td_error *err);

/* NULL is harmless. */
void td_grants_free(td_grants *grants);

/* A run is covered only with every name that its metrics could have. */
bool td_grant_allows(const td_grant *grant, td_right right, td_str name, bool is_run);

/* The time does not depend on what the secret holds. */
bool td_token_matches(td_str secret, td_str offered);

/* NULL if no grant has it. */
const td_grantee *td_grants_find_token(const td_grants *grants, td_str token);

#endif
