#include "journal/space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

td_space td_space_of(int fd)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0) {
        return (td_space){INT64_MAX, INT64_MAX};
    }
    return (td_space){(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize,
                      disk.f_blocks * disk.f_frsize};
}

uint64_t td_space_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

uint64_t td_space_held(int fd)
{
    struct stat status;
    off_t held = fstat(fd, &status) == 0 ? status.st_blocks * S_BLKSIZE - status.st_size : 0;
    return held > 0 ? (uint64_t)held : 0;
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
