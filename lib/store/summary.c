/* What `runs` says of a metric. It is kept up as rows come, and searched for once that has failed:
 * when rows have gone, have come out of order, or were at rest at the start. */
#include "disk/metric_reader.h"
#include "store/entry.h"
#include "store/errand.h"
#include "store/metric.h"
#include "tensor/convert.h"

#define MOST_ROWS_ON_THE_LOOP 256
#define WIDENED_ROWS 256

/* Errands take memory, so a call that needs very many asks for them in turns. */
#define MEMORY_PER_ERRAND (4 * TD_MIB) /* of max_memory */
#define MOST_ERRANDS 256

#define NO_EXTREMES ((td_extremes){INFINITY, -INFINITY, INT64_MAX, INT64_MAX, 0})

/* No value passes these, and the rows at their positions have gone. */
#define UNKNOWN_EXTREMES ((td_extremes){-INFINITY, INFINITY, -1, -1, 0})

td_kept_summary td_summary_blank(bool known, int64_t first)
{
    return (td_kept_summary){known ? NO_EXTREMES : UNKNOWN_EXTREMES, td_step_means_blank(known),
                             first};
}

/* Of equal extremes the newest is kept, since it will be held the longest. */
static void note_values(td_extremes *found, const double *values, int64_t count, int64_t first)
{
    td_extremes best = *found;
    for (int64_t row = 0; row < count; row++) {
        if (values[row] <= best.min && isfinite(values[row])) {
            best.min = values[row];
            best.min_at = first + row;
        }
        if (values[row] >= best.max && isfinite(values[row])) {
            best.max = values[row];
            best.max_at = first + row;
        }
        best.newest = values[row];
    }
    *found = best;
}

static void note_rows(td_entry *entry, const double *values, int64_t count, int64_t first)
{
    td_kept_summary *kept = &entry->metric->summary;
    const int64_t *steps = td_metric_column(entry, TD_METRIC_STEP);
    note_values(&kept->extremes, values, count, first);
    if (kept->means_from == entry->first) {
        td_step_means_add(&kept->means, steps + (first - td_entry_memory_first(entry)), values,
                          (size_t)count);
    }
}

void td_summary_note_append(td_entry *entry, int64_t count)
{
    int64_t end = td_entry_end(entry), memory_first = td_entry_memory_first(entry);
    int64_t first = TD_MAX(end - count, memory_first);
    if (entry->spec == &td_scalar_metric_spec) {
        const double *values = td_metric_column(entry, TD_METRIC_VALUE);
        note_rows(entry, values + (first - memory_first), end - first, first);
        return;
    }
    td_dtype dtype = td_metric_number_dtype(entry->spec);
    if (dtype == TD_DTYPE_UNKNOWN) {
        td_summary_forget(entry); /* set_shape may yet show that each value is one number */
        return;
    }
    const char *values = td_metric_column(entry, TD_METRIC_VALUE);
    for (; first < end; first += WIDENED_ROWS) {
        double wide[WIDENED_ROWS];
        int64_t rows = TD_MIN(end - first, WIDENED_ROWS);
        td_widen(dtype, values + (size_t)(first - memory_first) * td_dtype_size(dtype), wide,
                 (size_t)rows);
        note_rows(entry, wide, rows, first);
    }
}

typedef struct extremes_search {
    td_visitor visitor;
    td_extremes found;
} extremes_search;

/* Where in these rows an extreme lies is not known, so it counts as gone with the first of them. */
static td_verdict search_digest(td_visitor *visitor, const td_digest *digest, int64_t first)
{
    td_extremes *found = &((extremes_search *)visitor)->found;
    if (digest->finite > 0) {
        note_values(found, &digest->min, 1, first);
        note_values(found, &digest->max, 1, first);
    }
    return TD_PASS_OVER;
}

static td_verdict search_rows(td_visitor *visitor, const td_metric_rows *rows, int64_t first)
{
    note_values(&((extremes_search *)visitor)->found, rows->values, (int64_t)rows->count, first);
    return TD_PASS_OVER;
}

static bool are_held(const td_extremes *extremes, int64_t first)
{
    return TD_MIN(extremes->min_at, extremes->max_at) >= first;
}

typedef struct question {
    td_kept_summary summary; /* which becomes the answer */
    int64_t frontier;
} question;

static td_code search(question *asked, const td_source *source, td_fetch *fetch, td_arena *arena,
                      td_error *err)
{
    td_kept_summary *summary = &asked->summary;
    if (!are_held(&summary->extremes, source->first)) {
        extremes_search extremes = {{search_digest, search_rows, 1U << TD_METRIC_VALUE, false},
                                    NO_EXTREMES};
        TD_TRY(td_source_visit(source, fetch, arena, &extremes.visitor, err));
        summary->extremes = extremes.found;
    }
    td_source_reader rows;
    TD_TRY(td_source_reader_start(&rows, source, fetch, arena, err));
    return td_step_means_search(&summary->means, &rows.reader, asked->frontier, arena, err);
}

static td_code run_search(td_errand *errand, td_pack_file *pack, td_error *err)
{
    return search(errand->data, &errand->hold.source, pack->fetch, pack->fetch->arena, err);
}

static td_code search_now(td_entry *entry, question *asked, td_error *err)
{
    td_arena arena = {.budget = entry->store->config.work_budget};
    td_source source;
    td_code code = td_entry_source(entry, &arena, &source, err);
    code = code == TD_OK ? search(asked, &source, NULL, &arena, err) : code;
    td_arena_free(&arena);
    entry->metric->summary = asked->summary;
    return code;
}

/* Damaged rows leave the summary unknown, so that they do not hide every run. */
static td_code take_answer(td_entry *entry, td_errand *answer, td_error *err)
{
    td_metric *metric = entry->metric;
    metric->summary = ((question *)answer->data)->summary;
    if (answer->error.code != TD_OK) {
        return answer->error.code == TD_ERR_IO ? TD_OK : td_errand_outcome(answer, err);
    }
    /* Most are searched once. One that keeps changing takes no write until the call is done. */
    if (!metric->was_searched) {
        td_errand_end(answer);
    }
    metric->was_searched = true;
    return TD_OK;
}

static int64_t slowest_step(const td_intmap *steps)
{
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < steps->capacity; i++) {
        if (steps->slots[i].has_value) {
            least = TD_MIN(least, steps->slots[i].value);
        }
    }
    return least;
}

static td_code bring_up_to_date(td_entry *entry, td_error *err)
{
    td_kept_summary *kept = &entry->metric->summary;
    if (kept->means_from != entry->first) {
        kept->means = td_step_means_blank(false);
        kept->means_from = entry->first;
    }
    if (kept->means.known) {
        return TD_OK;
    }
    td_errand *answer = td_errand_answer(entry, run_search);
    if (answer) {
        return take_answer(entry, answer, err);
    }
    td_store *store = entry->store;
    question asked = {*kept, slowest_step(&entry->metric->steps)};
    if (entry->size <= MOST_ROWS_ON_THE_LOOP && entry->unloaded == 0) {
        return search_now(entry, &asked, err);
    }
    return store->asked_count >
                   TD_MIN(store->config.limits.max_memory / MEMORY_PER_ERRAND, MOST_ERRANDS)
               ? td_postpone(store, err)
               : td_errand_ask(entry, run_search, td_entry_end(entry), &asked, sizeof asked, err);
}

static td_last_row last_row_of(const td_entry *entry)
{
    int64_t row = entry->size - entry->unloaded - 1;
    if (row < 0) {
        return entry->resting->last;
    }
    return (td_last_row){((const int64_t *)td_metric_column(entry, TD_METRIC_STEP))[row],
                         entry->spec == &td_scalar_metric_spec
                             ? ((const double *)td_metric_column(entry, TD_METRIC_VALUE))[row]
                             : 0};
}

td_code td_metric_summarize(td_entry *entry, td_metric_summary *summary, td_error *err)
{
    size_t skipped = td_run_name(entry->metric->run).size + 1;
    *summary = (td_metric_summary){
        .key = {td_entry_name(entry).data + skipped, td_entry_name(entry).size - skipped},
        .count = entry->size};
    if (entry->size == 0) {
        return TD_OK;
    }
    td_last_row last = last_row_of(entry);
    summary->step = last.step;
    if (td_metric_number_dtype(entry->spec) == TD_DTYPE_UNKNOWN) {
        return TD_OK;
    }
    TD_TRY(bring_up_to_date(entry, err));
    const td_kept_summary *kept = &entry->metric->summary;
    bool scalars = entry->spec == &td_scalar_metric_spec;
    bool held = are_held(&kept->extremes, entry->first);
    summary->has_last = scalars || held;
    summary->last = scalars ? last.value : kept->extremes.newest;
    summary->has_extremes = held && isfinite(kept->extremes.min);
    summary->min = kept->extremes.min;
    summary->max = kept->extremes.max;
    if (kept->means.known) {
        const td_digest *step = &kept->means.last;
        summary->has_last_mean = true;
        summary->last_mean = (td_step_mean){td_digest_mean(step), step->greatest_step};
        summary->means = td_step_means_extremes(&kept->means);
        summary->has_means = isfinite(summary->means.low.mean);
    }
    return TD_OK;
}
