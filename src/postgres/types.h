/* Chooses how a column of PostgreSQL's is kept in Hudi: in the type that holds each of its values exactly, and
 * otherwise as PostgreSQL's text. */
#pragma once

#include "postgres/catalog.h"
#include "postgres/values.h"

pg_form pg_choose_form(const pg_catalog *catalog, const pg_column *column);
/* The form in which any column can be kept. */
pg_form pg_text_form(const pg_catalog *catalog);

/* The labels of an enum, or of a domain over one, oldest first. Empty for any other type. */
text_list pg_labels_of(const pg_catalog *catalog, uint32_t type);

/* A hash of what the text of a type's values depends on, such as the members of a composite type. An ALTER TYPE changes
 * such texts without changing a row. The labels that pg_labels_of gives are left out. */
uint64_t pg_type_shape(const pg_catalog *catalog, uint32_t type);

uint64_t pg_hash_texts(text_list texts, uint64_t seed);
