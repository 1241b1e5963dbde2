/* The XML of a server's answers, read by expat, which is loaded on first use. Attributes are left out. Thread-safe. */
#pragma once

#include "util/text.h"

/* A document's elements lie in one array in the order of their start tags, so each is followed by its descendants. */
typedef struct {
    const char *name;
    const char *text; /* With its entities resolved. "" if the element has children, or never ends. */
    size_t num_descendants;
} xml_element;

typedef struct {
    const xml_element *top; /* Has no name. Its one child, if it has any, is the document's root. */
    bool is_well_formed;
} xml_document;

/* Fails where expat cannot be loaded. A store calls this before its first request, so that it sends none whose answer
 * it could not read. */
parka_status xml_load(parka_error *err);

/* Text that is not XML is no failure, since a proxy may answer anything: the document then holds the elements that
 * came before the fault. The document lives in `a`. */
parka_status xml_parse(arena *a, span text, xml_document *out, parka_error *err);

/* The next descendant of `scope` with that name, or NULL. The search starts behind `after`, unless that is NULL. */
const xml_element *xml_find(const xml_element *scope, const xml_element *after, const char *name);

/* The text of the first descendant with that name; "" if there is none. */
const char *xml_text(const xml_element *scope, const char *name);

/* Milliseconds since 1970, in whole seconds, from "2013-05-24T00:00:00Z". 0 for NULL or other text. */
int64_t xml_parse_time(const char *text);
