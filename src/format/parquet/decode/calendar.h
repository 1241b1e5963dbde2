/* Spark's legacy calendar. Spark 2, and later ones in the rebase mode LEGACY, store dates before 1582-10-15 as days of
 * the Julian calendar, and timestamps before 1900 with the zone's present offset. The footer says so, and we turn such
 * values into the proleptic Gregorian ones that Spark reads. Follows DataSourceUtils and RebaseDateTime in Spark. */
#pragma once

#include "format/parquet/decode/metadata.h"

#define PQ_SPARK_KEY_PREFIX "org.apache.spark."
#define PQ_SPARK_VERSION_KEY PQ_SPARK_KEY_PREFIX "version"
#define PQ_SPARK_FIRST_PROLEPTIC_VERSION "3.0.0"

/* Sets `legacy_calendar` in the leaves that may hold a value for which the calendars differ. */
parka_status pq_calendar_detect(pq_file *file, parka_error *err);

/* Rebases, in place, values of such a leaf as its column holds them. */
parka_status pq_calendar_rebase(const pq_leaf *leaf, void *values, size_t count, parka_error *err);

/* Whether the calendars may differ on a bound of the leaf, which is PLAIN and whole. */
bool pq_bound_is_ancient(const pq_leaf *leaf, span bound);
