#include "client/origin.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/str.h"

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"

void td_copy_as_utf8(char *copy, size_t size, const char *text)
{
    td_str rest = td_str_from(text);
    size_t at = 0;
    while (at < rest.size) {
        uint32_t point = 0;
        size_t width = td_utf8_next((td_str){text + at, rest.size - at}, &point);
        if (at + TD_MAX(width, 1) >= size) {
            break;
        }
        memmove(copy + at, width ? text + at : "?", TD_MAX(width, 1));
        at += TD_MAX(width, 1);
    }
    copy[at] = '\0';
}

static void put_word(FILE *out, const char *word)
{
    bool plain = *word && !word[strspn(word, PLAIN_IN_SHELL)];
    fputs(plain ? "" : "'", out);
    for (; *word; word++) {
        if (*word == '\'') {
            fputs("'\\'", out);
        }
        putc(*word, out);
    }
    fputs(plain ? "" : "'", out);
}

/* As a shell would take it. */
static void find_command(td_origin *origin)
{
    FILE *in = fopen("/proc/self/cmdline", "re");
    FILE *out = fmemopen(origin->command, sizeof origin->command - 1, "w");
    char *word = NULL;
    size_t size = 0;
    for (int i = 0; in && out && getdelim(&word, &size, '\0', in) > 0; i++) {
        fputs(i ? " " : "", out);
        put_word(out, word);
    }
    free(word);
    if (in) {
        fclose(in);
    }
    if (out) {
        fclose(out);
    }
    td_copy_as_utf8(origin->command, sizeof origin->command, origin->command);
}

typedef struct path {
    char text[PATH_MAX];
} path;

static bool join(path *to, const char *folder, const char *name)
{
    bool absolute = name[0] == '/';
    return snprintf(to->text, PATH_MAX, "%s/%s", absolute ? "" : folder, name + absolute) <
           PATH_MAX;
}

/* The file's first line that ends with `ending`. */
static bool read_line(const char *folder, const char *name, const char *ending, path *line)
{
    path file;
    FILE *in = join(&file, folder, name) ? fopen(file.text, "re") : NULL;
    bool found = false;
    while (in && !found && fgets(line->text, PATH_MAX, in)) {
        size_t size = strcspn(line->text, "\r\n");
        line->text[size] = '\0';
        found = size >= strlen(ending) && strcmp(line->text + size - strlen(ending), ending) == 0;
    }
    if (in) {
        fclose(in);
    }
    return found;
}

/* In a linked worktree, .git is a file that names the folder. */
static bool find_git_folder(path *git, path *head)
{
    path folder, link;
    char *end = getcwd(folder.text, PATH_MAX) ? folder.text + strlen(folder.text) : NULL;
    for (; end; end = strrchr(folder.text, '/')) {
        *end = '\0';
        bool linked =
            read_line(folder.text, ".git", "", &link) && strncmp(link.text, "gitdir: ", 8) == 0;
        if (join(git, folder.text, linked ? link.text + 8 : ".git") &&
            read_line(git->text, "HEAD", "", head)) {
            return true;
        }
    }
    return false;
}

/* From Git's files, since to run a program could disturb the one that called. */
static void find_commit(td_origin *origin)
{
    path git, head, common, line;
    if (!find_git_folder(&git, &head)) {
        return;
    }
    if (strncmp(head.text, "ref: ", 5) != 0) {
        line = head;
    } else if (!join(&common, git.text,
                     read_line(git.text, "commondir", "", &line) ? line.text : ".") ||
               !(read_line(common.text, head.text + 5, "", &line) ||
                 read_line(common.text, "packed-refs", head.text + 4, &line))) {
        return;
    }
    size_t size = strspn(line.text, "0123456789abcdef");
    if (size == 40 || size == 64) {
        memcpy(origin->commit, line.text, size);
    }
}

void td_origin_find(td_origin *origin)
{
    *origin = (td_origin){0};
    gethostname(origin->host, sizeof origin->host - 1);
    td_copy_as_utf8(origin->host, sizeof origin->host, origin->host);
    find_command(origin);
    find_commit(origin);
}
