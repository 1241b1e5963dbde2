/* Turns the flat list of nodes that a footer has as its schema into fields and leaves. */
#pragma once

#include "format/parquet/decode/metadata.h"
#include "format/parquet/decode/thrift.h"

/* What a logical type, or failing that a converted type, says that a node is. */
typedef enum {
    PQ_MEANS_NOTHING,
    PQ_MEANS_STRING,
    PQ_MEANS_BYTES,
    PQ_MEANS_MAP,
    PQ_MEANS_LIST,
    PQ_MEANS_DECIMAL,
    PQ_MEANS_DATE,
    PQ_MEANS_TIME,
    PQ_MEANS_TIMESTAMP,
    PQ_MEANS_INTEGER,
    PQ_MEANS_NULL,
    PQ_MEANS_INTERVAL,
    PQ_MEANS_FLOAT16,
    PQ_MEANS_UUID,
    PQ_MEANS_UNKNOWN, /* Newer than this reader: the values are taken as stored, and their order is not known. */
} pq_meaning;

typedef struct {
    pq_meaning meaning;
    col_unit unit;
    bool utc, is_unsigned;
    int32_t bits, precision, scale;
} pq_annotation;

/* The footer lists the nodes of the schema depth first. */
typedef struct {
    const char *name;
    int32_t field_id;
    bool has_type;
    pq_type type;
    size_t type_length, num_children;
    pq_repetition repetition;
    pq_annotation annotation;
    bool keeps_annotation;
    pq_kept_annotation kept; /* Without its field. */
} pq_schema_node;

/* `out->name` is left NULL when out of memory. */
void pq_schema_node_parse(thrift_in *t, thrift_wire_type type, arena *a, pq_schema_node *out);

/* Gives `field` its kind, and `leaf`, which already has its path, the rest of what follows from the node's type.
 * `known_order` then says only that the type has an order. */
parka_status pq_leaf_set_type(const pq_schema_node *node, col_field *field, pq_leaf *leaf, parka_error *err);

/* Fills the file's schema and leaves. */
parka_status pq_schema_build(pq_file *file, const pq_schema_node *nodes, size_t count, parka_error *err);
