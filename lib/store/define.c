/* Writes to what any entry has: its existence, spec, attrs and id. */
#include <inttypes.h>

#include "store/entry.h"
#include "store/family.h"
#include "store/stage.h"

#define DEFAULT_CAPACITY 16

td_code td_stage_create(td_change *change, const td_definition *definition, uint64_t key,
                        uint64_t owner, td_entry **entry, td_error *err)
{
    td_definition *kept = td_arena_copy(change->arena, definition, sizeof *definition);
    td_entry *made = kept ? td_entry_create(change->store, definition, key, owner) : NULL;
    if (!made) {
        return td_fail_memory(err);
    }
    td_effect *effect = td_stage_on(change, TD_EFFECT_CREATE, made);
    if (!effect) {
        td_entry_free(made);
        return td_fail_memory(err);
    }
    kept->name = td_entry_name(made);
    kept->spec = made->spec;
    kept->attrs = td_attrset_view(made->attrs);
    kept->settings = made->settings;
    effect->create = kept;
    *entry = made;
    return TD_OK;
}

void td_apply_create(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry_publish(effect->target, effect->time);
}

void td_abandon_create(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry_free(effect->target);
}

td_code td_stage_new_entry(td_change *change, td_definition definition, td_attrs update,
                           uint64_t owner, td_entry **entry, td_error *err)
{
    td_store *store = change->store;
    const td_limits *limits = &store->config.limits;
    if (store->entries.table.count >= limits->max_buffers) {
        return td_fail_limit(err, "max_buffers", limits->max_buffers,
                             store->entries.table.count + 1,
                             "there may be at most %zu buffers (max_buffers)", limits->max_buffers);
    }
    TD_TRY(td_attrs_merge(definition.attrs, update, limits->max_attrs, change->arena,
                          &definition.attrs, err));
    definition.id = td_random_next(&store->ids);
    definition.created = change->now;
    definition.persist = definition.persist && store->config.persist && !owner;
    if (definition.kind == TD_KIND_ACCUMULATOR) {
        definition.capacity = 0;
        definition.persist &=
            !definition.persist_if_small || td_accumulator_is_small(definition.spec);
    } else if (definition.capacity == 0) {
        definition.capacity = DEFAULT_CAPACITY;
    }
    if (definition.max_rows > 0) {
        definition.capacity = TD_MIN(definition.capacity, definition.max_rows);
    }
    return td_stage_create(change, &definition, store->next_key++, owner, entry, err);
}

static td_code check_existing(const td_entry *entry, const td_spec *spec,
                              const td_create_options *options, td_error *err)
{
    if (!options->exist_ok) {
        return td_fail(err, TD_ERR_EXISTS, "this %s already exists", td_kind_name(entry->kind));
    }
    if (options->op && !entry->op) {
        return td_fail(err, TD_ERR_EXISTS, "it exists as a %s, not an accumulator",
                       td_kind_name(entry->kind));
    }
    if (options->op && options->op != entry->op) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with op %s, not %s", td_op_name(entry->op),
                       td_op_name(options->op));
    }
    if (options->max_rows && !entry->max_rows) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with no max_rows, not %" PRId64,
                       options->max_rows);
    }
    if (options->max_rows && options->max_rows != entry->max_rows) {
        return td_fail(err, TD_ERR_EXISTS, "it exists with max_rows %" PRId64 ", not %" PRId64,
                       entry->max_rows, options->max_rows);
    }
    TD_TRY(td_settings_check_same(entry->settings, options->settings, err));
    return td_spec_check_compatible(entry->spec, spec, err);
}

td_code td_stage_definition(td_change *change, td_str name, const td_spec *spec,
                            const td_create_options *options, td_entry **entry, td_error *err)
{
    if (options->capacity < 0 || options->max_rows < 0) {
        return td_fail(err, TD_ERR_INVALID, "expected a capacity and max_rows of at least 1");
    }
    if (options->op && options->max_rows) {
        return td_fail(err, TD_ERR_INVALID, "an accumulator (op) cannot have max_rows");
    }
    TD_TRY(td_spec_check(spec, &change->store->config.limits, err));
    if (options->op == TD_OP_QUANTILES) {
        TD_TRY(td_sketch_check_spec(spec, err));
        spec = &td_sketch_spec;
    } else if (options->op) {
        TD_TRY(td_fold_check_spec(spec, options->op, err));
    }
    *entry = td_store_find(change->store, name);
    if (*entry) {
        return check_existing(*entry, spec, options, err);
    }
    if (options->op && !td_settings_need_no_rows(options->settings)) {
        return td_fail(err, TD_ERR_INVALID, "an accumulator (op) cannot have a buffer's settings");
    }
    TD_TRY(td_settings_check(options->settings, spec, options->max_rows, err));
    td_definition definition = {
        .name = name,
        .kind = options->op ? TD_KIND_ACCUMULATOR : TD_KIND_BUFFER,
        .spec = spec,
        .capacity = options->capacity,
        .max_rows = options->max_rows,
        .op = options->op,
        .persist = options->persist != TD_NO,
        .persist_if_small = options->op && options->persist == TD_BY_DEFAULT,
        .settings = options->settings,
    };
    return td_stage_new_entry(change, definition, options->attrs, options->owner, entry, err);
}

td_code td_prepare_create(td_change *change, td_str name, const td_spec *spec,
                          const td_create_options *options, td_error *err)
{
    td_entry *entry = NULL;
    return td_prepared(change, name, td_stage_definition(change, name, spec, options, &entry, err),
                       err);
}

typedef struct new_spec {
    size_t size;
    td_rowset *rows; /* to take over the entry's, if it has any */
} new_spec;

td_code td_stage_spec(td_change *change, td_entry *entry, const td_spec *spec, td_error *err)
{
    TD_TRY(td_settings_check_spec(entry->settings, spec, err));
    new_spec *fresh = td_arena_zeroed(change->arena, 1, sizeof *fresh);
    td_effect *effect = fresh ? td_stage_on(change, TD_EFFECT_SPEC, entry) : NULL;
    if (!effect) {
        return td_fail_memory(err);
    }
    effect->reserved = fresh;
    effect->spec = td_spec_keep(change->store, entry->kind, spec, &fresh->size);
    fresh->rows = entry->rows ? td_rowset_create(&change->store->pool, spec) : NULL;
    return effect->spec && (fresh->rows || !entry->rows) ? TD_OK : td_fail_memory(err);
}

void td_apply_spec(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    const new_spec *fresh = effect->reserved;
    if (fresh->rows) {
        td_rowset_transfer(&store->pool, entry->rows, fresh->rows);
        entry->rows = fresh->rows;
    }
    td_spec_release(store, entry->spec, entry->spec_size);
    entry->spec = effect->spec;
    entry->spec_size = fresh->size;
    entry->persist &= !entry->persist_if_small || td_accumulator_is_small(entry->spec);
    td_entry_touch(entry, effect->time, false);
}

void td_abandon_spec(td_store *store, const td_effect *effect)
{
    const new_spec *fresh = effect->reserved;
    td_rowset_free(&store->pool, fresh->rows);
    td_spec_release(store, effect->spec, fresh->size);
}

static td_code set_shape(td_change *change, td_entry *entry, td_member_keys field,
                         const td_shape *shape, td_error *err)
{
    const td_spec *spec = NULL;
    TD_TRY(td_spec_with_shape(entry->spec, field, shape, &change->store->config.limits,
                              change->arena, &spec, err));
    TD_TRY(td_entry_check_rows(entry, (td_member_keys){0}, spec, change->arena, err));
    return td_stage_spec(change, entry, spec, err);
}

static td_code get(td_change *change, td_str name, unsigned kinds, td_entry **entry, td_error *err)
{
    td_code code = td_store_get(change->store, name, kinds, (td_str){0}, entry, err);
    return td_prepared(change, (td_str){0}, code, err);
}

td_code td_prepare_set_shape(td_change *change, td_str name, td_member_keys field,
                             const td_shape *shape, td_error *err)
{
    td_entry *entry = NULL;
    TD_TRY(get(change, name, TD_KIND_BUFFER, &entry, err));
    return td_prepared(change, name, set_shape(change, entry, field, shape, err), err);
}

td_code td_stage_attrs(td_change *change, td_entry *entry, td_attrs attrs, td_error *err)
{
    td_effect *effect = td_stage_on(change, TD_EFFECT_ATTRS, entry);
    td_attrset *set = NULL;
    if (!effect || !td_attrset_create(change->store->config.budget, attrs, &set)) {
        return td_fail_memory(err);
    }
    effect->attrs = td_attrset_view(set);
    effect->reserved = set;
    return TD_OK;
}

void td_apply_attrs(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_attrset_free(store->config.budget, entry->attrs);
    entry->attrs = effect->reserved;
    td_entry_touch(entry, effect->time, false);
}

void td_abandon_attrs(td_store *store, const td_effect *effect)
{
    td_attrset_free(store->config.budget, effect->reserved);
}

td_code td_stage_attrs_update(td_change *change, td_entry *entry, td_attrs update, td_error *err)
{
    if (update.count == 0) {
        return TD_OK;
    }
    td_attrs merged;
    TD_TRY(td_attrs_merge(td_attrset_view(entry->attrs), update,
                          change->store->config.limits.max_attrs, change->arena, &merged, err));
    return td_stage_attrs(change, entry, merged, err);
}

td_code td_prepare_set_attrs(td_change *change, td_str name, td_attrs update, td_error *err)
{
    td_entry *entry = NULL;
    TD_TRY(get(change, name, TD_ALL_KINDS, &entry, err));
    return td_prepared(change, name, td_stage_attrs_update(change, entry, update, err), err);
}

td_code td_prepare_delete(td_change *change, td_str name, td_error *err)
{
    td_entry *entry = td_store_find(change->store, name);
    change->outcome = entry != NULL;
    if (entry && !td_stage_on(change, TD_EFFECT_DELETE, entry)) {
        return td_prepared(change, name, td_fail_memory(err), err);
    }
    return TD_OK;
}

void td_apply_delete(td_store *store, const td_effect *effect)
{
    (void)store;
    td_entry_delete(effect->target, effect->time);
}

void td_store_delete_owned(td_store *store, uint64_t owner)
{
    td_str key = {(const char *)&owner, sizeof owner};
    for (td_table_link *link = NULL; (link = td_table_find(&store->owners, key));) {
        td_entry_delete(TD_OWNER(((td_owner *)link)->entries.next, td_entry, siblings), 0);
    }
}

void td_store_visit_owned(td_store *store, uint64_t owner,
                          void (*visit)(void *context, td_str name), void *context)
{
    const td_owner *found =
        (td_owner *)td_table_find(&store->owners, (td_str){(const char *)&owner, sizeof owner});
    if (found) {
        TD_LIST_FOREACH (link, &found->entries) {
            visit(context, td_entry_name(TD_OWNER(link, td_entry, siblings)));
        }
    }
}

td_code td_prepare_renew_ids(td_change *change, td_error *err)
{
    td_effect *effect = td_stage(change, TD_EFFECT_RENEW_IDS, NULL, change->store->config.persist);
    if (!effect) {
        return td_prepared(change, (td_str){0}, td_fail_memory(err), err);
    }
    effect->salt = td_random_next(&change->store->ids);
    return TD_OK;
}

void td_apply_renew_ids(td_store *store, const td_effect *effect)
{
    TD_LIST_FOREACH (link, &store->families[TD_ENTRIES].list) {
        td_entry *entry = TD_OWNER(link, td_entry, tracked.link);
        td_family_preserve(store, TD_ENTRIES, &entry->tracked);
        entry->id ^= effect->salt;
        if (store->config.on_touch) {
            store->config.on_touch(store->config.context, td_entry_name(entry), true);
        }
    }
}
