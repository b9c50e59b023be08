#include "protocol/places.h"

#include <errno.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"

#define TCP_PREFIX "tcp://"
#define TLS_PREFIX "tls://"

TD_PRINTF(3) static bool format_fits(char *text, size_t room, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, room, format, arguments);
    va_end(arguments);
    return size >= 0 && (size_t)size < room;
}

static td_code parse_tcp(const char *text, td_address *address, td_error *err)
{
    const char *host = strstr(text, "//") + 2, *colon = strrchr(host, ':');
    int host_size = colon ? (int)(colon - host) : 0;
    if (host_size > 2 && host[0] == '[' && host[host_size - 1] == ']') {
        host++;
        host_size -= 2;
    }
    const char *port = colon ? colon + 1 : "";
    if (host_size == 0 || !*port || port[strspn(port, "0123456789")] ||
        strtol(port, NULL, 10) > 65535 ||
        !format_fits(address->host, sizeof address->host, "%.*s", host_size, host) ||
        !format_fits(address->port, sizeof address->port, "%s", port) ||
        !format_fits(address->text, sizeof address->text, "%s", text)) {
        return td_fail(err, TD_ERR_INVALID, "expected an address like %sHOST:PORT, got \"%s\"",
                       address->tls ? TLS_PREFIX : TCP_PREFIX, text);
    }
    address->tcp = true;
    return TD_OK;
}

td_code td_address_parse(const char *text, td_address *address, td_error *err)
{
    *address = (td_address){.local.sun_family = AF_UNIX};
    address->tls = strncmp(text, TLS_PREFIX, strlen(TLS_PREFIX)) == 0;
    if (address->tls || strncmp(text, TCP_PREFIX, strlen(TCP_PREFIX)) == 0) {
        return parse_tcp(text, address, err);
    }
    if (!*text || strstr(text, "://")) {
        return td_fail(err, TD_ERR_INVALID,
                       "expected a socket's path or tcp://HOST:PORT, or tls:// for TLS, got \"%s\"",
                       text);
    }
    /* An absolute path still leads to the socket after a chdir. */
    char *path = address->local.sun_path, directory[PATH_MAX];
    size_t room = sizeof address->local.sun_path;
    bool made_absolute = text[0] != '/' && getcwd(directory, sizeof directory) &&
                         format_fits(path, room, "%s/%s", directory, text);
    if (!made_absolute && !format_fits(path, room, "%s", text)) {
        return td_fail(err, TD_ERR_INVALID,
                       "a socket's path may have at most %zu bytes, and this has %zu: %s", room - 1,
                       strlen(text), text);
    }
    memcpy(address->text, path, room);
    return TD_OK;
}

/* Only digits count, so that the variable cannot lead out of the directory. */
static const char *slurm_job(void)
{
    const char *job = td_getenv("SLURM_JOB_ID");
    return job && !job[strspn(job, "0123456789")] ? job : NULL;
}

/* Anyone can make a name in /tmp, so one that exists proves nothing. */
static td_code claim_directory(const char *path, td_error *err)
{
    struct stat status;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0) {
        return td_fail(err, TD_ERR_IO, "cannot make the directory %s: %s", path, strerror(errno));
    }
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077)) {
        return td_fail(err, TD_ERR_DENIED,
                       "expected %s to be a directory of user %u with mode 700, found owner %u and "
                       "mode %o; remove it, or set TENSORD_RUNTIME_DIR",
                       path, geteuid(), status.st_uid, status.st_mode & 0777);
    }
    return TD_OK;
}

static td_code name_default_address(char base[PATH_MAX], char directory[PATH_MAX],
                                    td_address *address, td_error *err)
{
    char path[PATH_MAX];
    const char *chosen = td_getenv("TENSORD_RUNTIME_DIR"), *job = slurm_job();
    bool fits = chosen ? format_fits(base, PATH_MAX, "%s", chosen)
                       : format_fits(base, PATH_MAX, "/tmp/tensord-%u", geteuid());
    if (!fits ||
        !format_fits(directory, PATH_MAX, "%s%s%s", base, job ? "/job-" : "", job ? job : "") ||
        !format_fits(path, sizeof path, "%s/tensord.sock", directory)) {
        return td_fail(err, TD_ERR_INVALID, "the path of the default socket is too long");
    }
    return td_address_parse(path, address, err);
}

td_code td_default_address(td_address *address, td_error *err)
{
    char base[PATH_MAX], directory[PATH_MAX];
    TD_TRY(name_default_address(base, directory, address, err));
    TD_TRY(claim_directory(base, err));
    return claim_directory(directory, err);
}

bool td_address_is_default(const td_address *address)
{
    char base[PATH_MAX], directory[PATH_MAX];
    td_address usual;
    td_error ignored;
    return name_default_address(base, directory, &usual, &ignored) == TD_OK &&
           strcmp(address->text, usual.text) == 0;
}

static const char *home_directory(struct passwd *entry, char *memory, size_t size)
{
    const char *home = td_getenv("HOME");
    struct passwd *found = NULL;
    if (!home && getpwuid_r(geteuid(), entry, memory, size, &found) == 0 && found) {
        return found->pw_dir;
    }
    return home;
}

static td_code fail_unless_fits(bool fits, td_error *err)
{
    return fits ? TD_OK : td_fail(err, TD_ERR_INVALID, "the data directory's path is too long");
}

td_code td_default_data_root(char path[PATH_MAX], td_error *err)
{
    struct passwd entry;
    char entry_memory[4096];
    const char *state = td_getenv("XDG_STATE_HOME");
    const char *base = state ? state : home_directory(&entry, entry_memory, sizeof entry_memory);
    if (!base) {
        return td_fail(err, TD_ERR_INVALID, "there is no home directory; set TENSORD_DATA_DIR");
    }
    return fail_unless_fits(
        format_fits(path, PATH_MAX, "%s%s/tensord", base, state ? "" : "/.local/state"), err);
}

td_code td_default_data_dir(char path[PATH_MAX], td_error *err)
{
    const char *chosen = td_getenv("TENSORD_DATA_DIR"), *job = slurm_job();
    if (chosen) {
        return fail_unless_fits(format_fits(path, PATH_MAX, "%s", chosen), err);
    }
    char root[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    TD_TRY(td_default_data_root(root, err));
    gethostname(host, sizeof host - 1);
    return fail_unless_fits(
        format_fits(path, PATH_MAX, "%s/%s%s%s", root, host, job ? "-job-" : "", job ? job : ""),
        err);
}
