#include "metadata/layout.h"

#include "metadata/definitions.h"
#include "table/config/features.h"

static const struct {
    const char *name, *folder, *id_prefix;
} known[MDT_INDEXES] = {
    {"files", MDT_ROOT "/files", "files-"},
    {"column_stats", MDT_ROOT "/column_stats", "col-stats-"},
    {"partition_stats", MDT_ROOT "/partition_stats", "partition-stats-"},
    {"record_index", MDT_ROOT "/record_index", "record-index-"},
};

const char *mdt_index_name(mdt_index index) { return known[index].name; }
const char *mdt_folder(mdt_index index) { return known[index].folder; }
const char *mdt_id_prefix(mdt_index index) { return known[index].id_prefix; }

static mdt_index find_index(span name) {
    mdt_index index = MDT_FILES;
    while (index < MDT_INDEXES && !span_is(name, known[index].name)) index++;
    return index;
}

mdt_index mdt_index_named(const char *name) { return find_index(span_of_text(name)); }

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
    return listed & MDT_BIT(MDT_FILES) ? listed & MDT_ALL : 0;
}

mdt_indexes mdt_complete_set(const tbl_config *config, mdt_indexes indexes) {
    if (indexes & MDT_BIT(MDT_PARTITION_STATS)) indexes |= MDT_BIT(MDT_COLUMN_STATS);
    if (!config->partition_fields.count || !tbl_has_index_definitions(config)) indexes &= ~MDT_BIT(MDT_PARTITION_STATS);
    return indexes ? indexes | MDT_BIT(MDT_FILES) : 0;
}

static parka_status refuse(const char *what, span name, parka_error *err) {
    return err_set(err, PARKA_UNSUPPORTED,
                   "the metadata table has the %s %.*s, which parka cannot keep up to date; "
                   "`parka index drop TABLE %.*s` removes it",
                   what, (int)name.size, name.at, (int)name.size, name.at);
}

parka_status mdt_check_writable(const tbl_state *state, parka_error *err) {
    const char *list = text_or(props_get(&state->config.props, MDT_BEING_BUILT), "");
    span name = take_name(&list);
    if (name.size) return refuse("unfinished index", name, err);
    for (list = text_or(props_get(&state->config.props, MDT_LISTED), ""); (name = take_name(&list)).size;) {
        if (find_index(name) == MDT_INDEXES) return refuse("index", name, err);
    }
    bool partitioned = false;
    if (mdt_listed(&state->config) & MDT_BIT(MDT_RECORD_INDEX))
        TRY(mdt_record_index_is_partitioned(state, &partitioned, err));
    return partitioned ? refuse("partitioned form of", span_of_text(known[MDT_RECORD_INDEX].name), err) : PARKA_OK;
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
