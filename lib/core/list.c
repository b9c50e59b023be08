#include "base/name.h"
#include "core/call.h"

static td_code list(td_core *core, td_str pattern, td_tensor **names, td_error *err)
{
    td_entry **entries = NULL;
    size_t count = 0;
    td_page all = {.pattern = pattern, .limit = INT64_MAX};
    TD_TRY(td_store_list(core->store, &all, &core->arena, &entries, &count, err));
    const char **texts = TD_ARENA_NEW(&core->arena, const char *, count);
    size_t *sizes = TD_ARENA_NEW(&core->arena, size_t, count);
    if (!texts || !sizes) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        td_info info;
        td_entry_info(entries[i], &info);
        texts[i] = info.name.data;
        sizes[i] = info.name.size;
    }
    return td_tensor_new_text(TD_STRING, 1, &(int64_t){(int64_t)count}, texts, sizes, names, err);
}

td_code td_core_list(td_core *core, const char *pattern, td_tensor **names, td_error *err)
{
    TD_TRY(td_core_require(core, "a core", err));
    TD_TRY(td_pattern_check(td_str_from(pattern), err));
    pthread_mutex_lock(&core->lock);
    td_code code = list(core, td_str_from(pattern), names, err);
    td_arena_reset(&core->arena);
    pthread_mutex_unlock(&core->lock);
    return code;
}
