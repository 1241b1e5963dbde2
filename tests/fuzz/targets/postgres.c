/* What PostgreSQL sends a mirror: replication messages, the rows of a binary COPY, and values as text. Also the
 * definition that a mirror stores with a table. */
#include "column/decimal.h"
#include "fuzz.h"
#include "mirror/definition.h"
#include "postgres/pgoutput.h"

enum { AS_MESSAGE, AS_COPIED_ROW, AS_TEXT, AS_DEFINITION, KINDS };
enum { MOST_COLUMNS = 8 };

static bool read_message(span input) {
    size_t count = fuzz_take_byte(&input) % MOST_COLUMNS;
    pg_message message;
    if (!fuzz_ok(pg_parse_message(input, &message, &test_error))) return false;

    if (message.kind == PG_RELATION) {
        arena a = {.mem = test_mem};
        pg_layout layout;
        bool read = fuzz_ok(pg_parse_layout(message.body, &a, &layout, &test_error));
        for (size_t i = 0; read && i < layout.count; i++) assert_true(strlen(layout.at[i].name) < input.size);
        arena_clear(&a);
        return read;
    }
    if (message.kind != PG_INSERT && message.kind != PG_UPDATE && message.kind != PG_DELETE) return true;

    pg_old_kind old_kind;
    pg_value rows[2 * MOST_COLUMNS];
    for (size_t i = 0; i < COUNT_OF(rows); i++) rows[i] = (pg_value){.presence = PG_NULL};
    if (!fuzz_ok(pg_parse_change(message.kind, message.body, count, &old_kind, rows, rows + MOST_COLUMNS, &test_error)))
        return false;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        span text = rows[i].text;
        assert_true(!text.size || (text.at >= input.at && text.at + text.size <= input.at + input.size));
    }
    return true;
}

static pg_form take_form(span *input) {
    uint8_t codec = fuzz_take_byte(input), precision = fuzz_take_byte(input), scale = fuzz_take_byte(input);
    pg_form form = {
        .codec = (codec & 0x1F) % PG_CODECS, .is_array = codec & 0x80, .is_printed = codec & 0x40, .checks_text = true};
    if (form.codec == PG_NUMERIC) {
        form.precision = precision % DECIMAL_MAX_DIGITS + 1;
        form.scale = scale % (form.precision + 1);
    }
    return form;
}

static bool read_value(span input, bool is_text) {
    pg_form form = take_form(&input);
    arena a = {.mem = test_mem};
    buf scratch = {.mem = test_mem};
    col_field column = {.name = "c"}, schema = {.name = "", .kind = COL_STRUCT, .num_children = 1, .children = &column};
    col_array rows;
    size_t bad_column;
    CHECK_OK(pg_form_field(&form, &a, &column, &test_error));
    CHECK_OK(col_init(test_mem, &schema, &rows, &test_error));

    pg_outcome outcome = is_text ? pg_append_text(&form, input, &scratch, rows.children)
                                 : pg_append_copied_row(&form, input, &scratch, &rows, &bad_column);
    assert_int_not_equal(outcome, PG_NO_MEMORY);
    if (!outcome) {
        assert_int_equal(rows.children->length, 1);
        CHECK_OK(decimal_check_digits(rows.children, &test_error));
        fuzz_use_array(rows.children);
    }
    col_clear(&rows);
    buf_clear(&scratch);
    arena_clear(&a);
    return !outcome;
}

static bool read_definition(span input) {
    json_t *json = json_loadb((const char *)input.at, input.size, 0, NULL);
    table_definition *definition = NULL;
    bool read = json && fuzz_ok(definition_from_json(test_mem, json, &definition, &test_error));
    if (read) json_decref(definition_to_json(definition));
    definition_free(definition);
    json_decref(json);
    return read;
}

static bool run(span input) {
    switch (fuzz_take_byte(&input) % KINDS) {
    case AS_MESSAGE: return read_message(input);
    case AS_COPIED_ROW: return read_value(input, false);
    case AS_TEXT: return read_value(input, true);
    default: return read_definition(input);
    }
}

#define LONG "%00%00%00%00%01%02%03%04"
#define WORD(byte) "%00%00%00%" #byte
#define FRAME "%00%02w" LONG LONG LONG
#define TUPLE "%00%02t" WORD(01) "7u"
#define COPIED(form, size) "%01" form "%00%01" WORD(size)

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "%00%00k" LONG LONG "%01",
        FRAME "B" LONG LONG WORD(09),
        FRAME "C%00" LONG LONG LONG,
        FRAME "R" WORD(09) "public%00t%00d%00%02%01id%00" WORD(17) WORD(00) "%00v%00" WORD(19) WORD(00),
        FRAME "I" WORD(09) "N" TUPLE,
        FRAME "U" WORD(09) "K%00%02t" WORD(01) "6nN" TUPLE,
        FRAME "D" WORD(09) "O" TUPLE,
        FRAME "T" WORD(02) "%00" WORD(09) WORD(0a),
        COPIED("%08%08%02", 0c) "%00%02%00%00%40%00%00%02%00%0c%13%88",
        COPIED("%08%25%13", 0c) "%00%02%00%03%00%00%00%02%00%0c%13%88",
        COPIED("%0c%00%00", 08) LONG,
        COPIED("%09%00%00", 04) WORD(01),
        COPIED("%0d%00%00", 10) LONG LONG,
        COPIED("%83%00%00", 20) WORD(01) WORD(01) WORD(17) WORD(02) WORD(01) WORD(04) WORD(07) "%ff%ff%ff%ff",
        COPIED("%c0%00%00", 05) "{a,b}",
        "%02%80%00%00{a,NULL,\"b \\\"c\\\"\"}",
        "%02%0c%00%000044-03-15 12:30:00.5+00 BC",
        "%02%89%00%00{2024-02-29,5874897-12-31}",
        "%02%0a%00%0023:59:59.999999",
        "%02%08%08%02-12.50",
        "%02%07%00%00-1.5e-300",
        "%02%04%00%00-9223372036854775808",
        "%02%0e%00%00\\x00ff",
        "%02%0d%00%000190de80-0000-4bbc-a80e-efda686b910f",
        "%03{\"columns\":[{\"name\":\"a "
        "b\",\"codec\":8,\"precision\":9,\"scale\":2},{\"name\":\"_hoodie_x\",\"array\":1}],"
        "\"identity\":[0],\"parts\":[16384],\"keyed\":true,\"files\":\"ff\"}",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_postgres = {"postgres", run, seed, 20000};
