/* A row is held as: the number of its value u32 | the key's size u16 | the key. Many keys share one value. */
#include "metadata/edits.h"

#include <unistd.h>

#include "column/keys/keymap.h"
#include "column/text/parse.h"
#include "format/log/delete.h"
#include "metadata/records/records.h"
#include "metadata/slice/sorted_keys.h"
#include "util/budget.h"

#define DELETED UINT32_MAX
#define SCRATCH_NAME "the scratch file"

typedef struct {
    uint64_t offset, size;
} spilled_rows;

typedef struct {
    buf held, spilled;
} group_rows;

struct mdt_edits {
    const tbl_env *env;
    mdt_index index;
    const char *spill_folder;
    size_t num_groups;
    pthread_mutex_t lock; /* Of what follows. */
    group_rows *groups;
    col_array values;
    uint64_t held_bytes, spilled_bytes;
    int scratch;
};

parka_status mdt_edits_new(const tbl_env *env, mdt_index index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err) {
    mdt_edits *e;
    TRY(MEM_NEW(env->mem, e, 1, err));
    *e = (mdt_edits){.env = env, .index = index, .spill_folder = spill_folder, .scratch = -1};
    pthread_mutex_init(&e->lock, NULL);
    parka_status rc = MEM_NEW(env->mem, e->groups, num_groups, err);
    for (; !rc && e->num_groups < num_groups; e->num_groups++)
        e->groups[e->num_groups] = (group_rows){{.mem = env->mem}, {.mem = env->mem}};
    if (!rc) rc = col_init(env->mem, &keymap_strings, &e->values, err);
    if (rc) mdt_edits_free(e);
    else *out = e;
    return rc;
}

void mdt_edits_free(mdt_edits *e) {
    if (!e) return;
    for (size_t i = 0; i < e->num_groups; i++) {
        buf_clear(&e->groups[i].held);
        buf_clear(&e->groups[i].spilled);
    }
    if (e->scratch >= 0) close(e->scratch);
    col_clear(&e->values);
    pthread_mutex_destroy(&e->lock);
    mem_free(e->groups);
    mem_free(e);
}

size_t mdt_edits_groups(const mdt_edits *e) { return e->num_groups; }
bool mdt_edits_touch(const mdt_edits *e, size_t group) {
    return e->groups[group].held.size || e->groups[group].spilled.size;
}

static parka_status spill(mdt_edits *e, parka_error *err) {
    if (e->scratch < 0) TRY(io_scratch_file(e->spill_folder, &e->scratch, err));
    for (group_rows *group = e->groups; group < e->groups + e->num_groups; group++) {
        spilled_rows rows = {e->spilled_bytes, group->held.size};
        if (!rows.size) continue;
        TRY(io_write_fd(e->scratch, buf_span(&group->held), SCRATCH_NAME, err));
        BUF_PUSH(&group->spilled, rows);
        TRY(buf_status(&group->spilled, err));
        e->spilled_bytes += rows.size;
        group->held.size = 0;
    }
    e->held_bytes = 0;
    return PARKA_OK;
}

static parka_status hold(mdt_edits *e, span key, uint32_t value, parka_error *err) {
    buf *held = &e->groups[mdt_group_of(key, e->num_groups)].held;
    uint16_t size = (uint16_t)key.size;
    if (key.size > HFILE_MAX_KEY_BYTES) {
        return err_set(err, PARKA_BAD_INPUT, "a key has %zu bytes, and the index %s holds none of over %d", key.size,
                       mdt_index_name(e->index), HFILE_MAX_KEY_BYTES);
    }
    BUF_PUSH(held, value);
    BUF_PUSH(held, size);
    buf_put_span(held, key);
    TRY(buf_status(held, err));
    e->held_bytes += sizeof value + sizeof size + key.size;
    return e->held_bytes > budget_index_rows(e->env->mem) ? spill(e, err) : PARKA_OK;
}

static parka_status number_value(mdt_edits *e, const buf *value, uint32_t *out, parka_error *err) {
    *out = value ? (uint32_t)e->values.length : DELETED;
    if (value) TRY(buf_status(value, err));
    return value ? col_append_value(&e->values, buf_span(value), err) : PARKA_OK;
}

parka_status mdt_edits_add(mdt_edits *e, const buf *key, const buf *value, parka_error *err) {
    uint32_t number;
    TRY(buf_status(key, err));
    pthread_mutex_lock(&e->lock);
    parka_status rc = number_value(e, value, &number, err);
    if (!rc) rc = hold(e, buf_span(key), number, err);
    pthread_mutex_unlock(&e->lock);
    return rc;
}

parka_status mdt_edits_add_all(mdt_edits *e, const col_array *keys, const uint8_t *skipped, const buf *value,
                               parka_error *err) {
    uint32_t number;
    pthread_mutex_lock(&e->lock);
    parka_status rc = number_value(e, value, &number, err);
    for (size_t row = 0; !rc && row < keys->length; row++) {
        if (!skipped || !skipped[row]) rc = hold(e, col_bytes_at(keys, row), number, err);
    }
    pthread_mutex_unlock(&e->lock);
    return rc;
}

/* One group's rows in order, each key once. */
typedef struct {
    buf reloaded, keys;
    size_t num_deletes;
} sorted_rows;

static void list_keys(span in, buf *keys) {
    uint32_t value;
    uint16_t size;
    for (span key;
         cur_read(&in, &value, sizeof value) && cur_read(&in, &size, sizeof size) && cur_take(&in, size, &key);) {
        mdt_key listed = mdt_key_of(key, value);
        BUF_PUSH(keys, listed);
    }
}

static parka_status refuse_twice(span key, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the key %s is in two file groups, and the record index needs keys that are unique across "
                   "partitions; `parka index drop TABLE record_index` does without it",
                   parse_show(key, shown));
}

/* A delete sorts after the values of its key, which outlive it. */
static parka_status drop_repeats(const mdt_edits *e, sorted_rows *rows, parka_error *err) {
    mdt_key *keys = BUF_ITEMS(&rows->keys, mdt_key), *kept = keys;
    for (const mdt_key *key = keys; key < keys + BUF_COUNT(&rows->keys, mdt_key); key++) {
        if (kept == keys || kept[-1].start != key->start || !span_equal(mdt_key_span(kept - 1), mdt_key_span(key))) {
            rows->num_deletes += key->number == DELETED;
            *kept++ = *key;
        } else if (key->number != DELETED && !col_rows_equal(&e->values, key->number, &e->values, kept[-1].number)) {
            return refuse_twice(mdt_key_span(key), err);
        }
    }
    rows->keys.size = (size_t)(kept - keys) * sizeof *keys;
    return PARKA_OK;
}

static parka_status sort_group(const mdt_edits *e, const group_rows *group, sorted_rows *out, parka_error *err) {
    *out = (sorted_rows){{.mem = e->env->mem}, {.mem = e->env->mem}, 0};
    for (size_t i = 0; i < BUF_COUNT(&group->spilled, spilled_rows); i++) {
        spilled_rows rows = BUF_ITEMS(&group->spilled, spilled_rows)[i];
        void *into = buf_extend(&out->reloaded, rows.size);
        TRY(into ? io_read_fd(e->scratch, rows.offset, into, rows.size, SCRATCH_NAME, err) : err_memory(err));
    }
    list_keys(buf_span(&out->reloaded), &out->keys);
    list_keys(buf_span(&group->held), &out->keys);
    TRY(mdt_keys_sort(&out->keys, err));
    return out->keys.size ? drop_repeats(e, out, err) : PARKA_OK;
}

static parka_status write_values(const mdt_edits *e, const sorted_rows *rows, io_output *to, tl_write_stat *stat,
                                 parka_error *err) {
    hfile_writer *writer = NULL;
    parka_status rc = mdt_hfile_start(e->env, to, true, &writer, err);
    for (size_t i = 0; !rc && i < BUF_COUNT(&rows->keys, mdt_key); i++) {
        const mdt_key *key = BUF_ITEMS(&rows->keys, mdt_key) + i;
        if (key->number == DELETED) continue;
        rc = hfile_write_row(writer, mdt_key_span(key), col_bytes_at(&e->values, key->number), err);
        stat->num_writes++;
    }
    if (!rc) rc = hfile_writer_finish(writer, &stat->size, err);
    hfile_writer_free(writer);
    return rc;
}

static parka_status put_deletes(const mdt_edits *e, const sorted_rows *rows, const char *instant, buf *out,
                                parka_error *err) {
    col_array keys;
    TRY(col_init(e->env->mem, &keymap_strings, &keys, err));
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < BUF_COUNT(&rows->keys, mdt_key); i++) {
        const mdt_key *key = BUF_ITEMS(&rows->keys, mdt_key) + i;
        if (key->number == DELETED) rc = col_append_value(&keys, mdt_key_span(key), err);
    }
    if (!rc)
        rc = log_deletes_write(instant, span_of_text(mdt_schema_json), mdt_index_name(e->index), &keys, NULL, out, err);
    col_clear(&keys);
    return rc;
}

parka_status mdt_edits_print_log(const mdt_edits *e, size_t group, const char *instant, buf *out, tl_write_stat *stat,
                                 parka_error *err) {
    log_block block = {LOG_HFILE, .header = {[LOG_KEY_INSTANT] = span_of_text(instant),
                                             [LOG_KEY_SCHEMA] = span_of_text(mdt_schema_json)}};
    io_buf_output content = io_output_to_buf(out);
    sorted_rows rows;
    parka_status rc;
    TRY_DONE(sort_group(e, &e->groups[group], &rows, err));
    if (rows.num_deletes < BUF_COUNT(&rows.keys, mdt_key)) {
        log_frame frame = log_block_begin(out, &block);
        TRY_DONE(write_values(e, &rows, &content.output, stat, err));
        TRY_DONE(log_block_end(out, frame, err));
    }
    if (rows.num_deletes) TRY_DONE(put_deletes(e, &rows, instant, out, err));
    stat->num_updates = stat->num_writes;
    stat->num_deletes = (int64_t)rows.num_deletes;
    stat->size = out->size;
done:
    buf_clear(&rows.reloaded);
    buf_clear(&rows.keys);
    return rc;
}

parka_status mdt_edits_write_base(const mdt_edits *e, size_t group, io_output *to, tl_write_stat *stat,
                                  parka_error *err) {
    sorted_rows rows;
    parka_status rc = sort_group(e, &e->groups[group], &rows, err);
    if (!rc) rc = write_values(e, &rows, to, stat, err);
    stat->num_inserts = stat->num_writes;
    buf_clear(&rows.reloaded);
    buf_clear(&rows.keys);
    return rc;
}
