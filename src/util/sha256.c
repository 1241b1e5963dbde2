#include "util/sha256.h"

#define BLOCK_BYTES 64

/* The fractions of the cube roots of the first primes, and of their square roots. */
static const uint32_t round_constants[64] = {
    0x428A2F98, 0x71374491, 0xB5C0FBCF, 0xE9B5DBA5, 0x3956C25B, 0x59F111F1, 0x923F82A4, 0xAB1C5ED5,
    0xD807AA98, 0x12835B01, 0x243185BE, 0x550C7DC3, 0x72BE5D74, 0x80DEB1FE, 0x9BDC06A7, 0xC19BF174,
    0xE49B69C1, 0xEFBE4786, 0x0FC19DC6, 0x240CA1CC, 0x2DE92C6F, 0x4A7484AA, 0x5CB0A9DC, 0x76F988DA,
    0x983E5152, 0xA831C66D, 0xB00327C8, 0xBF597FC7, 0xC6E00BF3, 0xD5A79147, 0x06CA6351, 0x14292967,
    0x27B70A85, 0x2E1B2138, 0x4D2C6DFC, 0x53380D13, 0x650A7354, 0x766A0ABB, 0x81C2C92E, 0x92722C85,
    0xA2BFE8A1, 0xA81A664B, 0xC24B8B70, 0xC76C51A3, 0xD192E819, 0xD6990624, 0xF40E3585, 0x106AA070,
    0x19A4C116, 0x1E376C08, 0x2748774C, 0x34B0BCB5, 0x391C0CB3, 0x4ED8AA4A, 0x5B9CCA4F, 0x682E6FF3,
    0x748F82EE, 0x78A5636F, 0x84C87814, 0x8CC70208, 0x90BEFFFA, 0xA4506CEB, 0xBEF9A3F7, 0xC67178F2};
static const uint32_t first_state[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                        0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};

static uint32_t rotate(uint32_t word, unsigned bits) { return word >> bits | word << (32 - bits); }

static void mix_block(uint32_t state[8], const uint8_t *block) {
    uint32_t w[64];
    memcpy(w, block, BLOCK_BYTES);
    for (int i = 0; i < 16; i++) w[i] = __builtin_bswap32(w[i]);
    for (int i = 16; i < 64; i++) {
        uint32_t far = w[i - 15], near = w[i - 2];
        w[i] = w[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) + w[i - 7] +
               (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6],
             h = state[7];
    for (int i = 0; i < 64; i++) {
        uint32_t first =
            h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + round_constants[i] + w[i];
        uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + first;
        d = c, c = b, b = a, a = first + second;
    }
    const uint32_t mixed[8] = {a, b, c, d, e, f, g, h};
    for (int i = 0; i < 8; i++) state[i] += mixed[i];
}

/* Of one whole block, unless that is NULL, and then `rest`. */
static sha256_digest digest_after(const uint8_t *first_block, span rest) {
    uint32_t state[8];
    uint8_t last[2 * BLOCK_BYTES] = {0};
    uint64_t bits = __builtin_bswap64((rest.size + (first_block ? BLOCK_BYTES : 0)) * 8);
    memcpy(state, first_state, sizeof state);
    if (first_block) mix_block(state, first_block);
    for (span block; cur_take(&rest, BLOCK_BYTES, &block);) mix_block(state, block.at);
    if (rest.size) memcpy(last, rest.at, rest.size);
    last[rest.size] = 0x80;
    size_t end = rest.size + sizeof bits < BLOCK_BYTES ? BLOCK_BYTES : sizeof last;
    memcpy(last + end - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < end; at += BLOCK_BYTES) mix_block(state, last + at);
    sha256_digest digest;
    for (int i = 0; i < 8; i++) state[i] = __builtin_bswap32(state[i]);
    memcpy(digest.bytes, state, sizeof state);
    return digest;
}

sha256_digest sha256_of(span bytes) { return digest_after(NULL, bytes); }

sha256_digest sha256_hmac(span key, span message) {
    uint8_t inner[BLOCK_BYTES], outer[BLOCK_BYTES];
    sha256_digest digest;
    if (key.size > BLOCK_BYTES) {
        digest = sha256_of(key);
        key = (span){digest.bytes, sizeof digest.bytes};
    }
    for (size_t i = 0; i < BLOCK_BYTES; i++) {
        uint8_t byte = i < key.size ? key.at[i] : 0;
        inner[i] = byte ^ 0x36;
        outer[i] = byte ^ 0x5C;
    }
    digest = digest_after(inner, message);
    return digest_after(outer, (span){digest.bytes, sizeof digest.bytes});
}

sha256_hex sha256_format(sha256_digest digest) {
    sha256_hex hex = {""};
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        hex.text[2 * i] = "0123456789abcdef"[digest.bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[digest.bytes[i] & 15];
    }
    return hex;
}
