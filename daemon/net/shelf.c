#include "daemon/net/shelf.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "store/shared_pages.h"

#define MOST_KEPT 8
#define PART_OF_MEMORY 16 /* that they may take, since they only save time */
#define KEPT_MS 1000

static size_t descriptor_ceiling(const td_server *server)
{
    return server->descriptor_limit / 4 * 3;
}

static bool is_returned(const td_slab *slab)
{
    return flock(slab->fd, LOCK_EX | LOCK_NB) == 0 && flock(slab->fd, LOCK_UN) == 0;
}

/* A slab keeps old bytes, and a client can give up its lock and keep its mapping. So under grants
 * one serves only rounds of the same name, until the grants change. */
td_slab *td_shelf_take(td_server *server, td_str round, size_t size)
{
    uint64_t audience =
        server->grants ? XXH3_64bits_withSeed(round.data, round.size, server->grants_epoch) : 0;
    for (td_slab **link = &server->shelf, *slab = NULL; (slab = *link); link = &slab->older) {
        if (slab->size == td_round_up(size, TD_HUGE_PAGE) && slab->audience == audience &&
            is_returned(slab)) {
            *link = slab->older;
            return slab;
        }
    }
    td_slab *fresh = td_slab_open(&server->work, size, descriptor_ceiling(server));
    if (fresh) {
        fresh->audience = audience;
    }
    return fresh;
}

/* A lock belongs to one opening of a file, which a duplicate would share. */
int td_shelf_lend(const td_server *server, const td_slab *slab)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", slab->fd);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 &&
        ((size_t)fd >= descriptor_ceiling(server) || flock(fd, LOCK_SH | LOCK_NB) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Frees the oldest, until those left are within both bounds. */
static void trim(td_server *server, size_t count, size_t room)
{
    for (td_slab **link = &server->shelf, *slab = NULL; (slab = *link);) {
        if (count > 0 && slab->size <= room) {
            count--;
            room -= slab->size;
            link = &slab->older;
        } else {
            *link = slab->older;
            td_slab_free(&server->work, slab);
        }
    }
}

void td_shelf_clear(td_server *server)
{
    trim(server, 0, 0);
}

static void clear_when_idle(uv_timer_t *timer)
{
    td_shelf_clear(timer->loop->data);
}

void td_shelf_put(td_server *server, td_slab *slab)
{
    slab->older = server->shelf;
    server->shelf = slab;
    trim(server, MOST_KEPT, server->memory.limit / PART_OF_MEMORY);
    uv_timer_start(&server->shelf_timer, clear_when_idle, KEPT_MS, 0); /* unless it is closing */
}
