#include "input/list.h"

#include <sys/stat.h>

#include "input/folder_listing.h"
#include "input/lake_folders.h"

enum { MOST_NAMED_SKIPS = 20 };

parka_status input_list_skip(input_list *list, const char *path, const char *reason, parka_error *err) {
    if (list->num_skipped++ >= MOST_NAMED_SKIPS) return notice_add(list->notices, err, "more files were skipped");
    return notice_add(list->notices, err, "%s was skipped, because %s", path, reason);
}

static parka_status skip_listed(void *context, const char *path, const char *reason, parka_error *err) {
    return input_list_skip(context, path, reason, err);
}

static parka_status take_listed(void *context, const folder_file *listed, parka_error *err) {
    input_list *list = context;
    input_file file = {.path = arena_strdup(list->a, listed->path),
                       .storage_options = list->storage,
                       .folder_bytes = (size_t)(listed->name - listed->path)};
    if (!file.path) return err_memory(err);
    VEC_PUSH(&list->files, file);
    return VEC_STATUS(&list->files, err);
}

static parka_status add_folder(input_list *list, const char *folder, size_t *out_count, parka_error *err) {
    size_t first = list->files.count;
    folder_walker walker = {list->a->mem, folder, list->storage, {0}, take_listed, skip_listed, .context = list};
    TRY(lake_check_above(list->a->mem, folder, list->storage, err));
    TRY(folder_walk(&walker, err));

    *out_count = list->files.count - first;
    if (*out_count) sort_items(list->files.at + first, *out_count, sizeof(input_file), text_order);
    return PARKA_OK;
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

/* Refuses a Parquet file that lies inside a table. A shell pattern such as "table/part-*" names a table's files one by
 * one. */
static parka_status check_named_file(input_list *list, const char *path, parka_error *err) {
    if (list->only_inspects || input_format_of_name(path) != TEXT_PARQUET) return PARKA_OK;
    size_t length = folder_length(path);
    if (list->checked && folder_length(list->checked) == length && !strncmp(list->checked, path, length))
        return PARKA_OK;
    list->checked = path;
    return lake_check_above(list->a->mem, path, list->storage, err);
}

static parka_status add_file(input_list *list, const char *path, input_file **out, parka_error *err) {
    input_file file = {.path = path, .storage_options = list->storage};
    VEC_PUSH(&list->files, file);
    TRY(VEC_STATUS(&list->files, err));
    *out = &VEC_LAST(&list->files);
    return PARKA_OK;
}

/* S3 has no folders. A path counts as one if no object has that name, and some have it as their prefix. */
static parka_status add_object(input_list *list, const char *uri, parka_error *err) {
    input_file *file;
    TRY(add_file(list, uri, &file, err));
    parka_status rc = input_file_open(list->a->mem, file, err);
    if (!rc) TRY(input_file_share_scratch(list->a->mem, file, list->scratch, err));
    if (!file->is_missing) return rc ? rc : check_named_file(list, uri, err);

    size_t count;
    parka_error failure;
    list->files.count--;
    parka_status listed = add_folder(list, uri, &count, &failure);
    if (listed) return err_set(err, listed, "%s", failure.message);
    return count ? PARKA_OK : rc;
}

static bool is_folder(const char *path) {
    struct stat status;
    if (store_names_s3(path)) return text_ends(path, "/") || !strchr(strstr(path, "://") + 3, '/');
    return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode);
}

parka_status input_list_add(input_list *list, const char *path, parka_error *err) {
    if (!path) return err_set(err, PARKA_BAD_INPUT, "the path of an input file is NULL");
    if (!(path = arena_strdup(list->a, path))) return err_memory(err);
    if (is_folder(path)) {
        size_t count;
        TRY(add_folder(list, path, &count, err));
        return count ? PARKA_OK : err_set(err, PARKA_BAD_INPUT, "the folder %s has no file to read", path);
    }
    if (store_names_s3(path)) return add_object(list, path, err);

    for (size_t i = 0; !strcmp(path, "-") && i < list->files.count; i++) {
        if (!strcmp(list->files.at[i].path, "-")) return err_set(err, PARKA_BAD_INPUT, "standard input is named twice");
    }
    input_file *file;
    TRY(add_file(list, path, &file, err));
    return check_named_file(list, path, err);
}
