#include "table/manifest.h"

#include "table/models.h"

#define VERSION_FILE "_version_"

long tl_manifest_number(const char *name) {
    if (!text_starts(name, "manifest_")) return 0;
    const char *digits = name + strlen("manifest_");
    return digits[text_digits(digits)] ? 0 : strtol(digits, NULL, 10);
}

static parka_status list_files(const json_t *files, arena *a, tl_manifest *out, parka_error *err) {
    TRY(ARENA_NEW(a, out->files, json_array_size(files) + 1, err));
    for (; out->count < json_array_size(files); out->count++) {
        const json_t *entry = json_array_get(files, out->count);
        tl_named_file *file = &out->files[out->count];
        file->name = arena_strdup(a, text_or(json_text_at(entry, "fileName"), ""));
        file->size = (uint64_t)json_integer_value(json_object_get(entry, "fileLen"));
        if (!file->name) return err_memory(err);
    }
    return PARKA_OK;
}

parka_status tl_manifest_read(const tbl_env *env, const char *folder, long number, arena *a, tl_manifest *out,
                              parka_error *err) {
    const char *key = arena_printf(a, "%s/manifest_%ld", folder, number);
    buf text = {.mem = env->mem};
    json_t *json = NULL;
    parka_status rc = key ? PARKA_OK : err_memory(err);
    *out = (tl_manifest){.number = number};
    if (!rc && number) rc = store_read(env->store, key, &text, err);
    if (!rc && (rc = tl_body_parse(env->mem, buf_span(&text), &json, err))) err_prefix(err, rc, "%s", key);
    if (!rc) rc = list_files(json_object_get(json, "files"), a, out, err);
    json_decref(json);
    buf_clear(&text);
    return rc;
}

/* While Hudi replaces the version file, the highest manifest counts. */
parka_status tl_manifest_load(const tbl_env *env, const char *folder, const store_listing *names, arena *a,
                              tl_manifest *out, parka_error *err) {
    long number = 0;
    for (size_t i = 0; i < names->count; i++) number = MAX(number, tl_manifest_number(names->at[i].name));
    if (store_find(names, VERSION_FILE)) {
        buf text = {.mem = env->mem};
        const char *key = store_join(a, folder, VERSION_FILE);
        parka_status rc = key ? store_read(env->store, key, &text, err) : err_memory(err);
        if (!rc && text_digits(buf_text(&text))) number = strtol(buf_text(&text), NULL, 10);
        buf_clear(&text);
        if (rc) return rc;
    }
    return tl_manifest_read(env, folder, number, a, out, err);
}

parka_status tl_manifest_publish(const tbl_env *env, const char *folder, tl_manifest *manifest, arena *a,
                                 parka_error *err) {
    store *s = env->store;
    const char *number = arena_printf(a, "%ld", ++manifest->number);
    const char *key = arena_printf(a, "%s/manifest_%ld", folder, manifest->number),
               *version = store_join(a, folder, VERSION_FILE);
    buf text = {.mem = env->mem};
    buf_put_text(&text, "{\"files\":[");
    for (size_t i = 0; i < manifest->count; i++) {
        buf_printf(&text, "%s{\"fileName\":\"%s\",\"fileLen\":%llu}", i ? "," : "", manifest->files[i].name,
                   (unsigned long long)manifest->files[i].size);
    }
    buf_put_text(&text, "]}");
    /* A crash may have left a manifest of this number that never became current. */
    parka_status rc =
        !number || !key || !version || text.failed ? err_memory(err) : s->ops->replace(s, key, buf_span(&text), err);
    buf_clear(&text);
    return rc ? rc : s->ops->replace(s, version, span_of_text(number), err);
}
