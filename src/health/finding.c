#include "health/finding.h"

#include <inttypes.h>
#include <stdio.h>

parka_status finding_note(arena *a, finding *f, const char *item, uint64_t bytes, parka_error *err) {
    if (!item) return err_memory(err);
    if (!f->items.at) TRY(ARENA_NEW(a, f->items.at, FINDING_MOST_ITEMS, err));
    if (f->items.count < FINDING_MOST_ITEMS) f->items.at[f->items.count++] = item;
    f->count++;
    f->bytes += bytes;
    return PARKA_OK;
}

parka_status findings_add(findings *list, const finding *f, parka_error *err) {
    if (!f->message) return err_memory(err);
    VEC_PUSH(&list->found, *f);
    return VEC_STATUS(&list->found, err);
}

figure figure_of_size(uint64_t bytes) {
    figure out;
    int power = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    if (!power) snprintf(out.text, sizeof out.text, "%" PRIu64 " B", bytes);
    else
        snprintf(out.text, sizeof out.text, "%.1f %ciB", (double)bytes / (double)(1ULL << 10 * power),
                 " KMGTPE"[power]);
    return out;
}

figure figure_of_count(uint64_t count, const char *noun) {
    figure out;
    uint64_t scale = 1;
    while (count / scale >= 1000) scale *= 1000;
    size_t length = (size_t)snprintf(out.text, sizeof out.text, "%" PRIu64, count / scale);
    while ((scale /= 1000))
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, ",%03" PRIu64, count / scale % 1000);
    if (noun) snprintf(out.text + length, sizeof out.text - length, " %s%s", noun, count == 1 ? "" : "s");
    return out;
}
