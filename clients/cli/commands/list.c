/* ls and runs. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/display/numbers.h"
#include "cli/display/spec.h"
#include "cli/display/table.h"
#include "cli/json/write.h"
#include "cli/sorting.h"

#define METRIC_COLUMNS 6
#define METRIC_DIGITS 4

static bool print_json_item(void *context, const msgpack_object *item)
{
    bool *opened = context;
    fputs(*opened ? ", " : "[", stdout);
    *opened = true;
    write_json(stdout, item);
    return !ferror(stdout);
}

static td_code for_each_listed(session *self, const char *method, visitor *visit, void *context,
                               td_error *err)
{
    return self->args->options[OPT_SORT]
               ? for_each_sorted(self, visit, context, err)
               : for_each(self, method, self->args->words[0], visit, context, err);
}

static td_code print_json_list(session *self, const char *method, td_error *err)
{
    bool opened = false;
    TD_TRY(for_each_listed(self, method, print_json_item, &opened, err));
    puts(opened ? "]" : "[]");
    return TD_OK;
}

typedef struct listing {
    table grid;
    int64_t count;
    char *keys[METRIC_COLUMNS]; /* of the metrics that have a column */
    size_t key_count;
    bool more_keys;
} listing;

/* Fills the table and prints it, or says that there is nothing to list. */
static td_code print_listing(session *self, const char *method, visitor *add, listing *list,
                             const char *things, td_error *err)
{
    const char *pattern = self->args->words[0];
    td_code code = for_each_listed(self, method, add, list, err);
    if (code == TD_OK && list->count > 0) {
        table_print(&list->grid);
        return TD_OK;
    }
    if (code == TD_OK && on_terminal()) {
        print_in(stdout, INK_DIM, "(no %s%s)\n", things,
                 pattern || self->args->options[OPT_WHERE] ? " match" : " yet");
    }
    table_free(&list->grid);
    return code;
}

static void add_disk(table *grid, const msgpack_object *info)
{
    int64_t size = get_integer(info, "disk");
    table_add(grid, RIGHT, size > 0 ? format_bytes((double)size).text : on_terminal() ? "-" : "");
}

static bool add_buffer(void *context, const msgpack_object *info)
{
    listing *list = context;
    table *grid = &list->grid;
    td_str kind = get_text(info, "kind"), op = get_text(info, "op");
    bool metric = td_str_is(kind, "metric");
    const msgpack_object *spec = get(info, "spec");

    table_text(grid, LEFT, INK_PLAIN, get_text(info, "name"));
    FILE *out = table_cell(grid, LEFT, metric ? INK_CYAN : op.data ? INK_MAGENTA : INK_GREEN);
    write_text(out, kind);
    if (op.data) {
        fprintf(out, " (%.*s)", TD_STR_ARG(op));
    }
    table_add(grid, RIGHT, format_count(get_integer(info, "size")).text);
    table_add(grid, RIGHT, format_bytes(memory_of(info)).text);
    if (on_terminal()) {
        add_disk(grid, info);
    }
    table_text(grid, RIGHT, INK_DIM, td_str_from(format_age(get_number(info, "updated")).text));
    write_spec(table_cell(grid, LEFT, INK_PLAIN),
               metric ? get(get(spec, "record"), "value") : spec);
    if (!on_terminal()) {
        add_disk(grid, info);
    }
    list->count++;
    return true;
}

td_code run_ls(session *self, td_error *err)
{
    if (self->json) {
        return print_json_list(self, "list", err);
    }
    /* In a pipe DISK comes last, since scripts count the columns before it. */
    static const char *const for_people[] = {"NAME", "KIND",    "ROWS", "MEMORY",
                                             "DISK", "UPDATED", "TYPE"};
    static const char *const for_pipes[] = {"NAME",    "KIND", "ROWS", "MEMORY",
                                            "UPDATED", "TYPE", "DISK"};
    const char *const *headings = on_terminal() ? for_people : for_pipes;
    listing list = {0};
    table_start(&list.grid, TD_COUNT(for_people));
    for (size_t i = 0; i < TD_COUNT(for_people); i++) {
        bool is_text = i < 2 || strcmp(headings[i], "TYPE") == 0;
        table_heading(&list.grid, is_text ? LEFT : RIGHT, headings[i]);
    }
    return print_listing(self, "list", add_buffer, &list, "buffers", err);
}

/* The first release's daemon knows only the newest row, as does any where rows are damaged. */
static const msgpack_object *latest(const msgpack_object *metric, const char *key,
                                    const char *of_row)
{
    return get(metric, get(metric, key)->type != MSGPACK_OBJECT_NIL ? key : of_row);
}

/* The first scalar metrics that are seen get the columns. */
static bool note_keys(void *context, const msgpack_object *run)
{
    listing *list = context;
    const msgpack_object_map *metrics = &get(run, "metrics")->via.map;
    for (uint32_t i = 0; i < metrics->size && !list->more_keys; i++) {
        td_str key = TD_STR("");
        td_object_text(&metrics->ptr[i].key, &key);
        bool wanted = get(&metrics->ptr[i].val, "last")->type != MSGPACK_OBJECT_NIL;
        for (size_t k = 0; k < list->key_count; k++) {
            wanted = wanted && !td_str_is(key, list->keys[k]);
        }
        if (wanted && list->key_count == METRIC_COLUMNS) {
            list->more_keys = true;
        } else if (wanted) {
            list->keys[list->key_count++] = checked(strndup(key.data, key.size));
        }
    }
    return !list->more_keys;
}

static void add_last_step(table *grid, const msgpack_object_map *metrics)
{
    bool any = false;
    int64_t last = INT64_MIN;
    for (uint32_t i = 0; i < metrics->size; i++) {
        const msgpack_object *step = latest(&metrics->ptr[i].val, "last_step", "step");
        if (step->type != MSGPACK_OBJECT_NIL) {
            last = TD_MAX(last, step->via.i64);
            any = true;
        }
    }
    table_add(grid, RIGHT, any ? format_count(last).text : "-");
}

static void add_status(table *grid, td_str status)
{
    ink colour = td_str_is(status, "running")                                  ? INK_YELLOW
                 : td_str_is(status, "finished")                               ? INK_GREEN
                 : td_str_is(status, "failed") || td_str_is(status, "crashed") ? INK_RED
                                                                               : INK_PLAIN;
    table_text(grid, LEFT, colour, status.data ? status : TD_STR("-"));
}

static void add_attrs(table *grid, const msgpack_object *attrs)
{
    FILE *out = table_cell(grid, LEFT, INK_PLAIN);
    const msgpack_object *status = get_text(attrs, "status").data ? get(attrs, "status") : NULL;
    const char *separator = "";
    for (uint32_t i = 0; i < attrs->via.map.size; i++) {
        const msgpack_object_kv *attr = &attrs->via.map.ptr[i];
        if (&attr->val != status) {
            fputs(separator, out);
            write_plainly(out, &attr->key);
            putc('=', out);
            write_plainly(out, &attr->val);
            separator = " ";
        }
    }
}

static void add_rounded(table *grid, const msgpack_object *number)
{
    bool given = number->type == MSGPACK_OBJECT_FLOAT64;
    table_add(grid, RIGHT, given ? format_rounded(number->via.f64, METRIC_DIGITS).text : "-");
}

static bool add_run(void *context, const msgpack_object *run)
{
    listing *list = context;
    table *grid = &list->grid;
    const msgpack_object *metrics = get(run, "metrics");
    table_text(grid, LEFT, INK_PLAIN, get_text(run, "name"));
    td_str own_status = get_text(get(run, "attrs"), "status");
    add_status(grid, own_status.data ? own_status : get_text(run, "status"));
    add_last_step(grid, &metrics->via.map);
    table_text(grid, RIGHT, INK_DIM, td_str_from(format_age(get_number(run, "updated")).text));
    for (size_t i = 0; i < list->key_count; i++) {
        add_rounded(grid, latest(get(metrics, list->keys[i]), "last_mean", "last"));
    }
    add_attrs(grid, get(run, "attrs"));
    list->count++;
    return true;
}

static void add_cell(table *grid, td_str field, const msgpack_object *value)
{
    bool is_time = td_str_is(field, "created") || td_str_is(field, "updated");
    if (value->type == MSGPACK_OBJECT_FLOAT64 && is_time) {
        table_text(grid, RIGHT, INK_DIM, td_str_from(format_age(value->via.f64).text));
    } else if (value->type == MSGPACK_OBJECT_FLOAT64 || value->type == MSGPACK_OBJECT_NIL) {
        add_rounded(grid, value);
    } else {
        write_plainly(table_cell(grid, RIGHT, INK_PLAIN), value);
    }
}

/* The daemon reads --columns, so the first run brings the headings. */
static bool add_columns(void *context, const msgpack_object *run)
{
    listing *list = context;
    const msgpack_object_map *cells = &get(run, "columns")->via.map;
    if (list->count++ == 0) {
        table_start(&list->grid, 1 + (size_t)cells->size);
        table_heading(&list->grid, LEFT, "RUN");
        for (uint32_t i = 0; i < cells->size; i++) {
            write_plainly(table_cell(&list->grid, RIGHT, INK_BOLD), &cells->ptr[i].key);
        }
    }
    table_text(&list->grid, LEFT, INK_PLAIN, get_text(run, "name"));
    for (uint32_t i = 0; i < cells->size; i++) {
        td_str field = {0};
        td_object_text(&cells->ptr[i].key, &field);
        add_cell(&list->grid, field, &cells->ptr[i].val);
    }
    return true;
}

td_code run_runs(session *self, td_error *err)
{
    if (self->json) {
        return print_json_list(self, "runs", err);
    }
    listing list = {0};
    if (self->args->options[OPT_COLUMNS]) {
        return print_listing(self, "runs", add_columns, &list, "runs", err);
    }
    td_code code = for_each(self, "runs", self->args->words[0], note_keys, &list, err);
    if (code == TD_OK) {
        static const char *const headings[] = {"RUN", "STATUS", "STEP", "UPDATED"};
        static const alignment sides[] = {LEFT, LEFT, RIGHT, RIGHT};
        table_start(&list.grid, TD_COUNT(headings) + list.key_count + 1);
        for (size_t i = 0; i < TD_COUNT(headings); i++) {
            table_heading(&list.grid, sides[i], headings[i]);
        }
        for (size_t i = 0; i < list.key_count; i++) {
            table_heading(&list.grid, RIGHT, list.keys[i]);
        }
        table_heading(&list.grid, LEFT, "ATTRS");
        code = print_listing(self, "runs", add_run, &list, "runs", err);
    }
    if (code == TD_OK && list.more_keys && on_terminal()) {
        print_in(stdout, INK_DIM, "(there are more metrics; --json has them all)\n");
    }
    for (size_t i = 0; i < list.key_count; i++) {
        free(list.keys[i]);
    }
    return code;
}
