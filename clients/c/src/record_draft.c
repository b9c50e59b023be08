/* Records as plain requests, for one that is too large and for a daemon with no feeds. */
#include "client/client.h"
#include "client/draft.h"

/* `field` is a name, a dtype and a shape. Returns the size of its data. */
static size_t pack_array(td_draft *draft, const msgpack_object *field, const char *data)
{
    td_str dtype = {field[1].via.str.ptr, field[1].via.str.size};
    size_t size = td_dtype_size(td_dtype_from_name(dtype));
    for (size_t i = 0; i < field[2].via.array.size; i++) {
        size *= field[2].via.array.ptr[i].via.u64;
    }
    td_packer *packer = &draft->packer;
    td_pack_map(packer, 3);
    td_pack_object(td_pack_key(packer, "dtype"), &field[1]);
    td_pack_object(td_pack_key(packer, "shape"), &field[2]);
    td_pack_text(packer, "data");
    td_draft_pack_data(draft, data, size);
    return size;
}

static void pack_fields(td_draft *draft, msgpack_object_array fields, const char *data)
{
    td_pack_map(&draft->packer, 1);
    td_pack_map(td_pack_key(&draft->packer, "record"), fields.size);
    for (size_t i = 0; i < fields.size; i++) {
        const msgpack_object *field = fields.ptr[i].via.array.ptr;
        td_pack_object(&draft->packer, &field[0]);
        data += pack_array(draft, field, data);
    }
}

static void pack_append(td_draft *draft, msgpack_object_array key, const td_record *record)
{
    td_packer *packer = &draft->packer;
    td_pack_object(packer, &key.ptr[0]);
    if (record->type == TD_RECORD_FIELDS) {
        pack_fields(draft, key.ptr[1].via.array, record->body.data);
    } else {
        pack_array(draft, key.ptr, record->body.data);
    }
    td_pack_map(packer, 1);
    td_pack_object(td_pack_key(packer, "create"), &key.ptr[key.size - 1]);
}

static void pack_log(td_draft *draft, const msgpack_object *key, td_str body, bool has_step)
{
    td_packer *packer = &draft->packer;
    td_record_stamp stamp;
    memcpy(&stamp, body.data, sizeof stamp);
    td_pack_object(packer, &key[0]);
    td_pack_map(packer, key[1].via.array.size);
    for (size_t i = 0; i < key[1].via.array.size; i++) {
        double value = 0;
        memcpy(&value, body.data + sizeof stamp + i * sizeof value, sizeof value);
        td_pack_object(packer, &key[1].via.array.ptr[i]);
        td_pack_double(packer, value);
    }
    td_reading given = {.draft = draft,
                        .options = key[2].type == MSGPACK_OBJECT_MAP ? &key[2] : NULL};
    td_draft_repack_options(draft, &given, (const char *[]){NULL}, 1 + has_step);
    td_pack_text(packer, "time");
    td_pack_double(packer, stamp.time);
    if (has_step) {
        td_pack_text(packer, "step");
        td_pack_int(packer, stamp.step);
    }
}

td_code td_record_draft(td_client *client, const td_record *record, td_draft **draft, td_error *err)
{
    bool is_row = record->type == TD_RECORD_ROW || record->type == TD_RECORD_FIELDS;
    *draft = td_draft_new(client, is_row ? "append" : "log", 3);
    if (!*draft) {
        return td_fail_memory(err);
    }
    td_arena arena = {0};
    msgpack_object key;
    td_code code = td_object_read(record->key.data, record->key.size, &arena, &key, err);
    if (code == TD_OK && is_row) {
        pack_append(*draft, key.via.array, record);
    } else if (code == TD_OK) {
        pack_log(*draft, key.via.array.ptr, record->body, record->type == TD_RECORD_SCALARS);
    }
    td_arena_free(&arena);
    return code;
}
