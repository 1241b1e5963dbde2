/* Changes of a table's stored settings: which may be made, and what the properties are afterwards. No file is touched
 * here; service/settings/ does that. */
#pragma once

#include "table/config/config.h"

/* Both go by the options' main names. The values of `unset` mean nothing. Start as {{.a = a}, {.a = a}}. */
typedef struct {
    properties set, unset;
} config_changes;

/* Checks the name and the value, which is NULL to unset it. */
parka_status config_changes_add(config_changes *changes, const char *key, const char *value, parka_error *err);

/* Reads hoodie.properties, and gives it as the changes would leave it. `now` is the same table as the handle with these
 * `options` sees it. Refuses what would change the meaning of stored rows, or leave a table that parka cannot write. */
parka_status config_changes_apply(const config_changes *changes, const tbl_env *env, const properties *options,
                                  const tbl_config *now, arena *a, tbl_config *out, parka_error *err);

/* Takes out of a handle's options those that it has just stored with a new table, so that it follows later changes. */
void config_changes_follow(properties *options);

/* A table's form is what decides which files a write makes: its type, its version and its change data capture. */
static inline bool config_same_form(const tbl_config *a, const tbl_config *b) {
    return a->mor == b->mor && a->version == b->version && a->cdc == b->cdc && a->cdc_mode == b->cdc_mode;
}
