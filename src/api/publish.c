/* The public calls for Iceberg and Delta views, and catalogs. */
#include "api/arguments.h"
#include "publish/choice.h"
#include "publish/formats.h"
#include "publish/head.h"
#include "publish/iceberg/iceberg.h"

parka_status parka_table_publish(parka_table *table, const parka_publish_options *options, parka_error *err) {
    parka_publish_options taken;
    API_REQUIRE(table, err);
    TRY(api_read_options(options, &taken, err));
    if (taken.drop && (taken.formats || taken.catalog || taken.name))
        return err_set(err, PARKA_BAD_INPUT, "drop ends all publishing, so it takes no formats, catalog or name");

    parka_error warning = {0};
    publish_request request = {.lock = {.progress = taken.progress, .progress_data = taken.progress_data},
                               .is_thorough = true,
                               .warning = &warning};
    publish_choice choice = {taken.formats, taken.catalog, taken.name};
    parka_status rc = taken.drop ? publish_drop(table, &request, err) : publish_choose(table, choice, &request, err);
    if (warning.code && taken.on_notice) taken.on_notice(taken.notice_data, warning.message);
    return rc;
}

/* A publisher may be between the head and this file, or have crashed there. Readers then still see the one before. */
static parka_status find_metadata_key(const tbl_env *env, const pub_head *head, arena *a, const char **out,
                                      parka_error *err) {
    const pub_commit *commit = &head->commits_of[PUB_ICEBERG];
    io_input *in = NULL;
    if (!commit->num_files) {
        return err_set(err, PARKA_BAD_INPUT,
                       "the table has no Iceberg view; `parka publish TABLE --as iceberg` makes one");
    }
    *out = commit->files[0].key;
    parka_status rc = env->store->ops->open(env->store, *out, &in, err);
    io_close(in);
    return rc == PARKA_NOT_FOUND ? iceberg_find_hinted_key(env, a, out, err) : rc;
}

parka_status parka_table_iceberg_metadata(parka_table *table, char **out_uri, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(out_uri, err);
    arena a = {.mem = table->env.mem};
    buf text = {.mem = a.mem};
    pub_head head;
    const char *table_uri, *key;
    parka_status rc;
    *out_uri = NULL;
    TRY_DONE(pub_head_load(&table->env, &a, &head, err));
    TRY_DONE(find_metadata_key(&table->env, &head, &a, &key, err));
    TRY_DONE(pub_table_uri(&table->env, &a, &table_uri, err));
    if (strcmp(table_uri, head.uri) != 0) {
        rc = err_set(err, PARKA_BAD_INPUT, "the Iceberg view names the files at %s; `parka publish` renews it here",
                     head.uri);
        goto done;
    }
    buf_printf(&text, "%s/%s", table_uri, key);
    rc = api_text_out(&text, out_uri, err);
done:
    arena_clear(&a);
    return rc;
}
