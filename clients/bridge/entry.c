#include "bridge/entry.h"

#include "base/bookmark.h"
#include "client/info.h"

static bool is_carried(const source *s, td_str key)
{
    return !starts_with(key, TD_BOOKMARK_KEY_PREFIX) && !starts_with(key, FORWARDED_ATTR_PREFIX) &&
           !starts_with(key, HOST_ATTR_PREFIX) &&
           !(s->is_metric && (td_str_is(key, "run") || td_str_is(key, "key")));
}

td_code entry_pack_attrs(source *s, td_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < td_item_count(s->attrs); i++) {
        count += is_carried(s, item_str(td_item_key(s->attrs, i)));
    }
    td_packer packer;
    td_packer_start(&packer, &s->user_attrs, SIZE_MAX / 2);
    td_pack_map(&packer, count);
    for (size_t i = 0; i < td_item_count(s->attrs); i++) {
        if (is_carried(s, item_str(td_item_key(s->attrs, i)))) {
            td_pack_object(&packer, td_object_of(td_item_key(s->attrs, i)));
            td_pack_object(&packer, td_object_of(td_item_at(s->attrs, i)));
        }
    }
    return td_packer_finish(&packer, err);
}

td_code entry_pack(const source *s, td_bytes *batch, td_error *err)
{
    static const char *const copied[] = {"name", "created", "spec", "max_rows"};
    td_packer packer;
    td_packer_start(&packer, batch, SIZE_MAX / 2);
    td_pack_map(&packer, TD_COUNT(copied) + 5 + s->is_metric + (s->count > 0));
    for (size_t i = 0; i < TD_COUNT(copied); i++) {
        td_pack_object(td_pack_key(&packer, copied[i]), td_object_of(about(s, copied[i])));
    }
    td_pack_raw(td_pack_key(&packer, "attrs"), s->user_attrs.data, s->user_attrs.size);
    td_pack_uint(td_pack_key(&packer, "lineage"), s->note[LINEAGE]);
    td_pack_uint(td_pack_key(&packer, "start"), s->note[START]);
    td_pack_uint(td_pack_key(&packer, "end"), s->note[END]);
    td_pack_int(td_pack_key(&packer, "count"), s->count);
    if (s->is_metric) {
        td_pack_str(td_pack_key(&packer, "run"),
                    (td_str){s->name, td_info_run_size(td_object_of(s->info))});
    }
    if (s->count > 0) {
        td_pack_value(td_pack_key(&packer, "rows"), &s->rows, false);
    }
    return td_packer_finish(&packer, err);
}
