/* Patching rewrites one leaf page by page. patch.c walks the stored pages, and copies those in which no value changes.
 * patch_page.c hands each other page to the cheapest way of editing it:
 *
 *   patch_codes.c    a page of dictionary codes, as codes
 *   patch_bytes.c    a page whose values lie side by side, as bytes
 *   patch_nested.c   a page under a nested column, from the decoded column
 *   patch_page.c     any other, by decoding it
 *
 * A *flat* column is one that is not nested. At the end, patch_dictionary.c drops the entries that no row uses. */
#pragma once

#include "format/parquet/decode/page.h"
#include "format/parquet/decode/page_index.h"
#include "format/parquet/decode/values.h"
#include "format/parquet/encode/edits.h"
#include "format/parquet/encode/encoder.h"

/* Fills leaf number `leaf` of `chunk`. Where the stored pages turn out to be of no use, it
 * sets `*patched` to false and leaves the chunk fit only to be freed. */
parka_status pq_patch_leaf(pq_column_rewrite *r, pq_chunk *chunk, size_t leaf, bool *patched, parka_error *err);

/* A decompressed page of a flat column. */
typedef struct {
    span values;
    const uint8_t *valid; /* NULL if no row is null. */
    size_t present;
} pq_flat_page;

/* A stored data page, and the edits that fall in it. */
typedef struct {
    pq_page_header header;
    span bytes; /* As stored, with the header. */
    size_t first_row, rows;
    size_t new_first_row; /* After the deletes in earlier pages. */
    pq_edits edits;
    pq_page_info info;
    pq_flat_page flat; /* Once opened. */
} pq_old_page;

/* Whether so few rows change that the new page will compress much as the old one did. */
static inline bool pq_lightly_edited(const pq_old_page *page) {
    return page->edits.count + page->edits.append_count < page->rows / 12;
}

/* One edit, as it falls in the bytes of a page's values. */
typedef struct {
    size_t row;   /* In the page. */
    size_t index; /* How many values come before it. Nulls do not count. */
    span old;     /* It has its place in the page even when it is empty. */
    span fresh;
    bool had_value, has_value, deleted;
} pq_byte_edit;

/* What pq_patch_bytes keeps from one page to the next, so as to allocate once. */
typedef struct {
    VEC(pq_byte_edit) edits;
    VEC(pq_kept_range) kept;
    vec_u32 sources, new_lengths;
    buf fresh, new_valid;
} pq_byte_scratch;

pq_byte_scratch pq_byte_scratch_new(mem_pool *mem);
void pq_byte_scratch_clear(pq_byte_scratch *scratch);

/* What the ways of editing a page share, for the pages of one leaf. */
typedef struct {
    pq_column_rewrite *rewrite;
    const pq_leaf *leaf; /* As the file has it. */
    const pq_stored_chunk *stored;
    pq_encoder encoder;
    pq_dictionary dictionary; /* Decoded when first needed. */
    pq_decompressor decompressor;
    pq_values decoder;
    col_array before, after; /* The rows of one page. */
    buf body, valid;         /* What a pq_flat_page borrows. */
    vec_u32 numbers;         /* A page's codes, or the lengths of its strings. Only its room is used. */
    pq_byte_scratch scratch;
    vec_u32 released_codes;       /* Each code that an edit took from a row. */
    bool any_entry_may_be_unused; /* Not only those in `released_codes`. */
} pq_patcher;

/* Encodes the page anew if its edits change anything; else only sets `*changed` to false. */
parka_status pq_patch_page(pq_patcher *p, pq_old_page *page, bool *changed, parka_error *err);
/* Completes the page's info from its values, and adds their bytes to `string_bytes`. */
parka_status pq_patch_describe(pq_patcher *p, pq_old_page *page, int64_t *string_bytes, parka_error *err);
/* Readies the encoder for pages that follow, or stand in for, one of that encoding. */
parka_status pq_patch_follow(pq_patcher *p, pq_encoding stored, parka_error *err);
parka_status pq_patch_damaged(const char *what, parka_error *err);

/* Decodes the `count` codes of a page, checks them, and gives the greatest plus one. `out` needs MEM_SLACK. */
parka_status pq_patch_read_codes(span values, size_t count, size_t num_entries, uint32_t *out, uint32_t *code_end,
                                 parka_error *err);
/* As pq_patch_describe, for an opened dictionary page of a flat column. */
parka_status pq_patch_describe_codes(pq_patcher *p, pq_old_page *page, int64_t *string_bytes, parka_error *err);
/* Once all data pages are made, drops the encoder's entries that none of them uses, which may be all. After that no
 * value can be coded, and if `*pruned` the caller has to put the dictionary again. */
parka_status pq_patch_prune_dictionary(pq_patcher *p, bool *pruned, parka_error *err);

/* What the values of a nested column's page take, once pq_rewrite_decode has run. */
int64_t pq_patch_nested_bytes(const pq_patcher *p, const pq_old_page *page);

/* ---- The ways to edit a page ----
 * `*changed` comes in true if rows are deleted or appended, and each sets it if a replaced value differs. If it stays
 * false they add nothing, and the caller copies the page. */

parka_status pq_patch_nested(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err);
parka_status pq_patch_codes(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err);
/* Adds nothing, and leaves `*done` false, if the page is not one for it. */
parka_status pq_patch_bytes(pq_patcher *p, const pq_old_page *page, bool *changed, bool *done, parka_error *err);
/* Only fills `before` and, if they differ, `after`. */
parka_status pq_patch_decode(pq_patcher *p, const pq_old_page *page, bool *changed, parka_error *err);
