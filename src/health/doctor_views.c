/* The doctor's look at the Iceberg and Delta views. */
#include "health/doctor.h"
#include "publish/commit_files.h"
#include "publish/formats.h"
#include "publish/history.h"
#include "publish/lag.h"

/* Gives "" if they are current. */
static const char *describe_lag(checkup *c, const pub_head *head, pub_formats wanted, pub_formats unfinished,
                                const char *uri, finding *f) {
    pub_lag lag = pub_lag_of(head, &c->state->timeline);
    parka_error why;
    if (pub_refused_at(wanted, &c->state->config, uri, &why)) return arena_printf(&c->a, "%s", why.message);
    if (!head->number || head->formats != wanted) return "the table is to be published, but its views were never made";
    if (strcmp(head->uri, uri) != 0) return arena_printf(&c->a, "the views were made for the table at %s", head->uri);
    if (lag.has_discarded_commits) return "the views still show commits that were discarded";
    if (pub_lag_is_none(lag)) return unfinished ? "the last version of the views was not written whole" : "";

    f->count = MAX(lag.num_commits, 1);
    return arena_printf(&c->a, "the views are %s behind the table, and keep older files from being cleaned",
                        figure_of_count(f->count, "commit").text);
}

static parka_status check_side_files(checkup *c, const pub_head *head, const char *fix, parka_error *err) {
    finding f = {.kind = "view_damaged"};
    text_list lost;
    pub_head now;
    pub_formats damaged = 0;
    const char *lost_key;
    TRY(pub_find_lost_files(&c->table->env, head, &c->a, &lost, err));
    if (!lost.count) TRY(pub_find_damaged_formats(&c->table->env, head, true, &c->a, &damaged, &lost_key, err));
    if (damaged) lost = (text_list){1, &lost_key};
    if (!lost.count) return PARKA_OK;
    TRY(pub_head_load(&c->table->env, &c->a, &now, err));
    if (now.number != head->number) return PARKA_OK; /* A later version may have cleaned them. */

    for (size_t i = 0; i < lost.count; i++) TRY(finding_note(&c->a, &f, lost.at[i], 0, err));
    const char *message =
        arena_printf(&c->a, "the views have lost at least %s of their own", figure_of_count(f.count, "file").text);
    return doctor_prescribe(c, f, message, fix, err);
}

/* It goes by the stored position, so that the doctor does not wait for a catalog that is down. */
static parka_status check_catalog(checkup *c, const pub_head *head, const char *fix, parka_error *err) {
    const char *uri = props_get(&c->state->config.props, PROP_PUBLISH_CATALOG);
    if (!uri || !head->number) return PARKA_OK;
    pub_catalog_position position;
    TRY(pub_catalog_position_load(c->state, head, &c->a, &position, err));
    if (position.number >= head->number) return PARKA_OK;

    finding behind = {.kind = "catalog_behind", .count = head->number - position.number};
    const char *message = position.number
                              ? arena_printf(&c->a, "the catalog %s is %s behind the table", uri,
                                             figure_of_count(behind.count, "version").text)
                              : arena_printf(&c->a, "the table is not yet registered in the catalog %s", uri);
    return doctor_prescribe(c, behind, message, fix, err);
}

parka_status doctor_check_views(checkup *c, parka_error *err) {
    const tbl_env *env = &c->table->env;
    if (!c->state->config.is_published) return PARKA_OK;

    pub_head head;
    pub_formats wanted, unfinished;
    const char *uri, *foreign = NULL, *fix = arena_printf(&c->a, "parka publish %s", c->location);
    parka_status rc = pub_head_load(env, &c->a, &head, err);
    if (rc == PARKA_CORRUPT) {
        return doctor_prescribe(c, (finding){.kind = "view_damaged", .count = 1},
                                "the record of the views, " PUB_HEAD_KEY ", is damaged", fix, err);
    }
    TRY(rc);
    TRY(pub_formats_stored(&c->state->config, &wanted, err));
    TRY(pub_find_unfinished(env, &head, &unfinished, err));
    TRY(pub_table_uri(env, &c->a, &uri, err));
    TRY(pub_find_foreign_commit(env, &head, &c->a, &foreign, err));

    TRY(check_side_files(c, &head, fix, err));

    finding behind = {.kind = "view_behind", .count = 1};
    const char *message = describe_lag(c, &head, wanted, foreign ? 0 : unfinished, uri, &behind);
    if (!message || *message) TRY(doctor_prescribe(c, behind, message, fix, err));
    TRY(check_catalog(c, &head, fix, err));
    foreign = text_or(foreign, head.untold_warning);
    return foreign ? doctor_prescribe(c, (finding){.kind = "foreign_view_commit", .count = 1}, foreign, fix, err)
                   : PARKA_OK;
}
