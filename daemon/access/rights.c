#include "daemon/access/rights.h"

#include <errno.h>
#include <unistd.h>

bool td_rights_hold(const td_rights *rights, const td_grant *grant)
{
    size_t index = (size_t)(grant - TD_ITEMS(rights->grants->grants, td_grant));
    return rights->held[index / 64] >> index % 64 & 1;
}

static void add_grant(td_rights *rights, size_t index)
{
    const td_grant *grant = &TD_ITEMS(rights->grants->grants, td_grant)[index];
    rights->count += !td_rights_hold(rights, grant);
    rights->held[index / 64] |= (uint64_t)1 << index % 64;
    for (size_t i = 0; i < grant->rule_count; i++) {
        if (td_str_is(grant->rules[i].pattern, "*")) {
            rights->on_all = TD_MAX(rights->on_all, grant->rules[i].right);
        }
    }
}

/* The supplementary groups that the peer had when it connected; none if they cannot be had. */
static void read_groups(int fd, td_bytes *groups)
{
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, &(gid_t){0}, &size) != 0 && errno == ERANGE &&
        td_bytes_resize(groups, size) &&
        getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups->data, &size) == 0) {
        groups->size = size;
    }
}

static bool is_among(gid_t group, const td_bytes *groups)
{
    bool found = false;
    for (size_t i = 0; i < TD_ITEM_COUNT(*groups, gid_t); i++) {
        found |= TD_ITEMS(*groups, gid_t)[i] == group;
    }
    return found;
}

td_rights td_rights_of_peer(const td_grants *grants, int fd, const struct ucred *peer)
{
    td_rights rights = {.grants = grants};
    td_bytes groups = {.budget = grants->text.budget};
    read_groups(fd, &groups);
    bool is_named = false;
    for (size_t i = 0; i < TD_ITEM_COUNT(grants->grantees, td_grantee); i++) {
        const td_grantee *grantee = &TD_ITEMS(grants->grantees, td_grantee)[i];
        bool as_user = grantee->kind == TD_A_USER && grantee->id == peer->uid;
        if (as_user || (grantee->kind == TD_A_GROUP &&
                        (grantee->id == peer->gid || is_among(grantee->id, &groups)))) {
            add_grant(&rights, grantee->grant);
        }
        is_named |= as_user;
    }
    td_bytes_free(&groups);
    rights.on_all = peer->uid == geteuid() && !is_named ? TD_ADMINISTER : rights.on_all;
    return rights;
}

td_rights td_rights_of_token(const td_grants *grants, td_str token)
{
    td_rights rights = {
        .grants = grants, .by_token = true, .token = td_grants_find_token(grants, token)};
    if (rights.token) {
        add_grant(&rights, rights.token->grant);
    }
    return rights;
}

const td_grant *td_rights_next(const td_rights *rights, size_t *at)
{
    size_t count = rights->grants ? TD_ITEM_COUNT(rights->grants->grants, td_grant) : 0;
    for (; *at < count; *at = (*at | 63) + 1) {
        uint64_t later = rights->held[*at / 64] >> *at % 64;
        if (later) {
            *at += (size_t)__builtin_ctzll(later) + 1;
            return &TD_ITEMS(rights->grants->grants, td_grant)[*at - 1];
        }
    }
    return NULL;
}

bool td_rights_allow(const td_rights *rights, td_right right, td_str name, bool is_run)
{
    size_t at = 0;
    bool allowed = rights->on_all >= right;
    for (const td_grant *grant = NULL; !allowed && (grant = td_rights_next(rights, &at));) {
        allowed = td_grant_allows(grant, right, name, is_run);
    }
    return allowed;
}

static bool is_readable(const void *rights, td_str name, bool is_run)
{
    return td_rights_allow(rights, TD_READ, name, is_run);
}

td_sieve td_rights_sieve(const td_rights *rights)
{
    return (td_sieve){rights->on_all >= TD_READ ? NULL : is_readable, rights};
}
