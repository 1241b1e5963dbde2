/* A row is stored as: the number of its value u32 | the key's size u16 | the key. The values are kept apart, since
 * many keys share one. */
#include "metadata/edits.h"

#include <unistd.h>

#include "column/keys/keymap.h"
#include "column/text/parse.h"
#include "format/log/delete.h"
#include "metadata/records/records.h"
#include "metadata/slice/sorted_keys.h"
#include "util/budget.h"
#include "util/vec.h"

#define DELETED UINT32_MAX
#define SCRATCH_NAME "the scratch file"

typedef struct {
    uint64_t offset, size;
} spilled_rows;

typedef struct {
    buf in_memory;             /* The rows that are in memory. */
    VEC(spilled_rows) spilled; /* Where the others are in the scratch file. */
} file_group_rows;

struct mdt_edits {
    const tbl_env *env;
    mdt_index index;
    const char *spill_folder;
    size_t num_groups;
    pthread_mutex_t lock; /* Guards the members below. */
    file_group_rows *file_groups;
    col_array values;
    uint64_t memory_bytes, spilled_bytes;
    int scratch;
};

parka_status mdt_edits_new(const tbl_env *env, mdt_index index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err) {
    mdt_edits *edits;
    TRY(MEM_NEW(env->mem, edits, 1, err));
    *edits = (mdt_edits){.env = env, .index = index, .spill_folder = spill_folder, .scratch = -1};
    pthread_mutex_init(&edits->lock, NULL);
    parka_status rc = MEM_NEW(env->mem, edits->file_groups, num_groups, err);
    for (; !rc && edits->num_groups < num_groups; edits->num_groups++)
        edits->file_groups[edits->num_groups] = (file_group_rows){{.mem = env->mem}, {.mem = env->mem}};
    if (!rc) rc = col_init(env->mem, &keymap_strings, &edits->values, err);
    if (rc) mdt_edits_free(edits);
    else *out = edits;
    return rc;
}

void mdt_edits_free(mdt_edits *edits) {
    if (!edits) return;
    for (size_t i = 0; i < edits->num_groups; i++) {
        buf_clear(&edits->file_groups[i].in_memory);
        VEC_CLEAR(&edits->file_groups[i].spilled);
    }
    if (edits->scratch >= 0) close(edits->scratch);
    col_clear(&edits->values);
    pthread_mutex_destroy(&edits->lock);
    mem_free(edits->file_groups);
    mem_free(edits);
}

size_t mdt_edits_file_groups(const mdt_edits *edits) { return edits->num_groups; }
bool mdt_edits_touch(const mdt_edits *edits, size_t file_group) {
    return edits->file_groups[file_group].in_memory.size || edits->file_groups[file_group].spilled.count;
}

static parka_status spill(mdt_edits *edits, parka_error *err) {
    if (edits->scratch < 0) TRY(io_scratch_file(edits->spill_folder, &edits->scratch, err));
    for (file_group_rows *file_group = edits->file_groups; file_group < edits->file_groups + edits->num_groups;
         file_group++) {
        spilled_rows rows = {edits->spilled_bytes, file_group->in_memory.size};
        if (!rows.size) continue;
        TRY(io_write_fd(edits->scratch, buf_span(&file_group->in_memory), SCRATCH_NAME, err));
        VEC_PUSH(&file_group->spilled, rows);
        TRY(VEC_STATUS(&file_group->spilled, err));
        edits->spilled_bytes += rows.size;
        file_group->in_memory.size = 0;
    }
    edits->memory_bytes = 0;
    return PARKA_OK;
}

static parka_status add_row(mdt_edits *edits, span key, uint32_t value, parka_error *err) {
    buf *in_memory = &edits->file_groups[mdt_file_group_of(key, edits->num_groups)].in_memory;
    uint16_t size = (uint16_t)key.size;
    if (key.size > HFILE_MAX_KEY_BYTES) {
        return err_set(err, PARKA_BAD_INPUT, "a key has %zu bytes, and the index %s holds none of over %d", key.size,
                       mdt_index_name(edits->index), HFILE_MAX_KEY_BYTES);
    }
    buf_put_le32(in_memory, value);
    buf_put(in_memory, &size, sizeof size);
    buf_put_span(in_memory, key);
    TRY(buf_status(in_memory, err));
    edits->memory_bytes += sizeof value + sizeof size + key.size;
    return edits->memory_bytes > budget_index_rows(edits->env->mem) ? spill(edits, err) : PARKA_OK;
}

static parka_status number_value(mdt_edits *edits, const buf *value, uint32_t *out, parka_error *err) {
    *out = value ? (uint32_t)edits->values.length : DELETED;
    if (value) TRY(buf_status(value, err));
    return value ? col_append_value(&edits->values, buf_span(value), err) : PARKA_OK;
}

parka_status mdt_edits_add(mdt_edits *edits, const buf *key, const buf *value, parka_error *err) {
    uint32_t number;
    TRY(buf_status(key, err));
    pthread_mutex_lock(&edits->lock);
    parka_status rc = number_value(edits, value, &number, err);
    if (!rc) rc = add_row(edits, buf_span(key), number, err);
    pthread_mutex_unlock(&edits->lock);
    return rc;
}

parka_status mdt_edits_add_all(mdt_edits *edits, const col_array *keys, const uint8_t *skipped, const buf *value,
                               parka_error *err) {
    uint32_t number;
    pthread_mutex_lock(&edits->lock);
    parka_status rc = number_value(edits, value, &number, err);
    for (size_t row = 0; !rc && row < keys->length; row++) {
        if (!skipped || !skipped[row]) rc = add_row(edits, col_bytes_at(keys, row), number, err);
    }
    pthread_mutex_unlock(&edits->lock);
    return rc;
}

/* One file group's rows in order, each key once. */
typedef struct {
    buf reloaded; /* The spilled rows, which the keys point into. */
    mdt_keys keys;
    size_t num_deletes;
} sorted_rows;

static void list_keys(span in, mdt_keys *keys) {
    uint32_t value;
    uint16_t size;
    for (span key;
         cur_read(&in, &value, sizeof value) && cur_read(&in, &size, sizeof size) && cur_take(&in, size, &key);) {
        mdt_key listed = mdt_key_of(key, value);
        VEC_PUSH(keys, listed);
    }
}

static parka_status refuse_twice(span key, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the key %s is in two file groups, and the record index needs keys that are unique across "
                   "partitions; `parka index drop TABLE record_index` does without it",
                   parse_show(key, shown));
}

/* Keeps one row for each key. A delete sorts after the key's values, so a value wins over it. */
static parka_status drop_repeats(const mdt_edits *edits, sorted_rows *rows, parka_error *err) {
    mdt_key *keys = rows->keys.at, *kept = keys;
    for (const mdt_key *key = keys; key < keys + rows->keys.count; key++) {
        if (kept == keys || kept[-1].start != key->start || !span_equal(mdt_key_span(kept - 1), mdt_key_span(key))) {
            rows->num_deletes += key->number == DELETED;
            *kept++ = *key;
        } else if (key->number != DELETED &&
                   !col_rows_equal(&edits->values, key->number, &edits->values, kept[-1].number)) {
            return refuse_twice(mdt_key_span(key), err);
        }
    }
    rows->keys.count = (size_t)(kept - keys);
    return PARKA_OK;
}

static parka_status sort_file_group(const mdt_edits *edits, const file_group_rows *file_group, sorted_rows *out,
                                    parka_error *err) {
    *out = (sorted_rows){{.mem = edits->env->mem}, {.mem = edits->env->mem}, 0};
    for (size_t i = 0; i < file_group->spilled.count; i++) {
        spilled_rows rows = file_group->spilled.at[i];
        void *into = buf_extend(&out->reloaded, rows.size);
        TRY(into ? io_read_fd(edits->scratch, rows.offset, into, rows.size, SCRATCH_NAME, err) : err_memory(err));
    }
    list_keys(buf_span(&out->reloaded), &out->keys);
    list_keys(buf_span(&file_group->in_memory), &out->keys);
    TRY(mdt_keys_sort(&out->keys, err));
    return out->keys.count ? drop_repeats(edits, out, err) : PARKA_OK;
}

static parka_status write_values(const mdt_edits *edits, const sorted_rows *rows, io_output *to, tl_write_stat *stat,
                                 parka_error *err) {
    hfile_writer *writer = NULL;
    parka_status rc = mdt_hfile_start(edits->env, to, true, &writer, err);
    for (size_t i = 0; !rc && i < rows->keys.count; i++) {
        const mdt_key *key = rows->keys.at + i;
        if (key->number == DELETED) continue;
        rc = hfile_write_row(writer, mdt_key_span(key), col_bytes_at(&edits->values, key->number), err);
        stat->num_writes++;
    }
    if (!rc) rc = hfile_writer_finish(writer, &stat->size, err);
    hfile_writer_free(writer);
    return rc;
}

static parka_status put_deletes(const mdt_edits *edits, const sorted_rows *rows, const char *instant, buf *out,
                                parka_error *err) {
    col_array keys;
    TRY(col_init(edits->env->mem, &keymap_strings, &keys, err));
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < rows->keys.count; i++) {
        const mdt_key *key = rows->keys.at + i;
        if (key->number == DELETED) rc = col_append_value(&keys, mdt_key_span(key), err);
    }
    if (!rc)
        rc = log_deletes_write(instant, span_of_text(mdt_schema_json), mdt_index_name(edits->index), &keys, NULL, out,
                               err);
    col_clear(&keys);
    return rc;
}

parka_status mdt_edits_print_log(const mdt_edits *edits, size_t file_group, const char *instant, buf *out,
                                 tl_write_stat *stat, parka_error *err) {
    log_block block = {LOG_HFILE, .header = {[LOG_KEY_INSTANT] = span_of_text(instant),
                                             [LOG_KEY_SCHEMA] = span_of_text(mdt_schema_json)}};
    io_buf_output content = io_output_to_buf(out);
    sorted_rows rows;
    parka_status rc;

    TRY_DONE(sort_file_group(edits, &edits->file_groups[file_group], &rows, err));
    if (rows.num_deletes < rows.keys.count) {
        log_frame frame = log_block_begin(out, &block);
        TRY_DONE(write_values(edits, &rows, &content.output, stat, err));
        TRY_DONE(log_block_end(out, frame, err));
    }

    if (rows.num_deletes) TRY_DONE(put_deletes(edits, &rows, instant, out, err));
    stat->num_updates = stat->num_writes;
    stat->num_deletes = (int64_t)rows.num_deletes;
    stat->size = out->size;

done:
    buf_clear(&rows.reloaded);
    VEC_CLEAR(&rows.keys);
    return rc;
}

parka_status mdt_edits_write_base(const mdt_edits *edits, size_t file_group, io_output *to, tl_write_stat *stat,
                                  parka_error *err) {
    sorted_rows rows;
    parka_status rc = sort_file_group(edits, &edits->file_groups[file_group], &rows, err);
    if (!rc) rc = write_values(edits, &rows, to, stat, err);
    stat->num_inserts = stat->num_writes;
    buf_clear(&rows.reloaded);
    VEC_CLEAR(&rows.keys);
    return rc;
}
