#include "daemon/net/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* A file that can shrink, or whose huge pages can run out, raises SIGBUS in whoever maps it. */
static td_code measure(int fd, size_t *size, td_error *err)
{
    struct stat status;
    struct statfs filesystem;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || (seals & SEALS) != SEALS || fstatfs(fd, &filesystem) != 0 ||
        filesystem.f_type != TMPFS_MAGIC || fstat(fd, &status) != 0 || status.st_size == 0) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a memfd that is not empty, sealed with SHRINK, GROW and SEAL");
    }
    *size = (size_t)status.st_size;
    return TD_OK;
}

static td_code map(int fd, td_budget *budget, td_shared_memory **memory, td_error *err)
{
    size_t size = 0;
    TD_TRY(measure(fd, &size, err));
    td_shared_memory *made = td_alloc(budget, sizeof *made);
    if (!made || !td_budget_charge(budget, size)) {
        td_free(budget, made, sizeof *made);
        return td_fail_memory(err);
    }
    char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED) {
        td_error_set(err, errno == ENOMEM ? TD_ERR_LIMIT : TD_ERR_INVALID,
                     "cannot map the shared memory: %s", strerror(errno));
        td_budget_refund(budget, size);
        td_free(budget, made, sizeof *made);
        return err->code;
    }
    *made = (td_shared_memory){budget, 1, data, size};
    *memory = made;
    return TD_OK;
}

td_code td_shared_memory_receive(td_connection *connection, td_shared_memory **memory,
                                 td_error *err)
{
    int fd = td_inbox_take_descriptor(&connection->inbox);
    if (fd < 0) {
        return td_fail(err, TD_ERR_LIMIT,
                       "expected a descriptor, but none was sent or the daemon has no room for it");
    }
    td_code code = map(fd, &connection->server->held, memory, err);
    close(fd);
    return code;
}

void td_shared_memory_release(td_shared_memory *memory)
{
    if (memory && --memory->references == 0) {
        munmap(memory->data, memory->size);
        td_budget_refund(memory->budget, memory->size);
        td_free(memory->budget, memory, sizeof *memory);
    }
}
