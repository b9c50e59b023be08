#include "daemon/methods/portion.h"

td_portion td_call_portion(const td_call *call, size_t *memory)
{
    const td_server *server = call->server;
    td_sieve sieve = td_rights_sieve(&call->connection->rights);
    if (sieve.passes) {
        td_portion portion = td_store_portion(call->store, sieve);
        *memory = portion.memory;
        return portion;
    }
    *memory = server->memory.used;
    return (td_portion){td_store_entry_count(call->store), td_store_run_count(call->store),
                        server->stored.used,
                        server->durability ? td_durability_disk_used(server->durability) : 0};
}

static bool is_shown(const td_quota *quota, const td_rights *rights)
{
    return rights->on_all >= TD_READ || td_rights_hold(rights, quota->covers.context);
}

static void pack_cap(td_packer *packer, const char *key, size_t most)
{
    if (most == SIZE_MAX) {
        td_pack_nil(td_pack_key(packer, key));
    } else {
        td_pack_uint(td_pack_key(packer, key), most);
    }
}

void td_pack_caps(td_packer *packer, const td_grants *grants, const td_rights *rights)
{
    const td_quota *quotas = TD_ITEMS(grants->quotas, td_quota);
    size_t count = TD_ITEM_COUNT(grants->quotas, td_quota), shown = 0;
    for (size_t i = 0; i < count; i++) {
        shown += is_shown(&quotas[i], rights);
    }
    td_pack_map(packer, shown);
    for (size_t i = 0; i < count; i++) {
        if (is_shown(&quotas[i], rights)) {
            td_pack_map(td_pack_key(packer, quotas[i].name), 4);
            td_pack_uint(td_pack_key(packer, "memory"), quotas[i].used.memory);
            pack_cap(packer, "max_memory", quotas[i].most.memory);
            td_pack_uint(td_pack_key(packer, "disk"), quotas[i].used.disk);
            pack_cap(packer, "max_disk", quotas[i].most.disk);
        }
    }
}
