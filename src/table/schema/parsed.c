#include "table/schema/parsed.h"

#include <xxhash.h>

#include "format/avro/schema.h"
#include "table/file_cache.h"
#include "table/schema/spark_guard.h"

#define BYTES_PER_CHARACTER 8 /* A guess at what the text and its fields take. */

typedef struct {
    cached_item item;
    arena a;
    const char *json;
    col_field columns;
} parsed_schema;

static void free_parsed(cached_item *self) {
    arena_clear(&((parsed_schema *)self)->a);
    mem_free(self);
}

static parka_status parse(arena *a, const char *json, col_field *out, parka_error *err) {
    const avro_schema *avro;
    parka_status rc = avro_schema_parse(a, span_of_text(json), &avro, err);
    if (!rc) rc = avro_schema_to_field(a, avro, out, err);
    if (!rc) rc = spark_guard_remove(a, out, err);
    return rc ? err_wrap(err, rc, "the table's schema") : PARKA_OK;
}

static parka_status keep(const tbl_env *env, cached_name name, const char *json, const col_field *columns,
                         parka_error *err) {
    parsed_schema *kept;
    TRY(MEM_NEW(env->mem, kept, 1, err));
    *kept = (parsed_schema){.item = {1, free_parsed}, .a.mem = env->mem};
    kept->json = arena_strdup(&kept->a, json);

    parka_status rc = kept->json ? col_field_copy(&kept->a, columns, &kept->columns, err) : err_memory(err);
    if (!rc) file_cache_add(env->files, name, &kept->item, strlen(json) * BYTES_PER_CHARACTER);
    cached_item_release(&kept->item);
    return rc;
}

parka_status schema_parse_columns(const tbl_env *env, arena *a, const char *json, col_field *out, parka_error *err) {
    if (!env->files) return parse(a, json, out, err);
    cached_name name = {NULL, CACHED_SCHEMA, XXH3_64bits(json, strlen(json))};
    parsed_schema *kept = (parsed_schema *)file_cache_find(env->files, name);
    if (!kept) {
        TRY(parse(a, json, out, err));
        return keep(env, name, json, out, err);
    }

    parka_status rc = strcmp(kept->json, json) ? parse(a, json, out, err) : col_field_copy(a, &kept->columns, out, err);
    cached_item_release(&kept->item);
    return rc;
}
