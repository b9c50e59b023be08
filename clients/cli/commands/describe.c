/* info, shape and stats. */
#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/spec.h"
#include "cli/display/table.h"
#include "cli/field.h"
#include "cli/json/write.h"

static FILE *add_line(table *grid, const char *name)
{
    table_heading(grid, LEFT, name);
    return table_cell(grid, LEFT, INK_PLAIN);
}

static void add_count(table *grid, const char *name, const msgpack_object *info, const char *key)
{
    if (get(info, key)->type != MSGPACK_OBJECT_NIL) {
        fputs(format_count(get_integer(info, key)).text, add_line(grid, name));
    }
}

static void add_time(table *grid, const msgpack_object *info, const char *key)
{
    double time = get_number(info, key);
    fprintf(add_line(grid, key), "%s (%s)", format_date(time).text, format_age(time).text);
}

/* A line for each entry of a map, under one heading. */
static void add_entries(table *grid, const char *name, const msgpack_object *map,
                        void (*write_entry)(FILE *, const msgpack_object *))
{
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        FILE *out = add_line(grid, i ? "" : name);
        write_plainly(out, &map->via.map.ptr[i].key);
        fputs(": ", out);
        write_entry(out, &map->via.map.ptr[i].val);
    }
}

td_code run_info(session *self, td_error *err)
{
    const msgpack_object *info = NULL;
    TD_TRY(ask(self, request_new("info", subject(self)), &info, err));
    if (self->json) {
        print_json(info);
        return TD_OK;
    }
    bool accumulator = get(info, "op")->type != MSGPACK_OBJECT_NIL;
    const msgpack_object *record = td_object_get(get(info, "spec"), "record");
    table grid;
    table_start(&grid, 2);
    write_plainly(add_line(&grid, "name"), get(info, "name"));
    write_plainly(add_line(&grid, "kind"), get(info, "kind"));
    if (accumulator) {
        write_plainly(add_line(&grid, "op"), get(info, "op"));
    }
    if (record) {
        add_entries(&grid, "fields", record, write_spec);
    } else {
        write_spec(add_line(&grid, "type"), get(info, "spec"));
    }
    add_count(&grid, accumulator ? "contributions" : "rows", info, "size");
    add_count(&grid, "total ever", info, "total");
    add_count(&grid, "capacity", info, "capacity");
    add_count(&grid, "max rows", info, "max_rows");
    fputs(format_bytes(memory_of(info)).text, add_line(&grid, "memory"));
    fputs(get(info, "persist")->via.boolean ? "yes" : "no", add_line(&grid, "persistent"));
    add_time(&grid, info, "created");
    add_time(&grid, info, "updated");
    if (td_object_get(info, "disk")) {
        fputs(format_bytes(get_number(info, "disk")).text, add_line(&grid, "disk"));
    }
    if (td_object_get(info, "settings")) {
        add_entries(&grid, "settings", get(info, "settings"), write_plainly);
    }
    add_entries(&grid, "attrs", get(info, "attrs"), write_plainly);
    table_print(&grid);
    return TD_OK;
}

td_code run_shape(session *self, td_error *err)
{
    const msgpack_object *shape = NULL;
    TD_TRY(ask_about_field(self, request_new("shape", subject(self)), &shape, err));
    (self->json ? write_json : write_shape)(stdout, shape);
    putchar('\n');
    return TD_OK;
}

static bool mentions(td_str key, const char *word)
{
    return memmem(key.data, key.size, word, strlen(word)) != NULL;
}

/* A daemon may report figures that this program has never heard of, so the name gives the unit. */
static void write_figure(FILE *out, td_str key, const msgpack_object *figure)
{
    double number = 0;
    td_error not_a_number;
    if (td_unpack_double(figure, &number, &not_a_number) != TD_OK || td_str_is(key, "pid")) {
        write_plainly(out, figure);
    } else if (mentions(key, "bytes") || mentions(key, "memory") || mentions(key, "disk")) {
        fputs(format_bytes(number).text, out);
    } else if (mentions(key, "uptime")) {
        fputs(format_duration(number).text, out);
    } else if (figure->type == MSGPACK_OBJECT_POSITIVE_INTEGER) {
        fputs(format_count(figure->via.i64).text, out);
    } else {
        write_json(out, figure);
    }
}

/* The entries of a nested map are indented under its name. */
static void add_figures(table *grid, const msgpack_object_map *figures, int indent)
{
    for (uint32_t i = 0; i < figures->size; i++) {
        const msgpack_object *figure = &figures->ptr[i].val;
        td_str key = TD_STR("");
        td_object_text(&figures->ptr[i].key, &key);
        fprintf(table_cell(grid, LEFT, INK_BOLD), "%*s%.*s", indent, "", TD_STR_ARG(key));
        FILE *out = table_cell(grid, LEFT, INK_PLAIN);
        if (figure->type == MSGPACK_OBJECT_MAP) {
            add_figures(grid, &figure->via.map, indent + 2);
        } else {
            write_figure(out, key, figure);
        }
    }
}

td_code run_stats(session *self, td_error *err)
{
    const msgpack_object *stats = NULL;
    TD_TRY(ask(self, request_new("stats", (td_str){0}), &stats, err));
    if (self->json) {
        print_json(stats);
        return TD_OK;
    }
    table grid;
    table_start(&grid, 2);
    fputs(td_client_address(self->client), add_line(&grid, "address"));
    add_figures(&grid, &stats->via.map, 0);
    table_print(&grid);
    return TD_OK;
}
