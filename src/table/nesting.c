#include "table/nesting.h"

#include <limits.h>
#include <unistd.h>

#include "table/files/names.h"

/* The search gives up in a vast tree. It is only a courtesy, since a user's file is kept safe by not having a name
 * like Hudi's. */
#define MOST_FOLDERS_SEARCHED 1000

/* Cuts the last part off, and says whether there was one. The first `root_size` bytes stay. */
static bool cut_last_part(char *path, size_t root_size) {
    char *slash = strrchr(path + root_size, '/');
    if (slash) *slash = 0;
    return slash;
}

/* Links are resolved in the part of the path that exists. */
static parka_status find_local_table_above(arena *a, char *path, const char **out, parka_error *err) {
    char real[PATH_MAX];
    bool exists = realpath(path, real);
    bool has_folder = exists && cut_last_part(real, 0);
    while (!exists && cut_last_part(path, 0)) has_folder = exists = realpath(*path ? path : "/", real);

    for (; has_folder; has_folder = cut_last_part(real, 0)) {
        const char *config = arena_printf(a, "%s/" CONFIG_FILE, real);
        if (!config) return err_memory(err);
        if (access(config, F_OK)) continue;
        *out = arena_strdup(a, real);
        return *out ? PARKA_OK : err_memory(err);
    }
    return PARKA_OK;
}

/* Credentials that allow only the table's own prefix cannot see above it, so a failed read is no reason to refuse. */
static parka_status find_remote_table_above(arena *a, char *uri, store_options options, const char **out,
                                            parka_error *err) {
    size_t scheme_size = (size_t)(strstr(uri, "://") - uri) + strlen("://");
    size_t bucket_size = scheme_size + strcspn(uri + scheme_size, "/");
    const char *bucket = arena_strndup(a, uri, bucket_size);
    store *s;
    TRY(bucket ? store_new(a->mem, bucket, options.at, options.count, &s, err) : err_memory(err));

    parka_status rc = PARKA_NOT_FOUND;
    while (rc == PARKA_NOT_FOUND && cut_last_part(uri, bucket_size)) {
        const char *key = store_join(a, uri[bucket_size] ? uri + bucket_size + 1 : "", CONFIG_FILE);
        buf config = {.mem = a->mem};
        rc = key ? store_read(s, key, &config, NULL) : PARKA_NO_MEMORY;
        buf_clear(&config);
    }
    store_free(s);
    if (!rc) *out = uri;
    return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
}

/* `uri` is absolute. Gives NULL if no folder above it is a table's. */
static parka_status find_table_above(arena *a, const char *uri, store_options options, const char **out,
                                     parka_error *err) {
    char *copy = arena_strdup(a, uri);
    *out = NULL;
    if (!copy) return err_memory(err);
    return store_names_s3(uri) ? find_remote_table_above(a, copy, options, out, err)
                               : find_local_table_above(a, copy, out, err);
}

static bool is_data_file(const char *name) {
    return file_name_has_base_format(name) || file_name_parse(name).kind != FILE_OTHER;
}

/* Gives the key of a data file or of another table's .hoodie, nearest first, or NULL. */
static parka_status search_below(store *s, arena *a, const char **out, parka_error *err) {
    const char *folders[MOST_FOLDERS_SEARCHED] = {""};
    *out = NULL;
    for (size_t next = 0, count = 1; next < count; next++) {
        store_listing names;
        parka_status rc = s->ops->list(s, folders[next], false, a, &names, err);
        if (rc && (!next || rc == PARKA_NO_MEMORY)) return rc; /* A deeper one may be private, as lost+found is. */

        for (size_t i = 0; !rc && i < names.count; i++) {
            const store_entry *entry = &names.at[i];
            bool is_metadata = !strcmp(entry->name, ".hoodie");
            if (is_metadata && !next) continue;

            bool is_in_the_way = entry->is_folder ? is_metadata : is_data_file(entry->name);
            if (!is_in_the_way && (!entry->is_folder || count == MOST_FOLDERS_SEARCHED)) continue;
            const char *key = store_join(a, folders[next], entry->name);
            if (!key) return err_memory(err);
            if (is_in_the_way) {
                *out = key;
                return PARKA_OK;
            }
            folders[count++] = key;
        }
    }
    return PARKA_OK;
}

static parka_status check_place(const parka_table *table, arena *a, parka_error *err) {
    store *s = table->env.store;
    const char *above, *below = NULL;
    store_listing own;

    if (strstr(s->uri, "/" HOP_GROUPS_FOLDER "/")) return PARKA_OK;
    TRY(find_table_above(a, s->uri, table->storage_options, &above, err));
    if (!above) TRY(search_below(s, a, &below, err));
    if (!above && !below) return PARKA_OK;

    /* Looked at last, since the files may be those of a writer that has made the table just now. */
    TRY(s->ops->list(s, ".hoodie", false, a, &own, err));
    if (store_find(&own, "hoodie.properties") || store_find(&own, "hoodie.properties.backup")) return PARKA_OK;

    if (above) return err_set(err, PARKA_BAD_INPUT, "cannot create a table at %s, inside the table %s", s->uri, above);
    if (text_ends(below, "/.hoodie")) {
        return err_set(err, PARKA_BAD_INPUT, "cannot create a table at %s, above the table %s/%.*s", s->uri, s->uri,
                       (int)(strlen(below) - strlen("/.hoodie")), below);
    }

    const char *way_out = own.count ? "if they are a table's, put its hoodie.properties back"
                                    : "give the table a folder of its own, and load the files into it";
    return err_set(err, PARKA_BAD_INPUT, "cannot create a table at %s, among data files such as %s; %s", s->uri, below,
                   way_out);
}

parka_status tbl_check_nesting(const parka_table *table, parka_error *err) {
    arena a = {.mem = table->env.mem};
    parka_status rc = check_place(table, &a, err);
    arena_clear(&a);
    return rc;
}

/* Whether an engine could take the file for part of a table. Spark is less strict about a base file's name than we
 * are: sales_2024_01.parquet is enough. */
static bool could_be_table_file(const char *uri) {
    const char *name = strrchr(uri, '/') + 1, *last = strrchr(name, '_');
    bool has_three_parts = last && strchr(name, '_') != last && text_digits(last + 1);
    return (has_three_parts && is_data_file(name)) || file_name_parse(name).kind != FILE_OTHER ||
           strstr(uri, "/.hoodie");
}

static parka_status check_output(arena *a, const char *uri, store_options options, parka_error *err) {
    char real[PATH_MAX];
    const char *table = NULL;
    if (!store_names_s3(uri) && realpath(uri, real)) uri = real;
    else if (!store_names_s3(uri) && *uri != '/' && getcwd(real, sizeof real)) uri = store_join(a, real, uri);
    if (!uri) return err_memory(err);

    if (strchr(uri, '/') && could_be_table_file(uri)) TRY(find_table_above(a, uri, options, &table, err));
    if (!table) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "%s would be taken for a file of the table %s; write it elsewhere", uri,
                   table);
}

parka_status tbl_check_output(mem_pool *mem, const char *uri, store_options options, parka_error *err) {
    arena a = {.mem = mem};
    parka_status rc = check_output(&a, uri, options, err);
    arena_clear(&a);
    return rc;
}
