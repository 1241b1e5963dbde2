#include "write/stage/convert.h"

#include <inttypes.h>
#include <stdio.h>

#include "column/cast/cast.h"
#include "column/cast/measure.h"
#include "column/names.h"
#include "read/slice/data_file.h"
#include "write/partial_upsert.h"
#include "write/stage/constraints.h"
#include "write/stage/evolve.h"
#include "write/stage/ordering_text.h"

static const col_field flag_field = {.name = "$deleted", .kind = COL_BOOL, .nullable = true};

static parka_status choose_delete_columns(stager *self, col_set *columns, parka_error *err) {
    staged_input *staged = self->staged;
    write_target *target = staged->target;
    const tbl_config *config = target->keys.config;
    TRY(target_set_schema(target, &target->table_schema.user, err));
    if (self->by_meta) {
        col_set_add_all(columns, &target->keys.stored_columns);
        col_set_add(columns, META_RECORD_KEY);
        col_set_add(columns, META_PARTITION);
        return PARKA_OK;
    }

    /* Keys that come without their partition values are deleted in every partition. */
    staged->names_no_partition =
        staged->scope == KEY_SCOPE_TABLE || !col_has_paths(self->source->schema, config->partition_fields);
    if (staged->names_no_partition && staged->scope != KEY_SCOPE_PARTITION) staged->scope = KEY_SCOPE_TABLE;

    for (size_t i = 0;
         staged->names_no_partition && staged->scope != KEY_SCOPE_TABLE && i < config->partition_fields.count; i++) {
        const char *name = config->partition_fields.at[i];
        if (text_list_has(config->key_fields, name) || !col_field_at_path(self->source->schema, name, NULL)) continue;
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "the keys come with the partition column '%s', but not with the others: give all or none", name);
    }
    col_set_add_paths(columns, &target->schema.full, config->key_fields);
    if (!staged->names_no_partition) col_set_add_paths(columns, &target->schema.full, config->partition_fields);
    return PARKA_OK;
}

static col_cast_mode cast_mode(const write_target *target) {
    return target->settings.null_for_missing_columns ? COL_CAST_PADDED : COL_CAST_INPUT;
}

#define COMPOSITION_HINT "one has its accents apart from their letters (Unicode's NFD, as from macOS)"

static const char *name_as_given(const col_field *column) { return text_or(column->original_name, column->name); }

static const col_field *find_composed_otherwise(const col_field *parent, const col_field *column) {
    for (const col_field *other = parent->children; other < parent->children + parent->num_children; other++) {
        if (col_names_differ_in_composition(name_as_given(other), name_as_given(column))) return other;
    }
    return NULL;
}

/* PARKA_OK, unless the input has a name that its user may take for that of the column which it lacks. */
static parka_status refuse_lookalike(const col_field *column, const col_field *input, parka_error *err) {
    const col_field *other = find_composed_otherwise(input, column);
    if (other)
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "the input lacks the column '%s'; its '%s' may look the same, but " COMPOSITION_HINT
                       "; if they are one column, call it %s",
                       name_as_given(column), name_as_given(other), column->name);

    for (other = input->children; column->nullable && other < input->children + input->num_children; other++) {
        if (!other->original_name || !col_name_mends_to(other->original_name, column->name)) continue;
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "the input lacks the column '%s', and its '%s' is another name; if they are one column, call "
                       "it %s; if not, set hoodie.write.set.null.for.missing.columns=true",
                       name_as_given(column), other->original_name, column->name);
    }
    return PARKA_OK;
}

static bool is_ascii(const char *text) {
    while (*text && (uint8_t)*text < 0x80) text++;
    return !*text;
}

/* Input that may leave columns out meets no error that would show this. */
static parka_status tell_lookalikes(const col_field *table, const col_field *input, notice_list *notices,
                                    parka_error *err) {
    for (size_t i = 0; i < input->num_children; i++) {
        const col_field *column = &input->children[i];
        if (!column->num_children && is_ascii(name_as_given(column))) continue;

        size_t stored = table->kind == COL_STRUCT ? col_matching_member(input, i, table) : i;
        if (stored != COL_ABSENT) {
            if (table->children[stored].kind == column->kind)
                TRY(tell_lookalikes(&table->children[stored], column, notices, err));
            continue;
        }
        const col_field *other = find_composed_otherwise(table, column);
        if (other)
            TRY(notice_add(notices, err,
                           "'%s' is a new column, %s; the table's '%s' may look the same, but " COMPOSITION_HINT,
                           name_as_given(column), column->name, name_as_given(other)));
    }
    return PARKA_OK;
}

parka_status stage_check_missing(const tbl_settings *settings, const col_field *column, const col_field *input,
                                 parka_error *err) {
    bool is_optional = !strcmp(column->name, DELETED_FLAG) || col_is_pandas_index(column->name);
    if (column->nullable && (settings->null_for_missing_columns || is_optional)) return PARKA_OK;
    TRY(refuse_lookalike(column, input, err));
    return err_set(err, PARKA_SCHEMA_MISMATCH, "the input lacks the column '%s'%s", column->name,
                   column->nullable ? "; to store null in it, set hoodie.write.set.null.for.missing.columns=true" : "");
}

/* Types are compared batch by batch, since nulls fit any. A driver sees no batch, so it compares them here. */
static parka_status find_origin(const stager *self, const col_field *wanted, size_t *out, parka_error *err) {
    const staged_input *staged = self->staged;
    const col_field *input = self->source->schema;
    *out = col_field_find(input, wanted->name);
    if (*out != COL_ABSENT)
        return staged->options.executor ? col_cast_check(&input->children[*out], wanted, cast_mode(staged->target), err)
                                        : PARKA_OK;
    if (col_has_no_values(input)) return PARKA_OK;
    if (staged->options.partial) return refuse_lookalike(wanted, input, err);
    if (staged->options.mode != PARKA_DELETE_KEYS)
        return stage_check_missing(&staged->target->settings, wanted, input, err);
    return err_set(err, PARKA_SCHEMA_MISMATCH, "the input lacks the key column '%s'", wanted->name);
}

static parka_status derive_schemas(staged_input *staged, parka_error *err) {
    col_field *row = &staged->row;
    if (staged->has_flag) row->children[row->num_children++] = flag_field;
    row->children[row->num_children + EDIT_POSITION] = (col_field){.name = "$position", .kind = COL_INT32};
    row->children[row->num_children + EDIT_KIND] = (col_field){.name = "$kind", .kind = COL_INT32};
    staged->edit_row = *row;
    staged->edit_row.num_children += EDIT_COLUMNS;
    staged->key_row = (col_field){.name = "", .kind = COL_STRUCT, .num_children = 1};
    TRY(ARENA_NEW(&staged->target->a, staged->key_row.children, 1, err));
    *staged->key_row.children = *staged->target->keys.type;
    return PARKA_OK;
}

/* A key that has every partition field can be in no other partition, but a record index is asked once for all. */
static bool key_is_table_wide(const write_target *target) {
    const tbl_config *config = target->keys.config;
    if (!target->settings.index.global || !target_is_keyed(target) || !config->partition_fields.count) return false;
    return target->settings.index.kind == INDEX_RECORD ||
           index_key_spans_partitions(config->key_fields, config->partition_fields);
}

parka_status stage_bind(staged_input *staged, col_source *source, bool by_meta, stager *out, parka_error *err) {
    write_target *target = staged->target;
    const col_field *input = source->schema;
    bool deleting = staged->options.mode == PARKA_DELETE_KEYS;
    col_set columns;
    *out = (stager){.staged = staged, .source = source, .by_meta = by_meta, .flag_origin = COL_ABSENT};
    if (!target_is_keyed(target) && !by_meta && (deleting || staged->options.mode == PARKA_UPSERT)) {
        return err_set(err, PARKA_BAD_INPUT, "the table has no record key, so rows can be appended but not %s",
                       deleting ? "deleted by key" : "upserted");
    }

    if (by_meta || !key_is_table_wide(target)) staged->scope = KEY_SCOPE_PARTITION;
    else staged->scope = staged->may_tag_home_first ? KEY_SCOPE_HOME_FIRST : KEY_SCOPE_TABLE;

    /* Settle the table's schema, and from it the columns of a staged row. */
    TRY(col_set_init(&target->a, target->table_schema.full.num_children + input->num_children, &columns, err));
    TRY(deleting ? choose_delete_columns(out, &columns, err) : evolve_schema(staged, input, err));
    for (size_t i = META_COUNT; !deleting && i < target->schema.stored.num_children; i++)
        columns.at[columns.count++] = i;
    TRY(col_field_pick(&target->a, &target->schema.full, &columns, 1 + EDIT_COLUMNS, &staged->row, err));

    /* Find each of those in the input. */
    TRY(ARENA_NEW(&target->a, out->origins, columns.count + 1, err));
    for (size_t i = 0; i < columns.count; i++) TRY(find_origin(out, &staged->row.children[i], &out->origins[i], err));
    if (!deleting) TRY(tell_lookalikes(&target->table_schema.user, input, source->notices, err));

    /* A row is a delete by the input's flag, or by the table's own delete field. */
    if (!deleting) out->flag_origin = col_field_find(input, DELETED_FLAG);
    const col_field *flag = out->flag_origin == COL_ABSENT ? &flag_field : &input->children[out->flag_origin];
    if (flag->kind != COL_BOOL && !col_has_no_values(flag) && !col_has_no_values(input))
        return err_set(err, PARKA_SCHEMA_MISMATCH, "column '" DELETED_FLAG "' must be boolean");
    staged->has_flag = out->flag_origin != COL_ABSENT || (!deleting && target->keys.config->delete_field);
    TRY(derive_schemas(staged, err));
    TRY(stage_bind_constraints(staged, err));

    bool is_partial = staged->options.partial && !col_has_no_values(input);
    return is_partial ? partial_upsert_bind(staged, out->origins, err) : PARKA_OK;
}

parka_status stage_add_context(const stager *self, size_t row, parka_status rc, parka_error *err) {
    char where[512];
    if (rc != PARKA_BAD_INPUT || self->staged->bad_records) return rc;
    if (self->source->locate) self->source->locate(self->source, row, where, sizeof where);
    else
        (void)snprintf(where, sizeof where, "row %" PRIu64 " of the input",
                       self->staged->target->progress.rows + row + 1);
    return err_wrap(err, rc, "%s", where);
}

static parka_status make_flags(const stager *self, const col_array *batch, col_array *out, parka_error *err) {
    const tbl_config *config = self->staged->target->keys.config;
    TRY(col_init(col_mem(batch), &flag_field, out, err));
    uint8_t *flags = buf_extend(&out->values, batch->length);
    if (!flags) return err_memory(err);
    memset(flags, 1, batch->length);
    if (config->delete_field)
        data_file_unmark_equal(col_at_path(batch, config->delete_field), config->delete_marker, flags);
    const col_array *given = self->flag_origin == COL_ABSENT ? NULL : &batch->children[self->flag_origin];
    for (size_t row = 0; row < batch->length; row++)
        flags[row] = !flags[row] || (given && given->field->kind == COL_BOOL && given->values.data[row]);
    return col_commit_rows(out, batch->length, NULL, err);
}

/* The first row that is null and no delete, or the number of rows. */
static size_t first_null(const col_array *column, const uint8_t *flags) {
    for (size_t row = 0; column->null_count && row < column->length; row++) {
        if (col_is_null(column, row) && !(flags && flags[row])) return row;
    }
    return column->length;
}

/* A table that has no form yet takes that of these rows, unless they are only one task's share. */
static parka_status check_ordering_text(write_target *target, const col_array *rows, const char *path, size_t *bad_row,
                                        parka_error *err) {
    col_field *field = (col_field *)col_field_at_path(&target->schema.user, path, NULL);
    if (field->kind != COL_STRING || !field->inferred || field->uuid) return PARKA_OK;
    const char *form = field->text_form;
    parka_status rc = ordering_text_check(&target->a, field, col_at_path(rows, path), bad_row, err);
    if (rc) field->text_form = form;
    return rc || field->text_form == form ? rc : target_restate_schema(target, err);
}

static parka_status check_rows(const stager *self, const col_array *rows, size_t *bad_row, parka_error *err) {
    const staged_input *staged = self->staged;
    const write_target *target = staged->target;
    const text_list *ordering = &target->keys.config->ordering_fields;
    const uint8_t *flags = staged_flags(staged, rows);
    if (target_is_keyed(target) && !self->by_meta) TRY(keys_check(&target->keys, rows, bad_row, err));
    if (staged->options.mode == PARKA_DELETE_KEYS) return PARKA_OK;

    bool can_delete = staged->options.mode != PARKA_APPEND && target_is_keyed(target);
    const uint8_t *marked = flags && !can_delete ? memchr(flags, 1, rows->length) : NULL;
    if (marked) {
        *bad_row = (size_t)(marked - flags);
        return err_set(err, PARKA_BAD_INPUT, "the row is marked as deleted, and only an upsert can delete");
    }

    bool is_ordered = target->keys.order_type && target_is_keyed(target);
    for (size_t i = 0; is_ordered && i < ordering->count; i++) {
        size_t top;
        if (col_field_at_path(&staged->row, ordering->at[i], &top) && partial_upsert_lacks(staged, top)) continue;
        *bad_row = first_null(col_at_path(rows, ordering->at[i]), flags);
        if (*bad_row < rows->length)
            return err_set(err, PARKA_BAD_INPUT, "the ordering column '%s' is null", ordering->at[i]);
    }

    for (const col_array *column = rows->children; column < rows->children + rows->num_children; column++) {
        if (partial_upsert_lacks(staged, (size_t)(column - rows->children))) continue;
        if (column->field->untyped && column->null_count < column->length) /* No file would have it. */
            return err_set(err, PARKA_SCHEMA_MISMATCH, "column '%s' has values, but no type", column->field->name);
        if (column->field->nullable || (*bad_row = first_null(column, flags)) == rows->length) continue;
        return err_set(err, PARKA_BAD_INPUT, "column '%s' is null, which the table's schema forbids",
                       column->field->name);
    }
    TRY(stage_check_constraints(staged, rows, bad_row, err));
    for (size_t i = 0; is_ordered && i < ordering->count; i++)
        TRY(check_ordering_text(self->staged->target, rows, ordering->at[i], bad_row, err));
    return PARKA_OK;
}

static size_t add_fields_at(const col_field *schema, text_list paths, const col_field **fields, size_t count) {
    for (size_t i = 0; i < paths.count; i++) fields[count++] = col_field_at_path(schema, paths.at[i], NULL);
    return count;
}

/* Cutting a key could make two rows one, and cutting an ordering value could let the older row win. */
static parka_status cut_nanoseconds(const stager *self, col_array *column, const col_field *to, parka_error *err) {
    const tbl_config *config = self->staged->target->keys.config;
    const col_field *exact[2 * KEYS_MAX_FIELDS];
    size_t count = add_fields_at(&self->staged->row, config->key_fields, exact, 0);
    count = add_fields_at(&self->staged->row, config->ordering_fields, exact, count);
    if (!col_cut_nanoseconds(column, to, exact, count)) return PARKA_OK;
    return notice_add(self->source->notices, err, "column '%s' has digits below a microsecond, which were cut",
                      to->name);
}

static parka_status convert_columns(const stager *self, col_array *batch, col_array *out, size_t *bad_row,
                                    parka_error *err) {
    const col_field *schema = &self->staged->row;
    size_t count = schema->num_children - self->staged->has_flag;
    if (self->staged->has_flag) TRY(make_flags(self, batch, &out->children[count], err));

    for (size_t i = 0; i < count; i++) {
        if (self->origins[i] == COL_ABSENT) {
            TRY(col_init(col_mem(batch), &schema->children[i], &out->children[i], err));
            TRY(col_append_nulls(&out->children[i], batch->length, err));
        } else {
            out->children[i] = col_move(&batch->children[self->origins[i]]);
            TRY(cut_nanoseconds(self, &out->children[i], &schema->children[i], err));
            TRY(col_cast(&out->children[i], &schema->children[i], cast_mode(self->staged->target), bad_row, err));
        }
    }
    return check_rows(self, out, bad_row, err);
}

parka_status stage_convert(const stager *self, col_array *batch, col_array *out, parka_error *err) {
    size_t bad_row = 0;
    TRY(col_init_sparse(self->staged->target->env->mem, &self->staged->row, batch->length, out, err));
    parka_status rc = convert_columns(self, batch, out, &bad_row, err);
    return stage_add_context(self, bad_row, rc, err);
}
