/* Makes one table's folder as private as another's. Whoever cannot enter the folder can read nothing in it, so the
 * modes of the files inside, which follow the umask, do not matter. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "os/os.h"
#include "store/local/local.h"

#define OPEN_TO_OTHERS (S_IRWXG | S_IRWXO)

typedef struct {
    struct stat status;
    os_acl acl;
} folder_access;

static parka_status read_access(const char *path, folder_access *out, parka_error *err) {
    if (stat(path, &out->status)) return err_system(err, "examine", path);
    return os_acl_read(path, &out->acl) ? err_system(err, "read the ACL of", path) : PARKA_OK;
}

static bool same_acl(const folder_access *a, const folder_access *b) { return os_acl_equal(&a->acl, &b->acl); }

/* `gate` is a folder above the table, which a reader must also get through. `needed` is the permission that this takes,
 * as a bit of the class "others". Removes from `wanted` each class of users in which someone would be stopped at the
 * gate. */
static void narrow_by(const char *gate, mode_t needed, folder_access *wanted) {
    folder_access found;
    mode_t allowed = 0;
    if (!read_access(gate, &found, NULL)) {
        bool acl_agrees = !found.acl.size || same_acl(&found, wanted);
        bool admits_group = acl_agrees && (found.status.st_mode & needed << 3);
        bool is_same_group = found.status.st_gid == wanted->status.st_gid && same_acl(&found, wanted);
        if (admits_group && is_same_group) allowed = S_IRWXG;
        if (admits_group && (found.status.st_mode & needed)) allowed = OPEN_TO_OTHERS;
    }
    wanted->status.st_mode &= allowed | ~(mode_t)OPEN_TO_OTHERS;
}

/* Finds the access for the folder `path` that admits only users who can read the table at `model`. */
static parka_status find_wanted(const char *model, const char *path, folder_access *out, parka_error *err) {
    char gate[PATH_MAX], own[PATH_MAX];
    if (!realpath(model, gate) || !realpath(path, own)) return err_system(err, "find", path);
    TRY(read_access(gate, out, err));

    /* Look at each folder above the model, up to the first that is also above `path` and so guards both. */
    for (char *slash; (slash = strrchr(gate, '/')) && slash != gate;) {
        *slash = 0;
        if (text_starts(own, gate) && own[strlen(gate)] == '/') break;
        narrow_by(gate, S_IXOTH, out);
    }

    /* A table may also be private by the modes of its files alone. */
    struct stat properties;
    (void)snprintf(gate, sizeof gate, "%.4000s/.hoodie/hoodie.properties", model);
    if (stat(gate, &properties)) return err_system(err, "examine", gate);
    if (!(properties.st_mode & S_IROTH)) out->status.st_mode &= ~(mode_t)S_IRWXO;
    if (!(properties.st_mode & (S_IRGRP | S_IROTH))) out->status.st_mode &= ~(mode_t)S_IRWXG;
    return PARKA_OK;
}

static bool is_as_private(const folder_access *found, const folder_access *wanted) {
    mode_t open = found->status.st_mode & OPEN_TO_OTHERS, wanted_mode = wanted->status.st_mode;
    if (!open) return true;

    /* Which Unix group owns the folder matters only if its members may do more, or less, than the others. */
    bool members_may_do_more = (open & S_IRWXG) >> 3 & ~(wanted_mode & S_IRWXO);
    bool others_may_do_more = open & S_IRWXO & ~(wanted_mode >> 3);
    bool gid_agrees = found->status.st_gid == wanted->status.st_gid || !(members_may_do_more || others_may_do_more);
    return !(open & ~wanted_mode) && gid_agrees && same_acl(found, wanted);
}

/* A folder that holds other things too, such as /tmp, is not ours to close. */
static bool is_only_for_a_table(const char *path) {
    bool is_empty = true, is_table = false;
    DIR *dir = opendir(path);
    if (!dir) return false;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        is_table |= !strcmp(entry->d_name, ".hoodie");
        is_empty &= !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
    }
    closedir(dir);
    return is_empty || is_table;
}

/* Closes the folder first, and opens it again only once its owners and ACL are the table's. The mode never grants more
 * than `most`. */
static void copy_access(const char *path, const folder_access *wanted, mode_t most) {
    if (chmod(path, S_IRWXU) || chown(path, geteuid() ? (uid_t)-1 : wanted->status.st_uid, wanted->status.st_gid))
        return;

    mode_t mode = wanted->status.st_mode & (most | S_ISGID);
    bool has_acl = wanted->acl.size && (mode & OPEN_TO_OTHERS);
    if (!os_acl_write(path, has_acl ? &wanted->acl : NULL)) chmod(path, mode | S_IRWXU);
}

parka_status store_keep_private(const store *s, const store *model, parka_error *err) {
    const char *path = s->uri;
    folder_access found, wanted = {.status = {.st_mode = S_IRWXU, .st_uid = geteuid(), .st_gid = getegid()}};
    if (store_is_remote(s)) return PARKA_OK;

    TRY(local_make_parent(path, err));
    bool is_new = !mkdir(path, S_IRWXU);
    if (!is_new && errno != EEXIST) return err_system(err, "make the folder", path);
    if (is_new) TRY(local_sync_parent(path, err));

    if (!store_is_remote(model)) TRY(find_wanted(model->uri, path, &wanted, err));
    TRY(read_access(path, &found, err));
    if (!is_new && is_as_private(&found, &wanted)) return PARKA_OK;

    if (is_only_for_a_table(path)) copy_access(path, &wanted, is_new ? OPEN_TO_OTHERS : found.status.st_mode);
    TRY(read_access(path, &found, err));
    if (is_as_private(&found, &wanted)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "%s is open to users who cannot read %s, and parka cannot close it; change its mode, or name "
                   "another place",
                   path, model->uri);
}
