/* The keys of records. */
#include "protocol/ring.h"

void td_pack_row_key(td_packer *packer, const td_row_key *key)
{
    td_pack_array(packer, 4);
    td_pack_str(packer, key->name);
    td_pack_text(packer, td_dtype_name(key->dtype));
    td_pack_shape(packer, &(td_shape){.rank = key->rank, .dims = key->dims}, false);
    if (key->definition.size > 0) {
        td_pack_bin(packer, key->definition.data, key->definition.size);
    } else {
        td_pack_bool(packer, key->create);
    }
}

void td_pack_scalars_key(td_packer *packer, td_str run, const td_str *keys, size_t count,
                         td_str options)
{
    td_pack_array(packer, 3);
    td_pack_str(packer, run);
    td_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        td_pack_str(packer, keys[i]);
    }
    td_pack_raw(packer, options.data, options.size);
}
