#include "mirror/layouts.h"

static size_t find_sent(const pg_layout *layout, const char *name, size_t likely) {
    if (likely < layout->count && !strcmp(layout->at[likely].name, name)) return likely;
    for (size_t i = 0; i < layout->count; i++) {
        if (!strcmp(layout->at[i].name, name)) return i;
    }
    return COL_ABSENT;
}

/* A partition may have its first columns in another order. Any other difference means that columns were altered, even
 * if the catalog has come back to what it was. */
static bool bind_by_name(const table_definition *d, const pg_layout *layout, size_t *sent_at) {
    bool fits = layout->count >= d->num_copied && layout->count <= d->names.count;
    for (size_t i = 0; fits && i < d->names.count; i++) {
        size_t at = sent_at[i] = i < layout->count ? find_sent(layout, d->names.at[i], i) : COL_ABSENT;
        if (i >= layout->count) continue;
        bool may_move = d->is_partitioned && i < d->num_copied;
        fits = at != COL_ABSENT && (at == i || may_move) && layout->at[at].type == d->columns[i].type;
    }
    return fits;
}

/* Takes the layout for the first `num_gone` of the dropped columns, and as many of the others as it has room for. */
static bool fits_by_place(const table_definition *d, const pg_layout *layout, size_t num_gone, size_t *sent_at) {
    size_t num_kept = layout->count - num_gone, kept = 0, gone = 0;
    for (size_t i = 0; i < d->names.count; i++) sent_at[i] = COL_ABSENT;
    for (size_t at = 0; at < layout->count; at++) {
        bool is_gone = gone < num_gone && (kept == num_kept || d->gone[gone].number < d->columns[kept].number);
        if (layout->at[at].type != (is_gone ? d->gone[gone].type : d->columns[kept].type)) return false;
        if (is_gone) gone++;
        else sent_at[kept++] = at;
    }
    return true;
}

static bool bind_by_place(const table_definition *d, const pg_layout *layout, size_t *sent_at) {
    size_t chosen = COL_ABSENT;
    for (size_t num_gone = 0; num_gone <= MIN(d->num_gone, layout->count); num_gone++) {
        size_t num_kept = layout->count - num_gone;
        if (num_kept < d->num_copied || num_kept > d->names.count) continue;
        if (num_gone && num_gone < d->num_gone) return false; /* Nothing tells which of them it still had. */
        if (!fits_by_place(d, layout, num_gone, sent_at)) continue;
        if (chosen != COL_ABSENT) return false;
        chosen = num_gone;
    }
    return chosen != COL_ABSENT && fits_by_place(d, layout, chosen, sent_at);
}

bool layout_bind(const table_definition *d, const pg_layout *layout, pg_lsn commit_lsn, size_t *sent_at) {
    return d->was_altered && commit_lsn < d->settles_at ? bind_by_place(d, layout, sent_at)
                                                        : bind_by_name(d, layout, sent_at);
}
