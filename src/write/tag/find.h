/* Finds a batch's keys in the file groups, and asks the index first which file groups and keys need a look. */
#pragma once

#include "write/tag/probe_slice.h"
#include "write/write_plan.h"

/* The partitions in which a key is unique: one, or under a global index all. */
typedef struct {
    write_partition *at;
    size_t count;
} key_scope;

typedef struct {
    write_partition *partition;
    write_file_group *file_group;
    located_keys found;
} searched_file_group;

typedef struct {
    const write_plan *plan;
    key_scope scope;
    const incoming_keys *incoming;
    const uint32_t *homes; /* For each row its partition in the scope. NULL if the scope is one, or for deletes. */
    bool has_all_keys;     /* The file groups get no other keys from this write. */
    size_t count;
    searched_file_group *file_groups;
} key_search;

/* Fills `file_groups`. The caller clears the search even after a failure. */
parka_status key_search_run(key_search *search, parka_error *err);
void key_search_clear(key_search *search);

static inline uint32_t key_search_row(const key_search *search, uint32_t key) {
    return search->incoming->winners.at[key];
}
static inline uint8_t key_search_flags(const key_search *search, uint32_t key) {
    return search->incoming->flags.data[key_search_row(search, key)];
}
/* The partition that the key's row belongs in. */
static inline write_partition *key_search_home(const key_search *search, uint32_t key) {
    return search->scope.at + (search->homes ? search->homes[key_search_row(search, key)] : 0);
}
