#include "query/op.h"

static const char *const names[] = {
    [TD_OP_NONE] = "none",
    [TD_OP_SUM] = "sum",
    [TD_OP_MEAN] = "mean",
    [TD_OP_MIN] = "min",
    [TD_OP_MAX] = "max",
    [TD_OP_VAR] = "var",
    [TD_OP_STD] = "std",
    [TD_OP_ARGMIN] = "argmin",
    [TD_OP_ARGMAX] = "argmax",
    [TD_OP_QUANTILE] = "quantile",
    [TD_OP_QUANTILES] = "quantiles",
};

const char *td_op_name(td_op op)
{
    return (size_t)op < TD_COUNT(names) ? names[op] : "unknown";
}

td_code td_op_parse(td_str name, td_op *op, td_error *err)
{
    for (size_t i = TD_OP_SUM; i < TD_COUNT(names); i++) {
        if (td_str_is(name, names[i])) {
            *op = (td_op)i;
            return TD_OK;
        }
    }
    return td_fail(err, TD_ERR_INVALID,
                   "unknown op \"%.*s\": expected sum, mean, min, max, var or std, "
                   "or for reduce also argmin, argmax or quantile, or for an accumulator quantiles",
                   TD_STR_ARG(name));
}
