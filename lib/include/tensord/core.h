/* libtensord-core: tensord's buffers and accumulators inside one process, with no daemon.
 *
 * Each function follows the protocol's method of the same name, errors included, and happens whole
 * or not at all. Any number of threads may use a core at once. `err` is never NULL; a pointer for
 * a number that is not wanted may be. A tensor or spec that comes back is the caller's to release,
 * never changes, and may outlive its buffer and the core. */
#ifndef TENSORD_CORE_H
#define TENSORD_CORE_H

#include <tensord/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_core td_core;

/* As a `stop` or a `limit`: every row. */
#define TD_CORE_ALL_ROWS INT64_MAX

/* As an `axis`: all of them at once. */
#define TD_CORE_ALL_AXES INT32_MIN

/* `max_memory` bounds the bytes that are stored, or is 0 for no bound. */
TD_API td_code td_core_open(size_t max_memory, td_core **core, td_error *err);

/* No other call on the core may be under way. NULL is harmless. */
TD_API void td_core_close(td_core *core);

/* With a `max_rows` above 0, the oldest rows give way. */
TD_API td_code td_core_create(td_core *core, const char *name, const td_row_spec *spec,
                              int64_t max_rows, td_error *err);

/* Both copy, create a buffer that is missing, and give the rows now held. `rows` has the row axis
 * first. */
TD_API td_code td_core_append(td_core *core, const char *name, const td_tensor *row, int64_t *size,
                              td_error *err);
TD_API td_code td_core_extend(td_core *core, const char *name, const td_tensor *rows, int64_t *size,
                              td_error *err);

/* A Python slice of the rows held, which shares their memory. Of an accumulator, the present
 * result, and the slice must then be 0 to TD_CORE_ALL_ROWS. */
TD_API td_code td_core_values(td_core *core, const char *name, int64_t start, int64_t stop,
                              td_tensor **values, td_error *err);

/* A copy of these rows. A negative index counts from the end. */
TD_API td_code td_core_gather(td_core *core, const char *name, const int64_t *indices, size_t count,
                              td_tensor **rows, td_error *err);

/* `field` names a member of a record, or is NULL for the whole row, here and in td_core_reduce.
 * The answer's dims start with the size, unless it is an accumulator's. */
TD_API td_code td_core_shape(td_core *core, const char *name, const char *field,
                             td_row_spec **shape, td_error *err);

/* The rows or contributions held, and all that ever came. */
TD_API td_code td_core_size(td_core *core, const char *name, int64_t *size, int64_t *total,
                            td_error *err);

/* `op` is "sum", "mean", "min", "max", "var", "std", "argmin" or "argmax". Axis 0 is the rows. */
TD_API td_code td_core_reduce(td_core *core, const char *name, const char *field, const char *op,
                              int32_t axis, td_tensor **result, td_error *err);

/* Removes the oldest `limit` rows, or as many as there are, and gives a copy of them. */
TD_API td_code td_core_drain(td_core *core, const char *name, int64_t limit, td_tensor **rows,
                             td_error *err);

TD_API td_code td_core_delete(td_core *core, const char *name, bool *existed, td_error *err);

/* The names that match, in byte order, as a vector of strings. A NULL `pattern` matches all. */
TD_API td_code td_core_list(td_core *core, const char *pattern, td_tensor **names, td_error *err);

/* Folds `value` in, and gives the contributions so far. `op` is "sum", "mean", "min", "max", "var",
 * "std" or "quantiles"; NULL is the accumulator's own, or "sum" for a new one. Only "mean", "var"
 * and "std" take a `weight` other than 1. */
TD_API td_code td_core_accumulate(td_core *core, const char *name, const td_tensor *value,
                                  const char *op, double weight, int64_t *count, td_error *err);

/* Gives the result and starts again, in one step. It never waits: with no contributions, it fails
 * with `timeout`. */
TD_API td_code td_core_take(td_core *core, const char *name, int64_t *count, td_tensor **value,
                            td_error *err);

#ifdef __cplusplus
}
#endif

#endif
