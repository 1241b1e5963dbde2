/* Files in memory, with the time and the randomness of the machine that holds them. A power cut keeps what store.h
 * promises and no more. One thread at a time may use a disk. */
#pragma once

#include "check.h"
#include "util/text.h"
#include "util/vec.h"

/* A file's bytes, which outlive its name while it is open. */
typedef struct {
    size_t references;
    buf bytes;
    bool durable;
    bool is_lease;
    const void *holder; /* Of a lease: its process, or NULL if that is dead. */
    bool abandoned;     /* Its holder has said that it is dead. */
    int64_t renewed_ms;
} disk_content;

typedef struct {
    char *key;
    disk_content *content;
    bool removed; /* But not durably, so a power cut may bring it back. */
} disk_file;

typedef struct {
    VEC(disk_file) files; /* Sorted by key. */
    int64_t now_us;
    uint64_t seed;
    unsigned long changes; /* Counts whatever a crash could tell apart. */
    unsigned power_cuts;
    unsigned evictions;
    bool has_leases;   /* As on a mount without flock: only its age tells whether a lease's holder is alive. */
    bool ignores_sync; /* Breaks the promise of an upload's `finish`, to show that tests notice. */
} disk;

/* What becomes of each change that was not durable. */
typedef enum { LOSE_ALL, LOSE_SOME } disk_loss;

disk disk_new(uint64_t seed);
/* `from` has no upload or lease open. */
disk disk_copy(const disk *from);
void disk_clear(disk *d);

static inline disk_file *disk_begin(const disk *d) { return d->files.at; }
static inline disk_file *disk_end(const disk *d) { return disk_begin(d) + d->files.count; }
static inline uint64_t disk_random(disk *d, uint64_t below) { return test_random(&d->seed) % below; }

/* The first file, removed or not, whose key is not before `key`. */
disk_file *disk_seek(const disk *d, const char *key);
disk_content *disk_find(const disk *d, const char *key); /* NULL if there is none. */
/* A new file, not yet durable, in place of any that has the key. */
disk_content *disk_put(disk *d, const char *key, span bytes);
void disk_remove(disk *d, const char *key, bool durably);
void disk_content_release(disk_content *content);
/* How many files have `part` in their key. */
size_t disk_count(const disk *d, const char *part);

void disk_cut_power(disk *d, disk_loss loss);
