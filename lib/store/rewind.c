/* Works out what a rewind comes to. Digests pass over the rows that stay, so only leaves that may
 * lose some are read. If that takes the disk, an errand does it all. */
#include "store/rewind.h"

#include "disk/metric_reader.h"
#include "store/entry.h"
#include "store/errand.h"
#include "store/stage.h"

typedef struct plan {
    td_visitor visitor;
    td_rewind_effect asked;
    td_bytes ranges, chunks;
    td_intmap
        steps; /* a slot for each worker that loses rows, and in it the last step that stays */
    size_t steps_found;
    int32_t least_worker, greatest_worker; /* of those */
    int64_t least_time, greatest_time;     /* of the rows that go */
    bool lacks_memory;
} plan;

static bool is_late(const td_rewind_effect *asked, int64_t step, int64_t time)
{
    return step >= asked->step && (!asked->has_time || time >= asked->time) &&
           (!asked->has_until || time <= asked->until);
}

static bool row_is_late(const td_rewind_effect *asked, const td_metric_rows *rows, size_t i)
{
    return is_late(asked, rows->steps[i], td_key_of_time(rows->times[i]));
}

static bool all_are_late(const td_rewind_effect *asked, const td_digest *digest)
{
    return is_late(asked, digest->least_step, digest->least_time) &&
           is_late(asked, digest->least_step, digest->greatest_time);
}

static bool any_may_be_late(const td_rewind_effect *asked, const td_digest *digest)
{
    int64_t time = TD_MIN(digest->greatest_time, asked->has_until ? asked->until : INT64_MAX);
    return time >= digest->least_time && is_late(asked, digest->greatest_step, time);
}

static void note_time(plan *self, int64_t time)
{
    self->least_time = TD_MIN(self->least_time, time);
    self->greatest_time = TD_MAX(self->greatest_time, time);
}

static td_verdict remove_rows(plan *self, int64_t first, int64_t count, int32_t worker)
{
    td_row_range *last =
        self->ranges.size ? (td_row_range *)(self->ranges.data + self->ranges.size) - 1 : NULL;
    if (last && last->stop == first) {
        last->stop += count;
    } else {
        self->lacks_memory |=
            !td_bytes_append(&self->ranges, &(td_row_range){first, first + count}, sizeof *last);
    }
    self->lacks_memory |= !td_intmap_claim(&self->steps, self->ranges.budget, worker);
    self->least_worker = TD_MIN(self->least_worker, worker);
    self->greatest_worker = TD_MAX(self->greatest_worker, worker);
    return self->lacks_memory ? TD_STOP : TD_PASS_OVER;
}

static td_verdict find_in_digest(td_visitor *visitor, const td_digest *digest, int64_t first)
{
    plan *self = (plan *)visitor;
    const td_rewind_effect *asked = &self->asked;
    if (!any_may_be_late(asked, digest) ||
        (asked->has_worker &&
         (asked->worker < digest->least_worker || asked->worker > digest->greatest_worker))) {
        return TD_PASS_OVER;
    }
    if (!all_are_late(asked, digest) || digest->least_worker != digest->greatest_worker) {
        return TD_LOOK_INSIDE;
    }
    note_time(self, digest->least_time);
    note_time(self, digest->greatest_time);
    return remove_rows(self, first, digest->rows, digest->least_worker);
}

static td_verdict find_in_rows(td_visitor *visitor, const td_metric_rows *rows, int64_t first)
{
    plan *self = (plan *)visitor;
    const td_rewind_effect *asked = &self->asked;
    for (size_t i = 0; i < rows->count && !self->lacks_memory; i++) {
        if (row_is_late(asked, rows, i) &&
            (!asked->has_worker || rows->workers[i] == asked->worker)) {
            note_time(self, td_key_of_time(rows->times[i]));
            remove_rows(self, first + (int64_t)i, 1, rows->workers[i]);
        }
    }
    return self->lacks_memory ? TD_STOP : TD_PASS_OVER;
}

static td_verdict trace_digest(td_visitor *visitor, const td_digest *digest, int64_t first)
{
    (void)first;
    const plan *self = (plan *)visitor;
    bool of_others = digest->greatest_worker < self->least_worker ||
                     digest->least_worker > self->greatest_worker;
    return of_others || all_are_late(&self->asked, digest) ? TD_PASS_OVER : TD_LOOK_INSIDE;
}

static td_verdict trace_rows(td_visitor *visitor, const td_metric_rows *rows, int64_t first)
{
    (void)first;
    plan *self = (plan *)visitor;
    for (size_t i = rows->count; i-- > 0 && self->steps_found < self->steps.count;) {
        td_intmap_slot *slot = row_is_late(&self->asked, rows, i)
                                   ? NULL
                                   : td_intmap_find(&self->steps, rows->workers[i]);
        if (slot && !slot->has_value) {
            slot->value = rows->steps[i];
            slot->has_value = true;
            self->steps_found++;
        }
    }
    return self->steps_found < self->steps.count ? TD_PASS_OVER : TD_STOP;
}

/* Forward for the rows that go, and then backward for the last step that stays of each worker. */
static td_code search(plan *self, const td_source *source, td_fetch *fetch, td_arena *arena,
                      td_error *err)
{
    unsigned members = 1U << TD_METRIC_STEP | 1U << TD_METRIC_WORKER | 1U << TD_METRIC_TIME;
    self->visitor = (td_visitor){find_in_digest, find_in_rows, members, false};
    TD_TRY(td_source_visit(source, fetch, arena, &self->visitor, err));
    if (self->lacks_memory) {
        return td_fail_memory(err);
    }
    self->visitor = (td_visitor){trace_digest, trace_rows, members, true};
    return self->ranges.size ? td_source_visit(source, fetch, arena, &self->visitor, err) : TD_OK;
}

/* The chunks as they will be, which are made from the old ones in order. */
typedef struct rewriting {
    const td_source *source;
    td_pack_file *pack;
    td_bytes *chunks;
    const td_row_range *next, *end; /* the first range that ends past the rows dealt with */
    int64_t position;               /* the new one of the next row that stays */
    int64_t last_kept;              /* the old one of the last that has; -1 if none */
} rewriting;

static td_code keep_chunk(rewriting *to, td_chunk chunk, td_error *err)
{
    int64_t gone = TD_MAX(to->source->first - chunk.first, 0);
    to->last_kept = td_chunk_end(&chunk) - 1;
    chunk.first = to->position - gone;
    to->position = td_chunk_end(&chunk);
    return td_bytes_append(to->chunks, &chunk, sizeof chunk) ? TD_OK : td_fail_memory(err);
}

/* The leaves before the first removed row stay where they are, as a shorter chunk. */
static td_code keep_leading_leaves(rewriting *to, const td_chunk *chunk, int64_t *first,
                                   td_error *err)
{
    td_chunk_head head;
    TD_TRY(td_chunk_read_head(to->pack->fetch, chunk, &head, err));
    size_t count = td_head_find_leaf(&head, to->next->start);
    if (head.firsts[count] <= *first) {
        return TD_OK;
    }
    td_chunk shorter = *chunk;
    shorter.digest = (td_digest){0};
    for (size_t i = 0; i < count; i++) {
        td_digest_merge(&shorter.digest, &head.digests[i]);
    }
    shorter.raw_size =
        chunk->raw_size / (uint64_t)chunk->digest.rows * (uint64_t)shorter.digest.rows;
    *first = head.firsts[count];
    return keep_chunk(to, shorter, err);
}

static td_code pack_survivors(rewriting *to, int64_t first, int64_t end, td_error *err)
{
    td_fetch *fetch = to->pack->fetch;
    td_source some = *to->source;
    td_rows_to_pack rows = {some.forms, some.kind, NULL, to->position, 0};
    size_t *sizes = td_arena_zeroed(fetch->arena, some.forms.count, sizeof *sizes);
    td_part *run = TD_ARENA_NEW(fetch->arena, td_part, some.forms.count);
    td_builder kept;
    if (!sizes || !run || !td_builder_start(&kept, some.forms, sizes, fetch->arena)) {
        return td_fail_memory(err);
    }
    TD_TRY(td_source_narrow(&some, first, end, fetch->arena, err));
    TD_TRY(td_source_read_parts(&some, fetch, fetch->arena, &rows.parts, err));
    const td_row_range *range = to->next;
    for (int64_t start = first; start < end; start = range < to->end ? range++->stop : end) {
        int64_t stop = range < to->end ? TD_MIN(range->start, end) : end;
        if (start < stop) {
            td_parts_slice(some.forms, rows.parts, start - first, stop - first, run);
            if (!td_builder_add(&kept, run)) {
                return td_fail_memory(err);
            }
            rows.count += stop - start;
            to->last_kept = stop - 1;
        }
    }
    rows.parts = kept.parts;
    to->position += rows.count;
    TD_TRY(td_pack_file_add(to->pack, &rows, to->chunks, err));
    return td_pack_file_next(to->pack, err);
}

static td_code rewrite_chunk(rewriting *to, const td_chunk *chunk, td_error *err)
{
    int64_t first = TD_MAX(chunk->first, to->source->first), end = td_chunk_end(chunk);
    while (to->next < to->end && to->next->stop <= first) {
        to->next++;
    }
    if (to->next == to->end || to->next->start >= end) {
        return keep_chunk(to, *chunk, err);
    }
    if (to->next->start > first) {
        TD_TRY(keep_leading_leaves(to, chunk, &first, err));
    }
    return to->next->start <= first && to->next->stop >= end ? TD_OK
                                                             : pack_survivors(to, first, end, err);
}

static td_code rewrite_chunks(plan *self, const td_source *source, td_pack_file *pack,
                              td_remove_effect *remove, td_error *err)
{
    const td_rest *rest = &source->rest;
    int64_t kept_end =
        remove->kept_chunks ? td_chunk_end(&rest->chunks[remove->kept_chunks - 1]) : source->first;
    rewriting to = {source,
                    pack,
                    &self->chunks,
                    remove->ranges,
                    remove->ranges + remove->range_count,
                    kept_end - source->first,
                    remove->kept_chunks ? kept_end - 1 : -1};
    for (size_t i = remove->kept_chunks; i < rest->chunk_count; i++) {
        TD_TRY(rewrite_chunk(&to, &rest->chunks[i], err));
    }
    if (to.last_kept < 0) {
        return TD_OK;
    }
    td_source last = *source;
    const td_part *row = NULL;
    TD_TRY(td_source_narrow(&last, to.last_kept, to.last_kept + 1, pack->fetch->arena, err));
    TD_TRY(td_source_read_parts(&last, pack->fetch, pack->fetch->arena, &row, err));
    remove->chunks.last = td_last_row_of(td_metric_rows_of(row, source->kind));
    return TD_OK;
}

static bool list_steps(const plan *self, td_arena *arena, td_remove_effect *remove)
{
    size_t count = self->steps.count, found = 0, others = count;
    int32_t *workers = TD_ARENA_NEW(arena, int32_t, count);
    int64_t *steps = TD_ARENA_NEW(arena, int64_t, count);
    for (size_t i = 0; workers && steps && i < self->steps.capacity; i++) {
        const td_intmap_slot *slot = &self->steps.slots[i];
        if (slot->claimed && slot->has_value) {
            steps[found] = slot->value;
            workers[found++] = (int32_t)slot->key;
        } else if (slot->claimed) {
            workers[--others] = (int32_t)slot->key;
        }
    }
    remove->steps = (td_steps_effect){workers, steps, found};
    remove->workers = workers ? workers + found : NULL;
    remove->worker_count = count - found;
    return workers && steps;
}

/* `pack` is NULL on the store's thread. What it finds goes in `arena`. */
static td_code work_out(plan *self, const td_source *source, td_pack_file *pack, td_arena *arena,
                        td_remove_effect *remove, td_error *err)
{
    td_fetch *fetch = pack ? pack->fetch : NULL;
    TD_TRY(search(self, source, fetch, fetch ? fetch->arena : arena, err));
    *remove = (td_remove_effect){.id = self->asked.id,
                                 .range_count = TD_ITEM_COUNT(self->ranges, td_row_range),
                                 .least_time = td_time_of_key(self->least_time),
                                 .greatest_time = td_time_of_key(self->greatest_time)};
    if (remove->range_count == 0) {
        return TD_OK;
    }
    if (!(remove->ranges = td_arena_copy(arena, self->ranges.data, self->ranges.size)) ||
        !list_steps(self, arena, remove)) {
        return td_fail_memory(err);
    }
    remove->kept_chunks = td_rest_find_chunk(&source->rest, remove->ranges[0].start);
    if (remove->kept_chunks == source->rest.chunk_count) {
        return TD_OK;
    }
    if (!fetch) {
        return td_fail(err, TD_NEEDS_DISK, "its chunks have to change");
    }
    TD_TRY(rewrite_chunks(self, source, pack, remove, err));
    remove->chunks.count = TD_ITEM_COUNT(self->chunks, td_chunk);
    remove->chunks.items = td_arena_copy(arena, self->chunks.data, self->chunks.size);
    return remove->chunks.items ? TD_OK : td_fail_memory(err);
}

static td_code plan_rewind(const td_source *source, td_rewind_effect asked, td_pack_file *pack,
                           td_arena *arena, td_remove_effect *remove, td_error *err)
{
    td_budget *budget = arena->budget;
    plan self = {.asked = asked,
                 .ranges.budget = budget,
                 .chunks.budget = budget,
                 .least_worker = INT32_MAX,
                 .greatest_worker = INT32_MIN,
                 .least_time = INT64_MAX,
                 .greatest_time = -INT64_MAX};
    td_code code = work_out(&self, source, pack, arena, remove, err);
    td_bytes_free(&self.ranges);
    td_bytes_free(&self.chunks);
    td_intmap_free(&self.steps, budget);
    return code;
}

typedef struct rewind_errand {
    td_rewind_effect asked;
    td_remove_effect remove;
} rewind_errand;

static td_code run_rewind(td_errand *errand, td_pack_file *pack, td_error *err)
{
    rewind_errand *self = errand->data;
    return plan_rewind(&errand->hold.source, self->asked, pack, &errand->arena, &self->remove, err);
}

bool td_entry_is_being_rewound(const td_entry *entry)
{
    return entry->errand && entry->errand->run == run_rewind;
}

td_code td_stage_rewind(td_change *change, td_entry *entry, td_rewind_effect rewind, td_error *err)
{
    td_errand *answer = td_errand_answer(entry, run_rewind);
    td_remove_effect *remove = answer ? &((rewind_errand *)answer->data)->remove
                                      : TD_ARENA_NEW(change->arena, td_remove_effect, 1);
    if (!remove) {
        return td_fail_memory(err);
    }
    if (answer) {
        TD_TRY(td_errand_outcome(answer, err));
        td_pin_release(answer->hold.pin); /* so that the rows in memory can change in place */
    } else if (entry->size > 0) {
        td_source source;
        TD_TRY(td_entry_source(entry, change->arena, &source, err));
        td_code code = plan_rewind(&source, rewind, NULL, change->arena, remove, err);
        TD_TRY(code == TD_NEEDS_DISK
                   ? td_errand_ask(entry, run_rewind, td_entry_end(entry),
                                   &(rewind_errand){.asked = rewind}, sizeof(rewind_errand), err)
                   : code);
    }
    if (entry->size == 0 || remove->range_count == 0) {
        return TD_OK;
    }
    TD_TRY(td_stage_rewound(change, entry, remove, rewind.step, err));
    return td_stage_remove(change, entry, remove, err);
}
