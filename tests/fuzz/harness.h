/* A whole daemon inside the fuzzer's process, with one client on a socket pair. */
#ifndef TD_FUZZ_HARNESS_H
#define TD_FUZZ_HARNESS_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void harness_start(void);

/* Sends the bytes, with a descriptor unless `fd` is -1, and lets the daemon work on them. */
void harness_send(const void *data, size_t size, int fd);

/* Hangs up and stops the daemon. It aborts unless every response was well formed, all that was
 * stored can be read, and all memory has been given back. */
void harness_finish(void);

#endif
