/* Finding the members of tuples and records, for specs and values alike. */
#ifndef TD_TENSOR_MEMBERS_H
#define TD_TENSOR_MEMBERS_H

#include "tensor/spec.h"

typedef struct td_members {
    td_structure structure;
    size_t count;
    const td_str *names;
} td_members;

/* Of a td_spec or a td_value. */
#define TD_MEMBERS(owner) ((td_members){(owner)->structure, (owner)->count, (owner)->names})

/* "an array", "a tuple" or "a record". */
const char *td_structure_name(td_structure structure);

/* Puts the name of a member, or its index if `names` is NULL, in front of the message. */
td_code td_error_in_member(td_error *err, const td_str *names, size_t index);

/* More members than max_fields are `limit`. */
td_code td_field_count_check(size_t count, const td_limits *limits, td_error *err);

/* A record's names are UTF-8 and distinct. Anything else is `invalid`. */
td_code td_member_names_check(const td_str *names, size_t count, td_error *err);

/* These fail with `invalid`. A choice names at least one member, and none twice. */
td_code td_members_find(td_members members, td_member_key key, size_t *index, td_error *err);
td_code td_members_choose(td_members members, td_member_keys fields, td_arena *arena,
                          const size_t **indices, td_error *err);

/* Finds many names in one record, in O(log count) each. Start with {.members = members}. */
typedef struct td_member_index {
    td_members members;
    const td_str **sorted; /* made in the arena when first needed */
} td_member_index;

/* Sets `found` to the member count if there is no such name. `guess` is tried first. */
td_code td_member_index_find(td_member_index *index, td_str name, size_t guess, td_arena *arena,
                             size_t *found, td_error *err);

/* Sets order[i] to the place in `names` of the record's member i. A missing or extra name is
 * `shape`, and a repeated one `invalid`. */
td_code td_member_index_match(td_member_index *index, const td_str *names, size_t count,
                              td_arena *arena, size_t *order, td_error *err);

#endif
