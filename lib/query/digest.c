#include "query/digest.h"

#include "query/scan.h"

/* Fewer values are not worth a kernel's start. */
#define LONG_RUN 32

void td_digest_add_values(td_digest *into, const double *values, size_t count)
{
    if (count >= LONG_RUN) {
        double sum = td_scan_reals(TD_SCAN_SUM, values, count);
        double min = td_scan_reals(TD_SCAN_MIN_OF_NUMBERS, values, count);
        double max = td_scan_reals(TD_SCAN_MAX_OF_NUMBERS, values, count);
        if (!isnan(sum) && min > -TD_VAST && max < TD_VAST) {
            into->finite += (int64_t)count;
            into->sum += sum;
            into->min = TD_MIN(into->min, min);
            into->max = TD_MAX(into->max, max);
            return;
        }
    }
    for (size_t i = 0; i < count; i++) {
        td_digest_add_value(into, values[i]);
    }
}

static td_key_range find_time_range(const double *times, size_t count)
{
    td_key_range range = td_kernels_chosen()->find_key_range((const void *)times, count);
    if (range.least < 0) {
        range = (td_key_range){INT64_MAX, INT64_MIN};
        for (size_t i = 0; i < count; i++) {
            int64_t key = td_key_of_time(times[i]);
            range.least = TD_MIN(range.least, key);
            range.greatest = TD_MAX(range.greatest, key);
        }
    }
    return range;
}

td_digest td_digest_of(td_metric_rows rows)
{
    td_digest digest = TD_BLANK_DIGEST;
    td_key_range steps = td_kernels_chosen()->find_key_range(rows.steps, rows.count);
    td_key_range times = find_time_range(rows.times, rows.count);
    digest.rows = (int64_t)rows.count;
    digest.least_step = steps.least;
    digest.greatest_step = steps.greatest;
    digest.least_time = times.least;
    digest.greatest_time = times.greatest;
    for (size_t i = 0; i < rows.count; i++) {
        digest.least_worker = TD_MIN(digest.least_worker, rows.workers[i]);
        digest.greatest_worker = TD_MAX(digest.greatest_worker, rows.workers[i]);
    }
    if (rows.values) {
        td_digest_add_values(&digest, rows.values, rows.count);
    }
    return digest;
}

void td_digest_merge(td_digest *into, const td_digest *later)
{
    if (later->rows == 0) {
        return;
    }
    if (into->rows == 0) {
        *into = *later;
        return;
    }
    into->rows += later->rows;
    into->least_step = TD_MIN(into->least_step, later->least_step);
    into->greatest_step = TD_MAX(into->greatest_step, later->greatest_step);
    into->least_time = TD_MIN(into->least_time, later->least_time);
    into->greatest_time = TD_MAX(into->greatest_time, later->greatest_time);
    into->least_worker = TD_MIN(into->least_worker, later->least_worker);
    into->greatest_worker = TD_MAX(into->greatest_worker, later->greatest_worker);
    into->finite += later->finite;
    into->sum += later->sum;
    into->vast_sum += later->vast_sum;
    into->min = TD_MIN(into->min, later->min);
    into->max = TD_MAX(into->max, later->max);
}

double td_digest_mean(const td_digest *digest)
{
    if (digest->finite == 0) {
        return NAN;
    }
    double count = (double)digest->finite;
    double mean = digest->sum / count + digest->vast_sum / count / TD_VAST_SCALE;
    return fmin(fmax(mean, digest->min), digest->max); /* rounding must not take it outside them */
}
