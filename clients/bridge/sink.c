#include "bridge/sink.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/name.h"
#include "bridge/runs.h"
#include "client/reply.h"
#include "protocol/message.h"

#define TARGET_SIZE (LABEL_MAX + TD_NAME_MAX + 2)

enum {
    SEQUENCE,
    TIME
};
enum {
    LINEAGE,
    END
};

bool sink_init(sink *self, bridge *owner)
{
    self->bridge = owner;
    bool started = names_init(&self->buffers);
    return names_init(&self->hosts) && started;
}

void sink_free(sink *self)
{
    names_free(&self->hosts);
    names_free(&self->buffers);
}

typedef struct arrival {
    sink *sink;
    td_arena *arena;
    const char *host;
    spot message;
    char prefix[LABEL_MAX + 2], host_key[LABEL_MAX + 2];
    const td_item *entry;
    char name[TARGET_SIZE];
    uint64_t place[2]; /* the host's, after this entry */
    int64_t count;     /* of rows that are new */
} arrival;

static const td_item *field(const arrival *a, const char *key)
{
    return td_item_get(a->entry, key);
}

static void copy_pair(const td_item *pair, named *to)
{
    for (size_t i = 0; i < TD_COUNT(to->numbers); i++) {
        to->numbers[i] = td_item_uint(td_item_at(pair, i));
    }
}

/* Whether the entry was read from this very buffer, by a forwarder on the collector's daemon. */
static bool is_its_own_source(const arrival *a, const td_item *info)
{
    const td_item *attrs = td_item_get(info, "attrs");
    bool forwarded = false;
    for (size_t i = 0; i < td_item_count(attrs); i++) {
        forwarded |= starts_with(item_str(td_item_key(attrs, i)), FORWARDED_ATTR_PREFIX);
    }
    return forwarded &&
           td_item_float(td_item_get(info, "created")) == td_item_float(field(a, "created"));
}

/* Reads the daemon's places the first time that a lineage of the host's is seen. `place` is NULL if
 * the buffer has these rows because they came from it. */
static td_code find_places(const arrival *a, named **buffer, named **place, td_error *err)
{
    char both[TARGET_SIZE + sizeof a->host_key];
    snprintf(both, sizeof both, "%s\n%s", a->name, a->host_key);
    *buffer = names_add(&a->sink->buffers, td_str_from(a->name));
    *place = names_add(&a->sink->hosts, td_str_from(both));
    if (!*buffer || !*place) {
        return td_fail_memory(err);
    }
    if ((*place)->numbers[LINEAGE] == a->place[LINEAGE]) {
        return TD_OK;
    }
    td_reply *reply = NULL;
    td_code code = td_client_info(a->sink->bridge->client, a->name, NULL, &reply, err);
    const td_item *info = reply ? td_reply_root(reply) : NULL, *attrs = td_item_get(info, "attrs");
    copy_pair(td_item_get(attrs, COLLECTED_ATTR), *buffer);
    copy_pair(td_item_get(attrs, a->host_key), *place);
    *place = is_its_own_source(a, info) ? NULL : *place;
    td_reply_release(reply);
    return code == TD_ERR_NOT_FOUND ? TD_OK : code;
}

static void pack_pair(td_packer *packer, const char *key, uint64_t first, uint64_t second)
{
    td_pack_array(td_pack_key(packer, key), 2);
    td_pack_uint(packer, first);
    td_pack_uint(packer, second);
}

/* The places come last, so that no attr of the host's can replace them. */
static void pack_attrs(td_packer *packer, const arrival *a, const td_item *carried)
{
    size_t count = td_item_kind_of(carried) == TD_ITEM_MAP ? td_item_count(carried) : 0;
    td_pack_map(packer, count + 2);
    for (size_t i = 0; i < count; i++) {
        td_pack_object(packer, td_object_of(td_item_key(carried, i)));
        td_pack_object(packer, td_object_of(td_item_at(carried, i)));
    }
    pack_pair(packer, COLLECTED_ATTR, a->message.sequence, (uint64_t)a->message.time);
    pack_pair(packer, a->host_key, a->place[LINEAGE], a->place[END]);
}

static td_code write_attrs(const arrival *a, const td_item *carried, td_error *err)
{
    td_draft *draft = td_draft_new(a->sink->bridge->client, "set_attrs", 2);
    if (!draft) {
        return td_fail_memory(err);
    }
    td_pack_text(td_draft_packer(draft), a->name);
    pack_attrs(td_draft_packer(draft), a, carried);
    return td_draft_call(draft, NULL, err);
}

static td_code read_new_rows(const arrival *a, td_value *rows, td_error *err)
{
    td_value all;
    td_unpacker unpacker = {.arena = a->arena};
    int64_t count = td_item_int(field(a, "count"));
    if (!field(a, "rows")) {
        return td_fail(err, TD_ERR_INVALID, "the entry has no rows");
    }
    TD_TRY(td_unpack_value(&unpacker, td_object_of(field(a, "rows")), NULL, TD_ONE_ROW, &all, err));
    td_rows checked;
    TD_TRY(td_conform(&all, TD_MANY_ROWS, &TD_OPEN_SPEC, &td_open_limits, a->arena, &checked, err));
    if (checked.count != count) {
        return td_fail(err, TD_ERR_INVALID, "expected %" PRId64 " rows, got %" PRId64, count,
                       checked.count);
    }
    return td_value_slice(&checked.value, count - a->count, count, a->arena, rows, err);
}

static td_code write_rows(const arrival *a, td_error *err)
{
    td_value rows;
    TD_TRY(read_new_rows(a, &rows, err));
    size_t run_size = item_str(field(a, "run")).size;
    td_draft *draft =
        td_draft_new(a->sink->bridge->client, run_size ? "log_rows" : "extend", run_size ? 4 : 3);
    if (!draft) {
        return td_fail_memory(err);
    }
    td_packer *packer = td_draft_packer(draft);
    if (run_size) {
        run_size += strlen(a->prefix);
        td_pack_str(packer, (td_str){a->name, run_size});
    }
    td_pack_text(packer, run_size ? a->name + run_size + 1 : a->name);
    td_pack_value(packer, &rows, false);
    td_pack_map(packer, 2);
    int64_t max_rows = td_item_int(field(a, "max_rows"));
    if (!run_size) {
        td_pack_bool(td_pack_key(packer, "create"), false);
    } else if (max_rows > 0) {
        td_pack_int(td_pack_key(packer, "max_rows"), max_rows);
    } else {
        td_pack_nil(td_pack_key(packer, "max_rows"));
    }
    pack_attrs(td_pack_key(packer, "attrs"), a, field(a, "attrs"));
    int64_t size = 0;
    return td_draft_call_int(draft, &size, err);
}

static td_code write_once(const arrival *a, td_error *err)
{
    return a->count > 0 ? write_rows(a, err) : write_attrs(a, field(a, "attrs"), err);
}

/* A buffer is made from the host's spec, since rows do not show which dimensions have names. A
 * metric is made by its first rows. */
static td_code write_entry(const arrival *a, td_error *err)
{
    td_code code = write_once(a, err);
    if (code != TD_ERR_NOT_FOUND || field(a, "run")) {
        return code == TD_ERR_NOT_FOUND ? TD_OK : code;
    }
    const td_arg *mark = TD_ARGS(td_bool(COLLECTED_ATTR, true));
    code = td_client_call(
        a->sink->bridge->client, "create",
        TD_ARGS(td_text(NULL, a->name), td_item_arg(NULL, field(a, "spec"))),
        TD_ARGS(td_item_arg("max_rows", field(a, "max_rows")), td_map_of("attrs", mark)), NULL,
        err);
    return code == TD_OK || code == TD_ERR_EXISTS ? write_once(a, err) : code;
}

/* Sets `count`, reports rows that never came, and says whether anything is left to write. */
static bool compare_with_place(arrival *a, const named *place)
{
    report *to = &a->sink->bridge->report;
    uint64_t start = td_item_uint(field(a, "start")), end = a->place[END];
    uint64_t have = place->numbers[LINEAGE] == a->place[LINEAGE] ? place->numbers[END] : 0;
    if (start > have) {
        to->figures[MISSED_ROWS] += (double)(start - have);
        report_problem(to, place->link.key,
                       "\"%.200s\": %" PRIu64 " rows of host %s never came: they went from its "
                       "daemon before they crossed, or from the stream before they were read",
                       a->name, start - have, a->host);
    }
    int64_t fresh = (int64_t)TD_MIN((uint64_t)a->count, end > have ? end - have : 0);
    to->figures[REPEATED_ROWS] += (double)(a->count - fresh);
    a->count = fresh;
    return end > have || start >= have;
}

static td_code store_buffer(arrival *a, td_str name, td_error *err)
{
    td_str run = item_str(field(a, "run"));
    if (run.data && (run.size == 0 || run.size >= name.size || name.data[run.size] != '/')) {
        return td_fail(err, TD_ERR_INVALID, "its name does not start with its run");
    }
    a->place[LINEAGE] = td_item_uint(field(a, "lineage"));
    a->place[END] = td_item_uint(field(a, "end"));
    named *buffer = NULL, *place = NULL;
    TD_TRY(find_places(a, &buffer, &place, err));
    bool read_before = a->message.sequence <= buffer->numbers[SEQUENCE] &&
                       (uint64_t)a->message.time <= buffer->numbers[TIME];
    if (!place || read_before || !compare_with_place(a, place)) {
        return TD_OK;
    }
    td_code code = write_entry(a, err);
    if (is_refusal(code)) { /* the place moves on, so that these rows are counted once */
        td_error ignored;
        write_attrs(a, NULL, &ignored);
    }
    buffer->numbers[SEQUENCE] = a->message.sequence;
    buffer->numbers[TIME] = (uint64_t)a->message.time;
    memcpy(place->numbers, a->place, sizeof a->place);
    a->sink->bridge->report.figures[ROWS] += code == TD_OK ? (double)a->count : 0;
    return code;
}

static td_code store_entry(arrival *a, td_error *err)
{
    bridge *owner = a->sink->bridge;
    td_str name = item_str(field(a, "name"));
    a->count = TD_MAX(td_item_int(field(a, "count")), 0);
    if (!name.data) {
        snprintf(a->name, sizeof a->name, "%s", a->prefix);
        return runs_store(owner, a->prefix, a->entry, err);
    }
    snprintf(a->name, sizeof a->name, "%s%.*s", a->prefix, (int)name.size, name.data);
    TD_TRY(td_name_check(name, err));
    bool wanted = td_pattern_matches(td_str_from(owner->settings->pattern), name);
    return wanted && !starts_with(name, OWN_PREFIX) ? store_buffer(a, name, err) : TD_OK;
}

static void report_refusal(const arrival *a, const td_error *why)
{
    report *to = &a->sink->bridge->report;
    char topic[TARGET_SIZE + sizeof a->host_key];
    snprintf(topic, sizeof topic, "%s%s", a->name, a->host_key);
    to->figures[REFUSED_ROWS] += (double)a->count;
    if (a->count > 0) {
        report_problem(to, td_str_from(topic), "refused %" PRId64 " rows of host %s: %s", a->count,
                       a->host, why->message);
    } else {
        report_problem(to, td_str_from(topic), "refused an entry of host %s: %s", a->host,
                       why->message);
    }
}

static td_code read_entry(td_str *batch, td_arena *arena, msgpack_object *entry, td_error *err)
{
    td_scanner scanner;
    size_t used = 0;
    td_str rest = *batch;
    batch->size = 0;
    td_scanner_start_response(&scanner, rest.size);
    if (td_scanner_feed(&scanner, rest.data, rest.size, &used, err) || !scanner.complete) {
        return td_fail(err, TD_ERR_INVALID, "the rest of its batch is not MessagePack");
    }
    *batch = (td_str){rest.data + used, rest.size - used};
    return td_object_parse(rest.data, &scanner, arena, entry, err);
}

td_code sink_store(sink *self, const char *host, spot message, td_str batch, td_error *err)
{
    td_arena arena = {0};
    arrival a = {.sink = self, .arena = &arena, .host = host, .message = message};
    snprintf(a.host_key, sizeof a.host_key, "@%s", host);
    if (self->bridge->settings->by_host) {
        snprintf(a.prefix, sizeof a.prefix, "%.*s/", LABEL_MAX, host);
    }
    td_code code = TD_OK;
    while (code == TD_OK && batch.size > 0) {
        msgpack_object entry;
        a.entry = td_item_of(&entry);
        a.count = 0;
        code = read_entry(&batch, &arena, &entry, err);
        code = code ? code : store_entry(&a, err);
        if (is_refusal(code)) {
            report_refusal(&a, err);
            code = TD_OK;
        }
        td_arena_reset(&arena);
    }
    td_arena_free(&arena);
    return code;
}
