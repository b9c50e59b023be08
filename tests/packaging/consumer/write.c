#include <stdio.h>

#include <tensord.h>

int main(void)
{
    td_client *client = NULL;
    td_tensor *row = NULL;
    td_error err;
    int failed = td_client_connect(NULL, NULL, &client, &err) ||
                 td_tensor_new(TD_FLOAT32, 1, (int64_t[]){2}, (float[]){1.5F, 2}, &row, &err) ||
                 td_client_append(client, "points", row, NULL, NULL, &err);
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
    }
    td_tensor_release(row);
    td_client_release(client);
    return failed;
}
