/* What the benchmark programs share. Each does one job, and prints its figures on one line. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>

#define ROW_WIDTH 16

typedef struct bench_job {
    const char *name;
    int argument_count;
    void (*run)(char **arguments);
} bench_job;

/* Runs the job that argv[1] names. `jobs` ends with one that has no name. */
int run_job(const bench_job *jobs, int argc, char **argv);

_Noreturn void die(const char *message);

static inline void require(bool holds, const char *message)
{
    if (!holds) {
        die(message);
    }
}

long number(const char *text);
double now(void);

/* Row `index` of every small write: the index modulo 2^20, then 1, 2, 3... */
void fill_row(float row[ROW_WIDTH], long index);

/* Exact for small whole numbers, and fast enough to be bound by memory. */
double sum_floats(const float *values, size_t count);

#endif
