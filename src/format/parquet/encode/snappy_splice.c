/* Compresses an edited page by reusing the old page's snappy stream. A stream is a row of *elements*, each a literal or
 * a copy of earlier bytes. A *kept range* is a stretch of bytes that both pages have.
 *
 * An old copy is still right if the bytes that it makes, and those that it copies, each lie within a kept range. Only
 * its distance changes, by how much further the one range has moved than the other. A tight loop takes the elements
 * that are short and far from any edit, a general one takes the other copies, and what is left is searched anew. */
#include "format/parquet/encode/snappy.h"
#include "format/parquet/encode/snappy_writer.h"

#define CELL_BYTES 32 /* The old page is cut into cells, which say at once how far a copy's source has moved. */
#define QUICK_COPY 32 /* The longest copy and literal that the tight loop takes. */
#define QUICK_LITERAL 15
#define MAX_SPLICED_BYTES ((size_t)1 << 22) /* So that shifts fit a cell. */

/* A kept range, by its place in the old page. */
typedef struct {
    size_t start, end;
    ptrdiff_t shift;
} range;

/* For the tight loop. `head` is an element's first four bytes, and its distance is base + ((head & field) >> 8): so a
 * literal passes for a copy of itself. A moved field with a bit of `spill` does not fit; in the tags that are not for
 * this loop, the field itself has one. */
typedef struct {
    uint32_t field[256], spill[256], base[256], size[256];
} tag_tables;

typedef struct {
    pq_snappy_writer writer;
    tag_tables tags;
    const uint8_t *elements;
    uint8_t *lengths; /* For each byte of `elements`, the length of the short element that it would open. */
    uint32_t *cells;  /* For every CELL_BYTES of the old page, cell_of(shift); 0 if a quick copy might reach an edit. */
    range *ranges;
    size_t num_ranges; /* Up to the one being worked on. */
    size_t next, at;   /* The next element, and where in the old page its bytes begin. */
} splicer;

/* The shift lies where an element's first bytes have its distance, so the two can be added. The 1 tells it from 0. */
static uint32_t cell_of(ptrdiff_t shift) { return (uint32_t)shift << 8 | 1; }

static void fill_tables(splicer *s, size_t count) {
    tag_tables *t = &s->tags;
    for (uint32_t tag = 0; tag < 256; tag++) {
        uint32_t kind = tag % 4;
        uint32_t size = kind == 1 ? 4 + tag / 4 % 8 : 1 + tag / 4;
        uint32_t bits = kind == 1 ? 0xFF00 : kind == 2 ? 0xFFFF00 : 0;
        t->field[tag] = kind == 3 || size > (kind ? QUICK_COPY : QUICK_LITERAL) ? bits | 0xFE : bits;
        t->spill[tag] = ~bits;
        t->base[tag] = kind == 1 ? tag >> 5 << 8 : 0;
        t->size[tag] = size;
    }
    const uint8_t *restrict bytes = s->elements;
    uint8_t *restrict lengths = s->lengths;
    for (size_t i = 0; i < count; i++) lengths[i] = (uint8_t)(bytes[i] % 4 ? bytes[i] % 4 + 1 : bytes[i] / 4 + 2);
}

/* The tight loop. It takes elements until one is not for it. Each also enters the hash table, where searches look. */
static __attribute__((noinline)) void take_quickly(splicer *restrict s, const range *r) {
    const uint8_t *in = s->writer.in;
    const uint8_t *elements = s->elements;
    const uint8_t *lengths = s->lengths;
    const uint32_t *cells = s->cells;
    uint8_t *out = s->writer.out;
    uint32_t moved = cell_of(r->shift);
    size_t shift = (size_t)r->shift;
    size_t next = s->next;
    size_t at = s->at + shift;
    for (size_t stop = r->end + shift - MIN(r->end + shift, QUICK_COPY); at < stop;) {
        uint32_t head;
        memcpy(&head, elements + next, sizeof head);
        size_t tag = head & 0xFF;
        uint32_t field = head & s->tags.field[tag];
        uint32_t change = moved - cells[(at - shift - (s->tags.base[tag] + (field >> 8))) / CELL_BYTES];
        if ((field + change) & s->tags.spill[tag]) break;
        head += change;
        memcpy(out, elements + next, QUICK_LITERAL + 1);
        memcpy(out, &head, sizeof head);
        s->writer.seen[pq_snappy_hash(pq_snappy_word(in + at))] = (uint16_t)at;
        at += s->tags.size[tag];
        out += lengths[next];
        next += lengths[next];
    }
    s->next = next;
    s->at = at - shift;
    s->writer.out = out;
    s->writer.done = at;
}

/* The last range that starts at or before `at` in the old page, or else the first. */
static const range *range_at(const splicer *s, size_t at) {
    const range *found = s->ranges;
    for (size_t count = s->num_ranges; count > 1; count -= count / 2) {
        found += (found[count / 2].start <= at) * (count / 2);
    }
    return found;
}

/* Passes one element of any kind. If it is a copy that still holds, writes it and what lay pending before it. */
static bool take_copy(splicer *s, const range *r) {
    const uint8_t *element = s->elements + s->next;
    size_t at = s->at;
    size_t kind = *element % 4;
    size_t size = s->tags.size[*element];
    size_t extra = kind ? (size_t)1 << (kind - 1) : MAX(size, 60) - 60;
    size_t number = pq_snappy_word(element + 1) & ((UINT64_C(1) << 8 * extra) - 1);
    if (!kind && extra) size = number + 1;
    s->next += 1 + extra + (kind ? 0 : size);
    s->at += size;

    if (!kind || at < r->start || at + size > r->end) return false;
    size_t from = at - s->tags.base[*element] - number;
    const range *source = range_at(s, from);
    size_t distance = at - from + (size_t)(r->shift - source->shift);
    if (from < source->start || from + size > source->end || distance > UINT16_MAX) return false;

    at += (size_t)r->shift;
    if (s->writer.done < at) pq_snappy_advance(&s->writer, at);
    if (s->writer.done > at) return false; /* The search goes on until it falls into step with the old elements. */
    if (at + sizeof(uint64_t) <= s->writer.size) /* Else the hash would be of the slack. */
        s->writer.seen[pq_snappy_hash(pq_snappy_word(s->writer.in + at))] = (uint16_t)at;
    s->writer.out = pq_snappy_put_copy(s->writer.out, distance, size);
    s->writer.done = at + size;
    return true;
}

static void splice_range(splicer *s, const range *r) {
    for (size_t c = (r->start + CELL_BYTES - 1) / CELL_BYTES; (c + 1) * CELL_BYTES + QUICK_COPY <= r->end; c++) {
        s->cells[c] = cell_of(r->shift);
    }
    while (s->at < r->end) {
        if (take_copy(s, r)) take_quickly(s, r);
    }
}

/* Whether the range is true, and lies after `last` in both versions. */
static bool is_true_range(pq_kept_range kept, pq_kept_range last, span old, span in) {
    if (kept.old_from_end > last.old_from_end - last.size || kept.size > kept.old_from_end) return false;
    if (kept.new_from_end > last.new_from_end - last.size || kept.size > kept.new_from_end) return false;
    return !memcmp(old.at + old.size - kept.old_from_end, in.at + in.size - kept.new_from_end, kept.size);
}

static void splice_ranges(splicer *s, span in, const pq_old_version *old) {
    pq_kept_range last = {old->plain.size, in.size, 0};
    for (size_t i = 0; i < old->num_kept; i++) {
        if (!is_true_range(old->kept[i], last, old->plain, in)) continue;
        last = old->kept[i];
        size_t start = old->plain.size - last.old_from_end;
        range *r = &s->ranges[s->num_ranges++];
        *r = (range){start, start + last.size, (ptrdiff_t)(in.size - last.new_from_end - start)};
        splice_range(s, r);
    }
    pq_snappy_advance(&s->writer, in.size);
}

void pq_snappy_splice(span in, const pq_old_version *old, buf *out) {
    span elements = old->compressed;
    uint64_t size;
    if (!cur_varint(&elements, &size) || size != old->plain.size || MAX(size, in.size) > MAX_SPLICED_BYTES) {
        pq_snappy_compress(in, out);
        return;
    }

    splicer s; /* Not zeroed, for its size. */
    s.elements = elements.at;
    s.lengths = mem_alloc(out->mem, elements.size);
    s.cells = mem_zalloc(out->mem, size / CELL_BYTES + 1, sizeof *s.cells);
    s.ranges = mem_alloc(out->mem, old->num_kept * sizeof *s.ranges);
    s.num_ranges = s.next = s.at = 0;
    out->failed |= !s.lengths || !s.cells || !s.ranges;

    /* At worst, each byte is an element of three. */
    if (!out->failed && pq_snappy_begin(&s.writer, in, 3 * in.size, out)) {
        fill_tables(&s, elements.size);
        splice_ranges(&s, in, old);
        out->size = (size_t)(s.writer.out - out->data);
    }
    mem_free(s.lengths);
    mem_free(s.cells);
    mem_free(s.ranges);
}
