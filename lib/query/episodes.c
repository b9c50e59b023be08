#include "query/episodes.h"

#define LEAST_ROOM 4

typedef struct td_episode {
    td_table_link link;
    uint64_t value;
    int64_t *room; /* has the positions of its rows from `start` up to `stop` */
    size_t start, stop, capacity;
    int64_t dropped;
} episode;

typedef struct td_episode_row {
    episode *owner;
    int64_t number; /* in its episode, counting the rows that were dropped */
} row;

static row *row_at(const td_episodes *episodes, int64_t position)
{
    return &episodes->ring[(size_t)position & (episodes->capacity - 1)];
}

bool td_episodes_init(td_episodes *episodes, td_budget *budget, int64_t first)
{
    *episodes = (td_episodes){.rows = {first, first}};
    return td_table_init(&episodes->table, budget);
}

void td_episodes_free(td_episodes *episodes)
{
    td_episodes_drop_before(episodes, episodes->rows.stop);
    td_free(episodes->table.budget, episodes->ring, episodes->capacity * sizeof(row));
    td_table_free(&episodes->table);
}

static bool reserve_ring(td_episodes *episodes, int64_t added)
{
    td_budget *budget = episodes->table.budget;
    td_episodes old = *episodes;
    size_t capacity = TD_MAX(old.capacity, 1);
    while (capacity < (size_t)(old.rows.stop - old.rows.start + added)) {
        capacity *= 2;
    }
    if (capacity == old.capacity) {
        return true;
    }
    row *ring = td_alloc(budget, td_size_multiply(capacity, sizeof(row)));
    if (!ring) {
        return false;
    }
    episodes->ring = ring;
    episodes->capacity = capacity;
    for (int64_t position = old.rows.start; position < old.rows.stop; position++) {
        *row_at(episodes, position) = *row_at(&old, position);
    }
    td_free(budget, old.ring, old.capacity * sizeof(row));
    return true;
}

static bool reserve_row(td_budget *budget, episode *self)
{
    if (self->stop < self->capacity) {
        return true;
    }
    size_t count = self->stop - self->start, capacity = count + count / 2 + LEAST_ROOM;
    int64_t *room = td_alloc(budget, capacity * sizeof *room);
    if (!room) {
        return false;
    }
    if (count > 0) {
        memcpy(room, self->room + self->start, count * sizeof *room);
    }
    td_free(budget, self->room, self->capacity * sizeof *room);
    self->room = room;
    self->start = 0;
    self->stop = count;
    self->capacity = capacity;
    return true;
}

/* With room for one more row, or NULL. */
static episode *open_episode(td_table *table, uint64_t value)
{
    episode *self = (episode *)td_table_find(table, (td_str){(char *)&value, sizeof value});
    if (self) {
        return reserve_row(table->budget, self) ? self : NULL;
    }
    self = td_alloc_zeroed(table->budget, sizeof *self);
    if (!self || !reserve_row(table->budget, self)) {
        td_free(table->budget, self, sizeof *self);
        return NULL;
    }
    self->value = value;
    td_table_add(table, &self->link, (td_str){(char *)&self->value, sizeof value});
    return self;
}

bool td_episodes_add(td_episodes *episodes, const td_array *values, int64_t count)
{
    if (!reserve_ring(episodes, count)) {
        return false;
    }
    size_t width = values ? td_dtype_size(values->dtype) : 0;
    for (size_t i = 0; i < (size_t)count; i++) {
        uint64_t value = 0;
        if (values) {
            memcpy(&value, (const char *)values->data + i * width, width);
        }
        episode *owner = open_episode(&episodes->table, value);
        if (!owner) {
            return false;
        }
        *row_at(episodes, episodes->rows.stop) =
            (row){owner, owner->dropped + (int64_t)(owner->stop - owner->start)};
        owner->room[owner->stop++] = episodes->rows.stop++;
    }
    return true;
}

void td_episodes_drop_before(td_episodes *episodes, int64_t position)
{
    td_row_range *rows = &episodes->rows;
    for (; rows->start < TD_MIN(position, rows->stop); rows->start++) {
        episode *owner = row_at(episodes, rows->start)->owner;
        owner->dropped++;
        if (++owner->start == owner->stop) {
            td_table_remove(&episodes->table, &owner->link);
            td_free(episodes->table.budget, owner->room, owner->capacity * sizeof(int64_t));
            td_free(episodes->table.budget, owner, sizeof *owner);
        }
    }
    *rows = (td_row_range){position, TD_MAX(position, rows->stop)};
}

td_neighbours td_episodes_find(const td_episodes *episodes, int64_t position)
{
    const row *found = row_at(episodes, position);
    const episode *owner = found->owner;
    return (td_neighbours){owner->room + owner->start, (int64_t)(owner->stop - owner->start),
                           found->number - owner->dropped};
}
