#include "journal/player.h"

#include "journal/decode.h"

/* Past this size a second copy costs more than a call to the store. */
#define REPEAT_SIZE_MAX 512

#define GATHERED_MAX (256 * TD_KIB)

td_code td_player_begin(td_player *player, td_store *store, td_error *err)
{
    *player = (td_player){0};
    return td_replay_begin(store, &player->replay, err);
}

void td_player_end(td_player *player)
{
    td_replay_end(player->replay);
    td_arena_free(&player->arena);
    td_bytes_free(&player->repeats.data);
}

static td_code apply(td_player *player, const td_effect *effect, td_error *err)
{
    td_code code = td_replay_apply(player->replay, effect, err);
    if (code != TD_OK && code != TD_ERR_LIMIT && player->on_refusal) {
        return player->on_refusal(player, effect, err);
    }
    return code;
}

static td_code apply_repeats(td_player *player, td_error *err)
{
    td_repeats *repeats = &player->repeats;
    if (repeats->count == 0) {
        return TD_OK;
    }
    td_effect effect = repeats->effect;
    td_value rows = *effect.append.rows;
    int64_t dims[TD_RANK_CEILING];
    memcpy(dims, rows.array.dims, (size_t)rows.array.rank * sizeof *dims);
    dims[0] *= repeats->count;
    rows.array.dims = dims;
    rows.array.count *= repeats->count;
    rows.array.data = repeats->data.data;
    effect.append = (td_append_effect){&rows, dims[0]};
    repeats->count = 0;
    repeats->data.size = 0;
    return apply(player, &effect, err);
}

static td_code apply_mark(td_player *player, td_error *err)
{
    if (!player->mark.type) {
        return TD_OK;
    }
    td_code code = apply(player, &player->mark, err);
    player->mark.type = 0;
    return code;
}

td_code td_player_settle(td_player *player, td_error *err)
{
    player->repeats.prefix_size = 0;
    TD_TRY(apply_repeats(player, err));
    return apply_mark(player, err);
}

static void expect_repeats(td_repeats *repeats, const td_effect *effect, const char *start)
{
    const td_value *rows = effect->append.rows;
    const td_array *array = &rows->array;
    if (rows->structure != TD_ARRAY || array->split_count || array->offsets || array->layout) {
        return;
    }
    size_t prefix_size = (size_t)((const char *)array->data - start);
    size_t data_size = td_array_data_size(array);
    if (prefix_size <= sizeof repeats->prefix && data_size > 0 && data_size <= REPEAT_SIZE_MAX) {
        memcpy(repeats->prefix, start, prefix_size);
        repeats->prefix_size = prefix_size;
        repeats->data_size = data_size;
        repeats->effect = *effect;
    }
}

static bool is_repeat(const td_repeats *repeats, const td_input *in)
{
    return repeats->prefix_size && *in->at == TD_EFFECT_APPEND &&
           td_input_left(in) >= repeats->prefix_size + repeats->data_size &&
           memcmp(in->at, repeats->prefix, repeats->prefix_size) == 0;
}

static td_code gather_repeat(td_player *player, td_input *in, double time, td_error *err)
{
    td_repeats *repeats = &player->repeats;
    if (!td_bytes_append(&repeats->data, in->at + repeats->prefix_size, repeats->data_size)) {
        return td_fail_memory(err);
    }
    in->at += repeats->prefix_size + repeats->data_size;
    repeats->count++;
    repeats->effect.time = time;
    return repeats->data.size < GATHERED_MAX ? TD_OK : apply_repeats(player, err);
}

static td_code check_input(const td_input *in, td_error *err)
{
    if (in->failure == TD_ERR_LIMIT) {
        return td_fail_memory(err);
    }
    return in->failure ? td_fail(err, TD_ERR_INVALID, "an effect is malformed") : TD_OK;
}

static td_code hold_mark(td_player *player, td_input *in, double time, td_error *err)
{
    td_effect mark;
    mark.type = TD_EFFECT_WRITER_MARK;
    td_decode_effect(in, player->replay, &mark);
    TD_TRY(check_input(in, err));
    if (mark.writer.id != player->mark.writer.id) {
        TD_TRY(apply_mark(player, err));
    }
    player->mark.type = TD_EFFECT_WRITER_MARK;
    player->mark.time = time;
    player->mark.writer = mark.writer;
    return TD_OK;
}

static td_code play_effect(td_player *player, td_input *in, td_effect *effect, td_error *err)
{
    const char *start = in->at - 1;
    player->repeats.prefix_size = 0;
    TD_TRY(apply_repeats(player, err));
    if (!td_effect_has_key(effect->type)) {
        TD_TRY(apply_mark(player, err));
    }
    td_arena_reset(&player->arena);
    td_decode_effect(in, player->replay, effect);
    TD_TRY(check_input(in, err));
    TD_TRY(apply(player, effect, err));
    if (effect->type == TD_EFFECT_APPEND) {
        expect_repeats(&player->repeats, effect, start);
    }
    return TD_OK;
}

td_code td_player_play(td_player *player, td_str body, td_error *err)
{
    td_input in = {body.data, body.data + body.size, &player->arena, TD_OK};
    td_effect effect = {0};
    while (in.at < in.end) {
        if (is_repeat(&player->repeats, &in)) {
            TD_TRY(gather_repeat(player, &in, effect.time, err));
            continue;
        }
        uint8_t tag = (uint8_t)*in.at++;
        if (tag == TD_TIME_TAG) {
            td_input_word(&in, &effect.time);
        } else if (tag == TD_EFFECT_WRITER_MARK) {
            TD_TRY(hold_mark(player, &in, effect.time, err));
        } else if (tag <= TD_EFFECT_NEXT_KEY) {
            effect.type = (td_effect_type)tag;
            TD_TRY(play_effect(player, &in, &effect, err));
        } else {
            return td_fail(err, TD_ERR_INVALID, "an effect has the unknown type %d", tag);
        }
    }
    return check_input(&in, err);
}
