#include "daemon/calls/refused_parties.h"

#include "base/clock.h"
#include "base/name.h"

#define MOST_KEPT 64
#define MOST_TOLD 600 /* bytes, which leaves room for the message that it joins */

typedef struct td_refused_party {
    struct td_refused_party *older;
    double time;
    char message[MOST_TOLD];
    size_t name_size;
    char name[];
} refused_party;

/* The link that points to it, or the last, which is NULL. */
static refused_party **find(td_server *server, td_str name)
{
    refused_party **link = &server->refused_parties;
    while (*link && !td_str_equal(name, (td_str){(*link)->name, (*link)->name_size})) {
        link = &(*link)->older;
    }
    return link;
}

static void drop(td_server *server, refused_party **link)
{
    refused_party *party = *link;
    if (party) {
        *link = party->older;
        td_free(&server->held, party, sizeof *party + party->name_size);
    }
}

void td_refused_party_note(td_server *server, td_str name, const td_error *refusal)
{
    td_refused_party_forget(server, name);
    refused_party *party =
        name.size <= TD_NAME_MAX ? td_alloc(&server->held, sizeof *party + name.size) : NULL;
    if (!party) {
        return;
    }
    *party = (refused_party){
        .older = server->refused_parties, .time = td_monotonic_time(), .name_size = name.size};
    memcpy(party->message, refusal->message, strnlen(refusal->message, MOST_TOLD - 1));
    memcpy(party->name, name.data, name.size);
    server->refused_parties = party;
    for (size_t count = 1; count < MOST_KEPT && party->older; count++) {
        party = party->older;
    }
    drop(server, &party->older);
}

void td_refused_party_tell(td_server *server, td_str name, td_error *err)
{
    const refused_party *party = *find(server, name);
    if (party) {
        td_error_append(err, "; a party was refused %.1f seconds ago: %s",
                        td_monotonic_time() - party->time, party->message);
        td_refused_party_forget(server, name);
    }
}

void td_refused_party_forget(td_server *server, td_str name)
{
    drop(server, find(server, name));
}

void td_refused_parties_free(td_server *server)
{
    while (server->refused_parties) {
        drop(server, &server->refused_parties);
    }
}
