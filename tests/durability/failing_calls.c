/* Preloaded into one of our programs, this fails an allocation or a system call that has never
 * failed before. Calls count as the same if their last few callers are. So a test that repeats a
 * job until nothing new fails has taken each of its error paths once.
 *
 * The file TD_FAILURES holds a `plan`, which outlasts the process. See failures.py. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MOST_CALLERS 16
#define SLOTS (1 << 16)

static struct {
    atomic_bool armed; /* until one call has failed */
    uint8_t callers;
    char failed[254]; /* its name, and its callers as addr2line takes them */
    uint64_t seen[SLOTS];
} *plan;

/* The program and libtensord. Other libraries are not ours to test. */
static struct {
    uintptr_t start, size;
} ours[2];

static int note_if_ours(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    bool is_library = strstr(object->dlpi_name, "/libtensord.");
    for (size_t i = 0; (is_library || !*object->dlpi_name) && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD) {
            ours[is_library].start = object->dlpi_addr;
            ours[is_library].size = object->dlpi_phdr[i].p_vaddr + object->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("TD_FAILURES");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0 || ftruncate(fd, sizeof *plan) != 0) {
        abort();
    }
    backtrace(&(void *){NULL}, 1); /* its first use allocates */
    dl_iterate_phdr(note_if_ours, NULL);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

/* 0 if the address is not ours. */
static uintptr_t offset_of(const void *address)
{
    for (size_t i = 0; i < 2; i++) {
        if ((uintptr_t)address - ours[i].start < ours[i].size) {
            return (uintptr_t)address - ours[i].start;
        }
    }
    return 0;
}

static atomic_bool has_begun, is_exiting;

/* gcov's code is in the program, and cannot cope with a failure when it writes its counts. */
static void note_exit(void)
{
    is_exiting = true;
}

static bool fails(const char *name, const void *caller, int cause)
{
    if (!plan || !offset_of(caller)) {
        return false;
    }
    if (!atomic_exchange(&has_begun, true)) {
        atexit(note_exit); /* this late, so that it runs before the destructors */
    }
    if (!plan->armed || is_exiting) {
        return false;
    }
    void *stack[MOST_CALLERS];
    char text[sizeof plan->failed];
    uint64_t hash = 0;
    int depth = backtrace(stack, MOST_CALLERS), size = snprintf(text, sizeof text, "%s", name);
    for (int i = 0, left = plan->callers; i < depth && left > 0; i++) {
        uintptr_t offset = offset_of(stack[i]);
        if (offset) {
            hash = (hash + offset) * 0x9e3779b97f4a7c15;
            size += snprintf(text + size, sizeof text - (size_t)size, " %zx", offset - 1);
            left--;
        }
    }
    size_t slot = (hash >> 32) % SLOTS;
    while (plan->seen[slot] && plan->seen[slot] != hash) {
        slot = (slot + 1) % SLOTS;
    }
    if (plan->seen[slot] || !atomic_exchange(&plan->armed, false)) {
        return false;
    }
    plan->seen[slot] = hash;
    memcpy(plan->failed, text, (size_t)size + 1);
    errno = cause;
    return true;
}

#define FAIL_OR_CALL(name, failure, cause, ...)                                                    \
    static __typeof__(&(name)) _Atomic real;                                                       \
    if (!real) {                                                                                   \
        real = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name);                                       \
    }                                                                                              \
    return fails(#name, __builtin_return_address(0), cause) ? (failure) : real(__VA_ARGS__)

#define LAST_ARGUMENT(type, name, after)                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, after);                                                                    \
    type name = va_arg(arguments, type);                                                           \
    va_end(arguments)

void *malloc(size_t size)
{
    FAIL_OR_CALL(malloc, NULL, ENOMEM, size);
}

void *calloc(size_t count, size_t size)
{
    FAIL_OR_CALL(calloc, NULL, ENOMEM, count, size);
}

void *realloc(void *memory, size_t size)
{
    FAIL_OR_CALL(realloc, NULL, ENOMEM, memory, size);
}

char *strdup(const char *text)
{
    FAIL_OR_CALL(strdup, NULL, ENOMEM, text);
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    FAIL_OR_CALL(mmap, MAP_FAILED, ENOMEM, address, size, access, flags, fd, offset);
}

void *mremap(void *from, size_t old_size, size_t size, int flags, ...)
{
    LAST_ARGUMENT(void *, to, flags);
    FAIL_OR_CALL(mremap, MAP_FAILED, ENOMEM, from, old_size, size, flags, to);
}

int memfd_create(const char *name, unsigned flags)
{
    FAIL_OR_CALL(memfd_create, -1, EMFILE, name, flags);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *with)
{
    FAIL_OR_CALL(pthread_create, EAGAIN, 0, thread, how, run, with);
}

int open(const char *path, int flags, ...)
{
    LAST_ARGUMENT(mode_t, mode, flags);
    FAIL_OR_CALL(open, -1, EMFILE, path, flags, mode);
}

int openat(int folder, const char *path, int flags, ...)
{
    LAST_ARGUMENT(mode_t, mode, flags);
    FAIL_OR_CALL(openat, -1, EMFILE, folder, path, flags, mode);
}

int fstat(int fd, struct stat *status)
{
    FAIL_OR_CALL(fstat, -1, EIO, fd, status);
}

int fstatat(int folder, const char *path, struct stat *status, int flags)
{
    FAIL_OR_CALL(fstatat, -1, EIO, folder, path, status, flags);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
    FAIL_OR_CALL(pread, -1, EIO, fd, data, size, offset);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    FAIL_OR_CALL(pwrite, -1, EIO, fd, data, size, offset);
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t offset)
{
    FAIL_OR_CALL(pwritev, -1, EIO, fd, pieces, count, offset);
}

int fallocate(int fd, int mode, off_t offset, off_t size)
{
    FAIL_OR_CALL(fallocate, -1, EIO, fd, mode, offset, size);
}

int ftruncate(int fd, off_t size)
{
    FAIL_OR_CALL(ftruncate, -1, EIO, fd, size);
}

/* The real disk is not asked to sync, since nothing cuts its power. */
int fdatasync(int fd)
{
    (void)fd;
    return fails("fdatasync", __builtin_return_address(0), EIO) ? -1 : 0;
}

int fsync(int fd)
{
    (void)fd;
    return fails("fsync", __builtin_return_address(0), EIO) ? -1 : 0;
}

int mkdirat(int folder, const char *path, mode_t mode)
{
    FAIL_OR_CALL(mkdirat, -1, EIO, folder, path, mode);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    FAIL_OR_CALL(renameat, -1, EIO, from_folder, from, to_folder, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    FAIL_OR_CALL(linkat, -1, EIO, from_folder, from, to_folder, to, flags);
}

int unlinkat(int folder, const char *path, int flags)
{
    FAIL_OR_CALL(unlinkat, -1, EIO, folder, path, flags);
}
