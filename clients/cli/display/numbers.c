#include "cli/display/numbers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tensor/convert.h"

TD_PRINTF(1) static label format_label(const char *format, ...)
{
    label result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

static label format_nonfinite(double number)
{
    return format_label("%s", isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

static bool reads_back(const char *text, double number, td_dtype dtype)
{
    double read = strtod(text, NULL);
    if (dtype != TD_FLOAT64) {
        uint32_t narrow = 0;
        td_error overflow;
        if (td_convert(TD_FLOAT64, &read, dtype, &narrow, 1, &overflow) != TD_OK) {
            return false;
        }
        td_widen(dtype, &narrow, &read, 1);
    }
    return read == number;
}

/* Any decimal this short survives the type, so fewer digits would only drop trailing zeros. */
static int digits_worth_trying(double size, td_dtype dtype)
{
    if (dtype == TD_FLOAT64 && size >= DBL_MIN) {
        return DBL_DIG;
    }
    return dtype == TD_FLOAT32 && size >= FLT_MIN ? FLT_DIG : 1;
}

/* `scientific` is what %e writes for a number that is not negative. */
static label lay_out(const char *sign, label scientific)
{
    char *end = strchr(scientific.text, 'e');
    int exponent = (int)strtol(end + 1, NULL, 10);
    char *digits = scientific.text;
    if (digits[1] == '.') {
        digits[1] = digits[0];
        digits++;
    }
    while (end > digits + 1 && end[-1] == '0') {
        end--;
    }
    *end = '\0';
    int count = (int)(end - digits), whole = exponent + 1;
    if (exponent < -4 || exponent >= 16) {
        return format_label("%s%c%s%se%+03d", sign, digits[0], count > 1 ? "." : "", digits + 1,
                            exponent);
    }
    if (whole <= 0) {
        return format_label("%s0.%.*s%s", sign, -whole, "000", digits);
    }
    if (whole >= count) {
        return format_label("%s%s%.*s.0", sign, digits, whole - count, "000000000000000");
    }
    return format_label("%s%.*s.%s", sign, whole, digits, digits + whole);
}

label format_float(double number, td_dtype dtype)
{
    if (!isfinite(number)) {
        return format_nonfinite(number);
    }
    double size = fabs(number);
    int digits = digits_worth_trying(size, dtype);
    label scientific = format_label("%.*e", digits - 1, size);
    while (digits < DBL_DECIMAL_DIG && !reads_back(scientific.text, size, dtype)) {
        scientific = format_label("%.*e", digits++, size);
    }
    return lay_out(signbit(number) ? "-" : "", scientific);
}

label format_rounded(double number, int digits)
{
    if (!isfinite(number)) {
        return format_nonfinite(number);
    }
    bool long_whole = fabs(number) >= pow(10, digits) - 0.5 && fabs(number) < 1e7;
    return long_whole ? format_label("%.0f", number) : format_label("%.*g", digits, number + 0.0);
}

label format_count(int64_t count)
{
    label digits = format_label("%" PRId64, count), grouped = {0};
    char *out = grouped.text;
    size_t left = strlen(digits.text);
    for (const char *digit = digits.text; *digit; digit++) {
        *out++ = *digit;
        if (--left % 3 == 0 && left > 0 && *digit != '-') {
            *out++ = ',';
        }
    }
    return grouped;
}

label format_bytes(double size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < TD_COUNT(units); unit++) {
        size /= 1024;
    }
    return format_label("%.*f %s", unit > 0, size, units[unit]);
}

label format_duration(double seconds)
{
    enum {
        MINUTE = 60,
        HOUR = 60 * MINUTE,
        DAY = 24 * HOUR
    };
    int64_t whole = (int64_t)fmin(fmax(seconds, 0), 1e15);
    if (whole >= DAY) {
        return format_label("%" PRId64 "d %" PRId64 "h", whole / DAY, whole % DAY / HOUR);
    }
    if (whole >= HOUR) {
        return format_label("%" PRId64 "h %" PRId64 "m", whole / HOUR, whole % HOUR / MINUTE);
    }
    return whole >= MINUTE ? format_label("%" PRId64 "m", whole / MINUTE)
                           : format_label("%" PRId64 "s", whole);
}

label format_age(double unix_time)
{
    return format_label("%s ago", format_duration(td_unix_time() - unix_time).text);
}

label format_date(double unix_time)
{
    if (!(unix_time >= 0 && unix_time < 1e11)) {
        return format_float(unix_time, TD_FLOAT64);
    }
    time_t seconds = (time_t)unix_time;
    struct tm local;
    label date;
    strftime(date.text, sizeof date.text, "%F %T", localtime_r(&seconds, &local));
    return date;
}
