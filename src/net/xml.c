#include "net/xml.h"

#include <expat.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>

#include "util/library.h"
#include "util/vec.h"

/* clang-format off */
#define EXPAT_FUNCTIONS(X)                                                                                             \
    X(ParserCreate) X(ParserFree) X(Parse) X(StopParser) X(GetErrorCode)                                               \
    X(SetUserData) X(SetElementHandler) X(SetCharacterDataHandler) X(SetStartDoctypeDeclHandler)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(XML_##name) *(name);
    EXPAT_FUNCTIONS(DECLARE)
} expat_functions;

static expat_functions expat;
static bool is_loaded;

static void load(void) {
#define SYMBOL(name) {"XML_" #name, offsetof(expat_functions, name)},
    static const library_symbol symbols[] = {EXPAT_FUNCTIONS(SYMBOL)};
    static const char *const files[] = {"libexpat.so.1", NULL};
    is_loaded = library_load(files, symbols, COUNT_OF(symbols), &expat);
}

parka_status xml_load(parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (is_loaded) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "S3 needs libexpat.so.1, which cannot be loaded; install libexpat1");
}

typedef struct {
    XML_Parser parser;
    arena *a;
    VEC(xml_element) elements;
    VEC(size_t) open; /* The positions of the elements that have not ended, outermost first. */
    buf text;         /* Since the last start tag. */
    bool out_of_memory;
} builder;

static void on_start(void *self, const char *name, const char **attributes) {
    (void)attributes;
    builder *tree = self;
    const char *copy = arena_strdup(tree->a, name);
    VEC_PUSH(&tree->open, tree->elements.count);
    VEC_PUSH(&tree->elements, (xml_element){.name = copy, .text = ""});
    tree->text.size = 0;
    tree->out_of_memory |= !copy || tree->open.failed || tree->elements.failed;
}

static void on_text(void *self, const char *text, int size) { buf_put(&((builder *)self)->text, text, (size_t)size); }

static xml_element *close_innermost(builder *tree) {
    size_t position = tree->open.at[--tree->open.count];
    tree->elements.at[position].num_descendants = tree->elements.count - position - 1;
    return &tree->elements.at[position];
}

static void on_end(void *self, const char *name) {
    (void)name;
    builder *tree = self;
    if (tree->out_of_memory) return;

    xml_element *element = close_innermost(tree);
    if (!element->num_descendants) element->text = arena_strdup(tree->a, buf_text(&tree->text));
    tree->out_of_memory = !element->text || tree->text.failed;
}

/* A document type can define entities that expand without bound, and no store sends one. */
static void on_doctype(void *self, const char *name, const char *system_id, const char *public_id, int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    expat.StopParser(((builder *)self)->parser, XML_FALSE);
}

static parka_status build(builder *tree, span text, xml_document *out, parka_error *err) {
    expat.SetUserData(tree->parser, tree);
    expat.SetElementHandler(tree->parser, on_start, on_end);
    expat.SetCharacterDataHandler(tree->parser, on_text);
    expat.SetStartDoctypeDeclHandler(tree->parser, on_doctype);

    on_start(tree, "", NULL);
    int size = (int)MIN(text.size, INT_MAX);
    out->is_well_formed = expat.Parse(tree->parser, (const char *)text.at, size, XML_TRUE) == XML_STATUS_OK;
    if (tree->out_of_memory || expat.GetErrorCode(tree->parser) == XML_ERROR_NO_MEMORY) return err_memory(err);
    while (tree->open.count) close_innermost(tree);

    xml_element *elements;
    TRY(ARENA_NEW(tree->a, elements, tree->elements.count, err));
    out->top = memcpy(elements, tree->elements.at, tree->elements.count * sizeof *elements);
    return PARKA_OK;
}

parka_status xml_parse(arena *a, span text, xml_document *out, parka_error *err) {
    TRY(xml_load(err));

    /* A slow answer may start with blanks that keep the connection open, and XML allows none before its declaration. */
    while (text.size && *text.at <= ' ') text = (span){text.at + 1, text.size - 1};

    builder tree = {expat.ParserCreate(NULL), a, .elements.mem = a->mem, .open.mem = a->mem, .text.mem = a->mem};
    parka_status rc = tree.parser ? build(&tree, text, out, err) : err_memory(err);
    expat.ParserFree(tree.parser);
    VEC_CLEAR(&tree.elements);
    VEC_CLEAR(&tree.open);
    buf_clear(&tree.text);
    return rc;
}

const xml_element *xml_find(const xml_element *scope, const xml_element *after, const char *name) {
    for (const xml_element *at = (after ? after : scope) + 1; at <= scope + scope->num_descendants; at++) {
        if (!strcmp(at->name, name)) return at;
    }
    return NULL;
}

const char *xml_text(const xml_element *scope, const char *name) {
    const xml_element *found = xml_find(scope, NULL, name);
    return found ? found->text : "";
}

int64_t xml_parse_time(const char *text) {
    struct tm parts = {0};
    const char *zone = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!zone) return 0;
    if (*zone == '.') zone += 1 + text_digits(zone + 1);
    if (*zone && !strptime(zone, "%z", &parts)) return 0;
    int64_t east_s = parts.tm_gmtoff;
    return ((int64_t)timegm(&parts) - east_s) * 1000;
}
