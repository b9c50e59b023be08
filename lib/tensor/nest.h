/* Builds one array from nested lists whose leaves are numbers, text or whole arrays.
 *
 * The caller walks its lists twice, depth first, with the same calls. The first walk measures,
 * td_nest_plan then allocates exactly, and the second walk fills. Each leaf converts straight to
 * the final dtype, so it is rounded once. A leaf that cannot convert does not stop the walk: it
 * becomes the array's `refusal`, for td_conform to report if the shape fits. */
#ifndef TD_TENSOR_NEST_H
#define TD_TENSOR_NEST_H

#include "tensor/value.h"

/* All the lists at one depth. */
typedef struct td_nest_level {
    int64_t length;      /* that they share, or TD_RAGGED */
    int64_t runs, total; /* how many, and the sum of their lengths */
    int64_t *next;       /* where the latest ends in the splits, if this level has them */
} td_nest_level;

/* The fields are private, but for `filling` and `array.refusal`. */
typedef struct td_nest {
    bool filling;
    td_arena *arena;
    td_spec target;
    td_array array;

    int rank;
    int leaf_depth;  /* -1 until there is a leaf */
    int holes_depth; /* likewise, for leaves with no shape; past any rank if they differ */
    uint32_t dtypes; /* a bit for each one seen */
    bool has_arrays, has_negative, has_huge;
    size_t text_size;

    char *next;
    int64_t *next_offset;
    td_dtype waiting_dtype;
    size_t waiting_count;
    uint64_t waiting[64]; /* numbers of one dtype, to convert together */
    td_nest_level levels[TD_RANK_CEILING];
} td_nest;

/* The result has the hint's dtype, if there is a hint and it has one. */
void td_nest_start(td_nest *nest, const td_spec *hint, td_arena *arena);

/* The outermost thing has depth 0. Leaves at uneven depths are `shape`. */
td_code td_nest_list(td_nest *nest, int depth, size_t length, td_error *err);
td_code td_nest_text(td_nest *nest, int depth, td_dtype dtype, td_str text, td_error *err);
td_code td_nest_array(td_nest *nest, int depth, const td_array *array, td_error *err);

/* `bits` are those of a bool, an int64, a float64, or a uint64 that is past int64. */
td_code td_nest_number(td_nest *nest, int depth, td_dtype dtype, uint64_t bits, td_error *err);

/* A leaf that is no value at all, for the reason in `err`. */
td_code td_nest_hole(td_nest *nest, int depth, td_error *err);

/* Ends the first walk, and sets `filling` if a second is needed. */
td_code td_nest_plan(td_nest *nest, td_error *err);
td_code td_nest_finish(td_nest *nest, td_array *array, td_error *err);

#endif
