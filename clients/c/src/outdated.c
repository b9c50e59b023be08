#include "client/outdated.h"

#include "client/client.h"

/* Later daemons say in an error's data which option they lack. This one cannot, so here are those
 * that it has. The table never changes. */
#define FIRST_VERSION "1.0.0"
static const td_option first_options[TD_METHOD_COUNT][8] = {
    [TD_METHOD_APPEND] = {TD_OPT_CREATE},
    [TD_METHOD_LOG] = {TD_OPT_STEP, TD_OPT_TIME, TD_OPT_WORKER, TD_OPT_MAX_ROWS, TD_OPT_PERSIST},
    [TD_METHOD_ACCUMULATE] = {TD_OPT_OP, TD_OPT_WEIGHT},
    [TD_METHOD_EXTEND] = {TD_OPT_CREATE, TD_OPT_ATTRS},
    [TD_METHOD_CREATE] = {TD_OPT_CAPACITY, TD_OPT_MAX_ROWS, TD_OPT_OP, TD_OPT_PERSIST,
                          TD_OPT_TEMPORARY, TD_OPT_ATTRS, TD_OPT_EXIST_OK},
    [TD_METHOD_VALUES] = {TD_OPT_START, TD_OPT_STOP, TD_OPT_STEP, TD_OPT_REPEATS, TD_OPT_FIELDS,
                          TD_OPT_PLAIN},
    [TD_METHOD_SHAPE] = {TD_OPT_FIELD, TD_OPT_EXPECT},
    [TD_METHOD_SET_SHAPE] = {TD_OPT_FIELD},
    [TD_METHOD_SET_ATTRS] = {TD_OPT_ID},
    [TD_METHOD_LIST] = {TD_OPT_PATTERN, TD_OPT_AFTER, TD_OPT_LIMIT},
    [TD_METHOD_DRAIN] = {TD_OPT_LIMIT, TD_OPT_BEFORE, TD_OPT_ID, TD_OPT_PLAIN},
    [TD_METHOD_GATHER] = {TD_OPT_ABSOLUTE, TD_OPT_ID, TD_OPT_FIELDS, TD_OPT_PLAIN},
    [TD_METHOD_SAMPLE] = {TD_OPT_SEED, TD_OPT_REPLACE, TD_OPT_PRIORITIZED, TD_OPT_FIELDS,
                          TD_OPT_PLAIN},
    [TD_METHOD_SET_PRIORITIES] = {TD_OPT_ID},
    [TD_METHOD_REDUCE] = {TD_OPT_AXIS, TD_OPT_FIELD, TD_OPT_START, TD_OPT_STOP, TD_OPT_SKIP_NAN,
                          TD_OPT_Q, TD_OPT_PLAIN},
    [TD_METHOD_HISTOGRAM] = {TD_OPT_BINS, TD_OPT_RANGE, TD_OPT_FIELD, TD_OPT_START, TD_OPT_STOP,
                             TD_OPT_PLAIN},
    [TD_METHOD_TAIL] = {TD_OPT_LIMIT, TD_OPT_TIMEOUT, TD_OPT_ID, TD_OPT_FIELDS, TD_OPT_PLAIN},
    [TD_METHOD_CHANGES] = {TD_OPT_PATTERN, TD_OPT_LIMIT, TD_OPT_TIMEOUT},
    [TD_METHOD_TAKE] = {TD_OPT_COUNT, TD_OPT_TIMEOUT, TD_OPT_PLAIN},
    [TD_METHOD_ALLREDUCE] = {TD_OPT_OP, TD_OPT_WEIGHT, TD_OPT_ROUND, TD_OPT_RANK, TD_OPT_TIMEOUT,
                             TD_OPT_PLAIN},
    [TD_METHOD_LOG_ROWS] = {TD_OPT_MAX_ROWS, TD_OPT_PERSIST, TD_OPT_ATTRS},
    [TD_METHOD_SERIES] = {TD_OPT_POINTS, TD_OPT_X, TD_OPT_START, TD_OPT_STOP, TD_OPT_WORKER,
                          TD_OPT_PLAIN},
    [TD_METHOD_RUNS] = {TD_OPT_PATTERN, TD_OPT_AFTER, TD_OPT_LIMIT},
    [TD_METHOD_REWIND] = {TD_OPT_WORKER},
    [TD_METHOD_HELLO] = {TD_OPT_TOKEN, TD_OPT_WRITER, TD_OPT_MAPPED},
    [TD_METHOD_FLUSH] = {TD_OPT_SYNC},
    [TD_METHOD_OPEN_FEED] = {TD_OPT_RING},
};

static bool has_later_option(const td_draft *draft)
{
    td_reading reading;
    td_error unread;
    bool found = false;
    if (td_draft_read(draft, &reading, &unread) == TD_OK && reading.options) {
        const msgpack_object_map *given = &reading.options->via.map;
        for (uint32_t i = 0; i < given->size; i++) {
            td_str name = {0};
            found |= td_object_text(&given->ptr[i].key, &name) &&
                     td_option_find(name, draft->method->options) != TD_NO_OPTION &&
                     td_option_find(name, first_options[draft->method->id]) == TD_NO_OPTION;
        }
    }
    td_arena_free(&reading.arena);
    return found;
}

static bool lacks_option(const td_link *link, const td_draft *draft, const td_error *refusal)
{
    if (refusal->code != TD_ERR_INVALID || !draft || draft->method->id == TD_METHOD_COUNT) {
        return false;
    }
    const char *option = td_error_text(refusal, "option");
    if (option) {
        return td_error_number(refusal, "unknown") == 1 &&
               td_option_find(td_str_from(option), draft->method->options) != TD_NO_OPTION;
    }
    return strcmp(link->version, FIRST_VERSION) == 0 && has_later_option(draft);
}

void td_explain_if_outdated(const td_link *link, const td_draft *draft, td_error *refusal)
{
    if (refusal->code != TD_ERR_UNKNOWN_METHOD && !lacks_option(link, draft, refusal)) {
        return;
    }
    td_error_add_text(refusal, "version", link->version);
    td_error_append(refusal,
                    "; the daemon running at %s is version %s, and this client is " TD_VERSION
                    ". If a newer daemon is installed, restart it: run \"tensorctl stop\" and then "
                    "\"tensorctl start\", or restart its service",
                    link->client->address.text, link->version);
}
