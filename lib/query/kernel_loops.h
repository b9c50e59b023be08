/* The body of a set of kernels. The file that includes it defines `vec` and its functions, KERNEL
 * and INLINE for declaring functions, and KERNELS, the name of the set.
 *
 * `scan`, `kind` and `size`, the bytes of an element, are constants wherever they are inlined. */

#define WIDE sizeof(double)
#define STRIP ((size_t)4 * TD_LANES) /* four vectors at once hide the latency of an addition */
#define BAND 8                       /* rows read side by side, each a stream to the prefetcher */
#define AHEAD 2048                   /* bytes */

/* Prefetching never faults, so the address may lie past the data. */
INLINE void prefetch(const char *data, size_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)data + offset));
}

INLINE vec join(td_scan scan, vec total, vec term)
{
    if (td_scan_joiner(scan) == TD_SCAN_SUM) {
        return vec_add(total, term);
    }
    vec extreme =
        td_scan_joiner(scan) == TD_SCAN_MIN ? vec_lesser(term, total) : vec_greater(term, total);
    return scan == td_scan_joiner(scan) ? vec_if_nan(term, term, extreme) : extreme;
}

INLINE vec term_of(td_scan scan, vec x, vec centre)
{
    vec deviation = vec_subtract(x, centre);
    switch (scan) {
    case TD_SCAN_SUM_OF_NUMBERS:
        return vec_if_nan(x, vec_all(0), x);
    case TD_SCAN_COUNT:
        return vec_if_nan(x, vec_all(0), vec_all(1));
    case TD_SCAN_DEVIATIONS:
        return vec_if_nan(x, vec_all(0), deviation);
    case TD_SCAN_SQUARES:
        return vec_if_nan(x, vec_all(0), vec_multiply(deviation, deviation));
    default:
        return x;
    }
}

INLINE vec whole_term(td_scan scan, size_t size, const char *data, vec centre)
{
    return term_of(scan, vec_load(size, data), centre);
}

INLINE vec partial_term(td_scan scan, size_t size, const char *data, size_t count, vec centre)
{
    vec term = term_of(scan, vec_load_first(size, data, count), centre);
    return scan == TD_SCAN_SUM ? term : vec_if_first(count, term, vec_all(td_scan_identity(scan)));
}

/* Lane k of the result joins the lanes of totals[k]. */
INLINE vec join_lanes(td_scan scan, const vec totals[TD_LANES])
{
    vec front = join(scan, vec_evens(totals[0], totals[1]), vec_odds(totals[0], totals[1]));
    vec back = join(scan, vec_evens(totals[2], totals[3]), vec_odds(totals[2], totals[3]));
    return join(scan, vec_lows(front, back), vec_highs(front, back));
}

INLINE vec scan_run(td_scan scan, size_t size, const char *data, size_t count, vec centre)
{
    vec total = vec_all(td_scan_identity(scan));
    if (count >= STRIP) {
        vec totals[4] = {total, total, total, total};
        for (; count >= STRIP; count -= STRIP, data += STRIP * size) {
            prefetch(data, AHEAD);
            for (size_t k = 0; k < 4; k++) {
                vec term = whole_term(scan, size, data + k * TD_LANES * size, centre);
                totals[k] = join(scan, totals[k], term);
            }
        }
        total = join(scan, join(scan, totals[0], totals[1]), join(scan, totals[2], totals[3]));
    }
    for (; count >= TD_LANES; count -= TD_LANES, data += TD_LANES * size) {
        total = join(scan, total, whole_term(scan, size, data, centre));
    }
    return count ? join(scan, total, partial_term(scan, size, data, count, centre)) : total;
}

INLINE vec centre_of_run(td_scan scan, const double *centres, size_t run)
{
    return vec_all(td_scan_is_centred(scan) ? centres[run] : 0);
}

INLINE void scan_runs_as(td_scan scan, size_t size, td_cell_block block, const double *centres,
                         double *results)
{
    size_t run = 0;
    vec totals[TD_LANES];
    if (!block.splits && block.rows <= TD_LANES && td_scan_joiner(scan) == TD_SCAN_SUM) {
        for (; run + TD_LANES <= block.groups; run += TD_LANES) {
            const char *data = block.data + run * block.rows * size;
            prefetch(data, AHEAD);
            for (size_t k = 0; k < TD_LANES; k++) {
                totals[k] = partial_term(scan, size, data + k * block.rows * size, block.rows,
                                         centre_of_run(scan, centres, run + k));
            }
            vec_store(WIDE, results + run, vec_add(vec_all(0), join_lanes(scan, totals)));
        }
    }
    for (; run < block.groups; run += TD_LANES) {
        size_t count = TD_MIN(TD_LANES, block.groups - run);
        totals[1] = totals[2] = totals[3] = vec_all(0);
#pragma GCC unroll 1
        for (size_t k = 0; k < count; k++) {
            totals[k] = scan_run(
                scan, size, block.data + td_cell_block_first_row(&block, run + k) * size,
                td_cell_block_row_count(&block, run + k), centre_of_run(scan, centres, run + k));
        }
        vec_store(WIDE, results + run, join_lanes(scan, totals));
    }
}

INLINE vec centre_of_columns(td_scan scan, const double *centres, size_t column)
{
    return td_scan_is_centred(scan) ? vec_load(WIDE, centres + column) : vec_all(0);
}

INLINE void scan_band(td_scan scan, size_t size, td_cell_block band, const double *centres,
                      double *results)
{
    size_t pitch = band.stride * size, column = 0;
    size_t ahead = TD_MAX(BAND * pitch, AHEAD);
    for (; column + STRIP <= band.width; column += STRIP) {
        vec totals[4], centre[4];
        for (size_t k = 0; k < 4; k++) {
            totals[k] = vec_load(WIDE, results + column + k * TD_LANES);
            centre[k] = centre_of_columns(scan, centres, column + k * TD_LANES);
        }
#pragma GCC unroll 1
        for (size_t row = 0; row < band.rows; row++) {
            const char *data = band.data + row * pitch + column * size;
            prefetch(data, ahead);
            for (size_t k = 0; k < 4; k++) {
                vec term = whole_term(scan, size, data + k * TD_LANES * size, centre[k]);
                totals[k] = join(scan, totals[k], term);
            }
        }
        for (size_t k = 0; k < 4; k++) {
            vec_store(WIDE, results + column + k * TD_LANES, totals[k]);
        }
    }
    for (; column < band.width; column += TD_LANES) {
        size_t count = TD_MIN(TD_LANES, band.width - column);
        vec total = vec_load(WIDE, results + column);
        vec centre = centre_of_columns(scan, centres, column);
#pragma GCC unroll 1
        for (size_t row = 0; row < band.rows; row++) {
            const char *data = band.data + row * pitch + column * size;
            prefetch(data, ahead);
            total = join(scan, total, partial_term(scan, size, data, count, centre));
        }
        vec_store(WIDE, results + column, total);
    }
}

INLINE void scan_columns_as(td_scan scan, size_t size, td_cell_block block, const double *centres,
                            double *results)
{
    td_cell_block band = block;
    for (size_t row = 0; row < block.rows; row += BAND) {
        band.data = block.data + row * block.stride * size;
        band.rows = TD_MIN(BAND, block.rows - row);
        scan_band(scan, size, band, centres, results);
    }
}

#define SCAN_CASE(loop, constant)                                                                  \
    case constant:                                                                                 \
        if (block->dtype == TD_FLOAT32) {                                                          \
            loop(constant, sizeof(float), *block, centres, results);                               \
        } else {                                                                                   \
            loop(constant, WIDE, *block, centres, results);                                        \
        }                                                                                          \
        break

#define SCAN_CASES(loop)                                                                           \
    SCAN_CASE(loop, TD_SCAN_SUM);                                                                  \
    SCAN_CASE(loop, TD_SCAN_MIN);                                                                  \
    SCAN_CASE(loop, TD_SCAN_MAX);                                                                  \
    SCAN_CASE(loop, TD_SCAN_SUM_OF_NUMBERS);                                                       \
    SCAN_CASE(loop, TD_SCAN_MIN_OF_NUMBERS);                                                       \
    SCAN_CASE(loop, TD_SCAN_MAX_OF_NUMBERS);                                                       \
    SCAN_CASE(loop, TD_SCAN_COUNT);                                                                \
    SCAN_CASE(loop, TD_SCAN_DEVIATIONS);                                                           \
    SCAN_CASE(loop, TD_SCAN_SQUARES)

KERNEL void scan_runs(td_scan scan, const td_cell_block *block, const double *centres,
                      double *results)
{
    switch (scan) {
        SCAN_CASES(scan_runs_as);
    }
}

KERNEL void scan_columns(td_scan scan, const td_cell_block *block, const double *centres,
                         double *results)
{
    switch (scan) {
        SCAN_CASES(scan_columns_as);
    }
}

INLINE void update_lanes(td_update_kind kind, const td_update *update, size_t at, vec x)
{
    vec keep = vec_all(update->keep), weight = vec_all(update->weight);
    if (kind == TD_UPDATE_SET) {
        vec_store(WIDE, update->value + at, vec_multiply(x, weight));
        return;
    }
    vec value = vec_load(WIDE, update->value + at);
    if (kind == TD_UPDATE_MOMENTS) {
        vec offset = vec_load(WIDE, update->offset + at);
        vec squares = vec_multiply(vec_load(WIDE, update->squares + at), keep);
        vec deviation = vec_subtract(vec_subtract(x, value), offset);
        vec square = vec_multiply(vec_multiply(deviation, weight), deviation);
        vec_store(WIDE, update->squares + at, vec_add(squares, square));
        vec_store(WIDE, update->offset + at,
                  vec_add(offset, vec_multiply(deviation, vec_all(update->share))));
    } else if (kind == TD_UPDATE_ADD) {
        vec_store(WIDE, update->value + at,
                  vec_add(vec_multiply(value, keep), vec_multiply(x, weight)));
    } else {
        vec_store(WIDE, update->value + at,
                  join(kind == TD_UPDATE_MIN ? TD_SCAN_MIN : TD_SCAN_MAX, value, x));
    }
}

INLINE void update_as(td_update_kind kind, size_t size, td_update update, const char *data,
                      size_t count)
{
    size_t at = 0;
    for (; at + STRIP <= count; at += STRIP) {
        prefetch(data, at * size + AHEAD);
        for (size_t k = at; k < at + STRIP; k += TD_LANES) {
            update_lanes(kind, &update, k, vec_load(size, data + k * size));
        }
    }
    for (; at < count; at += TD_LANES) {
        update_lanes(kind, &update, at, vec_load_first(size, data + at * size, count - at));
    }
}

#define UPDATE_CASE(kind)                                                                          \
    case kind:                                                                                     \
        if (dtype == TD_FLOAT32) {                                                                 \
            update_as(kind, sizeof(float), *update, data, count);                                  \
        } else {                                                                                   \
            update_as(kind, WIDE, *update, data, count);                                           \
        }                                                                                          \
        break

KERNEL void apply_update(const td_update *update, td_dtype dtype, const char *data, size_t count)
{
    switch (update->kind) {
        UPDATE_CASE(TD_UPDATE_SET);
        UPDATE_CASE(TD_UPDATE_ADD);
        UPDATE_CASE(TD_UPDATE_MIN);
        UPDATE_CASE(TD_UPDATE_MAX);
        UPDATE_CASE(TD_UPDATE_MOMENTS);
    }
}

INLINE vec finished(vec value, double divisor)
{
    if (divisor != 1) {
        value = vec_divide(value, vec_all(divisor));
    }
    return vec_if_nan(value, vec_all(NAN), value);
}

INLINE void store_as(size_t size, const double *values, double divisor, size_t count, char *target)
{
    size_t at = 0;
    for (; at + TD_LANES <= count; at += TD_LANES) {
        vec_store(size, target + at * size, finished(vec_load(WIDE, values + at), divisor));
    }
    if (at < count) {
        union {
            float narrow[TD_LANES];
            double wide[TD_LANES];
        } last;
        vec_store(size, &last, finished(vec_load_first(WIDE, values + at, count - at), divisor));
        memcpy(target + at * size, &last, (count - at) * size);
    }
}

KERNEL void store(const double *values, double divisor, size_t count, td_dtype dtype, char *target)
{
    if (dtype == TD_FLOAT32) {
        store_as(sizeof(float), values, divisor, count, target);
    } else {
        store_as(WIDE, values, divisor, count, target);
    }
}

INLINE void add_up_as(size_t size, const td_addend *addends, size_t addend_count, double divisor,
                      size_t count, char *target)
{
    for (size_t at = 0; at < count * size; at += STRIP * size) {
        vec totals[4];
        prefetch(addends->data, at + AHEAD);
        for (size_t k = 0; k < 4; k++) {
            vec x = vec_load(size, addends->data + at + k * TD_LANES * size);
            totals[k] = vec_multiply(x, vec_all(addends->weight));
        }
#pragma GCC unroll 1
        for (const td_addend *next = addends + 1; next < addends + addend_count; next++) {
            prefetch(next->data, at + AHEAD);
            for (size_t k = 0; k < 4; k++) {
                vec x = vec_load(size, next->data + at + k * TD_LANES * size);
                totals[k] = vec_add(vec_multiply(totals[k], vec_all(next->keep)),
                                    vec_multiply(x, vec_all(next->weight)));
            }
        }
        for (size_t k = 0; k < 4; k++) {
            vec_store(size, target + at + k * TD_LANES * size, finished(totals[k], divisor));
        }
    }
}

KERNEL void add_up(const td_addend *addends, size_t addend_count, double divisor, size_t count,
                   td_dtype dtype, char *target)
{
    if (dtype == TD_FLOAT32) {
        add_up_as(sizeof(float), addends, addend_count, divisor, count, target);
    } else {
        add_up_as(WIDE, addends, addend_count, divisor, count, target);
    }
}

/* Keys mostly rise, which is quicker to confirm, and then the ends are the answer. */
KERNEL td_key_range find_key_range(const int64_t *keys, size_t count)
{
    int64_t falls = 0;
    for (size_t i = 1; i < count; i++) {
        falls |= -(int64_t)(keys[i] < keys[i - 1]);
    }
    if (count > 0 && !falls) {
        return (td_key_range){keys[0], keys[count - 1]};
    }
    td_key_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        range.least = TD_MIN(range.least, keys[i]);
        range.greatest = TD_MAX(range.greatest, keys[i]);
    }
    return range;
}

const td_kernels KERNELS = {scan_runs, scan_columns, apply_update, store, add_up, find_key_range};
