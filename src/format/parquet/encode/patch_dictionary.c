/* Removes from a patched chunk's dictionary the entries that no row uses, so that a deleted value leaves the file.
 *
 * Only an entry that an edit released can have become unused, and the page of that edit nearly always has it elsewhere.
 * For the rest we search the other pages, and stop when each has been found.
 *
 * The last entries then move into the holes, and only the pages that use a moved entry are encoded again. Those entries
 * are the newest, so most pages stay as they are. Filling a hole with a copy of a live entry would spare even those,
 * but Arrow's dictionary reader merges equal entries and then gives other rows' values. */
#include <assert.h>

#include "format/parquet/encode/patch.h"

typedef struct {
    pq_patcher *patcher;
    size_t num_entries, num_pages;
    uint8_t *used;       /* For each entry, whether some row is known to have it. */
    uint32_t *code_ends; /* For each page that was searched, its greatest code plus one. */
    uint32_t *new_codes; /* For each used entry, its code once the holes are filled. */

    /* Of the page that was read last. */
    buf rep, def;
    vec_u32 codes;
    pq_shreds levels;
} pruner;

static parka_status read_levels(pruner *self, pq_page_parts *parts, size_t count, parka_error *err) {
    const pq_leaf *leaf = self->patcher->leaf;
    self->levels = (pq_shreds){.count = count, .values.count = count};
    if (leaf->max_rep) {
        if (!buf_reserve(&self->rep, count)) return err_memory(err);
        if (!pq_levels_read(&parts->rep, count, self->rep.data)) return pq_levels_damaged(err);
        self->levels.rep = self->rep.data;
    }
    if (pq_levels_take_max(&parts->def, count)) return PARKA_OK;

    if (!buf_reserve(&self->def, count)) return err_memory(err);
    if (!pq_levels_read(&parts->def, count, self->def.data)) return pq_levels_damaged(err);
    const uint8_t *def = self->levels.def = self->def.data;
    size_t present = 0;
    for (size_t i = 0; i < count; i++) present += def[i] == leaf->max_def;
    self->levels.values.count = present;
    return PARKA_OK;
}

/* Fills `levels` and `codes`, and gives the greatest code plus one. */
static parka_status read_page(pruner *self, span page, uint32_t *code_end, parka_error *err) {
    pq_patcher *p = self->patcher;
    pq_page_header header;
    pq_page_parts parts;
    if (!pq_page_header_parse(page, &header)) return pq_patch_damaged("header bytes", err);
    TRY(pq_page_open(p->leaf, &header, page, &p->decompressor, &p->body, &parts, err));
    TRY(read_levels(self, &parts, header.num_values, err));
    if (!VEC_RESERVE(&self->codes, self->levels.values.count)) return err_memory(err);
    return pq_patch_read_codes(parts.values, self->levels.values.count, self->num_entries, self->codes.at, code_end,
                               err);
}

static bool all_are_used(const pruner *self) { return !memchr(self->used, 0, self->num_entries); }

/* Marks what is known without reading a page. */
static void mark_known_entries(pruner *self) {
    const pq_patcher *p = self->patcher;
    const uint32_t *released = p->released_codes.at;
    const buf *written = &p->encoder.written_codes;
    memset(self->used, !p->any_entry_may_be_unused, self->num_entries);
    for (size_t i = 0; i < p->released_codes.count; i++) self->used[released[i]] = 0;
    for (size_t code = 0; code < written->size; code++) self->used[code] |= written->data[code];
}

static parka_status search_pages(pruner *self, parka_error *err) {
    const pq_leaf_pages *out = self->patcher->encoder.out;
    const pq_page_info *infos = out->infos.at;
    for (size_t page = 0, offset = 0; page < self->num_pages; offset += infos[page++].stored_bytes) {
        if (all_are_used(self)) break;
        if (!pq_uses_dictionary(infos[page].encoding)) continue;

        TRY(read_page(self, (span){out->pages.data + offset, infos[page].stored_bytes}, &self->code_ends[page], err));
        const uint32_t *codes = self->codes.at;
        uint8_t *restrict used = self->used;
        for (size_t i = 0, count = self->levels.values.count; i < count; i++) used[codes[i]] = 1;
    }
    return PARKA_OK;
}

/* Shortens the encoder's dictionary to the `num_used` entries that are in use, and fills `new_codes`. */
static parka_status fill_holes(pruner *self, size_t num_used, parka_error *err) {
    col_array *entries = &self->patcher->encoder.dictionary.entries;
    col_array kept = {0};
    uint32_t *old_codes;
    TRY(MEM_NEW(col_mem(entries), old_codes, num_used, err));
    for (uint32_t code = 0, mover = (uint32_t)num_used; code < num_used; code++) {
        if (!self->used[code]) {
            while (!self->used[mover]) mover++;
        }
        assert(mover <= self->num_entries); /* There are as many used entries past `num_used` as holes before it. */
        old_codes[code] = self->used[code] ? code : mover++;
        self->new_codes[old_codes[code]] = code;
    }

    parka_status rc;
    TRY_DONE(col_init(col_mem(entries), entries->field, &kept, err));
    TRY_DONE(col_append_taken(&kept, entries, old_codes, num_used, err));
    col_clear(entries);
    *entries = col_move(&kept);
done:
    col_clear(&kept);
    mem_free(old_codes);
    return rc;
}

/* The page keeps its values, and so the counts and bounds in its info. */
static parka_status recode_page(pruner *self, span page, pq_page_info info, parka_error *err) {
    pq_encoder *e = &self->patcher->encoder;
    uint32_t code_end;
    TRY(read_page(self, page, &code_end, err));
    uint32_t *codes = self->codes.at;
    const uint32_t *new_codes = self->new_codes;
    for (size_t i = 0, count = self->levels.values.count; i < count; i++) codes[i] = new_codes[codes[i]];

    TRY(pq_encoder_begin_page(e, &self->levels, err));
    pq_encoder_put_codes(e, codes, self->levels.values.count);
    e->compressor.stores_as_literal =
        info.stored_bytes >= info.uncompressed_bytes / 8 * 7; /* It hardly compressed before. */
    info.type = PQ_DATA_PAGE;
    info.encoding = PQ_RLE_DICTIONARY;
    info.copied = false;
    parka_status rc = pq_encoder_end_page(e, info, err);
    e->compressor.stores_as_literal = false;
    return rc;
}

static parka_status recode_pages(pruner *self, size_t num_used, parka_error *err) {
    pq_leaf_pages *out = self->patcher->encoder.out;
    buf old_pages = out->pages;
    pq_page_infos old_infos = out->infos;
    out->pages = (buf){.mem = old_pages.mem};
    out->infos = (pq_page_infos){.mem = old_pages.mem};
    buf_reserve(&out->pages, old_pages.size);

    const pq_page_info *infos = old_infos.at;
    parka_status rc = PARKA_OK;
    for (size_t page = 0, offset = 0; !rc && page < self->num_pages; offset += infos[page++].stored_bytes) {
        span stored = {old_pages.data + offset, infos[page].stored_bytes};
        bool uses_moved_entry = self->code_ends[page] > num_used;
        if (uses_moved_entry) {
            rc = recode_page(self, stored, infos[page], err);
        } else {
            buf_put_span(&out->pages, stored);
            VEC_PUSH(&out->infos, infos[page]);
        }
    }

    buf_clear(&old_pages);
    VEC_CLEAR(&old_infos);
    return !rc && (out->pages.failed || out->infos.failed) ? err_memory(err) : rc;
}

static parka_status prune(pruner *self, bool *pruned, parka_error *err) {
    mem_pool *mem = self->patcher->rewrite->mem;
    TRY(MEM_NEW(mem, self->used, self->num_entries + 1, err));
    mark_known_entries(self);
    if (all_are_used(self)) return PARKA_OK;

    TRY(MEM_NEW(mem, self->code_ends, self->num_pages + 1, err));
    TRY(search_pages(self, err));
    size_t num_used = col_count_marked(self->used, self->num_entries);
    if (num_used == self->num_entries) return PARKA_OK;

    *pruned = true;
    if (!num_used) {
        col_reset(&self->patcher->encoder.dictionary.entries);
        return PARKA_OK;
    }
    TRY(MEM_NEW(mem, self->new_codes, self->num_entries, err));
    TRY(fill_holes(self, num_used, err));
    return recode_pages(self, num_used, err);
}

parka_status pq_patch_prune_dictionary(pq_patcher *p, bool *pruned, parka_error *err) {
    pq_encoder *e = &p->encoder;
    bool may_have_unused = p->released_codes.count || p->any_entry_may_be_unused;
    *pruned = false;
    TRY(VEC_STATUS(&p->released_codes, err));
    if (!e->out->dictionary.size || !may_have_unused) return PARKA_OK;

    TRY(pq_patch_follow(p, PQ_RLE_DICTIONARY, err));
    pruner self = {.patcher = p, .num_entries = e->dictionary.entries.length, .num_pages = e->out->infos.count};
    self.rep.mem = self.def.mem = self.codes.mem = p->rewrite->mem;
    parka_status rc = prune(&self, pruned, err);

    mem_free(self.used);
    mem_free(self.code_ends);
    mem_free(self.new_codes);
    buf_clear(&self.rep);
    buf_clear(&self.def);
    VEC_CLEAR(&self.codes);
    return rc;
}
