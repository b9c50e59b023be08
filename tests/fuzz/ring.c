/* Any bytes in a ring. The input is the tail, the head's distance from the end of the records, and
 * the records. */
#include <string.h>

#include "harness.h"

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

    harness_ring ring = harness_ring_new();
    ring.header->head = ring.header->tail = indices[0];

    harness_start(NULL, NULL);
    harness_send(open_feed, sizeof open_feed - 1, ring.fd);
    harness_ring_write(ring, data + sizeof indices, size);
    ring.header->head += indices[1];
    harness_send(flush, sizeof flush - 1, -1);
    harness_finish();

    harness_ring_free(ring);
    return 0;
}
