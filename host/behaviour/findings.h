/* What a trace's events add up to, for an analyst. docs/hostile.md lists the rules. */
#pragma once

#include "host/base/json.h"

#define VS_NO_FINDINGS "No rule matched, which does not show that the workload does no harm."

/* The gravest first. `home` is the workload's, and may be NULL. */
json_t *vs_findings_of(const json_t *events, const char *home);
/* Those of a report's `behaviour`. An earlier release stored only the events. */
json_t *vs_behaviour_findings(const json_t *behaviour);
