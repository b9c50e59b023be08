/* A connection's trays. Their pages are in place already, in both processes, so a result costs one
 * copy. Only elements go there, since the client can change them at any time. */
#ifndef TD_DAEMON_TRAYS_H
#define TD_DAEMON_TRAYS_H

#include "protocol/pack.h"

typedef struct td_trays td_trays;
struct td_connection;

/* One that a call has taken. {0} is none, and has no room. */
typedef struct td_tray {
    td_trays *trays;
    size_t index;
    char *start;
    size_t size, used;
    size_t warm; /* this much of it has been filled before */
    bool handed_over;
} td_tray;

/* Replaces the connection's trays with the next descriptor that it sent. */
td_code td_trays_open(struct td_connection *connection, td_error *err);

/* The memory that they take. It takes NULL. */
size_t td_trays_size(const td_trays *trays);

/* All of that memory, in which a party of a round may have left its value. */
td_str td_trays_memory(const td_trays *trays);

/* Whether the data lies in `tray`. If that is none, it first takes the one that has the data, free
 * or not, since the client chose it. It runs on the loop, and takes NULL. */
bool td_tray_take_around(td_tray *tray, td_trays *trays, td_str data);

/* These three run on the loop, and take NULL or none. */
void td_trays_release(td_trays *trays);
td_tray td_tray_take(td_trays *trays);
void td_tray_end(td_tray *tray);

/* NULL if it has no room, or if so few bytes belong in the response itself. */
void *td_tray_place(td_tray *tray, size_t size);

/* Packs an ext for the data, which it copies unless it was placed. False as td_tray_place. */
bool td_tray_pack(td_tray *tray, td_packer *packer, const void *data, size_t size);

#endif
