#include "store/loans.h"

#include "store/entry.h"
#include "store/stage.h"

/* Rows leave without telling it, so its first loans may be of rows that have gone. It is small, and
 * not weighed with its entry, so that a full disk refuses no confirmation. */
struct td_ledger {
    size_t size, count;
    td_loan items[];
};

static td_loans held_loans(const td_entry *entry)
{
    td_loans loans = {0};
    if (entry->ledger) {
        loans = (td_loans){entry->ledger->items, entry->ledger->count};
    }
    for (; loans.count > 0 && loans.items->stop <= entry->first; loans.count--) {
        loans.items++;
    }
    return loans;
}

static td_loan held_part(const td_entry *entry, td_loan loan)
{
    loan.start = TD_MAX(loan.start, entry->first);
    return loan;
}

static bool is_free(td_loan loan)
{
    return !loan.claim && loan.deliveries != TD_CONFIRMED;
}

/* Adds to a list that has room. */
static void add(td_loan *items, size_t *count, td_loan loan)
{
    td_loan *last = *count ? &items[*count - 1] : NULL;
    if (loan.start >= loan.stop) {
        return;
    }
    if (last && last->stop == loan.start && last->deliveries == loan.deliveries &&
        last->claim == loan.claim) {
        last->stop = loan.stop;
    } else {
        items[(*count)++] = loan;
    }
}

int64_t td_entry_claimable(const td_entry *entry)
{
    td_loans loans = held_loans(entry);
    int64_t count = entry->size;
    for (size_t i = 0; i < loans.count; i++) {
        td_loan loan = held_part(entry, loans.items[i]);
        count -= is_free(loan) ? 0 : loan.stop - loan.start;
    }
    return count;
}

int64_t td_entry_drainable(const td_entry *entry)
{
    td_loans loans = held_loans(entry);
    for (size_t i = 0; i < loans.count; i++) {
        if (!is_free(loans.items[i])) {
            return held_part(entry, loans.items[i]).start - entry->first;
        }
    }
    return entry->size;
}

/* Where the run ends of rows that are confirmed, or that `claim` has if it is not 0. */
static int64_t end_of_confirmed(const td_entry *entry, int64_t position, int64_t claim)
{
    td_loans loans = held_loans(entry);
    for (size_t i = 0; i < loans.count && loans.items[i].start <= position; i++) {
        td_loan loan = loans.items[i];
        if (loan.deliveries == TD_CONFIRMED || (claim && loan.claim == claim)) {
            position = TD_MAX(position, loan.stop);
        }
    }
    return position;
}

int64_t td_entry_confirmed_from(const td_entry *entry, int64_t position)
{
    return end_of_confirmed(entry, position, 0) - position;
}

bool td_entry_copy_loans(const td_entry *entry, td_arena *arena, td_loans *copy)
{
    td_loans loans = held_loans(entry);
    td_loan *items = TD_ARENA_NEW(arena, td_loan, loans.count);
    *copy = (td_loans){items, 0};
    for (size_t i = 0; items && i < loans.count; i++) {
        add(items, &copy->count, held_part(entry, loans.items[i]));
    }
    return items != NULL;
}

void td_entry_move_loans(td_entry *entry, int64_t (*moved)(const void *context, int64_t position),
                         const void *context)
{
    if (!entry->ledger) {
        return;
    }
    td_loans loans = held_loans(entry);
    entry->ledger->count = 0;
    for (size_t i = 0; i < loans.count; i++) {
        td_loan loan = loans.items[i];
        loan.start = moved(context, loan.start);
        loan.stop = moved(context, loan.stop);
        add(entry->ledger->items, &entry->ledger->count, loan);
    }
}

void td_ledger_free(td_store *store, td_ledger *ledger)
{
    td_free(store->config.work_budget, ledger, ledger ? ledger->size : 0);
}

/* Adds what `old` says of the positions from `start` up to `stop`, and moves past those. */
static void carry_over(td_ledger *ledger, td_loans *old, int64_t start, int64_t stop)
{
    for (; old->count > 0 && old->items->start < stop; old->items++, old->count--) {
        td_loan loan = *old->items;
        loan.start = TD_MAX(loan.start, start);
        loan.stop = TD_MIN(loan.stop, stop);
        add(ledger->items, &ledger->count, loan);
        if (old->items->stop > stop) {
            return;
        }
    }
}

/* The memory is not that of stored rows, so that a full daemon's queues can be emptied. */
td_code td_stage_loans(td_change *change, td_entry *entry, td_loans loans, td_error *err)
{
    td_loans old = held_loans(entry);
    size_t size = sizeof(td_ledger) + (old.count + 2 * loans.count) * sizeof(td_loan);
    td_effect *effect = td_stage_on(change, TD_EFFECT_LOANS, entry);
    td_ledger *ledger = effect ? td_alloc(change->store->config.work_budget, size) : NULL;
    if (!ledger) {
        return td_fail_memory(err);
    }
    effect->loans = loans;
    effect->reserved = ledger;
    *ledger = (td_ledger){.size = size};
    int64_t position = entry->first;
    for (size_t i = 0; i < loans.count; i++) {
        carry_over(ledger, &old, position, loans.items[i].start);
        add(ledger->items, &ledger->count, loans.items[i]);
        position = loans.items[i].stop;
    }
    carry_over(ledger, &old, position, INT64_MAX);
    return TD_OK;
}

void td_apply_loans(td_store *store, const td_effect *effect)
{
    td_entry *entry = effect->target;
    td_ledger_free(store, entry->ledger);
    entry->ledger = effect->reserved;
}

void td_abandon_loans(td_store *store, const td_effect *effect)
{
    td_ledger_free(store, effect->reserved);
}

bool td_loans_fit(const td_entry *entry, td_loans loans)
{
    int64_t position = entry->first;
    for (size_t i = 0; i < loans.count; i++) {
        td_loan loan = loans.items[i];
        if (loan.start < position || loan.stop <= loan.start || loan.deliveries < TD_CONFIRMED ||
            loan.deliveries > INT64_MAX / 2) {
            return false;
        }
        position = loan.stop;
    }
    return entry->kind == TD_KIND_BUFFER && position <= td_entry_end(entry);
}

typedef struct lending {
    td_loan *items;
    size_t count;
    int64_t claim, left;
} lending;

static void lend(lending *to, td_loan rows)
{
    int64_t count = TD_MIN(rows.stop - rows.start, to->left);
    add(to->items, &to->count,
        (td_loan){rows.start, rows.start + count, rows.deliveries + 1, to->claim});
    to->left -= count;
}

static td_code claim_rows(td_change *change, td_entry *entry, int64_t claim, int64_t count,
                          td_loans *lent, td_error *err)
{
    td_loans old = held_loans(entry);
    lending to = {TD_ARENA_NEW(change->arena, td_loan, 2 * old.count + 1), 0, claim, count};
    if (!to.items) {
        return td_fail_memory(err);
    }
    int64_t position = entry->first;
    size_t open = 0;
    for (size_t i = 0; i < old.count; i++) {
        td_loan loan = held_part(entry, old.items[i]);
        lend(&to, (td_loan){.start = position, .stop = loan.start});
        if (is_free(loan)) {
            lend(&to, loan);
        }
        open += loan.claim != 0;
        position = loan.stop;
    }
    lend(&to, (td_loan){.start = position, .stop = td_entry_end(entry)});
    if (open >= TD_MOST_CLAIMS) {
        return td_fail_limit(err, "claims", TD_MOST_CLAIMS, open + 1,
                             "a buffer lends at most %d runs of rows at once", TD_MOST_CLAIMS);
    }
    *lent = (td_loans){to.items, to.count};
    return td_stage_loans(change, entry, *lent, err);
}

td_code td_prepare_claim(td_change *change, td_entry *entry, int64_t claim, int64_t count,
                         td_loans *lent, td_error *err)
{
    td_code code = claim_rows(change, entry, claim, count, lent, err);
    return td_prepared(change, td_entry_name(entry), code, err);
}

static td_code confirm(td_change *change, td_entry *entry, int64_t claim, td_error *err)
{
    td_loans old = held_loans(entry);
    td_loan *staying = TD_ARENA_NEW(change->arena, td_loan, old.count);
    if (!staying) {
        return td_fail_memory(err);
    }
    int64_t first = end_of_confirmed(entry, entry->first, claim), confirmed = 0;
    size_t count = 0;
    for (size_t i = 0; i < old.count; i++) {
        td_loan loan = held_part(entry, old.items[i]);
        if (loan.claim == claim) {
            confirmed += loan.stop - loan.start;
            add(staying, &count, (td_loan){TD_MAX(loan.start, first), loan.stop, TD_CONFIRMED, 0});
        }
    }
    if (count > 0) {
        TD_TRY(td_stage_loans(change, entry, (td_loans){staying, count}, err));
    }
    TD_TRY(td_stage_drain(change, entry, first - entry->first, err));
    change->outcome = confirmed;
    return TD_OK;
}

td_code td_prepare_confirm(td_change *change, td_entry *entry, int64_t claim, td_error *err)
{
    return td_prepared(change, td_entry_name(entry), confirm(change, entry, claim, err), err);
}

void td_entry_void_claim(td_entry *entry, int64_t claim, bool delivered)
{
    for (size_t i = 0; entry->ledger && i < entry->ledger->count; i++) {
        td_loan *loan = &entry->ledger->items[i];
        if (loan->claim == claim) {
            loan->claim = 0;
            loan->deliveries -= !delivered;
        }
    }
    td_entry_stir(entry);
}

void td_entry_void_claims(td_entry *entry)
{
    for (size_t i = 0; entry->ledger && i < entry->ledger->count; i++) {
        entry->ledger->items[i].claim = 0;
    }
}
