#include "service/settings/checks.h"

#include "column/vector.h"
#include "datafile/key_format_check.h"
#include "metadata/layout.h"
#include "publish/formats.h"
#include "table/config/options.h"
#include "table/schema/schema.h"

/* Releases before 1.1 differ on whether a complex key of one field is `id:1` or `1`, and later ones write the first. A
 * writer that differs from the stored keys stores each of them twice, so Hudi by default refuses any change. */
static parka_status check_key_format(const tbl_state *state, const tbl_config *next, arena *a, parka_error *err) {
    const tbl_config *now = &state->config;
    if (now->keygen != KEYGEN_COMPLEX || now->key_fields.count != 1 || next->version == now->version) return PARKA_OK;

    tbl_schema schema;
    tbl_keys keys;
    TRY(schema_load(state, TL_NOW, a, &schema, err));
    TRY(keys_bind(now, &schema, a, &keys, err));
    TRY(key_format_check(state, &schema, &keys, err));
    if (keys.names_in_keys && next->version == 9) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "the table has a complex key of one field, which writers of table version %d may format otherwise "
                   "than its stored keys; copy its rows into a new table of that version",
                   next->version);
}

/* Hudi 0.x has no way to fail on a renamed column (table/schema/spark_guard.h), so the owner has to vouch for it. */
static parka_status check_columns(const tbl_state *state, const properties *options, const tbl_config *next, arena *a,
                                  parka_error *err) {
    const tbl_config *now = &state->config;
    if (tbl_has_completion_times(next) || !tbl_has_completion_times(now)) return PARKA_OK;
    if (text_equal(options_setting(options, now, OPTION_SCHEMA_ON_READ), "true")) return PARKA_OK;

    const schema_history *history;
    TRY(schema_history_load(state, TL_NOW, a, &history, err));
    if (!history || !(props_flag(&now->props, OPTION_SCHEMA_ON_READ, false) || schema_history_moves_names(history)))
        return PARKA_OK;
    return err_set(
        err, PARKA_UNSUPPORTED,
        "columns of this table were changed, and Hudi 0.x would silently misread them in version %d unless it is given "
        "%s=true; if all its readers are, give that option here too",
        next->version, OPTION_SCHEMA_ON_READ);
}

/* The type came with Hudi 1.2, and the releases that older versions are for do not know it. */
static parka_status check_vectors(const tbl_state *state, const tbl_config *next, arena *a, parka_error *err) {
    tbl_schema schema;
    if (next->version >= state->config.version) return PARKA_OK;

    TRY(schema_load(state, TL_NOW, a, &schema, err));
    for (size_t i = 0; i < schema.user.num_children; i++) {
        if (!col_is_vector(&schema.user.children[i])) continue;
        return err_set(err, PARKA_UNSUPPORTED, "column '%s' is a VECTOR, which needs table version 9",
                       schema.user.children[i].name);
    }
    return PARKA_OK;
}

/* Spark decodes every change file on the active timeline by the mode that the table has now. */
static parka_status check_cdc_mode(const tbl_state *state, const tbl_config *next, parka_error *err) {
    for (size_t i = state->timeline.count; next->cdc_mode != state->config.cdc_mode && i-- > 0;) {
        const tl_instant *instant = &state->timeline.at[i];
        for (size_t j = 0; instant->commit && j < instant->commit->num_stats; j++) {
            if (!instant->commit->stats[j].num_cdc_files) continue;
            return err_set(err, PARKA_BAD_INPUT,
                           "the commit %s has change files, which Spark would misread under another " PROP_CDC_MODE
                           "; turn " PROP_CDC " off, and change the mode once that commit is archived",
                           instant->requested);
        }
    }
    return PARKA_OK;
}

static parka_status check_indexes(const tbl_state *state, const tbl_config *next, arena *a, parka_error *err) {
    static const char *in_version_6[] = {"files", "column_stats", "partition_stats", "record_index"};
    text_list names;
    if (mdt_listed(&state->config) & MDT_PER_PARTITION && next->version < state->config.version) {
        return err_set(
            err, PARKA_BAD_INPUT,
            "table version %d cannot have a partitioned record index; `parka index drop TABLE record_index` removes it",
            next->version);
    }
    if (tbl_has_index_definitions(next) || !tbl_has_index_definitions(&state->config)) return PARKA_OK;

    TRY(text_split(a, props_get(&state->config.props, MDT_LISTED), &names, err));
    for (size_t i = 0; i < names.count; i++) {
        if (text_list_has((text_list){COUNT_OF(in_version_6), in_version_6}, names.at[i])) continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "table version 6 cannot have the index %s; `parka index drop TABLE %s` removes it", names.at[i],
                       names.at[i]);
    }
    return PARKA_OK;
}

static parka_status check_views(const tbl_state *state, const tbl_config *next, arena *a, parka_error *err) {
    pub_formats formats;
    const char *uri;
    if (!next->is_published || next->mor == state->config.mor) return PARKA_OK;

    TRY(pub_formats_stored(next, &formats, err));
    TRY(pub_table_uri(state->env, a, &uri, err));
    return pub_refused_at(formats, next, uri, err) ? PARKA_BAD_INPUT : PARKA_OK;
}

parka_status settings_check_table(const tbl_state *state, const properties *options, const tbl_config *next, arena *a,
                                  parka_error *err) {
    TRY(check_columns(state, options, next, a, err));
    TRY(check_vectors(state, next, a, err));
    TRY(check_key_format(state, next, a, err));
    TRY(check_cdc_mode(state, next, err));
    TRY(check_indexes(state, next, a, err));
    return check_views(state, next, a, err);
}
