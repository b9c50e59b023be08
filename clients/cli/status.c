#include "cli/status.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/display/terminal.h"

void check_memory(bool sufficed)
{
    if (!sufficed) {
        fputs("tensorctl: out of memory\n", stderr);
        exit(EXIT_REFUSED);
    }
}

void *checked(void *memory)
{
    check_memory(memory != NULL);
    return memory;
}

void complain(const char *format, ...)
{
    char message[2 * TD_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fputs("tensorctl: ", stderr);
    write_text(stderr, td_str_from(message));
    putc('\n', stderr);
}

static volatile sig_atomic_t signalled;

static void note_signal(int number)
{
    signalled = number;
}

void catch_stop_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool should_stop(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return signalled || (poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP));
}
