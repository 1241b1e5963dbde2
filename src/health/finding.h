/* A finding is one thing that the doctor or verification has to say about a table. parka.h describes its members. */
#pragma once

#include "util/text.h"
#include "util/vec.h"

#define FINDING_MOST_ITEMS 100

typedef struct {
    const char *kind, *message, *fix;
    uint64_t count, bytes;
    text_list items;
} finding;

/* Start as {a, {.mem = mem}}, and clear `found` at the end. The texts live in the arena. */
typedef struct {
    arena *a;
    VEC(finding) found;
} findings;

static inline size_t findings_count(const findings *list) { return list->found.count; }
static inline finding *findings_at(const findings *list, size_t i) { return list->found.at + i; }

/* Counts one more thing that the finding is about. A NULL `item` means that memory ran out, as does a NULL message. */
parka_status finding_note(arena *a, finding *f, const char *item, uint64_t bytes, parka_error *err);
parka_status findings_add(findings *list, const finding *f, parka_error *err);

/* A number as text for people. */
typedef struct {
    char text[48];
} figure;

figure figure_of_size(uint64_t bytes);                    /* 1.2 MiB */
figure figure_of_count(uint64_t count, const char *noun); /* 1,200 files; the noun may be NULL. */
