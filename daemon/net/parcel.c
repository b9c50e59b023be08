#include "daemon/net/parcel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PART_OF_MEMORY 4 /* that all may take, which leaves room to store them */

/* Its parcel pays for it, so that the budget has the bytes back before another thread frees them.
 */
static void free_slab(void *slab)
{
    td_slab_free(NULL, slab);
}

td_code td_parcel_new(td_server *server, size_t size, td_parcel **parcel, td_error *err)
{
    size_t most = server->memory.limit / PART_OF_MEMORY;
    size = td_round_up(size, TD_HUGE_PAGE);
    size_t wanted = server->parcels_size + size;
    if (wanted > most) {
        return td_fail_limit(err, "parcels", most, wanted,
                             "the parcels of all connections may take at most %zu bytes", most);
    }
    td_parcel *made = td_alloc(&server->held, sizeof *made);
    if (!made || !td_budget_charge(&server->held, size)) {
        td_free(&server->held, made, sizeof *made);
        return td_fail_memory(err);
    }
    td_slab *slab = td_slab_new(NULL, size, server->descriptor_limit / 4 * 3);
    /* A client that could shrink it would fault us. */
    if (!slab || fcntl(slab->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
        if (slab) {
            free_slab(slab);
        }
        td_budget_refund(&server->held, size);
        td_free(&server->held, made, sizeof *made);
        return td_fail(err, TD_ERR_LIMIT, "no descriptor or huge page is free for a parcel");
    }
    *made = (td_parcel){.server = server, .slab = slab};
    server->parcels_size = wanted;
    *parcel = made;
    return TD_OK;
}

/* Before Linux 6.7, only a read-only descriptor can map a file that is sealed against writes. */
static bool reopen_to_read(int *fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", *fd);
    int reading = open(path, O_RDONLY | O_CLOEXEC);
    if (reading >= 0) {
        close(*fd);
        *fd = reading;
    }
    return reading >= 0;
}

/* The kernel refuses the seal while anybody has a mapping that could write, so ours goes first. */
td_code td_parcel_seal(td_parcel *parcel, td_error *err)
{
    td_slab *slab = parcel->slab;
    parcel->sealed =
        parcel->sealed || (mmap(slab->data, slab->size, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED &&
                           fcntl(slab->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL) == 0 &&
                           reopen_to_read(&slab->fd) &&
                           mmap(slab->data, slab->size, PROT_READ, MAP_SHARED | MAP_FIXED, slab->fd,
                                0) != MAP_FAILED);
    return parcel->sealed
               ? TD_OK
               : td_fail(err, TD_ERR_INVALID, "cannot seal the parcel: %s", strerror(errno));
}

void td_parcel_free(td_parcel *parcel)
{
    if (parcel) {
        td_server *server = parcel->server;
        size_t size = parcel->slab->size;
        server->parcels_size -= size;
        td_budget_refund(&server->held, size);
        server->dispose(server, free_slab, parcel->slab, size);
        td_free(&server->held, parcel, sizeof *parcel);
    }
}
