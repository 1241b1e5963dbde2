/* The one rule that decides between two versions of a key. Deduplicating a batch, tagging a write and merging a
 * slice all go by it. */
#pragma once

#include "column/keys/sortable.h"

typedef struct {
    const col_array *orders; /* NULL for a version that goes by commit order alone. */
    size_t row;              /* Where `orders` has its ordering value. */
} key_version;

/* The greater ordering value wins, and a tie goes to the later write. */
static inline bool version_wins(key_version later, key_version earlier) {
    return !later.orders || !earlier.orders || !col_sortable_less(later.orders, later.row, earlier.orders, earlier.row);
}
