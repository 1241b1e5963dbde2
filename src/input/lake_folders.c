#include "input/lake_folders.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define HUDI_FOLDER ".hoodie"
#define DELTA_FOLDER "_delta_log"
#define ICEBERG_FOLDER "metadata"

/* v3.metadata.json or 00003-<uuid>.metadata.json, either of which may be compressed. */
static bool is_iceberg_metadata(const char *name) {
    return text_digits(name + (name[0] == 'v')) && strstr(name, ".metadata.json");
}

lake_kind lake_of_entry(const char *folder, const char *name) {
    if (!strcmp(name, HUDI_FOLDER)) return LAKE_HUDI;
    if (!strcmp(name, DELTA_FOLDER)) return LAKE_DELTA;
    return text_ends(folder, "/" ICEBERG_FOLDER) && is_iceberg_metadata(name) ? LAKE_ICEBERG : LAKE_NONE;
}

parka_status lake_refuse(lake_kind kind, const char *folder, parka_error *err) {
    static const char *const words[][2] = {
        [LAKE_HUDI] = {"a Hudi", "parka.HudiTable(path).read_snapshot()"},
        [LAKE_DELTA] = {"a Delta", "deltalake.DeltaTable(path).to_pyarrow_dataset().scanner().to_reader()"},
        [LAKE_ICEBERG] = {"an Iceberg", "pyiceberg's table.scan().to_arrow_batch_reader()"},
    };
    size_t length = strlen(folder) - (kind == LAKE_ICEBERG ? strlen("/" ICEBERG_FOLDER) : 0);
    return err_set(err, PARKA_BAD_INPUT,
                   "%.*s is %s table, whose files also hold deleted rows; to load it, give %s to parka.write_hudi in "
                   "Python",
                   (int)length, folder, words[kind][0], words[kind][1]);
}

static lake_kind look_locally(const char *marker, const char *name) {
    if (strcmp(name, ICEBERG_FOLDER) != 0) return access(marker, F_OK) ? LAKE_NONE : lake_of_entry("", name);

    lake_kind kind = LAKE_NONE;
    DIR *folder = opendir(marker);
    if (!folder) return LAKE_NONE;
    for (const struct dirent *entry; !kind && (entry = readdir(folder));)
        kind = is_iceberg_metadata(entry->d_name) ? LAKE_ICEBERG : LAKE_NONE;
    closedir(folder);
    return kind;
}

static parka_status look_in_bucket(store *bucket, const char *key, const char *name, arena *a, lake_kind *out,
                                   parka_error *err) {
    store_listing entries = {0};
    *out = LAKE_NONE;
    if (bucket->ops->list(bucket, key, false, a, &entries, NULL) == PARKA_NO_MEMORY) return err_memory(err);

    if (entries.count) *out = lake_of_entry("", name);
    for (size_t i = 0; !*out && i < entries.count; i++)
        *out = is_iceberg_metadata(entries.at[i].name) ? LAKE_ICEBERG : LAKE_NONE;
    return PARKA_OK;
}

/* Looks for a table's metadata in each folder above `path`, which it cuts short in place, down to its first
 * `top_bytes`. `bucket` is NULL for a local path. */
static parka_status climb(char *path, size_t top_bytes, store *bucket, arena *a, parka_error *err) {
    static const char *const names[] = {HUDI_FOLDER, DELTA_FOLDER, ICEBERG_FOLDER};
    for (char *slash; (slash = strrchr(path + top_bytes, '/'));) {
        /* No table keeps rows in a hidden folder. */
        if (slash[1] == '.') return PARKA_OK;
        *slash = 0;

        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *marker = arena_printf(a, "%s/%s", path, names[i]);
            lake_kind kind;
            if (!marker) return err_memory(err);
            if (bucket) TRY(look_in_bucket(bucket, marker + top_bytes + 1, names[i], a, &kind, err));
            else kind = look_locally(marker, names[i]);
            if (kind) return lake_refuse(kind, kind == LAKE_ICEBERG ? marker : path, err);
        }
    }
    return PARKA_OK;
}

static parka_status climb_in_bucket(const char *uri, store_options storage, arena *a, parka_error *err) {
    const char *name = strstr(uri, "://") + 3;
    size_t top_bytes = (size_t)(name - uri) + strcspn(name, "/");
    char *top = arena_strndup(a, uri, top_bytes), *path = arena_strdup(a, uri);
    if (!top || !path) return err_memory(err);

    store *bucket;
    TRY(store_new_s3(a->mem, top, storage.at, storage.count, &bucket, err));
    parka_status rc = climb(path, top_bytes, bucket, a, err);
    store_free(bucket);
    return rc;
}

parka_status lake_check_above(mem_pool *mem, const char *path, store_options storage, parka_error *err) {
    arena a = {.mem = mem};
    char real[PATH_MAX];
    parka_status rc = PARKA_OK;
    if (store_names_s3(path)) rc = climb_in_bucket(path, storage, &a, err);
    else if (realpath(path, real)) rc = climb(real, 0, NULL, &a, err);
    arena_clear(&a);
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "cannot read %s", path) : rc;
}
