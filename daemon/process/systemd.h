/* systemd's protocols. Each does nothing when systemd has not asked for it. */
#ifndef TD_DAEMON_SYSTEMD_H
#define TD_DAEMON_SYSTEMD_H

#include <stdint.h>

#define TD_SYSTEMD_FIRST_SOCKET 3

/* How many listening sockets were passed in. */
int td_systemd_socket_count(void);

/* `state` is such as "READY=1". */
void td_systemd_notify(const char *state);

/* How often to say "WATCHDOG=1", or 0. */
uint64_t td_systemd_watchdog_ms(void);

#endif
