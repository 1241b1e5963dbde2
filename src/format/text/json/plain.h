/* The quick way through the members that make up most JSON. A member is plain if it is laid out as programs write it,
 * with at most one space after the comma and the colon, and its value needs no decoding: a string without escapes, or a
 * short number without an exponent.
 *
 * These functions judge nothing. They give NULL for whatever is not plain, and the tokenizer of scan.h then takes that
 * member from its start. They read whole words, and so need MEM_SLACK after `end`. */
#pragma once

#include "format/text/digits.h"
#include "format/text/types/shape.h"

#define PLAIN_EACH_BYTE UINT64_C(0x0101010101010101)

typedef struct {
    enum { PLAIN_STRING, PLAIN_INTEGER, PLAIN_FRACTION } kind;
    span text;     /* Of a string, without its quotes. */
    size_t digits; /* Of a number, those before its point. */
} plain_value;

static inline uint64_t plain_word_at(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* Finds the next quote, backslash or control character eight bytes at a time. The lowest byte flagged is exact. */
static inline const uint8_t *plain_skip_text(const uint8_t *at, const uint8_t *end) {
    const uint64_t ones = PLAIN_EACH_BYTE;
    for (; at < end; at += sizeof ones) {
        uint64_t word = plain_word_at(at);
        uint64_t low = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t found = low & ~word & ones * 0x80;
        if (found) return MIN(at + __builtin_ctzll(found) / 8, end);
    }
    return end;
}

/* Flags the bytes that are no digits. The lowest byte flagged is exact. */
static inline uint64_t plain_non_digits(const uint8_t *at) {
    uint64_t word = plain_word_at(at) ^ PLAIN_EACH_BYTE * '0';
    return (word | (word + PLAIN_EACH_BYTE * 6)) & PLAIN_EACH_BYTE * 0xF0;
}

/* Counts up to 16 digits. */
static inline size_t plain_count_digits(const uint8_t *at) {
    uint64_t others = plain_non_digits(at);
    if (others) return (size_t)__builtin_ctzll(others) / 8;
    others = plain_non_digits(at + 8);
    return others ? 8 + (size_t)__builtin_ctzll(others) / 8 : 16;
}

/* `at` is the opening quote. Gives the place after the closing one. */
static inline const uint8_t *plain_take_string(const uint8_t *at, const uint8_t *end, span *out) {
    const uint8_t *quote = plain_skip_text(at + 1, end);
    *out = (span){at + 1, (size_t)(quote - at - 1)};
    return quote < end && *quote == '"' ? quote + 1 : NULL;
}

/* An integer is one that digits_parse takes. Gives the place after the value, which has a comma or a closing brace. */
__attribute__((always_inline)) static inline const uint8_t *plain_take_value(const uint8_t *at, const uint8_t *end,
                                                                             plain_value *out) {
    const uint8_t *next;
    if (at < end && *at == ' ') at++;
    if (at >= end) return NULL;

    *out = (plain_value){PLAIN_STRING};
    if (*at == '"') {
        if (!(next = plain_take_string(at, end, &out->text))) return NULL;
    } else {
        const uint8_t *first = *at == '-' ? at + 1 : at;
        out->digits = plain_count_digits(first);
        if (out->digits - 1 >= DIGITS_MOST || (*first == '0' && out->digits > 1)) return NULL;

        next = first + out->digits;
        out->kind = *next == '.' ? PLAIN_FRACTION : PLAIN_INTEGER;
        if (out->kind == PLAIN_FRACTION) next += 1 + plain_count_digits(next + 1);
        out->text = (span){at, (size_t)(next - at)};
    }
    return next < end && (*next == ',' || *next == '}') ? next : NULL;
}

/* Steps from the brace or comma before a member to its opening quote. */
static inline const uint8_t *plain_enter_member(const uint8_t *at, const uint8_t *end, bool first) {
    if (end - at < 3 || (!first && *at != ',')) return NULL;
    if (at[1] == '"') return at + 1;
    return at[1] == ' ' && at[2] == '"' ? at + 2 : NULL;
}

/* Takes the member after the brace or comma at `at`, whatever its name. */
static inline const uint8_t *plain_skip_member(const uint8_t *at, const uint8_t *end, bool first) {
    span name;
    plain_value value;
    if (!(at = plain_enter_member(at, end, first)) || !(at = plain_take_string(at, end, &name))) return NULL;
    return at < end && *at == ':' ? plain_take_value(at + 1, end, &value) : NULL;
}

/* Whether the text at `at`, which has room for it, starts with the key's `lead`. */
static inline bool plain_has_lead(const uint8_t *at, const text_key *key) {
    size_t last = (key->lead.size - 1) & ~(size_t)7;
    for (size_t i = 0; i < last; i += 8) {
        if (plain_word_at(at + i) != plain_word_at(key->lead.at + i)) return false;
    }
    return !((plain_word_at(at + last) ^ plain_word_at(key->lead.at + last)) << 8 * (last + 8 - key->lead.size));
}

/* Takes the member after the brace or comma at `at`, if it has this key. */
__attribute__((always_inline)) static inline const uint8_t *
plain_take_member(const uint8_t *at, const uint8_t *end, bool first, const text_key *key, plain_value *out) {
    if (!key->lead.size || !(at = plain_enter_member(at, end, first))) return NULL;
    if ((size_t)(end - at) < key->lead.size || !plain_has_lead(at, key)) return NULL;
    return plain_take_value(at + key->lead.size, end, out);
}
