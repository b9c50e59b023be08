/* Memory limits, found in a made-up /proc/self and cgroup file system. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/process/cgroup.h"
#include "support/suite.h"

#define MOUNT(top, point, type, options)                                                           \
    "31 25 0:27 " top " " point " rw,nosuid shared:9 - " type " cgroup " options "\n"
#define V1(top, point) MOUNT(top, point, "cgroup", "rw,memory")
#define V2(top, point) MOUNT(top, point, "cgroup2", "rw,nsdelegate")
#define V1_LIMIT "/memory.limit_in_bytes"
#define V1_NONE "9223372036854771712\n"

/* Mount points are relative to the test's own folder. */
static const struct machine {
    const char *label, *groups, *mounts;
    const char *files[4][2];
    size_t limit;
} machines[] = {
    {"a job under v1, limited above its own step",
     "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n1:name=systemd:/x\n",
     MOUNT("/", "cpu", "cgroup", "rw,cpu,cpuacct") V1("/", "mem"),
     {{"mem" V1_LIMIT, V1_NONE},
      {"mem/slurm/job_7" V1_LIMIT, "4000\n"},
      {"mem/slurm/job_7/step_0" V1_LIMIT, V1_NONE},
      {"cpu/slurm" V1_LIMIT, "1\n"}},
     4000},
    {"a container under v1, which sees only its own group",
     "4:memory:/docker/abc\n",
     V1("/docker/abc", "mem"),
     {{"mem" V1_LIMIT, "5000\n"}, {"mem/docker/abc" V1_LIMIT, "1\n"}},
     5000},
    {"controllers that share a mount, whose path has a space",
     "3:cpu,memory:/a:b\n",
     MOUNT("/", "c\\040g", "cgroup", "rw,cpu,memory"),
     {{"c g/a:b" V1_LIMIT, "6000\n"}},
     6000},
    {"v2, limited above",
     "0::/a/b\n",
     V2("/", "cg"),
     {{"cg/a/memory.max", "7000\n"}, {"cg/a/b/memory.max", "max\n"}},
     7000},
    {"v2 in a namespace", "0::/\n", V2("/", "cg"), {{"cg/memory.max", "8000\n"}}, 8000},
    {"both versions, with memory in v1",
     "4:memory:/job\n0::/user\n",
     V2("/", "unified") V1("/", "mem"),
     {{"mem/job" V1_LIMIT, "9000\n"}, {"mem/user" V1_LIMIT, "1\n"}},
     9000},
    {"a mount of another group",
     "4:memory:/job_77\n",
     V1("/job_7", "mem"),
     {{"mem" V1_LIMIT, "1\n"}, {"mem7" V1_LIMIT, "1\n"}},
     SIZE_MAX},
    {"lines that make no sense",
     "\n4\n4:memory\n",
     "\n - \n1 - cgroup\n1 2 - cgroup2",
     {{0}},
     SIZE_MAX},
};

static void put(const char *name, const char *text)
{
    char path[100];
    snprintf(path, sizeof path, "%s", name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

START_TEST(the_least_limit_on_the_groups_path_is_found)
{
    const struct machine *m = &machines[_i];
    char folder[] = "/tmp/td-cgroup-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    put("self/cgroup", m->groups);
    put("self/mountinfo", m->mounts);
    for (size_t i = 0; i < TD_COUNT(m->files) && m->files[i][0]; i++) {
        put(m->files[i][0], m->files[i][1]);
    }
    size_t limit = td_cgroup_memory_limit("self"), without = td_cgroup_memory_limit("missing");
    ck_assert(chdir("/") == 0 && nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS) == 0);
    ck_assert_msg(limit == m->limit && without == SIZE_MAX, "%s: %zu", m->label, limit);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, the_least_limit_on_the_groups_path_is_found, 0, TD_COUNT(machines));
}
