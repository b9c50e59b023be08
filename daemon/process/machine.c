#include "daemon/process/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <uv.h>

#include "base/macros.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The first line of a file that starts with `prefix`, without it. NULL if there is none. */
static char *find_line(const char *path, const char *prefix, char *line, int size)
{
    FILE *file = fopen(path, "re");
    char *found = NULL;
    while (file && !found && fgets(line, size, file)) {
        line[strcspn(line, "\n")] = '\0';
        found = strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
    }
    if (file) {
        fclose(file);
    }
    return found;
}

/* libuv before 1.45 knows only cgroup v1, and none looks at the groups above ours. */
static size_t least_cgroup_limit(void)
{
    char line[PATH_MAX], path[2 * PATH_MAX], number[32];
    size_t least = SIZE_MAX;
    char *group = find_line("/proc/self/cgroup", "0::", line, sizeof line);
    while (group) {
        snprintf(path, sizeof path, CGROUP_ROOT "%s/memory.max", group);
        const char *text = find_line(path, "", number, sizeof number);
        size_t limit = text ? strtoull(text, NULL, 10) : 0;
        least = limit ? TD_MIN(least, limit) : least;
        char *slash = strrchr(group, '/');
        if (!slash) {
            break;
        }
        *slash = '\0';
    }
    return least;
}

size_t td_machine_memory(void)
{
    size_t total = uv_get_total_memory(), own = uv_get_constrained_memory();
    size_t above = least_cgroup_limit();
    return TD_MIN(TD_MIN(total, above), own ? own : SIZE_MAX);
}

size_t td_machine_cpu_count(void)
{
    cpu_set_t cpus;
    /* The call fails only where there are more CPUs than the set can hold. */
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : CPU_SETSIZE;
}

size_t td_machine_raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {TD_MIN(limit.rlim_max, TD_MIB), limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
