#include "daemon/filter/ranking.h"

#include "daemon/filter/compare.h"

typedef struct td_ranked {
    td_str name;
    const msgpack_object *values;
} td_ranked;

td_ranking td_ranking_blank(td_budget *budget)
{
    return (td_ranking){.copies.budget = budget, .runs.budget = budget};
}

void td_ranking_free(td_ranking *ranking)
{
    td_arena_free(&ranking->copies);
    td_bytes_free(&ranking->runs);
}

static bool comes_before(td_fields order, const td_ranked *a, const td_ranked *b)
{
    for (size_t i = 0; i < order.count; i++) {
        int sign = td_values_order(&a->values[i], &b->values[i], order.items[i].descending);
        if (sign != 0) {
            return sign < 0;
        }
    }
    return td_str_compare(a->name, b->name) < 0;
}

/* Maps and extensions have no order, as nil has none. */
static msgpack_object *copy_values(td_arena *arena, const msgpack_object *values, size_t count)
{
    msgpack_object *copies = td_arena_copy(arena, values, count * sizeof *values);
    for (size_t i = 0; copies && i < count; i++) {
        msgpack_object *copy = &copies[i];
        const void *held = copy;
        if (copy->type == MSGPACK_OBJECT_ARRAY) {
            held = copy->via.array.ptr =
                copy_values(arena, copy->via.array.ptr, copy->via.array.size);
        } else if (copy->type == MSGPACK_OBJECT_STR) {
            held = copy->via.str.ptr = td_arena_copy(arena, copy->via.str.ptr, copy->via.str.size);
        } else if (copy->type == MSGPACK_OBJECT_BIN) {
            held = copy->via.bin.ptr = td_arena_copy(arena, copy->via.bin.ptr, copy->via.bin.size);
        } else if (copy->type == MSGPACK_OBJECT_MAP || copy->type == MSGPACK_OBJECT_EXT) {
            copy->type = MSGPACK_OBJECT_NIL;
        }
        if (!held) {
            return NULL;
        }
    }
    return copies;
}

static bool keep(td_ranking *ranking, td_fields order, td_ranked *run)
{
    run->name.data = td_arena_copy(&ranking->copies, run->name.data, run->name.size);
    run->values = copy_values(&ranking->copies, run->values, order.count);
    return run->name.data && run->values;
}

bool td_ranking_start_after(td_ranking *ranking, td_fields order, td_str name,
                            const msgpack_object *values)
{
    td_ranked run = {name, values};
    return keep(ranking, order, &run) &&
           (ranking->after = td_arena_copy(&ranking->copies, &run, sizeof run)) != NULL;
}

bool td_ranking_add(td_ranking *ranking, td_fields order, td_str name, const msgpack_object *values)
{
    td_ranked run = {name, values};
    if (ranking->after && !comes_before(order, ranking->after, &run)) {
        return true;
    }
    size_t at = ranking->runs.size / sizeof(td_ranked);
    if (!keep(ranking, order, &run) || !td_bytes_append(&ranking->runs, &run, sizeof run)) {
        return false;
    }
    td_ranked *heap = (td_ranked *)ranking->runs.data;
    for (; at > 0 && comes_before(order, &run, &heap[(at - 1) / 2]); at = (at - 1) / 2) {
        heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = run;
    return true;
}

/* Moves the first of the heap to its last place, which is then no part of it. */
static void take_first(td_ranked *heap, size_t size, td_fields order)
{
    td_ranked run = heap[--size];
    heap[size] = heap[0];
    size_t at = 0;
    for (size_t below = 1; below < size; at = below, below = 2 * at + 1) {
        below += below + 1 < size && comes_before(order, &heap[below + 1], &heap[below]);
        if (!comes_before(order, &heap[below], &run)) {
            break;
        }
        heap[at] = heap[below];
    }
    heap[at] = run;
}

td_str td_ranking_at(td_ranking *ranking, td_fields order, size_t place)
{
    td_ranked *runs = (td_ranked *)ranking->runs.data;
    size_t count = ranking->runs.size / sizeof(td_ranked);
    if (place >= count) {
        return (td_str){0};
    }
    for (; ranking->sorted <= place; ranking->sorted++) {
        take_first(runs, count - ranking->sorted, order);
    }
    return runs[count - 1 - place].name;
}
