#include "base/size.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

bool td_size_read(const char *text, size_t *size)
{
    static const char units[] = "KMGT";
    char *end = NULL;
    *size = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    *size = td_size_multiply(*size, unit ? TD_KIB << 10 * (unit - units) : 1);
    return isdigit((unsigned char)*text) && !end[unit != NULL];
}
