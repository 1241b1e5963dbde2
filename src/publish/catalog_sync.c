/* Writers take turns at the catalog, by a lease beside the table. It is not the table's lock, so a catalog that hangs
 * holds up no commit. The lease keeps the partitions and the stored position consistent, and it orders the writers at a
 * metastore that cannot make a change conditional. A lock in the metastore would outlive a writer that was killed. */
#include "publish/catalog_sync.h"

#include "publish/catalog/update.h"
#include "publish/formats.h"
#include "table/lease.h"
#include "util/encoding/utf8.h"

#define LEASE_KEY PUBLISH_FOLDER "/catalog.lock"
#define POLL_US 5000
#define REMOTE_POLL_US 100000
#define MOST_ATTEMPTS 4
#define FIRST_PAUSE_US 50000

typedef struct {
    catalog_update update; /* It is first, so that its callbacks find the rest. */
    pub_head *head;
    store_lease *lease;
} follower;

static parka_status begin_update(parka_table *table, const tbl_state *state, const char *uri, const char *name,
                                 arena *a, catalog_update *out, parka_error *err) {
    *out = (catalog_update){.table = table, .config = &state->config, .a = a};
    TRY(pub_table_uri(&table->env, a, &out->table_uri, err));
    if (utf8_valid_bytes(span_of_text(out->table_uri)) != strlen(out->table_uri))
        return err_set(err, PARKA_BAD_INPUT, "the table's path is not UTF-8, as a catalog needs");
    return catalog_address_parse(a, uri, text_or(name, ""), &out->address, err);
}

static bool is_rest(const catalog_update *update) { return update->address.kind == CATALOG_REST; }

/* ---- Taking turns ---- */

/* A store sees by itself that a holder has died, unless the holder was on another machine of a shared disk. */
static parka_status remove_if_expired(const tbl_env *env, parka_error *err) {
    store *s = env->store;
    lease_status lease;
    TRY(s->ops->examine_lease(s, LEASE_KEY, &lease, err));
    bool only_age_tells = lease.owner == LEASE_TIMED || lease.owner == LEASE_UNKNOWN;
    if (!only_age_tells || env->clock->now_ms(env->clock) - lease.renewed_ms <= LOCK_LEASE_MS) return PARKA_OK;
    return s->ops->remove(s, LEASE_KEY, false, err);
}

static parka_status take_turn(const tbl_env *env, int64_t wait_ms, store_lease **out, parka_error *err) {
    store *s = env->store;
    store_lease *lease;
    int64_t began_ms = clock_steady_ms();
    parka_status rc;
    while ((rc = s->ops->acquire_lease(s, LEASE_KEY, false, &lease, err)) == PARKA_EXISTS) {
        if (clock_steady_ms() - began_ms > wait_ms)
            return err_set(err, PARKA_CONFLICT, "another writer has been updating it for %lld ms", (long long)wait_ms);
        if (!store_is_remote(s)) TRY(remove_if_expired(env, err));
        env->clock->sleep_us(env->clock, store_is_remote(s) ? REMOTE_POLL_US : POLL_US);
    }
    if (rc) return rc;

    lease_terms terms = {.renew_every_ms = LEASE_RENEW_EVERY_MS};
    rc = lease_keep(env, lease, env->clock->now_ms(env->clock), terms, out, err);
    if (rc) lease->release(lease);
    return rc;
}

static parka_status confirm_turn(catalog_update *update, parka_error *err) {
    return lease_confirm(((follower *)update)->lease, err);
}

/* ---- Following the head ---- */

static parka_status list_partitions(catalog_update *update, text_list *out, parka_error *err) {
    const pub_head *head = ((follower *)update)->head;
    size_t num_groups = 0;
    for (pub_segment *segment = head->segments; segment < head->segments + head->num_segments; segment++) {
        if (!segment->is_loaded)
            TRY(pub_segment_load(&update->table->env, head->schema.num_partition_columns, update->a, segment, err));
        num_groups += segment->num_groups;
    }

    *out = (text_list){0};
    TRY(ARENA_NEW(update->a, out->at, num_groups + 1, err));
    for (const pub_segment *segment = head->segments; segment < head->segments + head->num_segments; segment++) {
        for (size_t i = 0; i < segment->num_groups; i++) {
            const char *path = segment->groups[i].partition;
            if (!out->count || !text_equal(out->at[out->count - 1], path)) out->at[out->count++] = path;
        }
    }
    return PARKA_OK;
}

static void describe_head(const pub_head *head, uint64_t synced_number, catalog_update *update) {
    update->number = head->number;
    update->lineage = head->lineage;
    update->formats = head->formats;
    update->schema = &head->schema;
    update->folders_have_one_value = !head->inexact_fields;
    update->requested = head->requested;
    update->completed = head->completed;
    update->iceberg_key = head->commits_of[PUB_ICEBERG].files[0].key;
    update->iceberg_metadata = head->commits_of[PUB_ICEBERG].files[0].bytes;

    update->synced_number = synced_number;
    update->schema_has_changed = !synced_number || head->schema_number > synced_number;
    update->formats_have_changed = !synced_number || head->formats_number > synced_number;
    update->partitions_have_changed = !synced_number || head->partitions_number > synced_number;
    update->list_partitions = list_partitions;
    update->confirm_turn = confirm_turn;
}

/* Whether publishing was ended, begun anew or given another catalog since this writer read the table. */
static parka_status has_choice_changed(const catalog_update *update, bool *out, parka_error *err) {
    const properties *known = &update->config->props;
    pub_head latest;
    tbl_config config;
    TRY(pub_head_load(&update->table->env, update->a, &latest, err));
    TRY(config_load(&update->table->env, update->a, &config, err));
    *out = !text_equal(latest.lineage, update->lineage) ||
           !text_equal(props_get(&config.props, PROP_PUBLISH_CATALOG), props_get(known, PROP_PUBLISH_CATALOG)) ||
           !text_equal(props_get(&config.props, PROP_PUBLISH_NAME), props_get(known, PROP_PUBLISH_NAME));
    return PARKA_OK;
}

/* Leaves `is_synced` false if an entry has a later version, whose writer then answers for the catalog. */
static parka_status sync_entries(catalog_update *update, bool *is_synced, parka_error *err) {
    const tbl_env *env = &update->table->env;
    for (int attempt = 1;; attempt++) {
        parka_status rc = is_rest(update) ? rest_sync(update, err) : hive_sync(update, err);
        *is_synced = !rc;
        if (rc != PARKA_CONFLICT || attempt == MOST_ATTEMPTS) return rc;

        if (update->later_number > update->overruled_number) {
            pub_head latest;
            TRY(pub_head_load(env, update->a, &latest, err));
            if (latest.number >= update->later_number) return PARKA_OK;
            update->overruled_number = update->later_number;
        } else {
            env->clock->sleep_us(env->clock, (int64_t)FIRST_PAUSE_US << attempt);
        }
    }
}

static parka_status follow_in_turn(follower *self, const tbl_state *state, bool has_asked, parka_error *err) {
    catalog_update *update = &self->update;
    const pub_head *head = self->head;
    pub_catalog_position position;
    TRY(pub_catalog_position_load(state, head, update->a, &position, err));
    if (position.number > head->number || (position.number == head->number && !has_asked)) return PARKA_OK;

    /* A user who asks gets every entry and partition compared, and so what others removed is put back. */
    describe_head(head, has_asked ? 0 : position.number, update);
    if (is_rest(update) && !update->iceberg_key)
        return err_set(err, PARKA_BAD_INPUT, "a REST catalog needs the Iceberg view");
    bool is_outdated = false, is_synced = false;
    if (!position.number) TRY(has_choice_changed(update, &is_outdated, err));
    if (!is_outdated) TRY(sync_entries(update, &is_synced, err));
    if (!is_synced) return PARKA_OK;

    position = (pub_catalog_position){.number = head->number,
                                      .lineage = head->lineage,
                                      .uri = props_get(&state->config.props, PROP_PUBLISH_CATALOG),
                                      .name = props_get(&state->config.props, PROP_PUBLISH_NAME),
                                      .completed = head->completed};
    TRY(confirm_turn(update, err));
    return pub_catalog_position_store(state->env, &position, err);
}

parka_status pub_catalog_follow(parka_table *table, const tbl_state *state, pub_head *head, bool has_asked, arena *a,
                                const char **warning, parka_error *err) {
    const char *uri = props_get(&state->config.props, PROP_PUBLISH_CATALOG);
    follower self = {.head = head};
    TRY(begin_update(table, state, uri, props_get(&state->config.props, PROP_PUBLISH_NAME), a, &self.update, err));
    if (has_asked) self.update.address.timeout_ms = self.update.address.patient_timeout_ms;
    parka_status rc = take_turn(&table->env, self.update.address.timeout_ms, &self.lease, err);
    if (!rc) {
        rc = follow_in_turn(&self, state, has_asked, err);
        self.lease->release(self.lease);
    }
    if (self.update.warning) *warning = self.update.warning;
    return rc ? err_wrap(err, rc, "%s", uri) : PARKA_OK;
}

/* ---- Choosing and leaving a catalog ---- */

parka_status pub_catalog_check(parka_table *table, const tbl_state *state, const char *uri, const char *name,
                               pub_formats formats, arena *a, parka_error *err) {
    catalog_update update;
    TRY(begin_update(table, state, uri, name, a, &update, err));
    update.formats = formats;
    if (is_rest(&update) && !(formats & PUB_BIT(PUB_ICEBERG)))
        return err_set(err, PARKA_BAD_INPUT, "a REST catalog holds only Iceberg tables, so publish as iceberg too");

    parka_error failure;
    parka_status rc = is_rest(&update) ? rest_check_name(&update, &failure) : hive_check_names(&update, &failure);
    if (rc == PARKA_NO_MEMORY) return err_memory(err);
    bool is_refused = rc == PARKA_EXISTS || rc == PARKA_BAD_INPUT;
    return is_refused ? err_set(err, PARKA_BAD_INPUT, "%s: %s", uri, failure.message) : PARKA_OK;
}

parka_status pub_catalog_leave(parka_table *table, const tbl_state *state, arena *a, parka_error *err) {
    const char *uri = props_get(&state->config.props, PROP_PUBLISH_CATALOG);
    store *s = table->env.store;
    catalog_update update;
    store_lease *lease;
    TRY(begin_update(table, state, uri, props_get(&state->config.props, PROP_PUBLISH_NAME), a, &update, err));
    TRY(take_turn(&table->env, update.address.timeout_ms, &lease, err));
    parka_status rc = s->ops->remove(s, PUB_CATALOG_KEY, false, err);
    if (!rc) rc = is_rest(&update) ? rest_drop(&update, err) : hive_drop(&update, err);
    lease->release(lease);
    return rc ? err_wrap(err, rc, "%s", uri) : PARKA_OK;
}
