/* Sizes as users write them. */
#ifndef TD_BASE_SIZE_H
#define TD_BASE_SIZE_H

#include <stdbool.h>
#include <stddef.h>

/* A whole number with an optional K, M, G or T. One that is too large gives SIZE_MAX. */
bool td_size_read(const char *text, size_t *size);

#endif
