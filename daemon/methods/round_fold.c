/* Folds a complete round, and packs each party's response. */
#include "daemon/methods/round.h"
#include "query/fold.h"

#define PART_SIZE (128 * TD_KIB) /* of each value, so that its result is copied out from cache */

static bool pack_into_scratch(td_packer *packer, const void *data, size_t size)
{
    td_party *party = packer->context;
    td_span span = {td_round_up(party->scratch_used, 64), size};
    if (size < 4 * TD_KIB || span.offset + size > party->scratch->size) {
        return false;
    }
    if (data != party->scratch->data + span.offset) {
        memcpy(party->scratch->data + span.offset, data, size);
    }
    party->scratch_used = span.offset + size;
    msgpack_pack_ext(&packer->msgpack, sizeof span, TD_EXT_SCRATCH);
    td_pack_raw(packer, &span, sizeof span);
    return true;
}

static td_code pack_response(td_round *round, td_party *party, const td_value *result,
                             td_error *err)
{
    td_packer packer;
    td_workspace_start_packing(party->response, &packer, round->server->config->limits.max_message);
    packer.pack_data =
        party->scratch ? pack_into_scratch : NULL; /* the result goes with the round */
    packer.context = party;
    td_pack_response(&packer, party->id);
    td_pack_value(&packer, result, party->plain);
    return td_workspace_finish_packing(party->response, &packer, err);
}

static td_code line_up(td_round *round, td_error *err)
{
    size_t arrival = 0;
    round->rows = TD_ARENA_NEW(&round->arena, td_value, (size_t)round->count);
    round->weights = TD_ARENA_NEW(&round->arena, double, (size_t)round->count);
    if (!round->rows || !round->weights) {
        return td_fail_memory(err);
    }
    TD_LIST_FOREACH (link, &round->parties) {
        const td_party *party = TD_OWNER(link, td_party, link);
        size_t place = round->terms.ranked ? (size_t)party->rank : arrival++;
        round->rows[place] = party->row;
        round->weights[place] = party->weight;
    }
    return TD_OK;
}

static const td_array *first_array(const td_round *round)
{
    return &TD_OWNER(round->parties.next, td_party, link)->row.array;
}

static td_code fold_slice(const td_round *round, size_t offset, td_arena *arena, td_error *err)
{
    td_dtype dtype = round->spec->dtype;
    size_t size = TD_MIN(PART_SIZE, td_array_data_size(first_array(round)) - offset);
    int64_t dims[] = {1, (int64_t)(size / td_dtype_size(dtype))};
    td_spec spec = {.dtype = dtype, .shape = {.rank = 1, .dims = dims + 1}};
    td_value *rows = TD_ARENA_NEW(arena, td_value, (size_t)round->count), result;
    if (!rows) {
        return td_fail_memory(err);
    }
    for (int64_t i = 0; i < round->count; i++) {
        rows[i] = td_value_dense(dtype, 2, dims, (const char *)round->rows[i].array.data + offset);
    }
    TD_TRY(td_fold_all(&spec, round->terms.op, rows, round->weights, (size_t)round->count, arena,
                       &result, err));
    TD_LIST_FOREACH (link, &round->parties) {
        memcpy(TD_OWNER(link, td_party, link)->scratch->data + offset, result.array.data, size);
    }
    return TD_OK;
}

static void fold_part(td_job *job, size_t part)
{
    td_round *round = (td_round *)job;
    td_arena arena = {.budget = round->arena.budget};
    td_error err;
    if (fold_slice(round, part * PART_SIZE, &arena, &err) != TD_OK &&
        !atomic_exchange(&round->failed, true)) {
        round->error = err;
    }
    td_arena_free(&arena);
}

static td_code fold_and_pack(td_round *round, td_error *err)
{
    const td_spec *spec = round->spec;
    td_value result;
    if (round->job.part_count == 0) {
        TD_TRY(td_fold_all(spec, round->terms.op, round->rows, round->weights, (size_t)round->count,
                           &round->arena, &result, err));
    }
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        if (round->job.part_count) {
            result = td_value_dense(spec->dtype, spec->shape.rank, spec->shape.dims,
                                    party->scratch->data);
        }
        TD_TRY(pack_response(round, party, &result, err));
    }
    return TD_OK;
}

static void finish(td_job *job)
{
    td_round *round = (td_round *)job;
    if (round->failed || fold_and_pack(round, &round->error) != TD_OK) {
        td_error_prefix(&round->error, "\"%.*s\"", TD_STR_ARG(round->link.key));
    }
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
        can =
            can && !party->plain && party->scratch && party->row.array.data == party->scratch->data;
    }
    return can;
}

void td_round_plan_fold(td_round *round)
{
    round->failed = line_up(round, &round->error) != TD_OK;
    if (!round->failed && can_fold_in_place(round)) {
        round->job.part_count =
            (td_array_data_size(first_array(round)) + PART_SIZE - 1) / PART_SIZE;
    }
    round->job.run_part = fold_part;
    round->job.finish = finish;
}
