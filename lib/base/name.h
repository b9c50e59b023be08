/* Names of buffers and runs, and the patterns that match them. */
#ifndef TD_BASE_NAME_H
#define TD_BASE_NAME_H

#include "base/error.h"
#include "base/str.h"

#define TD_NAME_MAX 1024

td_code td_name_check(td_str name, td_error *err);
td_code td_pattern_check(td_str pattern, td_error *err);

/* `pattern` has passed td_pattern_check. An absent one matches every name. */
bool td_pattern_matches(td_str pattern, td_str name);

/* What every match starts with, so that an ordered index can skip the other names. */
td_str td_pattern_prefix(td_str pattern);

/* Chooses among names. {0} passes all. */
typedef struct td_sieve {
    bool (*passes)(const void *context, td_str name, bool is_run);
    const void *context;
} td_sieve;

static inline bool td_sieve_passes(td_sieve sieve, td_str name, bool is_run)
{
    return !sieve.passes || sieve.passes(sieve.context, name, is_run);
}

#endif
