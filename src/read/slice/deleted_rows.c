#include "read/slice/deleted_rows.h"

#include <xxhash.h>

#include "read/slice/cached_files.h"

typedef struct {
    cached_item item;
    uint32_t rows[]; /* For each row of the block, or KEY_ABSENT if the base file lacks its key. */
} cached_rows;

static void free_rows(cached_item *self) { mem_free(self); }

/* A log that a compaction overtook belongs to slices of two base files. */
static cached_name name_of(const data_file *base, const slice_block *block) {
    uint64_t seed = cached_keys_signature(base->context) + block->block.offset_bytes;
    return (cached_name){block->file, CACHED_DELETED_ROWS, XXH3_64bits_withSeed(base->name, strlen(base->name), seed)};
}

static parka_status add_targets(const cached_rows *found, const uint32_t *numbers, size_t count, target_list *targets,
                                parka_error *err) {
    for (size_t i = 0; i < count; i++) {
        probe_target target = {found->rows[i], numbers[i]};
        if (target.row != KEY_ABSENT) VEC_PUSH(targets, target);
    }
    return VEC_STATUS(targets, err);
}

parka_status deleted_rows_add(deleted_rows *unknown, const data_file *base, const slice_block *block,
                              const uint32_t *numbers, target_list *targets, parka_error *err) {
    if (!block->count) return PARKA_OK;
    cached_rows *found = (cached_rows *)file_cache_find(base->context->env->files, name_of(base, block));
    if (found) {
        parka_status rc = add_targets(found, numbers, block->count, targets, err);
        cached_item_release(&found->item);
        return rc;
    }

    unknown->blocks.mem = unknown->numbers.mem = targets->mem;
    uint32_t *kept = VEC_EXTEND(&unknown->numbers, block->count);
    if (!kept) return err_memory(err);
    memcpy(kept, numbers, block->count * sizeof *numbers);
    VEC_PUSH(&unknown->blocks, block);
    return VEC_STATUS(&unknown->blocks, err);
}

/* Replaces each of the `count` key numbers in `rows` by the base row of that key. */
static parka_status locate(const data_file *base, const keymap *keys, uint32_t *rows, size_t count, bool *is_complete,
                           parka_error *err) {
    const read_context *context = base->context;
    mem_pool *mem = context->env->mem;
    col_array deleted = {0}, orders = {0};
    keymap wanted = {.mem = mem};
    probe_hits hits = {0};
    uint32_t *row_of = NULL;
    parka_status rc;

    TRY_DONE(col_init(mem, keys->keys.field, &deleted, err));
    TRY_DONE(col_append_taken(&deleted, &keys->keys, rows, count, err));
    TRY_DONE(keymap_add(&wanted, &deleted, rows, err));
    if (context->keys->order_type) TRY_DONE(col_init(mem, context->keys->order_type, &orders, err));
    TRY_DONE(probe_base(base, &wanted, NULL, true, &hits, &orders, err));

    TRY_DONE(MEM_NEW(mem, row_of, keymap_count(&wanted), err));
    memset(row_of, 0xFF, keymap_count(&wanted) * sizeof *row_of);
    for (size_t i = 0; i < hits.count; i++) {
        *is_complete &= row_of[hits.numbers.at[i]] == KEY_ABSENT;
        row_of[hits.numbers.at[i]] = hits.rows.at[i];
    }
    for (size_t i = 0; i < count; i++) rows[i] = row_of[rows[i]];

done:
    mem_free(row_of);
    probe_hits_clear(&hits);
    keymap_clear(&wanted);
    col_clear(&orders);
    col_clear(&deleted);
    return rc;
}

static parka_status keep_block(const data_file *base, const slice_block *block, const uint32_t *rows,
                               const uint32_t *numbers, target_list *targets, parka_error *err) {
    const tbl_env *env = base->context->env;
    size_t size = sizeof(cached_rows) + block->count * sizeof *rows;
    cached_rows *found = mem_alloc(env->mem, size);
    if (!found) return err_memory(err);
    found->item = (cached_item){1, free_rows};
    memcpy(found->rows, rows, block->count * sizeof *rows);

    file_cache_add(env->files, name_of(base, block), &found->item, size);
    parka_status rc = add_targets(found, numbers, block->count, targets, err);
    cached_item_release(&found->item);
    return rc;
}

parka_status deleted_rows_find(const deleted_rows *unknown, const data_file *base, const keymap *keys,
                               target_list *targets, bool *is_complete, parka_error *err) {
    size_t count = unknown->numbers.count;
    if (!count) return PARKA_OK;
    uint32_t *rows = mem_alloc(targets->mem, count * sizeof *rows);
    if (!rows) return err_memory(err);
    memcpy(rows, unknown->numbers.at, count * sizeof *rows);

    parka_status rc = locate(base, keys, rows, count, is_complete, err);
    for (size_t i = 0, first = 0; !rc && *is_complete && i < unknown->blocks.count; i++) {
        const slice_block *block = unknown->blocks.at[i];
        rc = keep_block(base, block, rows + first, unknown->numbers.at + first, targets, err);
        first += block->count;
    }
    mem_free(rows);
    return rc;
}

void deleted_rows_clear(deleted_rows *unknown) {
    VEC_CLEAR(&unknown->blocks);
    VEC_CLEAR(&unknown->numbers);
}
