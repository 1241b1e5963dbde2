/* None of these queries takes a lock on a user's table, so none waits for an ALTER TABLE. */
#include "postgres/catalog.h"

/* Oids below 16384 are the system's. */
#define USER_TABLE "c.oid >= 16384 AND c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't'"
#define SUM_OF(alias) "SELECT concat(count(*), ':', sum(hashtextextended(" alias ".xmin::text, 0)))"

static const char version_query[] =
    "SELECT concat_ws(' ',"
    " (" SUM_OF(
        "c") " FROM pg_class c WHERE c.oid >= 16384 AND c.relpersistence <> 't'),"
             " (" SUM_OF(
                 "a") " FROM pg_attribute a WHERE a.attrelid >= 16384 AND a.attnum > 0),"
                      " (" SUM_OF(
                          "i") " FROM pg_index i WHERE i.indrelid >= 16384),"
                               " (" SUM_OF("i") " FROM pg_inherits i), (" SUM_OF("e") " FROM pg_enum e), (" SUM_OF(
                                   "n") " FROM pg_namespace n),"
                                        " (" SUM_OF("p") " FROM pg_publication p), (" SUM_OF(
                                            "r") " FROM pg_publication_rel r),"
                                                 " (" SUM_OF("m") " FROM pg_auth_members m),"
                                                                  " (SELECT concat(rolsuper, rolbypassrls, rolinherit) "
                                                                  "FROM pg_roles WHERE rolname = current_user)),"
                                                                  " quote_ident(current_user)";

static const char tables_query[] =
    "SELECT c.oid, n.nspname, c.relname, format('%%I.%%I', n.nspname, c.relname), c.relkind, c.relpersistence = 'p',"
    " c.relfilenode, c.relnatts, c.relreplident, i.inhparent, i.xmin, quote_ident(pg_get_userbyid(c.relowner)),"
    " quote_ident(n.nspname), pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'),"
    " c.relrowsecurity AND row_security_active(c.oid), r.oid, %s,"
    " array_to_string(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition), ' ')"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " LEFT JOIN pg_inherits i ON c.relispartition AND i.inhrelid = c.oid"
    " LEFT JOIN pg_publication_rel r ON r.prrelid = c.oid"
    "  AND r.prpubid = (SELECT oid FROM pg_publication WHERE pubname = '%s')"
    " WHERE " USER_TABLE " AND n.nspname <> 'information_schema' ORDER BY c.oid";

static const char columns_query[] =
    "SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.xmin, a.atttypmod, a.attndims, a.attgenerated,"
    " a.atthasmissing, has_column_privilege(c.oid, a.attnum, 'SELECT')"
    " FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid"
    " WHERE " USER_TABLE " AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum";

static const char indexes_query[] =
    "SELECT indrelid, indisprimary, indisreplident, indimmediate, indkey, indnkeyatts FROM pg_index"
    " WHERE indrelid >= 16384 AND (indisprimary OR indisreplident) AND indisvalid AND indislive";

/* The types of the tables' columns, and those that they are made of. The text of money depends on a setting. */
#define TYPE_PARTS                                                                                                     \
    "ARRAY[t.typbasetype, t.typelem] || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, %s))"          \
    " || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped"      \
    " ORDER BY attnum)"
static const char types_query[] =
    "WITH RECURSIVE used (oid) AS (SELECT a.atttypid FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid"
    "  WHERE " USER_TABLE " AND a.attnum > 0"
    " UNION SELECT unnest(" TYPE_PARTS ") FROM used JOIN pg_type t USING (oid))"
    " SELECT t.oid, t.typtype, t.typbasetype, t.typtypmod,"
    " CASE WHEN t.typoutput = 'array_out'::regproc AND t.typtype = 'b' AND t.typdelim = ',' THEN t.typelem END,"
    " array_to_string(" TYPE_PARTS ", ' '),"
    " CASE WHEN t.oid = 'money'::regtype THEN current_setting('lc_monetary') ELSE (SELECT string_agg(attnum::text, ' '"
    "  ORDER BY attnum) FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) END"
    " FROM used JOIN pg_type t USING (oid) ORDER BY t.oid";

static const char labels_query[] = "SELECT enumtypid, enumlabel FROM pg_enum ORDER BY enumtypid, oid";

static const char publication_query[] =
    "SELECT xmin, pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot%s"
    " FROM pg_publication WHERE pubname = '%s'";

typedef struct {
    pg_catalog *catalog;
    PGresult *result;
    bool lacks_memory;
} loader;

static const char *keep_text(loader *l, size_t row, int column) {
    const char *text = arena_strdup(&l->catalog->a, pg_text(l->result, row, column));
    l->lacks_memory |= !text;
    return text;
}

static uint32_t oid_at(const loader *l, size_t row, int column) { return (uint32_t)pg_integer(l->result, row, column); }

static void *keep_items(loader *l, size_t count, size_t size) {
    void *items = arena_alloc(&l->catalog->a, count + 1, size);
    l->lacks_memory |= !items;
    return items;
}

/* Reads up to `most` numbers from text such as "1 3". */
static pg_numbers keep_numbers(loader *l, const char *text, size_t most) {
    pg_numbers numbers = {.at = *text ? keep_items(l, strlen(text), sizeof(int)) : NULL};
    for (char *end; numbers.at && *text && numbers.count < most; text = end) {
        int number = (int)strtol(text, &end, 10);
        if (end == text) break;
        numbers.at[numbers.count++] = number;
    }
    return numbers;
}

/* How many rows from `first` on have the same first column. */
static size_t count_run(const loader *l, size_t first) {
    size_t end = first + 1;
    while (end < pg_count_rows(l->result) && oid_at(l, end, 0) == oid_at(l, first, 0)) end++;
    return end - first;
}

static void take_tables(loader *l) {
    pg_catalog *catalog = l->catalog;
    const PGresult *r = l->result;
    if (!(catalog->tables = keep_items(l, pg_count_rows(r), sizeof(pg_table)))) return;
    catalog->num_tables = pg_count_rows(r);

    for (size_t row = 0; row < catalog->num_tables; row++) {
        catalog->tables[row] = (pg_table){
            .oid = oid_at(l, row, 0),
            .schema = keep_text(l, row, 1),
            .name = keep_text(l, row, 2),
            .sql_name = keep_text(l, row, 3),
            .kind = (pg_table_kind)*pg_text(r, row, 4),
            .is_logged = pg_flag(r, row, 5),
            .file = oid_at(l, row, 6),
            .last_number = (int)pg_integer(r, row, 7),
            .identity = (pg_identity)*pg_text(r, row, 8),
            .parent = oid_at(l, row, 9),
            .attached_version = oid_at(l, row, 10),
            .sql_owner = keep_text(l, row, 11),
            .sql_schema = keep_text(l, row, 12),
            .is_owned = pg_flag(r, row, 13),
            .is_reachable = pg_flag(r, row, 14),
            .hides_rows = pg_flag(r, row, 15),
            .publication_entry = oid_at(l, row, 16),
            .published_columns = keep_numbers(l, pg_text(r, row, 17), SIZE_MAX),
            .inherits = keep_numbers(l, pg_text(r, row, 18), SIZE_MAX),
        };
    }

    for (size_t i = catalog->num_tables; i-- > 0;) {
        pg_table *partition = &catalog->tables[i], *parent = (pg_table *)pg_catalog_table(catalog, partition->parent);
        if (!parent) continue;
        partition->next_partition = parent->first_partition;
        parent->first_partition = partition;
    }
}

static void take_columns(loader *l) {
    const PGresult *r = l->result;
    for (size_t first = 0, count; first < pg_count_rows(r); first += count) {
        count = count_run(l, first);
        pg_table *table = (pg_table *)pg_catalog_table(l->catalog, oid_at(l, first, 0));
        if (!table || !(table->columns = keep_items(l, count, sizeof(pg_column)))) continue;

        for (size_t row = first; row < first + count; row++) {
            table->columns[table->num_columns++] = (pg_column){
                .number = (int)pg_integer(r, row, 1),
                .name = keep_text(l, row, 2),
                .type = oid_at(l, row, 3),
                .version = oid_at(l, row, 4),
                .modifier = (int32_t)pg_integer(r, row, 5),
                .dimensions = (int)pg_integer(r, row, 6),
                .generated = *pg_text(r, row, 7),
                .has_missing_value = pg_flag(r, row, 8),
                .is_readable = pg_flag(r, row, 9),
            };
        }
    }
}

static void take_indexes(loader *l) {
    const PGresult *r = l->result;
    for (size_t row = 0; row < pg_count_rows(r); row++) {
        pg_table *table = (pg_table *)pg_catalog_table(l->catalog, oid_at(l, row, 0));
        if (!table) continue;

        pg_numbers key = keep_numbers(l, pg_text(r, row, 4), (size_t)pg_integer(r, row, 5));
        bool is_primary = pg_flag(r, row, 1), is_identity = pg_flag(r, row, 2), is_immediate = pg_flag(r, row, 3);
        table->has_deferrable_key |= is_primary && !is_immediate;
        if (is_primary && is_immediate) table->primary_key = key;
        if (is_identity && is_immediate) table->identity_index = key;
    }
}

static void take_types(loader *l) {
    pg_catalog *catalog = l->catalog;
    const PGresult *r = l->result;
    if (!(catalog->types = keep_items(l, pg_count_rows(r), sizeof(pg_type)))) return;
    catalog->num_types = pg_count_rows(r);

    for (size_t row = 0; row < catalog->num_types; row++) {
        catalog->types[row] = (pg_type){
            .oid = oid_at(l, row, 0),
            .kind = *pg_text(r, row, 1),
            .base = oid_at(l, row, 2),
            .base_modifier = (int32_t)pg_integer(r, row, 3),
            .element = oid_at(l, row, 4),
            .parts = keep_text(l, row, 5),
            .shape = keep_text(l, row, 6),
        };
    }
}

static void take_labels(loader *l) {
    for (size_t first = 0, count; first < pg_count_rows(l->result); first += count) {
        count = count_run(l, first);
        pg_type *type = (pg_type *)pg_catalog_type(l->catalog, oid_at(l, first, 0));
        if (!type || !(type->labels.at = keep_items(l, count, sizeof(char *)))) continue;
        for (size_t row = first; row < first + count; row++)
            type->labels.at[type->labels.count++] = keep_text(l, row, 1);
    }
}

static void take_publication(loader *l) {
    if (!pg_count_rows(l->result)) return;
    l->catalog->publication_version = oid_at(l, 0, 0);
    l->catalog->publishes_everything = pg_flag(l->result, 0, 1);
}

static void take_version(loader *l) {
    l->catalog->version = keep_text(l, 0, 0);
    l->catalog->sql_user = keep_text(l, 0, 1);
}

/* `rc` is the status of the query that filled the loader's result. */
static parka_status take(loader *l, parka_status rc, void (*take_rows)(loader *), parka_error *err) {
    if (rc) return rc;
    take_rows(l);
    pg_result_free(l->result);
    return l->lacks_memory ? err_memory(err) : PARKA_OK;
}

static parka_status load(pg_connection *c, const char *publication, pg_catalog *catalog, parka_error *err) {
    loader l = {.catalog = catalog};
    PGresult **r = &l.result;

    /* A row filter would hide changes. It reads as a list of columns that no table has, so the entry is made anew. */
    const char *column_list =
        c->version >= 150000 ? "CASE WHEN r.prqual IS NULL THEN r.prattrs::text ELSE '0' END" : "''";
    const char *multirange = c->version >= 140000 ? "rngmultitypid" : "rngtypid";
    const char *generated = c->version >= 180000 ? " AND pubgencols = 's'" : "";

    TRY(pg_run(c, NULL, err, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
    TRY(take(&l, pg_run(c, r, err, version_query), take_version, err));
    TRY(take(&l, pg_run(c, r, err, tables_query, column_list, publication), take_tables, err));
    TRY(take(&l, pg_run(c, r, err, columns_query), take_columns, err));
    TRY(take(&l, pg_run(c, r, err, indexes_query), take_indexes, err));
    TRY(take(&l, pg_run(c, r, err, types_query, multirange, multirange), take_types, err));
    TRY(take(&l, pg_run(c, r, err, labels_query), take_labels, err));
    TRY(take(&l, pg_run(c, r, err, publication_query, generated, publication), take_publication, err));
    return pg_run(c, NULL, err, "COMMIT");
}

parka_status pg_catalog_refresh(pg_connection *c, const char *publication, pg_catalog *catalog, bool *out_changed,
                                parka_error *err) {
    *out_changed = true;
    if (catalog->version) {
        PGresult *result;
        TRY(pg_run(c, &result, err, version_query));
        *out_changed = strcmp(pg_text(result, 0, 0), catalog->version) != 0;
        pg_result_free(result);
        if (!*out_changed) return PARKA_OK;
    }

    pg_catalog_clear(catalog);
    *catalog = (pg_catalog){.a.mem = c->server.mem, .server_version = c->version, .text_is_raw = c->text_is_raw};
    parka_status rc = load(c, publication, catalog, err);
    if (rc) pg_catalog_clear(catalog);
    return rc;
}

void pg_catalog_clear(pg_catalog *catalog) {
    arena_clear(&catalog->a);
    *catalog = (pg_catalog){0};
}

/* For structs that start with an oid. */
static int oid_order(const void *a, const void *b) { return ORDER(*(const uint32_t *)a, *(const uint32_t *)b); }

const pg_table *pg_catalog_table(const pg_catalog *catalog, uint32_t oid) {
    return catalog->num_tables ? bsearch(&oid, catalog->tables, catalog->num_tables, sizeof(pg_table), oid_order)
                               : NULL;
}

const pg_type *pg_catalog_type(const pg_catalog *catalog, uint32_t oid) {
    return catalog->num_types ? bsearch(&oid, catalog->types, catalog->num_types, sizeof(pg_type), oid_order) : NULL;
}

const pg_column *pg_column_numbered(const pg_table *table, int number) {
    for (size_t i = 0; i < table->num_columns; i++) {
        if (table->columns[i].number == number) return &table->columns[i];
    }
    return NULL;
}

const pg_column *pg_column_named(const pg_table *table, const char *name) {
    for (size_t i = 0; i < table->num_columns; i++) {
        if (!strcmp(table->columns[i].name, name)) return &table->columns[i];
    }
    return NULL;
}

bool pg_numbers_have(pg_numbers numbers, int number) {
    for (size_t i = 0; i < numbers.count; i++) {
        if (numbers.at[i] == number) return true;
    }
    return false;
}
