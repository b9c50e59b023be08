#include "relay/runs.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/name.h"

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

static td_code take_run(const char *pattern, const td_item *run, names *sent, td_bytes *batch,
                        td_error *err)
{
    td_str name = item_str(td_item_get(run, "name"));
    const td_item *attrs = td_item_get(run, "attrs"), *metrics = td_item_get(run, "metrics");
    if (td_item_count(attrs) == 0 || td_item_get(attrs, COLLECTED_ATTR) ||
        !is_wanted(pattern, name, metrics)) {
        return TD_OK;
    }
    named *known = names_add(sent, name);
    if (!known) {
        return td_fail_memory(err);
    }
    size_t start = batch->size;
    td_packer packer;
    td_packer_start(&packer, batch, SIZE_MAX / 2);
    td_pack_map(&packer, 3);
    td_pack_str(td_pack_key(&packer, "run"), name);
    td_pack_object(td_pack_key(&packer, "attrs"), td_object_of(attrs));
    td_pack_map(td_pack_key(&packer, "keys"), td_item_count(metrics));
    for (size_t i = 0; i < td_item_count(metrics); i++) {
        td_pack_object(&packer, td_object_of(td_item_key(metrics, i)));
        td_pack_nil(&packer);
    }
    TD_TRY(td_packer_finish(&packer, err));
    uint64_t hash = XXH3_64bits(batch->data + start, batch->size - start);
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

td_code runs_store(td_client *client, const char *pattern, const char *prefix, const td_item *entry,
                   td_error *err)
{
    td_str run = item_str(td_item_get(entry, "run"));
    TD_TRY(td_name_check(run, err));
    if (!is_wanted(pattern, run, td_item_get(entry, "keys"))) {
        return TD_OK;
    }
    char name[LABEL_MAX + TD_NAME_MAX + 2];
    snprintf(name, sizeof name, "%s%.*s", prefix, (int)run.size, run.data);
    /* The mark comes first, so that a forwarder on this daemon never sees the attrs without it. */
    TD_TRY(
        td_client_set_run(client, name, TD_ARGS(td_bool(COLLECTED_ATTR, true)), NULL, NULL, err));
    return td_client_call(
        client, "set_run",
        TD_ARGS(td_text(NULL, name), td_item_arg(NULL, td_item_get(entry, "attrs"))), NULL, NULL,
        err);
}
