/* The tallies of a sum, min or max lie side by side, so each array's are one flat tally. A walk
 * pairs elements with their places in it, a block at a time. */
#include "query/scatter.h"

#include <stdlib.h>

#include "query/tally.h"
#include "tensor/members.h"

/* Those of the indices, those of one place, and the halves of a complex number. */
#define AXES_MAX (2 * TD_RANK_CEILING)

/* Its steps are in real elements: through the values, the tally and the indices. */
typedef struct axis {
    size_t length, at;
    size_t source_step, place_step, index_step;
} axis;

typedef struct walk {
    td_tally tally;
    const char *values, *indices;
    size_t first_axis_step;
    axis axes[AXES_MAX]; /* the innermost first; none has a length of 1, unless it is alone */
    int axis_count;
    size_t source, place, index, left;
} walk;

typedef struct block {
    size_t count;
    size_t places[TD_TALLY_BLOCK];
    char data[TD_TALLY_BLOCK * sizeof(uint64_t)];
} block;

static void find_steps(const int64_t *dims, const uint8_t *layout, int rank, size_t step,
                       size_t *steps)
{
    for (int i = 0; i < rank; i++) {
        int minor = layout ? layout[i] : rank - 1 - i;
        steps[minor] = step;
        step *= (size_t)dims[minor];
    }
}

static void add_axis(walk *along, axis added)
{
    along->left *= added.length;
    if (added.length != 1) {
        along->axes[along->axis_count++] = added;
    }
}

/* Moves `state` past the array's tally. */
static void start(walk *along, const td_spec *spec, td_op op, const td_array *indices,
                  const td_array *values, char **state)
{
    const td_shape *shape = &spec->shape;
    size_t halves = td_dtype_is_complex(spec->dtype) ? 2 : 1;
    size_t place_steps[TD_RANK_CEILING] = {0}, source_steps[TD_RANK_CEILING] = {0};
    find_steps(shape->dims, spec->layout, shape->rank, halves, place_steps);
    find_steps(values->dims, values->layout, values->rank, halves, source_steps);
    *along = (walk){.tally = {op, td_dtype_part(spec->dtype),
                              td_size_product(shape->dims, shape->rank) * halves, *state},
                    .values = values->data,
                    .indices = indices->data,
                    .first_axis_step = place_steps[0],
                    .axes[0].length = 1,
                    .left = 1};
    *state += td_tally_size(op, along->tally.dtype, along->tally.count);
    add_axis(along, (axis){.length = halves, .source_step = 1, .place_step = 1});
    int own = shape->rank - 1, picked = indices->rank - 1, given = values->rank - 1;
    for (size_t index_step = 1; own > 0 || picked > 0; given--) {
        axis next = {.source_step = given > 0 && values->dims[given] > 1 ? source_steps[given] : 0};
        if (own > 0) {
            next.length = (size_t)shape->dims[own];
            next.place_step = place_steps[own--];
        } else {
            next.length = (size_t)indices->dims[picked--];
            next.index_step = index_step;
            index_step *= next.length;
        }
        add_axis(along, next);
    }
}

/* Takes `count` steps on the innermost axis, and carries into the others. */
static void advance(walk *along, size_t count)
{
    along->left -= count;
    for (int i = 0; i < along->axis_count; i++, count = 1) {
        axis *on = &along->axes[i];
        bool wraps = on->at + count == on->length;
        size_t steps = wraps ? -on->at : count;
        on->at += steps;
        along->source += steps * on->source_step;
        along->place += steps * on->place_step;
        along->index += steps * on->index_step;
        if (!wraps) {
            return;
        }
    }
}

/* With a constant `width`, the copies are inlined. */
static inline void take_as(size_t width, const walk *along, size_t count, block *into)
{
    axis inner = along->axes[0];
    size_t *places = into->places + into->count;
    char *data = into->data + into->count * width;
    const char *values = along->values + along->source * width;
    const char *indices = along->indices + along->index * sizeof(int64_t);
    size_t place = along->place, step = along->first_axis_step;
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)td_whole_load(TD_INT64, indices, i * inner.index_step);
        places[i] = index * step + place + i * inner.place_step;
        memcpy(data + i * width, values + i * inner.source_step * width, width);
    }
    into->count += count;
}

static bool next_block(walk *along, block *into)
{
    size_t width = td_dtype_size(along->tally.dtype);
    for (into->count = 0; along->left > 0 && into->count < TD_TALLY_BLOCK;) {
        size_t count =
            TD_MIN(along->axes[0].length - along->axes[0].at, TD_TALLY_BLOCK - into->count);
        if (width == sizeof(double)) {
            take_as(sizeof(double), along, count, into);
        } else if (width == sizeof(float)) {
            take_as(sizeof(float), along, count, into);
        } else {
            take_as(width, along, count, into);
        }
        advance(along, count);
    }
    return into->count > 0;
}

typedef struct term {
    size_t place;
    td_whole value;
} term;

static int compare_places(const void *a, const void *b)
{
    size_t x = ((const term *)a)->place, y = ((const term *)b)->place;
    return (x > y) - (x < y);
}

static td_whole sum_at(const walk *along, bool is_empty, size_t place)
{
    return is_empty ? 0 : ((const td_whole *)along->tally.state)[place];
}

/* Whether the sums would fit even if every term went to the worst place. */
static bool surely_fits(walk along, bool is_empty, td_dtype dtype)
{
    td_whole least = 0, greatest = 0, fall = 0, rise = 0, values[TD_TALLY_BLOCK];
    for (block some; next_block(&along, &some);) {
        td_tally_widen_wholes(along.tally.dtype, some.data, some.count, values);
        for (size_t i = 0; !is_empty && i < some.count; i++) {
            __builtin_prefetch((const td_whole *)along.tally.state + some.places[i]);
        }
        for (size_t i = 0; i < some.count; i++) {
            td_whole held = sum_at(&along, is_empty, some.places[i]);
            least = TD_MIN(least, held);
            greatest = TD_MAX(greatest, held);
            fall += TD_MIN(values[i], 0);
            rise += TD_MAX(values[i], 0);
        }
    }
    return td_whole_fits(least + fall, dtype) && td_whole_fits(greatest + rise, dtype);
}

static td_code check_sums(walk *along, bool is_empty, td_arena *arena, td_error *err)
{
    td_dtype dtype = td_result_dtype(TD_OP_SUM, along->tally.dtype);
    if (td_dtype_is_float(dtype) || surely_fits(*along, is_empty, dtype)) {
        return TD_OK;
    }
    term *terms = TD_ARENA_NEW(arena, term, along->left);
    if (!terms) {
        return td_fail_memory(err);
    }
    size_t count = 0;
    for (block some; next_block(along, &some);) {
        td_whole values[TD_TALLY_BLOCK];
        td_tally_widen_wholes(along->tally.dtype, some.data, some.count, values);
        for (size_t i = 0; i < some.count; i++) {
            terms[count++] = (term){some.places[i], values[i]};
        }
    }
    qsort(terms, count, sizeof *terms, compare_places);
    for (size_t i = 0; i < count;) {
        size_t place = terms[i].place;
        td_whole sum = sum_at(along, is_empty, place);
        for (; i < count && terms[i].place == place; i++) {
            sum += terms[i].value;
        }
        if (!td_whole_fits(sum, dtype)) {
            return td_fold_fail_overflow(dtype, err);
        }
    }
    return TD_OK;
}

static td_code check_members(const td_fold *fold, const td_spec *spec, td_scatter scatter,
                             char **state, td_arena *arena, td_error *err)
{
    if (spec->structure == TD_ARRAY) {
        walk along;
        start(&along, spec, fold->op, &scatter.indices->array, &scatter.values->array, state);
        return check_sums(&along, fold->count == 0, arena, err);
    }
    for (size_t i = 0; i < spec->count; i++) {
        td_scatter member = {scatter.indices, &scatter.values->members[i]};
        if (check_members(fold, &spec->members[i], member, state, arena, err) != TD_OK) {
            return td_error_in_member(err, spec->names, i);
        }
    }
    return TD_OK;
}

td_code td_scatter_check_add(const td_fold *fold, td_scatter scatter, td_arena *arena,
                             td_error *err)
{
    char *state = td_fold_tallies(fold);
    return fold->op == TD_OP_SUM ? check_members(fold, fold->spec, scatter, &state, arena, err)
                                 : TD_OK;
}

static void add_members(const td_fold *fold, const td_spec *spec, td_scatter scatter, char **state)
{
    if (spec->structure != TD_ARRAY) {
        for (size_t i = 0; i < spec->count; i++) {
            td_scatter member = {scatter.indices, &scatter.values->members[i]};
            add_members(fold, &spec->members[i], member, state);
        }
        return;
    }
    walk along;
    start(&along, spec, fold->op, &scatter.indices->array, &scatter.values->array, state);
    if (fold->count == 0) {
        td_tally_clear(&along.tally);
    }
    for (block some; next_block(&along, &some);) {
        td_tally_add_at(&along.tally, some.places, some.data, some.count);
    }
}

void td_scatter_add(td_fold *fold, td_scatter scatter)
{
    td_weights_add(fold->state, 1, fold->count == 0);
    char *state = td_fold_tallies(fold);
    add_members(fold, fold->spec, scatter, &state);
    fold->count++;
}
