/* Files store these ids, so the hash can never change. */
#include "table/schema/column_ids.h"

#include <ctype.h>
#include <xxhash.h>

#include "util/vec.h"

typedef struct {
    int32_t id;
    const char *column, *name; /* For a message: the top-level column, and the field's own name. */
} given_id;

typedef struct {
    VEC(given_id) given;
    buf hashed;
    const char *column; /* The top-level column at hand. */
} id_maker;

/* A field's nodes in the current and in the oldest version of the schema history. Each is NULL if there is none. */
typedef struct {
    const id_node *current, *oldest;
} lineage;

/* The name is hashed in lower case, since readers match a file's columns to the table's in any case. */
static void give_id(id_maker *maker, int32_t parent_id, const char *first_name, int64_t history_id, col_field *field) {
    buf *hashed = &maker->hashed;
    hashed->size = 0;
    buf_put_le32(hashed, (uint32_t)parent_id);
    buf_put_le32(hashed, (uint32_t)history_id);
    for (const char *letter = first_name; *letter; letter++) buf_put_byte(hashed, (uint8_t)tolower((uint8_t)*letter));

    uint64_t hash = XXH64(hashed->data, hashed->size, 0);
    field->id = COLUMN_ID_FIRST + (int32_t)(hash % (COLUMN_ID_LAST - COLUMN_ID_FIRST + 1));
    VEC_PUSH(&maker->given, (given_id){field->id, maker->column, field->name});
}

static const id_node *node_at(const id_node *node, size_t index) {
    return node && index < node->num_children ? &node->children[index] : NULL;
}

static lineage lineage_at(lineage parent, size_t index) {
    return (lineage){node_at(parent.current, index), node_at(parent.oldest, index)};
}

/* A member that the history's oldest version has, or that the history does not know, goes by name alone, as it did
 * before there was a history. One that was added later goes by Hudi's number, which no other field ever gets. */
static lineage give_member_id(id_maker *maker, int32_t parent_id, lineage parent, col_field *member) {
    lineage own = {0};
    if (parent.current && !schema_is_meta(member->name)) own.current = id_node_named(parent.current, member->name);
    if (own.current && parent.oldest) own.oldest = id_node_with_id(parent.oldest, own.current->id);

    if (own.oldest) give_id(maker, parent_id, own.oldest->name, 0, member);
    else if (own.current) give_id(maker, parent_id, "", own.current->id, member);
    else give_id(maker, parent_id, member->name, 0, member);
    return own;
}

static void give_ids_below(id_maker *maker, col_field *field, lineage nodes) {
    if (field->kind == COL_LIST) {
        give_id(maker, field->id, "element", 0, col_item(field));
        give_ids_below(maker, col_item(field), lineage_at(nodes, 0));
    } else if (field->kind == COL_MAP) {
        give_id(maker, field->id, "key", 0, &field->children->children[0]);
        give_id(maker, field->id, "value", 0, col_item(field));
        give_ids_below(maker, col_item(field), lineage_at(lineage_at(nodes, 0), 1));
    } else {
        bool is_schema = !field->id;
        for (col_field *member = field->children; member < field->children + field->num_children; member++) {
            if (is_schema) maker->column = member->name;
            give_ids_below(maker, member, give_member_id(maker, field->id, nodes, member));
        }
    }
}

static int by_id(const void *a, const void *b) {
    int32_t left = ((const given_id *)a)->id, right = ((const given_id *)b)->id;
    return (left > right) - (left < right);
}

static parka_status check_distinct(given_id *given, size_t count, parka_error *err) {
    sort_items(given, count, sizeof *given, by_id);
    for (size_t i = 1; i < count; i++) {
        if (given[i - 1].id != given[i].id) continue;
        return err_set(err, PARKA_UNSUPPORTED,
                       "'%s' of column '%s' and '%s' of column '%s' would share a field id in a published table; give "
                       "one of them another name",
                       given[i - 1].name, given[i - 1].column, given[i].name, given[i].column);
    }
    return PARKA_OK;
}

parka_status column_ids_assign(const tbl_schema *schema, arena *a, col_field *out, parka_error *err) {
    const schema_history *history = schema->history;
    lineage roots = history ? (lineage){&history->current->root, &schema_history_oldest(history)->root} : (lineage){0};
    TRY(col_field_copy(a, &schema->stored, out, err));

    id_maker maker = {.given.mem = a->mem, .hashed.mem = a->mem};
    parka_status rc;
    give_ids_below(&maker, out, roots);
    TRY_DONE(buf_status(&maker.hashed, err));
    TRY_DONE(VEC_STATUS(&maker.given, err));
    rc = check_distinct(maker.given.at, maker.given.count, err);
done:
    VEC_CLEAR(&maker.given);
    buf_clear(&maker.hashed);
    return rc;
}
