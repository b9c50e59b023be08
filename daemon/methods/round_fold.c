/* The result of allreduce. */
#include <stdalign.h>

#include "daemon/methods/round.h"
#include "query/fold.h"

#define PART_SIZE (128 * TD_KIB) /* of each value, so that its result is copied out from cache */

static const td_array *first_array(const td_round *round)
{
    return &round->rows[0].array;
}

/* The start of the shared memory that a party's value came in, or NULL. */
static char *place_of(const td_party *party)
{
    return party->scratch ? party->scratch->data : party->response->tray.start;
}

static td_code fold_slice(const td_round *round, size_t offset, td_arena *arena, td_error *err)
{
    td_dtype dtype = round->spec->dtype;
    size_t size = TD_MIN(PART_SIZE, td_array_data_size(first_array(round)) - offset);
    int64_t dims[] = {1, (int64_t)(size / td_dtype_size(dtype))};
    td_spec spec = {.dtype = dtype, .shape = {.rank = 1, .dims = dims + 1}};
    td_value *rows = TD_ARENA_NEW(arena, td_value, round->giver_count), result;
    if (!rows) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < round->giver_count; i++) {
        rows[i] = td_value_dense(dtype, 2, dims, (const char *)round->rows[i].array.data + offset);
    }
    TD_TRY(td_fold_all(&spec, round->terms.op, rows, round->weights, round->giver_count, arena,
                       &result, err));
    TD_LIST_FOREACH (link, &round->parties) {
        memcpy(place_of(TD_OWNER(link, td_party, link)) + offset, result.array.data, size);
    }
    return TD_OK;
}

/* On a thread's stack. Memory from malloc would pass from one core's cache to another's. */
typedef struct part_memory {
    td_arena arena;
    alignas(64) char result[PART_SIZE];
} part_memory;

static void *place_part(td_arena *arena, size_t size, td_filling filling)
{
    (void)filling;
    return size <= PART_SIZE ? ((part_memory *)arena)->result : NULL;
}

static void fold_part(td_job *job, size_t part)
{
    td_round *round = (td_round *)job;
    part_memory memory;
    memory.arena = (td_arena){.budget = round->arena.budget, .place_result = place_part};
    td_error err;
    if (fold_slice(round, part * PART_SIZE, &memory.arena, &err) != TD_OK &&
        !atomic_exchange(&round->failed, true)) {
        round->error = err;
    }
    td_arena_free(&memory.arena);
}

static td_code pack_in_place(td_round *round, td_error *err)
{
    const td_spec *spec = round->spec;
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        td_value result =
            td_value_dense(spec->dtype, spec->shape.rank, spec->shape.dims, place_of(party));
        /* One that is in a tray is marked as placed there, so that packing does not copy it. */
        td_tray_place(&party->response->tray, td_array_data_size(&result.array));
        TD_TRY(td_round_pack_reply(round, party, &result, err));
    }
    return TD_OK;
}

static td_code fold_and_pack(td_round *round, td_error *err)
{
    td_value result;
    TD_TRY(td_fold_all(round->spec, round->terms.op, round->rows, round->weights,
                       round->giver_count, &round->arena, &result, err));
    return td_round_pack_replies(round, &result, err);
}

/* Whether each result can be written just where its value lies, as with most gradients. */
static bool can_fold_in_place(const td_round *round)
{
    const td_spec *spec = round->spec;
    bool can = round->cost >= TD_JOB_LEAST_COST && spec->structure == TD_ARRAY && !spec->layout &&
               (spec->dtype == TD_FLOAT32 || spec->dtype == TD_FLOAT64) &&
               td_array_data_size(first_array(round)) >= PART_SIZE;
    TD_LIST_FOREACH (link, &round->parties) {
        const td_party *party = TD_OWNER(link, td_party, link);
        can = can && !party->plain && place_of(party) && party->row.array.data == place_of(party);
    }
    return can;
}

td_code td_round_plan_fold(td_round *round, td_error *err)
{
    (void)err;
    round->conclude = fold_and_pack;
    if (can_fold_in_place(round)) {
        round->job.part_count =
            (td_array_data_size(first_array(round)) + PART_SIZE - 1) / PART_SIZE;
        round->job.run_part = fold_part;
        round->conclude = pack_in_place;
    }
    return TD_OK;
}
