/* Reads an HFile's tail: the trailer, the indexes and the file info. */
#include <inttypes.h>

#include "format/hfile/file.h"
#include "format/hfile/spec.h"
#include "util/digest/checksum.h"

#define MAX_LEVELS 16
#define TAIL_GUESS_BYTES (16 << 10)

typedef struct {
    uint64_t id, number;
    span bytes;
} proto_field;

static bool take_field(span *in, proto_field *out) {
    uint64_t tag;
    *out = (proto_field){0};
    if (!cur_varint(in, &tag) || !cur_varint(in, &out->number)) return false;
    out->id = tag >> 3;
    return (tag & 7) == HFILE_WIRE_VARINT || ((tag & 7) == HFILE_WIRE_BYTES && cur_take(in, out->number, &out->bytes));
}

static bool take_message(span *in, const char *magic, span *message) {
    span found;
    uint64_t size;
    return cur_take(in, strlen(magic), &found) && span_is(found, magic) && cur_varint(in, &size) &&
           cur_take(in, size, message);
}

static bool take_pair(span *in, span *name, span *value) {
    proto_field pair, part;
    *name = *value = (span){0};
    if (!take_field(in, &pair)) return false;
    while (pair.bytes.size) {
        if (!take_field(&pair.bytes, &part)) return false;
        if (part.id == 1) *name = part.bytes;
        if (part.id == 2) *value = part.bytes;
    }
    return true;
}

bool hfile_info(const hfile *file, const char *name, span *value) {
    span found;
    for (span in = file->info; take_pair(&in, &found, value);) {
        if (span_is(found, name)) return true;
    }
    *value = (span){0};
    return false;
}

static parka_status damaged(parka_error *err, const char *part) {
    return err_set(err, PARKA_CORRUPT, "the HFile's %s is damaged", part);
}

static parka_status parse_trailer(span in, uint64_t fields[HFILE_NUM_TRAILER_FIELDS], parka_error *err) {
    const uint8_t *end = in.at + in.size;
    unsigned version = (unsigned)end[-3] << 16 | (unsigned)end[-2] << 8 | end[-1];
    span message;
    if (checksum_fails((span){in.at, in.size - 4})) return checksum_refuse(err, "the HFile's trailer");
    if (!take_message(&in, HFILE_TRAILER_MAGIC, &message)) return err_set(err, PARKA_CORRUPT, "this is not an HFile");
    if (version != HFILE_VERSION) return err_set(err, PARKA_UNSUPPORTED, "HFile version %u is not supported", version);
    fields[HFILE_CODEC] = HFILE_UNCOMPRESSED;
    for (proto_field field; message.size;) {
        if (!take_field(&message, &field)) return damaged(err, "trailer");
        if (field.id < HFILE_NUM_TRAILER_FIELDS) fields[field.id] = field.number;
    }
    if (fields[HFILE_ENCRYPTION_KEY]) return err_set(err, PARKA_UNSUPPORTED, "encrypted HFiles are not supported");
    if (fields[HFILE_CODEC] != HFILE_GZIP && fields[HFILE_CODEC] != HFILE_UNCOMPRESSED) {
        return err_set(err, PARKA_UNSUPPORTED, "HFile compression %" PRIu64 " is not supported: only gzip and none are",
                       fields[HFILE_CODEC]);
    }
    return fields[HFILE_NUM_LEVELS] > MAX_LEVELS ? damaged(err, "trailer") : PARKA_OK;
}

static parka_status keep(hfile *file, span *bytes, parka_error *err) {
    bytes->at = (const uint8_t *)arena_strndup(&file->memory, bytes->at, bytes->size);
    return bytes->at ? PARKA_OK : err_memory(err);
}

/* Blocks follow one another, which bounds an index by the file's size whatever it claims. */
static bool add_extent(hfile *file, hfile_extent at) {
    hfile_extents *extents = &file->blocks;
    size_t count = extents->count;
    const hfile_extent *last = count ? extents->at + count - 1 : NULL;
    if (last && at.offset < last->offset + last->size) return false;
    if (at.size < HFILE_HEADER_BYTES || at.offset > file->in->size || at.size > file->in->size - at.offset)
        return false;
    VEC_PUSH(extents, at);
    return true;
}

static parka_status parse_root(hfile_cursor *scratch, hfile *file, span *tail, uint64_t count, parka_error *err) {
    span in;
    TRY(hfile_unpack_block(scratch, tail, HFILE_ROOT_MAGIC, &in, err));
    TRY(keep(file, &in, err));
    for (uint64_t i = 0; i < count; i++) {
        hfile_extent at;
        uint64_t key_size;
        span key;
        if (!cur_be64(&in, &at.offset) || !cur_be32(&in, &at.size) || !hfile_take_vint(&in, &key_size) ||
            !cur_take(&in, key_size, &key) || !hfile_take_short(&key, &at.key) || !add_extent(file, at)) {
            return damaged(err, "index");
        }
    }
    return VEC_STATUS(&file->blocks, err);
}

static bool parse_leaf(hfile *file, span in) {
    uint32_t count, start, end;
    span starts, entry;
    if (!cur_be32(&in, &count) || !cur_take(&in, ((uint64_t)count + 1) * 4, &starts) || !cur_be32(&starts, &start)) {
        return false;
    }
    for (; cur_be32(&starts, &end); start = end) {
        hfile_extent at;
        if (end < start || !cur_take(&in, end - start, &entry) || !cur_be64(&entry, &at.offset) ||
            !cur_be32(&entry, &at.size) || !hfile_take_short(&entry, &at.key) || !add_extent(file, at)) {
            return false;
        }
    }
    return true;
}

/* Goes down one level of the index: reads the index blocks that `file` lists, and lists their children in their
 * place. */
static parka_status descend(hfile_cursor *scratch, hfile *file, const char *magic, parka_error *err) {
    hfile_extents upper = file->blocks;
    parka_status rc = PARKA_OK;
    file->blocks = (hfile_extents){.mem = upper.mem};
    for (size_t i = 0; i < upper.count; i++) {
        span in;
        TRY_DONE(hfile_load_block(scratch, upper.at[i], magic, &in, err));
        TRY_DONE(keep(file, &in, err));
        if (!parse_leaf(file, in)) TRY_DONE(damaged(err, "index"));
    }
    rc = VEC_STATUS(&file->blocks, err);
done:
    VEC_CLEAR(&upper);
    return rc;
}

static parka_status parse_info(hfile_cursor *scratch, hfile *file, span *tail, parka_error *err) {
    span in, name, value;
    TRY(hfile_unpack_block(scratch, tail, HFILE_INFO_MAGIC, &in, err));
    TRY(keep(file, &in, err));
    if (!take_message(&in, HFILE_PROTOBUF_MAGIC, &file->info)) return damaged(err, "file info");
    for (in = file->info; in.size;) {
        if (!take_pair(&in, &name, &value)) return damaged(err, "file info");
    }
    if (hfile_info(file, "DATA_BLOCK_ENCODING", &value) && !span_is(value, "NONE")) {
        return err_set(err, PARKA_UNSUPPORTED, "HFiles with encoded data blocks are not supported");
    }
    uint32_t version;
    file->has_versions = hfile_info(file, "KEY_VALUE_VERSION", &value) && cur_be32(&value, &version) && version == 1;
    file->has_tags = hfile_info(file, "hfile.MAX_TAGS_LEN", &value);
    return PARKA_OK;
}

static parka_status read_tail(const hfile *file, uint64_t size, buf *tail, parka_error *err) {
    if (size <= tail->size) return PARKA_OK;
    tail->size = 0;
    if (!buf_extend(tail, size)) return err_memory(err);
    return io_read(file->in, file->in->size - size, tail->data, size, err);
}

static parka_status load(hfile *file, parka_error *err) {
    uint64_t size = file->in->size;
    uint64_t trailer[HFILE_NUM_TRAILER_FIELDS] = {0};
    hfile_cursor scratch = hfile_cursor_of(file);
    buf tail = {.mem = file->memory.mem};
    parka_status rc;
    if (size < HFILE_TRAILER_BYTES) return err_set(err, PARKA_CORRUPT, "%" PRIu64 " bytes cannot be an HFile", size);
    TRY_DONE(read_tail(file, MIN(size, TAIL_GUESS_BYTES), &tail, err));
    TRY_DONE(parse_trailer((span){tail.data + tail.size - HFILE_TRAILER_BYTES, HFILE_TRAILER_BYTES}, trailer, err));
    if (trailer[HFILE_ROOT_OFFSET] > size - HFILE_TRAILER_BYTES) TRY_DONE(damaged(err, "trailer"));
    file->gzip = trailer[HFILE_CODEC] == HFILE_GZIP;
    file->num_rows = trailer[HFILE_NUM_CELLS];

    uint64_t tail_size = size - trailer[HFILE_ROOT_OFFSET];
    TRY_DONE(read_tail(file, tail_size, &tail, err));
    span in = {tail.data + tail.size - tail_size, tail_size - HFILE_TRAILER_BYTES}, meta_index;
    TRY_DONE(parse_root(&scratch, file, &in, trailer[HFILE_NUM_ROOT_ENTRIES], err));
    TRY_DONE(hfile_unpack_block(&scratch, &in, HFILE_ROOT_MAGIC, &meta_index, err));
    TRY_DONE(parse_info(&scratch, file, &in, err));
    for (uint64_t level = trailer[HFILE_NUM_LEVELS]; level > 1; level--) {
        TRY_DONE(descend(&scratch, file, level > 2 ? HFILE_BRANCH_MAGIC : HFILE_LEAF_MAGIC, err));
    }
    if (!file->num_rows != !file->blocks.count) rc = damaged(err, "trailer");
done:
    hfile_cursor_clear(&scratch);
    buf_clear(&tail);
    return rc;
}

parka_status hfile_open(mem_pool *mem, io_input *in, hfile **out, parka_error *err) {
    hfile *file;
    *out = NULL;
    TRY(MEM_NEW(mem, file, 1, err));
    *file = (hfile){.memory = {.mem = mem}, .in = in, .blocks = {.mem = mem}};
    parka_status rc = load(file, err);
    if (rc) hfile_free(file);
    else *out = file;
    return rc;
}

parka_status hfile_open_span(mem_pool *mem, span bytes, hfile **out, parka_error *err) {
    io_input *in;
    *out = NULL;
    TRY(io_open_span(mem, bytes, &in, err));
    parka_status rc = hfile_open(mem, in, out, err);
    if (rc) io_close(in);
    else (*out)->owns_input = true;
    return rc;
}

void hfile_free(hfile *file) {
    if (!file) return;
    if (file->owns_input) io_close(file->in);
    VEC_CLEAR(&file->blocks);
    arena_clear(&file->memory);
    mem_free(file);
}

uint64_t hfile_num_rows(const hfile *file) { return file->num_rows; }
