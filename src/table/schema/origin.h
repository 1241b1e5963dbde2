/* Which of a table's fields each field of an edited schema came from.
 *
 * Names cannot tell that: two columns may have swapped theirs, or a new one may have the name of one that was dropped.
 * So before a schema is edited, each struct member is tagged with its place, and the tag goes wherever the member
 * goes. It is kept in `col_field.id`, which a table's schema does not otherwise use. */
#pragma once

#include "column/field.h"

#define ORIGIN_NONE (-1) /* The tag of a field that the edit added. */

static inline int32_t origin_tag_of(size_t place) { return (int32_t)place + 1; }

/* The child of `before` that `member` came from, or COL_ABSENT. A member without a tag goes by its name. */
static inline size_t origin_find(const col_field *before, const col_field *member) {
    if (!member->id) return col_field_find(before, member->name);
    return member->id == ORIGIN_NONE ? COL_ABSENT : (size_t)member->id - 1;
}

/* Tags every field under `parent` with its place, or with `tags` false takes the tags away. */
static inline void origin_mark(col_field *parent, bool tags) {
    for (size_t i = 0; i < parent->num_children; i++) {
        parent->children[i].id = tags ? origin_tag_of(i) : 0;
        origin_mark(&parent->children[i], tags);
    }
}
