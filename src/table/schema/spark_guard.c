#include "table/schema/spark_guard.h"

#include "format/avro/schema.h"
#include "table/schema/parsed.h"

/* A table in Spark's catalog keeps only the properties that do not start with "hoodie.", and reads take this form of
 * an option too. */
#define OPTION_IN_CATALOG "spark." OPTION_SCHEMA_ON_READ

#define GUARD "parka.guard"
#define WAS_REQUIRED "parka.guard.required"
#define ADVICE "Columns of this table were renamed or replaced. Read it with " OPTION_SCHEMA_ON_READ "=true."

/* NULL for a type that is left alone. */
static const char *default_for(const col_field *field) {
    if (field->avro_logical_type || field->num_symbols) return NULL;
    switch (field->kind) {
    case COL_BOOL: return "false";
    case COL_FLOAT:
    case COL_DOUBLE: return "0.0";
    case COL_STRING: return "\"\"";
    case COL_LIST: return "[]";
    case COL_MAP: return "{}";
    default: return col_is_integer(field) ? "0" : NULL;
    }
}

/* Hudi does not prune the meta columns, the partition columns, or one that is called "op". */
static bool can_bear_guard(const tbl_config *config, const col_field *column) {
    bool is_pruned = !schema_is_meta(column->name) && !text_list_has(config->partition_fields, column->name) &&
                     strcmp(column->name, "op") != 0;
    return is_pruned && default_for(column);
}

static size_t choose_column(const tbl_config *config, const col_field *columns) {
    size_t chosen = COL_ABSENT;
    for (size_t i = 0; i < columns->num_children; i++) {
        if (!can_bear_guard(config, &columns->children[i])) continue;
        if (text_list_has(config->key_fields, columns->children[i].name)) return i;

        /* Hudi 0.x may put a field's default in place of a null. */
        if (chosen == COL_ABSENT && tbl_has_completion_times(config)) chosen = i;
    }
    return chosen;
}

/* Hudi 0.x, which reads only the versions before 8, does nothing with the Avro schema that could fail. */
bool spark_guard_is_possible(const tbl_config *config, const col_field *columns) {
    return tbl_has_completion_times(config) && choose_column(config, columns) != COL_ABSENT;
}

parka_status spark_guard_store_option(const tbl_state *state, parka_error *err) {
    const properties *seen = &state->config.props;
    if (props_flag(seen, OPTION_SCHEMA_ON_READ, false) && props_flag(seen, OPTION_IN_CATALOG, false)) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    tbl_config config;
    parka_status rc = config_load(state->env, &a, &config, err);
    if (!rc) {
        props_set(&config.props, OPTION_SCHEMA_ON_READ, "true");
        props_set(&config.props, OPTION_IN_CATALOG, "true");
        rc = config_replace(state->env, &config.props, err);
    }
    arena_clear(&a);
    return rc;
}

static parka_status put_guard(arena *a, col_field *column, parka_error *err) {
    TRY(avro_set_attribute(a, &column->avro_type_attributes, GUARD, ADVICE, err));
    if (!column->nullable) TRY(avro_set_attribute(a, &column->avro_type_attributes, WAS_REQUIRED, "true", err));
    column->nullable = column->null_last = true;
    column->avro_default = default_for(column);
    return PARKA_OK;
}

parka_status spark_guard_apply(const tbl_state *state, const schema_history *history, arena *a, const char **json,
                               parka_error *err) {
    const tbl_config *config = &state->config;
    if (!*json || !props_flag(&config->props, OPTION_IN_CATALOG, false) || !schema_history_moves_names(history))
        return PARKA_OK;

    col_field columns;
    TRY(schema_parse_columns(state->env, a, *json, &columns, err));
    size_t chosen = choose_column(config, &columns);
    if (chosen == COL_ABSENT) return PARKA_OK;
    TRY(put_guard(a, &columns.children[chosen], err));

    buf text = {.mem = a->mem};
    parka_status rc = avro_schema_from_field(&columns, config->name, &text, err);
    const char *guarded = arena_adopt(a, &text);
    if (rc || !guarded) return rc ? rc : err_memory(err);
    *json = guarded;
    return PARKA_OK;
}

bool spark_guard_is_in(const char *json) { return json && strstr(json, "\"" GUARD "\""); }

parka_status spark_guard_remove(arena *a, col_field *columns, parka_error *err) {
    for (col_field *column = columns->children; column < columns->children + columns->num_children; column++) {
        if (!spark_guard_is_in(column->avro_type_attributes)) continue;
        column->nullable = !strstr(column->avro_type_attributes, "\"" WAS_REQUIRED "\"");
        column->null_last = false;
        column->avro_default = column->nullable ? "null" : NULL;
        TRY(avro_set_attribute(a, &column->avro_type_attributes, GUARD, NULL, err));
        TRY(avro_set_attribute(a, &column->avro_type_attributes, WAS_REQUIRED, NULL, err));
    }
    return PARKA_OK;
}
