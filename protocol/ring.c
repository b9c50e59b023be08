/* The keys of records. */
#include "protocol/ring.h"

static void pack_field(td_packer *packer, td_row_field field)
{
    td_pack_str(packer, field.name);
    td_pack_text(packer, td_dtype_name(field.dtype));
    td_pack_shape(packer, &(td_shape){.rank = field.rank, .dims = field.dims}, false);
}

static void pack_creation(td_packer *packer, const td_row_key *key)
{
    if (key->definition.size > 0) {
        td_pack_bin(packer, key->definition.data, key->definition.size);
    } else {
        td_pack_bool(packer, key->create);
    }
}

void td_pack_row_key(td_packer *packer, const td_row_key *key)
{
    td_pack_array(packer, 4);
    pack_field(packer, (td_row_field){key->name, key->dtype, key->rank, key->dims});
    pack_creation(packer, key);
}

void td_pack_fields_key(td_packer *packer, const td_row_key *key, const td_row_field *fields,
                        size_t count)
{
    td_pack_array(packer, 3);
    td_pack_str(packer, key->name);
    td_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        td_pack_array(packer, 3);
        pack_field(packer, fields[i]);
    }
    pack_creation(packer, key);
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
