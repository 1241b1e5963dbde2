/* Converts between Arrow's bitmaps (least significant bit first) and our masks, which have a byte (0 or 1) per row. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void col_bits_unpack(const uint8_t *bits, size_t first, size_t count, uint8_t *bytes);

/* Fills (count + 7) / 8 bytes of `bits`, which may be `bytes` itself. */
void col_bits_pack(const uint8_t *bytes, size_t count, uint8_t *bits);
void col_bits_pack_scalar(const uint8_t *bytes, size_t count, uint8_t *bits);
void col_bits_pack_avx2(const uint8_t *bytes, size_t count, uint8_t *bits);
