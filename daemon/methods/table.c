#include "daemon/methods/methods.h"

/* clang-format off */
#define NAME {"name", TD_AS_NAME}
#define RUN {"run", TD_AS_NAME}
#define ANY(name) {name, TD_AS_OBJECT}
#define NONE {{0}}
#define SLICE (TD_OPT(START) | TD_OPT(STOP))
#define ROWS (TD_OPT(FIELDS) | TD_OPT(PLAIN))
#define PAGE (TD_OPT(PATTERN) | TD_OPT(AFTER) | TD_OPT(LIMIT))
#define NEW_METRIC (TD_OPT(MAX_ROWS) | TD_OPT(PERSIST))
#define CONSUMES (TD_NEEDS_RESPONSE | TD_ANSWERS_FIRST)

/* Searched in order, so the most frequent come first. */
static const td_method methods[] = {
    {TD_STR_INIT("append"), {NAME, ANY("row")}, TD_OPT(CREATE),
     TD_WRITES | TD_STORES_ROWS, td_write_append, td_answer_outcome},
    {TD_STR_INIT("log"), {RUN, ANY("values")},
     TD_OPT(STEP) | TD_OPT(TIME) | TD_OPT(WORKER) | NEW_METRIC,
     TD_WRITES, td_write_log, NULL},
    {TD_STR_INIT("accumulate"), {NAME, ANY("value")}, TD_OPT(OP) | TD_OPT(WEIGHT),
     TD_WRITES, td_write_accumulate, td_answer_outcome},
    {TD_STR_INIT("extend"), {NAME, ANY("rows")}, TD_OPT(CREATE) | TD_OPT(ATTRS),
     TD_WRITES | TD_STORES_ROWS, td_write_extend, td_answer_outcome},

    {TD_STR_INIT("create"), {NAME, ANY("spec")},
     TD_OPT(CAPACITY) | TD_OPT(MAX_ROWS) | TD_OPT(OP) | TD_OPT(PERSIST) | TD_OPT(TEMPORARY) |
         TD_OPT(ATTRS) | TD_OPT(EXIST_OK),
     TD_WRITES, td_write_create, td_answer_info},
    {TD_STR_INIT("values"), {NAME}, SLICE | TD_OPT(STEP) | TD_OPT(REPEATS) | ROWS,
     0, NULL, td_answer_values},
    {TD_STR_INIT("shape"), {NAME}, TD_OPT(FIELD) | TD_OPT(EXPECT),
     0, NULL, td_answer_shape},
    {TD_STR_INIT("set_shape"), {NAME, ANY("shape")}, TD_OPT(FIELD),
     TD_WRITES, td_write_set_shape, td_answer_shape},
    {TD_STR_INIT("info"), {NAME}, 0,
     0, NULL, td_answer_info},
    {TD_STR_INIT("set_attrs"), {NAME, ANY("attrs")}, TD_OPT(ID),
     TD_WRITES, td_write_set_attrs, td_answer_attrs},
    {TD_STR_INIT("list"), NONE, PAGE,
     0, NULL, td_answer_list},
    {TD_STR_INIT("drain"), {NAME}, TD_OPT(LIMIT) | TD_OPT(BEFORE) | TD_OPT(ID) | TD_OPT(PLAIN),
     CONSUMES, td_write_drain, td_answer_drain},
    {TD_STR_INIT("delete"), {NAME}, 0,
     TD_WRITES | TD_FREES, td_write_delete, td_answer_existed},

    {TD_STR_INIT("gather"), {NAME, ANY("indices")}, TD_OPT(ABSOLUTE) | TD_OPT(ID) | ROWS,
     0, NULL, td_answer_gather},
    {TD_STR_INIT("sample"), {NAME, {"n", TD_AS_BOUND}},
     TD_OPT(SEED) | TD_OPT(REPLACE) | TD_OPT(PRIORITIZED) | ROWS,
     0, NULL, td_answer_sample},
    {TD_STR_INIT("set_priorities"), {NAME, ANY("positions"), ANY("priorities")}, TD_OPT(ID),
     TD_WRITES, td_write_set_priorities, NULL},
    {TD_STR_INIT("reduce"), {NAME, {"op", TD_AS_TEXT}},
     TD_OPT(AXIS) | TD_OPT(FIELD) | SLICE | TD_OPT(SKIP_NAN) | TD_OPT(Q) | TD_OPT(PLAIN),
     0, NULL, td_answer_reduce},
    {TD_STR_INIT("histogram"), {NAME},
     TD_OPT(BINS) | TD_OPT(RANGE) | TD_OPT(FIELD) | SLICE | TD_OPT(PLAIN),
     0, NULL, td_answer_histogram},
    {TD_STR_INIT("tail"), {NAME, {"position", TD_AS_BOUND}},
     TD_OPT(LIMIT) | TD_OPT(TIMEOUT) | TD_OPT(ID) | ROWS,
     TD_NEEDS_RESPONSE, NULL, td_answer_tail},
    {TD_STR_INIT("changes"), {ANY("cursor")}, TD_OPT(PATTERN) | TD_OPT(LIMIT) | TD_OPT(TIMEOUT),
     TD_NEEDS_RESPONSE, NULL, td_answer_changes},

    {TD_STR_INIT("take"), {NAME}, TD_OPT(COUNT) | TD_OPT(TIMEOUT) | TD_OPT(PLAIN),
     CONSUMES, td_write_take, td_answer_take},
    {TD_STR_INIT("allreduce"), {NAME, ANY("value"), {"parties", TD_AS_POSITIVE}},
     TD_OPT(OP) | TD_OPT(WEIGHT) | TD_OPT(ROUND) | TD_OPT(RANK) | TD_OPT(TIMEOUT) | TD_OPT(PLAIN),
     TD_NEEDS_RESPONSE, NULL, td_answer_allreduce},

    {TD_STR_INIT("log_rows"), {RUN, {"key", TD_AS_NAME}, ANY("rows")}, NEW_METRIC | TD_OPT(ATTRS),
     TD_WRITES, td_write_log_rows, td_answer_outcome},
    {TD_STR_INIT("series"), {NAME},
     TD_OPT(POINTS) | TD_OPT(X) | SLICE | TD_OPT(WORKER) | TD_OPT(PLAIN),
     0, NULL, td_answer_series},
    {TD_STR_INIT("set_run"), {RUN, ANY("attrs")}, 0,
     TD_WRITES, td_write_set_run, td_answer_run_attrs},
    {TD_STR_INIT("runs"), NONE, PAGE,
     0, NULL, td_answer_runs},
    {TD_STR_INIT("rewind"), {RUN, {"step", TD_AS_INT}}, TD_OPT(WORKER),
     TD_WRITES, td_write_rewind, td_answer_outcome},
    {TD_STR_INIT("delete_run"), {RUN}, 0,
     TD_WRITES | TD_FREES, td_write_delete_run, td_answer_existed},

    {TD_STR_INIT("hello"), NONE, TD_OPT(TOKEN) | TD_OPT(WRITER) | TD_OPT(MAPPED),
     TD_IS_HELLO, NULL, td_answer_hello},
    {TD_STR_INIT("flush"), NONE, TD_OPT(SYNC),
     0, NULL, td_answer_flush},
    {TD_STR_INIT("stats"), NONE, 0,
     0, NULL, td_answer_stats},
    {TD_STR_INIT("shutdown"), NONE, 0,
     0, NULL, td_answer_shutdown},

    {TD_STR_INIT("open_feed"), {{"writer", TD_AS_BITS}}, TD_OPT(RING),
     0, NULL, td_answer_open_feed},
    {TD_STR_INIT("feed"), {{"position", TD_AS_BITS}, {"records", TD_AS_TEXT}}, 0,
     0, NULL, td_answer_feed},
    {TD_STR_INIT("doorbell"), NONE, 0,
     0, NULL, td_answer_doorbell},
    {TD_STR_INIT("open_scratch"), NONE, 0,
     0, NULL, td_answer_open_scratch},
    {TD_STR_INIT("open_mailbox"), NONE, 0,
     0, NULL, td_answer_open_mailbox},
    {TD_STR_INIT("retire"), NONE, 0,
     0, NULL, td_answer_retire},
};
/* clang-format on */

const td_method *td_method_find(td_str name)
{
    for (size_t i = 0; i < TD_COUNT(methods); i++) {
        if (td_str_equal(name, methods[i].name)) {
            return &methods[i];
        }
    }
    return NULL;
}
