#ifndef TD_BASE_MACROS_H
#define TD_BASE_MACROS_H

#include <stddef.h>
#include <stdint.h>

#define TD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TD_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TD_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TD_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define TD_OWNER(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

#define TD_KIB ((size_t)1 << 10)
#define TD_MIB ((size_t)1 << 20)
#define TD_GIB ((size_t)1 << 30)
#define TD_HUGE_PAGE (2 * TD_MIB)

/* SIZE_MAX if it overflows, which no arena gives. */
static inline size_t td_size_multiply(size_t a, size_t b)
{
    size_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

/* `multiple` is a power of two. */
static inline size_t td_round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) & ~(multiple - 1);
}

#endif
