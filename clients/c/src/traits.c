#include "client/traits.h"

#define QUERY (TD_READS | TD_NEEDS_REPLY)
#define TAKER (TD_ONCE | TD_NEEDS_REPLY)

static const td_traits known[] = {
    {TD_STR_INIT("append"), TD_VERB_OTHER, 0, 2}, /* the commonest, so it is found first */
    {TD_STR_INIT("extend"), TD_VERB_EXTEND, 0, 2},
    {TD_STR_INIT("log_rows"), TD_VERB_EXTEND, 0, 3},
    {TD_STR_INIT("create"), TD_VERB_CREATE, 0, 2},
    {TD_STR_INIT("values"), TD_VERB_VALUES, QUERY | TD_MAPS, 1},
    {TD_STR_INIT("gather"), TD_VERB_GATHER, QUERY | TD_MAPS, 2},
    {TD_STR_INIT("tail"), TD_VERB_TAIL, QUERY | TD_MAPS | TD_WAITS, 2},
    {TD_STR_INIT("drain"), TD_VERB_DRAIN, TAKER | TD_MAPS, 1},
    {TD_STR_INIT("take"), TD_VERB_OTHER, TAKER | TD_WAITS, 1},
    {TD_STR_INIT("allreduce"), TD_VERB_ALLREDUCE, TAKER | TD_WAITS, 3},
    {TD_STR_INIT("changes"), TD_VERB_OTHER, QUERY | TD_WAITS, 1},
    {TD_STR_INIT("flush"), TD_VERB_FLUSH, QUERY, 0},
    {TD_STR_INIT("shutdown"), TD_VERB_SHUTDOWN, TAKER, 0},
    {TD_STR_INIT("sample"), TD_VERB_OTHER, QUERY, 2},
    {TD_STR_INIT("shape"), TD_VERB_OTHER, QUERY, 1},
    {TD_STR_INIT("info"), TD_VERB_OTHER, QUERY, 1},
    {TD_STR_INIT("list"), TD_VERB_OTHER, QUERY, 0},
    {TD_STR_INIT("reduce"), TD_VERB_OTHER, QUERY, 2},
    {TD_STR_INIT("histogram"), TD_VERB_OTHER, QUERY, 1},
    {TD_STR_INIT("series"), TD_VERB_OTHER, QUERY, 1},
    {TD_STR_INIT("runs"), TD_VERB_OTHER, QUERY, 0},
    {TD_STR_INIT("hello"), TD_VERB_OTHER, QUERY, 0},
    {TD_STR_INIT("stats"), TD_VERB_OTHER, QUERY, 0},
};

const td_traits *td_traits_of(td_str method)
{
    static const td_traits ordinary = {.method = TD_STR_INIT("the write")};
    for (size_t i = 0; i < TD_COUNT(known); i++) {
        if (td_str_equal(method, known[i].method)) {
            return &known[i];
        }
    }
    return &ordinary;
}
