/* The keys of a secondary index. It has an entry for each live row:
 *
 *   <the column's value, as Java prints it> $ <record key>
 *
 * In both parts a backslash goes before each backslash, dollar sign and NUL. A null value is a NUL alone. The part up
 * to and with the dollar sign is called the prefix. Follows SecondaryIndexKeyUtils in Apache Hudi. */
#pragma once

#include "column/array.h"

/* Whether Hudi lets an index be made of such a column. */
bool mdt_secondary_allows(const col_field *field);
/* Whether parka can format its values. Spark also indexes some other columns, if an option names them. */
bool mdt_secondary_can_format(const col_field *field);
/* Whether the entries that were made for the one type still serve for the other. */
bool mdt_secondary_formats_alike(const col_field *a, const col_field *b);

/* `values` is NULL for a column that the table lacks, whose values count as nulls. */
void mdt_secondary_prefix(const col_array *values, size_t row, buf *out);
void mdt_secondary_key(const col_array *values, size_t row, span record_key, buf *out);

/* Java's releases print some floating-point numbers differently. Those that parka formats as Java 8 to 18 do are
 * formattable, and those that every release prints alike are certain. Values of other types are both. */
bool mdt_secondary_is_formattable(const col_array *values, size_t row);
bool mdt_secondary_is_certain(const col_array *values, size_t row);

/* The whole size for a key that has no dollar sign. */
size_t mdt_secondary_prefix_size(span key);
/* Appends the record key of an entry. */
void mdt_secondary_record_key(span key, buf *out);
