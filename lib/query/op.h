#ifndef TD_QUERY_OP_H
#define TD_QUERY_OP_H

#include "base/error.h"
#include "base/str.h"

/* The numbers are stored on disk, and never change. A fold takes those up to TD_OP_STD. */
typedef enum td_op {
    TD_OP_NONE = 0,
    TD_OP_SUM = 1,
    TD_OP_MEAN = 2,
    TD_OP_MIN = 3,
    TD_OP_MAX = 4,
    TD_OP_VAR = 5,
    TD_OP_STD = 6,
    TD_OP_ARGMIN = 7,
    TD_OP_ARGMAX = 8,
    TD_OP_QUANTILE = 9,
    TD_OP_QUANTILES = 10, /* of an accumulator that keeps a sketch */
} td_op;

static inline bool td_op_is_total(td_op op)
{
    return op == TD_OP_SUM || op == TD_OP_MEAN;
}

static inline bool td_op_is_spread(td_op op)
{
    return op == TD_OP_VAR || op == TD_OP_STD;
}

static inline bool td_op_is_index(td_op op)
{
    return op == TD_OP_ARGMIN || op == TD_OP_ARGMAX;
}

const char *td_op_name(td_op op);

/* An unknown name is `invalid`, with a message that lists the known ones. */
td_code td_op_parse(td_str name, td_op *op, td_error *err);

#endif
