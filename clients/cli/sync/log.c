#include <math.h>
#include <xxhash.h>

#include "cli/sync/copy.h"
#include "client/reply.h"

static void take_times(const td_array *times, progress *seen)
{
    for (int64_t i = 0; times->dtype == TD_FLOAT64 && i < times->count; i++) {
        double time = 0;
        memcpy(&time, (const char *)times->data + (size_t)i * sizeof time, sizeof time);
        seen->least_time = time < seen->least_time ? time : seen->least_time;
        seen->greatest_time = time > seen->greatest_time ? time : seen->greatest_time;
    }
}

/* Times are left out, since rows that have none get that of their file. */
static void take_content(const td_value *rows, progress *seen)
{
    if (rows->count == 0) {
        seen->content =
            XXH3_64bits_withSeed(rows->array.data, td_array_data_size(&rows->array), seen->content);
    }
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->names && td_str_is(rows->names[i], "time")) {
            take_times(&rows->members[i].array, seen);
        } else {
            take_content(&rows->members[i], seen);
        }
    }
}

static td_code sum_up(const copying *self, const td_item *info, uint64_t count, progress *seen,
                      td_error *err)
{
    td_reply *reply = NULL;
    TD_TRY(td_client_call(self->from, "values",
                          TD_ARGS(td_item_arg(NULL, td_item_get(info, "name"))),
                          TD_ARGS(td_uint("stop", count)), &reply, err));
    td_arena arena = {0};
    td_value rows;
    td_code code = td_reply_value(reply, td_reply_object(reply), &arena, &rows, err);
    if (code == TD_OK) {
        seen->content = 0;
        take_content(&rows, seen);
    }
    td_arena_free(&arena);
    td_reply_release(reply);
    return code;
}

static td_code take_back(const copying *self, const td_item *info, const progress *done,
                         td_error *err)
{
    if (!item_str(td_item_get(info, "run")).data) {
        return TD_OK;
    }
    td_code code = td_client_call(
        self->to->config.client, "rewind",
        TD_ARGS(td_item_arg(NULL, td_item_get(info, "run")), td_int(NULL, INT64_MIN)),
        TD_ARGS(td_item_arg("key", td_item_get(info, "key")), td_float("time", done->least_time),
                td_float("until", done->greatest_time)),
        NULL, err);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

td_code check_log(copying *self, const td_item *info, progress *done, progress *next, td_error *err)
{
    uint64_t size = td_item_uint(td_item_get(info, "size"));
    progress first = {0};
    TD_TRY(done->end ? sum_up(self, info, done->end, &first, err) : TD_OK);
    if (!done->lineage || done->end > size || first.content != done->content) {
        TD_TRY(done->end ? take_back(self, info, done, err) : TD_OK);
        *done = (progress){done->lineage + 1, .least_time = INFINITY, .greatest_time = -INFINITY};
    }
    *next = *done;
    TD_TRY(size > done->end ? sum_up(self, info, size, next, err) : TD_OK);
    /* Now, since rows of these times are about to be stored. */
    done->least_time = next->least_time;
    done->greatest_time = next->greatest_time;
    return TD_OK;
}
