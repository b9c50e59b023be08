/* The one description of each type of effect. docs/contributing.md says what else a new one needs.
 */
#ifndef TD_STORE_EFFECT_TYPES_H
#define TD_STORE_EFFECT_TYPES_H

#include <stdbool.h>

/* What an effect acts on. That settles whether it has a key, which kinds of entry it may meet in a
 * replay, when it is journalled, and which other effects a replay may move it past. */
typedef enum td_effect_subject {
    TD_ON_STORE = 1,
    TD_ON_RUN,
    TD_ON_WRITER,
    /* These have a key. */
    TD_ON_UNUSED_KEY,
    TD_ON_ENTRY, /* of any kind: its definition, attrs or being there */
    /* These act on an entry's contents, which `persist: false` keeps off the disk. */
    TD_ON_ROWS, /* of a buffer or metric */
    TD_ON_METRIC,
    TD_ON_ACCUMULATOR,
} td_effect_subject;

typedef enum td_effect_growth {
    TD_MAY_ADD,
    TD_ADDS_NOTHING, /* so a full disk does not refuse it */
} td_effect_growth;

/* X(name, number, subject, growth, apply, abandon, replay). The numbers are stored on disk, and
 * never change. store/change.c calls the first two functions; store/replay_stage.c has the third.
 */
/* clang-format off */
#define TD_EFFECT_TYPES(X)                                                                         \
    X(CREATE, 1, TD_ON_UNUSED_KEY, TD_MAY_ADD, td_apply_create, td_abandon_create, replay_create)  \
    X(SPEC, 2, TD_ON_ENTRY, TD_MAY_ADD, td_apply_spec, td_abandon_spec, replay_spec)               \
    X(APPEND, 3, TD_ON_ROWS, TD_MAY_ADD, td_apply_append, td_abandon_append, replay_append)        \
    X(DRAIN, 4, TD_ON_ROWS, TD_ADDS_NOTHING, td_apply_drain, NULL, replay_drain)                   \
    X(ATTRS, 5, TD_ON_ENTRY, TD_MAY_ADD, td_apply_attrs, td_abandon_attrs, replay_attrs)           \
    X(DELETE, 6, TD_ON_ENTRY, TD_ADDS_NOTHING, td_apply_delete, NULL, replay_delete)               \
    X(ACCUMULATE, 7, TD_ON_ACCUMULATOR, TD_MAY_ADD,                                                \
      td_apply_accumulate, td_abandon_fold, replay_accumulate)                                     \
    X(SCATTER, 42, TD_ON_ACCUMULATOR, TD_MAY_ADD,                                                  \
      td_apply_accumulate, td_abandon_fold, replay_scatter)                                        \
    X(SKETCH, 43, TD_ON_ACCUMULATOR, TD_MAY_ADD, td_apply_sketch, td_abandon_fold, replay_sketch)  \
    X(TAKE, 8, TD_ON_ACCUMULATOR, TD_ADDS_NOTHING, td_apply_take, NULL, replay_take)               \
    X(PRIORITIES, 9, TD_ON_ROWS, TD_MAY_ADD,                                                       \
      td_apply_priorities, td_abandon_priorities, replay_priorities)                               \
    X(REWIND, 10, TD_ON_METRIC, TD_ADDS_NOTHING, NULL, NULL, replay_rewind)                   \
    X(RUN, 11, TD_ON_RUN, TD_MAY_ADD, td_apply_run, td_abandon_run, replay_run)                    \
    X(DELETE_RUN, 12, TD_ON_RUN, TD_ADDS_NOTHING, td_apply_delete_run, NULL, replay_delete_run)    \
    X(LIFE, 23, TD_ON_RUN, TD_MAY_ADD, td_apply_life, td_abandon_life, replay_life)                \
    X(RENAME, 24, TD_ON_ENTRY, TD_MAY_ADD, td_apply_rename, td_abandon_rename, replay_rename)      \
    X(LEAVING, 25, TD_ON_RUN, TD_ADDS_NOTHING, td_apply_life, td_abandon_life, replay_life)        \
    X(WRITER_MARK, 13, TD_ON_WRITER, TD_ADDS_NOTHING, td_apply_writer_mark, NULL, replay_writer)   \
    X(WRITER, 14, TD_ON_WRITER, TD_MAY_ADD, td_apply_writer, td_abandon_writer, replay_writer)     \
    X(FORGET_WRITER, 15, TD_ON_WRITER, TD_ADDS_NOTHING, td_apply_writer, NULL, replay_writer)      \
    X(RENEW_IDS, 16, TD_ON_STORE, TD_MAY_ADD, td_apply_renew_ids, NULL, replay_renew_ids)          \
    X(FOLD, 17, TD_ON_ACCUMULATOR, TD_MAY_ADD, td_apply_fold, td_abandon_fold, replay_fold)        \
    X(STEPS, 18, TD_ON_METRIC, TD_MAY_ADD, td_apply_steps, NULL, replay_steps)                     \
    X(NEXT_KEY, 19, TD_ON_UNUSED_KEY, TD_MAY_ADD, NULL, NULL, replay_next_key)                     \
    X(CHUNKS, 20, TD_ON_ROWS, TD_ADDS_NOTHING, td_apply_rest, td_abandon_rest, replay_chunks)      \
    X(STREAMS, 21, TD_ON_ROWS, TD_ADDS_NOTHING, td_apply_rest, td_abandon_rest, replay_streams)    \
    X(MAX_ROWS, 31, TD_ON_ENTRY, TD_ADDS_NOTHING, td_apply_max_rows, NULL, replay_max_rows)        \
    X(LOANS, 34, TD_ON_ROWS, TD_ADDS_NOTHING, td_apply_loans, td_abandon_loans, replay_loans)      \
    X(DRAWN, 35, TD_ON_ROWS, TD_MAY_ADD, td_apply_drawn, NULL, replay_drawn)                       \
    X(REWOUND, 40, TD_ON_ENTRY, TD_ADDS_NOTHING, td_apply_attrs, td_abandon_attrs, replay_attrs)   \
    X(TTL, 45, TD_ON_ENTRY, TD_MAY_ADD, td_apply_ttl, td_abandon_ttl, replay_ttl)                  \
    X(RUN_TTL, 46, TD_ON_RUN, TD_MAY_ADD, td_apply_run_ttl, td_abandon_run_ttl, replay_run_ttl)    \
    X(REMOVE, 22, TD_ON_METRIC, TD_ADDS_NOTHING, td_apply_remove, td_abandon_remove, replay_remove)
/* clang-format on */

typedef enum td_effect_type {
#define X(name, number, ...) TD_EFFECT_##name = (number),
    TD_EFFECT_TYPES(X)
#undef X
} td_effect_type;

/* 0 for a number that is no type's. */
static inline td_effect_subject td_effect_subject_of(unsigned type)
{
    static const unsigned char subjects[] = {
#define X(name, number, subject, ...) [number] = (subject),
        TD_EFFECT_TYPES(X)
#undef X
    };
    return type < sizeof subjects ? subjects[type] : 0;
}

static inline bool td_effect_has_key(td_effect_type type)
{
    return td_effect_subject_of(type) >= TD_ON_UNUSED_KEY;
}

static inline bool td_effect_is_on_contents(td_effect_type type)
{
    return td_effect_subject_of(type) >= TD_ON_ROWS;
}

#endif
