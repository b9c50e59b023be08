#include <inttypes.h>
#include <stdio.h>

#include "store/entry.h"
#include "store/family.h"
#include "store/resting.h"
#include "store/snapshot.h"
#include "store/stage.h"
#include "store/windows.h"

const char *td_kind_name(td_kind kind)
{
    return kind == TD_KIND_BUFFER ? "buffer" : kind == TD_KIND_METRIC ? "metric" : "accumulator";
}

td_code td_store_open(const td_store_config *config, td_store **store, td_error *err)
{
    td_budget *budget = config->budget;
    td_store *made = td_alloc(budget, sizeof *made);
    if (!made) {
        return td_fail_memory(err);
    }
    *made = (td_store){.config = *config,
                       .pool = td_block_pool_make(budget, config->max_descriptors),
                       .instance = td_random_seed(),
                       .runs.of_runs = true,
                       .next_key = 1,
                       .most_unwritten = SIZE_MAX,
                       .ids = {td_random_seed()}};
    made->config.work_budget = config->work_budget ? config->work_budget : budget;
    made->pool.context = config->context;
    made->pool.dispose = config->dispose;
    td_list_init(&made->resident);
    td_list_init(&made->held);
    td_list_init(&made->asked);
    td_list_init(&made->answered);
    td_list_init(&made->deletions[TD_RUNS].list);
    td_list_init(&made->deletions[TD_ENTRIES].list);
    for (size_t i = 0; i < TD_FAMILY_COUNT; i++) {
        td_list_init(&made->families[i].list);
    }
    if (!td_disk_init(&made->disk, config->data_dir, made->config.work_budget) ||
        !td_table_init(&made->entries.table, budget) || !td_table_init(&made->runs.table, budget) ||
        !td_table_init(&made->owners, budget) || !td_table_init(&made->writers, budget) ||
        !td_table_init(&made->deletions[TD_RUNS].names, budget) ||
        !td_table_init(&made->deletions[TD_ENTRIES].names, budget)) {
        td_store_close(made);
        return td_fail_memory(err);
    }
    *store = made;
    return TD_OK;
}

void td_store_close(td_store *store)
{
    store->pool.dispose = NULL;
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        td_entry_free(TD_OWNER(link, td_entry, tracked.link));
    }
    TD_LIST_FOREACH (link, &store->families[TD_RUNS].list) {
        td_run_free(store, TD_OWNER(link, td_run, tracked.link));
    }
    TD_LIST_FOREACH (link, &store->families[TD_WRITERS].list) {
        td_writer_free(store, TD_OWNER(link, td_writer, tracked.link));
    }
    td_deletions_free(store, TD_RUNS);
    td_deletions_free(store, TD_ENTRIES);
    td_disk_free(&store->disk);
    td_table_free(&store->writers);
    td_table_free(&store->owners);
    td_table_free(&store->runs.table);
    td_table_free(&store->entries.table);
    td_free(store->config.budget, store, sizeof *store);
}

size_t td_store_entry_count(const td_store *store)
{
    return store->families[TD_ENTRIES].count;
}

size_t td_store_run_count(const td_store *store)
{
    return store->families[TD_RUNS].count;
}

size_t td_store_persistent_bytes(const td_store *store)
{
    return store->persistent_bytes +
           (store->config.persist ? store->writers.count * TD_RECORD_OVERHEAD : 0);
}

td_entry *td_store_find(td_store *store, td_str name)
{
    td_entry *entry = td_entry_find(store, name);
    return entry && entry->exists ? entry : NULL;
}

td_code td_name_error(td_str name, td_code code, td_error *err)
{
    if (code != TD_OK) {
        td_error_prefix(err, "\"%.*s\"", TD_STR_ARG(name));
    }
    return code;
}

td_code td_entry_check_kind(const td_entry *entry, unsigned kinds, td_error *err)
{
    static const char *const expected[] = {
        [TD_KIND_BUFFER] = "a buffer",
        [TD_KIND_METRIC] = "a metric",
        [TD_KIND_ACCUMULATOR] = "an accumulator",
        [TD_KINDS_WITH_ROWS] = "a buffer or a metric",
        [TD_KIND_BUFFER | TD_KIND_ACCUMULATOR] = "a buffer or an accumulator",
        [TD_KIND_METRIC | TD_KIND_ACCUMULATOR] = "a metric or an accumulator",
    };
    if (entry->kind & kinds) {
        return TD_OK;
    }
    return td_fail(err, TD_ERR_INVALID, "expected %s, but it is %s", expected[kinds],
                   expected[entry->kind]);
}

static void format_id(uint64_t id, char text[TD_ID_SIZE])
{
    snprintf(text, TD_ID_SIZE, "%016" PRIx64, id);
}

static td_code fail_missing(td_store *store, td_str name, td_error *err)
{
    td_run *run = td_run_find(store, name);
    if (!run || !run->exists) {
        return td_fail(err, TD_ERR_NOT_FOUND, "there is no such buffer");
    }
    if (td_list_empty(&run->metrics)) {
        return td_fail(err, TD_ERR_NOT_FOUND,
                       "there is no such buffer, but a run of that name, with no metrics yet");
    }
    td_str metric = td_entry_name(TD_OWNER(run->metrics.next, td_entry, siblings));
    return td_fail(err, TD_ERR_NOT_FOUND,
                   "there is no such buffer, but a run of that name; name one of its metrics, "
                   "such as \"%.*s\"",
                   TD_STR_ARG(metric));
}

td_code td_store_get(td_store *store, td_str name, unsigned kinds, td_str id, td_entry **entry,
                     td_error *err)
{
    td_entry *found = td_store_find(store, name);
    if (!found || td_entry_is_doomed(found)) {
        return td_name_error(name, fail_missing(store, name, err), err);
    }
    if (id.data) {
        char text[TD_ID_SIZE];
        format_id(found->id, text);
        if (!td_str_is(id, text)) {
            return td_fail(err, TD_ERR_NOT_FOUND,
                           "\"%.*s\": the id \"%.*s\" is stale: it is now %s", TD_STR_ARG(name),
                           TD_STR_ARG(id), text);
        }
    }
    TD_TRY(td_name_error(name, td_entry_check_kind(found, kinds, err), err));
    *entry = found;
    return TD_OK;
}

uint64_t td_entry_key(const td_entry *entry)
{
    return entry->key;
}

td_entry *td_store_find_same(td_store *store, td_str name, uint64_t key)
{
    td_entry *entry = td_store_find(store, name);
    return entry && entry->key == key && !td_entry_is_doomed(entry) ? entry : NULL;
}

int64_t td_entry_max_rows(const td_entry *entry)
{
    return entry->max_rows;
}

const td_spec *td_entry_spec(const td_entry *entry)
{
    return entry->spec;
}

int64_t td_entry_progress(const td_entry *entry)
{
    return entry->size + (entry->kind == TD_KIND_ACCUMULATOR ? 0 : entry->first);
}

const td_settings *td_entry_settings(const td_entry *entry)
{
    return entry->settings ? entry->settings : &td_no_settings;
}

td_standing td_entry_standing(const td_entry *entry)
{
    return (td_standing){entry->kind, entry->first, entry->size};
}

void td_entry_id(const td_entry *entry, char text[TD_ID_SIZE])
{
    format_id(entry->id, text);
}

void td_entry_info(const td_entry *entry, td_info *info)
{
    *info = (td_info){
        .name = td_entry_name(entry),
        .kind = entry->kind,
        .spec = entry->spec,
        .size = entry->size,
        .total = entry->first + entry->size,
        .capacity = entry->capacity,
        .max_rows = entry->max_rows,
        .op = entry->op,
        .disk = entry->resting ? entry->resting->disk_size : 0,
        .memory = (entry->rows ? td_rowset_held(entry->rows) : 0) + entry->state_size +
                  td_sumtree_size(entry->priorities),
        .persist = entry->persist,
        .created = entry->created,
        .updated = entry->updated,
        .settings = entry->settings,
        .highest_priority = entry->priorities ? entry->priorities->highest : 0,
    };
    info->attrs = td_rewound_read(entry, &info->rewound);
    info->bytes = info->memory + td_entry_unloaded_size(entry);
    info->memory += td_windows_size(entry->windows);
    format_id(entry->id, info->id);
    if (entry->metric) {
        info->run = td_run_name(entry->metric->run);
        info->key =
            (td_str){info->name.data + info->run.size + 1, info->name.size - info->run.size - 1};
    }
}

td_code td_store_list(td_store *store, const td_page *page, td_arena *arena, td_entry ***entries,
                      size_t *count, td_error *err)
{
    td_named **items = NULL;
    TD_TRY(td_index_page(&store->entries, page, arena, &items, count, err));
    *entries = TD_ARENA_NEW(arena, td_entry *, *count);
    if (!*entries) {
        return td_fail_memory(err);
    }
    for (size_t i = 0; i < *count; i++) {
        (*entries)[i] = TD_OWNER(items[i], td_entry, named);
    }
    return TD_OK;
}
