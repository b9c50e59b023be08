#include "daemon/net/refusals.h"

static const char *cause_of(const td_error *refusal)
{
    td_error_datum datum;
    for (size_t offset = 0; td_error_next_datum(refusal, &offset, &datum);) {
        if (datum.text && strcmp(datum.key, "limit") == 0) {
            return datum.text;
        }
    }
    return td_code_name(refusal->code);
}

void td_refusal_count(td_server *server, const td_error *refusal)
{
    td_figures *figures = &server->figures;
    char name[sizeof figures->causes[0].name];
    snprintf(name, sizeof name, "%s", cause_of(refusal));
    size_t i = 0;
    while (i < figures->cause_count && strcmp(figures->causes[i].name, name) != 0) {
        i++;
    }
    if (i < TD_CAUSES_MAX) {
        figures->cause_count += i == figures->cause_count;
        memcpy(figures->causes[i].name, name, sizeof name);
        figures->causes[i].count++;
    }
}

void td_refusals_pack(td_packer *packer, const td_server *server)
{
    const td_figures *figures = &server->figures;
    td_pack_map(packer, figures->cause_count);
    for (size_t i = 0; i < figures->cause_count; i++) {
        td_pack_uint(td_pack_key(packer, figures->causes[i].name), figures->causes[i].count);
    }
}
