#include "daemon/net/bind.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static td_code fail_to_listen(const td_address *address, const char *cause, td_error *err)
{
    return td_fail(err, TD_ERR_IO, "cannot listen on %s: %s", address->text, cause);
}

static td_code bind_tcp(const td_address *address, td_bound *bound, td_error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE}, *found = NULL;
    int status = getaddrinfo(address->host, address->port, &hints, &found), on = 1;
    if (status != 0) {
        return fail_to_listen(address, gai_strerror(status), err);
    }
    td_code code = TD_OK;
    bound->fd = socket(found->ai_family, SOCKET_TYPE, 0);
    if (bound->fd < 0 || setsockopt(bound->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(bound->fd, found->ai_addr, found->ai_addrlen) != 0 ||
        listen(bound->fd, SOMAXCONN) != 0) {
        code = fail_to_listen(address, strerror(errno), err);
    }
    freeaddrinfo(found);
    return code;
}

/* Keeps two daemons from both finding a file stale. Anyone can lock a directory such as /tmp, so
 * the wait is bounded. */
static int lock_directory(const td_address *address)
{
    struct sockaddr_un copy = address->local;
    int fd = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; fd >= 0 && tries < 200 && flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        usleep(5000);
    }
    return fd;
}

static td_code remove_stale_file(const td_address *address, td_error *err)
{
    struct stat status;
    if (lstat(address->local.sun_path, &status) != 0) {
        return TD_OK;
    }
    if (!S_ISSOCK(status.st_mode)) {
        return fail_to_listen(address, "a file that is no socket has that name", err);
    }
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0) {
        return fail_to_listen(address, strerror(errno), err);
    }
    int outcome =
        connect(probe, (struct sockaddr *)&address->local, sizeof address->local) ? errno : 0;
    close(probe);
    if (outcome != ECONNREFUSED) {
        bool live = outcome == 0 || outcome == EAGAIN;
        return fail_to_listen(address,
                              live ? "another daemon is listening there" : strerror(outcome), err);
    }
    unlink(address->local.sun_path);
    return TD_OK;
}

static td_code bind_local(const td_address *address, const td_config *config, td_bound *bound,
                          td_error *err)
{
    const char *path = address->local.sun_path;
    TD_TRY(remove_stale_file(address, err));
    bound->fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (bound->fd < 0 ||
        bind(bound->fd, (struct sockaddr *)&address->local, sizeof address->local) != 0) {
        return fail_to_listen(address, strerror(errno), err);
    }
    struct stat status;
    if ((config->has_group && lchown(path, (uid_t)-1, config->group) != 0) ||
        chmod(path, config->has_group ? 0660 : 0600) != 0 || lstat(path, &status) != 0 ||
        listen(bound->fd, SOMAXCONN) != 0) {
        td_code code = td_fail(err, TD_ERR_IO, "cannot set the group and mode of %s: %s", path,
                               strerror(errno));
        unlink(path);
        return code;
    }
    bound->device = status.st_dev;
    bound->inode = status.st_ino;
    return TD_OK;
}

td_code td_bind(const td_address *address, const td_config *config, td_bound *bound, td_error *err)
{
    *bound = (td_bound){.fd = -1};
    int lock = address->tcp ? -1 : lock_directory(address);
    td_code code =
        address->tcp ? bind_tcp(address, bound, err) : bind_local(address, config, bound, err);
    if (lock >= 0) {
        close(lock);
    }
    if (code != TD_OK && bound->fd >= 0) {
        close(bound->fd);
    }
    return code;
}

bool td_bind_file_is_ours(const td_address *address, const td_bound *bound)
{
    struct stat status;
    return lstat(address->local.sun_path, &status) == 0 && status.st_dev == bound->device &&
           status.st_ino == bound->inode;
}

td_code td_bind_restore_directory(const td_address *address, td_error *err)
{
    td_address usual;
    return td_address_is_default(address) ? td_default_address(&usual, err) : TD_OK;
}

void td_bind_describe(int fd, bool tls, td_address *address)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    } name = {0};
    socklen_t size = sizeof name;
    *address = (td_address){0};
    getsockname(fd, &name.any, &size);
    address->tcp = name.any.sa_family != AF_UNIX;
    if (!address->tcp) {
        memcpy(address->text, name.local.sun_path, sizeof name.local.sun_path);
        return;
    }
    address->tls = tls;
    char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "";
    getnameinfo(&name.any, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool brackets = name.any.sa_family == AF_INET6;
    snprintf(address->text, sizeof address->text, "%s://%s%s%s:%s", tls ? "tls" : "tcp",
             brackets ? "[" : "", host, brackets ? "]" : "", port);
}
