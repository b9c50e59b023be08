#include "cli/commands.h"

#include <ctype.h>

#define ANY SIZE_MAX
#define PATTERN_HELP "In a pattern, * matches any text, ? one character, and \\ escapes."
#define TIME_HELP "A time is in seconds, or ends in s, m, h, d or w."
#define FIELD_HELP                                                                                 \
    "A field is an attr, a metric, min(METRIC), max(METRIC), name, status, step,\ncreated or "     \
    "updated."

const command command_table[] = {
    {"Look", "ls", "[PATTERN]", 0, 1, OPT(SORT) | OPT(LIMIT), run_ls,
     "List buffers, metrics and accumulators",
     "As in runs, the order rises, and -FIELD has the greatest first.\n" PATTERN_HELP,
     "ls 'resnet/*'\nls --order -size --limit 10"},
    {NULL, "runs", "[PATTERN]", 0, 1, OPT(WHERE) | OPT(ORDER) | OPT(COLUMNS) | OPT(LIMIT), run_runs,
     "List runs, with their last values and attrs", FIELD_HELP "\n" PATTERN_HELP,
     "runs 'sweep/*'\nruns --where 'lr<0.01' --order 'min(loss)' --columns lr,loss"},
    {NULL, "info", "NAME", 1, 1, 0, run_info, "Describe one buffer", NULL, "info points"},
    {NULL, "shape", "NAME", 1, 1, OPT(FIELD), run_shape, "Print a buffer's shape, rows first", NULL,
     "shape points"},
    {NULL, "stats", "", 0, 0, 0, run_stats, "Show the daemon's memory, clients and uptime", NULL,
     "stats"},

    {"Read", "values", "NAME [START:STOP:STEP]", 1, 2, OPT(FIELD), run_values,
     "Print rows, or an accumulator's value",
     "The slice is Python's, and a lone index is one row. A terminal gets the ends.\n"
     "A pipe gets every row as a line of JSON, which append reads back.",
     "values points -5:\nvalues resnet/loss --field value --json"},
    {NULL, "tail", "NAME", 1, 1, OPT(ROWS) | OPT(FOLLOW) | OPT(FIELD) | OPT(ON_GAP), run_tail,
     "Print the newest rows", "When following, it waits for the buffer to exist.",
     "tail -f resnet/loss"},
    {NULL, "sample", "NAME N", 2, 2,
     OPT(WINDOW) | OPT(EDGE) | OPT(PRIORITIZED) | OPT(SEED) | OPT(TIMEOUT), run_sample,
     "Print random rows, or windows around them",
     "Each is a line of JSON. --json adds their positions, probabilities and mask.",
     "sample points 2\nsample points 2 --window -1:2 --edge repeat"},
    {NULL, "gather", "NAME INDEX...", 2, ANY, OPT(WINDOW) | OPT(EDGE) | OPT(MASK), run_gather,
     "Print chosen rows, or windows around them",
     "Each is a line of JSON. A negative index counts from the end.",
     "gather points 0 -1\ngather points -1 --window -3:1 --edge zero --mask"},
    {NULL, "reduce", "NAME OP", 2, 2, OPT(AXIS) | OPT(FIELD) | OPT(Q) | OPT(SKIP_NAN), run_reduce,
     "Compute a sum, mean or other reduction",
     "OP is sum, mean, min, max, var, std, argmin, argmax or quantile.",
     "reduce points mean\nreduce latency quantile -q 0.5,0.99"},
    {NULL, "hist", "NAME", 1, 1, OPT(FIELD) | OPT(BINS) | OPT(RANGE), run_hist,
     "Draw a histogram of the finite elements", NULL, "hist points --bins 20"},
    {NULL, "plot", "PATTERN", 1, 1, OPT(FOLLOW) | OPT(LOG_SCALE) | OPT(WORKER), run_plot,
     "Draw metrics and buffers of scalars as curves",
     "A run's name stands for all of its metrics.\n" PATTERN_HELP,
     "plot -f 'sweep/*/loss'\nplot resnet"},

    {"Write", "create", "NAME", 1, 1, OPT(DTYPE) | OPT(SHAPE) | OPT(SPEC) | CREATE_OPTIONS,
     run_create, "Create a buffer, or with --op an accumulator",
     "The first row settles whatever is left out.", "create points --dtype float32 --shape 3"},
    {NULL, "append", "NAME [JSON...]", 1, ANY, OPT(PRIORITY) | OPT(POSITION) | OPT(TIMEOUT),
     run_append, "Append rows",
     "Each argument is a row. With none, each line of standard input is.\n"
     "It stops at the first bad row, and says how many went in before it.",
     "append points '[1, 2, 3]' '[4, 5, 6]'\nappend events < events.jsonl"},
    {NULL, "priorities", "NAME POS[=P]...", 2, ANY, 0, run_priorities,
     "Print or set priorities, by position", NULL,
     "priorities points 0=2.5 1=0\npriorities points 0 1"},
    {NULL, "cap", "NAME N", 2, 2, 0, run_cap, "Change the most rows that a buffer holds",
     "The oldest give way. 'none' lifts the cap.", "cap points 1000"},
    {NULL, "log", "RUN KEY=VALUE...", 2, ANY, OPT(STEP) | OPT(WORKER), run_log, "Log metrics",
     "A value is a number, JSON, or else text.", "log resnet loss=0.25 phase=warmup --step 100"},
    {NULL, "accumulate", "NAME JSON", 2, 2, OPT(OP) | OPT(WEIGHT) | OPT(INDICES), run_accumulate,
     "Add a contribution to an accumulator", NULL,
     "accumulate grad '[0.5, 1.5]' --op mean\naccumulate waits '[0.2, 31, 4]' --op quantiles"},
    {NULL, "take", "NAME", 1, 1, OPT(COUNT) | OPT(TIMEOUT), run_take,
     "Wait for an accumulator's value, and reset it", NULL, "take grad --count 4"},
    {NULL, "mv", "OLD NEW", 2, 2, OPT(RUNS), run_mv, "Rename a buffer, or a run",
     "If a buffer and a run share the name, --runs picks the run.",
     "mv points corners\nmv --runs resnet sweep/resnet"},
    {NULL, "drain", "NAME", 1, 1, OPT(LIMIT) | OPT(MIN_ROWS) | OPT(TIMEOUT), run_drain,
     "Remove the oldest rows, and print them", "It waits only with --min-rows.",
     "drain jobs --limit 8 --min-rows 1"},
    {NULL, "claim", "NAME", 1, 1,
     OPT(LIMIT) | OPT(MIN_ROWS) | OPT(TIMEOUT) | OPT(LEASE) | OPT(EXEC), run_claim,
     "Take the oldest rows; put them back on failure",
     "They are offered again unless they are printed, or the command succeeds.\n"
     "It waits only with --min-rows or --timeout.",
     "claim jobs --limit 1 --min-rows 1 --exec ./train.sh"},
    {NULL, "set", "PATTERN KEY=VALUE...", 2, ANY, OPT(WHERE), run_set,
     "Change the attrs of runs, or buffers",
     "A pattern that matches no run is taken for buffers.\n"
     "A value is JSON, or else text, and null removes the attr.\n" PATTERN_HELP,
     "set resnet lr=0.01 'tags=[\"best\"]'\nset 'sweep/*' --where loss=nan note=diverged"},
    {NULL, "ttl", "NAME TIME", 2, 2, OPT(RUNS), run_ttl, "Have a buffer or run deleted once idle",
     "It goes that long after its last write, unless it is a run that is held.\n" TIME_HELP
     " 'none' lifts the ttl.",
     "ttl points 7d\nttl --runs resnet none"},
    {NULL, "rm", "PATTERN", 0, 1,
     OPT(RUNS) | OPT(WHERE) | OPT(OLDER_THAN) | OPT(DRY_RUN) | OPT(YES), run_rm,
     "Delete buffers, or runs",
     "On a terminal it asks first if several match.\n" TIME_HELP "\n" PATTERN_HELP,
     "rm points\nrm --runs 'sweep/*'\nrm --runs --where status=crashed\n"
     "rm --runs --older-than 30d --dry-run"},

    {"Files and the dashboard", "import", "FILE [NAME]", 0, ANY, IMPORT_OPTIONS, run_in_python,
     "Read a file into a buffer or a run", "The Python package does this.",
     "import digits.npy digits\nimport logs/ --run resnet"},
    {NULL, "sync", "[SOURCE...]", 0, ANY, OPT(FOLLOW) | IMPORT_OPTIONS, run_sync,
     "Copy what is new in jobs, daemons and logs",
     "A source is a data directory, an address, a TensorBoard directory or a log file.\n"
     "With none, it reads the data directories of your other hosts and SLURM jobs.\n"
     "The options that it shares with import are for logs.",
     "sync -f\nsync tcp://head:7000 logs/"},
    {NULL, "export", "PATTERN FILE", 0, ANY, OPT(FORMAT) | OPT(ATTRS), run_in_python,
     "Write buffers to a file",
     "The Python package does this. The file's extension picks the format.",
     "export 'resnet/*' resnet.parquet\nexport 'sweep/*' sweep.csv --attrs lr,seed"},
    {NULL, "sql", "QUERY", 0, ANY, OPT(FORMAT), run_in_python,
     "Query buffers, runs and metrics in SQL",
     "The Python package does this, with DuckDB. Each buffer is a table, and so are\n"
     "runs and metrics. FORMAT is table, csv or json.",
     "sql 'select key, max(value) from metrics group by key'\nsql 'from runs' --format csv"},
    {NULL, "web", "", 0, ANY, OPT(PORT) | OPT(TOKEN_FILE), run_in_python, "Serve the dashboard",
     "The Python package does this.", "web --port 8000"},

    {"The daemon", "start", "", 0, 0, 0, run_start, "Start a daemon in the background",
     "Set any flag of tensord in the environment: --data-dir is TENSORD_DATA_DIR.",
     "start\nstart -a /tmp/scratch.sock"},
    {NULL, "stop", "", 0, 0, 0, run_stop, "Stop the daemon, and wait until it has gone", NULL,
     "stop"},
    {NULL, "clients", "", 0, 0, 0, run_clients, "List connections, with their waits and holds",
     NULL, "clients"},
    {NULL, "slow", "", 0, 0, OPT(LIMIT), run_slow, "List the latest slow calls and loop turns",
     "The daemon's --slow-ms (10) says what is slow.\nA long turn holds up every client.",
     "slow --limit 20"},
    {NULL, "backup", "DIR", 1, 1, 0, run_backup, "Copy all data, as of one instant",
     "Writers carry on. A repeat copies only what is new, and an interrupted one\n"
     "leaves the last backup good. DIR starts as a data directory.",
     "backup /backup/tensord"},
    {NULL, "call", "METHOD [JSON...]", 1, ANY, 0, run_call, "Call any method of the protocol",
     "The arguments come first, then a map of options. A plain word needs no quotes.",
     "call sample points 2 '{\"plain\": true}'"},
};

const size_t command_count = TD_COUNT(command_table);

#define WORD_MAX 16

/* Counts insertions, deletions, changes and swaps of neighbours. Both are below WORD_MAX. */
static size_t edit_distance(td_str a, td_str b)
{
    size_t cost[WORD_MAX][WORD_MAX];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t k = 0; k <= b.size; k++) {
            if (i == 0 || k == 0) {
                cost[i][k] = i + k;
                continue;
            }
            size_t change = cost[i - 1][k - 1] + (tolower((uint8_t)a.data[i - 1]) != b.data[k - 1]);
            cost[i][k] = TD_MIN(TD_MIN(cost[i - 1][k], cost[i][k - 1]) + 1, change);
            if (i > 1 && k > 1 && a.data[i - 1] == b.data[k - 2] &&
                a.data[i - 2] == b.data[k - 1]) {
                cost[i][k] = TD_MIN(cost[i][k], cost[i - 2][k - 2] + 1);
            }
        }
    }
    return cost[a.size][b.size];
}

static const char *likely_meant(td_str typed)
{
    static const char *const synonyms[][2] = {
        {"list", "ls"},       {"rename", "mv"},     {"delete", "rm"},      {"del", "rm"},
        {"remove", "rm"},     {"get", "values"},    {"cat", "values"},     {"show", "values"},
        {"status", "stats"},  {"shutdown", "stop"}, {"histogram", "hist"}, {"extend", "append"},
        {"dashboard", "web"},
    };
    for (size_t i = 0; i < TD_COUNT(synonyms); i++) {
        if (td_str_is(typed, synonyms[i][0])) {
            return synonyms[i][1];
        }
    }
    const char *best = NULL;
    size_t best_distance = typed.size > 4 ? 3 : 2;
    for (size_t i = 0; i < command_count && typed.size < WORD_MAX; i++) {
        const char *name = command_table[i].name;
        bool starts = typed.size >= 3 && strncmp(name, typed.data, typed.size) == 0;
        size_t distance = starts ? 0 : edit_distance(typed, td_str_from(name));
        if (distance < best_distance) {
            best = name;
            best_distance = distance;
        }
    }
    return best;
}

td_code find_command(const char *name, const command **found, td_error *err)
{
    for (size_t i = 0; i < command_count; i++) {
        if (strcmp(name, command_table[i].name) == 0) {
            *found = &command_table[i];
            return TD_OK;
        }
    }
    const char *meant = likely_meant(td_str_from(name));
    return meant ? td_fail(err, TD_ERR_USAGE, "there is no command '%s'; did you mean '%s'?", name,
                           meant)
                 : td_fail(err, TD_ERR_USAGE, "there is no command '%.100s'", name);
}
