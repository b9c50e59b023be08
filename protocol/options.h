/* Every option of every method, with the checks that its type implies. */
#ifndef TD_PROTOCOL_OPTIONS_H
#define TD_PROTOCOL_OPTIONS_H

#include "protocol/unpack.h"

#define TD_OPTIONS(EACH)                                                                           \
    EACH(ABSOLUTE, "absolute", BOOL)                                                               \
    EACH(AFTER, "after", TEXT)                                                                     \
    EACH(ATTR, "attr", BOOL)                                                                       \
    EACH(ATTRS, "attrs", OBJECT)                                                                   \
    EACH(AXIS, "axis", OBJECT)                                                                     \
    EACH(BEFORE, "before", BOUND)                                                                  \
    EACH(BINS, "bins", POSITIVE)                                                                   \
    EACH(BORN, "born", BITS)                                                                       \
    EACH(BUNDLES, "bundles", BOOL)                                                                 \
    EACH(CALLS, "calls", BOOL)                                                                     \
    EACH(CAPACITY, "capacity", POSITIVE)                                                           \
    EACH(COLUMNS, "columns", TEXT)                                                                 \
    EACH(COUNT, "count", POSITIVE)                                                                 \
    EACH(COUNTED, "counted", BOOL)                                                                 \
    EACH(CREATE, "create", OBJECT)                                                                 \
    EACH(ENDS, "ends", BOOL)                                                                       \
    EACH(ERROR, "error", OBJECT)                                                                   \
    EACH(EPISODE, "episode", OBJECT)                                                               \
    EACH(EDGE, "edge", TEXT)                                                                       \
    EACH(ERRORS, "errors", TEXT)                                                                   \
    EACH(EXIST_OK, "exist_ok", BOOL)                                                               \
    EACH(EXPECT, "expect", OBJECT)                                                                 \
    EACH(FIELD, "field", OBJECT)                                                                   \
    EACH(FIELDS, "fields", OBJECT)                                                                 \
    EACH(FILES, "files", BOOL)                                                                     \
    EACH(ID, "id", TEXT)                                                                           \
    EACH(INDICES, "indices", VALUE)                                                                \
    EACH(KEY, "key", TEXT)                                                                         \
    EACH(LAUNCH, "launch", TEXT)                                                                   \
    EACH(LEASE, "lease", SECONDS)                                                                  \
    EACH(LIMIT, "limit", POSITIVE)                                                                 \
    EACH(MAPPED, "mapped", BOOL)                                                                   \
    EACH(MASK, "mask", BOOL)                                                                       \
    EACH(MAX_ROWS, "max_rows", POSITIVE)                                                           \
    EACH(MIN_ROWS, "min_rows", POSITIVE)                                                           \
    EACH(NEW_PRIORITY, "new_priority", OBJECT)                                                     \
    EACH(ON_FULL, "on_full", OBJECT)                                                               \
    EACH(ON_GAP, "on_gap", TEXT)                                                                   \
    EACH(OP, "op", TEXT)                                                                           \
    EACH(ORDER, "order", TEXT)                                                                     \
    EACH(ORIGIN, "origin", OBJECT)                                                                 \
    EACH(PARTIAL, "partial", BOOL)                                                                 \
    EACH(PACED, "paced", BOOL)                                                                     \
    EACH(PATTERN, "pattern", PATTERN)                                                              \
    EACH(PERSIST, "persist", BOOL)                                                                 \
    EACH(PLAIN, "plain", BOOL)                                                                     \
    EACH(POINTS, "points", POSITIVE)                                                               \
    EACH(POSITION, "position", BOOL)                                                               \
    EACH(PRIORITIES, "priorities", ARRAYS)                                                         \
    EACH(PRIORITIZED, "prioritized", BOOL)                                                         \
    EACH(PRIORITY, "priority", NUMBER)                                                             \
    EACH(Q, "q", OBJECT)                                                                           \
    EACH(RANGE, "range", OBJECT)                                                                   \
    EACH(RANK, "rank", INT)                                                                        \
    EACH(RENEW, "renew", BOOL)                                                                     \
    EACH(REPEATS, "repeats", OBJECT)                                                               \
    EACH(REPLACE, "replace", BOOL)                                                                 \
    EACH(RESUMES, "resumes", OBJECT)                                                               \
    EACH(RING, "ring", BOOL)                                                                       \
    EACH(ROUND, "round", INT)                                                                      \
    EACH(RUNS, "runs", BOOL)                                                                       \
    EACH(SAMPLE_AFTER, "sample_after", OBJECT)                                                     \
    EACH(SAMPLE_SLACK, "sample_slack", OBJECT)                                                     \
    EACH(SAMPLES_PER_INSERT, "samples_per_insert", OBJECT)                                         \
    EACH(SEED, "seed", BITS)                                                                       \
    EACH(SKIP_NAN, "skip_nan", BOOL)                                                               \
    EACH(START, "start", OBJECT) /* an index, or in `series` maybe a time */                       \
    EACH(STATUS, "status", TEXT)                                                                   \
    EACH(STEP, "step", INT)                                                                        \
    EACH(STOP, "stop", OBJECT)                                                                     \
    EACH(SYNC, "sync", BOOL)                                                                       \
    EACH(TEMPORARY, "temporary", BOOL)                                                             \
    EACH(TIME, "time", NUMBER)                                                                     \
    EACH(TIMEOUT, "timeout", SECONDS)                                                              \
    EACH(TOKEN, "token", TEXT)                                                                     \
    EACH(TTL, "ttl", OBJECT)                                                                       \
    EACH(UNTIL, "until", NUMBER)                                                                   \
    EACH(VIEW, "view", BOUND)                                                                      \
    EACH(WEIGHT, "weight", NUMBER)                                                                 \
    EACH(WINDOW, "window", OBJECT)                                                                 \
    EACH(WHERE, "where", TEXT)                                                                     \
    EACH(WORKER, "worker", INT32)                                                                  \
    EACH(WRITER, "writer", BITS)                                                                   \
    EACH(X, "x", TEXT)

#define TD_OPTION_NUMBER(upper, name, type) TD_OPT_##upper,
typedef enum td_option {
    TD_NO_OPTION,
    TD_OPTIONS(TD_OPTION_NUMBER) TD_OPTION_COUNT
} td_option;

typedef enum td_parameter_type {
    TD_NO_PARAMETER,
    /* These stay objects, for the method to read. */
    TD_AS_OBJECT,  /* bare MessagePack */
    TD_AS_VALUE,   /* a value that no spec describes, so its tuples must be marked */
    TD_AS_ROWS,    /* a value for the buffer that the first argument names */
    TD_AS_ARRAYS,  /* a value that holds no tuple */
    TD_AS_METRICS, /* a map of keys to values, maybe nested */
    /* These are checked and converted. */
    TD_AS_BOOL,
    TD_AS_INT,
    TD_AS_INT32,
    TD_AS_BOUND,    /* an integer; those past int64 mean the same as its largest */
    TD_AS_POSITIVE, /* a bound of at least 1 */
    TD_AS_BITS,     /* any integer, as 64 bits */
    TD_AS_NUMBER,
    TD_AS_SECONDS, /* not negative */
    TD_AS_TEXT,
    TD_AS_NAME,
    TD_AS_PATTERN,
} td_parameter_type;

typedef union td_parameter {
    const msgpack_object *object;
    bool flag;
    int64_t integer;
    double number;
    td_str text;
} td_parameter;

td_code td_parameter_read(td_parameter_type type, const msgpack_object *object,
                          td_parameter *parameter, td_error *err);

typedef struct td_options {
    uint64_t given[(TD_OPTION_COUNT + 63) / 64];
    size_t given_count;
    td_parameter values[TD_OPTION_COUNT]; /* only those given are set */
} td_options;

/* `object` is a map, nil or NULL, and `allowed` a list that ends with TD_NO_OPTION. Any other
 * option is `invalid`, unless `lenient`. */
td_code td_options_read(const msgpack_object *object, const td_option *allowed, bool lenient,
                        td_options *options, td_error *err);

/* TD_NO_OPTION if it is not in the list. */
td_option td_option_find(td_str name, const td_option *allowed);
const char *td_option_name(td_option option);

/* How a client packs it: TD_AS_VALUE, TD_AS_ARRAYS, or else TD_AS_OBJECT. */
td_parameter_type td_option_packing(td_str name);

/* Puts the option's name in front of the message, and in the error's data. */
td_code td_option_blame(td_option option, td_error *err);

static inline bool td_option_given(const td_options *options, td_option option)
{
    return options->given[option / 64] >> option % 64 & 1;
}

static inline bool td_option_flag(const td_options *options, td_option option, bool otherwise)
{
    return td_option_given(options, option) ? options->values[option].flag : otherwise;
}

static inline int64_t td_option_int(const td_options *options, td_option option, int64_t otherwise)
{
    return td_option_given(options, option) ? options->values[option].integer : otherwise;
}

static inline double td_option_number(const td_options *options, td_option option, double otherwise)
{
    return td_option_given(options, option) ? options->values[option].number : otherwise;
}

static inline td_str td_option_text(const td_options *options, td_option option)
{
    return td_option_given(options, option) ? options->values[option].text : (td_str){0};
}

static inline const msgpack_object *td_option_object(const td_options *options, td_option option)
{
    return td_option_given(options, option) ? options->values[option].object : NULL;
}

#endif
