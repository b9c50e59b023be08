/* A run's life: its status and origin, who holds it, and its resumes. The structs with no pointers
 * go to disk as they stand. */
#ifndef TD_STORE_LIFE_H
#define TD_STORE_LIFE_H

#include "store/write.h"

#define TD_LIFE_TEXT_MAX 4096
#define TD_LIFE_LIST_MAX 65536

typedef enum td_run_status {
    TD_RUN_UNKNOWN, /* it was never held */
    TD_RUN_RUNNING,
    TD_RUN_FINISHED,
    TD_RUN_FAILED,
    TD_RUN_CRASHED,
} td_run_status;

/* NULL for TD_RUN_UNKNOWN. */
const char *td_run_status_name(td_run_status status);

typedef enum td_holder_state {
    TD_HOLDER_LIVE,
    TD_HOLDER_LEFT,
    TD_HOLDER_LOST, /* it went without a word */
} td_holder_state;

typedef struct td_run_holder {
    uint64_t id;
    uint64_t launch;     /* a hash, or 0 */
    uint64_t boot, born; /* with `pid`, a local process; each is 0 if it is not known */
    int32_t pid, worker;
    uint32_t lease; /* the seconds for which it may be silent, or 0 for any time */
    uint32_t state;
} td_run_holder;

/* What was last heard of a holder. It is not journalled, and starts as zeros. */
typedef struct td_holder_signs {
    uint64_t connection;
    double silence;
} td_holder_signs;

typedef struct td_resume {
    int64_t step;
    double time;
    int32_t worker;
    uint32_t has_worker;
} td_resume;

typedef struct td_life_figures {
    uint32_t status;
    int32_t error_worker;
    int64_t pid;
    double start, end; /* 0 for none; with no start there is no origin */
    uint64_t launch;   /* whose ranks are in TD_ARRIVALS */
} td_life_figures;

typedef enum td_life_text {
    TD_ERROR_TYPE, /* empty if there is no error */
    TD_ERROR_MESSAGE,
    TD_ORIGIN_HOST,
    TD_ORIGIN_COMMAND,
    TD_ORIGIN_COMMIT,
    TD_LIFE_TEXT_COUNT,
} td_life_text;

typedef enum td_life_list_id {
    TD_HOLDERS,  /* td_run_holder: all since the status was last reset */
    TD_RESUMES,  /* td_resume, oldest first */
    TD_ARRIVALS, /* int32_t */
    TD_LIFE_LIST_COUNT,
} td_life_list_id;

typedef struct td_life_list {
    const void *items;
    size_t count;
} td_life_list;

static inline size_t td_life_item_size(td_life_list_id list)
{
    return list == TD_HOLDERS   ? sizeof(td_run_holder)
           : list == TD_RESUMES ? sizeof(td_resume)
                                : sizeof(int32_t);
}

/* A view. */
typedef struct td_run_life {
    td_life_figures figures;
    td_str texts[TD_LIFE_TEXT_COUNT];
    td_life_list lists[TD_LIFE_LIST_COUNT];
} td_run_life;

/* What a client tells of a run. */
typedef struct td_run_report {
    td_run_life life;
    bool has_status, has_error, has_origin;
} td_run_report;

/* After td_prepare_set_run. A status comes with its error, or with none. Resumes are added. */
td_code td_prepare_report(td_change *change, td_str run, const td_run_report *report,
                          td_error *err);

typedef bool td_holder_judge(void *context, const td_run_holder *holder, td_holder_signs *signs);

typedef struct td_holding {
    td_run_holder holder;
    td_run_report report; /* its origin or, as it leaves, its error */
    bool wants_attr;      /* the attr "status" */
    uint64_t renewed_on;  /* the connection, if it only says that it still lives */
    td_holder_judge *is_gone;
    void *context;
} td_holding;

td_code td_prepare_hold(td_change *change, td_str run, const td_holding *holding, td_error *err);
td_code td_prepare_release(td_change *change, td_str run, const td_holding *holding, td_error *err);

/* Marks the run's holders that are gone as lost. */
td_code td_prepare_losses(td_change *change, td_str run, td_holder_judge *is_gone, td_error *err);

/* Calls `visit`, which may change that run's life, for each that is held. False if none is. */
bool td_store_visit_held(td_store *store, void (*visit)(void *context, td_str run), void *context);

/* Calls `visit` for each run that this process holds, or whose lease this connection renews. */
void td_store_visit_held_by(td_store *store, int32_t pid, uint64_t connection,
                            void (*visit)(void *context, td_str run), void *context);

typedef struct td_opening {
    bool replace;
    uint64_t launch; /* a hash, or 0 */
    int32_t worker;
} td_opening;

/* Makes a run afresh, unless another rank of the launch just has. The outcome is 1 if it has the
 * name given, and otherwise the number that follows that name and a hyphen. */
td_code td_prepare_new_run(td_change *change, td_str name, const td_opening *opening,
                           td_error *err);

#endif
