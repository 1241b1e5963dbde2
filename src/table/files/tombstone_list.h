/* Which files hold a table's tombstones. A tombstone is the ordering value of a key's delete, kept so that an older row
 * of that key stays out. index/tombstone_file.h has the files' layout.
 *
 * A commit that changes tombstones writes one file, named for its instant. Every commit of ours notes the list of
 * the files that count, even an empty one, so that archival loses none, and a restore takes the list back with the
 * commits:
 *
 *     <serial> <since> <instant>:<entries>:<newest> ...
 *
 * Cleaning raises `since` through the file "expiry", and then removes the files whose entries are all older. */
#pragma once

#include "table/state.h"

#define TOMBSTONE_FOLDER ".hoodie/parka.tombstones"

/* An instant time as a number, which compares as the text does. */
uint64_t tombstone_time(const char *instant);

/* One file of tombstones. */
typedef struct {
    tl_time instant; /* Of the commit that wrote the file, and its name. */
    uint64_t entries;
    uint64_t newest; /* The time of that commit's own entries. The others were merged in from older files. */
} tombstone_run;

typedef struct {
    uint64_t serial; /* Rises with each change. It is 0 if the table has never had a tombstone. */
    uint64_t since;  /* Older entries have expired, or were overwritten with the table. */
    size_t count;
    tombstone_run *at;
} tombstone_list;

static inline bool tombstones_are_possible(const tbl_config *config) {
    return config->event_time && config->ordering_fields.count && config->key_fields.count;
}

parka_status tombstone_list_parse(const char *note, arena *a, tombstone_list *out, parka_error *err);
/* NULL when out of memory. */
const char *tombstone_list_print(const tombstone_list *list, arena *a);

/* The list as of `state`. It may read the table again, with its archive. */
parka_status tombstone_list_load(parka_table *table, const tbl_state *state, arena *a, tombstone_list *out,
                                 parka_error *err);
/* The note for a commit that changes no tombstone, or NULL if the table can have none. */
parka_status tombstone_list_carry(parka_table *table, const tbl_state *state, arena *a, const char **out,
                                  parka_error *err);

const tombstone_run *tombstone_list_find(const tombstone_list *list, const char *instant);
/* Raises `since`, and drops the files that hold nothing later. */
void tombstone_list_expire(tombstone_list *list, uint64_t since);

/* What has happened to the files outside any commit. The file "expiry" has these two as u64s, and a checksum. */
typedef struct {
    uint64_t expiry;   /* The time before which cleaning has expired tombstones, or 0. */
    uint64_t erasures; /* How often an erasure has replaced files. */
} tombstone_marks;

parka_status tombstone_marks_load(const tbl_env *env, tombstone_marks *out, parka_error *err);
/* Only for the holder of the lock. */
parka_status tombstone_marks_store(const tbl_env *env, const tombstone_marks *marks, parka_error *err);

typedef struct {
    char text[sizeof TOMBSTONE_FOLDER + PARKA_INSTANT_SIZE];
} tombstone_path;

static inline bool tombstone_is_run_name(const char *name) {
    return *name && !name[text_digits(name)] && strlen(name) < PARKA_INSTANT_SIZE;
}

tombstone_path tombstone_path_of(const char *instant);
/* Removes the file of an instant that is being undone, if it has one. */
parka_status tombstone_run_remove(const tbl_env *env, const char *instant, parka_error *err);
