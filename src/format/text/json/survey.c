/* The first pass over JSON: finds the keys, and gathers the facts of their values. */
#include "column/text/parse.h"
#include "format/text/digits.h"
#include "format/text/json/scan.h"
#include "util/vec.h"

static parka_status survey_value(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth);

typedef VEC(span) key_list;

/* Lists the keys of the object at the cursor, as spans into `a`. */
static parka_status list_keys(json_cursor *c, unsigned depth, arena *a, key_list *keys) {
    for (bool first = true, more; keys->count <= LIMIT_TEXT_COLUMNS; first = false) {
        span name = {0};
        TRY(json_next_item(c, first, '}', &more));
        if (!more) break;
        TRY(json_take_key(c, &name));
        if (!(name.at = (const uint8_t *)arena_strndup(a, name.at, name.size))) return err_memory(c->err);
        VEC_PUSH(keys, name);
        TRY(json_skip_value(c, depth + 1));
    }
    return VEC_STATUS(keys, c->err);
}

/* Keys that stand in one object are different columns, however alike they are, so a new key is bound with the others.
 * The cursor is at the object, and after a failure at the fault. */
static parka_status bind_keys(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth) {
    const uint8_t *start = c->at;
    arena a = {.mem = tree->memory.mem};
    key_list keys = {.mem = a.mem};
    size_t *members;
    parka_status rc;
    TRY_DONE(list_keys(c, depth, &a, &keys));
    c->at = start;
    TRY_DONE(ARENA_NEW(&a, members, keys.count + 1, c->err));
    rc = shape_bind(tree, shape, keys.at, keys.count, false, members, c->err);
done:
    VEC_CLEAR(&keys);
    arena_clear(&a);
    return rc;
}

/* A string is a number only if it is one of the three that JSON cannot express, or if the table says so. */
static inline void note_string(text_facts *facts, const text_options *options, span text, const uint8_t *place) {
    facts->seen |= SEEN_VALUE;
    if (!facts->readings) return;
    bool special = span_is(text, "NaN") || span_is(text, "Infinity") || span_is(text, "-Infinity");
    unsigned allowed = special ? READ_POINT : READ_MOMENTS;
    facts_note(facts, options, text, facts->typed ? READ_ALL : allowed, place);
}

static inline void note_integer(text_facts *facts, size_t digits) {
    if (!facts->typed) facts->readings &= READ_POINT;
    facts->seen |= SEEN_VALUE | SEEN_NUMBER;
    facts->point.whole_digits = MAX(facts->point.whole_digits, (int64_t)digits);
}

/* Any other value without quotes, but for null. */
static inline void note_word(text_facts *facts, const text_options *options, span word) {
    facts->seen |= SEEN_VALUE;
    if (facts->typed && !facts->widens) return;
    facts_note(facts, options, word, READ_BOOL | READ_POINT, word.at);
    facts->seen |= SEEN_NUMBER;
}

/* Takes members for as long as they are plain and have the keys from `guess` on. Returns how many. */
static size_t survey_plain_members(json_cursor *c, const text_options *options, const text_shape *shape, bool first,
                                   size_t guess) {
    const uint8_t *at = c->at, *end = c->end;
    size_t key = guess;
    for (; key < shape->num_keys; key++, first = false) {
        plain_value value;
        const uint8_t *next = plain_take_member(at, end, first, &shape->keys[key], &value);
        if (!next) break;

        text_facts *facts = &shape->members[shape->keys[key].member]->facts;
        if (value.kind == PLAIN_STRING) note_string(facts, options, value.text, value.text.at - 1);
        else if (value.kind == PLAIN_INTEGER) note_integer(facts, value.digits);
        else note_word(facts, options, value.text);
        at = next;
    }
    c->at = at;
    return key - guess;
}

static parka_status survey_members(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth) {
    const uint8_t *start = c->at;
    size_t guess = 0;
    for (bool first = true, more;; first = false) {
        size_t plain = survey_plain_members(c, tree->options, shape, first, guess);
        guess += plain;

        span name = {0};
        TRY(json_next_item(c, first && !plain, '}', &more));
        if (!more) return PARKA_OK;
        const uint8_t *member = c->at;
        size_t key = guess;
        TRY(json_find_key(c, shape, &name, &key));
        if (key == COL_ABSENT) {
            c->at = start;
            TRY(bind_keys(c, tree, shape, depth));
            c->at = member;
            key = guess;
            TRY(json_find_key(c, shape, &name, &key));
        }
        TRY(survey_value(c, tree, shape->members[shape->keys[key].member], depth + 1));
        guess = key + 1;
    }
}

/* Of an array, or of an object that the table has as a map. */
static parka_status survey_elements(json_cursor *c, shape_tree *tree, text_shape *shape, bool map, unsigned depth) {
    TRY(shape_need_element(tree, shape, c->err));
    for (bool first = true, more;; first = false) {
        span name = {0};
        TRY(json_next_item(c, first, map ? '}' : ']', &more));
        if (!more) return PARKA_OK;
        if (map) TRY(json_take_key(c, &name));
        TRY(survey_value(c, tree, shape->element, depth + 1));
    }
}

static parka_status survey_string(json_cursor *c, const text_options *options, text_facts *facts) {
    const uint8_t *place = c->at;
    span text;
    TRY(json_take_string(c, &text));
    note_string(facts, options, text, place);
    return PARKA_OK;
}

static parka_status survey_word(json_cursor *c, const text_options *options, text_facts *facts) {
    span word;
    TRY(json_take_word(c, &word));
    int64_t unused;
    size_t digits = digits_parse(word, &unused);
    if (digits) note_integer(facts, digits);
    if (digits || span_is(word, "null")) return PARKA_OK;

    note_word(facts, options, word);
    return facts->readings == READ_POINT && !facts->typed ? PARKA_OK : json_check_word(c, word);
}

static parka_status survey_value(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth) {
    int first = json_peek(c);
    if (first == '"') return survey_string(c, tree->options, &shape->facts);
    if (first != '{' && first != '[') return survey_word(c, tree->options, &shape->facts);
    col_kind natural = first == '{' ? COL_STRUCT : COL_LIST, kind = shape->known ? shape->known->kind : natural;
    bool map = kind == COL_MAP && first == '{';
    if (depth >= LIMIT_JSON_NESTING || (kind != natural && !map)) {
        shape->facts.seen |= SEEN_TEXT;
        return json_skip_value(c, depth);
    }
    shape->facts.seen |= first == '{' ? SEEN_OBJECT : SEEN_ARRAY;
    return kind == COL_STRUCT ? survey_members(c, tree, shape, depth) : survey_elements(c, tree, shape, map, depth);
}

static parka_status survey_record(json_cursor *c, const text_file *file, text_block *block) {
    (void)file;
    return survey_members(c, &block->tree, &block->tree.root, 0);
}

parka_status json_survey(const text_file *file, text_block *block, parka_error *err) {
    return json_each_record(file, block, survey_record, err);
}

parka_status json_survey_line(text_block *block, span line, parka_error *err) {
    json_cursor c = {line.at, line.at + line.size, true, &block->scratch, err};
    if (json_peek(&c) != '{') return json_expected(&c, "a record, which starts with '{',");
    TRY(survey_members(&c, &block->tree, &block->tree.root, 0));
    return json_peek(&c) == JSON_END ? PARKA_OK : json_expected(&c, "the end");
}

/* The block's members are bound together, each by the first of its keys. */
static parka_status merge_keys(shape_tree *tree, text_shape *into, const text_shape *from, parka_error *err) {
    bool has_new = false;
    for (size_t i = 0; !has_new && i < from->num_keys; i++)
        has_new = shape_find_key(into, from->keys[i].as_written, i) == COL_ABSENT;
    if (!has_new) return PARKA_OK;

    arena a = {.mem = tree->memory.mem};
    span *firsts;
    size_t *members, *place_of, count = 0;
    parka_status rc;
    TRY_DONE(ARENA_NEW(&a, firsts, from->num_members, err));
    TRY_DONE(ARENA_NEW(&a, members, from->num_members, err));
    TRY_DONE(ARENA_NEW(&a, place_of, from->num_members, err)); /* From 1. */
    for (const text_key *key = from->keys; key < from->keys + from->num_keys; key++) {
        if (place_of[key->member]) continue;
        firsts[count++] = key->as_written;
        place_of[key->member] = count;
    }
    TRY_DONE(shape_bind(tree, into, firsts, count, false, members, err));
    for (const text_key *key = from->keys; key < from->keys + from->num_keys; key++)
        TRY_DONE(shape_add_key(tree, into, key->as_written, members[place_of[key->member] - 1], err));
done:
    arena_clear(&a);
    return rc;
}

static parka_status merge_shape(text_file *file, const text_block *block, text_shape *into, const text_shape *from,
                                parka_error *err) {
    text_block_merge_facts(file, block, &into->facts, &from->facts);
    TRY(merge_keys(file->tree, into, from, err));
    for (size_t i = 0; i < from->num_keys; i++) {
        size_t member = into->keys[shape_find_key(into, from->keys[i].as_written, i)].member;
        file->names_stored_column |= into == &file->tree->root && shape_is_stored(into, member);
        TRY(merge_shape(file, block, into->members[member], from->members[from->keys[i].member], err));
    }
    if (!from->element) return PARKA_OK;
    TRY(shape_need_element(file->tree, into, err));
    return merge_shape(file, block, into->element, from->element, err);
}

parka_status json_merge(text_file *file, text_block *block, parka_error *err) {
    return text_add_context(file, block->first_line,
                            merge_shape(file, block, &file->tree->root, &block->tree.root, err), err);
}
