#include "query/step_means.h"

td_step_means td_step_means_blank(bool known)
{
    return (td_step_means){TD_BLANK_DIGEST, TD_NO_MEANS, known, TD_NO_MEANS, INT64_MIN};
}

void td_mean_extremes_merge(td_mean_extremes *into, td_mean_extremes other)
{
    if (other.low.mean < into->low.mean ||
        (other.low.mean == into->low.mean && other.low.step < into->low.step)) {
        into->low = other.low;
    }
    if (other.high.mean > into->high.mean ||
        (other.high.mean == into->high.mean && other.high.step < into->high.step)) {
        into->high = other.high;
    }
}

static inline void note_step(td_mean_extremes *into, const td_digest *step)
{
    if (step->finite > 0) {
        td_step_mean found = {step->finite == 1 ? step->min : td_digest_mean(step),
                              step->greatest_step};
        into->low = found.mean < into->low.mean ? found : into->low;
        into->high = found.mean > into->high.mean ? found : into->high;
    }
}

td_mean_extremes td_step_means_extremes(const td_step_means *means)
{
    td_mean_extremes all = means->earlier;
    note_step(&all, &means->last);
    return all;
}

void td_step_means_add(td_step_means *restrict means, const int64_t *steps, const double *values,
                       size_t count)
{
    size_t row = 0;
    if (means->known) {
        for (td_digest *last = &means->last; row < count && steps[row] >= last->greatest_step;
             row++) {
            if (steps[row] > last->greatest_step) {
                note_step(&means->earlier, last);
                *last = TD_BLANK_DIGEST;
                last->greatest_step = steps[row];
            }
            td_digest_add_value(last, values[row]);
        }
        means->known = row == count;
    }
    for (; row < count && means->settled_before > INT64_MIN; row++) {
        if (steps[row] < means->settled_before) {
            *means = td_step_means_blank(false);
        }
    }
}
