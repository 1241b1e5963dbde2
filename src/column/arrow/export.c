/* Schemas and arrays on their way out. Each node owns one block, so a consumer may move any child away. */
#include <stdio.h>

#include "column/arrow/arrow.h"
#include "column/bits.h"
#include "column/text/parse.h"
#include "column/text/uuid.h"
#include "column/vector.h"

#define FORMAT_SIZE 32

/* A count, and then each key and value after its size, in little-endian int32s. */
static const char UUID_METADATA[] = "\2\0\0\0"
                                    "\24\0\0\0ARROW:extension:name\12\0\0\0arrow.uuid"
                                    "\30\0\0\0ARROW:extension:metadata\0\0\0\0";

static void put_arrow_format(const col_field *field, char text[FORMAT_SIZE]) {
    static const char *const PLAIN[] = {[COL_NULL] = "n",   [COL_BOOL] = "b",   [COL_INT32] = "i",  [COL_FLOAT] = "f",
                                        [COL_DOUBLE] = "g", [COL_DATE] = "tdD", [COL_STRING] = "u", [COL_BINARY] = "z",
                                        [COL_LIST] = "+l",  [COL_MAP] = "+m",   [COL_STRUCT] = "+s"};
    char unit = "mun"[field->unit];
    static const col_field uuid_bytes = {.kind = COL_FIXED, .width = UUID_BYTES};
    if (field->uuid) field = &uuid_bytes;
    switch (field->kind) {
    case COL_INT64: (void)snprintf(text, FORMAT_SIZE, field->duration ? "tD%c" : "l", unit); break;
    case COL_DECIMAL: (void)snprintf(text, FORMAT_SIZE, "d:%d,%d", field->precision, field->scale); break;
    case COL_TIME: (void)snprintf(text, FORMAT_SIZE, "tt%c", unit); break;
    case COL_TIMESTAMP: (void)snprintf(text, FORMAT_SIZE, "ts%c:%s", unit, field->utc ? "UTC" : ""); break;
    case COL_FIXED:
        if (col_is_vector(field)) (void)snprintf(text, FORMAT_SIZE, "+w:%d", vector_dimension(field));
        else (void)snprintf(text, FORMAT_SIZE, "w:%d", field->width);
        break;
    default: (void)snprintf(text, FORMAT_SIZE, "%s", PLAIN[field->kind]); break;
    }
}

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    mem_free(schema->private_data);
    schema->release = NULL;
}

/* The block holds: children | pointers to them | format | name. */
static parka_status export_field(mem_pool *mem, const col_field *field, bool is_entry, struct ArrowSchema *out,
                                 parka_error *err) {
    size_t count = field->num_children + col_is_vector(field), name_size = (field->name ? strlen(field->name) : 0) + 1;
    struct ArrowSchema *children =
        mem_zalloc(mem, 1, count * (sizeof *children + sizeof(void *)) + FORMAT_SIZE + name_size);
    if (!children) return err_memory(err);
    struct ArrowSchema **pointers = (struct ArrowSchema **)(void *)(children + count);
    char *format = (char *)(pointers + count), *name = format + FORMAT_SIZE;
    put_arrow_format(field, format);
    if (field->name) memcpy(name, field->name, name_size);
    for (size_t i = 0; i < count; i++) pointers[i] = &children[i];
    *out = (struct ArrowSchema){.format = format,
                                .name = name,
                                .metadata = field->uuid ? UUID_METADATA : NULL,
                                .flags = field->nullable || field->kind == COL_NULL ? ARROW_FLAG_NULLABLE : 0,
                                .n_children = (int64_t)count,
                                .children = pointers,
                                .release = release_schema,
                                .private_data = children};
    if (col_is_vector(field)) {
        static const char *const formats[] = {[1] = "c", [sizeof(float)] = "f", [sizeof(double)] = "g"};
        /* It is nullable, as pyarrow's and Polars' own are, so that the types compare equal. */
        *children = (struct ArrowSchema){formats[field->scale], "element", .flags = ARROW_FLAG_NULLABLE,
                                         .release = release_schema};
        return PARKA_OK;
    }

    for (size_t i = 0; i < count; i++) {
        col_field child = field->children[i];
        if (col_is_repeated(field)) child.name = field->kind == COL_LIST ? "element" : "entries";
        if (is_entry) child.name = i ? "value" : "key";
        if (field->kind == COL_MAP || (is_entry && i == 0)) child.nullable = false;
        TRY(export_field(mem, &child, field->kind == COL_MAP, &children[i], err));
    }
    return PARKA_OK;
}

parka_status col_schema_export(mem_pool *mem, const col_field *field, struct ArrowSchema *out, parka_error *err) {
    *out = (struct ArrowSchema){0};
    parka_status rc = export_field(mem, field, false, out, err);
    if (rc && out->release) out->release(out);
    return rc;
}

typedef struct {
    void *owned[3];
    const void *buffers[3];
    struct ArrowArray children[]; /* Then pointers to them. */
} array_block;

static void release_array(struct ArrowArray *array) {
    array_block *block = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        if (block->children[i].release) block->children[i].release(&block->children[i]);
    for (size_t i = 0; i < COUNT_OF(block->owned); i++) mem_free(block->owned[i]);
    mem_free(block);
    array->release = NULL;
}

static void move_buffer(buf *from, struct ArrowArray *out) {
    static const col_decimal NOTHING = 0; /* Some consumers cannot take a NULL buffer, even an empty one. */
    array_block *block = out->private_data;
    block->owned[out->n_buffers] = from->data;
    block->buffers[out->n_buffers++] = from->data ? (const void *)from->data : &NOTHING;
    *from = (buf){.mem = from->mem};
}

static void move_buffers(col_array *array, struct ArrowArray *out) {
    const col_field *field = array->field;
    if (field->kind == COL_NULL) return;
    if (out->null_count) {
        col_bits_pack(array->valid.data, array->length, array->valid.data);
        move_buffer(&array->valid, out);
    }
    out->n_buffers = 1;
    if (field->kind == COL_BOOL && array->length) col_bits_pack(array->values.data, array->length, array->values.data);
    if ((col_is_bytes(field) && !field->uuid) || col_is_repeated(field)) move_buffer(&array->offsets, out);
    if (!col_is_nested(field) && !col_is_vector(field)) move_buffer(&array->values, out);
}

/* The bytes of vectors are laid out as Arrow's elements already. */
static parka_status export_elements(col_array *vectors, struct ArrowArray *out, parka_error *err) {
    array_block *block = mem_zalloc(col_mem(vectors), 1, sizeof *block);
    if (!block) return err_memory(err);
    *out = (struct ArrowArray){.length = (int64_t)vectors->length * vector_dimension(vectors->field),
                               .n_buffers = 1,
                               .buffers = block->buffers,
                               .release = release_array,
                               .private_data = block};
    move_buffer(&vectors->values, out);
    return PARKA_OK;
}

/* Leaves 16 bytes for each row in `values`, which the offsets then no longer describe. */
static parka_status pack_uuids(col_array *array, parka_error *err) {
    buf packed = {.mem = col_mem(array)};
    buf_fill(&packed, 0, array->length * UUID_BYTES);
    parka_status rc = buf_status(&packed, err);
    for (size_t row = 0; !rc && row < array->length; row++) {
        if (col_is_null(array, row) || uuid_parse(col_bytes_at(array, row), packed.data + row * UUID_BYTES)) continue;
        parse_refuse(array->field, col_bytes_at(array, row), err);
        rc = err_wrap(err, PARKA_BAD_INPUT, "column '%s'", array->field->name);
    }

    buf_clear(rc ? &packed : &array->values);
    if (!rc) array->values = packed;
    return rc;
}

static parka_status export_array(col_array *array, size_t parent_nulls, struct ArrowArray *out, parka_error *err) {
    if (array->field->uuid && array->field->kind == COL_STRING) TRY(pack_uuids(array, err));

    size_t count = array->num_children + col_is_vector(array->field);
    array_block *block =
        mem_zalloc(col_mem(array), 1, sizeof *block + count * (sizeof(struct ArrowArray) + sizeof(void *)));
    if (!block) return err_memory(err);
    struct ArrowArray **pointers = (struct ArrowArray **)(void *)(block->children + count);
    /* Arrow's validators want no nulls in a required member, even where its struct is null. */
    bool hidden = !array->field->nullable && array->field->kind != COL_NULL && array->null_count == parent_nulls;
    *out = (struct ArrowArray){.length = (int64_t)array->length,
                               .null_count = hidden ? 0 : (int64_t)array->null_count,
                               .n_children = (int64_t)count,
                               .buffers = block->buffers,
                               .children = pointers,
                               .release = release_array,
                               .private_data = block};
    move_buffers(array, out);
    for (size_t i = 0; i < count; i++) {
        pointers[i] = &block->children[i];
        if (col_is_vector(array->field)) return export_elements(array, pointers[i], err);
        TRY(export_array(&array->children[i], array->field->kind == COL_STRUCT ? array->null_count : 0, pointers[i],
                         err));
    }
    return PARKA_OK;
}

parka_status col_array_export(col_array *array, struct ArrowArray *out, parka_error *err) {
    *out = (struct ArrowArray){0};
    parka_status rc = export_array(array, 0, out, err);
    if (rc && out->release) out->release(out);
    col_clear(array);
    return rc;
}
