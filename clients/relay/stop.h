/* SIGTERM and SIGINT. The first asks for a clean stop, and the second kills. */
#ifndef TD_RELAY_STOP_H
#define TD_RELAY_STOP_H

#include <stdbool.h>

void stop_on_signals(void);
bool stop_is_wanted(void);

/* Whether the time for finishing after a signal has run out. */
bool stop_is_due(void);

/* It ends early once a stop is wanted. */
void rest(double seconds);

#endif
