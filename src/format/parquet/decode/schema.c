/* Builds fields from the schema's nodes, by the format's rules for lists and maps, the old layouts included:
 *   - a repeated node outside a LIST or MAP is a required list of itself;
 *   - the repeated node of a LIST is the element, unless it is a group that only wraps the element;
 *   - a MAP without values is a list of its keys. */
#include "format/parquet/decode/schema.h"

typedef struct {
    pq_file *file;
    const pq_schema_node *next, *end;
    pq_step steps[COL_MAX_DEPTH];
    parka_error *err;
} builder;

/* Where a field stands: what its ancestors add up to. */
typedef struct {
    const char *path;
    size_t depth, child;
    uint8_t rep, def, row_def;
} place;

static parka_status build_node(builder *b, place at, col_field *field);

static parka_status malformed(const builder *b, const place *at) {
    return err_set(b->err, PARKA_CORRUPT, "the schema is malformed at '%s'", at->path ? at->path : "its root");
}

static parka_status take_node(builder *b, place *at, const pq_schema_node **out) {
    const pq_schema_node *node = *out = b->next;
    if (node == b->end) return malformed(b, at);
    b->next++;
    at->path = at->path ? arena_printf(&b->file->arena, "%.500s.%s", at->path, node->name) : node->name;
    if (!at->path) return err_memory(b->err);
    if (node->num_children > (size_t)(b->end - b->next)) return malformed(b, at);
    return PARKA_OK;
}

/* Records the step to `field`, and turns `at` into the place of its first child. */
static parka_status enter(builder *b, place *at, col_field *field) {
    if (at->depth >= LIMIT_NESTING) return limit_refuse_nesting(b->err);
    b->steps[at->depth++] = (pq_step){field, at->child, at->rep, at->row_def, at->def};
    at->child = 0;
    return PARKA_OK;
}

static parka_status add_children(builder *b, col_field *field, col_kind kind, size_t count) {
    field->kind = kind;
    field->num_children = count;
    return ARENA_NEW(&b->file->arena, field->children, count, b->err);
}

/* Makes `field` a list or map, and moves `at` inside its repetition. */
static parka_status begin_repeated(builder *b, place *at, col_field *field, col_kind kind) {
    at->rep++;
    at->row_def = ++at->def;
    return add_children(b, field, kind, 1);
}

static parka_status build_leaf(builder *b, const place *at, const pq_schema_node *node, col_field *field) {
    if (b->file->num_leaves == LIMIT_COLUMNS) return limit_refuse_columns(b->err);
    pq_leaf *leaf = &b->file->leaves[b->file->num_leaves++];
    pq_step *steps;
    TRY(ARENA_NEW(&b->file->arena, steps, at->depth, b->err));
    memcpy(steps, b->steps, at->depth * sizeof *steps);
    *leaf = (pq_leaf){.field = field,
                      .path = at->path,
                      .field_id = node->field_id,
                      .max_def = at->def,
                      .max_rep = at->rep,
                      .steps = steps,
                      .num_steps = at->depth};
    if (node->type == PQ_FIXED_LEN_BYTE_ARRAY && node->type_length > LIMIT_FIXED_BYTES) {
        parka_status rc = limit_refuse_fixed(b->err);
        return err_wrap(b->err, rc, "column '%s'", at->path);
    }
    TRY(pq_leaf_set_type(node, field, leaf, b->err));
    if (field->kind == COL_NULL) {
        field->nullable = true;
        steps[at->depth - 1].valid_def++; /* Which no level reaches. */
    }
    return PARKA_OK;
}

static parka_status build_members(builder *b, place at, const pq_schema_node *node, col_field *field) {
    TRY(add_children(b, field, COL_STRUCT, node->num_children));
    for (; at.child < node->num_children; at.child++) TRY(build_node(b, at, &field->children[at.child]));
    return PARKA_OK;
}

static bool wraps_element(const builder *b, const pq_schema_node *list, const pq_schema_node *repeated) {
    if (repeated->num_children != 1 || b->next->repetition == PQ_REPEATED) return false;
    size_t length = strlen(list->name);
    bool tuple = !strncmp(repeated->name, list->name, length) && !strcmp(repeated->name + length, "_tuple");
    return !tuple && strcmp(repeated->name, "array") != 0;
}

static parka_status build_type(builder *b, place at, const pq_schema_node *node, col_field *field);

static parka_status build_entries(builder *b, place at, const pq_schema_node *repeated, col_field *map) {
    col_field *entries = map->children;
    entries->name = repeated->name;
    TRY(enter(b, &at, entries));
    TRY(build_members(b, at, repeated, entries));
    entries->children[0].nullable = false; /* Some writers declare keys optional. A null one is refused when read. */
    return PARKA_OK;
}

static parka_status build_collection(builder *b, place at, const pq_schema_node *node, col_field *field) {
    const pq_schema_node *repeated;
    bool is_map = node->annotation.meaning == PQ_MEANS_MAP;
    if (node->num_children != 1) return malformed(b, &at);
    TRY(take_node(b, &at, &repeated));
    if (repeated->repetition != PQ_REPEATED) return malformed(b, &at);
    if (is_map && repeated->num_children != 1 && repeated->num_children != 2) return malformed(b, &at);
    TRY(begin_repeated(b, &at, field, is_map && repeated->num_children == 2 ? COL_MAP : COL_LIST));
    if (field->kind == COL_MAP) return build_entries(b, at, repeated, field);
    if (is_map || wraps_element(b, node, repeated)) return build_node(b, at, field->children);
    return build_type(b, at, repeated, field->children);
}

/* Builds what `node` holds, its repetition having been dealt with. */
static parka_status build_type(builder *b, place at, const pq_schema_node *node, col_field *field) {
    field->name = node->name;
    TRY(enter(b, &at, field));
    if (node->keeps_annotation) {
        pq_kept_annotation *kept = &b->file->kept_annotations[b->file->num_kept_annotations++];
        *kept = node->kept;
        kept->field = field;
    }
    if (!node->num_children && node->has_type) return build_leaf(b, &at, node, field);
    if (!node->num_children) return err_set(b->err, PARKA_UNSUPPORTED, "column '%s' is an empty struct", at.path);
    pq_meaning meaning = node->annotation.meaning;
    if (meaning == PQ_MEANS_LIST || meaning == PQ_MEANS_MAP) return build_collection(b, at, node, field);
    return build_members(b, at, node, field);
}

static parka_status build_node(builder *b, place at, col_field *field) {
    const pq_schema_node *node;
    TRY(take_node(b, &at, &node));
    if (node->repetition == PQ_REPEATED) {
        field->name = node->name;
        TRY(enter(b, &at, field));
        TRY(begin_repeated(b, &at, field, COL_LIST));
        return build_type(b, at, node, field->children);
    }
    field->nullable = node->repetition == PQ_OPTIONAL;
    at.def += field->nullable;
    return build_type(b, at, node, field);
}

parka_status pq_schema_build(pq_file *file, const pq_schema_node *nodes, size_t count, parka_error *err) {
    if (!count) return err_set(err, PARKA_CORRUPT, "the footer has no schema");
    builder b = {.file = file, .next = nodes + 1, .end = nodes + count, .err = err};
    place root = {0};
    size_t columns = nodes->num_children;
    if (columns >= count) return malformed(&b, &root);
    file->schema.name = "";
    TRY(add_children(&b, &file->schema, COL_STRUCT, columns));
    TRY(ARENA_NEW(&file->arena, file->leaves, MIN(count, LIMIT_COLUMNS), err));
    TRY(ARENA_NEW(&file->arena, file->first_leaves, columns + 1, err));
    size_t num_kept = 0;
    for (size_t i = 0; i < count; i++) num_kept += nodes[i].keeps_annotation;
    if (num_kept) TRY(ARENA_NEW(&file->arena, file->kept_annotations, num_kept, err));
    for (; root.child < columns; root.child++) {
        TRY(build_node(&b, root, &file->schema.children[root.child]));
        file->first_leaves[root.child + 1] = file->num_leaves;
    }
    return b.next == b.end ? PARKA_OK : malformed(&b, &root);
}
