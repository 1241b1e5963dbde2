/* Work that holds a slice's rows in memory is first tried whole. If the rows do not fit, we split the keys into shards
 * by hash and do one shard at a time. With only a few shards, each looks its keys up in the files. With more, the rows
 * are first written once to a scratch file, grouped by ranges of the hash, so that each shard reads only its own. */
#pragma once

#include "table/context.h"

/* Does the work for the keys of `context->shard`. It leaves nothing behind if it fails. */
typedef parka_status shard_fn(void *self, const read_context *context, parka_error *err);

/* Calls `work` for as many shards as it takes. On success, each key was in exactly one call that succeeded. */
parka_status shards_run(const read_context *context, shard_fn *work, void *self, parka_error *err);

/* Does the work whole, or sets `*fits` to false where shards_run would split it. */
parka_status shards_try_whole(const read_context *context, shard_fn *work, void *self, bool *fits, parka_error *err);

bool shard_is_whole(const read_context *context);
/* Whether there are so few shards that each had better look its keys up in the files than have every row scattered. */
bool shard_is_one_of_few(const read_context *context);

/* The work calls this as its `rows` grow, after `done` of `total` steps of about equal size. If they have outgrown
 * the memory, the call fails, and shards_run splits the shard by how much there will be in the end. */
parka_status shard_check_room(const read_context *context, const col_array *rows, size_t done, size_t total,
                              parka_error *err);

typedef struct shard_spill shard_spill;

/* Rows that each shard needs its share of. The first shard that asks has them all scattered to the scratch file. */
typedef struct {
    span name; /* Sources of one name have the same rows. */
    const col_field *schema;
    parka_status (*scatter_all)(void *self, shard_spill *spill, parka_error *err); /* Calls shard_scatter. */
    parka_status (*take)(void *self, const col_array *rows, parka_error *err);
    void *self;            /* The first argument of both functions. */
    const col_array *rows; /* What `take` adds to, for shard_check_room. */
} shard_source;

/* Gives `take` the source's rows of a shard that is not whole, one hash range at a time. */
parka_status shard_read(const read_context *context, const shard_source *source, parka_error *err);
parka_status shard_scatter(shard_spill *spill, const col_array *rows, const col_array *keys, parka_error *err);
