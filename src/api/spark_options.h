/* Spark's read options. */
#pragma once

#include "util/error.h"

/* Sets the query, its times and its clock from `options->spark_options`, from which they then borrow. */
parka_status api_apply_spark_options(parka_scan_options *options, parka_error *err);
