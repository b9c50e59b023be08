/* Every type of effect, through each place that has to know it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "journal/decode.h"
#include "journal/encode.h"
#include "journal/player.h"
#include "store/metric.h"
#include "store/snapshot.h"
#include "support/suite.h"

enum {
    BUFFER = 1,
    SUM,
    METRIC,
    LARGE,
    PLACES,
    SKETCH,
    UNUSED
};

static const int64_t one[] = {1};
static const int32_t worker[] = {3};
static const double two[] = {2};
static const td_spec doubles = {.dtype = TD_FLOAT64}, open = {.shape.rank = TD_UNKNOWN_RANK};
static const td_value row = {
    .array = {.dtype = TD_FLOAT64, .rank = 1, .dims = one, .count = 1, .data = two}};
static const td_value place = {
    .array = {.dtype = TD_INT64, .rank = 1, .dims = one, .count = 1, .data = one}};
static const td_attr attr[] = {{TD_STR_INIT("k"), TD_STR_INIT("v"), TD_ATTR_TEXT}};
static const td_definition buffer = {.name = TD_STR_INIT("b"),
                                     .kind = TD_KIND_BUFFER,
                                     .id = 7,
                                     .spec = &open,
                                     .capacity = 1,
                                     .persist = true};

static const td_chunk chunk = {.digest = {2, 1, 3, 4, 5, 6, 7, 2, 2, 0, 2, 2},
                               .file = 10,
                               .offset = 1,
                               .size = 200,
                               .head_size = 150,
                               .head_check = 9,
                               .raw_size = 56};
static const td_remove_effect removal = {.id = 9,
                                         .ranges = &(td_row_range){0, 2},
                                         .range_count = 1,
                                         .workers = worker,
                                         .worker_count = 1,
                                         .steps = {worker, one, 1},
                                         .chunks.items = &chunk};

/* As td_streams lies in memory. */
typedef struct one_stream {
    int64_t first, end;
    uint32_t count, file_count;
    td_stream stream;
    td_stream_file file;
} one_stream;

static const one_stream streams = {
    0, 513, 1, 1, {65, 4104, 0, 0, 1, "tail"}, {11, 0, TD_MIB, INT64_MAX}};

#define TWO "0000000000000040"
#define WORD(byte) byte "00000000000000"
#define FLOAT64 "0d"

static const td_run_holder holder = {1, 2, 3, 4, 5, 6, 7, TD_HOLDER_LOST};
static const td_resume resume = {8, 2, 3, 1};
static const td_life_effect life = {
    TD_STR_INIT("r"),
    {{TD_RUN_FAILED, 3, 5, 2, 2, 9},
     {TD_STR_INIT("a"), TD_STR_INIT("b"), TD_STR_INIT("c"), TD_STR_INIT("d"), TD_STR_INIT("e")},
     {{&holder, 1}, {&resume, 1}, {worker, 1}}},
    .totals = {1, 1, 1},
    .writes_attr = true,
};

static const td_life_effect leaving = {
    TD_STR_INIT("r"), {.figures.status = TD_RUN_CRASHED}, {1, 1, 1}, {1, 1, 1}, false};

/* They are played in this order. The bytes are what disks hold, so none may ever change. */
static const struct sample {
    td_effect effect;
    const char *bytes;
} samples[] = {
    {{.type = TD_EFFECT_CREATE, .key = BUFFER, .create = &buffer},
     "01 01 0162 01" WORD("07") "01 00 00 01 00 00" WORD("00") "00000000 00"},
    {{.type = TD_EFFECT_SPEC, .key = BUFFER, .spec = &doubles}, "02 01 00" FLOAT64 "00 01"},
    {{.type = TD_EFFECT_APPEND, .key = BUFFER, .append = {&row, 1}}, "03 01 01" FLOAT64 "01" TWO},
    {{.type = TD_EFFECT_PRIORITIES, .key = BUFFER, .priorities = {NULL, 0, two, 1, 2}},
     "09 01 01" TWO "00 00" TWO},
    {{.type = TD_EFFECT_LOANS, .key = BUFFER, .loans = {&(const td_loan){0, 1, 2, 0}, 1}},
     "22 01 01 00 01 03"},
    {{.type = TD_EFFECT_DRAWN, .key = BUFFER, .drawn = 300}, "23 01 ac02"},
    {{.type = TD_EFFECT_DRAIN, .key = BUFFER, .drain_count = 1}, "04 01 01"},
    {{.type = TD_EFFECT_MAX_ROWS, .key = BUFFER, .max_rows = 300}, "1f 01 ac02"},
    {{.type = TD_EFFECT_TTL, .key = BUFFER, .ttl.seconds = 2}, "2d 01" TWO},
    {{.type = TD_EFFECT_ATTRS, .key = BUFFER, .attrs = {attr, 1}}, "05 01 01 01 016b 0176"},
    {{.type = TD_EFFECT_REWOUND, .key = METRIC, .attrs = {attr, 1}}, "28 03 01 01 016b 0176"},
    {{.type = TD_EFFECT_ACCUMULATE, .key = SUM, .accumulate = {&row, 2}},
     "07 02" TWO FLOAT64 "01" TWO},
    {{.type = TD_EFFECT_FOLD, .key = SUM, .fold = {5, two, 0, 8}},
     "11 02 05" WORD("00") "00 08" TWO},
    {{.type = TD_EFFECT_SCATTER, .key = PLACES, .scatter = {&place, &row}},
     "2a 05 05 01" WORD("01") FLOAT64 "01" TWO},
    {{.type = TD_EFFECT_SKETCH,
      .key = SKETCH,
      .sketch = {1, {2, 2, &(td_bucket){204736, 3}, 1, 3}}},
     "2b 06 01" TWO TWO "01 c0bf0c 03"},
    {{.type = TD_EFFECT_TAKE, .key = SUM}, "08 02"},
    {{.type = TD_EFFECT_STEPS, .key = METRIC, .steps = {worker, one, 1}},
     "12 03 01 03000000" WORD("01")},
    {{.type = TD_EFFECT_REWIND,
      .key = METRIC,
      .rewind = {.has_worker = true, .worker = 3, .id = 9}},
     "0a 03" WORD("00") "01 03" WORD("09")},
    {{.type = TD_EFFECT_CHUNKS, .key = METRIC, .chunks = {&chunk, 1, {3, 2}}},
     "14 03 01" WORD("00") WORD("02") WORD("01") WORD("03") WORD("04")
         WORD("05") "06000000 07000000" WORD("02") TWO WORD("00") TWO TWO WORD("0a") WORD("01")
             WORD("c8") WORD("96") WORD("09") WORD("38") WORD("03") TWO},
    {{.type = TD_EFFECT_REMOVE, .key = METRIC, .remove = &removal},
     "16 03" WORD("09") "01 00 02 01 03000000 01 03000000" WORD("01") "00 00" WORD("00")
         WORD("00")},
    {{.type = TD_EFFECT_STREAMS, .key = LARGE, .streams = (const td_streams *)&streams},
     "15 04 d820" WORD("00") "0102000000000000 01000000 01000000" WORD(
         "41") "0810000000000000" WORD("00") "00000000 01000000 7461696c *4092 " WORD("0b")
         WORD("00") "0000100000000000 ffffffffffffff7f"},
    {{.type = TD_EFFECT_RUN, .run = {TD_STR_INIT("r"), {attr, 1}, 2}},
     "0b 0172" TWO "01 01 016b 0176"},
    {{.type = TD_EFFECT_RUN_TTL, .ttl = {TD_STR_INIT("r"), 2}}, "2e 0172" TWO},
    {{.type = TD_EFFECT_LIFE, .life = &life},
     "17 0172 01 03000000 03000000" WORD("05") TWO TWO WORD(
         "09") "0161 0162 0163 0164 0165"
               "01 00 01" WORD("01") WORD("02") WORD("03")
                   WORD("04") "05000000 06000000 07000000 02000000"
                              "01 00 01" WORD("08") TWO "03000000 01000000 01 00 01 03000000"},
    {{.type = TD_EFFECT_LEAVING, .life = &leaving},
     "19 0172 00 04 *39 0000000000 010100 010100 010100"},
    {{.type = TD_EFFECT_RENAME, .key = METRIC, .rename = {TD_STR_INIT("r/n"), 1}},
     "18 03 03722f6e 01"},
    {{.type = TD_EFFECT_DELETE_RUN, .run.name = TD_STR_INIT("r")}, "0c 0172"},
    {{.type = TD_EFFECT_WRITER_MARK, .writer = {5, 300, 4, {0}}}, "0d" WORD("05") "ac02 04"},
    {{.type = TD_EFFECT_WRITER, .writer = {5, 6, 0, {2, (td_code)3, "x"}}},
     "0e" WORD("05") "06 00 02 03 0178"},
    {{.type = TD_EFFECT_FORGET_WRITER, .writer.id = 5}, "0f" WORD("05")},
    {{.type = TD_EFFECT_RENEW_IDS, .salt = 8}, "10" WORD("08")},
    {{.type = TD_EFFECT_DELETE, .key = BUFFER}, "06 01"},
    {{.type = TD_EFFECT_NEXT_KEY, .key = 40}, "13 28"},
};

static const struct type {
    const char *name;
    td_effect_type number;
} types[] = {
#define X(name, ...) {#name, TD_EFFECT_##name},
    TD_EFFECT_TYPES(X)
#undef X
};

static td_error err;
static td_budget budget = {.limit = SIZE_MAX / 2};
static td_store *store;
static td_player player;

/* The store holds what the samples need beside the buffer. */
static void begin(void)
{
    td_definition sum = {.name = TD_STR("sum"),
                         .kind = TD_KIND_ACCUMULATOR,
                         .spec = &doubles,
                         .op = TD_OP_MEAN,
                         .persist = true};
    td_definition metric = {.name = TD_STR("r/m"),
                            .kind = TD_KIND_METRIC,
                            .spec = &td_scalar_metric_spec,
                            .capacity = 1,
                            .run_size = 1,
                            .persist = true};
    td_definition places = {.name = TD_STR("places"),
                            .kind = TD_KIND_ACCUMULATOR,
                            .spec =
                                &(td_spec){.dtype = TD_FLOAT64, .shape = {1, (int64_t[]){2}, NULL}},
                            .op = TD_OP_SUM};
    td_definition sketch = {.name = TD_STR("sketch"),
                            .kind = TD_KIND_ACCUMULATOR,
                            .spec = &td_sketch_spec,
                            .op = TD_OP_QUANTILES};
    td_definition large = buffer;
    large.name = TD_STR("large");
    large.spec = &doubles;
    td_effect effects[] = {{.type = TD_EFFECT_CREATE, .key = LARGE, .create = &large},
                           {.type = TD_EFFECT_CREATE, .key = SUM, .create = &sum},
                           {.type = TD_EFFECT_CREATE, .key = PLACES, .create = &places},
                           {.type = TD_EFFECT_CREATE, .key = SKETCH, .create = &sketch},
                           {.type = TD_EFFECT_RUN, .run.name = TD_STR("r")},
                           {.type = TD_EFFECT_CREATE, .key = METRIC, .create = &metric}};
    td_store_config config = {.limits = TD_DEFAULT_LIMITS, .budget = &budget, .persist = true};
    assert_ok(td_store_open(&config, &store, &err));
    assert_ok(td_player_begin(&player, store, &err));
    for (size_t i = 0; i < TD_COUNT(effects); i++) {
        assert_ok(td_replay_apply(player.replay, &effects[i], &err));
    }
}

static void end(void)
{
    td_player_end(&player);
    td_store_close(store);
    ck_assert_uint_eq(budget.used, 0);
}

typedef struct encoded {
    char data[2 * TD_BLOCK_SIZE];
    size_t size;
} encoded;

/* A star and a decimal number stand for that many zeros. */
static encoded from_hex(const char *hex)
{
    encoded bytes = {0};
    while (*(hex += strspn(hex, " "))) {
        if (*hex == '*') {
            bytes.size += strtoul(hex + 1, (char **)&hex, 10);
            continue;
        }
        bytes.data[bytes.size++] = (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
        hex += 2;
    }
    return bytes;
}

static void assert_encodes_as(const td_effect *effect, const encoded *expected)
{
    size_t start = sizeof(td_frame_header) + 1 + sizeof effect->time;
    td_encoder encoder;
    ck_assert(td_encoder_init(&encoder, NULL));
    td_encode_effect(&encoder, effect);
    ck_assert_msg(td_encoder_size(&encoder) == start + expected->size &&
                      memcmp(encoder.bytes.data + start, expected->data, expected->size) == 0,
                  "type %d has other bytes", (int)effect->type);
    td_encoder_free(&encoder);
}

START_TEST(each_type_has_a_sample)
{
    size_t i = 0;
    while (i < TD_COUNT(samples) && samples[i].effect.type != types[_i].number) {
        i++;
    }
    ck_assert_msg(i < TD_COUNT(samples), "add a sample of TD_EFFECT_%s", types[_i].name);
}
END_TEST

START_TEST(each_type_has_a_row_in_the_manual)
{
    static char page[1 << 16];
    FILE *file = fopen(TD_SOURCE_DIR "/docs/journal-format.md", "re");
    ck_assert(file && fread(page, 1, sizeof page - 1, file) > 0);
    fclose(file);
    char start[64];
    snprintf(start, sizeof start, "\n| %d | %s |", (int)types[_i].number, types[_i].name);
    for (char *c = start; *c; c++) {
        *c = (char)(*c == '_' ? ' ' : tolower(*c));
    }
    ck_assert_msg(strstr(strstr(page, "\n## Effects"), start), "the table lacks%s", start);
}
END_TEST

START_TEST(each_sample_encodes_decodes_and_replays)
{
    td_arena arena = {0};
    begin();
    for (const struct sample *s = samples; s < samples + TD_COUNT(samples); s++) {
        encoded bytes = from_hex(s->bytes);
        assert_encodes_as(&s->effect, &bytes);

        td_effect decoded = {.type = s->effect.type};
        td_input in = {bytes.data + 1, bytes.data + bytes.size, &arena, TD_OK};
        td_decode_effect(&in, player.replay, &decoded);
        ck_assert(in.failure == TD_OK && td_input_left(&in) == 0);
        assert_encodes_as(&decoded, &bytes);

        for (size_t size = 1; size < bytes.size; size++) {
            assert_fails(td_player_play(&player, (td_str){bytes.data, size}, &err), TD_ERR_INVALID,
                         "malformed");
        }
        assert_ok(td_player_play(&player, (td_str){bytes.data, bytes.size}, &err));
    }
    assert_ok(td_player_settle(&player, &err));
    ck_assert(td_store_entry_count(store) == 4 && td_store_run_count(store) == 0);
    td_arena_free(&arena);
    end();
}
END_TEST

/* A full disk relies on it. A writer counts from its attaching, which a replay does late. The
 * chunks and streams here bring their rows, as only a snapshot's do. Loans are let through because
 * consumers free rows by them, and so is the note that comes with a rewind. */
START_TEST(a_type_that_adds_nothing_leaves_no_more_to_store)
{
    begin();
    for (const struct sample *s = samples; s < samples + TD_COUNT(samples); s++) {
        td_effect effect = s->effect;
        size_t before = td_store_persistent_bytes(store);
        assert_ok(td_replay_apply(player.replay, &effect, &err));
        ck_assert_msg(td_store_persistent_bytes(store) <= before ||
                          td_effect_subject_of(effect.type) == TD_ON_WRITER ||
                          effect.type == TD_EFFECT_CHUNKS || effect.type == TD_EFFECT_STREAMS ||
                          effect.type == TD_EFFECT_LOANS || effect.type == TD_EFFECT_REWOUND ||
                          !td_change_only_frees(&(td_change){.first = &effect}),
                      "type %d adds to the data", (int)effect.type);
    }
    end();
}
END_TEST

START_TEST(an_effect_on_an_entry_needs_one_of_its_kind)
{
    td_effect effect = samples[_i].effect;
    td_effect_subject subject = td_effect_subject_of(effect.type);
    ck_assert(td_effect_has_key(effect.type) == (effect.key != 0));
    begin();
    if (subject >= TD_ON_ENTRY) {
        effect.key = UNUSED;
        assert_fails(td_replay_apply(player.replay, &effect, &err), TD_ERR_NOT_FOUND, "no buffer");
    }
    if (td_effect_is_on_contents(effect.type)) {
        effect.key = subject == TD_ON_ACCUMULATOR ? METRIC : SUM;
        assert_fails(td_replay_apply(player.replay, &effect, &err), TD_ERR_INVALID, "does not fit");
    }
    end();
}
END_TEST

START_TEST(any_other_number_is_refused)
{
    begin();
    for (unsigned tag = 1; tag <= UINT8_MAX; tag++) {
        if (!td_effect_subject_of(tag)) {
            assert_fails(td_player_play(&player, (td_str){&(char){(char)tag}, 1}, &err), TD_ERR_IO,
                         "newer tensord");
        }
    }
    end();
}
END_TEST

#define CREATE(kind, op, attrs)                                                                    \
    "01 01 0162" kind WORD("07") "01 00" op "01 00 00" WORD("00") "00000000" attrs

static const char *const from_a_newer_tensord[] = {
    CREATE("08", "00", "00"),
    CREATE("01", "0b", "00"),
    CREATE("01", "00", "02 01 016b 0176 03 00 0105"),
    "0b 0178" TWO "01 8001 00 00",
};

START_TEST(an_unknown_kind_op_or_setting_is_not_damage)
{
    encoded bytes = from_hex(from_a_newer_tensord[_i]);
    begin();
    assert_fails(td_player_play(&player, (td_str){bytes.data, bytes.size}, &err), TD_ERR_IO,
                 "newer tensord");
    ck_assert(td_store_entry_count(store) == 5 && td_store_run_count(store) == 1);
    end();
}
END_TEST

typedef struct change {
    size_t offset, size;
    int64_t value;
} change;

#define SET(type, member, value) {offsetof(type, member), sizeof((type *)0)->member, value}

static const change bad_chunks[] = {
    SET(td_chunk, first, 1),
    SET(td_chunk, first, -2),
    SET(td_chunk, first, INT64_MAX),
    SET(td_chunk, digest.rows, 0),
    SET(td_chunk, digest.rows, 32769),
    SET(td_chunk, digest.finite, 3),
    SET(td_chunk, digest.least_step, 4),
    SET(td_chunk, digest.least_time, 6),
    SET(td_chunk, digest.least_worker, 8),
    SET(td_chunk, file, 0),
    SET(td_chunk, file, 11),
    SET(td_chunk, offset, -1),
    SET(td_chunk, size, -1),
    SET(td_chunk, head_size, 201),
    SET(td_chunk, head_size, 0),
    SET(td_chunk, raw_size, -1),
};

static const change bad_streams[] = {
    SET(one_stream, first, 1),
    SET(one_stream, first, -1),
    SET(one_stream, end, 0),
    SET(one_stream, stream.column, 64),
    SET(one_stream, stream.size, 4105),
    SET(one_stream, stream.size, 2 * TD_MIB),
    SET(one_stream, stream.last_bound, -1),
    SET(one_stream, stream.first_file, 1),
    SET(one_stream, stream.file_count, 0),
    SET(one_stream, stream.file_count, 2),
    SET(one_stream, file.id, 10),
    SET(one_stream, file.begin, TD_MIB),
    SET(one_stream, file.capacity, 4096),
    SET(one_stream, file.spent_at, 0),
};

static void assert_refused(td_effect effect)
{
    assert_fails(td_replay_apply(player.replay, &effect, &err), TD_ERR_INVALID, "does not fit");
}

START_TEST(a_chunk_that_makes_no_sense_is_refused)
{
    td_chunk bad = chunk;
    memcpy((char *)&bad + bad_chunks[_i].offset, &bad_chunks[_i].value, bad_chunks[_i].size);
    begin();
    assert_refused((td_effect){
        .type = TD_EFFECT_CHUNKS, .key = METRIC, .chunks = {.items = &bad, .count = 1}});
    end();
}
END_TEST

START_TEST(streams_that_make_no_sense_are_refused)
{
    one_stream bad = streams;
    memcpy((char *)&bad + bad_streams[_i].offset, &bad_streams[_i].value, bad_streams[_i].size);
    begin();
    assert_refused(
        (td_effect){.type = TD_EFFECT_STREAMS, .key = LARGE, .streams = (td_streams *)&bad});
    end();
}
END_TEST

START_TEST(two_streams_cannot_share_a_file)
{
    size_t size = td_streams_size_for(2, 2);
    td_streams *pair = td_alloc(NULL, size);
    *pair = (td_streams){0, 513, 2, 2};
    for (uint32_t i = 0; i < 2; i++) {
        pair->items[i] = streams.stream;
        pair->items[i].column += 128 * (uint64_t)i;
        pair->items[i].first_file = i;
        td_streams_files(pair)[i] = streams.file;
    }
    ck_assert(td_streams_are_sound(pair, size));
    pair->items[1].first_file = 0;
    ck_assert(!td_streams_are_sound(pair, size));
    td_free(NULL, pair, size);
}
END_TEST

/* The metric holds rows 0 and 1, in one chunk. */
static const struct bad_removal {
    td_row_range range;
    size_t kept_chunks, new_chunks;
} bad_removals[] = {
    {{0, 3}, 0, 0}, {{1, 1}, 1, 0}, {{0, 1}, 0, 0}, {{0, 1}, 0, 1},
    {{1, 2}, 1, 0}, {{0, 2}, 2, 0}, {{0, 2}, 0, 1},
};

START_TEST(a_removal_must_leave_just_the_rows_that_stay_at_rest)
{
    const struct bad_removal *c = &bad_removals[_i];
    td_effect rest = {
        .type = TD_EFFECT_CHUNKS, .key = METRIC, .chunks = {.items = &chunk, .count = 1}};
    td_remove_effect bad = {.ranges = &c->range,
                            .range_count = 1,
                            .kept_chunks = c->kept_chunks,
                            .chunks = {.items = &chunk, .count = c->new_chunks}};
    begin();
    assert_ok(td_replay_apply(player.replay, &rest, &err));
    assert_refused((td_effect){.type = TD_EFFECT_REMOVE, .key = METRIC, .remove = &bad});
    end();
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, each_type_has_a_sample, 0, TD_COUNT(types));
    tcase_add_loop_test(tc, each_type_has_a_row_in_the_manual, 0, TD_COUNT(types));
    tcase_add_test(tc, each_sample_encodes_decodes_and_replays);
    tcase_add_test(tc, a_type_that_adds_nothing_leaves_no_more_to_store);
    tcase_add_loop_test(tc, an_effect_on_an_entry_needs_one_of_its_kind, 0, TD_COUNT(samples));
    tcase_add_test(tc, any_other_number_is_refused);
    tcase_add_loop_test(tc, an_unknown_kind_op_or_setting_is_not_damage, 0,
                        TD_COUNT(from_a_newer_tensord));
    tcase_add_loop_test(tc, a_chunk_that_makes_no_sense_is_refused, 0, TD_COUNT(bad_chunks));
    tcase_add_loop_test(tc, streams_that_make_no_sense_are_refused, 0, TD_COUNT(bad_streams));
    tcase_add_test(tc, two_streams_cannot_share_a_file);
    tcase_add_loop_test(tc, a_removal_must_leave_just_the_rows_that_stay_at_rest, 0,
                        TD_COUNT(bad_removals));
}
