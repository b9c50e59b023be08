/* A link's trays, which the replies that lie in them keep alive. */
#ifndef TD_CLIENT_TRAYS_H
#define TD_CLIENT_TRAYS_H

#include "client/link.h"

/* One that a reply has. {0} is none. */
typedef struct td_lent_tray {
    struct td_shared_trays *trays;
    size_t index;
} td_lent_tray;

/* Before a request whose result may come in a tray: opens trays, if earlier ones call for that. */
td_code td_trays_prepare(td_link *link, td_wait *wait, td_error *err);

/* After it, with the size of a result that did not all come in one. */
void td_trays_note_miss(td_link *link, size_t size);

/* The same for the result of an allreduce, wherever it came. */
void td_trays_note_round(td_link *link, size_t size);

/* A free tray for the value of a round. `data` is NULL if none has room. */
typedef struct td_tray_room {
    char *data;
    size_t index, offset; /* in the trays' memory */
} td_tray_room;

td_tray_room td_tray_start_filling(td_link *link, size_t size);

/* False if the trays were retired meanwhile, so that the daemon may not see what was written. */
bool td_tray_end_filling(td_link *link, td_tray_room room);

/* Finds the data at `span`, and keeps its tray, which is the same for all of a reply. */
td_code td_tray_borrow(struct td_shared_trays *trays, td_span span, td_lent_tray *tray,
                       td_str *data, td_error *err);

/* On any thread, and after its link has gone too. */
void td_tray_return(td_lent_tray tray);

/* With the client's lock. From now on no tray that is taken comes free, and the memory is this
 * process's own, so that a fork copies it as it does any other. */
void td_trays_retire(td_link *link);

/* With the client's lock. */
void td_trays_close(td_link *link);

#endif
