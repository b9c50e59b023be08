/* `backup`, for Client.backup. */
#ifndef TDPY_BACKUP_H
#define TDPY_BACKUP_H

#include "module.h"

extern PyMethodDef tdpy_backup_functions[];

#endif
