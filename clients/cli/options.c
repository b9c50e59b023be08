#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "cli/status.h"

bool read_integer(td_str text, int64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoll(text.data, &end, 10);
    return text.size > 0 && end == text.data + text.size && errno == 0;
}

td_code parse_json_argument(const char *text, json_object **value, td_error *err)
{
    td_code code = parse_json(td_str_from(text), value, err);
    return code == TD_ERR_INVALID ? (err->code = TD_ERR_USAGE) : code;
}

static td_code expected(const char *what, const char *text, td_error *err)
{
    return td_fail(err, TD_ERR_USAGE, "expected %s, got '%.100s'", what, text);
}

static td_code as_text(const char *text, json_object **value, td_error *err)
{
    *value = checked(json_object_new_string(text));
    return text[0] ? TD_OK : expected("a value", text, err);
}

/* A blank filter, as from a script's empty variables, must not delete every run. */
static td_code as_terms(const char *text, json_object **value, td_error *err)
{
    return as_text(text + strspn(text, " \t\r\n"), value, err);
}

static td_code as_integer(const char *text, json_object **value, td_error *err)
{
    int64_t number = 0;
    if (!read_integer(td_str_from(text), &number)) {
        return expected("a 64-bit integer", text, err);
    }
    *value = checked(json_object_new_int64(number));
    return TD_OK;
}

static td_code as_count(const char *text, json_object **value, td_error *err)
{
    TD_TRY(as_integer(text, value, err));
    return json_object_get_int64(*value) >= 0 ? TD_OK : expected("0 or more", text, err);
}

static td_code as_axis(const char *text, json_object **value, td_error *err)
{
    if (strcmp(text, "all") == 0) {
        return as_text(text, value, err);
    }
    return as_integer(text, value, err) ? expected("an integer or 'all'", text, err) : TD_OK;
}

/* Reads finite numbers into a new array, and returns how many: 0 if any is something else. */
static size_t read_numbers(const char *text, const char *separators, json_object **numbers)
{
    *numbers = checked(json_object_new_array());
    for (char *end = NULL;; text = end + 1) {
        double number = strtod(text, &end);
        if (end == text || !isfinite(number) || !strchr(separators, *end)) {
            return 0;
        }
        json_object_array_add(*numbers, checked(json_object_new_double(number)));
        if (*end == '\0') {
            return json_object_array_length(*numbers);
        }
    }
}

static td_code as_numbers(const char *text, json_object **value, td_error *err)
{
    size_t count = read_numbers(text, ",", value);
    if (count == 1) {
        json_object *only = json_object_get(json_object_array_get_idx(*value, 0));
        json_object_put(*value);
        *value = only;
    }
    return count > 0 ? TD_OK : expected("a number", text, err);
}

static td_code as_number(const char *text, json_object **value, td_error *err)
{
    return strchr(text, ',') ? expected("a number", text, err) : as_numbers(text, value, err);
}

static td_code as_new_priority(const char *text, json_object **value, td_error *err)
{
    return (isalpha((uint8_t)text[0]) ? as_text : as_number)(text, value, err);
}

static td_code as_duration(const char *text, json_object **value, td_error *err)
{
    TD_TRY(as_number(text, value, err));
    return json_object_get_double(*value) > 0 ? TD_OK : expected("more than 0", text, err);
}

td_code parse_time_span(const char *text, json_object **seconds, td_error *err)
{
    static const char units[] = "smhdw";
    static const double lengths[] = {1, 60, 3600, 86400, 7 * 86400};
    char *end = NULL;
    double number = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : units;
    number *= unit ? lengths[unit - units] : 0;
    bool is_decimal = text + strspn(text, "0123456789.e+-") == end; /* 0x1d is no day */
    if (!is_decimal || (*end && end[1]) || !(number > 0) || !isfinite(number)) {
        return expected("a time above 0, such as 90s, 15m, 12h, 7d or 2w", text, err);
    }
    *seconds = checked(json_object_new_double(number));
    return TD_OK;
}

static td_code as_sort_key(const char *text, json_object **value, td_error *err)
{
    static const char *const keys[] = {"name", "size", "rows", "memory", "disk", "age"};
    for (size_t i = 0; i < TD_COUNT(keys); i++) {
        if (strcmp(text + (*text == '-'), keys[i]) == 0) {
            return as_text(text, value, err);
        }
    }
    return expected("name, size, rows, memory, disk or age", text, err);
}

static td_code as_range(const char *text, json_object **value, td_error *err)
{
    return read_numbers(text, ":,", value) == 2 ? TD_OK : expected("LOW:HIGH", text, err);
}

static td_code as_window(const char *text, json_object **value, td_error *err)
{
    td_str first = {text, strcspn(text, ":,")};
    int64_t start = 0, stop = 0;
    if (!text[first.size] || !read_integer(first, &start) ||
        !read_integer(td_str_from(text + first.size + 1), &stop)) {
        return expected("two offsets, such as -3:1", text, err);
    }
    *value = checked(json_object_new_array());
    json_object_array_add(*value, checked(json_object_new_int64(start)));
    json_object_array_add(*value, checked(json_object_new_int64(stop)));
    return TD_OK;
}

/* 3,?,T with or without brackets, as `shape` prints it. An empty one is a scalar's. */
static td_code as_shape(const char *text, json_object **value, td_error *err)
{
    static const char separators[] = ", []()";
    *value = checked(json_object_new_array());
    for (const char *at = text; *(at += strspn(at, separators));) {
        td_str word = {at, strcspn(at, separators)};
        int64_t length = 0;
        json_object *dimension = NULL;
        if (read_integer(word, &length)) {
            dimension = checked(json_object_new_int64(length));
        } else if (td_str_is(word, "?") || td_str_is(word, "null") || td_str_is(word, "None")) {
            dimension = NULL;
        } else if (isalpha((uint8_t)*at) || (uint8_t)*at >= 0x80) {
            dimension = checked(json_object_new_string_len(word.data, (int)word.size));
        } else {
            return expected("lengths, ? or names between commas, such as 3,?", text, err);
        }
        json_object_array_add(*value, dimension);
        at += word.size;
    }
    return TD_OK;
}

static td_code as_spec(const char *text, json_object **value, td_error *err)
{
    TD_TRY(parse_json_argument(text, value, err));
    return json_object_is_type(*value, json_type_object) ? TD_OK
                                                         : expected("a JSON object", text, err);
}

const option_info option_table[OPTION_COUNT] = {
    [OPT_DTYPE] = {"dtype", 0, "TYPE", as_text, "float32, int64, bool, string and so on"},
    [OPT_SHAPE] = {"shape", 0, "3,?", as_shape, "of one row; ? is ragged, and '' is a scalar"},
    [OPT_SPEC] = {"spec", 0, "JSON", as_spec, "a whole spec, for a record or a tuple"},
    [OPT_CAPACITY] = {"capacity", 0, "N", as_integer, "the rows to start with room for"},
    [OPT_MAX_ROWS] = {"max-rows", 0, "N", as_integer, "keep only the newest N rows"},
    [OPT_OP] = {"op", 0, "OP", as_text, "sum, mean, min, max, var, std or quantiles"},
    [OPT_EXIST_OK] = {"exist-ok", 0, NULL, NULL, "succeed if a compatible one exists"},
    [OPT_EPISODE] = {"episode", 0, "MEMBER", as_text, "the integer that tells episodes apart"},
    [OPT_NEW_PRIORITY] = {"new-priority", 0, "P", as_new_priority,
                          "a new row's: a number, or held"},
    [OPT_ON_FULL] = {"on-full", 0, "WHAT", as_text, "at --max-rows: evict, wait or refuse"},
    [OPT_SAMPLE_AFTER] = {"sample-after", 0, "N", as_integer, "rows to hold before any is drawn"},
    [OPT_SAMPLES_PER_INSERT] = {"samples-per-insert", 0, "N", as_number,
                                "rows drawn for each further row written"},
    [OPT_SAMPLE_SLACK] = {"sample-slack", 0, "N", as_number,
                          "drawn rows by which either side may lead"},
    [OPT_TTL] = {"ttl", 0, "TIME", parse_time_span, "delete it this long after its last write"},
    [OPT_PRIORITY] = {"priority", 0, "P", as_number, "of each new row"},
    [OPT_POSITION] = {"position", 0, NULL, NULL, "print the first new row's position"},
    [OPT_FIELD] = {"field", 0, "FIELD", as_text, "a member's name or index; a.b for a nested one"},
    [OPT_WINDOW] = {"window", 0, "A:B", as_window, "the rows at offsets A up to B from each"},
    [OPT_EDGE] = {"edge", 0, "EDGE", as_text, "where a window is not whole: skip, repeat or zero"},
    [OPT_MASK] = {"mask", 0, NULL, NULL, "also print which places of a window hold real rows"},
    [OPT_PRIORITIZED] = {"prioritized", 0, NULL, NULL, "draw in proportion to priority"},
    [OPT_SEED] = {"seed", 0, "N", as_integer, "make the draw repeatable"},
    [OPT_AXIS] = {"axis", 0, "AXIS", as_axis,
                  "0 is across rows (the default), -1 the last, or all"},
    [OPT_Q] = {"q", 'q', "Q,...", as_numbers, "which quantiles, from 0 to 1"},
    [OPT_SKIP_NAN] = {"skip-nan", 0, NULL, NULL, "leave NaNs out"},
    [OPT_BINS] = {"bins", 0, "N", as_integer, "how many bars (10)"},
    [OPT_RANGE] = {"range", 0, "LOW:HIGH", as_range, "count only these values"},
    [OPT_ROWS] = {"rows", 'n', "N", as_count, "how many of the newest rows (10)"},
    [OPT_FOLLOW] = {"follow", 'f', NULL, NULL, "keep showing what arrives, until Ctrl-C"},
    [OPT_LOG_SCALE] = {"log-scale", 0, NULL, NULL, "use a logarithmic y axis"},
    [OPT_STEP] = {"step", 0, "N", as_integer, "by default, one past the last"},
    [OPT_WORKER] = {"worker", 0, "N", as_integer, "the worker's number"},
    [OPT_WEIGHT] = {"weight", 0, "W", as_number, "of this contribution to a mean, var or std (1)"},
    [OPT_INDICES] = {"indices", 0, "JSON", parse_json_argument,
                     "fold into these places of the first axis"},
    [OPT_COUNT] = {"count", 0, "N", as_integer, "wait for this many contributions (1)"},
    [OPT_MIN_ROWS] = {"min-rows", 0, "N", as_integer, "wait for this many rows"},
    [OPT_LEASE] = {"lease", 0, "SECONDS", as_duration, "offer the rows again after this long"},
    [OPT_EXEC] = {"exec", 0, "COMMAND", as_text, "pipe the rows to this shell command"},
    [OPT_ON_GAP] = {"on-gap", 0, "WHAT", as_text, "if rows go unseen: skip (the default) or raise"},
    [OPT_TIMEOUT] = {"timeout", 0, "SECONDS", as_number, "give up after this long"},
    [OPT_RUNS] = {"runs", 0, NULL, NULL, "runs, with their metrics, and not buffers"},
    [OPT_WHERE] = {"where", 0, "FILTER", as_terms, "only such runs, as in 'lr<0.01 -tags=junk'"},
    [OPT_ORDER] = {"order", 0, "FIELDS", as_terms, "sort by these; -FIELD has the greatest first"},
    [OPT_COLUMNS] = {"columns", 0, "FIELDS", as_terms, "show only these, as in 'lr,min(loss)'"},
    [OPT_LIMIT] = {"limit", 0, "N", as_integer, "at most this many"},
    [OPT_SORT] = {"order", 0, "FIELD", as_sort_key, "name, size, rows, memory, disk or age"},
    [OPT_OLDER_THAN] = {"older-than", 0, "TIME", parse_time_span,
                        "only those not written for this long"},
    [OPT_DRY_RUN] = {"dry-run", 0, NULL, NULL, "print the names, and delete nothing"},
    [OPT_YES] = {"yes", 'y', NULL, NULL, "do not ask"},
    [OPT_RUN] = {"run", 0, "RUN", as_text, "import as the metrics of this run"},
    [OPT_FORMAT] = {"format", 0, "FORMAT", as_text, "such as csv, in place of the default"},
    [OPT_STEP_COLUMN] = {"step-column", 0, "NAME", as_text, "the column that holds the steps"},
    [OPT_DELIMITER] = {"delimiter", 0, "CHAR", as_text, "what divides CSV cells, or tab"},
    [OPT_DECIMAL] = {"decimal", 0, "MARK", as_text, "the decimal mark in CSV: . or ,"},
    [OPT_HEADER_LINE] = {"header-line", 0, "N", as_count, "the CSV header's line, or 0 for none"},
    [OPT_ATTRS] = {"attrs", 0, "NAMES", as_text, "the runs' attrs as columns: 'lr,seed' or '*'"},
    [OPT_PORT] = {"port", 0, "N", as_count, "the port on loopback; 0 for any free one"},
    [OPT_TOKEN_FILE] = {"token-file", 0, "PATH", as_text,
                        "keep the page's token here between starts"},
    [OPT_ADDRESS] = {"address", 'a', "ADDRESS", as_text,
                     "a socket, tcp:// or tls://HOST:PORT (TENSORD_ADDRESS)"},
    [OPT_DEADLINE] = {"deadline", 0, "SECONDS", as_duration,
                      "give up on a daemon that is silent this long"},
    [OPT_JSON] = {"json", 0, NULL, NULL, "print one JSON value, or one a line when following"},
    [OPT_HELP] = {"help", 'h', NULL, NULL, "show help"},
    [OPT_VERSION] = {"version", 'V', NULL, NULL, "show the version"},
};
