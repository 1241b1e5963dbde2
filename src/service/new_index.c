#include "service/new_index.h"

#include <strings.h>

#include "column/batch.h"
#include "metadata/definitions.h"
#include "metadata/records/secondary.h"
#include "table/config/features.h"

#define MOST_NAME_BYTES 100 /* It is part of its files' names. */

static parka_status check_name(const char *name, parka_error *err) {
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (!size || name[size] || size > MOST_NAME_BYTES) {
        return err_set(err, PARKA_BAD_INPUT, "an index's name has 1 to %d letters, digits and underscores, unlike '%s'",
                       MOST_NAME_BYTES, name);
    }
    if (mdt_index_named(name) < MDT_FIRST_NAMED)
        return err_set(err, PARKA_BAD_INPUT, "%s is one of Hudi's own indexes; `parka index build TABLE %s` builds it",
                       name, name);
    return PARKA_OK;
}

/* Gives the column's path as the schema stores it. */
static parka_status find_column(const tbl_state *state, const char *column, arena *a, const char **out,
                                parka_error *err) {
    const text_list *key = &state->config.key_fields;
    buf path = {.mem = a->mem};
    char type[COL_TYPE_TEXT_SIZE];
    tbl_schema schema;

    TRY(schema_load(state, TL_NOW, a, &schema, err));
    bool exists = col_put_stored_path(&path, &schema.user, column);
    buf_put_byte(&path, 0);
    if (!(*out = arena_adopt(a, &path))) return err_memory(err);
    if (!exists) return err_set(err, PARKA_BAD_INPUT, "the table has no column '%s'", column);

    const col_field *field = col_field_at_path(&schema.user, *out, NULL);
    if (!mdt_secondary_allows(field)) {
        return err_set(
            err, PARKA_UNSUPPORTED,
            "column '%s' is of the type %s, and Hudi's secondary index takes only strings, integers, floats, "
            "dates, times, and timestamps with a time zone",
            *out, col_type_text(field, type));
    }
    if (key->count == 1 && text_equal(key->at[0], *out)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "column '%s' is the record key, which needs no secondary index; `parka index build TABLE "
                       "record_index` builds the index of keys",
                       *out);
    }
    return PARKA_OK;
}

/* Names that differ only in case would share a folder on some file systems. */
static parka_status check_is_new(const tbl_state *state, const char *name, arena *a, parka_error *err) {
    mdt_definitions named;
    TRY(mdt_definitions_of_listed(state, MDT_NAMED, a, &named, err));
    for (const mdt_definition *other = named.at; other < named.at + named.count; other++) {
        if (!strcasecmp(other->name + strlen(mdt_index_name(other->kind)), name))
            return err_set(err, PARKA_BAD_INPUT, "the table already has the index %s, of column '%s'", other->name,
                           other->column);
    }
    if (named.count < MDT_MOST_NAMED) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "a table can have at most %d secondary and expression indexes",
                   MDT_MOST_NAMED);
}

/* Whoever chose keys that are unique only in their partition would lose rows to the next upsert. */
static parka_status check_keys(const tbl_config *config, const tbl_index *keys, bool *out_makes_global,
                               parka_error *err) {
    mdt_indexes listed = mdt_listed(config);
    if (listed & MDT_PER_PARTITION) {
        return err_set(
            err, PARKA_UNSUPPORTED,
            "a secondary index needs a global record index, and the table's is partitioned; `parka index drop "
            "TABLE record_index` removes that");
    }

    *out_makes_global = !keys->global && !mdt_has_global_keys(listed) &&
                        index_key_spans_partitions(config->key_fields, config->partition_fields);
    if (!*out_makes_global || !keys->type) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "a secondary index needs keys that are unique across partitions, and under " OPTION_INDEX_TYPE
                   "=%s each partition has its own; `parka index build TABLE record_index` makes them so from now on",
                   keys->type);
}

parka_status new_index_define(const tbl_state *state, const tbl_index *keys, const char *name, const char *column,
                              arena *a, mdt_definition *out, bool *out_makes_keys_global, parka_error *err) {
    const char *prefix = mdt_index_name(MDT_SECONDARY);
    if (!tbl_has_index_definitions(&state->config))
        return err_set(err, PARKA_UNSUPPORTED,
                       "a secondary index needs table version 8 or later, and this is version %d",
                       state->config.version);

    TRY(check_name(name, err));
    TRY(check_is_new(state, name, a, err));
    const char *full_name = arena_printf(a, "%s%s", prefix, name);
    TRY(full_name ? mdt_definition_start(full_name, a, out, err) : err_memory(err));
    out->function = "identity";
    out->is_v2 = tbl_has_v2_indexes(&state->config);

    TRY(find_column(state, column, a, &out->column, err));
    return check_keys(&state->config, keys, out_makes_keys_global, err);
}
