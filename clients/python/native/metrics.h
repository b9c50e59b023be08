/* What `log` is given, flattened. */
#ifndef TDPY_METRICS_H
#define TDPY_METRICS_H

#include "pack.h"

#define TDPY_METRICS_INLINE 32

typedef struct tdpy_metric {
    PyObject *key;   /* exactly a str */
    PyObject *value; /* NULL for a scalar number */
} tdpy_metric;

/* The body of a record of scalars. Whoever sends it fills in the stamp. */
struct tdpy_scalars {
    td_record_stamp stamp;
    double numbers[];
};

/* It must not move. */
typedef struct tdpy_metrics {
    size_t count, capacity;
    bool all_scalar;
    tdpy_metric *entries;
    struct tdpy_scalars *scalars;
    PyObject *definitions; /* log's option `create`, or NULL */
    bool partial, too_deep, has_empty_list;
    PyObject *left_out; /* the exception of the first value that was, or NULL */

    tdpy_metric few_entries[TDPY_METRICS_INLINE];
    union {
        struct tdpy_scalars scalars;
        char room[sizeof(struct tdpy_scalars) + TDPY_METRICS_INLINE * sizeof(double)];
    } few;
} tdpy_metrics;

/* Joins nested keys with "/" and skips None, and if `partial` what it cannot take. Free the metrics
 * whether or not it succeeds. */
bool tdpy_metrics_gather(tdpy_metrics *metrics, PyObject *values, bool partial);
void tdpy_metrics_free(tdpy_metrics *metrics);

/* `count` of them from `first`, as the second argument of `log`. */
bool tdpy_metrics_pack(const tdpy_metrics *metrics, size_t first, size_t count,
                       tdpy_packer *packer);

/* Clears the pending exception and returns it. NULL if it must go on, as Ctrl-C must. */
PyObject *tdpy_catch(void);

#endif
