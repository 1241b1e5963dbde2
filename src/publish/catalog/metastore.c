/* A Hive Metastore of release 2.3 or later. The numbers of fields are those of Hive's hive_metastore.thrift. */
#include "net/tcp.h"
#include "publish/catalog/hive_client.h"
#include "publish/catalog/thrift.h"

#define PARTITIONS_PER_CALL 100
#define CHECKED_FOR_COMPATIBILITY "types incompatible with the existing columns"
#define MODIFIED_MEANWHILE "The table has been modified"

/* clang-format off */
#define TEXT(id, name) {id, name, THRIFT_STRING, NULL}
#define FLAG(id, name) {id, name, THRIFT_BOOL, NULL}
#define NUMBER(id, name) {id, name, THRIFT_I32, NULL}
#define MAP(id, name) {id, name, THRIFT_MAP, NULL}
#define LIST(id, name, members) {id, name, THRIFT_LIST, members}
#define STRUCT(id, name, members) {id, name, THRIFT_STRUCT, members}
#define MEMBERS(...) ((const thrift_member[]){__VA_ARGS__, {0}})

static const thrift_member column_members[] = {TEXT(1, "Name"), TEXT(2, "Type"), TEXT(3, "Comment"), {0}};
static const thrift_member serde_members[] = {TEXT(1, "Name"), TEXT(2, "SerializationLibrary"), MAP(3, "Parameters"), {0}};
static const thrift_member storage_members[] = {
    LIST(1, "Columns", column_members), TEXT(2, "Location"), TEXT(3, "InputFormat"), TEXT(4, "OutputFormat"),
    FLAG(5, "Compressed"), NUMBER(6, "NumberOfBuckets"), STRUCT(7, "SerdeInfo", serde_members),
    LIST(8, "BucketColumns", NULL), MAP(10, "Parameters"), {0}};
static const thrift_member table_members[] = {
    TEXT(1, "Name"), TEXT(2, "DatabaseName"), TEXT(3, "Owner"), NUMBER(4, "CreateTime"), NUMBER(5, "LastAccessTime"),
    NUMBER(6, "Retention"), STRUCT(7, "StorageDescriptor", storage_members), LIST(8, "PartitionKeys", column_members),
    MAP(9, "Parameters"), TEXT(12, "TableType"), TEXT(17, "CatalogName"), NUMBER(18, "OwnerType"), {0}};
static const thrift_member partition_members[] = {
    LIST(1, "Values", NULL), TEXT(2, "DatabaseName"), TEXT(3, "TableName"),
    STRUCT(6, "StorageDescriptor", storage_members), MAP(7, "Parameters"), {0}};
static const thrift_member exception_members[] = {TEXT(1, "Message"), {0}};
/* clang-format on */

/* A reply has its result in field 0, and each exception that the method declares in a later one. */
#define MOST_EXCEPTIONS 4

typedef struct {
    const char *name;
    const thrift_member *arguments;
    thrift_member result; /* It has no name if we need none. */
    /* The fields of NoSuchObjectException and AlreadyExistsException, or 0. */
    int16_t not_found, exists;
} method;

#define DATABASE_AND_TABLE TEXT(1, "database"), TEXT(2, "table")

static const method get_database_method = {"get_database", MEMBERS(TEXT(1, "database")), .not_found = 1};
static const method create_database_method = {
    "create_database", MEMBERS(STRUCT(1, "database", MEMBERS(TEXT(1, "Name"), MAP(4, "Parameters")))), .exists = 1};
static const method get_table_method = {"get_table_req", MEMBERS(STRUCT(1, "request", MEMBERS(DATABASE_AND_TABLE))),
                                        STRUCT(0, "result", MEMBERS(STRUCT(1, "table", table_members))),
                                        .not_found = 2};
static const method create_table_method = {"create_table", MEMBERS(STRUCT(1, "table", table_members)), .exists = 1};
static const method alter_table_method = {.name = "alter_table_with_environment_context",
                                          .arguments = MEMBERS(DATABASE_AND_TABLE, STRUCT(3, "after", table_members),
                                                               STRUCT(4, "context", MEMBERS(MAP(1, "properties"))))};
static const method drop_table_method = {"drop_table", MEMBERS(DATABASE_AND_TABLE, FLAG(3, "deleteData")),
                                         .not_found = 1};
static const method list_partitions_method = {.name = "get_partition_names",
                                              .arguments = MEMBERS(DATABASE_AND_TABLE, {3, "most", THRIFT_I16, NULL}),
                                              .result = LIST(0, "result", NULL)};
static const method add_partitions_method = {
    .name = "add_partitions_req",
    .arguments = MEMBERS(STRUCT(1, "request",
                                MEMBERS(DATABASE_AND_TABLE, LIST(3, "partitions", partition_members),
                                        FLAG(4, "ifNotExists"), FLAG(5, "needResult"))))};
static const method drop_partition_method = {
    "drop_partition", MEMBERS(DATABASE_AND_TABLE, LIST(3, "values", NULL), FLAG(4, "deleteData")), .not_found = 1};

typedef struct {
    hive_client base;
    tcp_connection connection;
    thrift_input input;
} metastore;

static parka_status receive(void *connection, buf *bytes, parka_error *err) {
    return tcp_receive(connection, bytes, err);
}

static const char *const exception_names[MOST_EXCEPTIONS + 1] = {NULL, "1", "2", "3", "4"};

static parka_status check_exceptions(const method *called, const json_t *reply, parka_error *err) {
    for (int id = 1; id <= MOST_EXCEPTIONS; id++) {
        const json_t *exception = json_object_get(reply, exception_names[id]);
        if (!exception) continue;
        parka_status rc = id == called->not_found ? PARKA_NOT_FOUND : id == called->exists ? PARKA_EXISTS : PARKA_IO;
        return err_set(err, rc, "%s", text_or(member_text(exception, "Message"), "the metastore refused"));
    }
    if (called->result.name && !json_object_get(reply, called->result.name))
        return err_set(err, PARKA_CORRUPT, "the reply has no result");
    return PARKA_OK;
}

/* Takes over `arguments`. `result` may be NULL. */
static parka_status call(hive_client *client, const method *called, json_t *arguments, json_t **result,
                         parka_error *err) {
    metastore *self = (metastore *)client;
    thrift_member reply_members[MOST_EXCEPTIONS + 2] = {[MOST_EXCEPTIONS] = called->result};
    for (int id = 1; id <= MOST_EXCEPTIONS; id++)
        reply_members[id - 1] = (thrift_member)STRUCT((int16_t)id, exception_names[id], exception_members);

    buf request = {.mem = self->input.bytes.mem};
    json_t *reply = NULL;
    parka_status rc;
    thrift_put_call(&request, called->name, called->arguments, arguments);
    TRY_DONE(arguments ? buf_status(&request, err) : err_memory(err));
    TRY_DONE(tcp_send(&self->connection, buf_span(&request), err));
    TRY_DONE(thrift_read_reply(&self->input, called->name, reply_members, &reply, err));
    TRY_DONE(check_exceptions(called, reply, err));
    if (result) *result = json_incref(json_object_get(reply, "result"));
done:
    json_decref(reply);
    json_decref(arguments);
    buf_clear(&request);
    return rc ? err_wrap(err, rc, "%s", called->name) : PARKA_OK;
}

static parka_status unless(parka_status harmless, parka_status rc) { return rc == harmless ? PARKA_OK : rc; }

static json_t *naming(const hive_client *self, const char *table) {
    return json_pack("{ss ss}", "database", self->address->database, "table", table);
}

/* It asks first, since a user who may not create databases may well use one. */
static parka_status ensure_database(hive_client *self, parka_error *err) {
    const char *name = self->address->database;
    parka_status rc = call(self, &get_database_method, json_pack("{ss}", "database", name), NULL, err);
    if (rc != PARKA_NOT_FOUND) return rc;
    json_t *arguments = json_pack("{s{ss s{}}}", "database", "Name", name, "Parameters");
    return unless(PARKA_EXISTS, call(self, &create_database_method, arguments, NULL, err));
}

static parka_status get_table(hive_client *self, const char *name, json_t **out, parka_error *err) {
    json_t *result = NULL;
    parka_status rc = call(self, &get_table_method, json_pack("{so}", "request", naming(self, name)), &result, err);
    *out = json_incref(json_object_get(result, "table"));
    json_decref(result);
    if (!rc && !*out) return err_set(err, PARKA_CORRUPT, "the metastore's reply has no table");
    return unless(PARKA_NOT_FOUND, rc);
}

/* Left to itself the metastore lists an unpartitioned table's folder, and stores sizes that the next write makes wrong.
 */
#define NO_STATISTICS "DO_NOT_UPDATE_STATS"

static parka_status create_table(hive_client *self, json_t *table, parka_error *err) {
    json_t *whole = json_with_member(json_deep_copy(table), "DatabaseName", json_string(self->address->database));
    whole = json_with_member(whole, "Owner", json_of_text(text_or(catalog_variable("USER"), "parka")));
    bool is_partitioned = json_array_size(json_object_get(table, "PartitionKeys"));
    if (!is_partitioned &&
        json_object_set_new(json_object_get(whole, "Parameters"), NO_STATISTICS, json_string("true"))) {
        json_decref(whole);
        return err_memory(err);
    }
    parka_status rc = call(self, &create_table_method, json_pack("{so}", "table", whole), NULL, err);
    return rc == PARKA_EXISTS ? PARKA_CONFLICT : rc;
}

/* Releases 2.3.10 and 4.0 check the expected parameter in the same transaction as the change. Older ones ignore it. */
static parka_status alter_table(hive_client *self, const json_t *before, json_t *after, bool cascades,
                                parka_error *err) {
    const char *version = hive_parameter(before, VERSION_PARAMETER);
    json_t *props = json_pack("{ss ss}", NO_STATISTICS, "true", "CASCADE", cascades ? "true" : "false");
    if (version) {
        props = json_with_member(props, "expected_parameter_key", json_string(VERSION_PARAMETER));
        props = json_with_member(props, "expected_parameter_value", json_of_text(version));
    }
    json_t *arguments = json_with_member(naming(self, member_text(after, "Name")), "after", json_incref(after));
    arguments = json_with_member(arguments, "context", json_pack("{so}", "properties", props));
    parka_status rc = call(self, &alter_table_method, arguments, NULL, err);
    return rc == PARKA_IO && strstr(err->message, MODIFIED_MEANWHILE) ? PARKA_CONFLICT : rc;
}

/* By default a metastore compares types by position, and refuses a struct that gained a member or a column that moved.
 * It allows any columns to be removed from the end and any to be added, so such a change takes those two steps. The
 * first keeps the old parameters, and with them the schema that Spark reads and the Iceberg pointer. */
static parka_status replace_columns(hive_client *self, json_t *before, json_t *after, parka_error *err) {
    json_t *shortened = json_with_member(json_deep_copy(before), "Name", json_string(member_text(after, "Name")));
    json_t *columns = hive_columns(shortened);
    size_t kept = hive_columns_alike(columns, hive_columns(after), "Type");
    while (json_array_size(columns) > kept) json_array_remove(columns, json_array_size(columns) - 1);
    parka_status rc = shortened ? alter_table(self, before, shortened, false, err) : err_memory(err);
    json_decref(shortened);
    return rc ? rc : alter_table(self, before, after, true, err);
}

static parka_status update_table(hive_client *self, json_t *before, json_t *after, parka_error *err) {
    bool has_new_columns = !json_equal(hive_columns(before), hive_columns(after));
    parka_status rc = alter_table(self, before, after, has_new_columns, err);
    if (rc != PARKA_IO || !strstr(err->message, CHECKED_FOR_COMPATIBILITY)) return rc;
    return replace_columns(self, before, after, err);
}

static parka_status drop_table(hive_client *self, const char *name, parka_error *err) {
    json_t *arguments = json_with_member(naming(self, name), "deleteData", json_false());
    return unless(PARKA_NOT_FOUND, call(self, &drop_table_method, arguments, NULL, err));
}

static int hex_value(char digit) {
    const char *digits = "0123456789ABCDEF", *found = digit ? strchr(digits, digit) : NULL;
    return found ? (int)(found - digits) : -1;
}

/* A partition's name is "key=value/key=value", with %XX for the bytes that would be ambiguous there. */
static json_t *values_of_name(const char *name, buf *value) {
    json_t *values = json_array();
    while ((name = strchr(name, '='))) {
        value->size = 0;
        for (name++; *name && *name != '/'; name++) {
            bool is_escape = *name == '%' && hex_value(name[1]) >= 0 && hex_value(name[2]) >= 0;
            buf_put_byte(value, (uint8_t)(is_escape ? hex_value(name[1]) * 16 + hex_value(name[2]) : *name));
            if (is_escape) name += 2;
        }
        values = json_with_item(values, json_of_text(buf_text(value)));
    }
    return values;
}

static parka_status list_partitions(hive_client *self, const char *name, json_t *out, parka_error *err) {
    json_t *names = NULL;
    TRY(call(self, &list_partitions_method, json_with_member(naming(self, name), "most", json_integer(-1)), &names,
             err));
    buf value = {.mem = ((metastore *)self)->input.bytes.mem};
    bool failed = false;
    for (size_t i = 0; !failed && i < json_array_size(names); i++) {
        json_t *values = values_of_name(json_string_value(json_array_get(names, i)), &value);
        failed = json_array_append_new(out, values) || value.failed;
    }
    buf_clear(&value);
    json_decref(names);
    return failed ? err_memory(err) : PARKA_OK;
}

static parka_status add_partitions(hive_client *self, const char *name, json_t *partitions, parka_error *err) {
    json_t *named = json_array();
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        json_t *partition = json_copy(json_array_get(partitions, i));
        partition = json_with_member(partition, "DatabaseName", json_string(self->address->database));
        partition = json_with_member(partition, "TableName", json_string(name));
        named = json_with_item(named, partition);
    }
    json_t *request = json_with_member(naming(self, name), "partitions", named);
    request = json_with_member(json_with_member(request, "ifNotExists", json_true()), "needResult", json_false());
    return call(self, &add_partitions_method, json_pack("{so}", "request", request), NULL, err);
}

static parka_status drop_partitions(hive_client *self, const char *name, json_t *partitions, parka_error *err) {
    json_t *values = json_incref(json_object_get(json_array_get(partitions, 0), "Values"));
    json_t *arguments =
        json_with_member(json_with_member(naming(self, name), "values", values), "deleteData", json_false());
    return unless(PARKA_NOT_FOUND, call(self, &drop_partition_method, arguments, NULL, err));
}

static void free_client(hive_client *client) {
    metastore *self = (metastore *)client;
    tcp_close(&self->connection);
    buf_clear(&self->input.bytes);
    mem_free(self);
}

static const hive_ops metastore_ops = {
    .s3_scheme = "s3a", /* Hadoop has no file system for s3:, and the metastore opens every location. */
    .most_added = PARTITIONS_PER_CALL,
    .most_dropped = 1,
    .ensure_database = ensure_database,
    .get_table = get_table,
    .create_table = create_table,
    .update_table = update_table,
    .drop_table = drop_table,
    .list_partitions = list_partitions,
    .add_partitions = add_partitions,
    .drop_partitions = drop_partitions,
    .free = free_client,
};

parka_status metastore_open(mem_pool *mem, const catalog_address *address, hive_client **out, parka_error *err) {
    metastore *self;
    TRY(MEM_NEW(mem, self, 1, err));
    self->base = (hive_client){&metastore_ops, address};
    self->input = (thrift_input){.bytes.mem = mem, .receive = receive, .context = &self->connection};

    parka_status rc = PARKA_IO;
    for (size_t i = 0; rc == PARKA_IO && i < address->hosts.count; i++)
        rc = tcp_connect(address->hosts.at[i], address->timeout_ms, &self->connection, err);
    if (rc) free_client(&self->base);
    else *out = &self->base;
    return rc;
}
