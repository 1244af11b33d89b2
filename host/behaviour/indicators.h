/* A run's indicators, for other tools: the names, addresses, URLs and hashes in its trace. */
#pragma once

#include "host/base/json.h"

/* Each has `type`, as STIX names it, `value` and `context`. `files` is the list in the run's
 * quarantine, or NULL. */
json_t *vs_indicators_of(const json_t *report, const json_t *files);

char *vs_indicators_to_csv(const json_t *indicators);
/* A STIX 2.1 bundle, which is the same each time for one run. */
json_t *vs_indicators_to_stix(const json_t *indicators, const char *run_id, gint64 created_us);
