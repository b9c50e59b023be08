/* plot. */
#include <poll.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/curves.h"
#include "cli/display/canvas.h"
#include "cli/display/numbers.h"
#include "cli/json/write.h"

#define JSON_POINTS 1000
#define LEAST_PLOT_LINES 4
#define LEAST_PIPED_PLOT_LINES 8
#define FRAME_MILLISECONDS 250

#define ENTER_OWN_SCREEN "\033[?1049h"
#define LEAVE_OWN_SCREEN "\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"

static void write_json_column(FILE *out, const curve *points, size_t column)
{
    for (size_t i = 0; i < points->count; i++) {
        const chart_point *at = &points->points[i];
        double row[] = {at->x,   at->mean,          at->min,
                        at->max, (double)at->count, (double)at->nonfinite};
        fputs(i ? ", " : "", out);
        if (column >= 1 && column <= 3) {
            fputs(format_float(row[column], TD_FLOAT64).text, out);
        } else {
            fprintf(out, "%.0f", row[column]);
        }
    }
}

static void write_json_curves(FILE *out, const curve_set *set)
{
    static const char *const keys[] = {"x", "mean", "min", "max", "count", "nonfinite"};
    putc('{', out);
    for (size_t i = 0; i < set->count; i++) {
        fputs(i ? ", " : "", out);
        write_json_string(out, set->curves[i].name);
        for (size_t column = 0; column < TD_COUNT(keys); column++) {
            fprintf(out, "%s\"%s\": [", column ? ", " : ": {", keys[column]);
            write_json_column(out, &set->curves[i], column);
            putc(']', out);
        }
        putc('}', out);
    }
    fputs("}\n", out);
}

static int by_key_then_name(const void *a, const void *b)
{
    const curve *left = a, *right = b;
    int order = td_str_compare(left->key, right->key);
    return order ? order : td_str_compare(left->name, right->name);
}

static size_t count_sharing_key(const curve_set *set, size_t first)
{
    size_t stop = first + 1;
    while (stop < set->count && td_str_equal(set->curves[stop].key, set->curves[first].key)) {
        stop++;
    }
    return stop - first;
}

/* A loss and a learning rate share no scale, so each key gets a chart of its own if they all fit.
 */
static void write_charts(FILE *out, curve_set *set, screen_size size, bool log_scale)
{
    qsort(set->curves, set->count, sizeof(curve), by_key_then_name);
    int charts = 0;
    for (size_t i = 0; i < set->count; i += count_sharing_key(set, i)) {
        charts++;
    }
    int free_lines = size.lines - (int)set->count;
    int plot_lines = free_lines / TD_MAX(charts, 1) - CHART_AXIS_LINES;
    bool together = on_terminal() && plot_lines < LEAST_PLOT_LINES;
    if (together) {
        plot_lines = free_lines - CHART_AXIS_LINES;
    } else if (!on_terminal()) {
        plot_lines = TD_MAX(plot_lines, LEAST_PIPED_PLOT_LINES);
    }
    for (size_t i = 0, count = 0; i < set->count; i += count) {
        count = together ? set->count : count_sharing_key(set, i);
        screen_size part = {size.columns, plot_lines + CHART_AXIS_LINES + (int)count};
        write_chart(out, set->curves + i, count, part, log_scale);
    }
}

static td_code write_frame(session *self, FILE *out, td_error *err)
{
    screen_size size = terminal_size();
    size.lines--; /* for the prompt, or the cursor */
    size_t most = (size_t)TD_MIN(TD_MAX(size.lines / 3, 1), CHART_CURVES_MAX);
    curve_set set;
    TD_TRY(self->json ? fetch_curves(self, SIZE_MAX, JSON_POINTS, &set, err)
                      : fetch_curves(self, on_terminal() ? most : CHART_CURVES_MAX,
                                     size.columns * DOTS_ACROSS, &set, err));
    if (set.count == 0 && !self->following) {
        return td_fail(err, TD_ERR_NOT_FOUND, "no %s matches \"%.200s\"",
                       set.unfit ? "metric or buffer of scalar numbers" : "buffer or run",
                       self->args->words[0]);
    }
    if (self->json) {
        write_json_curves(out, &set);
    } else if (set.count == 0) {
        fputs("waiting for something to plot\n", out);
    } else {
        size.lines -= set.left_out > 0;
        write_charts(out, &set, size, self->args->options[OPT_LOG_SCALE] != NULL);
    }
    if (set.left_out > 0) {
        print_in(out, INK_DIM, "(%s more match)", format_count(set.left_out).text);
        putc('\n', out);
    }
    return TD_OK;
}

typedef struct view {
    bool own_screen;
    char *frame;      /* what was last shown */
    screen_size size; /* what that was drawn for */
    td_bytes cursor;  /* of `changes`, packed; empty at first */
} view;

static td_code redraw(session *self, view *shown, td_error *err)
{
    char *frame = NULL;
    size_t size = 0;
    shown->size = terminal_size();
    FILE *out = checked(open_memstream(&frame, &size));
    td_code code = write_frame(self, out, err);
    check_memory(fclose(out) == 0);
    if (code != TD_OK) {
        free(frame);
        return code;
    }
    if (shown->own_screen || !shown->frame || strcmp(frame, shown->frame) != 0) {
        printf("%s%s", shown->own_screen ? CLEAR_SCREEN : "", frame);
    }
    free(shown->frame);
    shown->frame = frame;
    return TD_OK;
}

/* Never waits. It watches every name that starts with the pattern, to cover a run's metrics. */
static td_code check_for_changes(session *self, view *shown, bool *changed, td_error *err)
{
    char *pattern = NULL;
    checked(asprintf(&pattern, "%s*", self->args->words[0]) < 0 ? NULL : pattern);
    td_draft *draft = checked(td_draft_new(self->client, "changes", 2));
    td_packer *packer = td_draft_packer(draft);
    if (shown->cursor.size > 0) {
        td_pack_raw(packer, shown->cursor.data, shown->cursor.size);
    } else {
        td_pack_nil(packer);
    }
    td_pack_map(packer, 2);
    td_pack_text(packer, "pattern");
    td_pack_text(packer, pattern);
    td_pack_text(packer, "timeout");
    td_pack_int(packer, 0);
    free(pattern);

    td_reply *reply = NULL;
    td_code code = td_draft_call(draft, &reply, err);
    *changed = code != TD_ERR_TIMEOUT;
    if (*changed) {
        shown->cursor.size = 0;
    }
    if (code != TD_OK) { /* after a restart, the cursor is out of range */
        return code == TD_ERR_TIMEOUT || code == TD_ERR_RANGE ? TD_OK : code;
    }
    td_packer keeper;
    td_packer_start(&keeper, &shown->cursor, TD_MIB);
    td_pack_object(&keeper, get(td_reply_object(reply), "cursor"));
    td_reply_release(reply);
    return td_packer_finish(&keeper, err);
}

static td_code follow(session *self, td_error *err)
{
    session_follow(self);
    TD_TRY(session_connect(self, err));
    view shown = {.own_screen = on_terminal() && !self->json};
    if (shown.own_screen) {
        static char whole_frame[256 * TD_KIB]; /* written at once, so that it does not flicker */
        setvbuf(stdout, whole_frame, _IOFBF, sizeof whole_frame);
        fputs(ENTER_OWN_SCREEN, stdout);
    }
    td_code code = TD_OK;
    while (code == TD_OK && !should_stop()) {
        bool changed = false;
        code = check_for_changes(self, &shown, &changed, err);
        screen_size size = terminal_size();
        bool resized = size.columns != shown.size.columns || size.lines != shown.size.lines;
        if (code == TD_OK && (changed || resized)) {
            code = redraw(self, &shown, err);
        }
        if (fflush(stdout) != 0) {
            break;
        }
        poll(NULL, 0, FRAME_MILLISECONDS);
    }
    if (shown.own_screen) {
        printf(LEAVE_OWN_SCREEN "%s", shown.frame ? shown.frame : "");
    }
    free(shown.frame);
    td_bytes_free(&shown.cursor);
    return code;
}

td_code run_plot(session *self, td_error *err)
{
    return self->args->options[OPT_FOLLOW] ? follow(self, err) : write_frame(self, stdout, err);
}
