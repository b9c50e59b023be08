#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void td_log(const char *format, ...)
{
    char line[4096], stamp[32] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    if (!getenv("JOURNAL_STREAM")) { /* systemd adds the time itself */
        time_t now = time(NULL);
        struct tm parts;
        strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &parts));
    }
    fprintf(stderr, "%stensord: %s\n", stamp, line);
}
