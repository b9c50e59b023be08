/* libuv reads only the top of a v1 hierarchy, which is a container's own group but not a job's, and
 * in neither version does it look at the groups between. */
#include "daemon/process/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", folder, name);
    return size < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* Takes the list apart. */
static bool names_memory(char *list)
{
    for (char *item = NULL; (item = strsep(&list, ","));) {
        if (strcmp(item, "memory") == 0) {
            return true;
        }
    }
    return false;
}

/* Our group in each version's hierarchy, or empty. */
typedef struct groups {
    char v1[PATH_MAX], v2[PATH_MAX];
} groups;

/* A line is ID:CONTROLLERS:PATH, and version 2 names no controllers. */
static void read_groups(FILE *file, groups *own)
{
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        if (path && !*controllers) {
            snprintf(own->v2, sizeof own->v2, "%s", path);
        } else if (path && names_memory(controllers)) {
            snprintf(own->v1, sizeof own->v1, "%s", path);
        }
    }
    free(line);
}

/* In mountinfo, a space and the like are a backslash and three octal digits. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)strtol((char[]){from[1], from[2], from[3], '\0'}, NULL, 8);
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return text;
}

static size_t read_limit(const char *folder, const char *name)
{
    char text[32] = "";
    FILE *file = open_in(folder, name);
    size_t limit = file && fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    if (file) {
        fclose(file);
    }
    return limit ? limit : SIZE_MAX; /* "max" is no number */
}

/* The mount at `point` shows the part of the hierarchy that starts at the group `top`. */
static size_t least_above(const char *group, const char *top, const char *point, const char *name)
{
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (!*group || strncmp(group, top, hidden) != 0 || (group[hidden] && group[hidden] != '/')) {
        return SIZE_MAX;
    }
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s", point, group + hidden) >= (int)sizeof folder) {
        return SIZE_MAX;
    }
    size_t least = read_limit(folder, name);
    for (char *slash = NULL; (slash = strrchr(folder + strlen(point), '/'));) {
        *slash = '\0';
        size_t limit = read_limit(folder, name);
        least = TD_MIN(least, limit);
    }
    return least;
}

/* A line is ID PARENT DEVICE TOP POINT ... - TYPE SOURCE OPTIONS. */
static size_t limit_in_mount(char *line, const groups *own)
{
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail) {
        return SIZE_MAX;
    }
    *tail = '\0';
    tail += strlen(" - ");
    for (size_t i = 0; i < TD_COUNT(fields); i++) {
        fields[i] = strsep(&line, " ");
    }
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    bool v1 = strcmp(type, "cgroup") == 0 && names_memory(strsep(&tail, "\n"));
    if (!fields[3] || !fields[4] || !(v1 || strcmp(type, "cgroup2") == 0)) {
        return SIZE_MAX;
    }
    return least_above(v1 ? own->v1 : own->v2, unescape(fields[3]), unescape(fields[4]),
                       v1 ? "memory.limit_in_bytes" : "memory.max");
}

size_t td_cgroup_memory_limit(const char *self)
{
    groups own = {"", ""};
    FILE *file = open_in(self, "cgroup");
    if (file) {
        read_groups(file, &own);
        fclose(file);
    }
    size_t least = SIZE_MAX;
    char *line = NULL;
    file = open_in(self, "mountinfo");
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        size_t limit = limit_in_mount(line, &own);
        least = TD_MIN(least, limit);
    }
    free(line);
    if (file) {
        fclose(file);
    }
    return least;
}
