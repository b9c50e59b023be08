/* Keeping hold of the folder `rows`, so that its files are still found if it is moved. */
#ifndef TD_DISK_FOLDER_H
#define TD_DISK_FOLDER_H

#include "disk/files.h"

/* Makes it if need be. Until this has succeeded, files are found by their paths. */
void td_disk_hold_folder(td_disk *disk);

/* False if its path is known to lead elsewhere. */
bool td_disk_is_in_place(const td_disk *disk);

/* Holds the folder that now has that path, and links into it each file in use that the old one
 * still has. The others are marked `missing`, and `*lost` counts those that neither has. */
td_code td_disk_reclaim_folder(td_disk *disk, size_t *lost, td_error *err);

/* Opens a column file to add to it. One that has a second name is copied first, since another
 * daemon may add other rows under that name. A file that has gone is made again, so that only its
 * own rows are lost and not all later ones. */
td_code td_disk_open_to_extend(const td_disk *disk, uint64_t id, int *fd, td_error *err);

#endif
