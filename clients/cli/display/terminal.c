#include "cli/display/terminal.h"

#include "base/system.h"
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define SCREEN_SIDE_MAX 1000

bool on_terminal(void)
{
    static int answer = -1;
    if (answer < 0) {
        answer = isatty(STDOUT_FILENO);
    }
    return answer;
}

static int screen_side(int measured, const char *variable, int usual)
{
    const char *text = getenv(variable);
    long side = measured > 0 || !text ? measured : strtol(text, NULL, 10);
    return side > 0 ? (int)TD_MIN(side, SCREEN_SIDE_MAX) : usual;
}

screen_size terminal_size(void)
{
    struct winsize window = {0};
    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return (screen_size){screen_side(window.ws_col, "COLUMNS", 80),
                         screen_side(window.ws_row, "LINES", 24)};
}

static bool in_colour(void)
{
    return on_terminal() && !td_getenv("NO_COLOR") &&
           !td_str_is(td_str_from(getenv("TERM")), "dumb");
}

void set_ink(FILE *out, ink colour)
{
    if (in_colour()) {
        fprintf(out, "\033[%dm", colour);
    }
}

void print_in(FILE *out, ink colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_ink(out, colour);
    vfprintf(out, format, arguments);
    set_ink(out, INK_PLAIN);
    va_end(arguments);
}

/* One character of users' text, as it is shown. */
typedef struct glyph {
    char text[12];
    int width;
} glyph;

static glyph take_glyph(td_str *rest)
{
    glyph shown = {0};
    uint32_t point = 0;
    size_t size = td_utf8_next(*rest, &point);
    if (size == 0) {
        size = 1;
        shown.width = snprintf(shown.text, sizeof shown.text, "\\x%02x", (uint8_t)rest->data[0]);
    } else if (td_is_unprintable(point)) {
        shown.width = snprintf(shown.text, sizeof shown.text, "\\u%04x", point);
    } else {
        memcpy(shown.text, rest->data, size);
        shown.width = abs(wcwidth((wchar_t)point)); /* -1 for one that libc does not know */
    }
    *rest = (td_str){rest->data + size, rest->size - size};
    return shown;
}

void write_text(FILE *out, td_str text)
{
    while (text.size > 0) {
        glyph shown = take_glyph(&text);
        fputs(shown.text, out);
    }
}

int text_width(td_str text)
{
    int width = 0;
    while (text.size > 0 && width < INT32_MAX / 2) {
        width += take_glyph(&text).width;
    }
    return width;
}

int write_clipped(FILE *out, td_str text, int width)
{
    int used = text_width(text);
    if (used <= width) {
        write_text(out, text);
        return used;
    }
    used = 0;
    for (glyph next = take_glyph(&text); used + next.width < width; next = take_glyph(&text)) {
        fputs(next.text, out);
        used += next.width;
    }
    fputs("…", out);
    return used + 1;
}

void write_repeated(FILE *out, const char *text, int count)
{
    for (int i = 0; i < count; i++) {
        fputs(text, out);
    }
}
