/* The result of allgather, which is its parties' rows end to end, and of broadcast, which is the
 * same with one value. A large one is copied once, into a slab that all its local parties map. */
#include "daemon/methods/round.h"
#include "daemon/net/shelf.h"
#include "store/shared_pages.h"
#include "tensor/parts.h"

#define LEAST_SHARED TD_MIB
#define MOST_REFILLED_ON_LOOP (4 * TD_MIB) /* as with a tray, waking the pool would take longer */
#define ALIGNMENT 64

/* One party's numbers for one array, and their place among those of the result. */
typedef struct td_round_piece {
    size_t offset, size;
    const char *data;
} piece;

typedef struct joining {
    td_round *round;
    size_t count; /* of values */
    size_t used;  /* of `round->numbers` */
} joining;

/* Counts the arrays of numbers, and adds up their bytes. */
static size_t measure(const td_value *value, size_t *size)
{
    if (value->structure == TD_ARRAY) {
        bool numeric = !td_dtype_is_text(value->array.dtype);
        *size += numeric ? td_array_data_size(&value->array) : 0;
        return numeric;
    }
    size_t count = 0;
    for (size_t i = 0; i < value->count; i++) {
        count += measure(&value->members[i], size);
    }
    return count;
}

/* The level past the last splits is the offsets of text. */
static td_splits bounds_of(const td_array *array, int level)
{
    return level < array->split_count ? array->splits[level]
                                      : (td_splits){array->offsets, array->count};
}

static td_splits join_bounds(const joining *job, const td_value *const *values, int level)
{
    int64_t count = 0;
    for (size_t i = 0; i < job->count; i++) {
        count += bounds_of(&values[i]->array, level).count;
    }
    int64_t *joined = TD_ARENA_NEW(&job->round->arena, int64_t, (size_t)count + 1), *last = joined;
    if (!joined) {
        return (td_splits){0};
    }
    *last = 0;
    for (size_t i = 0; i < job->count; i++) {
        td_splits own = bounds_of(&values[i]->array, level);
        td_part part = {(const char *)own.at, (size_t)own.count * TD_BOUND};
        td_bounds_continue(last + 1, *last, part);
        last += own.count;
    }
    return (td_splits){joined, count};
}

static bool join_text(const joining *job, const td_value *const *values, td_array *array)
{
    array->offsets = join_bounds(job, values, array->split_count).at;
    char *next =
        array->offsets ? td_arena_alloc(&job->round->arena, td_array_data_size(array)) : NULL;
    array->data = next;
    for (size_t i = 0; next && i < job->count; i++) {
        next = mempcpy(next, values[i]->array.data, td_array_data_size(&values[i]->array));
    }
    return next != NULL;
}

/* The copying is left for later. */
static void place_numbers(joining *job, const td_value *const *values, td_array *array)
{
    td_round *round = job->round;
    job->used = td_round_up(job->used, ALIGNMENT);
    array->data = round->numbers + job->used;
    for (size_t i = 0; i < job->count; i++) {
        size_t size = td_array_data_size(&values[i]->array);
        round->pieces[round->piece_count++] = (piece){job->used, size, values[i]->array.data};
        job->used += size;
    }
}

static bool join_arrays(joining *job, const td_value *const *values, td_array *array)
{
    td_arena *arena = &job->round->arena;
    int64_t *dims = td_arena_copy(arena, array->dims, (size_t)array->rank * sizeof *dims);
    td_splits *splits = TD_ARENA_NEW(arena, td_splits, array->split_count);
    bool joined = dims && splits;
    for (size_t i = 1; joined && i < job->count; i++) {
        joined = !__builtin_add_overflow(dims[0], values[i]->array.dims[0], &dims[0]);
        array->count += values[i]->array.count;
    }
    for (int k = 0; joined && k < array->split_count; k++) {
        splits[k] = join_bounds(job, values, k);
        joined = splits[k].at != NULL;
    }
    array->dims = dims;
    array->splits = array->split_count ? splits : NULL;
    if (td_dtype_is_text(array->dtype)) {
        return joined && join_text(job, values, array);
    }
    place_numbers(job, values, array);
    return joined;
}

static bool join(joining *job, const td_value *const *values, td_value *result)
{
    *result = *values[0];
    if (result->structure == TD_ARRAY) {
        return join_arrays(job, values, &result->array);
    }
    td_value *members = TD_ARENA_NEW(&job->round->arena, td_value, result->count);
    const td_value **column = TD_ARENA_NEW(&job->round->arena, const td_value *, job->count);
    result->members = members;
    bool joined = members && column;
    for (size_t member = 0; joined && member < result->count; member++) {
        for (size_t i = 0; i < job->count; i++) {
            column[i] = &values[i]->members[member];
        }
        joined = join(job, column, &members[member]);
    }
    return joined;
}

/* Makes the bytes of the result's numbers from `start` up to `stop`. */
static void copy_numbers(const td_round *round, size_t start, size_t stop)
{
    const piece *pieces = round->pieces;
    size_t first = 0;
    for (size_t past = round->piece_count; past - first > 1;) {
        size_t middle = first + (past - first) / 2;
        *(pieces[middle].offset <= start ? &first : &past) = middle;
    }
    for (size_t i = first; i < round->piece_count && pieces[i].offset < stop; i++) {
        size_t from = TD_MAX(start, pieces[i].offset);
        size_t to = TD_MIN(stop, pieces[i].offset + pieces[i].size);
        if (from < to) {
            memcpy(round->numbers + from, pieces[i].data + (from - pieces[i].offset), to - from);
        }
    }
}

static void fill_page(td_job *job, size_t page)
{
    const td_round *round = (td_round *)job;
    if (!round->slab->filled) {
        td_take_huge_page(round->slab->data + page * TD_HUGE_PAGE);
    }
    copy_numbers(round, page * TD_HUGE_PAGE, (page + 1) * TD_HUGE_PAGE);
}

static td_code conclude(td_round *round, td_error *err)
{
    td_slab *slab = round->slab;
    if (round->job.part_count == 0) {
        copy_numbers(round, 0, SIZE_MAX);
    }
    if (slab && !slab->filled && !(slab->filled = td_shared_file_seal(slab->fd))) {
        return td_fail(err, TD_ERR_LIMIT, "cannot seal the shared memory of the result");
    }
    return td_round_pack_replies(round, &round->result, err);
}

static bool can_map(td_party *party)
{
    td_connection *connection = party->connection;
    return !party->plain && !connection->closed && connection->wants_bundles &&
           td_connection_descriptor_room(connection) > 0;
}

/* Returns how many parties will map the numbers. The others get a copy. */
static size_t share(td_round *round, size_t size)
{
    size_t count = 0;
    TD_LIST_FOREACH (link, &round->parties) {
        td_party *party = TD_OWNER(link, td_party, link);
        if (!can_map(party)) {
            continue;
        }
        if (!round->slab && !(round->slab = td_shelf_take(round->server, round->link.key, size))) {
            break;
        }
        int fd = td_shelf_lend(round->server, round->slab);
        count += td_workspace_take_descriptor(party->response, fd);
    }
    return count;
}

td_code td_round_plan_copy(td_round *round, td_error *err)
{
    joining job = {round, round->giver_count, 0};
    round->conclude = conclude;
    if (job.count == 0) {
        return td_rows_empty(round->spec, &round->arena, &round->result, err);
    }
    const td_value **values = TD_ARENA_NEW(&round->arena, const td_value *, job.count);
    size_t size = 0, arrays = 0;
    for (size_t i = 0; values && i < job.count; i++) {
        arrays = measure(values[i] = &round->rows[i], &size);
    }
    size_t room = size + (arrays ? arrays - 1 : 0) * ALIGNMENT;
    size_t sharers = size >= LEAST_SHARED && size <= UINT32_MAX ? share(round, room) : 0;
    round->numbers = round->slab ? round->slab->data : td_arena_alloc(&round->arena, room);
    round->pieces = TD_ARENA_NEW(&round->arena, piece, arrays * job.count);
    if (!values || !round->numbers || !round->pieces || !join(&job, values, &round->result)) {
        return td_fail_memory(err);
    }
    if (round->slab && !(round->slab->filled && size <= MOST_REFILLED_ON_LOOP)) {
        round->job.part_count = round->slab->size / TD_HUGE_PAGE;
        round->job.run_part = fill_page;
    }
    round->cost = td_size_multiply(round->cost, (size_t)round->count) - size * sharers;
    return TD_OK;
}
