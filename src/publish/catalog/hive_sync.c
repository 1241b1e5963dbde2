/* Keeps a table's entries in a Hive Metastore or in Glue.
 *
 * An entry gets its version last, after its partitions. So an entry whose version is no older than the last complete
 * sync has the partitions that were stored then, and any other is asked which it has. */
#include "publish/catalog/hive_entry.h"
#include "publish/catalog/hive_partitions.h"

typedef struct {
    catalog_update *update;
    hive_client *client;
    json_t *existing[ENTRY_KINDS]; /* NULL for an entry that is missing or not wanted. */
    bool keyed_by_path;
    json_t *partitions;        /* The table's; NULL if every entry is known to have them. */
    json_t *stored_partitions; /* May be NULL. */
} hive_job;

static parka_status open_client(const catalog_update *update, hive_client **out, parka_error *err) {
    if (update->address.kind == CATALOG_GLUE) return glue_open(update->table, &update->address, out, err);
    return metastore_open(update->a->mem, &update->address, out, err);
}

static bool is_wanted(const catalog_update *update, entry_kind kind) {
    if (kind == ENTRY_ICEBERG) return update->formats & PUB_BIT(PUB_ICEBERG);
    if (kind == ENTRY_DELTA) return update->formats & PUB_BIT(PUB_DELTA);
    return kind == ENTRY_HUDI || update->config->mor;
}

static uint64_t number_of(const catalog_update *update, const json_t *entry) {
    return catalog_entry_number(update, hive_parameter(entry, LINEAGE_PARAMETER),
                                hive_parameter(entry, VERSION_PARAMETER));
}

/* Spark gives some tables a placeholder for a location, and keeps the true one among the SerDe's parameters. */
static const char *location_of(const json_t *entry) {
    const json_t *serde = json_object_get(hive_storage(entry), "SerdeInfo");
    return text_or(hive_parameter(serde, "path"), member_text(hive_storage(entry), "Location"));
}

/* Gives the entry of that kind's name, or NULL, and tells whether it is at this table's location. */
static parka_status get_entry(const catalog_update *update, hive_client *client, entry_kind kind, json_t **out,
                              bool *is_ours, parka_error *err) {
    const char *name = hive_entry_name(update, kind), *location = hive_entry_location(update, client->ops, kind);
    if (!name || !location) return err_memory(err);
    TRY(client->ops->get_table(client, name, out, err));
    *is_ours = catalog_same_location(location_of(*out), location);
    return PARKA_OK;
}

static parka_status drop_if_ours(const catalog_update *update, hive_client *client, entry_kind kind, parka_error *err) {
    json_t *entry = NULL;
    bool is_ours = false;
    parka_status rc = get_entry(update, client, kind, &entry, &is_ours, err);
    if (!rc && is_ours && hive_parameter(entry, LINEAGE_PARAMETER)) {
        const char *name = hive_entry_name(update, kind);
        rc = name ? client->ops->drop_table(client, name, err) : err_memory(err);
    }
    json_decref(entry);
    return rc;
}

/* All names are checked before any is used, so that a refusal leaves the catalog as it was. */
static parka_status read_entries(const catalog_update *update, hive_client *client, json_t *out[ENTRY_KINDS],
                                 parka_error *err) {
    for (entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        bool is_ours;
        if (!is_wanted(update, kind)) continue;
        TRY(get_entry(update, client, kind, &out[kind], &is_ours, err));
        if (out[kind] && !is_ours) {
            const char *name = text_or(hive_entry_name(update, kind), "");
            return catalog_refuse_entry(update, name, location_of(out[kind]), err);
        }
    }
    return PARKA_OK;
}

static bool has_stored_partitions(const catalog_update *update, const json_t *entry) {
    uint64_t number = number_of(update, entry);
    return update->synced_number && number >= update->synced_number && number <= update->number;
}

static bool is_keyed_by_path(const json_t *entry) {
    return text_equal(member_text(json_array_get(json_object_get(entry, "PartitionKeys"), 0), "Name"), PATH_KEY);
}

static parka_status plan_partitions(hive_job *job, parka_error *err) {
    catalog_update *update = job->update;
    if (!update->config->partition_fields.count) return PARKA_OK;
    job->keyed_by_path = is_keyed_by_path(job->existing[ENTRY_HUDI]);
    bool are_current = !update->partitions_have_changed && !update->schema_has_changed &&
                       (job->keyed_by_path || hive_may_key_by_values(update));
    for (entry_kind kind = 0; entry_is_hudi(kind); kind++) {
        const json_t *entry = job->existing[kind];
        if (is_wanted(update, kind))
            are_current &= has_stored_partitions(update, entry) && is_keyed_by_path(entry) == job->keyed_by_path;
    }
    if (are_current) return PARKA_OK;

    TRY(hive_partitions_of_table(update, &job->partitions, &job->keyed_by_path, err));
    TRY(hive_partitions_load(&update->table->env, &job->stored_partitions, err));
    return hive_partitions_forget(&update->table->env, err);
}

static parka_status describe(const hive_job *job, entry_kind kind, json_t **out, parka_error *err) {
    json_decref(*out);
    *out = hive_entry_describe(job->update, job->client->ops, kind, job->keyed_by_path, job->existing[kind]);
    return *out ? PARKA_OK : err_memory(err);
}

static bool same_partition_keys(const json_t *one, const json_t *other) {
    const json_t *keys = json_object_get(one, "PartitionKeys"), *other_keys = json_object_get(other, "PartitionKeys");
    return json_array_size(keys) == json_array_size(other_keys) &&
           hive_columns_alike(keys, other_keys, "Name") == json_array_size(keys);
}

static parka_status sync_partitions(const hive_job *job, const json_t *existing, json_t *wanted, parka_error *err) {
    /* A partition that lacks columns at the end still reads. One that has other columns does not. */
    const json_t *old_columns = hive_columns(existing), *columns = hive_columns(wanted);
    size_t alike =
        MIN(hive_columns_alike(old_columns, columns, "Name"), hive_columns_alike(old_columns, columns, "Type"));
    bool retypes = job->client->ops->update_partitions && alike < json_array_size(old_columns);

    json_t *before = has_stored_partitions(job->update, existing) ? json_incref(job->stored_partitions) : NULL;
    parka_status rc =
        before ? PARKA_OK : hive_partitions_of_entry(job->client, member_text(wanted, "Name"), &before, err);
    if (!rc) rc = hive_partitions_change(job->update, job->client, wanted, before, job->partitions, retypes, err);
    json_decref(before);
    return rc;
}

/* An entry that is to have partitions starts at version 0, and is read back for the update that follows them. */
static parka_status create_entry(hive_job *job, entry_kind kind, json_t *wanted, parka_error *err) {
    hive_client *client = job->client;
    const char *name = member_text(wanted, "Name");
    bool is_whole = !entry_is_hudi(kind) || !job->partitions, is_ours;
    if (!is_whole && json_object_set_new(json_object_get(wanted, "Parameters"), VERSION_PARAMETER, json_string("0")))
        return err_memory(err);
    TRY(job->update->confirm_turn(job->update, err));
    TRY(client->ops->create_table(client, wanted, err));
    if (is_whole) return PARKA_OK;

    TRY(get_entry(job->update, client, kind, &job->existing[kind], &is_ours, err));
    return is_ours ? PARKA_OK : err_set(err, PARKA_CONFLICT, "%s changed as soon as it was created", name);
}

/* Delta's readers find the latest version by themselves, so its entry changes only with the columns. */
static bool is_current(const catalog_update *update, entry_kind kind, const json_t *existing, const json_t *wanted) {
    if (kind != ENTRY_DELTA || !number_of(update, existing)) return json_equal(existing, wanted);
    return json_equal(hive_storage(existing), hive_storage(wanted));
}

static bool has_foreign_pointer(const json_t *entry) {
    const char *own = hive_parameter(entry, OWN_POINTER_PARAMETER);
    return own && !text_equal(own, hive_parameter(entry, "metadata_location"));
}

static parka_status sync_entry(hive_job *job, entry_kind kind, parka_error *err) {
    catalog_update *update = job->update;
    hive_client *client = job->client;
    json_t **existing = &job->existing[kind], *wanted = NULL;
    parka_status rc;
    TRY_DONE(describe(job, kind, &wanted, err));

    /* No catalog lets an entry's partition keys change. */
    if (*existing && !same_partition_keys(*existing, wanted)) {
        TRY_DONE(update->confirm_turn(update, err));
        TRY_DONE(client->ops->drop_table(client, member_text(wanted, "Name"), err));
        json_decref(*existing);
        *existing = NULL;
        TRY_DONE(describe(job, kind, &wanted, err));
    }
    if (!*existing) {
        TRY_DONE(create_entry(job, kind, wanted, err));
        if (!*existing) goto done;
        TRY_DONE(describe(job, kind, &wanted, err));
    }

    if (entry_is_hudi(kind) && job->partitions) TRY_DONE(sync_partitions(job, *existing, wanted, err));
    if (is_current(update, kind, *existing, wanted)) goto done;
    TRY_DONE(update->confirm_turn(update, err));
    TRY_DONE(client->ops->update_table(client, *existing, wanted, err));
    if (has_foreign_pointer(*existing)) rc = catalog_warn_of_foreign_commit(update, member_text(wanted, "Name"), err);
done:
    json_decref(wanted);
    return rc;
}

parka_status hive_sync(catalog_update *update, parka_error *err) {
    hive_job job = {.update = update};
    TRY(open_client(update, &job.client, err));
    parka_status rc;
    TRY_DONE(read_entries(update, job.client, job.existing, err));
    for (entry_kind kind = 0; kind < ENTRY_KINDS; kind++)
        TRY_DONE(catalog_check_order(update, number_of(update, job.existing[kind]), err));
    if (!job.existing[ENTRY_HUDI]) TRY_DONE(job.client->ops->ensure_database(job.client, err));
    TRY_DONE(plan_partitions(&job, err));

    /* The views come first, so that trouble with many partitions does not hold back the Iceberg pointer. */
    static const entry_kind order[] = {ENTRY_ICEBERG, ENTRY_DELTA, ENTRY_HUDI, ENTRY_REAL_TIME, ENTRY_READ_OPTIMIZED};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (is_wanted(update, order[i])) TRY_DONE(sync_entry(&job, order[i], err));
        else if (update->formats_have_changed) TRY_DONE(drop_if_ours(update, job.client, order[i], err));
    }
    if (job.partitions) rc = hive_partitions_store(&update->table->env, job.partitions, err);
done:
    for (entry_kind kind = 0; kind < ENTRY_KINDS; kind++) json_decref(job.existing[kind]);
    json_decref(job.partitions);
    json_decref(job.stored_partitions);
    job.client->ops->free(job.client);
    return rc;
}

parka_status hive_drop(const catalog_update *update, parka_error *err) {
    hive_client *client;
    TRY(open_client(update, &client, err));
    parka_status rc = PARKA_OK;
    for (entry_kind kind = 0; !rc && kind < ENTRY_KINDS; kind++) rc = drop_if_ours(update, client, kind, err);
    client->ops->free(client);
    return rc;
}

parka_status hive_check_names(const catalog_update *update, parka_error *err) {
    hive_client *client;
    json_t *entries[ENTRY_KINDS] = {0};
    TRY(open_client(update, &client, err));
    parka_status rc = read_entries(update, client, entries, err);
    for (entry_kind kind = 0; kind < ENTRY_KINDS; kind++) json_decref(entries[kind]);
    client->ops->free(client);
    return rc;
}
