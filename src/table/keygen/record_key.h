/* Formats record keys exactly as Hudi does, and makes the keys and ordering values that merges compare. Nothing else
 * may format a key.
 *
 * Inside the engine a key is a 64-bit integer if the table's only key column is an integer, and otherwise the record
 * key's text. Functions that take a batch find their columns in it by name, so it may be sparse or have only those
 * columns. */
#pragma once

#include "column/batch.h"
#include "column/keys/keymap.h"
#include "table/schema/schema.h"

#define KEYS_MAX_FIELDS 64

/* What stands for a null or empty part of a composite key. */
#define KEY_NULL_TEXT "__null__"
#define KEY_EMPTY_TEXT "__empty__"

typedef enum {
    KEYS_FROM_COLUMN, /* One integer or string column is the key. */
    KEYS_FROM_TEXT,   /* _hoodie_record_key where the batch has it, else formatted from the key columns. */
} key_source;

typedef struct {
    const tbl_config *config;
    key_source source;
    const col_field *type;       /* keymap_integers or keymap_strings. */
    bool names_in_keys;          /* Keys are formatted `name:value`. */
    col_set stored_columns;      /* The columns of the full schema that give a stored row's key. */
    size_t sorted_column;        /* The column whose statistics bound the keys, or COL_ABSENT. */
    const col_field *order_type; /* NULL if the later write always wins. */
    col_field ordering;          /* A struct of the ordering fields. */
    col_set ordering_columns;
} tbl_keys;

/* Works out how to get keys and ordering values from rows of `schema`. Both it and `config` must outlive the result. */
parka_status keys_bind(const tbl_config *config, const tbl_schema *schema, arena *a, tbl_keys *out, parka_error *err);

/* Gives a new array of `keys->type`. */
parka_status keys_of_batch(const tbl_keys *keys, const col_array *batch, col_array *out, parka_error *err);
/* The same, but it may move the key's column out of the batch. */
parka_status keys_take(const tbl_keys *keys, col_array *batch, col_array *out, parka_error *err);
/* From record keys as they are stored. */
parka_status keys_of_text(const tbl_keys *keys, const col_array *text, col_array *out, parka_error *err);
/* Gives a new string array of the record keys, as the JVM formats them. */
parka_status keys_format(const tbl_keys *keys, const col_array *batch, col_array *out, parka_error *err);
/* PARKA_BAD_INPUT, with `bad_row`, for a row that Hudi could give no key. */
parka_status keys_check(const tbl_keys *keys, const col_array *batch, size_t *bad_row, parka_error *err);

/* Appends each row's ordering value to `out`, an array of `order_type`. */
parka_status keys_append_order(const tbl_keys *keys, const col_array *batch, col_array *out, parka_error *err);
/* Sets a byte for each row in which any ordering field is null. */
void keys_mark_null_order(const tbl_keys *keys, const col_array *batch, uint8_t *marks);
