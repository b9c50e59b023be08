/* Preloaded, this makes pages seem to be 64 KiB, as they are on many arm64 hosts. Mappings start on
 * one and sizes are rounded up to one. A call that such a kernel would refuse ends the process,
 * since few callers of these look at the result. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE ((size_t)65536)
#define COLLAPSE 25

static size_t whole(size_t size)
{
    return (size + PAGE - 1) / PAGE * PAGE;
}

static void expect_aligned(const char *call, uintptr_t place)
{
    if (place % PAGE != 0) {
        fprintf(stderr, "%s was given %#zx, which is not on a page\n", call, (size_t)place);
        abort();
    }
}

int getpagesize(void)
{
    return (int)PAGE;
}

long sysconf(int name)
{
    long (*real)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");
    long value = real(name);
    return name == _SC_PAGESIZE     ? (long)PAGE
           : name == _SC_PHYS_PAGES ? value / ((long)PAGE / real(_SC_PAGESIZE))
                                    : value;
}

static void *map(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mmap, address, size, access, flags, fd, offset);
}

static void *reserve(size_t size)
{
    char *space =
        map(NULL, size + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED) {
        return MAP_FAILED;
    }
    size_t lead = -(uintptr_t)space % PAGE;
    if (lead > 0) {
        syscall(SYS_munmap, space, lead);
    }
    syscall(SYS_munmap, space + lead + size, PAGE - lead);
    return space + lead;
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    void *place = flags & MAP_FIXED ? address : reserve(whole(size));
    if (place == MAP_FAILED) {
        return MAP_FAILED;
    }
    expect_aligned("mmap", (uintptr_t)place | (uintptr_t)offset);
    return map(place, whole(size), access, flags | MAP_FIXED, fd, offset);
}

void *mmap64(void *address, size_t size, int access, int flags, int fd, off64_t offset)
{
    return mmap(address, size, access, flags, fd, offset);
}

void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *place = flags & MREMAP_FIXED ? va_arg(rest, void *) : reserve(whole(size));
    va_end(rest);
    if (place == MAP_FAILED) {
        return MAP_FAILED;
    }
    expect_aligned("mremap", (uintptr_t)old | (uintptr_t)place);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mremap, old, whole(old_size), whole(size), flags | MREMAP_FIXED,
                           place);
}

int munmap(void *address, size_t size)
{
    expect_aligned("munmap", (uintptr_t)address);
    return (int)syscall(SYS_munmap, address, whole(size));
}

int madvise(void *address, size_t size, int advice)
{
    /* A huge page would be 512 MiB. NumPy asks for them at any multiple of 4 KiB. */
    if (advice == COLLAPSE || advice == MADV_HUGEPAGE) {
        errno = EINVAL;
        return -1;
    }
    expect_aligned("madvise", (uintptr_t)address);
    /* Only what loses bytes is rounded, since the real pages of a file end sooner. */
    int loses = advice == MADV_DONTNEED || advice == MADV_REMOVE;
    return (int)syscall(SYS_madvise, address, loses ? whole(size) : size, advice);
}
