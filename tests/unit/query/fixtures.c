#include "fixtures.h"

#include <math.h>

#include "query/result.h"
#include "tensor/convert.h"

td_arena arena;
td_error err;
td_random rng;

static void start(void)
{
    rng = (td_random){1};
}

static void stop(void)
{
    td_arena_free(&arena);
}

void add_fixtures(TCase *tc)
{
    tcase_add_checked_fixture(tc, start, stop);
}

static double random_real(size_t one_odd_in)
{
    static const double odd[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
    if (td_random_below(&rng, one_odd_in) == 0) {
        return odd[td_random_below(&rng, TD_COUNT(odd))];
    }
    return (td_random_unit(&rng) - 0.5) * 1e4 / (double)(1ULL << td_random_below(&rng, 40));
}

td_value random_array(td_dtype dtype, int rank, const int64_t *dims)
{
    td_value value = td_value_dense(dtype, rank, dims, NULL);
    size_t bytes = td_array_data_size(&value.array);
    char *data = (char *)td_arena_alloc(&arena, bytes + 1) + 1;
    td_dtype component = td_dtype_part(dtype);
    size_t size = td_dtype_size(component);
    for (size_t at = 0; at < bytes; at += size) {
        if (td_dtype_is_float(component)) {
            double real = random_real(bytes / size + 1);
            (void)td_convert(TD_FLOAT64, &real, component, data + at, 1, &err);
        } else {
            uint64_t bits = td_random_next(&rng) >> 24;
            memcpy(data + at, &bits, size);
        }
    }
    value.array.data = data;
    return value;
}

bool same_bits(const td_value *a, const td_value *b)
{
    if (a->structure == TD_ARRAY) {
        return a->array.dtype == b->array.dtype && a->array.count == b->array.count &&
               memcmp(a->array.data, b->array.data, td_array_data_size(&a->array)) == 0;
    }
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        same = same_bits(&a->members[i], &b->members[i]);
    }
    return same;
}
