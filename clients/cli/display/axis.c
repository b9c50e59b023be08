#include "cli/display/axis.h"

#include <float.h>
#include <string.h>

#include "base/macros.h"

bool axis_can_show(const axis *self, double value)
{
    return isfinite(value) && (!self->logarithmic || value > 0);
}

void axis_include(axis *self, double value)
{
    if (axis_can_show(self, value)) {
        self->low = fmin(self->low, value);
        self->high = fmax(self->high, value);
    }
}

int digits_to_tell_apart(double a, double b, int least)
{
    int digits = least;
    while (digits < DBL_DECIMAL_DIG &&
           strcmp(format_rounded(a, digits).text, format_rounded(b, digits).text) == 0) {
        digits++;
    }
    return digits;
}

static void add_tick(axis *self, double value, int digits)
{
    bool rises = self->tick_count == 0 || value > self->ticks[self->tick_count - 1].value;
    if (rises && value >= self->low && value <= self->high && self->tick_count < AXIS_TICKS_MAX) {
        bool counts = self->whole_numbers && fabs(value) < 1e15;
        self->ticks[self->tick_count++] = (struct tick){
            value, counts ? format_count((int64_t)value) : format_rounded(value, digits)};
    }
}

/* The least of 1, 2 or 5 times a power of ten that is at least `rough`. */
static double round_step(double rough)
{
    double power = pow(10, floor(log10(rough)));
    double times = rough / power;
    return power * (times <= 1 ? 1 : times <= 2 ? 2 : times <= 5 ? 5 : 10);
}

static void add_even_ticks(axis *self, int wanted)
{
    double step = round_step(self->high / wanted - self->low / wanted);
    if (self->whole_numbers) {
        step = fmax(step, 1);
    }
    if (!isnormal(step)) {
        return;
    }
    double largest = fmax(fabs(self->low), fabs(self->high));
    int digits = (int)fmin(fmax(floor(log10(largest)) - floor(log10(step)) + 1, 4), 17);
    double first = ceil(self->low / step);
    for (int i = 0; i <= wanted; i++) {
        add_tick(self, (first + i) * step, digits);
    }
}

static void add_decade_ticks(axis *self, int wanted)
{
    int first = (int)ceil(log10(self->low)), last = (int)floor(log10(self->high));
    for (int power = first; power <= last; power += (last - first) / wanted + 1) {
        add_tick(self, pow(10, power), 4);
    }
}

static void give_length(axis *self)
{
    double value = self->low;
    if (self->low > self->high) {
        self->low = self->logarithmic ? 0.1 : 0;
        self->high = 1;
    } else if (self->low == self->high) {
        double margin = self->whole_numbers || value == 0 ? 1 : fabs(value) / 10;
        axis_include(self, fmin(value - margin, nextafter(value, -INFINITY)));
        axis_include(self, fmax(value + margin, nextafter(value, INFINITY)));
    }
}

void axis_finish(axis *self, int wanted)
{
    give_length(self);
    wanted = TD_MAX(TD_MIN(wanted, AXIS_TICKS_MAX - 1), 2);
    if (self->logarithmic && self->high / self->low >= 100) {
        add_decade_ticks(self, wanted);
    } else {
        add_even_ticks(self, wanted);
    }
    if (self->tick_count < 2) {
        int digits = digits_to_tell_apart(self->low, self->high, 4);
        self->tick_count = 0;
        add_tick(self, self->low, digits);
        add_tick(self, self->high, digits);
    }
}

int axis_place(const axis *self, double value, int length)
{
    double low = self->low, high = self->high;
    if (self->logarithmic) {
        low = log(low);
        high = log(high);
        value = log(value);
    }
    double scale = isfinite(high - low) ? 1 : 0.5;
    double part = (value * scale - low * scale) / (high * scale - low * scale);
    return (int)lround(fmin(fmax(part, 0), 1) * (length - 1)); /* fmax makes 0 of a NaN */
}
