#include "format/text/types/shape.h"

#include <stdio.h>
#include <strings.h>

#include "format/text/types/local.h"
#include "util/text.h"

void shape_tree_init(shape_tree *tree, mem_pool *mem, const text_options *options, const col_field *known) {
    *tree = (shape_tree){.memory.mem = mem, .options = options, .root = {.name = "", .path = "", .known = known}};
}

static parka_status refuse_width(parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "the input has more than %d columns, which is the limit; objects with ever new keys need a table "
                   "with a map column",
                   LIMIT_TEXT_COLUMNS);
}

static parka_status new_shape(shape_tree *tree, const text_shape *parent, const char *name, const char *path,
                              const col_field *known, text_shape **out, parka_error *err) {
    if (++tree->size > LIMIT_TEXT_COLUMNS) return refuse_width(err);
    if (!name || !path) return err_memory(err);
    if (known && (known->kind == COL_NULL || known->untyped)) known = NULL;
    TRY(ARENA_NEW(&tree->memory, *out, 1, err));
    **out = (text_shape){
        .name = name, .path = path, .parent = parent, .known = known, .facts = facts_start(known, tree->options)};
    (*out)->stored_form = known ? known->text_form : NULL;
    return PARKA_OK;
}

/* Arrays have room for the next power of two. */
static void *with_room(arena *a, void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items;
    void *larger = arena_alloc(a, count ? 2 * count : 1, size);
    return larger && count ? memcpy(larger, items, count * size) : larger;
}

static parka_status start_names(shape_tree *tree, text_shape *shape, parka_error *err) {
    if (shape->member_of_slot) return PARKA_OK;
    const col_field *stored = shape->known && shape->known->kind == COL_STRUCT ? shape->known : NULL;
    TRY(name_table_init(&tree->memory, stored, &shape->names, err));
    TRY(ARENA_NEW(&tree->memory, shape->member_of_slot, shape->names.num_stored + 1, err));
    for (size_t i = 0; i < shape->names.num_stored; i++) shape->member_of_slot[i] = COL_ABSENT;
    return PARKA_OK;
}

bool shape_is_stored(const text_shape *shape, size_t member) {
    return shape->slot_of_member[member] < shape->names.num_stored;
}

static const col_field *declared_as(const col_field *declared, const name_slot *slot) {
    size_t found = col_field_find(declared, slot->original);
    if (found == COL_ABSENT) found = col_field_find(declared, slot->name);
    for (size_t i = 0; found == COL_ABSENT && slot->name == slot->original && i < declared->num_children; i++) {
        const char *given = declared->children[i].name;
        if ((slot->is_open || col_name_is_plain(given)) && col_name_mends_to(given, slot->name)) found = i;
    }
    return found == COL_ABSENT ? NULL : &declared->children[found];
}

static bool is_element(const text_shape *shape) { return shape->parent && shape->parent->element == shape; }

static bool take_ending(span *path, const char *ending) {
    size_t size = ending ? strlen(ending) : SIZE_MAX;
    if (size > path->size || strncasecmp((const char *)path->at + path->size - size, ending, size) != 0) return false;
    path->size -= size;
    return true;
}

static bool path_names(span path, const text_shape *shape);

/* A member of a list's items, or of a map's values, needs no brackets before it. */
static bool path_names_member(span path, const text_shape *parent, const char *name) {
    if (!take_ending(&path, name)) return false;
    if (!parent->parent) return !path.size;
    if (!take_ending(&path, ".")) return false;
    while (is_element(parent) && !path_names(path, parent)) parent = parent->parent;
    return path_names(path, parent);
}

static bool path_names(span path, const text_shape *shape) {
    if (is_element(shape)) return take_ending(&path, "[]") && path_names(path, shape->parent);
    return path_names_member(path, shape->parent, shape->name) ||
           path_names_member(path, shape->parent, shape->original_name);
}

/* Of a member of `parent`, or with no `slot` of its element. */
static const col_field *declared_inside(const col_field *declared, const text_shape *parent, const name_slot *slot) {
    for (const col_field *type = declared->children; type < declared->children + declared->num_children; type++) {
        span path = span_of_text(type->name);
        if (slot ? path_names_member(path, parent, slot->name) || path_names_member(path, parent, slot->original)
                 : take_ending(&path, "[]") && path_names(path, parent))
            return type;
    }
    return NULL;
}

static const col_field *type_of_slot(const shape_tree *tree, const text_shape *shape, size_t slot) {
    static const col_field delete_flag = {.name = "_hoodie_is_deleted", .kind = COL_BOOL};
    const name_slot *named = &shape->names.at[slot];
    const col_field *types = &tree->options->declared;
    const col_field *declared = shape->parent ? declared_inside(types, shape, named) : declared_as(types, named);
    if (declared) return declared;
    if (slot < shape->names.num_stored) return &shape->known->children[slot];
    return shape == &tree->root && !strcasecmp(named->name, delete_flag.name) ? &delete_flag : NULL;
}

static size_t find_member(const text_shape *shape, size_t slot) {
    if (slot < shape->names.num_stored) return shape->member_of_slot[slot];
    for (size_t member = shape->num_members; member--;) {
        if (shape->slot_of_member[member] == slot) return member;
    }
    return COL_ABSENT;
}

static parka_status need_member(shape_tree *tree, text_shape *shape, size_t slot, size_t *member, parka_error *err) {
    if ((*member = find_member(shape, slot)) != COL_ABSENT) return PARKA_OK;
    arena *a = &tree->memory;
    const name_slot *named = &shape->names.at[slot];
    *member = shape->num_members;
    text_shape **members = with_room(a, shape->members, *member, sizeof(text_shape *));
    size_t *slots = with_room(a, shape->slot_of_member, *member, sizeof *slots);
    if (!members || !slots) return err_memory(err);
    shape->members = members;
    shape->slot_of_member = slots;

    const char *path = arena_printf(a, "%.500s%s%s", shape->path, *shape->path ? "." : "", named->name);
    TRY(new_shape(tree, shape, named->name, path, type_of_slot(tree, shape, slot), &members[*member], err));
    members[*member]->original_name = named->original == named->name ? NULL : named->original;
    if (slot < shape->names.num_stored) members[*member]->stored_form = shape->known->children[slot].text_form;
    slots[*member] = slot;
    if (slot < shape->names.num_stored) shape->member_of_slot[slot] = *member;
    shape->num_members++;
    return PARKA_OK;
}

parka_status shape_add_key(shape_tree *tree, text_shape *shape, span as_written, size_t member, parka_error *err) {
    if (shape_find_key(shape, as_written, member) != COL_ABSENT) return PARKA_OK;
    if (shape->num_keys == 2 * LIMIT_TEXT_COLUMNS)
        return err_set(err, PARKA_BAD_INPUT, "an object spells its keys in more ways than the limit of %d",
                       2 * LIMIT_TEXT_COLUMNS);
    text_key *keys = with_room(&tree->memory, shape->keys, shape->num_keys, sizeof *keys);
    uint8_t *lead = arena_alloc(&tree->memory, as_written.size + 3 + sizeof(uint64_t), 1);
    if (!keys || !lead) return err_memory(err);

    lead[0] = '"';
    if (as_written.size) memcpy(lead + 1, as_written.at, as_written.size);
    bool needs_escape = strcspn((const char *)lead + 1, "\"\\\r\n") < as_written.size;
    lead[as_written.size + 1] = '"';
    lead[as_written.size + 2] = ':';

    shape->keys = keys;
    keys[shape->num_keys++] = (text_key){.as_written = {lead + 1, as_written.size},
                                         .member = member,
                                         .lead = {lead, needs_escape ? 0 : as_written.size + 3}};
    return PARKA_OK;
}

static parka_status find_slots(text_shape *shape, const span *as_written, size_t count, bool is_header, arena *scratch,
                               size_t *slots, parka_error *err) {
    const char **names;
    TRY(ARENA_NEW(scratch, names, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        size_t key = is_header ? COL_ABSENT : shape_find_key(shape, as_written[i], i);
        slots[i] = key == COL_ABSENT ? COL_ABSENT : shape->slot_of_member[shape->keys[key].member];
        if (!(names[i] = arena_strndup(scratch, as_written[i].at, as_written[i].size))) return err_memory(err);
    }
    return name_table_bind(&shape->names, names, count, slots, err);
}

parka_status shape_bind(shape_tree *tree, text_shape *shape, const span *as_written, size_t count, bool is_header,
                        size_t *out_members, parka_error *err) {
    if (count > LIMIT_TEXT_COLUMNS) return refuse_width(err);
    TRY(start_names(tree, shape, err));
    arena scratch = {.mem = tree->memory.mem};
    parka_status rc = find_slots(shape, as_written, count, is_header, &scratch, out_members, err);
    arena_clear(&scratch);

    for (size_t i = 0; !rc && i < count; i++) {
        rc = need_member(tree, shape, out_members[i], &out_members[i], err);
        if (!rc && !is_header) rc = shape_add_key(tree, shape, as_written[i], out_members[i], err);
    }
    return rc;
}

parka_status shape_add_known(shape_tree *tree, text_shape *shape, parka_error *err) {
    TRY(start_names(tree, shape, err));
    for (size_t slot = 0, member; slot < shape->names.num_stored; slot++) {
        const name_slot *named = &shape->names.at[slot];
        TRY(need_member(tree, shape, slot, &member, err));

        /* For the JSON in a cell of CSV, which has no survey. */
        if (shape == &tree->root) continue;
        TRY(shape_add_key(tree, shape, span_of_text(named->name), member, err));
        TRY(shape_add_key(tree, shape, span_of_text(named->original), member, err));
    }
    return PARKA_OK;
}

parka_status shape_settle_names(shape_tree *tree, text_shape *shape, parka_error *err) {
    TRY(start_names(tree, shape, err));
    name_table anew;
    const char **names;
    size_t *slots, count = shape->names.count, stored = shape->names.num_stored;
    TRY(name_table_init(&tree->memory, stored ? shape->known : NULL, &anew, err));
    TRY(ARENA_NEW(&tree->memory, names, count + 1, err));
    TRY(ARENA_NEW(&tree->memory, slots, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        names[i] = shape->names.at[i].original;
        slots[i] = i < stored ? i : COL_ABSENT;
    }
    TRY(name_table_bind(&anew, names, count, slots, err));

    for (size_t i = 0; i < shape->num_members; i++) {
        const name_slot *named = &anew.at[slots[shape->slot_of_member[i]]];
        shape->members[i]->name = named->name;
        shape->members[i]->original_name = named->original == named->name ? NULL : named->original;
    }
    return PARKA_OK;
}

parka_status shape_need_element(shape_tree *tree, text_shape *shape, parka_error *err) {
    if (shape->element) return PARKA_OK;
    const col_field *known = shape->known ? shape->known->children : NULL;
    if (known && shape->known->kind == COL_MAP) known = &known->children[1];
    const col_field *declared = declared_inside(&tree->options->declared, shape, NULL);
    return new_shape(tree, shape, known ? known->name : "element", shape->path, declared ? declared : known,
                     &shape->element, err);
}

static bool reformats_identifier(const text_shape *shape, span text) {
    if (!shape->refuses_exponents) return false;
    return memchr(text.at, 'e', text.size) || memchr(text.at, 'E', text.size);
}

bool shape_convert(const text_shape *shape, const col_field *field, span text, void *out) {
    bool number = field->kind >= COL_INT32 && field->kind <= COL_DECIMAL;
    if (number && shape->facts.keeps_identifiers && facts_is_identifier(text)) return false;
    if (reformats_identifier(shape, text)) return false;
    if (!(number && shape->decimal_comma) && parse_value(field, text, out)) return true;
    if (number) {
        local_number plain;
        return local_number_normalize(text, shape->decimal_comma ? ',' : '.', &plain) &&
               parse_value(field, (span){plain.bytes, plain.size}, out);
    }
    local_moment local;
    return (field->kind == COL_DATE || field->kind == COL_TIMESTAMP) && !shape->iso_only &&
           local_moment_parse(text, !shape->month_first, &local) && parse_store_moment(field, &local.moment, out);
}

static parka_status refuse_identifier(const text_shape *shape, const col_field *field, span text, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE], type[COL_TYPE_TEXT_SIZE], path[1024];
    size_t size = (size_t)snprintf(path, sizeof path, "%s", shape->path);
    for (const text_shape *at = shape; is_element(at) && size < sizeof path; at = at->parent)
        size += (size_t)snprintf(path + size, sizeof path - size, "[]");
    return err_set(err, PARKA_BAD_INPUT,
                   "column '%s' is %s, in which %s would lose its first character; to take it as a number, set "
                   "column-types to %s:%s; to keep it, load the table anew with %s:string",
                   shape->path, col_type_text(field, type), parse_show(text, shown), path, type, path);
}

static parka_status refuse_reformatting(const text_shape *shape, const col_field *field, span text, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE], type[COL_TYPE_TEXT_SIZE];
    return err_set(
        err, PARKA_BAD_INPUT,
        "column '%s' is a key or partition column of %s, in which %s would become one with another spelling; "
        "to take it as a number, set column-types to %s:%s; to keep it, load the table anew with %s:string",
        shape->path, col_type_text(field, type), parse_show(text, shown), shape->path, type, shape->path);
}

parka_status shape_refuse(const text_shape *shape, const col_field *field, span text, parka_error *err) {
    const char *hint = "";
    uint8_t value[sizeof(col_decimal)];
    bool is_number = field->kind >= COL_INT32 && field->kind <= COL_DECIMAL;
    if (is_number && shape->facts.keeps_identifiers && facts_is_identifier(text))
        return refuse_identifier(shape, field, text, err);

    text_shape lenient = {.decimal_comma = shape->decimal_comma};
    if (reformats_identifier(shape, text) && shape_convert(&lenient, field, text, value))
        return refuse_reformatting(shape, field, text, err);

    text_shape other = {.decimal_comma = !shape->decimal_comma, .month_first = !shape->month_first};
    if (!shape->iso_only && field->kind <= COL_TIMESTAMP && shape_convert(&other, field, text, value)) {
        static const char *const readings[] = {"with a decimal point", "with a decimal comma", "day first",
                                               "month first"};
        hint = readings[field->kind <= COL_DECIMAL ? shape->decimal_comma : 2 + shape->month_first];
    }
    parse_refuse(field, text, err);
    return err_wrap(err, PARKA_BAD_INPUT, "column '%s'%s%s", shape->path, *hint ? ", which is read " : "", hint);
}

parka_status shape_cut_or_refuse(const text_shape *shape, const col_field *field, span text, void *out,
                                 parka_error *err) {
    uint8_t cut[LOCAL_NUMBER_SIZE];
    span nanos = shape->cuts_nanos ? local_find_nanos(text) : (span){0};
    if (!nanos.size || text.size > sizeof cut) return shape_refuse(shape, field, text, err);

    size_t before = (size_t)(nanos.at - text.at), size = text.size - nanos.size;
    memcpy(cut, text.at, before);
    memcpy(cut + before, nanos.at + nanos.size, size - before);
    return shape_convert(shape, field, (span){cut, size}, out) ? PARKA_OK : shape_refuse(shape, field, text, err);
}

parka_status shape_append(const text_shape *shape, col_array *array, span text, parka_error *err) {
    const col_field *field = array->field;
    uint8_t value[sizeof(col_decimal)];
    if (field->kind > COL_TIMESTAMP) {
        parka_status rc = col_parse_value(array, text, err);
        return rc == PARKA_BAD_INPUT ? shape_refuse(shape, field, text, err) : rc;
    }
    if (!shape_convert(shape, field, text, value)) TRY(shape_cut_or_refuse(shape, field, text, value, err));
    return col_append_value(array, (span){value, col_value_width(field)}, err);
}
