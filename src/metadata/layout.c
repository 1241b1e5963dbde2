#include "metadata/layout.h"

#include <assert.h>

#include "metadata/definitions.h"
#include "metadata/records/expression.h"
#include "table/config/features.h"
#include "table/config/shared_settings.h"

static const mdt_definition known[MDT_INDEXES] = {
    {MDT_FILES, "files", MDT_ROOT "/files", .id_prefix = "files-"},
    {MDT_COLUMN_STATS, "column_stats", MDT_ROOT "/column_stats", .id_prefix = "col-stats-"},
    {MDT_PARTITION_STATS, "partition_stats", MDT_ROOT "/partition_stats", .id_prefix = "partition-stats-"},
    {MDT_RECORD_INDEX, "record_index", MDT_ROOT "/record_index", .id_prefix = "record-index-"},
    {MDT_BLOOM_FILTERS, "bloom_filters", MDT_ROOT "/bloom_filters", .id_prefix = "bloom-filters-"},
    {MDT_SECONDARY, .name = "secondary_index_"},
    {MDT_EXPRESSION, .name = "expr_index_"},
};

const mdt_definition *mdt_fixed(mdt_index kind) {
    assert(kind < MDT_FIRST_NAMED);
    return &known[kind];
}

const char *mdt_index_name(mdt_index index) { return known[index].name; }
const char *mdt_folder(mdt_index index) { return mdt_fixed(index)->folder; }

static bool is_of_kind(span name, mdt_index kind) {
    size_t size = strlen(known[kind].name);
    if (kind < MDT_FIRST_NAMED) return span_is(name, known[kind].name);

    /* The name is that of a folder too. */
    return name.size > size && !memcmp(name.at, known[kind].name, size) && !memchr(name.at, '/', name.size);
}

static mdt_index find_index(span name) {
    mdt_index index = MDT_FILES;
    while (index < MDT_INDEXES && !is_of_kind(name, index)) index++;
    return index;
}

mdt_index mdt_index_named(const char *name) { return find_index(span_of_text(name)); }

parka_status mdt_definition_start(const char *name, arena *a, mdt_definition *out, parka_error *err) {
    char *id_prefix = arena_printf(a, "%s-", name);
    *out = (mdt_definition){mdt_index_named(name), arena_strdup(a, name), store_join(a, MDT_ROOT, name), id_prefix,
                            .arguments.a = a};
    if (!id_prefix || !out->name || !out->folder) return err_memory(err);

    for (char *letter = id_prefix; (letter = strchr(letter, '_'));) *letter = '-';
    return PARKA_OK;
}

bool mdt_definitions_agree(const mdt_definition *a, const mdt_definition *b) {
    if (a->kind < MDT_FIRST_NAMED || a->kind != b->kind) return a->kind == b->kind;

    bool agree = text_equal(a->name, b->name) && text_equal(a->column, b->column) &&
                 text_equal(a->function, b->function) && a->has_blooms == b->has_blooms && a->is_v2 == b->is_v2 &&
                 a->arguments.count == b->arguments.count;
    for (size_t i = 0; agree && i < a->arguments.count; i++)
        agree = text_equal(a->arguments.at[i].value, text_or(props_get(&b->arguments, a->arguments.at[i].key), ""));
    return agree;
}

/* Follows escapeFileName in Hudi's PartitionPathEncodeUtils. */
const char *mdt_partition_id_prefix(const char *partition, arena *a) {
    buf id = {.mem = a->mem};
    buf_put_text(&id, known[MDT_RECORD_INDEX].id_prefix);
    for (const uint8_t *byte = (const uint8_t *)partition; *byte; byte++) {
        if (*byte < ' ' || strchr("\"#%'*/:=?\\\x7F{[]^_-", *byte)) buf_printf(&id, "%%%02X", *byte);
        else buf_put_byte(&id, *byte);
    }
    buf_put(&id, "-", sizeof "-");
    return arena_adopt(a, &id);
}

/* Gives an empty name at the end of the list. */
static span take_name(const char **list) {
    *list += strspn(*list, ", ");
    span name = {(const uint8_t *)*list, strcspn(*list, ", ")};
    *list += name.size;
    return name;
}

mdt_indexes mdt_listed(const tbl_config *config) {
    const char *list = text_or(props_get(&config->props, MDT_LISTED), "");
    mdt_indexes listed = 0;
    for (span name; (name = take_name(&list)).size;) listed |= MDT_BIT(find_index(name));
    if (!(listed & MDT_BIT(MDT_FILES))) return 0;
    return (listed & MDT_ALL) | (index_definitions_are_partitioned(&config->props) ? MDT_PER_PARTITION : 0);
}

size_t mdt_count_listed(const tbl_config *config, mdt_index kind) {
    const char *list = text_or(props_get(&config->props, MDT_LISTED), "");
    size_t count = 0;
    for (span name; (name = take_name(&list)).size;) count += find_index(name) == kind;
    return count;
}

parka_status mdt_listed_names(const tbl_config *config, mdt_indexes kinds, arena *a, text_list *out, parka_error *err) {
    text_list all;
    *out = (text_list){0};
    if (!(kinds & MDT_NAMED & mdt_listed(config))) return PARKA_OK;

    TRY(text_split(a, props_get(&config->props, MDT_LISTED), &all, err));
    out->at = all.at;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.at[i];
        if (kinds & MDT_NAMED & MDT_BIT(mdt_index_named(name)) && !text_list_has(*out, name))
            out->at[out->count++] = name;
    }
    if (out->count <= MDT_MOST_NAMED) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "the table has %zu secondary and expression indexes, and parka keeps at most %d", out->count,
                   MDT_MOST_NAMED);
}

mdt_indexes mdt_complete_set(const tbl_config *config, mdt_indexes indexes) {
    if (indexes & MDT_BIT(MDT_PARTITION_STATS)) indexes |= MDT_BIT(MDT_COLUMN_STATS);
    if (!tbl_has_index_definitions(config)) indexes &= ~MDT_NAMED;
    if (!config->partition_fields.count || !tbl_has_index_definitions(config)) indexes &= ~MDT_BIT(MDT_PARTITION_STATS);
    return indexes ? indexes | MDT_BIT(MDT_FILES) : 0;
}

static parka_status refuse(const char *what, span name, parka_error *err) {
    return err_set(err, PARKA_UNSUPPORTED,
                   "the metadata table has the %s %.*s, which parka cannot keep up to date; "
                   "`parka index drop TABLE %.*s` removes it",
                   what, (int)name.size, name.at, (int)name.size, name.at);
}

parka_status mdt_refuse(const char *what, const char *name, parka_error *err) {
    return refuse(what, span_of_text(name), err);
}

static parka_status check_definitions(const tbl_state *state, arena *a, parka_error *err) {
    mdt_definitions named;
    json_t *file;
    if (index_definitions_decide_form(&state->config.props)) {
        TRY(index_definitions_read(state->env, &state->config.props, &file, err));
        json_decref(file);
    }

    TRY(mdt_definitions_of_listed(state, MDT_BIT(MDT_EXPRESSION), a, &named, err));
    for (size_t i = 0; i < named.count; i++) {
        if (!mdt_expression_is_known(&named.at[i])) return mdt_refuse("index", named.at[i].name, err);
    }
    return PARKA_OK;
}

parka_status mdt_check_writable(const tbl_state *state, parka_error *err) {
    const char *list = text_or(props_get(&state->config.props, MDT_BEING_BUILT), "");
    span name = take_name(&list);
    if (name.size) return refuse("unfinished index", name, err);
    for (list = text_or(props_get(&state->config.props, MDT_LISTED), ""); (name = take_name(&list)).size;) {
        if (find_index(name) == MDT_INDEXES) return refuse("index", name, err);
    }
    if (mdt_listed(&state->config) & MDT_BIT(MDT_RECORD_INDEX) &&
        shared_settings_are_non_blocking(&state->config.props)) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "non-blocking concurrency does not go with a record index; "
                       "`parka index drop TABLE record_index` removes it");
    }

    arena a = {.mem = state->env->mem};
    parka_status rc = check_definitions(state, &a, err);
    arena_clear(&a);
    return rc;
}

tbl_config mdt_config(const tbl_config *data) {
    bool nested = tbl_has_timeline_folder(data);
    return (tbl_config){
        .name = data->name,
        .version = data->version,
        .mor = true,
        .no_empty_commits = true,
        .timeline_layout = data->timeline_layout,
        .utc = data->utc,
        .timeline_folder = nested ? MDT_ROOT "/.hoodie/timeline" : MDT_ROOT "/.hoodie",
        .history_folder = nested ? MDT_ROOT "/.hoodie/timeline/history" : MDT_ROOT "/.hoodie/archived",
    };
}

parka_status mdt_print_properties(const tbl_config *data, buf *out, parka_error *err) {
    static const struct {
        int from, to; /* Table versions. */
        const char *key, *value;
    } fixed[] = {
        {6, 9, PROP_TYPE, "MERGE_ON_READ"},
        {6, 9, PROP_KEY_FIELDS, "key"},
        {6, 9, "hoodie.table.base.file.format", "HFILE"},
        {6, 9, "hoodie.populate.meta.fields", "false"},
        {6, 9, "hoodie.datasource.write.drop.partition.columns", "false"},
        {6, 9, "hoodie.compaction.payload.class", "org.apache.hudi.metadata.HoodieMetadataPayload"},
        {6, 6, "hoodie.table.keygenerator.class", "org.apache.hudi.metadata.HoodieTableMetadataKeyGenerator"},
        {6, 6, "hoodie.timeline.layout.version", "1"},
        {6, 6, "hoodie.archivelog.folder", "archived"},
        {8, 9, PROP_KEYGEN, "HOODIE_TABLE_METADATA"},
        {8, 9, PROP_MERGE_MODE, "CUSTOM"},
        {8, 9, "hoodie.record.merge.strategy.id", "00000000-0000-0000-0000-000000000000"},
        {8, 9, "hoodie.timeline.layout.version", "2"},
        {8, 9, "hoodie.timeline.path", "timeline"},
        {8, 9, "hoodie.timeline.history.path", "history"},
        {8, 9, "hoodie.archivelog.folder", "history"},
    };
    arena a = {.mem = out->mem};
    properties props = {.a = &a};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (data->version >= fixed[i].from && data->version <= fixed[i].to)
            props_set(&props, fixed[i].key, fixed[i].value);
    }

    props_set(&props, PROP_NAME, arena_printf(&a, "%s_metadata", data->name));
    props_set(&props, PROP_TIMEZONE, data->utc ? "UTC" : "LOCAL");
    props_set(&props, "hoodie.table.version", arena_printf(&a, "%d", data->version));
    props_set(&props, "hoodie.table.initial.version", arena_printf(&a, "%d", data->version));
    props_set(&props, "hoodie.table.checksum", arena_printf(&a, "%u", config_checksum(&props)));
    props_print(&props, out);
    bool failed = props.failed;
    arena_clear(&a);
    return failed ? err_memory(err) : buf_status(out, err);
}
