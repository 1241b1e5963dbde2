#include "format/hfile/file.h"
#include "format/hfile/spec.h"

/* Byte order and UTF-16 order disagree from this lead byte on. In UTF-8, U+E000..U+FFFF start with EE or EF, but UTF-16
 * sorts them after every character that starts with F0 or above. */
#define FIRST_DISPUTED_BYTE 0xEE

typedef int key_order(span a, span b);

static int utf16_rank(uint8_t byte) { return byte == 0xEE || byte == 0xEF ? byte + 0x10 : byte; }

static int compare_as_utf16(span a, span b) {
    for (size_t i = 0; i < a.size && i < b.size; i++) {
        if (a.at[i] != b.at[i]) return utf16_rank(a.at[i]) - utf16_rank(b.at[i]);
    }
    return (a.size > b.size) - (a.size < b.size);
}

static size_t num_blocks(const hfile *file) { return file->blocks.count; }

static parka_status enter_block(hfile_cursor *cursor, size_t index, parka_error *err) {
    cursor->valid = false;
    if (cursor->block != index + 1) {
        hfile_extent at = cursor->file->blocks.at[index];
        cursor->block = 0;
        TRY(hfile_load_block(cursor, at, HFILE_DATA_MAGIC, &cursor->cells, err));
        cursor->block = index + 1;
    }
    cursor->rest = cursor->cells;
    return PARKA_OK;
}

static inline parka_status take_cell(hfile_cursor *cursor, parka_error *err) {
    span *in = &cursor->rest;
    uint32_t key_size, value_size;
    span key, tags;
    uint64_t version;
    cursor->valid = cur_be32(in, &key_size) && cur_be32(in, &value_size) && cur_take(in, key_size, &key) &&
                    hfile_take_short(&key, &cursor->key) && cur_take(in, value_size, &cursor->value) &&
                    (!cursor->file->has_tags || hfile_take_short(in, &tags)) &&
                    (!cursor->file->has_versions || hfile_take_vint(in, &version));
    return cursor->valid ? PARKA_OK : err_set(err, PARKA_CORRUPT, "a row of HFile block %zu is damaged", cursor->block);
}

parka_status hfile_next(hfile_cursor *cursor, parka_error *err) {
    cursor->valid = false;
    while (!cursor->rest.size || !cursor->block) {
        if (cursor->block == num_blocks(cursor->file)) return PARKA_OK;
        TRY(enter_block(cursor, cursor->block, err));
    }
    return take_cell(cursor, err);
}

/* Stops at the first row of the key's block that is not below the key, or else is left invalid at the block's end. */
static inline parka_status seek_in_block(hfile_cursor *cursor, span key, key_order *order, parka_error *err) {
    const hfile_extent *blocks = cursor->file->blocks.at;
    size_t low = 0, high = num_blocks(cursor->file);
    if (!high) return PARKA_OK;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (order(blocks[middle].key, key) <= 0) low = middle;
        else high = middle;
    }
    bool is_ahead = cursor->valid && cursor->block == low + 1 && order(cursor->key, key) < 0;
    if (!is_ahead) TRY(enter_block(cursor, low, err));
    while (cursor->rest.size) {
        TRY(take_cell(cursor, err));
        if (order(cursor->key, key) >= 0) return PARKA_OK;
    }
    cursor->valid = false;
    return PARKA_OK;
}

parka_status hfile_seek(hfile_cursor *cursor, span key, parka_error *err) {
    TRY(seek_in_block(cursor, key, span_compare, err));
    return cursor->valid ? PARKA_OK : hfile_next(cursor, err);
}

static bool order_is_disputed(span key) {
    for (size_t i = 0; i < key.size; i++) {
        if (key.at[i] >= FIRST_DISPUTED_BYTE) return true;
    }
    return false;
}

parka_status hfile_find(hfile_cursor *cursor, span key, bool *found, parka_error *err) {
    *found = false;
    bool disputed = order_is_disputed(key);
    if (disputed) cursor->valid = false; /* Which rows lie behind the cursor depends on the order. */
    TRY(seek_in_block(cursor, key, span_compare, err));
    if (disputed && !(cursor->valid && span_equal(cursor->key, key))) {
        cursor->valid = false;
        TRY(seek_in_block(cursor, key, compare_as_utf16, err));
    }
    *found = cursor->valid && span_equal(cursor->key, key);
    return PARKA_OK;
}
