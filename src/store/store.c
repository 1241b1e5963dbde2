#include "store/store.h"

#include <ctype.h>

/* Decodes the %XX escapes of a file: URI. */
static void put_decoded(buf *out, const char *text) {
    for (; *text; text++) {
        bool escape = text[0] == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]);
        buf_put_byte(out, escape ? (uint8_t)strtol((char[]){text[1], text[2], 0}, NULL, 16) : (uint8_t)*text);
        if (escape) text += 2;
    }
}

static parka_status path_of_uri(const char *uri, buf *path, parka_error *err) {
    size_t scheme = strspn(uri, "abcdefghijklmnopqrstuvwxyz0123456789+");
    if (!*uri) return err_set(err, PARKA_BAD_INPUT, "the table's path is empty");
    if (text_starts(uri, "file:/") && strstr(uri, "%00"))
        return err_set(err, PARKA_BAD_INPUT, "%s holds a null character, which no path can", uri);

    if (text_starts(uri, "file:///")) put_decoded(path, uri + strlen("file://"));
    else if (text_starts(uri, "file://localhost/")) put_decoded(path, uri + strlen("file://localhost"));
    else if (text_starts(uri, "file://")) return err_set(err, PARKA_UNSUPPORTED, "%s names another host", uri);
    else if (text_starts(uri, "file:/")) put_decoded(path, uri + strlen("file:"));
    else if (scheme && text_starts(uri + scheme, "://"))
        return err_set(err, PARKA_UNSUPPORTED, "%.*s:// storage is not supported: give a local path or s3://",
                       (int)scheme, uri);
    else buf_put_text(path, uri);

    buf_text(path);
    return buf_status(path, err);
}

parka_status store_new(mem_pool *mem, const char *uri, const parka_option *options, size_t num_options, store **out,
                       parka_error *err) {
    if (store_names_s3(uri)) return store_new_s3(mem, uri, options, num_options, out, err);

    buf path = {.mem = mem};
    parka_status rc = path_of_uri(uri, &path, err);
    if (!rc && num_options)
        rc = err_set(err, PARKA_BAD_INPUT, "unknown storage option '%s': a local table takes none",
                     text_or(options->key, ""));
    if (!rc) rc = store_new_local(mem, buf_text(&path), out, err);
    buf_clear(&path);
    return rc;
}

parka_status store_read(store *s, const char *key, buf *out, parka_error *err) {
    io_input *in;
    if (s->ops->read) return s->ops->read(s, key, out, err);
    TRY(s->ops->open(s, key, &in, err));
    parka_status rc = io_read_all(in, out, err);
    io_close(in);
    return rc;
}

parka_status store_remove_tree(store *s, const char *folder, mem_pool *mem, parka_error *err) {
    arena a = {.mem = mem};
    store_listing names;
    parka_status rc = s->ops->list(s, folder, false, &a, &names, err);

    for (size_t i = 0; !rc && i < names.count; i++) {
        const char *key = store_join(&a, folder, names.at[i].name);
        bool is_last_of_run = i + 1 == names.count || names.at[i + 1].is_folder; /* One sync serves a run of files. */
        if (!key) rc = err_memory(err);
        else
            rc = names.at[i].is_folder ? store_remove_tree(s, key, mem, err)
                                       : s->ops->remove(s, key, is_last_of_run, err);
    }

    if (!rc) s->ops->prune(s, folder);
    arena_clear(&a);
    return rc;
}

const store_entry *store_find(const store_listing *listing, const char *name) {
    return listing->count ? bsearch(&name, listing->at, listing->count, sizeof *listing->at, text_order) : NULL;
}

const char *store_join(arena *a, const char *folder, const char *name) {
    return folder && name ? arena_printf(a, "%s%s%s", folder, *folder ? "/" : "", name) : NULL;
}

bool store_key_is_safe(const char *key) {
    for (;; key++) {
        size_t size = strcspn(key, "/");
        if (size <= 2 && strspn(key, ".") == size) return false;
        key += size;
        if (!*key) return true;
    }
}
