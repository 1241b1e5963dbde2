/* hoodie.properties, and the partition paths that it describes. */
#include "table/keygen/partition_path.h"
#include "table/timeline/time/writer_zone.h"
#include "tables.h"
#include "util/message/secret.h"

#define MOST_FIELDS 8

static void format_partitions(const tbl_config *config, arena *a) {
    const col_array *rows = fuzz_rows();
    const col_array *columns[MOST_FIELDS];
    size_t count = config->partition_fields.count;
    if (count > MOST_FIELDS || config->why_unformattable) return;
    for (size_t i = 0; i < count; i++) {
        size_t found = col_field_find(rows->field, config->partition_fields.at[i]);
        if (found == COL_ABSENT || col_is_nested(rows->children[found].field)) return;
        columns[i] = &rows->children[found];
    }
    buf path = {.mem = a->mem};
    for (size_t row = 0; row < rows->length; row++, path.size = 0) {
        if (!fuzz_ok(partition_format(config, columns, row, &path, &test_error))) continue;
        for (size_t i = 0; i < count; i++) {
            col_array value;
            bool known;
            CHECK_OK(col_init(a->mem, columns[i]->field, &value, &test_error));
            fuzz_ok(partition_value(config, buf_text(&path), i, &value, &known, &test_error));
            col_clear(&value);
        }
    }
    buf_clear(&path);
}

static void check_printing(const properties *props) {
    buf text = {.mem = test_mem};
    properties back = {.a = props->a};
    props_print(props, &text);
    CHECK_OK(props_parse(&back, buf_span(&text), &test_error));
    assert_int_equal(back.count, props->count);
    for (size_t i = 0; i < back.count; i++) assert_string_equal(back.at[i].value, props->at[i].value);
    buf_clear(&text);
}

/* A value is shown whole unless it has a mask. */
static void check_masking(const properties *props) {
    buf shown = {.mem = test_mem};
    for (size_t i = 0; i < props->count; i++, shown.size = 0) {
        secret_put_shown(&shown, props->at[i].key, props->at[i].value);
        assert_in_range(shown.size, 0, strlen(props->at[i].value) + strlen(SECRET_MASK));
        if (!strchr(buf_text(&shown), '*')) assert_string_equal(buf_text(&shown), props->at[i].value);
    }
    buf_clear(&shown);
}

/* With no instant to look at, the zone comes from Java's comments or from what is stored. */
static void find_zone(const tbl_config *config) {
    tbl_env env = {.mem = test_mem, .clock = clock_system()};
    tbl_state state = {.env = &env, .a.mem = test_mem, .config = *config};
    if (fuzz_ok(writer_zone_follow(&state, &(properties){0}, NULL, &test_error)))
        assert_int_equal(strlen(tl_time_of_epoch(env.clock->now_ms(env.clock), state.config.zone).text), 17);
    arena_clear(&state.a);
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    tbl_config config = {.props.a = &a};
    bool parsed = fuzz_ok(props_parse(&config.props, input, &test_error));
    if (parsed) check_masking(&config.props);
    /* Halves of a surrogate pair that came apart are printed as a whole one. */
    if (parsed && !memmem(input.at, input.size, "\\uD", 3) && !memmem(input.at, input.size, "\\ud", 3))
        check_printing(&config.props);
    bool accepted = parsed && fuzz_ok(config_interpret(&config, &test_error));
    if (accepted) find_zone(&config);
    if (accepted && fuzz_ok(config_check_writable(&config, &test_error))) format_partitions(&config, &a);
    arena_clear(&a);
    return accepted;
}

static void add_file(fuzz_seeds *seeds, const char *key, span bytes) {
    (void)key;
    fuzz_add(seeds, (span){0}, bytes);
}

#define TABLE PROP_NAME "=t\n" PROP_VERSION "=9\n" PROP_KEY_FIELDS "=l\n"
#define TIMED TABLE PROP_KEYGEN "=TIMESTAMP\n" TIME_PATH_PREFIX "output.dateformat=yyyy/MM/dd HH\n" TIME_PATH_PREFIX

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        TABLE PROP_PARTITION_FIELDS " : s,\\\n  day,m\n" PROP_KEYGEN "=COMPLEX\n" PROP_HIVE_STYLE
                                    "=true\n" PROP_URL_ENCODE "=true\n! \\u00e9\nk\\ y \\uD83D\\uDE00\\t",
        TABLE PROP_PARTITION_FIELDS "=day\n" PROP_KEYGEN "=SIMPLE\n" PROP_SLASHED_DATES "=true\n",
        TIMED "timestamp.type=EPOCHMILLISECONDS\n" TIME_PATH_PREFIX "timezone=Europe/Oslo\n" PROP_PARTITION_FIELDS
              "=l\n",
        TIMED "timestamp.type=DATE_STRING\n" TIME_PATH_PREFIX "input.dateformat='oslo',yyyy\n" TIME_PATH_PREFIX
              "timezone=GMT+8:00\n" PROP_PARTITION_FIELDS "=s\n",
        "#Updated at 2025-07-01T19:00:00.1Z\n#Tue Jul 01 12:00:00 PDT 2025\n" TABLE,
        TABLE OPTION_ZONE "=GMT+05:30\n" OPTION_ZONE ".until=4102444800000\n",
        TIMED "timestamp.type=SCALAR\n" PROP_KEYGEN "=CUSTOM\n" PROP_PARTITION_FIELDS "=s:SIMPLE,i:TIMESTAMP\n",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
    fuzz_each_file("hoodie.properties", 2, add_file, out);
}

const fuzz_target fuzz_properties = {"properties", run, seed, 1500};
