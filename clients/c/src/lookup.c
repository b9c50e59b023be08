/* getaddrinfo blocks, so a thread that cooperates leaves a name to another. */
#include "client/lookup.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

typedef struct lookup {
    td_address address;
    struct addrinfo *hosts;
    int failure;
    atomic_bool half_gone; /* one of the two threads has done with it, so the other frees it */
} lookup;

static int find(const td_address *address, int flags, struct addrinfo **hosts)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
    return getaddrinfo(address->host, address->port, &hints, hosts);
}

static td_code outcome(int failure, td_error *err)
{
    return failure ? td_fail(err, TD_ERR_CONNECTION, "%s", gai_strerror(failure)) : TD_OK;
}

static void let_go(lookup *job)
{
    if (atomic_exchange(&job->half_gone, true)) {
        if (job->hosts) {
            freeaddrinfo(job->hosts);
        }
        free(job);
    }
}

static void *work(void *context)
{
    lookup *job = context;
    job->failure = find(&job->address, 0, &job->hosts);
    let_go(job);
    return NULL;
}

static td_code find_aside(const td_address *address, td_wait *wait, struct addrinfo **hosts,
                          td_error *err)
{
    lookup *job = calloc(1, sizeof *job);
    if (!job) {
        return td_fail_memory(err);
    }
    job->address = *address;
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, work, job);
    if (cause) {
        free(job);
        return td_fail(err, TD_ERR_LIMIT, "cannot start a thread: %s", strerror(cause));
    }
    pthread_detach(thread);
    td_code code = TD_OK;
    for (double since = td_monotonic_time(); code == TD_OK && !job->half_gone;) {
        code = td_wait_for_peer(wait, since, err);
    }
    if (code == TD_OK) {
        code = outcome(job->failure, err);
        *hosts = job->hosts;
        job->hosts = NULL;
    }
    let_go(job);
    return code;
}

td_code td_look_up(const td_address *address, td_wait *wait, struct addrinfo **hosts, td_error *err)
{
    if (!td_wait_cooperates()) {
        return outcome(find(address, 0, hosts), err);
    }
    return find(address, AI_NUMERICHOST, hosts) == 0 ? TD_OK
                                                     : find_aside(address, wait, hosts, err);
}
