/* Keeps each run's life. An effect has only the part of each list that changed, so that the journal
 * grows no faster than a job's ranks. */
#include "store/family.h"
#include "store/life_state.h"
#include "store/stage.h"

const char *td_run_status_name(td_run_status status)
{
    static const char *const names[] = {NULL, "running", "finished", "failed", "crashed"};
    return names[status];
}

const td_run_life *td_run_life_of(const td_run *run)
{
    static const td_run_life none;
    return run && run->life ? &run->life->life : &none;
}

static size_t list_size(const td_run_life *life, td_life_list_id list)
{
    return life->lists[list].count * td_life_item_size(list);
}

static size_t contents_size(const td_run_life *life)
{
    size_t size = 0;
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        size += list_size(life, i);
    }
    for (size_t i = 0; i < TD_LIFE_TEXT_COUNT; i++) {
        size += life->texts[i].size;
    }
    return size;
}

static const char *put(char **next, const void *data, size_t size)
{
    if (size > 0) {
        memcpy(*next, data, size);
    }
    *next += size;
    return *next - size;
}

/* The lists come widest first, which keeps them aligned. */
static td_run_life copy_into(td_run_life life, char *next)
{
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        life.lists[i].items = put(&next, life.lists[i].items, list_size(&life, i));
    }
    for (size_t i = 0; i < TD_LIFE_TEXT_COUNT; i++) {
        life.texts[i].data = put(&next, life.texts[i].data, life.texts[i].size);
    }
    return life;
}

static td_kept_life *keep(td_budget *budget, td_run *run, const td_run_life *life)
{
    size_t count = life->lists[TD_HOLDERS].count;
    size_t size = sizeof(td_kept_life) + count * sizeof(td_holder_signs) + contents_size(life);
    td_kept_life *kept = td_alloc(budget, size);
    if (!kept) {
        return NULL;
    }
    td_holder_signs *signs = (td_holder_signs *)(kept + 1);
    *kept =
        (td_kept_life){copy_into(*life, (char *)(signs + count)), signs, .run = run, .size = size};
    td_list_init(&kept->held_link);
    td_life_list before = td_run_life_of(run)->lists[TD_HOLDERS];
    const td_run_holder *old = before.items, *holders = life->lists[TD_HOLDERS].items;
    for (size_t i = 0; i < count; i++) {
        bool stays =
            i < before.count && old[i].id == holders[i].id && old[i].state == holders[i].state;
        signs[i] = stays ? run->life->signs[i] : (td_holder_signs){0};
    }
    return kept;
}

void td_life_free(td_store *store, td_kept_life *kept)
{
    if (kept) {
        td_list_remove(&kept->held_link);
        td_attrset_free(store->config.budget, kept->attrs);
        td_free(store->config.budget, kept, kept->size);
    }
}

td_code td_life_edit(td_change *change, td_run_life *life, td_life_list_id list, size_t more,
                     void *items, td_error *err)
{
    size_t count = life->lists[list].count + more;
    char *copy = td_arena_array(change->arena, count, td_life_item_size(list)), *next = copy;
    if (!copy) {
        return td_fail_memory(err);
    }
    put(&next, life->lists[list].items, list_size(life, list));
    life->lists[list] = (td_life_list){copy, count};
    memcpy(items, &copy, sizeof copy);
    return TD_OK;
}

static bool item_differs(const td_run_life *old, const td_run_life *life, size_t list, size_t index)
{
    size_t size = td_life_item_size(list);
    return index >= old->lists[list].count ||
           memcmp((const char *)old->lists[list].items + index * size,
                  (const char *)life->lists[list].items + index * size, size) != 0;
}

/* Narrows the effect's lists, and returns whether anything differs. */
static bool keep_differences(const td_run_life *old, td_life_effect *effect)
{
    td_run_life *life = &effect->life;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): these are the bytes on the disk */
    bool differs = memcmp(&old->figures, &life->figures, sizeof life->figures) != 0;
    for (size_t i = 0; i < TD_LIFE_TEXT_COUNT; i++) {
        differs |= !td_str_equal(old->texts[i], life->texts[i]);
    }
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        size_t first = 0, end = effect->totals[i] = life->lists[i].count;
        while (first < end && !item_differs(old, life, i, first)) {
            first++;
        }
        while (first < end && !item_differs(old, life, i, end - 1)) {
            end--;
        }
        effect->firsts[i] = first;
        life->lists[i] = (td_life_list){
            (const char *)life->lists[i].items + first * td_life_item_size(i), end - first};
        differs |= first < end || effect->totals[i] != old->lists[i].count;
    }
    return differs;
}

static bool keep_attrs(td_change *change, td_budget *budget, td_kept_life *kept)
{
    td_attr status = {TD_STR("status"), td_str_from(td_run_status_name(kept->life.figures.status)),
                      TD_ATTR_TEXT};
    td_attrs merged;
    td_error only_memory;
    return td_attrs_merge(td_attrset_view(kept->run->attrs), (td_attrs){&status, 1}, SIZE_MAX,
                          change->arena, &merged, &only_memory) == TD_OK &&
           td_attrset_create(budget, merged, &kept->attrs);
}

/* A held run must be able to end in a store that is full, so it may take of the reserve. What it
 * replaces gives about as much back. */
static td_kept_life *reserve(td_change *change, td_run *run, const td_run_life *life,
                             bool writes_attr)
{
    td_budget *stored = change->store->config.budget;
    td_budget wider = {.parent = stored, .headroom = stored ? stored->headroom / 2 : 0};
    td_budget *budget = stored && td_run_is_held(run) ? &wider : stored;
    td_kept_life *kept = keep(budget, run, life);
    bool whole = kept && (!writes_attr || keep_attrs(change, budget, kept));
    if (!whole) {
        td_life_free(change->store, kept);
    }
    return whole ? kept : NULL;
}

td_code td_stage_life(td_change *change, td_run *run, const td_run_life *life, bool writes_attr,
                      td_error *err)
{
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        if (life->lists[i].count > TD_LIFE_LIST_MAX) {
            return td_fail(err, TD_ERR_LIMIT, "a run keeps at most %d %s", TD_LIFE_LIST_MAX,
                           i == TD_RESUMES ? "resumes" : "workers");
        }
    }
    td_store *store = change->store;
    td_kept_life *kept = reserve(change, run, life, writes_attr);
    td_life_effect *data = TD_ARENA_NEW(change->arena, td_life_effect, 1);
    td_effect *effect = NULL;
    if (kept && data) {
        *data = (td_life_effect){td_run_name(run), kept->life, .writes_attr = writes_attr};
        if (!keep_differences(td_run_life_of(run), data) && !writes_attr) {
            td_life_free(store, kept);
            return TD_OK;
        }
        effect = td_stage(change, TD_EFFECT_LIFE, run, store->config.persist);
    }
    if (!effect) {
        td_life_free(store, kept);
        return td_fail_memory(err);
    }
    effect->life = data;
    effect->reserved = kept;
    return TD_OK;
}

static bool is_sound(const td_life_effect *effect, const td_run_life *old)
{
    const td_run_life *life = &effect->life;
    bool sound = life->figures.status <= TD_RUN_CRASHED &&
                 (life->figures.status != TD_RUN_UNKNOWN || !effect->writes_attr);
    for (size_t i = 0; i < TD_LIFE_TEXT_COUNT; i++) {
        sound &= life->texts[i].size <= TD_LIFE_TEXT_MAX && td_utf8_valid(life->texts[i]);
    }
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        size_t had = old->lists[i].count, end = effect->firsts[i] + life->lists[i].count;
        sound &= effect->firsts[i] <= had && end <= effect->totals[i] &&
                 effect->totals[i] <= TD_MAX(had, end);
    }
    return sound;
}

td_code td_stage_life_effect(td_change *change, const td_life_effect *given, td_error *err)
{
    td_run *run = td_run_find(change->store, given->run);
    if (!run || !is_sound(given, td_run_life_of(run))) {
        return td_fail(err, TD_ERR_INVALID, "a run's status does not fit what came before it");
    }
    td_run_life life = given->life;
    for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
        char *items = NULL;
        life.lists[i] = td_run_life_of(run)->lists[i];
        life.lists[i].count = TD_MIN(life.lists[i].count, given->totals[i]);
        TD_TRY(td_life_edit(change, &life, i, given->totals[i] - life.lists[i].count, &items, err));
        items += given->firsts[i] * td_life_item_size(i);
        put(&items, given->life.lists[i].items, list_size(&given->life, i));
    }
    return td_stage_life(change, run, &life, given->writes_attr, err);
}

void td_apply_life(td_store *store, const td_effect *effect)
{
    td_run *run = effect->target;
    td_kept_life *kept = effect->reserved;
    td_family_preserve(store, TD_RUNS, &run->tracked);
    store->persistent_bytes -= td_run_persistent_bytes(store, run);
    td_life_free(store, run->life);
    run->life = kept;
    if (kept->attrs) {
        td_attrset_free(store->config.budget, run->attrs);
        run->attrs = kept->attrs;
        kept->attrs = NULL;
    }
    const td_run_holder *holders = kept->life.lists[TD_HOLDERS].items;
    for (size_t i = 0; i < kept->life.lists[TD_HOLDERS].count && !td_run_is_held(run); i++) {
        if (holders[i].state == TD_HOLDER_LIVE) {
            td_list_push(&store->held, &kept->held_link);
        }
    }
    run->updated = TD_MAX(run->updated, effect->time);
    store->persistent_bytes += td_run_persistent_bytes(store, run);
    td_run_recharge(store, run);
    td_family_note_change(store, TD_RUNS, &run->tracked, td_run_name(run));
}

void td_abandon_life(td_store *store, const td_effect *effect)
{
    td_life_free(store, effect->reserved);
}

const td_life_effect *td_life_capture(const td_run *run, td_arena *arena)
{
    const td_run_life *life = td_run_life_of(run);
    td_str name = td_run_name(run);
    size_t size = contents_size(life);
    td_life_effect *effect = td_arena_alloc(arena, sizeof *effect + size + name.size);
    if (effect) {
        char *contents = (char *)(effect + 1);
        *effect =
            (td_life_effect){.run = {memcpy(contents + size, name.data, name.size), name.size},
                             .life = copy_into(*life, contents)};
        for (size_t i = 0; i < TD_LIFE_LIST_COUNT; i++) {
            effect->totals[i] = life->lists[i].count;
        }
    }
    return effect;
}

bool td_store_visit_held(td_store *store, void (*visit)(void *context, td_str run), void *context)
{
    td_list due;
    td_list_init(&due);
    td_list_splice(&due, &store->held);
    for (td_list *link = NULL; (link = td_list_pop(&due));) {
        td_list_push(&store->held, link);
        visit(context, td_run_name(TD_OWNER(link, td_kept_life, held_link)->run));
    }
    return !td_list_empty(&store->held);
}

void td_store_visit_held_by(td_store *store, int32_t pid, uint64_t connection,
                            void (*visit)(void *context, td_str run), void *context)
{
    TD_LIST_FOREACH (link, &store->held) {
        const td_kept_life *kept = TD_OWNER(link, td_kept_life, held_link);
        const td_run_holder *holders = kept->life.lists[TD_HOLDERS].items;
        for (size_t i = 0; i < kept->life.lists[TD_HOLDERS].count; i++) {
            if (holders[i].state == TD_HOLDER_LIVE &&
                ((pid > 0 && holders[i].pid == pid) || kept->signs[i].connection == connection)) {
                visit(context, td_run_name(kept->run));
                break;
            }
        }
    }
}
