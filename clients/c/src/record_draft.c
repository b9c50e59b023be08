/* Records as plain requests, for one that is too large and for a daemon with no feeds. */
#include "client/client.h"
#include "client/draft.h"

static void pack_append(td_draft *draft, const msgpack_object *key, td_str body)
{
    td_packer *packer = &draft->packer;
    td_pack_object(packer, &key[0]);
    td_pack_map(packer, 3);
    td_pack_text(packer, "dtype");
    td_pack_object(packer, &key[1]);
    td_pack_text(packer, "shape");
    td_pack_object(packer, &key[2]);
    td_pack_text(packer, "data");
    td_draft_pack_data(draft, body.data, body.size);
    td_pack_map(packer, 1);
    td_pack_text(packer, "create");
    td_pack_object(packer, &key[3]);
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
    bool is_row = record->type == TD_RECORD_ROW;
    *draft = td_draft_new(client, is_row ? "append" : "log", 3);
    if (!*draft) {
        return td_fail_memory(err);
    }
    td_arena arena = {0};
    msgpack_object key;
    td_code code = td_object_read(record->key.data, record->key.size, &arena, &key, err);
    if (code == TD_OK && is_row) {
        pack_append(*draft, key.via.array.ptr, record->body);
    } else if (code == TD_OK) {
        pack_log(*draft, key.via.array.ptr, record->body, record->type == TD_RECORD_SCALARS);
    }
    td_arena_free(&arena);
    return code;
}
