/* Specs: what one row is. */
#ifndef TD_TENSOR_SPEC_H
#define TD_TENSOR_SPEC_H

#include "tensor/dtype.h"
#include "tensor/shape.h"

/* A view. An array whose dtype and rank are both unknown is the spec {}, which a first row may
 * settle into a tuple or record too. */
typedef struct td_spec {
    td_structure structure;

    td_dtype dtype;
    bool dtype_guessed; /* taken from the first row, so a refusal can advise declaring it */
    td_shape shape;
    const uint8_t *layout; /* minor to major; NULL if row-major or not given */

    size_t count;
    const struct td_spec *members;
    const td_str *names; /* of a record's members */
} td_spec;

#define TD_OPEN_SPEC ((td_spec){.shape = {.rank = TD_UNKNOWN_RANK}})

/* One step into a tuple or record: a member's name, or its index if `name.data` is NULL. */
typedef struct td_member_key {
    td_str name;
    int64_t index;
} td_member_key;

/* A path to a nested member (the option `field`), or a choice of top-level ones (`fields`).
 * `keys` is NULL when the option is absent. */
typedef struct td_member_keys {
    const td_member_key *keys;
    size_t count;
} td_member_keys;

/* Whether it is {}. */
static inline bool td_spec_is_open(const td_spec *spec)
{
    return spec->structure == TD_ARRAY && spec->dtype == TD_DTYPE_UNKNOWN &&
           spec->shape.rank == TD_UNKNOWN_RANK;
}

/* Whether every dtype and rank is known. */
bool td_spec_is_settled(const td_spec *spec);

/* Holds a spec to the protocol's rules (`invalid`) and to the limits (`limit`). */
td_code td_spec_check(const td_spec *spec, const td_limits *limits, td_error *err);

/* All of that but td_named_check_spec, and so it takes no memory. */
td_code td_spec_check_form(const td_spec *spec, const td_limits *limits, td_error *err);

/* The rule of `exist_ok`, but for op and max_rows. A mismatch is `exists`. A layout in `asked`
 * counts as given even if it is the default: td_unpack_spec keeps it, and copies drop it. */
td_code td_spec_check_compatible(const td_spec *held, const td_spec *asked, td_error *err);

/* Fails with `invalid`. */
td_code td_spec_find_field(const td_spec *spec, td_member_keys path, const td_spec **found,
                           td_error *err);

/* A checked copy of `spec` in which the array at `path` has `shape` merged into its own. */
td_code td_spec_with_shape(const td_spec *spec, td_member_keys path, const td_shape *shape,
                           const td_limits *limits, td_arena *arena, const td_spec **changed,
                           td_error *err);

/* A deep copy in one block: `memory` is aligned as malloc's is, and has td_spec_size bytes. */
size_t td_spec_size(const td_spec *spec);
const td_spec *td_spec_copy_into(const td_spec *spec, void *memory);

/* NULL when memory has run out. */
const td_spec *td_spec_copy(const td_spec *spec, td_arena *arena);

#endif
