#include "journal/player.h"

#include "journal/decode.h"

td_code td_player_begin(td_player *player, td_store *store, td_error *err)
{
    *player = (td_player){0};
    TD_TRY(td_replay_begin(store, &player->replay, err));
    player->backlog = td_backlog_create(player->replay);
    if (!player->backlog) {
        td_replay_end(player->replay);
        return td_fail_memory(err);
    }
    return TD_OK;
}

void td_player_end(td_player *player)
{
    td_backlog_free(player->backlog);
    td_replay_end(player->replay);
    td_arena_free(&player->arena);
}

td_code td_player_settle(td_player *player, td_error *err)
{
    return td_backlog_clear(player->backlog, NULL, err);
}

static td_code play_effect(td_player *player, td_input *in, td_effect *effect, td_error *err)
{
    const char *encoded = in->at;
    if (effect->type != TD_EFFECT_WRITER_MARK) {
        td_arena_reset(&player->arena);
    }
    td_decode_effect(in, player->replay, effect);
    TD_TRY(td_input_check(in, err));
    if (effect->type == TD_EFFECT_WRITER_MARK) {
        return td_backlog_take_mark(player->backlog, effect, err);
    }
    TD_TRY(td_backlog_clear(player->backlog, effect, err));
    td_code code = player->vet ? player->vet(player, effect, err) : TD_OK;
    code = code == TD_OK ? td_replay_apply(player->replay, effect, err) : code;
    player->placings += td_effect_places_rows(effect->type);
    if (code == TD_OK && effect->type == TD_EFFECT_APPEND) {
        return td_backlog_expect(player->backlog, effect, encoded, err);
    }
    if (td_player_found_damage(code) && player->on_refusal) {
        return player->on_refusal(player, effect, err);
    }
    return code;
}

td_code td_player_play(td_player *player, td_str body, td_error *err)
{
    td_input in = {body.data, body.data + body.size, &player->arena, TD_OK};
    td_effect effect = {0};
    while (td_decode_type(&in, &effect)) {
        bool taken = false;
        if (effect.type == TD_EFFECT_APPEND) {
            TD_TRY(td_backlog_take_append(player->backlog, &in, effect.time, &taken, err));
        }
        if (!taken) {
            TD_TRY(play_effect(player, &in, &effect, err));
        }
    }
    return td_input_check(&in, err);
}
