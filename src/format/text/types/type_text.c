#include "format/text/types/type_text.h"

#include "column/text/parse.h"
#include "format/text/types/column_types.h"
#include "util/vec.h"

typedef struct {
    arena *a;
    span whole, rest;
} type_parser;

static parka_status refuse(const type_parser *p, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "'%.*s' is not a type; the types are " TEXT_TYPE_NAMES
                   ", list<T>, map<string, T> and struct<NAME: T, ...>",
                   (int)MIN(p->whole.size, 100), (const char *)p->whole.at);
}

static bool take_sign(type_parser *p, char sign) {
    while (parse_take_byte(&p->rest, ' ')) continue;
    return parse_take_byte(&p->rest, sign);
}

/* The text up to one of `ends` that is not in parentheses, without the spaces around it. */
static span take_until(type_parser *p, const char *ends) {
    while (parse_take_byte(&p->rest, ' ')) continue;
    size_t size = 0;
    for (bool inside = false; size < p->rest.size; size++) {
        char letter = (char)p->rest.at[size];
        if (!inside && strchr(ends, letter)) break;
        inside = letter == '(' || (inside && letter != ')');
    }

    span word = {p->rest.at, 0};
    (void)cur_take(&p->rest, size, &word);
    while (word.size && word.at[word.size - 1] == ' ') word.size--;
    return word;
}

static bool parse_plain(span word, col_field *out) {
    static const char *const synonyms[][2] = {
        {"bool", "boolean"}, {"int", "int32"},      {"integer", "int32"}, {"long", "int64"},
        {"bigint", "int64"}, {"varchar", "string"}, {"text", "string"},   {"timestamp_ntz", "timestamp"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (parse_is_word(word, synonyms[i][0])) word = span_of_text(synonyms[i][1]);
    }
    return text_parse_plain_type(word, out);
}

static parka_status parse_type(type_parser *p, const char *name, unsigned depth, col_field *out, parka_error *err);

static parka_status parse_members(type_parser *p, unsigned depth, col_field *out, parka_error *err) {
    VEC(col_field) members = {.mem = p->a->mem};
    parka_status rc;
    do {
        span word = take_until(p, ":,<>");
        const char *name = arena_strndup(p->a, word.at, word.size);
        col_field member;
        TRY_DONE(name ? PARKA_OK : err_memory(err));
        TRY_DONE(word.size && take_sign(p, ':') ? parse_type(p, name, depth + 1, &member, err) : refuse(p, err));
        VEC_PUSH(&members, member);
    } while (take_sign(p, ','));
    return VEC_ADOPT(&members, p->a, &out->children, &out->num_children, err);

done:
    VEC_CLEAR(&members);
    return rc;
}

static parka_status parse_entry(type_parser *p, unsigned depth, col_field *out, parka_error *err) {
    *out = (col_field){.name = "entries", .kind = COL_STRUCT, .num_children = 2};
    TRY(ARENA_NEW(p->a, out->children, 2, err));
    TRY(parse_type(p, "key", depth + 2, &out->children[0], err));
    out->children[0].nullable = false;
    return take_sign(p, ',') ? parse_type(p, "value", depth + 2, &out->children[1], err) : refuse(p, err);
}

static parka_status parse_type(type_parser *p, const char *name, unsigned depth, col_field *out, parka_error *err) {
    if (depth > LIMIT_NESTING) return limit_refuse_nesting(err);
    span word = take_until(p, ",<>");
    bool is_list = parse_is_word(word, "list") || parse_is_word(word, "array"), is_map = parse_is_word(word, "map");

    if (!take_sign(p, '<')) {
        if (!parse_plain(word, out)) return refuse(p, err);
    } else if (is_list || is_map) {
        *out = (col_field){.kind = is_list ? COL_LIST : COL_MAP, .num_children = 1};
        TRY(ARENA_NEW(p->a, out->children, 1, err));
        TRY(is_list ? parse_type(p, "element", depth + 1, out->children, err)
                    : parse_entry(p, depth, out->children, err));
    } else {
        *out = (col_field){.kind = COL_STRUCT};
        TRY(parse_is_word(word, "struct") ? parse_members(p, depth, out, err) : refuse(p, err));
    }

    out->name = name;
    out->nullable = true;
    return !col_is_nested(out) || take_sign(p, '>') ? PARKA_OK : refuse(p, err);
}

parka_status text_parse_type(arena *a, span text, col_field *out, parka_error *err) {
    type_parser p = {a, text, text};
    TRY(parse_type(&p, "", 1, out, err));
    while (parse_take_byte(&p.rest, ' ')) continue;
    return p.rest.size ? refuse(&p, err) : PARKA_OK;
}
