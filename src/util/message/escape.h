/* Escapes the characters that could drive a terminal or reorder its text. A C0 control or a byte that is not UTF-8
 * becomes \n, \r, \t or \xHH. DEL, C1 controls, line separators and the marks of direction become \uHHHH, which leaves
 * JSON meaning what it did. */
#pragma once

#include "util/buf.h"

typedef struct {
    char text[8]; /* Empty if the character is harmless. */
} escape;

/* Takes a character, or one bad byte, from the front of `text`, which is not empty. */
escape escape_take(span *text, uint32_t *out_character);
/* With `keeps_layout`, line feeds and tabs stay as they are. */
void escape_put(buf *out, span text, bool keeps_layout);
