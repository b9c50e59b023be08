#include "relay/entry.h"

#include "base/bookmark.h"
#include "client/info.h"
#include "protocol/message.h"

static bool is_metric(const td_item *info)
{
    return td_str_is(item_str(td_item_get(info, "kind")), "metric");
}

static bool is_carried(const td_item *info, td_str key)
{
    return !starts_with(key, TD_BOOKMARK_KEY_PREFIX) && !starts_with(key, FORWARDED_ATTR_PREFIX) &&
           !starts_with(key, HOST_ATTR_PREFIX) && !td_str_is(key, COLLECTED_ATTR) &&
           !(is_metric(info) && (td_str_is(key, "run") || td_str_is(key, "key")));
}

static void pack_attrs(td_packer *packer, const td_item *info)
{
    const td_item *attrs = td_item_get(info, "attrs");
    size_t count = 0;
    for (size_t i = 0; i < td_item_count(attrs); i++) {
        count += is_carried(info, item_str(td_item_key(attrs, i)));
    }
    td_pack_map(packer, count);
    for (size_t i = 0; i < td_item_count(attrs); i++) {
        if (is_carried(info, item_str(td_item_key(attrs, i)))) {
            td_pack_object(packer, td_object_of(td_item_key(attrs, i)));
            td_pack_object(packer, td_object_of(td_item_at(attrs, i)));
        }
    }
}

td_str identity_of(const td_item *info)
{
    const td_item *first = td_item_get(td_item_get(info, "rewound"), "first_id");
    return item_str(first ? first : td_item_get(info, "id"));
}

static void pack_losses(td_packer *packer, const td_item *rewound)
{
    td_pack_object(td_pack_key(packer, "losses"), td_object_of(td_item_get(rewound, "losses")));
    td_pack_uint(td_pack_key(packer, "forgotten"), td_item_uint(td_item_get(rewound, "forgotten")));
}

td_code entry_pack_attrs(const td_item *info, td_bytes *packed, td_error *err)
{
    td_packer packer;
    td_packer_start(&packer, packed, SIZE_MAX / 2);
    pack_attrs(&packer, info);
    td_pack_str(&packer, item_str(td_item_get(info, "name")));
    if (td_item_get(info, "rewound")) {
        pack_losses(&packer, td_item_get(info, "rewound"));
    }
    return td_packer_finish(&packer, err);
}

td_code entry_pack(const excerpt *part, td_bytes *batch, td_error *err)
{
    static const char *const copied[] = {"name", "created", "spec", "max_rows"};
    const td_item *info = part->info, *rewound = td_item_get(info, "rewound");
    const td_item *episode = td_item_get(td_item_get(info, "settings"), "episode");
    td_packer packer;
    td_packer_start(&packer, batch, SIZE_MAX / 2);
    td_pack_map(&packer, TD_COUNT(copied) + 6 + is_metric(info) + !part->nameless +
                             (rewound ? 2 : 0) + (episode != NULL) + (part->count > 0));
    for (size_t i = 0; i < TD_COUNT(copied); i++) {
        td_pack_object(td_pack_key(&packer, copied[i]), td_object_of(td_item_get(info, copied[i])));
    }
    pack_attrs(td_pack_key(&packer, "attrs"), info);
    td_pack_uint(td_pack_key(&packer, "lineage"), part->lineage);
    td_pack_uint(td_pack_key(&packer, "after"), part->after);
    td_pack_uint(td_pack_key(&packer, "start"), part->start);
    td_pack_uint(td_pack_key(&packer, "end"), part->end);
    td_pack_int(td_pack_key(&packer, "count"), part->count);
    if (is_metric(info)) {
        td_str name = item_str(td_item_get(info, "name"));
        td_pack_str(td_pack_key(&packer, "run"),
                    (td_str){name.data, td_info_run_size(td_object_of(info))});
    }
    if (!part->nameless) {
        td_pack_str(td_pack_key(&packer, "identity"), identity_of(info));
    }
    if (rewound) {
        pack_losses(&packer, rewound);
    }
    if (episode) {
        td_pack_object(td_pack_key(&packer, "episode"), td_object_of(episode));
    }
    if (part->count > 0) {
        td_pack_value(td_pack_key(&packer, "rows"), part->rows, false);
    }
    return td_packer_finish(&packer, err);
}

td_code entry_pack_gone(const char *name, td_bytes *batch, td_error *err)
{
    td_packer packer;
    td_packer_start(&packer, batch, SIZE_MAX / 2);
    td_pack_map(&packer, 2);
    td_pack_text(td_pack_key(&packer, "name"), GONE_NAME);
    td_pack_text(td_pack_key(&packer, "gone"), name);
    return td_packer_finish(&packer, err);
}

td_code entry_read(td_str *batch, td_arena *arena, msgpack_object *entry, td_error *err)
{
    td_scanner scanner;
    size_t used = 0;
    td_str rest = *batch;
    batch->size = 0;
    td_scanner_start_response(&scanner, rest.size);
    if (td_scanner_feed(&scanner, rest.data, rest.size, &used, err) || !scanner.complete) {
        return td_fail(err, TD_ERR_INVALID, "the rest of its batch is not MessagePack");
    }
    *batch = (td_str){rest.data + used, rest.size - used};
    return td_object_parse(rest.data, &scanner, arena, entry, err);
}
