#include "cli/display/chart.h"

#include "cli/display/axis.h"
#include "cli/display/canvas.h"

#define COLUMNS_FOR_EACH_TICK 10
#define LEAST_COLUMNS 4
#define LEAST_LINES 2
#define LEGEND_DIGITS 5

typedef struct chart {
    axis x, y;
    int margin; /* the columns left of the plot, its axis included */
    canvas plot;
} chart;

static ink curve_ink(size_t index)
{
    static const ink inks[] = {INK_CYAN, INK_YELLOW, INK_MAGENTA, INK_GREEN, INK_BLUE, INK_RED};
    return inks[index % TD_COUNT(inks)];
}

/* Letters tell curves apart where there is no colour, or too few colours. */
static char curve_letter(size_t index)
{
    return (char)('a' + index);
}

static dot place(const chart *self, double x, double y)
{
    int height = self->plot.size.lines * DOTS_DOWN;
    return (dot){axis_place(&self->x, x, self->plot.size.columns * DOTS_ACROSS),
                 height - 1 - axis_place(&self->y, y, height)};
}

/* A line joins the means, and a stroke from each group's least to its greatest keeps the spikes.
 * Returns whether anything was drawn, and where it ended. */
static bool draw_curve(chart *self, const curve *drawn, ink colour, dot *last)
{
    bool joined = false, any = false;
    for (size_t i = 0; i < drawn->count; i++) {
        const chart_point *point = &drawn->points[i];
        if (!axis_can_show(&self->y, point->max)) {
            joined = false;
            continue;
        }
        dot mean = place(self, point->x, point->mean);
        canvas_line(&self->plot, place(self, point->x, point->min),
                    place(self, point->x, point->max), colour);
        canvas_line(&self->plot, joined ? *last : mean, mean, colour);
        *last = mean;
        joined = any = true;
    }
    return any;
}

static void draw_curves(chart *self, const curve *curves, size_t count)
{
    dot ends[CHART_CURVES_MAX] = {0};
    bool drawn[CHART_CURVES_MAX];
    for (size_t i = 0; i < count; i++) {
        drawn[i] = draw_curve(self, &curves[i], curve_ink(i), &ends[i]);
    }
    for (size_t i = 0; i < count && count > 1; i++) {
        if (drawn[i]) {
            canvas_letter(&self->plot, ends[i], curve_letter(i), curve_ink(i));
        }
    }
}

static void write_plot(FILE *out, const chart *self)
{
    for (int line = 0; line < self->plot.size.lines; line++) {
        const char *text = "";
        for (size_t i = 0; i < self->y.tick_count; i++) {
            if (place(self, self->x.low, self->y.ticks[i].value).y / DOTS_DOWN == line) {
                text = self->y.ticks[i].text.text;
            }
        }
        print_in(out, INK_DIM, "%*s %s", self->margin - 2, text, text[0] ? "┤" : "│");
        canvas_write_line(&self->plot, out, line);
    }
}

static int tick_column(const chart *self, size_t index)
{
    return place(self, self->x.ticks[index].value, self->y.low).x / DOTS_ACROSS;
}

static void write_x_axis(FILE *out, const chart *self)
{
    int columns = self->plot.size.columns, at = 0;
    set_ink(out, INK_DIM);
    fprintf(out, "%*s└", self->margin - 1, "");
    for (size_t i = 0; i < self->x.tick_count; i++) {
        int column = tick_column(self, i);
        if (column >= at) {
            write_repeated(out, "─", column - at);
            fputs("┬", out);
            at = column + 1;
        }
    }
    write_repeated(out, "─", columns - at);
    putc('\n', out);
    at = 0;
    for (size_t i = 0; i < self->x.tick_count; i++) {
        const char *text = self->x.ticks[i].text.text;
        int width = (int)strlen(text);
        int start = self->margin + TD_MIN(tick_column(self, i) - width / 2, columns - width);
        if (start > at) {
            at += fprintf(out, "%*s%s", start - at, "", text);
        }
    }
    set_ink(out, INK_PLAIN);
    putc('\n', out);
}

/* Appends to `text` only if all of the addition fits in `room` columns. */
static void add_figure(char text[static 200], int room, const char *before, label figure,
                       const char *after)
{
    size_t used = strlen(text);
    if (snprintf(text + used, 200 - used, "  %s%s%s", before, figure.text, after) >
        room - (int)used) {
        text[used] = '\0';
    }
}

static void write_legend_line(FILE *out, const curve *described, int name_width, int room)
{
    double min = NAN, max = NAN;
    int64_t nonfinite = 0;
    for (size_t i = 0; i < described->count; i++) {
        min = fmin(min, described->points[i].min);
        max = fmax(max, described->points[i].max);
        nonfinite += described->points[i].nonfinite;
    }
    char figures[200] = "";
    room -= name_width;
    if (described->count == 0) {
        add_figure(figures, room, "", (label){"no rows"}, "");
    } else if (!isnan(min)) {
        int digits = min < max ? digits_to_tell_apart(min, max, LEGEND_DIGITS) : LEGEND_DIGITS;
        if (!isnan(described->last)) {
            add_figure(figures, room, "last ", format_rounded(described->last, digits), "");
        }
        add_figure(figures, room, "min ", format_rounded(min, digits), "");
        add_figure(figures, room, "max ", format_rounded(max, digits), "");
    }
    if (nonfinite > 0) {
        add_figure(figures, room, "", format_count(nonfinite), " not finite");
    }
    write_repeated(out, " ", name_width - write_clipped(out, described->name, name_width));
    print_in(out, INK_DIM, "%s", figures);
    putc('\n', out);
}

static void write_legend(FILE *out, const curve *curves, size_t count, int columns)
{
    int room = TD_MAX(columns - 4, 1), name_width = 0;
    for (size_t i = 0; i < count; i++) {
        int width = text_width(curves[i].name);
        name_width = TD_MIN(TD_MAX(name_width, width), room);
    }
    for (size_t i = 0; i < count; i++) {
        if (count > 1) {
            print_in(out, curve_ink(i), "━ %c ", curve_letter(i));
        } else {
            print_in(out, curve_ink(i), "━━━ ");
        }
        write_legend_line(out, &curves[i], name_width, room);
    }
}

void write_chart(FILE *out, const curve *curves, size_t count, screen_size size, bool log_scale)
{
    chart self = {.x = {EMPTY_AXIS, .whole_numbers = true},
                  .y = {EMPTY_AXIS, .logarithmic = log_scale}};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < curves[i].count; k++) {
            axis_include(&self.x, curves[i].points[k].x);
            axis_include(&self.y, curves[i].points[k].min);
            axis_include(&self.y, curves[i].points[k].max);
        }
    }
    int lines = TD_MAX(size.lines - CHART_AXIS_LINES - (int)count, LEAST_LINES);
    axis_finish(&self.y, lines / 2 + 1);
    for (size_t i = 0; i < self.y.tick_count; i++) {
        self.margin = TD_MAX(self.margin, (int)strlen(self.y.ticks[i].text.text) + 2);
    }
    int columns = TD_MAX(size.columns - self.margin, LEAST_COLUMNS);
    axis_finish(&self.x, columns / COLUMNS_FOR_EACH_TICK);

    self.plot = canvas_new((screen_size){columns, lines});
    draw_curves(&self, curves, count);
    write_legend(out, curves, count, size.columns);
    write_plot(out, &self);
    write_x_axis(out, &self);
    canvas_free(&self.plot);
}
