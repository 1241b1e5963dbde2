#include "task/shuffle.h"

#include "column/pack.h"
#include "index/bucket.h"
#include "write/tag/dedupe.h"
#include "write/tag/route.h"

#define FULL_BLOCK_BYTES ((size_t)8 << 20)

/* Gives each row's shard, which is one of equal ranges of 32 bits. Under a bucket index a bucket stays in one shard, so
 * that no other shard has to probe it. */
static parka_status number_shards(const staged_input *staged, const col_array *rows, uint32_t shards, uint32_t *out,
                                  parka_error *err) {
    const tbl_index *index = &staged->target->settings.index;
    col_array keys = {0};
    parka_status rc = index->buckets ? keys_format(&staged->target->keys, rows, &keys, err)
                                     : dedupe_keys_of(staged, rows, &keys, err);
    key_split split = shuffle_key_split(shards);
    for (size_t row = 0; !rc && row < rows->length; row++) {
        if (index->buckets) {
            uint64_t place = ((uint64_t)bucket_of_key(index, col_bytes_at(&keys, row)) << 32) / index->buckets;
            out[row] = (uint32_t)(place * shards >> 32);
        } else {
            out[row] = (uint32_t)key_split_range(split, &keys, row);
        }
    }
    col_clear(&keys);
    return rc;
}

/* ---- Lists. Each ends with a shuffle block of no size, and names a file only where it changes. ---- */

static void pack_shuffle_block(const shuffle_block *block, const char *last_file, buf *out) {
    const uint64_t numbers[] = {block->size,  block->offset, block->rows, block->spools,
                                block->shard, block->shards, block->mixed};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buf_put_varint(out, numbers[i]);
    wire_put_text(out, block->file == last_file ? NULL : block->file);
}

void shuffle_pack(const shuffle_block *shuffle_blocks, size_t count, buf *out) {
    for (size_t i = 0; i < count; i++)
        pack_shuffle_block(&shuffle_blocks[i], i ? shuffle_blocks[i - 1].file : NULL, out);
    buf_put_varint(out, 0);
}

static void add_to_remote(spool *remote, shuffle_block block) {
    remote->shuffle_blocks.mem = remote->area->mem;
    VEC_PUSH(&remote->shuffle_blocks, block);
    remote->rows += block.rows;
    remote->bytes += block.size;
}

parka_status shuffle_note(wire_reader *r, arena *a, spool *remote, parka_error *err) {
    for (shuffle_block block = {.file = ""}; (block.size = wire_number(r));) {
        block.offset = wire_number(r);
        block.rows = wire_number(r);
        block.spools = (uint32_t)wire_number_below(r, UINT32_MAX);
        block.shard = (uint32_t)wire_number_below(r, SHUFFLE_MOST_SHARDS);
        block.shards = (uint32_t)wire_number_below(r, SHUFFLE_MOST_SHARDS + 1);
        block.mixed = wire_number(r);
        const char *file = wire_text_or_null(r);
        if (file) block.file = a ? arena_strdup(a, file) : file;
        if (!block.file) return err_memory(err);
        add_to_remote(remote, block);
    }
    TRY(wire_status(r, err));
    return VEC_STATUS(&remote->shuffle_blocks, err);
}

parka_status shuffle_note_shard(const spool *from, uint32_t shard, uint32_t shards, spool *remote, parka_error *err) {
    for (size_t i = 0; i < shuffle_count(from); i++) {
        shuffle_block block = shuffle_of(from)[i];

        /* A block that was cut into fewer shards has this shard's rows among others, which its reader will drop. */
        bool coarser = block.shards < shards;
        if (coarser ? shard * block.shards / shards != block.shard : block.shard * shards / block.shards != shard)
            continue;
        if (coarser)
            block =
                (shuffle_block){block.file, block.offset, block.size, block.rows, block.spools, shard, shards, true};
        add_to_remote(remote, block);
    }
    return VEC_STATUS(&remote->shuffle_blocks, err);
}

void shuffle_pack_shard(const spool *remote, uint32_t shard, uint32_t shards, buf *out) {
    spool chosen = {.area = remote->area};
    out->failed |= shuffle_note_shard(remote, shard, shards, &chosen, NULL) != PARKA_OK;
    shuffle_pack(shuffle_of(&chosen), shuffle_count(&chosen), out);
    spool_clear(&chosen);
}

/* ---- Writing ---- */

static parka_status send(shuffle_writer *writer, buf *bytes, shuffle_block *block, buf *out, parka_error *err) {
    store *s = writer->staged->target->env->store;
    if (!block->rows) return PARKA_OK;
    wire_seal(bytes);
    TRY(buf_status(bytes, err));
    if (!writer->upload && writer->marker) TRY(s->ops->create(s, writer->marker, (span){0}, err));
    if (!writer->upload) TRY(s->ops->upload(s, writer->file, &writer->upload, err));
    TRY(writer->upload->output.write(&writer->upload->output, buf_span(bytes), err));
    block->offset = writer->offset;
    block->size = bytes->size;
    pack_shuffle_block(block, writer->named, out);
    writer->named = block->file;
    writer->offset += bytes->size;
    bytes->size = block->rows = 0;
    return PARKA_OK;
}

static parka_status send_spools(shuffle_writer *writer, const spool *spools, shuffle_block block, buf *out,
                                parka_error *err) {
    buf bytes = {.mem = writer->staged->target->env->mem};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < block.spools; i++) {
        spool_reader reader = {.from = &spools[i]};
        const col_array *run;
        while (!rc && !(rc = spool_next(&reader, &run, err)) && run) {
            buf_put_varint(&bytes, i);
            col_pack(run, &bytes);
            block.rows += run->length;
            if (bytes.size >= FULL_BLOCK_BYTES) rc = send(writer, &bytes, &block, out, err);
        }
        spool_reader_clear(&reader);
    }
    if (!rc) rc = send(writer, &bytes, &block, out, err);
    buf_clear(&bytes);
    return rc;
}

parka_status shuffle_write(shuffle_writer *writer, const spool *spools, size_t count, buf *out, parka_error *err) {
    writer->named = NULL;
    TRY(send_spools(writer, spools, (shuffle_block){.file = writer->file, .spools = (uint32_t)count, .shards = 1}, out,
                    err));
    shuffle_pack(NULL, 0, out);
    return PARKA_OK;
}

static parka_status scatter_run(const staged_input *staged, const col_array *run, spool *shards, uint32_t count,
                                parka_error *err) {
    spool **spools = mem_alloc(staged->target->env->mem, count * sizeof(spool *) + run->length * sizeof(uint32_t));
    if (!spools) return err_memory(err);
    uint32_t *numbers = (uint32_t *)(spools + count);
    for (uint32_t i = 0; i < count; i++) spools[i] = &shards[i];
    parka_status rc = number_shards(staged, run, count, numbers, err);
    if (!rc) rc = spool_scatter(run, numbers, spools, count, err);
    mem_free(spools);
    return rc;
}

parka_status shuffle_write_scattered(shuffle_writer *writer, spool *scattered, uint32_t shards, buf *out,
                                     parka_error *err) {
    writer->named = NULL;
    for (uint32_t i = 0; i < shards; i++) {
        shuffle_block like = {.file = writer->file, .spools = 1, .shard = i, .shards = shards};
        TRY(spool_seal(&scattered[i], err));
        TRY(send_spools(writer, &scattered[i], like, out, err));
        spool_clear(&scattered[i]);
    }
    shuffle_pack(NULL, 0, out);
    return PARKA_OK;
}

parka_status shuffle_write_shards(shuffle_writer *writer, const spool *rows, uint32_t shards, buf *out,
                                  parka_error *err) {
    if (shards == 1) return shuffle_write(writer, rows, 1, out, err);
    spool_reader reader = {.from = rows};
    const col_array *run;
    spool *scattered;
    parka_status rc;

    TRY(MEM_NEW(writer->staged->target->env->mem, scattered, shards, err));
    for (uint32_t i = 0; i < shards; i++) scattered[i] = (spool){.area = rows->area, .schema = rows->schema};
    while (!(rc = spool_next(&reader, &run, err)) && run)
        TRY_DONE(scatter_run(writer->staged, run, scattered, shards, err));
    if (!rc) rc = shuffle_write_scattered(writer, scattered, shards, out, err);
done:
    spool_reader_clear(&reader);
    for (uint32_t i = 0; i < shards; i++) spool_clear(&scattered[i]);
    mem_free(scattered);
    return rc;
}

/* ---- Loading ---- */

static parka_status refuse_damaged(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the rows that another task left there are damaged");
}

static parka_status next_bytes(void *from, void *into, size_t size, parka_error *err) {
    return cur_read(from, into, size) ? PARKA_OK : refuse_damaged(err);
}

static parka_status drop_other_shards(const staged_input *staged, const shuffle_block *block, col_array *rows,
                                      parka_error *err) {
    uint32_t *numbers = mem_alloc(staged->target->env->mem, rows->length * (sizeof *numbers + 1));
    if (!numbers) return err_memory(err);
    uint8_t *keep = (uint8_t *)(numbers + rows->length);
    parka_status rc = number_shards(staged, rows, block->shards, numbers, err);
    for (size_t row = 0; !rc && row < rows->length; row++) keep[row] = numbers[row] == block->shard;
    if (!rc) rc = col_retain(rows, keep, err);
    mem_free(numbers);
    return rc;
}

static parka_status load_frame(const staged_input *staged, const shuffle_block *block, span *bytes, spool *into,
                               parka_error *err) {
    col_array rows;
    parka_status rc;
    TRY(col_init(staged->target->env->mem, into->schema, &rows, err));
    TRY_DONE(col_unpack(next_bytes, bytes, &rows, err));
    if (block->mixed) TRY_DONE(drop_other_shards(staged, block, &rows, err));
    if (!rows.length) goto done;
    if (into->tail.field) TRY_DONE(col_append_range(&into->tail, &rows, 0, rows.length, err));
    else into->tail = col_move(&rows);
    rc = spool_settle(into, err);
done:
    col_clear(&rows);
    return rc;
}

static parka_status load_shuffle_block(const staged_input *staged, const shuffle_block *block, io_input *in,
                                       buf *fetched, spool *spools, size_t count, parka_error *err) {
    if (!buf_reserve(fetched, block->size)) return err_memory(err);
    span bytes = {fetched->data, block->size};
    TRY(io_read(in, block->offset, fetched->data, block->size, err));
    if (!wire_unseal(&bytes)) return refuse_damaged(err);
    for (uint64_t number; bytes.size;) {
        if (!cur_varint(&bytes, &number) || number >= count) return refuse_damaged(err);
        TRY(load_frame(staged, block, &bytes, &spools[number], err));
    }
    return PARKA_OK;
}

parka_status shuffle_load(const staged_input *staged, const spool *remote, spool *spools, size_t count,
                          parka_error *err) {
    store *s = staged->target->env->store;
    buf fetched = {.mem = staged->target->env->mem};
    io_input *in = NULL;
    parka_status rc = PARKA_OK;

    for (size_t i = 0; !rc && i < shuffle_count(remote); i++) {
        const shuffle_block *block = &shuffle_of(remote)[i];
        if (!i || strcmp(block[-1].file, block->file) != 0) {
            io_close(in);
            in = NULL;
            rc = s->ops->open(s, block->file, &in, err);
        }
        if (!rc) rc = load_shuffle_block(staged, block, in, &fetched, spools, count, err);
        if (rc == PARKA_NOT_FOUND) rc = PARKA_IO;
        if (rc) err_prefix(err, rc, "the scratch file %s", block->file);
    }

    for (size_t i = 0; !rc && i < count; i++) rc = spool_seal(&spools[i], err);
    io_close(in);
    buf_clear(&fetched);
    return rc;
}

parka_status shuffle_fetch(const staged_input *staged, wire_reader *r, spool *spools, size_t count, parka_error *err) {
    spool remote = {.area = &staged->target->spill};
    parka_status rc = shuffle_note(r, NULL, &remote, err);
    if (!rc) rc = shuffle_load(staged, &remote, spools, count, err);
    spool_clear(&remote);
    return rc;
}
