#include "ingest/folder/seen_segments.h"

#include "util/digest/checksum.h"

#define SEGMENT_SUFFIX ".files"
#define OBSERVED_NAME "observed"

enum { FAN_OUT = 16, MOST_READINGS = 10 };

typedef struct {
    staged_file_id id;
    uint64_t token_before;
    span entries, whole;
} group;

/* The groups from the number `first` up to `last`. */
typedef struct {
    arena a;
    uint64_t first;
    staged_file_id last;
    buf segments; /* The keys of those that lie wholly in the range. */
    buf groups;   /* Of every segment that reaches into it, winners and losers. */
    span *in_order;
} chain;

static bool take_group(span *rest, group *out) {
    const uint8_t *start = rest->at;
    uint64_t size;
    bool whole = cur_varint(rest, &out->id.number) && cur_read(rest, &out->id.token, sizeof out->id.token) &&
                 cur_read(rest, &out->token_before, sizeof out->token_before) && cur_varint(rest, &size) &&
                 cur_take(rest, size, &out->entries);
    out->whole = (span){start, (size_t)(rest->at - start)};
    return whole;
}

parka_status seen_refuse_damage(const seen_files *seen, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the record of the files that were ingested, in %s/%s, is damaged or missing",
                   seen->env->store->uri, seen->folder);
}

static parka_status read_segment(const seen_files *seen, const char *key, chain *c, parka_error *err) {
    buf file = {.mem = c->a.mem};
    parka_status rc = store_read(seen->env->store, key, &file, err);
    size_t size = file.size;
    span rest = {arena_adopt(&c->a, &file), size};
    TRY(rc);
    if (!rest.at) return err_memory(err);
    if (!checksum_is_there(rest) || checksum_fails(rest))
        return err_set(err, PARKA_CORRUPT,
                       "%s/%s, a record of the files that were ingested, does not match its checksum",
                       seen->env->store->uri, key);
    rest.size -= CHECKSUM_BYTES;
    for (group each; rest.size; BUF_PUSH(&c->groups, each)) {
        if (!take_group(&rest, &each)) return seen_refuse_damage(seen, err);
    }
    return buf_status(&c->groups, err);
}

static int order_latest_first(const void *left, const void *right) {
    uint64_t a = ((const group *)left)->id.number, b = ((const group *)right)->id.number;
    return (a < b) - (a > b);
}

static parka_status follow_links(const seen_files *seen, chain *c, parka_error *err) {
    const group *groups = BUF_ITEMS(&c->groups, group);
    size_t count = BUF_COUNT(&c->groups, group);
    staged_file_id wanted = c->last;
    if (count <= c->last.number - c->first) return seen_refuse_damage(seen, err);
    TRY(ARENA_NEW(&c->a, c->in_order, c->last.number - c->first + 1, err));
    sort_items(c->groups.data, count, sizeof *groups, order_latest_first);
    for (size_t i = 0; i < count && wanted.number >= c->first; i++) {
        if (groups[i].id.number != wanted.number || groups[i].id.token != wanted.token) continue;
        c->in_order[wanted.number - c->first] = groups[i].whole;
        wanted = (staged_file_id){wanted.number - 1, groups[i].token_before};
    }
    return wanted.number < c->first ? PARKA_OK : seen_refuse_damage(seen, err);
}

static parka_status read_chain(const seen_files *seen, chain *c, parka_error *err) {
    store *s = seen->env->store;
    store_listing files;
    c->a.mem = c->segments.mem = c->groups.mem = seen->env->mem;
    TRY(s->ops->list(s, seen->folder, false, &c->a, &files, err));
    for (const store_entry *file = files.at; file < files.at + files.count; file++) {
        staged_file_id last;
        if (!text_ends(file->name, SEGMENT_SUFFIX) || !staged_file_parse(file->name, &last)) continue;
        uint64_t first = strtoull(file->name + STAGED_FILE_TEXT_LENGTH + 1, NULL, 10);
        if (last.number < c->first || first > c->last.number) continue;
        const char *key = store_join(&c->a, seen->folder, file->name);
        if (!key) return err_memory(err);
        if (first >= c->first && last.number <= c->last.number) BUF_PUSH(&c->segments, key);
        TRY(read_segment(seen, key, c, err));
    }
    TRY(buf_status(&c->segments, err));
    return follow_links(seen, c, err);
}

static void chain_clear(chain *c) {
    buf_clear(&c->segments);
    buf_clear(&c->groups);
    arena_clear(&c->a);
}

parka_status seen_segments_read(seen_files *seen, staged_file_id last, seen_entries_fn *take, parka_error *err) {
    parka_status rc = PARKA_NOT_FOUND;
    /* A running ingest may merge segments while they are listed or read. */
    for (int reading = 0; (rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT) && reading < MOST_READINGS; reading++) {
        chain c = {.first = 1, .last = last};
        rc = read_chain(seen, &c, err);
        for (size_t i = 0; !rc && i < last.number; i++) {
            group each;
            rc = take_group(&c.in_order[i], &each) ? take(seen, each.entries, err) : seen_refuse_damage(seen, err);
        }
        chain_clear(&c);
    }
    return rc;
}

parka_status seen_segments_read_observed(seen_files *seen, staged_file_id last, seen_entries_fn *take,
                                         parka_error *err) {
    chain c = {.a.mem = seen->env->mem, .groups.mem = seen->env->mem};
    const char *key = store_join(&c.a, seen->folder, OBSERVED_NAME);
    parka_status rc = key ? read_segment(seen, key, &c, err) : err_memory(err);
    if (rc == PARKA_NOT_FOUND) rc = PARKA_OK;

    const group *only = c.groups.size ? BUF_ITEMS(&c.groups, group) : NULL;
    if (!rc && only && only->id.number == last.number && only->id.token == last.token)
        rc = take(seen, only->entries, err);
    chain_clear(&c);
    return rc;
}

static void put_group(buf *bytes, staged_file_id id, uint64_t token_before, span entries) {
    buf_put_varint(bytes, id.number);
    buf_put_le64(bytes, id.token);
    buf_put_le64(bytes, token_before);
    buf_put_varint(bytes, entries.size);
    buf_put_span(bytes, entries);
}

parka_status seen_segments_write_observed(const seen_files *seen, staged_file_id last, span entries, parka_error *err) {
    store *s = seen->env->store;
    arena a = {.mem = seen->env->mem};
    buf bytes = {.mem = a.mem};
    const char *key = store_join(&a, seen->folder, OBSERVED_NAME);
    put_group(&bytes, last, 0, entries);
    checksum_put(&bytes, 0);

    parka_status rc = !key || bytes.failed ? err_memory(err) : s->ops->replace(s, key, buf_span(&bytes), err);
    buf_clear(&bytes);
    arena_clear(&a);
    return rc;
}

/* Clears `bytes`. */
static parka_status write_segment(const seen_files *seen, uint64_t first, staged_file_id last, buf *bytes,
                                  parka_error *err) {
    store *s = seen->env->store;
    buf key = {.mem = bytes->mem};
    buf_printf(&key, "%s/%s.%" PRIu64 SEGMENT_SUFFIX, seen->folder, staged_file_format(last).text, first);
    const char *text = buf_text(&key);
    checksum_put(bytes, 0);
    parka_status rc = key.failed || bytes->failed ? err_memory(err) : s->ops->create(s, text, buf_span(bytes), err);
    buf_clear(&key);
    buf_clear(bytes);
    return rc;
}

parka_status seen_files_staged_file(seen_files *seen, staged_file_id staged, staged_file_id before, span entries,
                                    parka_error *err) {
    buf bytes = {.mem = seen->env->mem};
    put_group(&bytes, staged, before.token, entries);
    return write_segment(seen, staged.number, staged, &bytes, err);
}

parka_status seen_files_tidy(seen_files *seen, staged_file_id last, parka_error *err) {
    store *s = seen->env->store;
    uint64_t count = 1;
    while (last.number / count % FAN_OUT == 0) count *= FAN_OUT;
    if (count == 1) return PARKA_OK;
    chain c = {.first = last.number - count + 1, .last = last};
    buf merged = {.mem = seen->env->mem};
    parka_status rc = read_chain(seen, &c, err);
    for (size_t i = 0; !rc && i < count; i++) buf_put_span(&merged, c.in_order[i]);
    if (!rc) rc = write_segment(seen, c.first, last, &merged, err);
    for (size_t i = 0; !rc && i < BUF_COUNT(&c.segments, const char *); i++)
        rc = s->ops->remove(s, BUF_ITEMS(&c.segments, const char *)[i], false, err);
    chain_clear(&c);
    return rc;
}
