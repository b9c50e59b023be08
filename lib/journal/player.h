/* Plays the bodies of frames into an empty store. */
#ifndef TD_JOURNAL_PLAYER_H
#define TD_JOURNAL_PLAYER_H

#include "journal/backlog.h"
#include "journal/format.h"

typedef struct td_player td_player;

struct td_player {
    td_replay *replay;
    td_arena arena;
    td_backlog *backlog;
    int64_t placings; /* how many effects it has played that place rows at rest */

    /* Optional. Sees an effect just before the store does, and may refuse it in its stead. */
    td_code (*vet)(td_player *player, const td_effect *effect, td_error *err);

    /* Optional. Takes over an effect that the store refused, with `err` saying why. */
    td_code (*on_refusal)(td_player *player, const td_effect *effect, td_error *err);
};

td_code td_player_begin(td_player *player, td_store *store, td_error *err);

/* A lack of memory is `limit`. A disk that fails, or what a newer tensord wrote, is `io`. */
static inline bool td_player_found_damage(td_code code)
{
    return code != TD_OK && code != TD_ERR_LIMIT && code != TD_ERR_IO;
}

/* Nothing of the body is borrowed afterwards. */
td_code td_player_play(td_player *player, td_str body, td_error *err);

/* Applies what has been held back. */
td_code td_player_settle(td_player *player, td_error *err);

void td_player_end(td_player *player);

#endif
