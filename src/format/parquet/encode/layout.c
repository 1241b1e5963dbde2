#include "format/parquet/encode/layout.h"

#include "column/cast/cast.h"
#include "format/parquet/encode/thrift_fields.h"

static pq_type physical_type(const col_field *field) {
    switch (field->kind) {
    case COL_BOOL: return PQ_BOOLEAN;
    case COL_FLOAT: return PQ_FLOAT;
    case COL_DOUBLE: return PQ_DOUBLE;
    case COL_DECIMAL:
    case COL_FIXED: return PQ_FIXED_LEN_BYTE_ARRAY;
    case COL_STRING:
    case COL_BINARY: return PQ_BYTE_ARRAY;
    default: return col_value_width(field) == 8 ? PQ_INT64 : PQ_INT32;
    }
}

static size_t plain_width(const col_field *field) {
    if (field->kind == COL_DECIMAL) return (size_t)col_decimal_bytes(field);
    if (field->kind == COL_NULL) return 4;
    return field->kind == COL_BOOL ? 0 : col_value_width(field);
}

/* What a field is to its parent. Parquet fixes the names of all but members, and the repetition of entries and keys. */
typedef enum { AS_MEMBER, AS_ELEMENT, AS_ENTRY, AS_KEY, AS_VALUE } role;

static role child_role(const col_field *parent, role parent_role, size_t child) {
    if (parent->kind == COL_LIST) return AS_ELEMENT;
    if (parent->kind == COL_MAP) return AS_ENTRY;
    if (parent_role != AS_ENTRY) return AS_MEMBER;
    return child ? AS_VALUE : AS_KEY;
}

static span stored_name(const col_field *field, role as) {
    const char *const names[] = {field->name, "element", "key_value", "key", "value"};
    return span_of_text(names[as]);
}

static pq_repetition repetition(const col_field *field, role as) {
    if (as == AS_ENTRY) return PQ_REPEATED;
    return as != AS_KEY && (field->nullable || field->kind == COL_NULL) ? PQ_OPTIONAL : PQ_REQUIRED;
}

/* ---- Leaves ---- */

static parka_status add_leaf(arena *a, const pq_step *steps, size_t count, pq_layout *out, parka_error *err) {
    const pq_step *last = &steps[count - 1];
    if (last->field->kind == COL_FIXED && last->field->width <= 0) {
        return err_set(err, PARKA_UNSUPPORTED, "Parquet cannot hold '%s', which has no bytes", last->field->name);
    }
    pq_step *copy;
    TRY(ARENA_NEW(a, copy, count, err));
    out->leaves[out->count++] = (pq_leaf){.field = last->field,
                                          .type = physical_type(last->field),
                                          .width = plain_width(last->field),
                                          .max_def = last->valid_def,
                                          .max_rep = last->rep,
                                          .steps = memcpy(copy, steps, count * sizeof *copy),
                                          .num_steps = count};
    return PARKA_OK;
}

/* steps[depth] comes with the `valid_def` that it would have if it were required. */
static parka_status add_leaves(arena *a, pq_step *steps, size_t depth, role as, pq_layout *out, parka_error *err) {
    pq_step *step = &steps[depth];
    const col_field *field = step->field;
    step->valid_def += repetition(field, as) == PQ_OPTIONAL;
    if (!col_is_nested(field)) return add_leaf(a, steps, depth + 1, out, err);
    if (!field->num_children) {
        return err_set(err, PARKA_UNSUPPORTED, "Parquet cannot hold '%s', a struct with no members", field->name);
    }
    if (depth + 1 == LIMIT_NESTING) return limit_refuse_nesting(err);

    for (size_t i = 0; i < field->num_children; i++) {
        pq_step child = *step;
        child.field = &field->children[i];
        child.child = i;
        if (col_is_repeated(field)) {
            child.rep++;
            child.row_def = ++child.valid_def;
        }
        steps[depth + 1] = child;
        TRY(add_leaves(a, steps, depth + 1, child_role(field, as, i), out, err));
    }
    return PARKA_OK;
}

parka_status pq_layout_make(arena *a, const col_field *columns, size_t count, pq_layout *out, parka_error *err) {
    *out = (pq_layout){0};
    size_t leaves = col_count_leaves(columns, count);
    if (leaves > LIMIT_COLUMNS) return limit_refuse_columns(err);
    TRY(ARENA_NEW(a, out->leaves, leaves, err));
    pq_step steps[LIMIT_NESTING];
    for (size_t i = 0; i < count; i++) {
        steps[0] = (pq_step){.field = &columns[i], .child = i};
        TRY(add_leaves(a, steps, 0, AS_MEMBER, out, err));
    }
    return PARKA_OK;
}

bool pq_leaves_alike(const pq_leaf *a, const pq_leaf *b) {
    if (a->type != b->type || a->width != b->width || a->num_steps != b->num_steps) return false;
    for (size_t i = 0; i < a->num_steps; i++) {
        if (a->steps[i].rep != b->steps[i].rep || a->steps[i].valid_def != b->steps[i].valid_def) return false;
    }
    return true;
}

void pq_put_path(pq_struct *s, unsigned id, const pq_leaf *leaf) {
    size_t names = leaf->num_steps;
    for (size_t i = 0; i < leaf->num_steps; i++) names += leaf->steps[i].field->kind == COL_LIST;
    pq_put_list(s, id, PQ_WIRE_BINARY, names);
    role as = AS_MEMBER;
    for (size_t i = 0; i < leaf->num_steps; i++) {
        if (i) as = child_role(leaf->steps[i - 1].field, as, leaf->steps[i].child);
        if (as == AS_ELEMENT) pq_put_binary_item(s->out, span_of_text("list"));
        pq_put_binary_item(s->out, stored_name(leaf->steps[i].field, as));
    }
}

/* ---- SchemaElements ---- */

/* The member of Thrift's LogicalType union that annotates the type, or 0. */
static unsigned logical_type(const col_field *field) {
    static const uint8_t ids[COL_STRUCT + 1] = {[COL_STRING] = 1,    [COL_MAP] = 2,  [COL_LIST] = 3,
                                                [COL_DECIMAL] = 5,   [COL_DATE] = 6, [COL_TIME] = 7,
                                                [COL_TIMESTAMP] = 8, [COL_NULL] = 11};
    enum { UUID = 14 };
    return field->uuid && field->kind == COL_FIXED ? UUID : ids[field->kind];
}

/* The older annotation, Thrift's ConvertedType, or -1. Each kind in microseconds follows that in milliseconds. */
static int converted_type(const col_field *field) {
    enum { UTF8 = 0, MAP = 1, LIST = 3, DECIMAL = 5, DATE = 6, TIME_MILLIS = 7, TIMESTAMP_MILLIS = 9 };
    switch (field->kind) {
    case COL_STRING: return UTF8;
    case COL_MAP: return MAP;
    case COL_LIST: return LIST;
    case COL_DECIMAL: return DECIMAL;
    case COL_DATE: return DATE;
    case COL_TIME: return field->unit == COL_NANOS ? -1 : TIME_MILLIS + (int)field->unit;
    case COL_TIMESTAMP: return field->unit == COL_NANOS ? -1 : TIMESTAMP_MILLIS + (int)field->unit;
    default: return -1;
    }
}

/* Thrift wants fields in rising order, and this one lies between the two kinds of annotation. */
static void put_field_id(pq_struct *element, const col_field *field) {
    if (field->id) pq_put_i32(element, ELEMENT_FIELD_ID, (uint32_t)field->id);
}

static void put_annotations(pq_struct *element, const col_field *field) {
    if (converted_type(field) >= 0) pq_put_i32(element, ELEMENT_CONVERTED_TYPE, (uint32_t)converted_type(field));
    if (field->kind == COL_DECIMAL) {
        pq_put_i32(element, ELEMENT_SCALE, (uint32_t)field->scale);
        pq_put_i32(element, ELEMENT_PRECISION, (uint32_t)field->precision);
    }
    put_field_id(element, field);
    if (!logical_type(field)) return;

    pq_struct logical = pq_put_struct(element, ELEMENT_LOGICAL_TYPE);
    pq_struct details = pq_put_struct(&logical, logical_type(field));
    if (field->kind == COL_DECIMAL) {
        pq_put_i32(&details, DECIMAL_SCALE, (uint32_t)field->scale);
        pq_put_i32(&details, DECIMAL_PRECISION, (uint32_t)field->precision);
    } else if (field->kind == COL_TIME || field->kind == COL_TIMESTAMP) {
        pq_put_bool(&details, TIME_IS_UTC, field->kind == COL_TIMESTAMP && field->utc);
        pq_struct unit = pq_put_struct(&details, TIME_UNIT);
        pq_put_empty_struct(&unit, 1 + field->unit);
        pq_put_end(&unit);
    }
    pq_put_end(&details);
    pq_put_end(&logical);
}

/* Ends an element that has children and no annotation. */
static void put_group(pq_struct *element, const char *name, size_t children) {
    pq_put_binary(element, ELEMENT_NAME, span_of_text(name));
    pq_put_i32(element, ELEMENT_NUM_CHILDREN, (uint32_t)children);
    pq_put_end(element);
}

/* A file whose annotations are taken over, and its counterpart of the field at hand. Either may be NULL. */
typedef struct {
    const pq_file *file;
    const col_field *field;
} counterpart;

static counterpart counterpart_of_child(counterpart parent, const col_field *field, role as, size_t child) {
    if (!parent.field) return parent;
    bool by_name = field->kind == COL_STRUCT && as != AS_ENTRY;
    size_t other = by_name ? col_matching_member(field, child, parent.field) : child;
    if (other == COL_ABSENT) return (counterpart){0};

    const col_field *own = &field->children[child], *old = &parent.field->children[other];
    bool alike = col_is_nested(own) ? own->kind == old->kind : col_same_type(own, old);
    return (counterpart){parent.file, alike ? old : NULL};
}

static bool put_kept_annotation(pq_struct *element, const col_field *field, counterpart old) {
    for (size_t i = 0; old.field && i < old.file->num_kept_annotations; i++) {
        const pq_kept_annotation *kept = &old.file->kept_annotations[i];
        if (kept->field != old.field) continue;
        if (kept->converted_type >= 0) pq_put_i32(element, ELEMENT_CONVERTED_TYPE, (uint32_t)kept->converted_type);
        put_field_id(element, field);
        if (kept->logical_type.size) pq_put_field(element, ELEMENT_LOGICAL_TYPE, PQ_WIRE_STRUCT);
        buf_put_span(element->out, kept->logical_type);
        return true;
    }
    return false;
}

static void put_elements(buf *out, const col_field *field, role as, counterpart old) {
    if (as == AS_ELEMENT) {
        pq_struct middle = {.out = out};
        pq_put_i32(&middle, ELEMENT_REPETITION, PQ_REPEATED);
        put_group(&middle, "list", 1);
    }
    pq_struct element = {.out = out};
    if (!col_is_nested(field)) pq_put_i32(&element, ELEMENT_TYPE, physical_type(field));
    if (physical_type(field) == PQ_FIXED_LEN_BYTE_ARRAY)
        pq_put_i32(&element, ELEMENT_TYPE_LENGTH, (uint32_t)plain_width(field));
    pq_put_i32(&element, ELEMENT_REPETITION, repetition(field, as));
    pq_put_binary(&element, ELEMENT_NAME, stored_name(field, as));
    if (col_is_nested(field)) pq_put_i32(&element, ELEMENT_NUM_CHILDREN, (uint32_t)field->num_children);
    if (!put_kept_annotation(&element, field, old)) put_annotations(&element, field);
    pq_put_end(&element);

    for (size_t i = 0; i < field->num_children; i++)
        put_elements(out, &field->children[i], child_role(field, as, i), counterpart_of_child(old, field, as, i));
}

static size_t count_elements(const col_field *field) {
    size_t count = field->kind == COL_LIST ? 2 : 1;
    for (size_t i = 0; i < field->num_children; i++) count += count_elements(&field->children[i]);
    return count;
}

void pq_put_schema(pq_struct *s, unsigned id, const col_field *schema, const pq_file *model) {
    counterpart old = {model, model && model->num_kept_annotations ? &model->schema : NULL};
    pq_put_list(s, id, PQ_WIRE_STRUCT, count_elements(schema));
    put_group(&(pq_struct){.out = s->out}, "schema", schema->num_children);
    for (size_t i = 0; i < schema->num_children; i++)
        put_elements(s->out, &schema->children[i], AS_MEMBER, counterpart_of_child(old, schema, AS_MEMBER, i));
}
