#include "query/sample.h"

#include <inttypes.h>

#include "query/key_set.h"
#include "query/result.h"

/* Floyd's algorithm picks the set in time that does not depend on `size`. Each pick goes to a
 * random place, which makes every order equally likely too. */
static td_code draw_distinct(int64_t size, size_t count, td_random *random, td_arena *arena,
                             int64_t *indices, td_error *err)
{
    td_key_set drawn;
    if (!td_key_set_init(&drawn, count, arena)) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        int64_t last = size - (int64_t)(count - i);
        indices[i] = (int64_t)td_random_below(random, (uint64_t)last + 1);
        if (!td_key_set_add(&drawn, indices[i])) {
            indices[i] = last;
            td_key_set_add(&drawn, last);
        }
        size_t place = td_random_below(random, i + 1);
        int64_t displaced = indices[place];
        indices[place] = indices[i];
        indices[i] = displaced;
    }
    return TD_OK;
}

td_code td_sample_uniform(int64_t size, const td_sample_options *options, size_t max_size,
                          td_arena *arena, td_draws *draws, td_error *err)
{
    if (options->count < 0) {
        return td_fail(err, TD_ERR_INVALID, "n must be at least 0, got %" PRId64, options->count);
    }
    if (options->count > size && (size == 0 || !options->replace)) {
        return td_fail(err, TD_ERR_RANGE, "cannot draw %" PRId64 " rows from %" PRId64 "%s",
                       options->count, size, size ? " without replacement" : "");
    }
    size_t count = (size_t)options->count;
    TD_TRY(td_result_check_size(td_size_multiply(count, sizeof(int64_t) + sizeof(double)), max_size,
                                "draw fewer rows", err));
    draws->indices = TD_ARENA_NEW(arena, int64_t, count);
    draws->probabilities = TD_ARENA_NEW(arena, double, count);
    if (!draws->indices || !draws->probabilities) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        draws->probabilities[i] = 1 / (double)size;
    }
    draws->min_probability = size ? 1 / (double)size : 0;
    td_random random = {options->seed};
    if (!options->replace) {
        return draw_distinct(size, count, &random, arena, draws->indices, err);
    }
    for (size_t i = 0; i < count; i++) {
        draws->indices[i] = (int64_t)td_random_below(&random, (uint64_t)size);
    }
    return TD_OK;
}
