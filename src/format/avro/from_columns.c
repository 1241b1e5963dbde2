/* Formats columns as an Avro schema. A type keeps the name it was read with. Any other is named as Spark names it: a
 * record after its field, in the namespace that is the enclosing record's full name, and a decimal `fixed` below that.
 */
#include "column/cast/measure.h"
#include "column/names.h"
#include "column/text/format.h"
#include "format/avro/type.h"
#include "util/vec.h"

typedef struct {
    const char *wanted, *given; /* They differ where another type had taken the name. */
    const col_field *field;
} definition;

typedef struct {
    arena names;
    VEC(definition) defined;
    buf *out;
} writer;

static parka_status put_optional(writer *self, const col_field *field, bool null_last, const char *place,
                                 const col_path *path, parka_error *err);

static bool is_name_byte(char c, bool first) {
    return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (!first && c >= '0' && c <= '9');
}

static bool same_text(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

static bool has_value_default(const col_field *field) {
    return field->avro_default && strcmp(field->avro_default, "null") != 0;
}

/* A stored field with no default gets none: Hudi compares the members of a blob with its own, defaults included. */
static bool has_null_default(const col_field *field) {
    return field->nullable && !has_value_default(field) && (field->avro_default || !field->from_avro);
}

/* Adds the members of a JSON object, which may be NULL, to the one that is open. */
static void put_attributes(buf *out, const char *object) {
    if (!object) return;
    buf_put_byte(out, ',');
    buf_put(out, object + 1, strlen(object) - 2);
}

/* Whether two fields of the same type also agree in all else that Avro says of them. */
static bool same_details(const col_field *a, const col_field *b) {
    bool same = a->num_symbols == b->num_symbols && a->uuid == b->uuid && a->duration == b->duration &&
                same_text(a->avro_name, b->avro_name) && same_text(a->avro_type_attributes, b->avro_type_attributes) &&
                (a->kind != COL_DECIMAL || col_decimal_bytes(a) == col_decimal_bytes(b));
    for (size_t i = 0; same && i < a->num_symbols; i++) same = !strcmp(a->symbols[i], b->symbols[i]);
    for (size_t i = 0; same && i < a->num_children; i++) {
        const col_field *x = &a->children[i], *y = &b->children[i];
        same = x->nullable == y->nullable && same_text(x->avro_default, y->avro_default) &&
               same_text(x->avro_field_attributes, y->avro_field_attributes) && same_details(x, y);
    }
    return same;
}

static const char *find_same(const writer *self, const char *wanted, const col_field *field) {
    for (size_t i = 0; i < self->defined.count; i++) {
        const definition *old = &self->defined.at[i];
        if (!strcmp(old->wanted, wanted) && col_same_columns(old->field, field) && same_details(old->field, field))
            return old->given;
    }
    return NULL;
}

static bool is_taken(const writer *self, const char *name) {
    for (size_t i = 0; i < self->defined.count; i++)
        if (!strcmp(self->defined.at[i].given, name)) return true;
    return false;
}

static parka_status put_fields(writer *self, const col_field *record, const char *name, const col_path *path,
                               parka_error *err) {
    buf_put_text(self->out, ",\"fields\":[");
    for (size_t i = 0; i < record->num_children; i++) {
        const col_field *field = &record->children[i];
        col_path inner = col_path_into(path, record, i);
        if (!*field->name) return err_column(err, PARKA_UNSUPPORTED, path, "has a column with no name");
        if (!field->from_avro && !col_name_is_valid(field->name))
            return err_column(err, PARKA_UNSUPPORTED, &inner,
                              "has a name that Hudi cannot store: use letters, digits and _, and no digit first");
        if (col_field_find(record, field->name) != i) return err_column(err, PARKA_BAD_INPUT, &inner, "appears twice");
        const char *place = arena_printf(&self->names, "%s.%s", name, field->name);
        if (!place) return err_memory(err);
        buf_put_text(self->out, i ? ",{\"name\":" : "{\"name\":");
        format_json_string(self->out, span_of_text(field->name));
        buf_put_text(self->out, ",\"type\":");
        /* A default must be of a union's first branch. */
        bool null_last = has_value_default(field) || (field->null_last && !has_null_default(field));
        TRY(put_optional(self, field, null_last, place, &inner, err));
        if (has_value_default(field)) buf_printf(self->out, ",\"default\":%s", field->avro_default);
        else if (has_null_default(field)) buf_put_text(self->out, ",\"default\":null");
        put_attributes(self->out, field->avro_field_attributes);
        avro_marks_put(field, self->out);
        buf_put_byte(self->out, '}');
    }
    buf_put_byte(self->out, ']');
    return PARKA_OK;
}

static void put_name(buf *out, const char *type, const char *full) {
    const char *dot = strrchr(full, '.');
    buf_printf(out, "{\"type\":\"%s\",\"name\":", type);
    format_json_string(out, span_of_text(dot ? dot + 1 : full));
    buf_put_text(out, ",\"namespace\":");
    format_json_string(out, (span){(const uint8_t *)full, dot ? (size_t)(dot - full) : 0});
}

static void put_leaf_details(buf *out, const col_field *field) {
    if (field->kind == COL_FIXED) buf_printf(out, ",\"size\":%d", field->width);
    if (field->kind == COL_DECIMAL)
        buf_printf(out, ",\"size\":%d,\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d",
                   col_decimal_bytes(field), field->precision, field->scale);
    for (size_t i = 0; i < field->num_symbols; i++) {
        buf_put_text(out, i ? "," : ",\"symbols\":[");
        format_json_string(out, span_of_text(field->symbols[i]));
    }
    if (field->num_symbols) buf_put_byte(out, ']');
}

/* Avro lets a name be defined once, so a type that comes again is only referred to. */
static parka_status put_named(writer *self, const col_field *field, const char *place, const col_path *path,
                              parka_error *err) {
    const char *type = field->kind == COL_STRUCT ? "record" : field->num_symbols ? "enum" : "fixed";
    definition added = {.wanted = field->avro_name, .field = field};
    if (!added.wanted) added.wanted = *type == 'f' ? arena_printf(&self->names, "%s.fixed", place) : place;
    if (!added.wanted) return err_memory(err);
    const char *known = find_same(self, added.wanted, field);
    if (known) {
        format_json_string(self->out, span_of_text(known));
        return PARKA_OK;
    }
    added.given = added.wanted;
    for (unsigned number = 2; added.given && is_taken(self, added.given); number++)
        added.given = arena_printf(&self->names, "%s_%u", added.wanted, number);
    if (!added.given) return err_memory(err);
    VEC_PUSH(&self->defined, added);
    TRY(VEC_STATUS(&self->defined, err));

    put_name(self->out, type, added.given);
    if (field->kind == COL_STRUCT) TRY(put_fields(self, field, added.given, path, err));
    else put_leaf_details(self->out, field);
    put_attributes(self->out, field->avro_type_attributes);
    buf_put_byte(self->out, '}');
    return PARKA_OK;
}

static parka_status put_repeated(writer *self, const col_field *field, const char *place, const col_path *path,
                                 parka_error *err) {
    const col_field *item = field->children;
    if (field->kind == COL_MAP) {
        if (item->children[0].kind != COL_STRING)
            return err_column(err, PARKA_UNSUPPORTED, path, "is a map whose keys are not strings, which Avro lacks");
        item = &item->children[1];
    }
    buf_put_text(self->out,
                 field->kind == COL_MAP ? "{\"type\":\"map\",\"values\":" : "{\"type\":\"array\",\"items\":");
    TRY(put_optional(self, item, item->null_last, place, &(col_path){path, item->name}, err));
    put_attributes(self->out, field->avro_type_attributes);
    buf_put_byte(self->out, '}');
    return PARKA_OK;
}

static parka_status put_type(writer *self, const col_field *field, const char *place, const col_path *path,
                             parka_error *err) {
    static const avro_type PLAIN[] = {[COL_NULL] = AVRO_NULL,     [COL_BOOL] = AVRO_BOOLEAN, [COL_INT32] = AVRO_INT,
                                      [COL_INT64] = AVRO_LONG,    [COL_FLOAT] = AVRO_FLOAT,  [COL_DOUBLE] = AVRO_DOUBLE,
                                      [COL_STRING] = AVRO_STRING, [COL_BINARY] = AVRO_BYTES};
    col_kind kind = field->kind;
    if (kind == COL_STRUCT || kind == COL_DECIMAL || kind == COL_FIXED || field->num_symbols)
        return put_named(self, field, place, path, err);
    if (col_is_repeated(field)) return put_repeated(self, field, place, path, err);
    if ((kind == COL_TIME || kind == COL_TIMESTAMP || field->duration) && field->unit == COL_NANOS)
        return err_column(err, PARKA_UNSUPPORTED, path, "is in nanoseconds, which Hudi cannot store");
    const char *logical = avro_logical_name(field);
    const char *own = field->uuid ? AVRO_OWN_UUID : field->duration ? AVRO_OWN_DURATION : NULL;
    avro_type type = !col_is_integer(field) ? PLAIN[kind] : col_value_width(field) == 4 ? AVRO_INT : AVRO_LONG;
    bool is_bare = !logical && !own && !field->avro_type_attributes;
    buf_printf(self->out, is_bare ? "\"%s\"" : "{\"type\":\"%s\"", avro_type_name(type));
    if (is_bare) return PARKA_OK;

    if (logical) buf_printf(self->out, ",\"logicalType\":\"%s\"", logical);
    if (own) buf_printf(self->out, ",\"" AVRO_OWN_TYPE "\":\"%s\"", own);
    put_attributes(self->out, field->avro_type_attributes);
    buf_put_byte(self->out, '}');
    return PARKA_OK;
}

static parka_status put_optional(writer *self, const col_field *field, bool null_last, const char *place,
                                 const col_path *path, parka_error *err) {
    if (!field->nullable || field->kind == COL_NULL) return put_type(self, field, place, path, err);
    buf_put_text(self->out, null_last ? "[" : "[\"null\",");
    TRY(put_type(self, field, place, path, err));
    buf_put_text(self->out, null_last ? ",\"null\"]" : "]");
    return PARKA_OK;
}

/* Hudi puts two underscores for each character that a name may not have. */
static const char *record_name(arena *a, const char *table_name) {
    buf table = {.mem = a->mem};
    for (const char *at = table_name; *at; at++) {
        if (is_name_byte(*at, at == table_name)) buf_put_byte(&table, (uint8_t)*at);
        else if ((*at & 0xC0) != 0x80) buf_put_text(&table, "__");
    }
    const char *text = buf_text(&table),
               *name = table.failed ? NULL : arena_printf(a, "hoodie.%s.%s_record", text, text);
    buf_clear(&table);
    return name;
}

parka_status avro_schema_from_field(const col_field *schema, const char *table_name, buf *out_json, parka_error *err) {
    writer self = {.names.mem = out_json->mem, .defined.mem = out_json->mem, .out = out_json};
    const char *name = record_name(&self.names, table_name);
    parka_status rc = name ? put_named(&self, schema, name, NULL, err) : err_memory(err);
    arena_clear(&self.names);
    VEC_CLEAR(&self.defined);
    return rc ? rc : buf_status(out_json, err);
}
