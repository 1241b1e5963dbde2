#include "format/text/shape.h"

#include <strings.h>

#include "format/text/local.h"
#include "format/text/names.h"

void shape_tree_init(shape_tree *tree, mem_pool *mem, const text_options *options, const col_field *known) {
    *tree = (shape_tree){.memory.mem = mem, .options = options, .root = {.name = "", .path = "", .known = known}};
}

static parka_status new_shape(shape_tree *tree, const char *name, const char *path, const col_field *known,
                              text_shape **out, parka_error *err) {
    if (++tree->size > LIMIT_TEXT_COLUMNS) {
        return err_set(err, PARKA_BAD_INPUT,
                       "the input has more than %d columns, which is the limit; objects with ever new keys need a "
                       "table with a map column",
                       LIMIT_TEXT_COLUMNS);
    }
    if (!name || !path) return err_memory(err);
    if (known && known->kind == COL_NULL) known = NULL;
    TRY(ARENA_NEW(&tree->memory, *out, 1, err));
    **out = (text_shape){.name = name, .path = path, .known = known, .facts = facts_start(known, tree->options)};
    return PARKA_OK;
}

/* Arrays have room for the next power of two. */
static void *with_room(arena *a, void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items;
    void *larger = arena_alloc(a, count ? 2 * count : 1, size);
    return larger && count ? memcpy(larger, items, count * size) : larger;
}

static const col_field *child_named(const col_field *parent, const char *spelled, const char *name) {
    size_t found = parent ? col_field_find(parent, spelled) : COL_ABSENT;
    if (parent && found == COL_ABSENT) found = col_field_find(parent, name);
    return found == COL_ABSENT ? NULL : &parent->children[found];
}

static parka_status member_named(shape_tree *tree, text_shape *shape, const char *spelled, const char *name,
                                 size_t *member, parka_error *err) {
    static const col_field delete_flag = {.name = "_hoodie_is_deleted", .kind = COL_BOOL};
    const col_field *known = child_named(shape->known, spelled, name);
    if (!known && shape == &tree->root && !strcasecmp(name, delete_flag.name)) known = &delete_flag;
    if (known) name = known->name;
    const col_field *declared = shape == &tree->root ? child_named(&tree->options->declared, spelled, name) : NULL;
    for (*member = 0; *member < shape->num_members; ++*member) {
        const char *other = shape->members[*member]->name;
        if (known ? !strcmp(other, name) : !strcasecmp(other, name)) return PARKA_OK;
    }
    arena *a = &tree->memory;
    text_shape **members = with_room(a, shape->members, shape->num_members, sizeof(text_shape *));
    if (!members) return err_memory(err);
    shape->members = members;
    TRY(new_shape(tree, arena_strdup(a, name),
                  arena_printf(a, "%.500s%s%s", shape->path, *shape->path ? "." : "", name),
                  declared ? declared : known, &members[*member], err));
    shape->num_members++;
    return PARKA_OK;
}

parka_status shape_key(shape_tree *tree, text_shape *shape, span spelled, size_t *key, parka_error *err) {
    *key = shape_find_key(shape, spelled, *key);
    if (*key != COL_ABSENT) return PARKA_OK;
    if (shape->num_keys == 2 * LIMIT_TEXT_COLUMNS)
        return err_set(err, PARKA_BAD_INPUT, "an object spells its keys in more ways than the limit of %d",
                       2 * LIMIT_TEXT_COLUMNS);
    text_key *keys = with_room(&tree->memory, shape->keys, shape->num_keys, sizeof *keys);
    const char *copy = arena_strndup(&tree->memory, spelled.at, spelled.size);
    if (!keys || !copy) return err_memory(err);
    shape->keys = keys;
    text_key *added = &keys[shape->num_keys];
    added->spelled = (span){(const uint8_t *)copy, spelled.size};
    added->plain = strcspn(copy, "\"\\\r\n") == spelled.size;
    buf name = {.mem = tree->memory.mem};
    text_column_name(&name, spelled);
    const char *name_text = buf_text(&name);
    parka_status rc = name.failed ? err_memory(err) : member_named(tree, shape, copy, name_text, &added->member, err);
    buf_clear(&name);
    if (!rc) *key = shape->num_keys++;
    return rc;
}

parka_status shape_need_element(shape_tree *tree, text_shape *shape, parka_error *err) {
    if (shape->element) return PARKA_OK;
    const col_field *known = shape->known ? shape->known->children : NULL;
    if (known && shape->known->kind == COL_MAP) known = &known->children[1];
    return new_shape(tree, known ? known->name : "element", shape->path, known, &shape->element, err);
}

bool shape_convert(const text_shape *shape, const col_field *field, span text, void *out) {
    bool number = field->kind >= COL_INT32 && field->kind <= COL_DECIMAL;
    if (!(number && shape->decimal_comma) && parse_value(field, text, out)) return true;
    if (number) {
        local_number plain;
        return local_number_respell(text, shape->decimal_comma ? ',' : '.', &plain) &&
               parse_value(field, (span){plain.bytes, plain.size}, out);
    }
    local_moment local;
    return (field->kind == COL_DATE || field->kind == COL_TIMESTAMP) && !shape->iso_only &&
           local_moment_parse(text, !shape->month_first, &local) && parse_store_moment(field, &local.moment, out);
}

parka_status shape_refuse(const text_shape *shape, const col_field *field, span text, parka_error *err) {
    const char *hint = "";
    uint8_t value[sizeof(col_decimal)];
    text_shape other = {.decimal_comma = !shape->decimal_comma, .month_first = !shape->month_first};
    if (!shape->iso_only && field->kind <= COL_TIMESTAMP && shape_convert(&other, field, text, value)) {
        static const char *const readings[] = {"with a decimal point", "with a decimal comma", "day first",
                                               "month first"};
        hint = readings[field->kind <= COL_DECIMAL ? shape->decimal_comma : 2 + shape->month_first];
    }
    parse_refuse(field, text, err);
    return err_wrap(err, PARKA_BAD_INPUT, "column '%s'%s%s", shape->path, *hint ? ", which is read " : "", hint);
}

parka_status shape_append(const text_shape *shape, col_array *array, span text, parka_error *err) {
    const col_field *field = array->field;
    uint8_t value[sizeof(col_decimal)];
    if (field->kind > COL_TIMESTAMP) {
        parka_status rc = spell_parse(array, text, err);
        return rc == PARKA_BAD_INPUT ? shape_refuse(shape, field, text, err) : rc;
    }
    if (!shape_convert(shape, field, text, value)) return shape_refuse(shape, field, text, err);
    return col_append_value(array, (span){value, col_value_width(field)}, err);
}
