#include "relay/runs.h"

#include <stdio.h>
#include <xxhash.h>

#include "relay/joining.h"

#define PAGE_RUNS 200

/* A run is wanted if its name is, or "RUN/", or one of the metrics that `keys` has as its keys. */
static bool is_wanted(const char *pattern_text, td_str run, const td_item *keys)
{
    td_str pattern = td_str_from(pattern_text);
    char name[TD_NAME_MAX + 1];
    bool wanted = td_pattern_matches(pattern, run);
    for (size_t i = 0; !wanted && i <= td_item_count(keys); i++) {
        td_str key = i < td_item_count(keys) ? item_str(td_item_key(keys, i)) : TD_STR("");
        snprintf(name, sizeof name, "%.*s/%.*s", (int)run.size, run.data, (int)key.size, key.data);
        wanted = td_pattern_matches(pattern, td_str_from(name));
    }
    return wanted && !starts_with(run, OWN_PREFIX);
}

td_code runs_pack(const td_item *run, td_bytes *batch, td_error *err)
{
    static const char *const copied[] = {"attrs",  "status",  "error",
                                         "origin", "resumes", "created"};
    const td_item *metrics = td_item_get(run, "metrics");
    td_packer packer;
    td_packer_start(&packer, batch, SIZE_MAX / 2);
    td_pack_map(&packer, TD_COUNT(copied) + 3);
    td_pack_str(td_pack_key(&packer, "run"), item_str(td_item_get(run, "name")));
    for (size_t i = 0; i < TD_COUNT(copied); i++) {
        const msgpack_object *value = td_object_of(td_item_get(run, copied[i]));
        td_pack_object(td_pack_key(&packer, copied[i]), value ? value : &(msgpack_object){0});
    }
    td_pack_map(td_pack_key(&packer, "keys"), td_item_count(metrics));
    for (size_t i = 0; i < td_item_count(metrics); i++) {
        td_pack_object(&packer, td_object_of(td_item_key(metrics, i)));
        td_pack_nil(&packer);
    }
    td_pack_double(td_pack_key(&packer, "updated"), td_item_float(td_item_get(run, "updated")));
    return td_packer_finish(&packer, err);
}

static td_code take_run(const char *pattern, const td_item *run, names *sent, td_bytes *batch,
                        td_error *err)
{
    td_str name = item_str(td_item_get(run, "name"));
    const td_item *attrs = td_item_get(run, "attrs"), *metrics = td_item_get(run, "metrics");
    bool has_record =
        item_str(td_item_get(run, "status")).data || td_item_count(td_item_get(run, "resumes")) > 0;
    if ((td_item_count(attrs) == 0 && !has_record) || td_item_get(attrs, COLLECTED_ATTR) ||
        !is_wanted(pattern, name, metrics)) {
        return TD_OK;
    }
    named *known = names_add(sent, name);
    if (!known) {
        return td_fail_memory(err);
    }
    size_t start = batch->size;
    TD_TRY(runs_pack(run, batch, err));
    /* Its last number, `updated`, changes with every row. */
    uint64_t hash = XXH3_64bits(batch->data + start, batch->size - start - sizeof(double));
    if (hash == known->numbers[0]) {
        batch->size = start;
    }
    known->numbers[0] = hash;
    return TD_OK;
}

td_code runs_take(td_client *client, const char *pattern, names *sent, td_bytes *batch,
                  td_error *err)
{
    td_reply *page = NULL;
    td_code code = TD_OK;
    const td_item *after = NULL;
    do {
        td_reply *previous = page;
        page = NULL;
        code = td_client_runs(
            client, TD_ARGS(td_int("limit", PAGE_RUNS), td_item_arg("after", after)), &page, err);
        td_reply_release(previous);
        const td_item *runs = page ? td_reply_root(page) : NULL;
        for (size_t i = 0; code == TD_OK && i < td_item_count(runs); i++) {
            code = take_run(pattern, td_item_at(runs, i), sent, batch, err);
        }
        after = td_item_get(td_item_at(runs, PAGE_RUNS - 1), "name");
    } while (code == TD_OK && after);
    td_reply_release(page);
    return code;
}

td_code runs_store(sink *into, const char *host, const char *prefix, const td_item *entry,
                   td_error *err)
{
    td_str run = item_str(td_item_get(entry, "run"));
    TD_TRY(td_name_check(run, err));
    if (!is_wanted(into->config.pattern, run, td_item_get(entry, "keys"))) {
        return TD_OK;
    }
    char name[LABEL_MAX + TD_NAME_MAX + 2];
    snprintf(name, sizeof name, "%s%.*s", prefix, (int)run.size, run.data);
    return joining_add(into, name, host, entry, err);
}
