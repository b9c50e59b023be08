#include <stdio.h>

#include <tensord/core.h>

int main(void)
{
    td_core *core = NULL;
    td_tensor *rows = NULL, *sum = NULL;
    td_error err;
    int failed = td_core_open(0, &core, &err) ||
                 td_tensor_new(TD_FLOAT64, 1, (int64_t[]){2}, (double[]){1.5, 2}, &rows, &err) ||
                 td_core_extend(core, "numbers", rows, NULL, &err) ||
                 td_core_reduce(core, "numbers", NULL, "sum", 0, &sum, &err);
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
    } else {
        printf("%g\n", *(const double *)td_tensor_data(sum));
    }
    td_tensor_release(sum);
    td_tensor_release(rows);
    td_core_close(core);
    return failed;
}
