/* The characters that Avro's Java library allows in a name. It asks Character.isLetter and isDigit of each UTF-16 unit,
 * so nothing above U+FFFF counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool unicode_is_letter(uint32_t c);
bool unicode_is_digit(uint32_t c);
