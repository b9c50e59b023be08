#include "daemon/feeds/groups.h"

#include <xxhash.h>

#define MOST_GROUPS 255
#define SLOTS 1024
#define FEW 32 /* more like records than this are cheap as they are */

/* The count is 1, or 0 if it is not whole. */
static inline td_like_records first_record(td_str bytes)
{
    td_like_records record = {.first = bytes.data};
    if (bytes.size >= sizeof record.header) {
        memcpy(&record.header, bytes.data, sizeof record.header);
        record.stride = td_record_size(&record.header);
        record.count = record.stride <= TD_MIN(bytes.size, TD_RECORD_MAX);
    }
    return record;
}

static size_t head_size(const td_like_records *records)
{
    return sizeof records->header + records->header.key_size;
}

td_like_records td_like_records_find(td_str bytes)
{
    td_like_records records = first_record(bytes);
    if (records.count == 0 || records.header.type == TD_RECORD_MESSAGE) {
        return records;
    }
    size_t end = records.stride;
    while (end + records.stride <= bytes.size &&
           memcmp(bytes.data, bytes.data + end, head_size(&records)) == 0) {
        end += records.stride;
    }
    records.count = (int64_t)(end / records.stride);
    return records;
}

static bool has_scalars(td_like_records record)
{
    return record.count > 0 && (record.header.type == TD_RECORD_SCALARS ||
                                record.header.type == TD_RECORD_SCALARS_NO_STEP);
}

bool td_turns_are_likely(const td_like_records *records, td_str bytes)
{
    size_t size = (size_t)records->count * records->stride;
    return records->count < FEW && has_scalars(*records) &&
           has_scalars(first_record((td_str){bytes.data + size, bytes.size - size}));
}

typedef struct sorting {
    td_like_records groups[MOST_GROUPS];
    size_t group_count;
    uint8_t slots[SLOTS]; /* a group's index plus 1 */
} sorting;

/* MOST_GROUPS if it would be one too many. */
static size_t group_of(sorting *self, const td_like_records *record)
{
    size_t size = head_size(record), slot = XXH3_64bits(record->first, size) % SLOTS;
    for (; self->slots[slot]; slot = (slot + 1) % SLOTS) {
        const td_like_records *group = &self->groups[self->slots[slot] - 1];
        if (head_size(group) == size && memcmp(group->first, record->first, size) == 0) {
            return self->slots[slot] - 1U;
        }
    }
    if (self->group_count == MOST_GROUPS) {
        return MOST_GROUPS;
    }
    self->groups[self->group_count] =
        (td_like_records){record->header, record->first, record->stride, 0};
    self->slots[slot] = (uint8_t)++self->group_count;
    return self->group_count - 1;
}

td_turns td_turns_find(td_str bytes, td_arena *arena)
{
    sorting *self = TD_ARENA_NEW(arena, sorting, 1);
    uint8_t *group_at = TD_ARENA_NEW(arena, uint8_t, bytes.size / sizeof(td_record_header));
    if (!self || !group_at) {
        return (td_turns){0};
    }
    self->group_count = 0;
    memset(self->slots, 0, sizeof self->slots);
    size_t size = 0, count = 0;
    for (;; count++) {
        td_like_records record = first_record((td_str){bytes.data + size, bytes.size - size});
        size_t group = has_scalars(record) ? group_of(self, &record) : MOST_GROUPS;
        if (group == MOST_GROUPS) {
            break;
        }
        group_at[count] = (uint8_t)group;
        self->groups[group].count++;
        size += record.stride;
    }

    char *copy = td_arena_alloc(arena, size), *ends[MOST_GROUPS] = {0};
    if (!copy) {
        return (td_turns){0};
    }
    for (size_t i = 0; i < self->group_count; i++) {
        self->groups[i].first = ends[i] = copy;
        copy += (size_t)self->groups[i].count * self->groups[i].stride;
    }
    const char *next = bytes.data;
    for (size_t i = 0; i < count; i++) {
        size_t stride = self->groups[group_at[i]].stride;
        ends[group_at[i]] = mempcpy(ends[group_at[i]], next, stride);
        next += stride;
    }
    return (td_turns){self->groups, self->group_count, count, size};
}
