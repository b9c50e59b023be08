/* Why a party was kept out of a round, for those who then wait for it in vain. It may have come
 * before them, so this is kept by name, apart from the round. */
#ifndef TD_DAEMON_REFUSED_PARTIES_H
#define TD_DAEMON_REFUSED_PARTIES_H

#include "daemon/state.h"

/* Only a name's latest refusal is kept, and only those of the latest names. */
void td_refused_party_note(td_server *server, td_str name, const td_error *refusal);

/* Moves the refusal, if there is one, to the end of the message of `err`. */
void td_refused_party_tell(td_server *server, td_str name, td_error *err);

void td_refused_party_forget(td_server *server, td_str name);
void td_refused_parties_free(td_server *server);

#endif
