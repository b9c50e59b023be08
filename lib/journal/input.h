/* Reads the parts that bodies are made of, and trusts none of them. After a failure every read
 * gives zeros or NULL, so a decoder checks once, at its end. */
#ifndef TD_JOURNAL_INPUT_H
#define TD_JOURNAL_INPUT_H

#include "base/arena.h"
#include "base/error.h"

typedef struct td_input {
    const char *at, *end;
    td_arena *arena;
    td_code failure; /* `invalid` for bytes that make no sense, `io` for a later tensord's, or
                        `limit` */
} td_input;

static inline size_t td_input_left(const td_input *in)
{
    return (size_t)(in->end - in->at);
}

static inline void td_input_fail(td_input *in, td_code code)
{
    in->failure = in->failure ? in->failure : code;
    in->at = in->end;
}

static inline td_code td_input_check(const td_input *in, td_error *err)
{
    if (in->failure == TD_ERR_LIMIT) {
        return td_fail_memory(err);
    }
    if (in->failure == TD_ERR_IO) {
        return td_fail(err, TD_ERR_IO,
                       "it was written by a newer tensord, with an effect or "
                       "setting that this one does not know. Nothing was changed; upgrade tensord");
    }
    return in->failure ? td_fail(err, TD_ERR_INVALID, "an effect is malformed") : TD_OK;
}

/* Borrows `count` items. */
static inline const char *td_input_bytes(td_input *in, uint64_t count, size_t item_size)
{
    size_t size = 0;
    if (TD_UNLIKELY(__builtin_mul_overflow(count, item_size, &size) || size > td_input_left(in))) {
        td_input_fail(in, TD_ERR_INVALID);
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

static inline uint64_t td_input_number(td_input *in, uint64_t most)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = (uint8_t)*in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            if (number <= most) {
                return number;
            }
            break;
        }
    }
    td_input_fail(in, TD_ERR_INVALID);
    return 0;
}

/* From a list to which later versions may add. */
static inline uint64_t td_input_choice(td_input *in, uint64_t last_known)
{
    uint64_t number = td_input_number(in, UINT64_MAX);
    if (number > last_known) {
        td_input_fail(in, TD_ERR_IO);
        return 0;
    }
    return number;
}

static inline int64_t td_input_int64(td_input *in)
{
    return (int64_t)td_input_number(in, INT64_MAX);
}

/* Of things that each take at least a byte. */
static inline size_t td_input_count(td_input *in)
{
    return td_input_number(in, td_input_left(in));
}

static inline void td_input_word(td_input *in, void *word)
{
    if (td_input_left(in) < sizeof(uint64_t)) {
        td_input_fail(in, TD_ERR_INVALID);
        return;
    }
    memcpy(word, in->at, sizeof(uint64_t));
    in->at += sizeof(uint64_t);
}

static inline td_str td_input_text(td_input *in)
{
    size_t size = td_input_count(in);
    const char *data = td_input_bytes(in, size, 1);
    return (td_str){data, in->failure ? 0 : size};
}

/* Memory for what is about to be read. It is not zeroed. */
static inline void *td_input_alloc(td_input *in, size_t count, size_t item_size)
{
    void *memory = in->failure ? NULL : td_arena_array(in->arena, count, item_size);
    if (!memory) {
        td_input_fail(in, TD_ERR_LIMIT);
    }
    return memory;
}

/* An aligned copy of `count` items. */
static inline void *td_input_array(td_input *in, uint64_t count, size_t item_size)
{
    const char *bytes = td_input_bytes(in, count, item_size);
    void *copy = td_input_alloc(in, count, item_size);
    return !in->failure && copy ? memcpy(copy, bytes, count * item_size) : NULL;
}

#endif
