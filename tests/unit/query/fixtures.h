#ifndef TD_TEST_QUERY_FIXTURES_H
#define TD_TEST_QUERY_FIXTURES_H

#include "base/random.h"
#include "support/suite.h"
#include "tensor/value.h"

/* Fresh for each test, once add_fixtures has been called. */
extern td_arena arena;
extern td_error err;
extern td_random rng;

void add_fixtures(TCase *tc);

/* Random elements at an odd address. Floats span many magnitudes, so that the order of a sum shows
 * in its last bits, and now and then are NaN, infinite or a zero of either sign. */
td_value random_array(td_dtype dtype, int rank, const int64_t *dims);

/* Of two arrays, or tuples or records of them, with numeric dtypes. */
bool same_bits(const td_value *a, const td_value *b);

#endif
