/* Where an ingest keeps what a commit's checkpoint names: a folder for each checkpoint, in which a file with the suffix
 * holds bad records until they are in the quarantine. */
#pragma once

#define STAGED_FILES_FOLDER ".hoodie/parka.ingest"
#define STAGED_SUFFIX ".bad"
