/* The format of trays: shared memory that results are put in, and that is used again once they are
 * released. docs/protocol-extensions.md says how it is used. */
#ifndef TD_PROTOCOL_TRAYS_H
#define TD_PROTOCOL_TRAYS_H

#include <stdatomic.h>
#include <stdint.h>

#include "protocol/methods.h"

#define TD_TRAY_COUNT 4
#define TD_TRAYS_HEADER_SIZE ((size_t)4096)

/* The trays follow it, and are all of one size. */
typedef struct td_trays_header {
    _Atomic uint32_t taken[TD_TRAY_COUNT]; /* the daemon sets it, and the client clears it */
} td_trays_header;

/* These are called again and again, and their results are soon dropped. */
static inline bool td_method_uses_trays(const td_method *method)
{
    return method->id == TD_METHOD_SAMPLE || method->id == TD_METHOD_GATHER;
}

#endif
