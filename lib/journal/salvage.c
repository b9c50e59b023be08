#include "journal/salvage.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "query/fold.h"
#include "store/drift.h"
#include "store/runs.h"

#define REPORTS_MAX 20

/* False if memory ran out. */
static bool describe(const td_value *rows, td_arena *arena, td_spec *spec)
{
    *spec = (td_spec){.structure = rows->structure, .count = rows->count, .names = rows->names};
    if (rows->structure != TD_ARRAY) {
        td_spec *members = TD_ARENA_NEW(arena, td_spec, rows->count);
        for (size_t i = 0; members && i < rows->count; i++) {
            if (!describe(&rows->members[i], arena, &members[i])) {
                return false;
            }
        }
        return (spec->members = members) != NULL;
    }
    const td_array *array = &rows->array;
    spec->dtype = array->dtype;
    spec->shape = (td_shape){.rank = array->rank - 1, .dims = array->dims + 1};
    if (!array->layout) {
        return true;
    }
    uint8_t *layout = TD_ARENA_NEW(arena, uint8_t, (size_t)array->rank);
    for (int i = 0; layout && i < spec->shape.rank; i++) {
        layout[i] = array->layout[i] - 1;
    }
    return (spec->layout = layout) != NULL;
}

/* Gives rows the definition, or the settled spec, that was lost. */
static td_code make_home(td_salvage *salvage, const td_effect *append, td_error *err)
{
    td_player *player = &salvage->player;
    td_spec spec;
    if (!describe(append->append.rows, &player->arena, &spec)) {
        return td_fail_memory(err);
    }
    td_effect home = {.type = TD_EFFECT_SPEC, .key = append->key, .time = append->time};
    if (td_replay_spec(player->replay, append->key)) {
        home.spec = &spec;
        return td_replay_apply(player->replay, &home, err);
    }
    char name[sizeof TD_LOST_AND_FOUND + 20];
    snprintf(name, sizeof name, TD_LOST_AND_FOUND "%" PRIu64, append->key);
    td_definition definition = {.name = td_str_from(name),
                                .kind = TD_KIND_BUFFER,
                                .id = td_random_seed(),
                                .spec = &spec,
                                .capacity = 1,
                                .persist = true,
                                .created = append->time};
    home.type = TD_EFFECT_CREATE;
    home.create = &definition;
    TD_TRY(td_replay_apply(player->replay, &home, err));
    salvage->report("rows whose buffer's definition is lost are kept in the buffer %s", name);
    return TD_OK;
}

static td_code make_run(td_salvage *salvage, const td_effect *create, td_error *err)
{
    td_str name = {create->create->name.data, create->create->run_size};
    td_attrs attrs;
    td_error missing;
    if (td_store_run_attrs(salvage->store, name, &attrs, &missing) != TD_ERR_NOT_FOUND) {
        return err->code;
    }
    td_effect run = {.type = TD_EFFECT_RUN,
                     .time = create->time,
                     .run = {.name = name, .created = create->time}};
    return td_replay_apply(salvage->player.replay, &run, err);
}

static td_code rescue(td_salvage *salvage, const td_effect *refused, td_error *err)
{
    td_effect effect = *refused;
    td_replay *replay = salvage->player.replay;
    if (effect.type == TD_EFFECT_APPEND) {
        TD_TRY(make_home(salvage, &effect, err));
    } else if (effect.type == TD_EFFECT_CREATE && effect.create->kind == TD_KIND_METRIC) {
        TD_TRY(make_run(salvage, &effect, err));
    } else if (effect.type == TD_EFFECT_CHUNKS || effect.type == TD_EFFECT_STREAMS) {
        /* The rows came as appends too, and stay as those left them. */
        return td_replay_spec(replay, effect.key) ? TD_OK : err->code;
    } else {
        return err->code;
    }
    return td_replay_apply(replay, &effect, err);
}

static td_code on_refusal(td_player *player, const td_effect *effect, td_error *err)
{
    td_salvage *salvage = TD_OWNER(player, td_salvage, player);
    salvage->refused++;
    td_code code = rescue(salvage, effect, err);
    if (!td_player_found_damage(code)) {
        return code;
    }
    if (salvage->dropped++ < REPORTS_MAX) {
        salvage->report("dropped a write that depends on what is lost: %s", err->message);
    }
    return TD_OK;
}

static td_code vet(td_player *player, const td_effect *effect, td_error *err)
{
    td_salvage *salvage = TD_OWNER(player, td_salvage, player);
    if (effect->type == TD_EFFECT_FOLD) {
        td_intmap_slot *slot = td_intmap_claim(&salvage->folded, NULL, (int64_t)effect->key);
        if (!slot) {
            return td_fail_memory(err);
        }
        slot->value = (slot->has_value ? slot->value : 0) + (int64_t)effect->fold.size;
        slot->has_value = true;
    }
    const td_entry *entry = salvage->has_gap && effect->type == TD_EFFECT_CHUNKS
                                ? td_replay_entry(player->replay, effect->key)
                                : NULL;
    return entry && td_entry_is_ahead_of(entry, &effect->chunks)
               ? td_fail(err, TD_ERR_INVALID, "its rows are at other positions")
               : TD_OK;
}

td_code td_salvage_begin(td_salvage *salvage, td_store *store, td_reporter report, td_error *err)
{
    *salvage = (td_salvage){.store = store, .report = report};
    TD_TRY(td_player_begin(&salvage->player, store, err));
    salvage->player.vet = vet;
    salvage->player.on_refusal = on_refusal;
    return TD_OK;
}

static td_code settle_fold(td_salvage *salvage, const td_intmap_slot *slot, td_error *err)
{
    td_replay *replay = salvage->player.replay;
    const td_entry *entry = td_replay_entry(replay, (uint64_t)slot->key);
    if (!entry) {
        return TD_OK;
    }
    td_info info;
    td_entry_info(entry, &info);
    if (info.kind != TD_KIND_ACCUMULATOR || info.size == 0 ||
        (size_t)slot->value >= td_fold_state_size(info.spec, info.op)) {
        return TD_OK;
    }
    salvage->report("%.*s has lost a part of its state, so its %" PRId64
                    " contributions are dropped",
                    (int)info.name.size, info.name.data, info.size);
    td_effect take = {.type = TD_EFFECT_TAKE, .key = (uint64_t)slot->key, .time = info.updated};
    return td_replay_apply(replay, &take, err);
}

td_code td_salvage_settle_folds(td_salvage *salvage, td_error *err)
{
    for (size_t i = 0; salvage->has_gap && i < salvage->folded.capacity; i++) {
        if (salvage->folded.slots[i].claimed) {
            TD_TRY(settle_fold(salvage, &salvage->folded.slots[i], err));
        }
    }
    td_intmap_free(&salvage->folded, NULL);
    salvage->folded = (td_intmap){0};
    return TD_OK;
}

void td_salvage_end(td_salvage *salvage)
{
    td_intmap_free(&salvage->folded, NULL);
    td_player_end(&salvage->player);
}
