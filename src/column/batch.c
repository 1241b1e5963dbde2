#include "column/batch.h"

#include "column/names.h"

parka_status col_set_init(arena *a, size_t capacity, col_set *out, parka_error *err) {
    out->count = 0;
    return ARENA_NEW(a, out->at, capacity + 1, err);
}

bool col_set_has(const col_set *set, size_t column) {
    for (size_t i = 0; i < set->count; i++) {
        if (set->at[i] == column) return true;
    }
    return false;
}

void col_set_add(col_set *set, size_t column) {
    if (column != COL_ABSENT && !col_set_has(set, column)) set->at[set->count++] = column;
}

void col_set_add_all(col_set *set, const col_set *more) {
    for (size_t i = 0; i < more->count; i++) col_set_add(set, more->at[i]);
}

/* Finds the first name of `*path` among the members of `parent`, and moves past it. An original name may have dots. */
static size_t step(const col_field *parent, const char **path) {
    char name[256];
    if (!parent || parent->kind != COL_STRUCT) return COL_ABSENT;
    for (size_t size = strcspn(*path, "."); size < sizeof name; size += 1 + strcspn(*path + size + 1, ".")) {
        memcpy(name, *path, size);
        name[size] = 0;
        bool is_last = !(*path)[size];
        size_t member = col_field_named(parent, name);
        if (member != COL_ABSENT && (is_last || parent->children[member].kind == COL_STRUCT)) {
            *path += size + !is_last;
            return member;
        }
        if (is_last) break;
    }
    return COL_ABSENT;
}

bool col_has_paths(const col_field *schema, text_list paths) {
    for (size_t i = 0; i < paths.count; i++) {
        if (!col_field_at_path(schema, paths.at[i], NULL)) return false;
    }
    return true;
}

bool col_put_stored_path(buf *out, const col_field *schema, const char *path) {
    for (const char *dot = ""; *path; dot = ".") {
        size_t member = step(schema, &path);
        if (member == COL_ABSENT) return false;
        schema = &schema->children[member];
        buf_printf(out, "%s%s", dot, schema->name);
    }
    return true;
}

const col_field *col_field_at_path(const col_field *schema, const char *path, size_t *top) {
    size_t member = step(schema, &path);
    if (top) *top = member;
    if (!schema || member == COL_ABSENT) return NULL;
    return *path ? col_field_at_path(&schema->children[member], path, NULL) : &schema->children[member];
}

void col_set_add_paths(col_set *set, const col_field *schema, text_list paths) {
    for (size_t i = 0, column; i < paths.count; i++) {
        if (col_field_at_path(schema, paths.at[i], &column)) col_set_add(set, column);
    }
}

const col_array *col_at_path(const col_array *batch, const char *path) {
    size_t member = step(batch->field, &path);
    if (member == COL_ABSENT || !batch->children[member].field) return NULL;
    return *path ? col_at_path(&batch->children[member], path) : &batch->children[member];
}

parka_status col_field_pick(arena *a, const col_field *schema, const col_set *columns, size_t spare, col_field *out,
                            parka_error *err) {
    *out = (col_field){.name = schema->name, .kind = COL_STRUCT, .num_children = columns->count};
    out->avro_type_attributes = schema->avro_type_attributes;
    TRY(ARENA_NEW(a, out->children, columns->count + spare + 1, err));
    for (size_t i = 0; i < columns->count; i++) out->children[i] = schema->children[columns->at[i]];
    return PARKA_OK;
}

parka_status col_init_sparse(mem_pool *mem, const col_field *schema, size_t rows, col_array *out, parka_error *err) {
    *out = (col_array){.field = schema, .length = rows, .valid.mem = mem, .values.mem = mem, .offsets.mem = mem};
    TRY(MEM_NEW(mem, out->children, schema->num_children + 1, err));
    out->num_children = schema->num_children;
    return PARKA_OK;
}

parka_status col_project(col_array *sparse, const col_set *columns, const col_field *schema, col_array *out,
                         parka_error *err) {
    TRY(col_init_sparse(col_mem(sparse), schema, sparse->length, out, err));
    for (size_t i = 0; i < columns->count; i++) {
        out->children[i] = col_move(&sparse->children[columns->at[i]]);
        col_relabel(&out->children[i], &schema->children[i]);
    }
    return PARKA_OK;
}

parka_status col_retain_sparse(col_array *sparse, const uint8_t *keep, parka_error *err) {
    for (size_t i = 0; i < sparse->num_children; i++) {
        if (sparse->children[i].field) TRY(col_retain(&sparse->children[i], keep, err));
    }
    sparse->length = col_count_marked(keep, sparse->length);
    return PARKA_OK;
}

parka_status col_append_sparse(col_array *sparse, const col_array *from, parka_error *err) {
    for (size_t i = 0; i < from->num_children; i++) {
        col_array *column = &sparse->children[i];
        if (!from->children[i].field) continue;
        if (!column->field) TRY(col_init(col_mem(sparse), &sparse->field->children[i], column, err));
        TRY(col_append_range(column, &from->children[i], 0, from->length, err));
    }
    sparse->length += from->length;
    return PARKA_OK;
}

void col_relabel(col_array *array, const col_field *field) {
    array->field = field;
    for (size_t i = 0; i < array->num_children; i++) col_relabel(&array->children[i], &field->children[i]);
}

void col_narrow_marks(uint8_t *keep, size_t count, const uint8_t *inner) {
    for (size_t i = 0; i < count; i++) {
        uint8_t marked = keep[i];
        keep[i] = marked & *inner; /* The byte after the last lies in the block's slack. */
        inner += marked;
    }
}
