/* Searches files for an erasure. It reads them as they are stored, so it also sees the rows that lost a merge, and the
 * blocks of writes that were rolled back. */
#include "service/erase/plan.h"

#include "column/cast/cast.h"
#include "read/slice/log_keys.h"
#include "read/slice/reader.h"

#define MOST_NAMED_KEYS 65536 /* Of the combinations of values that a filter gives the parts of a composite key. */

/* ---- Subjects and survivors ---- */

/* `marks` has a byte for each key, or is NULL for all. A NULL `partition` stands for every one. */
static parka_status add_subjects(erase_plan *plan, const char *partition, col_array *keys, const uint8_t *marks,
                                 parka_error *err) {
    if (marks) TRY(col_retain(keys, marks, err));
    if (!keys->length) return PARKA_OK;
    uint64_t place = partition ? erase_place_of(plan, partition) : TOMBSTONE_ANY_PLACE;
    pthread_mutex_lock(&plan->lock);
    parka_status rc = erase_subjects_add(plan->subjects, keys, place, err);
    pthread_mutex_unlock(&plan->lock);
    return rc;
}

static parka_status add_subjects_of_rows(erase_plan *plan, const char *partition, const col_array *rows,
                                         const uint8_t *marks, parka_error *err) {
    col_array keys = {0};
    parka_status rc = keys_of_batch(&plan->keys, rows, &keys, err);
    if (!rc) rc = add_subjects(plan, partition, &keys, marks, err);
    col_clear(&keys);
    return rc;
}

static parka_status list_subject_keys(const erase_plan *plan, const col_array *keys, erase_key_numbers *out,
                                      parka_error *err) {
    for (size_t row = 0; row < keys->length; row++) {
        uint32_t key = keymap_find_one(&plan->subjects->keys, keys, row);
        if (key != KEY_ABSENT) VEC_PUSH(out, key);
    }
    return VEC_STATUS(out, err);
}

/* Gives a byte for each row, which the caller frees, and whether any matches. */
static parka_status mark_matches(const erase_plan *plan, const col_array *rows, uint8_t **out, bool *out_any,
                                 parka_error *err) {
    TRY(MEM_NEW(plan->a.mem, *out, rows->length + 1, err));
    if (rows->length) TRY(selection_mark(plan->filter, rows, *out, err));
    *out_any = col_count_marked(*out, rows->length) > 0;
    return PARKA_OK;
}

/* ---- Base files ---- */

static parka_status match_range(erase_plan *plan, erase_file *file, const data_file *base, const row_range *range,
                                parka_error *err) {
    col_array rows;
    uint8_t *marks = NULL;
    bool any;
    parka_status rc;

    TRY_DONE(col_init_sparse(plan->a.mem, &plan->schema.full, range->count, &rows, err));
    TRY_DONE(data_file_read(base, range, &plan->selection.filter_columns, NULL, &rows, err));
    TRY_DONE(mark_matches(plan, &rows, &marks, &any, err));
    file->goes |= any;
    if (!any || !plan->has_keys) goto done;

    TRY_DONE(data_file_read(base, range, &plan->keys.stored_columns, NULL, &rows, err));
    rc = add_subjects_of_rows(plan, file->file->partition, &rows, marks, err);

done:
    mem_free(marks);
    col_clear(&rows);
    return rc;
}

static parka_status match_base(erase_plan *plan, erase_file *file, parka_error *err) {
    row_ranges ranges = {.mem = plan->a.mem};
    data_file base;
    parka_status rc;
    TRY_DONE(data_file_open_base(&plan->context, file->file, &base, err));
    file->may_hold_residue = pq_file_may_hold_residue(base.parquet);

    TRY_DONE(selection_plan_base(&plan->selection, &base, &ranges, err));
    for (size_t i = 0; i < ranges.count; i++) TRY_DONE(match_range(plan, file, &base, ranges.at + i, err));
done:
    VEC_CLEAR(&ranges);
    data_file_close(&base);
    return rc;
}

static parka_status probe_base_file(erase_plan *plan, erase_file *file, erase_key_numbers *out, parka_error *err) {
    data_file base;
    probe_hits hits = {0};
    col_array orders = {0};
    parka_status rc;

    TRY_DONE(data_file_open_base(&plan->context, file->file, &base, err));
    if (plan->keys.order_type) TRY_DONE(col_init(plan->a.mem, plan->keys.order_type, &orders, err));

    TRY_DONE(probe_base(&base, &plan->subjects->keys, NULL, false, &hits, &orders, err));
    for (size_t i = 0; i < hits.count; i++) VEC_PUSH(out, hits.numbers.at[i]);
    rc = VEC_STATUS(out, err);

done:
    probe_hits_clear(&hits);
    col_clear(&orders);
    data_file_close(&base);
    return rc;
}

/* ---- Log blocks ---- */

/* Blocks are searched twice: first for rows that match the filter, and then for the keys of the subjects. */
typedef struct {
    erase_plan *plan;
    erase_file *file;
    bool matching;           /* This is the first search. */
    erase_key_numbers *keys; /* The result of the second search. */
} block_search;

static parka_status search_rows(const block_search *search, slice_block *block, parka_error *err) {
    erase_plan *plan = search->plan;
    log_block_keys block_keys = {0};
    col_array rows = {0};
    uint8_t *marks = NULL;
    bool any = false;
    parka_status rc = PARKA_OK;

    if (block->block.type != LOG_DELETE)
        TRY_DONE(
            data_file_open_block(&plan->context, block->file, &block->block, block->instant.text, &block->rows, err));

    if (search->matching && block->rows.block) {
        row_range all = {.count = log_data_rows(block->rows.block)};
        TRY_DONE(col_init_sparse(plan->a.mem, &plan->schema.full, all.count, &rows, err));
        TRY_DONE(data_file_read(&block->rows, &all, &plan->selection.filter_columns, NULL, &rows, err));
        TRY_DONE(mark_matches(plan, &rows, &marks, &any, err));
        search->file->goes |= any;
    }
    if (!plan->has_keys || (search->matching && !any)) goto done;

    TRY_DONE(log_keys_read(&plan->context, block, &block_keys, err));
    if (search->matching) rc = add_subjects(plan, search->file->file->partition, &block_keys.keys, marks, err);
    else rc = list_subject_keys(plan, &block_keys.keys, search->keys, err);

done:
    mem_free(marks);
    col_clear(&rows);
    log_keys_clear(&block_keys);
    data_file_close(&block->rows);
    return rc;
}

/* Makes a sparse batch of the rows that a change file has as images. It has no meta columns. */
static parka_status unpack_image(const erase_plan *plan, const col_field *type, col_array *image, col_array *out,
                                 parka_error *err) {
    const col_field *full = &plan->schema.full;
    uint8_t *present;
    TRY(data_file_cast(&plan->context, image, type, err));
    TRY(MEM_NEW(plan->a.mem, present, image->length + 1, err));
    for (size_t row = 0; row < image->length; row++) present[row] = !col_is_null(image, row);
    parka_status rc = col_retain(image, present, err);
    mem_free(present);
    if (rc) return rc;

    TRY(col_init_sparse(plan->a.mem, full, image->length, out, err));
    for (size_t i = 0; i < image->num_children; i++) {
        out->children[META_COUNT + i] = col_move(&image->children[i]);
        col_relabel(&out->children[META_COUNT + i], &full->children[META_COUNT + i]);
    }
    return PARKA_OK;
}

static bool has_filter_columns(const erase_plan *plan, const col_array *rows) {
    const col_set *columns = &plan->selection.filter_columns;
    for (size_t i = 0; i < columns->count; i++) {
        if (!rows->children[columns->at[i]].field) return false;
    }
    return true;
}

static parka_status search_image(const block_search *search, const col_field *type, col_array *image,
                                 parka_error *err) {
    erase_plan *plan = search->plan;
    bool is_keyed = plan->state->config.key_fields.count, any;
    col_array rows = {0}, keys = {0};
    uint8_t *marks = NULL;
    parka_status rc;

    TRY_DONE(unpack_image(plan, type, image, &rows, err));
    if (!rows.length) goto done;

    if (!search->matching) {
        if (is_keyed) TRY_DONE(keys_of_batch(&plan->keys, &rows, &keys, err));
        rc = list_subject_keys(plan, &keys, search->keys, err);
    } else if (has_filter_columns(plan, &rows)) {
        TRY_DONE(mark_matches(plan, &rows, &marks, &any, err));
        search->file->goes |= any;
        if (any && is_keyed) rc = add_subjects_of_rows(plan, search->file->file->partition, &rows, marks, err);
    } else { /* Without keys either, nothing shows whose rows these are. */
        search->file->goes |= !is_keyed;
    }

done:
    mem_free(marks);
    col_clear(&keys);
    col_clear(&rows);
    return rc;
}

static parka_status search_logged_keys(const block_search *search, col_array *texts, parka_error *err) {
    col_array keys = {0};
    parka_status rc = col_cast(texts, &meta_fields[META_RECORD_KEY], COL_CAST_STORED, NULL, err);
    if (!rc) rc = keys_of_text(&search->plan->keys, texts, &keys, err);
    if (!rc) rc = list_subject_keys(search->plan, &keys, search->keys, err);
    col_clear(&keys);
    return rc;
}

static parka_status search_changes(const block_search *search, const slice_block *block, arena *a, parka_error *err) {
    static const char *const names[] = {"before", "after", "record_key"};
    const tbl_schema *schema = &search->plan->schema;
    const col_field *written;
    log_data *data;

    TRY(schema_as_written(schema, block->instant.text, a, &written, err));
    col_field image = schema->user;
    image.children = written->children + META_COUNT;
    image.nullable = true;

    TRY(log_data_open(a->mem, &block->block, &data, err));
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < COUNT_OF(names); i++) {
        size_t column = col_field_find(log_data_schema(data), names[i]);
        bool is_key = i + 1 == COUNT_OF(names);
        col_array values = {0};
        if (column == COL_ABSENT || (is_key && search->matching)) continue;
        rc = log_data_read(data, &column, 1, NULL, &values, err);
        if (!rc) rc = is_key ? search_logged_keys(search, &values, err) : search_image(search, &image, &values, err);
        col_clear(&values);
    }
    log_data_free(data);
    return data_file_add_context(&search->plan->context, block->file->partition, block->file->name, rc, err);
}

static parka_status search_block(const block_search *search, const log_block *stored, arena *a, parka_error *err) {
    slice_block block = {
        .file = search->file->file, .block = *stored, .partial = span_is(stored->header[LOG_KEY_PARTIAL], "true")};
    span instant = stored->header[LOG_KEY_INSTANT];
    if (instant.size && instant.size < sizeof block.instant.text) memcpy(block.instant.text, instant.at, instant.size);
    search->file->has_partial_rows |= block.partial;
    search->file->has_rows |= stored->type != LOG_DELETE;
    search->file->has_deletes |= stored->type == LOG_DELETE;
    search->file->goes |= stored->type == LOG_CORRUPT; /* What a dead writer left may be of any row. */

    if (stored->type == LOG_CORRUPT || stored->type == LOG_COMMAND) return PARKA_OK;
    return stored->type == LOG_CDC ? search_changes(search, &block, a, err) : search_rows(search, &block, err);
}

static parka_status search_blocks(block_search search, parka_error *err) {
    const view_file *file = search.file->file;
    arena a = {.mem = search.plan->a.mem};
    buf bytes = {.mem = a.mem};
    log_block_list blocks = {.mem = a.mem};
    uint64_t size;
    bool in_memory = file->size <= read_room_bytes(search.plan->run->env);
    parka_status rc = log_blocks_of_file(&search.plan->context, file->partition, file->name, in_memory, &a, &bytes,
                                         &blocks, &size, err);
    for (size_t i = 0; !rc && i < blocks.count; i++) rc = search_block(&search, blocks.at + i, &a, err);
    VEC_CLEAR(&blocks);
    buf_clear(&bytes);
    arena_clear(&a);
    return rc;
}

parka_status erase_find_matches(erase_plan *plan, erase_file *file, parka_error *err) {
    if (file->file->kind == FILE_BASE) return match_base(plan, file, err);
    return search_blocks((block_search){plan, file, true, NULL}, err);
}

parka_status erase_list_keys(erase_plan *plan, erase_file *file, erase_key_numbers *out, parka_error *err) {
    if (file->file->kind == FILE_BASE) return probe_base_file(plan, file, out, err);
    return search_blocks((block_search){plan, file, false, out}, err);
}

/* Decides what a subject's key means for a file that has it. A stray goes in any case, since its folder need not be
 * the partition of its rows. */
static parka_status judge_key(erase_plan *plan, erase_file *file, erase_key key, parka_error *err) {
    if (erase_key_set_has(&plan->survivors, key)) return PARKA_OK;
    if (!file->file_group || erase_key_set_has(&plan->subjects->places, key)) {
        file->goes = true;
        return PARKA_OK;
    }

    pthread_mutex_lock(&plan->lock);
    parka_status rc = erase_key_set_add(&plan->namesakes, key, err);
    pthread_mutex_unlock(&plan->lock);
    return rc;
}

parka_status erase_find_keys(erase_plan *plan, erase_file *file, parka_error *err) {
    uint64_t place = erase_place_of(plan, file->file->partition);
    erase_key_numbers keys = {.mem = plan->a.mem};
    parka_status rc = erase_list_keys(plan, file, &keys, err);
    for (size_t i = 0; !rc && i < keys.count; i++) rc = judge_key(plan, file, (erase_key){keys.at[i], place}, err);
    VEC_CLEAR(&keys);
    return rc;
}

/* ---- Merged rows ---- */

parka_status erase_find_merged_matches(erase_plan *plan, const view_slice *slice, parka_error *err) {
    slice_reader reader;
    parka_status rc = slice_open(&plan->context, slice, &plan->selection, NULL, &reader, err);
    for (size_t part = 0; !rc && part < reader.num_parts; part++) {
        col_array rows;
        rc = slice_read_part(&reader, part, &rows, err);
        if (!rc && rows.length) rc = add_subjects_of_rows(plan, slice->group->partition, &rows, NULL, err);
        col_clear(&rows);
    }
    slice_close(&reader);
    return rc;
}

static parka_status judge_live_rows(erase_plan *plan, size_t file_group, const col_array *rows, parka_error *err) {
    uint64_t place = erase_place_of(plan, plan->view.at[file_group].partition);
    col_array keys = {0};
    uint8_t *marks = NULL;
    bool any;
    parka_status rc;

    TRY_DONE(keys_of_batch(&plan->keys, rows, &keys, err));
    TRY_DONE(mark_matches(plan, rows, &marks, &any, err));
    plan->file_groups[file_group].matches += col_count_marked(marks, rows->length);

    pthread_mutex_lock(&plan->lock);
    for (size_t row = 0; !rc && row < rows->length; row++) {
        erase_key survivor = {keymap_find_one(&plan->subjects->keys, &keys, row), place};
        if (!marks[row]) rc = erase_key_set_add(&plan->survivors, survivor, err);
    }
    pthread_mutex_unlock(&plan->lock);

done:
    mem_free(marks);
    col_clear(&keys);
    return rc;
}

parka_status erase_find_survivors(erase_plan *plan, size_t file_group, parka_error *err) {
    view_slice slice = plan->live[file_group];
    arena a = {.mem = plan->a.mem};
    read_selection selection = {0};
    slice_reader reader;
    if (!view_slice_exists(&slice)) return PARKA_OK;

    view_slice_use_compacted_log(&slice);
    TRY(view_check_slice(&plan->view, &slice, err));
    TRY(col_set_init(&a, plan->schema.full.num_children, &selection.columns, err));
    col_set_add_all(&selection.columns, &plan->selection.columns);
    col_set_add_all(&selection.columns, &plan->selection.filter_columns);

    parka_status rc = slice_open(&plan->context, &slice, &selection, &plan->subjects->keys, &reader, err);
    for (size_t part = 0; !rc && part < reader.num_parts; part++) {
        col_array rows;
        rc = slice_read_part(&reader, part, &rows, err);
        if (!rc && rows.length) rc = judge_live_rows(plan, file_group, &rows, err);
        col_clear(&rows);
    }
    slice_close(&reader);
    arena_clear(&a);
    return rc;
}

/* ---- Keys that the filter names ---- */

/* Fills the key columns of `rows` with every combination of `values`. */
static parka_status cross_values(const col_set *columns, const col_array *values, col_array *rows, parka_error *err) {
    for (size_t i = 0, repeats = 1; i < columns->count; repeats *= values[i++].length) {
        col_array *column = &rows->children[columns->at[i]];
        TRY(col_init(col_mem(rows), values[i].field, column, err));
        for (size_t row = 0; row < rows->length; row++)
            TRY(col_append_range(column, &values[i], row / repeats % values[i].length, 1, err));
    }
    return PARKA_OK;
}

static bool filter_is_on_the_key(const erase_plan *plan) {
    const col_set *columns = &plan->selection.filter_columns;
    const text_list *names = &plan->state->config.key_fields;
    for (size_t i = 0; i < names->count; i++) {
        if (!col_set_has(columns, col_field_find(&plan->schema.full, names->at[i]))) return false;
    }
    return names->count && columns->count == names->count;
}

parka_status erase_find_named_keys(erase_plan *plan, parka_error *err) {
    const col_set *columns = &plan->selection.filter_columns;
    col_array values[KEYS_MAX_FIELDS] = {0}, rows = {0};
    uint8_t *marks = NULL;
    size_t count = 1;
    bool pinned = filter_is_on_the_key(plan), any;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; pinned && i < columns->count; i++) {
        TRY_DONE(col_init(plan->a.mem, &plan->schema.full.children[columns->at[i]], &values[i], err));
        TRY_DONE(expr_pinned_values(plan->filter, values[i].field, &values[i], &pinned, err));
        count *= values[i].length;
        pinned &= count && (!i || count <= MOST_NAMED_KEYS);
    }
    if (!pinned) goto done;

    TRY_DONE(col_init_sparse(plan->a.mem, &plan->schema.full, count, &rows, err));
    TRY_DONE(cross_values(columns, values, &rows, err));
    TRY_DONE(mark_matches(plan, &rows, &marks, &any, err));
    rc = add_subjects_of_rows(plan, NULL, &rows, marks, err);

done:
    for (size_t i = 0; i < COUNT_OF(values); i++) col_clear(&values[i]);
    col_clear(&rows);
    mem_free(marks);
    return rc;
}
