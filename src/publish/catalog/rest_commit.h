/* The commit that makes a REST catalog's copy of the Iceberg metadata say what the view's says.
 *
 * A REST catalog cannot be pointed at a new metadata file. It takes a list of changes, applies them atomically if its
 * copy is still the one that they were made for, and writes a metadata file of its own. */
#pragma once

#include "publish/catalog/json_access.h"

/* Whether a commit can make `theirs` equal to `ours`. It cannot change the table's UUID or its partitioning. */
bool rest_can_follow(const json_t *theirs, const json_t *ours);

/* A CommitTableRequest, whose "updates" are empty if the two agree. NULL when out of memory. */
json_t *rest_commit_request(json_t *theirs, json_t *ours);
