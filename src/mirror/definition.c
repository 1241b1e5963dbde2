#include "mirror/definition.h"

#include <strings.h>
#include <xxhash.h>

#include "column/decimal.h"
#include "column/names.h"
#include "table/timeline/avro_models.h"
#include "util/encoding/json.h"

void definition_list_parts(const pg_table *table, table_parts *out) {
    if (table->kind != PG_PARTITIONED_TABLE) VEC_PUSH(out, table);
    for (const pg_table *part = table->first_partition; part; part = part->next_partition)
        definition_list_parts(part, out);
}

bool definition_can_stream(const pg_catalog *catalog, const pg_column *column) {
    return !column->generated || (column->generated == 's' && catalog->server_version >= 180000);
}

pg_numbers definition_key_of(const pg_catalog *catalog, const pg_table *table) {
    pg_numbers key = table->primary_key;
    if (table->kind == PG_PLAIN_TABLE && table->identity == PG_IDENTITY_INDEX) {
        bool covers_key = key.count > 0;
        for (size_t i = 0; i < key.count; i++) covers_key &= pg_numbers_have(table->identity_index, key.at[i]);
        if (!covers_key) key = table->identity_index;
    }

    for (size_t i = 0; i < key.count; i++) {
        const pg_column *column = pg_column_numbered(table, key.at[i]);
        if (!column || !definition_can_stream(catalog, column)) return (pg_numbers){0};
    }
    return key;
}

static parka_status new_definition(mem_pool *mem, size_t most_columns, size_t num_parts, table_definition **out,
                                   parka_error *err) {
    TRY(MEM_NEW(mem, *out, 1, err));
    table_definition *d = *out;
    d->a.mem = mem;
    TRY(ARENA_NEW(&d->a, d->names.at, most_columns + 1, err));
    TRY(ARENA_NEW(&d->a, d->columns, most_columns + 1, err));
    TRY(ARENA_NEW(&d->a, d->forms, most_columns + 1, err));
    TRY(ARENA_NEW(&d->a, d->parts, num_parts + 1, err));
    TRY(ARENA_NEW(&d->a, d->part_names.at, num_parts + 1, err));
    return col_set_init(&d->a, most_columns + 1, &d->identity, err);
}

void definition_free(table_definition *definition) {
    if (!definition) return;
    arena_clear(&definition->a);
    mem_free(definition);
}

/* A write would take a column of such a name for one of its own, or drop it. */
static bool is_reserved(const char *name) { return !strncasecmp(name, "_hoodie_", 8) || col_is_pandas_index(name); }

static parka_status make_schema(table_definition *d, parka_error *err) {
    size_t count = d->names.count;
    d->schema = (col_field){.name = "", .kind = COL_STRUCT, .num_children = count};
    TRY(ARENA_NEW(&d->a, d->schema.children, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        col_field *field = &d->schema.children[i];
        field->name = is_reserved(d->names.at[i]) ? arena_printf(&d->a, "source%s", d->names.at[i]) : d->names.at[i];
        if (!field->name) return err_memory(err);
        TRY(pg_form_field(&d->forms[i], &d->a, field, err));
    }
    return col_bind_names(&d->a, NULL, &d->schema, err);
}

static parka_status keep_labels(arena *a, text_list labels, defined_column *column, parka_error *err) {
    column->num_labels = labels.count;
    column->labels_hash = pg_hash_texts(labels, 0);
    if (!labels.count) return PARKA_OK;

    TRY(ARENA_NEW(a, column->labels.at, labels.count, err));
    TRY(ARENA_NEW(a, column->sorted_labels.at, labels.count, err));
    for (size_t i = 0; i < labels.count; i++) {
        column->sorted_labels.at[i] = column->labels.at[i] = arena_strdup(a, labels.at[i]);
        if (!column->labels.at[i]) return err_memory(err);
    }
    column->labels.count = column->sorted_labels.count = labels.count;
    sort_items(column->sorted_labels.at, labels.count, sizeof(char *), text_order);
    return PARKA_OK;
}

static parka_status add_column(table_definition *d, const pg_catalog *catalog, const pg_column *column, bool is_in_key,
                               const table_choices *choices, parka_error *err) {
    size_t at = d->names.count++;
    d->names.at[at] = arena_strdup(&d->a, column->name);
    if (!d->names.at[at]) return err_memory(err);

    /* A record key cannot be a list. */
    d->forms[at] = pg_choose_form(catalog, column);
    if (json_object_get(choices->text_columns, column->name) || (is_in_key && d->forms[at].is_array))
        d->forms[at] = pg_text_form(catalog);

    d->columns[at] = (defined_column){column->number, column->type, .shape = pg_type_shape(catalog, column->type)};
    return keep_labels(&d->a, pg_labels_of(catalog, column->type), &d->columns[at], err);
}

static parka_status add_columns(table_definition *d, const pg_catalog *catalog, const pg_table *table,
                                const table_choices *choices, parka_error *err) {
    pg_numbers key = definition_key_of(catalog, table);
    for (const pg_column *column = table->columns; column < table->columns + table->num_columns; column++) {
        if (!definition_can_stream(catalog, column) || pg_numbers_have(choices->excluded, column->number)) continue;
        TRY(add_column(d, catalog, column, pg_numbers_have(key, column->number), choices, err));
    }
    d->num_copied = d->names.count;

    int *numbers;
    TRY(ARENA_NEW(&d->a, numbers, table->num_columns + 1, err));
    for (size_t i = 0; i < table->num_columns; i++) numbers[i] = table->columns[i].number;
    d->source_columns = (pg_numbers){.count = table->num_columns, .at = numbers};
    d->last_number = d->last_dropped_number = table->last_number;
    for (size_t i = table->num_columns; i && table->columns[i - 1].number == d->last_dropped_number; i--)
        d->last_dropped_number--;

    for (size_t i = 0; i < key.count; i++) {
        for (size_t column = 0; column < d->names.count; column++) {
            if (d->columns[column].number == key.at[i]) col_set_add(&d->identity, column);
        }
    }
    for (size_t column = 0; !key.count && column < d->names.count; column++)
        d->identity.at[d->identity.count++] = column;
    d->is_keyed = key.count && !choices->is_keyless;
    return make_schema(d, err);
}

static uint64_t mix(uint64_t hash, uint64_t value) { return XXH3_64bits_withSeed(&value, sizeof value, hash); }

/* Takes the marks of a table and of all the partitions under it. */
static void take_marks(table_definition *d, const pg_table *table) {
    d->membership = mix(mix(mix(d->membership, table->oid), table->attached_version), table->publication_entry);
    d->storage.files = mix(d->storage.files, table->file);
    for (const pg_column *column = table->columns; column < table->columns + table->num_columns; column++) {
        d->storage.column_versions = mix(d->storage.column_versions, column->version);
        for (size_t i = 0; column->has_missing_value && i < d->names.count; i++)
            d->columns[i].has_missing_value |= !strcmp(d->names.at[i], column->name);
    }
    for (const pg_table *part = table->first_partition; part; part = part->next_partition) take_marks(d, part);
}

static bool has_order_of(const pg_table *part, const pg_table *table) {
    bool is_same = part->num_columns == table->num_columns;
    for (size_t i = 0; is_same && i < table->num_columns; i++)
        is_same = !strcmp(part->columns[i].name, table->columns[i].name);
    return is_same;
}

parka_status definition_make(mem_pool *mem, const pg_catalog *catalog, const pg_table *table,
                             const table_choices *choices, table_definition **out, parka_error *err) {
    table_parts parts = {.mem = mem};
    table_definition *d = NULL;
    parka_status rc;
    *out = NULL;
    definition_list_parts(table, &parts);
    TRY_DONE(VEC_STATUS(&parts, err));
    TRY_DONE(new_definition(mem, table->num_columns, parts.count, &d, err));
    TRY_DONE(add_columns(d, catalog, table, choices, err));

    d->oid = table->oid;
    d->is_partitioned = table->kind == PG_PARTITIONED_TABLE;
    d->num_parts = d->part_names.count = parts.count;
    d->is_aligned = true;
    for (size_t i = 0; i < parts.count; i++) {
        d->is_aligned &= has_order_of(parts.at[i], table);
        d->parts[i] = parts.at[i]->oid;
        if (!(d->part_names.at[i] = arena_strdup(&d->a, parts.at[i]->sql_name))) TRY_DONE(err_memory(err));
    }

    d->membership = catalog->publication_version;
    take_marks(d, table);
    *out = d;
    d = NULL;
done:
    definition_free(d);
    VEC_CLEAR(&parts);
    return rc;
}

/* ---- Comparing ---- */

static bool same_form(const pg_form *a, const pg_form *b) {
    return a->codec == b->codec && a->precision == b->precision && a->scale == b->scale && a->is_array == b->is_array;
}

size_t definition_find(const table_definition *d, int number) {
    for (size_t i = 0; i < d->names.count; i++) {
        if (d->columns[i].number == number) return i;
    }
    return COL_ABSENT;
}

static bool keeps_name(const table_definition *before, size_t was, const table_definition *after, size_t at) {
    return !strcmp(before->names.at[was], after->names.at[at]) &&
           !strcmp(before->schema.children[was].name, after->schema.children[at].name);
}

bool definition_renames_or_drops(const table_definition *before, const table_definition *after) {
    for (size_t i = 0; i < before->names.count; i++) {
        bool stays = i < after->names.count && before->columns[i].number == after->columns[i].number;
        if (!stays || !keeps_name(before, i, after, i)) return true;
    }
    return false;
}

static const char *column_breaks(const table_definition *before, size_t was, const table_definition *after, size_t at) {
    const defined_column *old = &before->columns[was], *now = &after->columns[at];
    if (old->type != now->type || old->shape != now->shape || !same_form(&before->forms[was], &after->forms[at]))
        return "a column's type changed";

    bool keeps_labels = old->num_labels <= now->labels.count &&
                        pg_hash_texts((text_list){old->num_labels, now->labels.at}, 0) == old->labels_hash;
    return keeps_labels ? NULL : "a value of an enum was renamed";
}

/* Where the identity is all the columns, it grows with them. */
static bool keeps_identity(const table_definition *before, const table_definition *after) {
    if (before->is_keyed != after->is_keyed) return false;
    if (!before->is_keyed && before->identity.count == before->names.count &&
        after->identity.count == after->names.count)
        return true;

    bool is_same = before->identity.count == after->identity.count;
    for (size_t i = 0; is_same && i < after->identity.count; i++) {
        size_t was = before->identity.at[i], at = after->identity.at[i];
        is_same = before->columns[was].number == after->columns[at].number &&
                  (!after->is_keyed || keeps_name(before, was, after, at));
    }
    return is_same;
}

const char *definition_breaks(const table_definition *before, const table_definition *after) {
    if (before->oid != after->oid) return "another table has taken its name";
    size_t num_kept = 0;
    for (size_t i = 0; i < before->names.count; i++) {
        int number = before->columns[i].number;
        if (!pg_numbers_have(after->source_columns, number)) continue;
        if (num_kept == after->names.count || after->columns[num_kept].number != number) return "its columns changed";
        const char *reason = column_breaks(before, i, after, num_kept++);
        if (reason) return reason;
    }
    if (!num_kept) return "its columns changed";
    if (before->is_partitioned && !before->is_aligned && definition_renames_or_drops(before, after))
        return "a column was renamed or dropped, and its partitions do not all have their columns in one order";

    /* The stream names columns, so it could confuse a new one with one that came and went. */
    if (after->last_dropped_number > before->last_number) return "its columns changed";
    for (size_t i = num_kept; i < after->names.count; i++) {
        if (after->columns[i].number <= before->last_number) return "its columns changed";
        if (after->columns[i].has_missing_value) return "a column was added with a default";
    }

    if (!keeps_identity(before, after)) return "its key changed";
    if (before->membership != after->membership)
        return after->is_partitioned ? "its partitions changed" : "its entry in the publication changed";

    bool was_rewritten = before->storage.files != after->storage.files &&
                         before->storage.column_versions != after->storage.column_versions;
    return was_rewritten ? "ALTER TABLE may have rewritten its rows" : NULL;
}

static int gone_order(const void *a, const void *b) {
    return ((const gone_column *)a)->number - ((const gone_column *)b)->number;
}

parka_status definition_succeed(const table_definition *before, pg_lsn position, pg_lsn altered_by,
                                table_definition *after, parka_error *err) {
    bool has_settled = before->settles_at && before->settles_at <= position;
    TRY(ARENA_NEW(&after->a, after->gone, before->num_gone + before->names.count, err));
    for (size_t i = 0; !has_settled && i < before->num_gone; i++) after->gone[after->num_gone++] = before->gone[i];
    after->settles_at = MAX(has_settled ? 0 : before->settles_at, altered_by);
    after->was_altered = (!has_settled && before->was_altered) || definition_renames_or_drops(before, after);

    size_t num_kept = after->num_copied = 0;
    for (size_t i = 0; i < before->names.count; i++) {
        const defined_column *column = &before->columns[i];
        if (num_kept < after->names.count && after->columns[num_kept].number == column->number) num_kept++;
        else after->gone[after->num_gone++] = (gone_column){column->number, column->type};
        if (has_settled || i < before->num_copied) after->num_copied = num_kept;
    }
    sort_items(after->gone, after->num_gone, sizeof *after->gone, gone_order);
    return PARKA_OK;
}

bool definition_is_untouched(const table_definition *before, const table_definition *after) {
    if (definition_breaks(before, after) || before->names.count != after->names.count) return false;
    if (definition_renames_or_drops(before, after)) return false;
    for (size_t i = 0; i < before->num_parts; i++) {
        if (strcmp(before->part_names.at[i], after->part_names.at[i]) != 0) return false;
    }
    return before->storage.files == after->storage.files &&
           before->storage.column_versions == after->storage.column_versions;
}

/* ---- As JSON ---- */

json_t *json_of_hash(uint64_t hash) { return json_sprintf("%" PRIx64, hash); }

uint64_t json_hash_at(const json_t *object, const char *key) {
    return strtoull(text_or(json_text_at(object, key), "0"), NULL, 16);
}

static json_int_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* Every commit carries this, so what is zero is left out. */
static json_t *with_number(json_t *object, const char *key, json_int_t number) {
    return number ? json_with_member(object, key, json_integer(number)) : object;
}

static json_t *column_to_json(const table_definition *d, size_t at) {
    const defined_column *column = &d->columns[at];
    const pg_form *form = &d->forms[at];
    json_t *json =
        json_pack("{ss si sI}", "name", d->names.at[at], "number", column->number, "type", (json_int_t)column->type);
    json = with_number(json, "codec", form->codec);
    json = with_number(json, "precision", form->precision);
    json = with_number(json, "scale", form->scale);
    json = with_number(json, "array", form->is_array);
    json = with_number(json, "raw", form->checks_text);
    json = with_number(json, "labels", (json_int_t)column->num_labels);
    if (column->num_labels) json = json_with_member(json, "labels_hash", json_of_hash(column->labels_hash));
    return column->shape ? json_with_member(json, "shape", json_of_hash(column->shape)) : json;
}

static json_t *with_alteration(json_t *json, const table_definition *d) {
    json = with_number(json, "aligned", d->is_partitioned && d->is_aligned);
    json = with_number(json, "altered", d->was_altered);
    if (d->settles_at) json = json_with_member(json, "settles_at", json_of_hash(d->settles_at));
    if (!d->num_gone) return json;

    json_t *gone = json_array();
    for (size_t i = 0; i < d->num_gone; i++)
        gone = json_with_item(gone,
                              json_pack("{si sI}", "number", d->gone[i].number, "type", (json_int_t)d->gone[i].type));
    return json_with_member(json, "gone", gone);
}

json_t *definition_to_json(const table_definition *d) {
    json_t *columns = json_array(), *identity = json_array(), *parts = json_array();
    for (size_t i = 0; i < d->names.count; i++) columns = json_with_item(columns, column_to_json(d, i));
    for (size_t i = 0; i < d->identity.count; i++)
        identity = json_with_item(identity, json_integer((json_int_t)d->identity.at[i]));
    for (size_t i = 0; i < d->num_parts; i++) parts = json_with_item(parts, json_integer(d->parts[i]));

    json_t *json =
        json_pack("{sI so sI si so sb sb so so so so}", "oid", (json_int_t)d->oid, "columns", columns, "copied_columns",
                  (json_int_t)d->num_copied, "last_number", d->last_number, "identity", identity, "keyed", d->is_keyed,
                  "partitioned", d->is_partitioned, "parts", parts, "membership", json_of_hash(d->membership), "files",
                  json_of_hash(d->storage.files), "column_versions", json_of_hash(d->storage.column_versions));
    return with_alteration(json, d);
}

static parka_status refuse_stored(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the table's checkpoint has no valid definition of its source");
}

static parka_status column_from_json(table_definition *d, const json_t *json, parka_error *err) {
    const char *name = json_text_at(json, "name");
    json_int_t codec = number_at(json, "codec"), precision = number_at(json, "precision"),
               scale = number_at(json, "scale");
    if (!name || codec < 0 || codec >= PG_CODECS || scale < 0 || scale > precision || precision > DECIMAL_MAX_DIGITS)
        return refuse_stored(err);

    size_t at = d->names.count++;
    d->forms[at] = (pg_form){(pg_codec)codec, (int32_t)precision, (int32_t)scale, .is_array = number_at(json, "array"),
                             .checks_text = number_at(json, "raw")};
    d->columns[at] = (defined_column){.number = (int)number_at(json, "number"),
                                      .type = (uint32_t)number_at(json, "type"),
                                      .shape = json_hash_at(json, "shape"),
                                      .num_labels = (size_t)number_at(json, "labels"),
                                      .labels_hash = json_hash_at(json, "labels_hash")};
    d->names.at[at] = arena_strdup(&d->a, name);
    return d->names.at[at] ? PARKA_OK : err_memory(err);
}

static parka_status fill_from_json(table_definition *d, const json_t *json, parka_error *err) {
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(json, "columns"), i, item) TRY(column_from_json(d, item, err));
    json_array_foreach(json_object_get(json, "parts"), i, item) d->parts[d->num_parts++] =
        (uint32_t)json_integer_value(item);
    json_array_foreach(json_object_get(json, "identity"), i, item) {
        if ((uint64_t)json_integer_value(item) >= d->names.count) return refuse_stored(err);
        col_set_add(&d->identity, (size_t)json_integer_value(item));
    }
    if (!d->identity.count) return refuse_stored(err);

    const json_t *gone = json_object_get(json, "gone");
    TRY(ARENA_NEW(&d->a, d->gone, json_array_size(gone) + 1, err));
    json_array_foreach(gone, i, item) d->gone[d->num_gone++] =
        (gone_column){(int)number_at(item, "number"), (uint32_t)number_at(item, "type")};
    d->settles_at = json_hash_at(json, "settles_at");
    d->was_altered = number_at(json, "altered");
    d->is_aligned = number_at(json, "aligned");

    d->oid = (uint32_t)number_at(json, "oid");
    d->num_copied = (size_t)number_at(json, "copied_columns");
    d->last_number = (int)number_at(json, "last_number");
    d->is_keyed = json_is_true(json_object_get(json, "keyed"));
    d->is_partitioned = json_is_true(json_object_get(json, "partitioned"));
    d->membership = json_hash_at(json, "membership");
    d->storage = (storage_marks){json_hash_at(json, "files"), json_hash_at(json, "column_versions")};
    return make_schema(d, err);
}

parka_status definition_from_json(mem_pool *mem, const json_t *json, table_definition **out, parka_error *err) {
    table_definition *d = NULL;
    parka_status rc = new_definition(mem, json_array_size(json_object_get(json, "columns")),
                                     json_array_size(json_object_get(json, "parts")), &d, err);
    if (!rc) rc = fill_from_json(d, json, err);
    if (rc) definition_free(d);
    *out = rc ? NULL : d;
    return rc;
}
