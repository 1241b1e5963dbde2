#include "format/avro/schema.h"
#include "format/log/block.h"
#include "sample.h"

#define RECORD(fields) "{'type':'record','name':'r','namespace':'n','fields':[" fields "]}"
#define COLUMN(type) RECORD("{'name':'a','type':" type "}")

static const char RICH[] =
    RECORD("{'name':'e','type':{'type':'enum','name':'suit','namespace':'x.y','symbols':['A','B']},'default':'B'},"
           "{'name':'again','type':['null','x.y.suit'],'default':null},"
           "{'name':'rate','type':['double','null'],'default':0.1},"
           "{'name':'id','type':{'type':'string','logicalType':'uuid'}},"
           "{'name':'d','type':{'type':'fixed','name':'money','namespace':'n','size':9,'logicalType':'decimal','"
           "precision':5,'scale':2}},"
           "{'name':'m','type':{'type':'map','values':{'type':'array','items':'n.money'}},'default':{}},"
           "{'name':'t','type':{'type':'long','logicalType':'local-timestamp-millis'}}");

static parka_status to_field(arena *a, span json, col_field *out) {
    const avro_schema *schema;
    TRY(avro_schema_parse(a, json, &schema, &test_error));
    return avro_schema_to_field(a, schema, out, &test_error);
}

static parka_status read_only(span json) {
    arena a = {.mem = test_mem};
    col_field field;
    parka_status rc = to_field(&a, json, &field);
    arena_clear(&a);
    return rc;
}

static parka_status read_and_format(span json) {
    arena a = {.mem = test_mem};
    buf out = {.mem = test_mem};
    col_field field;
    parka_status rc = to_field(&a, json, &field);
    if (!rc) rc = avro_schema_from_field(&field, "t", &out, &test_error);
    if (!rc) assert_string_equal(buf_text(&out), (const char *)json.at);
    buf_clear(&out);
    arena_clear(&a);
    return rc;
}

static span json_of(const char *text) { return span_of_text(sample_json(text)); }

static void types_map_to_columns(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {COLUMN("{'type':'int'}"), "int32"},
        {COLUMN("{'type':'int','logicalType':'time-millis'}"), "time[ms]"},
        {COLUMN("{'type':'long','logicalType':'timestamp-nanos'}"), "timestamp[ns, UTC]"},
        {COLUMN("{'type':'long','logicalType':'date'}"), "int64"},
        {COLUMN("{'type':'long','logicalType':'novel'}"), "int64"},
        {COLUMN("{'type':'bytes','logicalType':'decimal','precision':4}"), "decimal(4,0)"},
        {COLUMN("{'type':'bytes','logicalType':'decimal','precision':4,'scale':5}"), "binary"},
        {COLUMN("[{'type':'fixed','name':'f','size':3},'null']"), "fixed(3)"},
        {COLUMN("{'type':'map','values':['null',{'type':'array','items':'float'}]}"), "map<string, list<float>>"},
    };
    arena a = {.mem = test_mem};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        col_field field = {0};
        char text[COL_TYPE_TEXT_SIZE];
        CHECK_OK(to_field(&a, json_of(CASES[i][0]), &field));
        assert_string_equal(col_type_text(field.children, text), CASES[i][1]);
    }
    arena_clear(&a);
}

static void bad_schemas_are_refused(void **state) {
    (void)state;
    CHECK_FAILS(read_only(json_of("{")), PARKA_CORRUPT, "not JSON");
    CHECK_FAILS(read_only(json_of("'int'")), PARKA_CORRUPT, "not a record");
    CHECK_FAILS(read_only(json_of(COLUMN("'thing'"))), PARKA_CORRUPT, "field 'a': the type 'thing' is not defined");
    CHECK_FAILS(read_only(json_of(COLUMN(RECORD("")))), PARKA_CORRUPT, "'n.r' is defined twice");
    CHECK_FAILS(read_only(json_of(COLUMN("['null',['int']]"))), PARKA_CORRUPT, "a union holds a union");
    CHECK_FAILS(read_only(json_of(COLUMN("['int','string']"))), PARKA_UNSUPPORTED, "column 'a' is a union");
    CHECK_FAILS(
        read_only(json_of(COLUMN("{'type':'record','name':'node','fields':[{'name':'next','type':['null','node']}]}"))),
        PARKA_UNSUPPORTED, "column 'a' has a recursive type");
    CHECK_FAILS(read_only(json_of(COLUMN("{'type':'bytes','logicalType':'decimal','precision':39}"))),
                PARKA_UNSUPPORTED, "column 'a' is a decimal of more than 38");
}

static void names_cannot_make_a_schema_explode(void **state) {
    (void)state;
    buf text = {.mem = test_mem};
    for (int i = 40; i > 0; i--) buf_printf(&text, "{'type':'record','name':'r%d','fields':[{'name':'a','type':", i);
    buf_put_text(&text, "{'type':'record','name':'r0','fields':[{'name':'a','type':'int'}]}");
    for (int i = 0; i < 40; i++) buf_printf(&text, "},{'name':'b','type':'r%d'}]}", i);
    CHECK_FAILS(read_only(json_of(buf_text(&text))), PARKA_UNSUPPORTED, "limit of 1000000 types");
    buf_clear(&text);
}

static void names_defaults_and_logical_types_are_kept(void **state) {
    (void)state;
    sweep_allocations(read_and_format, json_of(RICH));
    sweep_damage(read_only, json_of(RICH));
}

static void forget_avro(col_field *field) {
    field->avro_name = field->avro_default = NULL;
    field->from_avro = false;
    field->width = 0;
    for (size_t i = 0; i < field->num_children; i++) forget_avro(&field->children[i]);
}

static void new_schemas_are_formatted_as_spark_does(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    buf ours = {.mem = test_mem};
    log_block block;
    col_field field = {0};
    CHECK_OK(log_block_next(sample_file("golden/all_types.avro_block"), &(uint64_t){0}, &block, &test_error));
    span theirs = block.header[LOG_KEY_SCHEMA];
    CHECK_OK(to_field(&a, theirs, &field));
    forget_avro(&field);
    CHECK_OK(avro_schema_from_field(&field, "mor_all_types", &ours, &test_error));
    const char *spark = arena_strndup(&a, theirs.at, theirs.size), *first_user_column = "{\"name\":\"id\"";
    assert_memory_equal(buf_text(&ours), spark, (size_t)(strchr(spark, '[') - spark));
    assert_string_equal(strstr(buf_text(&ours), first_user_column), strstr(spark, first_user_column));
    buf_clear(&ours);
    arena_clear(&a);
}

static void check_formatting(const col_field *field, const char *table, const char *part) {
    buf out = {.mem = test_mem};
    CHECK_OK(avro_schema_from_field(field, table, &out, &test_error));
    if (!strstr(buf_text(&out), sample_json(part))) fail_msg("%s lacks %s", buf_text(&out), part);
    CHECK_OK(read_only(buf_span(&out)));
    buf_clear(&out);
}

static void a_repeated_type_is_defined_once(void **state) {
    (void)state;
    col_field *change = sample_type("struct<before: struct<d: decimal(9,2)>, after: struct<d: decimal(9,2)>>");
    change->children[0].avro_name = change->children[1].avro_name = "hoodie.t.t_record";
    check_formatting(change, "t", "{'name':'after','type':['null','hoodie.t.t_record_2']");
    change->avro_name = "hoodie.t.CDC";
    check_formatting(change, "t", "{'name':'after','type':['null','hoodie.t.t_record']");
    change->children[1].children->nullable = false;
    check_formatting(change, "t", "{'name':'after','type':['null',{'type':'record','name':'t_record_2'");
}

static void table_names_are_masked(void **state) {
    (void)state;
    check_formatting(sample_type("struct<a: int32>"), "9 caf\xc3\xa9-1",
                     "'name':'____caf____1_record','namespace':'hoodie.____caf____1'");
}

static void what_avro_cannot_hold_is_refused_by_name(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"struct<s: struct<unit price: int32>>", "column 's.unit price' has a name"},
        {"struct<1st: int32>", "column '1st' has a name"},
        {"struct<t: list<timestamp[ns]>>", "column 't.element' is in nanoseconds"},
        {"struct<m: map<int32, int32>>", "column 'm' is a map whose keys"},
    };
    buf out = {.mem = test_mem};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        CHECK_FAILS(avro_schema_from_field(sample_type(CASES[i][0]), "t", &out, &test_error), PARKA_UNSUPPORTED,
                    CASES[i][1]);
    buf_clear(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(types_map_to_columns),
        TEST(bad_schemas_are_refused),
        TEST(names_cannot_make_a_schema_explode),
        TEST(names_defaults_and_logical_types_are_kept),
        TEST(new_schemas_are_formatted_as_spark_does),
        TEST(a_repeated_type_is_defined_once),
        TEST(table_names_are_masked),
        TEST(what_avro_cannot_hold_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
