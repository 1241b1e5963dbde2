#include "read/slice/shards.h"

#include "column/shard.h"

#define HASH_RANGES 128 /* A shard has at least one, so a limit that is far too small is exceeded instead. */
#define FEW_SHARDS 8
#define BYTES_PER_ROW 64 /* Of the hash table and lists that find a row's partner. */

struct shard_spill {
    shard_spill *next;
    span name;
    col_field schema;
    spool ranges[HASH_RANGES];
};

typedef struct {
    arena a;
    spill_area spill;
    shard_spill *spills;
} spill_set;

/* One run of the work, on one shard. */
struct shard_pass {
    spill_set *set;
    key_shard keys;
    size_t split; /* Once the shard has proved too large, the number of shards to split it into. */
};

static const key_shard every_key = {{.rule = SPLIT_BY_REMAINDER, .num_ranges = HASH_RANGES}, .size = HASH_RANGES};

static parka_status run_shard(read_context context, struct shard_pass shard, shard_fn *work, void *self,
                              parka_error *err) {
    context.shard = &shard;
    parka_status rc = work(self, &context, err);
    if (!shard.split) return rc;
    for (size_t i = 0; i < shard.split; i++) {
        struct shard_pass part = {.set = shard.set, .keys = key_shard_part(shard.keys, i, shard.split)};
        TRY(run_shard(context, part, work, self, err));
    }
    return PARKA_OK;
}

parka_status shards_run(const read_context *context, shard_fn *work, void *self, parka_error *err) {
    const tbl_env *env = context->env;
    spill_set set = {.a.mem = env->mem};
    spill_init(&set.spill, env->mem, env->spill_folder, read_batch_bytes(env));
    set.spill.budget_bytes = (int64_t)(read_room_bytes(env) / 4);
    parka_status rc = run_shard(*context, (struct shard_pass){.set = &set, .keys = every_key}, work, self, err);
    for (shard_spill *spill = set.spills; spill; spill = spill->next) {
        for (size_t i = 0; i < HASH_RANGES; i++) spool_clear(&spill->ranges[i]);
    }
    spill_clear(&set.spill);
    arena_clear(&set.a);
    return rc;
}

parka_status shards_try_whole(const read_context *context, shard_fn *work, void *self, bool *fits, parka_error *err) {
    struct shard_pass shard = {.keys = every_key};
    read_context whole = *context;
    whole.shard = &shard;
    parka_status rc = work(self, &whole, err);
    *fits = !shard.split;
    return *fits ? rc : PARKA_OK;
}

bool shard_is_whole(const read_context *context) { return !context->shard || key_shard_is_whole(context->shard->keys); }

bool shard_is_one_of_few(const read_context *context) { return context->shard->keys.size >= HASH_RANGES / FEW_SHARDS; }

parka_status shard_check_room(const read_context *context, const col_array *rows, size_t done, size_t total,
                              parka_error *err) {
    struct shard_pass *shard = context->shard;
    if (!shard || shard->keys.size < 2 || rows->length < 2) return PARKA_OK;
    uint64_t bytes = col_size_bytes(rows) + rows->length * BYTES_PER_ROW, room = read_room_bytes(context->env) / 2;
    if (bytes <= room) return PARKA_OK;

    /* Extrapolate to all the steps, and add a quarter for uneven hashes. */
    uint64_t enough = MIN(bytes * 5 / 4 / room, rows->length) * total / done + 1;
    shard->split = (size_t)MIN(enough, shard->keys.size);
    return err_memory(err);
}

parka_status shard_scatter(shard_spill *spill, const col_array *rows, const col_array *keys, parka_error *err) {
    spool *ranges[HASH_RANGES];
    for (size_t i = 0; i < HASH_RANGES; i++) ranges[i] = &spill->ranges[i];
    return key_split_scatter(every_key.split, rows, keys, ranges, err);
}

static parka_status find_spill(spill_set *set, const shard_source *source, shard_spill **out, parka_error *err) {
    shard_spill *spill = set->spills;
    while (spill && !span_equal(spill->name, source->name)) spill = spill->next;
    if ((*out = spill)) return PARKA_OK;
    uint8_t *name;
    TRY(ARENA_NEW(&set->a, spill, 1, err));
    TRY(ARENA_NEW(&set->a, name, source->name.size, err));
    TRY(col_field_copy(&set->a, source->schema, &spill->schema, err));
    spill->name = (span){memcpy(name, source->name.at, source->name.size), source->name.size};
    for (size_t i = 0; i < HASH_RANGES; i++) spill->ranges[i] = (spool){.area = &set->spill, .schema = &spill->schema};
    spill->next = set->spills;
    set->spills = *out = spill;
    TRY(source->scatter_all(source->self, spill, err));
    for (size_t i = 0; i < HASH_RANGES; i++) TRY(spool_spill(&spill->ranges[i], err));
    return PARKA_OK;
}

parka_status shard_read(const read_context *context, const shard_source *source, parka_error *err) {
    const struct shard_pass *shard = context->shard;
    shard_spill *spill;
    parka_status rc = find_spill(shard->set, source, &spill, err);
    for (size_t i = 0; !rc && i < shard->keys.size; i++) {
        spool_reader reader = {.from = &spill->ranges[shard->keys.first + i]};
        const col_array *rows;
        while (!(rc = spool_next(&reader, &rows, err)) && rows && !(rc = source->take(source->self, rows, err))) {
        }
        spool_reader_clear(&reader);
        if (!rc) rc = shard_check_room(context, source->rows, i + 1, shard->keys.size, err);
    }
    return rc;
}
