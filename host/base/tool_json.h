#pragma once

#include "host/base/json.h"
#include "host/base/tool.h"

/* Runs a tool whose stdout is one JSON value. */
json_t *vs_tool_json(VsTool tool, GError **error);
