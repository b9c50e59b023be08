/* Each allocation of a whole daemon fails in turn. The request must then succeed all the same, or
 * get `limit` and change nothing, so that sending it again leads to the usual results. */
#include <ftw.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/calls/attrs.h"
#include "harness.h"
#include "protocol/literal.h"
#include "store/read.h"
#include "store/runs.h"

typedef struct step {
    const char *method, *params; /* in which the string 'zeros' stands for a bin of them */
    const char *result;          /* NULL if it is large, or holds times or ids */
    size_t zeros;
    bool waits; /* for the next step */
    bool passes_ring;
    struct { /* put in the ring first */
        td_record_type type;
        const char *key, *body;
        int count;
    } records;
} step;

#define SAYS(method_, params_, result_)                                                            \
    .method = (method_), .params = (params_), .result = (result_)

/* Each ends with an empty step. */
static const step buffers[] = {
    {SAYS("hello", "[{writer: 7}]", NULL)},
    {SAYS("create", "[a, {dtype: int8, shape: [nil]}, {attrs: {k: zeros}}]", NULL), .zeros = 9000},
    {SAYS("set_attrs", "[a, {more: zeros}]", NULL), .zeros = 50000},
    {SAYS("append", "[a, [1, 2]]", "1")},
    {SAYS("extend", "[a, [[3, 4], [5, 6]]]", "3")},
    {SAYS("set_shape", "[a, [2]]", "[3, 2]")},
    {SAYS("append", "[pair, {n: 1, word: one}]", "1")},
    {SAYS("create", "[brief, {}, {temporary: true}]", NULL)},
    {SAYS("set_priorities", "[a, [0, 1], [0, 0]]", "nil")},
    {SAYS("sample", "[a, 1, {prioritized: true, plain: true}]", NULL)},
    {SAYS("priorities", "[a, [0, 2], {plain: true}]", "[0.0, 1.0]")},
    {SAYS("create", "[ranked, {}, {new_priority: 3}]", NULL)},
    {SAYS("extend", "[ranked, [1, 2], {priorities: [1, 2], position: true}]", "0")},
    {SAYS("set_max_rows", "[ranked, 1]", "1")},
    {SAYS("gather", "[a, [-1, 0], {plain: true}]", "[[5, 6], [1, 2]]")},
    {SAYS("drain", "[a, {limit: 1, plain: true}]", "[[1, 2]]")},
    {0},
};

static const step windows[] = {
    {SAYS("create", "[w, {}, {episode: e}]", NULL)},
    {SAYS("extend", "[w, {e: [1, 2, 1], x: [a, b, c]}]", "3")},
    {SAYS("sample", "[w, 1, {window: [0, 2]}]", NULL)},
    {SAYS("extend", "[w, {e: [1, 1, 1, 1, 3], x: [d, e, f, g, h]}]", "8")},
    {SAYS("gather", "[w, [0], {window: [-1, 3], edge: zero, fields: [e], plain: true}]",
          "{e: [[0, 1, 1, 1]]}")},
    {SAYS("sample", "[w, 2, {window: [-1, 2], edge: zero}]", NULL)},
    {0},
};

/* Large enough for a growing inbox, workspaces and the pool. */
static const step large_rows[] = {
    {SAYS("create", "[big, {dtype: uint8, shape: []}]", NULL)},
    {SAYS("extend", "[big, zeros]", "150000"), .zeros = 150000},
    {SAYS("extend", "[big, zeros]", "300000"), .zeros = 150000},
    {SAYS("values", "[big, {stop: 200000}]", NULL)},
    {SAYS("values", "[big, {stop: 10000, plain: true}]", NULL)},
    {SAYS("reduce", "[big, sum, {plain: true}]", "0")},
    {SAYS("histogram", "[big, {bins: 1, plain: true}]", "{counts: [300000], edges: [-0.5, 0.5]}")},
    {SAYS("drain", "[big, {limit: 100000}]", NULL)},
    {SAYS("delete", "[big]", "true")},
    {0},
};

static const step waits[] = {
    {SAYS("take", "[total, {timeout: 100, plain: true}]", "{count: 1, value: [1, 2]}"),
     .waits = true},
    {SAYS("accumulate", "[total, [1, 2]]", "1")},
    {SAYS("accumulate", "[total, [3, 4]]", "1")},
    {SAYS("tail", "[later, 0]", NULL), .waits = true},
    {SAYS("append", "[later, word]", "1")},
    {SAYS("allreduce", "[round, 1, 2, {rank: 0, plain: true}]", "3"), .waits = true},
    {SAYS("allreduce", "[round, 2, 2, {rank: 1, plain: true}]", "3")},
    {SAYS("allgather", "[round, [[1]], 2, {plain: true}]", "[[1], [2], []]"), .waits = true},
    {SAYS("allgather", "[round, [[2], []], 2, {plain: true}]", "[[1], [2], []]")},
    {SAYS("broadcast", "[round, {a: [word], b: 1}, 1, {plain: true}]", "{a: [word], b: 1}")},
    {0},
};

static const step metrics[] = {
    {SAYS("set_run", "[r, {config: zeros}]", NULL), .zeros = 30000},
    {SAYS("log", "[r, {loss: 1, deep: {text: word}}, {time: 1}]", "nil")},
    {SAYS("log_rows", "[r, loss, {step: [1, 2], time: [2, 3], worker: [0, 0], value: [4, 5]}]",
          "3")},
    {SAYS("rewind", "[r, 2]", "1")},
    {SAYS("series", "['r/loss']", NULL)},
    {SAYS("log", "[other, {x: 1}, {time: 1}]", "nil")},
    {SAYS("delete_run", "[other]", "true")},
    {SAYS("runs", "[]", NULL)},
    {SAYS("list", "[]", NULL)},
    {SAYS("changes", "[nil]", NULL)},
    {0},
};

static const step feed[] = {
    {SAYS("open_feed", "[8, {ring: true}]", "nil"), .passes_ring = true},
    {SAYS("flush", "[]", "nil"), .records = {TD_RECORD_ROW, "[fed, int8, [], true]", "<05>", 3}},
    {SAYS("flush", "[]", "nil"),
     .records = {TD_RECORD_SCALARS_NO_STEP, "[r, [fed], nil]",
                 "<0000000000000000000000000000f03f0000000000000040>", 1}},
    {SAYS("flush", "[]", "nil"), .records = {TD_RECORD_MESSAGE, NULL, "[2, append, [fed, 6]]", 1}},
    {SAYS("values", "[fed, {plain: true}]", "[5, 5, 5, 6]")},
    {SAYS("retire", "[]", "nil")},
    {0},
};

static const step lives[] = {
    {SAYS("new_run", "[r, {launch: job, worker: 0}]", NULL)},
    {SAYS("hold", "[r, 7, {worker: 0, attr: true, origin: {host: h}, lease: 1000}]", NULL)},
    {SAYS("log", "[r, {loss: 1}, {time: 1}]", "nil")},
    {SAYS("set_run_ttl", "[r, 1000]", NULL)},
    {SAYS("release", "[r, 7, {attr: true, error: {type: Stop}}]", NULL)},
    {SAYS("set_run", "[r, {}, {status: failed, resumes: [{step: 3, time: 1}]}]", NULL)},
    {SAYS("rename", "['r/loss', 'r/cost']", NULL)},
    {SAYS("rename_run", "[r, moved]", NULL)},
    {SAYS("runs", "[{where: 'step>=0', order: '-step'}]", NULL)},
    {0},
};

static const step queues_and_folds[] = {
    {SAYS("create", "[q, {}, {max_rows: 4, on_full: refuse}]", NULL)},
    {SAYS("extend", "[q, [1, 2, 3]]", "3")},
    {SAYS("set_ttl", "[q, 1000]", NULL)},
    {SAYS("pin", "[q]", NULL)},
    {SAYS("claim", "[q, {limit: 2}]", NULL)},
    {SAYS("create", "[paced, {}, {samples_per_insert: 1}]", NULL)},
    {SAYS("extend", "[paced, [1, 2]]", "2")},
    {SAYS("sample", "[paced, 2, {timeout: 0}]", NULL)},
    {SAYS("create", "[places, {dtype: int64, shape: [3]}, {op: sum}]", NULL)},
    {SAYS("accumulate", "[places, [5, 6], {indices: [2, 2]}]", "1")},
    {SAYS("values", "[places, {plain: true}]", "[0, 0, 11]")},
    {SAYS("accumulate", "[sketch, [1, 2], {op: quantiles}]", "1")},
    {SAYS("accumulate", "[sketch, [-3, 4000]]", "2")},
    {SAYS("reduce", "[sketch, quantile, {q: 0.5}]", NULL)},
    {0},
};

static const step *const sessions[] = {buffers, windows, large_rows, waits,
                                       metrics, feed,    lives,      queues_and_folds};

static const step *session;
static harness_ring ring;
static td_str responses[32]; /* a step's id is one more than its index */

static td_message message_of(td_str bytes)
{
    td_message message;
    td_error err;
    assert_ok(td_message_from_object(parsed(bytes), &message, &err));
    return message;
}

/* It must not allocate from a budget, or it would take the failure that is meant for the daemon. */
static void keep_response(td_str bytes)
{
    size_t index = (uint8_t)bytes.data[2] - 1U;
    ck_assert(index < TD_COUNT(responses) && !responses[index].data);
    responses[index] = (td_str){memcpy(malloc(bytes.size), bytes.data, bytes.size), bytes.size};
}

static void pack_with_zeros(td_packer *packer, const msgpack_object *object, size_t zeros)
{
    td_str text;
    if (td_object_text(object, &text) && td_str_is(text, "zeros")) {
        td_pack_bin(packer, td_arena_zeroed(&arena, zeros, 1), zeros);
    } else if (object->type == MSGPACK_OBJECT_MAP) {
        td_pack_map(packer, object->via.map.size);
        for (uint32_t i = 0; i < object->via.map.size; i++) {
            td_pack_object(packer, &object->via.map.ptr[i].key);
            pack_with_zeros(packer, &object->via.map.ptr[i].val, zeros);
        }
    } else {
        td_pack_object(packer, object);
    }
}

static void write_records(const step *each)
{
    static const char padding[TD_RECORD_ALIGNMENT];
    for (int i = 0; i < each->records.count; i++) {
        td_str key = each->records.key ? literal_bytes(each->records.key) : (td_str){0};
        td_str body = literal_bytes(each->records.body);
        td_object_text(parsed(body), &body); /* a bin stands for its bytes */
        td_record_header header = {(uint32_t)body.size, (uint16_t)key.size,
                                   (uint16_t)each->records.type};
        harness_ring_write(ring, &header, sizeof header);
        harness_ring_write(ring, key.data, key.size);
        harness_ring_write(ring, body.data, body.size);
        harness_ring_write(ring, padding, -(key.size + body.size) % TD_RECORD_ALIGNMENT);
    }
}

static void await_response(size_t index)
{
    for (double deadline = td_monotonic_time() + 60; !responses[index].data; harness_turn()) {
        if (td_monotonic_time() > deadline) {
            ck_abort_msg("step %zu got no response", index);
        }
        sched_yield(); /* to the pool */
    }
}

static bool is_error(td_str response)
{
    return response.data && (uint8_t)response.data[3] != 0xc0;
}

static bool wakes(size_t index)
{
    return index > 0 && session[index - 1].waits;
}

/* Returns whether the daemon reached allocation number `failing`, which may be -1 for none. */
static bool send_step(size_t index, long failing)
{
    const step *each = &session[index];
    msgpack_object_array params = literal(each->params)->via.array;
    td_packer *packer = start_packing();
    td_pack_request(packer, (uint32_t)index + 1, each->method, params.size);
    for (uint32_t i = 0; i < params.size; i++) {
        pack_with_zeros(packer, &params.ptr[i], each->zeros);
    }
    td_str request = packed(packer);
    if (each->passes_ring) { /* a new one each time shows whether a refused one was kept */
        harness_ring_free(ring);
        ring = harness_ring_new();
    }
    write_records(each);

    td_budget_fail_after(failing);
    harness_send(request.data, request.size, each->passes_ring ? ring.fd : -1);
    harness_turn();
    if (!each->waits) {
        await_response(index);
    }
    if (wakes(index) && !is_error(responses[index])) {
        await_response(index - 1);
    }
    return td_budget_fail_after(-1);
}

static td_str take_response(size_t index)
{
    td_str kept = responses[index];
    td_str copy = {td_arena_copy(&arena, kept.data, kept.size), kept.size};
    free((void *)kept.data);
    responses[index] = (td_str){0};
    return copy;
}

static void send_again_if_refused(size_t index)
{
    if (is_error(responses[index])) {
        const msgpack_object *error = message_of(take_response(index)).error.via.array.ptr;
        ck_assert_msg(error[0].via.u64 == TD_ERR_LIMIT, "step %zu: %.*s", index,
                      (int)error[1].via.str.size, error[1].via.str.ptr);
        send_step(index, -1);
    }
}

static void check_result(size_t index)
{
    await_response(index);
    ck_assert_msg(!is_error(responses[index]), "step %zu was refused with all memory free", index);
    td_message response = message_of(take_response(index));
    if (session[index].result) {
        td_packer *packer = start_packing();
        td_pack_object(packer, &response.result);
        assert_same(packed(packer), literal_bytes(session[index].result), session[index].method);
    }
}

static void describe_entry(td_packer *packer, td_entry *entry)
{
    td_info info;
    td_view view = {0};
    td_error err;
    td_entry_info(entry, &info);
    if (info.kind != TD_KIND_ACCUMULATOR) {
        assert_ok(td_entry_view(entry, &arena, &view, &err));
    } else if (info.size) {
        assert_ok(td_entry_fold_result(entry, &arena, &view.rows, &err));
    }
    td_pack_array(packer, 5);
    td_pack_str(packer, info.name);
    td_pack_spec(packer, info.spec);
    td_pack_int(packer, info.total);
    td_pack_attrs(packer, info.attrs);
    if (info.size) {
        td_pack_value(packer, &view.rows, false);
    } else {
        td_pack_nil(packer);
    }
    td_pin_release(view.pin);
}

/* All that is stored, but for times and ids. */
static td_str describe_store(void)
{
    td_page all = {.limit = INT64_MAX};
    td_entry **entries = NULL;
    td_run_info *runs = NULL;
    size_t entry_count = 0, run_count = 0;
    td_error err;
    assert_ok(td_store_list(harness_store(), &all, &arena, &entries, &entry_count, &err));
    assert_ok(td_store_runs(harness_store(), &all, &arena, &runs, &run_count, &err));
    td_packer *packer = start_packing();
    td_pack_array(packer, entry_count + run_count);
    for (size_t i = 0; i < entry_count; i++) {
        describe_entry(packer, entries[i]);
    }
    for (size_t i = 0; i < run_count; i++) {
        td_pack_attrs(packer, runs[i].attrs);
    }
    return packed(packer);
}

static bool play_step(size_t index, long failing)
{
    td_str before = failing >= 0 ? describe_store() : (td_str){0};
    bool reached = send_step(index, failing);
    if (is_error(responses[index])) {
        ck_assert_msg(failing >= 0 && reached, "step %zu was refused for no cause", index);
        ck_assert_msg(td_str_equal(describe_store(), before),
                      "step %zu was refused at allocation %ld, but changed the store", index,
                      failing);
    }
    if (wakes(index)) {
        send_again_if_refused(index - 1);
    }
    send_again_if_refused(index);
    if (wakes(index)) {
        check_result(index - 1);
    }
    if (!session[index].waits) {
        check_result(index);
    }
    return reached;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* Gives what a restart finds afterwards, and whether the failure happened. */
static bool play_session(size_t failing_step, long failing, td_str *recovered)
{
    char data_dir[] = "/dev/shm/td-memory-XXXXXX"; /* where a sync takes no time */
    ck_assert(mkdtemp(data_dir));
    ring = harness_ring_new();
    harness_start(data_dir, keep_response);
    bool reached = false;
    for (size_t i = 0; session[i].method; i++) {
        bool step_reached = play_step(i, i == failing_step ? failing : -1);
        reached |= i == failing_step && step_reached;
    }
    harness_finish();
    harness_ring_free(ring);

    harness_start(data_dir, NULL);
    *recovered = describe_store();
    harness_finish();
    ck_assert_int_eq(nftw(data_dir, remove_one, 4, FTW_DEPTH | FTW_PHYS), 0);
    return reached;
}

START_TEST(a_failed_allocation_loses_nothing)
{
    td_str usual, recovered;
    long failures = 0;
    session = sessions[_i];
    play_session(SIZE_MAX, -1, &usual);
    td_arena lasting = arena;
    arena = (td_arena){0};
    for (size_t i = 0; session[i].method; i++) {
        for (long failing = 0; play_session(i, failing, &recovered); failing++, failures++) {
            assert_same(recovered, usual, session[i].method);
            td_arena_free(&arena);
        }
    }
    td_arena_free(&lasting);
    ck_assert_int_gt(failures, 10);
}
END_TEST

void add_tests(TCase *tc)
{
    add_arena_fixture(tc);
    tcase_add_loop_test(tc, a_failed_allocation_loses_nothing, 0, TD_COUNT(sessions));
}
