#include "store/rewound.h"

#include <endian.h>
#include <stdlib.h>

#include "store/entry.h"
#include "store/rewind.h"
#include "store/stage.h"

#define MOST_GAPS 256
#define MOST_LOSSES 256

/* The attr's value is a MessagePack bin: this byte, and four for its size. */
#define BIN_32 ((char)0xc6)
#define BIN_HEAD 5

td_gap td_rewound_gap(const td_rewound *rewound, size_t index)
{
    td_gap gap;
    memcpy(&gap, rewound->gaps + index * sizeof gap, sizeof gap);
    return gap;
}

td_lost_rows td_rewound_loss(const td_rewound *rewound, size_t index)
{
    td_lost_rows loss;
    memcpy(&loss, rewound->losses + index * sizeof loss, sizeof loss);
    return loss;
}

static size_t value_size(const td_rewound_head *head)
{
    return BIN_HEAD + sizeof *head + head->gap_count * sizeof(td_gap) +
           head->loss_count * sizeof(td_lost_rows);
}

td_attrs td_rewound_read(const td_entry *entry, td_rewound *rewound)
{
    td_attrs attrs = td_attrset_view(entry->attrs);
    td_rewound_head head;
    *rewound = (td_rewound){0};
    if (attrs.count == 0 || !td_str_is(attrs.items->key, TD_REWOUND_KEY) ||
        attrs.items->value.size < BIN_HEAD + sizeof head) {
        return attrs;
    }
    td_str value = attrs.items->value;
    memcpy(&head, value.data + BIN_HEAD, sizeof head);
    /* Rows that do not persist are numbered afresh after a restart. */
    if (head.gap_count < value.size && head.loss_count < value.size &&
        value_size(&head) == value.size && (entry->persist || head.last_id == entry->id)) {
        const char *gaps = value.data + BIN_HEAD + sizeof head;
        *rewound = (td_rewound){head, gaps, gaps + head.gap_count * sizeof(td_gap)};
    }
    return (td_attrs){attrs.items + 1, attrs.count - 1};
}

/* The old gaps and the new ones, in one rising walk. */
typedef struct merging {
    const td_rewound *old;
    size_t next;
    uint64_t skipped; /* the numbers in the old gaps before `next` */
    td_gap *gaps;
    size_t count;
} merging;

static void add_gap(merging *self, td_gap gap)
{
    td_gap *last = self->count ? &self->gaps[self->count - 1] : NULL;
    if (last && gap.start <= last->stop) {
        last->stop = TD_MAX(last->stop, gap.stop);
    } else {
        self->gaps[self->count++] = gap;
    }
}

/* Adds the old gaps that lie before this position, and returns its number. */
static uint64_t advance(merging *self, int64_t position)
{
    for (; self->next < self->old->head.gap_count; self->next++) {
        td_gap gap = td_rewound_gap(self->old, self->next);
        if (gap.start > (uint64_t)position + self->skipped) {
            break;
        }
        self->skipped += gap.stop - gap.start;
        add_gap(self, gap);
    }
    return (uint64_t)position + self->skipped;
}

static void add_positions(merging *self, int64_t start, int64_t stop)
{
    if (start < stop) {
        uint64_t first = advance(self, start);
        add_gap(self, (td_gap){first, UINT64_MAX}); /* which swallows the old gaps inside */
        self->gaps[self->count - 1].stop = advance(self, stop - 1) + 1;
    }
}

/* The oldest become one, as long as they were together. So the rows between them get higher
 * numbers, which makes a reader there repeat some and miss none, and later rows keep theirs. */
static void keep_newest_gaps(merging *self)
{
    for (; self->count > MOST_GAPS; self->gaps++, self->count--) {
        td_gap *gaps = self->gaps;
        gaps[1] = (td_gap){gaps[0].start, gaps[0].stop + (gaps[1].stop - gaps[1].start)};
    }
}

static bool merge_gaps(merging *self, const td_entry *entry, const td_remove_effect *remove,
                       td_arena *arena)
{
    self->gaps = TD_ARENA_NEW(arena, td_gap, self->old->head.gap_count + remove->range_count + 1);
    if (!self->gaps) {
        return false;
    }
    add_positions(self, 0, entry->first);
    for (size_t i = 0; i < remove->range_count; i++) {
        add_positions(self, remove->ranges[i].start, remove->ranges[i].stop);
    }
    advance(self, INT64_MAX);
    keep_newest_gaps(self);
    return true;
}

static int by_worker(const void *left, const void *right)
{
    const td_lost_rows *a = left, *b = right;
    return (a->worker > b->worker) - (a->worker < b->worker);
}

static void list_losses(const td_remove_effect *remove, int64_t step, td_lost_rows *losses)
{
    size_t going_on = remove->steps.count, count = going_on + remove->worker_count;
    for (size_t i = 0; i < count; i++) {
        int32_t worker = i < going_on ? remove->steps.workers[i] : remove->workers[i - going_on];
        losses[i] = (td_lost_rows){step, worker, remove->least_time, remove->greatest_time};
    }
    qsort(losses, count, sizeof *losses, by_worker);
}

td_code td_stage_rewound(td_change *change, td_entry *entry, const td_remove_effect *remove,
                         int64_t step, td_error *err)
{
    td_rewound old;
    td_attrs others = td_rewound_read(entry, &old);
    merging merged = {.old = &old};
    if (!merge_gaps(&merged, entry, remove, change->arena)) {
        return td_fail_memory(err);
    }
    size_t added = remove->steps.count + remove->worker_count;
    size_t kept = TD_MIN(old.head.loss_count, MOST_LOSSES - TD_MIN(added, MOST_LOSSES));
    size_t dropped = old.head.loss_count - kept;
    td_rewound_head head = {old.gaps ? old.head.first_id : entry->id, remove->id,
                            old.head.forgotten + dropped, merged.count, kept + added};
    size_t size = value_size(&head);
    char *value = td_arena_alloc(change->arena, size);
    td_attr *items = TD_ARENA_NEW(change->arena, td_attr, others.count + 1);
    td_lost_rows *losses = TD_ARENA_NEW(change->arena, td_lost_rows, added);
    if (!value || !items || !losses) {
        return td_fail_memory(err);
    }
    value[0] = BIN_32;
    char *to = mempcpy(value + 1, &(uint32_t){htobe32((uint32_t)(size - BIN_HEAD))}, BIN_HEAD - 1);
    to = mempcpy(to, &head, sizeof head);
    to = mempcpy(to, merged.gaps, merged.count * sizeof(td_gap));
    to = kept ? mempcpy(to, old.losses + dropped * sizeof *losses, kept * sizeof *losses) : to;
    list_losses(remove, step, losses);
    memcpy(to, losses, added * sizeof *losses);

    size_t count = 0;
    items[count++] = (td_attr){TD_STR(TD_REWOUND_KEY), {value, size}, TD_ATTR_ENCODED};
    for (size_t i = 0; i < others.count; i++) {
        if (!td_str_is(others.items[i].key, TD_REWOUND_KEY)) {
            items[count++] = others.items[i];
        }
    }
    TD_TRY(td_stage_attrs(change, entry, (td_attrs){items, count}, err));
    change->last->type = TD_EFFECT_REWOUND;
    return TD_OK;
}
