#include "postgres/types.h"

#include <xxhash.h>

#include "column/decimal.h"

#define NUMERIC_MODIFIER_OFFSET 4

/* The oids of the built-in types are the same in every release (pg_type.dat). */
static const struct {
    uint32_t oid;
    pg_codec codec;
} built_in[] = {
    {16, PG_BOOL},   {17, PG_BYTEA},  {19, PG_TEXT},        {20, PG_INT8},          {21, PG_INT2},      {23, PG_INT4},
    {25, PG_TEXT},   {26, PG_OID},    {700, PG_FLOAT4},     {701, PG_FLOAT8},       {1042, PG_TEXT},    {1043, PG_TEXT},
    {1082, PG_DATE}, {1083, PG_TIME}, {1114, PG_TIMESTAMP}, {1184, PG_TIMESTAMPTZ}, {1700, PG_NUMERIC}, {2950, PG_UUID},
};

pg_form pg_text_form(const pg_catalog *catalog) {
    return (pg_form){.codec = PG_TEXT, .is_printed = true, .checks_text = catalog->text_is_raw};
}

static const pg_type *without_domains(const pg_catalog *catalog, uint32_t oid, int32_t *modifier) {
    const pg_type *type = pg_catalog_type(catalog, oid);
    for (; type && type->kind == 'd'; type = pg_catalog_type(catalog, type->base)) {
        if (*modifier < 0) *modifier = type->base_modifier;
    }
    return type;
}

/* The modifier has the precision in its upper half, and in its lowest 11 bits the scale, which may be negative or
 * greater than the precision. A numeric with no modifier has up to 131,072 digits, and a scale for each value. */
static bool choose_decimal(int32_t modifier, pg_form *form) {
    if (modifier < NUMERIC_MODIFIER_OFFSET) return false;
    modifier -= NUMERIC_MODIFIER_OFFSET;
    int32_t precision = modifier >> 16, scale = ((modifier & 0x7FF) ^ 0x400) - 0x400;

    form->precision = scale < 0 ? precision - scale : MAX(precision, scale);
    form->scale = MAX(scale, 0);
    return form->precision >= 1 && form->precision <= DECIMAL_MAX_DIGITS;
}

static pg_form choose_scalar(const pg_catalog *catalog, const pg_type *type, int32_t modifier) {
    for (size_t i = 0; type && i < COUNT_OF(built_in); i++) {
        if (built_in[i].oid != type->oid) continue;
        pg_form form = {.codec = built_in[i].codec, .checks_text = catalog->text_is_raw};
        if (form.codec != PG_NUMERIC || choose_decimal(modifier, &form)) return form;
    }
    return pg_text_form(catalog);
}

pg_form pg_choose_form(const pg_catalog *catalog, const pg_column *column) {
    int32_t modifier = column->modifier;
    const pg_type *type = without_domains(catalog, column->type, &modifier);
    if (!type || !type->element) return choose_scalar(catalog, type, modifier);
    if (column->dimensions > 1) return pg_text_form(catalog);

    const pg_type *element = without_domains(catalog, type->element, &modifier);
    pg_form form = choose_scalar(catalog, element, modifier);
    form.is_array = true;
    return form;
}

text_list pg_labels_of(const pg_catalog *catalog, uint32_t type) {
    const pg_type *found = without_domains(catalog, type, &(int32_t){-1});
    return found ? found->labels : (text_list){0};
}

uint64_t pg_hash_texts(text_list texts, uint64_t seed) {
    for (size_t i = 0; i < texts.count; i++) seed = XXH3_64bits_withSeed(texts.at[i], strlen(texts.at[i]), seed);
    return seed;
}

/* PostgreSQL lets no type contain itself. */
static uint64_t hash_parts(const pg_catalog *catalog, const pg_type *type, uint64_t hash) {
    if (*type->shape) hash = pg_hash_texts((text_list){1, (const char **)&type->shape}, hash);
    char *end;
    for (const char *at = type->parts; *at; at = end) {
        const pg_type *part = pg_catalog_type(catalog, (uint32_t)strtoul(at, &end, 10));
        if (end == at) break;
        if (part) hash = hash_parts(catalog, part, pg_hash_texts(part->labels, hash));
    }
    return hash;
}

uint64_t pg_type_shape(const pg_catalog *catalog, uint32_t type) {
    const pg_type *found = without_domains(catalog, type, &(int32_t){-1});
    return found ? hash_parts(catalog, found, 0) : 0;
}
