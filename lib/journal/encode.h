/* Effects to the body of a frame. Small data is copied, and large data only borrowed. */
#ifndef TD_JOURNAL_ENCODE_H
#define TD_JOURNAL_ENCODE_H

#include <sys/uio.h>

#include "base/bytes.h"
#include "journal/format.h"
#include "store/effect.h"

/* Whoever writes a frame once it has this size never makes an encoder grow for a small change. */
#define TD_FRAME_TARGET (64 * TD_KIB)

/* How far an encoder has got. Assigning an earlier one takes back what came since. */
typedef struct td_encoder_extent {
    size_t copied;   /* in `bytes`, the frame's header included */
    size_t borrowed; /* bytes that `pieces` points to outside */
    size_t piece_count;
    size_t in_pieces; /* how much of `copied` the pieces cover */
    uint64_t time;    /* the bits of the time that was last written */
} td_encoder_extent;

typedef struct td_encoder {
    td_encoder_extent extent;
    td_bytes bytes;  /* its own size is set only to grow it */
    td_bytes pieces; /* iovecs, with a NULL base for the next stretch of `bytes` */
    bool failed;     /* memory ran out, and the contents mean nothing */
} td_encoder;

bool td_encoder_init(td_encoder *encoder, td_budget *budget);
void td_encoder_free(td_encoder *encoder);

/* Empties it, and gives back what a large change made it take. */
void td_encoder_reset(td_encoder *encoder);

/* Of the frame, with its header. */
static inline size_t td_encoder_size(const td_encoder *encoder)
{
    return encoder->extent.copied + encoder->extent.borrowed;
}

void td_encode_effect(td_encoder *encoder, const td_effect *effect);
void td_encode_bytes(td_encoder *encoder, const void *data, size_t size);

/* The frame, of which the first piece starts with room for the header. A reset must follow. */
struct iovec *td_encoder_finish(td_encoder *encoder, size_t *count);

#endif
