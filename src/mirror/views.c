#include "mirror/views.h"

#include "publish/choice.h"
#include "publish/formats.h"

/* "public.db/orders" is public.orders in a catalog. */
static const char *name_in_catalog(arena *a, const char *folder) {
    const char *slash = strchr(folder, '/');
    return arena_printf(a, "%.*s.%s", (int)(slash - folder - (ptrdiff_t)strlen(".db")), folder, slash + 1);
}

/* Takes out of `formats` those that refuse the table's columns or its path, each with a notice. */
static parka_status keep_fitting(mirror *m, const mirror_target *target, const col_field *schema, target_look *look,
                                 pub_formats *formats, parka_error *err) {
    const char *uri;
    TRY(pub_table_uri(look->state->env, &look->a, &uri, err));
    PUB_FOR_EACH(id, *formats) {
        parka_error why;
        if (!pub_check_schema(PUB_BIT(id), schema, &why) &&
            !pub_refused_at(PUB_BIT(id), &look->state->config, uri, &why))
            continue;
        mirror_notice(m, "%s/%s cannot be published as %s: %s", m->lake, target->folder, pub_format_of(id)->name,
                      why.message);
        *formats &= ~PUB_BIT(id);
    }
    return PARKA_OK;
}

static parka_status choose(mirror *m, const mirror_target *target, const col_field *schema, target_look *look,
                           const publish_request *request, parka_error *err) {
    const tbl_config *config = &look->state->config;
    const char *catalog = m->state.catalog;
    pub_formats wanted, stored;
    TRY(pub_formats_parse(m->state.publish, &wanted, err));
    TRY(pub_formats_stored(config, &stored, err));
    if (wanted && wanted != stored) TRY(keep_fitting(m, target, schema, look, &wanted, err));

    publish_choice choice = {0};
    if (wanted && wanted != stored && !(choice.formats = pub_formats_text(wanted, &look->a))) return err_memory(err);
    bool lacks_catalog = *catalog && !text_equal(catalog, props_get(&config->props, PROP_PUBLISH_CATALOG));
    if (!choice.formats && !lacks_catalog) return PARKA_OK;

    if (*catalog) choice = (publish_choice){choice.formats, catalog, name_in_catalog(&look->a, target->folder)};
    return publish_choose(look->handle, choice, request, err);
}

void views_choose(mirror *m, const mirror_target *target, const col_field *schema, target_look *look) {
    parka_error failure, warning = {0};
    if (choose(m, target, schema, look, &(publish_request){.warning = &warning}, &failure)) warning = failure;
    if (warning.code) mirror_notice(m, "%s/%s cannot be published: %s", m->lake, target->folder, warning.message);
}

parka_status views_make_way(mirror *m, mirror_target *target, const col_field *schema, target_look *look,
                            parka_error *err) {
    pub_formats formats;
    TRY(pub_formats_stored(&look->state->config, &formats, err));
    if (!pub_check_schema(formats, schema, NULL)) return PARKA_OK;

    TRY(keep_fitting(m, target, schema, look, &formats, err));
    publish_choice choice = {.formats = pub_formats_text(formats, &look->a)};
    if (!choice.formats) return err_memory(err);

    /* A choice of nothing is refused, and so is a REST catalog without Iceberg. */
    parka_status rc = publish_choose(look->handle, choice, &(publish_request){0}, err);
    if (rc == PARKA_BAD_INPUT && formats)
        mirror_notice(m, "%s/%s cannot be published: %s", m->lake, target->folder, err->message);
    if (rc == PARKA_BAD_INPUT) rc = publish_drop(look->handle, &(publish_request){0}, err);
    TRY(rc);

    target_look_clear(look);
    return target_look_at(m, target, look, err);
}
