/* Every command and flag, with its help. */
#include "unattended.h"

/* A flag's choices are in the order of the enum in parka.h that they stand for. */
const flag flags[NUM_FLAGS] = {
    [FLAG_KAFKA] = {.name = "kafka",
                    .value = "BROKERS",
                    .help = "such as localhost:9092; several are separated by commas"},
    [FLAG_TOPIC] = {.name = "topic", .value = "NAME", .help = "the Kafka topic"},
    [FLAG_KAFKA_OPTION] = {.name = "kafka-option",
                           .value = "KEY=VALUE",
                           .help = "a setting of librdkafka; may be repeated"},
    [FLAG_KAFKA_CONFIG] = {.name = "kafka-config",
                           .value = "FILE",
                           .help = "such settings, one on each line; the place for passwords"},
    [FLAG_SCHEMA_REGISTRY] = {.name = "schema-registry",
                              .value = "URL",
                              .help = "where the schemas of Avro messages are"},
    [FLAG_UNAVAILABLE_VALUE] = {.name = "unavailable-value",
                                .value = "TEXT",
                                .help = "Debezium's placeholder, if it is not the default"},
    [FLAG_SKIP_LOST] = {.name = "skip-lost", .help = "go on if Kafka has deleted messages that were not read"},
    [FLAG_FOLDER] = {.name = "folder", .value = "DIR", .help = "take each new file under this folder"},
    [FLAG_RECORD_FORMAT] = {.name = "format",
                            .value = "FORMAT",
                            .help = "json, avro, debezium; for files parquet, csv, tsv, jsonl",
                            .examples = "json|avro|debezium|parquet|csv|tsv|jsonl"},
    [FLAG_COMMIT_EVERY] = {.name = "commit-every", .value = "INTERVAL", .help = "such as 500ms or 5m; by default 30s"},
    [FLAG_ONCE] = {.name = "once", .help = "take what is there now, and end"},
    [FLAG_ON_ERROR] = {.name = "on-error",
                       .value = "ACTION",
                       .help = "at a bad record: stop (the default) or quarantine",
                       .choices = "stop|quarantine"},
    [FLAG_QUARANTINE] = {.name = "quarantine",
                         .value = "TABLE",
                         .help = "where bad records go; by default TABLE_quarantine"},
    [FLAG_RETRY_QUARANTINE] = {.name = "retry-quarantine", .help = "try the bad records again, and end"},
    [FLAG_NAME] = {.name = "name", .value = "NAME", .help = "the checkpoint's; by default kafka:TOPIC or folder"},
    [FLAG_STATUS] = {.name = "status", .help = "say where it stands, and exit with 1 if it has stopped"},
    [FLAG_METRICS] = {.name = "metrics", .value = "HOST:PORT", .help = "serve /metrics for Prometheus, and /health"},
    [FLAG_LOG_FORMAT] = {.name = "log-format",
                         .value = "FORMAT",
                         .help = "text (the default) or json, on standard error",
                         .choices = "text|json"},
    [FLAG_TABLES] = {.name = "tables",
                     .value = "PATTERNS",
                     .help = "such as 'public.*'; by default all",
                     .synonyms = "include"},
    [FLAG_EXCLUDE] = {.name = "exclude", .value = "PATTERNS", .help = "tables, or columns as schema.table.column"},
    [FLAG_ROUND_EVERY] = {.name = "commit-every", .value = "INTERVAL", .help = "such as 500ms or 5m; by default 10s"},
    [FLAG_CHANGELOG] = {.name = "changelog", .help = "also keep every change, in a table beside each copy"},
    [FLAG_MIRROR_STATUS] = {.name = "status", .help = "show the lag and each table; exit with 1 if any has stopped"},
    [FLAG_VERIFY] = {.name = "verify", .help = "compare every value; exit with 1 on a difference"},
    [FLAG_RESYNC] = {.name = "resync", .value = "PATTERNS", .help = "copy these tables again, and end"},
    [FLAG_DROP_MIRROR] = {.name = "drop", .help = "remove the slot and the publication; the copies stay"},
    [FLAG_KEY] = {.name = "key", .value = "COLUMNS", .help = "the record key; a table without one is append-only"},
    [FLAG_ORDERING] = {.name = "ordering",
                       .value = "COLUMNS",
                       .help = "the greater value wins; by default the later write does",
                       .synonyms = "precombine|order-by"},
    [FLAG_PARTITION_BY] = {.name = "partition-by", .value = "COLUMNS", .help = "the columns that name a row's folder"},
    [FLAG_TYPE] = {.name = "type",
                   .value = "TYPE",
                   .help = "cow (copy on write, the default) or mor (merge on read)",
                   .choices = "cow|mor"},
    [FLAG_KEEP_CDC] = {.name = "cdc", .help = "keep change logs, as Spark's CDC query needs"},
    [FLAG_PUBLISH] = {.name = "publish",
                      .value = "FORMATS",
                      .help = "also keep it as a table of iceberg, delta or both",
                      .examples = "iceberg|delta|iceberg,delta"},
    [FLAG_ONLY_PARTITIONS] = {.name = "only-partitions", .help = "replace only the partitions that have input rows"},
    [FLAG_REPLACE_SCHEMA] = {.name = "replace-schema", .help = "the input's columns and types become the table's"},
    [FLAG_ONLY_CHANGES] = {.name = "only-changes", .help = "write only the rows that differ from the stored ones"},
    [FLAG_UNIQUE_KEYS] = {.name = "unique-keys", .help = "refuse a key that is repeated or already there"},
    [FLAG_PARTIAL] = {.name = "partial", .help = "change only the columns that the input has"},
    [FLAG_AS_OF] = {.name = "as-of",
                    .value = "TIME",
                    .help = "the table as it was then",
                    .examples = "yesterday",
                    .synonyms = "at|time|timestamp|version"},
    [FLAG_EMPTY] = {.name = "empty", .help = "copy the definition, and no rows", .synonyms = "like|no-data"},
    [FLAG_NO_CONSTRAINTS] = {.name = "no-constraints", .help = "leave the table's constraints out"},
    [FLAG_REPLACE] = {.name = "replace", .help = "replace a table that is there, as `parka replace` does"},
    [FLAG_PURGE] = {.name = "purge", .help = "delete the table's files; this cannot be undone"},
    [FLAG_READ_OPTIMIZED] = {.name = "read-optimized", .help = "base files only, without the changes in logs"},
    [FLAG_FROM] = {.name = "from",
                   .value = "TIME",
                   .help = "after this time; by default from the beginning",
                   .examples = "now|yesterday",
                   .synonyms = "since|after|start|begin"},
    [FLAG_TO] = {.name = "to",
                 .value = "TIME",
                 .help = "up to and including this time; by default now",
                 .examples = "yesterday",
                 .synonyms = "until|end"},
    [FLAG_CLOCK] = {.name = "clock",
                    .value = "CLOCK",
                    .help = "compare a commit's requested or completion time",
                    .choices = "requested|completion"},
    [FLAG_CDC] = {.name = "cdc", .help = "every change, with the row before and after it"},
    [FLAG_DELETES] = {.name = "deletes", .help = "add removed keys, marked by _hoodie_is_deleted"},
    [FLAG_FOLLOW] = {.name = "follow",
                     .help = "keep printing changes as they are committed",
                     .synonyms = "f|watch|tail"},
    [FLAG_COLUMNS] = {.name = "columns",
                      .value = "COLUMNS",
                      .help = "only these columns, separated by commas",
                      .synonyms = "select|fields"},
    [FLAG_WHERE] = {.name = "where",
                    .value = "EXPR",
                    .help = "only the rows that match this SQL condition",
                    .synonyms = "filter|predicate"},
    [FLAG_LIMIT] = {.name = "limit", .value = "N", .help = "at most this many rows", .synonyms = "n|head"},
    [FLAG_META] = {.name = "meta", .help = "add the five _hoodie_* columns"},
    [FLAG_COUNT] = {.name = "count", .help = "print how many rows there are, not the rows"},
    [FLAG_EXPLAIN] = {.name = "explain", .help = "print what the query reads and skips, not its rows"},
    [FLAG_FORMAT] = {.name = "format",
                     .value = "FORMAT",
                     .help = "table (the default), csv, jsonl or parquet",
                     .choices = "table|csv|jsonl|parquet",
                     .synonyms = "json|jsonl|csv|parquet"},
    [FLAG_OUTPUT] = {.name = "output",
                     .value = "FILE",
                     .help = "write to a file, whose suffix sets the default format"},
    [FLAG_COMPRESSION] = {.name = "compression",
                          .value = "CODEC",
                          .help = "for Parquet: none, snappy, gzip, zstd or lz4_raw",
                          .examples = "none|snappy|gzip|zstd|lz4_raw"},
    [FLAG_NO_HEADER] = {.name = "no-header", .help = "for CSV: leave out the line of names"},
    [FLAG_ESCAPE_FORMULAS] = {.name = "escape-formulas", .help = "for CSV: keep a spreadsheet from computing any text"},
    [FLAG_INPUT_FORMAT] = {.name = "format",
                           .value = "FORMAT",
                           .help = "what the files are: parquet, csv, tsv or jsonl",
                           .examples = "parquet|csv|tsv|jsonl"},
    [FLAG_DELIMITER] = {.name = "delimiter",
                        .value = "CHAR",
                        .help = "what separates the fields of CSV",
                        .synonyms = "sep|separator"},
    [FLAG_NULL] = {.name = "null", .value = "TEXT", .help = "a word for null in CSV, such as NA; may be repeated"},
    [FLAG_COLUMN_TYPES] = {.name = "column-types",
                           .value = "TYPES",
                           .help = "for text, such as zip:string,fare:double",
                           .synonyms = "types|schema"},
    [FLAG_FILE_OPTION] = {.name = "file-option",
                          .value = "KEY=VALUE",
                          .help = "header, column-names, decimal, date-order, encoding or skip-lines"},
    [FLAG_ARCHIVED] = {.name = "archived", .help = "include archived instants"},
    [FLAG_PAGE] = {.name = "output", .value = "FILE", .help = "where the page goes; by default to standard output"},
    [FLAG_LOGS] = {.name = "logs", .help = "merge each file group's logs into one, and keep its base file"},
    [FLAG_SCHEDULE_ONLY] = {.name = "schedule-only", .help = "leave the plan for a later call, or for Spark"},
    [FLAG_SORT_BY] = {.name = "sort-by", .value = "COLUMNS", .help = "rewrite every partition in this order"},
    [FLAG_RETAIN_COMMITS] = {.name = "retain-commits",
                             .value = "N",
                             .help = "keep N commits readable, whatever the table's policy"},
    [FLAG_PENDING] = {.name = "pending", .help = "undo INSTANT only if it has still not completed"},
    [FLAG_LOCK] = {.name = "lock", .help = "remove the table's lock, if its holder has stopped"},
    [FLAG_FUTURE] = {.name = "future", .help = "discard the instants of a clock that was ahead, and keep their rows"},
    [FLAG_MISSING] = {.name = "missing", .help = "give up the live files that are gone, and keep all other rows"},
    [FLAG_ORPHANS] = {.name = "orphans", .help = "delete the data files that no commit owns, and no history"},
    [FLAG_EVERY] = {.name = "every",
                    .value = "INTERVAL",
                    .help = "go on until Ctrl-C, starting a round every 30s, 1m, 2h..."},
    [FLAG_DROP] = {.name = "drop", .help = "remove it, so that its files can be cleaned"},
    [FLAG_AS] = {.name = "as",
                 .value = "FORMATS",
                 .help = "iceberg, delta or both; by default those that it has",
                 .examples = "iceberg|delta|iceberg,delta",
                 .synonyms = "format|formats|to"},
    [FLAG_CATALOG] = {.name = "catalog",
                      .value = "URI",
                      .help = "thrift://HOST:PORT, glue://, or a REST catalog's URL"},
    [FLAG_CATALOG_NAME] = {.name = "name", .value = "DB.TABLE", .help = "the table's name in the catalog"},
    [FLAG_UNPUBLISH] = {.name = "drop", .help = "remove the views, and the entries in the catalog"},
    [FLAG_FIRST] = {.name = "first", .help = "put the column first, in the table or in its struct"},
    [FLAG_AFTER] = {.name = "after", .value = "COLUMN", .help = "put the column after this one"},
    [FLAG_COMMENT] = {.name = "comment", .value = "TEXT", .help = "the new column's comment"},
    [FLAG_YES] = {.name = "yes", .help = "do not ask; needed where there is no terminal", .letter = 'y'},
    [FLAG_DRY_RUN] = {.name = "dry-run", .help = "say what would be done, and change nothing"},
    [FLAG_JSON] = {.name = "json", .help = "print the report as JSON, on standard output"},
    [FLAG_OPTION] = {.name = "option", .value = "KEY=VALUE", .help = "a Hudi option; may be repeated", .letter = 'o'},
    [FLAG_STORAGE_OPTION] = {.name = "storage-option",
                             .value = "KEY=VALUE",
                             .help = "for S3, such as region=eu-north-1; may be repeated"},
    [FLAG_MEMORY_LIMIT] = {.name = "memory-limit",
                           .value = "SIZE",
                           .help = "such as 512MB; by default a quarter of the memory"},
    [FLAG_THREADS] = {.name = "threads", .value = "N", .help = "by default one for each core"},
    [FLAG_HELP] = {.name = "help", .help = "print this help", .letter = 'h'},
};

#define REPORT_FLAGS (COMMON_FLAGS | FLAG(JSON))
#define SERVICE_FLAGS (REPORT_FLAGS | FLAG(DRY_RUN))
#define INPUT_FLAGS                                                                                                    \
    (REPORT_FLAGS | FLAG(INPUT_FORMAT) | FLAG(DELIMITER) | FLAG(NULL) | FLAG(COLUMN_TYPES) | FLAG(FILE_OPTION))
#define LOAD_FLAGS                                                                                                     \
    (INPUT_FLAGS | FLAG(KEY) | FLAG(ORDERING) | FLAG(PARTITION_BY) | FLAG(TYPE) | FLAG(KEEP_CDC) | FLAG(PUBLISH))
#define INGEST_FLAGS                                                                                                   \
    ((LOAD_FLAGS & ~FLAG(INPUT_FORMAT)) | FLAG(KAFKA) | FLAG(TOPIC) | FLAG(KAFKA_OPTION) | FLAG(KAFKA_CONFIG) |        \
     FLAG(SCHEMA_REGISTRY) | FLAG(UNAVAILABLE_VALUE) | FLAG(SKIP_LOST) | FLAG(FOLDER) | FLAG(RECORD_FORMAT) |          \
     FLAG(COMMIT_EVERY) | FLAG(ONCE) | FLAG(ON_ERROR) | FLAG(QUARANTINE) | FLAG(RETRY_QUARANTINE) | FLAG(NAME) |       \
     FLAG(STATUS) | UNATTENDED_FLAGS)
#define MIRROR_FLAGS                                                                                                   \
    (REPORT_FLAGS | FLAG(TABLES) | FLAG(EXCLUDE) | FLAG(ROUND_EVERY) | FLAG(ONCE) | FLAG(CHANGELOG) | FLAG(PUBLISH) |  \
     FLAG(CATALOG) | FLAG(MIRROR_STATUS) | FLAG(VERIFY) | FLAG(RESYNC) | FLAG(DROP_MIRROR) | FLAG(METRICS) |           \
     FLAG(LOG_FORMAT))
#define QUERY_FLAGS                                                                                                    \
    (COMMON_FLAGS | FLAG(CLOCK) | FLAG(COLUMNS) | FLAG(WHERE) | FLAG(LIMIT) | FLAG(META) | FLAG(EXPLAIN) |             \
     FLAG(FORMAT) | FLAG(OUTPUT) | FLAG(COMPRESSION) | FLAG(COUNT) | FLAG(NO_HEADER) | FLAG(ESCAPE_FORMULAS))

#define ABOUT_FILES "FILE is Parquet, CSV, TSV or JSON, a folder of such, or - for standard input.\n"
#define ABOUT_LOADS                                                                                                    \
    ABOUT_FILES "A missing table is created from the files' columns and the flags --key to --publish.\n"               \
                "COLUMNS is one name, or several separated by commas.\n"
#define ABOUT_TIMES                                                                                                    \
    "TIME is an instant (see `parka timeline`), a date, ISO 8601, an epoch, or\n"                                      \
    "now, yesterday (24 hours ago) or the like of \"2h ago\".\n"

const command commands[] = {
    {
        .name = "upsert",
        .synonyms = "write|create|insert|put",
        .operands = "FILE...",
        .summary = "Insert new keys and update known ones",
        .details = "A row whose _hoodie_is_deleted is true deletes its key. A row that loses to a\n"
                   "stored row, or to another in the input, is dropped and counted as late.\n" ABOUT_LOADS,
        .examples = "parka upsert trips rides.csv --key id --ordering ts --partition-by city\n"
                    "parka upsert trips corrections.jsonl\n",
        .flags = LOAD_FLAGS | FLAG(UNIQUE_KEYS) | FLAG(PARTIAL),
        .run = run_upsert,
    },
    {
        .name = "append",
        .synonyms = "load|import|add",
        .operands = "FILE...",
        .summary = "Load new rows in bulk",
        .details = "On a table with a key, a key that is repeated or already there is refused.\n" ABOUT_LOADS,
        .examples = "parka append archive rides.csv --key id --type mor\n",
        .flags = LOAD_FLAGS,
        .run = run_append,
    },
    {
        .name = "overwrite",
        .operands = "FILE...",
        .summary = "Replace the table's rows",
        .details = "The replaced rows can still be read with `parka read --as-of`.\n" ABOUT_LOADS,
        .examples = "parka overwrite trips rides.csv --only-partitions\n",
        .flags = LOAD_FLAGS | FLAG(ONLY_PARTITIONS) | FLAG(REPLACE_SCHEMA) | FLAG(ONLY_CHANGES) | FLAG(UNIQUE_KEYS),
        .run = run_overwrite,
    },
    {
        .name = "delete",
        .synonyms = "remove|rm",
        .operands = "(FILE... | --where EXPR)",
        .summary = "Delete rows by key or by condition",
        .details = "The files hold the key columns. Without the partition columns, every partition\n"
                   "is searched. " ABOUT_FILES,
        .examples = "parka delete trips cancelled.csv\n"
                    "parka delete trips --where \"city = 'oslo' AND fare < 5\"\n",
        .flags = INPUT_FLAGS | FLAG(WHERE),
        .run = run_delete,
    },
    {
        .name = "erase",
        .synonyms = "purge|forget",
        .operands = "--where EXPR",
        .summary = "Delete rows, and remove their bytes from all history",
        .details = "Removes every file that holds a version of the rows, so the snapshots that had them\n"
                   "end. This cannot be undone. If a hold or a savepoint is in the way, it names that\n"
                   "and changes nothing.\n",
        .examples = "parka erase trips --where \"id = 2\" --dry-run\n"
                    "parka erase trips --where \"id = 2\"\n",
        .flags = SERVICE_FLAGS | FLAG(WHERE),
        .run = run_erase,
    },
    {
        .name = "drop-partitions",
        .operands = "PARTITION...",
        .summary = "Remove whole partitions",
        .details = "PARTITION is a folder of the table, as `parka files` lists it.\n",
        .examples = "parka drop-partitions trips lima\n",
        .flags = REPORT_FLAGS,
        .run = run_drop_partitions,
    },
    {
        .name = "alter",
        .synonyms = "set|config|upgrade|downgrade",
        .operands = "ACTION [ARGUMENTS]",
        .summary = "Change the table's definition",
        .details = "Each action happens whole or not at all, and other writers may go on meanwhile.\n",
        .examples = "parka alter trips set hoodie.parquet.compression.codec=zstd\n",
        .flags = REPORT_FLAGS | FLAG(FIRST) | FLAG(AFTER) | FLAG(COMMENT),
        .run = run_alter,
    },
    {
        .name = "replace",
        .operands = "FILE...",
        .summary = "Define the table anew from files, in one step",
        .details = "The flags --key to --cdc say all of its layout, and its constraints go. If the layout\n"
                   "stays, so does the history. Otherwise the old table is dropped, and kept aside.\n" ABOUT_FILES,
        .examples = "parka replace latest rides.csv --key id --partition-by city\n",
        .flags = LOAD_FLAGS | FLAG(UNIQUE_KEYS),
        .run = run_replace,
    },
    {
        .name = "clone",
        .synonyms = "copy|cp|repartition",
        .operands = "NEW_TABLE",
        .summary = "Copy the table, as of a time or with a new layout",
        .details = "The copy has the table's layout, but for what the flags --key to --cdc say; '' is none.\n"
                   "A key that two rows share is refused. It has no history, and shares no files.\n" ABOUT_TIMES,
        .examples = "parka clone trips trips_copy\n"
                    "parka clone trips trips_flat --partition-by '' --type mor\n",
        .flags = REPORT_FLAGS | FLAG(KEY) | FLAG(ORDERING) | FLAG(PARTITION_BY) | FLAG(TYPE) | FLAG(KEEP_CDC) |
                 FLAG(PUBLISH) | FLAG(AS_OF) | FLAG(EMPTY) | FLAG(NO_CONSTRAINTS) | FLAG(REPLACE),
        .run = run_clone,
    },
    {
        .name = "drop",
        .summary = "Drop the table, and keep it aside or delete its files",
        .details = "Without --purge the table moves to the folder .dropped beside it. Other files in its\n"
                   "folder, nested tables and what links lead to stay where they are.\n",
        .examples = "parka clone trips scratch\n"
                    "parka drop scratch --purge\n",
        .flags = COMMON_FLAGS | FLAG(PURGE),
        .run = run_drop,
    },
    {
        .name = "ingest",
        .summary = "Stream a Kafka topic or a folder's files in, exactly once",
        .details = "Give --kafka with --topic, or --folder. It goes on from the table's checkpoint,\n"
                   "and runs until Ctrl-C or SIGTERM, when it commits what it has read. A missing\n"
                   "table is created from the first rows and the flags --key to --publish.\n",
        .examples = "mkdir landing && cp rides.csv landing\n"
                    "parka ingest bronze --folder landing --key id --ordering ts --type mor --once\n"
                    "parka ingest bronze --folder landing --status\n"
                    "# parka ingest bronze --kafka localhost:9092 --topic rides --on-error quarantine\n",
        .flags = INGEST_FLAGS,
        .run = run_ingest,
    },
    {
        .name = "mirror",
        .synonyms = "replicate|postgres",
        .subject = "URI",
        .operands = "LAKE",
        .summary = "Keep a copy of a whole PostgreSQL database",
        .details = "The table public.orders becomes LAKE/public.db/orders. It copies each table, and then\n"
                   "follows changes of rows and of the schema until Ctrl-C or SIGTERM. The flags that\n"
                   "choose tables and views are stored. Give a password in PGPASSWORD or ~/.pgpass.\n",
        .examples = "# parka mirror postgresql://app@localhost/shop lake --exclude public.users.password\n"
                    "# parka mirror postgresql://app@localhost/shop lake --verify\n",
        .flags = MIRROR_FLAGS,
        .run = run_mirror,
    },
    {
        .name = "read",
        .synonyms = "show|cat|head|scan|export|count",
        .summary = "Print or export the table's rows",
        .details = "Rows come in no promised order.\n" ABOUT_TIMES,
        .examples = "parka read trips --columns id,fare --where \"fare > 20\" --limit 10\n"
                    "parka read trips --as-of yesterday --output trips.parquet\n",
        .flags = QUERY_FLAGS | FLAG(AS_OF) | FLAG(READ_OPTIMIZED),
        .run = run_read,
    },
    {
        .name = "changes",
        .synonyms = "diff|cdc|tail|follow|incremental",
        .summary = "Print the rows that changed between two times",
        .details = "Each changed row is printed once, as it stands at the end of the range.\n"
                   "Commits count from when they completed, so a slow writer is never skipped.\n" ABOUT_TIMES,
        .examples = "parka changes trips --from 2025-02-14 --deletes\n"
                    "parka changes trips --cdc --format jsonl\n",
        .flags = QUERY_FLAGS | FLAG(FROM) | FLAG(TO) | FLAG(CDC) | FLAG(DELETES) | FLAG(FOLLOW),
        .run = run_changes,
    },
    {
        .name = "lookup",
        .synonyms = "get|find",
        .operands = "KEY...",
        .summary = "Print the rows that have the given keys",
        .details = "A composite KEY is its values between commas, or name:value,name:value as Hudi\n"
                   "stores it. Put -- before a key that starts with a minus. A key that no row has\n"
                   "prints nothing.\n" ABOUT_TIMES,
        .examples = "parka lookup trips 1 3 --columns id,fare\n",
        .flags = QUERY_FLAGS | FLAG(AS_OF),
        .run = run_lookup,
    },
    {
        .name = "describe",
        .synonyms = "info|schema|status",
        .summary = "Show the table's layout, size, history and columns",
        .details = "With --json, the report also holds every stored property.\n",
        .examples = "parka describe trips\n",
        .flags = REPORT_FLAGS,
        .run = run_describe,
    },
    {
        .name = "timeline",
        .synonyms = "history|log|commits",
        .summary = "List the table's commits and other instants",
        .details = "The oldest comes first.\n",
        .examples = "parka timeline trips\n",
        .flags = REPORT_FLAGS | FLAG(ARCHIVED),
        .run = run_timeline,
    },
    {
        .name = "files",
        .synonyms = "ls|partitions",
        .summary = "List the table's live file slices",
        .details = "A file slice is a base file and the logs that follow it; --json names them.\n" ABOUT_TIMES,
        .examples = "parka files trips\n",
        .flags = REPORT_FLAGS | FLAG(AS_OF),
        .run = run_files,
    },
    {
        .name = "doctor",
        .summary = "Find what slows the table down, and say what fixes it",
        .details = "Looks for stuck instants, blocked archival, log debt, small files, too many file\n"
                   "groups and orphan files. Changes nothing, and exits with 1 on a finding.\n",
        .examples = "parka doctor trips\n",
        .flags = REPORT_FLAGS,
        .run = run_doctor,
    },
    {
        .name = "verify",
        .summary = "Read everything, and check files and keys",
        .details = "Decodes every data file and compares it with its commit, then checks that no\n"
                   "key is stored twice. Changes nothing, and exits with 1 on a finding.\n",
        .examples = "parka verify trips\n",
        .flags = REPORT_FLAGS,
        .run = run_verify,
    },
    {
        .name = "report",
        .summary = "Draw the timeline and the file groups as an HTML page",
        .details = "The page needs no other file, and includes what `parka doctor` finds.\n",
        .examples = "parka report trips --output trips.html\n",
        .flags = COMMON_FLAGS | FLAG(PAGE),
        .run = run_report,
    },
    {
        .name = "compact",
        .summary = "Merge logs into base files",
        .details = "Finishes pending compactions, then compacts every file group that has logs.\n",
        .examples = "parka compact trips --dry-run\n"
                    "parka compact trips\n",
        .flags = SERVICE_FLAGS | FLAG(LOGS) | FLAG(SCHEDULE_ONLY),
        .run = run_compact,
    },
    {
        .name = "cluster",
        .synonyms = "optimize|sort",
        .summary = "Merge small file groups, or sort the rows",
        .details = "Sorting lets queries that filter on those columns skip more.\n",
        .examples = "parka cluster trips\n"
                    "parka cluster trips --sort-by ts,fare\n",
        .flags = SERVICE_FLAGS | FLAG(SORT_BY),
        .run = run_cluster,
    },
    {
        .name = "clean",
        .synonyms = "vacuum|gc",
        .summary = "Delete the files that no retained commit needs",
        .details = "Queries no longer reach what was cleaned. `parka describe` shows the table's\n"
                   "policy, and what its history costs.\n",
        .examples = "parka clean trips --retain-commits 10 --dry-run\n",
        .flags = SERVICE_FLAGS | FLAG(RETAIN_COMMITS) | FLAG(ORPHANS),
        .run = run_clean,
    },
    {
        .name = "archive",
        .summary = "Move old instants out of the active timeline",
        .details = "Queries still reach archived commits, until their files are cleaned.\n",
        .examples = "parka archive trips -o hoodie.keep.min.commits=20 -o hoodie.keep.max.commits=30\n",
        .flags = SERVICE_FLAGS,
        .run = run_archive,
    },
    {
        .name = "maintain",
        .summary = "Run the table services that are due",
        .details = "Rolls back dead writes, then compacts, clusters, cleans and archives as the table's\n"
                   "options say. Writers may go on meanwhile. With --every, a round that fails is\n"
                   "reported and the next one still runs.\n",
        .examples = "parka maintain trips --dry-run\n"
                    "parka maintain trips --every 1m\n",
        .flags = SERVICE_FLAGS | FLAG(EVERY),
        .run = run_maintain,
    },
    {
        .name = "index",
        .verbs = "create|list|build|drop",
        .operands = "[NAME COLUMN | NAME,...]",
        .summary = "Create, list, build or drop the table's indexes",
        .details = "create makes a secondary index of a column, which filters with = and IN then use.\n"
                   "build makes the metadata table's indexes anew from the data files, and adds the named\n"
                   "ones: files, column_stats, partition_stats, record_index or bloom_filters. Without\n"
                   "names, a table that has none gets the first three, and drop removes them all.\n",
        .examples = "parka index create trips by_fare fare\n"
                    "parka index list trips\n"
                    "parka index build trips column_stats\n"
                    "parka index drop trips by_fare\n",
        .flags = SERVICE_FLAGS,
        .run = run_index,
    },
    {
        .name = "publish",
        .synonyms = "sync|register|iceberg|delta",
        .summary = "Keep the same files readable as Iceberg and Delta tables",
        .details = "The choice is stored, and every later write and service updates the views. With\n"
                   "no flag it catches up, as after a write by Spark. It prints where readers find them.\n",
        .examples = "parka publish trips --as iceberg\n"
                    "parka publish trips --drop\n",
        .flags = REPORT_FLAGS | FLAG(AS) | FLAG(CATALOG) | FLAG(CATALOG_NAME) | FLAG(UNPUBLISH),
        .run = run_publish,
    },
    {
        .name = "savepoint",
        .operands = "[TIME]",
        .summary = "Keep a commit's files from being cleaned",
        .details = "Without TIME, takes the latest commit.\n" ABOUT_TIMES,
        .examples = "parka savepoint trips\n"
                    "parka savepoint trips --drop\n",
        .flags = SERVICE_FLAGS | FLAG(DROP),
        .run = run_savepoint,
    },
    {
        .name = "hold",
        .operands = "NAME [TIME]",
        .summary = "Keep the history from a time on for a reader",
        .details = "No parka writer cleans the snapshot at TIME, by default now, or the changes after it,\n"
                   "until the hold is moved or dropped. `parka describe` lists the holds.\n" ABOUT_TIMES,
        .examples = "parka hold trips audit yesterday\n"
                    "parka hold trips audit --drop\n",
        .flags = COMMON_FLAGS | FLAG(DROP),
        .run = run_hold,
    },
    {
        .name = "restore",
        .operands = "[TIME]",
        .summary = "Discard every commit after a time",
        .details = "Goes back to any retained commit, or without TIME to the latest savepoint. It\n"
                   "lists what it will discard, and asks. This cannot be undone.\n" ABOUT_TIMES,
        .examples = "parka savepoint trips\n"
                    "parka delete trips --where \"fare > 5\"\n"
                    "parka restore trips --yes\n",
        .flags = SERVICE_FLAGS | FLAG(YES),
        .run = run_restore,
    },
    {
        .name = "rollback",
        .synonyms = "undo|recover",
        .operands = "[INSTANT]",
        .summary = "Undo unfinished writes, or the latest commit",
        .details = "INSTANT is a pending instant or the latest commit. Without it, every pending write\n"
                   "that shows no sign of life is undone.\n",
        .examples = "parka rollback trips --dry-run\n",
        .flags = SERVICE_FLAGS | FLAG(PENDING),
        .run = run_rollback,
    },
    {
        .name = "repair",
        .synonyms = "unlock|fix",
        .summary = "Mend a stale lock, instants from the future, or missing files",
        .details = "`parka doctor` says which one the table needs. Each does nothing if the trouble is gone.\n",
        .examples = "parka repair trips --missing --dry-run\n",
        .flags = SERVICE_FLAGS | FLAG(LOCK) | FLAG(FUTURE) | FLAG(MISSING),
        .run = run_repair,
    },
    {0},
};
