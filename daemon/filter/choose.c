#include "daemon/filter/choose.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "daemon/filter/compare.h"
#include "store/errand.h"

#define BATCH 1024

typedef struct sifting {
    td_store *store;
    td_terms where;
    td_arena batch, values; /* last for one batch of runs, and for one run */
    td_bytes kept;
    size_t count, most;
} sifting;

static td_code test_run(sifting *self, const td_run_info *run, bool *passes, td_error *err)
{
    *passes = false;
    for (const td_term *term = self->where.items, *end = term + self->where.count; term < end;
         term++) {
        msgpack_object value;
        if (term->accepts) {
            TD_TRY(td_field_read(self->store, run, &term->field, &self->values, &value, err));
        }
        if (term->negated == (term->accepts ? td_value_meets(&value, term)
                                            : td_name_contains(run->name, term->value.text))) {
            return TD_OK;
        }
    }
    *passes = true;
    return TD_OK;
}

/* After a postponement it finishes the batch, so that its errands are asked for at once. */
static td_code sift(sifting *self, td_page page, td_error *err)
{
    page.limit = BATCH;
    for (size_t count = BATCH; count == BATCH && self->count < self->most;) {
        td_run_info *runs = NULL;
        td_arena_reset(&self->batch);
        TD_TRY(td_store_runs(self->store, &page, &self->batch, &runs, &count, err));
        for (size_t i = 0; i < count && self->count < self->most; i++) {
            bool passes = false;
            td_arena_reset(&self->values);
            TD_TRY(td_unless_postponed(test_run(self, &runs[i], &passes, err)));
            if (passes && !td_bytes_append(&self->kept, &runs[i], sizeof *runs)) {
                return td_fail_memory(err);
            }
            self->count += passes;
            page.after = runs[i].name;
        }
        TD_TRY(td_if_postponed(self->store, err));
    }
    return TD_OK;
}

/* In order of name. */
static td_code find_runs(td_store *store, td_page page, td_terms where, td_arena *arena,
                         td_run_info **runs, size_t *count, td_error *err)
{
    if (where.count == 0) {
        return td_store_runs(store, &page, arena, runs, count, err);
    }
    sifting self = {.store = store,
                    .where = where,
                    .batch.budget = arena->budget,
                    .values.budget = arena->budget,
                    .kept.budget = arena->budget,
                    .most = (size_t)page.limit};
    td_code code = sift(&self, page, err);
    if (code == TD_OK && !(*runs = td_arena_copy(arena, self.kept.data, self.kept.size))) {
        code = td_fail_memory(err);
    }
    *count = self.count;
    td_arena_free(&self.batch);
    td_arena_free(&self.values);
    td_bytes_free(&self.kept);
    return code;
}

typedef struct ranked {
    const td_run_info *run;
    const msgpack_object *values;
    const td_fields *order;
} ranked;

static int by_values_then_name(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    for (size_t i = 0; i < a->order->count; i++) {
        int order = td_values_order(&a->values[i], &b->values[i], a->order->items[i].descending);
        if (order != 0) {
            return order;
        }
    }
    return td_str_compare(a->run->name, b->run->name);
}

static td_code sort_runs(td_store *store, const td_run_choice *choice, td_arena *arena,
                         td_run_info **runs, size_t *count, td_error *err)
{
    const td_fields *order = &choice->order;
    td_run_info after;
    msgpack_object *values = NULL, *values_after = NULL;
    TD_TRY(td_fields_read(store, *runs, *count, *order, arena, &values, err));
    if (choice->page.after.size > 0) {
        if (!td_sieve_passes(choice->page.sieve, choice->page.after, true) ||
            td_store_run(store, choice->page.after, &after, err) != TD_OK) {
            return td_fail(err, TD_ERR_NOT_FOUND,
                           "with an order, `after` must name a run: \"%.*s\": there is no such run",
                           TD_STR_ARG(choice->page.after));
        }
        TD_TRY(td_fields_read(store, &after, 1, *order, arena, &values_after, err));
    }
    ranked *ranks = TD_ARENA_NEW(arena, ranked, *count), cursor = {&after, values_after, order};
    td_run_info *page =
        TD_ARENA_NEW(arena, td_run_info, TD_MIN(*count, (size_t)choice->page.limit));
    if (!ranks || !page) {
        return td_fail_memory(err);
    }
    size_t later = 0;
    for (size_t i = 0; i < *count; i++) {
        ranks[later] = (ranked){&(*runs)[i], values + i * order->count, order};
        later += !values_after || by_values_then_name(&ranks[later], &cursor) > 0;
    }
    qsort(ranks, later, sizeof *ranks, by_values_then_name);
    *count = TD_MIN(later, (size_t)choice->page.limit);
    for (size_t i = 0; i < *count; i++) {
        page[i] = *ranks[i].run;
    }
    *runs = page;
    return TD_OK;
}

td_code td_choose_runs(td_store *store, const td_run_choice *choice, td_arena *arena,
                       td_run_info **runs, size_t *count, td_error *err)
{
    if (choice->order.count == 0) {
        return find_runs(store, choice->page, choice->where, arena, runs, count, err);
    }
    td_page all = {
        .pattern = choice->page.pattern, .limit = INT64_MAX, .sieve = choice->page.sieve};
    TD_TRY(find_runs(store, all, choice->where, arena, runs, count, err));
    return sort_runs(store, choice, arena, runs, count, err);
}
