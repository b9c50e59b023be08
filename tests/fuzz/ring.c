/* Any bytes in a ring. The input is the tail, the head's distance from the end of the records, and
 * the records. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"
#include "protocol/ring.h"

#define FILE_SIZE (TD_RING_HEADER_SIZE + TD_RING_LEAST_SIZE)

static const char open_feed[] = "\x94\x00\x01\xa9open_feed\x92\x01\x81\xa4ring\xc3";
static const char flush[] = "\x94\x00\x02\xa5"
                            "flush\x90";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t indices[2];
    if (size < sizeof indices) {
        return 0;
    }
    memcpy(indices, data, sizeof indices);
    size -= sizeof indices;

    int fd = memfd_create("ring", MFD_ALLOW_SEALING);
    if (ftruncate(fd, FILE_SIZE) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        abort();
    }
    char *file = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    td_ring_header *header = (td_ring_header *)file;
    header->head = header->tail = indices[0];

    harness_start();
    harness_send(open_feed, sizeof open_feed - 1, fd);
    for (size_t i = 0; i < size; i++) {
        file[TD_RING_HEADER_SIZE + (indices[0] + i) % TD_RING_LEAST_SIZE] =
            (char)data[sizeof indices + i];
    }
    header->head = indices[0] + size + indices[1];
    harness_send(flush, sizeof flush - 1, -1);
    harness_finish();

    munmap(file, FILE_SIZE);
    close(fd);
    return 0;
}
