#include "client/kept.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/client.h"
#include "client/reply.h"

struct td_kept {
    td_list node;
    unsigned forks; /* what a forked child finds here is its parent's */
    const td_method *method;
    bool plain, reported;
    td_reply *reply;
    int64_t given; /* rows, to drains with a smaller limit */
    td_str name;
    char name_bytes[];
};

static td_kept *new_kept(const td_client *client, const td_method *method, td_str name, bool plain)
{
    td_kept *kept = malloc(sizeof *kept + name.size);
    if (kept) {
        *kept = (td_kept){.forks = client->forks, .method = method, .plain = plain};
        kept->name = (td_str){memcpy(kept->name_bytes, name.data, name.size), name.size};
    }
    return kept;
}

/* Leaves `limit` at 0 or less if the daemon would refuse it. */
static td_kept *read_draft(const td_draft *draft, int64_t *limit)
{
    td_reading reading;
    td_error left_to_the_daemon;
    td_str name = {0};
    td_kept *kept = NULL;
    if (td_draft_read(draft, &reading, &left_to_the_daemon) == TD_OK &&
        td_object_text(&reading.arguments[0], &name)) {
        const td_item *most = td_item_of(td_reading_option(&reading, "limit"));
        *limit = most ? td_item_int(most) : INT64_MAX;
        kept = new_kept(draft->client, draft->method, name,
                        td_item_bool(td_item_of(td_reading_option(&reading, "plain"))));
    }
    td_arena_free(&reading.arena);
    return kept;
}

td_kept *td_kept_for(const td_draft *draft)
{
    return read_draft(draft, &(int64_t){0});
}

void td_kept_free(td_kept *kept)
{
    if (kept) {
        td_reply_release(kept->reply);
        free(kept);
    }
}

/* In plain form a record is a map of columns. */
static bool is_empty_list(const td_item *rows)
{
    return td_item_kind_of(rows) == TD_ITEM_MAP ? is_empty_list(td_item_at(rows, 0))
                                                : td_item_count(rows) == 0;
}

static bool holds_nothing(const td_kept *kept)
{
    if (kept->method->id != TD_METHOD_DRAIN) {
        return false;
    }
    if (kept->plain) {
        return is_empty_list(td_reply_root(kept->reply));
    }
    td_arena arena = {0};
    td_value rows;
    td_error unread;
    bool empty = td_reply_value(kept->reply, td_reply_object(kept->reply), &arena, &rows,
                                &unread) == TD_OK &&
                 td_value_row_count(&rows) == 0;
    td_arena_free(&arena);
    return empty;
}

static void insert(td_client *client, td_kept *kept, td_kept_order order)
{
    td_lock_take(&client->lock);
    td_list_push(order == TD_KEEP_FIRST ? client->kept.next : &client->kept, &kept->node);
    client->kept_count++;
    td_lock_give(&client->lock);
}

void td_kept_add(td_client *client, td_kept *kept, td_reply *reply, td_kept_order order)
{
    if (!kept) {
        td_reply_release(reply);
        return;
    }
    kept->reply = reply;
    if (holds_nothing(kept)) {
        td_kept_free(kept);
    } else {
        insert(client, kept, order);
    }
}

void td_client_keep(td_client *client, const td_method *method, td_str name, bool plain,
                    td_reply *reply)
{
    if (method->id != TD_METHOD_CLAIM) {
        td_kept_add(client, new_kept(client, method, name, plain), td_reply_retain(reply),
                    TD_KEEP_FIRST);
        return;
    }
    td_link *link = td_pool_take_claim(client, td_reply_claim(reply));
    if (link) {
        td_link_close(link);
        td_pool_return(link, TD_POOL_GENERAL);
    }
}

static td_kept *remove_like(td_client *client, const td_kept *wanted)
{
    td_kept *found = NULL;
    td_lock_take(&client->lock);
    TD_LIST_FOREACH (node, &client->kept) {
        td_kept *kept = TD_OWNER(node, td_kept, node);
        if (kept->forks == wanted->forks && kept->method == wanted->method &&
            kept->plain == wanted->plain && td_str_equal(kept->name, wanted->name)) {
            td_list_remove(node);
            client->kept_count--;
            found = kept;
            break;
        }
    }
    td_lock_give(&client->lock);
    return found;
}

/* Some of a reply's rows, which a reply of their own borrows. */
typedef struct part {
    td_reply *whole;
    const td_value *rows;
} part;

static void pack_part(td_packer *packer, void *context)
{
    td_pack_value(packer, ((part *)context)->rows, false);
}

static void free_part(void *context)
{
    td_reply_release(((part *)context)->whole);
    free(context);
}

/* Leaves `given` at 0 once all the rows have gone. */
static td_code give_rows(const td_client *client, td_kept *kept, int64_t limit, td_arena *arena,
                         td_reply **reply, td_error *err)
{
    td_value all, rows;
    TD_TRY(td_reply_value(kept->reply, td_reply_object(kept->reply), arena, &all, err));
    int64_t count = td_value_row_count(&all);
    int64_t stop = kept->given + TD_MIN(limit, count - kept->given);
    TD_TRY(td_value_slice(&all, kept->given, stop, arena, &rows, err));
    part *given = malloc(sizeof *given);
    if (!given) {
        return td_fail_memory(err);
    }
    *given = (part){td_reply_retain(kept->reply), &rows};
    TD_TRY(td_reply_compose(client, pack_part, free_part, given, reply, err));
    kept->given = stop < count ? stop : 0;
    return TD_OK;
}

td_code td_kept_fetch(const td_draft *draft, td_answer answer, bool *found, td_error *err)
{
    td_client *client = draft->client;
    int64_t limit = 0;
    td_kept *wanted = read_draft(draft, &limit);
    td_kept *kept = wanted && limit > 0 ? remove_like(client, wanted) : NULL;
    td_kept_free(wanted);
    *found = kept != NULL;
    if (!kept) {
        return TD_OK;
    }
    td_code code = TD_OK;
    td_reply *reply = NULL;
    /* Plain rows have lost the structure by which to divide them. */
    if (kept->method->id == TD_METHOD_DRAIN && !kept->plain && (kept->given || limit < INT64_MAX)) {
        td_arena arena = {0};
        code = give_rows(client, kept, limit, &arena, &reply, err);
        td_arena_free(&arena);
    } else {
        reply = td_reply_retain(kept->reply);
    }
    if (code != TD_OK || kept->given > 0) {
        insert(client, kept, TD_KEEP_FIRST);
    } else {
        td_kept_free(kept);
    }
    if (code == TD_OK && answer.reply) {
        *answer.reply = reply;
    } else {
        td_reply_release(reply);
    }
    return code;
}

td_code td_kept_report(td_client *client, td_error *err)
{
    int64_t count = 0;
    td_lock_take(&client->lock);
    TD_LIST_FOREACH (node, &client->kept) {
        td_kept *kept = TD_OWNER(node, td_kept, node);
        if (kept->forks == client->forks && !kept->reported && count++ == 0) {
            td_error_set(
                err, TD_ERR_CONNECTION,
                "an interrupted %s removed data from \"%.*s\", which this client keeps for "
                "its next %s, and which no call has fetched",
                kept->method->name.data, TD_STR_ARG(kept->name), kept->method->name.data);
        }
        kept->reported = true;
    }
    td_lock_give(&client->lock);
    if (count == 0) {
        return TD_OK;
    }
    td_error_add_number(err, "kept", count);
    return count > 1 ? td_error_append(err, " (%" PRId64 " such answers in all)", count)
                     : TD_ERR_CONNECTION;
}

void td_kept_free_all(td_client *client)
{
    for (td_list *node = NULL; (node = td_list_pop(&client->kept));) {
        td_kept_free(TD_OWNER(node, td_kept, node));
    }
}
