#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/random.h"
#include "disk/codec.h"
#include "query/digest.h"
#include "support/suite.h"

static td_budget budget;
static td_codec codec;
static td_random rng;
static td_error err;

static void start(void)
{
    budget = (td_budget){.limit = 768 * TD_KIB};
    codec = (td_codec){.budget = &budget};
    rng = (td_random){1};
}

static void finish(void)
{
    td_codec_free(&codec);
    ck_assert_uint_eq(budget.used, 0);
}

/* Every buffer is of just its size, so that a sanitizer sees a byte too many. */
static td_code decode_copy(td_str encoded, size_t size, const void *expected)
{
    char *copy = memcpy(malloc(TD_MAX(encoded.size, 1)), encoded.data, encoded.size);
    char *decoded = malloc(TD_MAX(size, 1));
    td_code code = td_codec_decode(&codec, (td_str){copy, encoded.size}, decoded, size, &err);
    ck_assert(code != TD_OK || !expected || memcmp(decoded, expected, size) == 0);
    free(copy);
    free(decoded);
    return code;
}

static size_t round_trip(const void *bytes, size_t size, size_t width)
{
    char *encoded = malloc(td_codec_bound(size));
    size_t used = 0;
    assert_ok(td_codec_encode(&codec, (td_str){bytes, size}, width, encoded, &used, &err));
    ck_assert_uint_le(used, td_codec_bound(size));
    assert_ok(decode_copy((td_str){encoded, used}, size, bytes));
    free(encoded);
    return used;
}

/* Elements that stand still, drift or jump, with noise in some of their bits. */
static char *random_column(size_t size, size_t width)
{
    char *bytes = malloc(TD_MAX(size, 1));
    uint64_t level = td_random_next(&rng);
    uint64_t slope = td_random_below(&rng, 3) ? td_random_below(&rng, 2000) - 1000 : 0;
    uint64_t noise = td_random_below(&rng, 4) ? UINT64_MAX >> td_random_below(&rng, 64) : 0;
    noise <<= td_random_below(&rng, 2) ? td_random_below(&rng, 4 * width) : 0;
    for (size_t at = 0, step = TD_MIN(width, 8); at < size; at += step) {
        level += td_random_below(&rng, 5000) ? slope : td_random_next(&rng);
        uint64_t element = level + (td_random_next(&rng) & noise);
        memcpy(bytes + at, &element, TD_MIN(step, size - at));
    }
    return bytes;
}

START_TEST(any_column_comes_back)
{
    static const size_t counts[] = {0, 1, 2, 3, 17, 100, 1024, 8191, 8192, 8193, 65537};
    size_t width = (size_t)1 << _i;
    for (size_t i = 0; i < 6 * TD_COUNT(counts); i++) {
        size_t size = counts[i % TD_COUNT(counts)] * width + (i % 7 == 6);
        char *bytes = random_column(size, width);
        round_trip(bytes, size, width);
        free(bytes);
    }
}
END_TEST

static double normal(void)
{
    double radius = sqrt(-2 * log(1 - td_random_unit(&rng)));
    return radius * cos(2 * M_PI * td_random_unit(&rng));
}

START_TEST(a_noisy_loss_takes_under_six_bytes_a_row)
{
    static int64_t steps[TD_LEAF_ROWS];
    static int32_t workers[TD_LEAF_ROWS];
    static double times[TD_LEAF_ROWS], values[TD_LEAF_ROWS];
    double now = 1.75e9, spread = (double[]){0.01, 0.1, 0.5}[_i];
    size_t total = 0, rows = 0;
    while (rows < 50000) {
        for (size_t i = 0; i < TD_LEAF_ROWS; i++, rows++) {
            steps[i] = (int64_t)rows;
            times[i] = now += 0.1 * (1 + 0.05 * normal());
            values[i] = (float)(0.5 + 2 * exp(-(double)rows / 1e4) + spread * normal());
        }
        total += round_trip(steps, sizeof steps, 8) + round_trip(times, sizeof times, 8) +
                 round_trip(workers, sizeof workers, 4) + round_trip(values, sizeof values, 8);
    }
    ck_assert_double_le((double)total / (double)rows, 5.8);
}
END_TEST

START_TEST(interleaved_workers_take_little)
{
    static int64_t steps[TD_LEAF_ROWS];
    static int32_t workers[TD_LEAF_ROWS];
    for (int i = 0; i < TD_LEAF_ROWS; i++) {
        steps[i] = 1000000 + i / 4 * 10;
        workers[i] = i % 4;
    }
    ck_assert_uint_le(round_trip(steps, sizeof steps, 8), 80);
    ck_assert_uint_le(round_trip(workers, sizeof workers, 4), 50);
}
END_TEST

START_TEST(noise_is_stored_as_it_is)
{
    static uint64_t noise[20000];
    for (size_t i = 0; i < TD_COUNT(noise); i++) {
        noise[i] = td_random_next(&rng);
    }
    ck_assert_uint_eq(round_trip(noise, sizeof noise, 8), sizeof noise + 1);
}
END_TEST

START_TEST(the_charge_covers_what_zstd_takes)
{
    static char text[3 * TD_MIB];
    for (size_t i = 0; i < sizeof text; i++) {
        text[i] = (char)('a' + td_random_below(&rng, 8));
    }
    ck_assert_uint_lt(round_trip(text, sizeof text, 1), sizeof text / 2);
    size_t scratch = 129 * TD_KIB;
    ck_assert_uint_le(scratch + ZSTD_sizeof_CCtx(codec.compressor) +
                          ZSTD_sizeof_DCtx(codec.decompressor),
                      budget.used);
}
END_TEST

START_TEST(the_bytes_do_not_depend_on_earlier_work)
{
    static char first[8193], again[8193];
    for (int i = 0; i < 30; i++) {
        td_codec fresh = {0};
        td_str bytes = {random_column(8192, 8), 8192};
        size_t sizes[2];
        assert_ok(td_codec_encode(&fresh, bytes, 8, first, &sizes[0], &err));
        assert_ok(td_codec_encode(&codec, bytes, 8, again, &sizes[1], &err));
        ck_assert(td_str_equal((td_str){first, sizes[0]}, (td_str){again, sizes[1]}));
        td_codec_free(&fresh);
        free((char *)bytes.data);
    }
}
END_TEST

/* What is on disk must decode for good. */
START_TEST(the_format_is_as_described)
{
    assert_ok(decode_copy(TD_STR("\0abc"), 3, "abc"));
    assert_ok(decode_copy(TD_STR("\2\0\1abc\0z"), 6, "azbzcz"));
    assert_ok(
        decode_copy(TD_STR("\2\1\x00\x01\xff\xff\1\0\3\1\0\0"), 6, (uint16_t[]){255, 257, 257}));
    assert_ok(decode_copy(TD_STR("\1\2\1a\1\0\1\2"), 3, "ace"));
    assert_ok(decode_copy(TD_STR("\1\0\2\x28\xb5\x2f\xfd\x20\x04\x23\0\0x"), 4, "xxxx"));
}
END_TEST

START_TEST(damage_is_refused_or_harmless)
{
    static char encoded[4097];
    for (int i = 0; i < 40; i++) {
        size_t width = (size_t)1 << i % 4, size = 4096, used = 0;
        char *bytes = random_column(size, width);
        assert_ok(td_codec_encode(&codec, (td_str){bytes, size}, width, encoded, &used, &err));
        for (int trial = 0; trial < 100; trial++) {
            size_t at = td_random_below(&rng, trial % 2 ? used : TD_MIN(used, 40));
            assert_fails(decode_copy((td_str){encoded, at}, size, NULL), TD_ERR_IO, "damaged");
            char was = encoded[at];
            encoded[at] = (char)td_random_next(&rng);
            td_code code = decode_copy((td_str){encoded, used}, size, NULL);
            ck_assert(code == TD_OK || code == TD_ERR_IO);
            encoded[at] = was;
        }
        free(bytes);
    }
    assert_fails(decode_copy(TD_STR("\0abc"), 2, NULL), TD_ERR_IO, "left over");
    assert_fails(decode_copy(TD_STR("\2\0\0a\0b"), 3, NULL), TD_ERR_IO, "width");
}
END_TEST

START_TEST(any_allocation_may_fail)
{
    char bytes[1000], encoded[1001];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (char)(i % 3);
    }
    for (long allowed = 0;; allowed++) {
        size_t used = 0;
        td_codec_free(&codec);
        td_budget_fail_after(allowed);
        td_code code =
            td_codec_encode(&codec, (td_str){bytes, sizeof bytes}, 1, encoded, &used, &err);
        if (code == TD_OK) {
            td_codec_free(&codec);
            code = decode_copy((td_str){encoded, used}, sizeof bytes, bytes);
        }
        if (!td_budget_fail_after(-1)) {
            assert_ok(code);
            ck_assert_int_eq(allowed, 4);
            break;
        }
        assert_fails(code, TD_ERR_LIMIT, "out of memory");
        round_trip(bytes, sizeof bytes, 1);
    }
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, start, finish);
    tcase_add_loop_test(tc, any_column_comes_back, 0, 5);
    tcase_add_loop_test(tc, a_noisy_loss_takes_under_six_bytes_a_row, 0, 3);
    tcase_add_test(tc, interleaved_workers_take_little);
    tcase_add_test(tc, noise_is_stored_as_it_is);
    tcase_add_test(tc, the_charge_covers_what_zstd_takes);
    tcase_add_test(tc, the_bytes_do_not_depend_on_earlier_work);
    tcase_add_test(tc, the_format_is_as_described);
    tcase_add_test(tc, damage_is_refused_or_harmless);
    tcase_add_test(tc, any_allocation_may_fail);
}
