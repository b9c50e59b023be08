#ifndef TD_QUERY_SAMPLE_H
#define TD_QUERY_SAMPLE_H

#include "base/arena.h"
#include "base/error.h"
#include "base/random.h"

typedef struct td_sample_options {
    int64_t count;
    bool replace, prioritized;
    uint64_t seed;
} td_sample_options;

/* `count` of each, in the arena. An index counts from the first row held. */
typedef struct td_draws {
    int64_t *indices;
    double *probabilities;
    double min_probability; /* of the rows that could be drawn; 0 if there are none */
} td_draws;

/* Draws from `size` equally likely rows. Too few rows is `range`. */
td_code td_sample_uniform(int64_t size, const td_sample_options *options, size_t max_size,
                          td_arena *arena, td_draws *draws, td_error *err);

#endif
