/* Instant times: yyyyMMddHHmmssSSS in the table's zone, which compare as text. */
#pragma once

#include "util/zone.h"

typedef struct {
    char text[PARKA_INSTANT_SIZE];
} tl_time;

typedef struct {
    bool local;             /* The process's own zone. */
    const time_zone *named; /* Otherwise this zone, if it is not NULL. */
    int32_t offset_s;       /* Otherwise this fixed offset east of UTC. */
} tl_zone;

#define TL_UTC ((tl_zone){0})

tl_time tl_time_of_epoch(int64_t epoch_ms, tl_zone zone);
/* False if `time` is not 14 or 17 digits. */
bool tl_time_to_epoch(const char *time, tl_zone zone, int64_t *out_ms);

/* Any form that parka.h lists. The beginning of history is "0". `completion` picks from a commit's two times. */
parka_status tl_time_parse(const char *text, tl_zone zone, bool completion, tl_time *out, parka_error *err);
