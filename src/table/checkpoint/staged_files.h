/* Where an ingest stages what does not fit in a checkpoint. Each checkpoint's name has a folder. In it, a file with
 * STAGED_SUFFIX keeps bad records until they are in the quarantine. */
#pragma once

#define STAGED_FILES_FOLDER ".hoodie/parka.ingest"
#define STAGED_SUFFIX ".bad"
