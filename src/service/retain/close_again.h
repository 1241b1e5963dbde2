/* Gives closed file groups (table/files/closed.h) new closing files after a write has changed a nested type.
 *
 * Such a write renews the live file groups, since Spark would fail on their old files (table/schema/retyped.h). Spark
 * opens closing files too, but only a replacing commit can write one, so a clustering follows the write. */
#pragma once

#include "service/run.h"

service_fn close_file_groups_again;
