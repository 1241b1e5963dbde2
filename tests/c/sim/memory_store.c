/* store.h over a disk in memory. As in an object store, a folder exists while a file is in it. What stays open comes
 * from the handle's pool, so a file or lease that is never closed shows as a leak. */
#include <stdio.h>

#include "sim/process.h"

#include "table/lock.h"

#define KEY_SIZE 256

typedef struct {
    union {
        io_input input;
        store_upload upload;
        store_lease lease;
    } as;
    process *owner;
    disk_content *content;
    char key[KEY_SIZE];
} open_file;

static disk *disk_of(store *self) { return ((process *)self)->disk; }

static parka_status enter(store *self, const char *key, parka_error *err) {
    if (*key && !store_key_is_safe(key)) return err_set(err, PARKA_CORRUPT, "the path '%s' leaves the table", key);
    return process_enter_call((process *)self, key, err);
}

/* For a call that changes the file. */
static parka_status enter_fenced(store *self, const char *key, parka_error *err) {
    const process *p = (process *)self;
    TRY(enter(self, key, err));
    bool was_evicted = p->lock && disk_find(p->disk, LOCK_FILE) != p->lock;
    if (!was_evicted || !(text_starts(key, ".hoodie/") || text_ends(key, ".hoodie_partition_metadata")))
        return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "this process lost the lock");
}

static parka_status leave(store *self, parka_error *err) { return process_leave_call((process *)self, err); }
static parka_status taken(const char *key, parka_error *err) { return err_set(err, PARKA_EXISTS, "%s exists", key); }

static parka_status new_open_file(store *self, const char *key, open_file **out, parka_error *err) {
    process *p = (process *)self;
    TRY(MEM_NEW(p->table->env.mem, *out, 1, err));
    (*out)->owner = p;
    (void)snprintf((*out)->key, KEY_SIZE, "%s", key);
    return PARKA_OK;
}

/* Ends the call that opens the file, and frees the file if that fails. */
static parka_status hold(open_file *file, disk_content *content, parka_error *err) {
    parka_status rc = process_leave_call(file->owner, err);
    if (rc) mem_free(file);
    else (file->content = content)->references++;
    return rc;
}

static void let_go(open_file *file) {
    disk_content_release(file->content);
    mem_free(file);
}

static parka_status input_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const open_file *file = (open_file *)self;
    TRY(process_enter_call(file->owner, NULL, err));
    if (offset + size > file->content->bytes.size) return err_set(err, PARKA_IO, "%s is too short", file->key);
    if (file->owner->hooks.read) file->owner->hooks.read(file->owner, file->key, size);
    if (size) memcpy(into, file->content->bytes.data + offset, size);
    return process_leave_call(file->owner, err);
}

static void input_close(io_input *self) { let_go((open_file *)self); }

static parka_status memory_open(store *self, const char *key, io_input **out, parka_error *err) {
    open_file *file;
    TRY(enter(self, key, err));
    disk_content *content = disk_find(disk_of(self), key);
    if (!content) return err_set(err, PARKA_NOT_FOUND, "cannot open %s: no such file", key);
    TRY(new_open_file(self, key, &file, err));
    TRY(hold(file, content, err));
    file->as.input = (io_input){.size = content->bytes.size, .read = input_read, .close = input_close};
    *out = &file->as.input;
    return PARKA_OK;
}

static parka_status put_whole(store *self, const char *key, span bytes, parka_error *err) {
    process *p = (process *)self;
    disk_put(p->disk, key, bytes)->durable = true;
    if (p->hooks.created) p->hooks.created(p, key, bytes);
    return leave(self, err);
}

static parka_status memory_create(store *self, const char *key, span bytes, parka_error *err) {
    TRY(enter_fenced(self, key, err));
    return disk_find(disk_of(self), key) ? taken(key, err) : put_whole(self, key, bytes, err);
}

static parka_status memory_replace(store *self, const char *key, span bytes, parka_error *err) {
    TRY(enter_fenced(self, key, err));
    return put_whole(self, key, bytes, err);
}

/* A finished file never changes, so a copy is as good as a link. */
static parka_status memory_link(store *self, const char *key, const char *link_key, bool durably, parka_error *err) {
    (void)durably;
    TRY(enter(self, link_key, err));
    const disk_content *content = disk_find(disk_of(self), key);
    if (!content) return err_set(err, PARKA_NOT_FOUND, "cannot link %s: no such file", key);
    disk_put(disk_of(self), link_key, buf_span(&content->bytes))->durable = content->durable;
    return leave(self, err);
}

static parka_status upload_append(io_output *self, span bytes, parka_error *err) {
    const open_file *file = (open_file *)self;
    TRY(process_enter_call(file->owner, NULL, err));
    buf_put_span(&file->content->bytes, bytes);
    file->owner->disk->changes++;
    return process_leave_call(file->owner, err);
}

static parka_status upload_sync(store_upload *self, parka_error *err) {
    const open_file *file = (open_file *)self;
    TRY(process_enter_call(file->owner, file->key, err));
    file->content->durable = !file->owner->disk->ignores_sync;
    file->owner->disk->changes++;
    return process_leave_call(file->owner, err);
}

static void upload_close(store_upload *self) { let_go((open_file *)self); }

static parka_status memory_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    open_file *file;
    TRY(enter(self, key, err));
    if (disk_find(disk_of(self), key)) return taken(key, err);
    TRY(new_open_file(self, key, &file, err));
    TRY(hold(file, disk_put(disk_of(self), key, (span){0}), err));
    file->as.upload = (store_upload){{upload_append}, upload_sync, upload_close};
    *out = &file->as.upload;
    return PARKA_OK;
}

static parka_status memory_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                                parka_error *err) {
    char prefix[KEY_SIZE];
    size_t prefix_size = (size_t)snprintf(prefix, sizeof prefix, "%s%s", folder, *folder ? "/" : "");
    *out = (store_listing){0};
    TRY(enter(self, folder, err));
    const disk_file *first = disk_seek(disk_of(self), prefix), *end = first;
    while (end < disk_end(disk_of(self)) && !strncmp(end->key, prefix, prefix_size)) end++;
    store_listing found = {0};
    TRY(ARENA_NEW(a, found.at, (size_t)(end - first) + 1, err));
    for (const disk_file *file = first; file < end; file++) {
        const char *name = file->key + prefix_size;
        size_t size = strcspn(name, "/");
        const store_entry *last = found.count ? &found.at[found.count - 1] : NULL;
        if (file->removed || (name[size] && last && !strncmp(last->name, name, size) && !last->name[size])) continue;
        store_entry entry = {arena_strndup(a, name, size), name[size] != 0,
                             .size = sizes ? file->content->bytes.size : 0};
        if (!entry.name) return err_memory(err);
        found.at[found.count++] = entry;
    }
    sort_items(found.at, found.count, sizeof *found.at, text_order);
    TRY(leave(self, err));
    process *p = (process *)self;
    if (p->hooks.listed) p->hooks.listed(p, folder, found.count);
    *out = found;
    return PARKA_OK;
}

static parka_status memory_remove(store *self, const char *key, bool durably, parka_error *err) {
    TRY(enter_fenced(self, key, err));
    disk_remove(disk_of(self), key, durably);
    return leave(self, err);
}

static parka_status memory_make_folder(store *self, const char *folder, parka_error *err) {
    TRY(enter(self, folder, err));
    return leave(self, err);
}

static void memory_prune(store *self, const char *folder) { (void)self, (void)folder; }

static bool is_still_ours(const open_file *file) { return disk_find(file->owner->disk, file->key) == file->content; }

static parka_status lease_renew(store_lease *self, parka_error *err) {
    const open_file *file = (open_file *)self;
    TRY(process_enter_call(file->owner, file->key, err));
    if (!is_still_ours(file)) return err_set(err, PARKA_CONFLICT, "another process took %s", file->key);
    file->content->renewed_ms = file->owner->disk->now_us / 1000;
    return process_leave_call(file->owner, err);
}

static void lease_abandon(store_lease *self) {
    open_file *file = (open_file *)self;
    if (file->owner->lock == file->content) file->owner->lock = NULL;
    file->content->holder = NULL;
    file->content->abandoned = !process_is_dead(file->owner);
    let_go(file);
}

static void lease_release(store_lease *self) {
    const open_file *file = (open_file *)self;
    if (!process_enter_call(file->owner, file->key, NULL) && is_still_ours(file))
        disk_remove(file->owner->disk, file->key, false);
    lease_abandon(self);
}

static lease_owner owner_of(const disk *d, const disk_content *content) {
    if (!content) return LEASE_ABSENT;
    if (!content->is_lease) return LEASE_UNKNOWN;
    if (d->has_leases) return content->abandoned ? LEASE_DEAD : LEASE_TIMED;
    return content->holder ? LEASE_LIVE : LEASE_DEAD;
}

static parka_status memory_acquire_lease(store *self, const char *key, bool durably, store_lease **out,
                                         parka_error *err) {
    open_file *file;
    TRY(enter(self, key, err));
    disk_content *content = disk_find(disk_of(self), key);
    if (content && owner_of(disk_of(self), content) != LEASE_DEAD) return taken(key, err);
    TRY(new_open_file(self, key, &file, err));
    content = disk_put(disk_of(self), key, (span){0});
    content->is_lease = true;
    content->durable = durably;
    content->renewed_ms = disk_of(self)->now_us / 1000;
    TRY(hold(file, content, err));
    content->holder = self;
    if (!strcmp(key, LOCK_FILE)) ((process *)self)->lock = content;
    file->as.lease = (store_lease){lease_renew, lease_release, lease_abandon};
    *out = &file->as.lease;
    return PARKA_OK;
}

static parka_status memory_examine_lease(store *self, const char *key, lease_status *out, parka_error *err) {
    *out = (lease_status){LEASE_ABSENT, 0};
    TRY(enter(self, key, err));
    const disk_content *content = disk_find(disk_of(self), key);
    *out = (lease_status){owner_of(disk_of(self), content), content ? content->renewed_ms : 0};
    return leave(self, err);
}

static parka_status memory_evict(store *self, const char *key, int64_t renewed_ms, int64_t idle_ms, parka_error *err) {
    disk *d = disk_of(self);
    TRY(enter(self, key, err));
    const disk_content *content = disk_find(d, key);
    bool is_idle =
        content && content->renewed_ms == renewed_ms && (!idle_ms || d->now_us / 1000 - renewed_ms >= idle_ms);
    if (!is_idle) return taken(key, err);

    if (content->holder) ((process *)content->holder)->evicted = true;
    disk_remove(d, key, false);
    d->evictions++;
    return leave(self, err);
}

static void memory_free(store *self) { (void)self; }

const store_ops memory_store_ops = {
    .open = memory_open,
    .create = memory_create,
    .replace = memory_replace,
    .upload = memory_upload,
    .list = memory_list,
    .remove = memory_remove,
    .make_folder = memory_make_folder,
    .prune = memory_prune,
    .acquire_lease = memory_acquire_lease,
    .examine_lease = memory_examine_lease,
    .free = memory_free,
    .evict = memory_evict,
    .link = memory_link,
};
