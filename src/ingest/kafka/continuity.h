/* Checks that the topic is still the one that the table's offsets were taken from, and that nothing after them was
 * lost. Offsets alone cannot show that a topic was deleted, made anew and has grown past them, or that Kafka's
 * compaction has removed a tombstone.
 *
 * So the checkpoint's details hold the ids of the cluster and the topic, and a mark for each partition. A mark is the
 * offset and the digest of the last message that was read, and `sure_ms` (see kafka_offset). Marks are needed because
 * librdkafka tells a topic's id only from release 2.3 on. They also show a log that lost its end and was written
 * again. */
#pragma once

#include "ingest/kafka/offsets.h"

/* Loads the marks from the checkpoint. `is_ours` is false if Hudi's Streamer has moved the offsets since, and then the
 * marks are dropped. */
void continuity_load(kafka_offsets *offsets, bool is_ours);
/* Puts the marks into the details of the next checkpoint. */
parka_status continuity_store(const kafka_offsets *offsets, parka_error *err);

/* Each check leaves `*out_answered` false if the cluster did not answer. A loss goes through offsets_accept_loss, and
 * if it is accepted the topic is read from its start. */

/* Compares the ids, and the number of partitions. */
parka_status continuity_check_ids(kafka_offsets *offsets, size_t count, bool *out_answered, parka_error *err);
/* Reads each marked message again, and learns the marks that are missing. Nothing else may be fetched meanwhile. */
parka_status continuity_check_marks(kafka_offsets *offsets, bool *out_answered, parka_error *err);
/* Checks whether tombstones may have been compacted away between the partition's next offset and `offset`, which Kafka
 * has skipped to. Here an accepted loss changes no offset. */
parka_status continuity_check_gap(kafka_offsets *offsets, size_t partition, int64_t offset, bool *out_answered,
                                  parka_error *err);
