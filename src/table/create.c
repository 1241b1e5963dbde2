#include "table/create.h"

#include "column/batch.h"
#include "column/cast/cast.h"
#include "column/names.h"
#include "column/vector.h"
#include "format/avro/schema.h"
#include "table/config/options.h"
#include "table/config/shared_settings.h"
#include "table/constraints.h"
#include "table/ending.h"
#include "table/keygen/record_key.h"
#include "table/lock.h"
#include "table/nesting.h"
#include "util/message/nearest.h"

parka_status tbl_add_layout(parka_table *table, const parka_layout *layout, parka_error *err) {
    properties *options = &table->options;
    if ((unsigned)layout->table_type > PARKA_TABLE_MOR)
        return err_set(err, PARKA_BAD_INPUT, "unknown table type %d", (int)layout->table_type);
    if (layout->record_key) TRY(options_add(options, PROP_KEY_FIELDS, layout->record_key, err));
    if (layout->ordering_fields) TRY(options_add(options, PROP_ORDERING_FIELDS, layout->ordering_fields, err));
    if (layout->partition_by) TRY(options_add(options, PROP_PARTITION_FIELDS, layout->partition_by, err));
    if (layout->table_type)
        TRY(options_add(options, PROP_TYPE, layout->table_type == PARKA_TABLE_MOR ? "MERGE_ON_READ" : "COPY_ON_WRITE",
                        err));
    if (layout->publish) TRY(options_add(options, PROP_PUBLISH, layout->publish, err));
    return layout->cdc ? options_add(options, PROP_CDC, "true", err) : PARKA_OK;
}

static parka_status refuse_unknown(const col_field *columns, const char *role, const char *name, parka_error *err) {
    text_nearest nearest = {.typed = name};
    for (size_t i = 0; i < columns->num_children; i++) text_nearest_offer(&nearest, columns->children[i].name);
    return err_set(err, PARKA_BAD_INPUT, "the %s field '%s' is not a column; the nearest is '%s'", role, name,
                   nearest.name);
}

static parka_status check_field(const col_field *columns, const char *role, const text_list *names, size_t index,
                                parka_error *err) {
    const char *name = names->at[index];
    const col_field *field = col_field_at_path(columns, name, NULL);
    char type[COL_TYPE_TEXT_SIZE];
    if (!field || (text_ends(name, ".") && !field->original_name)) return refuse_unknown(columns, role, name, err);
    bool names_folders = !strcmp(role, "partition path");

    if (col_is_nested(field) || (names_folders && (field->kind == COL_BINARY || field->kind == COL_FIXED))) {
        return err_set(err, PARKA_UNSUPPORTED, "column '%s' has the type %s, which the %s cannot have", name,
                       col_type_text(field, type), role);
    }

    for (size_t i = 0; i < index; i++) {
        if (col_field_at_path(columns, names->at[i], NULL) == field)
            return err_set(err, PARKA_BAD_INPUT, "the %s names '%s' twice", role, name);
    }
    return PARKA_OK;
}

/* Checks the fields that the property `key` lists, and rewrites it with their stored names. */
static parka_status settle_fields(properties *props, const char *key, const char *role, const col_field *columns,
                                  size_t *count, parka_error *err) {
    text_list names;
    TRY(text_split(props->a, props_get(props, key), &names, err));
    if (names.count > KEYS_MAX_FIELDS)
        return err_set(err, PARKA_UNSUPPORTED, "the %s has more than %d fields", role, KEYS_MAX_FIELDS);
    for (size_t i = 0; i < names.count; i++) TRY(check_field(columns, role, &names, i, err));

    buf exact = {.mem = props->a->mem};
    for (size_t i = 0; i < names.count; i++) {
        if (i) buf_put_byte(&exact, ',');
        col_put_stored_path(&exact, columns, names.at[i]);
    }
    if (names.count || props_get(props, key)) props_set(props, key, arena_adopt(props->a, &exact));
    *count = names.count;
    return props_status(props, err);
}

static void set_default(properties *props, const char *key, const char *value) {
    if (!props_get(props, key)) props_set(props, key, value);
}

/* Checks the key, partition and ordering fields, and derives the key generator and the merge mode from them. */
static parka_status settle_layout(properties *props, const col_field *columns, parka_error *err) {
    size_t keys, partitions, orderings;
    TRY(settle_fields(props, PROP_KEY_FIELDS, "record key", columns, &keys, err));
    TRY(settle_fields(props, PROP_PARTITION_FIELDS, "partition path", columns, &partitions, err));
    TRY(settle_fields(props, PROP_ORDERING_FIELDS, "ordering", columns, &orderings, err));

    const char *keygen = keys > 1 || partitions > 1 ? "COMPLEX" : "SIMPLE";
    if (!partitions) keygen = "NON_PARTITION";
    const char *asked = props_get(props, PROP_KEYGEN);
    if (asked && strcmp(asked, keygen) != 0 && strcmp(asked, "COMPLEX") != 0) {
        return err_set(err, PARKA_BAD_INPUT, "the key generator %s does not fit these key and partition fields", asked);
    }

    for (size_t i = 0; i < props->count; i++) {
        if (text_starts(props->at[i].key, TIME_PATH_PREFIX))
            return err_set(err, PARKA_UNSUPPORTED,
                           "making a table with the timestamp key generator is not supported; partition by a column "
                           "that holds the path");
    }

    if (!orderings && text_equal(props_get(props, PROP_MERGE_MODE), "EVENT_TIME_ORDERING")) {
        return err_set(err, PARKA_BAD_INPUT, "EVENT_TIME_ORDERING needs ordering fields");
    }

    /* Unescaped, a slash would put one partition inside another. */
    if (partitions && !props_flag(props, PROP_SLASHED_DATES, false)) set_default(props, PROP_URL_ENCODE, "true");
    set_default(props, PROP_KEYGEN, keygen);
    set_default(props, PROP_MERGE_MODE, orderings ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING");
    return PARKA_OK;
}

/* The folder's name, made fit for Avro. */
static const char *name_from_path(arena *a, const char *uri) {
    const char *folder = strrchr(uri, '/') + 1;
    char *name = arena_printf(a, "%s%s", !*folder || text_digits(folder) ? "_" : "", folder);
    for (char *at = name; at && *at; at++) {
        bool letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!letter && !text_digits(at)) *at = '_';
    }
    return name;
}

static void set_defaults(properties *props, const char *uri) {
    static const parka_option defaults[] = {
        {PROP_TYPE, "COPY_ON_WRITE"},
        {PROP_VERSION, "9"},
        {"hoodie.timeline.layout.version", "2"},
        {"hoodie.timeline.path", "timeline"},
        {"hoodie.timeline.history.path", "history"},
        {"hoodie.archivelog.folder", "history"},
        {PROP_CREATOR, PARKA_VERSION},
        {PROP_TIMEZONE, "UTC"},
        {"hoodie.table.format", "native"},
        {"hoodie.table.base.file.format", "PARQUET"},
        {"hoodie.populate.meta.fields", "true"},
        {PROP_CDC, "false"},
        {PROP_HIVE_STYLE, "false"},
        {PROP_URL_ENCODE, "false"},
        {"hoodie.datasource.write.drop.partition.columns", "false"},
    };
    set_default(props, PROP_NAME, name_from_path(props->a, uri));

    for (size_t i = 0; i < COUNT_OF(defaults); i++) set_default(props, defaults[i].key, defaults[i].value);
    props_set(props, "hoodie.table.initial.version", props_get(props, PROP_VERSION));
    if (props_flag(props, PROP_CDC, false)) set_default(props, PROP_CDC_MODE, "DATA_BEFORE_AFTER");
    props_set(props, "hoodie.table.checksum", arena_printf(props->a, "%u", config_checksum(props)));
}

static void rename_property(properties *props, const char *key, const char *older_key) {
    const char *value = props_get(props, key);
    if (value) props_set(props, older_key, value);
    props_remove(props, key);
}

static void format_for_version_6(properties *props) {
    static const char *const unknown[] = {"hoodie.table.initial.version",
                                          "hoodie.timeline.path",
                                          "hoodie.timeline.history.path",
                                          PROP_KEYGEN,
                                          PROP_MERGE_MODE,
                                          PROP_STRATEGY};
    const char *keygen = props_get(props, PROP_KEYGEN), *class_name = "Nonpartitioned";

    if (text_equal(keygen, "SIMPLE")) class_name = "Simple";
    if (text_equal(keygen, "COMPLEX")) class_name = "Complex";
    props_set(props, PROP_KEYGEN_CLASS, arena_printf(props->a, "org.apache.hudi.keygen.%sKeyGenerator", class_name));
    props_set(props, "hoodie.timeline.layout.version", "1");
    props_set(props, "hoodie.archivelog.folder", "archived");
    for (size_t i = 0; i < COUNT_OF(unknown); i++) props_remove(props, unknown[i]);
}

/* Before version 9 there is one ordering field, and a Java class names the way of merging. */
static parka_status format_for_version(properties *props, parka_error *err) {
    bool event_time = text_equal(props_get(props, PROP_MERGE_MODE), "EVENT_TIME_ORDERING");
    if (text_equal(props_get(props, PROP_VERSION), "9")) return PARKA_OK;
    if (strchr(text_or(props_get(props, PROP_ORDERING_FIELDS), ""), ','))
        return err_set(err, PARKA_BAD_INPUT, "several ordering fields need table version 9");
    if (props_get(props, PROP_PARTIAL_MODE))
        return err_set(err, PARKA_BAD_INPUT, PROP_PARTIAL_MODE " needs table version 9");
    rename_property(props, PROP_ORDERING_FIELDS, PROP_PRECOMBINE_FIELD);
    props_set(props, PROP_PAYLOAD,
              event_time ? "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
                         : "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload");
    props_set(props, PROP_STRATEGY, event_time ? STRATEGY_EVENT_TIME : STRATEGY_COMMIT_TIME);
    props_remove(props, "hoodie.table.format");
    if (text_equal(props_get(props, PROP_VERSION), "6")) format_for_version_6(props);
    return PARKA_OK;
}

/* On a remote store a listing is slow, so the first write builds the metadata table's list of files. */
static void ask_for_file_list(const parka_table *table, properties *props) {
    if (store_is_remote(table->env.store) && text_equal(props_get(props, PROP_VERSION), "9"))
        set_default(props, OPTIONS_STORED_PREFIX OPTION_METADATA, "true");
}

static parka_status print_properties(parka_table *table, const col_field *columns, arena *a, buf *text,
                                     parka_error *err) {
    properties props = {.a = a};
    tbl_schema given;
    col_field stored;

    TRY(schema_from_columns(a, columns, &given, err));
    if (!given.user.num_children) return err_set(err, PARKA_BAD_INPUT, "a table needs at least one column");
    TRY(col_field_for_table(a, &given.user, &stored, err));
    TRY(col_bind_names(a, NULL, &stored, err));

    options_store(&table->options, &props);
    TRY(settle_layout(&props, &stored, err));
    TRY(index_choice_set_default(&props, err));
    set_defaults(&props, table->env.store->uri);
    TRY(format_for_version(&props, err));
    ask_for_file_list(table, &props);
    shared_settings_add(&props, table->env.store);

    TRY(props_status(&props, err));
    TRY(options_settle(&table->options, &(tbl_config){.props = props}, &(tbl_settings){0}, err));
    bool takes_vectors = text_equal(props_get(&props, PROP_VERSION), "9") && !props_get(&props, PROP_PUBLISH);
    TRY(vector_choose_columns(a, NULL, takes_vectors, &stored, err));
    TRY(constraints_settle(&props, &stored, err));
    TRY(avro_schema_from_field(&stored, props_get(&props, PROP_NAME), text, err));
    props_set(&props, PROP_CREATE_SCHEMA, arena_adopt(a, text));
    TRY(props_status(&props, err));
    sort_items(props.at, props.count, sizeof *props.at, text_order);
    props_print(&props, text);
    return buf_status(text, err);
}

parka_status tbl_create(parka_table *table, const col_field *columns, parka_error *err) {
    store *s = table->env.store;
    arena a = {.mem = table->env.mem};
    buf text = {.mem = a.mem};
    properties written = {.a = &a};
    store_listing names;
    parka_status rc;

    TRY_DONE(print_properties(table, columns, &a, &text, err));
    TRY_DONE(tbl_check_nesting(table, err));
    TRY_DONE(s->ops->list(s, ".hoodie", false, &a, &names, err));
    if (store_find(&names, "hoodie.properties")) (void)ending_wait(table, NULL); /* A drop may have been cut short. */
    const char *folder =
        text_equal(props_get(&table->options, PROP_VERSION), "6") ? ".hoodie/archived" : ".hoodie/timeline";

    /* Another engine's table has only the backup for a moment, while that engine replaces its properties. */
    rc = store_find(&names, "hoodie.properties.backup") ? PARKA_EXISTS : s->ops->make_folder(s, folder, err);
    if (!rc) rc = s->ops->create(s, CONFIG_FILE, buf_span(&text), err);
    if (rc == PARKA_EXISTS) err_describe(err, rc, "a Hudi table already exists at %s", s->uri);
    if (!rc) rc = props_parse(&written, buf_span(&text), err);
    if (!rc) rc = config_keep_copy(&table->env, &written, err);

done:
    buf_clear(&text);
    arena_clear(&a);
    return rc;
}

void tbl_remove_if_unused(parka_table *table, bool remove_root) {
    static const char *const folders[] = {".hoodie/timeline", ".hoodie/archived", ".hoodie/.temp", ".hoodie/.heartbeat",
                                          ".hoodie"};
    store *s = table->env.store;
    store_lease *lock;
    tbl_state *state = NULL;
    if (tbl_lock(&table->env, (wait_policy){.wait_ms = 1000}, &lock, NULL)) return;

    bool unused = !tbl_state_load(table, false, &state, NULL) && !state->timeline.count &&
                  !s->ops->remove(s, CONFIG_FILE, true, NULL);
    tbl_state_release(state);

    if (unused) s->ops->remove(s, CONFIG_COPY, false, NULL);
    if (unused) store_remove_tree(s, ".hoodie/metadata", table->env.mem, NULL);
    if (unused) store_remove_tree(s, ".hoodie/.index_defs", table->env.mem, NULL);
    lock->release(lock);
    for (size_t i = 0; unused && i < COUNT_OF(folders); i++) s->ops->prune(s, folders[i]);
    if (unused && remove_root) s->ops->prune(s, "");
}
