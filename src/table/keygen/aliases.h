/* Finds aliases: values that differ, but that Hudi formats as the same record key or partition path.
 *
 *    key   ("x,b:y", "z") and ("x", "y,b:z"); null and "__null__"; "" and "__empty__"
 *    path  null, "" and "__HIVE_DEFAULT_PARTITION__"; ("a/b", "c") and ("a", "b/c")
 *
 * Only strings can be aliases, since every other type has one text for each value. Each value that may have an alias
 * can be recognized without seeing the other, so all other rows need no comparing. */
#pragma once

#include "table/keygen/record_key.h"

/* The fields of one batch that make up a key, or a path. */
typedef struct {
    const tbl_config *config;
    size_t count; /* 0 if none of their values can have an alias. */
    const col_array *columns[KEYS_MAX_FIELDS];
} alias_columns;

/* Whether any row of that schema could have an alias. */
bool alias_fits_key(const tbl_config *config, const col_field *schema);
bool alias_fits_path(const tbl_config *config, const col_field *schema);

alias_columns alias_key_columns(const tbl_config *config, const col_array *batch);
alias_columns alias_path_columns(const tbl_config *config, const col_array *batch);

/* Whether this row's key, or path, may have an alias. */
bool alias_key_is_possible(const alias_columns *key, size_t row);
bool alias_path_is_possible(const alias_columns *path, size_t row);

/* A hash of the values themselves, which tells aliases apart. */
uint64_t alias_fingerprint(const alias_columns *fields, size_t row, uint64_t seed);

/* Gives a new array of keymap_integers, with the fingerprint of each row's key. */
parka_status alias_key_fingerprints(const tbl_config *config, const col_array *batch, col_array *out, parka_error *err);
