/* Every option of every command. One name means one thing throughout. */
#ifndef TD_CLI_OPTIONS_H
#define TD_CLI_OPTIONS_H

#include "cli/json/read.h"

typedef enum option_id {
    OPT_DTYPE,
    OPT_SHAPE,
    OPT_SPEC,
    OPT_CAPACITY,
    OPT_MAX_ROWS,
    OPT_OP,
    OPT_EXIST_OK,
    OPT_EPISODE,
    OPT_NEW_PRIORITY,
    OPT_ON_FULL,
    OPT_SAMPLE_AFTER,
    OPT_SAMPLES_PER_INSERT,
    OPT_SAMPLE_SLACK,
    OPT_TTL,
    OPT_PRIORITY,
    OPT_POSITION,
    OPT_FIELD,
    OPT_WINDOW,
    OPT_EDGE,
    OPT_MASK,
    OPT_PRIORITIZED,
    OPT_SEED,
    OPT_AXIS,
    OPT_Q,
    OPT_SKIP_NAN,
    OPT_BINS,
    OPT_RANGE,
    OPT_ROWS,
    OPT_FOLLOW,
    OPT_LOG_SCALE,
    OPT_STEP,
    OPT_WORKER,
    OPT_WEIGHT,
    OPT_INDICES,
    OPT_COUNT,
    OPT_MIN_ROWS,
    OPT_LEASE,
    OPT_EXEC,
    OPT_ON_GAP,
    OPT_TIMEOUT,
    OPT_RUNS,
    OPT_WHERE,
    OPT_ORDER,
    OPT_COLUMNS,
    OPT_LIMIT,
    OPT_SORT,
    OPT_OLDER_THAN,
    OPT_DRY_RUN,
    OPT_YES,
    OPT_RUN,
    OPT_FORMAT,
    OPT_STEP_COLUMN,
    OPT_DELIMITER,
    OPT_DECIMAL,
    OPT_HEADER_LINE,
    OPT_ATTRS,
    OPT_PORT,
    OPT_TOKEN_FILE,
    OPT_ADDRESS,
    OPT_DEADLINE,
    OPT_JSON,
    OPT_HELP,
    OPT_VERSION,
    OPTION_COUNT,
} option_id;

typedef unsigned __int128 option_set;
_Static_assert(OPTION_COUNT <= 8 * sizeof(option_set), "each option needs a bit of an option_set");
#define OPT(name) ((option_set)1 << OPT_##name)
#define CREATE_OPTIONS                                                                             \
    (OPT(CAPACITY) | OPT(MAX_ROWS) | OPT(OP) | OPT(EXIST_OK) | OPT(EPISODE) | OPT(NEW_PRIORITY) |  \
     OPT(ON_FULL) | OPT(SAMPLE_AFTER) | OPT(SAMPLES_PER_INSERT) | OPT(SAMPLE_SLACK) | OPT(TTL))
#define IMPORT_OPTIONS                                                                             \
    (OPT(RUN) | OPT(FORMAT) | OPT(STEP_COLUMN) | OPT(DELIMITER) | OPT(DECIMAL) | OPT(HEADER_LINE))
#define GLOBAL_OPTIONS (OPT(ADDRESS) | OPT(DEADLINE) | OPT(JSON) | OPT(HELP) | OPT(VERSION))

typedef struct option_info {
    const char *name; /* with _ for -, it is the wire's name too */
    char letter;
    const char *placeholder; /* NULL for a flag, which reads as true */
    td_code (*parse)(const char *text, json_object **value, td_error *err);
    const char *help;
} option_info;

extern const option_info option_table[OPTION_COUNT];

/* Whether all of the text is a decimal integer that fits. */
bool read_integer(td_str text, int64_t *number);

/* Seconds above 0, from a number with s, m, h, d or w, or with no unit. */
td_code parse_time_span(const char *text, json_object **seconds, td_error *err);

/* As parse_json, but bad syntax is a mistake of usage. */
td_code parse_json_argument(const char *text, json_object **value, td_error *err);

#endif
