/* Lossless compression of one column of one leaf.
 *
 *   encoded = 0, the bytes | width, block...      width is 1, 2, 4 or 8; a block is up to 64 KiB
 *   block   = 0, planes | 1, start, least, planes | 2, shift, least, planes
 *   plane   = 0, a byte | 1, the bytes | 2, a zstd frame
 *
 * There are `width` planes: plane k holds byte k of each of the block's elements, or one byte that
 * they all share. Elements, `start` and `least` are little-endian unsigned integers of that width.
 * In the second form of block, an element is the one before it (at first, `start`), plus `least`,
 * plus what the planes hold. In the third, it is `least` plus what they hold shifted left, by as
 * many bits as the byte `shift` says. */
#ifndef TD_DISK_CODEC_H
#define TD_DISK_CODEC_H

#include "base/error.h"
#include "base/str.h"

/* {.budget = b} is ready. The rest is made on first use and charged to the budget: at most 768 KiB,
 * or 320 KiB if it only decodes. One thread uses it at a time. */
typedef struct td_codec {
    td_budget *budget;
    unsigned char *scratch;
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
} td_codec;

/* Leaves it ready. */
void td_codec_free(td_codec *codec);

size_t td_codec_bound(size_t size);

/* `width` is that of an element: 1, 2, 4, 8 or 16. `target` has td_codec_bound bytes. Nothing need
 * be aligned. Fails only with `limit`, without memory. */
td_code td_codec_encode(td_codec *codec, td_str bytes, size_t width, char *target, size_t *size,
                        td_error *err);

/* `size` is exactly what was encoded. Safe on any bytes, but has no checksum: fails with `io` if
 * they are malformed, and `limit` without memory. */
td_code td_codec_decode(td_codec *codec, td_str encoded, void *target, size_t size, td_error *err);

#endif
