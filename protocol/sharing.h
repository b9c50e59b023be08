/* The ext types that stand for a tensor's data when it travels in shared memory. Their payloads
 * are little-endian. docs/protocol-extensions.md says how they are used. */
#ifndef TD_PROTOCOL_SHARING_H
#define TD_PROTOCOL_SHARING_H

#include <stdint.h>

#include "protocol/descriptors.h"

enum {
    TD_EXT_MAPPED = 1,  /* one td_span for each of the next descriptors on the connection */
    TD_EXT_SCRATCH = 2, /* one td_span of the connection's scratch memory */
    TD_EXT_TRAY = 3,    /* one td_span of the connection's trays */
    TD_EXT_BUNDLED = 4, /* one td_span of a file that the response's first such ext takes */
    TD_EXT_PARCEL = 5,  /* one td_span of the connection's parcel */
};

typedef struct td_span {
    uint64_t offset, size;
} td_span;

#endif
