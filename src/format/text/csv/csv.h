/* Reads delimited text, after RFC 4180. A quote opens a cell only at the cell's start, so 5" is plain text, and spaces
 * may stand around the quotes. LF, CR LF and CR all end a record. */
#pragma once

#include "format/text/blocks.h"

/* Finds the delimiter and reads the header from `head`, the bytes of the file from `file->start`. */
parka_status csv_open(text_file *file, span head, bool prefer_tabs, parka_error *err);
extern const text_syntax csv_syntax;
/* How many bytes of `head` are a title above the header, under whichever of the delimiters fits. */
parka_status csv_measure_title(text_file *file, span head, span delimiters, size_t *out_bytes, parka_error *err);
/* A number or a date, which is no column's name. */
bool csv_looks_like_value(span text);

typedef struct csv_cell {
    uint32_t start;
    uint32_t size_and_quoted; /* The low bit says that it was in quotes. */
} csv_cell;

typedef struct {
    uint8_t *text;
    size_t size, at;
    const uint64_t *marks;
    uint8_t delimiter;
    bool padded;
} csv_cursor;

typedef struct {
    size_t start;
    size_t count;  /* Of cells. */
    size_t filled; /* Up to the last that is in quotes or has more than spaces. */
} csv_record;

static inline span csv_text(const uint8_t *text, csv_cell cell) {
    return (span){text + cell.start, cell.size_and_quoted >> 1};
}
static inline bool csv_is_quoted(csv_cell cell) { return cell.size_and_quoted & 1; }

/* An LF must follow `text`, whose doubled quotes are made single in place as records are taken. */
parka_status csv_cursor_start(csv_cursor *cursor, buf *text, buf *marks, parka_error *err);
/* Stores the first `room` cells of the next record. After a failure, `cursor->at` is the place. */
parka_status csv_take_record(csv_cursor *cursor, csv_cell *cells, size_t room, csv_record *out, parka_error *err);
size_t csv_cut(const text_file *file, span text);

/* Binds the file's cells to columns. `first_cells` is its first record, with room to change it, and the cursor is at
 * the next. */
parka_status csv_name_columns(text_file *file, span *first_cells, csv_cursor below, parka_error *err);

/* Sets a bit for each delimiter, CR and LF in `words` times 64 bytes. */
void csv_mark_scalar(const uint8_t *text, size_t words, uint8_t delimiter, uint64_t *marks);
void csv_mark_avx2(const uint8_t *text, size_t words, uint8_t delimiter, uint64_t *marks);
