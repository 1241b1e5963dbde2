/* Each change is one value of a binary column: its pending_change up to `body`, and then the body's bytes. */
#include "mirror/pending.h"

#define HEADER_BYTES offsetof(pending_change, body)

static const col_field change_field = {.name = "change", .kind = COL_BINARY};

parka_status pending_add_layout(pending_changes *pending, mem_pool *mem, span relation, uint32_t *out_number,
                                parka_error *err) {
    pg_layout layout;
    pending->a.mem = pending->layouts.mem = mem;
    TRY(pg_parse_layout(relation, &pending->a, &layout, err));
    *out_number = (uint32_t)pending->layouts.count;
    VEC_PUSH(&pending->layouts, layout);
    return VEC_STATUS(&pending->layouts, err);
}

parka_status pending_add(pending_changes *pending, spill_area *area, const pending_change *change, parka_error *err) {
    spool *changes = &pending->changes;
    if (!changes->area) *changes = (spool){.area = area, .schema = &change_field};
    TRY(spool_open_tail(changes, err));
    buf_put(&changes->tail.values, change, HEADER_BYTES);
    TRY(col_append_value(&changes->tail, change->body, err));
    return spool_settle(changes, err);
}

void pending_clear(pending_changes *pending) {
    spool_clear(&pending->changes);
    arena_clear(&pending->a);
    VEC_CLEAR(&pending->layouts);
    *pending = (pending_changes){0};
}

parka_status pending_open(pending_changes *pending, pg_lsn from, pg_lsn to, pending_reader *out, parka_error *err) {
    *out = (pending_reader){from, to, .reader.from = &pending->changes};
    return spool_seal(&pending->changes, err);
}

parka_status pending_next(pending_reader *reader, pending_change *out, bool *out_found, parka_error *err) {
    for (*out_found = false; !*out_found;) {
        if (!reader->run || reader->row == reader->run->length) {
            TRY(spool_next(&reader->reader, &reader->run, err));
            reader->row = 0;
            if (!reader->run) return PARKA_OK;
        }

        span stored = col_bytes_at(reader->run, reader->row++);
        if (!cur_read(&stored, out, HEADER_BYTES)) return err_set(err, PARKA_IO, "the scratch file is damaged");
        out->body = stored;
        *out_found = out->transaction.commit_lsn >= reader->from && out->transaction.commit_lsn < reader->to;
    }
    return PARKA_OK;
}

void pending_close(pending_reader *reader) { spool_reader_clear(&reader->reader); }
