/* What only S3 needs for moving and removing whole tables. Each does nothing on any other store. */
#pragma once

#include "store/store.h"

/* Has the server copy an object. False if it did not, as for one of over 5 GB. */
bool s3_copy_on_server(store *self, const char *key, const char *new_key);
/* Spares `self` the probe of conditional writes, and the object that it leaves, if `other` has passed it. */
void s3_share_probe(store *self, store *other);
/* Frees the table's lock, and removes its file and the probe's, which a release leaves. False on any other store. */
bool s3_remove_lock(store *self, store_lease *lock);
/* Removes the empty object by which Hadoop marks a folder. */
parka_status s3_remove_folder_mark(store *self, const char *folder, parka_error *err);
