/* The services of the metadata table. */
#pragma once

#include "service/run.h"

/* Compacts it, and then cleans and archives it. */
service_fn metadata_compact;

/* These take the names of the indexes from the run's options. */
locked_fn metadata_build, metadata_create;
parka_status metadata_drop(service_run *run, parka_error *err);
