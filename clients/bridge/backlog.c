#include "bridge/backlog.h"

#include <inttypes.h>

enum {
    WAITING,  /* in the daemon alone */
    TAKEN,    /* in the daemon and in the batch */
    ORPHANED, /* in the batch alone, so they can still cross */
};

static void write_off(bridge *self, const named *buffer, uint64_t rows)
{
    if (rows > 0) {
        self->report.figures[MISSED_ROWS] += (double)rows;
        report_problem(&self->report, buffer->link.key,
                       "\"%.200s\": %" PRIu64
                       " rows were deleted, or lost in a restart, before NATS confirmed them",
                       buffer->text, rows);
    }
}

static void forget_if_clear(bridge *self, named *buffer)
{
    if (!buffer->numbers[WAITING] && !buffer->numbers[TAKEN] && !buffer->numbers[ORPHANED]) {
        names_remove(&self->backlog, buffer);
    }
}

td_code backlog_update(bridge *self, td_str name, const sighting *now, td_error *err)
{
    named *buffer = names_add(&self->backlog, name);
    if (!buffer) {
        return td_fail_memory(err);
    }
    uint64_t *rows = buffer->numbers;
    if (now->gone) {
        write_off(self, buffer, rows[WAITING]);
        rows[ORPHANED] += rows[TAKEN];
        rows[TAKEN] = 0;
    }
    rows[TAKEN] += now->taken;
    rows[WAITING] = now->left + (rows[TAKEN] ? 0 : now->unconfirmed);
    forget_if_clear(self, buffer);
    return TD_OK;
}

void backlog_settle(bridge *self, const names *in_batch, bool confirmed)
{
    TD_LIST_FOREACH (link, &in_batch->order) {
        named *buffer = names_find(&self->backlog, TD_OWNER(link, named, order)->link.key);
        if (!buffer) {
            continue;
        }
        uint64_t *rows = buffer->numbers;
        if (!confirmed) {
            write_off(self, buffer, rows[ORPHANED]);
            rows[WAITING] += rows[TAKEN];
        }
        rows[TAKEN] = rows[ORPHANED] = 0;
        forget_if_clear(self, buffer);
    }
}
