#include "expr/check/text.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "util/encoding/utf8.h"
#include "util/text.h"

static locale_t unicode;

/* The process's own locale must not change which rows a table takes. */
static void load_unicode(void) { unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); }

static parka_status change_case_of_unicode(arena *a, bool to_upper, span *text, parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    if (!unicode) return err_set(err, PARKA_UNSUPPORTED, "lower and upper need the locale C.UTF-8, which is missing");

    buf changed = {.mem = a->mem};
    for (span rest = *text, byte; rest.size;) {
        uint32_t character;
        if (utf8_take(&rest, &character))
            utf8_put(&changed, to_upper ? towupper_l(character, unicode) : towlower_l(character, unicode));
        else if (cur_take(&rest, 1, &byte)) buf_put_span(&changed, byte);
    }
    text->size = changed.size;
    return (text->at = arena_adopt(a, &changed)) ? PARKA_OK : err_memory(err);
}

parka_status check_change_case(arena *a, bool to_upper, span *text, parka_error *err) {
    uint8_t *changed, high_bits = 0, first = to_upper ? 'a' : 'A';
    TRY(ARENA_NEW(a, changed, text->size + 1, err));
    for (size_t i = 0; i < text->size; i++) {
        high_bits |= text->at[i];
        changed[i] = (uint8_t)(text->at[i] - first) < 26 ? text->at[i] ^ 0x20 : text->at[i];
    }

    if (high_bits >= 0x80) return change_case_of_unicode(a, to_upper, text, err);
    text->at = changed;
    return PARKA_OK;
}

static size_t count_characters(span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += !utf8_is_continuation(text.at[i]);
    return count;
}

static span trim(span text, check_op op) {
    while (op != OP_LTRIM && text.size && text.at[text.size - 1] == ' ') text.size--;
    while (op != OP_RTRIM && text.size && *text.at == ' ') text = (span){text.at + 1, text.size - 1};
    return text;
}

static span skip_characters(span text, int64_t count) {
    for (; count > 0 && text.size; count--) {
        do text = (span){text.at + 1, text.size - 1};
        while (text.size && utf8_is_continuation(*text.at));
    }
    return text;
}

static int64_t clamp_to_int(col_decimal number) { return (int64_t)MIN(MAX(number, INT32_MIN), INT32_MAX); }

/* As in Spark, positions start at 1, 0 means 1 too, and negative ones count from the end. */
static span substring(span text, int64_t position, int64_t length) {
    int64_t start = position < 0 ? (int64_t)count_characters(text) + position : MAX(position - 1, 0);
    span from = skip_characters(text, start);
    from.size -= skip_characters(from, length + MIN(start, 0)).size;
    return from;
}

static parka_status concatenate(arena *a, span *text, span more, parka_error *err) {
    uint8_t *joined;
    TRY(ARENA_NEW(a, joined, text->size + more.size + 1, err));
    if (text->size) memcpy(joined, text->at, text->size);
    if (more.size) memcpy(joined + text->size, more.at, more.size);
    *text = (span){joined, text->size + more.size};
    return PARKA_OK;
}

static bool has_part(span text, check_op where, span part) {
    if (!part.size || part.size > text.size) return !part.size;
    if (where == OP_CONTAINS) return memmem(text.at, text.size, part.at, part.size);
    return !memcmp(text.at + (where == OP_ENDS_WITH ? text.size - part.size : 0), part.at, part.size);
}

parka_status check_apply_to_text(const check_node *node, check_vector *v, size_t count, arena *a, parka_error *err) {
    check_value *x = v[0].values;
    const check_value *y = v[1].values, *z = v[2].values;
    bool counts_bytes = node->op == OP_OCTET_LENGTH || node->operands[0]->type == TYPE_BYTES;

    switch (node->op) {
    case OP_LIKE: FOR_EACH_VALUE(i, v, count) x[i].exact = expr_pattern_matches(&node->pattern, x[i].bytes); break;
    case OP_LENGTH:
    case OP_OCTET_LENGTH:
        FOR_EACH_VALUE(i, v, count) x[i].exact = counts_bytes ? x[i].bytes.size : count_characters(x[i].bytes);
        break;
    case OP_LOWER:
    case OP_UPPER: FOR_EACH_VALUE(i, v, count) TRY(check_change_case(a, node->op == OP_UPPER, &x[i].bytes, err)); break;
    case OP_TRIM:
    case OP_LTRIM:
    case OP_RTRIM: FOR_EACH_VALUE(i, v, count) x[i].bytes = trim(x[i].bytes, node->op); break;
    case OP_SUBSTRING:
        FOR_EACH_VALUE(i, v, count) {
            int64_t length = node->num_operands > 2 ? clamp_to_int(z[i].exact) : INT64_MAX;
            x[i].bytes = substring(x[i].bytes, clamp_to_int(y[i].exact), length);
        }
        break;
    case OP_CONCAT: FOR_EACH_VALUE(i, v, count) TRY(concatenate(a, &x[i].bytes, y[i].bytes, err)); break;
    default: FOR_EACH_VALUE(i, v, count) x[i].exact = has_part(x[i].bytes, node->op, y[i].bytes); break;
    }
    return PARKA_OK;
}
