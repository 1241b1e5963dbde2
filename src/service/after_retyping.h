/* After a write has changed a type in a way that misleads Spark (table/schema/retyped.h), these replace the files of
 * the old type that the write itself could not renew. Both are clusterings. */
#pragma once

#include "service/run.h"

/* Rewrites the partitions that an overwrite of others left alone. */
service_fn retyping_rewrite_rest;
/* Gives closed file groups (table/files/closed.h) new closing files, which only a replacing commit can write. */
service_fn retyping_close_again;
