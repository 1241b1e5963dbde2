/* The replies of catalogs, and their URIs. The linker sends the calls of net/tcp.h here, so no socket is opened.
 * An input is a byte that picks the kind, and then a metastore's stream, or replies as the S3 target reads them. */
#include "fuzz.h"
#include "net/tcp.h"
#include "publish/catalog/hive_entry.h"
#include "publish/catalog/hive_partitions.h"
#include "publish/catalog/rest_client.h"
#include "publish/catalog/rest_commit.h"

#define RECEIVED_BYTES 7 /* So few that values are cut in two. */

enum { METASTORE, GLUE, REST, URI, KINDS };

static span stream;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage) */
__typeof__(tcp_connect) __wrap_tcp_connect, __real_tcp_connect;
__typeof__(tcp_send) __wrap_tcp_send;
__typeof__(tcp_receive) __wrap_tcp_receive;
/* Makes the link fail without --wrap. */
__typeof__(tcp_connect) *const fuzz_unused_tcp_connect = __real_tcp_connect;

parka_status __wrap_tcp_connect(const char *host, int64_t timeout_ms, tcp_connection *out, parka_error *err) {
    (void)host, (void)timeout_ms, (void)out, (void)err;
    return PARKA_OK;
}

parka_status __wrap_tcp_send(tcp_connection *connection, span request, parka_error *err) {
    (void)connection, (void)request, (void)err;
    return PARKA_OK;
}

/* A byte of 0xFE ends a reply, as a server's silence would. */
parka_status __wrap_tcp_receive(tcp_connection *connection, buf *out, parka_error *err) {
    (void)connection;
    size_t before = out->size;
    if (stream.size && *stream.at == 0xFE) fuzz_take_byte(&stream);
    while (stream.size && *stream.at != 0xFE && out->size < before + RECEIVED_BYTES)
        buf_put_byte(out, fuzz_take_byte(&stream));
    return out->size > before ? PARKA_OK : err_set(err, PARKA_IO, "the server closed the connection");
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage) */

/* Reads an entry, makes its successor and sends that back, and then lists and adds partitions. */
static parka_status use_hive(catalog_update *update, hive_client *client) {
    json_t *existing = NULL, *wanted = NULL, *partitions = NULL, *none = json_array();
    parka_status rc;
    TRY_DONE(client->ops->get_table(client, "t", &existing, &test_error));
    wanted = hive_entry_describe(update, client->ops, ENTRY_HUDI, false, existing);
    assert_non_null(wanted);
    TRY_DONE(existing ? client->ops->update_table(client, existing, wanted, &test_error)
                      : client->ops->create_table(client, wanted, &test_error));
    TRY_DONE(hive_partitions_of_entry(client, "t", &partitions, &test_error));
    rc = client->ops->add_partitions(client, "t", none, &test_error);
done:
    json_decref(existing);
    json_decref(wanted);
    json_decref(partitions);
    json_decref(none);
    client->ops->free(client);
    return rc;
}

static parka_status run_hive(arena *a, bool is_glue) {
    static const parka_option options[] = {{"ec2_metadata_disabled", "true"},        {"config_file", "/dev/null"},
                                           {"shared_credentials_file", "/dev/null"}, {"access_key_id", "id"},
                                           {"secret_access_key", "secret"},          {"region", "us-east-1"}};
    pub_schema schema = {.user = *fuzz_rows()->field};
    parka_table table = {.env = {.mem = test_mem, .store = &(store){.uri = "/t"}},
                         .storage_options = {COUNT_OF(options), options}};
    catalog_update update = {.config = &(tbl_config){.name = "t"},
                             .table_uri = "file:///t",
                             .a = a,
                             .number = 2,
                             .lineage = "l",
                             .schema = &schema,
                             .requested = "1",
                             .completed = "2"};
    hive_client *client;
    CHECK_OK(
        catalog_address_parse(a, is_glue ? "glue://" : "thrift://parka.invalid", "d.t", &update.address, &test_error));
    CHECK_OK(setenv("AWS_ENDPOINT_URL_GLUE", FUZZ_ENDPOINT, 1) ? PARKA_IO : PARKA_OK);
    CHECK_OK(is_glue ? glue_open(&table, &update.address, &client, &test_error)
                     : metastore_open(test_mem, &update.address, &client, &test_error));
    return use_hive(&update, client);
}

#define VIEW                                                                                                           \
    "{\"table-uuid\":\"u\",\"format-version\":2,\"current-schema-id\":1,\"current-snapshot-id\":8,"                    \
    "\"schemas\":[{\"schema-id\":1,\"fields\":[{\"id\":1,\"type\":\"decimal(9,2)\"}]}],"                               \
    "\"partition-specs\":[{\"spec-id\":0,\"fields\":[]}],\"properties\":{\"a\":\"b\"},"                                \
    "\"snapshots\":[{\"snapshot-id\":8,\"parent-snapshot-id\":7,\"sequence-number\":2,\"schema-id\":1}]}"

static parka_status run_rest(arena *a) {
    catalog_address address;
    rest_client client;
    json_t *theirs = NULL;
    CHECK_OK(catalog_address_parse(a, FUZZ_ENDPOINT, "d.t", &address, &test_error));
    TRY(rest_open(a, &address, &client, &test_error));
    TRY(rest_call(&client, "GET", "namespaces/d/tables/t", NULL, &theirs, &test_error));

    json_t *ours = json_of_bytes(span_of_text(VIEW));
    json_t *request = rest_can_follow(theirs, ours) ? rest_commit_request(theirs, ours) : json_object();
    assert_non_null(request);
    json_decref(request);
    json_decref(ours);
    json_decref(theirs);
    return PARKA_OK;
}

/* A URI that is accepted gets stored, so it must have no place for a password. */
static parka_status run_uri(arena *a, span input) {
    const char *name = fuzz_take_text(a, &input, '\n'), *uri = fuzz_take_text(a, &input, '\n');
    catalog_address address;
    TRY(catalog_address_parse(a, uri, name, &address, &test_error));
    for (size_t i = 0; i < address.hosts.count; i++) assert_null(strchr(address.hosts.at[i], '@'));
    assert_true(*address.database && *address.table && !strchr(address.table, '/'));
    return PARKA_OK;
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    unsigned kind = fuzz_take_byte(&input) % KINDS;
    stream = input;
    fuzz_script_http(input);
    bool accepted = fuzz_ok(kind == URI    ? run_uri(&a, input)
                            : kind == REST ? run_rest(&a)
                                           : run_hive(&a, kind == GLUE));
    arena_clear(&a);
    return accepted;
}

#define SIZE(hex) "%00%00%00%" #hex
#define REPLY(size, method, fields) "%80%01%00%02" SIZE(size) method SIZE(00) fields "%00%fe"
#define TEXT(id, size, text) "%0b%00%" #id SIZE(size) text
#define STRUCT(id, fields) "%0c%00%" #id fields "%00"
#define COLUMNS "%0f%00%01%0c" SIZE(01) TEXT(01, 01, "l") TEXT(02, 03, "int") "%00"
#define PARAMETERS "%0d%00%09%0b%0b" SIZE(01) SIZE(0d) "parka.version" SIZE(01) "1"
#define UNKNOWN STRUCT(0d, "%0d%00%01%0b%0f" SIZE(01) SIZE(01) "k%0a" SIZE(01) SIZE(00) SIZE(00))
#define TABLE                                                                                                          \
    TEXT(01, 01, "t") "%08%00%04" SIZE(07) STRUCT(07, COLUMNS TEXT(02, 07, "file:/t") "%02%00%05%01") PARAMETERS UNKNOWN
#define PARTITIONS                                                                                                     \
    REPLY(13, "get_partition_names", "%0f%00%00%0b" SIZE(01) SIZE(0b) "a=x%252Fy/b=1")                                 \
    REPLY(12, "add_partitions_req", "")
#define ALTERED(fields) REPLY(24, "alter_table_with_environment_context", fields)
#define GOT_TABLE REPLY(0d, "get_table_req", STRUCT(00, STRUCT(01, TABLE)))
#define GLUE_PARTITIONS "200\n\n{\"Partitions\":[{\"Values\":[\"a\"]}],\"NextToken\":\"n\"}%01200\n\n{}%01"

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "%00" GOT_TABLE ALTERED("") PARTITIONS,
        "%00" GOT_TABLE ALTERED(STRUCT(01, TEXT(01, 2c, "types incompatible with the existing columns"))) ALTERED("")
            ALTERED("") PARTITIONS,
        "%00" REPLY(0d, "get_table_req", STRUCT(02, TEXT(01, 01, "m"))) REPLY(0c, "create_table", "") PARTITIONS,
        "%00%80%01%00%03" SIZE(0d) "get_table_req" SIZE(00) TEXT(01, 01, "m") "%00",
        "%01200\n\n{\"Table\":{\"Name\":\"t\",\"VersionId\":\"1\",\"Parameters\":{\"a\":\"b\"},\"StorageDescriptor\":{"
        "\"Location\":\"s3://b/t\",\"Columns\":[{\"Name\":\"l\",\"Type\":\"int\"}]}}}%01200\n\n{}%01" GLUE_PARTITIONS
        "200\n\n{\"Errors\":[{\"ErrorDetail\":{\"ErrorCode\":\"AlreadyExistsException\"}}]}",
        "%01400\n\n{\"__type\":\"EntityNotFoundException\",\"Message\":\"m\"}%01200\n\n%01" GLUE_PARTITIONS "200\n\n{}",
        "%02200\n\n{\"overrides\":{\"prefix\":\"p\"}}%01200\n\n" VIEW,
        "%02200\n\n{}%01409\n\n{\"error\":{\"message\":\"m\"}}",
        "%03d.t\nthrift://one:9083,thrift://[::1]",
        "%03d.t\nglue://eu-west-1/123456789012",
        "%03a.b.t\nhttps://host/api?warehouse=w",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_catalog = {"catalog", run, seed, 3000};
