#include "daemon/process/systemd.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/macros.h"

static long long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : 0;
}

int td_systemd_socket_count(void)
{
    return number_in("LISTEN_PID") == getpid() ? (int)number_in("LISTEN_FDS") : 0;
}

void td_systemd_notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = path ? strlen(path) : 0;
    if (size == 0 || size > sizeof address.sun_path) {
        return;
    }
    memcpy(address.sun_path, path, size);
    if (path[0] == '@') {
        address.sun_path[0] = '\0';
    }
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        sendto(fd, state, strlen(state), MSG_DONTWAIT, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size));
        close(fd);
    }
}

uint64_t td_systemd_watchdog_ms(void)
{
    long long owner = number_in("WATCHDOG_PID"), microseconds = number_in("WATCHDOG_USEC");
    if (microseconds <= 0 || (owner && owner != getpid())) {
        return 0;
    }
    return (uint64_t)TD_MAX(microseconds / 2000, 1);
}
