/* An archived instant on its way from one format of the archive to the other. */
#pragma once

#include "table/timeline/action.h"
#include "util/error.h"

typedef struct {
    const char *requested, *completed;
    tl_action action;
    span body, plan; /* Avro containers, as on the active timeline from version 8 on; or empty. */
} tl_archived;

/* The record lasts for the call. */
typedef parka_status tl_archived_fn(void *context, const tl_archived *record, parka_error *err);
