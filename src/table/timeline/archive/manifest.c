#include "table/timeline/archive/manifest.h"

#include "table/timeline/avro_models.h"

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

static parka_status parse(const tbl_env *env, span text, json_t **out, parka_error *err) {
    TRY(tl_body_parse(env->mem, text, out, err));
    return json_is_array(json_object_get(*out, "files")) ? PARKA_OK : err_set(err, PARKA_CORRUPT, "it lists no files");
}

parka_status tl_manifest_read(const tbl_env *env, const char *folder, long number, arena *a, tl_manifest *out,
                              parka_error *err) {
    const char *key = arena_printf(a, "%s/manifest_%ld", folder, number);
    buf text = {.mem = env->mem};
    json_t *json = NULL;
    parka_status rc = key ? PARKA_OK : err_memory(err);
    *out = (tl_manifest){.number = number};
    if (!rc && number) rc = store_read(env->store, key, &text, err);
    if (!rc && number && (rc = parse(env, buf_span(&text), &json, err))) err_prefix(err, rc, "%s", key);
    if (!rc) rc = list_files(json_object_get(json, "files"), a, out, err);
    json_decref(json);
    buf_clear(&text);
    return rc;
}

/* A manifest is written after its files, so the highest is sound even if a crash or damage has left the version file
 * behind. That file counts if it is ahead: its manifest came after the listing, or is lost. */
parka_status tl_manifest_load(const tbl_env *env, const char *folder, const store_listing *names, arena *a,
                              tl_manifest *out, parka_error *err) {
    const char *key = store_join(a, folder, VERSION_FILE);
    long highest = 0, stated = 0;
    if (!key) return err_memory(err);
    for (size_t i = 0; i < names->count; i++) highest = MAX(highest, tl_manifest_number(names->at[i].name));
    if (store_find(names, VERSION_FILE)) {
        buf text = {.mem = env->mem};
        parka_status rc = store_read(env->store, key, &text, err);
        stated = strtol(buf_text(&text), NULL, 10);
        buf_clear(&text);
        if (rc) return rc;
    }
    parka_status rc = tl_manifest_read(env, folder, MAX(highest, stated), a, out, err);
    out->unannounced = highest > stated;
    return rc == PARKA_NOT_FOUND ? err_wrap(err, rc, "the manifest that %s names", key) : rc;
}

parka_status tl_manifest_announce(const tbl_env *env, const char *folder, const tl_manifest *manifest, arena *a,
                                  parka_error *err) {
    const char *number = arena_printf(a, "%ld", manifest->number), *key = store_join(a, folder, VERSION_FILE);
    return number && key ? env->store->ops->replace(env->store, key, span_of_text(number), err) : err_memory(err);
}

parka_status tl_manifest_publish(const tbl_env *env, const char *folder, tl_manifest *manifest, arena *a,
                                 parka_error *err) {
    store *s = env->store;
    const char *key = arena_printf(a, "%s/manifest_%ld", folder, ++manifest->number);
    buf text = {.mem = env->mem};
    json_t *json = json_pack("{s[]}", "files");
    bool whole = json && key;
    for (const tl_named_file *file = manifest->files; whole && file < manifest->files + manifest->count; file++)
        whole = json_add_to_list(json, "files",
                                 json_pack("{ss sI}", "fileName", file->name, "fileLen", (json_int_t)file->size));
    parka_status rc = json_print_checked(whole ? json : NULL, &text, err);
    if (!rc) rc = s->ops->replace(s, key, buf_span(&text), err);
    json_decref(json);
    buf_clear(&text);
    return rc ? rc : tl_manifest_announce(env, folder, manifest, a, err);
}
