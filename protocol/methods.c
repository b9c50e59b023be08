#include "protocol/methods.h"

/* clang-format off */
#define METHOD(upper, name, ...) \
    [TD_METHOD_##upper] = ROW(TD_METHOD_##upper, name, __VA_ARGS__, )
#define ROW(number, text, resending, form, ...) \
    {.name = TD_STR_INIT(text), .id = (number), .resend = (resending), .result = (form), __VA_ARGS__}

#define NAME {"name", TD_AS_NAME}
#define RUN {"run", TD_AS_NAME}
#define ANY(name) {name, TD_AS_OBJECT}

const td_method td_methods[TD_METHOD_COUNT] = {
    METHOD(APPEND, "append", TD_RESEND_NUMBERED, TD_GIVES_COUNT,
           .arguments = {NAME, {"row", TD_AS_ROWS}},
           .options = {TD_OPT_CREATE},
           .flags = TD_CHANGES_DATA | TD_STORES_ROWS),
    METHOD(LOG, "log", TD_RESEND_NUMBERED, TD_GIVES_NIL,
           .arguments = {RUN, {"values", TD_AS_METRICS}},
           .options = {TD_OPT_STEP, TD_OPT_TIME, TD_OPT_WORKER, TD_OPT_MAX_ROWS, TD_OPT_PERSIST},
           .flags = TD_CHANGES_DATA),
    METHOD(ACCUMULATE, "accumulate", TD_RESEND_NUMBERED, TD_GIVES_COUNT,
           .arguments = {NAME, {"value", TD_AS_ROWS}},
           .options = {TD_OPT_OP, TD_OPT_WEIGHT, TD_OPT_CREATE},
           .flags = TD_CHANGES_DATA),
    METHOD(EXTEND, "extend", TD_RESEND_NUMBERED, TD_GIVES_COUNT,
           .arguments = {NAME, {"rows", TD_AS_ROWS}},
           .options = {TD_OPT_CREATE, TD_OPT_ATTRS},
           .flags = TD_CHANGES_DATA | TD_STORES_ROWS | TD_PAGED_WRITE),
    METHOD(CREATE, "create", TD_RESEND_NUMBERED, TD_GIVES_OBJECT,
           .arguments = {NAME, ANY("spec")},
           .options = {TD_OPT_CAPACITY, TD_OPT_MAX_ROWS, TD_OPT_OP, TD_OPT_PERSIST,
                       TD_OPT_TEMPORARY, TD_OPT_ATTRS, TD_OPT_EXIST_OK, TD_OPT_EPISODE,
                       TD_OPT_NEW_PRIORITY, TD_OPT_ON_FULL, TD_OPT_SAMPLE_AFTER,
                       TD_OPT_SAMPLES_PER_INSERT, TD_OPT_SAMPLE_SLACK},
           .flags = TD_CHANGES_DATA),
    METHOD(VALUES, "values", TD_RESEND_FREELY, TD_GIVES_VALUE,
           .arguments = {NAME},
           .options = {TD_OPT_START, TD_OPT_STOP, TD_OPT_STEP, TD_OPT_REPEATS,
                       TD_OPT_FIELDS, TD_OPT_PLAIN, TD_OPT_VIEW},
           .flags = TD_PAGED_READ),
    METHOD(SHAPE, "shape", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .arguments = {NAME},
           .options = {TD_OPT_FIELD, TD_OPT_EXPECT}),
    METHOD(SET_SHAPE, "set_shape", TD_RESEND_NUMBERED, TD_GIVES_OBJECT,
           .arguments = {NAME, ANY("shape")},
           .options = {TD_OPT_FIELD},
           .flags = TD_CHANGES_DATA),
    METHOD(INFO, "info", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .arguments = {NAME}),
    METHOD(SET_ATTRS, "set_attrs", TD_RESEND_NUMBERED, TD_GIVES_OBJECT,
           .arguments = {NAME, ANY("attrs")},
           .options = {TD_OPT_ID},
           .flags = TD_CHANGES_DATA),
    METHOD(LIST, "list", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .options = {TD_OPT_PATTERN, TD_OPT_AFTER, TD_OPT_LIMIT}),
    METHOD(DRAIN, "drain", TD_RESEND_NEVER, TD_GIVES_VALUE,
           .arguments = {NAME},
           .options = {TD_OPT_LIMIT, TD_OPT_BEFORE, TD_OPT_ID, TD_OPT_PLAIN},
           .flags = TD_CHANGES_DATA | TD_ONLY_REMOVES | TD_CONSUMES | TD_PAGED_READ),
    METHOD(DELETE, "delete", TD_RESEND_NUMBERED, TD_GIVES_FLAG,
           .arguments = {NAME},
           .flags = TD_CHANGES_DATA | TD_ONLY_REMOVES),
    METHOD(GATHER, "gather", TD_RESEND_FREELY, TD_GIVES_VALUE,
           .arguments = {NAME, {"indices", TD_AS_ARRAYS}},
           .options = {TD_OPT_ABSOLUTE, TD_OPT_ID, TD_OPT_FIELDS, TD_OPT_PLAIN, TD_OPT_VIEW,
                       TD_OPT_WINDOW, TD_OPT_EDGE, TD_OPT_MASK},
           .flags = TD_PAGED_READ),
    METHOD(SAMPLE, "sample", TD_RESEND_FREELY, TD_GIVES_VALUES,
           .arguments = {NAME, {"n", TD_AS_BOUND}},
           .options = {TD_OPT_SEED, TD_OPT_REPLACE, TD_OPT_PRIORITIZED, TD_OPT_FIELDS,
                       TD_OPT_PLAIN, TD_OPT_WINDOW, TD_OPT_EDGE}),
    METHOD(SET_PRIORITIES, "set_priorities", TD_RESEND_NUMBERED, TD_GIVES_NIL,
           .arguments = {NAME, {"positions", TD_AS_ARRAYS}, {"priorities", TD_AS_ARRAYS}},
           .options = {TD_OPT_ID},
           .flags = TD_CHANGES_DATA),
    METHOD(REDUCE, "reduce", TD_RESEND_FREELY, TD_GIVES_VALUE,
           .arguments = {NAME, {"op", TD_AS_TEXT}},
           .options = {TD_OPT_AXIS, TD_OPT_FIELD, TD_OPT_START, TD_OPT_STOP,
                       TD_OPT_SKIP_NAN, TD_OPT_Q, TD_OPT_PLAIN}),
    METHOD(HISTOGRAM, "histogram", TD_RESEND_FREELY, TD_GIVES_VALUES,
           .arguments = {NAME},
           .options = {TD_OPT_BINS, TD_OPT_RANGE, TD_OPT_FIELD, TD_OPT_START,
                       TD_OPT_STOP, TD_OPT_PLAIN}),
    METHOD(TAIL, "tail", TD_RESEND_FREELY, TD_GIVES_VALUES,
           .arguments = {NAME, {"position", TD_AS_BOUND}},
           .options = {TD_OPT_LIMIT, TD_OPT_TIMEOUT, TD_OPT_ID, TD_OPT_FIELDS, TD_OPT_PLAIN},
           .flags = TD_WAITS | TD_PAGED_READ),
    METHOD(CHANGES, "changes", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .arguments = {ANY("cursor")},
           .options = {TD_OPT_PATTERN, TD_OPT_LIMIT, TD_OPT_TIMEOUT, TD_OPT_RUNS},
           .flags = TD_WAITS),
    METHOD(TAKE, "take", TD_RESEND_NEVER, TD_GIVES_VALUES,
           .arguments = {NAME},
           .options = {TD_OPT_COUNT, TD_OPT_TIMEOUT, TD_OPT_PLAIN},
           .flags = TD_CHANGES_DATA | TD_ONLY_REMOVES | TD_CONSUMES | TD_WAITS),
    METHOD(ALLREDUCE, "allreduce", TD_RESEND_NEVER, TD_GIVES_VALUE,
           .arguments = {NAME, {"value", TD_AS_VALUE}, {"parties", TD_AS_POSITIVE}},
           .options = {TD_OPT_OP, TD_OPT_WEIGHT, TD_OPT_ROUND, TD_OPT_RANK,
                       TD_OPT_TIMEOUT, TD_OPT_PLAIN},
           .flags = TD_WAITS),
    METHOD(LOG_ROWS, "log_rows", TD_RESEND_NUMBERED, TD_GIVES_COUNT,
           .arguments = {RUN, {"key", TD_AS_NAME}, {"rows", TD_AS_ARRAYS}},
           .options = {TD_OPT_MAX_ROWS, TD_OPT_PERSIST, TD_OPT_ATTRS},
           .flags = TD_CHANGES_DATA | TD_PAGED_WRITE),
    METHOD(SERIES, "series", TD_RESEND_FREELY, TD_GIVES_VALUES,
           .arguments = {NAME},
           .options = {TD_OPT_POINTS, TD_OPT_X, TD_OPT_START, TD_OPT_STOP,
                       TD_OPT_WORKER, TD_OPT_PLAIN}),
    METHOD(SET_RUN, "set_run", TD_RESEND_NUMBERED, TD_GIVES_OBJECT,
           .arguments = {RUN, ANY("attrs")},
           .options = {TD_OPT_EXIST_OK},
           .flags = TD_CHANGES_DATA),
    METHOD(RUNS, "runs", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .options = {TD_OPT_PATTERN, TD_OPT_AFTER, TD_OPT_LIMIT}),
    METHOD(REWIND, "rewind", TD_RESEND_NUMBERED, TD_GIVES_COUNT,
           .arguments = {RUN, {"step", TD_AS_INT}},
           .options = {TD_OPT_WORKER, TD_OPT_TIME},
           .flags = TD_CHANGES_DATA),
    METHOD(DELETE_RUN, "delete_run", TD_RESEND_NUMBERED, TD_GIVES_FLAG,
           .arguments = {RUN},
           .flags = TD_CHANGES_DATA | TD_ONLY_REMOVES),
    METHOD(PIN, "pin", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .arguments = {NAME},
           .options = {TD_OPT_ID, TD_OPT_VIEW}),
    METHOD(UNPIN, "unpin", TD_RESEND_FREELY, TD_GIVES_FLAG,
           .arguments = {{"view", TD_AS_BOUND}}),
    METHOD(HELLO, "hello", TD_RESEND_FREELY, TD_GIVES_OBJECT,
           .options = {TD_OPT_TOKEN, TD_OPT_WRITER, TD_OPT_MAPPED, TD_OPT_ERRORS, TD_OPT_FILES}),
    METHOD(FLUSH, "flush", TD_RESEND_FREELY, TD_GIVES_NIL,
           .options = {TD_OPT_SYNC}),
    METHOD(STATS, "stats", TD_RESEND_FREELY, TD_GIVES_OBJECT),
    METHOD(SHUTDOWN, "shutdown", TD_RESEND_NEVER, TD_GIVES_NIL),
    METHOD(CANCEL, "cancel", TD_RESEND_FREELY, TD_GIVES_FLAG,
           .arguments = {{"id", TD_AS_BOUND}}),
    METHOD(OPEN_FEED, "open_feed", TD_RESEND_NEVER, TD_GIVES_NIL,
           .arguments = {{"writer", TD_AS_BITS}},
           .options = {TD_OPT_RING}),
    METHOD(FEED, "feed", TD_RESEND_NEVER, TD_GIVES_NIL,
           .arguments = {{"position", TD_AS_BITS}, {"records", TD_AS_TEXT}},
           .flags = TD_CHANGES_DATA),
    METHOD(DOORBELL, "doorbell", TD_RESEND_FREELY, TD_GIVES_NIL),
    METHOD(OPEN_SCRATCH, "open_scratch", TD_RESEND_NEVER, TD_GIVES_NIL),
    METHOD(OPEN_MAILBOX, "open_mailbox", TD_RESEND_NEVER, TD_GIVES_NIL),
    METHOD(RETIRE, "retire", TD_RESEND_NEVER, TD_GIVES_NIL),
};
/* clang-format on */

const td_method *td_method_find(td_str name)
{
    for (size_t i = 0; i < TD_METHOD_COUNT; i++) {
        if (td_str_equal(name, td_methods[i].name)) {
            return &td_methods[i];
        }
    }
    return NULL;
}

const td_method *td_method_find_or_guess(td_str name)
{
    static const td_method unknown = {.name = TD_STR_INIT("the call"), .id = TD_METHOD_COUNT};
    const td_method *known = td_method_find(name);
    return known ? known : &unknown;
}
