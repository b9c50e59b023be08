/* clients and slow. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/table.h"
#include "cli/json/write.h"

#define NAMES_SHOWN 3

typedef struct heading {
    const char *text;
    alignment side;
} heading;

static void start_table(table *grid, const heading *headings, size_t count)
{
    table_start(grid, count);
    for (size_t i = 0; i < count; i++) {
        table_heading(grid, headings[i].side, headings[i].text);
    }
}

/* In a table that is for people, digits and a unit say more than a count of seconds. */
static label format_time_taken(double seconds)
{
    label result;
    snprintf(result.text, sizeof result.text, seconds < 1 ? "%.1f ms" : "%.2f s",
             seconds < 1 ? seconds * 1e3 : seconds);
    return result;
}

static void write_subject(FILE *out, const msgpack_object *item, const char *verb)
{
    write_text(out, get_text(item, verb));
    if (get_text(item, "name").data) {
        putc(' ', out);
        write_text(out, get_text(item, "name"));
    }
}

/* Of waits, or of holds. */
static void write_some(FILE *out, const msgpack_object_array *items, int64_t count,
                       const char *verb)
{
    for (uint32_t i = 0; i < TD_MIN(items->size, NAMES_SHOWN); i++) {
        fputs(i ? ", " : "", out);
        write_subject(out, &items->ptr[i], verb);
        if (td_object_get(&items->ptr[i], "seconds")) {
            fprintf(out, " (%s)", format_duration(get_number(&items->ptr[i], "seconds")).text);
        }
    }
    if (count > NAMES_SHOWN) {
        fprintf(out, " and %s more", format_count(count - NAMES_SHOWN).text);
    }
    fputs(count ? "" : "-", out);
}

static void write_waits(FILE *out, const msgpack_object *client)
{
    static const char *const states[][2] = {{"stranger", "its token"},
                                            {"working", "its own call"},
                                            {"disk", "the disk"},
                                            {"room", "memory or another call"},
                                            {"unread", "its client to read"}};
    int64_t count = get_integer(client, "wait_count");
    for (size_t i = 0; i < TD_COUNT(states); i++) {
        if (td_str_is(get_text(client, "state"), states[i][0])) {
            fprintf(out, "%s%s", states[i][1], count ? ", " : "");
            if (count == 0) {
                return;
            }
        }
    }
    write_some(out, &get(client, "waits")->via.array, count, "method");
}

static void add_client(table *grid, const msgpack_object *client)
{
    fprintf(table_cell(grid, RIGHT, INK_PLAIN), "%" PRId64, get_integer(client, "id"));
    table_text(grid, LEFT, INK_PLAIN, get_text(client, "who"));
    int64_t pid = get_integer(client, "pid");
    fprintf(table_cell(grid, RIGHT, INK_PLAIN), pid ? "%" PRId64 : "-", pid);
    table_add(grid, RIGHT, format_duration(get_number(client, "age")).text);
    table_add(grid, RIGHT, format_duration(get_number(client, "idle")).text);
    table_add(grid, RIGHT, format_count(get_integer(client, "requests")).text);
    table_add(grid, RIGHT, format_bytes(get_number(client, "sent")).text);
    table_add(grid, RIGHT, format_bytes(get_number(client, "memory")).text);
    write_waits(table_cell(grid, LEFT, INK_YELLOW), client);
    write_some(table_cell(grid, LEFT, INK_PLAIN), &get(client, "holds")->via.array,
               get_integer(client, "hold_count"), "kind");
}

td_code run_clients(session *self, td_error *err)
{
    static const heading headings[] = {
        {"ID", RIGHT},    {"WHO", LEFT},   {"PID", RIGHT},    {"AGE", RIGHT},      {"IDLE", RIGHT},
        {"CALLS", RIGHT}, {"SENT", RIGHT}, {"MEMORY", RIGHT}, {"WAITS FOR", LEFT}, {"HOLDS", LEFT}};
    const msgpack_object *clients = NULL;
    TD_TRY(ask(self, request_new("clients", (td_str){0}), &clients, err));
    if (self->json) {
        print_json(clients);
        return TD_OK;
    }
    table grid;
    start_table(&grid, headings, TD_COUNT(headings));
    for (uint32_t i = 0; i < clients->via.array.size; i++) {
        add_client(&grid, &clients->via.array.ptr[i]);
    }
    table_print(&grid);
    return TD_OK;
}

static void add_slow(table *grid, const msgpack_object *item)
{
    table_text(grid, RIGHT, INK_DIM, td_str_from(format_age(get_number(item, "time")).text));
    table_add(grid, RIGHT, format_time_taken(get_number(item, "seconds")).text);
    if (td_object_get(item, "method")) {
        fprintf(table_cell(grid, RIGHT, INK_PLAIN), "%" PRId64, get_integer(item, "connection"));
        table_text(grid, LEFT, INK_PLAIN, get_text(item, "who"));
        write_subject(table_cell(grid, LEFT, INK_PLAIN), item, "method");
        return;
    }
    int64_t count = get_integer(item, "requests");
    table_add(grid, RIGHT, "-");
    table_add(grid, LEFT, "-");
    fprintf(table_cell(grid, LEFT, INK_YELLOW), "a turn of the loop, with %s call%s",
            format_count(count).text, plural(count));
}

td_code run_slow(session *self, td_error *err)
{
    static const heading headings[] = {
        {"BEGAN", RIGHT}, {"TOOK", RIGHT}, {"ID", RIGHT}, {"WHO", LEFT}, {"WHAT", LEFT}};
    const msgpack_object *slow = NULL;
    TD_TRY(ask(self, request_new("slow", (td_str){0}), &slow, err));
    if (self->json) {
        print_json(slow);
        return TD_OK;
    }
    msgpack_object_array calls = get(slow, "calls")->via.array,
                         turns = get(slow, "turns")->via.array;
    if (calls.size + turns.size == 0) {
        if (on_terminal()) {
            print_in(stdout, INK_DIM, "(nothing has taken %s)\n",
                     format_time_taken(get_number(slow, "threshold")).text);
        }
        return TD_OK;
    }
    table grid;
    start_table(&grid, headings, TD_COUNT(headings));
    for (int64_t left = most_shown(self); left > 0 && calls.size + turns.size > 0; left--) {
        bool is_call = !turns.size || (calls.size && get_number(calls.ptr, "time") >=
                                                         get_number(turns.ptr, "time"));
        msgpack_object_array *from = is_call ? &calls : &turns;
        add_slow(&grid, from->ptr++);
        from->size--;
    }
    table_print(&grid);
    return TD_OK;
}
