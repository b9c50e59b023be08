#include "base/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define USUAL_MAX_MAP_COUNT 65530

const char *td_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void td_read_short_file(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, room - 1) : 0;
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0) {
        close(fd);
    }
}

size_t td_max_map_count(void)
{
    char text[32];
    td_read_short_file("/proc/sys/vm/max_map_count", text, sizeof text);
    size_t count = strtoul(text, NULL, 10);
    return count ? count : USUAL_MAX_MAP_COUNT;
}
