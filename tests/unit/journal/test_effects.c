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
    UNUSED
};

static const int64_t one[] = {1};
static const int32_t worker[] = {3};
static const double two[] = {2};
static const td_spec doubles = {.dtype = TD_FLOAT64}, open = {.shape.rank = TD_UNKNOWN_RANK};
static const td_value row = {
    .array = {.dtype = TD_FLOAT64, .rank = 1, .dims = one, .count = 1, .data = two}};
static const td_attr attr[] = {{TD_STR_INIT("k"), TD_STR_INIT("v"), TD_ATTR_TEXT}};
static const td_definition buffer = {.name = TD_STR_INIT("b"),
                                     .kind = TD_KIND_BUFFER,
                                     .id = 7,
                                     .spec = &open,
                                     .capacity = 1,
                                     .persist = true};

#define TWO "0000000000000040"
#define WORD(byte) byte "00000000000000"
#define FLOAT64 "0d"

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
    {{.type = TD_EFFECT_DRAIN, .key = BUFFER, .drain_count = 1}, "04 01 01"},
    {{.type = TD_EFFECT_ATTRS, .key = BUFFER, .attrs = {attr, 1}}, "05 01 01 01 016b 0176"},
    {{.type = TD_EFFECT_ACCUMULATE, .key = SUM, .accumulate = {&row, 2}},
     "07 02" TWO FLOAT64 "01" TWO},
    {{.type = TD_EFFECT_FOLD, .key = SUM, .fold = {5, two, 0, 8}},
     "11 02 05" WORD("00") "00 08" TWO},
    {{.type = TD_EFFECT_TAKE, .key = SUM}, "08 02"},
    {{.type = TD_EFFECT_STEPS, .key = METRIC, .steps = {worker, one, 1}},
     "12 03 01 03000000" WORD("01")},
    {{.type = TD_EFFECT_REWIND, .key = METRIC, .rewind = {0, true, 3, 9}},
     "0a 03" WORD("00") "01 03" WORD("09")},
    {{.type = TD_EFFECT_RUN, .run = {TD_STR_INIT("r"), {attr, 1}, 2}},
     "0b 0172" TWO "01 01 016b 0176"},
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
    td_effect effects[] = {{.type = TD_EFFECT_CREATE, .key = SUM, .create = &sum},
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
    char data[256];
    size_t size;
} encoded;

static encoded from_hex(const char *hex)
{
    encoded bytes = {0};
    while (*(hex += strspn(hex, " "))) {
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
    ck_assert(td_store_entry_count(store) == 1 && td_store_run_count(store) == 0);
    td_arena_free(&arena);
    end();
}
END_TEST

/* A full disk relies on it. A writer counts from its attaching, which a replay does late. */
START_TEST(a_type_that_adds_nothing_leaves_no_more_to_store)
{
    begin();
    for (const struct sample *s = samples; s < samples + TD_COUNT(samples); s++) {
        td_effect effect = s->effect;
        size_t before = td_store_persistent_bytes(store);
        assert_ok(td_replay_apply(player.replay, &effect, &err));
        ck_assert_msg(td_store_persistent_bytes(store) <= before ||
                          td_effect_subject_of(effect.type) == TD_ON_WRITER ||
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
    for (size_t tag = TD_COUNT(types) + 1; tag <= UINT8_MAX; tag++) {
        assert_fails(td_player_play(&player, (td_str){&(char){(char)tag}, 1}, &err), TD_ERR_IO,
                     "newer tensord");
    }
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
}
