/* Keeps the Iceberg view's entry in a REST catalog.
 *
 * The catalog writes metadata files of its own, and deletes its old ones. They get a folder to themselves, and the
 * entry is registered with a copy in that folder, so that neither side ever removes a file that the other needs. */
#include "publish/catalog/rest_client.h"
#include "publish/catalog/rest_commit.h"
#include "publish/catalog/update.h"
#include "publish/iceberg/entry.h"

#define CATALOG_FOLDER "catalog"
#define CATALOG_FOLDER_KEY ICEBERG_FOLDER "/" CATALOG_FOLDER
/* The snapshot that parka last made current, by which it knows a commit of another engine. */
#define OWN_SNAPSHOT_PROPERTY "parka.snapshot"
#define KEPT_METADATA_FILES "5"

typedef struct {
    const catalog_update *update;
    rest_client client;
    const char *location;       /* Of the view. */
    const char *namespace_path; /* Under the catalog's prefix, as is the next. */
    const char *table_path;
    bool is_orphaned; /* See find_if_orphaned. */
} rest_job;

static parka_status open_job(const catalog_update *update, rest_job *job, parka_error *err) {
    arena *a = update->a;
    buf path = {.mem = a->mem};
    buf_put_text(&path, "namespaces/");
    for (const char *at = update->address.database; *at; at++) {
        if (*at == '.') buf_put_text(&path, "%1F"); /* It parts the levels of a namespace. */
        else buf_put_byte(&path, (uint8_t)*at);
    }
    buf_put_byte(&path, 0);

    *job = (rest_job){.update = update, .namespace_path = arena_adopt(a, &path)};
    job->location = store_join(a, update->table_uri, ICEBERG_FOLDER);
    if (!job->location || !job->namespace_path) return err_memory(err);
    job->table_path = arena_printf(a, "%s/tables/%s", job->namespace_path, update->address.table);
    return rest_open(a, &update->address, &job->client, err);
}

static parka_status drop_entry(const rest_job *job, parka_error *err) {
    if (!job->table_path) return err_memory(err);
    const char *path = arena_printf(job->update->a, "%s?purgeRequested=false", job->table_path);
    parka_status rc = rest_call(&job->client, "DELETE", path, NULL, NULL, err);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

/* If the table was deleted and made again, its entry is *orphaned*: the catalog cannot load it, and its `complaint`
 * names a file in this very table's folder that is no longer there. */
static parka_status find_if_orphaned(rest_job *job, const char *complaint, parka_error *err) {
    arena *a = job->update->a;
    store *s = job->update->table->env.store;
    const char *folder = arena_printf(a, "%s/" CATALOG_FOLDER "/", strchr(job->location, '/') + strlen("//"));
    if (!folder) return err_memory(err);
    if (!strstr(complaint, folder) || !strstr(complaint, ".metadata.json")) return PARKA_OK;

    store_listing files;
    TRY(s->ops->list(s, CATALOG_FOLDER_KEY, false, a, &files, err));
    job->is_orphaned = true;
    for (size_t i = 0; i < files.count; i++) job->is_orphaned &= !strstr(complaint, files.at[i].name);
    return PARKA_OK;
}

/* Gives the catalog's copy of the metadata, or NULL if it has none. */
static parka_status load_entry(rest_job *job, json_t **out, parka_error *err) {
    json_t *answer = NULL;
    parka_status rc = rest_call(&job->client, "GET", job->table_path, NULL, &answer, err);
    *out = json_incref(json_object_get(answer, "metadata"));
    json_decref(answer);
    if (!rc && !json_is_object(*out)) return err_set(err, PARKA_CORRUPT, "the catalog's reply has no metadata");
    if (!rc) return PARKA_OK;
    TRY(find_if_orphaned(job, err->message, err));
    return rc == PARKA_NOT_FOUND || job->is_orphaned ? PARKA_OK : rc;
}

/* The view's metadata, with the properties that only the catalog's copy has. */
static parka_status load_view(const rest_job *job, json_t **out, parka_error *err) {
    const catalog_update *update = job->update;
    *out = json_of_bytes(update->iceberg_metadata);
    json_t *props = json_object_get(*out, "properties");
    if (!json_is_object(props) || !member_text(*out, "table-uuid"))
        return err_set(err, PARKA_CORRUPT, "%s is not Iceberg's metadata", update->iceberg_key);
    json_t *added =
        json_pack("{ss so so so ss ss}", LINEAGE_PARAMETER, update->lineage, VERSION_PARAMETER,
                  json_sprintf("%llu", (unsigned long long)update->number), OWN_SNAPSHOT_PROPERTY,
                  json_sprintf("%lld", member_integer(*out, "current-snapshot-id")), "write.metadata.path",
                  json_sprintf("%s/" CATALOG_FOLDER, job->location), "write.metadata.delete-after-commit.enabled",
                  "true", "write.metadata.previous-versions-max", KEPT_METADATA_FILES);
    return json_object_update_new(props, added) ? err_memory(err) : PARKA_OK;
}

/* It asks first, since a user who may not create namespaces may well use one. */
static parka_status ensure_namespace(const rest_job *job, parka_error *err) {
    parka_status rc = rest_call(&job->client, "GET", job->namespace_path, NULL, NULL, err);
    if (rc != PARKA_NOT_FOUND) return rc;

    json_t *levels = json_array();
    for (const char *at = job->update->address.database; *at; at += *at == '.') {
        size_t size = strcspn(at, ".");
        levels = json_with_item(levels, json_stringn(at, size));
        at += size;
    }
    return rest_call(&job->client, "POST", "namespaces", json_pack("{so s{}}", "namespace", levels, "properties"), NULL,
                     err);
}

static parka_status register_entry(const rest_job *job, json_t *view, parka_error *err) {
    const catalog_update *update = job->update;
    store *s = update->table->env.store;
    TRY(ensure_namespace(job, err));
    TRY(store_remove_tree(s, CATALOG_FOLDER_KEY, update->a->mem, err));

    /* Catalogs cache a metadata file by its name, and read a version number from the name's start. */
    uint64_t unique = update->table->env.clock->random(update->table->env.clock);
    const char *key =
        arena_printf(update->a, CATALOG_FOLDER_KEY "/00000-%016llx.metadata.json", (unsigned long long)unique);
    if (!key) return err_memory(err);
    json_object_del(view, "metadata-log");
    buf bytes = {.mem = update->a->mem};
    parka_status rc = json_print(view, &bytes, err);
    if (!rc) rc = s->ops->create(s, key, buf_span(&bytes), err);
    buf_clear(&bytes);
    if (rc) return rc;

    const char *path = arena_printf(update->a, "%s/register", job->namespace_path);
    json_t *request = json_pack("{ss ss}", "name", update->address.table, "metadata-location",
                                store_join(update->a, update->table_uri, key));
    return rest_call(&job->client, "POST", path, request, NULL, err);
}

static parka_status commit(const rest_job *job, json_t *entry, json_t *view, parka_error *err) {
    json_t *request = rest_commit_request(entry, view);
    if (request && !json_array_size(json_object_get(request, "updates"))) {
        json_decref(request);
        return PARKA_OK;
    }
    return rest_call(&job->client, "POST", job->table_path, request, NULL, err);
}

static bool has_foreign_commit(const json_t *entry) {
    const char *own = member_text(json_object_get(entry, "properties"), OWN_SNAPSHOT_PROPERTY);
    return own && MAX(strtoll(own, NULL, 10), 0) != MAX(member_integer(entry, "current-snapshot-id"), 0);
}

static parka_status check_location(const rest_job *job, const json_t *entry, parka_error *err) {
    const char *location = member_text(entry, "location");
    if (!entry || catalog_same_location(location, job->location)) return PARKA_OK;
    return catalog_refuse_entry(job->update, job->update->address.table, location, err);
}

static uint64_t number_of(const catalog_update *update, const json_t *entry) {
    const json_t *props = json_object_get(entry, "properties");
    return catalog_entry_number(update, member_text(props, LINEAGE_PARAMETER), member_text(props, VERSION_PARAMETER));
}

parka_status rest_sync(catalog_update *update, parka_error *err) {
    rest_job job;
    json_t *entry = NULL, *view = NULL;
    parka_status rc;
    TRY_DONE(open_job(update, &job, err));
    TRY_DONE(load_entry(&job, &entry, err));
    TRY_DONE(check_location(&job, entry, err));
    TRY_DONE(catalog_check_order(update, number_of(update, entry), err));
    TRY_DONE(load_view(&job, &view, err));

    TRY_DONE(update->confirm_turn(update, err));
    if (entry && rest_can_follow(entry, view)) {
        TRY_DONE(commit(&job, entry, view, err));
    } else {
        if (entry || job.is_orphaned) TRY_DONE(drop_entry(&job, err));
        TRY_DONE(register_entry(&job, view, err));
    }
    if (has_foreign_commit(entry)) rc = catalog_warn_of_foreign_commit(update, update->address.table, err);
done:
    json_decref(entry);
    json_decref(view);
    return rc;
}

parka_status rest_drop(const catalog_update *update, parka_error *err) {
    rest_job job;
    json_t *entry = NULL;
    TRY(open_job(update, &job, err));
    parka_status rc = load_entry(&job, &entry, err);
    bool is_ours = job.is_orphaned || catalog_same_location(member_text(entry, "location"), job.location);
    if (!rc && is_ours) rc = drop_entry(&job, err);
    json_decref(entry);
    return rc;
}

parka_status rest_check_name(const catalog_update *update, parka_error *err) {
    rest_job job;
    json_t *entry = NULL;
    TRY(open_job(update, &job, err));
    parka_status rc = load_entry(&job, &entry, err);
    if (!rc) rc = check_location(&job, entry, err);
    json_decref(entry);
    return rc;
}
