/* The public functions of an ingest. They check the options, open the sink, and run the source that the options
 * name. */
#include "api/arguments.h"
#include "ingest/folder/source.h"
#include "ingest/kafka/source.h"
#include "ingest/retry.h"
#include "ingest/supervisor.h"
#include "table/checkpoint/checkpoint.h"

#define LONGEST_TOPIC_NAME 249
#define DEFAULT_COMMIT_EVERY_MS 30000
#define MOST_COMMIT_EVERY_MS (UINT64_C(1) << 50)

typedef struct {
    parka_open_options open_options;
    parka_ingest_options options;
    parka_table *table;
    ingest_sink sink;
    bool is_status;
    parka_error error; /* The steps read each other's messages, so they need one whatever the caller gave. */
} ingest_call;

/* Kafka's own rule, on which the format of offsets relies. */
static bool is_topic_name(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return *name && strlen(name) <= LONGEST_TOPIC_NAME && !name[strspn(name, allowed)];
}

static const char *options_fault(const parka_ingest_options *options, bool needs_source) {
    const char *source = text_or(options->kafka, options->folder); /* A retry reads neither. */
    if ((options->kafka && options->folder) || (!source && needs_source && !options->retry_quarantine))
        return "an ingest reads either Kafka or a folder; name one of them";
    if (source && !*source) return "the source to ingest is empty text";
    if (options->kafka && !options->topic) return "reading Kafka needs a topic";
    if (!options->folder && options->topic && !is_topic_name(options->topic))
        return "a topic's name has only letters, digits, '.', '_' and '-'";
    if (options->folder && (options->topic || options->num_kafka_options || options->skip_lost))
        return "a folder has no topic, Kafka options or lost offsets";
    if (options->folder && (options->schema_registry || options->unavailable_value))
        return "a folder has no schema registry or unavailable value";
    if (options->name && !*options->name) return "the checkpoint's name is empty";
    if (options->commit_every_ms > MOST_COMMIT_EVERY_MS) return "the time between commits is too long";
    return (unsigned)options->on_error > PARKA_ON_ERROR_QUARANTINE ? "on_error is neither stop nor quarantine" : NULL;
}

static parka_status begin_call(ingest_call *call, const char *uri, const parka_layout *layout,
                               const parka_open_options *open_options, const parka_ingest_options *options) {
    parka_error *err = &call->error;
    API_REQUIRE(options, err);
    TRY(api_read_options(options, &call->options, err));
    options = &call->options;

    const char *fault = options_fault(options, !call->is_status);
    if (fault) return err_set(err, PARKA_BAD_INPUT, "%s", fault);
    if (!options->commit_every_ms) call->options.commit_every_ms = DEFAULT_COMMIT_EVERY_MS;
    TRY(api_read_options(open_options, &call->open_options, err));
    TRY(api_new_handle(uri, open_options, layout, &call->table, err));
    const char *source =
        options->topic ? arena_printf(&call->table->a, CHECKPOINT_KAFKA "%s", options->topic) : FOLDER_SOURCE;
    if (!source) return err_memory(err);
    return sink_init(call->table, &call->open_options, &call->options, source, &call->sink, err);
}

static parka_status end_call(ingest_call *call, parka_status rc, parka_error *err) {
    sink_close(&call->sink);
    tbl_handle_release(call->table);
    return rc ? err_set(err, rc, "%s", call->error.message) : PARKA_OK;
}

static parka_status run_source(ingest_sink *sink, parka_error *err) {
    const parka_ingest_options *options = sink->options;
    if (options->retry_quarantine) TRY(retry_run(sink, err));

    bool reads_source = !options->retry_quarantine || (options->once && (options->kafka || options->folder));
    return reads_source ? (options->kafka ? kafka_source_run : folder_source_run)(sink, err) : PARKA_OK;
}

static parka_status find_lag(ingest_call *call, int64_t *out) {
    call->options.once = true;
    call->options.job = NULL;
    return (call->options.kafka ? kafka_source_lag : folder_source_lag)(&call->sink, out, &call->error);
}

parka_status parka_ingest(const char *uri, const parka_layout *layout, const parka_open_options *open_options,
                          const parka_ingest_options *options, parka_ingest_totals *out, parka_error *err) {
    ingest_call call = {0};
    parka_status rc = begin_call(&call, uri, layout, open_options, options);
    if (!rc) rc = supervisor_run(&call.sink, run_source, &call.error);
    if (out) *out = call.sink.totals;
    return end_call(&call, rc, err);
}

parka_status parka_ingest_lag(const char *uri, const parka_open_options *open_options,
                              const parka_ingest_options *options, int64_t *out, parka_error *err) {
    API_REQUIRE(out, err);
    ingest_call call = {0};
    parka_status rc = begin_call(&call, uri, NULL, open_options, options);
    if (!rc && !call.options.kafka && !call.options.folder)
        rc = err_set(&call.error, PARKA_BAD_INPUT, "the lag is of Kafka or a folder; name one of them");
    if (!rc) rc = sink_load_checkpoint(&call.sink, &call.error);
    if (!rc) rc = find_lag(&call, out);
    return end_call(&call, rc, err);
}

static parka_status describe_ingests(ingest_call *call, char **out_json) {
    ingest_sink *sink = &call->sink;
    parka_error *err = &call->error;
    bool has_source = call->options.kafka || call->options.folder;
    TRY(has_source ? sink_load_checkpoint(sink, err) : sink_look_at_table(sink, err));
    if (!sink->state)
        return err_set(err, PARKA_NOT_FOUND, "there is no table at %s, so no ingest has committed there",
                       sink->table->env.store->uri);

    int64_t lag = -1;
    if (has_source) TRY(find_lag(call, &lag));
    buf text = {.mem = sink->a.mem};
    parka_status rc = supervisor_status(sink, lag, &text, err);
    if (!rc) return api_text_out(&text, out_json, err);
    buf_clear(&text);
    return rc;
}

parka_status parka_ingest_status(const char *uri, const parka_open_options *open_options,
                                 const parka_ingest_options *options, char **out_json, parka_error *err) {
    static const parka_ingest_options no_source = PARKA_INGEST_OPTIONS_INIT;
    API_REQUIRE(out_json, err);
    *out_json = NULL;
    ingest_call call = {.is_status = true};
    parka_status rc = begin_call(&call, uri, NULL, open_options, options ? options : &no_source);
    if (!rc) rc = describe_ingests(&call, out_json);
    return end_call(&call, rc, err);
}
