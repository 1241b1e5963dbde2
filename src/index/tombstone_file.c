#include "index/tombstone_file.h"

#include <stdlib.h>
#include <xxhash.h>

#include "util/digest/checksum.h"
#include "util/vec.h"

#define MAGIC "parkaTS1"
#define MAGIC_BYTES 8
#define TRAILER_BYTES (2 * sizeof(uint64_t) + MAGIC_BYTES + CHECKSUM_BYTES)
#define ENTRIES_PER_BUCKET 128
#define SLOT_BYTES 256
#define FILTER_OFFSET 12
#define FILTER_BYTES (SLOT_BYTES - FILTER_OFFSET - CHECKSUM_BYTES)
#define FILTER_PROBES 4 /* With 14 bits for each entry, one absent key in 300 reads its bucket. */

#define SMALL_FILE_BYTES ((uint64_t)256 << 10)
#define GAP_BYTES 4096 /* Reading through so much costs less than another call. */
#define READ_BYTES ((uint64_t)1 << 20)
#define MOST_PARTS_TOGETHER 1024
#define NO_INDEX UINT32_MAX

/* ---- Entries ---- */

tombstone_key tombstone_key_of(const col_array *keys, size_t row) {
    span key = col_value_at(keys, row);
    XXH128_hash_t hash = XXH3_128bits(key.at, key.size);
    return (tombstone_key){hash.high64, hash.low64};
}

uint64_t tombstone_place_of(const char *partition) { return XXH3_64bits(partition, strlen(partition)) | 1; }

span tombstone_order_of(const col_array *orders, size_t row, uint64_t *word) {
    if (orders->offsets.size) return col_bytes_at(orders, row);
    *word = __builtin_bswap64((uint64_t)COL_VALUES(orders, int64_t)[row] ^ UINT64_C(1) << 63);
    return (span){(const uint8_t *)word, sizeof *word};
}

int tombstone_order(const void *left, const void *right) {
    const tombstone *a = left, *b = right;
    if (a->key.high != b->key.high) return ORDER(a->key.high, b->key.high);
    if (a->key.low != b->key.low) return ORDER(a->key.low, b->key.low);
    return a->place != b->place ? ORDER(a->place, b->place) : ORDER(b->time, a->time);
}

int tombstone_clear_order(const void *left, const void *right) {
    const tombstone_clear *a = left, *b = right;
    return a->place != b->place ? ORDER(a->place, b->place) : ORDER(b->time, a->time);
}

void tombstone_put(buf *out, const tombstone *entry) {
    const uint64_t words[] = {entry->key.low, entry->key.high, entry->place, entry->time};
    buf_put(out, words, sizeof words);
    buf_put_varint(out, entry->stands ? entry->order.size + 1 : 0);
    if (entry->stands) buf_put_span(out, entry->order);
}

bool tombstone_take(span *in, tombstone *out) {
    uint64_t words[4], size;
    if (!cur_read(in, words, sizeof words) || !cur_varint(in, &size)) return false;
    *out = (tombstone){{words[1], words[0]}, words[2], words[3], .stands = size > 0};
    return !size || cur_take(in, size - 1, &out->order);
}

static uint64_t bucket_of(uint64_t high, uint64_t num_buckets) { return (high >> 32) * num_buckets >> 32; }

static size_t filter_bit(tombstone_key key, unsigned probe) {
    return (size_t)((key.low >> 16 * probe & 0xFFFF) * FILTER_BYTES * 8 >> 16);
}

static bool filter_may_have(const uint8_t *filter, tombstone_key key) {
    for (unsigned probe = 0; probe < FILTER_PROBES; probe++) {
        size_t bit = filter_bit(key, probe);
        if (!(filter[bit / 8] >> bit % 8 & 1)) return false;
    }
    return true;
}

/* ---- Opening ---- */

static parka_status unseal(span *bytes, parka_error *err) {
    if (!checksum_is_there(*bytes) || checksum_fails(*bytes)) return checksum_refuse(err, "a part of it");
    bytes->size -= CHECKSUM_BYTES;
    return PARKA_OK;
}

static parka_status read_footer(tombstone_file *file, parka_error *err) {
    uint64_t size = file->in->size, counts[2];
    if (size < TRAILER_BYTES) return err_set(err, PARKA_CORRUPT, "it is cut short");
    TRY(io_read(file->in, size - TRAILER_BYTES, counts, sizeof counts, err));

    uint64_t room = size - TRAILER_BYTES, num_buckets = counts[0], num_clears = counts[1];
    bool fits = num_clears <= room / sizeof(tombstone_clear) && num_buckets > 0 && num_buckets < NO_INDEX &&
                num_buckets * SLOT_BYTES <= room - num_clears * sizeof(tombstone_clear);
    if (!fits) return err_set(err, PARKA_CORRUPT, "its footer is damaged");

    size_t footer_bytes = num_clears * sizeof(tombstone_clear) + TRAILER_BYTES;

    /* The checksum covers the clears and the trailer, so the trailer is read into spare items behind the clears. */
    size_t num_items = num_clears + TRAILER_BYTES / sizeof(tombstone_clear) + 1;
    if (!VEC_RESERVE(&file->clears, num_items)) return err_memory(err);
    TRY(io_read(file->in, size - footer_bytes, file->clears.at, footer_bytes, err));
    span footer = {(const uint8_t *)file->clears.at, footer_bytes};
    TRY(unseal(&footer, err));
    if (memcmp(footer.at + footer.size - MAGIC_BYTES, MAGIC, MAGIC_BYTES) != 0)
        return err_set(err, PARKA_UNSUPPORTED, "its layout is of a later release");

    file->clears.count = num_clears;
    file->num_buckets = num_buckets;
    file->slots_offset = size - footer_bytes - num_buckets * SLOT_BYTES;
    return PARKA_OK;
}

parka_status tombstone_file_open(mem_pool *mem, io_input *in, tombstone_file *out, parka_error *err) {
    *out = (tombstone_file){.mem = mem, .in = in, .contents.mem = mem, .clears.mem = mem};
    if (in->size <= SMALL_FILE_BYTES) { /* Each partition of a write searches it. */
        TRY(io_read_all(in, &out->contents, err));
        io_close(in);
        out->in = NULL;
        TRY(io_open_span(mem, buf_span(&out->contents), &out->in, err));
    }
    return read_footer(out, err);
}

void tombstone_file_close(tombstone_file *file) {
    io_close(file->in);
    buf_clear(&file->contents);
    VEC_CLEAR(&file->clears);
    *file = (tombstone_file){0};
}

static int order_places(const void *a, const void *b) { return ORDER(*(const uint64_t *)a, *(const uint64_t *)b); }

uint64_t tombstone_file_cleared(const tombstone_file *file, uint64_t place) {
    size_t count = file->clears.count;
    const tombstone_clear *found = bsearch(&place, file->clears.at, count, sizeof *found, order_places);
    return found ? found->time : 0;
}

/* ---- Reading many small parts ---- */

/* A slot or a bucket to read, and what the reader wants to know with it. */
typedef struct {
    io_extent extent;
    uint32_t tag;
} part;

typedef VEC(part) part_list;

typedef parka_status part_fn(void *context, uint32_t tag, span bytes, parka_error *err);

static uint64_t end_of(io_extent extent) { return extent.offset + extent.size; }

static size_t join_neighbours(const part *parts, size_t count, io_extent *reads) {
    size_t num_reads = 0;
    for (size_t i = 0; i < count; i++) {
        io_extent next = parts[i].extent, *last = num_reads ? &reads[num_reads - 1] : NULL;
        bool is_near = last && next.offset >= end_of(*last) && next.offset - end_of(*last) <= GAP_BYTES;
        if (is_near && last->size < READ_BYTES) last->size = end_of(next) - last->offset;
        else reads[num_reads++] = next;
    }
    return num_reads;
}

static parka_status read_together(const tombstone_file *file, const part *parts, size_t count, part_fn *use,
                                  void *context, parka_error *err) {
    buf bytes = {.mem = file->mem};
    io_prefetched *prefetched = NULL;
    io_extent *reads;
    parka_status rc = PARKA_OK;
    TRY(MEM_NEW(file->mem, reads, 2 * count, err));
    size_t num_reads = join_neighbours(parts, count, reads);

    if (file->in->prefetch) { /* It may reorder its list, so it gets a copy. */
        memcpy(reads + count, reads, num_reads * sizeof *reads);
        TRY_DONE(file->in->prefetch(file->in, reads + count, num_reads, &prefetched, err));
    }

    for (const io_extent *read = reads; read < reads + num_reads; read++) {
        TRY_DONE(buf_reserve(&bytes, read->size) ? PARKA_OK : err_memory(err));
        TRY_DONE(io_read(file->in, read->offset, bytes.data, read->size, err));
        for (bool more = true; more; parts++) {
            span one = {bytes.data + (parts->extent.offset - read->offset), parts->extent.size};
            TRY_DONE(unseal(&one, err));
            TRY_DONE(use(context, parts->tag, one, err));
            more = end_of(parts->extent) < end_of(*read);
        }
    }
done:
    io_release(prefetched);
    mem_free(reads);
    buf_clear(&bytes);
    return rc;
}

/* Calls `use` with each part, in order and without its checksum. No part is empty. */
static parka_status read_parts(const tombstone_file *file, const part_list *parts, part_fn *use, void *context,
                               parka_error *err) {
    size_t count = parts->count;
    TRY(VEC_STATUS(parts, err));
    for (size_t first = 0; first < count; first += MOST_PARTS_TOGETHER)
        TRY(read_together(file, parts->at + first, MIN(MOST_PARTS_TOGETHER, count - first), use, context, err));
    return PARKA_OK;
}

/* ---- Searching and scanning ---- */

typedef struct {
    const tombstone_file *file;
    tombstone_fn *visit;
    void *context;
    part_list slots, buckets; /* The parts to read. In a search, a tag is the first of a chain of wanted keys. */

    const tombstone *wanted; /* NULL in a scan. */
    uint32_t *next;          /* For each wanted key, another of its bucket. */
    uint64_t least, most;
} bucket_reader;

static void want_slot(bucket_reader *reader, uint64_t bucket, uint32_t tag) {
    part slot = {{reader->file->slots_offset + bucket * SLOT_BYTES, SLOT_BYTES}, tag};
    VEC_PUSH(&reader->slots, slot);
}

/* Gives the chain of those keys that the filter lets through. */
static uint32_t filter_chain(const bucket_reader *reader, uint32_t first, const uint8_t *filter) {
    uint32_t passed = NO_INDEX;
    for (uint32_t index = first, following; index != NO_INDEX; index = following) {
        following = reader->next[index];
        if (!filter_may_have(filter, reader->wanted[index].key)) continue;
        reader->next[index] = passed;
        passed = index;
    }
    return passed;
}

static parka_status use_slot(void *self, uint32_t tag, span bytes, parka_error *err) {
    bucket_reader *reader = self;
    uint64_t offset;
    uint32_t size;
    memcpy(&offset, bytes.at, sizeof offset);
    memcpy(&size, bytes.at + sizeof offset, sizeof size);
    if (offset > reader->file->slots_offset || size > reader->file->slots_offset - offset)
        return err_set(err, PARKA_CORRUPT, "a bucket lies outside it");

    part bucket = {{offset, size}, reader->wanted ? filter_chain(reader, tag, bytes.at + FILTER_OFFSET) : 0};
    if (size && bucket.tag != NO_INDEX) VEC_PUSH(&reader->buckets, bucket);
    return PARKA_OK;
}

static parka_status use_entry(const bucket_reader *reader, uint32_t first, const tombstone *entry, parka_error *err) {
    if (!reader->wanted) {
        bool in_range = entry->key.high >= reader->least && entry->key.high <= reader->most;
        return in_range ? reader->visit(reader->context, entry, 0, err) : PARKA_OK;
    }
    for (uint32_t index = first; index != NO_INDEX; index = reader->next[index]) {
        const tombstone_key *key = &reader->wanted[index].key;
        if (key->high == entry->key.high && key->low == entry->key.low)
            TRY(reader->visit(reader->context, entry, index, err));
    }
    return PARKA_OK;
}

static parka_status use_bucket(void *self, uint32_t tag, span bytes, parka_error *err) {
    while (bytes.size) {
        tombstone entry;
        if (!tombstone_take(&bytes, &entry)) return err_set(err, PARKA_CORRUPT, "an entry is cut short");
        TRY(use_entry(self, tag, &entry, err));
    }
    return PARKA_OK;
}

static parka_status read_buckets(bucket_reader *reader, parka_error *err) {
    parka_status rc = read_parts(reader->file, &reader->slots, use_slot, reader, err);
    if (!rc) rc = read_parts(reader->file, &reader->buckets, use_bucket, reader, err);
    VEC_CLEAR(&reader->slots);
    VEC_CLEAR(&reader->buckets);
    return rc;
}

parka_status tombstone_file_search(const tombstone_file *file, const tombstone *wanted, size_t count,
                                   tombstone_fn *visit, void *context, parka_error *err) {
    bucket_reader reader = {file, visit, context, {.mem = file->mem}, {.mem = file->mem}, .wanted = wanted};
    uint32_t *firsts = mem_alloc(file->mem, (file->num_buckets + count) * sizeof *firsts);
    if (!firsts) return err_memory(err);
    reader.next = firsts + file->num_buckets;

    /* Chain the wanted keys by bucket, so that each slot is read once. 0xFF makes every chain NO_INDEX. */
    memset(firsts, 0xFF, file->num_buckets * sizeof *firsts);
    for (uint32_t index = 0; index < count; index++) {
        uint32_t *first = &firsts[bucket_of(wanted[index].key.high, file->num_buckets)];
        reader.next[index] = *first;
        *first = index;
    }
    for (uint64_t bucket = 0; bucket < file->num_buckets; bucket++) {
        if (firsts[bucket] != NO_INDEX) want_slot(&reader, bucket, firsts[bucket]);
    }

    parka_status rc = read_buckets(&reader, err);
    mem_free(firsts);
    return rc;
}

parka_status tombstone_file_scan(const tombstone_file *file, uint64_t least, uint64_t most, tombstone_fn *visit,
                                 void *context, parka_error *err) {
    bucket_reader reader = {file, visit, context, {.mem = file->mem}, {.mem = file->mem}, .least = least, .most = most};
    for (uint64_t bucket = bucket_of(least, file->num_buckets); bucket <= bucket_of(most, file->num_buckets); bucket++)
        want_slot(&reader, bucket, 0);
    return read_buckets(&reader, err);
}

/* ---- Writing ---- */

tombstone_writer tombstone_writer_begin(mem_pool *mem, io_output *output, uint64_t most_entries) {
    tombstone_writer writer = {output, most_entries / ENTRIES_PER_BUCKET + 1, .bytes.mem = mem, .slots.mem = mem};
    buf_fill(&writer.slots, 0, SLOT_BYTES - CHECKSUM_BYTES);
    return writer;
}

tombstone_writer tombstone_writer_like(const tombstone_file *file, io_output *output) {
    return tombstone_writer_begin(file->mem, output, (file->num_buckets - 1) * ENTRIES_PER_BUCKET);
}

static parka_status flush(tombstone_writer *writer, buf *bytes, parka_error *err) {
    TRY(buf_status(bytes, err));
    if (bytes->size) TRY(writer->output->write(writer->output, buf_span(bytes), err));
    writer->written_bytes += bytes->size;
    bytes->size = 0;
    return PARKA_OK;
}

/* Seals the bucket and its slot, and starts the next slot if there is one. */
static parka_status end_bucket(tombstone_writer *writer, parka_error *err) {
    if (writer->bytes.size > writer->bucket_start) checksum_put(&writer->bytes, writer->bucket_start);
    TRY(buf_status(&writer->slots, err));
    if (writer->bytes.size - writer->bucket_start > UINT32_MAX)
        return err_set(err, PARKA_BAD_INPUT, "the ordering values of the deletes are too long to keep");

    uint8_t *slot = writer->slots.data + writer->bucket * SLOT_BYTES;
    uint64_t offset = writer->written_bytes + writer->bucket_start;
    uint32_t size = (uint32_t)(writer->bytes.size - writer->bucket_start);
    memcpy(slot, &offset, sizeof offset);
    memcpy(slot + sizeof offset, &size, sizeof size);
    checksum_put(&writer->slots, writer->bucket * SLOT_BYTES);
    if (++writer->bucket < writer->num_buckets) buf_fill(&writer->slots, 0, SLOT_BYTES - CHECKSUM_BYTES);

    if (writer->bytes.size >= READ_BYTES) TRY(flush(writer, &writer->bytes, err));
    writer->bucket_start = writer->bytes.size;
    return PARKA_OK;
}

parka_status tombstone_writer_add(tombstone_writer *writer, const tombstone *entry, parka_error *err) {
    while (writer->bucket < bucket_of(entry->key.high, writer->num_buckets)) TRY(end_bucket(writer, err));
    TRY(buf_status(&writer->slots, err));

    uint8_t *filter = writer->slots.data + writer->bucket * SLOT_BYTES + FILTER_OFFSET;
    for (unsigned probe = 0; probe < FILTER_PROBES; probe++) {
        size_t bit = filter_bit(entry->key, probe);
        filter[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    tombstone_put(&writer->bytes, entry);
    writer->num_entries++;
    return PARKA_OK;
}

parka_status tombstone_writer_finish(tombstone_writer *writer, const tombstone_clears *clears, parka_error *err) {
    while (writer->bucket < writer->num_buckets) TRY(end_bucket(writer, err));
    TRY(flush(writer, &writer->bytes, err));

    size_t footer_start = writer->slots.size;
    buf_put(&writer->slots, clears->at, clears->count * sizeof *clears->at);
    buf_put_le64(&writer->slots, writer->num_buckets);
    buf_put_le64(&writer->slots, clears->count);
    buf_put_text(&writer->slots, MAGIC);
    checksum_put(&writer->slots, footer_start);
    return flush(writer, &writer->slots, err);
}

void tombstone_writer_clear(tombstone_writer *writer) {
    buf_clear(&writer->bytes);
    buf_clear(&writer->slots);
}
