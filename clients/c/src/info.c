#include "client/info.h"

static td_str text_at(const msgpack_object *map, const char *key)
{
    td_str text = {0};
    const msgpack_object *value = map ? td_object_get(map, key) : NULL;
    if (value) {
        td_object_text(value, &text);
    }
    return text;
}

static bool is_run_of(td_str run, td_str name)
{
    return run.size > 0 && run.size < name.size && name.data[run.size] == '/' &&
           memcmp(run.data, name.data, run.size) == 0;
}

size_t td_info_run_size(const msgpack_object *info)
{
    td_str name = text_at(info, "name"), run = text_at(info, "run");
    if (!run.data) { /* tensord 1.0 tells it only in an attr, which a user may have changed */
        run = text_at(td_object_get(info, "attrs"), "run");
    }
    if (is_run_of(run, name)) {
        return run.size;
    }
    const char *slash = name.size > 1 ? memchr(name.data + 1, '/', name.size - 1) : NULL;
    return slash ? (size_t)(slash - name.data) : 0;
}
