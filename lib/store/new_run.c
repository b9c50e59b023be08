/* Fresh runs, in which the ranks of one launch meet: the first makes it, and the others join. */
#include <inttypes.h>
#include <stdio.h>

#include "base/name.h"
#include "store/entry.h"
#include "store/life_state.h"
#include "store/stage.h"

static bool is_of_launch(const td_run *run, const td_opening *opening)
{
    return opening->launch && td_run_life_of(run)->figures.launch == opening->launch;
}

/* A launcher may give two launches one name. A rank that comes twice shows that it has. */
static bool awaits(const td_run *run, const td_opening *opening)
{
    td_life_list arrivals = td_run_life_of(run)->lists[TD_ARRIVALS];
    bool awaited = is_of_launch(run, opening);
    for (size_t i = 0; awaited && i < arrivals.count; i++) {
        awaited = ((const int32_t *)arrivals.items)[i] != opening->worker;
    }
    return awaited;
}

static td_code arrive(td_change *change, td_run *run, td_run_life life, const td_opening *opening,
                      td_error *err)
{
    if (opening->launch) {
        int32_t *arrivals = NULL;
        TD_TRY(td_life_edit(change, &life, TD_ARRIVALS, 1, &arrivals, err));
        arrivals[life.lists[TD_ARRIVALS].count - 1] = opening->worker;
    }
    life.figures.launch = opening->launch;
    return td_stage_life(change, run, &life, false, err);
}

static td_code create(td_change *change, td_str name, const td_opening *opening, td_error *err)
{
    TD_TRY(td_stage_run_if_missing(change, name, err));
    return arrive(change, td_run_find(change->store, name), (td_run_life){0}, opening, err);
}

/* Those who hold it go on doing so. */
static td_code replace(td_change *change, td_run *run, const td_opening *opening, td_error *err)
{
    TD_LIST_FOREACH (link, &run->metrics) {
        TD_TRY(td_prepare_delete(change, td_entry_name(TD_OWNER(link, td_entry, siblings)), err));
    }
    change->outcome = 1;
    TD_TRY(td_stage_run(change, (td_run_effect){td_run_name(run), .created = change->now}, err));
    TD_TRY(td_stage_run_ttl(change, run, 0, err));
    td_run_life life = *td_run_life_of(td_run_is_held(run) ? run : NULL);
    life.lists[TD_RESUMES].count = life.lists[TD_ARRIVALS].count = 0;
    return arrive(change, run, life, opening, err);
}

static td_code open_numbered(td_change *change, td_str name, const td_opening *opening,
                             td_error *err)
{
    char text[TD_NAME_MAX + sizeof "-9223372036854775807"];
    td_str candidate = {memcpy(text, name.data, name.size), name.size};
    td_run *latest = NULL;
    int64_t number = 1;
    for (td_run *run = NULL; (run = td_run_find(change->store, candidate));) {
        if (is_of_launch(run, opening)) {
            latest = run;
            change->outcome = number;
        }
        candidate.size = name.size + (size_t)snprintf(text + name.size, sizeof text - name.size,
                                                      "-%" PRId64, ++number);
    }
    if (awaits(latest, opening)) {
        return arrive(change, latest, *td_run_life_of(latest), opening, err);
    }
    change->outcome = number;
    TD_TRY(td_name_check(candidate, err));
    return create(change, candidate, opening, err);
}

td_code td_prepare_new_run(td_change *change, td_str name, const td_opening *opening, td_error *err)
{
    td_run *run = td_run_find(change->store, name);
    change->outcome = 1;
    td_code code = !opening->replace      ? open_numbered(change, name, opening, err)
                   : !run                 ? create(change, name, opening, err)
                   : awaits(run, opening) ? arrive(change, run, *td_run_life_of(run), opening, err)
                                          : replace(change, run, opening, err);
    return td_prepared(change, name, code, err);
}
