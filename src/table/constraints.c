#include "table/constraints.h"

#include <ctype.h>
#include <strings.h>

#include "column/batch.h"
#include "column/text/format.h"
#include "util/encoding/utf8.h"

enum { LONGEST_NAME = 128, MOST_VALUES_SHOWN = 5, LONGEST_VALUE_SHOWN = 60 };

/* ---- Properties ---- */

parka_status constraint_key(arena *a, const char *name, const char **out, parka_error *err) {
    if (!*name || strlen(name) > LONGEST_NAME || !text_is_utf8(span_of_text(name)))
        return err_set(err, PARKA_BAD_INPUT, "a constraint's name is text of 1 to %d bytes", LONGEST_NAME);

    char *key = arena_printf(a, CONSTRAINT_PREFIX "%s", name);
    if (!key) return err_memory(err);
    for (char *at = key; *at; at++) {
        if (*at >= 'A' && *at <= 'Z') *at += 'a' - 'A';
    }
    *out = key;
    return PARKA_OK;
}

parka_status constraint_add_option(properties *options, const char *key, const char *value, parka_error *err) {
    if (text_starts(key, CONSTRAINT_PREFIX))
        TRY(constraint_key(options->a, key + strlen(CONSTRAINT_PREFIX), &key, err));
    else if (!text_equal(value, "true")) return err_set(err, PARKA_BAD_INPUT, "option %s can only be true", key);

    while (isspace((uint8_t)*value)) value++;
    if (!*value || !text_is_utf8(span_of_text(value)))
        return err_set(err, PARKA_BAD_INPUT, "the condition of %s is empty, or is not UTF-8", key);
    if (props_get(options, key) && !text_equal(props_get(options, key), value))
        return err_set(err, PARKA_BAD_INPUT, "%s is given twice", key);
    props_set(options, key, value);
    return props_status(options, err);
}

parka_status constraint_check_option(const parka_option *option, const properties *table, parka_error *err) {
    for (const parka_option *stored = table->at; stored < table->at + table->count; stored++) {
        if (!strcasecmp(stored->key, option->key) && text_equal(stored->value, option->value)) return PARKA_OK;
    }
    return err_set(err, PARKA_BAD_INPUT,
                   "the table does not have %s='%s'; as an option that is only for a new table, and `parka alter` adds "
                   "a constraint later",
                   option->key, option->value);
}

bool constraints_exist(const properties *props) { return constraints_were_added(&(properties){0}, props); }

bool constraints_were_added(const properties *before, const properties *now) {
    for (size_t i = 0; i < now->count; i++) {
        const parka_option *each = &now->at[i];
        if (constraint_is_property(each->key) && !text_equal(props_get(before, each->key), each->value)) return true;
    }
    return false;
}

void constraints_copy(const properties *from, properties *to) {
    for (size_t i = 0; i < from->count; i++) {
        if (constraint_is_property(from->at[i].key)) props_set(to, from->at[i].key, from->at[i].value);
    }
}

void constraints_remove(properties *props) {
    for (size_t i = props->count; i-- > 0;) {
        if (constraint_is_property(props->at[i].key)) props_remove(props, props->at[i].key);
    }
}

/* ---- Binding ---- */

static void put_quoted_path(buf *out, const char *path, size_t size) {
    buf_put_byte(out, '`');
    for (size_t i = 0; i < size; i++) {
        if (path[i] == '.') buf_put_text(out, "`.`");
        else buf_fill(out, (uint8_t)path[i], path[i] == '`' ? 2 : 1);
    }
    buf_put_byte(out, '`');
}

/* As in a schema, a member may be null where its struct is. */
static const char *not_null_condition(arena *a, const char *path) {
    const char *last_dot = strrchr(path, '.');
    buf text = {.mem = a->mem};
    put_quoted_path(&text, path, strlen(path));
    buf_put_text(&text, " IS NOT NULL");
    if (last_dot) {
        buf_put_text(&text, " OR ");
        put_quoted_path(&text, path, (size_t)(last_dot - path));
        buf_put_text(&text, " IS NULL");
    }
    buf_put_byte(&text, 0);
    return arena_adopt(a, &text);
}

static parka_status bind_one(const parka_option *property, const col_field *columns, arena *a, tbl_constraint *out,
                             parka_error *err) {
    const char *text = property->value;
    if (text_starts(property->key, CONSTRAINT_PREFIX)) {
        out->name = property->key + strlen(CONSTRAINT_PREFIX);
        out->label = arena_printf(a, "the constraint %s (%.200s%s)", out->name, text, strlen(text) > 200 ? "..." : "");
    } else {
        out->name = property->key + strlen(NOT_NULL_PREFIX);
        out->label = arena_printf(a, "NOT NULL on %s", out->name);
        text = not_null_condition(a, out->name);
    }
    if (!out->label || !text) return err_memory(err);

    parka_status rc = check_parse(a, text, columns, &out->condition, err);
    return rc ? err_wrap(err, rc, "in %s", out->label) : PARKA_OK;
}

parka_status constraints_bind(const properties *props, const col_field *columns, arena *a, tbl_constraints *out,
                              parka_error *err) {
    *out = (tbl_constraints){0};
    for (size_t i = 0; i < props->count; i++) {
        if (!constraint_is_property(props->at[i].key)) continue;
        if (!out->at) TRY(ARENA_NEW(a, out->at, props->count - i, err));
        TRY(bind_one(&props->at[i], columns, a, &out->at[out->count++], err));
    }
    return PARKA_OK;
}

parka_status constraints_settle(properties *props, const col_field *columns, parka_error *err) {
    TRY(constraints_bind(props, columns, props->a, &(tbl_constraints){0}, err));
    for (parka_option *each = props->at; each < props->at + props->count; each++) {
        if (!text_starts(each->key, NOT_NULL_PREFIX)) continue;
        buf key = {.mem = props->a->mem};
        buf_put_text(&key, NOT_NULL_PREFIX);
        col_put_stored_path(&key, columns, each->key + strlen(NOT_NULL_PREFIX));
        buf_put_byte(&key, 0);

        const char *stored = arena_adopt(props->a, &key);
        if (!stored) return err_memory(err);
        each->key = stored;
    }
    return PARKA_OK;
}

/* ---- Refusals ---- */

static void put_value(const col_array *values, size_t row, buf *out) {
    size_t limit = out->size + LONGEST_VALUE_SHOWN;
    if (col_is_null(values, row)) buf_put_text(out, "null");
    else format_plain(out, values, row);
    if (out->size <= limit) return;

    while (limit && utf8_is_continuation(out->data[limit])) limit--;
    out->size = limit;
    buf_put_text(out, "...");
}

void constraint_put_key(const col_array *rows, size_t row, text_list key_fields, buf *out) {
    for (size_t i = 0; i < key_fields.count; i++) {
        const col_array *values = col_at_path(rows, key_fields.at[i]);
        if (i) buf_put_byte(out, ',');
        if (values) put_value(values, row, out);
    }
}

parka_status constraint_refuse(const tbl_constraint *constraint, const col_array *rows, size_t row,
                               check_outcome outcome, text_list key_fields, parka_error *err) {
    buf text = {.mem = col_mem(rows)};
    buf_put_text(&text, key_fields.count ? "the row with the key " : "the row");
    constraint_put_key(rows, row, key_fields, &text);
    buf_printf(&text, " breaks %s", constraint->label);
    if (outcome == CHECK_OVERFLOW) buf_put_text(&text, ", which needs a number of more than 38 digits for it");

    size_t count;
    const check_column *columns = check_named_columns(constraint->condition, &count);
    for (size_t i = 0; i < MIN(count, MOST_VALUES_SHOWN); i++) {
        const col_array *values = check_column_values(&columns[i], rows);
        const char *quote = values->field->kind == COL_STRING && !col_is_null(values, row) ? "'" : "";
        buf_printf(&text, "%s%s is %s", i ? ", " : ": ", columns[i].field->name, quote);
        put_value(values, row, &text);
        buf_put_text(&text, quote);
    }

    const char *message = buf_text(&text);
    parka_status rc = text.failed ? err_memory(err) : err_set(err, PARKA_BAD_INPUT, "%s", message);
    buf_clear(&text);
    return rc;
}
