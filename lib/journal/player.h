/* Plays the bodies of frames into an empty store. */
#ifndef TD_JOURNAL_PLAYER_H
#define TD_JOURNAL_PLAYER_H

#include "base/bytes.h"
#include "journal/format.h"

/* Small appends that repeat the last one in all but their data. They are known by their first
 * bytes, without being decoded, and reach the store together. */
typedef struct td_repeats {
    char prefix[32];
    size_t prefix_size; /* 0 if the last effect was no such append */
    size_t data_size;
    td_effect effect; /* the first of them, which was applied; its rows are in the arena */
    int64_t count;    /* of the rest, whose data has been gathered */
    td_bytes data;
} td_repeats;

typedef struct td_player td_player;

struct td_player {
    td_replay *replay;
    td_arena arena;
    td_repeats repeats;
    td_effect mark; /* of which only a writer's last counts; its type is 0 if there is none */

    /* Optional. Takes over an effect that the store refused, with `err` saying why. */
    td_code (*on_refusal)(td_player *player, const td_effect *effect, td_error *err);
};

td_code td_player_begin(td_player *player, td_store *store, td_error *err);

/* Only a lack of memory is `limit`. Nothing of the body is borrowed afterwards. */
td_code td_player_play(td_player *player, td_str body, td_error *err);

/* Applies what has been held back. */
td_code td_player_settle(td_player *player, td_error *err);

void td_player_end(td_player *player);

#endif
