/* Reading a draft back, to make others from it. */
#include "client/draft.h"
#include "client/reply.h"

td_code td_draft_read(const td_draft *draft, td_reading *reading, td_error *err)
{
    *reading = (td_reading){.draft = draft};
    msgpack_object object;
    td_message message;
    TD_TRY(td_object_read(draft->bytes.data, draft->bytes.size, &reading->arena, &object, err));
    TD_TRY(td_message_from_object(&object, &message, err));
    size_t count = td_method_argument_count(draft->method);
    const msgpack_object *last =
        message.params.size == count + 1 ? &message.params.ptr[count] : NULL;
    bool has_options = last && last->type == MSGPACK_OBJECT_MAP;
    if (message.params.size != count && !has_options &&
        !(last && last->type == MSGPACK_OBJECT_NIL)) {
        return td_fail(err, TD_ERR_INVALID, "%s takes %zu arguments, and then a map of options",
                       draft->method->name.data, count);
    }
    reading->arguments = message.params.ptr;
    reading->options = has_options ? last : NULL;
    return TD_OK;
}

const msgpack_object *td_reading_option(const td_reading *reading, const char *key)
{
    const msgpack_object *value = reading->options ? td_object_get(reading->options, key) : NULL;
    return value && value->type != MSGPACK_OBJECT_NIL ? value : NULL;
}

/* A caller's own ext may look the same, but does not lie where a placeholder was put. */
static const td_borrowed *find_borrowed(const td_draft *draft, const msgpack_object_ext *ext)
{
    size_t count = 0;
    const td_borrowed *borrowed = td_draft_borrowed(draft, &count);
    uint32_t index = 0;
    if (ext->size != sizeof index) {
        return NULL;
    }
    memcpy(&index, ext->ptr, sizeof index);
    bool placed =
        index < count && ext->ptr == draft->bytes.data + borrowed[index].at + TD_PLACEHOLDER_HEADER;
    return placed ? &borrowed[index] : NULL;
}

static td_code find_data(void *context, const msgpack_object_ext *ext, td_str *data, td_error *err)
{
    const td_borrowed *piece = find_borrowed(context, ext);
    if (!piece) {
        return td_fail(err, TD_ERR_DTYPE, "a tensor's data must be a bin, got an ext");
    }
    *data = (td_str){piece->data, piece->size};
    return TD_OK;
}

td_code td_reading_value(td_reading *reading, const msgpack_object *object, td_form form,
                         td_value *value, td_error *err)
{
    td_unpacker unpacker = {&reading->arena, &td_open_limits, find_data, (void *)reading->draft};
    TD_TRY(td_unpack_value(&unpacker, object, NULL, form, value, err));
    return td_value_refusal(value, err);
}

void td_draft_repack(td_draft *draft, const td_reading *reading, const msgpack_object *object)
{
    const td_borrowed *piece =
        object->type == MSGPACK_OBJECT_EXT ? find_borrowed(reading->draft, &object->via.ext) : NULL;
    if (piece) {
        td_draft_pack_data(draft, piece->data, piece->size);
    } else if (object->type == MSGPACK_OBJECT_ARRAY) {
        td_pack_array(&draft->packer, object->via.array.size);
        for (uint32_t i = 0; i < object->via.array.size; i++) {
            td_draft_repack(draft, reading, &object->via.array.ptr[i]);
        }
    } else if (object->type == MSGPACK_OBJECT_MAP) {
        td_pack_map(&draft->packer, object->via.map.size);
        for (uint32_t i = 0; i < object->via.map.size; i++) {
            td_draft_repack(draft, reading, &object->via.map.ptr[i].key);
            td_draft_repack(draft, reading, &object->via.map.ptr[i].val);
        }
    } else {
        td_pack_object(&draft->packer, object);
    }
}

static bool is_among(const msgpack_object *key, const char *const *names)
{
    td_str text = {0};
    for (td_object_text(key, &text); *names; names++) {
        if (td_str_is(text, *names)) {
            return true;
        }
    }
    return false;
}

void td_draft_repack_options(td_draft *draft, const td_reading *reading, const char *const *without,
                             size_t added)
{
    msgpack_object_map options =
        reading->options ? reading->options->via.map : (msgpack_object_map){0};
    size_t count = added;
    for (uint32_t i = 0; i < options.size; i++) {
        count += !is_among(&options.ptr[i].key, without);
    }
    td_pack_map(&draft->packer, count);
    for (uint32_t i = 0; i < options.size; i++) {
        if (!is_among(&options.ptr[i].key, without)) {
            td_draft_repack(draft, reading, &options.ptr[i].key);
            td_draft_repack(draft, reading, &options.ptr[i].val);
        }
    }
}
