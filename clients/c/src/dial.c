#include "client/dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "base/clock.h"
#include "client/client.h"
#include "client/handshake.h"
#include "client/lookup.h"

#define TCP_CONNECT_SECONDS 10.0
#define BACKLOG_PAUSE_SECONDS 0.005
#define LOCAL_SEND_BUFFER ((int)TD_MIB)

static void set_option(const td_link *link, int level, int name, int value)
{
    setsockopt(link->fd, level, name, &value, sizeof value);
}

/* Under the lock, so that a forked child knows of every socket that it inherits. Returns errno. */
static int start_connecting(td_link *link, const struct sockaddr *address, socklen_t size)
{
    td_lock_take(&link->client->lock);
    link->fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    td_lock_give(&link->client->lock);
    return link->fd >= 0 && connect(link->fd, address, size) == 0 ? 0 : errno;
}

static td_code outcome(td_link *link, int cause, td_error *err)
{
    if (cause == 0) {
        return TD_OK;
    }
    td_link_close(link);
    if (cause == EMFILE || cause == ENFILE) {
        return td_fail(err, TD_ERR_LIMIT,
                       "this process cannot open a connection: %s; close some, or raise ulimit -n",
                       strerror(cause));
    }
    return td_fail(err, TD_ERR_CONNECTION, "%s", strerror(cause));
}

static td_code dial_local(td_link *link, td_wait *wait, int *cause, td_error *err)
{
    const struct sockaddr_un *address = &link->client->address.local;
    for (double since = td_monotonic_time();;) {
        *cause = start_connecting(link, (const struct sockaddr *)address, sizeof *address);
        if (*cause != EAGAIN) { /* which means that the daemon's backlog is full */
            break;
        }
        td_link_close(link);
        TD_TRY(td_wait_sleep(wait, since, BACKLOG_PAUSE_SECONDS, err));
    }
    TD_TRY(outcome(link, *cause, err));
    set_option(link, SOL_SOCKET, SO_SNDBUF, LOCAL_SEND_BUFFER);
    return TD_OK;
}

static td_code dial_host(td_link *link, const struct addrinfo *host, td_wait *wait, td_error *err)
{
    int cause = start_connecting(link, host->ai_addr, host->ai_addrlen);
    if (cause == EINPROGRESS) {
        td_code code = td_wait_ready(wait, link->fd, POLLOUT, TCP_CONNECT_SECONDS, err);
        if (code != TD_OK) {
            td_link_close(link);
            return code;
        }
        getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    }
    TD_TRY(outcome(link, cause, err));
    set_option(link, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A host that vanishes closes nothing, and a wait on it would never end. */
    set_option(link, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(link, IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set_option(link, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(link, IPPROTO_TCP, TCP_KEEPCNT, 3);
    return TD_OK;
}

static td_code dial_tcp(td_link *link, td_wait *wait, td_error *err)
{
    struct addrinfo *hosts = NULL;
    TD_TRY(td_look_up(&link->client->address, wait, &hosts, err));
    td_code code = TD_ERR_CONNECTION;
    for (struct addrinfo *host = hosts; host && td_is_loss(code, wait); host = host->ai_next) {
        code = dial_host(link, host, wait, err);
    }
    freeaddrinfo(hosts);
    return code;
}

static td_code greet(td_link *link, td_wait *wait, td_error *err)
{
    td_client *client = link->client;
    td_reply_spin_init(&link->spin, !client->address.tcp);
    td_code code = client->address.tls ? td_handshake(link, wait, err) : TD_OK;
    code = code == TD_OK ? td_link_hello(link, !client->address.tcp, wait, err) : code;
    if (code != TD_OK) {
        td_link_close(link);
        return code;
    }
    link->connected_at = td_monotonic_time();
    client->reached = true;
    client->gave_up = false;
    client->shut_down = false;
    return TD_OK;
}

td_code td_dial(td_link *link, td_wait *wait, int *cause, td_error *err)
{
    *cause = 0;
    TD_TRY(link->client->address.tcp ? dial_tcp(link, wait, err)
                                     : dial_local(link, wait, cause, err));
    return greet(link, wait, err);
}
