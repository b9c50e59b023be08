#include "tensor/ragged.h"

#include <inttypes.h>

td_code td_splits_check(td_splits splits, td_error *err)
{
    if (splits.at[0] < 0) {
        return td_fail(err, TD_ERR_INVALID, "splits must not be negative, got %" PRId64,
                       splits.at[0]);
    }
    for (int64_t i = 0; i < splits.count; i++) {
        if (splits.at[i + 1] < splits.at[i]) {
            return td_fail(err, TD_ERR_INVALID,
                           "splits must never decrease, got %" PRId64 " after %" PRId64,
                           splits.at[i + 1], splits.at[i]);
        }
    }
    return TD_OK;
}

td_code td_splits_from_bounds(const int64_t *bounds, size_t size, td_splits *splits, td_error *err)
{
    if (size == 0) {
        return td_fail(err, TD_ERR_INVALID, "splits must start at 0, got an empty vector");
    }
    if (bounds[0] != 0) {
        return td_fail(err, TD_ERR_INVALID, "splits must start at 0, got %" PRId64, bounds[0]);
    }
    *splits = (td_splits){bounds, (int64_t)size - 1};
    return td_splits_check(*splits, err);
}

bool td_splits_match(const td_splits *a, const td_splits *b, int levels)
{
    for (int k = 0; k < levels; k++) {
        if (a[k].count != b[k].count) {
            return false;
        }
        for (int64_t i = 0; i < a[k].count; i++) {
            if (td_splits_length(a[k], i) != td_splits_length(b[k], i)) {
                return false;
            }
        }
    }
    return true;
}

td_code td_splits_from_lengths(const int64_t *lengths, size_t count, td_arena *arena,
                               td_splits *splits, td_error *err)
{
    int64_t *at = TD_ARENA_NEW(arena, int64_t, count + 1);
    if (!at) {
        return td_fail_memory(err);
    }
    at[0] = 0;
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] < 0) {
            return td_fail(err, TD_ERR_INVALID, "a length must be at least 0, got %" PRId64,
                           lengths[i]);
        }
        if (__builtin_add_overflow(at[i], lengths[i], &at[i + 1])) {
            return td_fail(err, TD_ERR_RANGE, "the sum of the lengths overflows int64");
        }
    }
    *splits = (td_splits){at, (int64_t)count};
    return TD_OK;
}

td_code td_splits_uniform(int64_t count, int64_t length, td_arena *arena, td_splits *splits,
                          td_error *err)
{
    int64_t total = 0;
    int64_t *at = __builtin_mul_overflow(count, length, &total)
                      ? NULL
                      : TD_ARENA_NEW(arena, int64_t, (size_t)count + 1);
    if (!at) {
        return td_fail_memory(err);
    }
    for (int64_t i = 0; i <= count; i++) {
        at[i] = i * length;
    }
    *splits = (td_splits){at, count};
    return TD_OK;
}

static td_code count_repeated(td_splits splits, const int64_t *repeats, size_t repeat_count,
                              size_t *total, td_error *err)
{
    if (repeat_count != 1 && repeat_count != (size_t)splits.count) {
        return td_fail(err, TD_ERR_SHAPE,
                       "inconsistent shape: expected 1 or %" PRId64 " repeats, got %zu",
                       splits.count, repeat_count);
    }
    *total = 0;
    for (size_t i = 0; i < repeat_count; i++) {
        if (repeats[i] < 0) {
            return td_fail(err, TD_ERR_INVALID, "a repeat must be at least 0, got %" PRId64,
                           repeats[i]);
        }
        int64_t length =
            repeat_count == 1 ? td_splits_total(splits) : td_splits_length(splits, (int64_t)i);
        size_t added = 0;
        if (__builtin_mul_overflow(length, repeats[i], &added) ||
            __builtin_add_overflow(*total, added, total)) {
            return td_fail_memory(err);
        }
    }
    return TD_OK;
}

td_code td_splits_repeat_ranges(td_splits splits, const int64_t *repeats, size_t repeat_count,
                                td_arena *arena, int64_t **indices, size_t *count, td_error *err)
{
    TD_TRY(count_repeated(splits, repeats, repeat_count, count, err));
    int64_t *next = *indices = TD_ARENA_NEW(arena, int64_t, *count);
    if (!next) {
        return td_fail_memory(err);
    }
    for (int64_t run = 0; run < splits.count; run++) {
        int64_t times = td_splits_length(splits, run) ? repeats[repeat_count == 1 ? 0 : run] : 0;
        for (; times > 0; times--) {
            for (int64_t i = splits.at[run]; i < splits.at[run + 1]; i++) {
                *next++ = i;
            }
        }
    }
    return TD_OK;
}
