#include "sim/disk.h"

#define START_US (INT64_C(1739527200) * 1000000)

disk disk_new(uint64_t seed) {
    disk d = {.files.mem = test_mem, .now_us = START_US, .seed = seed};
    if (!VEC_RESERVE(&d.files, 1)) abort();
    return d;
}

static disk_content *new_content(span bytes) {
    disk_content *content = mem_zalloc(test_mem, 1, sizeof *content);
    if (!content) abort();
    *content = (disk_content){.references = 1, .bytes.mem = test_mem};
    buf_put_span(&content->bytes, bytes);
    return content;
}

void disk_content_release(disk_content *content) {
    if (--content->references) return;
    buf_clear(&content->bytes);
    mem_free(content);
}

/* Durable contents never change, so copies share them. */
disk disk_copy(const disk *from) {
    disk d = *from;
    d.files = disk_new(0).files;
    for (const disk_file *file = disk_begin(from); file < disk_end(from); file++) {
        disk_file copy = {mem_strdup(test_mem, file->key), file->content, file->removed};
        if (file->content->durable) copy.content->references++;
        else (copy.content = new_content(buf_span(&file->content->bytes)))->is_lease = file->content->is_lease;
        VEC_PUSH(&d.files, copy);
    }
    return d;
}

static void forget(disk *d, disk_file *file) {
    mem_free(file->key);
    disk_content_release(file->content);
    memmove(file, file + 1, (size_t)(disk_end(d) - file - 1) * sizeof *file);
    d->files.count--;
}

void disk_clear(disk *d) {
    while (d->files.count) forget(d, disk_end(d) - 1);
    VEC_CLEAR(&d->files);
}

disk_file *disk_seek(const disk *d, const char *key) {
    disk_file *first = disk_begin(d);
    for (size_t count = d->files.count; count; count /= 2) {
        if (strcmp(first[count / 2].key, key) < 0) first += count-- / 2 + 1;
    }
    return first;
}

static disk_file *find_file(const disk *d, const char *key) {
    disk_file *file = disk_seek(d, key);
    return file < disk_end(d) && !strcmp(file->key, key) ? file : NULL;
}

disk_content *disk_find(const disk *d, const char *key) {
    const disk_file *file = find_file(d, key);
    return file && !file->removed ? file->content : NULL;
}

disk_content *disk_put(disk *d, const char *key, span bytes) {
    disk_file *file = find_file(d, key);
    d->changes++;
    if (file) forget(d, file);
    if (!VEC_RESERVE(&d->files, 1)) abort();
    file = disk_seek(d, key);
    memmove(file + 1, file, (size_t)(disk_end(d) - file) * sizeof *file);
    d->files.count++;
    *file = (disk_file){mem_strdup(test_mem, key), new_content(bytes), false};
    return file->content;
}

static size_t folder_size(const char *key) { return strchr(key, '/') ? (size_t)(strrchr(key, '/') - key) : 0; }

void disk_remove(disk *d, const char *key, bool durably) {
    disk_file *file = find_file(d, key);
    size_t size = folder_size(key);
    d->changes++;
    if (file) file->removed = true;
    for (size_t i = d->files.count; durably && i--;) {
        file = disk_begin(d) + i;
        if (file->removed && folder_size(file->key) == size && !strncmp(file->key, key, size)) forget(d, file);
    }
}

size_t disk_count(const disk *d, const char *part) {
    size_t count = 0;
    for (const disk_file *file = disk_begin(d); file < disk_end(d); file++)
        count += !file->removed && strstr(file->key, part);
    return count;
}

static bool is_lost(disk *d, disk_loss loss) { return loss == LOSE_ALL || disk_random(d, 2); }

void disk_cut_power(disk *d, disk_loss loss) {
    d->power_cuts++;
    for (size_t i = d->files.count; i--;) {
        disk_file *file = disk_begin(d) + i;
        disk_content *content = file->content;
        if (file->removed && is_lost(d, loss)) file->removed = false;
        if (file->removed || (!content->durable && is_lost(d, loss))) {
            forget(d, file);
            continue;
        }
        if (!content->durable && !content->is_lease) content->bytes.size = disk_random(d, content->bytes.size + 1);
        content->durable = true;
        content->holder = NULL;
    }
}
