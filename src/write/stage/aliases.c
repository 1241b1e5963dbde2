#include "write/stage/aliases.h"

#include "index/lookup.h"
#include "read/slice/reader.h"
#include "table/keygen/aliases.h"
#include "util/vec.h"
#include "write/stage/convert.h"
#include "write/tag/dedupe.h"

typedef parka_status batch_fn(void *context, const col_array *rows, parka_error *err);

static parka_status read_slice(write_target *target, const view_slice *slice, const read_selection *selection,
                               const keymap *only, batch_fn *use, void *context, parka_error *err) {
    slice_reader reader;
    TRY(progress_poll(&target->progress, err));
    parka_status rc = slice_open(&target->reader, slice, selection, only, &reader, err);
    for (size_t part = 0; !rc && part < reader.num_parts; part++) {
        col_array rows;
        rc = slice_read_part(&reader, part, &rows, err);
        if (!rc && rows.length) rc = use(context, &rows, err);
        col_clear(&rows);
    }
    slice_close(&reader);
    return rc;
}

/* ---- Rows ---- */

typedef enum { SUSPECT_PUT, SUSPECT_DELETE, SUSPECT_DELETE_IF_NEWER } suspect_kind;

/* An incoming row that may have an alias. */
typedef struct {
    uint64_t row, fingerprint;
    uint32_t key;
    suspect_kind kind;
} suspect;

/* Which of the aliases has a record key, at some point in the input. */
typedef struct {
    uint64_t fingerprint;
    bool is_taken;
} key_holder;

typedef struct {
    const write_plan *plan;
    bool path_counts; /* The partition is part of what tells rows apart, and the key does not already say it. */
    keymap keys;
    VEC(suspect) suspects; /* Those of one run. */
    key_holder *holders;   /* For each of `keys`. */
} alias_screen;

typedef struct {
    alias_columns key, path;
} identity_columns;

static identity_columns identity_of(const alias_screen *screen, const col_array *rows) {
    identity_columns identity = {.key = alias_key_columns(screen->plan->target->keys.config, rows)};
    if (screen->path_counts) identity.path = alias_path_columns(screen->plan->target->keys.config, rows);
    return identity;
}

static uint64_t fingerprint_of(const identity_columns *identity, size_t row) {
    return alias_fingerprint(&identity->path, row, alias_fingerprint(&identity->key, row, 0));
}

static size_t mark_suspects(const identity_columns *identity, size_t count, uint8_t *marks) {
    for (size_t row = 0; row < count; row++) {
        marks[row] = alias_key_is_possible(&identity->key, row) ||
                     (identity->path.count && alias_path_is_possible(&identity->path, row));
    }
    return col_count_marked(marks, count);
}

static parka_status note_suspects(alias_screen *screen, const col_array *run, parka_error *err) {
    const staged_input *staged = screen->plan->staged;
    const write_target *target = staged->target;
    identity_columns identity = identity_of(screen, run);
    arena a = {.mem = target->env->mem};
    col_array keys = {0};
    uint8_t *marks, *unordered;
    uint32_t *numbers;
    parka_status rc;
    VEC_RESET(&screen->suspects);
    TRY_DONE(ARENA_NEW(&a, marks, run->length + MEM_SLACK, err));
    size_t count = mark_suspects(&identity, run->length, marks);
    if (!count) goto done;

    TRY_DONE(ARENA_NEW(&a, numbers, count, err));
    TRY_DONE(keys_of_batch(&target->keys, run, &keys, err));
    TRY_DONE(col_retain(&keys, marks, err));
    TRY_DONE(keymap_add(&screen->keys, &keys, numbers, err));

    const uint8_t *deleted = staged_flags(staged, run);
    TRY_DONE(ARENA_NEW(&a, unordered, run->length, err));
    keys_mark_null_order(&target->keys, run, unordered);

    for (size_t row = 0; row < run->length; row++) {
        if (!marks[row]) continue;
        suspect one = {row, fingerprint_of(&identity, row), *numbers++, SUSPECT_PUT};
        if (staged->options.mode == PARKA_DELETE_KEYS) one.kind = SUSPECT_DELETE;
        else if (deleted && deleted[row])
            one.kind = target->keys.order_type && !unordered[row] ? SUSPECT_DELETE_IF_NEWER : SUSPECT_DELETE;
        VEC_PUSH(&screen->suspects, one);
    }
    rc = VEC_STATUS(&screen->suspects, err);
done:
    col_clear(&keys);
    arena_clear(&a);
    return rc;
}

static parka_status note_holders(void *self, const col_array *stored, parka_error *err) {
    alias_screen *screen = self;
    identity_columns identity = identity_of(screen, stored);
    col_array keys = {0};
    parka_status rc = keys_of_batch(&screen->plan->target->keys, stored, &keys, err);
    for (size_t row = 0; !rc && row < stored->length; row++) {
        uint32_t key = keymap_find_one(&screen->keys, &keys, row);
        if (key != KEY_ABSENT) screen->holders[key] = (key_holder){fingerprint_of(&identity, row), true};
    }
    col_clear(&keys);
    return rc;
}

/* Reads from the table which values each suspect's key stands for now. */
static parka_status find_holders(alias_screen *screen, key_scope scope, arena *a, parka_error *err) {
    const write_plan *plan = screen->plan;
    write_target *target = plan->target;
    const tbl_config *config = target->keys.config;
    read_selection selection = {0};
    TRY(ARENA_NEW(a, screen->holders, keymap_count(&screen->keys), err));
    TRY(col_set_init(a, target->schema.full.num_children, &selection.columns, err));
    col_set_add_all(&selection.columns, &target->keys.stored_columns);
    col_set_add_paths(&selection.columns, &target->schema.full, config->key_fields);
    if (screen->path_counts) col_set_add_paths(&selection.columns, &target->schema.full, config->partition_fields);

    index_lookup lookup;
    parka_status rc =
        index_lookup_find(&target->reader, &target->settings.index, &plan->view, &screen->keys, &lookup, err);
    for (const write_partition *p = scope.at; !rc && p < scope.at + scope.count; p++) {
        for (const write_file_group *file_group = p->file_groups;
             !rc && file_group < p->file_groups + p->num_file_groups; file_group++) {
            if (!index_lookup_rules_out(&lookup, file_group->slice.group))
                rc = read_slice(target, &file_group->slice, &selection, &screen->keys, note_holders, screen, err);
        }
    }
    index_lookup_clear(&lookup);
    return rc;
}

static parka_status refuse_alias(const alias_screen *screen, const char *partition, uint32_t key, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    dedupe_show_key(&screen->keys, key, shown);
    if (!screen->path_counts) {
        return err_set(err, PARKA_BAD_INPUT,
                       "two rows with different values in the key columns would both have the record key %s, so Hudi "
                       "could not tell them apart",
                       shown);
    }

    return err_set(
        err, PARKA_BAD_INPUT,
        "two rows with different values in the key or partition columns would both have the record key %s in "
        "the partition '%s', so Hudi could not tell them apart",
        shown, partition);
}

/* Goes through the run's suspects in their order, and unmarks in `keep` each row that is to be left out. */
static parka_status check_suspects(const alias_screen *screen, const char *partition, uint8_t *keep, parka_error *err) {
    const suspect *suspects = screen->suspects.at;
    for (const suspect *one = suspects; one < suspects + screen->suspects.count; one++) {
        key_holder *holder = &screen->holders[one->key];
        bool meets_alias = holder->is_taken && holder->fingerprint != one->fingerprint;
        if (meets_alias && one->kind == SUSPECT_PUT) return refuse_alias(screen, partition, one->key, err);

        /* A delete with an ordering value may lose, or may beat a later row, so it does not free the key. */
        if (meets_alias) keep[one->row] = 0;
        else *holder = (key_holder){one->fingerprint, one->kind != SUSPECT_DELETE};
    }
    return PARKA_OK;
}

static parka_status copy_run(alias_screen *screen, const char *partition, const col_array *run, spool *out,
                             parka_error *err) {
    uint8_t *keep = mem_alloc(screen->keys.mem, run->length);
    if (!keep) return err_memory(err);
    memset(keep, 1, run->length);

    parka_status rc = note_suspects(screen, run, err);
    if (!rc) rc = check_suspects(screen, partition, keep, err);
    if (!rc) rc = spool_open_tail(out, err);
    if (!rc) rc = col_append_selected(&out->tail, run, keep, err);
    mem_free(keep);
    return rc ? rc : spool_settle(out, err);
}

/* Where partition values are not stored, the path is all that there is. */
static bool paths_hide_values(const staged_input *staged) {
    return !staged->target->table_schema.lacks_partition_columns &&
           alias_fits_path(staged->target->keys.config, &staged->row);
}

parka_status aliases_screen_rows(const write_plan *plan, key_scope scope, const spool *rows, spool *out_kept,
                                 const spool **out, parka_error *err) {
    const write_target *target = plan->target;
    const staged_input *staged = plan->staged;
    const tbl_config *config = target->keys.config;
    alias_screen screen = {plan, .keys.mem = target->env->mem, .suspects.mem = target->env->mem};
    screen.path_counts = staged->scope == KEY_SCOPE_PARTITION && !staged->names_no_partition &&
                         paths_hide_values(staged) &&
                         index_key_spans_partitions(config->key_fields, config->partition_fields);
    *out = rows;

    /* An append refuses any key that it meets twice, and a delete by filter has the stored keys themselves. */
    bool names_stored_keys = col_field_find(&staged->row, meta_fields[META_RECORD_KEY].name) != COL_ABSENT;
    if (staged->streamed || staged->options.mode == PARKA_APPEND || names_stored_keys) return PARKA_OK;
    if (!screen.path_counts && !alias_fits_key(config, &staged->row)) return PARKA_OK;

    arena a = {.mem = target->env->mem};
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc;
    while (!(rc = spool_next(&reader, &run, err)) && run) TRY_DONE(note_suspects(&screen, run, err));
    if (rc || !keymap_count(&screen.keys)) goto done;
    TRY_DONE(find_holders(&screen, scope, &a, err));

    /* The suspects are found a second time, since those of a hot key would not fit in memory. */
    reader.next = 0;
    while (!(rc = spool_next(&reader, &run, err)) && run)
        TRY_DONE(copy_run(&screen, scope.at->path, run, out_kept, err));
    if (!rc) rc = spool_seal(out_kept, err);
    *out = out_kept;
done:
    spool_reader_clear(&reader);
    keymap_clear(&screen.keys);
    VEC_CLEAR(&screen.suspects);
    arena_clear(&a);
    return rc;
}

/* ---- Partitions ---- */

static bool was_noted(const write_input *input, uint64_t fingerprint) {
    for (size_t i = 0; i < input->partition_values.count; i++) {
        if (input->partition_values.at[i] == fingerprint) return true;
    }
    return false;
}

parka_status aliases_note_partition(const staged_input *staged, write_input *input, const col_array *rows, size_t row,
                                    parka_error *err) {
    if (staged->options.mode != PARKA_OVERWRITE_PARTITIONS || !paths_hide_values(staged)) return PARKA_OK;
    alias_columns path = alias_path_columns(staged->target->keys.config, rows);
    if (!alias_path_is_possible(&path, row)) return PARKA_OK;

    uint64_t fingerprint = alias_fingerprint(&path, row, 0);
    if (!was_noted(input, fingerprint)) VEC_PUSH(&input->partition_values, fingerprint);
    return VEC_STATUS(&input->partition_values, err);
}

typedef struct {
    const tbl_config *config;
    const write_input *input;
} replaced_partition;

static parka_status check_replaced_rows(void *self, const col_array *stored, parka_error *err) {
    const replaced_partition *p = self;
    alias_columns path = alias_path_columns(p->config, stored);
    for (size_t row = 0; row < stored->length; row++) {
        if (was_noted(p->input, alias_fingerprint(&path, row, 0))) continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "the partition '%s' also holds rows with other partition values than the input's, which Hudi "
                       "keeps in the same folder; to replace those too, drop the partition first",
                       p->input->path);
    }
    return PARKA_OK;
}

parka_status aliases_check_replaced(write_plan *plan, const view_slice *slice, parka_error *err) {
    write_target *target = plan->target;
    const write_partition *partition = write_plan_partition(plan, slice->group->partition);
    text_list named = {plan->staged->options.num_partitions, (const char **)plan->staged->options.partitions};
    if (!partition || !partition->input->partition_values.count || text_list_has(named, partition->path))
        return PARKA_OK;

    read_selection selection = {0};
    TRY(col_set_init(&plan->a, target->schema.full.num_children, &selection.columns, err));
    col_set_add_paths(&selection.columns, &target->schema.full, target->keys.config->partition_fields);
    return read_slice(target, slice, &selection, NULL, check_replaced_rows,
                      &(replaced_partition){target->keys.config, partition->input}, err);
}
