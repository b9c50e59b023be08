/* A bundle: one segment that holds all the columns of one large row, such as a model's weights, for
 * a buffer that keeps no other. A client then maps one file, and not one for each member. Its
 * columns have no room, so they leave it if they grow. */
#ifndef TD_STORE_BUNDLE_H
#define TD_STORE_BUNDLE_H

#include "store/rowset.h"

/* Readies the set to hold only these parts. False if a bundle does not suit, or cannot be had. */
bool td_bundle_reserve(td_block_pool *pool, td_rowset *set, const td_part *parts);

/* Drops the rows held, and leaves each column with room in that bundle for its part. */
void td_bundle_install(td_block_pool *pool, td_rowset *set, const td_part *parts);

#endif
