/* What the schema history says of names: whether one has always meant the same field. Other engines, the metadata
 * table's statistics and the Delta view all go by names. */
#include <strings.h>

#include "table/schema/schema.h"

/* As readers match names: exactly, or else in any case. */
static const id_node *holder_of(const id_node *parent, const char *name, size_t likely) {
    const id_node *found = id_node_named_near(parent, name, likely);
    for (size_t i = 0; !found && i < parent->num_children; i++) {
        if (parent->children[i].name && !strcasecmp(parent->children[i].name, name)) found = &parent->children[i];
    }
    return found;
}

/* Whether a name of `now` meant another field `then`. With `or_renamed`, also whether a field had another name. */
static bool names_differ(const id_node *now, const id_node *then, bool or_renamed) {
    for (size_t i = 0; i < now->num_children; i++) {
        const id_node *member = &now->children[i], *same = i < then->num_children ? &then->children[i] : NULL;
        if (member->name) {
            const id_node *holder = holder_of(then, member->name, i);
            same = id_node_with_id_near(then, member->id, i);
            if (holder != same && (holder || or_renamed)) return true;
        }
        if (same && names_differ(member, same, or_renamed)) return true;
    }
    return false;
}

bool schema_history_moves_names(const schema_history *history) {
    for (const schema_version *then = history->at; then < history->at + history->count; then++) {
        if (then->from < history->current->from && names_differ(&history->current->root, &then->root, true))
            return true;
    }
    return false;
}

bool schema_history_reuses_names(const schema_history *history) {
    const schema_version *end = history->at + history->count;
    for (const schema_version *later = history->at; later < end; later++) {
        for (const schema_version *then = history->at; then < end; then++) {
            if (then->from < later->from && names_differ(&later->root, &then->root, false)) return true;
        }
    }
    return false;
}

name_tenure schema_name_tenure(const schema_history *history, const char *column) {
    const id_node *own = history ? id_node_named(&history->current->root, column) : NULL;
    if (!own) return (name_tenure){.is_constant = !history, .sole_from = history ? INT64_MAX : 0};

    const schema_version *end = history->at + history->count;
    name_tenure tenure = {.is_constant = true};
    int64_t last_rival = -1;
    for (const schema_version *version = history->at; version < end; version++) {
        const id_node *holder = holder_of(&version->root, column, 0), *same = id_node_with_id(&version->root, own->id);
        tenure.is_constant &= holder == same;
        if (holder && holder != same) last_rival = MAX(last_rival, version->from);
    }

    if (last_rival >= 0) tenure.sole_from = INT64_MAX;
    for (const schema_version *version = history->at; last_rival >= 0 && version < end; version++) {
        if (version->from > last_rival) tenure.sole_from = MIN(tenure.sole_from, version->from);
    }
    return tenure;
}

static bool describes(const id_node *node, const col_field *field, size_t likely) {
    if (col_is_repeated(field)) {
        const id_node *item = node->num_children ? node->children : NULL;
        if (item && field->kind == COL_MAP) item = item->num_children == 2 ? &item->children[1] : NULL;
        return item && describes(item, col_item(field), 0);
    }
    for (size_t i = 0; i < field->num_children; i++) {
        const id_node *member = id_node_named_near(node, field->children[i].name, likely + i);
        if (!member || !describes(member, &field->children[i], 0)) return false;
    }
    return true;
}

bool schema_history_describes(const schema_history *history, const col_field *columns) {
    return !history->is_first && describes(&history->current->root, columns, META_COUNT);
}
