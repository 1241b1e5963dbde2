#include "ingest/kafka/library.h"

#include <dlfcn.h>

#include "util/text.h"

#define KAFKA_SYMBOL(name) {"rd_kafka_" #name, offsetof(kafka_library, name)},

parka_status kafka_library_load(kafka_library *out, parka_error *err) {
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {KAFKA_FUNCTIONS(KAFKA_SYMBOL)};
    const char *path = text_or(secure_getenv("PARKA_LIBRDKAFKA"), "librdkafka.so.1");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "reading Kafka needs librdkafka: install it (apt-get install librdkafka1), or set "
                       "PARKA_LIBRDKAFKA to its path (%s)",
                       dlerror());
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) return err_set(err, PARKA_UNSUPPORTED, "%s is too old: it lacks %s", path, symbols[i].name);
        memcpy((char *)out + symbols[i].offset, (const void *)&function, sizeof function);
    }
    return PARKA_OK;
}
