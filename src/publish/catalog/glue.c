/* AWS Glue's Data Catalog. Each call is a signed POST of JSON, whose action is named by a header. */
#include "publish/catalog/hive_client.h"
#include "store/s3/client.h"
#include "util/digest/sha256.h"

/* Glue's own limits. */
#define MOST_ADDED 100
#define MOST_DROPPED 25
#define PAGE_SIZE 1000

#define MOST_PAGES 10000 /* A table has at most ten million partitions. */

typedef struct {
    hive_client base;
    arena a;
    credential_cache *credentials; /* The table's, if it is on S3; else `own_credentials`. */
    credential_cache own_credentials;
    s3_settings own_settings;
    url_address endpoint;
    const char *region;
    http_settings http;
} glue;

/* `type` may have a namespace before it, as in "com.amazonaws.glue#EntityNotFoundException". */
static parka_status status_of(const char *type) {
    if (strstr(type, "EntityNotFoundException")) return PARKA_NOT_FOUND;
    if (strstr(type, "AlreadyExistsException")) return PARKA_EXISTS;
    bool may_pass = strstr(type, "ConcurrentModificationException") || strstr(type, "ThrottlingException");
    return may_pass ? PARKA_CONFLICT : PARKA_IO;
}

static parka_status describe_failure(const http_reply *reply, const json_t *answer, parka_error *err) {
    const char *type = text_or(member_text(answer, "__type"), http_header(reply, "x-amzn-errortype"));
    const char *message = text_or(member_text(answer, "Message"), text_or(member_text(answer, "message"), ""));
    parka_status rc = http_is_busy(reply->status) ? PARKA_CONFLICT : status_of(text_or(type, ""));
    if (!type) return err_set(err, rc, "HTTP status %d", reply->status);
    return err_set(err, rc, "%s: %s", type, message);
}

static parka_status send_signed(glue *self, arena *a, const aws_keys *keys, const char *action, span body,
                                http_reply *reply, parka_error *err) {
    const url_address *endpoint = &self->endpoint;
    const char *path = arena_printf(a, "%s/", endpoint->path), *target = arena_printf(a, "AWSGlue.%s", action);
    const char *url = arena_printf(a, "http%s://%s%s/", endpoint->secure ? "s" : "", endpoint->host, endpoint->path);
    if (!path || !target || !url) return err_memory(err);

    http_request request = {.method = "POST", .url = url};
    http_add(&request.headers, "content-type", "application/x-amz-json-1.1");
    http_add(&request.headers, "x-amz-target", target);
    sha256_hex hash = sha256_format(sha256_of(body));
    sigv4_request signing = {.region = self->region,
                             .service = "glue",
                             .now_ms = clock_system()->now_ms(clock_system()),
                             .method = request.method,
                             .host = endpoint->host,
                             .path = path,
                             .query = "",
                             .payload_hash = hash.text};
    TRY(sigv4_sign(a, keys, &signing, &request.headers, err));
    TRY(io_open_span(a->mem, body, &request.body, err));
    parka_status rc = http_send(&self->http, &request, reply, err);
    io_close(request.body);
    return rc;
}

/* Takes over `arguments`. `out` may be NULL. */
static parka_status call(hive_client *client, const char *action, json_t *arguments, json_t **out, parka_error *err) {
    glue *self = (glue *)client;
    arena a = {.mem = self->a.mem};
    buf body = {.mem = a.mem};
    http_reply reply = http_reply_new(a.mem);
    aws_keys keys = {0};
    json_t *answer = NULL;
    parka_status rc;
    if (client->address->catalog_id)
        arguments = json_with_member(arguments, "CatalogId", json_string(client->address->catalog_id));
    TRY_DONE(json_print_new(arguments, &body, err));
    TRY_DONE(credentials_get(self->credentials, &a, &keys, err));
    TRY_DONE(send_signed(self, &a, &keys, action, buf_span(&body), &reply, err));

    answer = json_of_bytes(buf_span(&reply.body));
    if (reply.status != 200) rc = describe_failure(&reply, answer, err);
    else if (reply.body.size && !json_is_object(answer)) rc = err_set(err, PARKA_CORRUPT, "the reply is not Glue's");
    else if (out) *out = json_incref(answer);
done:
    if (rc) sigv4_redact(&keys, err);
    json_decref(answer);
    http_reply_clear(&reply);
    buf_clear(&body);
    arena_clear(&a);
    return rc ? err_wrap(err, rc, "%s", action) : PARKA_OK;
}

static parka_status unless(parka_status harmless, parka_status rc) { return rc == harmless ? PARKA_OK : rc; }

/* Takes over `value`. */
static json_t *in_database(const hive_client *self, const char *name, json_t *value) {
    return json_pack("{ss so}", "DatabaseName", self->address->database, name, value);
}

/* It asks first, since a user who may not create databases may well use one. */
static parka_status ensure_database(hive_client *self, parka_error *err) {
    const char *name = self->address->database;
    parka_status rc = call(self, "GetDatabase", json_pack("{ss}", "Name", name), NULL, err);
    if (rc != PARKA_NOT_FOUND) return rc;
    json_t *arguments = json_pack("{s{ss}}", "DatabaseInput", "Name", name);
    return unless(PARKA_EXISTS, call(self, "CreateDatabase", arguments, NULL, err));
}

static parka_status get_table(hive_client *self, const char *name, json_t **out, parka_error *err) {
    json_t *answer = NULL;
    parka_status rc = call(self, "GetTable", in_database(self, "Name", json_string(name)), &answer, err);
    json_t *table = json_object_get(answer, "Table");
    *out = json_is_object(table) ? json_incref(table) : NULL;
    json_decref(answer);
    if (!rc && !*out) return err_set(err, PARKA_CORRUPT, "Glue's reply has no table");
    return unless(PARKA_NOT_FOUND, rc);
}

static parka_status create_table(hive_client *self, json_t *table, parka_error *err) {
    parka_status rc = call(self, "CreateTable", in_database(self, "TableInput", json_incref(table)), NULL, err);
    return rc == PARKA_EXISTS ? PARKA_CONFLICT : rc;
}

static parka_status update_table(hive_client *self, json_t *before, json_t *after, parka_error *err) {
    /* Glue refuses the members of a table that are its own to set. */
    static const char *const settable[] = {"Name",          "Description",       "Owner",     "Retention",
                                           "PartitionKeys", "StorageDescriptor", "TableType", "Parameters"};
    json_t *input = json_object();
    for (size_t i = 0; i < COUNT_OF(settable); i++) {
        json_t *value = json_object_get(after, settable[i]);
        if (value) input = json_with_member(input, settable[i], json_incref(value));
    }

    /* Glue would keep every old version of the entry, up to a quota at which all updates fail. */
    json_t *arguments = json_with_member(in_database(self, "TableInput", input), "SkipArchive", json_true());
    json_t *version = json_object_get(before, "VersionId");
    if (version) arguments = json_with_member(arguments, "VersionId", json_incref(version));
    return call(self, "UpdateTable", arguments, NULL, err);
}

static parka_status drop_table(hive_client *self, const char *name, parka_error *err) {
    return unless(PARKA_NOT_FOUND, call(self, "DeleteTable", in_database(self, "Name", json_string(name)), NULL, err));
}

static parka_status take_page(const json_t *page, json_t *out, parka_error *err) {
    const json_t *partitions = json_object_get(page, "Partitions");
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        json_t *values = json_object_get(json_array_get(partitions, i), "Values");
        if (!json_is_array(values)) return err_set(err, PARKA_CORRUPT, "Glue lists a partition without values");
        if (json_array_append(out, values)) return err_memory(err);
    }
    return PARKA_OK;
}

static parka_status list_partitions(hive_client *self, const char *name, json_t *out, parka_error *err) {
    json_t *page = NULL;
    const char *token = NULL;
    parka_status rc = PARKA_OK;
    for (size_t pages = 0; !rc && (!pages || (token && *token)); pages++) {
        json_t *arguments = json_pack("{ss ss si sb ss*}", "DatabaseName", self->address->database, "TableName", name,
                                      "MaxResults", PAGE_SIZE, "ExcludeColumnSchema", true, "NextToken", token);
        json_decref(page);
        page = NULL;
        rc = call(self, "GetPartitions", arguments, &page, err);
        if (!rc) rc = take_page(page, out, err);
        if (!rc && pages == MOST_PAGES) rc = err_set(err, PARKA_CORRUPT, "Glue's list of partitions does not end");
        token = member_text(page, "NextToken");
    }
    json_decref(page);
    return rc;
}

/* Takes over `items`. A batch succeeds as a whole, and lists the items that failed. */
static parka_status call_batch(hive_client *self, const char *action, const char *table, const char *member,
                               json_t *items, parka_status harmless, parka_error *err) {
    json_t *answer = NULL;
    TRY(call(self, action, json_with_member(in_database(self, member, items), "TableName", json_string(table)), &answer,
             err));
    const json_t *errors = json_object_get(answer, "Errors");
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < json_array_size(errors); i++) {
        const json_t *detail = json_object_get(json_array_get(errors, i), "ErrorDetail");
        const char *code = text_or(member_text(detail, "ErrorCode"), "");
        rc = unless(harmless, status_of(code));
        if (rc) err_describe(err, rc, "%s: %s: %s", action, code, text_or(member_text(detail, "ErrorMessage"), ""));
    }
    json_decref(answer);
    return rc;
}

static parka_status add_partitions(hive_client *self, const char *name, json_t *partitions, parka_error *err) {
    return call_batch(self, "BatchCreatePartition", name, "PartitionInputList", json_incref(partitions), PARKA_EXISTS,
                      err);
}

static parka_status drop_partitions(hive_client *self, const char *name, json_t *partitions, parka_error *err) {
    return call_batch(self, "BatchDeletePartition", name, "PartitionsToDelete", json_incref(partitions),
                      PARKA_NOT_FOUND, err);
}

static parka_status update_partitions(hive_client *self, const char *name, json_t *partitions, parka_error *err) {
    json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        json_t *partition = json_array_get(partitions, i);
        entries = json_with_item(entries, json_pack("{sO sO}", "PartitionValueList",
                                                    json_object_get(partition, "Values"), "PartitionInput", partition));
    }
    return call_batch(self, "BatchUpdatePartition", name, "Entries", entries, PARKA_NOT_FOUND, err);
}

static void free_client(hive_client *client) {
    glue *self = (glue *)client;
    if (self->credentials == &self->own_credentials) credentials_clear(self->credentials);
    arena_clear(&self->a);
    mem_free(self);
}

static const hive_ops glue_ops = {
    .s3_scheme = "s3",
    .most_added = MOST_ADDED,
    .most_dropped = MOST_DROPPED,
    .ensure_database = ensure_database,
    .get_table = get_table,
    .create_table = create_table,
    .update_table = update_table,
    .drop_table = drop_table,
    .list_partitions = list_partitions,
    .add_partitions = add_partitions,
    .drop_partitions = drop_partitions,
    .update_partitions = update_partitions,
    .free = free_client,
};

/* A table on S3 has found its keys already, which spares a request for a role's keys at every commit. */
static parka_status find_credentials(glue *self, const parka_table *table, parka_error *err) {
    if (store_names_s3(table->env.store->uri)) {
        self->credentials = &((s3_store *)table->env.store)->credentials;
        return PARKA_OK;
    }
    store_options options = table->storage_options;
    TRY(s3_settings_load(&self->a, "s3://unused", options.at, options.count, &self->own_settings, err));
    credentials_init(&self->own_credentials, self->a.mem, &self->own_settings);
    self->credentials = &self->own_credentials;
    return PARKA_OK;
}

static parka_status find_endpoint(glue *self, parka_error *err) {
    const s3_settings *settings = self->credentials->settings;
    self->region = text_or(self->base.address->region, settings->text[S3_REGION]);
    self->http = settings->http;
    self->http.connect_ms = self->http.stall_ms = self->http.total_ms = self->base.address->timeout_ms;

    const char *url = text_or(catalog_variable("AWS_ENDPOINT_URL_GLUE"), catalog_variable("AWS_ENDPOINT_URL"));
    if (!url) {
        self->endpoint = (url_address){true, aws_host(&self->a, "glue", self->region), ""};
        return self->endpoint.host ? PARKA_OK : err_memory(err);
    }
    TRY(url_parse_address(&self->a, url, "Glue's endpoint", &self->endpoint, err));
    if (self->endpoint.secure || settings->number[S3_ALLOW_HTTP]) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "Glue's endpoint has no TLS; to allow that, set AWS_ALLOW_HTTP=true");
}

parka_status glue_open(const parka_table *table, const catalog_address *address, hive_client **out, parka_error *err) {
    glue *self;
    TRY(MEM_NEW(table->env.mem, self, 1, err));
    self->base = (hive_client){&glue_ops, address};
    self->a.mem = table->env.mem;

    parka_status rc = find_credentials(self, table, err);
    if (!rc) rc = find_endpoint(self, err);
    if (rc) free_client(&self->base);
    else *out = &self->base;
    return rc;
}
