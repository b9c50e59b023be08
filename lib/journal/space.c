#include "journal/space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool td_space_is_free(int fd, uint64_t size)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0) {
        return true;
    }
    uint64_t blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
    errno = ENOSPC;
    return blocks * disk.f_frsize >= size;
}

bool td_space_allocate(int fd, uint64_t start, uint64_t end)
{
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && end > file_size.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    return TEMP_FAILURE_RETRY(
               fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start))) == 0 ||
           errno == EOPNOTSUPP;
}
