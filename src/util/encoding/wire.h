/* Encodes the messages that processes of one version of parka send each other. A message consists of varints, and of
 * texts with their size before and a NUL after. Sealing a message ends it with a checksum. A reader's failure sticks:
 * later reads give zeroes and empty texts. */
#pragma once

#include "util/text.h"

void wire_put_text(buf *out, const char *text); /* Accepts NULL. */
void wire_put_texts(buf *out, text_list texts);
void wire_seal(buf *message);

/* Start as {.in = bytes, .a = arena}. Texts borrow from the bytes. */
typedef struct {
    span in;
    arena *a;
    parka_status status;
} wire_reader;

/* Takes the checksum off, or gives false if it is wrong. */
bool wire_unseal(span *message);

/* Fails the reader unless `holds` is true. It is for checks on what has been read. */
void wire_require(wire_reader *r, bool holds);

uint64_t wire_number(wire_reader *r);
uint64_t wire_number_below(wire_reader *r, uint64_t limit);
int64_t wire_signed(wire_reader *r);
const char *wire_text(wire_reader *r);
const char *wire_text_or_null(wire_reader *r);
text_list wire_texts(wire_reader *r);
/* Reads a count, and makes room for so many zeroed items, each of which takes at least a byte of the message. */
void *wire_items(wire_reader *r, size_t item_size, size_t *out_count);
#define WIRE_ITEMS(r, pointer, count) ((pointer) = wire_items((r), sizeof *(pointer), &(count)))
/* Allocates items whose count does not come from the message. NULL after a failure. */
void *wire_alloc(wire_reader *r, size_t count, size_t item_size);

parka_status wire_status(const wire_reader *r, parka_error *err);
