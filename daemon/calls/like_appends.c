#include "daemon/calls/like_appends.h"

#include "daemon/calls/commit.h"
#include "daemon/calls/parameters.h"
#include "daemon/calls/put_off.h"
#include "daemon/calls/timing.h"
#include "store/pace.h"

#define MOST_AT_ONCE 128 /* since after a refusal, the next request tries the rest again */
#define LONGEST_ANSWER 17

static size_t count_followers(const td_inbox *inbox, size_t most)
{
    td_str rest = td_inbox_rest(inbox);
    size_t count = 0, size = inbox->scanner.size;
    while (count < most && td_scanner_fits_next(&inbox->scanner, rest.data + count * size,
                                                rest.size - count * size)) {
        count++;
    }
    return count;
}

/* Whether the message ends with the row's elements, as they stand. */
static bool lies_at_end(const td_value *row, td_str message)
{
    const td_array *array = &row->array;
    if (row->structure != TD_ARRAY || array->split_count > 0 || array->layout || array->refusal ||
        array->rank < 0) {
        return false;
    }
    size_t size = (size_t)array->count * td_dtype_size(array->dtype);
    return size > 0 && size < message.size && array->data == message.data + message.size - size;
}

static bool collect_rows(td_call *first, const td_entry *entry, size_t count, td_value *rows)
{
    td_value row;
    td_error ignored;
    if (td_call_value(first, first->arguments[1].object, td_entry_spec(entry), TD_ONE_ROW, &row,
                      &ignored) != TD_OK ||
        !lies_at_end(&row, first->bytes)) {
        return false;
    }
    row.array.data = (const char *)row.array.data + first->bytes.size;
    return td_value_stack(rows, &row.array, first->bytes.size, (int64_t)count, first->arena);
}

static bool store_rows(td_call *first, td_entry *entry, const td_value *rows, td_change *change)
{
    td_error ignored;
    if (td_prepare_append(change, first->arguments[0].text, entry, rows, TD_MANY_ROWS,
                          &(td_append_options){0}, &ignored) != TD_OK ||
        td_commit_for(first->connection, change, NULL, 0, &ignored) != TD_OK) {
        td_put_off_nothing(first->server);
        return false;
    }
    return true;
}

/* The size rises by one with each row, until the buffer is full. */
static void answer(td_call *first, size_t count, int64_t last_size)
{
    td_packer packer;
    td_packer_start(&packer, &first->connection->outbox.bytes, SIZE_MAX);
    for (size_t i = 1; i <= count; i++) {
        td_message request;
        td_message_peek(first->bytes.data + i * first->bytes.size, first->bytes.size, &request);
        td_pack_response(&packer, request.id);
        td_pack_int(&packer, TD_MIN(first->change.outcome + (int64_t)i, last_size));
    }
}

bool td_like_appends_follow(td_call *first, const td_message *message)
{
    td_connection *connection = first->connection;
    td_server *server = first->server;
    /* A numbered write is remembered with its own answer, and an option may change the answer. */
    bool is_plain = !first->writer && message->params.size == 2 &&
                    first->state == TD_CALL_PACKING && first->bytes.size < TD_QUICK_MESSAGE_SIZE;
    bool is_followed = is_plain && count_followers(&connection->inbox, 1) > 0;
    td_entry *entry = is_followed ? td_store_find(first->store, first->arguments[0].text) : NULL;
    /* Samplers hold a buffer's writers back by the call, so each row must ask for itself. */
    if (!entry || td_entry_paces_draws(entry) || td_disk_is_behind(server)) {
        return false;
    }
    double began = td_monotonic_time();
    size_t count = count_followers(&connection->inbox, MOST_AT_ONCE);
    td_value rows;
    td_change change = td_change_begin(server);
    if (!td_bytes_reserve(&connection->outbox.bytes, count * LONGEST_ANSWER) ||
        !collect_rows(first, entry, count, &rows) || !store_rows(first, entry, &rows, &change)) {
        return false;
    }
    answer(first, count, change.outcome);
    td_inbox_pass(&connection->inbox, count);
    td_timing_share(first, began, count);
    connection->received_size += count * first->bytes.size;
    server->request_count += count;
    return true;
}
