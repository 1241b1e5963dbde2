/* What the Iceberg view offers beside its `pub_format`. Its first commit file is the metadata file. */
#pragma once

#include "publish/version.h"

/* The key of the metadata file that version-hint.text names. */
parka_status iceberg_find_hinted_key(const tbl_env *env, arena *a, const char **out, parka_error *err);
