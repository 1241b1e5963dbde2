/* Deletes the files that no retained commit needs. */
#pragma once

#include "service/run.h"

/* Finishes the oldest pending clean that nobody else is running. */
service_fn clean_resume;
service_fn clean_files;
