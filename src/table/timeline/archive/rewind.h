/* Which archived instants a restore takes out of the archive. */
#pragma once

#include "table/timeline/time/instant_time.h"
#include "util/text.h"

typedef struct {
    const char *target;  /* The requested time of the commit that the table returns to. */
    text_list discarded; /* Sorted. A commit that began before the target and completed after it is among them. */
} tl_rewind;

static inline bool tl_rewind_discards(const tl_rewind *rewind, span requested) {
    tl_time time = {""};
    const char *key = time.text;
    if (requested.size) memcpy(time.text, requested.at, MIN(requested.size, sizeof time.text - 1));
    return rewind->discarded.count &&
           bsearch(&key, rewind->discarded.at, rewind->discarded.count, sizeof key, text_order);
}

static inline bool tl_rewind_keeps(const tl_rewind *rewind, span requested) {
    return span_compare(requested, span_of_text(rewind->target)) < 0 && !tl_rewind_discards(rewind, requested);
}

/* Every instant that was requested before this time stays. */
static inline const char *tl_rewind_earliest(const tl_rewind *rewind) {
    bool discards_earlier = rewind->discarded.count && strcmp(rewind->discarded.at[0], rewind->target) < 0;
    return discards_earlier ? rewind->discarded.at[0] : rewind->target;
}
