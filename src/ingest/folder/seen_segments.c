#include "ingest/folder/seen_segments.h"

#include <assert.h>

#include "util/digest/checksum.h"
#include "util/vec.h"

#define SEGMENT_SUFFIX ".files"
#define OBSERVED_NAME "observed"

enum { FAN_OUT = 16, MOST_READINGS = 10 };

typedef struct {
    staged_file_id id;
    uint64_t token_before;
    span entries, whole; /* `whole` is the block with its header. */
} segment_block;

/* The blocks from the number `first` up to `last`, as they are being read. */
typedef struct {
    arena a;
    uint64_t first;
    staged_file_id last;
    VEC(const char *) segments; /* The keys of those that lie wholly in the range. */
    VEC(segment_block)
    blocks;         /* Of every segment that reaches into the range, even those of attempts that never committed. */
    span *in_order; /* The blocks that were committed, oldest first. */
} block_chain;

static bool take_block(span *rest, segment_block *out) {
    const uint8_t *start = rest->at;
    uint64_t size;
    bool whole = cur_varint(rest, &out->id.number) && cur_read(rest, &out->id.token, sizeof out->id.token) &&
                 cur_read(rest, &out->token_before, sizeof out->token_before) && cur_varint(rest, &size) &&
                 cur_take(rest, size, &out->entries);
    out->whole = (span){start, (size_t)(rest->at - start)};
    return whole;
}

parka_status seen_refuse_damage(const seen_files *seen, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the record of the files that were ingested, in %s/%s, is damaged or missing",
                   seen->env->store->uri, seen->folder);
}

static parka_status read_segment(const seen_files *seen, const char *key, block_chain *chain, parka_error *err) {
    buf file = {.mem = chain->a.mem};
    parka_status rc = store_read(seen->env->store, key, &file, err);
    size_t size = file.size;
    span rest = {arena_adopt(&chain->a, &file), size};
    TRY(rc);
    if (!rest.at) return err_memory(err);

    if (!checksum_is_there(rest) || checksum_fails(rest))
        return err_set(err, PARKA_CORRUPT,
                       "%s/%s, a record of the files that were ingested, does not match its checksum",
                       seen->env->store->uri, key);

    rest.size -= CHECKSUM_BYTES;
    while (rest.size) {
        segment_block each;
        if (!take_block(&rest, &each)) return seen_refuse_damage(seen, err);
        VEC_PUSH(&chain->blocks, each);
    }
    return VEC_STATUS(&chain->blocks, err);
}

static int order_latest_first(const void *left, const void *right) {
    uint64_t a = ((const segment_block *)left)->id.number, b = ((const segment_block *)right)->id.number;
    return (a < b) - (a > b);
}

/* Follows each block's link to the one before it, back from `last`, and fills `in_order`. */
static parka_status follow_links(const seen_files *seen, block_chain *chain, parka_error *err) {
    const segment_block *blocks = chain->blocks.at;
    size_t count = chain->blocks.count;
    staged_file_id wanted = chain->last;
    if (count <= chain->last.number - chain->first) return seen_refuse_damage(seen, err);
    TRY(ARENA_NEW(&chain->a, chain->in_order, chain->last.number - chain->first + 1, err));

    sort_items(chain->blocks.at, count, sizeof *blocks, order_latest_first);
    for (size_t i = 0; i < count && wanted.number >= chain->first; i++) {
        if (blocks[i].id.number != wanted.number || blocks[i].id.token != wanted.token) continue;
        chain->in_order[wanted.number - chain->first] = blocks[i].whole;
        wanted = (staged_file_id){wanted.number - 1, blocks[i].token_before};
    }
    return wanted.number < chain->first ? PARKA_OK : seen_refuse_damage(seen, err);
}

static parka_status read_chain(const seen_files *seen, block_chain *chain, parka_error *err) {
    store *s = seen->env->store;
    store_listing files;
    chain->a.mem = chain->segments.mem = chain->blocks.mem = seen->env->mem;
    TRY(s->ops->list(s, seen->folder, false, &chain->a, &files, err));

    for (const store_entry *file = files.at; file < files.at + files.count; file++) {
        staged_file_id last;
        if (!text_ends(file->name, SEGMENT_SUFFIX) || !staged_file_parse(file->name, &last)) continue;
        uint64_t first = strtoull(file->name + STAGED_FILE_TEXT_LENGTH + 1, NULL, 10);
        if (last.number < chain->first || first > chain->last.number) continue;

        const char *key = store_join(&chain->a, seen->folder, file->name);
        if (!key) return err_memory(err);
        if (first >= chain->first && last.number <= chain->last.number) VEC_PUSH(&chain->segments, key);
        TRY(read_segment(seen, key, chain, err));
    }
    TRY(VEC_STATUS(&chain->segments, err));
    return follow_links(seen, chain, err);
}

static void chain_clear(block_chain *chain) {
    VEC_CLEAR(&chain->segments);
    VEC_CLEAR(&chain->blocks);
    arena_clear(&chain->a);
}

parka_status seen_segments_read(seen_files *seen, staged_file_id last, seen_entries_fn *take, parka_error *err) {
    parka_status rc = PARKA_NOT_FOUND;
    /* A running ingest may merge segments while they are listed or read. */
    for (int reading = 0; (rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT) && reading < MOST_READINGS; reading++) {
        block_chain chain = {.first = 1, .last = last};
        rc = read_chain(seen, &chain, err);
        for (size_t i = 0; !rc && i < last.number; i++) {
            segment_block each;
            rc = take_block(&chain.in_order[i], &each) ? take(seen, each.entries, err) : seen_refuse_damage(seen, err);
        }
        chain_clear(&chain);
    }
    return rc;
}

parka_status seen_segments_read_observed(seen_files *seen, staged_file_id last, seen_entries_fn *take,
                                         parka_error *err) {
    block_chain chain = {.a.mem = seen->env->mem, .blocks.mem = seen->env->mem};
    const char *key = store_join(&chain.a, seen->folder, OBSERVED_NAME);
    parka_status rc = key ? read_segment(seen, key, &chain, err) : err_memory(err);
    if (rc == PARKA_NOT_FOUND) rc = PARKA_OK;

    const segment_block *only = chain.blocks.count ? chain.blocks.at : NULL;
    if (!rc && only && only->id.number == last.number && only->id.token == last.token)
        rc = take(seen, only->entries, err);
    chain_clear(&chain);
    return rc;
}

static void put_block(buf *bytes, staged_file_id id, uint64_t token_before, span entries) {
    buf_put_varint(bytes, id.number);
    buf_put_le64(bytes, id.token);
    buf_put_le64(bytes, token_before);
    buf_put_varint(bytes, entries.size);
    buf_put_span(bytes, entries);
}

parka_status seen_segments_write_observed(const seen_files *seen, staged_file_id last, span entries, parka_error *err) {
    store *s = seen->env->store;
    arena a = {.mem = seen->env->mem};
    buf bytes = {.mem = a.mem};
    const char *key = store_join(&a, seen->folder, OBSERVED_NAME);
    put_block(&bytes, last, 0, entries);
    checksum_put(&bytes, 0);

    parka_status rc = !key || bytes.failed ? err_memory(err) : s->ops->replace(s, key, buf_span(&bytes), err);
    buf_clear(&bytes);
    arena_clear(&a);
    return rc;
}

/* Clears `bytes`. */
static parka_status write_segment(const seen_files *seen, uint64_t first, staged_file_id last, buf *bytes,
                                  parka_error *err) {
    store *s = seen->env->store;
    buf key = {.mem = bytes->mem};
    buf_printf(&key, "%s/%s.%" PRIu64 SEGMENT_SUFFIX, seen->folder, staged_file_format(last).text, first);
    const char *text = buf_text(&key);
    checksum_put(bytes, 0);
    parka_status rc = key.failed || bytes->failed ? err_memory(err) : s->ops->create(s, text, buf_span(bytes), err);
    buf_clear(&key);
    buf_clear(bytes);
    return rc;
}

parka_status seen_files_stage(seen_files *seen, staged_file_id staged, staged_file_id before, span entries,
                              parka_error *err) {
    buf bytes = {.mem = seen->env->mem};
    put_block(&bytes, staged, before.token, entries);
    return write_segment(seen, staged.number, staged, &bytes, err);
}

parka_status seen_files_tidy(seen_files *seen, staged_file_id last, parka_error *err) {
    store *s = seen->env->store;
    assert(last.number > 0);
    uint64_t count = 1;
    while (last.number / count % FAN_OUT == 0) count *= FAN_OUT;
    if (count == 1) return PARKA_OK;

    block_chain chain = {.first = last.number - count + 1, .last = last};
    buf merged = {.mem = seen->env->mem};

    parka_status rc = read_chain(seen, &chain, err);
    for (size_t i = 0; !rc && i < count; i++) buf_put_span(&merged, chain.in_order[i]);
    if (!rc) rc = write_segment(seen, chain.first, last, &merged, err);
    for (size_t i = 0; !rc && i < chain.segments.count; i++) rc = s->ops->remove(s, chain.segments.at[i], false, err);
    chain_clear(&chain);
    return rc;
}
