/* Runs the units of a service on this process's threads. A worker runs those of its task in the same way. */
#pragma once

#include "service/run.h"

parka_status service_rewrite(write_target *target, const service_work *work, parka_error *err);

extern const service_steps service_local_steps;
