#include "daemon/process/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <uv.h>

#include "base/macros.h"
#include "daemon/process/cgroup.h"

size_t td_machine_memory(void)
{
    size_t total = uv_get_total_memory(), own = uv_get_constrained_memory();
    size_t above = td_cgroup_memory_limit("/proc/self");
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
