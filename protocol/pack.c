/* The packer, and everything that it packs but tensors. */
#include "protocol/pack.h"

#include "protocol/message.h"

static inline bool fits(td_packer *packer, size_t size)
{
    size_t used = packer->out->size - packer->start + packer->elsewhere;
    if (TD_UNLIKELY(used > packer->max_size || size > packer->max_size - used)) {
        packer->too_large = true; /* storing it every time would stall the read below */
    }
    return !td_packer_failed(packer);
}

__attribute__((noinline)) bool td_packer_reserve(td_packer *packer, size_t size)
{
    if (fits(packer, size) && !td_bytes_reserve(packer->out, size)) {
        packer->out_of_memory = true;
    }
    return !td_packer_failed(packer);
}

/* Inlined, most writes have a known size, and are a comparison and a store. */
static inline int write_bytes(void *context, const char *data, size_t size)
{
    td_packer *packer = context;
    td_bytes *out = packer->out;
    bool has_room = size <= out->capacity - out->size && fits(packer, size);
    if (size > 0 && (TD_LIKELY(has_room) || td_packer_reserve(packer, size))) {
        memcpy(out->data + out->size, data, size);
        out->size += size;
    }
    return 0; /* the packer keeps its own failures */
}

void td_packer_start(td_packer *packer, td_bytes *out, size_t max_size)
{
    *packer = (td_packer){.out = out, .start = out->size, .max_size = max_size};
    msgpack_packer_init(&packer->msgpack, packer, write_bytes);
}

td_code td_packer_finish(td_packer *packer, td_error *err)
{
    if (fits(packer, 0)) {
        return TD_OK;
    }
    packer->out->size = packer->start;
    size_t most = TD_MIN(packer->max_size, (size_t)UINT32_MAX);
    return packer->too_large
               ? td_fail_limit(err, "max_message", most, TD_NOT_KNOWN,
                               "the message would be past max_message, %zu bytes", most)
               : td_fail_memory(err);
}

/* A copy of the packer whose callback the compiler can see, and so inline. */
#define DIRECT(packer) (&(msgpack_packer){packer, write_bytes})

/* MessagePack's lengths have 32 bits. */
static bool length_fits(td_packer *packer, size_t length)
{
    packer->too_large |= length > UINT32_MAX;
    return !packer->too_large;
}

void td_pack_nil(td_packer *packer)
{
    msgpack_pack_nil(DIRECT(packer));
}

void td_pack_bool(td_packer *packer, bool value)
{
    (value ? msgpack_pack_true : msgpack_pack_false)(DIRECT(packer));
}

void td_pack_int(td_packer *packer, int64_t value)
{
    msgpack_pack_int64(DIRECT(packer), value);
}

void td_pack_uint(td_packer *packer, uint64_t value)
{
    msgpack_pack_uint64(DIRECT(packer), value);
}

void td_pack_double(td_packer *packer, double value)
{
    msgpack_pack_double(DIRECT(packer), value);
}

void td_pack_str(td_packer *packer, td_str text)
{
    if (length_fits(packer, text.size)) {
        msgpack_pack_str(DIRECT(packer), text.size);
        write_bytes(packer, text.data, text.size);
    }
}

void td_pack_text(td_packer *packer, const char *text)
{
    td_pack_str(packer, td_str_from(text));
}

void td_pack_bin_head(td_packer *packer, size_t size)
{
    if (length_fits(packer, size)) {
        msgpack_pack_bin(DIRECT(packer), size);
    }
}

void td_pack_bin(td_packer *packer, const void *data, size_t size)
{
    td_pack_bin_head(packer, size);
    write_bytes(packer, data, size);
}

void td_pack_array(td_packer *packer, size_t count)
{
    if (length_fits(packer, count)) {
        msgpack_pack_array(DIRECT(packer), count);
    }
}

void td_pack_map(td_packer *packer, size_t count)
{
    if (length_fits(packer, count)) {
        msgpack_pack_map(DIRECT(packer), count);
    }
}

void td_pack_int_if(td_packer *packer, bool applies, int64_t value)
{
    if (applies) {
        td_pack_int(packer, value);
    } else {
        td_pack_nil(packer);
    }
}

void td_pack_double_if(td_packer *packer, bool applies, double value)
{
    if (applies) {
        td_pack_double(packer, value);
    } else {
        td_pack_nil(packer);
    }
}

void td_pack_str_if(td_packer *packer, bool applies, td_str text)
{
    if (applies) {
        td_pack_str(packer, text);
    } else {
        td_pack_nil(packer);
    }
}

void td_pack_raw(td_packer *packer, const void *data, size_t size)
{
    write_bytes(packer, data, size);
}

void td_pack_object(td_packer *packer, const msgpack_object *object)
{
    msgpack_pack_object(&packer->msgpack, *object);
}

static void pack_start(td_packer *packer, td_message_type type)
{
    td_pack_array(packer, type == TD_NOTIFICATION ? 3 : 4);
    td_pack_uint(packer, type);
}

void td_pack_request(td_packer *packer, uint32_t id, const char *method, size_t param_count)
{
    pack_start(packer, TD_REQUEST);
    td_pack_uint(packer, id);
    td_pack_text(packer, method);
    td_pack_array(packer, param_count);
}

void td_pack_notification(td_packer *packer, const char *method, size_t param_count)
{
    pack_start(packer, TD_NOTIFICATION);
    td_pack_text(packer, method);
    td_pack_array(packer, param_count);
}

void td_pack_response(td_packer *packer, uint32_t id)
{
    pack_start(packer, TD_RESPONSE);
    td_pack_uint(packer, id);
    td_pack_nil(packer);
}

static void pack_error_data(td_packer *packer, const td_error *error)
{
    td_error_datum datum;
    size_t count = 0;
    for (size_t offset = 0; td_error_next_datum(error, &offset, &datum);) {
        count++;
    }
    td_pack_map(packer, count);
    for (size_t offset = 0; td_error_next_datum(error, &offset, &datum);) {
        td_pack_text(packer, datum.key);
        if (datum.text) {
            td_pack_text(packer, datum.text);
        } else {
            td_pack_int(packer, datum.number);
        }
    }
}

static void pack_error(td_packer *packer, const td_error *error, td_error_form form)
{
    if (form == TD_ERROR_AS_TEXT) {
        td_error named = *error;
        td_error_prefix(&named, "%s", td_code_name(error->code));
        td_pack_text(packer, named.message);
        return;
    }
    td_pack_array(packer, form == TD_ERROR_WITH_DATA ? 3 : 2);
    td_pack_uint(packer, error->code);
    td_pack_text(packer, error->message);
    if (form == TD_ERROR_WITH_DATA) {
        pack_error_data(packer, error);
    }
}

void td_pack_error_response(td_packer *packer, const uint32_t *id, const td_error *error,
                            td_error_form form)
{
    pack_start(packer, TD_RESPONSE);
    if (id) {
        td_pack_uint(packer, *id);
    } else {
        td_pack_nil(packer);
    }
    pack_error(packer, error, form);
    td_pack_nil(packer);
}
