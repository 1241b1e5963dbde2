#include "publish/iceberg/entry.h"

#include "format/parquet/writer.h"
#include "publish/formats.h"
#include "publish/slice/side_file.h"

/* As a memo's bytes. Its side files are the link and then the deletes, and either may be absent. */
typedef struct {
    iceberg_origin data, deletes;
    uint64_t deletes_bytes;
} stored_entry;

bool iceberg_lacks_link(const pub_file *file) {
    text_list keys = file->memos[PUB_ICEBERG].side_files;
    return !keys.count || !text_starts(keys.at[0], ICEBERG_LINK_FOLDER "/");
}

iceberg_entry iceberg_entry_of(const pub_file *file) {
    const pub_memo *memo = &file->memos[PUB_ICEBERG];
    size_t num_links = !iceberg_lacks_link(file);
    stored_entry stored = {0};
    cur_read(&(span){memo->bytes.at, memo->bytes.size}, &stored, sizeof stored);
    return (iceberg_entry){stored.data, stored.deletes, stored.deletes_bytes,
                           memo->side_files.count > num_links ? memo->side_files.at[num_links] : NULL,
                           num_links ? memo->side_files.at[0] : file->key};
}

static const col_field delete_columns[] = {
    {.name = "file_path", .kind = COL_STRING, .id = ICEBERG_DELETE_PATH_ID},
    {.name = "pos", .kind = COL_INT64, .id = ICEBERG_DELETE_POSITION_ID},
};

static parka_status print_deletes(mem_pool *mem, span path, const uint32_t *dead, size_t count, buf *out,
                                  parka_error *err) {
    const col_field schema = {
        .name = "", .kind = COL_STRUCT, .num_children = 2, .children = (col_field *)delete_columns};
    pq_write_options options = pq_write_defaults();
    io_buf_output output = io_output_to_buf(out);
    col_array positions;
    pq_chunk *chunks[2] = {0};
    pq_writer *writer = NULL;
    parka_status rc;
    /* Deltas make the positions six times smaller. Iceberg's own reader of delete files is not the vectorized one. */
    options.codec = PQ_UNCOMPRESSED;

    TRY(col_init(mem, &delete_columns[1], &positions, err));
    int64_t *values = buf_extend(&positions.values, count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) values[i] = dead[i];
    TRY_DONE(col_commit_rows(&positions, count, NULL, err));
    TRY_DONE(pq_chunk_constant(mem, &options, &delete_columns[0], path, count, &chunks[0], err));
    TRY_DONE(pq_chunk_encode(mem, &options, &delete_columns[1], &positions, &chunks[1], err));

    TRY_DONE(pq_writer_open(mem, &schema, &output.output, &writer, err));
    TRY_DONE(pq_writer_add_row_group(writer, chunks, err));
    rc = pq_writer_finish(writer, NULL, 0, err);
done:
    pq_writer_free(writer);
    pq_chunk_free(chunks[0]);
    pq_chunk_free(chunks[1]);
    col_clear(&positions);
    return rc;
}

typedef struct {
    const pub_version *version;
    const char *table_uri;
    stored_entry *entries; /* One for each change. */
} deletes_writing;

static parka_status write_deletes(void *self, size_t index, parka_error *err) {
    const deletes_writing *writing = self;
    const pub_change *change = &writing->version->changes[index];
    store *s = writing->version->env->store;
    if (!change->after || !change->after->num_dead) return PARKA_OK;

    iceberg_entry entry = iceberg_entry_of(change->after);
    buf path = {.mem = writing->version->env->mem}, bytes = path;
    buf_printf(&path, "%s/%s", writing->table_uri, entry.data_key);
    parka_status rc = buf_status(&path, err);
    if (!rc) rc = print_deletes(path.mem, buf_span(&path), change->dead, change->after->num_dead, &bytes, err);
    if (!rc) rc = s->ops->create(s, entry.deletes_key, buf_span(&bytes), err);
    writing->entries[index].deletes_bytes = bytes.size;
    buf_clear(&bytes);
    buf_clear(&path);
    return rc;
}

/* `keys` has room for the link and the deletes. */
static parka_status make_link(const pub_version *version, const pub_file *file, bool is_last, text_list *keys,
                              parka_error *err) {
    store *s = version->env->store;
    if (!s->ops->link) return PARKA_OK;
    const char *key = pub_new_key(version->env, version->a, ICEBERG_LINK_FOLDER, PUB_ROWS_SUFFIX);
    parka_status rc = key ? s->ops->link(s, file->key, key, is_last, err) : err_memory(err);
    if (!rc) keys->at[keys->count++] = key;
    return rc == PARKA_UNSUPPORTED ? PARKA_OK : rc;
}

static bool is_added(const pub_change *change, bool adds_all) { return change->after && (adds_all || !change->before); }

parka_status iceberg_make_entries(const pub_version *version, const char *table_uri, iceberg_origin origin,
                                  bool adds_all, parka_error *err) {
    deletes_writing writing = {version, table_uri, NULL};
    size_t num_to_add = 0;
    TRY(ARENA_NEW(version->a, writing.entries, version->num_changes + 1, err));
    for (size_t i = 0; i < version->num_changes; i++) num_to_add += is_added(&version->changes[i], adds_all);

    for (size_t i = 0; i < version->num_changes; i++) {
        const pub_change *change = &version->changes[i];
        if (!change->after) continue;
        pub_memo *memo = &change->after->memos[PUB_ICEBERG];
        text_list *keys = &memo->side_files;
        *memo = (pub_memo){.bytes = {(const uint8_t *)&writing.entries[i], sizeof *writing.entries}};
        TRY(ARENA_NEW(version->a, keys->at, 2, err));
        if (is_added(change, adds_all)) {
            writing.entries[i].data = origin;
            TRY(make_link(version, change->after, --num_to_add == 0, keys, err));
        } else {
            iceberg_entry before = iceberg_entry_of(change->before);
            writing.entries[i].data = before.data;
            if (!iceberg_lacks_link(change->before)) keys->at[keys->count++] = before.data_key;
        }
        if (!change->after->num_dead) continue;

        /* The core cleans that folder. */
        const char *deletes_key = pub_new_key(version->env, version->a, PUB_ROWS_FOLDER, "-deletes" PUB_ROWS_SUFFIX);
        if (!deletes_key) return err_memory(err);
        keys->at[keys->count++] = deletes_key;
        writing.entries[i].deletes = origin;
    }
    return pool_for(version->env->pool, version->num_changes, write_deletes, &writing, err);
}
