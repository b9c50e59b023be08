#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LANES 32
#define BLOCK 4096

int run_job(const bench_job *jobs, int argc, char **argv)
{
    for (; jobs->name; jobs++) {
        if (argc == jobs->argument_count + 2 && strcmp(argv[1], jobs->name) == 0) {
            jobs->run(argv + 2);
            return 0;
        }
    }
    die("expected a job's name and its arguments");
}

void die(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

long number(const char *text)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    require(value > 0 && !*end, "expected a whole number above 0");
    return value;
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void fill_row(float row[ROW_WIDTH], long index)
{
    for (int i = 0; i < ROW_WIDTH; i++) {
        row[i] = (float)i;
    }
    row[0] = (float)(index % (1 << 20));
}

double sum_floats(const float *values, size_t count)
{
    double sum = 0;
    for (; count >= BLOCK; count -= BLOCK, values += BLOCK) {
        float lanes[LANES] = {0};
        for (int i = 0; i < BLOCK; i += LANES) {
            for (int lane = 0; lane < LANES; lane++) {
                lanes[lane] += values[i + lane];
            }
        }
        for (int lane = 0; lane < LANES; lane++) {
            sum += lanes[lane];
        }
    }
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
    }
    return sum;
}
