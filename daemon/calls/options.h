/* Every option of every method, with the checks that its type implies. */
#ifndef TD_DAEMON_OPTIONS_H
#define TD_DAEMON_OPTIONS_H

#include "protocol/unpack.h"

typedef enum td_option {
    TD_OPT_ABSOLUTE,
    TD_OPT_AFTER,
    TD_OPT_ATTRS,
    TD_OPT_AXIS,
    TD_OPT_BEFORE,
    TD_OPT_BINS,
    TD_OPT_CAPACITY,
    TD_OPT_COUNT,
    TD_OPT_CREATE,
    TD_OPT_EXIST_OK,
    TD_OPT_EXPECT,
    TD_OPT_FIELD,
    TD_OPT_FIELDS,
    TD_OPT_ID,
    TD_OPT_LIMIT,
    TD_OPT_MAPPED,
    TD_OPT_MAX_ROWS,
    TD_OPT_OP,
    TD_OPT_PATTERN,
    TD_OPT_PERSIST,
    TD_OPT_PLAIN,
    TD_OPT_POINTS,
    TD_OPT_PRIORITIZED,
    TD_OPT_Q,
    TD_OPT_RANGE,
    TD_OPT_RANK,
    TD_OPT_REPEATS,
    TD_OPT_REPLACE,
    TD_OPT_RING,
    TD_OPT_ROUND,
    TD_OPT_SEED,
    TD_OPT_SKIP_NAN,
    TD_OPT_START,
    TD_OPT_STEP,
    TD_OPT_STOP,
    TD_OPT_SYNC,
    TD_OPT_TEMPORARY,
    TD_OPT_TIME,
    TD_OPT_TIMEOUT,
    TD_OPT_TOKEN,
    TD_OPT_WEIGHT,
    TD_OPT_WORKER,
    TD_OPT_WRITER,
    TD_OPT_X,
    TD_OPTION_COUNT,
} td_option;

/* A set of options: TD_OPT(START) | TD_OPT(STOP) */
#define TD_OPT(name) ((uint64_t)1 << TD_OPT_##name)

typedef enum td_parameter_type {
    TD_NO_PARAMETER,
    TD_AS_OBJECT, /* the handler reads it */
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
    uint64_t given;
    td_parameter values[TD_OPTION_COUNT]; /* only those given are set */
} td_options;

/* `object` is a map or nil. An option outside `allowed` is `invalid`, unless `lenient`. */
td_code td_options_read(const msgpack_object *object, uint64_t allowed, bool lenient,
                        td_options *options, td_error *err);

/* Puts the option's name in front of the message. */
td_code td_option_blame(td_option option, td_error *err);

static inline bool td_option_given(const td_options *options, td_option option)
{
    return options->given >> option & 1;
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
