/* What a user can ask of a mirror. Each gives the JSON that parka.h describes. */
#pragma once

#include "mirror/mirror.h"

parka_status mirror_act(mirror *m, json_t **out, parka_error *err);
