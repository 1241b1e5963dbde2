#include "ingest/kafka/library.h"

#include <dlfcn.h>

#include "os/os.h"
#include "util/library.h"
#include "util/text.h"

#define KAFKA_SYMBOL(name) {"rd_kafka_" #name, offsetof(kafka_library, name)},
#define TOPIC_SYMBOL(name) {"rd_kafka_" #name, offsetof(kafka_library, topics.name)}

parka_status kafka_library_load(kafka_library *out, parka_error *err) {
    static const library_symbol symbols[] = {KAFKA_FUNCTIONS(KAFKA_SYMBOL)};
    static const library_symbol topic_symbols[] = {TOPIC_SYMBOL(TopicCollection_of_topic_names),
                                                   TOPIC_SYMBOL(TopicCollection_destroy),
                                                   TOPIC_SYMBOL(DescribeTopics),
                                                   TOPIC_SYMBOL(DescribeTopics_result_topics),
                                                   TOPIC_SYMBOL(TopicDescription_error),
                                                   TOPIC_SYMBOL(TopicDescription_topic_id),
                                                   TOPIC_SYMBOL(Uuid_base64str)};
    const char *path = text_or(os_trusted_variable("PARKA_LIBRDKAFKA"), "librdkafka.so.1");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "reading Kafka needs librdkafka: install it (apt-get install librdkafka1), or set "
                       "PARKA_LIBRDKAFKA to its path (%s)",
                       dlerror());
    }

    const char *missing = library_find(library, symbols, COUNT_OF(symbols), out);
    if (missing) return err_set(err, PARKA_UNSUPPORTED, "%s is too old: it lacks %s", path, missing);
    out->has_topic_ids = !library_find(library, topic_symbols, COUNT_OF(topic_symbols), out);
    return PARKA_OK;
}
