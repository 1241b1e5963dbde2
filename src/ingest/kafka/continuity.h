/* Makes sure that what follows the table's offsets is what followed them when they were stored. Offsets alone cannot
 * show that a topic was made anew and has grown past them, or that compaction has removed a tombstone.
 *
 * The checkpoint's details hold the ids of the cluster and the topic, and under "marks" three numbers for each
 * partition: the offset and the digest of the last message that was read, and `sure_ms`. The marks are needed because
 * librdkafka tells a topic's id only from release 2.3 on. They also show a log that lost its end and was written again.
 */
#pragma once

#include "ingest/kafka/offsets.h"

/* Takes what the checkpoint knows. `is_ours` is false if Hudi's Streamer has moved the offsets since. */
void continuity_load(kafka_offsets *p, bool is_ours);
/* Puts the marks into the details of the next checkpoint. */
parka_status continuity_store(const kafka_offsets *p, parka_error *err);

/* Each of these leaves `*out_answered` false if the cluster was silent. A loss goes through offsets_accept_loss, and
 * if it is accepted the topic is read from its start. */

/* Compares the ids, and the number of partitions. */
parka_status continuity_check_ids(kafka_offsets *p, size_t count, bool *out_answered, parka_error *err);
/* Reads each marked message again, and learns the marks that are missing. Nothing else may be fetched meanwhile. */
parka_status continuity_check_marks(kafka_offsets *p, bool *out_answered, parka_error *err);
/* For offsets from the partition's next up to `offset`, which Kafka has passed over. Accepting the loss changes
 * nothing. */
parka_status continuity_check_gap(kafka_offsets *p, size_t partition, int64_t offset, bool *out_answered,
                                  parka_error *err);
