#include "base/shared_file.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

int td_shared_file_open(const char *name, size_t size)
{
    struct rlimit limit; /* passing it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) {
        return -1;
    }
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}
