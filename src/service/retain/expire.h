/* The part of cleaning that ends old tombstones, and removes their files. It needs no instant. */
#pragma once

#include "service/run.h"

service_fn expire_tombstones;
