#include "journal/backlog.h"

#include "journal/decode.h"

/* Keys are consecutive numbers, so the entries that are written together seldom share a lane. */
#define LANES 128
#define LANE_SIZE (128 * TD_KIB)
#define MARKS 256

/* Past this size a second copy costs more than a call to the store. */
#define GATHERED_AT_ONCE (4 * TD_KIB)

#define PARTS_MAX 16
#define FRAMING_MAX 128

/* One array of the rows: the bytes that come before its elements, and its share of each row. */
typedef struct part {
    uint32_t framing_size, row_size;
} part;

typedef struct lane {
    uint64_t key; /* 0 if it is closed */
    double time;
    size_t count, capacity; /* rows */
    size_t part_count, framing_size, row_size;
    char *data; /* for each part, room for its framing and for `capacity` rows */
    part parts[PARTS_MAX];
    char framing[FRAMING_MAX];
} lane;

typedef struct mark {
    td_writer_state writer; /* its id is 0 if there is none */
    double time;
} mark;

struct td_backlog {
    td_replay *replay;
    td_arena arena;
    lane lanes[LANES];
    mark marks[MARKS];
};

td_backlog *td_backlog_create(td_replay *replay)
{
    td_backlog *backlog = td_alloc_zeroed(NULL, sizeof *backlog);
    if (backlog) {
        backlog->replay = replay;
    }
    return backlog;
}

void td_backlog_free(td_backlog *backlog)
{
    for (size_t i = 0; i < LANES; i++) {
        td_free(NULL, backlog->lanes[i].data, FRAMING_MAX + LANE_SIZE);
    }
    td_arena_free(&backlog->arena);
    td_free(NULL, backlog, sizeof *backlog);
}

/* Closes the gaps, which leaves the rows as one append would have encoded them. */
static const char *join_parts(const lane *self)
{
    const char *framing = self->framing, *from = self->data;
    char *to = self->data;
    for (const part *p = self->parts; p < self->parts + self->part_count; p++) {
        memcpy(to, framing, p->framing_size);
        memmove(to + p->framing_size, from + p->framing_size, self->count * p->row_size);
        framing += p->framing_size;
        from += p->framing_size + self->capacity * p->row_size;
        to += p->framing_size + self->count * p->row_size;
    }
    return to;
}

static td_code apply_lane(td_backlog *backlog, lane *self, td_error *err)
{
    if (self->count == 0) {
        return TD_OK;
    }
    td_arena_reset(&backlog->arena);
    td_input in = {self->data, join_parts(self), &backlog->arena, TD_OK};
    td_effect effect = {.type = TD_EFFECT_APPEND, .key = self->key, .time = self->time};
    effect.append.count = (int64_t)self->count;
    effect.append.rows =
        td_decode_rows(&in, effect.append.count, td_replay_spec(backlog->replay, self->key));
    self->count = 0;
    TD_TRY(td_input_check(&in, err));
    return td_replay_apply(backlog->replay, &effect, err);
}

static td_code close_lane(td_backlog *backlog, lane *self, td_error *err)
{
    td_code code = apply_lane(backlog, self, err);
    self->key = 0;
    return code;
}

/* `*at` is where the encoded `rows` begin, and then where they end. */
static bool add_parts(lane *self, const td_value *rows, size_t count, const char **at)
{
    if (rows->structure != TD_ARRAY) {
        for (size_t i = 0; i < rows->count; i++) {
            if (!add_parts(self, &rows->members[i], count, at)) {
                return false;
            }
        }
        return true;
    }
    const td_array *array = &rows->array;
    size_t framing_size = (size_t)((const char *)array->data - *at);
    size_t size = td_array_data_size(array), row_size = size / count;
    if (array->split_count || array->offsets || self->part_count == PARTS_MAX ||
        framing_size > FRAMING_MAX - self->framing_size ||
        row_size > GATHERED_AT_ONCE - self->row_size) {
        return false;
    }
    memcpy(self->framing + self->framing_size, *at, framing_size);
    self->parts[self->part_count++] = (part){(uint32_t)framing_size, (uint32_t)row_size};
    self->framing_size += framing_size;
    self->row_size += row_size;
    *at += framing_size + size;
    return true;
}

td_code td_backlog_expect(td_backlog *backlog, const td_effect *append, const char *encoded,
                          td_error *err)
{
    lane *self = &backlog->lanes[append->key % LANES];
    TD_TRY(close_lane(backlog, self, err));
    for (int numbers = 2; numbers > 0; encoded++) { /* the key and the count */
        numbers -= (uint8_t)*encoded < 0x80;
    }
    self->part_count = self->framing_size = self->row_size = 0;
    if (add_parts(self, append->append.rows, (size_t)append->append.count, &encoded) &&
        self->row_size > 0) {
        self->key = append->key;
        self->capacity = LANE_SIZE / self->row_size;
    }
    return TD_OK;
}

static bool fits(const lane *self, size_t count, const td_input *in)
{
    size_t size = count * self->row_size;
    if (size == 0 || size > GATHERED_AT_ONCE || self->framing_size + size > td_input_left(in)) {
        return false;
    }
    const char *framing = self->framing, *at = in->at;
    for (const part *p = self->parts; p < self->parts + self->part_count; p++) {
        for (const char *end = framing + p->framing_size; framing < end;) {
            if (*framing++ != *at++) {
                return false;
            }
        }
        at += count * p->row_size;
    }
    return true;
}

static const char *gather(lane *self, size_t count, const char *from)
{
    char *to = self->data;
    for (const part *p = self->parts; p < self->parts + self->part_count; p++) {
        memcpy(to + p->framing_size + self->count * p->row_size, from + p->framing_size,
               count * p->row_size);
        from += p->framing_size + count * p->row_size;
        to += p->framing_size + self->capacity * p->row_size;
    }
    self->count += count;
    return from;
}

td_code td_backlog_take_append(td_backlog *backlog, td_input *in, double time, bool *taken,
                               td_error *err)
{
    td_input rest = *in;
    uint64_t key = td_input_number(&rest, UINT64_MAX);
    size_t count = td_input_number(&rest, GATHERED_AT_ONCE);
    lane *self = &backlog->lanes[key % LANES];
    *taken = key && self->key == key && fits(self, count, &rest);
    if (!*taken) {
        return TD_OK;
    }
    if (!self->data && !(self->data = td_alloc(NULL, FRAMING_MAX + LANE_SIZE))) {
        return td_fail_memory(err);
    }
    if (count > self->capacity - self->count) {
        TD_TRY(apply_lane(backlog, self, err));
    }
    self->time = time;
    in->at = gather(self, count, rest.at);
    return TD_OK;
}

static td_code apply_mark(td_backlog *backlog, mark *self, td_error *err)
{
    if (!self->writer.id) {
        return TD_OK;
    }
    td_effect effect = {.type = TD_EFFECT_WRITER_MARK, .time = self->time, .writer = self->writer};
    self->writer.id = 0;
    return td_replay_apply(backlog->replay, &effect, err);
}

td_code td_backlog_take_mark(td_backlog *backlog, const td_effect *effect, td_error *err)
{
    mark *self = &backlog->marks[effect->writer.id % MARKS];
    if (self->writer.id != effect->writer.id) {
        TD_TRY(apply_mark(backlog, self, err));
    }
    *self = (mark){effect->writer, effect->time};
    return TD_OK;
}

static td_code close_lanes(td_backlog *backlog, td_error *err)
{
    for (size_t i = 0; i < LANES; i++) {
        TD_TRY(close_lane(backlog, &backlog->lanes[i], err));
    }
    return TD_OK;
}

td_code td_backlog_clear(td_backlog *backlog, const td_effect *next, td_error *err)
{
    td_effect_subject subject = next ? td_effect_subject_of(next->type) : TD_ON_STORE;
    if (subject == TD_ON_STORE) {
        for (size_t i = 0; i < MARKS; i++) {
            TD_TRY(apply_mark(backlog, &backlog->marks[i], err));
        }
        return close_lanes(backlog, err);
    }
    if (subject == TD_ON_RUN) { /* its attrs and life have nothing to do with its metrics' rows */
        return next->type == TD_EFFECT_DELETE_RUN ? close_lanes(backlog, err) : TD_OK;
    }
    if (subject == TD_ON_WRITER) {
        return apply_mark(backlog, &backlog->marks[next->writer.id % MARKS], err);
    }
    lane *self = &backlog->lanes[next->key % LANES];
    return self->key == next->key ? close_lane(backlog, self, err) : TD_OK;
}
