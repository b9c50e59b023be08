/* NOTE_RESUMES holds a run's `resume`s, and NOTE_WORKERS a host's workers as rising int32. */
#include "relay/resumes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct workers {
    const int32_t *at;
    size_t count;
} workers;

static workers workers_of(const sink *self, const char *run, const char *host)
{
    note_key key = note_key_of(NOTE_WORKERS, td_str_from(run), host);
    td_str note = notes_get(self->config.notes, &key);
    return (workers){(const int32_t *)note.data, note.size / sizeof(int32_t)};
}

static int by_value(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static bool has_worker(workers among, int32_t worker)
{
    return among.count && bsearch(&worker, among.at, among.count, sizeof worker, by_value);
}

static const resume *resumes_of(const sink *self, const char *run, size_t *count)
{
    note_key key = note_key_of(NOTE_RESUMES, td_str_from(run), "");
    td_str note = notes_get(self->config.notes, &key);
    *count = note.size / sizeof(resume);
    return (const resume *)note.data;
}

static td_code carry_out(const sink *self, const char *run, const resume *which, int64_t worker,
                         td_error *err)
{
    td_code code = td_client_call(
        self->config.client, "rewind", TD_ARGS(td_text(NULL, run), td_int(NULL, which->step)),
        TD_ARGS(td_int("worker", worker), td_float("until", which->time)), NULL, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

static bool is_known(const sink *self, const char *run, const resume *one)
{
    size_t count = 0;
    const resume *known = resumes_of(self, run, &count);
    while (count > 0 && (known[count - 1].time != one->time || known[count - 1].step != one->step ||
                         known[count - 1].worker != one->worker ||
                         (one->host[0] && strcmp(known[count - 1].host, one->host) != 0))) {
        count--;
    }
    return count > 0;
}

td_code resumes_add(sink *self, const char *run, const char *host, const td_item *resumes,
                    td_error *err)
{
    note_key key = note_key_of(NOTE_RESUMES, td_str_from(run), "");
    workers logged = workers_of(self, run, host);
    bool any = false;
    for (size_t i = 0; i < td_item_count(resumes); i++) {
        const td_item *told = td_item_at(resumes, i), *worker = td_item_get(told, "worker");
        resume one = {td_item_int(td_item_get(told, "step")),
                      td_item_kind_of(worker) == TD_ITEM_NIL ? ALL_WORKERS : td_item_int(worker),
                      td_item_float(td_item_get(told, "time")), ""};
        snprintf(one.host, sizeof one.host, "%s", host);
        if (is_known(self, run, &one)) {
            continue;
        }
        TD_TRY(*host && one.worker != ALL_WORKERS ? carry_out(self, run, &one, one.worker, err)
                                                  : TD_OK);
        for (size_t k = 0; one.worker == ALL_WORKERS && k < logged.count; k++) {
            TD_TRY(carry_out(self, run, &one, logged.at[k], err));
        }
        TD_TRY(notes_append(self->config.notes, &key, BYTES_OF(one), err));
        any = true;
    }
    /* At once: a resume that the run has, and these notes lack, passes for this daemon's own. */
    return any ? notes_save(self->config.notes, err) : TD_OK;
}

typedef struct columns {
    int64_t count;
    const int64_t *steps;
    const double *times;
    const int32_t *workers;
} columns;

/* An aligned copy of a member, or NULL if it has no such numbers. */
static const void *column(const td_value *rows, const char *name, td_dtype dtype, int64_t count,
                          td_arena *arena)
{
    for (size_t i = 0; rows->names && i < rows->count; i++) {
        const td_array *array = &rows->members[i].array;
        if (td_str_is(rows->names[i], name) && array->dtype == dtype && array->count == count) {
            return td_arena_copy(arena, array->data, td_array_data_size(array));
        }
    }
    return NULL;
}

static td_code meet_worker(sink *self, const char *run, const char *host, int32_t worker,
                           td_error *err)
{
    size_t count = 0;
    const resume *all = resumes_of(self, run, &count);
    for (size_t i = 0; i < count; i++) {
        bool applies = all[i].worker == ALL_WORKERS && strcmp(all[i].host, host) == 0;
        TD_TRY(applies ? carry_out(self, run, &all[i], worker, err) : TD_OK);
    }
    note_key key = note_key_of(NOTE_WORKERS, td_str_from(run), host);
    TD_TRY(notes_append(self->config.notes, &key, BYTES_OF(worker), err));
    workers now = workers_of(self, run, host);
    qsort((void *)now.at, now.count, sizeof worker, by_value);
    return TD_OK;
}

static td_code meet_workers(sink *self, const char *run, const char *host, const columns *rows,
                            td_error *err)
{
    workers known = workers_of(self, run, host);
    size_t before = known.count;
    for (int64_t i = 0; i < rows->count; i++) {
        if (!has_worker(known, rows->workers[i])) {
            TD_TRY(meet_worker(self, run, host, rows->workers[i], err));
            known = workers_of(self, run, host);
        }
    }
    /* Before the rows, which would not be seen again. */
    return known.count > before ? notes_save(self->config.notes, err) : TD_OK;
}

static void flag_abandoned(const resume *by, workers logged, const columns *rows, bool *flags)
{
    for (int64_t i = 0; i < rows->count; i++) {
        flags[i] |=
            rows->steps[i] >= by->step && rows->times[i] <= by->time &&
            (by->worker == ALL_WORKERS ? !by->host[0] || has_worker(logged, rows->workers[i])
                                       : by->worker == rows->workers[i]);
    }
}

td_code resumes_sift(sink *self, const char *run, const char *host, double created,
                     const td_value *rows, td_arena *arena, const bool **abandoned, td_error *err)
{
    int64_t count = td_value_row_count(rows);
    columns all = {count, column(rows, "step", TD_INT64, count, arena),
                   column(rows, "time", TD_FLOAT64, count, arena),
                   column(rows, "worker", TD_INT32, count, arena)};
    bool *flags = td_arena_zeroed(arena, (size_t)count, sizeof *flags);
    if (!all.steps || !all.times || !all.workers || !flags) {
        return td_fail(err, TD_ERR_INVALID, "cannot read the steps, times and workers of its rows");
    }
    TD_TRY(meet_workers(self, run, host, &all, err));
    /* A metric that is younger than a resume has no row to lose, whatever times its rows claim. */
    double oldest = INFINITY;
    for (int64_t i = 0; i < count; i++) {
        oldest = TD_MIN(oldest, TD_MAX(all.times[i], created));
    }
    size_t known = 0;
    const resume *resumes = resumes_of(self, run, &known);
    for (const resume *each = resumes; known > 0; each++, known--) {
        if (each->time >= oldest && strcmp(each->host, host) != 0) {
            flag_abandoned(each, workers_of(self, run, each->host), &all, flags);
        }
    }
    *abandoned = flags;
    return TD_OK;
}
