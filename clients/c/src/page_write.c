/* Rows in any form that `extend` takes are columns, in tuples and records. A page is the same
 * nesting with a slice of each column. */
#include <inttypes.h>

#include "client/client.h"
#include "client/paging.h"
#include "protocol/forms.h"
#include "tensor/convert.h"
#include "tensor/layout.h"

typedef struct part {
    const msgpack_object *object;
    td_map_form form;          /* if the object is a map */
    td_value tensor;           /* if that is a tensor */
    td_member_objects members; /* if it is a tuple or record */
    struct part *parts;
} part;

typedef struct pager {
    td_reading *reading;
    part rows, priorities; /* the second has an object if there is one for each row */
    int64_t count;         /* -1 until a column is seen */
    bool gives_position;
} pager;

static td_code count_rows(pager *p, int64_t count, td_error *err)
{
    if (p->count >= 0 && p->count != count) {
        return td_fail(err, TD_ERR_SHAPE,
                       "inconsistent shape: one member has %" PRId64 " rows, and another %" PRId64,
                       p->count, count);
    }
    p->count = count;
    return TD_OK;
}

/* Rows can be sliced once their axis is the most major. The other axes keep their order. */
static td_code put_rows_first(td_array *array, td_arena *arena, td_error *err)
{
    if (td_layout_axis(array->layout, array->rank, array->rank - 1) == 0) {
        return TD_OK;
    }
    uint8_t *layout = td_arena_zeroed(arena, (size_t)array->rank, 1), *next = layout;
    if (!layout) {
        return td_fail_memory(err);
    }
    for (int i = 0; i < array->rank; i++) {
        if (array->layout[i] != 0) {
            *next++ = array->layout[i];
        }
    }
    td_array given = *array;
    return td_array_relayout(&given, layout, arena, array, err);
}

static td_code read_tensor(pager *p, part *column, td_error *err)
{
    td_array *array = &column->tensor.array;
    TD_TRY(td_reading_value(p->reading, column->object, TD_MANY_ROWS, &column->tensor, err));
    if (array->rank < 1) {
        return td_fail(err, TD_ERR_SHAPE, "inconsistent shape: rows need a row axis, got a scalar");
    }
    TD_TRY(count_rows(p, array->dims[0], err));
    return put_rows_first(array, &p->reading->arena, err);
}

static td_code read_part(pager *p, const msgpack_object *object, part *read, td_error *err)
{
    *read = (part){.object = object};
    if (object->type == MSGPACK_OBJECT_ARRAY) {
        return count_rows(p, object->via.array.size, err);
    }
    if (object->type != MSGPACK_OBJECT_MAP) {
        return TD_ERR_LIMIT; /* such as bare bytes, in which no row can be told from the next */
    }
    td_map_keys keys;
    td_map_keys_read(object, &keys);
    read->form = keys.form;
    if (keys.form == TD_MAP_TENSOR || keys.form == TD_MAP_NUMPY) {
        return read_tensor(p, read, err);
    }
    TD_TRY(td_unwrap(object, keys.form, &read->members, err));
    read->parts = TD_ARENA_NEW(&p->reading->arena, part, read->members.count);
    if (!read->parts) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < read->members.count; i++) {
        TD_TRY(read_part(p, td_member_object(&read->members, i), &read->parts[i], err));
    }
    return TD_OK;
}

typedef struct page {
    td_draft *draft;
    const td_reading *reading;
    int64_t start, stop;
    td_arena arena;
} page;

static td_code pack_part(page *to, const part *from, td_error *err)
{
    td_packer *packer = &to->draft->packer;
    if (from->object->type == MSGPACK_OBJECT_ARRAY) {
        msgpack_object slice = *from->object;
        slice.via.array.ptr += to->start;
        slice.via.array.size = (uint32_t)(to->stop - to->start);
        td_draft_repack(to->draft, to->reading, &slice);
        return TD_OK;
    }
    if (!from->parts) {
        td_value slice;
        TD_TRY(td_value_slice(&from->tensor, to->start, to->stop, &to->arena, &slice, err));
        td_pack_value(packer, &slice, false);
        return TD_OK;
    }
    if (from->form != TD_MAP_BARE) {
        td_pack_map(packer, 1);
        td_pack_object(packer, &from->object->via.map.ptr[0].key);
    }
    bool named = from->members.structure == TD_RECORD;
    (named ? td_pack_map : td_pack_array)(packer, from->members.count);
    for (size_t i = 0; i < from->members.count; i++) {
        if (named) {
            td_pack_object(packer, &from->members.container->via.map.ptr[i].key);
        }
        TD_TRY(pack_part(to, &from->parts[i], err));
    }
    return TD_OK;
}

/* Attrs may say how far the rows go, so they come with the last page. That page gives the answer
 * too, unless it is the first row's position. */
static td_code send_page(const pager *p, int64_t start, int64_t stop, td_wait *wait,
                         td_answer answer, td_error *err)
{
    const td_method *method = p->reading->draft->method;
    td_draft *draft =
        td_draft_new(wait->client, method->name.data, td_method_argument_count(method) + 1);
    if (!draft) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i + 1 < td_method_argument_count(method); i++) {
        td_draft_repack(draft, p->reading, &p->reading->arguments[i]);
    }
    page to = {.draft = draft, .reading = p->reading, .start = start, .stop = stop};
    td_code code = pack_part(&to, &p->rows, err);
    bool last = stop == p->count, sliced = p->priorities.object;
    const char *without[3] = {0};
    without[0] = last ? NULL : "attrs";
    without[!last] = sliced ? "priorities" : NULL;
    td_draft_repack_options(draft, p->reading, without, sliced);
    if (code == TD_OK && sliced) {
        td_pack_key(&draft->packer, "priorities");
        code = pack_part(&to, &p->priorities, err);
    }
    td_arena_free(&to.arena);
    if (code == TD_OK) {
        bool answers = p->gives_position ? start == 0 : last;
        code = td_request(draft, wait, answers ? answer : (td_answer){0}, err);
    }
    td_draft_cancel(draft);
    return code;
}

static td_code read_options(pager *p, td_error *err)
{
    const msgpack_object *options = p->reading->options;
    const msgpack_object *position = options ? td_object_get(options, "position") : NULL;
    const msgpack_object *priorities = options ? td_object_get(options, "priorities") : NULL;
    p->gives_position =
        position && position->type == MSGPACK_OBJECT_BOOLEAN && position->via.boolean;
    if (priorities &&
        (priorities->type == MSGPACK_OBJECT_ARRAY || priorities->type == MSGPACK_OBJECT_MAP) &&
        read_part(p, priorities, &p->priorities, err) != TD_OK) {
        return td_option_blame(TD_OPT_PRIORITIES, err);
    }
    return TD_OK;
}

td_code td_write_in_pages(td_reading *reading, td_wait *wait, td_answer answer, td_error *err)
{
    pager p = {.reading = reading, .count = -1};
    const td_draft *whole = reading->draft;
    TD_TRY(read_part(&p, &reading->arguments[td_method_argument_count(whole->method) - 1], &p.rows,
                     err));
    if (p.count < 1) {
        return TD_ERR_LIMIT;
    }
    TD_TRY(read_options(&p, err));
    double share = (double)td_page_bytes(wait->client->max_message) / (double)td_draft_size(whole);
    int64_t usual = TD_MAX((int64_t)(share * (double)p.count), 1), rows = usual;
    for (int64_t done = 0; done < p.count;) {
        rows = TD_MIN(rows, p.count - done);
        td_code code = send_page(&p, done, done + rows, wait, answer, err);
        if (code == TD_OK) {
            done += rows;
            rows = TD_MIN(2 * rows, usual);
        } else if (code == TD_ERR_LIMIT && rows > 1) { /* ragged rows differ in size */
            rows /= 2;
        } else {
            if (done > 0 && p.gives_position && answer.reply) {
                td_reply_release(*answer.reply);
                *answer.reply = NULL;
            }
            err->code = code == TD_WOULD_WAIT && done > 0 ? TD_ERR_CONNECTION : code;
            return td_error_prefix(err, "%" PRId64 " of %" PRId64 " rows went in", done, p.count);
        }
    }
    return TD_OK;
}
