/* Cuts a text file into blocks of whole records, which are worked on in parallel and handed back in order. The work is
 * either the survey or the filling of a batch (see reader.h). The caller's thread reads and cuts, and a ring of blocks
 * bounds the memory. */
#pragma once

#include "format/text/types/shape.h"
#include "util/io.h"
#include "util/pool.h"
#include "util/vec.h"

typedef struct text_file text_file;

typedef struct {
    buf bytes; /* Valid UTF-8 by the time that the work starts, and followed by an LF. */
    uint64_t first_line, end_offset;
    size_t lines;
    bool last;
    const uint8_t *fault; /* Where the work failed. */
    size_t rows;
    /* The work's results and scratch, which the next block in this place of the ring inherits. */
    col_array batch;
    vec_u32 row_starts; /* For each row of the batch, where it starts in `bytes`. */
    buf rejects;        /* The bad records that were set aside. */
    shape_tree tree;
    VEC(text_facts) facts;            /* Of CSV: for each cell of a record. */
    VEC(struct csv_cell) last_record; /* Of CSV: the cells of the file's last record, if this block has it. */
    buf cells, marks, valid, scratch;
    struct text_blocks *owner;
    pool_job job;
} text_block;

/* How many bytes at the front of `text` are whole records; 0 if none is. */
typedef size_t text_cut_fn(const text_file *file, span text);
typedef parka_status text_work_fn(const text_file *file, text_block *block, parka_error *err);

typedef struct {
    text_cut_fn *cut;
    text_work_fn *survey, *fill;
    /* Adds the block's survey to the file's tree. */
    parka_status (*merge)(text_file *file, text_block *block, parka_error *err);
    bool edits_text; /* The work changes the block's bytes. */
} text_syntax;

struct text_file {
    const char *name;
    const text_syntax *syntax;
    shape_tree *tree;
    uint64_t start, end, first_line; /* Of the records. */
    uint64_t rows;
    bool survey_rejected;
    bool names_stored_column;
    /* CSV. */
    uint8_t delimiter;
    bool padded; /* Spaces around the delimiters are layout. */
    unsigned seen;
    span header;
    size_t *members; /* For each cell of a record; COL_ABSENT if the header gives it no name. */
    size_t num_cells, least_cells;
    /* JSON. */
    bool multiline;
    text_file *next;
};

typedef struct text_blocks text_blocks;

/* With `schema`, each block gets an empty batch of it to fill; without, the blocks are surveyed. Free `out` whatever
 * the outcome. */
parka_status text_blocks_open(thread_pool *pool, const text_file *file, io_input *input, const col_field *schema,
                              size_t budget_bytes, text_blocks **out, parka_error *err);
/* The block is a loan until the next call, and NULL at the end. A failure names the file and line. */
parka_status text_blocks_next(text_blocks *blocks, text_block **out, parka_error *err);
void text_blocks_free(text_blocks *blocks);

void text_block_init(const text_file *file, text_block *block);
void text_block_clear(text_block *block);
/* Fills a batch of `schema` from the block's bytes, or without one surveys them. */
parka_status text_block_work(const text_file *file, const col_field *schema, text_block *block, parka_error *err);

uint64_t text_block_line(const text_block *block, const uint8_t *place);
/* Merges facts that were gathered in `block`. */
void text_block_merge_facts(const text_file *file, const text_block *block, text_facts *into, const text_facts *from);
parka_status text_add_context(const text_file *file, uint64_t line, parka_status rc, parka_error *err);
/* `*fault` gets the place of the first byte that is not UTF-8. */
parka_status text_check_utf8(span text, const uint8_t **fault, parka_error *err);
