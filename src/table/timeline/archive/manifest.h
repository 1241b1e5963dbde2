/* Which files make up the archive. `manifest_<N>` lists them all, and `_version_` holds the current N. */
#pragma once

#include "table/env.h"
#include "table/timeline/commit.h"

typedef struct {
    long number; /* 0 if there is no archive. */
    size_t count;
    tl_named_file *files; /* With room for one more. */
    bool unannounced;     /* `_version_`, which Hudi goes by, is behind. */
} tl_manifest;

/* `names` is the listing of `folder`. */
parka_status tl_manifest_load(const tbl_env *env, const char *folder, const store_listing *names, arena *a,
                              tl_manifest *out, parka_error *err);
parka_status tl_manifest_read(const tbl_env *env, const char *folder, long number, arena *a, tl_manifest *out,
                              parka_error *err);
/* Makes `manifest` the current one, under the next number. */
parka_status tl_manifest_publish(const tbl_env *env, const char *folder, tl_manifest *manifest, arena *a,
                                 parka_error *err);
parka_status tl_manifest_announce(const tbl_env *env, const char *folder, const tl_manifest *manifest, arena *a,
                                  parka_error *err);
/* The number in a manifest's name, or 0 for any other. */
long tl_manifest_number(const char *name);
