/* An input is a container file, or else a schema, a NUL, and bytes that are read as a datum and as a block's records.
 */
#include "format/avro/container.h"
#include "format/avro/rows.h"
#include "format/avro/value.h"
#include "tables.h"

static size_t count_records(span in) {
    size_t count = 0;
    uint32_t size;
    for (span record; cur_be32(&in, &size) && cur_take(&in, size, &record);) count++;
    return count;
}

/* With `first`, the columns before it are skipped. */
static bool read_rows(const avro_schema *schema, col_field columns, size_t first, span in) {
    col_array batch;
    if (first > columns.num_children) return false;
    if (first) columns.children += first;
    columns.num_children -= first;
    CHECK_OK(col_init(test_mem, &columns, &batch, &test_error));
    bool read = fuzz_ok(avro_rows_decode(schema, &in, count_records(in), &batch, &test_error));
    if (read) fuzz_use_array(&batch);
    col_clear(&batch);
    return read;
}

static bool read_bare(arena *a, span input) {
    const avro_schema *schema;
    col_field columns;
    json_t *tree;
    avro_value value;
    if (!fuzz_ok(avro_schema_parse(a, fuzz_take_until(&input, 0), &schema, &test_error))) return false;
    span datum = input, passed = input;
    bool read = fuzz_ok(avro_datum_read(schema, &datum, &tree, &test_error));
    json_decref(tree);
    if (avro_take_value(schema, &passed, 0, &value) && read) assert_int_equal(passed.size, datum.size);
    if (!fuzz_ok(avro_schema_to_field(a, schema, &columns, &test_error))) return read;
    buf formatted = {.mem = test_mem};
    fuzz_ok(avro_schema_from_field(&columns, "t", &formatted, &test_error));
    buf_clear(&formatted);
    read_rows(schema, columns, MAX(columns.num_children, 1) - 1, input);
    return read_rows(schema, columns, 0, input) || read;
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    json_t *tree = NULL;
    bool read = avro_is_container(input) ? fuzz_ok(avro_container_read(test_mem, input, &tree, &test_error))
                                         : read_bare(&a, input);
    json_decref(tree);
    arena_clear(&a);
    return read;
}

static void add_container(fuzz_seeds *seeds, const char *key, span bytes) {
    (void)key;
    if (avro_is_container(bytes)) fuzz_add(seeds, (span){0}, bytes);
}

static void add_rows(fuzz_seeds *seeds, const col_array *rows) {
    buf bytes = {.mem = test_mem};
    const avro_schema *schema;
    CHECK_OK(avro_schema_from_field(rows->field, "t", &bytes, &test_error));
    CHECK_OK(avro_schema_parse(&seeds->a, buf_span(&bytes), &schema, &test_error));
    buf_put_byte(&bytes, 0);
    CHECK_OK(avro_rows_encode(schema, rows, &bytes, &test_error));
    fuzz_add(seeds, (span){0}, buf_span(&bytes));
    buf_clear(&bytes);
}

static void seed(fuzz_seeds *out) {
    const char *const texts[] = {
        sample_json(
            "{'type':'record','name':'n.L','fields':[{'name':'next','type':['null','L'],'default':null}]}%00%02%02%00"),
        sample_json(
            "{'type':'record','name':'r','fields':[{'name':'e','type':{'type':'enum','name':'E','symbols':['a','b']},"
            "'default':'a'},{'name':'f','type':{'type':'array','items':'E'}}]}%00%00%00%00%05%02%01%02%00%00"),
        sample_json("{'type':'map','values':['int','bytes',{'type':'fixed','name':'F','size':1}]}%00%02%02k%04x%00"),
        sample_json("Obj%01%04%16avro.schema%0a'int'%14avro.codec%0edeflate%00sixteen "
                    "bytes...%02%0c%01%01%00%fe%ff%02sixteen bytes..."),
        sample_json("Obj%01%04%16avro.schema%0a'int'%14avro.codec%0csnappy%00sixteen "
                    "bytes...%02%0e%01%00%02%3c%0c%8e%a1sixteen bytes..."),
        sample_json("Obj%01%04%16avro.schema%0a'int'%14avro.codec%12zstandard%00sixteen "
                    "bytes...%02%14%28%b5%2f%fd%20%01%09%00%00%02sixteen bytes..."),
    };
    const col_array *rows = fuzz_rows();
    fuzz_add_texts(out, texts, COUNT_OF(texts));
    add_rows(out, rows);
    for (size_t i = 0; i < rows->num_children; i++) {
        col_field one = {.name = "", .kind = COL_STRUCT, .num_children = 1, .children = &rows->field->children[i]};
        add_rows(out, &(col_array){&one, rows->length, .values.mem = test_mem, .children = &rows->children[i],
                                   .num_children = 1});
    }
    fuzz_each_file(".hoodie/timeline/", 1, add_container, out);
}

const fuzz_target fuzz_avro = {"avro", run, seed, 1500};
