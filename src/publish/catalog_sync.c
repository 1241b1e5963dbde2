#include "publish/catalog_sync.h"

static parka_status refuse(parka_error *err) { return err_set(err, PARKA_UNSUPPORTED, "catalogs are not supported"); }

parka_status pub_catalog_check(const char *uri, const char *name, pub_formats formats, parka_error *err) {
    (void)uri, (void)name, (void)formats;
    return refuse(err);
}

parka_status pub_catalog_follow(parka_table *table, const tbl_state *state, pub_head *head, bool has_asked, arena *a,
                                const char **warning, parka_error *err) {
    (void)table, (void)state, (void)head, (void)has_asked, (void)a, (void)warning;
    return refuse(err);
}

parka_status pub_catalog_leave(parka_table *table, const tbl_state *state, arena *a, parka_error *err) {
    (void)table, (void)state, (void)a;
    return refuse(err);
}
