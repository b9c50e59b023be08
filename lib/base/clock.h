#ifndef TD_BASE_CLOCK_H
#define TD_BASE_CLOCK_H

#include <time.h>

static inline double td_clock_seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double td_unix_time(void)
{
    return td_clock_seconds(CLOCK_REALTIME);
}

static inline double td_monotonic_time(void)
{
    return td_clock_seconds(CLOCK_MONOTONIC);
}

#endif
