/* Preloaded, this kills a process just before its child runs another program. */
#include <signal.h>
#include <unistd.h>

int execvp(const char *program, char *const arguments[])
{
    pid_t parent = getppid();
    kill(parent, SIGKILL);
    while (getppid() == parent) {
        usleep(1000);
    }
    usleep(10000); /* its signal follows the change of parent */
    return execvpe(program, arguments, environ);
}
