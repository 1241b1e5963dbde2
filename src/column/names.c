#include "column/names.h"

#include <stdio.h>
#include <strings.h>

#include "column/letters.h"
#include "util/encoding/utf8.h"
#include "util/text.h"

enum { MENDED_SIZE = 1024, SUFFIX_SIZE = 24 };

/* ---- Mending ---- */

typedef struct {
    char text[MENDED_SIZE + SUFFIX_SIZE];
    size_t size;
} mended_name;

static bool may_start_name(uint32_t c) { return c == '_' || unicode_is_letter(c); }
static bool may_be_in_name(uint32_t c) { return may_start_name(c) || unicode_is_digit(c); }

static bool is_symbol(uint32_t c) {
    if (c < 0x80) return !may_be_in_name(c);
    return c < 0xC0 || c == 0xD7 || c == 0xF7 || (c >= 0x2000 && c < 0x3040) || (c >= 0xFE00 && c < 0xFF10) ||
           (c >= 0x1F000 && c < 0x20000);
}

bool col_is_pandas_index(const char *name) {
    static const char start[] = "__index_level_";
    if (!text_starts(name, start)) return false;
    size_t digits = text_digits(name + strlen(start));
    return digits && !strcmp(name + strlen(start) + digits, "__");
}

bool col_name_is_valid(const char *name) {
    span rest = span_of_text(name);
    uint32_t c;
    if (!utf8_take(&rest, &c) || !may_start_name(c)) return false;
    while (utf8_take(&rest, &c)) {
        if (!may_be_in_name(c)) return false;
    }
    return !rest.size;
}

static void put_bytes(mended_name *out, const void *bytes, size_t size) {
    if (out->size + size >= MENDED_SIZE) return;
    memcpy(out->text + out->size, bytes, size);
    out->size += size;
}

static void put_in_ascii(mended_name *out, uint32_t c) {
    static const char from_c0[] = "AAAAAAACEEEEIIIIDNOOOOO_OUUUUYTsaaaaaaaceeeeiiiidnooooo_ouuuuyty";
    char code[16];
    if (c == 0xDF) put_bytes(out, "ss", 2);
    else if (c <= 0xFF) put_bytes(out, &from_c0[c - 0xC0], 1);
    else put_bytes(out, code, (size_t)snprintf(code, sizeof code, "u%04x", c));
}

/* A run of symbols becomes one underscore, or nothing at either end of the name. With `ascii`, other letters count as
 * symbols, as they did in release 0.1.0. */
static void mend(const char *given, bool ascii, mended_name *out) {
    span rest = span_of_text(given);
    bool gap = false;
    out->size = 0;
    for (const uint8_t *start = rest.at;; start = rest.at) {
        uint32_t c;
        if (!utf8_take(&rest, &c)) break;
        if (c >= 0x300 && c < 0x370) continue; /* An accent, as macOS stores them. */

        bool kept = may_be_in_name(c) && (c < 0x80 || !ascii);
        if (!kept && is_symbol(c)) {
            gap = true;
            continue;
        }
        if (out->size ? gap : kept && !may_start_name(c)) put_bytes(out, "_", 1);
        if (kept) put_bytes(out, start, (size_t)(rest.at - start));
        else put_in_ascii(out, c);
        gap = false;
    }
    if (!out->size) put_bytes(out, "_", 1);
    out->text[out->size] = 0;
}

bool col_name_mends_to(const char *given, const char *stored) {
    mended_name mended;
    if (!strcasecmp(given, stored)) return true;
    mend(given, false, &mended);
    if (!strcasecmp(mended.text, stored)) return true;
    mend(given, true, &mended);
    return !strcasecmp(mended.text, stored);
}

static bool is_space(uint32_t c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xA0 || c == 0x3000; }

bool col_name_is_plain(const char *given) {
    span rest = span_of_text(given);
    for (uint32_t c; utf8_take(&rest, &c);) {
        if (!may_be_in_name(c) && !is_space(c)) return false;
    }
    return true;
}

/* Accents, the voicing marks of kana, and the vowels and final consonants of Hangul. */
static bool joins_previous(uint32_t c) {
    return (c >= 0x300 && c < 0x370) || c == 0x3099 || c == 0x309A || (c >= 0x1160 && c < 0x1200);
}

static size_t take_marks(span *text) {
    size_t count = 0;
    uint32_t c;
    for (span rest = *text; utf8_take(&rest, &c) && joins_previous(c); *text = rest) count++;
    return count;
}

bool col_names_differ_in_composition(const char *left, const char *right) {
    span a = span_of_text(left), b = span_of_text(right);
    bool differ = false;
    while (a.size && b.size) {
        uint32_t in_a, in_b;
        if (!utf8_take(&a, &in_a) || !utf8_take(&b, &in_b)) return false;
        size_t marks_a = take_marks(&a), marks_b = take_marks(&b);
        if (in_a == in_b && marks_a == marks_b) continue;
        if (in_a == in_b || marks_a == marks_b || (marks_a < marks_b ? in_a : in_b) < 0xC0) return false;
        differ = true;
    }
    return differ && !a.size && !b.size;
}

static bool has_open_name(const col_field *column) {
    return !column->original_name && (!column->inferred || column->fills_open_name);
}

size_t col_field_named(const col_field *parent, const char *name) {
    const col_field *children = parent->children;
    size_t found = col_field_find(parent, name);
    if (found != COL_ABSENT && !strcmp(children[found].name, name)) return found;
    for (size_t i = 0; i < parent->num_children; i++) {
        if (text_equal(children[i].original_name, name)) return i;
    }

    for (size_t i = 0; found == COL_ABSENT && i < parent->num_children; i++) {
        const char *original = children[i].original_name;
        if (original && !strcasecmp(original, name)) found = i;
    }
    mended_name mended;
    for (int ascii = 0; found == COL_ABSENT && *name && ascii <= 1; ascii++) {
        mend(name, ascii, &mended);
        found = col_field_find(parent, mended.text);
        if (found == COL_ABSENT || has_open_name(&children[found])) continue;
        if (ascii || children[found].original_name || !col_name_is_plain(name)) found = COL_ABSENT;
    }
    return found;
}

/* ---- Binding ---- */

/* A hash that ignores case. */
static uint32_t hash_of(const char *name) {
    uint32_t hash = 0;
    for (; *name; name++) hash = hash * 131 + ((uint8_t)*name | 0x20);
    return hash;
}

static parka_status add_slot(name_table *table, const char *name, const char *original, parka_error *err) {
    if (!name || !original) return err_memory(err);
    if (table->count == table->capacity) {
        name_slot *larger;
        TRY(ARENA_NEW(table->a, larger, 2 * table->count + 8, err));
        if (table->count) memcpy(larger, table->at, table->count * sizeof *larger);
        table->at = larger;
        table->capacity = 2 * table->count + 8;
    }
    table->at[table->count++] =
        (name_slot){name, original, hash_of(name), hash_of(original), .claimed_in = table->round};
    return PARKA_OK;
}

parka_status name_table_init(arena *a, const col_field *stored, name_table *out, parka_error *err) {
    *out = (name_table){.a = a, .num_stored = stored ? stored->num_children : 0};
    for (size_t i = 0; i < out->num_stored; i++) {
        const col_field *member = &stored->children[i];
        TRY(add_slot(out, member->name, text_or(member->original_name, member->name), err));
        out->at[i].is_open = has_open_name(member);
    }
    return PARKA_OK;
}

static bool was_mended(const name_slot *slot) { return slot->name != slot->original; }

/* The ways to match a name, from the surest to the least sure. Every name is tried in one way before any is tried in
 * the next. */
typedef enum {
    BY_ORIGINAL_ALONE, /* No column has that as its name. */
    BY_NAME_ALONE,     /* No column has that as its original name. */
    BY_ORIGINAL,
    BY_NAME,
    BY_ORIGINAL_IN_ANY_CASE,
    BY_NAME_IN_ANY_CASE,
    MATCHES,
} match;

static bool has_text(const name_table *table, bool as_original, const char *name, uint32_t hash) {
    for (const name_slot *slot = table->at; slot < table->at + table->count; slot++) {
        if (hash != (as_original ? slot->original_hash : slot->name_hash)) continue;
        if (!strcmp(as_original ? slot->original : slot->name, name)) return true;
    }
    return false;
}

static size_t find_match(const name_table *table, match how, const char *name) {
    uint32_t hash = hash_of(name);
    bool by_original = how == BY_ORIGINAL_ALONE || how == BY_ORIGINAL || how == BY_ORIGINAL_IN_ANY_CASE;
    for (size_t i = 0; i < (by_original ? table->count : table->num_stored); i++) {
        const name_slot *slot = &table->at[i];
        if (hash != (by_original ? slot->original_hash : slot->name_hash) || slot->claimed_in == table->round) continue;
        if ((how >= BY_ORIGINAL_IN_ANY_CASE ? strcasecmp : strcmp)(by_original ? slot->original : slot->name, name))
            continue;
        if (how >= BY_ORIGINAL) return i;
        return has_text(table, !by_original, name, hash) ? COL_ABSENT : i;
    }
    return COL_ABSENT;
}

static size_t find_name(const name_table *table, const char *name) {
    uint32_t hash = hash_of(name);
    for (size_t i = 0; i < table->count; i++) {
        if (table->at[i].name_hash == hash && !strcasecmp(table->at[i].name, name)) return i;
    }
    return COL_ABSENT;
}

/* With `only_spaced`, nothing but spaces tell the given name from the column's. */
static bool takes_mended_name(const name_table *table, size_t index, bool only_spaced) {
    if (index >= table->num_stored) return false;
    const name_slot *slot = &table->at[index];
    return slot->claimed_in != table->round && (slot->is_open || (only_spaced && !was_mended(slot)));
}

/* Tries the mended name, and then that with _2, _3 and so on. */
static parka_status bind_by_mending(name_table *table, const char *given, size_t *out, parka_error *err) {
    if (utf8_valid_bytes(span_of_text(given)) < strlen(given))
        return err_set(err, PARKA_BAD_INPUT, "the column name '%s' is not UTF-8", given);
    mended_name name, ascii;
    mend(given, false, &name);
    mend(given, true, &ascii);
    bool valid = col_name_is_valid(given);
    const char *candidate = valid ? given : name.text;

    *out = find_name(table, candidate);
    size_t older = find_name(table, ascii.text);
    if (*out == COL_ABSENT && takes_mended_name(table, older, false)) *out = older;
    bool reserved = !valid && text_starts(name.text, "_hoodie_");
    for (size_t number = 2; reserved || *out != COL_ABSENT; number++) {
        if (takes_mended_name(table, *out, number == 2 && col_name_is_plain(given))) return PARKA_OK;
        (void)snprintf(name.text + name.size, SUFFIX_SIZE, "_%zu", number);
        candidate = name.text;
        *out = find_name(table, candidate);
        reserved = false;
    }

    const char *original = arena_strdup(table->a, given);
    *out = table->count;
    return add_slot(table, candidate == given ? original : arena_strdup(table->a, candidate), original, err);
}

typedef struct {
    const char *name;
    size_t index;
    bool needs_mending;
} unbound_name;

/* Names that are valid as they stand are bound first, so that a mended name cannot take one of them. */
static int unbound_order(const void *left, const void *right) {
    const unbound_name *a = left, *b = right;
    if (a->needs_mending != b->needs_mending) return a->needs_mending - b->needs_mending;
    int order = strcmp(a->name, b->name);
    return order ? order : ORDER(a->index, b->index);
}

static parka_status bind_the_rest(name_table *table, const char *const *names, size_t count, size_t *slots,
                                  parka_error *err) {
    unbound_name *rest;
    size_t left = 0;
    TRY(MEM_NEW(table->a->mem, rest, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        if (slots[i] == COL_ABSENT) rest[left++] = (unbound_name){names[i], i, !col_name_is_valid(names[i])};
    }
    sort_items(rest, left, sizeof *rest, unbound_order);

    /* A repeated name waits for the others, so that in "a, a, a_2" the last keeps its name. */
    parka_status rc = PARKA_OK;
    for (int repeats = 0; repeats <= 1; repeats++) {
        for (const unbound_name *each = rest; !rc && each < rest + left; each++) {
            bool is_repeat = !each->needs_mending && find_name(table, each->name) != COL_ABSENT;
            if (slots[each->index] != COL_ABSENT || (is_repeat && !repeats)) continue;
            rc = bind_by_mending(table, each->name, &slots[each->index], err);
            if (!rc) table->at[slots[each->index]].claimed_in = table->round;
        }
    }
    mem_free(rest);
    return rc;
}

parka_status name_table_bind(name_table *table, const char *const *names, size_t count, size_t *slots,
                             parka_error *err) {
    size_t left = 0;
    table->round++;
    for (size_t i = 0; i < count; i++) {
        if (slots[i] == COL_ABSENT) left++;
        else table->at[slots[i]].claimed_in = table->round;
    }
    for (match how = 0; left && how < MATCHES; how++) {
        for (size_t i = 0; i < count; i++) {
            if (slots[i] != COL_ABSENT || (slots[i] = find_match(table, how, names[i])) == COL_ABSENT) continue;
            table->at[slots[i]].claimed_in = table->round;
            left--;
        }
    }
    return left ? bind_the_rest(table, names, count, slots, err) : PARKA_OK;
}

void name_slot_apply(const name_slot *slot, col_field *field) {
    field->name = slot->name;
    field->original_name = was_mended(slot) ? slot->original : NULL;
}

/* A member that was bound before keeps its column. Its original name alone could not tell repeated names apart. */
static size_t bound_before(const col_field *stored, const col_field *member) {
    size_t found = stored && member->original_name ? col_field_find(stored, member->name) : COL_ABSENT;
    return found != COL_ABSENT && text_equal(stored->children[found].original_name, member->original_name) ? found
                                                                                                           : COL_ABSENT;
}

static parka_status bind_members(arena *a, const col_field *stored, col_field *input, parka_error *err) {
    name_table table;
    const char **names;
    size_t *slots, count = input->num_children;
    TRY(name_table_init(a, stored, &table, err));
    TRY(ARENA_NEW(a, names, count + 1, err));
    TRY(ARENA_NEW(a, slots, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        names[i] = text_or(input->children[i].original_name, input->children[i].name);
        slots[i] = bound_before(stored, &input->children[i]);
    }
    TRY(name_table_bind(&table, names, count, slots, err));

    for (size_t i = 0; i < count; i++) {
        col_field *member = &input->children[i];
        const col_field *own = stored && slots[i] < stored->num_children ? &stored->children[slots[i]] : NULL;
        name_slot_apply(&table.at[slots[i]], member);
        member->fills_open_name = table.at[slots[i]].is_open;
        if (own && !(member->name = arena_strdup(a, own->name))) return err_memory(err);
        if (own && own->original_name && !(member->original_name = arena_strdup(a, own->original_name)))
            return err_memory(err);
        TRY(col_bind_names(a, own, member, err));
    }
    return PARKA_OK;
}

parka_status col_bind_names(arena *a, const col_field *stored, col_field *input, parka_error *err) {
    if (stored && stored->kind != input->kind) {
        /* The members of a struct that fills a map are its keys, which are values and stay as they are. */
        if (stored->kind == COL_MAP) return PARKA_OK;
        stored = NULL;
    }
    if (input->kind == COL_STRUCT) return bind_members(a, stored, input, err);
    return col_is_repeated(input) ? col_bind_names(a, stored ? col_item(stored) : NULL, col_item(input), err)
                                  : PARKA_OK;
}
