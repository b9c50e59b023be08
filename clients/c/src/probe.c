#include "client/probe.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* [0, 0, "flush", []], which costs nothing. Over TCP it is denied, and that is an answer too.
 * So it is by a listener for TLS, which spares it a handshake. */
static const char question[] = {'\x94', 0, 0, '\xa5', 'f', 'l', 'u', 's', 'h', '\x90'};

void td_probe_start(td_probe *probe, const td_address *address, int beside)
{
    struct sockaddr_storage peer = {0};
    socklen_t size = address->tcp ? sizeof peer : sizeof address->local;
    *probe = (td_probe){.fd = -1};
    if (!address->tcp) {
        memcpy(&peer, &address->local, size);
    } else if (getpeername(beside, (struct sockaddr *)&peer, &size) != 0) {
        return;
    }
    probe->fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe->fd >= 0 && connect(probe->fd, (struct sockaddr *)&peer, size) != 0 &&
        errno != EINPROGRESS) {
        td_probe_end(probe);
    }
}

bool td_probe_advance(td_probe *probe)
{
    if (!probe->asked) {
        probe->asked = true;
        /* If this fails, the read does too, unless the daemon has said why it turned us away. */
        send(probe->fd, question, sizeof question, MSG_NOSIGNAL);
        return false;
    }
    char answer[256];
    bool answered = recv(probe->fd, answer, sizeof answer, 0) > 0;
    td_probe_end(probe);
    return answered;
}

void td_probe_end(td_probe *probe)
{
    if (probe->fd >= 0) {
        close(probe->fd);
        probe->fd = -1;
    }
}
