#include "disk/codec.h"

#include <zstd.h>

#define BLOCK (64 * TD_KIB)
#define MAX_WIDTH sizeof(uint64_t)

/* A block's planes, and then its deltas or a plane's frame. */
#define SPARE ZSTD_COMPRESSBOUND(BLOCK)
#define SCRATCH (BLOCK + SPARE)

/* zstd's stable interface takes no allocator, so its contexts are charged at their largest. */
#define COMPRESSOR (448 * TD_KIB)
#define DECOMPRESSOR (176 * TD_KIB)

/* Shorter matches are mostly chance in a plane of few values, and slow its decoding. */
#define MIN_MATCH 7
/* No frame is shorter than this. */
#define LEAST_FRAME 16
#define SAMPLES ((size_t)32)

/* For loops that are quick only where `width` is a constant. */
#define INLINE static inline __attribute__((always_inline))
#define FOR_WIDTH(width, function, ...)                                                            \
    ((width) == 8   ? function(8, __VA_ARGS__)                                                     \
     : (width) == 4 ? function(4, __VA_ARGS__)                                                     \
     : (width) == 2 ? function(2, __VA_ARGS__)                                                     \
                    : function(1, __VA_ARGS__))

enum {
    UNENCODED
};

enum {
    BLOCK_PLAIN,
    BLOCK_DELTAS,
    BLOCK_SHIFTED
};

enum {
    PLANE_SAME,
    PLANE_RAW,
    PLANE_FRAME
};

void td_codec_free(td_codec *codec)
{
    if (codec->scratch) {
        td_free(codec->budget, codec->scratch, SCRATCH);
    }
    if (codec->compressor) {
        ZSTD_freeCCtx(codec->compressor);
        td_budget_refund(codec->budget, COMPRESSOR);
    }
    if (codec->decompressor) {
        ZSTD_freeDCtx(codec->decompressor);
        td_budget_refund(codec->budget, DECOMPRESSOR);
    }
    *codec = (td_codec){.budget = codec->budget};
}

size_t td_codec_bound(size_t size)
{
    return size + 1;
}

static td_code need_scratch(td_codec *codec, td_error *err)
{
    if (!codec->scratch) {
        codec->scratch = td_alloc(codec->budget, SCRATCH);
    }
    return codec->scratch ? TD_OK : td_fail_memory(err);
}

static td_code need_compressor(td_codec *codec, td_error *err)
{
    if (!codec->compressor && td_budget_charge(codec->budget, COMPRESSOR)) {
        codec->compressor = ZSTD_createCCtx();
        if (codec->compressor) {
            ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel, 1);
            ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_minMatch, MIN_MATCH);
        } else {
            td_budget_refund(codec->budget, COMPRESSOR);
        }
    }
    return codec->compressor ? TD_OK : td_fail_memory(err);
}

static td_code need_decompressor(td_codec *codec, td_error *err)
{
    if (!codec->decompressor && td_budget_charge(codec->budget, DECOMPRESSOR)) {
        codec->decompressor = ZSTD_createDCtx();
        if (!codec->decompressor) {
            td_budget_refund(codec->budget, DECOMPRESSOR);
        }
    }
    return codec->decompressor ? TD_OK : td_fail_memory(err);
}

INLINE uint64_t load(size_t width, const uint8_t *elements, size_t index)
{
    uint64_t element = 0;
    memcpy(&element, elements + index * width, width);
    return element;
}

INLINE int64_t difference(size_t width, const uint8_t *elements, size_t from, size_t to)
{
    size_t unused = 8 * (MAX_WIDTH - width);
    return (int64_t)((load(width, elements, to) - load(width, elements, from)) << unused) >> unused;
}

static int bits_of(int64_t number)
{
    return 63 - __builtin_clrsbll(number);
}

/* Deltas pay where neighbours are much more alike than distant elements. On noise they cost. */
INLINE bool drifts(size_t width, const uint8_t *elements, size_t count)
{
    size_t half = count / 2, stride = half / SAMPLES | 1;
    int saved = 0;
    for (size_t i = 0; i < half; i += stride) {
        saved += bits_of(difference(width, elements, i, i + half)) -
                 bits_of(difference(width, elements, i, i + 1)) - 2;
    }
    return saved > 0;
}

/* Taking the least delta from each leaves none negative, so that their high bytes are alike. */
INLINE uint64_t take_deltas(size_t width, const uint8_t *restrict elements, size_t count,
                            uint8_t *restrict deltas)
{
    int64_t least = INT64_MAX;
    for (size_t i = 1; i < count; i++) {
        int64_t delta = difference(width, elements, i - 1, i);
        least = TD_MIN(least, delta);
    }
    memset(deltas, 0, width);
    for (size_t i = 1; i < count; i++) {
        uint64_t delta = (uint64_t)difference(width, elements, i - 1, i) - (uint64_t)least;
        memcpy(deltas + i * width, &delta, width);
    }
    return (uint64_t)least;
}

INLINE void add_deltas(size_t width, uint8_t *elements, size_t count, uint64_t sum, uint64_t least)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        sum += load(width, elements, i) + least;
        memcpy(elements + i * width, &sum, width);
    }
}

/* How many low bits all the elements share, or 0 if they are all the same. */
INLINE uint8_t count_shared_bits(size_t width, const uint8_t *elements, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++) {
        varying |= load(width, elements, i) ^ load(width, elements, 0);
    }
    return varying ? (uint8_t)__builtin_ctzll(varying) : 0;
}

/* Packs the bits that vary into whole planes, so that fewer need a frame, which is slow to decode.
 */
INLINE uint64_t shift_down(size_t width, const uint8_t *restrict elements, size_t count,
                           uint8_t shift, uint8_t *restrict shifted)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        least = TD_MIN(least, load(width, elements, i));
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t element = (load(width, elements, i) - least) >> shift;
        memcpy(shifted + i * width, &element, width);
    }
    return least;
}

INLINE void shift_up(size_t width, uint8_t *elements, size_t count, uint8_t shift, uint64_t least)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t element = (load(width, elements, i) << shift) + least;
        memcpy(elements + i * width, &element, width);
    }
}

/* Planes lie BLOCK / width apart. */
INLINE void shuffle(size_t width, const uint8_t *restrict elements, size_t count,
                    uint8_t *restrict planes)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < width; k++) {
            planes[k * (BLOCK / width) + i] = elements[i * width + k];
        }
    }
}

INLINE void unshuffle(size_t width, const uint8_t *restrict planes, size_t count,
                      uint8_t *restrict elements)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < width; k++) {
            elements[i * width + k] = planes[k * (BLOCK / width) + i];
        }
    }
}

typedef struct writer {
    char *next;
    size_t left;
    bool overflowed;
} writer;

static void put(writer *out, const void *bytes, size_t size)
{
    if (size > out->left) {
        out->overflowed = true;
        return;
    }
    memcpy(out->next, bytes, size);
    out->next += size;
    out->left -= size;
}

static void put_tagged(writer *out, uint8_t tag, const void *bytes, size_t size)
{
    put(out, &tag, 1);
    put(out, bytes, size);
}

static td_code encode_plane(td_codec *codec, const uint8_t *plane, size_t count, writer *out,
                            td_error *err)
{
    if (memcmp(plane, plane + 1, count - 1) == 0) {
        put_tagged(out, PLANE_SAME, plane, 1);
        return TD_OK;
    }
    uint8_t *frame = codec->scratch + BLOCK;
    size_t size = count;
    if (count > LEAST_FRAME) {
        TD_TRY(need_compressor(codec, err));
        size = ZSTD_compress2(codec->compressor, frame, SPARE, plane, count);
    }
    if (ZSTD_isError(size)) {
        return td_fail_memory(err);
    }
    if (size < count - count / 4) { /* a smaller gain is not worth decoding */
        put_tagged(out, PLANE_FRAME, frame, size);
    } else {
        put_tagged(out, PLANE_RAW, plane, count);
    }
    return TD_OK;
}

static td_code encode_block(td_codec *codec, size_t width, const uint8_t *elements, size_t count,
                            writer *out, td_error *err)
{
    uint8_t *spare = codec->scratch + BLOCK;
    uint8_t shift = FOR_WIDTH(width, count_shared_bits, elements, count);
    if (FOR_WIDTH(width, drifts, elements, count)) {
        uint64_t least = FOR_WIDTH(width, take_deltas, elements, count, spare);
        uint64_t start = load(width, elements, 0) - least;
        put_tagged(out, BLOCK_DELTAS, &start, width);
        put(out, &least, width);
        elements = spare;
    } else if (shift % 8 != 0) {
        uint64_t least = FOR_WIDTH(width, shift_down, elements, count, shift, spare);
        put_tagged(out, BLOCK_SHIFTED, &shift, 1);
        put(out, &least, width);
        elements = spare;
    } else {
        put(out, &(uint8_t){BLOCK_PLAIN}, 1);
    }
    FOR_WIDTH(width, shuffle, elements, count, codec->scratch);
    for (size_t k = 0; k < width; k++) {
        TD_TRY(encode_plane(codec, codec->scratch + k * (BLOCK / width), count, out, err));
    }
    return TD_OK;
}

td_code td_codec_encode(td_codec *codec, td_str bytes, size_t width, char *target, size_t *size,
                        td_error *err)
{
    /* The halves of a complex number are alike. */
    width = bytes.size % width == 0 ? TD_MIN(width, MAX_WIDTH) : 1;
    TD_TRY(need_scratch(codec, err));
    writer out = {.next = target, .left = bytes.size};
    put(&out, &(uint8_t){(uint8_t)width}, 1);
    for (size_t at = 0; at < bytes.size && !out.overflowed; at += BLOCK) {
        TD_TRY(encode_block(codec, width, (const uint8_t *)bytes.data + at,
                            TD_MIN(BLOCK, bytes.size - at) / width, &out, err));
    }
    if (out.overflowed) {
        out = (writer){.next = target, .left = td_codec_bound(bytes.size)};
        put_tagged(&out, UNENCODED, bytes.size ? bytes.data : "", bytes.size);
    }
    *size = (size_t)(out.next - target);
    return TD_OK;
}

static td_code malformed(const char *cause, td_error *err)
{
    return td_fail(err, TD_ERR_IO, "compressed rows are damaged: %s", cause);
}

static td_code take(td_str *in, void *target, size_t size, td_error *err)
{
    if (size > in->size) {
        return malformed("they end too soon", err);
    }
    if (size > 0) {
        memcpy(target, in->data, size);
        *in = (td_str){in->data + size, in->size - size};
    }
    return TD_OK;
}

static td_code decode_frame(td_codec *codec, td_str *in, uint8_t *plane, size_t count,
                            td_error *err)
{
    /* zstd also knows older kinds of frame, for which it would allocate. */
    if (in->size < sizeof(uint32_t) ||
        load(sizeof(uint32_t), (const uint8_t *)in->data, 0) != ZSTD_MAGICNUMBER) {
        return malformed("expected a zstd frame", err);
    }
    size_t size = ZSTD_findFrameCompressedSize(in->data, in->size);
    if (ZSTD_isError(size)) {
        return malformed(ZSTD_getErrorName(size), err);
    }
    TD_TRY(need_decompressor(codec, err));
    size_t got = ZSTD_decompressDCtx(codec->decompressor, plane, count, in->data, size);
    if (got != count) {
        return malformed(ZSTD_isError(got) ? ZSTD_getErrorName(got) : "a plane is too short", err);
    }
    *in = (td_str){in->data + size, in->size - size};
    return TD_OK;
}

static td_code decode_plane(td_codec *codec, td_str *in, uint8_t *plane, size_t count,
                            td_error *err)
{
    uint8_t tag = 0;
    TD_TRY(take(in, &tag, 1, err));
    switch (tag) {
    case PLANE_SAME:
        TD_TRY(take(in, plane, 1, err));
        memset(plane, plane[0], count);
        return TD_OK;
    case PLANE_RAW:
        return take(in, plane, count, err);
    case PLANE_FRAME:
        return decode_frame(codec, in, plane, count, err);
    default:
        return malformed("unknown kind of plane", err);
    }
}

static td_code decode_block(td_codec *codec, size_t width, td_str *in, uint8_t *elements,
                            size_t count, td_error *err)
{
    uint8_t form = 0, shift = 0;
    uint64_t start = 0, least = 0;
    TD_TRY(take(in, &form, 1, err));
    if (form == BLOCK_DELTAS) {
        TD_TRY(take(in, &start, width, err));
        TD_TRY(take(in, &least, width, err));
    } else if (form == BLOCK_SHIFTED) {
        TD_TRY(take(in, &shift, 1, err));
        TD_TRY(take(in, &least, width, err));
    }
    if (form > BLOCK_SHIFTED || shift >= 8 * width) {
        return malformed("unknown kind of block", err);
    }
    for (size_t k = 0; k < width; k++) {
        TD_TRY(decode_plane(codec, in, codec->scratch + k * (BLOCK / width), count, err));
    }
    FOR_WIDTH(width, unshuffle, codec->scratch, count, elements);
    if (form == BLOCK_DELTAS) {
        FOR_WIDTH(width, add_deltas, elements, count, start, least);
    } else if (form == BLOCK_SHIFTED) {
        FOR_WIDTH(width, shift_up, elements, count, shift, least);
    }
    return TD_OK;
}

td_code td_codec_decode(td_codec *codec, td_str encoded, void *target, size_t size, td_error *err)
{
    uint8_t width = 0;
    TD_TRY(take(&encoded, &width, 1, err));
    if (width == UNENCODED) {
        TD_TRY(take(&encoded, target, size, err));
    } else if (width > MAX_WIDTH || (width & (width - 1)) != 0 || size % width != 0) {
        return malformed("their width does not fit", err);
    } else {
        TD_TRY(need_scratch(codec, err));
        for (size_t at = 0; at < size; at += BLOCK) {
            TD_TRY(decode_block(codec, width, &encoded, (uint8_t *)target + at,
                                TD_MIN(BLOCK, size - at) / width, err));
        }
    }
    return encoded.size == 0 ? TD_OK : malformed("bytes are left over", err);
}
