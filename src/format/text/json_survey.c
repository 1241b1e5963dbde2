/* The first pass over JSON: finds the keys, and gathers the facts of their values. */
#include "column/parse.h"
#include "format/text/digits.h"
#include "format/text/json_scan.h"

static parka_status survey_value(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth);

static parka_status survey_members(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth) {
    size_t guess = 0;
    for (bool first = true, more;; first = false) {
        span name = {0};
        TRY(json_next_item(c, first, '}', &more));
        if (!more) return PARKA_OK;
        size_t key = guess;
        TRY(json_find_key(c, shape, &name, &key));
        if (key == COL_ABSENT) TRY(shape_key(tree, shape, name, &key, c->err));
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

/* A string is a number only if it is one of the three that JSON cannot spell, or if the table says so. */
static parka_status survey_string(json_cursor *c, const text_options *options, text_facts *facts) {
    const uint8_t *place = c->at;
    span text;
    TRY(json_take_string(c, &text));
    facts->seen |= SEEN_VALUE;
    if (!facts->readings) return PARKA_OK;
    bool special = span_is(text, "NaN") || span_is(text, "Infinity") || span_is(text, "-Infinity");
    unsigned allowed = special ? READ_POINT : READ_MOMENTS;
    facts_note(facts, options, text, facts->typed ? READ_ALL : allowed, place);
    return PARKA_OK;
}

static parka_status survey_word(json_cursor *c, const text_options *options, text_facts *facts) {
    span word;
    TRY(json_take_word(c, &word));
    int64_t unused;
    size_t digits = digits_parse(word, &unused);
    if (!digits && span_is(word, "null")) return PARKA_OK;
    if (facts->typed) return digits ? PARKA_OK : json_check_word(c, word);
    if (digits) {
        facts->readings &= READ_POINT;
        facts->seen |= SEEN_VALUE | SEEN_NUMBER;
        facts->point.whole_digits = MAX(facts->point.whole_digits, (int64_t)digits);
        return PARKA_OK;
    }
    facts_note(facts, options, word, READ_BOOL | READ_POINT, word.at);
    facts->seen |= SEEN_NUMBER;
    return facts->readings == READ_POINT ? PARKA_OK : json_check_word(c, word);
}

static parka_status survey_value(json_cursor *c, shape_tree *tree, text_shape *shape, unsigned depth) {
    int first = json_peek(c);
    if (first == '"') return survey_string(c, tree->options, &shape->facts);
    if (first != '{' && first != '[') return survey_word(c, tree->options, &shape->facts);
    col_kind natural = first == '{' ? COL_STRUCT : COL_LIST, kind = shape->known ? shape->known->kind : natural;
    bool map = kind == COL_MAP && first == '{';
    if (depth >= LIMIT_JSON_NESTING || (kind != natural && !map)) return json_skip_value(c, depth);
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

static parka_status merge_shape(text_file *file, const text_block *block, text_shape *into, const text_shape *from,
                                parka_error *err) {
    text_block_merge_facts(file, block, &into->facts, &from->facts);
    for (size_t i = 0, merged = 0; i < from->num_keys; i++) {
        size_t key = i;
        TRY(shape_key(file->tree, into, from->keys[i].spelled, &key, err));
        if (from->keys[i].member < merged) continue; /* Another spelling of an earlier member. */
        TRY(merge_shape(file, block, into->members[into->keys[key].member], from->members[merged++], err));
    }
    if (!from->element) return PARKA_OK;
    TRY(shape_need_element(file->tree, into, err));
    return merge_shape(file, block, into->element, from->element, err);
}

parka_status json_merge(text_file *file, text_block *block, parka_error *err) {
    return text_blame(file, block->first_line, merge_shape(file, block, &file->tree->root, &block->tree.root, err),
                      err);
}
