#include "ingest/seen_files.h"

#include "util/checksum.h"

#define SEGMENT_SUFFIX ".files"

enum { FAN_OUT = 16, MOST_READINGS = 10 };

typedef struct {
    draft_id id;
    uint64_t token_before;
    span entries, whole;
} group;

/* The groups from the number `first` up to `last`. */
typedef struct {
    arena a;
    uint64_t first;
    draft_id last;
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

static parka_status refuse_damage(const seen_files *seen, parka_error *err) {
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
        if (!take_group(&rest, &each)) return refuse_damage(seen, err);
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
    draft_id wanted = c->last;
    if (count <= c->last.number - c->first) return refuse_damage(seen, err);
    TRY(ARENA_NEW(&c->a, c->in_order, c->last.number - c->first + 1, err));
    sort_items(c->groups.data, count, sizeof *groups, order_latest_first);
    for (size_t i = 0; i < count && wanted.number >= c->first; i++) {
        if (groups[i].id.number != wanted.number || groups[i].id.token != wanted.token) continue;
        c->in_order[wanted.number - c->first] = groups[i].whole;
        wanted = (draft_id){wanted.number - 1, groups[i].token_before};
    }
    return wanted.number < c->first ? PARKA_OK : refuse_damage(seen, err);
}

static parka_status read_chain(const seen_files *seen, chain *c, parka_error *err) {
    store *s = seen->env->store;
    store_listing files;
    c->a.mem = c->segments.mem = c->groups.mem = seen->env->mem;
    TRY(s->ops->list(s, seen->folder, false, &c->a, &files, err));
    for (const store_entry *file = files.at; file < files.at + files.count; file++) {
        draft_id last;
        if (!text_ends(file->name, SEGMENT_SUFFIX) || !draft_parse(file->name, &last)) continue;
        uint64_t first = strtoull(file->name + DRAFT_TEXT_LENGTH + 1, NULL, 10);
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

static parka_status set_probe(seen_files *seen, span name, parka_error *err) {
    col_reset(&seen->probe);
    return col_append_value(&seen->probe, name, err);
}

parka_status seen_files_accept(seen_files *seen, span entries, parka_error *err) {
    while (entries.size) {
        seen_file file;
        uint64_t size;
        uint32_t number;
        span name;
        if (!cur_varint(&entries, &size) || !cur_take(&entries, size, &name) || !cur_varint(&entries, &file.size) ||
            !cur_read(&entries, &file.stamp, sizeof file.stamp) || !cur_read(&entries, &file.hash, sizeof file.hash))
            return refuse_damage(seen, err);
        TRY(set_probe(seen, name, err));
        TRY(keymap_add(&seen->names, &seen->probe, &number, err));
        if (number < BUF_COUNT(&seen->files, seen_file)) BUF_ITEMS(&seen->files, seen_file)[number] = file;
        else BUF_PUSH(&seen->files, file);
        TRY(buf_status(&seen->files, err));
    }
    return PARKA_OK;
}

parka_status seen_files_load(const tbl_env *env, const char *folder, draft_id last, seen_files *out, parka_error *err) {
    *out = (seen_files){env, folder, .names.mem = env->mem, .files.mem = env->mem};
    TRY(col_init(env->mem, &keymap_strings, &out->probe, err));
    if (!last.number) return PARKA_OK;
    parka_status rc = PARKA_NOT_FOUND;
    /* A running ingest may merge segments while they are listed or read. */
    for (int reading = 0; (rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT) && reading < MOST_READINGS; reading++) {
        chain c = {.first = 1, .last = last};
        rc = read_chain(out, &c, err);
        for (size_t i = 0; !rc && i < last.number; i++) {
            group each;
            rc =
                take_group(&c.in_order[i], &each) ? seen_files_accept(out, each.entries, err) : refuse_damage(out, err);
        }
        chain_clear(&c);
    }
    return rc;
}

void seen_files_clear(seen_files *seen) {
    keymap_clear(&seen->names);
    buf_clear(&seen->files);
    col_clear(&seen->probe);
}

parka_status seen_files_find(seen_files *seen, const char *name, seen_file **out, parka_error *err) {
    TRY(set_probe(seen, span_of_text(name), err));
    uint32_t number = seen->files.size ? keymap_find_one(&seen->names, &seen->probe, 0) : KEY_ABSENT;
    *out = number == KEY_ABSENT ? NULL : &BUF_ITEMS(&seen->files, seen_file)[number];
    return PARKA_OK;
}

void seen_files_put_entry(buf *entries, const char *name, const seen_file *file) {
    buf_put_varint(entries, strlen(name));
    buf_put_text(entries, name);
    buf_put_varint(entries, file->size);
    buf_put_le64(entries, file->stamp);
    buf_put_le64(entries, file->hash);
}

/* Clears `bytes`. */
static parka_status write_segment(const seen_files *seen, uint64_t first, draft_id last, buf *bytes, parka_error *err) {
    store *s = seen->env->store;
    buf key = {.mem = bytes->mem};
    buf_printf(&key, "%s/%s.%" PRIu64 SEGMENT_SUFFIX, seen->folder, draft_spell(last).text, first);
    const char *text = buf_text(&key);
    checksum_put(bytes, 0);
    parka_status rc = key.failed || bytes->failed ? err_memory(err) : s->ops->create(s, text, buf_span(bytes), err);
    buf_clear(&key);
    buf_clear(bytes);
    return rc;
}

parka_status seen_files_draft(seen_files *seen, draft_id draft, draft_id before, span entries, parka_error *err) {
    buf bytes = {.mem = seen->env->mem};
    buf_put_varint(&bytes, draft.number);
    buf_put_le64(&bytes, draft.token);
    buf_put_le64(&bytes, before.token);
    buf_put_varint(&bytes, entries.size);
    buf_put_span(&bytes, entries);
    return write_segment(seen, draft.number, draft, &bytes, err);
}

parka_status seen_files_tidy(seen_files *seen, draft_id last, parka_error *err) {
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
