/* zstd's bit streams are read from their end, where a 1 marks the last bit. So every writer here goes backwards. */
#include "format/parquet/encode/huffman.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define NO_CODE (UINT32_C(1) << 16) /* As a length. A shift ignores it, and a sum of lengths shows it. */
#define LEAST_WEIGHTS 8 /* The format allows 2, but aircompressor, which Trino and Presto use, always reads 6. */

typedef struct {
    uint8_t *at;
    uint64_t bits;
    uint32_t count; /* Of `bits`: below 8 between calls. */
} bit_writer;

/* At most 56 bits. */
static inline void put_bits(bit_writer *w, uint64_t bits, uint32_t count) {
    w->bits |= bits << w->count;
    w->count += count;
    memcpy(w->at, &w->bits, sizeof w->bits);
    w->at += w->count / 8;
    w->bits >>= w->count & 56;
    w->count %= 8;
}

static uint8_t *end_of_bits(const bit_writer *w) { return w->at + (w->count > 0); }
static uint32_t top_bit(uint32_t value) { return 31 - (uint32_t)__builtin_clz(value); }

/* Neighbours are often equal, and would wait for each other at one counter. */
static void count_bytes(span bytes, uint32_t counts[256]) {
    uint32_t lanes[4][256] = {0};
    size_t i = 0;
    for (; i + 4 <= bytes.size; i += 4) {
        for (size_t lane = 0; lane < 4; lane++) lanes[lane][bytes.at[i + lane]]++;
    }
    for (; i < bytes.size; i++) lanes[0][bytes.at[i]]++;
    for (size_t byte = 0; byte < 256; byte++)
        counts[byte] = lanes[0][byte] + lanes[1][byte] + lanes[2][byte] + lanes[3][byte];
}

double pq_huffman_ratio(span bytes) {
    uint32_t counts[256];
    float bits = 0;
    count_bytes(bytes, counts);
    for (size_t byte = 0; byte < 256; byte++) {
        if (!counts[byte]) continue;
        float length = log2f((float)bytes.size / (float)counts[byte]);
        bits += (float)counts[byte] * MAX(length, 1);
    }
    return bits / 8 / (double)MAX(bytes.size, 1U);
}

/* ---- The lengths ---- */

typedef struct {
    uint32_t count;
    uint8_t byte;
} symbol;

static int order_rarest_first(const void *left, const void *right) {
    const symbol *a = left, *b = right;
    return a->count != b->count ? ORDER(a->count, b->count) : ORDER(a->byte, b->byte);
}

/* Huffman's algorithm on sorted symbols, with each counted at least `least` times. The first nodes are the symbols, and
 * the joined ones that follow are in order too. Gives the greatest depth. */
static uint32_t find_depths(const symbol *symbols, size_t count, uint32_t least, uint32_t depths[511]) {
    uint64_t weights[511] = {0};
    uint16_t parents[511] = {0};
    for (size_t i = 0; i < count; i++) weights[i] = MAX(symbols[i].count, least);

    size_t leaf = 0, joined = count, root = 2 * count - 2;
    for (size_t node = count; node <= root; node++) {
        weights[node] = 0;
        for (int side = 0; side < 2; side++) {
            bool takes_leaf = leaf < count && (joined == node || weights[leaf] <= weights[joined]);
            size_t child = takes_leaf ? leaf++ : joined++;
            weights[node] += weights[child];
            parents[child] = (uint16_t)node;
        }
    }

    uint32_t deepest = depths[root] = 0;
    for (size_t node = root; node-- > 0;) {
        depths[node] = depths[parents[node]] + 1;
        deepest = MAX(deepest, depths[node]);
    }
    return deepest;
}

/* Gives the longest. */
static uint32_t choose_lengths(span bytes, uint32_t lengths[256]) {
    uint32_t counts[256], depths[511] = {0};
    symbol symbols[256];
    size_t count = 0;
    count_bytes(bytes, counts);
    for (size_t byte = 0; byte < 256; byte++) {
        lengths[byte] = NO_CODE;
        if (counts[byte]) symbols[count++] = (symbol){counts[byte], (uint8_t)byte};
    }

    /* A code needs two symbols, and its description has a weight for each byte before the last symbol. */
    for (uint8_t byte = LEAST_WEIGHTS; count < 2 || symbols[count - 1].byte < LEAST_WEIGHTS; byte++) {
        if (!counts[byte]) symbols[count++] = (symbol){0, byte};
    }
    qsort(symbols, count, sizeof *symbols, order_rarest_first);

    /* The tree gets flatter as the rarest symbols are counted more often than they occur. */
    uint32_t least = (uint32_t)(bytes.size >> PQ_HUFFMAN_LONGEST_BITS) + 1, longest;
    while ((longest = find_depths(symbols, count, least, depths)) > PQ_HUFFMAN_LONGEST_BITS) least *= 2;
    for (size_t i = 0; i < count; i++) lengths[symbols[i].byte] = depths[i];
    return longest;
}

/* Codes count up from the longest to the shortest, and within a length by the byte. */
static void assign_codes(pq_huffman *code, uint32_t longest) {
    uint32_t counts[PQ_HUFFMAN_LONGEST_BITS + 1] = {0}, next[PQ_HUFFMAN_LONGEST_BITS + 1] = {0};
    for (size_t byte = 0; byte < 256; byte++) counts[code->lengths[byte] % NO_CODE]++;
    for (uint32_t length = longest; length > 1; length--) next[length - 1] = (next[length] + counts[length]) / 2;
    for (size_t byte = 0; byte < 256; byte++)
        code->codes[byte] = code->lengths[byte] == NO_CODE ? 0 : next[code->lengths[byte]]++;
}

/* ---- The description: a *weight* for each byte but the last, in finite state entropy (FSE) ---- */

#define STATE_BITS 6
#define STATES (1U << STATE_BITS)
#define WEIGHTS (PQ_HUFFMAN_LONGEST_BITS + 1)

/* How many states stand for each weight. One table serves every code, since few bytes can have a high weight, which is
 * a short code. So any 255 weights fit the 127 bytes that the format allows. */
static const uint8_t states_of_weight[WEIGHTS] = {12, 8, 8, 8, 8, 8, 4, 2, 2, 2, 1, 1};

/* From a state, a reader takes its weight, and goes to state `base` plus the next `bits` bits. */
typedef struct {
    uint8_t bits[STATES], base[STATES];
    uint8_t before[WEIGHTS][STATES]; /* The state with that weight from which a reader can get to this one. */
} fse_table;

static void make_table(fse_table *table) {
    uint8_t weights[STATES], next[WEIGHTS];
    for (uint32_t weight = 0, state = 0; weight < WEIGHTS; weight++) {
        next[weight] = states_of_weight[weight];
        for (size_t i = 0; i < states_of_weight[weight]; i++) {
            weights[state] = (uint8_t)weight;
            state = (state + STATES / 2 + STATES / 8 + 3) % STATES;
        }
    }

    for (uint32_t state = 0; state < STATES; state++) {
        uint32_t number = next[weights[state]]++, bits = STATE_BITS - top_bit(number);
        table->bits[state] = (uint8_t)bits;
        table->base[state] = (uint8_t)((number << bits) - STATES);
        memset(&table->before[weights[state]][table->base[state]], (int)state, (size_t)1 << bits);
    }
}

/* Each count is written plus one, in the fewest bits that tell apart the values that are still possible. */
static uint8_t *put_table(uint8_t *out) {
    bit_writer w = {.at = out};
    put_bits(&w, STATE_BITS - 5, 4);
    for (uint32_t weight = 0, most = STATES + 1; weight < WEIGHTS; most -= states_of_weight[weight++]) {
        uint32_t value = states_of_weight[weight] + 1U, bits = top_bit(most) + 1, spare = (1U << bits) - 1 - most;
        if (value < spare) put_bits(&w, value, bits - 1);
        else put_bits(&w, value < 1U << (bits - 1) ? value : value + spare, bits);
    }
    return end_of_bits(&w);
}

/* Two states take the weights in turn. A reader stops where the bits run out, and takes a last weight from each. */
static uint8_t *put_weights(const uint8_t *weights, size_t count, uint8_t *out) {
    fse_table table;
    bit_writer w = {.at = out};
    uint32_t states[2] = {0};
    make_table(&table);

    for (size_t i = count; i-- > 0;) {
        uint32_t after = states[i % 2], state = states[i % 2] = table.before[weights[i]][after];
        if (i + 2 < count) put_bits(&w, after - table.base[state], table.bits[state]);
    }
    put_bits(&w, states[1], STATE_BITS);
    put_bits(&w, states[0], STATE_BITS);
    put_bits(&w, 1, 1);
    return end_of_bits(&w);
}

void pq_huffman_build(span bytes, pq_huffman *out) {
    uint32_t longest = choose_lengths(bytes, out->lengths);
    assign_codes(out, longest);

    uint8_t weights[256];
    size_t last = 0;
    for (size_t byte = 0; byte < 256; byte++) {
        weights[byte] = out->lengths[byte] == NO_CODE ? 0 : (uint8_t)(longest + 1 - out->lengths[byte]);
        if (weights[byte]) last = byte;
    }
    out->tree_bytes = (size_t)(put_weights(weights, last, put_table(out->tree + 1)) - out->tree);
    out->tree[0] = (uint8_t)(out->tree_bytes - 1);
    assert(out->tree_bytes <= PQ_HUFFMAN_MOST_TREE_BYTES);
}

/* ---- The stream ---- */

/* Joins the codes of a few bytes apart from the writer, so that one group need not wait for the one before. */
static inline bool put_group(bit_writer *w, const pq_huffman *code, const uint8_t *bytes, size_t count) {
    uint64_t bits = 0;
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t length = code->lengths[bytes[i]];
        bits = bits << length % 64 | code->codes[bytes[i]];
        total += length;
    }
    if (total >= NO_CODE) return false;
    put_bits(w, bits, total);
    return true;
}

uint8_t *pq_huffman_put_stream(const pq_huffman *code, span bytes, uint8_t *out) {
    enum { GROUP = 56 / PQ_HUFFMAN_LONGEST_BITS };
    bit_writer w = {.at = out};
    size_t left = bytes.size;
    for (; left >= GROUP; left -= GROUP) {
        if (!put_group(&w, code, bytes.at + left - GROUP, GROUP)) return NULL;
    }
    if (!put_group(&w, code, bytes.at, left)) return NULL;
    put_bits(&w, 1, 1);
    return end_of_bits(&w);
}
