/* An encoder's memory. */
#include "journal/encode.h"

#define USUAL_CAPACITY (2 * TD_FRAME_TARGET)

/* From this size a system call of its own costs less than a copy. */
#define WORTH_BORROWING (32 * TD_KIB)

/* A change of very many members would otherwise be copied whole. */
#define MUCH_COPIED TD_MIB
#define WORTH_A_PIECE 256

/* The bits of a NaN, so that the first effect of a frame always has its time written. */
#define NO_TIME UINT64_MAX

bool td_encoder_init(td_encoder *encoder, td_budget *budget)
{
    *encoder = (td_encoder){.bytes.budget = budget, .pieces.budget = budget};
    if (!td_bytes_reserve(&encoder->bytes, USUAL_CAPACITY) ||
        !td_bytes_reserve(&encoder->pieces, sizeof(struct iovec))) {
        td_encoder_free(encoder);
        return false;
    }
    td_encoder_reset(encoder);
    return true;
}

void td_encoder_free(td_encoder *encoder)
{
    td_bytes_free(&encoder->bytes);
    td_bytes_free(&encoder->pieces);
}

void td_encoder_reset(td_encoder *encoder)
{
    td_bytes *bytes = &encoder->bytes;
    encoder->extent = (td_encoder_extent){.copied = sizeof(td_frame_header), .time = NO_TIME};
    encoder->failed = false;
    if (TD_UNLIKELY(bytes->capacity > 2 * USUAL_CAPACITY)) {
        char *data = td_realloc(bytes->budget, bytes->data, bytes->capacity, USUAL_CAPACITY);
        if (data) {
            *bytes = (td_bytes){.budget = bytes->budget, .data = data, .capacity = USUAL_CAPACITY};
        }
    }
}

static void add_piece(td_encoder *encoder, const void *data, size_t size)
{
    struct iovec *pieces = (struct iovec *)encoder->pieces.data;
    pieces[encoder->extent.piece_count++] = (struct iovec){(void *)data, size};
}

static void add_copied_piece(td_encoder *encoder)
{
    add_piece(encoder, NULL, encoder->extent.copied - encoder->extent.in_pieces);
    encoder->extent.in_pieces = encoder->extent.copied;
}

static void borrow(td_encoder *encoder, const void *data, size_t size)
{
    /* The third is for td_encoder_finish, which cannot fail. */
    encoder->pieces.size = encoder->extent.piece_count * sizeof(struct iovec);
    if (!td_bytes_reserve(&encoder->pieces, 3 * sizeof(struct iovec))) {
        encoder->failed = true;
        return;
    }
    add_copied_piece(encoder);
    add_piece(encoder, data, size);
    encoder->extent.borrowed += size;
}

void td_encode_bytes(td_encoder *encoder, const void *data, size_t size)
{
    if (size >= (encoder->extent.copied < MUCH_COPIED ? WORTH_BORROWING : WORTH_A_PIECE)) {
        borrow(encoder, data, size);
        return;
    }
    encoder->bytes.size = encoder->extent.copied;
    if (td_bytes_append(&encoder->bytes, data, size)) {
        encoder->extent.copied += size;
    } else {
        encoder->failed = true;
    }
}

struct iovec *td_encoder_finish(td_encoder *encoder, size_t *count)
{
    add_copied_piece(encoder);
    struct iovec *pieces = (struct iovec *)encoder->pieces.data;
    char *copied = encoder->bytes.data;
    *count = encoder->extent.piece_count;
    for (size_t i = 0; i < *count; i++) {
        if (!pieces[i].iov_base) {
            pieces[i].iov_base = copied;
            copied += pieces[i].iov_len;
        }
    }
    return pieces;
}
