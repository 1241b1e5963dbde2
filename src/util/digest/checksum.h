/* The checksums that parka adds where a format has none, in places that other readers pass over. Both forms hold a
 * CRC-32 and say that they do, so bytes that another engine wrote are told apart and go unchecked.
 *   binary  the bytes | "PRKA" | CRC-32 u32 of both
 *   text    a label, then 8 hex digits: the CRC-32 of everything before and after those digits */
#pragma once

#include "util/buf.h"

#define CHECKSUM_TAG "PRKA"
#define CHECKSUM_BYTES 8
#define CHECKSUM_BLANK "00000000"
#define CHECKSUM_DIGITS 8

/* Appends the binary form, for what `out` holds from `start` on. */
void checksum_put(buf *out, size_t start);
bool checksum_is_there(span bytes);
/* Whether the bytes end in the binary form, and it is wrong. */
bool checksum_fails(span bytes);

void checksum_format(span bytes, uint8_t digits[CHECKSUM_DIGITS]);
/* Fills in the text form of `size` bytes, whose digits are at `at`. */
void checksum_fill(uint8_t *text, size_t size, size_t at);
/* Whether `label` stands at `at`, and the digits after it are wrong. */
bool checksum_text_fails(span text, size_t at, const char *label);

#define checksum_refuse(err, what) err_set((err), PARKA_CORRUPT, "%s does not match its checksum", (what))
