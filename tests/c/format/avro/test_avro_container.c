#include <stdlib.h>

#include "format/avro/container.h"
#include "sample.h"

/* Files written by fastavro, of one record: n is 7, and s is a run of z. */
#define FILE_OF(codec, block)                                                                                          \
    "Obj%01%04%14avro.codec" codec "%16avro.schema%e8%01{\"type\": \"record\", \"name\": \"r\", \"fields\": "          \
    "[{\"name\": \"n\", \"type\": [\"int\", \"null\"]}, {\"name\": \"s\", \"type\": \"string\"}]}%00"                  \
    "0123456789abcdef" block "0123456789abcdef"
#define SNAPPY_BLOCK "%026%b0%02%10%00%0e%d8%04z%fe%01%00%fe%01%00%fe%01%00%fe%01%00%aa%01%00"

static const struct {
    const char *bytes;
    size_t run;
} FILES[] = {
    {FILE_OF("%08null", "%02%0a%00%0e%04zz"), 2},
    {FILE_OF("%0edeflate", "%028%ed%c1%c1%00%00%00%08%04%b0%08B%0b%e8(B%8e%a2%df%b6%ea%9d%00%00%00%00%00%ef%0e"), 5000},
    {FILE_OF("%0csnappy", SNAPPY_BLOCK "%a6%9as;"), 300},
    {FILE_OF("%12zstandard", "%02,(%b5/%fd`%8c%12e%00%00(%00%0e%90Nz%01%00%84%d3%03-"), 5000},
};

static const char PLAN[] =
    "{'type':'record','name':'plan','fields':[{'name':'version','type':['int','null'],'default':1},"
    "{'name':'note','type':['null','string'],'default':null},"
    "{'name':'state','type':{'type':'enum','name':'state','symbols':['NEW','DONE']}},"
    "{'name':'metrics','type':{'type':'map','values':['long','double','boolean']},'default':{}},"
    "{'name':'parts','type':{'type':'array','items':'plan'},'default':[]}]}";

static parka_status read_file(span file) {
    json_t *record;
    parka_status rc = avro_container_read(test_mem, file, &record, &test_error);
    json_decref(record);
    return rc;
}

static parka_status write_plan(const char *text, buf *out) {
    json_t *record = json_loads(sample_json(text), 0, NULL);
    parka_status rc = avro_container_write(test_mem, sample_json(PLAN), record, out, &test_error);
    json_decref(record);
    return rc;
}

static parka_status write_only(span text) {
    buf out = {.mem = test_mem};
    parka_status rc = write_plan((const char *)text.at, &out);
    buf_clear(&out);
    return rc;
}

static void every_codec_is_read(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        span file = sample_bytes(FILES[i].bytes);
        json_t *record;
        assert_true(avro_is_container(file));
        CHECK_OK(avro_container_read(test_mem, file, &record, &test_error));
        assert_int_equal(json_integer_value(json_object_get(record, "n")), 7);
        assert_int_equal(json_string_length(json_object_get(record, "s")), FILES[i].run);
        assert_int_equal(strspn(json_string_value(json_object_get(record, "s")), "z"), FILES[i].run);
        json_decref(record);
        sweep_allocations(read_file, file);
        sweep_damage(read_file, file);
    }
}

static void a_file_cut_anywhere_is_an_error(void **state) {
    (void)state;
    span file = sample_bytes(FILES[0].bytes);
    while (file.size--) CHECK_FAILS(read_file(file), PARKA_CORRUPT, "Avro file");
}

static void bad_checksums_and_unknown_codecs_are_errors(void **state) {
    (void)state;
    CHECK_FAILS(read_file(sample_bytes(FILE_OF("%0csnappy", SNAPPY_BLOCK "%a6%9as:"))), PARKA_CORRUPT, "compressed");
    CHECK_FAILS(read_file(sample_bytes(FILE_OF("%0abzip2", "%02%02B"))), PARKA_UNSUPPORTED, "codec 'bzip2'");
}

static void written_records_take_defaults_and_the_first_fitting_branch(void **state) {
    (void)state;
    buf file = {.mem = test_mem};
    json_t *record;
    CHECK_OK(write_plan("{'state':'DONE','metrics':{'a':3,'b':2.0,'c':true,'d':'-Infinity'},"
                        "'parts':[{'version':null,'note':'hi','state':'NEW'}]}",
                        &file));
    span datum = sample_bytes("%00%02%00%02%08%02a%00%06%02b%02%00%00%00%00%00%00%00@%02c%04%01"
                              "%02d%02%00%00%00%00%00%00%f0%ff%00%02%02%02%04hi%00%00%00%00");
    check_bytes((span){file.data + file.size - 16 - datum.size, datum.size}, datum);
    CHECK_OK(avro_container_read(test_mem, buf_span(&file), &record, &test_error));
    char *text = json_dumps(record, JSON_COMPACT);
    assert_string_equal(text,
                        sample_json("{'version':1,'state':'DONE','metrics':{'a':3,'b':2.0,'c':true,'d':'-Infinity'},"
                                    "'parts':[{'note':'hi','state':'NEW','metrics':{},'parts':[]}]}"));
    free(text);
    json_decref(record);
    sweep_damage(read_file, buf_span(&file));
    buf_clear(&file);
}

static void records_that_do_not_fit_are_refused(void **state) {
    (void)state;
    CHECK_FAILS(write_only(span_of_text("{}")), PARKA_BAD_INPUT, "field 'state': the value is missing");
    CHECK_FAILS(write_only(span_of_text("{'state':'OLD'}")), PARKA_BAD_INPUT, "field 'state': the value does not fit");
    CHECK_FAILS(write_only(span_of_text("{'state':'NEW','version':2147483648}")), PARKA_BAD_INPUT, "field 'version'");
    CHECK_FAILS(write_only(span_of_text("{'state':'NEW','nite':'x'}")), PARKA_BAD_INPUT, "a field that plan lacks");
    sweep_allocations(write_only, span_of_text("{'state':'NEW'}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_codec_is_read),
        TEST(a_file_cut_anywhere_is_an_error),
        TEST(bad_checksums_and_unknown_codecs_are_errors),
        TEST(written_records_take_defaults_and_the_first_fitting_branch),
        TEST(records_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
