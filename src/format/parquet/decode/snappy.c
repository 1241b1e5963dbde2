/* Snappy's raw format: a varint size, then elements, whose kind is in the low two bits of a tag byte.
 *   0  literal  size - 1 in the tag's high six bits, or from 60 up in the 1 to 4 bytes that follow | the bytes
 *   1  copy     size - 4 in three bits, and the top of an 11-bit distance in three | distance u8
 *   2, 3  copy  size - 1 in six bits | distance u16, or u32
 * Decompression is most of a scan, and the libsnappy of common distributions calls memmove for every element. Here a
 * short element of any kind is one move of a fixed size, with no branch on its kind. */
#include "format/parquet/decode/snappy.h"

#include "util/mem.h"

#define MOVE 16
#define WIDE_MOVE 32
#define LONGEST_COPY 64
#define STRETCH 512

#define KIND(tag) ((tag) & 3)
#define SIZE(tag) (KIND(tag) == 1 ? 4 + ((tag) >> 2 & 7) : 1 + ((tag) >> 2))
#define MASK(tag) (KIND(tag) == 1 ? 0xFF : KIND(tag) == 2 ? 0xFFFF : 0)
/* One test of the distance picks out the elements that need the slow path. For that, a literal gets a distance that is
 * just far enough, and kind 3 one that is too near. */
#define BASE(tag) (KIND(tag) == 1 ? (tag) >> 5 << 8 : KIND(tag) ? 0 : SIZE(tag))
#define TAG(tag) {BASE(tag), MASK(tag), SIZE(tag)}
#define TAGS4(tag) TAG(tag), TAG((tag) + 1), TAG((tag) + 2), TAG((tag) + 3)
#define TAGS16(tag) TAGS4(tag), TAGS4((tag) + 4), TAGS4((tag) + 8), TAGS4((tag) + 12)
#define TAGS64(tag) TAGS16(tag), TAGS16((tag) + 16), TAGS16((tag) + 32), TAGS16((tag) + 48)

/* The distance is `base` plus the bits of `mask` in what follows the tag. */
static const struct {
    uint32_t base;
    uint16_t mask, size;
} tags[256] = {TAGS64(0), TAGS64(64), TAGS64(128), TAGS64(192)};

typedef struct {
    span in;
    uint8_t *out;
    size_t made, size;
} stream;

typedef uint8_t vector __attribute__((vector_size(MOVE), aligned(1), may_alias));

/* `size` is MOVE or WIDE_MOVE. The two sides may overlap. */
static inline void move_bytes(uint8_t *into, const uint8_t *from, size_t size) {
    vector low = *(const vector *)from;
    if (size == WIDE_MOVE) *(vector *)(into + MOVE) = *(const vector *)(from + MOVE);
    *(vector *)into = low;
}

static inline bool take_number(span *in, size_t bytes, size_t *out) {
    uint32_t word;
    span taken;
    memcpy(&word, in->at, sizeof word);
    *out = word & ((UINT64_C(1) << 8 * bytes) - 1);
    return cur_take(in, bytes, &taken);
}

static inline bool add_literal(stream *s, size_t size) {
    span bytes;
    if (size > 60) {
        if (!take_number(&s->in, size - 60, &size)) return false;
        size++;
    }
    if (size > s->size - s->made || !cur_take(&s->in, size, &bytes)) return false;
    memcpy(s->out + s->made, bytes.at, size);
    s->made += size;
    return true;
}

/* A run of equal values of 1, 2, 4 or 8 bytes. */
static inline void repeat_word(uint8_t *into, size_t distance) {
    uint64_t word;
    memcpy(&word, into - distance, sizeof word);
    word &= UINT64_MAX >> (64 - 8 * distance);
    for (size_t bits = 8 * distance; bits < 64; bits *= 2) word |= word << bits;
    for (size_t i = 0; i < LONGEST_COPY; i += sizeof word) memcpy(into + i, &word, sizeof word);
}

static inline bool add_copy(stream *s, size_t size, size_t distance) {
    if (!distance || distance > s->made || size > s->size - s->made) return false;
    uint8_t *into = s->out + s->made;
    const uint8_t *from = into - distance;
    const uint8_t *end = into + size;
    s->made += size;
    if (distance <= 8 && !(distance & (distance - 1))) {
        repeat_word(into, distance);
        return true;
    }
    /* A copy that overlaps itself repeats a pattern, and each move doubles how much of it there is. */
    for (; into < end && into - from < WIDE_MOVE; into += into - from) move_bytes(into, from, WIDE_MOVE);
    for (; into < end; into += WIDE_MOVE, from += WIDE_MOVE) move_bytes(into, from, WIDE_MOVE);
    return true;
}

static inline bool add_element(stream *s) {
    size_t tag;
    size_t distance;
    if (!take_number(&s->in, 1, &tag)) return false;
    if (!KIND(tag)) return add_literal(s, tags[tag].size);
    if (!take_number(&s->in, (size_t)1 << (KIND(tag) - 1), &distance)) return false;
    return add_copy(s, tags[tag].size, KIND(tag) == 1 ? distance | tag >> 5 << 8 : distance);
}

/* Gives, for each byte, the length of the short element that it would open. With these known, the way from one tag to
 * the next is one load and one addition, and that chain is what bounds the speed. */
static inline void measure_elements(const uint8_t *restrict in, size_t count, uint8_t *restrict lengths) {
    for (size_t i = 0; i < count; i++) lengths[i] = (uint8_t)(KIND(in[i]) ? KIND(in[i]) + 1 : (in[i] >> 2) + 2);
}

/* Adds the elements that begin in the next STRETCH bytes, none of them near the end of the input.
 * Inlined for each constant `move`. */
static inline __attribute__((always_inline)) bool add_stretch(stream *s, size_t move) {
    uint8_t lengths[STRETCH];
    const span in = s->in;
    uint8_t *out = s->out;
    size_t made = s->made;
    size_t room = s->size;
    size_t at = 0;
    measure_elements(in.at, STRETCH, lengths);
    while (at < STRETCH) {
        size_t tag = in.at[at];
        uint32_t next;
        memcpy(&next, in.at + at + 1, sizeof next);
        size_t size = tags[tag].size;
        size_t distance = tags[tag].base + (next & tags[tag].mask);
        if (__builtin_expect(size > move || distance < size || distance > made || made > room, 0)) {
            if (made > room) return false;
            s->in = (span){in.at + at, in.size - at};
            s->made = made;
            if (!add_element(s)) return false;
            at = in.size - s->in.size;
            made = s->made;
            continue;
        }
        const uint8_t *from = out + made - distance;
        const uint8_t *literal = in.at + at + 1;
        __asm__("" : "+r"(from), "+r"(literal)); /* Keeps the choice from becoming a branch. */
        move_bytes(out + made, KIND(tag) ? from : literal, move);
        made += size;
        at += lengths[at];
    }
    s->in = (span){in.at + at, in.size - at};
    s->made = made;
    return made <= room;
}

bool pq_snappy_expand(span in, uint8_t *out, size_t size) {
    uint64_t declared;
    if (!cur_varint(&in, &declared) || declared != size || size > INT32_MAX) return false;
    stream s = {.in = in, .out = out, .size = size};
    for (bool wide = false; s.in.size >= STRETCH + WIDE_MOVE;) {
        size_t before = s.made;
        if (!(wide ? add_stretch(&s, WIDE_MOVE) : add_stretch(&s, MOVE))) return false;
        wide = s.made - before > STRETCH * 7 / 2; /* Wide moves pay only where copies are long. */
    }
    while (s.in.size)
        if (!add_element(&s)) return false;
    return s.made == size;
}
