#include "postgres/pgoutput.h"

#define LEAST_COLUMN_BYTES 10

static parka_status refuse(const char *what, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "PostgreSQL sent a malformed %s", what);
}

static bool take_byte(span *in, uint8_t *out) { return cur_read(in, out, 1); }

static bool skip(span *in, size_t size) {
    span skipped;
    return cur_take(in, size, &skipped);
}

static bool take_name(span *in, span *out) {
    const uint8_t *end = in->size ? memchr(in->at, 0, in->size) : NULL;
    return end && cur_take(in, (size_t)(end - in->at), out) && skip(in, 1);
}

static bool take_begin(span *in, pg_transaction *out) {
    uint64_t time_us;
    if (!cur_be64(in, &out->commit_lsn) || !cur_be64(in, &time_us) || !cur_be32(in, &out->xid)) return false;
    out->time_us = (int64_t)(time_us + (uint64_t)PG_EPOCH_US);
    return true;
}

static bool take_message(span *in, pg_message *out) {
    uint8_t kind;
    uint32_t count;
    if (!cur_be64(in, &out->lsn) || !skip(in, 16) || !take_byte(in, &kind)) return false;
    out->kind = kind == 'O' ? PG_REMARK : (pg_message_kind)kind;

    switch (out->kind) {
    case PG_BEGIN: return take_begin(in, &out->transaction);
    case PG_COMMIT: return skip(in, 9) && cur_be64(in, &out->lsn);
    case PG_RELATION:
    case PG_INSERT:
    case PG_UPDATE:
    case PG_DELETE: return cur_be32(in, &out->relation);
    case PG_TRUNCATE: return cur_be32(in, &count) && skip(in, 1) && in->size == (uint64_t)count * 4;
    case PG_REMARK: return true;
    default: return false;
    }
}

parka_status pg_parse_message(span frame, pg_message *out, parka_error *err) {
    uint8_t tag = 0, wants_reply;
    *out = (pg_message){.kind = PG_KEEPALIVE};
    (void)take_byte(&frame, &tag);
    if (tag == 'k' && cur_be64(&frame, &out->lsn) && skip(&frame, 8) && take_byte(&frame, &wants_reply)) {
        out->wants_reply = wants_reply;
        return PARKA_OK;
    }

    if (tag != 'w' || !take_message(&frame, out)) return refuse("replication message", err);
    out->body = frame;
    return PARKA_OK;
}

parka_status pg_parse_layout(span body, arena *a, pg_layout *out, parka_error *err) {
    span schema, name;
    uint16_t count;
    if (!take_name(&body, &schema) || !take_name(&body, &name) || !skip(&body, 1) || !pg_take_be16(&body, &count) ||
        count > body.size / LEAST_COLUMN_BYTES)
        return refuse("list of columns", err);

    out->count = count;
    TRY(ARENA_NEW(a, out->at, out->count + 1, err));
    for (pg_sent_column *column = out->at; column < out->at + count; column++) {
        uint8_t flags;
        if (!take_byte(&body, &flags) || !take_name(&body, &name) || !cur_be32(&body, &column->type) || !skip(&body, 4))
            return refuse("list of columns", err);
        column->is_identity = flags & 1;
        column->name = arena_strndup(a, name.at, name.size);
        if (!column->name) return err_memory(err);
    }
    return PARKA_OK;
}

static bool take_tuple(span *in, size_t count, pg_value *out) {
    uint16_t sent;
    if (!pg_take_be16(in, &sent) || sent != count) return false;

    for (pg_value *value = out; value < out + count; value++) {
        uint8_t tag;
        uint32_t size;
        if (!take_byte(in, &tag)) return false;
        *value = (pg_value){.presence = (pg_presence)tag};
        if (tag == PG_NULL || tag == PG_UNCHANGED) continue;
        if (tag != PG_PRESENT || !cur_be32(in, &size) || !cur_take(in, size, &value->text)) return false;
    }
    return true;
}

parka_status pg_parse_change(pg_message_kind kind, span body, size_t count, pg_old_kind *out_old_kind,
                             pg_value *old_row, pg_value *new_row, parka_error *err) {
    uint8_t tag;
    bool has_old_row = body.size && (*body.at == PG_OLD_KEY || *body.at == PG_OLD_ROW);
    *out_old_kind = has_old_row ? (pg_old_kind)*body.at : PG_NO_OLD_ROW;

    bool is_whole =
        has_old_row ? kind != PG_INSERT && skip(&body, 1) && take_tuple(&body, count, old_row) : kind != PG_DELETE;
    if (is_whole && kind != PG_DELETE)
        is_whole = take_byte(&body, &tag) && tag == 'N' && take_tuple(&body, count, new_row);
    return is_whole && !body.size ? PARKA_OK : refuse("change of a row", err);
}
