#include "input/folder_listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "input/lake_folders.h"
#include "os/os.h"

enum { MAX_DEPTH = 32 };

/* Whether `part`, which follows a dot in a name, marks the file as temporary. "temp" does so only in the last part,
 * since before a format's suffix it is as likely to be a temperature: oslo.temp.csv. */
static bool is_temporary_part(const char *part) {
    if (!strncasecmp(part, "tmp", 3) || !strncasecmp(part, "inprogress", 10)) return true;
    if (strncasecmp(part, "temp", 4) != 0) return false;
    bool word_goes_on = (uint8_t)((part[4] | 0x20) - 'a') < 26; /* A letter of either case, as in "template". */
    return !word_goes_on && !strchr(part, '.');
}

/* Whether a file or folder of this name is hidden, or by some tool's custom still being written. */
static bool name_is_temporary(const char *name, bool is_folder) {
    static const char *const endings[] = {"~",           ".part",     ".partial",   ".filepart",
                                          ".crdownload", ".download", ".uploading", "._COPYING_",
                                          ".incomplete", ".swp",      ".lock"};
    size_t length = strlen(name);
    if (name[0] == '.') return true;
    if (is_folder && strchr(name, '=')) return false; /* A column's name and value may be anything. */
    if (name[0] == '_' || text_starts(name, "~$") || (name[0] == '#' && name[length - 1] == '#')) return true;

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && !strcasecmp(name + length - size, endings[i])) return true;
    }
    for (const char *dot = name; (dot = strchr(dot, '.'));) {
        if (is_temporary_part(++dot)) return true;
    }
    return false;
}

static bool is_hadoop_marker(const char *name) {
    return !strcmp(name, "_SUCCESS") || (name[0] == '.' && text_ends(name, ".crc"));
}

static folder_file describe(const os_file_status *status) {
    bool has_birth = status->born_ns != 0;
    int64_t modified_ns = status->modified_ns, changed_ns = status->changed_ns, born_ns = status->born_ns;
    int64_t version[] = {(int64_t)status->size, (int64_t)status->inode, modified_ns, changed_ns};
    int64_t identity[] = {(int64_t)status->inode, born_ns}; /* A device's number may differ after a restart. */
    return (folder_file){.size = status->size,
                         .modified_ns = modified_ns,
                         .stamp = XXH3_64bits(version, sizeof version),
                         .identity = XXH3_64bits(identity, sizeof identity),
                         .identity_recurs = !has_birth,
                         .date_is_older = modified_ns < (has_birth ? born_ns : changed_ns)};
}

typedef struct {
    const folder_walker *walker;
    buf path;
    size_t root_bytes;
    store *bucket; /* Rooted at the folder, if that is on S3. */
} folder_cursor;

static parka_status skip(folder_cursor *cursor, const char *reason, parka_error *err) {
    return cursor->walker->skip ? cursor->walker->skip(cursor->walker->context, buf_text(&cursor->path), reason, err)
                                : PARKA_OK;
}

static parka_status take(folder_cursor *cursor, folder_file file, parka_error *err) {
    if (!file.size) return skip(cursor, "it is empty", err);
    file.path = buf_text(&cursor->path);
    file.name = file.path + cursor->root_bytes + 1;
    return cursor->walker->take(cursor->walker->context, &file, err);
}

/* Appends an entry's name to the cursor's path, and says whether the entry is to be visited. */
static parka_status enter(folder_cursor *cursor, const char *name, bool is_folder, bool *wanted, parka_error *err) {
    lake_kind lake = lake_of_entry(buf_text(&cursor->path), name);
    *wanted = false;
    if (lake) return lake_refuse(lake, buf_text(&cursor->path), err);

    buf_printf(&cursor->path, "/%s", name);
    (void)buf_text(&cursor->path);
    TRY(buf_status(&cursor->path, err));
    if (is_hadoop_marker(name)) return PARKA_OK;
    if (name_is_temporary(name, is_folder)) return skip(cursor, "its name is hidden or temporary", err);
    *wanted = true;
    return PARKA_OK;
}

static bool is_own_table(folder_cursor *cursor) {
    text_list tables = cursor->walker->own_tables;
    const char *path = buf_text(&cursor->path);
    for (size_t i = 0; i < tables.count; i++) {
        bool same = cursor->bucket
                        ? text_equal(strstr(tables.at[i], "://"), strstr(path, "://"))
                        : folder_identity(tables.at[i]) && folder_identity(tables.at[i]) == folder_identity(path);
        if (same) return true;
    }
    return false;
}

static parka_status walk(folder_cursor *cursor, unsigned depth, parka_error *err);

/* A link to a file is followed. One to a folder is not, since its files would be read under two names. */
static parka_status visit_local(folder_cursor *cursor, int folder, const char *name, unsigned depth, parka_error *err) {
    os_file_status status;
    bool wanted;
    int fault = os_examine(folder, name, AT_SYMLINK_NOFOLLOW, &status) ? errno : 0;
    if (fault == ENOENT) return PARKA_OK;
    bool is_folder = !fault && S_ISDIR(status.mode);
    TRY(enter(cursor, name, is_folder, &wanted, err));
    if (!wanted) return PARKA_OK;
    if (is_folder) return walk(cursor, depth + 1, err);

    if (!fault && S_ISLNK(status.mode)) fault = os_examine(folder, name, 0, &status) ? errno : 0;
    if (fault == ENOENT) return skip(cursor, "it is a link to nothing", err);
    errno = fault;
    if (fault) return err_system(err, "examine", buf_text(&cursor->path));
    if (S_ISDIR(status.mode)) return skip(cursor, "it is a link to a folder", err);
    return S_ISREG(status.mode) ? take(cursor, describe(&status), err) : skip(cursor, "it is no regular file", err);
}

static parka_status walk_local(folder_cursor *cursor, unsigned depth, parka_error *err) {
    size_t size = cursor->path.size;
    DIR *folder = opendir(buf_text(&cursor->path));
    if (!folder && depth && errno == ENOENT) return PARKA_OK;
    int fd = folder ? dirfd(folder) : -1;
    if (fd < 0) {
        err_system(err, "list", buf_text(&cursor->path));
        if (folder) closedir(folder);
        parka_status code = depth ? PARKA_IO : PARKA_BAD_INPUT;
        if (err) err->code = code;
        return code;
    }

    parka_status rc = PARKA_OK;
    while (!rc) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        cursor->path.size = size;
        if (!entry && errno) rc = err_system(err, "list", buf_text(&cursor->path));
        if (!entry) break;
        bool is_itself_or_parent = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
        if (!is_itself_or_parent) rc = visit_local(cursor, fd, entry->d_name, depth, err);
    }
    closedir(folder);
    return rc;
}

static parka_status visit_object(folder_cursor *cursor, const store_entry *entry, unsigned depth, parka_error *err) {
    bool wanted;
    TRY(enter(cursor, entry->name, entry->is_folder, &wanted, err));
    if (!wanted) return PARKA_OK;
    if (entry->is_folder) return walk(cursor, depth + 1, err);

    uint64_t version[] = {entry->size, (uint64_t)entry->modified_ms, entry->etag_hash};
    folder_file file = {.size = entry->size, .stamp = XXH3_64bits(version, sizeof version)};
    file.modified_ns = (int64_t)((uint64_t)entry->modified_ms * 1000000U);
    return take(cursor, file, err);
}

static parka_status walk_bucket(folder_cursor *cursor, unsigned depth, parka_error *err) {
    arena a = {.mem = cursor->walker->mem};
    store_listing entries = {0};
    size_t size = cursor->path.size;
    const char *key = depth ? buf_text(&cursor->path) + cursor->root_bytes + 1 : "";
    parka_status rc = cursor->bucket->ops->list(cursor->bucket, key, true, &a, &entries, err);
    for (size_t i = 0; !rc && i < entries.count; i++) {
        cursor->path.size = size;
        rc = visit_object(cursor, &entries.at[i], depth, err);
    }
    arena_clear(&a);
    return rc;
}

static parka_status walk(folder_cursor *cursor, unsigned depth, parka_error *err) {
    if (depth > MAX_DEPTH)
        return err_set(err, PARKA_BAD_INPUT, "%s lies more than %d folders deep", buf_text(&cursor->path), MAX_DEPTH);
    if (depth && (cursor->walker->is_flat || is_own_table(cursor))) return PARKA_OK;
    return (cursor->bucket ? walk_bucket : walk_local)(cursor, depth, err);
}

parka_status folder_walk(const folder_walker *walker, parka_error *err) {
    folder_cursor cursor = {walker, {.mem = walker->mem}, strlen(walker->folder), NULL};
    while (cursor.root_bytes > 1 && walker->folder[cursor.root_bytes - 1] == '/') cursor.root_bytes--;
    buf_put(&cursor.path, walker->folder, cursor.root_bytes);
    const char *root = buf_text(&cursor.path);

    parka_status rc = buf_status(&cursor.path, err);
    if (!rc && store_names_s3(root))
        rc = store_new_s3(walker->mem, root, walker->storage.at, walker->storage.count, &cursor.bucket, err);
    if (!rc) rc = walk(&cursor, 0, err);
    store_free(cursor.bucket);
    buf_clear(&cursor.path);
    return rc;
}

uint64_t folder_identity(const char *folder) {
    os_file_status status;
    return os_examine(AT_FDCWD, folder, 0, &status) ? 0 : describe(&status).identity;
}

bool folder_file_is_unchanged(const folder_file *file) {
    os_file_status status;
    if (store_names_s3(file->path)) return true;
    return !os_examine(AT_FDCWD, file->path, 0, &status) && describe(&status).stamp == file->stamp;
}

bool folder_file_is_being_written(const folder_file *file) {
    if (store_names_s3(file->path)) return false;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return errno == EWOULDBLOCK;
    bool busy = os_is_being_written(fd);
    close(fd);
    return busy;
}
