#include "table/timeline/avro_models.h"

#include "format/avro/container.h"
#include "util/digest/checksum.h"

/* clang-format off */
#define STRING "{\"type\":\"string\",\"avro.java.string\":\"String\"}"
#define BOOLEAN "\"boolean\""
#define INT "\"int\""
#define LONG "\"long\""
#define MAP(values) "{\"type\":\"map\",\"values\":" values ",\"avro.java.string\":\"String\"}"
#define ARRAY(items) "{\"type\":\"array\",\"items\":" items "}"
#define RECORD(name, fields) \
    "{\"type\":\"record\",\"name\":\"Hoodie" name "\",\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":[" fields "]}"
#define FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define OPTIONAL(name, type) "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null}"
#define VERSION(number) "{\"name\":\"version\",\"type\":[\"int\",\"null\"],\"default\":" #number "}"
#define AND ","
#define METRICS OPTIONAL("metrics", MAP("\"double\""))

#define STAT_FIELDS \
    OPTIONAL("fileId", STRING) AND OPTIONAL("path", STRING) AND OPTIONAL("prevCommit", STRING) AND \
    OPTIONAL("numWrites", LONG) AND OPTIONAL("numDeletes", LONG) AND OPTIONAL("numUpdateWrites", LONG) AND \
    OPTIONAL("totalWriteBytes", LONG) AND OPTIONAL("totalWriteErrors", LONG) AND OPTIONAL("partitionPath", STRING) AND \
    OPTIONAL("numInserts", LONG) AND OPTIONAL("fileSizeInBytes", LONG) AND OPTIONAL("logVersion", INT) AND \
    OPTIONAL("logOffset", LONG) AND OPTIONAL("baseFile", STRING) AND OPTIONAL("logFiles", ARRAY(STRING)) AND \
    OPTIONAL("cdcStats", MAP(LONG))
#define WRITE_STAT RECORD("WriteStat", STAT_FIELDS)
/* With the figures that only Spark fills, which the archive keeps for it. */
#define ARCHIVED_STAT RECORD("WriteStat", STAT_FIELDS AND \
    OPTIONAL("totalLogRecords", LONG) AND OPTIONAL("totalLogFiles", LONG) AND OPTIONAL("totalLogBlocks", LONG) AND \
    OPTIONAL("totalUpdatedRecordsCompacted", LONG) AND OPTIONAL("totalCorruptLogBlock", LONG) AND \
    OPTIONAL("totalRollbackBlocks", LONG))
#define COMMIT_FIELDS(stat) \
    OPTIONAL("partitionToWriteStats", MAP(ARRAY(stat))) AND OPTIONAL("compacted", BOOLEAN) AND \
    OPTIONAL("extraMetadata", MAP(STRING)) AND OPTIONAL("operationType", STRING) AND VERSION(1)
#define SLICE_FIELDS \
    OPTIONAL("dataFilePath", STRING) AND OPTIONAL("deltaFilePaths", ARRAY(STRING)) AND OPTIONAL("fileId", STRING) AND \
    OPTIONAL("partitionPath", STRING)
#define CLUSTERING_PLAN RECORD("ClusteringPlan", \
    OPTIONAL("inputGroups", ARRAY(RECORD("ClusteringGroup", \
        OPTIONAL("slices", ARRAY(RECORD("SliceInfo", SLICE_FIELDS AND OPTIONAL("bootstrapFilePath", STRING)))) AND \
        METRICS AND FIELD("numOutputFileGroups", "[\"int\",\"null\"]")))) AND \
    OPTIONAL("strategy", RECORD("ClusteringStrategy", \
        OPTIONAL("strategyClassName", STRING) AND OPTIONAL("strategyParams", MAP(STRING)))) AND \
    OPTIONAL("extraMetadata", MAP(STRING)) AND OPTIONAL("preserveHoodieMetadata", BOOLEAN))
#define INSTANT_INFO RECORD("InstantInfo", FIELD("commitTime", STRING) AND FIELD("action", STRING))
#define DELETION_FIELDS \
    FIELD("partitionPath", STRING) AND FIELD("successDeleteFiles", ARRAY(STRING)) AND \
    FIELD("failedDeleteFiles", ARRAY(STRING))
#define ROLLBACK RECORD("RollbackMetadata", \
    FIELD("startRollbackTime", STRING) AND FIELD("timeTakenInMillis", LONG) AND FIELD("totalFilesDeleted", INT) AND \
    FIELD("commitsRollback", ARRAY(STRING)) AND \
    FIELD("partitionMetadata", MAP(RECORD("RollbackPartitionMetadata", DELETION_FIELDS AND \
        OPTIONAL("rollbackLogFiles", MAP(LONG)) AND OPTIONAL("logFilesFromFailedCommit", MAP(LONG))))) AND \
    FIELD("instantsRollback", ARRAY(INSTANT_INFO)) AND VERSION(1))
#define COMMIT(stat) RECORD("CommitMetadata", COMMIT_FIELDS(stat))
#define REPLACE_COMMIT(stat) RECORD("ReplaceCommitMetadata", \
    COMMIT_FIELDS(stat) AND OPTIONAL("partitionToReplaceFileIds", MAP(ARRAY(STRING))))
#define REPLACE_REQUEST RECORD("RequestedReplaceMetadata", \
    OPTIONAL("operationType", STRING) AND OPTIONAL("clusteringPlan", CLUSTERING_PLAN) AND \
    OPTIONAL("extraMetadata", MAP(STRING)) AND VERSION(1))
#define COMPACTION_PLAN RECORD("CompactionPlan", \
    OPTIONAL("operations", ARRAY(RECORD("CompactionOperation", \
        OPTIONAL("baseInstantTime", STRING) AND SLICE_FIELDS AND METRICS))) AND \
    OPTIONAL("strategy", RECORD("CompactionStrategy", OPTIONAL("compactorClassName", STRING))) AND \
    FIELD("preserveHoodieMetadata", "[\"boolean\",\"null\"]") AND VERSION(2))
#define CLEAN RECORD("CleanMetadata", \
    FIELD("startCleanTime", STRING) AND FIELD("timeTakenInMillis", LONG) AND FIELD("totalFilesDeleted", INT) AND \
    FIELD("earliestCommitToRetain", STRING) AND FIELD("lastCompletedCommitTimestamp", STRING) AND \
    FIELD("partitionMetadata", MAP(RECORD("CleanPartitionMetadata", DELETION_FIELDS AND FIELD("policy", STRING) AND \
        FIELD("deletePathPatterns", ARRAY(STRING)) AND OPTIONAL("isPartitionDeleted", BOOLEAN)))) AND \
    OPTIONAL("extraMetadata", MAP(STRING)) AND VERSION(2))

static const char *const schemas[] = {
    [MODEL_COMMIT] = (COMMIT(WRITE_STAT)),
    [MODEL_REPLACE_COMMIT] = (REPLACE_COMMIT(WRITE_STAT)),
    [MODEL_REPLACE_REQUEST] = (REPLACE_REQUEST),
    [MODEL_COMPACTION_PLAN] = (COMPACTION_PLAN),
    [MODEL_CLEAN_PLAN] = (RECORD("CleanerPlan",
        OPTIONAL("earliestInstantToRetain", RECORD("ActionInstant",
            FIELD("timestamp", STRING) AND FIELD("action", STRING) AND FIELD("state", STRING))) AND
        FIELD("lastCompletedCommitTimestamp", STRING) AND FIELD("policy", STRING) AND
        OPTIONAL("filesToBeDeletedPerPartition", MAP(ARRAY(STRING))) AND
        OPTIONAL("filePathsToBeDeletedPerPartition", MAP(ARRAY(RECORD("CleanFileInfo",
            OPTIONAL("filePath", STRING) AND OPTIONAL("isBootstrapBaseFile", BOOLEAN))))) AND
        OPTIONAL("partitionsToBeDeleted", ARRAY(STRING)) AND OPTIONAL("extraMetadata", MAP(STRING)) AND VERSION(2))),
    [MODEL_CLEAN] = (CLEAN),
    [MODEL_ROLLBACK_PLAN] = (RECORD("RollbackPlan",
        OPTIONAL("instantToRollback", INSTANT_INFO) AND
        OPTIONAL("RollbackRequests", ARRAY(RECORD("RollbackRequest",
            FIELD("partitionPath", STRING) AND OPTIONAL("fileId", STRING) AND OPTIONAL("latestBaseInstant", STRING) AND
            FIELD("filesToBeDeleted", ARRAY(STRING)) AND OPTIONAL("logBlocksToBeDeleted", MAP(LONG))))) AND
        VERSION(1))),
    [MODEL_ROLLBACK] = (ROLLBACK),
    [MODEL_RESTORE_PLAN] = (RECORD("RestorePlan",
        FIELD("instantsToRollback", ARRAY(INSTANT_INFO)) AND OPTIONAL("savepointToRestoreTimestamp", STRING) AND
        VERSION(2))),
    [MODEL_RESTORE] = (RECORD("RestoreMetadata",
        FIELD("startRestoreTime", STRING) AND FIELD("timeTakenInMillis", LONG) AND
        FIELD("instantsToRollback", ARRAY(STRING)) AND
        FIELD("hoodieRestoreMetadata", MAP(ARRAY("[\"null\"," ROLLBACK "]"))) AND
        FIELD("restoreInstantInfo", ARRAY("\"HoodieInstantInfo\"")) AND VERSION(1))),
    [MODEL_SAVEPOINT] = (RECORD("SavepointMetadata",
        FIELD("savepointedBy", STRING) AND FIELD("savepointedAt", LONG) AND FIELD("comments", STRING) AND
        FIELD("partitionMetadata", MAP(RECORD("SavepointPartitionMetadata",
            FIELD("partitionPath", STRING) AND FIELD("savepointDataFile", ARRAY(STRING))))) AND
        VERSION(1))),
    [MODEL_ARCHIVED_ENTRY] = (RECORD("ArchivedMetaEntry",
        OPTIONAL("commitTime", STRING) AND OPTIONAL("actionType", STRING) AND OPTIONAL("actionState", STRING) AND
        OPTIONAL("stateTransitionTime", STRING) AND OPTIONAL("hoodieCommitMetadata", COMMIT(ARCHIVED_STAT)) AND
        OPTIONAL("hoodieReplaceCommitMetadata", REPLACE_COMMIT("\"HoodieWriteStat\"")) AND
        OPTIONAL("hoodieRequestedReplaceMetadata", REPLACE_REQUEST) AND
        OPTIONAL("hoodieCompactionPlan", COMPACTION_PLAN) AND OPTIONAL("hoodieCleanMetadata", CLEAN) AND
        OPTIONAL("hoodieRollbackMetadata", ROLLBACK) AND VERSION(1))),
};
/* clang-format on */

const char *tl_model_schema(tl_model model) { return schemas[model]; }

parka_status tl_model_print(tl_model model, const json_t *record, buf *out, parka_error *err) {
    return record ? avro_container_write(out->mem, schemas[model], record, out, err) : err_memory(err);
}

parka_status tl_model_print_conformed(tl_model model, json_t *record, buf *out, parka_error *err) {
    arena a = {.mem = out->mem};
    const avro_schema *schema;
    parka_status rc = avro_schema_parse(&a, span_of_text(schemas[model]), &schema, err);
    if (!rc) rc = avro_datum_conform(schema, record) ? tl_model_print(model, record, out, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

bool json_add_to_list(json_t *lists, const char *key, json_t *value) {
    if (!json_object_get(lists, key)) json_put(lists, key, json_array());
    return !json_array_append_new(json_object_get(lists, key), value);
}

/* The checksum's member takes the place of the opening brace. */
parka_status json_print_checked(const json_t *object, buf *out, parka_error *err) {
    size_t start = out->size;
    buf_put_text(out, JSON_CHECKSUM_LABEL CHECKSUM_BLANK "\"");
    size_t brace = out->size;
    TRY(json_print(object, out, err));
    out->data[brace] = json_object_size(object) ? ',' : ' ';
    checksum_fill(out->data + start, out->size - start, strlen(JSON_CHECKSUM_LABEL));
    return PARKA_OK;
}
