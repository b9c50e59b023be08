#include "disk/fetch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SHARED_FILES 64

/* Address space that is to be unmapped, or some pages inside that. */
typedef struct td_fetch_region {
    struct td_fetch_region *older;
    char *address;
    size_t size, charged, scratch; /* its own; of the budget; of the disk */
    bool is_space, needs_seal;
    int fd; /* -1 unless it can be shared */
    uint64_t offset;
} region;

static region *add_region(td_fetch *fetch, size_t size)
{
    region *added = td_alloc(fetch->budget, sizeof *added);
    if (added) {
        *added = (region){.older = fetch->regions, .size = size, .fd = -1};
        fetch->regions = added;
    }
    return added;
}

td_code td_fetch_reserve(td_fetch *fetch, size_t size, char **address, td_error *err)
{
    region *space = add_region(fetch, size);
    *address = space
                   ? mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                   : MAP_FAILED;
    if (*address == MAP_FAILED) {
        return td_fail_memory(err);
    }
    space->address = *address;
    space->is_space = true;
    return TD_OK;
}

/* The file has its room on the disk before it is mapped, since a store that found none would be
 * SIGBUS. The kernel writes such pages back, and takes them, as it needs. */
static td_code map_nameless_file(const td_disk *disk, region *pages, td_error *err)
{
    char *address = pages->address;
    size_t size = pages->size;
    uint64_t id = 0;
    int fd = -1;
    TD_TRY(td_disk_claim_scratch(disk, size, err));
    pages->scratch = size;
    TD_TRY(td_disk_create(disk, TD_COLUMN_FILE, &id, &fd, err));
    td_disk_remove(disk, id);
    errno = posix_fallocate(fd, 0, (off_t)size);
    bool mapped = errno == 0 && mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                                     fd, 0) != MAP_FAILED;
    td_code code = mapped ? TD_OK : td_disk_fail(disk, "make room for a read in", id, err);
    close(fd);
    return code;
}

static void *overflow(void *context, size_t size)
{
    td_fetch *fetch = context;
    char *address = NULL;
    td_error ignored; /* whoever allocates reports the want of memory */
    if (td_fetch_reserve(fetch, size, &address, &ignored) == TD_OK &&
        map_nameless_file(fetch->disk, fetch->regions, &ignored) == TD_OK) {
        return address;
    }
    td_budget_fits(fetch->budget, size); /* for that report's figures */
    return NULL;
}

td_fetch *td_fetch_new(const td_disk *disk, td_arena *arena, size_t overflow_size)
{
    td_fetch *fetch = td_alloc(arena->budget, sizeof *fetch);
    if (fetch) {
        *fetch = (td_fetch){.disk = disk,
                            .arena = arena,
                            .budget = arena->budget,
                            .max_size = SIZE_MAX,
                            .codec.budget = arena->budget};
        arena->overflow = overflow;
        arena->overflow_context = fetch;
        arena->overflow_size = overflow_size;
    }
    return fetch;
}

static void close_files(td_fetch *fetch)
{
    while (fetch->open_count > 0) {
        close(fetch->open[--fetch->open_count].fd);
    }
}

void td_fetch_pause(td_fetch *fetch)
{
    close_files(fetch);
    td_codec_free(&fetch->codec);
}

bool td_fetch_has_mappings(const td_fetch *fetch)
{
    return fetch->regions != NULL;
}

static void free_regions(td_fetch *fetch)
{
    for (region *each = NULL; (each = fetch->regions);) {
        fetch->regions = each->older;
        if (each->is_space) {
            munmap(each->address, each->size);
        }
        if (each->fd >= 0) {
            close(each->fd);
        }
        if (each->charged) {
            td_budget_refund(fetch->budget, each->charged);
        }
        td_disk_return_scratch(fetch->disk, each->scratch);
        td_free(fetch->budget, each, sizeof *each);
    }
}

void td_fetch_reset(td_fetch *fetch)
{
    free_regions(fetch);
    td_arena_reset(fetch->arena);
    fetch->encoded = fetch->head = (td_scratch){0};
    fetch->head_file = 0;
}

void td_fetch_free(td_fetch *fetch)
{
    td_fetch_pause(fetch);
    free_regions(fetch);
    td_free(fetch->budget, fetch, sizeof *fetch);
}

td_code td_fetch_check_wanted(const td_fetch *fetch, td_error *err)
{
    return td_arena_is_unwanted(fetch->arena)
               ? td_fail(err, TD_ERR_INTERRUPTED, "nobody wants these rows any more")
               : TD_OK;
}

char *td_scratch_reserve(td_scratch *scratch, td_arena *arena, size_t size)
{
    if (size > scratch->capacity || !scratch->data) {
        scratch->capacity = TD_MAX(size, 2 * scratch->capacity);
        scratch->data = td_arena_alloc(arena, scratch->capacity);
    }
    return scratch->data;
}

td_code td_fetch_open(td_fetch *fetch, uint64_t id, int *fd, td_error *err)
{
    for (size_t i = 0; i < fetch->open_count; i++) {
        if (fetch->open[i].id == id) {
            *fd = fetch->open[i].fd;
            return TD_OK;
        }
    }
    if (fetch->open_count == TD_FETCH_OPEN_FILES) {
        close_files(fetch);
    }
    TD_TRY(td_disk_open(fetch->disk, id, O_RDONLY, fd, err));
    fetch->open[fetch->open_count].id = id;
    fetch->open[fetch->open_count++].fd = *fd;
    return TD_OK;
}

td_code td_fetch_read(td_fetch *fetch, uint64_t id, uint64_t offset, void *target, size_t size,
                      td_error *err)
{
    int fd = -1;
    TD_TRY(td_fetch_open(fetch, id, &fd, err));
    if (td_read_at(fd, target, size, offset)) {
        return TD_OK;
    }
    return errno == ENODATA ? td_disk_fail_damaged(fetch->disk, id, offset, err)
                            : td_disk_fail(fetch->disk, "read", id, err);
}

static bool may_keep_descriptor(td_fetch *fetch)
{
    return fetch->will_share && fetch->descriptor_count++ < MOST_SHARED_FILES;
}

td_code td_fetch_map_file(td_fetch *fetch, uint64_t id, uint64_t offset, char *address, size_t size,
                          td_error *err)
{
    int fd = -1;
    struct stat status;
    TD_TRY(td_fetch_open(fetch, id, &fd, err));
    if (fstat(fd, &status) != 0 ||
        mmap(address, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, (off_t)offset) == MAP_FAILED) {
        return td_disk_fail(fetch->disk, "map", id, err);
    }
    if ((uint64_t)status.st_size < offset + size) {
        return td_disk_fail_damaged(fetch->disk, id, (uint64_t)status.st_size, err);
    }
    region *pages = may_keep_descriptor(fetch) ? add_region(fetch, size) : NULL;
    if (pages) {
        pages->address = address;
        pages->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        pages->offset = offset;
    }
    return TD_OK;
}

td_code td_fetch_map_new(td_fetch *fetch, char *address, size_t size, td_error *err)
{
    region *pages = add_region(fetch, size);
    if (!pages) {
        return td_fail_memory(err);
    }
    pages->address = address;
    if (!td_budget_charge(fetch->budget, size)) {
        return map_nameless_file(fetch->disk, pages, err);
    }
    pages->charged = size;
    pages->needs_seal = true;
    pages->fd = may_keep_descriptor(fetch) ? td_shared_file_open("tensord", size) : -1;
    int flags = MAP_FIXED | (pages->fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
    return mmap(address, size, PROT_READ | PROT_WRITE, flags, pages->fd, 0) != MAP_FAILED
               ? TD_OK
               : td_fail_memory(err);
}

static const region *pages_at(const td_fetch *fetch, uintptr_t address)
{
    const region *each = fetch->regions;
    while (each && (each->fd < 0 || address - (uintptr_t)each->address >= each->size)) {
        each = each->older;
    }
    return each;
}

size_t td_fetch_share(const td_fetch *fetch, const void *data, size_t size, td_extent *extents,
                      size_t most)
{
    size_t count = 0;
    for (uintptr_t next = (uintptr_t)data, end = next + size; next < end; count++) {
        const region *pages = pages_at(fetch, next);
        if (!pages || count == most || (pages->needs_seal && !td_shared_file_seal(pages->fd))) {
            return 0;
        }
        size_t lead = next - (uintptr_t)pages->address,
               part = TD_MIN(end - next, pages->size - lead);
        extents[count] = (td_extent){pages->fd, pages->offset + lead, part};
        next += part;
    }
    return count;
}
