#include "client/memfd.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/shared_file.h"

static bool map(td_memfd *memory, int fd, int flags, size_t size)
{
    char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (data != MAP_FAILED) {
        *memory = (td_memfd){data, size, fd};
    }
    return data != MAP_FAILED;
}

bool td_memfd_new(td_memfd *memory, const char *name, size_t size)
{
    int fd = td_shared_file_open(name, size);
    if (fd < 0) {
        return false;
    }
    bool made = fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
                map(memory, fd, MAP_SHARED, size);
    if (!made) {
        close(fd);
    }
    return made;
}

bool td_memfd_new_private(td_memfd *memory, size_t size)
{
    return map(memory, -1, MAP_PRIVATE | MAP_ANONYMOUS, size);
}

void td_memfd_free(td_memfd *memory)
{
    td_memfd old = *memory;
    *memory = (td_memfd){0}; /* first, so that a child forked now frees nothing twice */
    if (old.data) {
        munmap(old.data, old.size);
        if (old.fd >= 0) {
            close(old.fd);
        }
    }
}
