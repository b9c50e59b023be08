/* The rules by which holders, and clients' reports, give a run its status. */
#include <stdlib.h>

#include "store/life_state.h"
#include "store/stage.h"

/* A run's next life, with room for one more holder. */
typedef struct draft {
    td_run *run;
    td_run_life life;
    td_run_holder *holders;
    size_t count;
} draft;

static td_code begin(td_change *change, td_run *run, draft *next, td_error *err)
{
    *next = (draft){run, *td_run_life_of(run), NULL, td_run_life_of(run)->lists[TD_HOLDERS].count};
    return td_life_edit(change, &next->life, TD_HOLDERS, 1, &next->holders, err);
}

/* The holder's index, or else the count. */
static size_t find(const td_run *run, uint64_t id)
{
    td_life_list list = td_run_life_of(run)->lists[TD_HOLDERS];
    size_t i = 0;
    while (i < list.count && ((const td_run_holder *)list.items)[i].id != id) {
        i++;
    }
    return i;
}

static td_run_status status_of(const draft *next)
{
    bool lost = false;
    for (size_t i = 0; i < next->count; i++) {
        if (next->holders[i].state == TD_HOLDER_LIVE) {
            return TD_RUN_RUNNING;
        }
        lost |= next->holders[i].state == TD_HOLDER_LOST;
    }
    return next->life.texts[TD_ERROR_TYPE].size ? TD_RUN_FAILED
           : lost                               ? TD_RUN_CRASHED
                                                : TD_RUN_FINISHED;
}

/* Empty if it is not a short text, and absent if there is none. */
static td_str status_attr(const td_run *run)
{
    td_attrs attrs = td_attrset_view(run->attrs);
    for (size_t i = 0; i < attrs.count; i++) {
        td_str value = attrs.items[i].value;
        if (!td_str_is(attrs.items[i].key, "status")) {
            continue;
        }
        if (attrs.items[i].kind == TD_ATTR_TEXT) {
            return value;
        }
        bool is_text = value.size > 0 && ((uint8_t)value.data[0] & 0xe0) == 0xa0;
        return is_text ? (td_str){value.data + 1, value.size - 1} : TD_STR("");
    }
    return (td_str){0};
}

/* The attr follows the status for as long as they agree. Once they do not, it is the program's,
 * until a holder that wants it resets the status. */
static td_code finish(td_change *change, draft *next, bool wants_attr, bool resets, td_error *err)
{
    td_life_figures *figures = &next->life.figures;
    const char *before = td_run_status_name(td_run_life_of(next->run)->figures.status);
    figures->status = status_of(next);
    figures->end = figures->status == TD_RUN_RUNNING ? 0 : change->now;
    next->life.lists[TD_HOLDERS].count = next->count;
    td_str attr = status_attr(next->run);
    bool writes = wants_attr;
    if (attr.data) {
        bool follows = (wants_attr && resets) || (before && td_str_is(attr, before));
        writes = follows && !td_str_is(attr, td_run_status_name(figures->status));
    }
    return td_stage_life(change, next->run, &next->life, writes, err);
}

static td_code finish_leaving(td_change *change, draft *next, bool wants_attr, td_error *err)
{
    TD_TRY(finish(change, next, wants_attr, false, err));
    if (change->last && td_run_is_held(next->run)) {
        change->last->type = TD_EFFECT_LEAVING;
    }
    return TD_OK;
}

static void take_error(td_run_life *life, const td_run_life *from)
{
    life->figures.error_worker = from->figures.error_worker;
    life->texts[TD_ERROR_TYPE] = from->texts[TD_ERROR_TYPE];
    life->texts[TD_ERROR_MESSAGE] = from->texts[TD_ERROR_MESSAGE];
}

static void take_origin(td_run_life *life, const td_run_life *from)
{
    life->figures.pid = from->figures.pid;
    for (size_t i = TD_ORIGIN_HOST; i <= TD_ORIGIN_COMMIT; i++) {
        life->texts[i] = from->texts[i];
    }
}

/* A job that starts again at once may come before its last try has been missed. */
static bool anyone_lives(draft *next, const td_holding *holding)
{
    for (size_t i = 0; i < next->count; i++) {
        td_run_holder *holder = &next->holders[i];
        if (holder->state == TD_HOLDER_LIVE) {
            if (!holding->is_gone(holding->context, holder, &next->run->life->signs[i])) {
                return true;
            }
            holder->state = TD_HOLDER_LOST;
        }
    }
    return false;
}

static bool has_worker(const draft *next, int32_t worker)
{
    for (size_t i = 0; i < next->count; i++) {
        if (next->holders[i].worker == worker) {
            return true;
        }
    }
    return false;
}

/* A slow rank may come after the others have ended, and must not wipe out how they did. */
static bool is_late(const draft *next, const td_run_holder *holder)
{
    return holder->launch && next->count > 0 &&
           next->holders[next->count - 1].launch == holder->launch &&
           !has_worker(next, holder->worker);
}

/* It takes the place of the same worker's last hold, so that a long job's list does not grow. */
static void add(draft *next, const td_run_holder *holder)
{
    size_t i = 0;
    while (i < next->count && !(next->holders[i].state == TD_HOLDER_LEFT &&
                                next->holders[i].worker == holder->worker)) {
        i++;
    }
    next->holders[i] = *holder;
    next->count += i == next->count;
}

static td_code hold(td_change *change, td_str name, const td_holding *holding, td_error *err)
{
    bool renews = holding->renewed_on != 0;
    TD_TRY(renews ? TD_OK : td_stage_run_if_missing(change, name, err));
    td_run *run = td_run_find(change->store, name);
    if (!run) {
        return TD_OK;
    }
    td_life_list known = td_run_life_of(run)->lists[TD_HOLDERS];
    size_t at = find(run, holding->holder.id);
    if (at < known.count && ((const td_run_holder *)known.items)[at].state != TD_HOLDER_LOST) {
        run->life->signs[at] = (td_holder_signs){.connection = holding->renewed_on};
        return TD_OK;
    }
    draft next;
    TD_TRY(begin(change, run, &next, err));
    bool resets = !renews && !anyone_lives(&next, holding) && !is_late(&next, &holding->holder);
    if (resets) {
        next.count = 0;
        take_error(&next.life, td_run_life_of(NULL));
    }
    if (next.count == 0 || (holding->holder.worker == 0 && !has_worker(&next, 0))) {
        take_origin(&next.life, &holding->report.life);
        next.life.figures.start = next.count ? next.life.figures.start : change->now;
    }
    if (at < next.count) {
        next.holders[at] = holding->holder;
    } else {
        add(&next, &holding->holder);
    }
    return finish(change, &next, holding->wants_attr, resets, err);
}

td_code td_prepare_hold(td_change *change, td_str run, const td_holding *holding, td_error *err)
{
    return td_prepared(change, run, hold(change, run, holding, err), err);
}

/* The holder is not known if its run was deleted meanwhile, and made again. */
static td_code release(td_change *change, td_run *run, const td_holding *holding, td_error *err)
{
    draft next;
    TD_TRY(begin(change, run, &next, err));
    size_t at = find(run, holding->holder.id);
    bool is_news = at < next.count
                       ? next.holders[at].state != TD_HOLDER_LEFT
                       : holding->report.has_error || next.life.figures.status == TD_RUN_UNKNOWN;
    if (!is_news) {
        return TD_OK;
    }
    if (at < next.count) {
        next.holders[at].state = TD_HOLDER_LEFT;
    }
    if (next.life.texts[TD_ERROR_TYPE].size == 0) { /* later errors tend to follow from the first */
        take_error(&next.life, &holding->report.life);
    }
    return finish_leaving(change, &next, holding->wants_attr, err);
}

td_code td_prepare_release(td_change *change, td_str run, const td_holding *holding, td_error *err)
{
    td_run *found = td_run_find(change->store, run);
    return found ? td_prepared(change, run, release(change, found, holding, err), err) : TD_OK;
}

td_code td_prepare_losses(td_change *change, td_str run, td_holder_judge *is_gone, td_error *err)
{
    draft next;
    TD_TRY(begin(change, td_run_find(change->store, run), &next, err));
    bool lost = false;
    for (size_t i = 0; i < next.count; i++) {
        td_run_holder *holder = &next.holders[i];
        if (holder->state == TD_HOLDER_LIVE && is_gone(NULL, holder, &next.run->life->signs[i])) {
            holder->state = TD_HOLDER_LOST;
            lost = true;
        }
    }
    return lost ? td_prepared(change, run, finish_leaving(change, &next, false, err), err) : TD_OK;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_time(const void *left, const void *right)
{
    const td_resume *a = left, *b = right;
    return a->time != b->time   ? ORDER(a->time, b->time)
           : a->step != b->step ? ORDER(a->step, b->step)
                                : memcmp(&a->worker, &b->worker, 2 * sizeof a->worker);
}

static td_code add_resumes(td_change *change, td_run_life *life, td_life_list more, td_error *err)
{
    td_resume *all = NULL;
    TD_TRY(td_life_edit(change, life, TD_RESUMES, more.count, &all, err));
    size_t count = life->lists[TD_RESUMES].count, kept = 1;
    memcpy(all + count - more.count, more.items, more.count * sizeof *all);
    qsort(all, count, sizeof *all, by_time);
    for (size_t i = 1; i < count; i++) {
        if (by_time(&all[kept - 1], &all[i]) != 0) {
            all[kept++] = all[i];
        }
    }
    life->lists[TD_RESUMES].count = kept;
    return TD_OK;
}

static td_code take_report(td_change *change, td_run *run, const td_run_report *report,
                           td_error *err)
{
    const td_run_life *told = &report->life;
    td_run_life life = *td_run_life_of(run);
    if (report->has_status) {
        if (td_run_is_held(run)) {
            return td_fail(err, TD_ERR_INVALID, "it is held, so its holders decide its status");
        }
        life.figures.status = told->figures.status;
        life.lists[TD_HOLDERS].count = 0;
    }
    if (report->has_status || report->has_error) {
        take_error(&life, told);
    }
    if (report->has_origin) {
        take_origin(&life, told);
        life.figures.start = told->figures.start ? told->figures.start : change->now;
        life.figures.end = told->figures.end;
    }
    if (told->lists[TD_RESUMES].count > 0) {
        TD_TRY(add_resumes(change, &life, told->lists[TD_RESUMES], err));
    }
    return td_stage_life(change, run, &life, false, err);
}

td_code td_prepare_report(td_change *change, td_str run, const td_run_report *report, td_error *err)
{
    if (!report->has_status && !report->has_error && !report->has_origin &&
        report->life.lists[TD_RESUMES].count == 0) {
        return TD_OK;
    }
    td_run *found = td_run_find(change->store, run);
    return td_prepared(change, run, take_report(change, found, report, err), err);
}
