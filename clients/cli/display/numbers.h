/* Numbers as text. Use a result within the expression: puts(format_bytes(size).text). */
#ifndef TD_CLI_NUMBERS_H
#define TD_CLI_NUMBERS_H

#include <stdint.h>
#include <tensord/types.h>

typedef struct label {
    char text[40];
} label;

/* The fewest digits that read back as the same number of `dtype`, laid out as Python does. */
label format_float(double number, td_dtype dtype);

/* Rounded for reading, to at most `digits` significant ones. */
label format_rounded(double number, int digits);

label format_count(int64_t count);     /* 1,234,567 */
label format_bytes(double size);       /* 1.5 MiB */
label format_duration(double seconds); /* 3h 12m */
label format_age(double unix_time);    /* 3h 12m ago */
label format_date(double unix_time);   /* local, to the second */

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
