/* Reads a topic with librdkafka and does nothing with it, which is the most that any ingest could reach. It fetches
 * with parka's settings. Prints the bytes of the values.
 *
 *   bare_consumer BROKERS TOPIC PARTITIONS MESSAGES */
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 512, PATIENCE_MS = 30000 };

int main(int argc, char **argv) {
    if (argc != 5) return EXIT_FAILURE;
    const char *settings[][2] = {
        {"bootstrap.servers", argv[1]},   {"check.crcs", "true"},           {"fetch.wait.max.ms", "100"},
        {"fetch.error.backoff.ms", "20"}, {"fetch.queue.backoff.ms", "10"}, {"queued.min.messages", "131072"},
        {"enable.auto.commit", "false"},  {"auto.commit.enable", "false"},  {"log_level", "0"},
    };
    char reason[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        rd_kafka_conf_set(conf, settings[i][0], settings[i][1], reason, sizeof reason);
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
    if (!client) return EXIT_FAILURE;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, argv[2], NULL);
    for (int partition = 0; partition < strtol(argv[3], NULL, 10); partition++)
        rd_kafka_consume_start_queue(topic, partition, 0, queue);

    size_t bytes = 0;
    for (long left = strtol(argv[4], NULL, 10); left > 0;) {
        rd_kafka_message_t *messages[BATCH];
        ssize_t count = rd_kafka_consume_batch_queue(queue, PATIENCE_MS, messages, left < BATCH ? (size_t)left : BATCH);
        if (count <= 0) return EXIT_FAILURE;
        for (ssize_t i = 0; i < count; i++, left--) {
            if (messages[i]->err) return EXIT_FAILURE;
            bytes += messages[i]->len;
            rd_kafka_message_destroy(messages[i]);
        }
    }
    printf("%zu\n", bytes);
    fflush(stdout);
    _Exit(EXIT_SUCCESS); /* Without the time that closing takes. */
}
