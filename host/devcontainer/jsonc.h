/* JSON with comments and trailing commas. */
#pragma once

#include "host/base/json.h"

/* On failure, `why` has the line in `text`. */
json_t *vs_jsonc_parse(const char *text, json_error_t *why);
