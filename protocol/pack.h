/* Core types to MessagePack. */
#ifndef TD_PROTOCOL_PACK_H
#define TD_PROTOCOL_PACK_H

#include <msgpack.h>

#include "base/bytes.h"
#include "tensor/value.h"

/* What a client asks for in `hello`. */
typedef enum td_error_form {
    TD_ERROR_AS_PAIR,   /* [code, message] */
    TD_ERROR_WITH_DATA, /* [code, message, data] */
    TD_ERROR_AS_TEXT,   /* "NAME: message" */
} td_error_form;

/* Appends to `out`. A failure sticks and stops further work, so the caller checks once, with
 * td_packer_finish. It must not move once started. */
typedef struct td_packer {
    msgpack_packer msgpack; /* for msgpack-c's own functions */
    td_bytes *out;
    size_t start;    /* where this message starts in `out` */
    size_t max_size; /* of this message, `elsewhere` included */
    size_t elsewhere;
    bool too_large, out_of_memory;
    /* Optional. May pack a numeric tensor's data in another way than by copying it into a bin, and
     * says whether it did. If it packs only a bin's header, to send the body from where it lies,
     * it adds the body's size to `elsewhere`. */
    bool (*pack_data)(struct td_packer *packer, const void *data, size_t size);
    void *context;
} td_packer;

void td_packer_start(td_packer *packer, td_bytes *out, size_t max_size);

static inline bool td_packer_failed(const td_packer *packer)
{
    return packer->too_large || packer->out_of_memory;
}

/* For a caller about to pack at least `size` bytes: makes room, or fails before the work is done.
 */
bool td_packer_reserve(td_packer *packer, size_t size);

/* On failure, which is `limit`, `out` is as it was at the start. */
td_code td_packer_finish(td_packer *packer, td_error *err);

void td_pack_nil(td_packer *packer);
void td_pack_bool(td_packer *packer, bool value);
void td_pack_int(td_packer *packer, int64_t value);
void td_pack_uint(td_packer *packer, uint64_t value);
void td_pack_double(td_packer *packer, double value);
void td_pack_str(td_packer *packer, td_str text);
void td_pack_text(td_packer *packer, const char *text);
void td_pack_bin(td_packer *packer, const void *data, size_t size);
void td_pack_bin_head(td_packer *packer, size_t size);
void td_pack_array(td_packer *packer, size_t count);
void td_pack_map(td_packer *packer, size_t count);

/* Packs a map's key, and passes the packer on to whatever packs the value. */
static inline td_packer *td_pack_key(td_packer *packer, const char *key)
{
    td_pack_text(packer, key);
    return packer;
}

/* The value if it applies, and otherwise nil. */
void td_pack_int_if(td_packer *packer, bool applies, int64_t value);
void td_pack_double_if(td_packer *packer, bool applies, double value);
void td_pack_str_if(td_packer *packer, bool applies, td_str text);

/* Bytes that are MessagePack already. */
void td_pack_raw(td_packer *packer, const void *data, size_t size);
void td_pack_object(td_packer *packer, const msgpack_object *object);

/* nil for an unknown rank. A named dimension is nil too, unless `with_names`. */
void td_pack_shape(td_packer *packer, const td_shape *shape, bool with_names);
void td_pack_spec(td_packer *packer, const td_spec *spec);

/* In the typed forms, or as bare MessagePack if `plain`. It allocates nothing but `out`. */
void td_pack_value(td_packer *packer, const td_value *value, bool plain);

/* The heads of messages. The caller packs `param_count` params, or the result, next. */
void td_pack_request(td_packer *packer, uint32_t id, const char *method, size_t param_count);
void td_pack_notification(td_packer *packer, const char *method, size_t param_count);
void td_pack_response(td_packer *packer, uint32_t id);

/* A whole response. `id` is NULL if none was read. */
void td_pack_error_response(td_packer *packer, const uint32_t *id, const td_error *error,
                            td_error_form form);

#endif
