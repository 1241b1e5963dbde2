/* What readers prune files by, in Delta's text: a file's partition values and its statistics. */
#pragma once

#include "publish/version.h"
#include "util/encoding/json.h"

/* Both give NULL when out of memory. */
json_t *delta_partition_values(const pub_version *version, const pub_file *file);
/* A string, which holds JSON in turn. */
json_t *delta_stats(const pub_version *version, const pub_file *file);
