#include "table/schema/edit.h"

#include <strings.h>

#include "column/cast/cast.h"
#include "column/cast/measure.h"
#include "column/names.h"
#include "table/schema/comment.h"
#include "table/schema/origin.h"
#include "table/schema/schema.h"
#include "util/message/nearest.h"

/* Where a path leads. */
typedef struct {
    col_field *parent;
    const char *name; /* The last step. */
    col_field *field; /* NULL if `parent` has no such child. */
    unsigned depth;
} place;

/* Spark's names for what is in a list or a map. */
static col_field *child_named(const col_field *parent, const char *name) {
    if (col_is_repeated(parent))
        return strcasecmp(name, parent->kind == COL_LIST ? "element" : "value") != 0 ? NULL : col_item(parent);
    size_t at = parent->kind == COL_STRUCT ? col_field_named(parent, name) : COL_ABSENT;
    return at == COL_ABSENT ? NULL : &parent->children[at];
}

static parka_status refuse_unknown(const col_field *parent, const char *name, const char *path, parka_error *err) {
    if (col_is_repeated(parent))
        return err_set(err, PARKA_BAD_INPUT, "there is no column '%s'; what is in the %s '%s' is called %s", path,
                       parent->kind == COL_LIST ? "list" : "map", parent->name,
                       parent->kind == COL_LIST ? "element" : "value, and its keys cannot change");
    if (parent->kind != COL_STRUCT)
        return err_set(err, PARKA_BAD_INPUT, "there is no column '%s', since '%s' has no members", path, parent->name);
    if (schema_is_meta(path)) return err_set(err, PARKA_BAD_INPUT, "'%s' is one of Hudi's meta columns", path);

    text_nearest nearest = {.typed = name};
    for (size_t i = 0; i < parent->num_children; i++) text_nearest_offer(&nearest, parent->children[i].name);
    return err_set(err, PARKA_BAD_INPUT, "there is no column '%s'; the nearest name is '%s'", path,
                   text_or(nearest.name, ""));
}

/* A dot is a step into a column, unless it is in the name that a column came with. */
static parka_status find_place(arena *a, col_field *columns, const char *path, place *out, parka_error *err) {
    *out = (place){.parent = columns, .name = path, .depth = 1};
    for (const char *dot; (dot = strchr(out->name, '.')); out->depth++) {
        const char *step = arena_strndup(a, out->name, (size_t)(dot - out->name));
        if (!step) return err_memory(err);

        col_field *inner = child_named(out->parent, step);
        if ((!inner || !col_is_nested(inner)) && child_named(out->parent, out->name)) break;
        if (!inner) return refuse_unknown(out->parent, step, path, err);
        out->parent = inner;
        out->name = dot + 1;
    }
    out->field = child_named(out->parent, out->name);
    return PARKA_OK;
}

static size_t index_of(const place *at) { return (size_t)(at->field - at->parent->children); }

/* A name that Hudi cannot store is mended, as in input. */
static parka_status give_name(arena *a, const place *at, const char *name, col_field *field, parka_error *err) {
    if (!*name) return err_set(err, PARKA_BAD_INPUT, "a column's name cannot be empty");
    col_field bare = {.name = name, .kind = COL_BOOL};
    TRY(col_bind_names(a, NULL, &(col_field){.name = "", .kind = COL_STRUCT, .num_children = 1, .children = &bare},
                       err));

    const col_field *parent = at->parent;
    for (const col_field *other = parent->children; other < parent->children + parent->num_children; other++) {
        if (other != field && (!strcasecmp(other->name, bare.name) || text_equal(other->original_name, name)))
            return err_set(err, PARKA_BAD_INPUT, "the table already has a column '%s'", other->name);
    }
    if (at->depth == 1 && (!strncasecmp(bare.name, "_hoodie_", 8) || col_is_pandas_index(bare.name)))
        return err_set(err, PARKA_BAD_INPUT, "the name '%s' is reserved", name);

    field->name = arena_strdup(a, bare.name);
    field->original_name = bare.original_name;
    return field->name ? PARKA_OK : err_memory(err);
}

static parka_status move(place *at, const parka_column_change *change, parka_error *err) {
    col_field *members = at->parent->children, moved = *at->field;
    size_t from = index_of(at), to = change->first ? 0 : from;
    if (change->first && change->after)
        return err_set(err, PARKA_BAD_INPUT, "column '%s' cannot go both first and after another", change->column);

    if (change->after) {
        /* It is a neighbour, with or without the path that leads to both. */
        size_t prefix = (size_t)(at->name - change->column);
        const char *name = change->after + (strncasecmp(change->after, change->column, prefix) != 0 ? 0 : prefix);
        const col_field *neighbour = child_named(at->parent, name);
        if (!neighbour) return refuse_unknown(at->parent, name, change->after, err);
        if (neighbour == at->field)
            return err_set(err, PARKA_BAD_INPUT, "column '%s' cannot go after itself", change->column);
        to = (size_t)(neighbour - members) + (neighbour < at->field);
    }

    if (to < from) memmove(&members[to + 1], &members[to], (from - to) * sizeof *members);
    else memmove(&members[from], &members[from + 1], (to - from) * sizeof *members);
    members[to] = moved;
    at->field = &members[to];
    return PARKA_OK;
}

static parka_status type_for_table(arena *a, const col_field *type, const char *name, col_field *out,
                                   parka_error *err) {
    col_field given;
    TRY(col_field_copy(a, type, &given, err));
    given.name = name;
    TRY(col_bind_names(a, NULL, &given, err));
    TRY(col_field_for_table(a, &given, out, err));
    origin_mark(out, false);
    return PARKA_OK;
}

static parka_status add(arena *a, place *at, const parka_column_change *change, const col_field *type,
                        parka_error *err) {
    col_field *parent = at->parent, *members, added;
    if (parent->kind != COL_STRUCT) return refuse_unknown(parent, at->name, change->column, err);
    TRY(type_for_table(a, type, at->name, &added, err));
    TRY(give_name(a, at, at->name, &added, err));
    TRY(comment_set(a, &added, change->comment, err));
    added.id = ORIGIN_NONE;
    added.nullable = true;
    added.avro_default = added.from_avro ? "null" : NULL;

    TRY(ARENA_NEW(a, members, parent->num_children + 1, err));
    for (size_t i = 0; i < parent->num_children; i++) members[i] = parent->children[i];
    parent->children = members;
    at->field = &members[parent->num_children++];
    *at->field = added;
    return move(at, change, err);
}

static parka_status drop(const place *at, const char *path, parka_error *err) {
    col_field *parent = at->parent;
    if (parent->num_children == 1)
        return err_set(err, PARKA_BAD_INPUT, "'%s' is the only %s, so it cannot be dropped", path,
                       at->depth == 1 ? "column of the table" : "member of its struct");
    parent->num_children--;
    memmove(at->field, at->field + 1, (parent->num_children - index_of(at)) * sizeof *at->field);
    return PARKA_OK;
}

static parka_status set_type(arena *a, col_field *field, const col_field *type, const char *path, parka_error *err) {
    col_field typed;
    TRY(type_for_table(a, type, field->name, &typed, err));
    if (col_same_type(field, &typed) && field->uuid == typed.uuid && field->duration == typed.duration &&
        !field->num_symbols) {
        if (!col_is_nested(field)) col_make_final(field); /* The user has now declared it. */
        return PARKA_OK;
    }
    if (!field->untyped && (col_is_nested(field) || col_is_nested(&typed)))
        return err_set(err, PARKA_SCHEMA_MISMATCH,
                       "column '%s' cannot change its type to or from a list, map or struct; name what is in it, as in "
                       "'%s.element', '%s.value' or '%s.MEMBER'",
                       path, path, path, path);

    typed.id = field->id;
    typed.nullable = field->nullable;
    typed.in_key = field->in_key;
    typed.original_name = field->original_name;
    typed.avro_field_attributes = field->avro_field_attributes;
    typed.from_avro = field->from_avro;
    typed.avro_default = field->nullable && field->from_avro ? "null" : NULL;
    *field = typed;
    return PARKA_OK;
}

parka_status schema_edit(arena *a, const parka_column_change *change, const col_field *type, col_field *columns,
                         parka_error *err) {
    const char *path = change->column;
    place at;
    parka_status rc = find_place(a, columns, path, &at, err);
    if (change->action == PARKA_COLUMN_ADD) return rc ? rc : add(a, &at, change, type, err);
    if (change->if_exists && (rc ? rc == PARKA_BAD_INPUT : !at.field)) return PARKA_OK;
    TRY(rc);

    if (!at.field) return refuse_unknown(at.parent, at.name, path, err);
    if (change->action == PARKA_COLUMN_SET_TYPE) return set_type(a, at.field, type, path, err);
    if (at.parent->kind != COL_STRUCT)
        return err_set(err, PARKA_BAD_INPUT, "'%s' is what a list or map holds, so only its type can change", path);

    switch (change->action) {
    case PARKA_COLUMN_DROP: return drop(&at, path, err);
    case PARKA_COLUMN_RENAME: return give_name(a, &at, change->new_name, at.field, err);
    case PARKA_COLUMN_SET_COMMENT: return comment_set(a, at.field, change->comment, err);
    default: return move(&at, change, err);
    }
}
